"""The corrected interval against the textbook's difference estimator, and against the truth."""

from math import sqrt
from statistics import variance

import numpy as np
import pytest

from judgekit.calibration.rates import corrected_rate
from judgekit.calibration.sample import Sample
from judgekit.calibration.table import Case

SIZE = 600


def population(rng, passing, errs):
    truth = rng.random(SIZE) < passing
    return truth, 1.0 * (truth ^ (rng.random(SIZE) < errs))


def estimate(truth, predicted, labelled):
    said = {n: "pass" if truth[n] else "fail" for n in labelled}
    cases = [Case(str(n), str(n), (), truth=said.get(n)) for n in range(SIZE)]
    return corrected_rate(cases, predicted, Sample.of(cases))


def test_it_is_the_difference_estimator_with_its_finite_population_error():
    truth, predicted = population(np.random.default_rng(0), 0.5, 0.25)
    residuals = (truth - predicted)[:300]
    margin = 1.96 * sqrt(variance(residuals.tolist()) / 300 * (1 - 300 / SIZE))
    found = estimate(truth, predicted, range(300))
    assert found.rate == pytest.approx(predicted.mean() + residuals.mean())
    assert margin <= found.rate - found.low <= 1.06 * margin
    assert margin <= found.high - found.rate <= 1.06 * margin


@pytest.mark.parametrize(("passing", "errs"), [(0.5, 0.3), (0.85, 0.15)])
def test_it_covers_95_times_in_100_and_not_many_more(passing, errs):
    rng = np.random.default_rng(1)
    truth, predicted = population(rng, passing, errs)
    found = [estimate(truth, predicted, rng.choice(SIZE, 100, replace=False).tolist()) for _ in range(1000)]
    assert 935 <= sum(one.low <= truth.mean() <= one.high for one in found) <= 985
