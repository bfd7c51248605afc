from collections import Counter
from functools import cache
from itertools import combinations
from math import sqrt
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binom, binomtest, chi2

from judgekit.stats import Z95, bounded_mean, clustered_rate, pass_at_k, pass_hat_k, wilson


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high), abs=1e-7)


@pytest.mark.parametrize(("successes", "total"), [(0, 10), (4, 10), (84, 200), (50, 50), (996, 1000)])
def test_wilson_matches_scipy(successes, total):
    assert tuple(binomtest(successes, total).proportion_ci(method="wilson")) == ends(wilson(successes, total))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_rare_counts_reach_the_exact_poisson_limit(count):
    exact = chi2.ppf(0.025, 2 * count) / 2 / 1000
    assert wilson(count, 1000).low == pytest.approx(exact, abs=2e-5)
    assert wilson(1000 - count, 1000).high == pytest.approx(1 - exact, abs=2e-5)


@pytest.mark.parametrize("total", [5, 20, 100, 500])
def test_wilson_has_no_hole_in_its_coverage_near_the_ends(total):
    counts = np.arange(total + 1)
    low, high = np.array([(e.low, e.high) for e in (wilson(count, total) for count in counts)]).T
    truths = np.geomspace(1e-4, 0.5, 300)[:, None]
    coverage = (binom.pmf(counts, total, truths) * ((low <= truths) & (truths <= high))).sum(axis=1)
    assert coverage.min() > 0.915
    assert coverage.mean() > 0.95


def test_nothing_has_no_rate():
    assert wilson(0, 0) is None
    assert clustered_rate([]) is None
    assert clustered_rate([(0, 0)]) is None


@pytest.mark.parametrize(("gained", "lost", "total"), [(0, 0, 10), (5, 0, 30), (3, 12, 50), (40, 35, 400)])
def test_paired_outcomes_give_tangos_interval(gained, lost, total):
    def score(delta):
        linear = -gained - lost + (2 * total - gained + lost) * delta
        loss = (sqrt(linear**2 + 8 * total * lost * delta * (1 - delta)) - linear) / (4 * total)
        return (gained - lost - total * delta) / sqrt(total * (2 * loss + delta * (1 - delta)))

    seen = (gained - lost) / total
    low = brentq(lambda delta: score(delta) - Z95, -0.999, seen - 1e-6)
    high = brentq(lambda delta: score(delta) + Z95, seen + 1e-6, 0.999)
    counts = +Counter({1: gained, -1: lost, 0: total - gained - lost})
    assert (low, high) == ends(bounded_mean(counts, -1, 1))


def test_many_values_give_the_normal_interval():
    values = np.random.default_rng(0).beta(4, 4, 2000)
    half = Z95 * values.std() / sqrt(len(values))
    estimate = bounded_mean(Counter(values.tolist()), 0, 1)
    assert (estimate.rate - estimate.low, estimate.high - estimate.rate) == pytest.approx((half, half), rel=0.02)


@pytest.mark.parametrize("trials", [1, 7])
@pytest.mark.parametrize("passing", [0, 1, 12, 30])
def test_trials_that_always_agree_count_once(passing, trials):
    tasks = Counter({(trials, trials): passing, (0, trials): 30 - passing})
    expected = wilson(passing, 30)
    assert (expected.low, expected.high) == ends(clustered_rate(tasks))
    assert clustered_rate(list(tasks.elements())) == clustered_rate(tasks)


@pytest.mark.parametrize("tasks", [3, 8, 40])
@pytest.mark.parametrize("sizes", [[4], [1, 2, 20]])
@pytest.mark.parametrize(("truth", "likeness"), [(0.5, 0.5), (0.9, 0.3), (0.98, 0.3), (0.03, 5)])
def test_clustered_rate_covers_the_rate_of_the_population(tasks, sizes, truth, likeness):
    random = np.random.default_rng(1)
    trials = random.choice(sizes, (400, tasks))
    passes = random.binomial(trials, random.beta(truth * likeness, (1 - truth) * likeness, trials.shape))
    estimate = cache(clustered_rate)
    samples = (tuple(sorted(zip(*rows, strict=True))) for rows in zip(passes.tolist(), trials.tolist(), strict=True))
    assert fmean(e.low <= truth <= e.high for e in map(estimate, samples)) >= 0.925


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)), min_size=1, max_size=12))
def test_an_interval_holds_its_rate_and_mirrors_that_of_failures(draws):
    tasks = [(min(passes, trials), trials) for passes, trials in draws]
    estimate = clustered_rate(tasks)
    mirror = clustered_rate([(trials - passes, trials) for passes, trials in tasks])
    assert 0 <= estimate.low <= estimate.rate <= estimate.high <= 1
    assert estimate.low < estimate.high
    assert (1 - mirror.high, 1 - mirror.low) == ends(estimate)


@given(st.lists(st.booleans(), min_size=1, max_size=7), st.integers(1, 8))
def test_reliability_matches_enumeration(outcomes, k):
    draws = list(combinations(outcomes, k))
    for chance, holds in (pass_hat_k, all), (pass_at_k, any):
        expected = pytest.approx(fmean(map(holds, draws))) if draws else None
        assert chance(sum(outcomes), len(outcomes), k) == expected
