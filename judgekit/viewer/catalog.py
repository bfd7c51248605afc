"""Finding traces in a run of any size, without reading more of it than the question needs."""

import re
import time

import msgspec
import numpy as np
from msgspec import Struct

from judgekit.decisions.pairing import note_task
from judgekit.metrics.columns import Flags
from judgekit.metrics.tally import groups, key_of
from judgekit.model.transcript import transcript
from judgekit.runs.results import Results
from judgekit.utils.text import as_text, one_line

PAGE = 50
_PATIENCE = 0.3
"""Seconds, after which a search gives what it has and says where to go on."""
_MOST_TRIALS = 4 * PAGE
_UNESCAPED = re.compile(r"[a-z0-9_.$#@-]+(?: [a-z0-9_.$#@-]+)*")


class Filters(Struct):
    text: str = ""
    task: str = ""
    outcome: str = ""
    criterion: str = ""
    status: str = ""
    field: str = ""
    value: str = ""
    cursor: int = 0


class Listed(Struct):
    id: str
    outcome: str
    trial: int | None
    failed: list[str]
    request: str


class Found(Struct):
    items: list[Listed]
    cursor: int | None
    """Where to go on, unless the end was reached."""
    total: int | None
    """None until every trace has been looked at."""


class _TaskOf(Struct, gc=False):
    task_id: str
    task_key: str | None = None


def search(run: Results, filters: Filters) -> Found:
    admitted, words = _admitted(run, filters), filters.text.strip().lower()
    # A field with many values is in no tally.
    reads_grades = bool(filters.field) and run.tally.slices.get(filters.field) is None
    deadline, items, cursor = time.monotonic() + _PATIENCE, list[Listed](), None
    start = max(0, filters.cursor)
    for number, row in enumerate((start + np.flatnonzero(admitted[start:])).tolist()):
        if len(items) == PAGE or (number and time.monotonic() > deadline):
            cursor = row
            break
        if reads_grades and not _has_value(run, row, filters):
            continue
        if not words or _mentions(run, row, words):
            items.append(_listed(run, row))
    return Found(items, cursor, None if words or reads_grades else int(admitted.sum()))


def trials(run: Results, task: str | None) -> list[Listed]:
    rows = np.flatnonzero(run.tally.tasks == key_of(task))[:_MOST_TRIALS].tolist() if task is not None else []
    return [_listed(run, row) for row in rows]


def tasks_asked(run: Results) -> dict[str, str | None]:
    asked: dict[str, str | None] = {}
    for _, block in run.stored.files.blocks():
        for grade in msgspec.json.Decoder(_TaskOf).decode_lines(block):
            note_task(asked, grade.task_id, grade.task_key)
    return asked


def _admitted(run: Results, filters: Filters) -> Flags:
    """By all that the tally knows."""
    admitted = run.outcomes.where(lambda outcome: filters.outcome in ("", outcome))
    if filters.task:
        admitted &= run.tally.tasks == key_of(filters.task)
    if column := run.tally.slices.get(filters.field):
        admitted &= column.where(lambda values: filters.value in values)
    if filters.criterion or filters.status:
        matches = np.zeros(len(admitted), bool)
        for name, verdicts in run.verdicts.items():
            if filters.criterion in ("", name):
                matches |= verdicts.where(lambda verdict: verdict and filters.status in ("", verdict.result))
        admitted &= matches
    return admitted


def _has_value(run: Results, row: int, filters: Filters) -> bool:
    facts = run.stored.files.grade(row).facts
    return any(name == filters.field and str(value) == filters.value for name, value in groups(facts))


def _mentions(run: Results, row: int, words: str) -> bool:
    files = run.stored.files
    # Most lines can be ruled out undecoded, by the longest stretch that JSON would not have escaped.
    plain = max(_UNESCAPED.findall(words), key=len, default="").encode()
    lines = files.grade_line(row), files.trace_line(row)
    if row not in run.answered_rows and not any(line and plain in line.lower() for line in lines):
        return False
    grade, trace = run.grade(row), files.trace(row)
    texts = [grade.id, grade.task_id, *(str(value) for _, value in groups(grade.facts))]
    texts += [verdict.reason for verdict in grade.verdicts.values()]
    if trace:
        texts += [transcript(trace), trace.request or "", as_text(trace.task.reference or "")]
    return any(words in text.lower() for text in texts)


def _listed(run: Results, row: int) -> Listed:
    grade = run.grade(row)
    failed = [name for name, verdict in grade.verdicts.items() if verdict.status == "fail"]
    trace = None if failed else run.stored.files.trace(row)
    request = trace.request if trace else None
    return Listed(grade.id, grade.outcome, grade.trial, failed, one_line(request or grade.task_id, 100))
