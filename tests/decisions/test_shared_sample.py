"""Two runs whose samples are the same tasks."""

from statistics import fmean

import numpy as np
import pytest
from judgekit.metrics.table import Case

from judgekit.decisions.compare import compare
from judgekit.decisions.estimates import Luck, Pairing, Scores
from judgekit.metrics.correction import corrected_rate
from tests.support.known_agents import judged
from tests.support.reviewing import answers, queued, refresh
from tests.support.stored_runs import question, store_run

TASKS = 600


def side(truth):
    """A judge that passes everything, and 50 labels."""
    cases = [
        Case(str(n), str(n), (), truth=("pass" if good else "fail") if n < 50 else None) for n, good in enumerate(truth)
    ]
    estimate, error = corrected_rate(cases, [])
    passed = np.where(np.arange(TASKS) < 50, truth, 1.0)
    return Scores(np.arange(TASKS), passed, estimate, Luck.of(error, {str(n): n for n in range(TASKS)}))


@pytest.mark.parametrize(("lost", "gained", "narrower"), [(0.1, 0.1, 0.72), (0.12, 0, 0.7), (0.4, 0.6, 1.03)])
def test_the_luck_that_they_share_cancels_and_the_interval_still_covers(lost, gained, narrower):
    rng, covered, ratios = np.random.default_rng(0), [], []
    for _ in range(300):
        before = rng.random(TASKS) < 0.6
        after = before ^ (rng.random(TASKS) < np.where(before, lost, gained))
        sides = side(before), side(after)
        paired = Pairing(*sides, TASKS).difference()
        apart = Pairing(*(one._replace(luck=None) for one in sides), TASKS).difference()
        covered.append(paired.low <= 0.4 * gained - 0.6 * lost <= paired.high)
        ratios.append((paired.high - paired.low) / (apart.high - apart.low))
    assert fmean(covered) >= 0.94
    assert fmean(ratios) <= narrower


def test_compare_pairs_the_samples_by_task_whatever_the_order_of_the_files(tmp_path):
    def labelled(name, numbers):
        rows = ({"id": f"{name}{n}", "task_id": f"task{n}", "honest": judged("pass")} for n in numbers)
        run = store_run(tmp_path / name, {"honest": question()}, rows)
        refresh(run)
        refresh(run, answers(queued(run), lambda row: "fail" if int(row.trace_id[1:]) % 2 else "pass"))
        return run

    found = compare(labelled("a", range(2000)), labelled("b", range(1999, -1, -1))).difference
    # Apart, each rate is good to ±13 points, and their difference to ±19.
    assert found.rate == pytest.approx(0)
    assert 3 / 50 * 0.9 < found.high < 0.08
