"""What a summary says, in sentences and tables that the terminal, Markdown and the page share."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.metrics.rates import Chance
from judgekit.model.verdict import OPEN
from judgekit.reports.records import CriterionSummary, FailureShare, Share, Summary
from judgekit.reports.wording import (
    CORRECTED_COVERS,
    GOOD_FOR,
    count,
    estimate,
    interval,
    listed,
    passing,
    percent,
    spent,
)


def raw_covers(summary: Summary) -> str:
    return f"95% intervals cover the sampling of tasks, and {summary.unit.covered}"


def covers(summary: Summary) -> str:
    corrects = summary.corrected or any(criterion.corrected for criterion in summary.criteria.values())
    return f"{raw_covers(summary)} {CORRECTED_COVERS}" if corrects else raw_covers(summary)


def corrected(criterion: CriterionSummary) -> str:
    """The corrected rate, or why a judged criterion has none."""
    if criterion.corrected:
        return estimate(criterion.corrected)
    if not criterion.trust:
        return ""
    return "uncalibrated" if criterion.trust == "uncalibrated" else "too few labels"


def score(criterion: CriterionSummary) -> str | None:
    """A criterion's mean score, where it has one."""
    mean, each, items = criterion.score, criterion.about.each, criterion.items
    if not mean or mean.rate is None:
        return None
    what = "score"
    if each:
        what = "average precision" if each.ranked else "share of items"
    phrases = [f"mean {what} {percent(mean.rate)} {interval(mean)}"]
    if criterion.corrected_score:
        phrases.append(f"corrected {estimate(criterion.corrected_score)}")
    if items:
        total, unsettled = sum(items.values()) - items.get("na", 0), sum(items.get(status, 0) for status in OPEN)
        still_open = f", {unsettled:,} open" if unsettled else ""
        phrases.append(f"{items.get('pass', 0):,} of {count(total, 'item')} pass{still_open}")
    return "; ".join(phrases)


def scores(summary: Summary) -> dict[str, str]:
    return {name: words for name, criterion in summary.criteria.items() if (words := score(criterion))}


class Explained(NamedTuple):
    """The kinds among one criterion's failures, the commonest first."""

    title: str
    kinds: list[tuple[str, float, str]]
    """Each with its share, and its count in words."""


def explained(summary: Summary) -> Iterator[Explained]:
    groups: dict[str, dict[str, FailureShare]] = defaultdict(dict)
    for name, criterion in summary.criteria.items():
        share = criterion.of_failures
        if criterion.about.explains and share and share.count:
            groups[criterion.about.explains][name] = share
    for name, shares in groups.items():
        ranked = sorted(shares.items(), key=lambda item: -item[1].count)
        kinds = [(kind, one.count / one.of, _of_failures(one)) for kind, one in ranked]
        yield Explained(f"What else fails in the {count(ranked[0][1].of, 'failure')} of {name}", kinds)


def _of_failures(share: FailureShare) -> str:
    return f"{share.count:,} of {share.of:,}" + (f", and unknown in {share.unknown:,}" if share.unknown else "")


def tools(summary: Summary) -> list[list[str]]:
    """A table of the tools, the worst first. Empty if none has failed or been timed."""
    timed = any(use.latency_ms for use in summary.tools.values())
    if not timed and not any(use.errors for use in summary.tools.values()):
        return []
    rows = [["tool", "calls", "errors", "median", "p95"]]
    for name, use in summary.tools.items():
        times = [_duration(use.latency_ms.p50), _duration(use.latency_ms.p95)] if use.latency_ms else ["–", "–"]
        errors = f"{use.errors:,} ({percent(use.errors / use.calls)})" if use.errors else "0"
        rows.append([name, f"{use.calls:,}", errors, *times])
    return rows if timed else [row[:3] for row in rows]


def _duration(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:,.1f} s"


