"""Fitting a criterion's routing, and testing one from another run. Importing this loads scikit-learn."""

from itertools import compress

import numpy as np
from threadpoolctl import ThreadpoolController

from judgekit.metrics.confidence import fit_model
from judgekit.metrics.reliability import reliability
from judgekit.metrics.sample import Floats, Sample
from judgekit.metrics.table import CaseTable
from judgekit.metrics.thresholds import find_routing, mistakes
from judgekit.model.calibration import Bounds, CriterionCalibration
from judgekit.stats import wilson

MOST_STAGES = 6
"""A larger panel gets no cascade: each stage is a fit of its own."""


# The fits are tiny, so threads would only wait for each other.
@ThreadpoolController().wrap(limits=1)  # type: ignore[untyped-decorator]
def fit_routing(
    record: CriterionCalibration, table: CaseTable, judges: list[str], truth: Floats, sample: Sample, bounds: Bounds
) -> Floats:
    """Fill in the confidence model and its thresholds, and return its out-of-fold predictions."""
    lengths = {len(case.votes) for case in table.cases if case.votes}
    full = fit_model(table, truth, sample, judges, min(lengths), last=True)
    voted = np.array([any(vote.answer for vote in case.votes) for case in table.cases])
    record.reliability = reliability(np.where(voted, full.held_out, np.nan), truth, sample.weight)
    record.routing = find_routing([full], judges, truth, sample, bounds)
    if record.certified and len(lengths) == 1 and 1 < full.stage.votes <= MOST_STAGES:
        early = [fit_model(table, truth, sample, judges, n, last=False) for n in range(1, full.stage.votes)]
        cascade = find_routing([*early, full], judges, truth, sample, bounds)
        record.cascade = cascade if cascade.certified else None
    return full.held_out


def refutes(table: CaseTable, other: CriterionCalibration, bounds: Bounds) -> bool:
    """Whether these labels show that another run's threshold breaks a bound here."""
    usable = np.array([case.yardstick in (0, 1) and case.vouches for case in table.cases])
    if not usable.any():
        return False
    cases, labels = list(compress(table.cases, usable)), Sample.of(table.cases)[usable]
    routes = [other.route(case.votes, case.doubts) or (0.5, False) for case in cases]
    chance, accepted = np.array(routes).reshape(-1, 2).T
    shares = mistakes(accepted > 0, chance, np.array([case.yardstick == 0 for case in cases]), labels)
    estimates = (wilson(rate * size, size) for rate, size in shares)
    return bounds.strain(*(estimate.low if estimate else 0 for estimate in estimates)) > 1
