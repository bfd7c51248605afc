"""Pass rates and paired differences that are claims about the agent, not only about the traces at hand.

Each interval covers three things: which tasks were sampled, how open results would fall, and, where labels
correct a judge, the uncertainty of that correction.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from math import hypot, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from judgekit.metrics import rates
from judgekit.metrics.columns import Codes, Flags, Floats
from judgekit.stats import Z95, Estimate, bounded_mean, plain_wilson

MOST_TASKS = 1_000_000
_POWER = NormalDist().inv_cdf(0.8)


class Correction(NamedTuple):
    """How far labels move a rate, and the 95% margins of that move."""

    shift: float = 0.0
    below: float = 0.0
    above: float = 0.0

    def minus(self, other: "Correction") -> "Correction":
        """Each run draws a sample of its own, so the two errors are independent."""
        return Correction(self.shift - other.shift, hypot(self.below, other.above), hypot(self.above, other.below))

    def applied(self, estimate: Estimate, z: float, floor: float) -> Estimate:
        """Move an estimate, adding the squares of the two margins on each side (Zou and Donner's MOVER)."""
        rate = estimate.rate + self.shift
        low = rate - hypot(estimate.rate - estimate.low, self.below * z / Z95)
        high = rate + hypot(estimate.high - estimate.rate, self.above * z / Z95)
        return Estimate(*(min(1.0, max(floor, value)) for value in (rate, low, high)))


class Sensitivity(NamedTuple):
    """How much of the truth shows in a judge's verdicts, by labels from elsewhere."""

    to_failures: Estimate
    """The share of true failures that it fails."""
    to_change: Estimate
    """The share of a change in the true rate that shows in its own: TPR + TNR − 1, or Youden's J."""

    @classmethod
    def of(cls, judges: Sequence[tuple[Estimate, Estimate]]) -> "Sensitivity":
        """Of a trace that must pass several questions, each with its TPR and TNR. The fault may lie in any."""
        changes = []
        for place, (tpr, tnr) in enumerate(judges):
            # A trace that another question wrongly fails shows no change.
            visible = prod(other.rate for n, (other, _) in enumerate(judges) if n != place)
            rate = tpr.rate + tnr.rate - 1
            low = rate - hypot(tpr.rate - tpr.low, tnr.rate - tnr.low)
            changes.append(Estimate(visible * rate, visible * low, visible))
        return cls(min((tnr for _, tnr in judges), key=lambda tnr: tnr.low), min(changes, key=lambda j: j.low))


def lowest_ratio(seen: Estimate, share: Estimate, z: float = Z95) -> float:
    """The lower bound of a loss of which only `share` is seen (Fieller, 1954). It is never above `seen.low`.

    That is the least x with (seen − x × share)² = margin of seen² + (x × margin of share)².
    """
    margin, share_margin = seen.rate - seen.low, (share.rate - share.low) * z / Z95
    if share_margin >= share.rate:
        return -1.0
    square = share.rate**2 - share_margin**2
    root = sqrt((seen.rate * share_margin) ** 2 + square * margin**2)
    return max(-1.0, min(seen.low, (seen.rate * share.rate - root) / square))


class Scores(NamedTuple):
    """How the traces that a criterion applies to fell on it, or how whole traces fell."""

    task: Codes
    passed: Floats
    """1 or 0, and NaN while the result is open."""
    corrected: Estimate | None = None
    """What labels say of the rate over exactly these traces."""
    judge: Sensitivity | None = None
    """Where no label corrects the rate, and a calibration vouches for the judge."""

    @property
    def failed(self) -> int:
        return int((self.passed == 0).sum())

    @property
    def open(self) -> int:
        return int(np.isnan(self.passed).sum())

    @property
    def missed(self) -> int:
        """The failures that labels show the judge to have missed, without saying in which traces."""
        if self.judge:
            return round(self.failed / self.judge.to_failures.rate) - self.failed
        expected = round(len(self.passed) * (1 - self.corrected.rate)) if self.corrected else 0
        return max(0, expected - self.failed - self.open)

    def filled(self, unknown: float) -> Floats:
        """Open results as `unknown`, unless labels already account for them."""
        return np.nan_to_num(self.passed, nan=self.corrected.rate if self.corrected else unknown)

    def correction(self) -> Correction:
        if self.corrected is None:
            return Correction()
        rate, values = self.corrected.rate, self.filled(0)
        # A judge that gives nearly everything one verdict hides part of the variation between tasks.
        hidden = Z95 * sqrt(max(0.0, rate * (1 - rate) - float(values.var())) / len(np.unique(self.task)))
        below, above = rate - self.corrected.low, self.corrected.high - rate
        return Correction(rate - float(values.mean()), hypot(below, hidden), hypot(above, hidden))

    def rate(self) -> Estimate | None:
        """The rate over decided results, or the corrected one. None where there is neither."""
        found = rates.rate(self.trials(), self.corrected.rate if self.corrected else None)
        if found is None or found.rate is None:
            return None
        if self.judge:
            failing = Estimate(found.rate - 1, found.low - 1, found.high - 1)
            return Estimate(found.rate, 1 + lowest_ratio(failing, self.judge.to_failures), found.high)
        return self.correction().applied(Estimate(found.rate, found.low, found.high), Z95, floor=0)

    def only(self, tasks: Flags) -> "Scores":
        """Of some tasks, of which labels on the whole say nothing."""
        rows = tasks[self.task]
        return Scores(self.task[rows], self.passed[rows], judge=self.judge)

    def plus(self, task: Codes, passed: Floats) -> "Scores":
        """With more trials, on which the judge is taken to err alike."""
        more = self._replace(task=np.append(self.task, task), passed=np.append(self.passed, passed))
        if not self.corrected:
            return more
        shift = float(more.filled(0).mean() - self.filled(0).mean())
        moved = np.clip(np.add([self.corrected.rate, self.corrected.low, self.corrected.high], shift), 0, 1)
        return more._replace(corrected=Estimate(*moved.tolist()))

    def trials(self) -> Counter[rates.Trials]:
        """Tasks, by how their trials fell."""
        kinds = self.passed == 1, self.passed == 0, np.isnan(self.passed)
        tasks = Counter(zip(*(np.bincount(self.task, kind).astype(int).tolist() for kind in kinds), strict=True))
        return Counter({rates.Trials(*fell): count for fell, count in tasks.items() if any(fell)})


def task_means(task: Codes, values: Floats, tasks: int) -> Floats:
    """The mean of each task's known values; NaN where it has none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(task[known], values[known], tasks) / np.bincount(task[known], minlength=tasks)


class Pairing:
    """New minus base, over the tasks that both have. Each task counts once, however many trials it had."""

    def __init__(self, base: Scores, new: Scores, tasks: int) -> None:
        def means(side: Scores, unknown: float) -> Floats:
            return task_means(side.task, side.filled(unknown), tasks)

        worst, best = means(new, 0) - means(base, 1), means(new, 1) - means(base, 0)
        shared = ~np.isnan(worst)
        self.sides, self._shared = (base, new), shared
        self.tasks = int(shared.sum())
        self.corrected = bool(base.corrected and new.corrected)
        self._extremes = [np.unique(extreme[shared], return_counts=True) for extreme in (worst, best)]
        self._traces = int(min(shared[base.task].sum(), shared[new.task].sum()))
        self.open = sum(int(np.isnan(side.filled(np.nan))[shared[side.task]].sum()) for side in self.sides)
        self._corrections = base.correction(), new.correction()
        before, after = means(base, np.nan), means(new, np.nan)
        decided = ~np.isnan(after - before)
        self._decided = [float(side[decided].mean()) for side in (before, after)] if decided.any() else []

    def rates(self) -> tuple[float, float] | tuple[None, None]:
        """Of the base and the new run, over the tasks that are decided in both."""
        if not self._decided:
            return None, None
        base, new = np.clip(np.add(self._decided, [side.shift for side in self._corrections]), 0, 1).tolist()
        return base, new

    def difference(self, z: float = Z95, growth: float = 1) -> Estimate | None:
        """None if no task is decided in both runs. `growth` imagines that many times the tasks."""
        if not self._decided:
            return None
        worst, best = (
            bounded_mean(dict(zip(values.tolist(), (counts * growth).tolist(), strict=True)), -1, 1, z)
            for values, counts in self._extremes
        )
        # Traces are whole. Without half of one toward zero, up to 5.4% of unchanged agents would seem changed.
        step = 0.5 / (self._traces * growth)
        low = worst.low - step if worst.rate > 0 else worst.low
        high = best.high + step if best.rate < 0 else best.high
        seen = min(best.rate, max(worst.rate, self._decided[1] - self._decided[0]))
        return self._allowing_for_the_judge(Estimate(seen, low, high), z)

    def on_these_tasks(self) -> Estimate | None:
        """The difference as a claim about these tasks alone, where only the trials are a sample.

        This is Newcombe's interval for two rates. It errs on the wide side, since tasks that differ in difficulty
        vary less in total than tasks that do not.
        """
        if not self._decided:
            return None

        def rate(side: Scores, unknown: float) -> Estimate:
            shares = task_means(side.task, side.filled(unknown), len(self._shared))[self._shared]
            trials = np.bincount(side.task, minlength=len(self._shared))[self._shared]
            return plain_wilson(float(shares.mean()), self.tasks**2 / float((1 / trials).sum()))

        base, new = self.sides
        low, high = newcombe(rate(base, 1), rate(new, 0)).low, newcombe(rate(base, 0), rate(new, 1)).high
        seen = min(high, max(low, self._decided[1] - self._decided[0]))
        return self._allowing_for_the_judge(Estimate(seen, low, high), Z95)

    def _allowing_for_the_judge(self, seen: Estimate, z: float) -> Estimate:
        if judge := self.sides[1].judge:
            seen = Estimate(seen.rate, lowest_ratio(seen, judge.to_change, z), seen.high)
        base, new = self._corrections
        return new.minus(base).applied(seen, z, floor=-1)


def newcombe(base: Estimate, new: Estimate) -> Estimate:
    """The difference of two independent rates."""
    change = new.rate - base.rate
    below, above = hypot(new.rate - new.low, base.high - base.rate), hypot(new.high - new.rate, base.rate - base.low)
    return Estimate(change, change - below, change + above)


def cautious(pairings: Sequence[Pairing], z: float, growth: float = 1) -> Estimate | None:
    """The first pairing's difference, with the lowest bound of any: the rest can doubt a gain, not hide a drop."""
    found = [difference for pairing in pairings if (difference := pairing.difference(z, growth))]
    return Estimate(found[0].rate, min(d.low for d in found), found[0].high) if found else None


def more_tasks(pairings: Sequence[Pairing], enough: Callable[[Estimate], bool]) -> int | None:
    """How many more tasks like these give a 4 in 5 chance of an interval that is `enough`; None if none would."""
    tasks = pairings[0].tasks

    def suffice(more: int) -> bool:
        difference = cautious(pairings, Z95 + _POWER, growth=1 + more / tasks)
        return difference is not None and enough(difference)

    if not tasks or not suffice(MOST_TASKS):
        return None
    return bisect_left(range(MOST_TASKS), True, key=suffice)


def mean(values: Floats) -> float | None:
    """Of the known values."""
    return None if np.isnan(values).all() else float(np.nanmean(values))
