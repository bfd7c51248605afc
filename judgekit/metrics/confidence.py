"""The chance that a person would say pass, learnt from every signal in the votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from judgekit.metrics.sample import Codes, Flags, Floats, Sample
from judgekit.metrics.table import CaseTable
from judgekit.model.features import Stage, allowed, signals

FOLDS = 10


@dataclass(frozen=True)
class FittedStage:
    """A fitted stage, and what it says of each case."""

    stage: Stage
    chance: Floats
    held_out: Floats
    """From a fit that saw no label of the case's task."""
    fold: Codes
    allowed: Flags
    """Two rows: whether the case may be accepted as a pass, and whether as a fail."""
    judged: int
    """How many of the cases were put to a judge."""


def folds(task: Codes, training: Flags) -> Codes:
    """Whole tasks, dealt so that each fold has a like share of the labelled ones."""
    labelled = np.bincount(task, training) > 0
    shuffled = np.random.default_rng(0).permutation(len(labelled))
    place = np.argsort(shuffled[np.argsort(labelled[shuffled], kind="stable")])
    return (place % FOLDS)[task]


def fit_model(
    table: CaseTable, truth: Floats, sample: Sample, judges: Sequence[str], votes: int, last: bool
) -> FittedStage:
    """Fit on the cases whose `truth` is not NaN. Any stage but the last sees only the first `votes` votes."""
    patterns: dict[tuple[object, ...], int] = {}
    found: list[dict[str, float]] = []
    sides, rows = [], []
    for case in table.cases:
        seen = (case.votes, case.doubts) if last else (case.votes[:votes], ())
        rows.append(patterns.setdefault(seen, len(patterns)))
        if len(patterns) > len(found):
            found.append(signals(*seen))
            sides.append(allowed(seen[0], judges, table.passing))
    names = sorted({name for pattern in found for name in pattern}) or ["none"]
    features = np.array([[pattern.get(name, 0.0) for name in names] for pattern in found])[rows]

    training = ~np.isnan(truth)
    fold, held_out = folds(sample.task, training), np.empty(len(rows))
    for number in np.unique(fold):
        others = training & (fold != number)
        intercept, weights = _logistic(features[others], truth[others], sample.weight[others])
        held_out[fold == number] = expit(intercept + features[fold == number] @ weights)
    intercept, weights = _logistic(features[training], truth[training], sample.weight[training])
    stage = Stage(votes, intercept, dict(zip(names, weights.tolist(), strict=True)))
    chance = expit(intercept + features @ weights)
    judged = sum(bool(case.votes) for case in table.cases)
    return FittedStage(stage, chance, held_out, fold, np.array(sides)[rows].T, judged)


@config_context(assume_finite=True, skip_parameter_validation=True)  # type: ignore[untyped-decorator]
def _logistic(features: Floats, truth: Floats, weight: Floats) -> tuple[float, Floats]:
    # Half an imagined pass and half a failure keep the fit finite when every label is the same.
    fitted = LogisticRegression(solver="newton-cholesky").fit(
        np.vstack([features, np.zeros((2, features.shape[1]))]),
        np.append(truth, [0, 1]),
        np.append(weight * len(weight) / max(weight.sum(), 1), [0.5, 0.5]),
    )
    return float(fitted.intercept_[0]), fitted.coef_[0]
