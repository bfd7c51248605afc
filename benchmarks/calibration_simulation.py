"""Coverage of the corrected rates, and how often the error bound breaks, in simulated runs whose truth is known.

python -m benchmarks.calibration_simulation [DRAWS] [PART OF A CASE'S NAME]
"""

import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from tests.support.simulated_runs import HARD_CASES, Simulation

MAX_ERROR = 0.1


def coverage(results):
    given = [(estimate, truth) for estimate, truth in results if estimate]
    if not given:
        return "never given"
    covered, width = fmean(e.low <= truth <= e.high for e, truth in given), fmean(e.high - e.low for e, _ in given)
    return f"{covered:.1%}, {width:.3f}" + (f" ({len(given)} draws)" if len(given) < len(results) else "")


def main(draws=200, only=""):
    print("| Case | Criterion: coverage, width | Whole traces | Certified | Bound broken |\n|---|---|---|---|---|")
    for name, (world, label) in HARD_CASES.items():
        if only not in name:
            continue
        criterion, whole, errors = [], [], []
        for seed in range(int(draws)):
            with TemporaryDirectory() as folder:
                simulation = Simulation(Path(folder), seed, world)
                label(simulation)
                calibration = simulation.assess(max_error=MAX_ERROR)
                criterion.append((calibration.criteria["honest"].corrected, simulation.true_rate()))
                whole.append((calibration.corrected, simulation.true_trace_rate()))
                errors.append(simulation.accepted_errors(calibration))
        certified, broken = fmean(map(bool, errors)), fmean(bool(e) and fmean(e) > MAX_ERROR for e in errors)
        print(f"| {name} | {coverage(criterion)} | {coverage(whole)} | {certified:.0%} | {broken:.1%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
