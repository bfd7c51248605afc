"""The review queue: a random sample of whole traces, then the doubtful verdicts outside it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from judgekit.metrics.columns import Codes, Flags, Floats, flags_at
from judgekit.metrics.sampling import Sample, draw_sample, scrambled
from judgekit.metrics.tally import is_for_people
from judgekit.model.rows import item_of, rows_of
from judgekit.model.transcript import question_sort_key
from judgekit.model.verdict import OPEN, SkipCause, Verdict
from judgekit.runs.results import Results
from judgekit.store.manifest import Queue, QueueRow, queue_basis

AFTER_THE_SAMPLE = "after the sample"

_NEEDLESS: tuple[SkipCause, ...] = ("critical_failure", "not_sampled")
_STILL_TO_BE_JUDGED: tuple[SkipCause, ...] = ("no_judge", "budget", "batch_pending", "not_labelled")
_ASSUMED_CONFIDENCE = 0.8


class Doubt(NamedTuple):
    why: str
    chance_wrong: float
    """Zero for what is worth a look only to someone who asks for everything."""


class NewQueue(NamedTuple):
    queue: Queue
    sample: Sample | None
    remaining: int
    """Traces worth a look that the budget left out."""


def open_rows(run: Results, queue: Queue) -> list[QueueRow]:
    return [row for row in queue.rows if not run.is_answered(row.trace_id, row.criterion, item_of(row.row))]


def is_in_progress(run: Results) -> bool:
    """Whether someone has begun the queue and not finished it, and it still fits the run."""
    queue = run.stored.queue
    if queue.basis != queue_basis(run.tally, run.scoring):
        return False
    waiting, given = open_rows(run, queue), {label.row for labels in run.answers.values() for label in labels}
    if not waiting or not any(row.row in given for row in queue.rows):
        return False
    grades = {grade.id: grade for grade in run.stored.grades({row.trace_id for row in waiting})}
    return all(
        row.trace_id in grades
        and row.criterion in grades[row.trace_id].verdicts
        and row.row in rows_of(grades[row.trace_id], row.criterion, run.scoring).values()
        for row in waiting
    )


class Planner:
    """Works out queues for a run, and changes nothing."""

    def __init__(self, run: Results) -> None:
        self._run, self._tally = run, run.tally
        self._unanswered = {name: ~self._answered(name) for name in run.scoring.deciding}
        questions = {name: self._tally.verdicts[name].where(is_for_people) for name in run.scoring.deciding}
        # With checks alone there is no judge to measure.
        has_judge = any(about.kind != "check" for about in run.scoring.deciding.values())
        self._asked = _any(questions) & has_judge
        self._open_questions = {name: flags & self._unanswered[name] for name, flags in questions.items()}

    @property
    def population(self) -> int:
        """How many traces a sample can be drawn from."""
        return int((self._asked & self._tally.sampled).sum())

    def size_for(self, more: int, besides: Queue | None = None) -> int:
        """How large the sample must be to hold `more` unfinished traces that are not in another queue already."""
        order = self._sample(len(self._tally))[1]
        unfinished = _any(self._open_questions)
        unfinished[list(self._tally.rows_of(row.trace_id for row in besides.rows).values()) if besides else []] = False
        places = np.flatnonzero(unfinished[order])[:more]
        return int(places[-1]) + 1 if len(places) else 0

    def plan(self, size: int, budget: int | None) -> NewQueue:
        """A sample of `size` traces, and the doubtful ones after it, up to a budget of unfinished traces."""
        sample, order = self._sample(size)
        doubtful, worth = self._doubtful(everything=budget is None)
        outside = np.flatnonzero(_any(doubtful) & ~flags_at(order.tolist(), len(self._tally)))
        outside = outside[np.lexsort((scrambled(self._tally.keys[outside]), -worth[outside]))]
        waiting = [*order[_any(self._open_questions)[order]].tolist(), *outside.tolist()]

        parts = {row: f"sample, {place} of {len(order)}" for place, row in enumerate(order.tolist(), 1)}
        rows = []
        for row in waiting[:budget]:
            if row in parts:
                rows += self._rows(row, self._open_questions, parts[row])
            else:
                rows += self._rows(row, doubtful, AFTER_THE_SAMPLE if parts else "")
        queue = replace(
            self._run.stored.queue,
            rows=rows,
            order=[self._run.stored.files.grade(row).id for row in parts],
            sample_id=sample.id if sample else "",
            basis=queue_basis(self._tally, self._run.scoring),
        )
        return NewQueue(queue, sample, len(waiting[budget:]) if budget else 0)

    def _answered(self, name: str) -> Flags:
        run = self._run
        ids = (trace_id for trace_id, key in run.answers if key == name and run.is_answered(trace_id, name))
        return flags_at(self._tally.rows_of(ids).values(), len(self._tally))

    def _sample(self, size: int) -> tuple[Sample | None, Codes]:
        if not self._asked.any():
            return None, np.zeros(0, np.intp)
        sample = draw_sample(self._tally, self._run.stored.samples, self._asked, size)
        order = sample.rows(self._tally)
        return sample, order[self._asked[order]][:size]

    def _doubtful(self, everything: bool) -> tuple[dict[str, Flags], Floats]:
        """By criterion, the unanswered verdicts that deserve a look; and for each trace, how much."""
        verdicts = self._run.deciding
        plain_failures = {name: own.where(_plainly_fails) for name, own in verdicts.items()}
        failures = np.sum(list(plain_failures.values()), axis=0)
        doubtful, worth = {}, np.zeros(len(self._tally))
        for name, own in verdicts.items():
            doubts = own.map(lambda verdict: verdict and doubt_of(self._run, name, verdict))  # noqa: B023
            doubtful[name] = doubts.where(lambda doubt: doubt and (doubt.chance_wrong or everything))
            doubtful[name] &= self._unanswered[name]
            # A mistake matters more on a critical criterion, and less where the trace fails anyway.
            weight = np.where(failures - plain_failures[name] > 0, 0.25, 1)
            weight *= 2 if self._run.scoring.criteria[name].critical else 1
            worth += weight * doubts.numbers(lambda doubt: doubt.chance_wrong if doubt else 0)
        return doubtful, worth

    def _rows(self, row: int, wanted: Mapping[str, Flags], part: str) -> list[QueueRow]:
        """Within a trace, questions that hide something come before it is shown."""
        grade, scoring = self._run.stored.files.grade(row), self._run.scoring
        names = [name for name in grade.verdicts if name in wanted and wanted[name][row]]
        names.sort(key=lambda name: question_sort_key(scoring.criteria[name].hide))
        return [
            QueueRow(key, grade.id, name, part)
            for name in names
            for item, key in rows_of(grade, name, scoring).items()
            if not self._run.is_answered(grade.id, name, item)
        ]


def doubt_of(run: Results, name: str, verdict: Verdict) -> Doubt | None:
    """It goes by what the checks and the judge said, so that a verdict keeps its place once it is answered."""
    said = verdict.overruled or verdict
    if verdict.source == "human" and verdict.status == "unsure":
        return Doubt("reviewers differ", 1)
    if said.is_fact or said.skipped_for in _NEEDLESS:
        return None
    if said.skipped_for in _STILL_TO_BE_JUDGED:
        return Doubt("not judged", 0)
    if "invented_quote" in said.doubts:
        return Doubt("invented quote", 0.5 if said.status in OPEN else 0.4)
    # A certified threshold overrides the judge's own doubts, in both directions.
    if not verdict.certified:
        fitted = run.calibration.criteria.get(name) if run.calibration else None
        if said.status in OPEN:
            return Doubt("undecided", 0.5)
        if verdict.status in OPEN or (fitted and fitted.certified):
            return Doubt("below threshold", _chance_wrong(verdict, said))
        if said.doubts:
            return Doubt("doubtful", _chance_wrong(verdict, said))
    return Doubt("critical", 0) if run.scoring.criteria[name].critical else None


def _chance_wrong(verdict: Verdict, said: Verdict) -> float:
    if verdict.probability is not None:
        wrong = 1 - verdict.probability if said.result in ("pass", "a") else verdict.probability
    else:
        stated = [vote.confidence for vote in verdict.votes if vote.confidence is not None]
        wrong = 1 - min(stated, default=_ASSUMED_CONFIDENCE)
    # Under a half, so that undecided verdicts come first; above zero, so that it is queued at all.
    return min(0.49, max(0.01, wrong))


def _plainly_fails(verdict: Verdict | None) -> bool:
    said = verdict and (verdict.overruled or verdict)
    return said is not None and said.status == "fail" and not said.doubts


def _any(flags: Mapping[str, Flags]) -> Flags:
    found: Flags = np.logical_or.reduce(list(flags.values()))
    return found
