"""The working model behind a corrected rate: a ridge regression of the label on whatever was known without it."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from judgekit.metrics.columns import Codes, Flags, Floats

FREE = 0.2
"""The spread of a coefficient that the labels may set freely. An answer of ±1 that is always right has 0.5."""
_PLAIN_TO_SEE = 3.3
"""In standard errors. Chance alone gets one predictor in a thousand this far."""
_UNEXPLAINED = 0.7
"""The share of the labels' variance that a middling judge leaves, which sets how hard the prior pulls."""


class Predictor(NamedTuple):
    """One number for each trace, and what its coefficient is thought to be before any label is seen."""

    values: Floats
    """NaN where it must not be used, which then counts as the mean."""
    expected: float
    spread: float


class Design(NamedTuple):
    """Predictors as a matrix with a row for each label, less their means over the traces that were drawn from."""

    columns: Floats
    expected: Floats
    spread: Floats
    means: Floats

    @classmethod
    def of(cls, predictors: Sequence[Predictor], rows: Codes, frame: Flags) -> "Design":
        means = np.array([known_mean(one.values[frame]) for one in predictors], float)
        columns = np.array([one.values[rows] for one in predictors], float).reshape(-1, len(rows)).T
        expected, spread = np.array([(one.expected, one.spread) for one in predictors]).reshape(-1, 2).T
        return cls(np.nan_to_num(columns - means), expected, spread, means)

    def only(self, rows: Flags) -> "Design":
        return self._replace(columns=self.columns[rows])


class Regression(NamedTuple):
    intercept: float
    """The mean prediction over the traces that were drawn from, since the predictors are centred there."""
    coefficients: Floats
    error: Floats
    """Each label less its prediction."""
    residual: Floats
    """The same, enlarged by its leverage (HC2), since a fit flatters the labels that it saw."""


def regress(design: Design, labels: Floats, weight: Floats) -> Regression:
    """Fifty labels cannot weigh many predictors, so each stays near what is expected unless they plainly follow it."""
    columns, count, weight = design.columns, len(labels), weight / weight.mean()
    plain = abs(correlations(columns, labels)) * sqrt(count) > _PLAIN_TO_SEE
    variance = np.maximum(design.spread, np.where(plain, FREE, 0)) ** 2
    rate = (weight @ labels + 1) / (count + 2)
    penalty = np.append(0, _UNEXPLAINED * rate * (1 - rate) / variance)

    matrix = np.column_stack([np.ones(count), columns])
    solver = np.linalg.solve(matrix.T * weight @ matrix + np.diag(penalty), matrix.T * weight)
    fitted = solver @ (labels - columns @ design.expected)
    intercept, coefficients = float(fitted[0]), design.expected + fitted[1:]

    error = labels - intercept - columns @ coefficients
    leverage = np.einsum("ij,ji->i", matrix, solver)
    # With no predictor every leverage is 1 / count, and the residuals give the variance that Wilson's interval has.
    return Regression(intercept, coefficients, error, error * np.sqrt((1 - 1 / count) / np.maximum(1 - leverage, 0.1)))


def known_mean(values: Floats) -> float:
    """Zero if all are NaN."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0


def correlations(columns: Floats, labels: Floats) -> Floats:
    """Pearson's, of each column with the labels. Zero where either never varies."""
    columns, labels = columns - columns.mean(axis=0), labels - labels.mean()
    found: Floats = labels @ columns / np.maximum(np.linalg.norm(columns, axis=0) * np.linalg.norm(labels), 1e-9)
    return found
