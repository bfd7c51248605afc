"""Rates before any correction, reliability over trials, and costs. An open verdict is neither pass nor fail."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from math import ceil
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from judgekit import stats
from judgekit.metrics.columns import Codes, Column, Floats
from judgekit.model.items import Score

MAX_K = 8
_PASSED, _FAILED, _OPEN, _TIED, _ABSENT = range(5)
_KINDS = {"pass": _PASSED, "a": _PASSED, "fail": _FAILED, "b": _FAILED, "tie": _TIED, "na": _ABSENT, None: _ABSENT}


class Trials(NamedTuple):
    """How the trials of one task fell."""

    passed: int
    failed: int
    open: int
    tied: int = 0
    """Of pairs, whose rate is A's: its wins count as `passed`, B's as `failed`, and a tie as half of each."""

    @classmethod
    def of(cls, results: Iterable[str | None]) -> "Trials":
        kinds = Counter(_KINDS.get(result, _OPEN) for result in results)
        return cls(kinds[_PASSED], kinds[_FAILED], kinds[_OPEN], kinds[_TIED])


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


def trials_by_task(task: Codes, results: Column[Any]) -> Counter[Trials]:
    """Tasks by how their trials fell, from each trace's result or outcome. `na` and None are no trial at all."""
    kind = results.numbers(lambda result: _KINDS.get(result, _OPEN)).astype(np.intp)
    counted = kind != _ABSENT
    if not counted.any():
        return Counter()
    tasks = int(task.max()) + 1
    table = np.bincount(kind[counted] * tasks + task[counted], minlength=_ABSENT * tasks).reshape(_ABSENT, tasks)
    # Counting one number for each task is much quicker than counting rows of four.
    shape = table.max(axis=1) + 1
    numbers, counts = np.unique(np.ravel_multi_index(tuple(table), shape), return_counts=True)
    rows = np.transpose(np.unravel_index(numbers, shape)).tolist()
    return Counter({Trials(*row): count for row, count in zip(rows, counts.tolist(), strict=True) if any(row)})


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
    pairs = list(results)
    task = Column.of(task for task, _ in pairs).codes
    return rate(trials_by_task(task, Column.of(result for _, result in pairs)))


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


class Spread(Struct):
    """Over the `n` traces that recorded the quantity. A percentile is the nearest rank, so some trace really had it."""

    n: int
    mean: float
    p50: float
    p95: float


class ToolFigures(Struct):
    calls: int
    errors: int
    latency_ms: Spread | None


def spread(values: Floats) -> Spread | None:
    """NaN stands for a value that was not recorded."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return None
    p50, p95 = (float(known[ceil(percent * len(known) / 100) - 1]) for percent in (50, 95))
    return Spread(len(known), float(known.mean()), p50, p95)


def cost_per_success(mean_cost: float | None, pass_rate: float | None) -> float | None:
    """What all traces cost, failures included, for each one that passed."""
    return mean_cost / pass_rate if mean_cost is not None and pass_rate else None
