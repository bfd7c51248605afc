"""The lowest confidence at which verdicts may be accepted, by fixed-sequence testing (Learn then Test)."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from judgekit.calibration.confidence import Model
from judgekit.calibration.records import Bounds, Point, Routing
from judgekit.calibration.sample import Codes, Flags, Floats, Sample, Share
from judgekit.calibration.signals import OPPOSITE
from judgekit.verdict import Answer

CANDIDATES = 40


class Calls(NamedTuple):
    """What each stage (a row) would do with each case (a column). `CriterionCalibration.route` is the same rule."""

    chance: Floats
    confidence: Floats
    """Zero where no competent judge gave the likelier answer, which is then never accepted."""

    def at(self, threshold: float) -> tuple[Flags, Floats, Codes]:
        """Whether each case is accepted, its chance of passing when asking stops, and the stage at which it does."""
        enough = self.confidence >= threshold
        accepted = enough.any(axis=0)
        stage = np.where(accepted, enough.argmax(axis=0), len(enough) - 1)
        return accepted, self.chance[stage, np.arange(len(stage))], stage


def find_routing(
    models: Sequence[Model], judges: list[str], passing: Answer, truth: Floats, sample: Sample, bounds: Bounds
) -> Routing:
    """Certify one threshold for all the stages, so that the bounds hold over everything that any of them accepts."""
    routing = Routing([model.stage for model in models], judges)
    sides = (passing, OPPOSITE[passing])
    may_pass, may_fail = (np.array([[side in given for given in m.backed] for m in models]) for side in sides)
    rows = ~np.isnan(truth)
    labels, failed = sample[rows], truth[rows] == 0

    def calls(chance: Floats) -> Calls:
        return Calls(chance, np.where(chance >= 0.5, chance * may_pass, (1 - chance) * may_fail))

    fitted = calls(np.array([model.chance for model in models]))
    held_out = Calls(*(array[:, rows] for array in calls(np.array([model.held_out for model in models]))))
    promised = []
    for threshold in _candidates(fitted.confidence.max(axis=0)):
        accepted, chance, _ = fitted.at(threshold)
        error, missed = _mistakes(*held_out.at(threshold)[:2], failed, labels)
        # Folds can split a block of equal confidences that the saved fit accepts whole, so that fit is tested too.
        own_error, own_missed = _mistakes(accepted[rows], chance[rows], failed, labels)
        unknown = float((accepted & sample.unreached).sum() / accepted.sum())
        error_bound = min(1.0, max(error.bound(), own_error.bound()) + unknown)
        missed_bound = min(1.0, max(missed.bound(), own_missed.bound()) + unknown)
        point = Point(threshold, float(accepted.mean()), error.rate, error_bound, missed.rate, missed_bound)
        routing.tradeoff.append(point)
        expected_error = float(np.minimum(chance, 1 - chance)[accepted].mean())
        expected_missed = float((1 - chance)[accepted & (chance >= 0.5)].sum() / (1 - chance).sum())
        expected = Share(expected_error, min(error.size, own_error.size)), Share(expected_missed, missed.size)
        promised.append(bounds.strain(*(share.bound() for share in expected)))
    if not promised:
        return routing
    # The strictest thresholds accept too few labels to pass any test, so start where the model expects to do best.
    sequence = routing.tradeoff[int(np.argmin(promised)) :]
    passed = list(takewhile(lambda point: bounds.strain(point.error_bound, point.missed_bound) <= 1, sequence))
    if passed:
        routing.certified = passed[-1]
        stopped = fitted.at(passed[-1].threshold)[2]
        routing.asked = [float((stopped >= stage).mean()) for stage in range(len(models))]
    else:
        routing.supportable = sequence[0]
    return routing


def _candidates(confidence: Floats) -> list[float]:
    """Descending thresholds that accept even steps of the verdicts, each midway between two confidences."""
    usable = confidence[confidence > 0].round(9)
    if not len(usable):
        return []
    levels = np.unique(usable)
    below = np.append(0.5, (levels[1:] + levels[:-1]) / 2)
    steps = np.quantile(usable, np.arange(CANDIDATES) / CANDIDATES, method="lower")
    return [float(threshold) for threshold in np.unique(below[np.searchsorted(levels, steps)])[::-1]]


def _mistakes(accepted: Flags, chance: Floats, failed: Flags, labels: Sample) -> tuple[Share, Share]:
    """The error among the accepted, and the share of true failures accepted as passes."""
    passed = chance >= 0.5
    return labels.share(passed == failed, accepted), labels.share(accepted & passed, failed)