def held_out(summary: Summary) -> str | None:
    """The held-out tasks beside the rest."""
    held = summary.holdout
    if not held:
        return None
    if not (held.raw and summary.raw):
        return f"No task falls in the {percent(held.share)} that is held out."
    ours, theirs = held.raw, summary.raw
    rates = f"{passing(ours)} {interval(ours)} pass, against {passing(theirs)} of the rest"
    worse = ours.high < theirs.low
    finding = " That is too much for chance: the agent fits the tasks that you have seen." if worse else ""
    return f"Of {count(held.tasks, 'held-out task')}, {rates}.{finding}"


def more_labels(summary: Summary, run: str | None = None) -> str | None:
    more = summary.more_labels
    if not more:
        return None
    decimals = 1 if more.margin < 0.05 else 0
    now, then = (f"±{100 * margin:.{decimals}f}" for margin in (more.margin, more.margin_then))
    effect = f"narrow the pass rate from {now} to {then} points" if more.margin_then else "make the pass rate exact"
    if now == then:
        return None
    if summary.sample_left:
        return f"The {count(more.traces, 'trace')} left in the sample would {effect}."
    command = f"judgekit review export {shlex.quote(run or summary.run)} --more {more.traces}"
    return f"{count(more.traces, 'more trace')} would {effect}: {command}"


def judge_uses(summary: Summary) -> Iterator[str]:
    """What labels show the judge to be good for, a phrase for each use."""
    for use in filter(None, reversed(GOOD_FOR)):
        if criteria := {name: one for name, one in summary.criteria.items() if one.good_for == use}:
            saved = sorted({one.traces_saved for one in criteria.values()} - {0})
            saving = ""
            if saved and use == "sharpening":
                span = f"{saved[0]:,} to {saved[-1]:,}" if len(saved) > 1 else f"{saved[0]:,}"
                saving = f", which saves reading {span} {summary.unit.noun}s"
            yield f"{GOOD_FOR[use]} on {listed(list(criteria))}{saving}"


def trials(summary: Summary) -> Iterator[str]:
    """What the latest change to the judge did on the labelled traces."""
    for name, tried in summary.tried.items():
        line = f"{name}: the judge agrees with {tried.agreed:,} of {count(tried.labels, 'label')}"
        if tried.agreed_before is None:
            yield f"{line}."
        else:
            effects = f"Fixed {_which(tried.fixed)}. Broke {_which(tried.broke)}."
            yield f"{line}, from {tried.agreed_before:,} before. {effects}"


def rulings(summary: Summary) -> Iterator[str]:
    """What the judge was taught, and what this run's own sample shows that to have bought."""
    for name, taught in summary.taught.items():
        given = f"{name}: {count(taught.rulings, 'ruling')} from {listed(taught.runs)}."
        now, before = summary.criteria[name].mistakes, taught.mistakes_before
        earlier = f"{before[0]:,} of {before[1]:,} in that of {taught.runs[-1]}" if before else ""
        if now:
            against = f", against {earlier}" if earlier else ""
            yield f"{given} The judge got {now[0]:,} of {now[1]:,} wrong in this run's sample{against}."
        else:
            yield f"{given} Labels on other traces, in this run's sample, will show what they bought."


def teaching(summary: Summary) -> str | None:
    """How to make use of the run's labels in the next run."""
    if not summary.learn_from:
        return None
    flags = " ".join(f"--learn-from {shlex.quote(run)}" for run in summary.learn_from)
    return f"teach the judge these labels when you next grade or run: {flags}"


def _which(ids: list[str]) -> str:
    return f"{len(ids):,}: {listed(ids, 5)}" if ids else "0"


def size(summary: Summary) -> str:
    traces = count(summary.traces, summary.unit.noun)
    return traces if summary.tasks == summary.traces else f"{traces} of {count(summary.tasks, 'task')}"


def sample(summary: Summary) -> str | None:
    """How the judged sample fell. The run's own counts would mislead: checks fail the other traces, but pass none."""
    raw = summary.raw
    if summary.sampled == summary.traces or not raw or summary.unsettled:
        return None
    passed, failed = round(raw.n * raw.least), round(raw.n * (1 - raw.most))
    fell = f"{passed:,} pass, {failed:,} fail, {raw.n - passed - failed:,} to review"
    return f"All were checked, and a random {raw.n:,} judged: {fell}"


