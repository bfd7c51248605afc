"""Pass rates corrected for the judge's errors. docs/calibration.md writes the method out.

The rate is the regression estimator of survey sampling (Särndal, Swensson and Wretman, 1992):

    rate = (Σ prediction, over all verdicts + Σ weight × (label − prediction), over the sample) / verdicts

The interval is Wilson's at the effective sample size, rate × (1 − rate) / variance, as in R's survey::svyciprop.
"""

from collections.abc import Sequence
from math import hypot
from typing import NamedTuple

import numpy as np

from judgekit.metrics.columns import Codes, Flags, Floats
from judgekit.metrics.regression import Design, Predictor, known_mean, regress
from judgekit.metrics.sampling import Draw
from judgekit.metrics.tally import Tally
from judgekit.stats import Estimate, plain_wilson, wilson

FEWEST_LABELS = 10
UNSEEN_MISTAKES = 0.5
"""Added to the variance, which would otherwise be zero for a judge that has not yet been caught out."""
RULE_OF_THREE = 3
"""A kind of mistake that n labels never met may still be in 3 of every n verdicts."""


class Truth(NamedTuple):
    """What code and people have settled, with an entry for each trace of the run."""

    value: Floats
    """From 0 to 1, or NaN where it is unknown."""
    applies: Flags
    for_people: Flags
    """Whether a person's answer is needed. A sample speaks for these alone."""

    @property
    def unknown(self) -> Flags:
        return self.applies & np.isnan(self.value)

    def bounds(self) -> Estimate | None:
        """What logic alone gives, by letting all that is unknown fall one way."""
        known, total = self.value[self.applies & ~self.unknown], int(self.applies.sum())
        if not len(known):
            return None
        passed = float(known.sum())
        return Estimate(passed / len(known), passed / total, (passed + total - len(known)) / total)


class _SampleRows(NamedTuple):
    """The rows of a sample."""

    design: Design
    applies: Flags
    weight: Floats
    units: Codes
    """What was drawn as one: a trace, or all the trials of a task."""


def corrected_rate(tally: Tally, truth: Truth, draw: Draw, predictors: Sequence[Predictor]) -> Estimate | None:
    """The share of traces that people would pass. Poor predictors widen the interval, but do not bias the rate."""
    limits = truth.bounds()
    if limits is None or not truth.unknown.any():
        return limits

    # The sample speaks for the traces that need a person, of those that the run had when it was drawn.
    spoken_for = truth.for_people & (np.arange(len(tally)) < draw.population)
    in_sample = spoken_for[draw.rows]
    rows, weight = draw.rows[in_sample], draw.weight[in_sample]
    if not (truth.applies & ~truth.unknown)[rows].any():
        return limits

    judged = spoken_for & tally.sampled
    judged[rows] = True
    units = tally.task[rows] if draw.by_task else rows
    labels = _SampleRows(
        design=Design.of(predictors, rows, judged),
        applies=truth.applies[rows],
        weight=np.maximum(weight * judged.sum() / weight.sum(), 1),
        units=np.unique(units, return_inverse=True)[1],
    )
    estimate, coefficients = _with_gaps(labels, truth.value[rows])
    estimate = _of_more(estimate, int(judged.sum()), int((spoken_for & ~judged).sum()))

    # Any other trace is settled, or may fall either way. The predictors only say where in that range to expect it.
    others = truth.applies & ~spoken_for
    unknown = others & truth.unknown
    passed = float(truth.value[others & ~unknown].sum())
    expected = np.full(int(unknown.sum()), estimate.rate)
    for predictor, mean, coefficient in zip(predictors, labels.design.means, coefficients, strict=True):
        expected += coefficient * np.nan_to_num(predictor.values[unknown] - mean)

    applying = spoken_for.sum() * np.average(labels.applies, weights=labels.weight)
    total = applying + others.sum()
    rate = (applying * estimate.rate + passed + expected.clip(0, 1).sum()) / total
    low = (applying * estimate.low + passed) / total
    high = (applying * estimate.high + passed + unknown.sum()) / total
    return Estimate(*np.clip([rate, low, high], limits.low, limits.high).tolist())


def _with_gaps(labels: _SampleRows, value: Floats) -> tuple[Estimate, Floats]:
    """A row that was drawn and has no answer fails at the lower end of the interval, and passes at the upper."""
    gap = labels.applies & np.isnan(value)
    if not gap.any():
        return _regression_estimate(labels, value)
    answered = ~gap
    filled = np.where(labels.applies, value, known_mean(value))
    fit = regress(labels.design.only(answered), filled[answered], labels.weight[answered])
    low = _regression_estimate(labels, np.where(gap, 0.0, value))[0].low
    high = _regression_estimate(labels, np.where(gap, 1.0, value))[0].high
    return Estimate(min(high, max(low, fit.intercept)), low, high), fit.coefficients


def _regression_estimate(labels: _SampleRows, value: Floats) -> tuple[Estimate, Floats]:
    """The estimate from a sample with no gap, and the coefficients of its predictors."""
    weight, applies = labels.weight, labels.applies
    total = float(weight @ applies)
    # A ratio is linearised: what does not apply is set at the mean, where it moves nothing.
    mean = float(weight[applies] @ value[applies]) / total
    fit = regress(labels.design, np.where(applies, value, mean), weight)
    rate = mean + float(weight.sum() * (fit.intercept - mean) + weight @ fit.error) / total
    rate = min(1.0, max(0.0, rate))

    def by_unit(values: Floats) -> Floats:
        return np.bincount(labels.units, values).astype(float)

    # Squared, this is weight² × (1 − 1 / weight): the finite-population correction.
    scale = np.sqrt(weight * (weight - 1)) / total
    scales = by_unit(scale * applies)
    unseen = RULE_OF_THREE * _size_biased(by_unit(weight - 1)) / total
    if not scales.any():
        return Estimate(rate, max(0.0, rate - unseen), min(1.0, rate + unseen)), fit.coefficients

    terms = by_unit(scale * fit.residual)
    variance = float(terms @ terms) + UNSEEN_MISTAKES * _size_biased(by_unit(scale) ** 2)
    # Whatever the predictors, the labels are worth at least their own number.
    alone = 1 / float(scales @ scales)
    found, widest = plain_wilson(rate, max(alone, rate * (1 - rate) / variance)), plain_wilson(rate, alone)
    low = min(found.low, max(widest.low, rate - unseen))
    high = max(found.high, min(widest.high, rate + unseen))
    return Estimate(rate, min(rate, low), max(rate, high)), fit.coefficients


def _size_biased(values: Floats) -> float:
    """The value that a verdict taken at random is most likely to be spoken for by."""
    return float(values @ values / values.sum()) if values.any() else 0.0


def _of_more(estimate: Estimate, judged: int, left_out: int) -> Estimate:
    """Widen the interval where the `judged` verdicts were drawn at random, and `left_out` others were not."""
    if not left_out:
        return estimate
    rate, size = estimate.rate, judged * (judged + left_out) / left_out
    drawn = wilson(rate * size, size) or Estimate(rate, 0, 1)
    low = rate - hypot(rate - estimate.low, rate - drawn.low)
    high = rate + hypot(estimate.high - rate, drawn.high - rate)
    return Estimate(rate, max(0.0, low), min(1.0, high))
