"""A row's key, which ties an answer to all that its author was shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from judgekit.model.grade import Grade, Scoring
from judgekit.model.items import item_key
from judgekit.model.label import Label, whole_labels
from judgekit.model.verdict import Question
from judgekit.redaction.pseudonyms import id_digest
from judgekit.utils.files import fingerprint

# The parts of a key. Those after STATE are left off where there is nothing to put in them.
TRACE = slice(0, 16)
CRITERION = slice(16, 22)
STATE = slice(22, 32)
"""The trace's content and the question's wording. The six characters after it are the rubric's context."""
PARTICULARS = slice(38, 44)
"""The question with the trace's own values filled in, or a check's result."""
ITEM = slice(44, 50)
_ITEM_NUMBER = slice(50, 53)
_NONE = "000000"
_CELL = re.compile(r"(r_[0-9a-f]{8}[^-]*)(?:-([0-9a-f]{8}))?")


def row_key(grade: Grade, criterion: str, scoring: Scoring, item: int = 0) -> str:
    """In a form that spreadsheets leave alone: the trace, the criterion, the state of both, and what else is shown."""
    about = scoring.criteria[criterion]
    key = trace_key(grade.id) + criterion_key(criterion) + state_key(grade, about.fingerprint)
    if about.kind == "check":
        # A check may read what no transcript shows, such as a reward. Its result stands for that.
        return key + _NONE + fingerprint(grade.verdicts[criterion].original.status)[:6]
    context = scoring.context[:6] or _NONE
    if item:
        return f"{key}{context}{grade.asked.get(item_key(criterion, item), '')}{item:03}"
    particulars = grade.asked.get(criterion, "")[:6] or _NONE
    return key if context == particulars == _NONE else key + context + particulars


def item_digests(criterion: str, question: Question, items: Sequence[str]) -> dict[str, str]:
    """For a grade's `asked`: each item's question and the item alone, and all that a label on the whole rests on."""
    own = zip(question.items, items, strict=True)
    digests = {item_key(criterion, n): fingerprint(q)[:6] + fingerprint(item)[:6] for n, (q, item) in enumerate(own, 1)}
    return digests | {criterion: fingerprint(question.items, question.each)}


def item_of(row: str) -> int:
    """The number of the item that a row is about, or 0."""
    return int(row[_ITEM_NUMBER]) if row[_ITEM_NUMBER].isdecimal() else 0


def rows_of(grade: Grade, criterion: str, scoring: Scoring) -> dict[int, str]:
    """What people are asked, by item: each of the criterion's items if it has any, and else the criterion itself."""
    numbers = range(1, len(grade.verdicts[criterion].items) + 1) or [0]
    return {number: row_key(grade, criterion, scoring, number) for number in numbers}


def row_cell(row: str, sample: str) -> str:
    """What a review file's `row` column holds: the key and, in a sample, that sample's id."""
    return f"{row}-{sample}" if sample else row


def parse_row_cell(cell: str) -> tuple[str, str]:
    """Both are empty where it holds no key."""
    found = _CELL.match(cell.strip().lower())
    return (found[1], found[2] or "") if found else ("", "")


def trace_key(trace_id: str) -> str:
    return f"r_{id_digest(trace_id)}"[TRACE]


def criterion_key(criterion: str) -> str:
    return fingerprint(criterion)[:6]


def state_key(grade: Grade, question: str) -> str:
    return fingerprint(grade.content_hash, question)[:10]


def context_digest(context: str | None) -> str:
    return fingerprint(context.split()) if context else ""


def applies(label: Label, grade: Grade | None, scoring: Scoring) -> bool:
    """Whether a label's trace, question and context are still the ones that were read."""
    if not grade or label.criterion not in grade.verdicts:
        return False
    return row_key(grade, label.criterion, scoring, label.item) == label.row


def applying(grades: Mapping[str, Grade], labels: Iterable[Label], scoring: Scoring) -> list[Label]:
    """The labels that still apply, and what those on a criterion's items come to."""
    valid = [label for label in labels if applies(label, grades.get(label.id), scoring)]
    on_items = defaultdict(list)
    for label in valid:
        if label.item:
            on_items[label.id, label.criterion].append(label)
    for (trace_id, name), own in on_items.items():
        grade, about = grades[trace_id], scoring.criteria[name]
        if about.each:
            wholes = whole_labels(own, len(grade.verdicts[name].items), about.each, about.pass_if)
            valid += [replace(whole, row=row_key(grade, name, scoring)) for whole in wholes]
    return valid
