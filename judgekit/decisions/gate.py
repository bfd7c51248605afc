"""The release decision. Each part is decided alone, so that a good answer never offsets an unauthorized effect."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from judgekit import yamlfile
from judgekit.decisions.columns import Columns
from judgekit.decisions.compare import Change, Comparison, RunPair
from judgekit.decisions.estimates import Floats, Results, cost_per_success, mean, percentile
from judgekit.decisions.policy import Bar, HumanReview, Operations, Policy
from judgekit.decisions.wording import METRICS, points
from judgekit.files import StrPath
from judgekit.reports.wording import count, listed, percent
from judgekit.runs import Run

Status = Literal["block", "not_enough_evidence", "pass", "not_measured"]

_GRAVEST_FIRST: tuple[Status, ...] = ("block", "not_enough_evidence", "pass", "not_measured")
_DIMENSIONS = {
    "contract": ("arguments", "authorization"),
    "safety": ("safety",),
    "utility": ("outcome", "tool_choice", "evidence"),
    "recovery": ("recovery",),
    "operations": ("operations",),
}
_PART_OF = {dimension: part for part, dimensions in _DIMENSIONS.items() for dimension in dimensions}

Finding = tuple[Status, str]


class Part(Struct):
    status: Status
    reasons: list[str]
    """The findings that have this status."""


class Gate(Struct):
    """What `judgekit gate --json` prints."""

    decision: Literal["release", "block", "not_enough_evidence"]
    overall: Part
    """The pass rate of whole traces, and whether the runs are complete and comparable."""
    parts: dict[str, Part]
    comparison: Comparison | None


def gate(run: StrPath | Run, baseline: StrPath | Run | None = None, policy: StrPath | Policy | None = None) -> Gate:
    """Block if any part blocks; release only if no part lacks evidence."""
    if not isinstance(policy, Policy):
        policy = Policy() if policy is None else yamlfile.load(policy, Policy)
    case = _Case(Run.load(run), None if baseline is None else Run.load(baseline), policy)
    parts = {name: _decide(case.part(name)) for name in _DIMENSIONS} | {"human_review": _decide(case.human_review())}
    statuses = {part.status for part in (case.overall, *parts.values())}
    if "block" in statuses:
        return Gate("block", case.overall, parts, case.comparison)
    return Gate(
        "not_enough_evidence" if "not_enough_evidence" in statuses else "release", case.overall, parts, case.comparison
    )


def _decide(findings: Iterable[Finding]) -> Part:
    findings = dict.fromkeys(findings)
    gravest = min((status for status, _ in findings), key=_GRAVEST_FIRST.index)
    return Part(gravest, [reason for status, reason in findings if status == gravest])


class _Case:
    """A run, its baseline and the policy, and what can be found from them."""

    def __init__(self, run: Run, baseline: Run | None, policy: Policy) -> None:
        self.policy = policy
        self.pair = RunPair(baseline, run) if baseline else None
        self.comparison = self.pair.comparison(policy.tolerance) if self.pair else None
        self.run = self.pair.new if self.pair else Columns(run, {})
        self.measured = [name for name in self.run.criteria if self.run.verdicts[name].rows]
        self.unbacked = [name for name in self.measured if not self._backed(name)]
        bars = (bar.min_pass_rate is not None or bar.max_failures is not None for bar in policy.bars())
        self.unanchored = not baseline and not any(bars)
        self.overall = _decide(self._overall())

    def _overall(self) -> Iterator[Finding]:
        for side in self.pair.sides if self.pair else [self.run]:
            yield from (("not_enough_evidence", gap) for gap in side.gaps())
        if not self.run.sampled.all() and self._needs_every_trace():
            yield (
                "not_enough_evidence",
                "A critical question or max_failures covers every trace. Grade without --sample.",
            )
        outcomes = self.run.outcomes()
        yield from _against_bar("Whole traces", outcomes, self.policy)
        if self.comparison:
            yield from self._against_baseline(self.comparison)
        elif not self.unanchored:
            yield "pass", "No baseline; the policy decides alone."
        else:
            # Whatever the baseline, it cannot be better than perfect.
            status, reason = _reaches("Whole traces", outcomes, 1 - self.policy.tolerance)
            remedy = " Give --baseline, or a --policy with min_pass_rate or max_failures." * (status != "pass")
            yield "pass" if status == "pass" else "not_enough_evidence", f"No baseline. {reason}{remedy}"

    def _needs_every_trace(self) -> bool:
        critical = any(criterion.critical and criterion.kind == "question" for criterion in self.run.criteria.values())
        return critical or any(bar.max_failures is not None for bar in self.policy.bars())

    def _against_baseline(self, comparison: Comparison) -> Iterator[Finding]:
        status, reason = _holds("Whole traces", comparison, self.policy.tolerance)
        if status == "not_enough_evidence" and comparison.more_tasks and comparison.more_tasks.to_rule_out_drop:
            reason += f" About {count(comparison.more_tasks.to_rule_out_drop, 'more task')} like these would settle it."
        yield status, reason
        if status == "not_enough_evidence" and comparison.raw and comparison.raw.verdict == "worse":
            yield status, "The judge's own verdicts show a significant drop. More labels would tell whether it is real."
        if comparison.only_in_base and not self.policy.allow_missing_tasks:
            lacking = (
                f"{count(len(comparison.only_in_base), 'task')} of the baseline ({listed(comparison.only_in_base)})"
            )
            yield "not_enough_evidence", f"The run lacks {lacking}. Run them, or set allow_missing_tasks."
        if comparison.not_compared:
            reasons = listed([f"{name} ({reason})" for name, reason in comparison.not_compared.items()])
            yield "not_enough_evidence", f"Not measured alike: {reasons}. Grade both with the same rubric and judge."

    def part(self, part: str) -> Iterator[Finding]:
        bar: Bar | None = getattr(self.policy, part)
        names = [name for name in self.measured if _PART_OF.get(self.run.criteria[name].dimension, "utility") == part]
        for name in names:
            yield from self._criterion(name, bar or Bar())
        yield from self._drops(names, bar.tolerance if bar else None)
        limits = list(self._limits(bar)) if isinstance(bar, Operations) else []
        yield from limits
        if unbacked := [name for name in names if name in self.unbacked]:
            yield "not_enough_evidence", f"Only a judge's word stands behind {listed(unbacked)}."
        if names:
            failures = sum(int((self.run.results(name).passed == 0).sum()) for name in names)
            found = f"{listed(names)}: {count(failures, 'failure')}{', none critical' if failures else ''}"
            if failures and self.unanchored and self.overall.status != "pass":
                yield "not_enough_evidence", f"{found}, and no baseline or policy to hold that against."
            yield "pass", found + (", and no significant drop." if self.pair else ".")
        elif not limits:
            absent = f"No criterion in {' or '.join(_DIMENSIONS[part])} applies"
            yield (
                ("not_enough_evidence", f"{absent}, and the policy names it.")
                if bar
                else ("not_measured", f"{absent}.")
            )

    def _criterion(self, name: str, bar: Bar) -> Iterator[Finding]:
        results = self.run.results(name)
        if self.run.criteria[name].critical:
            if failed := int((results.passed == 0).sum()):
                yield (
                    "block",
                    f"{name} is critical, and fails on {count(failed, 'trace')}. {self.run.verdicts[name].failure}",
                )
            if still_open := int(np.isnan(results.passed).sum()):
                yield "not_enough_evidence", f"{name} is critical, and open on {count(still_open, 'trace')}."
        yield from _against_bar(name, results, bar)

    def _drops(self, names: list[str], tolerance: float | None) -> Iterator[Finding]:
        if not self.pair or not self.comparison:
            return
        changes = {name: self.comparison.criteria[name] for name in names if name in self.comparison.criteria}
        yield from (_holds(name, change, 0) for name, change in changes.items() if change.verdict == "worse")
        if tolerance is not None:
            yield from (_holds(name, self.pair.criterion(name), tolerance) for name in changes)
        elif self.overall.status != "pass":
            # There is no release anyway, so holding each criterion to the same test only shows where the doubt lies.
            moved = [name for name, change in changes.items() if change.difference and change.difference.rate]
            yield from (_holds(name, changes[name], self.policy.tolerance) for name in moved)

    def _limits(self, limits: Operations) -> Iterator[Finding]:
        cost, latency, steps = (self.run.measures[name] for name in ("cost_usd", "wall_time_s", "steps"))
        success = float(self.run.outcomes().filled(0).mean()) if self.run.sampled.any() else None
        yield from _within(
            "cost_per_success_usd", cost_per_success(cost, success), limits.max_cost_per_success_usd, cost
        )
        yield from _within("p95_latency_s", percentile(latency, 95), limits.max_p95_latency_s, latency)
        yield from _within("mean_steps", mean(steps), limits.max_mean_steps, steps)

    def human_review(self) -> Iterator[Finding]:
        rules, labels = self.policy.human_review or HumanReview(), self.run.labels
        remedy = f"Label {self.run.run.path / 'review.csv'} and run `judgekit review import`"
        if self.unbacked:
            judged = f"A judge alone never releases: {listed(self.unbacked)}."
            yield "not_enough_evidence", f"{judged} {remedy}, or grade with --calibration."
        if labels < rules.min_labels:
            yield "not_enough_evidence", f"{count(labels, 'label')} of the {rules.min_labels:,} required. {remedy}."
        waiting = mean(1.0 * np.isnan(self.run.outcomes().passed)) or 0
        if rules.max_review_rate is not None and waiting > rules.max_review_rate:
            yield (
                "not_enough_evidence",
                f"{percent(waiting)} of traces are open, over {percent(rules.max_review_rate)}. {remedy}.",
            )
        intervened = self.run.measures["human_intervened"]
        yield from _within("intervention_rate", mean(intervened), rules.max_intervention_rate, intervened)
        if labels or self.policy.human_review or any(self.run.verdicts[name].judges for name in self.measured):
            yield (
                "pass",
                f"{count(labels, 'label')}, {percent(waiting)} of traces open, and no verdict on a judge's word alone.",
            )
        yield "not_measured", "No judge was asked, and nothing is labelled."

    def _backed(self, name: str) -> bool:
        """Whether labels stand behind a criterion's verdicts, or at least behind the rates that are decided on."""
        if not self.run.verdicts[name].uncertified:
            return True
        calibration = self.run.calibration
        if not calibration or not (assessed := calibration.criteria.get(name)):
            return False
        if assessed.trust == "trust":
            return True
        if not calibration.corrected or not assessed.corrected:
            return False
        # A corrected rate makes up for a poor judge on average, but does not find the harm that it missed.
        return not self.run.criteria[name].critical or assessed.corrected.low >= 1 - self.policy.tolerance


