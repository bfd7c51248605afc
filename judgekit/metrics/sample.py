"""Labels as a weighted sample of the verdicts, clustered by task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgekit.metrics.table import Case

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]


class WeightedShare(NamedTuple):
    rate: float
    size: float
    """How many independent, equally weighted labels would say as much."""


@dataclass(frozen=True)
class Sample:
    """Arrays with one entry for each case."""

    task: Codes
    weight: Floats
    """How many verdicts a label represents, itself included. Zero where there is no label."""
    unreached: Flags
    """Unlabelled, in a group that no label speaks for."""

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        """For measuring the judge. Every label counts, and those outside the sample only for themselves."""
        speaks = [case.drawn and not case.tuned_on and not case.settled for case in cases]
        return cls._weighed(cases, np.array([case.truth is not None for case in cases]), np.array(speaks))

    @classmethod
    def drawn(cls, cases: Sequence[Case]) -> Self:
        """For measuring the agent: the random sample alone."""
        drawn = np.array([case.drawn for case in cases])
        return cls._weighed(cases, drawn, drawn)

    @classmethod
    def _weighed(cls, cases: Sequence[Case], labelled: Flags, speaks: Flags) -> Self:
        relative = np.array([case.stands_for for case in cases]) * speaks
        group = codes([case.group for case in cases])
        spoken, waiting = np.bincount(group, relative)[group], np.bincount(group, ~labelled)[group]
        weight = labelled + relative * waiting / np.where(spoken > 0, spoken, 1)
        return cls(codes([case.task for case in cases]), weight, ~labelled & (spoken == 0))

    def units(self) -> Codes:
        """What was drawn as one: single verdicts, or tasks where their trials were mostly labelled together."""
        labelled = self.weight > 0
        trials, taken = np.bincount(self.task), np.bincount(self.task, labelled)
        # Of the other trials of each label's task: how many there are, and how many are labelled too.
        siblings, labelled_siblings = taken @ (trials - 1), taken @ (taken - 1)
        by_chance = labelled.mean()
        # A quarter of the way from what chance would give to all of them.
        bunched = labelled_siblings > siblings * (by_chance + (1 - by_chance) / 4)
        return self.task if bunched else np.arange(len(self.task))

    def __getitem__(self, rows: Flags | Codes) -> Self:
        return type(self)(np.unique(self.task[rows], return_inverse=True)[1], self.weight[rows], self.unreached[rows])

    def share(self, hit: Floats | Flags, among: Floats | Flags | bool = True) -> WeightedShare:
        """The weighted mean of `hit` over the labels in `among`."""
        weight = self.weight * among
        total = float(weight.sum())
        if not total:
            return WeightedShare(0.0, 0.0)
        rate = float((weight * hit).sum()) / total
        # Kish's size. The whole sample's typical weight counts too, for the heavy rows that chance kept out of `among`.
        typical = max(weight @ weight / total, self.weight @ self.weight / self.weight.sum())
        deviation = weight * (hit - rate)
        by_task, task_weight = np.bincount(self.task, deviation), np.bincount(self.task, weight)
        # One imagined task that went wholly the other way, since seeing no scatter does not show trials independent.
        trials = task_weight @ task_weight / (weight @ weight)
        clustering = (by_task @ by_task + trials * typical**2) / (deviation @ deviation + typical**2)
        return WeightedShare(rate, float(total / typical / np.clip(clustering, 1, trials)))


def codes(names: list[str]) -> Codes:
    """Numbered in sorted order, so that no result depends on the order of the rows."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], dtype=np.intp)
