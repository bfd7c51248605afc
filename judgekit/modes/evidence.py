"""Whether a pattern goes with failure by more than chance, among traces whose tasks may be tried several times."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

LEAST_ODDS_RATIO = 3
"""In a large run nearly everything is significant. A mode must also matter."""


class Sample(NamedTuple):
    failed: Mask
    task: NDArray[np.intp]

    def strengths(self, patterns: Mask, among: Mask) -> NDArray[np.float64]:
        """For each row, the log likelihood ratio of its 2 by 2 table. It is 0 below the least odds ratio."""
        sides = among & self.failed, among & ~self.failed
        (a, c), (b, d) = ((shown := patterns[:, side].sum(1), side.sum() - shown) for side in sides)

        def entropy(*counts: NDArray[np.int_]) -> NDArray[np.float64]:
            total = np.maximum(sum(counts), 1)
            return np.array([-count * np.log(np.maximum(count, 1) / total) for count in counts], float).sum(0)  # type: ignore[no-any-return]

        gain = entropy(a + c, b + d) - entropy(a, b) - entropy(c, d)
        return np.where((a > 1) & (a * d > LEAST_ODDS_RATIO * b * c), gain, 0.0)

    def design_effect(self, pattern: Mask, among: Mask) -> float:
        """Moulton's factor: how many trials are worth one independent trace, to this pattern."""
        task = self.task[among]
        x, y = (values[among] - values[among].mean() for values in (pattern, self.failed))
        pairs = (np.bincount(task) ** 2).sum() - len(task)
        if not (pairs and x.any() and y.any()):
            return 1.0
        alike = ((np.bincount(task, y) ** 2).sum() - y @ y) / pairs / y.var()
        return float(max(1, 1 + np.clip(alike, 0, 1) * ((np.bincount(task, x) ** 2).sum() / (x @ x) - 1)))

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
