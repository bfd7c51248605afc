"""Tying a label to the trace and the question that its author read."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from judgekit.errors import InputError, suggest
from judgekit.model.grade import Grade
from judgekit.model.label import Label, reference, reviewer_name
from judgekit.model.units import unit_of
from judgekit.redaction.pseudonyms import id_digest, pseudonym
from judgekit.review.reviewers import Reviewers
from judgekit.runs.keys import CRITERION, TRACE, criterion_key, item_of, row_key, trace_key
from judgekit.runs.state import Draft, Snapshot
from judgekit.utils.tables import plain_name


class Bound(NamedTuple):
    labels: list[Label]
    """One for each row, annotator and file."""
    refused: list[str]
    """For each label that fits nothing in the run: its place, and why."""
    contradictions: list[list[Label]]
    """Differing answers to one row under one name in one file. Their majority stands in `labels`."""
    copies: list[str]
    """The unsigned files that were taken for copies of others."""


def bind(run: Snapshot, labels: Collection[Label]) -> Bound:
    """Give each label the run's own ids, a row key and a reviewer."""
    bound = Bound([], [], [], [])
    if not labels:
        return bound
    index, reviewers = _Index(run, labels), Reviewers(run)
    stored = {(label.row, label.answer) for label in run.labels.history}
    files: dict[str, list[tuple[Label, str]]] = defaultdict(list)
    for label in labels:
        try:
            grade, criterion = index.find(label)
        except InputError as error:
            # What the run took in before it lost the trace or the criterion is kept already.
            if (label.row, label.answer) not in stored:
                bound.refused.append(f"{label.file}:{label.line}: {error}" if label.file else str(error))
            continue
        numbered = label.item if run.scoring.criteria[criterion].each else 0
        item = item_of(label.row) if label.row else numbered
        today = row_key(grade, criterion, run.scoring, item)
        row = label.row if label.row == today else run.queue.longer_keys.get(label.row, label.row)
        files[label.file].append((replace(label, id=grade.id, criterion=criterion, row=row, item=item), today))
    for path, found in files.items():
        bound.labels.extend(reviewers.attribute(path, _one_answer_each(run, found, bound.contradictions)))
    bound.copies.extend(reviewers.copies)
    return bound


def _one_answer_each(
    run: Snapshot, found: list[tuple[Label, str]], contradictions: list[list[Label]]
) -> list[tuple[Label, str]]:
    answers = defaultdict(list)
    for label, today in found:
        name = reviewer_name(label.annotator)
        answers[label.row or today, name, today].append(replace(label, annotator=name))
    single = []
    for (_, _, today), same in answers.items():
        label = same[0]
        if any(other.answer != label.answer for other in same):
            contradictions.append(same)
            label = replace(label, answer=reference(same, run.scoring.criteria[label.criterion].pass_if), rating=None)
        single.append((label, today))
    return single


def follow_ids(draft: Draft) -> Callable[[str], str]:
    """After grading again: name each trace in the labels and the queue as the grades now do, by id or by stand-in.

    Returns that renaming, for the review files.
    """
    current = {id_digest(grade.id): grade.id for grade in draft.grades()}
    redactor = draft.settings.privacy.redactor

    def renamed(name: str) -> str:
        if known := current.get(id_digest(name)):
            return known
        return name if redactor.redact(name) == name else pseudonym(name)

    draft.labels.history = [replace(label, id=renamed(label.id)) for label in draft.labels.history]
    draft.queue.rename(renamed)
    return renamed


class _Index:
    """The run's criteria and labelled traces, by every way in which a label may name them."""

    def __init__(self, run: Snapshot, labels: Collection[Label]) -> None:
        self._criteria = run.scoring.criteria
        self._names = {spell(name): name for spell in (criterion_key, plain_name, str) for name in self._criteria}
        wanted = {label.row[TRACE] for label in labels} | {trace_key(label.id) for label in labels}
        self._grades = {key: grade for grade in run.grades() if (key := trace_key(grade.id)) in wanted}

    def find(self, label: Label) -> tuple[Grade, str]:
        """What a label is about. Its row key decides, if it has one."""
        named = self._names.get(label.criterion) or self._names.get(plain_name(label.criterion))
        criterion = self._names.get(label.row[CRITERION]) if label.row else named
        grade = self._grades.get(label.row[TRACE] or trace_key(label.id))
        if grade is None:
            raise InputError(f"this run has no trace {label.id!r}{' with that `row`' if label.row else ''}.")
        if criterion is None:
            remedy = suggest(label.criterion, self._criteria)
            raise InputError(f"this run has no criterion {label.criterion!r}. {remedy}")
        if criterion not in grade.verdicts:
            raise InputError(f"{criterion} does not cover the task of trace {grade.id!r}.")
        if named not in (None, criterion) or (id_digest(label.id) != id_digest(grade.id) and self._is_trace(label.id)):
            raise InputError("`row` belongs to another trace or criterion. Clear it, if this is a row that you added.")
        items = len(grade.verdicts[criterion].items)
        if not label.row and self._criteria[criterion].each and not 0 <= label.item <= items:
            lacking = f"there is no item {label.item}" if label.item > 0 else f"`item` is a number from 1 to {items}"
            raise InputError(f"{criterion} has {items} items in trace {grade.id!r}, so {lacking}.")
        if problem := unit_of(self._criteria[criterion].kind).mismatch(label.answer):
            raise InputError(f"{criterion} {problem}.")
        return grade, criterion

    def _is_trace(self, text: str) -> bool:
        """A number proves nothing: a spreadsheet turns 007 into 7."""
        return bool(text.strip("0123456789.,-")) and trace_key(text) in self._grades
