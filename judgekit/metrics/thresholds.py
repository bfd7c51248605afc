"""The lowest confidence at which verdicts may be accepted, by fixed-sequence testing (Learn then Test)."""

from collections.abc import Sequence
from itertools import product, takewhile
from typing import NamedTuple

import numpy as np

from judgekit.metrics.cases import CaseTable, WeightedShare, Weights
from judgekit.metrics.columns import Codes, Flags, Floats
from judgekit.model import features
from judgekit.model.calibration import Bounds, CriterionCalibration, Point, Routing
from judgekit.stats import wilson

CANDIDATES = 40
ASSURANCE = 0.9
CLEARLY = 0.975
"""The assurance of the harder test, which lets the sequence of tests start at a lower threshold."""


class FittedStage(NamedTuple):
    """A fitted stage, and what it says of each case."""

    stage: features.Stage
    chance: Floats
    held_out: Floats
    """From a fit that saw no label of the case's task."""
    fold: Codes
    allowed: Flags
    """Two rows: whether the case may be accepted as a pass, and whether as a fail."""
    judged: int
    """How many of the cases were put to a judge."""


class StageCalls(NamedTuple):
    """What each stage (a row) would do with each case (a column)."""

    chance: Floats
    confidence: Floats

    @classmethod
    def of(cls, chances: list[Floats], models: Sequence[FittedStage]) -> "StageCalls":
        chance = np.array(chances)
        may_pass, may_fail = np.stack([model.allowed for model in models], axis=1)
        return cls(chance, features.confidence(chance, may_pass, may_fail))

    def on_scale_of(self, fitted: "StageCalls", fold: Codes) -> "StageCalls":
        """Keep each fold's own calls and ranking, but give it the confidences that the saved fit has in that fold.

        Otherwise a threshold that falls among equal confidences would take only the folds whose fit is the most
        confident, which are those that kept the most mistakes out of their training.
        """
        confidence = np.empty_like(self.confidence)
        for stage, number in product(range(len(confidence)), np.unique(fold)):
            rows = stage, fold == number
            own = self.confidence[rows]
            first, beyond = (np.searchsorted(np.sort(own), own, side) for side in ("left", "right"))
            confidence[rows] = np.sort(fitted.confidence[rows])[(first + beyond - 1) // 2]
        return StageCalls(self.chance, confidence * (self.confidence > 0))

    def only(self, rows: Flags) -> "StageCalls":
        return StageCalls(self.chance[:, rows], self.confidence[:, rows])

    def at(self, threshold: float) -> tuple[Flags, Floats, Codes]:
        """Whether each case is accepted, its chance of passing when asking stops, and the stage at which it does."""
        enough = self.confidence >= threshold
        accepted = enough.sum(axis=0) > 0
        stage = np.where(accepted, enough.argmax(axis=0), len(enough) - 1)
        return accepted, self.chance[stage, np.arange(len(stage))], stage


def find_routing(models: Sequence[FittedStage], judges: list[str], table: CaseTable, bounds: Bounds) -> Routing:
    """Certify one threshold for all the stages, so that the bounds hold over everything that any of them accepts."""
    routing = Routing([model.stage for model in models], judges)
    fitted = StageCalls.of([model.chance for model in models], models)
    rows = ~np.isnan(table.vouching) | table.gap
    out_of_fold = StageCalls.of([model.held_out for model in models], models)
    held_out = out_of_fold.on_scale_of(fitted, models[0].fold).only(rows)
    labels, truth = table.weights[rows], table.vouching[rows]
    promised, clear, judged = [], 0, models[-1].judged
    for number, threshold in enumerate(_candidates(fitted.confidence)):
        taken, predicted, _ = held_out.at(threshold)
        # On a row that people passed over, the call may be wrong whichever it is.
        failed = np.where(np.isnan(truth), predicted >= 0.5, truth == 0)
        error, missed = mistakes(taken, predicted, failed, labels)
        accepted, chance, _ = fitted.at(threshold)
        error_bound, missed_bound = upper_bound(error), upper_bound(missed)
        point = Point(threshold, float(accepted.sum() / judged), error.rate, error_bound, missed.rate, missed_bound)
        routing.tradeoff.append(point)
        if bounds.strain(upper_bound(error, CLEARLY), upper_bound(missed, CLEARLY)) <= 1:
            clear = number
        expected_error = WeightedShare(float(np.minimum(chance, 1 - chance)[accepted].mean()), error.size)
        expected_missed = WeightedShare(
            float((1 - chance) @ (accepted & (chance >= 0.5)) / (1 - chance).sum()), missed.size
        )
        promised.append(bounds.strain(upper_bound(expected_error), upper_bound(expected_missed)))
    if not promised:
        return routing
    # Strict thresholds accept so few labels that one mistake would end the sequence. It starts where the model
    # expects the tightest bound, or past any threshold that passes a much harder test.
    sequence = routing.tradeoff[max(clear, int(np.argmin(promised))) :]
    passed = list(takewhile(lambda point: bounds.strain(point.error_bound, point.missed_bound) <= 1, sequence))
    if passed:
        routing.certified = passed[-1]
        _, _, stopped = fitted.at(passed[-1].threshold)
        routing.asked = [float((stopped >= stage).mean()) for stage in range(len(models))]
    else:
        routing.supportable = sequence[0]
    return routing


def upper_bound(share: WeightedShare, assurance: float = ASSURANCE) -> float:
    """The most that the true share can be (Clopper-Pearson)."""
    if share.rate >= 1 or not share.size:
        return 1.0
    from scipy.special import betaincinv

    return float(betaincinv(share.rate * share.size + 1, (1 - share.rate) * share.size, assurance))


def _candidates(confidence: Floats) -> list[float]:
    """Descending thresholds, each midway between two confidences, that accept even steps of the verdicts."""
    confidence = confidence.round(9)
    levels = np.unique(confidence[confidence > 0])
    below = np.append(0.5, (levels[1:] + levels[:-1]) / 2)
    # Steps of all that is accepted, and of what the first stage accepts.
    steps = [
        np.quantile(own[own > 0], np.arange(CANDIDATES) / CANDIDATES, method="lower")
        for own in (confidence.max(axis=0), confidence[0])
        if own.any()
    ]
    return [float(threshold) for threshold in np.unique(below[np.searchsorted(levels, np.ravel(steps))])[::-1]]


def mistakes(accepted: Flags, chance: Floats, failed: Flags, labels: Weights) -> tuple[WeightedShare, WeightedShare]:
    """The error among the accepted, and the share of true failures accepted as passes."""
    passed = chance >= 0.5
    return labels.share(passed == failed, accepted), labels.share(accepted & passed, failed)


def refutes(table: CaseTable, other: CriterionCalibration, bounds: Bounds) -> bool:
    """Whether these labels show that another run's threshold breaks a bound here."""
    rows = np.flatnonzero(~np.isnan(table.vouching))
    if not len(rows):
        return False
    routes = [other.route(table.cases[row].votes, table.cases[row].doubts) or (0.5, False) for row in rows]
    chance, accepted = np.array(routes).T
    shares = mistakes(accepted > 0, chance, table.truth[rows] == 0, table.weights[rows])
    estimates = (wilson(rate * size, size) for rate, size in shares)
    return bounds.strain(*(estimate.low if estimate else 0 for estimate in estimates)) > 1
