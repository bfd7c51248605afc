"""The corrected rate against independent derivations, and against the truth in seeded simulations."""

from math import sqrt
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LinearRegression

from judgekit.metrics.columns import Column
from judgekit.metrics.correction import Truth, corrected_rate
from judgekit.metrics.predictors import PredictorSet
from judgekit.metrics.regression import Predictor
from judgekit.metrics.sampling import Draw
from judgekit.metrics.tally import Tally, Traits
from judgekit.model.grade import Scoring
from judgekit.model.verdict import Verdict, Vote
from judgekit.stats import plain_wilson
from tests.support.stored_runs import question


def tally_of(tasks):
    keys = np.arange(len(tasks), dtype=np.uint64)
    return Tally(keys, keys, np.array(tasks, np.uint64), Column([Traits()], np.zeros(len(tasks), np.uint8)), {})


def estimate(truth, draw, predictors=(), tally=None, skipped=(), settled=()):
    """People answer the rows of the draw, or as many from the top, but for the `skipped`; and the `settled` too."""
    if isinstance(draw, int):
        draw = Draw(np.arange(draw), len(truth), np.ones(draw))
    known = np.setdiff1d([*draw.rows, *settled], skipped)
    value, everything = np.full(len(truth), np.nan), np.ones(len(truth), bool)
    value[known] = np.array(truth)[known]
    return corrected_rate(tally or tally_of(range(len(truth))), Truth(value, everything, everything), draw, predictors)


def test_with_no_signal_it_is_wilsons_interval():
    found = estimate([n % 5 > 0 for n in range(200_000)], 50, [])
    assert (found.low, found.high) == pytest.approx(binomtest(40, 50).proportion_ci(method="wilson"), abs=1e-4)


def test_a_case_worked_by_hand():
    """The judge passes 300 of 500. People pass 27 of the 30 sampled passes, and 2 of the 20 sampled failures."""
    said = np.array([1] * 30 + [-1] * 20 + [1] * 270 + [-1] * 180)
    truth = [True] * 27 + [False] * 3 + [True] * 2 + [False] * 468
    found = estimate(truth, 50, [Predictor(said, 0, 100)])
    # The squares are 30 × 0.9 × 0.1 and 20 × 0.1 × 0.9, with leverages of 1/30 and 1/20, and half a mistake.
    variance = (1 - 50 / 500) * ((2.7 * 30 / 29 + 1.8 * 20 / 19) * 49 / 50 + 0.5) / 50**2
    size = 0.58 * 0.42 / variance
    centre = (0.58 + 1.96**2 / 2 / size) / (1 + 1.96**2 / size)
    half = 1.96 * sqrt(variance + 1.96**2 / 4 / size**2) / (1 + 1.96**2 / size)
    assert (found.rate, found.low, found.high) == pytest.approx((0.58, centre - half, centre + half), abs=1e-5)


def test_it_is_the_regression_estimator_with_its_finite_population_error():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(1000, 3))
    truth = signals @ [1, 0.5, 0] + rng.normal(size=1000) > 0
    model = LinearRegression().fit(signals[:400], truth[:400])
    margin = 1.96 * np.std(truth[:400] - model.predict(signals[:400]), ddof=4) * sqrt((1 - 0.4) / 400)
    found = estimate(truth, 400, [Predictor(column, 0, 100) for column in signals.T])
    assert found.rate == pytest.approx(model.predict(signals).mean())
    assert (found.high - found.low) / 2 == pytest.approx(margin, rel=0.02)


def test_a_judge_that_was_never_caught_out_keeps_the_rule_of_three():
    said = np.array([1, -1] * 5000)
    found = estimate(said > 0, 50, [Predictor(said, 0, 100)])
    assert (found.low, found.high) == pytest.approx((0.5 - 3 / 50, 0.5 + 3 / 50), abs=1e-3)


def test_a_gap_fails_at_the_lower_end_and_passes_at_the_upper():
    """Of 50 drawn, 35 pass, 10 fail and 5 are left blank."""
    found = estimate([n < 35 for n in range(200_000)], 50, skipped=range(45, 50))
    low, high = (binomtest(passes, 50).proportion_ci(method="wilson") for passes in (35, 40))
    assert (found.rate, found.low, found.high) == pytest.approx((35 / 45, low.low, high.high), abs=1e-4)


def test_traces_that_came_after_the_draw_may_fall_either_way():
    truth = [n % 5 > 0 for n in range(500)]
    before, after = estimate(truth[:400], 50), estimate(truth, Draw(np.arange(50), 400, np.ones(50)))
    assert (after.low, after.high) == pytest.approx((0.8 * before.low, 0.8 * before.high + 0.2))


