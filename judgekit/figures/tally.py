"""Everything that a summary counts, in one pass over the grades."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from judgekit.figures.rates import Trials, shapes
from judgekit.records.grade import Grade, Scoring, TraceOutcome
from judgekit.records.verdict import Answer, Order, Status
from judgekit.reports.records import Failure, Share
from judgekit.reports.wording import one_line

QUANTITIES = ("cost_usd", "wall_time_s", "steps", "tokens")
FAILURES = 5
_ERROR_KINDS = 100

_quantities = attrgetter(*QUANTITIES)
_status = attrgetter("status")
_ballot = attrgetter("judge", "order", "answer")


class Pattern(NamedTuple):
    """How one trace fared, apart from the reasons."""

    model: str | None
    sampled: bool
    outcome: TraceOutcome
    statuses: dict[str, Status]


class Tally:
    """Traces mostly repeat a few patterns of statuses, so rates are worked out by pattern and not by trace."""

    def __init__(self, scoring: Scoring, grades: Iterable[Grade]) -> None:
        self.scoring = scoring
        self.patterns: list[Pattern] = []
        self.traces: list[int] = []
        """How many traces have each pattern."""
        self.quantities = {name: array("d") for name in QUANTITIES}
        self.independence: Counter[str] = Counter()
        self.doubts: Counter[str] = Counter()
        self.skipped_for: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self._ballots: Counter[tuple[tuple[str, Order, Answer | None], ...]] = Counter()
        self._failures: dict[str, list[tuple[int, Failure]]] = defaultdict(list)
        self._numbers: dict[object, int] = {}
        self._judged = [name for name, criterion in scoring.criteria.items() if criterion.kind != "check"]

        tasks = defaultdict(list)
        for grade in grades:
            tasks[grade.task_id].append(self._count(grade))
        self.tasks = Counter(tuple(sorted(numbers)) for numbers in tasks.values())
        """Tasks, by the patterns of their trials."""

    def trials(self, result: Callable[[Pattern], str | None], *, sampled_only: bool) -> Counter[Trials]:
        """Tasks, by how their trials fell on the status or outcome that `result` picks."""
        results = [None if sampled_only and not pattern.sampled else result(pattern) for pattern in self.patterns]
        return shapes((tuple(map(results.__getitem__, numbers)), count) for numbers, count in self.tasks.items())

    def repeats(self) -> Counter[Trials]:
        """Each model's tasks, by their outcomes. Another model's run of a task is not another trial."""

        def by_model(numbers: tuple[int, ...]) -> Iterator[tuple[str, ...]]:
            outcomes = defaultdict(list)
            for pattern in map(self.patterns.__getitem__, numbers):
                if pattern.sampled:
                    outcomes[pattern.model].append(pattern.outcome)
            return map(tuple, outcomes.values())

        return shapes((outcomes, count) for numbers, count in self.tasks.items() for outcomes in by_model(numbers))

    def counts(self, result: Callable[[Pattern], object]) -> Counter[object]:
        counts: Counter[object] = Counter()
        for pattern, traces in zip(self.patterns, self.traces, strict=True):
            counts[result(pattern)] += traces
        return counts

    def worst_failures(self, failed: dict[str, int]) -> list[Failure]:
        """Critical criteria first, then those that fail most, taking turns and each naming another trace if it can."""
        criteria = self.scoring.criteria
        names = sorted(self._failures, key=lambda name: (not criteria[name].critical, -failed[name]))
        turns = deque([failure for _, failure in self._failures[name]] for name in names)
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
            judges = defaultdict(list)
            for judge, order, answer in ballots:
                if answer:
                    judges[judge].append((order, answer))
            answers = [frozenset(answer for _, answer in votes) for votes in judges.values()]
            for votes, given in zip(judges.values(), answers, strict=True):
                if len({order for order, _ in votes}) == 2:
                    orders.of += count
                    orders.count += count * (len(given) == 1)
            if len(judges) > 1:
                panel.of += count
                panel.count += count * (len(set(answers)) > 1)
        return orders, panel

    def _count(self, grade: Grade) -> int:
        verdicts = grade.verdicts
        statuses = tuple(map(_status, verdicts.values()))
        # One string is far smaller than a tuple of strings that were each decoded anew.
        key = (grade.facts.model, grade.sampled, grade.outcome, "\0".join((*verdicts, *statuses)))
        number = self._numbers.setdefault(key, len(self.patterns))
        if number == len(self.patterns):
            by_name = {name: verdicts[name].status for name in self.scoring.criteria if name in verdicts}
            self.patterns.append(Pattern(grade.facts.model, grade.sampled, grade.outcome, by_name))
            self.traces.append(0)
        self.traces[number] += 1
        if self.traces[number] <= FAILURES:
            self._keep_failures(grade, statuses.count("fail"))
        if "error" in statuses:
            self._count_errors(grade)
        for values, value in zip(self.quantities.values(), _quantities(grade.facts), strict=True):
            if value is not None:
                values.append(value)
        if grade.independence:
            self.independence[grade.independence] += 1
        for name in self._judged:
            if verdict := verdicts.get(name):
                if verdict.votes:
                    self._ballots[tuple(map(_ballot, verdict.votes))] += 1
                if verdict.skipped_for:
                    self.skipped_for[verdict.skipped_for] += 1
                for doubt in verdict.doubts:
                    self.doubts[doubt] += 1
        return number

    def _keep_failures(self, grade: Grade, gravity: int) -> None:
        """Keep, for each criterion, its failures on the traces that fail the most criteria."""
        for name, verdict in grade.verdicts.items():
            if verdict.status == "fail":
                kept = self._failures[name]
                if len(kept) < FAILURES or gravity > kept[-1][0]:
                    kept.append((gravity, Failure(grade.id, name, verdict.step, one_line(verdict.reason, 300))))
                    kept.sort(key=lambda entry: -entry[0])
                    del kept[FAILURES:]

    def _count_errors(self, grade: Grade) -> None:
        for verdict in grade.verdicts.values():
            if verdict.status == "error":
                reason = one_line(verdict.reason, 200)
                # Messages that carry a request id are all different.
                known = reason in self.errors or len(self.errors) < _ERROR_KINDS
                self.errors[reason if known else "other errors"] += 1
