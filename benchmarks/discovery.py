"""`discover` with no judge, on tau-bench's airline runs: planted causes, shuffled outcomes, and a large run.

python -m benchmarks.discovery
"""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import judgekit as jk
from benchmarks import inputs
from benchmarks.measure import JUDGEKIT, measure, row, table
from judgekit.failure_modes.finding import read_features, split_by_outcome
from judgekit.failure_modes.mining import mine
from tests.failure_modes.test_mining import CAUSES, SOLVED, overlap, planted

SHUFFLES = 200


def recovered(airline):
    for each, noise in ((20, 0.03), (10, 0.03), (20, 0.2)):
        found = []
        for seed, causes in enumerate(combinations(CAUSES, 3)):
            traces, truths = planted(airline, causes, seed, each, noise)
            modes = jk.discover(jk.grade(traces, SOLVED)).modes
            found += [any(overlap(mode.traces, truth) >= 0.85 for mode in modes) for truth in truths]
        about = f"Three planted causes of {each} failures each, with {noise:.0%} of the rest failing at random"
        row(about, f"{sum(found)} of {len(found)} recovered, with 85% overlap")


def shuffled(airline):
    with jk.grade(airline, SOLVED).results() as state:
        traces = sorted(read_features(state), key=lambda features: features.task)
    outcomes, chance = np.array([features.failed for features in traces]), np.random.default_rng(1)
    for among, shape in (("traces", (200,)), ("tasks", (50, 4))):
        draws = (chance.permutation(outcomes.reshape(shape)).ravel().tolist() for _ in range(SHUFFLES))
        noise = (
            [replace(features, failed=failed) for features, failed in zip(traces, draw, strict=True)] for draw in draws
        )
        row(
            f"Outcomes shuffled among {among}",
            f"A mode in {sum(bool(mine(*split_by_outcome(run))) for run in noise)} of {SHUFFLES}",
        )


def large():
    with tempfile.TemporaryDirectory() as folder:
        path = inputs.write_lines(Path(folder, "traces.jsonl"), inputs.tau_bench(100_000))
        measure([*JUDGEKIT, "grade", path, "--checks-only", "--workers", 2, "-o", "run"], cwd=folder)
        cost = measure([*JUDGEKIT, "discover", "run"], cwd=folder)
    row("A run of 100,000", f"{cost.wall:.0f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    table("Test", "Result")
    runs = list(jk.read_traces(inputs.TAU))
    recovered(runs)
    shuffled(runs)
    large()
