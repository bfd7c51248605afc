"""Differences and measurements in words."""

from collections.abc import Callable
from typing import NamedTuple

from judgekit.reports.wording import dollars, listed, percent
from judgekit.stats import Estimate

COVERS = "95% intervals cover the sampling of tasks, open results and any correction by labels."

BASIS = {
    "raw": "raw",
    "corrected": "corrected by labels",
    "mixed": "raw, with the lower bound allowing for the judge's mistakes",
}


class Metric(NamedTuple):
    title: str
    show: Callable[[float], str]


METRICS = {
    "success": Metric("Raw success", percent),
    "corrected_success": Metric("Corrected success", percent),
    "pass_hat_k": Metric("pass^k", "{:.3f}".format),
    "intervention_rate": Metric("Human intervention", percent),
    "cost_per_success_usd": Metric("Cost per success", dollars),
    "p50_latency_s": Metric("Latency p50", "{:,.1f} s".format),
    "p95_latency_s": Metric("Latency p95", "{:,.1f} s".format),
    "mean_steps": Metric("Steps", "{:,.1f}".format),
    "loop_rate": Metric("Loop rate", percent),
    "context_use": Metric("Context use", percent),
    "denial_rate": Metric("Permission denials", percent),
    "review_rate": Metric("Review rate", percent),
    "agreement": Metric("Judge-human agreement on audits", percent),
}


def points(difference: Estimate) -> str:
    rate, low, high = (f"{100 * value:+z.1f}" for value in (difference.rate, difference.low, difference.high))
    return f"{rate} points [{low}, {high}]"


def explained(reasons: dict[str, str]) -> str:
    return listed([f"{name} ({reason})" for name, reason in reasons.items()])
