"""A fixed suite: did these very tasks get worse? Only the trials are a sample, so both tests are exact.

With no change in the agent, a task's failures are as likely to have fallen on any of its trials, old or new.
"""

from collections import Counter
from collections.abc import Sequence
from math import comb, sqrt
from typing import NamedTuple

import numpy as np

from judgekit.decisions.estimates import Scores
from judgekit.metrics.columns import Codes, Flags

FALSE_DROP = 0.035
"""The most often that an unchanged agent's total is called a drop."""
STEADY = 0.8
"""The share of its trials that a task passes in a run of the baseline, if it is to be able to break."""
FEWEST_REPLAYS, MOST_REPLAYS = 6, 40
_FALSE_BREAK = 0.05
"""For Fisher's test times the flaky tasks. That overstates the true chance of a false break several times over."""


class Counts(NamedTuple):
    """By task, how its trials fell."""

    passed: Codes
    failed: Codes
    open: Codes

    @classmethod
    def of(cls, scores: Scores, tasks: int) -> "Counts":
        kinds = scores.passed == 1, scores.passed == 0, np.isnan(scores.passed)
        return cls(*(np.bincount(scores.task[kind], minlength=tasks) for kind in kinds))

    @property
    def trials(self) -> Codes:
        return self.passed + self.failed + self.open

    @property
    def varies(self) -> Flags:
        return (self.passed > 0) & (self.failed > 0)

    def plus(self, other: "Counts") -> "Counts":
        return Counts(self.passed + other.passed, self.failed + other.failed, self.open + other.open)

    def open_as_passed(self) -> "Counts":
        return Counts(self.passed + self.open, self.failed, 0 * self.open)

    def open_as_failed(self) -> "Counts":
        return Counts(self.passed, self.failed + self.open, 0 * self.open)


def chance_of_drop(base: Counts, new: Counts, unseen_failures: int = 0) -> float:
    """How often chance alone puts so many of the failures in the new run. Open trials are left out.

    This is a stratified permutation test, with a stratum for each task. A failure weighs more in a task that seldom
    fails, where chance explains less. `unseen_failures` are known to be in the new run, but not in which tasks.
    """
    failed, new_trials = base.failed + new.failed, new.passed + new.failed
    trials = base.passed + base.failed + new_trials
    telling = (failed > 0) & (failed < trials) & (new_trials > 0) & (new_trials < trials)
    columns = (column[telling].tolist() for column in (trials, new_trials, failed, new.failed))
    strata, observed = Counter[tuple[int, int, int]](), unseen_failures * _weight(2, 1)
    for total, in_new, failures, new_failures in zip(*columns, strict=True):
        strata[total, in_new, failures] += 1
        observed += _weight(total, failures) * new_failures
    if not strata:
        # As if each were the only failure of a task, with an even chance of falling in either run.
        return 0.5**unseen_failures

    # The distribution of a sum is the convolution of those of its terms.
    size = 1 + sum(tasks * _weight(total, failures) * failures for (total, _, failures), tasks in strata.items())
    spectrum = np.ones(size // 2 + 1, complex)
    for (total, in_new, failures), tasks in strata.items():
        chances = np.zeros(size)
        for count in range(failures + 1):
            chances[_weight(total, failures) * count] = _hypergeometric(total, in_new, failures, count)
        spectrum *= np.fft.rfft(chances) ** tasks
    return float(np.clip(np.fft.irfft(spectrum, size)[observed:].sum(), 0, 1))


def _weight(trials: int, failures: int) -> int:
    """Whole numbers keep the sum's distribution exact."""
    return round(2 * sqrt(trials / failures))


def _hypergeometric(trials: int, in_new: int, failures: int, new_failures: int) -> float:
    return comb(in_new, new_failures) * comb(trials - in_new, failures - new_failures) / comb(trials, failures)


def fisher(base_failed: int, base_trials: int, new_failed: int, new_trials: int) -> float:
    """Fisher's exact test, one-sided, that one task fails more often than it did."""
    trials, failures = base_trials + new_trials, base_failed + new_failed
    return sum(_hypergeometric(trials, new_trials, failures, count) for count in range(new_failed, failures + 1))


class Breaks(NamedTuple):
    """Tasks by number."""

    broken: list[int]
    in_doubt: dict[int, int]
    """They have stopped passing, but may be flaky. For each, the further trials that are worth playing."""
    flaky: list[int]
    """They have both passed and failed with one version of the agent."""


def find_breaks(bases: Sequence[Counts], new: Counts, replays: Counts) -> Breaks:
    """Test each task that was steady in a run of the baseline, and passed no trial of the new run.

    A flaky task can do that by chance, so the more of those the suite has, the more it takes to call one broken.
    """
    base, now = Counts(*np.sum(bases, axis=0)), new.plus(replays)
    was_steady = np.any([(one.passed + one.open >= STEADY * one.trials) & (one.trials > 0) for one in bases], axis=0)
    flaky = base.varies | now.varies
    limit = _FALSE_BREAK / max(1, int(flaky.sum())) + 1e-12
    broken, in_doubt = [], {}
    for task in np.flatnonzero(was_steady & (new.passed == 0) & (new.trials > 0)).tolist():
        before = int(base.failed[task] + base.open[task]), int(base.trials[task])
        failed, trials = int(now.failed[task]), int(now.trials[task])
        # Where repeated trials have always agreed, the agent is taken to be deterministic.
        never_varies = not flaky.any() and failed > 1 and not before[0]
        if never_varies or fisher(*before, failed, trials) <= limit:
            broken.append(task)
        elif not now.passed[task]:
            enough = (n for n in range(MOST_REPLAYS + 1) if fisher(*before, failed + n, trials + n) <= limit)
            first_round = 0 if replays.trials[task] else FEWEST_REPLAYS
            in_doubt[task] = max(first_round, next(enough, 0)) if failed == trials else 0
    return Breaks(
        broken, in_doubt, [task for task in np.flatnonzero(flaky).tolist() if task not in {*broken, *in_doubt}]
    )
