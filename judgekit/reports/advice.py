"""What a run's numbers cannot show, and what to do next."""

import shlex
from collections.abc import Iterator

from judgekit.metrics.sampling import SAMPLE
from judgekit.model.grade import NO_CONTENT
from judgekit.reports.records import Summary
from judgekit.reports.wording import count, listed, unshown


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


def _of_judge(summary: Summary) -> Iterator[str]:
    if pending := summary.judging.skipped_for.get("not_labelled"):
        yield f"{count(pending, 'verdict')} pending. To ask for the rest, grade again without --labelled-only."
    judged = {name: criterion for name, criterion in summary.criteria.items() if criterion.trust}
    if names := [name for name, criterion in judged.items() if criterion.trust == "uncalibrated"]:
        yield f"The judge is uncalibrated on {listed(names)}: no interval covers its error."
    if names := [name for name, criterion in judged.items() if criterion.trust == "distrust"]:
        yield f"The judge gets over a quarter of true passes, or of true failures, wrong on {listed(names)}."
    if summary.tuned:
        yield (
            f"The judge was tuned or taught on this run's labels for {listed(summary.tuned)}. "
            "They still correct the rate, but only other labels can vouch for the judge."
        )
    unknown = (name for name, one in judged.items() if not one.good_for and one.trust == "not_enough_evidence")
    if names := [name for name in unknown if name not in summary.tuned]:
        yield f"Too few labels say pass, or say fail, to tell what the judge is good for on {listed(names)}."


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
    yield from _of_judge(summary)
    if summary.uncovered:
        yield f"No criterion applies to {count(summary.uncovered, 'trace')}, which therefore cannot pass."
    if summary.sampled < summary.traces:
        yield f"Rates that need the judge come from a random {summary.sampled:,} of the {summary.traces:,} traces."
    if shortened := judging.doubts.get("shortened"):
        yield f"The judge read a shortened trace for {count(shortened, 'verdict')}."
    if too_long := judging.skipped_for.get("too_long"):
        yield f"The trace was too long for the judge on {count(too_long, 'question')}."
    if unseen := judging.doubts.get("images_unseen"):
        yield (
            f"Open, since the judge could not be shown an image, audio or document: {count(unseen, 'verdict')}. Name a "
            "judge that takes them, or give `hide: attachments` to a question that does not need them."
        )
    if invented := judging.doubts.get("invented_quote"):
        yield f"The judge quoted words that are not in the trace for {count(invented, 'verdict')}."
    explaining = {one.about.dimension for one in summary.criteria.values() if one.about.explains}
    unmeasured = [name for name, one in summary.dimensions.items() if one.raw is None and name not in explaining]
    if unmeasured:
        yield f"Dimensions not measured: {', '.join(unmeasured)}."


def next_command(summary: Summary) -> str | None:
    """The step that would most strengthen the result: labels while anything is open or unproven, else the gate."""
    if summary.stopped or summary.errors or not summary.applied or "not_labelled" in summary.judging.skipped_for:
        return None
    run = shlex.quote(summary.run)
    unproven = any(one.trust and not (one.corrected or one.good_for == "deciding") for one in summary.criteria.values())
    undecided = summary.raw and summary.raw.least < summary.raw.most and not summary.corrected
    begun = summary.sample_left and summary.more_labels and summary.more_labels.sampled < SAMPLE
    # A rate that is wide for gaps in its sample, or for added traces, comes with no forecast of what more would buy.
    has_gaps = summary.sample_left and summary.corrected and not summary.more_labels
    if (
        unproven
        or begun
        or has_gaps
        or (undecided and summary.outcomes["review"] > summary.uncovered + summary.unshown)
    ):
        return f"judgekit review import {run}"
    return f"judgekit gate {run}" if summary.unit.can_fail and not summary.unsettled else None
