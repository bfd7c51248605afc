"""Whether one stretch of traffic is worse than an earlier one by more than noise explains."""

from collections.abc import Callable, Iterator
from datetime import date
from math import sqrt
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from judgekit.decisions.estimates import mean, task_means
from judgekit.decisions.traffic import Period, Stretch
from judgekit.decisions.wording import METRICS
from judgekit.metrics.columns import Floats
from judgekit.metrics.rates import cost_per_success
from judgekit.reports.wording import listed
from judgekit.stats import Z95

Score = Callable[[Stretch], Floats]

_BETTER_HIGH = ("success", "corrected_success", "agreement")


class Alert(Struct):
    metric: str
    """A field of a period, or `judge` where the judge itself was changed."""
    period: date
    message: str
    before: float | None = None
    after: float | None = None
    p_value: float | None = None


def worsened(
    stretches: tuple[Stretch, Stretch], periods: tuple[Period, Period], threshold: float, alpha: float
) -> Iterator[Alert]:
    """The metrics that worsened by over `threshold` of their earlier value. With no change, `alpha` bounds any."""
    judged = stretches[0].judged(), stretches[1].judged()
    p_values: dict[str, Callable[[], float]] = {
        "success": lambda: rise(judged, lambda stretch: -stretch["first_passed"]),
        "corrected_success": lambda: rise(judged, lambda stretch: -stretch["corrected"], _label_margin(judged)),
        "cost_per_success_usd": lambda: rise(judged, _excess_cost(judged)),
        "p95_latency_s": lambda: rise(stretches, _slowness(stretches)),
        "mean_steps": lambda: rise(stretches, lambda stretch: stretch["steps"]),
        "review_rate": lambda: rise(judged, Stretch.left_open),
        "agreement": lambda: rise(stretches, _disagreement),
    }
    for metric, p_value in p_values.items():
        before, after = (period.value(metric) for period in periods)
        if before is None or after is None:
            continue
        worse_by = before - after if metric in _BETTER_HIGH else after - before
        # A review rate is often near zero, where any rise is large, so it is held against the decided share.
        size = 1 - before if metric == "review_rate" else before
        if worse_by <= threshold * size + 1e-12:
            continue
        p = p_value()
        if p <= alpha / len(p_values):
            title, show = METRICS[metric]
            moved = f"{title} {'fell' if after < before else 'rose'} from {show(before)} to {show(after)}."
            yield Alert(metric, periods[1].start, moved, before, after, p)


def judge_changes(before: Stretch, after: Stretch, start: date) -> Iterator[Alert]:
    """A judge that is new in the later stretch. That is a fact, not a test, so it raises no false alarm."""

    def versions(stretch: Stretch) -> set[str]:
        return {name for run in stretch.runs() for name in run.manifest.provenance.judge_versions}

    if versions(before) and (arrived := versions(after) - versions(before)):
        change = f"from {listed(sorted(versions(before)))} to {listed(sorted(arrived))}"
        yield Alert("judge", start, f"The judge changed {change}. Calibrate it again.")


def rise(stretches: tuple[Stretch, Stretch], score: Score, margin: float = 0) -> float:
    """The one-sided p-value for a rise in the mean score, in which a task counts once in each stretch.

    A task that both have is compared with itself, so the test is paired for a repeated suite and unpaired for
    fresh traffic. The variance is taken about the common mean, which keeps small samples from alarming.
    `margin` is the 95% margin of any further error in the difference.
    """
    tasks = 1 + max(stretch.task.max() for stretch in stretches)
    means = np.array([task_means(stretch.task, score(stretch), tasks) for stretch in stretches])
    seen = ~np.isnan(means)
    if not seen.any(axis=1).all():
        return 1.0
    weights = seen / seen.sum(axis=1, keepdims=True) * [[-1], [1]]
    deviations = np.nan_to_num(means - means[seen].mean())
    sway, paired = (weights * deviations).sum(axis=0), seen.all(axis=0)
    # A small stretch may have missed the long tail by luck, so it is granted at least the spread of both.
    pooled = (weights[:, ~paired] ** 2).sum() * means[seen].var()
    variance = (sway[paired] ** 2).sum() + max((sway[~paired] ** 2).sum(), pooled) + (margin / Z95) ** 2
    return NormalDist().cdf(-sway.sum() / sqrt(variance)) if variance > 1e-24 else 1.0


def _label_margin(stretches: tuple[Stretch, Stretch]) -> float:
    """The correction of a run that spans both stretches moves both, and cancels."""
    return float(np.linalg.norm(stretches[1].margins() - stretches[0].margins(), axis=0).max())


def _excess_cost(stretches: tuple[Stretch, Stretch]) -> Score:
    """What a trace cost beyond the common price of its success. Its mean rises when cost per success does."""
    cost, passed = (np.concatenate([stretch[name] for stretch in stretches]) for name in ("cost_usd", "first_passed"))
    price = cost_per_success(mean(cost), mean(passed)) or 0
    return lambda stretch: stretch["cost_usd"] - price * stretch["first_passed"]


def _slowness(stretches: tuple[Stretch, Stretch]) -> Score:
    """A trace's rank by latency, raised to a power that leaves weight only on about the slowest tenth."""
    latencies = np.concatenate([stretch["wall_time_s"] for stretch in stretches])
    order = np.sort(latencies[~np.isnan(latencies)])

    def score(stretch: Stretch) -> Floats:
        latency = stretch["wall_time_s"]
        return np.where(np.isnan(latency), np.nan, (np.searchsorted(order, latency) / len(order)) ** 10)

    return score


def _disagreement(stretch: Stretch) -> Floats:
    return 1 - stretch["agreed"] / np.where(stretch["audited"] > 0, stretch["audited"], np.nan)
