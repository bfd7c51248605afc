"""What a run's numbers cannot show, and what to do next."""

import shlex
from collections.abc import Iterator

from judgekit.records.grade import NO_CONTENT
from judgekit.reports.records import Summary
from judgekit.reports.wording import count, listed, unshown

_UNTRUSTED = {
    "distrust": "Human labels show that the judge cannot be trusted on {}.",
    "not_enough_evidence": "More labels are needed to trust the judge on {}.",
    "uncalibrated": "The judge is uncalibrated on {}: no interval covers its error.",
}


def _of_traces(summary: Summary) -> Iterator[str]:
    if unrecorded := summary.gaps.get(NO_CONTENT):
        yield f"No content was recorded in {count(unrecorded, 'trace')}: no judge reads those, and no absence passes."
    if parts := {part: traces for part, traces in summary.gaps.items() if part != NO_CONTENT}:
        where = count(sum(parts.values()), "trace")
        yield f"Parts of {where} were not understood ({listed(list(parts))}), so no check passes on an absence there."
    if summary.unshown:
        yield (
            f"{unshown(summary.unshown)} "
            "Record a `success` or a `reward`, add a check of the outcome, or use --judge MODEL."
        )


def blind_spots(summary: Summary) -> Iterator[str]:
    yield from _of_traces(summary)
    judging = summary.judging
    if skipped := judging.skipped_for.get("no_judge"):
        yield f"With no judge, {count(skipped, 'question')} went unasked. Use --judge MODEL or --checks-only."
    if unverified := judging.independence.get("unverified"):
        yield (
            f"Judge independence is unverified on {count(unverified, 'trace')}: "
            "give --agent-maker NAME or --judge-maker NAME."
        )
    if same := judging.independence.get("same"):
        yield f"The judge has the same maker as the agent on {count(same, 'trace')}, and may favour it."
    for trust, warning in _UNTRUSTED.items():
        if names := [name for name, criterion in summary.criteria.items() if criterion.trust == trust]:
            yield warning.format(listed(names))
    if summary.uncovered:
        yield f"No criterion applies to {count(summary.uncovered, 'trace')}, which therefore cannot pass."
    if summary.sampled < summary.traces:
        yield f"Rates that need the judge come from a random {summary.sampled:,} of the {summary.traces:,} traces."
    if shortened := judging.doubts.get("shortened"):
        yield f"The judge read a shortened trace for {count(shortened, 'verdict')}."
    if too_long := judging.skipped_for.get("too_long"):
        yield f"The trace was too long for the judge on {count(too_long, 'question')}."
    if unseen := judging.doubts.get("images_unseen"):
        yield f"The judge did not see the trace's images for {count(unseen, 'verdict')}."
    if invented := judging.doubts.get("invented_quote"):
        yield f"The judge quoted words that are not in the trace for {count(invented, 'verdict')}."
    unmeasured = [name for name, dimension in summary.dimensions.items() if dimension.raw is None]
    if unmeasured:
        yield f"Dimensions not measured: {', '.join(unmeasured)}."


def next_command(summary: Summary) -> str | None:
    """The step that would most strengthen the result: labels while anything is open or unproven, else the gate."""
    if summary.stopped or summary.errors or not summary.applied:
        return None
    run = shlex.quote(summary.run)
    trusts = {criterion.trust for criterion in summary.criteria.values()}
    undecided = summary.raw and summary.raw.least < summary.raw.most
    if (undecided and summary.outcomes["review"] > summary.uncovered + summary.unshown) or "uncalibrated" in trusts:
        return f"judgekit review import {run}"
    if trusts & _UNTRUSTED.keys():
        return f"judgekit calibrate {run}"
    return f"judgekit gate {run}" if summary.unit.can_fail and not summary.unsettled else None
