"""What a release decision is made of: one figure held to one requirement, with the reason in words."""

from collections.abc import Iterable, Iterator
from math import floor
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from judgekit.decisions.compare import Change
from judgekit.decisions.estimates import Scores
from judgekit.decisions.policy import Bar
from judgekit.decisions.wording import BASIS, METRICS, points
from judgekit.metrics.columns import Floats
from judgekit.reports.wording import TOO_WIDE, count, listed
from judgekit.stats import Estimate

Status = Literal["block", "not_enough_evidence", "pass", "not_measured"]

_GRAVEST_FIRST: tuple[Status, ...] = ("block", "not_enough_evidence", "pass", "not_measured")


class Finding(NamedTuple):
    status: Status
    reason: str


class GatePart(Struct):
    status: Status
    """That of its gravest finding."""
    reasons: list[str]
    """Of the findings with that status."""

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "GatePart":
        distinct = dict.fromkeys(findings)
        gravest = min((status for status, _ in distinct), key=_GRAVEST_FIRST.index)
        return cls(gravest, [reason for status, reason in distinct if status == gravest])


def block(reason: str) -> Finding:
    return Finding("block", reason)


def doubt(reason: str) -> Finding:
    return Finding("not_enough_evidence", reason)


def clear(reason: str) -> Finding:
    return Finding("pass", reason)


def holds_up(subject: str, change: Change, tolerance: float) -> Finding:
    """Whether a drop as large as `tolerance` is ruled out, with no smaller one shown."""
    if change.difference is None:
        return doubt(f"{subject}: no task is decided in both runs.")
    found = f"{subject}: {points(change.difference)} ({BASIS[change.basis]})"
    if change.verdict == "worse":
        return block(f"{found} is a significant drop.")
    if change.difference.low > -tolerance:
        return clear(f"{found} rules out a drop of {100 * tolerance:g} points.")
    return doubt(f"{found} does not rule out a drop of {100 * tolerance:g} points{_ruled_out(change.difference)}.")


def _ruled_out(difference: Estimate) -> str:
    drop = floor(-100 * difference.low) + 1
    return f", only one of {drop} or more" if drop < 100 else ""


def keeps_passing(failing: list[str], undecided: list[str], missed: int, most: int) -> Finding:
    """Whether at most `most` tasks of a fixed suite have begun to fail."""
    names = f" ({listed(failing)})" if failing else ""
    found = f"{count(len(failing), 'task')} newly failing{names}, with {most:,} allowed"
    if len(failing) > most:
        return block(f"{found}.")
    if len(failing) + len(undecided) > most:
        return doubt(f"{found}, but review could find {len(undecided):,} more ({listed(undecided)}).")
    if len(failing) + len(undecided) + missed > most:
        return doubt(f"{found}, but labels show that the judge has missed about {count(missed, 'more failure')}.")
    return clear(f"{found}. That is a claim about these tasks only.")


def reaches(subject: str, results: Scores, least: float) -> Finding:
    """Whether the agent's pass rate is shown to be at least `least`."""
    rate = results.rate()
    if rate is None:
        return doubt(f"{subject}: nothing is decided.")
    basis = BASIS["corrected" if results.corrected else "raw"]
    figure = "" if results.corrected and rate.high - rate.low > TOO_WIDE else f"{rate.rate:.1%} "
    found = f"{subject}: {figure}[{rate.low:.1%}, {rate.high:.1%}] ({basis})"
    if rate.low >= least:
        return clear(f"{found} is at least {100 * least:g}%.")
    if rate.high < least:
        return block(f"{found} is below {100 * least:g}%.")
    return doubt(f"{found} may be below {100 * least:g}%.")


def meets(subject: str, results: Scores, bar: Bar) -> Iterator[Finding]:
    """The requirements of `bar` that need no baseline."""
    if bar.min_pass_rate is not None:
        yield reaches(subject, results, bar.min_pass_rate)
    if bar.max_failures is None:
        return
    total = len(results.passed)
    found = f"{subject}: {results.failed:,} of {total:,} fail, with {bar.max_failures:,} allowed"
    possible = results.failed + results.open + results.missed
    if results.failed > bar.max_failures:
        yield block(f"{found}.")
    elif possible > bar.max_failures:
        yield doubt(f"{found}, but review could find {possible:,}.")
    else:
        yield clear(f"{found}.")


def within(metric: str, value: float | None, limit: float | None, recorded: Floats) -> Iterator[Finding]:
    """Whether a figure that comes from the `recorded` values keeps to its limit, if it has one."""
    if limit is None:
        return
    title, show = METRICS[metric]
    if value is not None and value > limit:
        yield block(f"{title} is {show(value)}, over {show(limit)}.")
    elif unknown := int(np.isnan(recorded).sum()):
        yield doubt(f"{title} is not recorded for {count(unknown, 'trace')}.")
    elif value is None:
        yield doubt(f"{title} is undefined, as no trace passes.")
    else:
        yield clear(f"{title} is {show(value)}, within {show(limit)}.")
