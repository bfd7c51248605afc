"""Rates, their intervals, and reliability over trials. Pure Python, so that a summary imports nothing heavy."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist

from msgspec import Struct

Z95 = NormalDist().inv_cdf(0.975)


class Estimate(Struct, frozen=True):
    """A rate with its 95% interval."""

    rate: float
    low: float
    high: float


def wilson(successes: float, total: float, z: float = Z95) -> Estimate | None:
    """Wilson's score interval. Counts may be fractional, as effective sample sizes are."""
    if total <= 0:
        return None
    rate, pull = successes / total, z * z / total
    centre = (rate + pull / 2) / (1 + pull)
    half = sqrt(max(0.0, pull * rate * (1 - rate)) + pull * pull / 4) / (1 + pull)
    return Estimate(rate, max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half)))


def clustered_rate(tasks: Sequence[tuple[float, int]]) -> Estimate | None:
    """The rate over (successes, trials) per task, with an interval that covers the sampling of tasks.

    Trials of one task tend to agree, so Wilson's interval is taken at the number of independent trials
    that would give the same variance.
    """
    tasks = [task for task in tasks if task[1]]
    total = sum(trials for _, trials in tasks)
    if not total:
        return None
    rate = sum(successes for successes, _ in tasks) / total
    scatter = sum((successes - rate * trials) ** 2 for successes, trials in tasks)
    effective = total**2 / sum(trials**2 for _, trials in tasks)
    if scatter > 1e-12 and total > len(tasks):
        variance = scatter / total**2 * len(tasks) / (len(tasks) - 1)
        effective = min(total, rate * (1 - rate) / variance)
    return wilson(rate * effective, effective)


def pass_hat_k(successes: int, trials: int, k: int) -> float | None:
    """The chance that k distinct trials all pass; None with fewer than k."""
    # Raising the pass rate to the power k overestimates on small samples.
    return comb(successes, k) / comb(trials, k) if trials >= k else None


def pass_at_k(successes: int, trials: int, k: int) -> float | None:
    """The chance that at least one of k distinct trials passes; None with fewer than k."""
    return 1 - comb(trials - successes, k) / comb(trials, k) if trials >= k else None
