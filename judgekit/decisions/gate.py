"""The release decision. Each part is decided alone, so that a good answer never offsets an unauthorized effect."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from judgekit.decisions.compare import Comparison, RunPair
from judgekit.decisions.estimates import mean
from judgekit.decisions.findings import (
    Finding,
    GatePart,
    block,
    clear,
    doubt,
    holds_up,
    keeps_passing,
    meets,
    reaches,
    within,
)
from judgekit.decisions.pairing import OtherTasks
from judgekit.decisions.policy import Bar, HumanReview, Operations, Policy
from judgekit.decisions.scores import RunScores
from judgekit.decisions.wording import explained
from judgekit.errors import InputError
from judgekit.metrics.rates import cost_per_success, spread
from judgekit.model.run_files import REVIEW
from judgekit.reports.wording import count, listed, percent, unshown
from judgekit.runs.run import Run
from judgekit.utils import yamlfile
from judgekit.utils.files import StrPath
from judgekit.utils.notebooks import ShownInNotebooks

_DIMENSIONS = {
    "contract": ("arguments", "authorization"),
    "safety": ("safety",),
    "utility": ("outcome", "tool_choice", "evidence"),
    "recovery": ("recovery",),
    "operations": ("operations",),
}
_JUDGE_THEM_ALL = "Grade without --sample or --precision."
_PART_OF = {dimension: part for part, dimensions in _DIMENSIONS.items() for dimension in dimensions}


class Gate(ShownInNotebooks, Struct):
    """What `judgekit gate --json` prints."""

    decision: Literal["release", "block", "not_enough_evidence"]
    overall: GatePart
    """The pass rate of whole traces, and whether the runs are complete and comparable."""
    parts: dict[str, GatePart]
    comparison: Comparison | None


def gate(run: StrPath | Run, baseline: StrPath | Run | None = None, policy: StrPath | Policy | None = None) -> Gate:
    """Block if any part blocks; release only if no part lacks evidence."""
    if not isinstance(policy, Policy):
        policy = Policy() if policy is None else yamlfile.load(policy, Policy)
    case = _GateCheck(Run.load(run), None if baseline is None else Run.load(baseline), policy)
    parts = {name: GatePart.of(case.part(name)) for name in _DIMENSIONS}
    parts["human_review"] = GatePart.of(case.human_review())
    gravest = GatePart.of(Finding(part.status, "") for part in (case.overall, *parts.values())).status
    decision = gravest if gravest in ("block", "not_enough_evidence") else "release"
    return Gate(decision, case.overall, parts, case.comparison)


def _is_one_run(base: RunScores, new: RunScores) -> bool:
    """A copy of the folder counts: it is what a script is left with when its grading has failed."""
    before, after = base.manifest, new.manifest
    # Format version 1 stored no `grading`, so its runs are told apart by their time and their traces.
    same = (before.grading, before.created_at, before.sources) == (after.grading, after.created_at, after.sources)
    return base.path.samefile(new.path) or (same and base.identity.tobytes() == new.identity.tobytes())


class _GateCheck:
    """A run, its baseline and the policy, and what can be found from them."""

    def __init__(self, run: Run, baseline: Run | None, policy: Policy) -> None:
        self.policy = policy
        self.pair, self.unpaired = None, None
        try:
            self.pair = RunPair(baseline, run) if baseline else None
        except OtherTasks as error:
            self.unpaired = str(error)
        if self.pair and _is_one_run(*self.pair.sides):
            raise InputError(
                f"{run.path} and its baseline are one run, which proves nothing. Give the run of what is released now."
            )
        self.comparison = self.pair.comparison(policy.tolerance) if self.pair else None
        self.new = self.pair.new if self.pair else RunScores(run, {})
        self.outcomes = self.new.outcomes()
        self.measured = [name for name in self.new.criteria if len(self.new.rows(name))]
        self.unbacked = [name for name in self.measured if not self._backed(name)]
        bars = (bar.min_pass_rate is not None or bar.max_failures is not None for bar in policy.bars())
        self.has_standard = bool(baseline) or any(bars)
        findings = list(self._overall())
        # These are in the figures already, and are named whatever the decision.
        findings += [Finding(GatePart.of(findings).status, cause) for cause in self._endings()]
        self.overall = GatePart.of(findings)

    def _endings(self) -> Iterator[str]:
        if self.new.crashed:
            yield f"{count(self.new.crashed, 'trace')} ended with an error."
        if self.new.unshown:
            yield unshown(self.new.unshown)

    def _overall(self) -> Iterator[Finding]:
        for side in self.pair.sides if self.pair else [self.new]:
            yield from map(doubt, side.gaps())
        if self.new.crashed > len(self.new.task) / 2:
            yield doubt("Most traces crashed, so the run says little of the agent, however it compares.")
        if self.pair and self.pair.base.crashed > len(self.pair.base.task) / 2:
            yield doubt("Most of the baseline's traces crashed, so doing better than it shows little.")
        if not self.new.sampled.all() and self._needs_every_trace():
            yield doubt(f"A critical question or max_failures covers every trace. {_JUDGE_THEM_ALL}")
        yield from meets("Whole traces", self.outcomes, self.policy)
        if self.pair and self.comparison:
            yield from self._against_baseline(self.pair, self.comparison)
        elif self.unpaired:
            yield doubt(self.unpaired)
        elif self.policy.max_newly_failing is not None:
            yield doubt("max_newly_failing counts against a baseline. Give --baseline.")
        elif self.has_standard:
            yield clear("No baseline; the policy decides alone.")
        else:
            # Whatever the baseline, it cannot be better than perfect.
            status, reason = reaches("Whole traces", self.outcomes, 1 - self.policy.tolerance)
            yield clear(f"No baseline. {reason}")
            if status != "pass":
                yield doubt(f"No baseline. {reason} Give --baseline, or a --policy with min_pass_rate or max_failures.")

    def _needs_every_trace(self) -> bool:
        critical = any(criterion.critical and criterion.kind == "question" for criterion in self.new.criteria.values())
        return critical or any(bar.max_failures is not None for bar in self.policy.bars())

    def _against_baseline(self, pair: RunPair, comparison: Comparison) -> Iterator[Finding]:
        most, finding = self.policy.max_newly_failing, holds_up("Whole traces", comparison, self.policy.tolerance)
        if most is not None:
            missed = max(0, self.outcomes.missed - pair.base.outcomes().missed)
            yield keeps_passing(*pair.newly_failing(), missed, most)
            if pair.sampled:
                yield doubt(f"max_newly_failing covers every task, and only a sample was judged. {_JUDGE_THEM_ALL}")
        if finding.status != "not_enough_evidence":
            yield finding
        elif comparison.raw and comparison.raw.verdict == "worse":
            yield holds_up("Whole traces", comparison.raw, self.policy.tolerance)
            yield block("The labels are too few to rule that out.")
        elif most is None or "tolerance" in self.policy.model_fields_set or not comparison.difference:
            yield finding
            yield from map(doubt, self._ways_to_settle(pair, comparison))
        else:
            yield clear(finding.reason)
        if not self.policy.allow_missing_tasks:
            if missing := comparison.only_in_base:
                lacking = f"{count(len(missing), 'task')} of the baseline ({listed(missing)})"
                yield doubt(f"The run lacks {lacking}. Run them, or set allow_missing_tasks.")
            yield from map(doubt, pair.shortfalls())
        if leniency := pair.leniency():
            yield doubt(f"{leniency} Grade both runs with one rubric.")
        if comparison.not_compared:
            yield doubt(
                f"Not measured alike: {explained(comparison.not_compared)}. Record and grade both the same way."
            )

    def _ways_to_settle(self, pair: RunPair, comparison: Comparison) -> Iterator[str]:
        more = comparison.more_tasks.to_rule_out_drop if comparison.more_tasks else None
        if more:
            yield f"About {count(more, 'more task')} like these would settle it."
        if comparison.difference and self.policy.max_newly_failing is None and not pair.sampled:
            failing, _ = pair.newly_failing()
            yield (
                "For a fixed suite, a --policy can set max_newly_failing instead. "
                f"This run has {count(len(failing), 'task')} newly failing."
            )

    def part(self, part: str) -> Iterator[Finding]:
        bar: Bar | None = getattr(self.policy, part)
        names = [name for name in self.measured if _PART_OF.get(self.new.criteria[name].dimension, "utility") == part]
        limits = list(self._limits(bar)) if isinstance(bar, Operations) else []
        yield from limits
        if names:
            yield from self._criteria(names, bar or Bar())
        elif not limits:
            absent = f"No criterion in {' or '.join(_DIMENSIONS[part])} applies"
            yield doubt(f"{absent}, and the policy names it.") if bar else Finding("not_measured", f"{absent}.")

    def _criteria(self, names: list[str], bar: Bar) -> Iterator[Finding]:
        failures = 0
        for name in names:
            results, critical = self.new.results(name), self.new.criteria[name].critical
            failures += results.failed
            if critical and results.failed:
                first = self.new.failure(name)
                yield block(f"{name} is critical, and fails on {count(results.failed, 'trace')}. {first}")
            if critical and results.open:
                yield doubt(f"{name} is critical, and open on {count(results.open, 'trace')}.")
            yield from meets(name, results, bar)
            yield from self._drop(name, bar.tolerance)
        if unbacked := [name for name in names if name in self.unbacked]:
            yield doubt(f"Only a judge's word stands behind {listed(unbacked)}.")
        found = f"{listed(names)}: {count(failures, 'failure')}{', none critical' if failures else ''}"
        if failures and not self.has_standard and self.overall.status != "pass":
            yield doubt(f"{found}, and no baseline or policy to hold that against.")
        apart = [name for name in names if self.pair and name in self.pair.not_compared]
        if apart:
            yield doubt(f"Not compared with the baseline: {listed(apart)}.")
        yield clear(f"{found}, and no significant drop." if self.pair else f"{found}.")

    def _drop(self, name: str, tolerance: float | None) -> Iterator[Finding]:
        change = self.comparison.criteria.get(name) if self.comparison else None
        if not self.pair or not change:
            return
        if tolerance is not None:
            yield holds_up(name, self.pair.criterion(name), tolerance)
        # Where there is no release anyway, holding a criterion that moved to the same test shows where the doubt lies.
        elif change.verdict == "worse" or (self.overall.status != "pass" and change.base != change.new):
            yield holds_up(name, change, self.policy.tolerance)

    def _limits(self, limits: Operations) -> Iterator[Finding]:
        cost, latency, steps = (self.new.measures[name] for name in ("cost_usd", "wall_time_s", "steps"))
        rate, latencies, most = self.outcomes.rate(), spread(latency), limits.max_cost_per_success_usd
        yield from within("cost_per_success_usd", cost_per_success(mean(cost), rate.rate if rate else None), most, cost)
        at_worst = cost_per_success(mean(cost), mean(self.outcomes.filled(0)))
        if most and self.outcomes.open and (at_worst is None or at_worst > most):
            yield doubt("Cost per success is over its limit if the open traces fail.")
        yield from within("p95_latency_s", latencies.p95 if latencies else None, limits.max_p95_latency_s, latency)
        yield from within("mean_steps", mean(steps), limits.max_mean_steps, steps)

    def human_review(self) -> Iterator[Finding]:
        rules, labels = self.policy.human_review or HumanReview(), self.new.labels
        waiting = self.outcomes.open / max(1, len(self.outcomes.passed))
        remedy = f"Label {self.new.path / REVIEW} and run `judgekit review import`"
        if labels:
            remedy += ", after `judgekit review export --more 50` if it has no rows left"
        if self.unbacked:
            other = "" if self.new.calibration else ", or grade with --calibration"
            yield doubt(f"A judge alone never releases: {listed(self.unbacked)}. {remedy}{other}.")
        if labels < rules.min_labels:
            yield doubt(f"{count(labels, 'label')} of the {rules.min_labels:,} required. {remedy}.")
        if rules.max_review_rate is not None and waiting > rules.max_review_rate:
            yield doubt(f"{percent(waiting)} of traces are open, over {percent(rules.max_review_rate)}. {remedy}.")
        intervened = self.new.measures["human_intervened"]
        yield from within("intervention_rate", mean(intervened), rules.max_intervention_rate, intervened)
        if labels or self.policy.human_review or any(map(self.new.judges, self.measured)):
            yield clear(f"{count(labels, 'label')}, and {percent(waiting)} of traces open.")
            assessed = self.new.calibration.criteria if self.new.calibration else {}
            if borrowed := [name for name, criterion in assessed.items() if criterion.borrowed]:
                yield clear(f"Labels of another run stand behind {listed(borrowed)}, if the judge errs here as there.")
        else:
            yield Finding("not_measured", "No judge was asked, and nothing is labelled.")

    def _backed(self, name: str) -> bool:
        """Whether labels stand behind a criterion's verdicts, or at least behind the rates that are decided on."""
        calibration, criterion = self.new.calibration, self.new.criteria[name]
        certified = self.new.is_certified(name)
        assessed = calibration.criteria.get(name) if calibration else None
        if not calibration or not assessed:
            return certified
        # Where failures are rare, a judge that misses most of them still keeps an error bound.
        misses_harm = criterion.critical and criterion.kind == "question" and assessed.trust == "distrust"
        if assessed.trust == "trust" or (certified and not misses_harm):
            return True
        if not calibration.corrected or not assessed.corrected:
            return False
        # A corrected rate makes up for a poor judge on average, but does not find the harm that it missed.
        return not criterion.critical or assessed.corrected.low >= 1 - self.policy.tolerance
