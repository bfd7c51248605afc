"""Pass rates and reliability over trials, in which an open verdict is neither a pass nor a fail."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from judgekit import stats
from judgekit.model.items import Score

MAX_K = 8


class Trials(NamedTuple):
    """How the trials of one task fell."""

    passed: int
    failed: int
    open: int
    tied: int = 0
    """Of pairs. A tie is half a pass."""

    @classmethod
    def of(cls, results: Sequence[str | None]) -> "Trials":
        """From statuses or outcomes. `na` and None are no trial at all."""
        passed, failed, tied, *absent = map(results.count, ("pass", "fail", "tie", "na", None))
        return cls(passed, failed, len(results) - passed - failed - tied - sum(absent), tied)


class Rate(Struct, frozen=True):
    """A pass rate over `n` results, some of which may be open."""

    n: int
    rate: float | None
    """Among the decided results. None if there are none."""
    least: float
    """If every open result fails."""
    most: float
    """If every open result passes."""
    low: float
    high: float
    """The 95% interval. It covers the sampling of tasks, and open results falling either way."""


class Chance(Struct, frozen=True):
    """A chance from the decided trials, and its extremes over the ways that open trials could fall."""

    value: float | None
    least: float | None
    most: float | None


class Reliability(Struct, frozen=True):
    k: int
    all_pass: Chance
    """pass^k."""
    any_pass: Chance
    """pass@k."""
    undefined: str | None
    """Why there is no value, if there is none."""


def shapes(tasks: Iterable[tuple[tuple[str | None, ...], int]]) -> Counter[Trials]:
    """Tasks by how their trials fell, from pairs of some results and the number of tasks that had them."""
    alike: dict[tuple[str | None, ...], int] = defaultdict(int)
    for results, count in tasks:
        alike[results] += count
    counted: Counter[Trials] = Counter()
    for results, count in alike.items():
        counted[Trials.of(results)] += count
    return counted


def rate(tasks: Counter[Trials], open_worth: float | None = None) -> Rate | None:
    """The rate over tasks, counted by how their trials fell. None if nothing applied.

    Where labels account for the open results, each is settled at `open_worth`.
    """
    worst: Counter[tuple[float, int]] = Counter()
    best: Counter[tuple[float, int]] = Counter()
    passed, decided, total = 0.0, 0, 0
    for trials, count in tasks.items():
        won = trials.passed + trials.tied / 2 + trials.open * (open_worth or 0)
        unknown = trials.open if open_worth is None else 0
        worst[won, sum(trials)] += count
        best[won + unknown, sum(trials)] += count
        passed += count * won
        decided += count * (sum(trials) - unknown)
        total += count * sum(trials)
    least, most = stats.clustered_rate(worst), stats.clustered_rate(best)
    if least is None or most is None:
        return None
    return Rate(total, passed / decided if decided else None, least.rate, most.rate, least.low, most.high)


def mean_score(scores: Iterable[tuple[int, Score]]) -> Rate | None:
    """The mean over (task, score) pairs, as a rate in which a trace may pass in part."""
    tasks, values = defaultdict(list), []
    for task, score in scores:
        tasks[task].append(score)
        if score.value is not None:
            values.append(score.value)
    least, most = (
        stats.clustered_rate((round(sum(map(end, own)), 4), len(own)) for own in tasks.values())
        for end in (attrgetter("least"), attrgetter("most"))
    )
    if least is None or most is None:
        return None
    mean = min(most.rate, max(least.rate, fmean(values))) if values else None
    return Rate(sum(map(len, tasks.values())), mean, least.rate, most.rate, least.low, most.high)


def rate_by_task(results: Iterable[tuple[str, str]]) -> Rate | None:
    """The rate over (task id, status or outcome) pairs."""
    tasks: dict[str, list[str]] = {}
    for task, result in results:
        tasks.setdefault(task, []).append(result)
    return rate(shapes((tuple(trials), 1) for trials in tasks.values()))


def reliability(tasks: Counter[Trials], unit: str = "tasks") -> list[Reliability]:
    """pass^k and pass@k for each k that every task was run for, and the reason for stopping there.

    A value needs k decided trials of every task: leaving out the tasks that lack them would bias it.
    """
    tasks = Counter({trials: count for trials, count in tasks.items() if any(trials)})
    sizes = [sum(trials) for trials in tasks]
    rows = []
    # One past the fewest trials, so that the last row gives the reason for stopping.
    last = min(MAX_K, max(sizes, default=0), min(sizes, default=0) + 1)
    for k in range(1, last + 1):
        short = sum(count for trials, count in tasks.items() if trials.passed + trials.failed < k)
        lacking = "no decided trial" if k == 1 else f"fewer than {k} decided trials"
        reason = f"{lacking} in {short:,} of {tasks.total():,} {unit}" if short else None
        rows.append(Reliability(k, pass_hat_k(tasks, k), _chance(stats.pass_at_k, tasks, k), reason))
    return rows


def pass_hat_k(tasks: Counter[Trials], k: int) -> Chance:
    return _chance(stats.pass_hat_k, tasks, k)


def _chance(chance: Callable[[int, int, int], float | None], tasks: Counter[Trials], k: int) -> Chance:
    def mean(read: Callable[[Trials], tuple[int, int]]) -> float | None:
        total = 0.0
        for trials, count in tasks.items():
            value = chance(*read(trials), k)
            if value is None:
                return None
            total += count * value
        return total / tasks.total() if tasks else None

    return Chance(
        value=mean(lambda trials: (trials.passed, trials.passed + trials.failed)),
        least=mean(lambda trials: (trials.passed, sum(trials))),
        most=mean(lambda trials: (trials.passed + trials.open, sum(trials))),
    )
