from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binomtest

from judgekit.decisions.estimates import Pairing, Scores, more_tasks
from judgekit.stats import Estimate, wilson
from tests.support.known_agents import World


def single(values, corrected=None):
    return Scores(np.arange(len(values)), np.array(values, float), corrected)


def test_one_trial_of_each_task_gives_wilsons_interval():
    rate, expected = single([1] * 30 + [0] * 20).rate(), wilson(30, 50)
    assert (rate.rate, rate.low, rate.high) == pytest.approx((0.6, expected.low, expected.high))


def test_open_results_stretch_the_interval_both_ways():
    rate = single([1] * 30 + [0] * 10 + [np.nan] * 10).rate()
    assert (rate.rate, rate.low, rate.high) == pytest.approx((0.75, wilson(30, 50).low, wilson(40, 50).high))
    assert single([np.nan] * 3).rate() is None


def test_a_corrected_rate_adds_the_variance_of_tasks_to_that_of_labels():
    rate = single([1, 0] * 500, Estimate(0.5, 0.46, 0.54)).rate()
    assert rate.high - rate.rate == pytest.approx((0.04**2 + 1.96**2 * 0.25 / 1000) ** 0.5, rel=0.01)


def test_a_judge_that_passes_everything_does_not_hide_the_variance_of_tasks():
    rate = single([1] * 400, Estimate(0.5, 0.499, 0.501)).rate()
    assert (rate.low, rate.high) == pytest.approx((0.451, 0.549), abs=0.002)


@pytest.mark.parametrize(("tasks", "trials", "rate"), [(5, 10, 0.5), (12, 1, 0.5), (50, 2, 0.4), (200, 4, 0.95)])
def test_no_change_is_called_a_change_at_most_as_often_as_stated(tasks, trials, rate):
    random, alarms = np.random.default_rng(tasks), []
    for _ in range(1000):
        world = World(random, tasks, rate, unsure=0)  # open verdicts would only widen the interval
        runs = [Scores(task, said) for task, _, said in (world.trials(trials) for _ in range(2))]
        difference = Pairing(*runs, tasks).difference()
        alarms.append(not difference.low <= 0 <= difference.high)
    assert binomtest(sum(alarms), len(alarms), 0.05, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize(("tasks", "broken"), [(10, 0.2), (40, 0.08), (100, 0.05)])
def test_a_drop_that_a_small_suite_can_miss_is_still_covered(tasks, broken):
    random, base = np.random.default_rng(0), single([1] * tasks)
    found = [Pairing(base, single(random.random(tasks) > broken), tasks).difference() for _ in range(300)]
    assert fmean(difference.low <= -broken for difference in found) >= 0.96


def test_the_number_of_further_tasks_gives_the_stated_power():
    changes = np.array([[1, 0]] * 9 + [[0, 1]] * 5 + [[1, 1]] * 26)
    total = 40 + more_tasks([Pairing(*map(single, changes.T), 40)], lambda difference: difference.high < 0)
    random = np.random.default_rng(0)
    samples = (random.choice(changes, total).T for _ in range(300))
    assert 0.74 < fmean(Pairing(*map(single, sample), total).difference().high < 0 for sample in samples) < 0.9
