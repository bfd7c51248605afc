"""The review queue: a random sample of whole traces, then the doubtful verdicts outside it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from judgekit.model.grade import Grade
from judgekit.model.items import item_key
from judgekit.model.label import Label, by_item, tied
from judgekit.redaction.pseudonyms import id_digest
from judgekit.review.doubts import doubt_of, worth
from judgekit.review.rows import Row, build_rows
from judgekit.review.sampling import Answered, chance
from judgekit.runs.keys import item_of
from judgekit.runs.queue import Asked
from judgekit.runs.state import Snapshot

AFTER_THE_SAMPLE = "after the sample"

_LONGEST_QUESTION = 4000


class Queue(NamedTuple):
    items: dict[tuple[str, str], str]
    """Each unanswered trace id and criterion in order, with its part of the queue."""
    remaining: int
    """Traces worth a look that the budget left out."""

    @property
    def traces(self) -> set[str]:
        return {trace_id for trace_id, _ in self.items}


class _Doubtful(NamedTuple):
    place: tuple[float, float]
    """Lowest for the trace that is most worth a look, with ties broken by lot."""
    id: str
    criteria: tuple[str, ...]


class Drawing:
    """Shown every grade, it puts the doubtful ones after the run's sample, up to its budget of traces."""

    def __init__(self, run: Snapshot, labels: Sequence[Label]) -> None:
        self._run, self._criteria, self._answered = run, run.scoring.criteria, answered(run, labels)
        self._everything = run.settings.budget is None
        fitted = run.calibration.criteria if run.calibration else {}
        self._thresholds = {name for name, fit in fitted.items() if fit.certified}
        self._picked = {(label.id, label.criterion) for label in labels if label.origin == "hand_picked"}
        self._from_files = {(label.id, label.criterion) for label in labels if label.origin == "file"}
        self._doubtful: list[_Doubtful] = []

    def add(self, grade: Grade) -> None:
        names, total = [], 0.0
        for name, verdict in grade.verdicts.items():
            if verdict.is_fact:
                continue
            about = self._criteria[name]
            doubt = doubt_of(verdict, about, name in self._thresholds)
            if doubt and (doubt.chance_wrong or self._everything):
                names.append(name)
                total += worth(doubt, name, grade, about)
        if names:
            self._doubtful.append(_Doubtful((-total, chance("doubt", id_digest(grade.id))), grade.id, tuple(names)))

    def choose(self, budget: int | None) -> Queue:
        design = self._run.queue
        asked = defaultdict(list)
        for name in self._criteria:
            for drawn in design.sample.get(name, ()):
                asked[drawn.id].append(name)
        sample = {trace_id: asked[trace_id] for trace_id in design.order}
        parts = {trace_id: f"sample, {n} of {len(sample)}" for n, trace_id in enumerate(sample, 1)}
        self._doubtful.sort()
        wanted = sample | {found.id: list(found.criteria) for found in self._doubtful if found.id not in sample}
        waiting = []
        for trace_id, names in wanted.items():
            if unanswered := [name for name in names if trace_id not in self._answered[name]]:
                waiting.append((trace_id, unanswered))
        after = AFTER_THE_SAMPLE if sample else ""
        items = {(trace_id, name): parts.get(trace_id, after) for trace_id, names in waiting[:budget] for name in names}
        return Queue(items, len(waiting[budget:]) if budget else 0)

    def start(self, queue: Queue, show_judge: bool = False) -> list[Row]:
        """Make this the run's queue."""
        rows = _still_open(build_rows(self._run, queue.items, show_judge), self._answered)
        self._run.queue.rows = [
            Asked(r["row"], r["trace_id"], r["criterion"], r["question"][:_LONGEST_QUESTION], part=r["part"])
            for r in rows
        ]
        self._remember_doubtful(queue)
        return rows

    def _remember_doubtful(self, queue: Queue) -> None:
        """As far down as any is asked for or answered. Those that people have worked through keep their places."""
        design, sample, queued = self._run.queue, set(self._run.queue.order), queue.traces
        met = queued.union(sample, *self._answered.values())
        reached = list(takewhile(lambda found: found.id in met, self._doubtful))
        for name in self._criteria:
            before, done = design.doubtful.get(name, {}), self._answered[name]
            drawn = {i for i in before if not before[i] and (i in sample or (i, name) in self._from_files)}
            settled = design.settled(name, drawn, done)
            order = {trace_id: asked for trace_id, asked in before.items() if trace_id in settled}
            for trace_id in (found.id for found in reached if name in found.criteria):
                if (trace_id, name) not in self._picked:
                    asked = trace_id not in sample and (trace_id, name) in queue.items
                    order.setdefault(trace_id, asked or before.get(trace_id, False))
            if order or before:
                design.doubtful[name] = order


def rows_in_progress(run: Snapshot, labels: Sequence[Label], show_judge: bool = False) -> list[Row] | None:
    """The open rows of a queue that someone has begun and not finished, unless it no longer fits the run."""
    design, done = run.queue, answered(run, labels)
    design.rows = [
        replace(row, answered=_is_answered(row.row, row.trace_id, row.criterion, done)) for row in design.rows
    ]
    given = {label.row for label in labels}
    waiting = {(row.trace_id, row.criterion): row for row in design.rows if not row.answered}
    if not waiting or not any(row.row in given for row in design.rows):
        return None
    sample = set(design.order)
    for name, own in design.sample.items():
        newcomers = (drawn.id for drawn in own if drawn.late and drawn.id in sample)
        if any((trace_id, name) not in waiting and trace_id not in done[name] for trace_id in newcomers):
            return None
    rows = _still_open(build_rows(run, {item: row.part for item, row in waiting.items()}, show_judge), done)
    return rows if [row["row"] for row in rows] == [row.row for row in design.rows if not row.answered] else None


def _is_answered(row: str, trace_id: str, criterion: str, done: Answered) -> bool:
    return trace_id in done.get(item_key(criterion, item_of(row)), ())


def _still_open(rows: list[Row], done: Answered) -> list[Row]:
    return [row for row in rows if not _is_answered(row["row"], row["trace_id"], row["criterion"], done)]


def answered(run: Snapshot, labels: Sequence[Label]) -> dict[str, set[str]]:
    """By the key of a criterion or of one of its items, the traces that need no further answer."""
    found = defaultdict(set)
    for (trace_id, name), own in by_item(labels).items():
        if not tied(own, run.scoring.criteria[own[0].criterion].pass_if):
            found[name].add(trace_id)
    return found
