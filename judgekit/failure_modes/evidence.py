"""Whether a pattern goes with failure by more than chance, among traces whose tasks may be tried several times."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

LEAST_ODDS_RATIO = 3
"""In a large run nearly everything is significant. A mode must also matter."""


class TrialOutcomes(NamedTuple):
    """For each trace, whether it failed and the number of its task.

    A pattern is a mask over the traces, and `among` picks those to count. They fall into a 2 by 2 table:

                        failed   did not
        shows it          a         b
        does not          c         d
    """

    failed: Mask
    task: NDArray[np.intp]

    def strengths(self, patterns: Mask, among: Mask) -> NDArray[np.float64]:
        """For each row, the log likelihood ratio of its 2 by 2 table. It is 0 below the least odds ratio."""
        failures, others = among & self.failed, among & ~self.failed
        a, b = patterns[:, failures].sum(1), patterns[:, others].sum(1)
        c, d = failures.sum() - a, others.sum() - b
        gain = _entropy(a + c, b + d) - _entropy(a, b) - _entropy(c, d)
        return np.where((a > 1) & (a * d > LEAST_ODDS_RATIO * b * c), gain, 0.0)

    def design_effect(self, pattern: Mask, among: Mask) -> float:
        """Moulton's factor: how many trials are worth one independent trace, to this pattern.

        It is 1 + r (m - 1). r is the correlation of outcomes within a task, and m is the number of trials to a task
        if they all agree on the pattern, and less as they differ.
        """
        task = self.task[among]
        x = pattern[among] - pattern[among].mean()
        y = self.failed[among] - self.failed[among].mean()
        pairs_within_tasks = (np.bincount(task) ** 2).sum() - len(task)
        if not (pairs_within_tasks and x.any() and y.any()):
            return 1.0
        r = ((np.bincount(task, y) ** 2).sum() - y @ y) / pairs_within_tasks / y.var()
        m = (np.bincount(task, x) ** 2).sum() / (x @ x)
        return float(max(1, 1 + np.clip(r, 0, 1) * (m - 1)))

    def chance(self, pattern: Mask, among: Mask) -> float:
        """Fisher's one-sided p, on counts that are divided by the design effect."""
        if not self.strengths(pattern[None], among)[0]:
            return 1.0
        from scipy.stats import hypergeom

        effect = self.design_effect(pattern, among)
        a, b, c, d = (
            round((among & shown & side).sum() / effect)
            for shown in (pattern, ~pattern)
            for side in (self.failed, ~self.failed)
        )
        return float(hypergeom.sf(a - 1, a + b + c + d, a + c, a + b)) if a else 1.0


def _entropy(*counts: NDArray[np.int_]) -> NDArray[np.float64]:
    """The sum of -n log(n / total) over the counts, to which a count of 0 adds nothing."""
    total = np.maximum(sum(counts), 1)
    terms = [-count * np.log(np.maximum(count, 1) / total) for count in counts]
    entropy: NDArray[np.float64] = np.sum(terms, axis=0)
    return entropy
