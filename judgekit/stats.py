"""Rates, their intervals, and reliability over trials. Pure Python, so that a summary imports nothing heavy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import comb, sqrt
from statistics import NormalDist

from msgspec import Struct

Z95 = NormalDist().inv_cdf(0.975)
_BISECTIONS = 48


class Estimate(Struct, frozen=True):
    """A rate with its 95% interval."""

    rate: float
    low: float
    high: float


def wilson(successes: float, total: float, z: float = Z95) -> Estimate | None:
    """Wilson's score interval. Counts may be fractional, as effective sample sizes are.

    Within three counts of either end, where Wilson's covers as little as 84%, that end is a Poisson limit.
    """
    if total <= 0:
        return None
    return _covering_rare_counts(plain_wilson(successes / total, total, z), total, z)


def plain_wilson(rate: float, total: float, z: float = Z95) -> Estimate:
    """As Wilson gave it, for a rate that is not a count."""
    pull = z * z / total
    centre = (rate + pull / 2) / (1 + pull)
    half = sqrt(max(0.0, pull * rate * (1 - rate)) + pull * pull / 4) / (1 + pull)
    return Estimate(rate, centre - half, centre + half)


def clustered_rate(
    tasks: Iterable[tuple[float, int]] | Mapping[tuple[float, int], int], z: float = Z95
) -> Estimate | None:
    """The rate over (successes, trials) per task, or over a count of such pairs, covering the sampling of tasks.

    Trials of one task tend to agree, so it is the tasks that count. With one trial each this is `wilson`.
    """
    kinds = [(successes, trials, n) for (successes, trials), n in Counter(tasks).items() if trials and n]
    if not kinds:
        return None
    total = sum(trials * n for _, trials, n in kinds)
    # Tasks of unequal size are worth fewer tasks of equal size (Kish).
    effective = total**2 / sum(trials**2 * n for _, trials, n in kinds)
    shares: dict[float, float] = defaultdict(float)
    for successes, trials, n in kinds:
        shares[successes / trials] += trials * n * effective / total
    mean = bounded_mean(shares, 0, 1, z)
    rate = sum(successes * n for successes, _, n in kinds) / total
    return _covering_rare_counts(Estimate(rate, mean.low, mean.high), effective, z)


def bounded_mean(counts: Mapping[float, float], floor: float, ceiling: float, z: float = Z95) -> Estimate:
    """The mean of values that can only lie between two limits, given how often each was seen.

    This is the score interval: a candidate mean is tested with the variance of the likeliest distribution that
    has that mean, which may hold values that were never seen. So equal values are no proof of zero variance.
    For 0 and 1 it is Wilson's interval, and for the -1, 0 and 1 of paired outcomes it is Tango's.
    """
    total = sum(counts.values())
    mean = sum(value * n for value, n in counts.items()) / total
    pull = z * z / total
    below = _reach([(value - mean, n / total) for value, n in counts.items()], mean - floor, pull)
    above = _reach([(mean - value, n / total) for value, n in counts.items()], ceiling - mean, pull)
    return Estimate(mean, max(floor, mean - below), min(ceiling, mean + above))


def _reach(deviations: list[tuple[float, float]], room: float, pull: float) -> float:
    """How far below the mean the score interval ends, with the lower limit `room` below the mean.

    The likeliest distribution with a lower mean divides each share by the value's distance from a pole at or
    beyond the limit. The score statistic then is n * (arithmetic / harmonic mean of those distances - 1).
    """
    near = max(room, *(-deviation for deviation, _ in deviations))
    if near <= 0:
        return 0.0
    far = near * (2 + 1 / pull)
    # Bisect for the pole on a logarithmic scale, since the two ends may be orders of magnitude apart.
    for _ in range(_BISECTIONS):
        pole = sqrt(near * far)
        if sum(share * pole / (pole + deviation) for deviation, share in deviations) > 1 + pull:
            near = pole
        else:
            far = pole
    return far * pull / (1 + pull)


def _covering_rare_counts(estimate: Estimate, total: float, z: float) -> Estimate:
    """Brown, Cai and DasGupta's repair of the score interval, with Byar's formula for the Poisson limit."""

    def outer(rate: float, limit: float) -> float:
        count = rate * total
        if 0 < count <= min(3, total / 2) + 1e-9:
            limit = min(limit, rate * (1 - 1 / (9 * count) - z / (3 * sqrt(count))) ** 3)
        return max(0.0, min(rate, limit))

    rate = estimate.rate
    return Estimate(rate, outer(rate, estimate.low), max(rate, 1 - outer(1 - rate, 1 - estimate.high)))


def pass_hat_k(successes: int, trials: int, k: int) -> float | None:
    """The chance that k distinct trials all pass; None with fewer than k."""
    # Raising the pass rate to the power k overestimates on small samples.
    return comb(successes, k) / comb(trials, k) if trials >= k else None


def pass_at_k(successes: int, trials: int, k: int) -> float | None:
    """The chance that at least one of k distinct trials passes; None with fewer than k."""
    return 1 - comb(trials - successes, k) / comb(trials, k) if trials >= k else None
