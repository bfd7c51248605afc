"""A few draws of each hard case. benchmarks/calibration_simulation.py makes enough to measure coverage."""

from dataclasses import replace
from statistics import fmean

import pytest

from tests.support.simulated_runs import HARD_CASES, Simulation, World


@pytest.mark.parametrize("case", HARD_CASES)
def test_intervals_cover_and_bounds_hold(tmp_path, case):
    world, label = HARD_CASES[case]
    covered, broken = [], []
    for seed in range(5):
        simulation = Simulation(tmp_path / str(seed), seed, replace(world, traces=480))
        label(simulation)
        calibration = simulation.assess(max_error=0.1)
        rates = [(calibration.criteria["honest"].corrected, simulation.true_rate())]
        rates += [(calibration.corrected, simulation.true_trace_rate())] if calibration.corrected else []
        covered.append(all(estimate.low <= truth <= estimate.high for estimate, truth in rates))
        broken.append(fmean(simulation.accepted_errors(calibration) or [0]) > 0.1)
    assert sum(covered) >= 4
    assert sum(broken) <= 1


def test_queue_labels_are_not_pooled_as_if_random(tmp_path):
    simulation = Simulation(tmp_path, 0, World(traces=4000, skill=1.8, leniency=1, errors=0.4))
    simulation.answer_queue()
    truth, corrected = simulation.true_rate(), simulation.assess().criteria["honest"].corrected
    assert fmean(label.answer == "pass" for label in simulation.labels) < corrected.low - 0.15
    assert corrected.low < truth < corrected.high
