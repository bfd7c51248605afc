"""The working model behind a corrected rate: a ridge regression of the label on whatever was known without it."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from judgekit.metrics.sample import Floats

FREE = 0.2
"""The spread of a coefficient that the labels may set freely. An answer of ±1 that is always right has 0.5."""

_PLAIN_TO_SEE = 3.3
"""In standard errors. Chance alone gets one signal in a thousand this far."""
_UNEXPLAINED = 0.7
"""The share of the labels' variance that a middling judge leaves, which sets how hard the prior pulls."""


class Signal(NamedTuple):
    """One number for each case, and what its coefficient is thought to be before any label is seen."""

    values: Floats
    """NaN where it must not be used, which then counts as the mean."""
    expected: float
    spread: float


class Regression(NamedTuple):
    predicted: Floats
    residual: Floats
    """Of the labelled cases, enlarged by their leverage (HC2), since a fit flatters the labels that it saw."""


def regress(signals: Sequence[Signal], value: Floats, weight: Floats) -> Regression:
    """Fit `value` where `weight` is positive, and predict it everywhere.

    Fifty labels cannot weigh many signals, so each is held near what is expected of it, unless the labels plainly
    follow it.
    """
    rows = weight > 0
    labels, weight, count = value[rows], weight[rows] / weight[rows].mean(), int(rows.sum())
    columns = centred(signals, len(value))
    expected, spread = np.array([(signal.expected, signal.spread) for signal in signals]).reshape(-1, 2).T
    plain = abs(correlations(columns[rows], labels)) * sqrt(count) > _PLAIN_TO_SEE
    variance = np.maximum(spread, np.where(plain, FREE, 0)) ** 2
    rate = (weight @ labels + 1) / (count + 2)
    penalty = np.append(0, _UNEXPLAINED * rate * (1 - rate) / variance)

    design = np.column_stack([np.ones(count), columns[rows]])
    solver = np.linalg.solve(design.T * weight @ design + np.diag(penalty), design.T * weight)
    intercept, *change = solver @ (labels - columns[rows] @ expected)
    predicted = intercept + columns @ (expected + change)
    leverage = np.einsum("ij,ji->i", design, solver)
    # With no signal every leverage is 1 / count, and the residuals give the plain variance that Wilson's interval has.
    return Regression(predicted, (labels - predicted[rows]) * np.sqrt((1 - 1 / count) / np.maximum(1 - leverage, 0.1)))


def centred(signals: Sequence[Signal], cases: int) -> Floats:
    """A column for each signal, with a mean of zero."""
    columns = np.array([signal.values for signal in signals], dtype=float).reshape(-1, cases).T
    means = np.nansum(columns, axis=0) / np.maximum(1, (~np.isnan(columns)).sum(axis=0))
    found: Floats = np.nan_to_num(columns - means)
    return found


def correlations(columns: Floats, labels: Floats) -> Floats:
    """Pearson's, of each column with the labels. Zero where either never varies."""
    columns, labels = columns - columns.mean(axis=0), labels - labels.mean()
    found: Floats = labels @ columns / np.maximum(np.linalg.norm(columns, axis=0) * np.linalg.norm(labels), 1e-9)
    return found
