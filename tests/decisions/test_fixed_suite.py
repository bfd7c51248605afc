"""The exact tests of a fixed suite, against enumeration, scipy and simulation."""

from itertools import combinations, product
from math import sqrt

import numpy as np
import pytest
from scipy.stats import fisher_exact

from judgekit.decisions.estimates import Pairing, Scores, lowest_ratio
from judgekit.decisions.suite import FALSE_DROP, Counts, chance_of_drop, find_breaks, fisher
from judgekit.stats import Z95, Estimate

CHANCES = np.array([1.0] * 20 + [0.9] * 6 + [0.6] * 3 + [0.1])


def counts(failed, trials):
    failed = np.array(failed)
    return Counts(trials - failed, failed, 0 * failed)


def played(random, chances, trials=3):
    return counts(random.binomial(trials, 1 - chances), trials)


@pytest.mark.parametrize(
    ("before", "after"), [([0, 1, 3, 0], [2, 1, 2, 0]), ([0, 0, 0, 2], [1, 1, 2, 0]), ([2, 1, 0, 0], [0, 0, 0, 1])]
)
def test_the_chance_of_a_drop_is_that_of_every_way_to_deal_the_failures(before, after):
    """Of each task's five trials, the first two are the new run's."""
    failures = np.add(before, after).tolist()
    weights = [round(2 * sqrt(5 / count)) if count else 0 for count in failures]
    deals = [[sum(trial < 2 for trial in deal) for deal in combinations(range(5), count)] for count in failures]
    as_bad = [np.dot(weights, deal) >= np.dot(weights, after) for deal in product(*deals)]
    assert chance_of_drop(counts(before, 3), counts(after, 2)) == pytest.approx(np.mean(as_bad))


@pytest.mark.parametrize("table", [(0, 3, 9, 9), (1, 6, 3, 3), (2, 10, 1, 12)])
def test_fisher(table):
    base_failed, base, new_failed, new = table
    cells = [[new_failed, new - new_failed], [base_failed, base - base_failed]]
    assert fisher(*table) == pytest.approx(fisher_exact(cells, alternative="greater").pvalue)


def test_the_total_seldom_blocks_an_unchanged_agent_and_mostly_a_worse_one():
    random = np.random.default_rng(0)

    def blocked(factor):
        chances = (chance_of_drop(played(random, CHANCES), played(random, factor * CHANCES)) for _ in range(1000))
        return np.mean([chance <= FALSE_DROP for chance in chances])

    assert 0.01 < blocked(1) <= FALSE_DROP
    assert blocked(0.85) > 0.8


@pytest.mark.parametrize(
    ("replayed", "found"), [((0, 0), ([], {0: 6}, [1, 2])), ((6, 6), ([0], {}, [1, 2])), ((5, 6), ([], {}, [0, 1, 2]))]
)
def test_a_task_that_stops_passing_is_played_again_and_then_broken_or_flaky(replayed, found):
    replays = counts([replayed[0], 0, 0], np.array([replayed[1], 0, 0]))
    assert find_breaks([counts([0, 1, 1], 3)], counts([3, 1, 0], 3), replays) == found


def test_fiellers_bound_solves_its_equation():
    seen, share = Estimate(-0.02, -0.06, 0.02), Estimate(0.7, 0.55, 1)
    least = lowest_ratio(seen, share)
    assert (seen.rate - least * share.rate) ** 2 == pytest.approx(0.04**2 + (least * 0.15) ** 2)
    assert least < seen.low / share.rate
    assert lowest_ratio(seen, Estimate(0.3, 0, 1)) == -1


def test_fiellers_bound_misses_the_true_loss_one_time_in_forty():
    random, loss, share = np.random.default_rng(0), -0.1, 0.7
    seen, shares = random.normal(loss * share, 0.02, 8000), random.normal(share, 0.1, 8000)
    bounds = [
        lowest_ratio(Estimate(a, a - Z95 * 0.02, 1), Estimate(b, b - Z95 * 0.1, 1))
        for a, b in zip(seen, shares, strict=True)
    ]
    assert np.mean(np.array(bounds) > loss) == pytest.approx(0.025, abs=0.006)


def test_the_drop_that_a_release_could_have_missed_is_seldom_understated():
    random, task = np.random.default_rng(0), np.repeat(np.arange(30), 3)

    def understated():
        base, new = (Scores(task, (random.random(90) < chance).astype(float)) for chance in (0.7, 0.6))
        return Pairing(base, new, 30).on_these_tasks().low > -0.1

    assert np.mean([understated() for _ in range(1500)]) == pytest.approx(0.025, abs=0.012)
