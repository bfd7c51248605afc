"""How well stated chances of passing match the labels."""

import numpy as np

from judgekit.metrics.sample import Floats
from judgekit.model.calibration import Bin, ConfidenceScores

BINS = 10


def reliability(chance: Floats, truth: Floats, weight: Floats) -> ConfidenceScores | None:
    """Brier score, expected calibration error and bins, over the cases that have both a chance and a truth."""
    known = ~np.isnan(chance + truth)
    if not known.any():
        return None
    chance, truth, weight = chance[known], truth[known], weight[known] / weight[known].sum()
    # Stated confidences lie on the edges of bins, where rounding error must not decide.
    place = np.minimum(np.round(chance * BINS, 9).astype(int), BINS - 1)
    bins, ece = [], 0.0
    for number in np.unique(place).tolist():
        inside = place == number
        predicted, observed = (float(np.average(x[inside], weights=weight[inside])) for x in (chance, truth))
        bins.append(Bin(number / BINS, (number + 1) / BINS, int(inside.sum()), predicted, observed))
        ece += float(weight[inside].sum()) * abs(predicted - observed)
    return ConfidenceScores(float(weight @ (chance - truth) ** 2), ece, bins)