def settled(summary: Summary) -> tuple[str, str, str] | None:
    """What stands in for the pass rate until there is one: a figure, what it counts, and what is left open."""
    if not summary.unsettled:
        return None
    passed, failed, waiting = (summary.outcomes[outcome] for outcome in ("pass", "fail", "review"))
    found = f"Checks found a fault in {failed:,} of {count(summary.traces, 'trace')}"
    if not any(criterion.passed + criterion.fail for criterion in summary.criteria.values()) and not failed:
        found = "The checks settled nothing"
    elif not failed:
        found = f"Checks found no fault in {count(summary.traces, 'trace')}, which is not yet a pass"
    need = "a judge or a person" if summary.unshown + summary.uncovered < waiting else "evidence of the outcome"
    rest = f"{count(waiting, 'trace')} {'needs' if waiting == 1 else 'need'} {need}"
    passes = f"{count(passed, 'trace')} passed. " if passed else ""
    share = percent(failed / summary.traces) if failed else ""
    return share, found, f"{passes}There is no pass rate yet: {rest}."


def crashes(summary: Summary) -> str | None:
    return f"{count(summary.crashed, 'trace')} failed by ending with an error." if summary.crashed else None


def reliability(summary: Summary) -> list[list[str]]:
    """A table of the pass^k and pass@k that are defined. Empty unless tasks have several trials."""
    rows = [row for row in summary.reliability if not row.undefined]
    table = [
        ["", *(f"k={row.k}" for row in rows)],
        ["pass^k (all pass)", *(_chance(row.all_pass) for row in rows)],
        ["pass@k (any passes)", *(_chance(row.any_pass) for row in rows)],
    ]
    return table if rows and len(summary.reliability) > 1 and not summary.unsettled else []


def undefined(summary: Summary) -> str | None:
    first = next((row for row in summary.reliability if row.undefined), None)
    if first and len(summary.reliability) > 1 and not summary.unsettled:
        since = f" from k={first.k}" if first.k > 1 else ""
        return f"pass^k is undefined{since}: {first.undefined}."
    return None


def trouble(summary: Summary) -> Iterator[str]:
    """Why the run is incomplete, in a few lines however much went wrong."""
    if summary.stopped:
        yield f"Stopped early: {summary.stopped}"
    if summary.unreadable:
        first = f" The first: {summary.problems[0]}" if summary.problems else ""
        yield f"{count(summary.unreadable, 'record')} could not be read.{first}"
    if summary.errors:
        total = sum(criterion.error for criterion in summary.criteria.values())
        reason, times = next(iter(summary.errors.items()))
        yield f"{count(total, 'verdict')} ended in an error; {times:,} with: {reason}"


def judging(summary: Summary) -> Iterator[str]:
    """What judging cost and how steady it was, a phrase each."""
    usage = summary.judging.usage
    if usage.requests:
        yield spent(usage)
    if usage.cache_read_tokens and usage.input_tokens:
        yield f"{percent(usage.cache_read_tokens / usage.input_tokens)} of input from the provider's cache"
    if usage.reused:
        yield f"{usage.reused:,} stored {'reply' if usage.reused == 1 else 'replies'} reused"
    yield from _share("both orders agree on", summary.judging.orders_agree)
    yield from _share("judges disagree on", summary.judging.judges_disagree)


def before_next(summary: Summary) -> str:
    """What a person must do before the next command."""
    if not (summary.next or "").startswith("judgekit review"):
        return ""
    sample = f" {count(summary.sample_left, summary.unit.noun)}" if summary.sample_left else ""
    return f"label{sample} in `judgekit view {shlex.quote(summary.run)}`, or fill in review.csv from the top, then "


def _chance(span: Chance) -> str:
    return f"{span.value:.3f}" if span.least == span.most else f"{span.least:.2f}–{span.most:.2f}"


def _share(words: str, share: Share) -> Iterator[str]:
    if share.of:
        yield f"{words} {percent(share.count / share.of)} of {share.of:,}"