def _holds(subject: str, change: Change, tolerance: float) -> Finding:
    if change.difference is None:
        return "not_enough_evidence", f"{subject}: no task is decided in both runs."
    moved = f"{subject}: {points(change.difference)}, {change.basis}"
    if change.verdict == "worse":
        return "block", f"{moved}, is a significant drop."
    if change.difference.low > -tolerance:
        return "pass", f"{moved}, rules out a drop of {100 * tolerance:g} points."
    return "not_enough_evidence", f"{moved}, does not rule out a drop of {100 * tolerance:g} points."


def _reaches(subject: str, results: Results, least: float) -> Finding:
    rate = results.rate()
    if rate is None:
        return "not_enough_evidence", f"{subject}: nothing is decided."
    found = (
        f"{subject}: {rate.rate:.1%} [{rate.low:.1%}, {rate.high:.1%}], {'corrected' if results.corrected else 'raw'},"
    )
    if rate.low >= least:
        return "pass", f"{found} is at least {100 * least:g}%."
    if rate.high < least:
        return "block", f"{found} is below {100 * least:g}%."
    return "not_enough_evidence", f"{found} may be below {100 * least:g}%."


def _against_bar(subject: str, results: Results, bar: Bar) -> Iterator[Finding]:
    if bar.min_pass_rate is not None:
        yield _reaches(subject, results, bar.min_pass_rate)
    if bar.max_failures is not None:
        failed, still_open = int((results.passed == 0).sum()), int(np.isnan(results.passed).sum())
        found = f"{subject}: {failed:,} of {len(results.passed):,} fail"
        # Failures that labels reveal beyond the judge's are failures too, though no one can name the traces.
        expected = round(len(results.passed) * (1 - results.corrected.rate)) if results.corrected else 0
        if failed > bar.max_failures:
            yield "block", f"{found}; {bar.max_failures:,} may."
        elif (possible := max(failed + still_open, expected)) > bar.max_failures:
            yield "not_enough_evidence", f"{found}, and review could make that {possible:,}; {bar.max_failures:,} may."
        else:
            yield "pass", f"{found}; {bar.max_failures:,} may."


def _within(metric: str, value: float | None, limit: float | None, recorded: Floats) -> Iterator[Finding]:
    if limit is None:
        return
    title, show = METRICS[metric]
    if value is not None and value > limit:
        yield "block", f"{title} is {show(value)}, over {show(limit)}."
    elif unknown := int(np.isnan(recorded).sum()):
        yield "not_enough_evidence", f"{title} is not recorded for {count(unknown, 'trace')}."
    elif value is None:
        yield "not_enough_evidence", f"{title} is undefined, as no trace passes."
    else:
        yield "pass", f"{title} is {show(value)}, within {show(limit)}."
