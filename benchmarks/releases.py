"""How often the gate releases a worse agent, and what it decides on a small suite.

Run from the checkout's root: python -m benchmarks.releases teams|suite [REPEATS]
"""

import logging
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from tests.support.releases import FAULTS, Suite, Team

STEADY = [1.0] * 20
FLAKY = {
    "six at 90%, three at 60%, one at 10%": [0.9] * 6 + [0.6] * 3 + [0.1],
    "all at 80%": [0.8] * 10,
    "all at 50%": [0.5] * 10,
}
CHANGES = {
    "unchanged": lambda chances: chances,
    "one steady task broken": lambda chances: [0.0, *chances[1:]],
    "every task 15% less likely to pass": lambda chances: [0.85 * chance for chance in chances],
}


def in_a_folder(function, *arguments):
    with TemporaryDirectory() as folder:
        return function(Path(folder), *arguments)


def teams(repeats):
    drawn = [Team.drawn(seed) for seed in range(repeats)]
    released = [team for team in drawn if in_a_folder(team.decide) == "release"]
    print(f"worse agents released: {len(released)} of {repeats}")
    for fault in FAULTS:
        print(f"  {fault}: {sum(t.fault == fault for t in released)} of {sum(t.fault == fault for t in drawn)}")
    for team in released:
        print(" ", team)
    same = [in_a_folder(team.decide, True) == "release" for team in drawn[: repeats // 4]]
    print(f"unchanged agents released: {sum(same)} of {len(same)}")


def suite(repeats):
    def once(folder, seed, before, after):
        return Suite(folder, seed).pull_request(before, after)

    for mix, flaky in FLAKY.items():
        for change, changed in CHANGES.items():
            before = STEADY + flaky
            played = [in_a_folder(once, seed, before, changed(before)) for seed in range(repeats)]
            decisions = Counter(decision for decision, _ in played)
            shares = ", ".join(f"{decision} {count / repeats:.1%}" for decision, count in decisions.most_common())
            more = fmean(trials for _, trials in played) / (3 * len(before)) - 1
            print(f"{mix}; {change}: {shares}; {more:.1%} more trials", flush=True)


if __name__ == "__main__":
    logging.getLogger("judgekit").setLevel(logging.ERROR)
    {"teams": teams, "suite": suite}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 400)
