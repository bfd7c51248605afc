"""How often compare, gate and monitor are wrong about agents whose true pass rate is known.

Run from the checkout's root: python -m benchmarks.false_alarms [REPEATS]
"""

import csv
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from judgekit.decisions.compare import compare
from judgekit.decisions.gate import gate
from judgekit.decisions.monitor import monitor
from tests.support.known_agents import World, judged
from tests.support.reviewing import refresh
from tests.support.stored_runs import check, question, store_run

HONEST = {"honest": question()}


def judged_run(folder, world, trials, drop=0.0, label=False):
    task, truth, said = world.trials(trials, drop)
    statuses = np.where(said == 1, "pass", "fail").tolist()
    rows = [
        {"honest": judged(status), "task_id": str(world.first + number), "content_hash": world.random.bytes(8).hex()}
        for number, status in zip(task, statuses, strict=True)
    ]
    run = store_run(folder, HONEST, rows)
    if label:
        refresh(run)
        with (folder / "review.csv").open(encoding="utf-8-sig", newline="") as file:
            queue = list(csv.DictReader(file))
        with (folder / "answers.csv").open("w", encoding="utf-8", newline="") as file:
            answers = ((row["row"], "honest", "yes" if truth[int(row["trace_id"][1:])] else "no") for row in queue)
            csv.writer(file).writerows([("row", "criterion", "label"), *answers])
        refresh(run, folder / "answers.csv")
    return run


def changed(folder, random, tasks, trials, drop=0.0, label=False):
    world = World(random, tasks, first=int(random.integers(10**9)), unsure=0)
    base, new = judged_run(folder / "a", world, trials, 0, label), judged_run(folder / "b", world, trials, drop, label)
    result = compare(base, new)
    assert result.basis == ("corrected" if label else "raw")
    return result.verdict != "inconclusive"


def released(folder, random, tasks, trials, drop):
    world = World(random, tasks)
    runs = []
    for name, loss in ("new", drop), ("base", 0):
        task, truth, _ = world.trials(trials, loss)
        rows = [{"solved": "pass" if ok else "fail", "task_id": str(n)} for n, ok in zip(task, truth, strict=True)]
        runs.append(store_run(folder / name, {"solved": check()}, rows))
    return gate(*runs).decision == "release"


def alerted(folder, random, tasks, trials, same_tasks, drop=0.0):
    first = World(random, tasks)
    second = first if same_tasks else World(random, tasks, first=tasks)
    return bool(monitor(store_run(folder, HONEST, [*first.rows(trials), *second.rows(trials, 1, drop)])).alerts)


CASES = [
    ("compare, no change, 10 tasks x 8 trials", changed, (10, 8)),
    ("compare, no change, 50 tasks x 2 trials", changed, (50, 2)),
    ("compare, no change, 200 tasks x 4 trials", changed, (200, 4)),
    ("compare, no change, 200 tasks x 4 trials, corrected", changed, (200, 4, 0, True)),
    ("compare, 14-point drop, 200 tasks x 4 trials", changed, (200, 4, 0.2)),
    ("compare, 14-point drop, 200 tasks x 4 trials, corrected", changed, (200, 4, 0.2, True)),
    ("gate releases, 5-point drop, 200 tasks x 4 trials", released, (200, 4, 0.05 / 0.7)),
    ("gate releases, no change, 200 tasks x 4 trials", released, (200, 4, 0)),
    ("monitor, no change, the same 50 tasks x 7 trials", alerted, (50, 7, True)),
    ("monitor, no change, 200 fresh tasks x 3 trials", alerted, (200, 3, False)),
    ("monitor, 14-point drop, the same 50 tasks x 7 trials", alerted, (50, 7, True, 0.2)),
    ("monitor, 14-point drop, 1,000 fresh tasks x 1 trial", alerted, (1000, 1, False, 0.2)),
]


def once(case, random, settings):
    with TemporaryDirectory() as folder:
        return case(Path(folder), random, *settings)


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 500
    for title, case, settings in CASES:
        random = np.random.default_rng(0)
        print(f"{fmean(once(case, random, settings) for _ in range(repeats)):6.1%}  {title}", flush=True)
