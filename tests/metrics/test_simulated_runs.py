"""A few draws of each hard case, through the queue. test_coverage.py makes enough draws to measure coverage."""

from statistics import fmean

import pytest

from tests.support.reviewing import answers, queued
from tests.support.simulated_runs import HARD_CASES, Simulation, World


@pytest.mark.parametrize("case", HARD_CASES)
def test_intervals_cover_and_bounds_hold(tmp_path, case):
    world, label = HARD_CASES[case]
    covered, broken = [], []
    for seed in range(10, 15):
        simulation = Simulation(tmp_path / str(seed), seed, world)
        label(simulation)
        found = simulation.calibration
        rates = [(found.criteria["honest"].corrected, simulation.true_rate())]
        rates += [(found.corrected, simulation.true_trace_rate())]
        covered.append(all(estimate.low <= truth <= estimate.high for estimate, truth in rates))
        broken.append(fmean(simulation.accepted_errors() or [0]) > 0.1)
    assert sum(covered) >= 3
    assert sum(broken) <= 1


def test_doubtful_answers_are_not_pooled_as_if_random(tmp_path):
    simulation = Simulation(tmp_path, 0, World(traces=2000, skill=1.8, leniency=1, errors=0.4))
    simulation.answer_queue(100)
    truth, corrected = simulation.true_rate(), simulation.calibration.corrected
    assert fmean(label.answer == "pass" for label in simulation.labels) < corrected.low - 0.15
    assert corrected.low < truth < corrected.high


@pytest.mark.parametrize("others", [None, "unsure"])
def test_marking_only_the_doubtful_failures_does_not_move_the_rate(tmp_path, others):
    simulation = Simulation(tmp_path, 0, World(200, wobble=1.5))
    simulation.answer_queue(50)
    before, rows = simulation.calibration.corrected, queued(simulation.run)
    failed = [row for row in rows if not simulation.truth[row.trace_id, row.criterion]]
    simulation.take(answers(rows if others else failed, lambda row: "fail" if row in failed else others))
    assert len(failed) > 10
    assert simulation.calibration.corrected.rate == pytest.approx(before.rate, abs=0.012)
