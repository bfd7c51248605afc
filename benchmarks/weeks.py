"""Coverage over ten weekly versions of an agent whose team fixes the failures that it read in the sample.

python -m benchmarks.weeks [TEAMS]
"""

import sys
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.measure import row, table
from tests.support.simulated_runs import ten_weeks


def history(seed, in_place, skipping):
    with TemporaryDirectory() as folder:
        return ten_weeks(Path(folder), seed, in_place, skipping)


def main(teams=100):
    table("Regraded", "Hard rows skipped", "Coverage", "In weeks 6 to 10", "Width", "True rate", "As judged")
    for number, (skipping, in_place) in enumerate(product((0.5, 0), (True, False))):
        histories = [history(f"{number} {team}", in_place, skipping) for team in range(int(teams))]
        weeks = [week for own in histories for week in own]
        row(
            "in place" if in_place else "in new folders",
            f"{skipping:.0%}",
            f"{fmean(week.is_covered for week in weeks):.1%}",
            f"{fmean(week.is_covered for own in histories for week in own[5:]):.1%}",
            f"{fmean(week.corrected.high - week.corrected.low for week in weeks):.2f}",
            f"{fmean(week.true_rate for week in weeks):.0%}",
            f"{fmean(week.judged_rate for week in weeks):.0%}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
