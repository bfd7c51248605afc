"""A fully labelled public data set, calibrated as if only some of its labels were known."""

import random
from functools import cache
from statistics import fmean

from judgekit.calibration.verdict_files import read_verdicts
from judgekit.metrics.fit import fit_tables
from judgekit.model.calibration import Bounds
from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.label import by_item, reference
from judgekit.review.label_files import read_labels


def fitted(table, bounds):
    """The calibration of a run with one criterion."""
    scoring = Scoring({"only": CriterionInfo(table.kind, "", "")})
    return fit_tables({"only": table}, scoring, {case.id: {} for case in table.cases}, bounds).criteria["only"]


class Replay:
    def __init__(self, folder, judges=()):
        ((name, self.table),) = read_verdicts(folder / "judge.csv", judges).items()
        labels = by_item(read_labels(folder / "human.csv"))
        self.truth = [reference(labels[case.id, name]) == "pass" for case in self.table.cases]
        self.rate = fmean(self.truth)

    def draw(self, labels, seed):
        return random.Random(seed).sample(range(len(self.truth)), labels)

    def calibrate(self, drawn, max_error=0.1):
        known = set(drawn)
        for row, case in enumerate(self.table.cases):
            case.truth = ("pass" if self.truth[row] else "fail") if row in known else None
        return fitted(self.table, Bounds(max_error))

    def errors(self, record):
        """For each verdict that `record` accepts, whether it is wrong."""
        route = cache(record.route)
        routes = (route(case.votes) for case in self.table.cases)
        return [(chance >= 0.5) != good for (chance, accept), good in zip(routes, self.truth, strict=True) if accept]
