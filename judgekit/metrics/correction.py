"""Pass rates corrected for the judge's errors. docs/calibration.md writes the method out.

The rate is the regression estimator of survey sampling (Särndal, Swensson and Wretman, 1992):

    rate = (Σ prediction, over all verdicts + Σ weight × (label − prediction), over the sample) / verdicts

The interval is Wilson's at the effective sample size, rate × (1 − rate) / variance, as in R's survey::svyciprop.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from judgekit.metrics.regression import Signal, regress
from judgekit.metrics.sample import Codes, Flags, Floats, Sample
from judgekit.metrics.table import WORTH, Case
from judgekit.model.calibration import SamplingError
from judgekit.stats import Estimate, plain_wilson, wilson

FEWEST_LABELS = 10
MOST_UNREACHED = 0.25
"""Above this share of verdicts that no label speaks for, a corrected rate would be a guess."""
UNSEEN_MISTAKES = 0.5
"""Added to the variance, which would otherwise be zero for a judge that has not yet been caught out."""
RULE_OF_THREE = 3
"""A kind of mistake that n labels never met may still be in 3 of every n verdicts."""


class Corrected(NamedTuple):
    estimate: Estimate
    error: SamplingError

    def within(self, share: float, passed: float, undecidable: float) -> "Corrected":
        """The rate of a larger set, of which these verdicts make up `share`.

        Of that set, the share `passed` is known to pass, `undecidable` may fall either way, and the rest fails.
        """
        rate, low, high = self.estimate.rate, self.estimate.low, self.estimate.high
        rate = passed + share * rate + undecidable * rate
        whole = Estimate(rate, passed + share * low, min(1.0, passed + share * high + undecidable))
        by_task = {task: share * part for task, part in self.error.by_task.items()}
        return Corrected(whole, SamplingError(by_task, share * self.error.least))

    def of_more(self, judged: int, left_out: int) -> "Corrected":
        """Widen the interval where the `judged` verdicts were drawn at random, and `left_out` others were not."""
        if not left_out:
            return self
        rate, low, high = self.estimate.rate, self.estimate.low, self.estimate.high
        size = judged * (judged + left_out) / left_out
        drawn = wilson(rate * size, size) or Estimate(rate, 0, 1)
        low, high = rate - hypot(rate - low, rate - drawn.low), rate + hypot(high - rate, drawn.high - rate)
        return self._replace(estimate=Estimate(rate, max(0.0, low), min(1.0, high)))


def corrected_rate(
    cases: Sequence[Case], signals: Sequence[Signal], ties: bool = False, scores: bool = False
) -> Corrected | None:
    """The share of `cases` that people would pass. Poor signals widen the interval but do not bias it.

    A case that people mark `na` leaves the denominator or, with `ties`, counts as half. With `scores`, it is the
    mean of their scores that is estimated.
    """
    labelled = np.array([case.truth is not None for case in cases])
    applies = np.array([ties or case.truth != "na" for case in cases])
    if scores:
        value = np.array([case.true_score or 0.0 for case in cases])
    else:
        value = np.array([WORTH.get(case.truth, 0.5) for case in cases])
    value = np.where(applies & labelled, value, 0.0)
    if labelled.all():
        if not applies.any():
            return None
        rate = float(value[applies].mean())
        return Corrected(Estimate(rate, rate, rate), SamplingError())
    sample = Sample.drawn(cases)
    weight, drawn, unreached = sample.weight, sample.weight > 0, sample.unreached & ~labelled
    if not weight @ applies or unreached.mean() > MOST_UNREACHED:
        return None

    # A ratio is linearised: what does not apply is set at the mean, where it moves nothing.
    mean, total = weight @ value / (weight @ applies), weight @ applies + sample.unreached.sum()
    filled = np.where(applies, value, mean)
    predicted, residual = regress(signals, filled, weight)
    error = filled - predicted
    rate = mean + ((predicted - mean).sum() + weight @ error) / total
    units = np.unique(sample.units()[drawn], return_inverse=True)[1]
    scatter = _Scatter(weight[drawn], units, total)
    limits = _limits(value * drawn, applies | ~drawn, drawn)
    rate = float(np.clip(rate, *limits))
    ends = np.clip(scatter.interval(rate, residual, applies[drawn]), *limits)
    reach = abs(ends - rate)

    # Doubtful verdicts that people have settled count as they are, in place of the sample's guess at them. The
    # margins shrink with the variance that is left, so that no answer can widen them.
    settled = np.array([case.settled for case in cases]) & labelled
    rate += float(error @ (settled * np.where(drawn, 1 - weight, 1))) / total
    left = residual * ~settled[drawn]
    least = scatter.unseen * (~settled & ~drawn).sum() / (~drawn).sum()
    kept = sqrt(scatter.variance(left) / scatter.variance(residual)) if scatter.unseen else 0
    below, above = np.maximum(kept * reach, np.minimum(reach, least)).tolist()
    error_of_sample = _by_task(list(compress(cases, drawn)), scatter.shares(left), (below + above) / 2)

    floor, ceiling = limits = _limits(value, applies, labelled)
    rate = float(np.clip(rate, *limits))
    # It slides inside the limits. Cut short by one, it could grow again at the next answer.
    low = max(floor, min(rate - below, ceiling - below - above))
    high = low + below + above
    # What people could not decide may be unlike the rest, so its share of the run may fall either way.
    abstained = sum(case.abstained for case in cases)
    unknown = abstained / (abstained + drawn.sum())
    low, high = low - unknown * (low - floor), high + unknown * (ceiling - high)
    guessed = predicted[unreached].clip(0, 1)
    low, high = np.clip([low - guessed.sum() / total, high + (1 - guessed).sum() / total], *limits)
    return Corrected(
        Estimate(rate, min(rate, float(low)), max(rate, float(high))), SamplingError(error_of_sample, float(least))
    )


class _Scatter:
    """How far the sample's estimate of `total` verdicts strays, given the weights and what was drawn as one unit."""

    def __init__(self, weight: Floats, units: Codes, total: float) -> None:
        self._units = units
        # Squared, this is weight² × (1 − 1 / weight): the finite-population correction.
        self._scale = np.sqrt(weight * (weight - 1)) / total
        self._typical = _size_biased(self._by_unit(self._scale) ** 2)
        self.unseen = RULE_OF_THREE * _size_biased(self._by_unit(weight - 1)) / total

    def _by_unit(self, values: Floats) -> Floats:
        return np.bincount(self._units, values).astype(float)

    def variance(self, residual: Floats) -> float:
        terms = self._by_unit(self._scale * residual)
        return float(terms @ terms + UNSEEN_MISTAKES * self._typical)

    def shares(self, residual: Floats) -> Floats:
        """Each label's part in the error, in standard errors."""
        return self._scale * residual / (sqrt(self.variance(residual)) or 1)

    def interval(self, rate: float, residual: Floats, applies: Flags) -> tuple[float, float]:
        scales = self._by_unit(self._scale * applies)
        if not scales.any():
            return rate - self.unseen, rate + self.unseen
        # Whatever the signals, the labels are worth at least their own number.
        alone = 1 / float(scales @ scales)
        size = max(alone, rate * (1 - rate) / self.variance(residual))
        found, widest = plain_wilson(rate, size), plain_wilson(rate, alone)
        low = min(found.low, max(widest.low, rate - self.unseen))
        high = max(found.high, min(widest.high, rate + self.unseen))
        return low, high


def _size_biased(values: Floats) -> float:
    """The value that a verdict taken at random is most likely to be spoken for by."""
    return float(values @ values / values.sum()) if values.any() else 0.0


def _limits(value: Floats, applies: Flags, known: Flags) -> tuple[float, float]:
    """Logic alone bounds the rate, by letting every other verdict fall one way."""
    passed, total = float(value.sum()), int(applies.sum())
    return passed / total, (passed + int((~known).sum())) / total


def _by_task(drawn: Sequence[Case], shares: Floats, margin: float) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for case, share in zip(drawn, shares.tolist(), strict=True):
        found[case.task] += share * margin
    return {task: round(part, 7) for task, part in found.items()}
