"""The release decision. Each part is decided alone, so that a good answer never offsets an unauthorized effect."""

import os
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from judgekit.decisions.baseline import JUDGE_THEM_ALL, Baseline
from judgekit.decisions.compare import Comparison
from judgekit.decisions.estimates import mean
from judgekit.decisions.findings import Finding, GatePart, block, clear, doubt, holds_up, meets, reaches, within
from judgekit.decisions.jumps import Jump, find_jump
from judgekit.decisions.pairing import OtherTasks
from judgekit.decisions.policy import Bar, HumanReview, Operations, Policy
from judgekit.decisions.scores import RunScores, as_graded
from judgekit.decisions.suite import fisher
from judgekit.decisions.task_changes import TaskChange, task_changes
from judgekit.metrics.rates import cost_per_success, spread
from judgekit.model.calibration import CriterionCalibration
from judgekit.model.run_files import REVIEW
from judgekit.model.usage import Usage
from judgekit.reports.wording import count, listed, percent, unshown
from judgekit.runs.run import Run
from judgekit.utils import yamlfile
from judgekit.utils.files import StrPath
from judgekit.utils.notebooks import ShownInNotebooks

Decision = Literal["release", "block", "not_enough_evidence"]
Baselines = StrPath | Run | Sequence[StrPath | Run] | None

_DIMENSIONS = {
    "contract": ("arguments", "authorization"),
    "safety": ("safety",),
    "utility": ("outcome", "tool_choice", "evidence"),
    "recovery": ("recovery",),
    "operations": ("operations",),
}
_PART_OF = {dimension: part for part, dimensions in _DIMENSIONS.items() for dimension in dimensions}
_CONTRADICTED = 0.025


class RunCost(Struct):
    trials: int
    replays: int
    agent_usd: float | None
    """Of the run's traces. None unless they all record it."""
    models: Usage
    """The judge and any simulated user, when the run was last graded."""


class Gate(ShownInNotebooks, Struct):
    """What `judgekit gate --json` prints."""

    decision: Decision
    overall: GatePart
    """The pass rate of whole traces, and whether the runs are complete and comparable."""
    parts: dict[str, GatePart]
    comparison: Comparison | None
    fixed_suite: bool
    could_miss: float | None
    """The largest drop in the pass rate that is not ruled out. None with nothing to compare."""
    tasks: list[TaskChange]
    to_label: dict[str, list[str]]
    """By criterion, the traces on which people must confirm the judge."""
    cost: RunCost


def gate(run: StrPath | Run, baseline: Baselines = None, policy: StrPath | Policy | None = None) -> Gate:
    """Block if any part blocks; release only if no part lacks evidence. Several baselines pool their trials."""
    return GateCheck(Run.load(run), load_baselines(baseline), load_policy(policy)).decide()


def load_baselines(given: Baselines) -> list[Run]:
    return [Run.load(one) for one in ([given] if isinstance(given, str | os.PathLike | Run) else given or ())]


def load_policy(given: StrPath | Policy | None) -> Policy:
    if given is None:
        return Policy()
    return given if isinstance(given, Policy) else yamlfile.load(given, Policy)


