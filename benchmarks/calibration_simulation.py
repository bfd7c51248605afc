"""Coverage of the corrected rates, and how often the error bound breaks, in simulated runs whose truth is known.

python -m benchmarks.calibration_simulation [DRAWS] [PART OF A CASE'S NAME]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.afternoon import width_alone
from tests.support.simulated_runs import HARD_CASES, Simulation


def once(name, seed):
    world, label = HARD_CASES[name]
    with TemporaryDirectory() as folder:
        simulation = Simulation(Path(folder), seed, world)
        label(simulation)
        found, read = simulation.calibration, len({label.id for label in simulation.labels})
        rates = (
            (found.criteria["honest"].corrected, simulation.true_rate()),
            (found.corrected, simulation.true_trace_rate()),
        )
        errors = simulation.accepted_errors()
    intervals = [(e.low <= rate <= e.high, e.high - e.low, width_alone(rate, read, world.traces)) for e, rate in rates]
    return *intervals, bool(errors), bool(errors) and fmean(errors) > found.max_error


def coverage(intervals):
    covered, width, alone = map(fmean, zip(*intervals, strict=True))
    return f"{covered:.1%}, {width / alone:.2f}"


def main(draws=200, only=""):
    print("| Case | One criterion | Whole traces | Certified | Bound broken |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        # Labels that come a task at a time have no figure from as many single traces to be set against.
        for name in (name for name in HARD_CASES if only in name and not name.startswith("a file")):
            criterion, whole, certified, broken = zip(*pool.map(partial(once, name), range(int(draws))), strict=True)
            cells = name, coverage(criterion), coverage(whole), f"{fmean(certified):.0%}", f"{fmean(broken):.1%}"
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
