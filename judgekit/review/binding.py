"""Tying a label to the trace and the question that its author read."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from judgekit.errors import suggest
from judgekit.files import fingerprint
from judgekit.grades import CriterionInfo, Grade
from judgekit.labels import Label, reference
from judgekit.runs import Run
from judgekit.tables import plain_name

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


def bind(run: Run, labels: Collection[Label], stored: Iterable[Label]) -> Bound:
    """Give each label the run's own ids, a row key and an annotator, which is its file if it names none."""
    if not labels:
        return Bound([], [], [])
    criteria = run.scoring.criteria
    names = {key(name): name for key in (_criterion_key, plain_name, str) for name in criteria}
    wanted = {label.row[_TRACE] for label in labels} | {_trace_key(label.id) for label in labels}
    grades = {key: grade for grade in run.grades() if (key := _trace_key(grade.id)) in wanted}
    files = {file: file and os.path.relpath(file, run.path) for file in {label.file for label in labels}}
    earlier = {(label.id, label.criterion, label.annotator): label for label in stored}
    answers: defaultdict[tuple[str, str, str], list[Label]] = defaultdict(list)
    refused = []
    for label in labels:
        named = names.get(label.criterion) or names.get(plain_name(label.criterion))
        criterion = names.get(label.row[_CRITERION]) if label.row else named
        grade = grades.get(label.row[_TRACE] or _trace_key(label.id))
        if grade is None:
            refused.append((label, f"this run has no trace {label.id!r}" + " with that `row`" * bool(label.row)))
        elif criterion is None:
            refused.append(
                (label, f"this run has no criterion {label.criterion!r}. {suggest(label.criterion, criteria)}")
            )
        elif criterion not in grade.verdicts:
            refused.append((label, f"{criterion} does not cover the task of trace {grade.id!r}"))
        elif named not in (None, criterion) or _names_another_trace(label, grade, grades):
            refused.append((label, "`row` belongs to another trace or criterion. Clear it, or restore the others"))
        elif problem := _wrong_kind(label, criteria[criterion]):
            refused.append((label, problem))
        else:
            file = files[label.file]
            annotator = label.annotator.casefold() or file
            row = label.row or row_key(grade, criterion, criteria[criterion])
            # A file without keys cannot say which version its author read: an answer seen before is the same answer.
            before = earlier.get((grade.id, criterion, annotator))
            if not label.row and before and before.answer == label.answer:
                row = before.row
            bound = replace(label, id=grade.id, criterion=criterion, annotator=annotator, row=row, file=file)
            answers[row, annotator, file].append(bound)
    contradictions = [same for same in answers.values() if len({label.answer for label in same}) > 1]
    merged = {key: same[0] for key, same in answers.items()}
    for same in contradictions:
        first = same[0]
        majority = reference(same, criteria[first.criterion].pass_if)
        merged[first.row, first.annotator, first.file] = replace(first, answer=majority)
    problems = [f"{label.file}:{label.line}: {why}" if label.file else why for label, why in refused]
    return Bound(list(merged.values()), problems, contradictions)


def applying(run: Run, labels: Collection[Label]) -> list[Label]:
    """The bound labels whose trace and question are still the ones that were read."""
    if not labels:
        return []
    grades, criteria = run.grades({label.id for label in labels}), run.scoring.criteria
    keys = {row_key(grade, name, criteria[name]) for grade in grades for name in grade.verdicts}
    return [label for label in labels if label.row in keys]


def _trace_key(trace_id: str) -> str:
    return f"r_{fingerprint(trace_id)}"[_TRACE]


def _criterion_key(criterion: str) -> str:
    return fingerprint(criterion)[:6]


def _names_another_trace(label: Label, grade: Grade, grades: dict[str, Grade]) -> bool:
    """As when a row was copied and edited. A number proves nothing: a spreadsheet turns 007 into 7."""
    return label.id != grade.id and bool(label.id.strip("0123456789.,-")) and _trace_key(label.id) in grades


def _wrong_kind(label: Label, about: CriterionInfo) -> str | None:
    if about.kind == "pair":
        return "a pair is labelled a, b or tie" if label.answer in ("yes", "no") else None
    return "only a pair is labelled a, b or tie. Write yes or no" if label.answer in ("a", "b", "tie") else None