def test_the_trials_of_a_task_that_was_labelled_whole_count_as_one():
    """Twenty tasks of eight trials that all agree, of which 14 pass."""
    task = np.arange(160_000) // 8
    draw = Draw(np.arange(160), len(task), np.ones(160), by_task=True)
    found = estimate(task < 14, draw, tally=tally_of(task))
    assert (found.low, found.high) == pytest.approx(binomtest(14, 20).proportion_ci(method="wilson"), abs=1e-3)


SIZE = 400
VOTES = {
    (first, second, level): tuple(Vote("j", order, said, level / 10) for order, said in (("ab", first), ("ba", second)))
    for first in ("yes", "no")
    for second in ("yes", "no")
    for level in range(5, 11)
}


def afternoon(rng, rate=0.7, skill=1.2, leniency=0.4, wobble=0.3, trials=1, read=50, doubtful=0, one_sided=0.0):
    """The interval, the true rate, and the width from as large a sample with no judge."""
    task = rng.permutation(SIZE) // trials
    shared = 0.9 if trials > 1 else 0
    quality, error = shared * rng.normal(size=(2, SIZE))[:, task] + sqrt(1 - shared**2) * rng.normal(size=(2, SIZE))
    truth = quality < np.quantile(quality, rate)
    score = np.where(truth, skill, -skill) + leniency + error
    if one_sided:
        score = np.where(truth | (rng.random(SIZE) < one_sided), 3, -3)
    orders = np.where(score + rng.normal(0, wobble, (2, SIZE)) > 0, "yes", "no").tolist()
    levels = np.minimum(10, 5.5 + 2 * abs(score)).astype(int).tolist()
    said = Column.of(zip(*orders, levels, strict=True)).map(lambda key: Verdict("unsure", "judge", votes=VOTES[key]))
    tally = tally_of(task)
    predictors = PredictorSet(tally, Scoring({"c": question()}), {"c": said}).of_criterion("c")
    settled = [n for n in np.argsort(abs(score)).tolist() if n >= read][:doubtful]
    alone = plain_wilson(truth[:read].mean(), read / (1 - read / SIZE))
    return estimate(truth, read, predictors.all, tally, settled=settled), truth.mean(), alone.high - alone.low


WORLDS = {
    "a fair judge": ({}, 0.72),
    "half a sample": ({"read": 25}, 0.85),
    "a larger sample": ({"read": 100}, 0.7),
    "doubtful answers too": ({"doubtful": 50}, 0.72),
    "repeated trials": ({"trials": 8}, 0.72),
    "a rate of 97%": ({"rate": 0.97}, 1),
    "a rate of 3%": ({"rate": 0.03}, 1),
    "order flips": ({"wobble": 1.5}, 0.9),
    "a judge at chance": ({"skill": 0}, 1.01),
    "a judge at chance and a rate of 97%": ({"skill": 0, "rate": 0.97}, 1.03),
    "a judge that is only ever lenient": ({"one_sided": 0.25}, 0.7),
}


@pytest.mark.parametrize("world", WORLDS)
def test_it_covers_and_is_no_wider_than_it_need_be(world):
    rng, (settings, widest) = np.random.default_rng(1), WORLDS[world]
    draws = [afternoon(rng, **settings) for _ in range(800)]
    assert 0.93 <= fmean(found.low <= rate <= found.high for found, rate, _ in draws) < 0.995
    assert fmean(found.high - found.low for found, _, _ in draws) <= widest * fmean(alone for _, _, alone in draws)
    assert abs(fmean(found.rate - rate for found, rate, _ in draws)) < 0.006


def test_a_sample_with_unequal_chances_covers_too():
    """As format version 1 drew them: half of the judge's doubts, and 25 of the rest."""
    rng, covered = np.random.default_rng(2), []
    for _ in range(800):
        truth, doubted = rng.random(SIZE) < 0.7, np.arange(SIZE) < 80
        said = np.where(truth ^ (rng.random(SIZE) < np.where(doubted, 0.4, 0.1)), 1, -1)
        draw = Draw(np.arange(40, 105), SIZE, np.where(doubted[40:105], 80 / 40, 320 / 25))
        found = estimate(truth, draw, [Predictor(said, 0.2, 0.2)])
        covered.append(found.low <= truth.mean() <= found.high)
    assert 0.93 <= fmean(covered) < 0.99


def test_an_interval_a_fifth_narrower_would_not_cover():
    rng = np.random.default_rng(1)
    draws = [afternoon(rng) for _ in range(800)]
    assert fmean(0.8 * (e.low - e.rate) <= rate - e.rate <= 0.8 * (e.high - e.rate) for e, rate, _ in draws) < 0.93
