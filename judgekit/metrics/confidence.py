"""The chance that a person would say pass, learnt from the votes. Importing this loads scikit-learn."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import expit
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from judgekit.metrics.agreement import reliability
from judgekit.metrics.cases import CaseTable
from judgekit.metrics.columns import Codes, Column, Flags, Floats
from judgekit.metrics.thresholds import FittedStage, find_routing
from judgekit.model.calibration import Bounds, CriterionCalibration
from judgekit.model.features import Stage, allowed, features
from judgekit.model.verdict import Answer, bare_votes

FOLDS = 10
_MOST_REMEMBERED_ROWS = 1000
MOST_STAGES = 6
"""A larger panel gets no cascade: each stage is a fit of its own."""


# The fits are tiny, so threads would only wait for each other.
@ThreadpoolController().wrap(limits=1)  # type: ignore[untyped-decorator]
def fit_routing(
    record: CriterionCalibration, table: CaseTable, judges: list[str], lengths: set[int], bounds: Bounds
) -> Floats:
    """Fill in the confidence model and its thresholds, and return its out-of-fold predictions.

    `lengths` are the numbers of votes that the run's verdicts have.
    """
    full = fit_stage(table, record.passing, judges, min(lengths), last=True)
    voted = np.array([any(vote.answer for vote in case.votes) for case in table.cases])
    record.reliability = reliability(np.where(voted, full.held_out, np.nan), table.vouching, table.weights.weight)
    record.routing = find_routing([full], judges, table, bounds)
    if record.certified and len(lengths) == 1 and 1 < full.stage.votes <= MOST_STAGES:
        early = [fit_stage(table, record.passing, judges, n, last=False) for n in range(1, full.stage.votes)]
        cascade = find_routing([*early, full], judges, table, bounds)
        record.cascade = cascade if cascade.certified else None
    return full.held_out


def folds(task: Codes, training: Flags) -> Codes:
    """Whole tasks, dealt so that each fold has a like share of the labelled ones."""
    labelled = np.bincount(task, training) > 0
    shuffled = np.random.default_rng(0).permutation(len(labelled))
    place = np.argsort(shuffled[np.argsort(labelled[shuffled], kind="stable")])
    return (place % FOLDS)[task]


def fit_stage(table: CaseTable, passing: Answer, judges: Sequence[str], votes: int, last: bool) -> FittedStage:
    """Fit on the labels that may vouch for the judge. Any stage but the last sees only the first `votes` votes."""
    seen = Column.of((case.votes, case.doubts) if last else (case.votes[:votes], ()) for case in table.cases)
    found = [features(bare_votes(own), doubts) for own, doubts in seen.values]
    names = sorted({name for one in found for name in one}) or ["none"]
    matrix = np.array([[one.get(name, 0.0) for name in names] for one in found])[seen.codes]
    may_accept = np.array([allowed(own, judges, passing) for own, _ in seen.values])[seen.codes].T

    truth, weight = table.vouching, table.weights.weight
    training = ~np.isnan(truth)
    fold, held_out = folds(table.weights.task, training), np.empty(len(truth))
    for number in np.unique(fold):
        others = training & (fold != number)
        intercept, weights = _logistic(matrix[others], truth[others], weight[others])
        held_out[fold == number] = expit(intercept + matrix[fold == number] @ weights)
    intercept, weights = _logistic(matrix[training], truth[training], weight[training])

    stage = Stage(votes, intercept, dict(zip(names, weights.tolist(), strict=True)))
    judged = sum(bool(case.votes) for case in table.cases)
    return FittedStage(stage, expit(intercept + matrix @ weights), held_out, fold, may_accept, judged)


def _logistic(matrix: Floats, truth: Floats, weight: Floats) -> tuple[float, Floats]:
    # Half an imagined pass and half a failure keep the fit finite when every label is the same.
    rows = np.column_stack([truth, weight * len(weight) / max(weight.sum(), 1), matrix])
    imagined = np.zeros((2, rows.shape[1]))
    imagined[:, :2] = [[0, 0.5], [1, 0.5]]
    data = np.vstack([rows, imagined])
    if len(data) > _MOST_REMEMBERED_ROWS:
        return _fit(data)
    return _remembered_fit(data.tobytes(), data.shape[1])


@lru_cache(maxsize=1024)
def _remembered_fit(data: bytes, columns: int) -> tuple[float, Floats]:
    """In the viewer, each answer changes the fits of one criterion and no other."""
    return _fit(np.frombuffer(data).reshape(-1, columns))


def _fit(data: Floats) -> tuple[float, Floats]:
    """Each row is a label, its weight and its features."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted = LogisticRegression(solver="newton-cholesky").fit(data[:, 2:], data[:, 0], data[:, 1].copy())
    return float(fitted.intercept_[0]), fitted.coef_[0]
