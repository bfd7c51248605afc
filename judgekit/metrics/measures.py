"""Figures about what traces cost and took. NaN stands for a value that was not recorded."""

from collections.abc import Iterable
from itertools import filterfalse
from math import ceil, fsum, isnan

from msgspec import Struct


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


def spread(values: Iterable[float]) -> Spread | None:
    known = sorted(filterfalse(isnan, values))
    if not known:
        return None
    p50, p95 = (float(known[ceil(percent * len(known) / 100) - 1]) for percent in (50, 95))
    return Spread(len(known), fsum(known) / len(known), p50, p95)


def cost_per_success(mean_cost: float | None, pass_rate: float | None) -> float | None:
    """What all traces cost, failures included, for each one that passed."""
    return mean_cost / pass_rate if mean_cost is not None and pass_rate else None
