"""Carrying labels over a rewording that keeps the question's meaning."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from judgekit.errors import InputError, suggest
from judgekit.model.grade import Grade
from judgekit.model.label import Label, LabelAnswer, standing
from judgekit.model.rows import ITEM, PARTICULARS, STATE, row_key, rows_of, state_key
from judgekit.store.snapshot import Draft, Snapshot
from judgekit.utils.files import fingerprint

_TURNED: dict[LabelAnswer, LabelAnswer] = {"yes": "no", "no": "yes"}


def carry(draft: Draft, criteria: Sequence[str]) -> Counter[str]:
    """Give the labels of earlier wordings to today's, where the trace is the same. Returns how many, by criterion.

    Each of `criteria` is an id, or OLD=NEW where that changed too. With none, all questions are meant.
    """
    targets = _targets(draft, criteria)
    current = {(label.row, label.annotator): label for label in standing(draft.labels)}
    earlier = [label for label in current.values() if label.criterion in targets and not label.carried]
    grades = {grade.id: grade for grade in draft.grades({label.id for label in earlier})}
    moved = {}
    for label in sorted(earlier, key=lambda label: label.time):
        if label.id in grades and (new := _carried(draft, label, grades[label.id], targets[label.criterion])):
            moved[new.row, new.annotator] = new
    new_labels = []
    for key, new in moved.items():
        old = current.get(key)
        # An answer to the new wording itself comes first.
        if old is None or (old.carried and old.answer != new.answer):
            new_labels.append(new)
    draft.labels += new_labels
    return Counter(label.criterion for label in new_labels)


def reworded(draft: Snapshot, stale: Sequence[Label]) -> list[str]:
    """The criteria, by the ids that they had, of those `stale` labels whose traces are still the same."""
    grades = {grade.id: grade for grade in draft.grades({label.id for label in stale})}
    same = [label for label in stale if label.id in grades and _wording_of(draft, label, grades[label.id]) is not None]
    return list(dict.fromkeys(label.criterion for label in same))


def _wording_of(draft: Snapshot, label: Label, grade: Grade) -> str | None:
    """The fingerprint of the question that a label answered. None if its trace has changed since."""
    wordings = draft.queue.wordings.get(label.criterion, ())
    return next((wording for wording in wordings if state_key(grade, wording) == label.row[STATE]), None)


def _targets(draft: Draft, criteria: Sequence[str]) -> dict[str, str]:
    questions = [name for name, about in draft.scoring.criteria.items() if about.kind != "check"]
    targets = {}
    for given in criteria or questions:
        old = new = given
        if "=" in given and given not in questions:
            old, new = given.split("=", 1)
        if new not in questions:
            remedy = suggest(new, questions, f"Grade with the new rubric first. For a new id, write {new}=NEW.")
            raise InputError(f"{draft.path} has no question {new!r}. {remedy}")
        if old not in draft.queue.wordings:
            raise InputError(f"{draft.path} never had a question {old!r}. {suggest(old, draft.queue.wordings)}")
        targets[old] = new
    return targets


def _carried(draft: Draft, label: Label, grade: Grade, name: str) -> Label | None:
    about, wordings = draft.scoring.criteria[name], draft.queue.wordings[label.criterion]
    asked = _wording_of(draft, label, grade)
    if asked is None or name not in grade.verdicts:
        return None
    rows = rows_of(grade, name, draft.scoring) if label.item else {0: row_key(grade, name, draft.scoring)}
    # An item may have moved in its list.
    same = [number for number, row in rows.items() if row[ITEM] == label.row[ITEM]]
    if not same:
        return None
    item = label.item if label.item in same else same[0]
    row = rows[item]
    # The same words with other values filled in are another question.
    if asked == about.fingerprint and row[PARTICULARS].strip("0") != label.row[PARTICULARS].strip("0"):
        return None
    # Under the same words, a yes stays a yes, whatever it now counts as.
    negated = wordings[asked] != about.pass_if and asked != fingerprint(about.text, wordings[asked])
    answer = _TURNED.get(label.answer, label.answer) if negated else label.answer
    return replace(label, criterion=name, row=row, item=item, answer=answer, carried=True)
