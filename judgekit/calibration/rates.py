"""Pass rates corrected for the judge's errors: predictions for every verdict, plus the labels' weighted residuals."""

from collections.abc import Sequence
from math import hypot, sqrt

import numpy as np

from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.table import WORTH, Case
from judgekit.stats import Z95, Estimate, wilson

FEWEST_LABELS = 10
MOST_UNREACHED = 0.25
"""Above this share of verdicts that no label speaks for, a corrected rate would be a guess."""

_IMAGINED = 1.5
"""For a paired difference, Agresti and Min imagine one mistake and Bonett and Price two. With 200 public labels, one
covers just under 95%."""


def corrected_rate(
    cases: Sequence[Case], predicted: Floats, sample: Sample, left_out: int = 0, ties: bool = False
) -> Estimate | None:
    """The share of `cases` that people would pass. Poor predictions widen the interval but do not bias it.

    A case that people mark `na` leaves the denominator or, with `ties`, counts as half.
    """
    labelled = sample.weight > 0
    unlabelled = int((~labelled).sum())
    if (unlabelled and labelled.sum() < FEWEST_LABELS) or sample.unreached.mean() > MOST_UNREACHED:
        return None
    applies = np.array([ties or case.truth != "na" for case in cases])
    value = np.array([WORTH.get(case.truth, 0.5) for case in cases]) * applies * labelled
    known, passed = int((applies & labelled).sum()), float(value.sum())
    if not known:
        return None
    others = np.where(labelled, sample.weight - 1, 0)
    total = known + others @ applies + sample.unreached.sum()
    rate = (passed + predicted[~labelled].sum() + others @ (value - predicted)) / total
    # Logic alone bounds the rate, by letting every unlabelled verdict fall one way.
    least, most = passed / (known + unlabelled), (passed + unlabelled) / (known + unlabelled)
    rate = float(np.clip(rate, least, most))

    residual = np.where(applies, value, rate) - predicted
    below, above = (_reach(sign * residual, sample) for sign in (-1, 1))
    low = max(least, rate - (below + predicted[sample.unreached].sum()) / total)
    high = min(most, rate + (above + (1 - predicted)[sample.unreached].sum()) / total)
    if left_out:
        # The judged verdicts are themselves a random sample of the graded set.
        size = len(cases) * (len(cases) + left_out) / left_out
        drawn = wilson(rate * size, size) or Estimate(rate, 0, 1)
        low, high = rate - hypot(rate - low, rate - drawn.low), rate + hypot(high - rate, drawn.high - rate)
    return Estimate(rate, max(0.0, float(low)), min(1.0, float(high)))


def _reach(residual: Floats, sample: Sample) -> float:
    """How far above its estimate the total of the residuals may lie, as a score interval.

    Mistakes that were never seen have no variance, so half of one is imagined, on a label of typical weight. The
    variance also grows with the distance, as it does in Wilson's interval, at a rate that the skew gives. Where
    mistakes go both ways there is no skew, and an adjusted Wald interval takes over.
    """
    speaking = sample.weight > 1
    if not speaking.any():
        return 0.0
    weight, task = sample.weight[speaking], sample.task[speaking]
    scale = np.sqrt(weight * (weight - 1))
    by_row = scale * (residual[speaking] - np.average(residual[speaking], weights=weight - 1))
    reaches = []
    # Labels may have been chosen one by one or a task at a time, so take the wider of the two.
    for terms, scales in ((by_row, scale), (np.bincount(task, by_row), np.bincount(task, scale))):
        typical = (scales**3).sum() / (scales @ scales)
        size = (scales @ scales) / typical**2
        seen = terms @ terms * size / max(size - 1, 0.5)
        variance = seen + typical**2 / 2
        growth = Z95**2 / 2 * max(0.0, ((terms**3).sum() + typical**3 / 2) / variance)
        reaches.append(growth + sqrt(growth**2 + Z95**2 * variance))
        reaches.append(Z95 * sqrt(seen + _IMAGINED * typical**2))
    return float(max(reaches))
