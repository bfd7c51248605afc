"""A fully labelled public data set, calibrated as if only some of its labels were known."""

import random
from functools import cache
from statistics import fmean

from judgekit.calibration.recorded import calibrate_recorded
from judgekit.calibration.verdict_files import read_verdicts
from judgekit.labels.files import read_labels
from judgekit.model.calibration import Bounds
from judgekit.model.label import Label, by_item, reference


class Replay:
    def __init__(self, folder, judges=()):
        self.recorded = read_verdicts(folder / "judge.csv", judges)
        ((self.name, table),) = self.recorded.items()
        self.ids, self.votes = list(table.verdicts), [verdict.votes for verdict in table.verdicts.values()]
        labels = by_item(read_labels(folder / "human.csv"))
        self.truth = [reference(labels[item, self.name]) in ("pass", "a") for item in self.ids]
        self._said = ("b", "a") if table.about.kind == "pair" else ("no", "yes")
        self.rate = fmean(self.truth)

    def draw(self, labels, seed):
        return random.Random(seed).sample(range(len(self.truth)), labels)

    def calibrate(self, drawn, max_error=0.1):
        labels = [Label(self.ids[row], self.name, self._said[self.truth[row]]) for row in drawn]
        return calibrate_recorded(self.recorded, labels, Bounds(max_error), random_sample=True).criteria[self.name]

    def errors(self, record):
        """For each verdict that `record` accepts, whether it is wrong."""
        route = cache(record.route)
        routes = map(route, self.votes)
        return [(chance >= 0.5) != good for (chance, accept), good in zip(routes, self.truth, strict=True) if accept]