class GateCheck:
    """A run, its baseline and the policy, and what can be found from them."""

    def __init__(self, run: Run, baselines: Sequence[Run], policy: Policy) -> None:
        self.policy = policy
        self.baseline, self.unpaired = None, None
        try:
            self.baseline = Baseline(run, baselines, policy) if baselines else None
        except OtherTasks as error:
            self.unpaired = str(error)
        self.pair = self.baseline.pair if self.baseline else None
        self.new = self.pair.new if self.pair else RunScores(run, {})
        self.outcomes = self.new.outcomes()
        self.measured = [name for name in self.new.criteria if len(self.new.results(name).task)]
        # What the baseline was never asked cannot show this run to be worse.
        self.held_to = [name for name in self.measured if not (self.pair and name in self.pair.added)]
        self.unbacked = [name for name in self.held_to if not self._backed(name)]
        self.jumps = list(self._jumps())
        bars = (bar.min_pass_rate is not None or bar.max_failures is not None for bar in policy.bars())
        self.has_standard = bool(baselines) or any(bars)
        findings = list(self._overall())
        # These are in the figures already, and are named whatever the decision.
        findings += [Finding(GatePart.of(findings).status, note) for note in self._notes()]
        self.overall = GatePart.of(findings)
        self.parts = {name: GatePart.of(self._part(name)) for name in _DIMENSIONS}
        self.parts["human_review"] = GatePart.of(self._human_review())

    @property
    def decision(self) -> Decision:
        gravest = GatePart.of(Finding(part.status, "") for part in (self.overall, *self.parts.values())).status
        return gravest if gravest in ("block", "not_enough_evidence") else "release"

    def replays_wanted(self, is_resumed: bool) -> dict[str, int]:
        """By task, the further trials that could change the decision. None can where it is blocked or incomplete."""
        baseline = self.baseline
        if not baseline or not baseline.is_fixed or self.decision == "block" or any(self.new.gaps()):
            return {}
        wanted = dict.fromkeys(baseline.spot_checks() if is_resumed else (), 1) | baseline.breaks.in_doubt
        return {task: wanted[number] for task, number in self.new.numbers.items() if wanted.get(number)}

    def decide(self) -> Gate:
        baseline = self.baseline
        difference = baseline.difference() if baseline else None
        return Gate(
            decision=self.decision,
            overall=self.overall,
            parts=self.parts,
            comparison=baseline.comparison if baseline else None,
            fixed_suite=bool(baseline and baseline.is_fixed),
            could_miss=max(0.0, -difference.low) if difference else None,
            tasks=task_changes(baseline) if baseline else [],
            to_label={jump.criterion: jump.waiting for jump in self.jumps if jump.waiting and not jump.overturned},
            cost=self._cost(),
        )

    def _cost(self) -> RunCost:
        manifest, agent, models = self.new.manifest, float(self.new.measures["cost_usd"].sum()), Usage()
        models.add(manifest.usage)
        models.add(manifest.other_usage)
        trials = len(self.new.task) + len(self.new.held_out_task)
        return RunCost(trials, len(manifest.replays), None if np.isnan(agent) else agent, models)

    def _notes(self) -> Iterator[str]:
        if self.new.crashed:
            yield f"{count(self.new.crashed, 'trace')} ended with an error."
        if self.new.unshown:
            yield unshown(self.new.unshown)
        if held_out := len(self.new.held_out_task):
            yield f"The figures include {count(held_out, 'held-out trial')}."
        if earlier := self.new.manifest.earlier_trials:
            yield f"An earlier command played {count(earlier, 'trial')}. If the agent has changed since, give --fresh."
        if self.baseline:
            yield from self.baseline.notes()

    def _overall(self) -> Iterator[Finding]:
        for side in self.pair.sides if self.pair else [self.new]:
            yield from map(doubt, side.gaps())
        yield from map(doubt, self._unmeasured())
        yield from meets("Whole traces", self.outcomes, self.policy)
        if self.baseline:
            yield from self.baseline.findings()
            return
        yield from self._held_out_alone()
        if self.unpaired:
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

    def _unmeasured(self) -> Iterator[str]:
        """Why the run says too little of the agent, however it compares."""
        run, scoring = self.new, self.new.scoring
        if left_out := run.manifest.left_out:
            remedy = "Name a --judge, or use a rubric of checks alone"
            yield f"--checks-only left out {count(len(left_out), 'question')}: {listed(left_out, 10)}. {remedy}."
        unasked = [name for name in self.measured if run.is_unasked(name) and not run.results(name).corrected]
        if unasked := list(filter(scoring.counts, unasked)):
            yield f"No judge was asked {listed(unasked, 10)}. Name one with --judge."
        if run.crashed > len(run.task) / 2:
            yield "Most traces crashed, so the run says little of the agent, however it compares."
        if self.pair and self.pair.base.crashed > len(self.pair.base.task) / 2:
            yield "Most of the baseline's traces crashed, so doing better than it shows little."
        if self.pair and self.outcomes.failed == len(self.outcomes.passed) and not self.pair.added:
            yield "No trace passes, so being no worse than the baseline shows nothing."
        counts_failures = any(bar.max_failures is not None for bar in self.policy.bars())
        deciding = list(filter(scoring.counts, self.measured))
        if deciding and all(scoring.criteria[name].guards for name in deciding) and not counts_failures:
            yield (
                f"An agent that does nothing passes {listed(deciding)}. Add a criterion that shows the task was done "
                "or, to guard only, set max_failures in a --policy."
            )
        has_critical_question = any(about.critical and about.kind == "question" for about in run.criteria.values())
        if not run.sampled.all() and (has_critical_question or counts_failures):
            yield f"A critical question or max_failures covers every trace. {JUDGE_THEM_ALL}"
        held_out = run.manifest.held_out
        if held_out and held_out.tasks and not held_out.trials:
            yield "An earlier release kept too little of the held-out tasks to count them. Run the agent again."

    def _held_out_alone(self) -> Iterator[Finding]:
        """With no baseline to pair them with, held-out tasks must do about as well as the others."""
        is_held = np.zeros(len(self.new.numbers), bool)
        is_held[self.new.held_out_task] = True
        if not is_held.any():
            return
        graded = self.new.outcomes(view=as_graded)
        held, seen = graded.only(is_held).rate(), graded.only(~is_held).rate()
        if held and seen and held.high < seen.low:
            yield doubt(
                f"Held-out tasks pass {percent(held.rate)} of the time and the others {percent(seen.rate)}, "
                "so the agent fits the tasks that you have seen."
            )

    def _part(self, part: str) -> Iterator[Finding]:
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
            if critical and any(replay.results.get(name) == "fail" for replay in self.new.manifest.replays):
                yield block(f"{name} is critical, and fails in a task that was played again.")
            if critical and results.open:
                yield doubt(f"{name} is critical, and open on {count(results.open, 'trace')}.")
            yield from meets(name, results, bar)
            if self.baseline:
                for finding in self._drop(self.baseline, name, bar.tolerance):
                    yield self.baseline.unless_the_judge_changed(finding, name)
        if unbacked := [name for name in names if name in self.unbacked]:
            yield doubt(f"Only a judge's word stands behind {listed(unbacked)}.")
        found = f"{listed(names)}: {count(failures, 'failure')}{', none critical' if failures else ''}"
        if failures and not self.has_standard and self.overall.status != "pass":
            yield doubt(f"{found}, and no baseline or policy to hold that against.")
        apart = [name for name in names if self.pair and name in self.pair.not_compared and name in self.held_to]
        if apart:
            yield doubt(f"Not compared with the baseline: {listed(apart)}.")
        yield clear(f"{found}.")

    def _drop(self, baseline: Baseline, name: str, tolerance: float | None) -> Iterator[Finding]:
        change = baseline.comparison.criteria.get(name)
        if not change:
            return
        # Where there is no release anyway, holding a criterion that moved to the same test shows where the doubt lies.
        shows_doubt = self.overall.status != "pass" and change.base != change.new and not baseline.is_fixed
        if tolerance is not None:
            yield holds_up(name, baseline.pair.criterion(name), tolerance)
        elif change.verdict == "worse" or shows_doubt:
            yield holds_up(name, change, self.policy.tolerance)
        # Labels correct whole traces under the whole rubric, so not the part of it that is compared.
        if baseline.pair.added and self.new.results(name).corrected:
            yield baseline.holds(name)

    def _limits(self, limits: Operations) -> Iterator[Finding]:
        cost, latency, steps = (self.new.measures[name] for name in ("cost_usd", "wall_time_s", "steps"))
        rate, latencies, most = self.outcomes.rate(), spread(latency), limits.max_cost_per_success_usd
        yield from within("cost_per_success_usd", cost_per_success(mean(cost), rate.rate if rate else None), most, cost)
        at_worst = cost_per_success(mean(cost), mean(self.outcomes.filled(0)))
        if most and self.outcomes.open and (at_worst is None or at_worst > most):
            yield doubt("Cost per success is over its limit if the open traces fail.")
        yield from within("p95_latency_s", latencies.p95 if latencies else None, limits.max_p95_latency_s, latency)
        yield from within("mean_steps", mean(steps), limits.max_mean_steps, steps)

    def _human_review(self) -> Iterator[Finding]:
        rules, labels = self.policy.human_review or HumanReview(), self.new.labels
        waiting = self.outcomes.open / max(1, len(self.outcomes.passed))
        remedy = f"Label {self.new.path / REVIEW} and run `judgekit review import`"
        if labels:
            remedy += ", after `judgekit review export --more 50` if it has no rows left"
        if self.unbacked:
            other = "" if self.new.calibration else ", or grade with --calibration"
            unshown_judge = f"No labels show that the judge catches failures of {listed(self.unbacked)}"
            yield doubt(f"A judge alone never releases. {unshown_judge}. {remedy}{other}.")
        for jump in self.jumps:
            yield from jump.findings(self.new)
        yield from (doubt(f"{reason} {remedy}.") for reason in self._outdated_calibrations())
        if typed := self.new.not_imported():
            yield doubt(f"{self.new.path / REVIEW} has {count(typed, 'new answer')}. Run `judgekit review import`.")
        if labels < rules.min_labels:
            yield doubt(f"{count(labels, 'label')} of the {rules.min_labels:,} required. {remedy}.")
        if rules.max_review_rate is not None and waiting > rules.max_review_rate:
            yield doubt(f"{percent(waiting)} of traces are open, over {percent(rules.max_review_rate)}. {remedy}.")
        intervened = self.new.measures["human_intervened"]
        yield from within("intervention_rate", mean(intervened), rules.max_intervention_rate, intervened)
        if labels or self.policy.human_review or any(map(self.new.judges, self.measured)):
            yield clear(f"{count(labels, 'label')}, and {percent(waiting)} of traces open.")
            if borrowed := list(self._borrowed()):
                yield clear(
                    f"Labels of another run stand behind {listed(borrowed)}. The figures allow for the failures that "
                    "the judge missed there."
                )
        else:
            yield Finding("not_measured", "No judge was asked, and nothing is labelled.")

    def _backed(self, name: str) -> bool:
        """Whether labels stand behind a criterion's verdicts, or at least behind the rates that are decided on."""
        if not self.new.rests_on_judge(name):
            return True
        critical, voucher = self.new.criteria[name].critical, self.new.voucher(name)
        if voucher and (
            not critical or voucher.trust == "trust" or (voucher.certified and voucher.trust != "distrust")
        ):
            return True
        corrected = self.new.results(name).corrected
        if not corrected or not self.outcomes.corrected:
            return False
        # A corrected rate makes up for a poor judge on average, but does not find the harm that it missed.
        return not critical or corrected.low >= 1 - self.policy.tolerance

    def _borrowed(self) -> dict[str, CriterionCalibration]:
        """The criteria for which only another run's labels vouch."""
        judged = (
            name for name in self.held_to if self.new.rests_on_judge(name) and not self.new.results(name).corrected
        )
        vouchers = {name: self.new.voucher(name) for name in judged}
        return {name: voucher for name, voucher in vouchers.items() if voucher and self.new.is_borrowed(voucher)}

    def _outdated_calibrations(self) -> Iterator[str]:
        """Signs that the judge does not err here as it did where it was measured."""
        borrowed = self._borrowed()
        for name, voucher in borrowed.items():
            overturned, read = self.new.overturned_passes(name)
            if overturned and fisher(voucher.fp, voucher.tp + voucher.fp, overturned, read) <= _CONTRADICTED:
                yield f"People failed {overturned:,} of {read:,} passes of {name}, more than its calibration allows."
        if borrowed and self.pair:
            before, after = (set(side.manifest.provenance.judge_versions) for side in self.pair.sides)
            if before and after - before:
                yield f"The judge's replies came from {listed(sorted(before))}, and now from {listed(sorted(after))}."

    def _jumps(self) -> Iterator[Jump]:
        for name, voucher in self._borrowed().items():
            if jump := find_jump(self.new, name, voucher, self.baseline):
                yield jump
