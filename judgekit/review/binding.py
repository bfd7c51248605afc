"""Tying a label to the trace and the question that its author read."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from judgekit.errors import InputError, suggest
from judgekit.plumbing.files import fingerprint
from judgekit.plumbing.tables import plain_name
from judgekit.privacy.stand_ins import id_digest, stand_in
from judgekit.records.grade import CriterionInfo, Grade
from judgekit.records.label import Label, reference
from judgekit.records.units import unit_of
from judgekit.runs.state import Draft, Snapshot

_TRACE, _CRITERION = slice(0, 16), slice(16, 22)


class Bound(NamedTuple):
    labels: list[Label]
    """One for each row, annotator and file."""
    refused: list[str]
    """For each label that fits nothing in the run: its place, and why."""
    contradictions: list[list[Label]]
    """Differing answers to one row under one name in one file. Their majority stands in `labels`."""


def row_key(grade: Grade, criterion: str, about: CriterionInfo) -> str:
    """Names a trace, a criterion and the state of both, in a form that spreadsheets leave alone."""
    state = fingerprint(grade.content_hash, about.fingerprint)[:10]
    return _trace_key(grade.id) + _criterion_key(criterion) + state


def bind(run: Snapshot, labels: Collection[Label], stored: Iterable[Label]) -> Bound:
    """Give each label the run's own ids, a row key and an annotator, which is its file if it names none."""
    if not labels:
        return Bound([], [], [])
    criteria, index = run.scoring.criteria, _Index(run, labels)
    files = {file: file and os.path.relpath(file, run.path) for file in {label.file for label in labels}}
    # A file without keys cannot say which version of a trace its author read, so it stays tied to the first that it
    # met. Letting changed answers move on alone would leave a sample of nothing but changes.
    first_met = {(label.id, label.criterion, label.file or label.annotator): label.row for label in stored}
    answers: defaultdict[tuple[str, str, str], list[Label]] = defaultdict(list)
    bound = Bound([], [], [])
    for label in labels:
        try:
            grade, criterion = index.find(label)
        except InputError as error:
            bound.refused.append(f"{label.file}:{label.line}: {error}" if label.file else str(error))
            continue
        file = files[label.file]
        annotator = label.annotator.casefold() or file
        row = label.row or first_met.get((grade.id, criterion, file or annotator))
        row = row or row_key(grade, criterion, criteria[criterion])
        answers[row, annotator, file].append(
            replace(label, id=grade.id, criterion=criterion, annotator=annotator, row=row, file=file)
        )
    for same in answers.values():
        label = same[0]
        if any(other.answer != label.answer for other in same):
            bound.contradictions.append(same)
            label = replace(label, answer=reference(same, criteria[label.criterion].pass_if))
        bound.labels.append(label)
    return bound


def applying(run: Snapshot, labels: Collection[Label]) -> list[Label]:
    """The bound labels whose trace and question are still the ones that were read."""
    if not labels:
        return []
    grades, criteria = run.grades({label.id for label in labels}), run.scoring.criteria
    keys = {row_key(grade, name, criteria[name]) for grade in grades for name in grade.verdicts}
    return [label for label in labels if label.row in keys]


def follow_ids(draft: Draft) -> Callable[[str], str]:
    """After grading again: name each trace in the labels and the queue as the grades now do, by id or by stand-in.

    Returns that renaming, for the review files.
    """
    current = {id_digest(grade.id): grade.id for grade in draft.grades()}
    redactor, queue = draft.settings.privacy.redactor, draft.queue

    def renamed(name: str) -> str:
        return current.get(id_digest(name)) or (name if redactor.redact(name) == name else stand_in(name))

    draft.labels.history = [replace(label, id=renamed(label.id)) for label in draft.labels.history]
    queue.rows = [replace(row, trace_id=renamed(row.trace_id)) for row in queue.rows]
    for pool in (pool for draws in queue.draws.values() for draw in draws for pool in draw.pools.values()):
        pool.asked, pool.earlier = list(map(renamed, pool.asked)), list(map(renamed, pool.earlier))
    return renamed


def _trace_key(trace_id: str) -> str:
    return f"r_{id_digest(trace_id)}"[_TRACE]


def _criterion_key(criterion: str) -> str:
    return fingerprint(criterion)[:6]


class _Index:
    """The run's criteria and labelled traces, by every way in which a label may name them."""

    def __init__(self, run: Snapshot, labels: Collection[Label]) -> None:
        self._criteria = run.scoring.criteria
        self._names = {spell(name): name for spell in (_criterion_key, plain_name, str) for name in self._criteria}
        wanted = {label.row[_TRACE] for label in labels} | {_trace_key(label.id) for label in labels}
        self._grades = {key: grade for grade in run.grades() if (key := _trace_key(grade.id)) in wanted}

    def find(self, label: Label) -> tuple[Grade, str]:
        """What a label is about. Its row key decides, if it has one."""
        named = self._names.get(label.criterion) or self._names.get(plain_name(label.criterion))
        criterion = self._names.get(label.row[_CRITERION]) if label.row else named
        grade = self._grades.get(label.row[_TRACE] or _trace_key(label.id))
        if grade is None:
            raise InputError(f"this run has no trace {label.id!r}{' with that `row`' if label.row else ''}.")
        if criterion is None:
            remedy = suggest(label.criterion, self._criteria)
            raise InputError(f"this run has no criterion {label.criterion!r}. {remedy}")
        if criterion not in grade.verdicts:
            raise InputError(f"{criterion} does not cover the task of trace {grade.id!r}.")
        if named not in (None, criterion) or (id_digest(label.id) != id_digest(grade.id) and self._is_trace(label.id)):
            raise InputError("`row` belongs to another trace or criterion. Clear it, if this is a row that you added.")
        if problem := unit_of(self._criteria[criterion].kind).mismatch(label.answer):
            raise InputError(f"{criterion} {problem}.")
        return grade, criterion

    def _is_trace(self, text: str) -> bool:
        """A number proves nothing: a spreadsheet turns 007 into 7."""
        return bool(text.strip("0123456789.,-")) and _trace_key(text) in self._grades
