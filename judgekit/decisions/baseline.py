"""Holding a run to its baseline: as a sample of tasks like these, or as a fixed suite."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from judgekit.decisions.compare import Change, RunPair, change_of
from judgekit.decisions.estimates import Pairing, Scores
from judgekit.decisions.findings import Finding, block, clear, doubt, holds_up, keeps_passing
from judgekit.decisions.policy import Policy
from judgekit.decisions.scores import RunScores, as_graded, as_labelled
from judgekit.decisions.suite import FALSE_DROP, Breaks, Counts, chance_of_drop, find_breaks
from judgekit.decisions.wording import explained, points
from judgekit.errors import InputError
from judgekit.reports.wording import count, listed
from judgekit.runs.run import Run
from judgekit.stats import Estimate
from judgekit.utils.files import stable_random

JUDGE_THEM_ALL = "Grade without --sample or --precision."
_WHOLE = "Whole traces"
_CLEARLY = 0.01
"""For the tests that are made beside the main one, so that they add few false alarms."""
_SPOT_CHECKS = 100


class Baseline:
    """The newest of the `runs` is what is released. Older ones add their trials, if they are of an agent like it."""

    def __init__(self, run: Run, runs: Sequence[Run], policy: Policy) -> None:
        self._policy = policy
        newest, *older = sorted(runs, key=lambda one: one.manifest.created_at, reverse=True)
        self.pair = pair = RunPair(newest, run)
        _require_another_run(pair.new, pair.base)
        self.is_fixed = pair.new.manifest.fixed_suite if policy.fixed_suite is None else policy.fixed_suite
        self._unpooled: list[str] = []
        for one in older:
            self._pool(RunPair(one, run))
        self.comparison = pair.comparison(policy.tolerance)

    def _pool(self, other: RunPair) -> None:
        pair = self.pair
        for known in pair.new, pair.base, *pair.pooled:
            _require_another_run(known, other.base)
        if not set(pair.alike) <= set(other.alike) or any(other.base.gaps()):
            self._unpooled.append(f"{other.base.path} is left out: it is incomplete, or was graded another way.")
            return
        pair.pool(other)
        newest, older = (self._counts(pair.scores(side, None, as_graded)) for side in (pair.base, other.base))
        if chance_of_drop(newest, older) <= _CLEARLY:
            pair.pooled.pop()
            self._unpooled.append(f"{other.base.path} is left out: it is worse than {pair.base.path}, which is newer.")

    def _counts(self, scores: Scores) -> Counts:
        paired = scores.task >= 0
        return Counts.of(Scores(scores.task[paired], scores.passed[paired]), len(self.pair.ids))

    def notes(self) -> Iterator[str]:
        """What is worth knowing, whatever the decision."""
        yield from self._unpooled
        if self.pair.pooled:
            yield f"The baseline pools {count(1 + len(self.pair.pooled), 'run')}."
        if self.pair.added:
            failed = {name: self.pair.new.results(name).failed for name in self.pair.added}
            added = [f"{name} ({count(n, 'failure')})" if n else name for name, n in failed.items()]
            yield f"New since the baseline, and so not compared: {listed(added)}."
        if crashed := self.pair.base.crashed:
            yield f"{count(crashed, 'trace')} of the baseline ended with an error."
        yield from self.pair.other_rulings(self.comparison.basis)

    def findings(self) -> Iterator[Finding]:
        whole = self._fixed_suite() if self.is_fixed else self._tasks_like_these()
        yield from map(self.unless_the_judge_changed, (*self._newly_failing(), *whole, *self._held_out()))
        if self.is_fixed:
            yield from self._criteria_that_fell()
        yield from map(doubt, self._unlike())

    def unless_the_judge_changed(self, finding: Finding, criterion: str | None = None) -> Finding:
        """A judge that has learnt finds failures which the baseline had too. Only corrected rates tell them apart."""
        is_retaught = criterion in self.pair.retaught if criterion else bool(self.pair.retaught)
        change = self.comparison.criteria[criterion] if criterion else self.comparison
        if not is_retaught or finding.status != "block" or (change.basis, change.verdict) == ("corrected", "worse"):
            return finding
        return doubt(f"{finding.reason} The judge had other rulings: grade the baseline with the same --learn-from.")

    def difference(self, criterion: str | None = None) -> Estimate | None:
        """New minus base, with the lower bound that the decision goes by."""
        pairings = self.pair.pairings(criterion)
        if not self.is_fixed:
            return change_of(pairings).difference
        found = [difference for pairing in pairings if (difference := pairing.on_these_tasks())]
        return Estimate(found[0].rate, min(one.low for one in found), found[0].high) if found else None

    def holds(self, criterion: str) -> Finding:
        """The test of whole traces, for one criterion."""
        if self.is_fixed:
            return self._total(criterion)
        return holds_up(criterion, self.pair.criterion(criterion), self._policy.tolerance)

    def _newly_failing(self) -> Iterator[Finding]:
        pair, most = self.pair, self._policy.max_newly_failing
        if most is not None:
            yield keeps_passing(*pair.newly_failing(), self._unseen_failures(None), most)
        if pair.sampled and (most is not None or self.is_fixed):
            rule = "A fixed suite" if self.is_fixed else "max_newly_failing"
            yield doubt(f"{rule} covers every task, and only a sample was judged. {JUDGE_THEM_ALL}")

    def _unseen_failures(self, criterion: str | None) -> int:
        """How many more failures the judge may have missed in the new run than in the base run."""
        base, new = (self.pair.scores(side, criterion) for side in self.pair.sides)
        if new.judge:
            base = self.pair.scores(self.pair.base, criterion, as_graded)._replace(judge=new.judge)
        unread = round(self.pair.new.passed_over(criterion) * len(new.passed))
        return unread + max(0, new.missed - round(base.missed * len(new.passed) / max(1, len(base.passed))))

    def _tasks_like_these(self) -> Iterator[Finding]:
        policy, comparison = self._policy, self.comparison
        finding = holds_up(_WHOLE, comparison, policy.tolerance)
        if finding.status != "not_enough_evidence":
            yield finding
        elif comparison.raw and comparison.raw.verdict == "worse":
            yield holds_up(_WHOLE, comparison.raw, policy.tolerance)
            yield block("The labels are too few to rule that out.")
        elif policy.max_newly_failing is None or "tolerance" in policy.model_fields_set or not comparison.difference:
            yield finding
            yield from map(doubt, self._ways_to_settle())
        else:
            yield clear(finding.reason)

    def _ways_to_settle(self) -> Iterator[str]:
        comparison = self.comparison
        more = comparison.more_tasks.to_rule_out_drop if comparison.more_tasks else None
        if more:
            yield f"About {count(more, 'more task')} like these would settle it."
        if comparison.difference and not self.pair.sampled:
            yield "To ask only whether these very tasks got worse, put `fixed_suite: true` in a --policy."

    def _fixed_suite(self) -> Iterator[Finding]:
        names, breaks = self.pair.ids, self.breaks
        if breaks.broken:
            yield block(f"{count(len(breaks.broken), 'task')} broke: {listed([names[n] for n in breaks.broken])}.")
        yield self._total(None)
        if self.pair.new.manifest.earlier_trials and self._fails_spot_checks():
            yield doubt(
                "Tasks that passed before the run was resumed fail now, so the agent has changed. Give --fresh."
            )
        if breaks.in_doubt:
            yield doubt(
                f"No trial passes in {count(len(breaks.in_doubt), 'task')} that may have been steady: "
                f"{listed([names[n] for n in breaks.in_doubt])}. {self._how_to_tell()}"
            )
        difference, tolerance = self.difference(), self._policy.tolerance
        if difference and "tolerance" in self._policy.model_fields_set and difference.low <= -tolerance:
            yield doubt(
                f"{points(difference)} does not rule out a drop of {100 * tolerance:g} points. Play more trials."
            )

    def _criteria_that_fell(self) -> Iterator[Finding]:
        """Whole traces hide a new fault in tasks that failed already."""
        pair = self.pair
        deciding = list(filter(pair.scoring.counts, pair.alike))
        for name in deciding:
            if len(deciding) == 1 or name in pair.retaught:
                continue
            readings = (map(self._counts, pair.both(name, view)) for view in (as_graded, as_labelled))
            at_best = max(chance_of_drop(base.open_as_failed(), new.open_as_passed()) for base, new in readings)
            if at_best <= _CLEARLY / len(deciding):
                yield block(f"{name} fails more often than chance explains.")

    def spot_checks(self) -> list[int]:
        """The tasks that a resumed run plays once more, since nothing else shows that its agent stayed the same."""
        passing = np.flatnonzero(self._counts(self.pair.scores(self.pair.new, None, as_graded)).passed)
        return sorted(passing.tolist(), key=lambda task: stable_random(self.pair.ids[task]))[:_SPOT_CHECKS]

    def _fails_spot_checks(self) -> bool:
        pair = self.pair
        base, first = map(self._counts, pair.both(None, as_graded))
        again = self._counts(pair.new.replays(pair.scoring).only(first.passed > 0))
        never_varies = not (base.varies.any() or first.varies.any())
        return bool(again.failed.any()) and (never_varies or chance_of_drop(first, again) <= FALSE_DROP)

    def _how_to_tell(self) -> str:
        base, new = map(self._counts, self.pair.both(None, as_labelled))
        if (base.open + new.open)[list(self.breaks.in_doubt)].any():
            return "Some trials are open: settle them in each run's review.csv."
        if any(self.breaks.in_doubt.values()) and not self.pair.new.manifest.replays:
            return "It takes more trials to tell broken from flaky, and `judgekit run --baseline` plays them."
        return "It takes more trials of the baseline to tell broken from flaky."

    @cached_property
    def breaks(self) -> Breaks:
        pair = self.pair
        bases = [self._counts(pair.scores(side, None, as_labelled)) for side in (pair.base, *pair.pooled)]
        graded, labelled = (self._counts(pair.scores(pair.new, None, view)) for view in (as_graded, as_labelled))
        # Where people failed what the judge passed, more of its verdicts settle nothing.
        replays = pair.new.replays(pair.scoring).only(graded.passed == 0)
        return find_breaks(bases, labelled, self._counts(replays))

    def _total(self, criterion: str | None) -> Finding:
        """Labels that overturn the judge can lift a block or hold up a release, but cannot hide a drop."""
        subject, difference = criterion or _WHOLE, self.difference(criterion)
        if not difference:
            return doubt(f"{subject}: no task is decided in both runs.")
        labelled = self.pair.both(criterion, as_labelled)
        graded = [
            own._replace(passed=np.where(np.isnan(own.passed), by_people.passed, own.passed))
            for own, by_people in zip(self.pair.both(criterion, as_graded), labelled, strict=True)
        ]
        readings = [tuple(map(self._counts, reading)) for reading in (graded, labelled)]
        found = f"{subject}: {100 * difference.rate:+z.1f} points on these tasks"
        at_best = [chance_of_drop(base.open_as_failed(), new.open_as_passed()) for base, new in readings]
        if max(at_best) <= FALSE_DROP:
            return block(f"{found} is more than chance.")
        unseen = self._unseen_failures(criterion)
        at_worst = [
            chance_of_drop(base.open_as_passed(), new.open_as_failed(), missed)
            for (base, new), missed in zip(readings, (0, unseen), strict=True)
        ]
        if min(at_worst) <= FALSE_DROP:
            return doubt(f"{found}, but open verdicts or the judge's mistakes may hide a drop. Review both runs.")
        return clear(f"{found} is no drop beyond chance." if difference.rate < 0 else f"{found}.")

    def _held_out(self) -> Iterator[Finding]:
        """A gain on the tasks that people have read must not make up for a loss on the others."""
        pair = self.pair
        is_held = np.zeros(len(pair.ids), bool)
        is_held[pair.new.held_out_task] = True
        if not is_held.any():
            return
        sides = pair.both(None, as_graded)
        held, seen = (self._change(*(side.only(tasks) for side in sides)) for tasks in (is_held, ~is_held))
        finding = holds_up("Held-out tasks", held, self._policy.tolerance)
        base, new = (self._counts(side.only(is_held)) for side in sides)
        if finding.status == "block":
            yield finding
        elif self.is_fixed and chance_of_drop(base.open_as_failed(), new.open_as_passed()) <= _CLEARLY:
            yield block("The held-out tasks fail more often than chance explains.")
        elif seen.verdict == "better" and held.difference and held.difference.rate < 0 and finding.status != "pass":
            yield doubt(f"The tasks that you can read gained, and the others did not. {finding.reason}")

    def _change(self, base: Scores, new: Scores) -> Change:
        return change_of([Pairing(base, new, len(self.pair.ids))])

    def _unlike(self) -> Iterator[str]:
        """What the baseline was held to, and this run was not."""
        pair, comparison = self.pair, self.comparison
        if not self._policy.allow_missing_tasks:
            changes = list(pair.changes())
            yield from changes
            gone = [
                task for task in comparison.only_in_base if task not in {*pair.matched.changed, *pair.matched.edited}
            ]
            if gone:
                lacking = f"{count(len(gone), 'task')} of the baseline ({listed(gone)})"
                yield f"The run lacks {lacking}. Run them, or set allow_missing_tasks."
            if not (self.is_fixed and pair.has_even_trials):
                yield from pair.lost_trials()
        if leniency := pair.leniency():
            yield f"{leniency} Grade both runs with one rubric."
        if changed := {name: why for name, why in pair.not_compared.items() if name not in pair.added}:
            yield f"Not measured alike: {explained(changed)}. Record and grade both the same way."


def _require_another_run(run: RunScores, other: RunScores) -> None:
    """A copy of the folder is the same run: it is what a script is left with when its grading has failed."""
    # Format version 1 stored no `grading`, so its runs are told apart by their time and their traces.
    origins = [(one.manifest.grading, one.manifest.created_at, one.manifest.sources) for one in (run, other)]
    is_copy = origins[0] == origins[1] and run.identity.tobytes() == other.identity.tobytes()
    if is_copy or run.path.samefile(other.path):
        raise InputError(
            f"{run.path} and {other.path} are one run, which proves nothing. "
            "As the baseline, give each run of what is released now once."
        )
