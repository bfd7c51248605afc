"""What people said about traces, and how to read it from their files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.files import StrPath
from judgekit.tables import read_rows
from judgekit.verdict import Status

LabelAnswer = Literal["yes", "no", "pass", "fail", "a", "b", "tie", "na", "unsure"]
Origin = Literal["file", "queue", "hand_picked"]

GOLD = "gold"

# Spreadsheets translate TRUE and FALSE into the language of whoever saves the file.
_SPELLINGS: dict[LabelAnswer, str] = {
    "yes": "y true t 1 1.0 是 是的 对 對 はい 예 네 да ja oui sí si sim wahr vrai verdadero vero истина ✓ ✔ ✅",
    "no": "n false f 0 0.0 否 不 不是 不对 いいえ 아니요 нет nein nee non não falsch faux falso ложь ✗ ✘ ❌",
    "pass": "passed 通过 通過 合格",
    "fail": "failed 不通过 不通過 未通过 不合格 失败",
    "a": "",
    "b": "",
    "tie": "equal same 平 平局",
    "na": "n/a n.a #n/a notapplicable 不适用",
    "unsure": "? unclear unknown maybe notsure 不确定",
}
_ANSWERS = {word: answer for answer, words in _SPELLINGS.items() for word in (answer, *words.split())}
_STATUSES: dict[LabelAnswer, Status] = {
    "pass": "pass",
    "fail": "fail",
    "a": "pass",
    "b": "fail",
    "tie": "na",
    "na": "na",
    "unsure": "unsure",
}
_ROW_KEY = re.compile("r_[0-9a-f]{8}")
_IDS = ("trace_id", "run_id", "id")
_ANNOTATORS = ("annotator", "reviewer", "rater")
_NOTES = ("note", "notes", "comment", "comments")
_COLUMNS = (*_IDS, "criterion", "label", *_ANNOTATORS, *_NOTES, "row")


class Label(Struct, frozen=True, omit_defaults=True, gc=False):
    """One person's answer about one trace and one criterion."""

    id: str
    criterion: str
    answer: LabelAnswer
    """Yes and no answer the question, pass and fail give the verdict, and a, b and tie choose within a pair."""
    annotator: str = ""
    note: str = ""
    origin: Origin = "file"
    """How the item came to be labelled: drawn for the review queue, picked by hand, or unknown (`file`)."""
    row: str = ""
    """The key of a review row, which binds the label to the trace's content and to the question."""
    file: str = ""
    line: int = 0

    def status(self, pass_if: str = "yes") -> Status:
        return _STATUSES.get(self.answer) or ("pass" if self.answer == pass_if else "fail")


def reference(labels: Collection[Label], pass_if: str = "yes") -> Status:
    """What one item's labels come to: `gold` if present, else the strict majority, else unsure.

    A person who is unsure abstains.
    """
    deciding = [label for label in labels if label.annotator == GOLD] or labels
    votes = [status for label in deciding if (status := label.status(pass_if)) != "unsure"]
    return next((status for status in votes if 2 * votes.count(status) > len(votes)), "unsure")


def tied(labels: Collection[Label], pass_if: str = "yes") -> bool:
    """Whether people gave different answers, of which none prevails."""
    return reference(labels, pass_if) == "unsure" and any(label.answer != "unsure" for label in labels)


def by_item(labels: Iterable[Label]) -> dict[tuple[str, str], list[Label]]:
    """Labels by trace id and criterion."""
    items = defaultdict(list)
    for label in labels:
        items[label.id, label.criterion].append(label)
    return dict(items)


@lru_cache(maxsize=1024)
def parse_answer(text: str) -> LabelAnswer | None:
    """The answer that a whole cell spells, ignoring case, spaces, invisible characters and a full stop."""
    shown = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return _ANSWERS.get("".join("".join(shown).casefold().split()).rstrip(".。!"))


def read_labels(
    path: StrPath, criteria: Collection[str] = (), *, on_error: Callable[[str], None] | None = None
) -> list[Label]:
    """Read a long file (`id,criterion,annotator,label`), a wide one (`id` and a column a criterion) or a review file.

    Empty cells are not labels. A wide file's criteria are the columns in `criteria`, and others that mostly hold
    labels. A cell that cannot be understood goes to `on_error`, or raises InputError.
    """
    labels = []
    file = str(path)
    rows = read_rows(path, [*(name for name in criteria if name not in _COLUMNS), *_COLUMNS], on_error=on_error)
    for line, row, criterion, text in _answers(path, rows, criteria):
        trace_id, answer, key = _cell(row, _IDS), parse_answer(text), row.get("row", "").strip().lower()
        key = key if _ROW_KEY.match(key) else ""
        if answer and (key or (trace_id and criterion)):
            annotator = _cell(row, _ANNOTATORS)
            annotator = GOLD if annotator.lower() == GOLD else annotator
            origin: Origin = "queue" if key else "file"
            labels.append(Label(trace_id, criterion, answer, annotator, _cell(row, _NOTES), origin, key, file, line))
            continue
        if answer:
            problem = f"{path}:{line}: this label names no {'criterion' if trace_id else 'trace id'}. Fill that in."
        else:
            remedy = "Write yes, no, n/a or unsure" + ("" if text.isascii() else ", and save the file as CSV UTF-8")
            problem = f"{path}:{line}: {text[:40]!r} is not a label ({trace_id}, {criterion}). {remedy}."
        if on_error is None:
            raise InputError(problem)
        on_error(problem)
    return labels


def _answers(
    path: StrPath, rows: Iterable[tuple[int, dict[str, str]]], criteria: Collection[str]
) -> Iterator[tuple[int, dict[str, str], str, str]]:
    """Each filled label cell, with its line, row and criterion."""
    only = next(iter(criteria)) if len(criteria) == 1 else ""
    wide = []
    for line, row in rows:
        if "label" not in row:
            wide.append((line, row))
        elif text := row["label"].strip():
            yield line, row, row.get("criterion", only).strip(), text
    if wide:
        columns = _label_columns([row for _, row in wide], criteria)
        if not columns:
            example = f", such as {next(iter(criteria))}" if criteria else ""
            raise InputError(f"{path}: found no labels. Name a column `label`, or one after each criterion{example}.")
        for line, row in wide:
            yield from ((line, row, name, text) for name in columns if (text := row.get(name, "").strip()))


def _label_columns(rows: list[dict[str, str]], criteria: Collection[str]) -> list[str]:
    def holds_labels(name: str) -> bool:
        cells = [text for row in rows if (text := row.get(name, "").strip())]
        # Beside known criteria, a column of words may be a misspelt one, but 0 and 1 are more likely trial numbers.
        labels = [text for text in cells if len(text) < 20 and parse_answer(text) and not (criteria and text.isdigit())]
        return 2 * len(labels) >= len(cells) > 0

    names = dict.fromkeys(name for row in rows for name in row if name not in _COLUMNS)
    return [name for name in names if name in criteria or holds_labels(name)]


def _cell(row: dict[str, str], names: Iterable[str]) -> str:
    for name in names:
        if name in row:
            return row[name].strip()
    return ""
