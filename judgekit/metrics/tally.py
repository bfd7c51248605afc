"""One pass over a run's grades, which every summary, comparison and trend starts from."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from math import nan
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from judgekit.metrics.measures import ToolFigures, spread
from judgekit.metrics.rates import Rate, Trials, mean_score, shapes
from judgekit.model.grade import ENDING, Grade, Scoring, TraceOutcome
from judgekit.model.items import Score, score_of
from judgekit.model.verdict import OPEN, STATUSES, Answer, Order, Source, Status, Verdict, Vote
from judgekit.model.votes import by_judge, judges_differ, orders_agree
from judgekit.utils.text import one_line

T = TypeVar("T")

QUANTITIES = ("cost_usd", "wall_time_s", "steps", "tokens")
FAILURES = 5
_KINDS = 100
"""The most tools, errors or gaps that are counted by name. The rest are counted together."""

_quantities = attrgetter(*QUANTITIES)
_ballot = attrgetter("judge", "order", "answer")


class Failure(Struct):
    id: str
    criterion: str
    step: int | None
    reason: str


class Share(Struct):
    count: int
    of: int


class Standing(NamedTuple):
    """How one verdict stands, apart from its reasons."""

    status: Status
    first: Status
    """The status before labels and calibration, unless the question was never put to a judge."""
    source: Source = "check"
    judge: str | None = None
    """Who was asked first."""
    certified: bool | None = None
    audited: bool = False
    """Whether a person checked a verdict that the judge had no doubt of."""


class Pattern(NamedTuple):
    """How one trace fared."""

    model: str | None
    sampled: bool
    """False where `--sample` kept it from the questions. The checks can fail such a trace, but never pass it."""
    outcome: TraceOutcome
    verdicts: dict[str, Standing]
    ending: Status | None = None

    def status(self, criterion: str) -> Status | None:
        return self.verdicts[criterion].status if criterion in self.verdicts else None

    @property
    def unshown(self) -> bool:
        """Open only because nothing shows whether the task was done. No verdict waits for a judge or a person."""
        waits = any(standing.status in OPEN for standing in self.verdicts.values())
        return self.outcome == "review" and self.ending == "skipped" and not waits


class Tally:
    """Traces mostly repeat a few patterns, so rates are worked out by pattern and not by trace.

    Tallies that share `task_numbers` can be paired by task.
    """

    def __init__(self, scoring: Scoring, task_numbers: dict[str, int] | None = None) -> None:
        self.scoring = scoring
        self.patterns: list[Pattern] = []
        self.traces: list[int] = []
        """How many traces have each pattern."""
        self.task_of, self.pattern_of = array("i"), array("i")
        self.quantities = {name: array("d") for name in QUANTITIES}
        self.independence: Counter[str] = Counter()
        self.doubts: Counter[str] = Counter()
        self.skipped_for: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.gaps: Counter[str] = Counter()
        """Traces by the first thing in them that was not understood or not recorded."""
        self.failures: dict[str, list[tuple[int, Failure]]] = defaultdict(list)
        self.scores: dict[str, dict[int, Score]] = defaultdict(dict)
        """By criterion, and by the trace's place in the run."""
        self.items: dict[str, Counter[Status]] = defaultdict(Counter)
        self._tool_calls: Counter[str] = Counter()
        self._tool_errors: Counter[str] = Counter()
        self._latencies: dict[str, list[float]] = defaultdict(list)
        self._ballots: Counter[tuple[tuple[str, Order, Answer | None], ...]] = Counter()
        self._task_numbers = {} if task_numbers is None else task_numbers
        self._numbers: dict[object, int] = {}
        self._judged = [name for name, criterion in scoring.criteria.items() if criterion.kind != "check"]

    def add(self, grade: Grade) -> None:
        verdicts, sampled = grade.verdicts, grade.sampled or not self._judged
        standings = [_OF_CHECK[v.status] if v.source == "check" else _standing(v) for v in verdicts.values()]
        key = (grade.facts.model, sampled, grade.outcome, grade.ending, *verdicts, *standings)
        number = self._numbers.setdefault(key, len(self.patterns))
        if number == len(self.patterns):
            by_name = dict(zip(verdicts, standings, strict=True))
            self.patterns.append(Pattern(grade.facts.model, sampled, grade.outcome, by_name, grade.ending))
            self.traces.append(0)
        self.traces[number] += 1
        self.pattern_of.append(number)
        self.task_of.append(self._task_numbers.setdefault(grade.task_id, len(self._task_numbers)))
        if self.traces[number] <= FAILURES:
            self._keep_failures(grade, sum(standing.status == "fail" for standing in standings))
        for values, value in zip(self.quantities.values(), _quantities(grade.facts), strict=True):
            values.append(nan if value is None else value)
        for tool, use in grade.facts.tools.items():
            tool = tool if tool in self._tool_calls or len(self._tool_calls) < _KINDS else "other tools"
            self._tool_calls[tool] += use.calls
            self._tool_errors[tool] += use.errors
            self._latencies[tool] += use.latencies_ms
        if grade.gaps:
            _count(self.gaps, grade.gaps[0], "other parts")
        if grade.independence:
            self.independence[grade.independence] += 1
        for name, verdict in verdicts.items():
            if verdict.score is not None or verdict.items:
                self._keep_score(name, verdict, sampled)
            if verdict.source != "check" or verdict.status == "error":
                self._count_judging(verdict)

    @cached_property
    def tasks(self) -> Counter[tuple[int, ...]]:
        """Tasks, by the patterns of their trials."""
        tasks = defaultdict(list)
        for task, pattern in zip(self.task_of, self.pattern_of, strict=True):
            tasks[task].append(pattern)
        return Counter(tuple(sorted(numbers)) for numbers in tasks.values())

    def trials(self, result: Callable[[Pattern], str | None], *, sampled_only: bool) -> Counter[Trials]:
        """Tasks, by how their trials fell on the status or outcome that `result` picks."""
        results = [None if sampled_only and not pattern.sampled else result(pattern) for pattern in self.patterns]
        return shapes((tuple(map(results.__getitem__, numbers)), count) for numbers, count in self.tasks.items())

    def mean_score(self, name: str) -> Rate | None:
        """Over the traces that a criterion applies to. An open verdict with no score could have any."""
        scores, judged = self.scores.get(name), name in self._judged
        if not scores:
            return None
        counts = [p.status(name) not in (None, "na") and (p.sampled or not judged) for p in self.patterns]
        settled = [_SCORES.get(pattern.status(name), _ANY_SCORE) for pattern in self.patterns]
        rows = enumerate(zip(self.task_of, self.pattern_of, strict=True))
        return mean_score((task, scores.get(row, settled[pattern])) for row, (task, pattern) in rows if counts[pattern])

    def tools(self) -> dict[str, ToolFigures]:
        """Those with most errors first, then those that took most time."""
        errors, times = self._tool_errors, self._latencies
        names = sorted(self._tool_calls, key=lambda name: (-errors[name], -sum(times[name]), -self._tool_calls[name]))
        return {name: ToolFigures(self._tool_calls[name], errors[name], spread(times[name])) for name in names}

    def repeats(self) -> Counter[Trials]:
        """Each model's tasks, by their outcomes. Another model's run of a task is not another trial."""

        def by_model(numbers: tuple[int, ...]) -> Iterator[tuple[str, ...]]:
            outcomes = defaultdict(list)
            for pattern in map(self.patterns.__getitem__, numbers):
                if pattern.sampled:
                    outcomes[pattern.model].append(pattern.outcome)
            return map(tuple, outcomes.values())

        return shapes((outcomes, count) for numbers, count in self.tasks.items() for outcomes in by_model(numbers))

    def counts(self, result: Callable[[Pattern], T]) -> Counter[T]:
        counts: Counter[T] = Counter()
        for pattern, traces in zip(self.patterns, self.traces, strict=True):
            counts[result(pattern)] += traces
        return counts

    @property
    def crashed(self) -> int:
        return self.counts(lambda pattern: pattern.ending)["fail"]

    def worst_failures(self, failed: dict[str, int]) -> list[Failure]:
        """Critical criteria first, then those that fail most, taking turns and each naming another trace if it can.

        Those that fail no trace are left out, unless they are all there is.
        """
        critical = {ENDING, *(name for name, about in self.scoring.criteria.items() if about.critical)}
        counting = [name for name in self.failures if name in critical or self.scoring.counts(name)]
        names = sorted(counting or self.failures, key=lambda name: (name not in critical, -failed.get(name, 0)))
        turns = deque([failure for _, failure in self.failures[name]] for name in names)
        worst: list[Failure] = []
        while turns and len(worst) < FAILURES:
            failures = turns.popleft()
            worst.append(min(failures, key=lambda failure: any(failure.id == shown.id for shown in worst)))
            if rest := [failure for failure in failures if failure is not worst[-1]]:
                turns.append(rest)
        return worst

    def agreement(self) -> tuple[Share, Share]:
        """How often a judge's two orders agree, and how often the judges of a panel disagree."""
        orders, panel = Share(0, 0), Share(0, 0)
        for ballots, count in self._ballots.items():
            votes = [Vote(*ballot) for ballot in ballots if ballot[2]]
            findings = [(orders, orders_agree(own)) for own in by_judge(votes).values()]
            for share, found in (*findings, (panel, judges_differ(votes))):
                if found is not None:
                    share.of += count
                    share.count += count if found else 0
        return orders, panel

    def _keep_failures(self, grade: Grade, gravity: int) -> None:
        """Keep, for each criterion, its failures on the traces that fail the most criteria."""
        for name, verdict in grade.explained.items():
            if verdict.status == "fail":
                kept = self.failures[name]
                if len(kept) < FAILURES or gravity > kept[-1][0]:
                    kept.append((gravity, Failure(grade.id, name, verdict.step, one_line(verdict.reason, 300))))
                    kept.sort(key=lambda entry: -entry[0])
                    del kept[FAILURES:]

    def _keep_score(self, name: str, verdict: Verdict, sampled: bool) -> None:
        score = None if verdict.score is None else _exact(verdict.score)
        each = self.scoring.criteria[name].each
        if each and verdict.items:
            statuses = tuple(item.status for item in verdict.items)
            score = _score_of(statuses, each.ranked)
            if sampled:
                self.items[name].update(statuses)
        if score:
            self.scores[name][len(self.task_of) - 1] = score

    def _count_judging(self, verdict: Verdict) -> None:
        if verdict.votes:
            self._ballots[tuple(map(_ballot, verdict.votes))] += 1
        if verdict.skipped_for:
            self.skipped_for[verdict.skipped_for] += 1
        for doubt in verdict.doubts:
            self.doubts[doubt] += 1
        if verdict.status == "error":
            _count(self.errors, one_line(verdict.reason, 200), "other errors")


def _count(kinds: Counter[str], kind: str, rest: str) -> None:
    """Messages that carry an id are all different."""
    kinds[kind if kind in kinds or len(kinds) < _KINDS else rest] += 1


_OF_CHECK = {status: Standing(status, status) for status in STATUSES}
_shared = cache(Standing)
_score_of = lru_cache(maxsize=4096)(score_of)
_exact = lru_cache(maxsize=4096)(lambda value: Score(value, value, value))
_SCORES: dict[Status | None, Score] = {"pass": _exact(1.0), "fail": _exact(0.0)}
_ANY_SCORE = Score(None, 0, 1)


def _standing(verdict: Verdict) -> Standing:
    said, decided = verdict.overruled or verdict, ("pass", "fail")
    first = verdict.status if said.status == "skipped" else said.status
    checked = verdict.source == "human" and said.source == "judge" and not said.doubts
    audited = checked and verdict.status in decided and said.status in decided
    judge = verdict.votes[0].judge if verdict.votes else None
    return _shared(verdict.status, first, verdict.source, judge, verdict.certified, audited)
