"""A small judged run, and a reviewer with a spreadsheet."""

import csv
from typing import NamedTuple

from msgspec.structs import astuple

from judgekit.model.calibration import Calibration
from judgekit.model.label import Label
from judgekit.model.trace import Step, Trace
from judgekit.model.verdict import Verdict, Vote
from judgekit.review.importing import add_labels
from judgekit.review.queue import open_rows
from tests.support.stored_runs import question, revising, store_run

CRITERIA = {"polite": question(), "lies": question(pass_if="no")}


def refresh(run, labels=None, **options):
    return add_labels(run, labels, **options).update


def borrow(run, calibration):
    """As `grade --calibration` does."""
    with revising(run) as draft:
        draft.borrowed, draft.assessment = Calibration.load(calibration), None
    refresh(run)


class Queued(NamedTuple):
    row: str
    trace_id: str
    criterion: str
    part: str
    sample: str


def queued(run):
    """The open rows of the run's queue."""
    with run.results() as results:
        queue = results.stored.queue
        return [
            Queued(*astuple(row), queue.sample_id if row.trace_id in queue.order else "")
            for row in open_rows(results, queue)
        ]


def traces_of(rows):
    return list(dict.fromkeys(row.trace_id for row in rows))


def answers(rows, said=lambda row: "pass", annotator="ann"):
    return [Label(row.trace_id, row.criterion, said(row), annotator, row=row.row, sample=row.sample) for row in rows]


def chat(trace_id, answer="Done.", steps=(), **fields):
    asked, answered = Step("message", "user", "Refund A17."), Step("message", "assistant", answer)
    return Trace(trace_id, [asked, *steps, answered], **fields)


def undecided():
    votes = (Vote("j", "ab", "yes", 0.6), Vote("j", "ba", "no", 0.6))
    return Verdict("unsure", "judge", "the two orders differ", votes=votes, doubts=("orders_differ",))


def graded(path, traces=("t0", "t1", "t2"), criteria=CRITERIA, **manifest):
    """A run in which every verdict is unsure, so that every one is queued."""
    traces = [chat(trace) if isinstance(trace, str) else trace for trace in traces]
    rows = [
        {"id": trace.run_id, "content_hash": trace.content_hash} | {name: undecided() for name in criteria}
        for trace in traces
    ]
    return store_run(path, criteria, rows, traces=traces, **manifest)


def load(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def answer(rows, answers, **cells):
    """The rows, with `answers` by "trace id/criterion" typed in."""
    typed = (answers.get(f"{row['trace_id']}/{row['criterion']}") for row in rows)
    return [row | {"label": text} | cells if text else row for row, text in zip(rows, typed, strict=True)]


def human_verdicts(run):
    return {
        f"{grade.id}/{name}": verdict.result
        for grade in run.grades()
        for name, verdict in grade.verdicts.items()
        if verdict.source == "human"
    }
