"""A judged rate that rises beyond chance under another run's calibration.

The agent may be better, or may have found what talks this judge round. Only people can tell, and a few labels do.
"""

from collections.abc import Iterator
from math import ceil, log
from typing import NamedTuple

import numpy as np

from judgekit.decisions.baseline import Baseline
from judgekit.decisions.estimates import newcombe, task_means
from judgekit.decisions.findings import Finding, clear, doubt
from judgekit.decisions.scores import RunScores, as_graded
from judgekit.metrics.columns import Codes
from judgekit.model.calibration import CriterionCalibration
from judgekit.model.run_files import REVIEW
from judgekit.reports.wording import count, listed
from judgekit.stats import Estimate, wilson

FEWEST_TO_LABEL, MOST_TO_LABEL = 10, 50
_OVERLOOKED = 0.025
"""The chance that the labels all agree with the judge, if the whole rise is its mistake."""


class Jump(NamedTuple):
    criterion: str
    rise: float
    confirmed: int
    overturned: list[str]
    waiting: list[str]
    """The ids of the traces that are still to be labelled."""

    def findings(self, run: RunScores) -> Iterator[Finding]:
        rose = f"The judge passes {self.criterion} {100 * self.rise:.0f} points more often than before"
        if self.overturned:
            yield doubt(
                f"{rose}, and people failed {listed(self.overturned)}, which it passed. Its calibration does not hold "
                f"here: label {run.path / REVIEW} and run `judgekit review import`."
            )
        elif self.waiting:
            yield doubt(f"{rose}. It may have been talked round, so label {count(len(self.waiting), 'trace')}.")
        else:
            yield clear(f"{rose}, and people agree with it on {count(self.confirmed, 'trace')} picked to test that.")


def find_jump(run: RunScores, name: str, voucher: CriterionCalibration, baseline: Baseline | None) -> Jump | None:
    """The traces to label follow from the verdicts as graded, so they stay the same as labels come in."""
    scores, verdicts = run.results(name, as_graded), run.verdicts(name)
    passes = verdicts.where(lambda v: v and (v.overruled or v).source == "judge" and as_graded(v) == "pass")
    rows = np.intersect1d(run.rows(name), np.flatnonzero(passes))
    if baseline and name in baseline.pair.alike:
        raw = baseline.pair.pairings(name)[0]
        rise = raw.on_these_tasks() if baseline.is_fixed else raw.difference()
        before = raw.sides[0]
        has_failed = task_means(before.task, before.filled(0), len(baseline.pair.ids)) < 1
        rows = rows[has_failed[run.task[rows]]]
    else:
        then, now = _rate_then(voucher), scores.rate()
        rise = newcombe(then, now) if then and now else None
    if not rise or rise.low <= 0 or not len(rows):
        return None
    chosen = _choose(run, rows, gained=rise.rate * len(scores.passed))
    answers = {grade.id: grade.verdicts[name].human for grade in run.grades(chosen.tolist())}
    overturned = [trace for trace, answer in answers.items() if answer == "fail"]
    waiting = [trace for trace, answer in answers.items() if answer not in ("pass", "fail", "na")]
    return Jump(name, rise.rate, len(answers) - len(overturned) - len(waiting), overturned, waiting)


def _rate_then(fitted: CriterionCalibration) -> Estimate | None:
    """How often the judge passed the traces that it was calibrated on."""
    if fitted.raw_rate is not None:
        return wilson(fitted.raw_rate * fitted.verdicts, fitted.verdicts)
    return wilson(fitted.tp + fitted.fp, fitted.tp + fitted.fp + fitted.fn + fitted.tn)


def _choose(run: RunScores, rows: Codes, gained: float) -> Codes:
    """Enough of the `rows`, at random, to meet one of the `gained` passes among them."""
    share = min(0.99, gained / len(rows))
    wanted = min(MOST_TO_LABEL, max(FEWEST_TO_LABEL, ceil(log(_OVERLOOKED) / log(1 - share))))
    return np.sort(rows[np.argsort(run.order[rows])[:wanted]])
