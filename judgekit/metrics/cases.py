"""What a judge is measured on: its labelled verdicts, and the weight of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, field

from judgekit.metrics.columns import Codes, Flags, Floats
from judgekit.model.label import GOLD, Label, reference
from judgekit.model.verdict import OPPOSITE, WORTH, Answer, Doubt, Result, Verdict, Vote


class Case(Struct, gc=False):
    """One verdict, and what people said about it."""

    id: str
    votes: tuple[Vote, ...]
    """The first judge's come first. A check that decided casts one vote."""
    doubts: tuple[Doubt, ...] = ()
    truth: Result | None = None
    """None where people could not say, or are tied."""
    blind: Result | None = None
    """What they said before they saw the judge's answer, where they went back to it afterwards."""
    ratings: tuple[Result, ...] = ()
    """Each person's own answer."""
    reason: str = ""
    content_hash: str = ""
    tuned_on: bool = False
    """What the judge is told was changed to fit this label, which therefore says nothing about the judge."""
    true_score: float | None = None
    """Under `each`: the score by people's answers, if they have answered every item."""
    items: Counter[tuple[Result, Result]] = field(default_factory=Counter)
    """Under `each`: its items, by what the judge said and what people did."""

    @classmethod
    def of(cls, trace_id: str, verdict: Verdict, labels: Sequence[Label], passing: Answer) -> Self:
        case = cls(trace_id, votes_of(verdict, passing), verdict.doubts, reason=verdict.reason)
        truth = reference(labels, passing)
        case.truth = None if truth == "unsure" else truth
        case.true_score = next((label.score for label in reversed(labels) if label.score is not None), None)
        unswayed = [label for label in labels if not label.settled_by]
        first = reference(unswayed, passing) if len(unswayed) < len(labels) else "unsure"
        case.blind = None if first == "unsure" or not case.truth else first
        raters = {label.annotator or label.file: label.result(passing) for label in labels if label.annotator != GOLD}
        case.ratings = tuple(result for result in raters.values() if result != "unsure")
        return case

    @property
    def reference(self) -> float:
        """The label that the judge is measured against: 1, 0 or NaN.

        It is the one that people gave blind. Only disagreements get a second look, which could only flatter the judge.
        """
        return nan if self.tuned_on else WORTH.get(self.blind or self.truth, nan)


def votes_of(verdict: Verdict, passing: Answer) -> tuple[Vote, ...]:
    if not verdict.votes and verdict.result in WORTH:
        return (Vote(verdict.source, "ab", passing if WORTH[verdict.result] else OPPOSITE[passing]),)
    return verdict.votes


class WeightedShare(NamedTuple):
    rate: float
    size: float
    """How many independent, equally weighted labels would say as much."""


@dataclass(frozen=True)
class Weights:
    """Sampling weights, clustered by task. Each array has an entry for each case."""

    task: Codes
    weight: Floats
    """How many verdicts a case stands for, itself included. Zero for one that nobody was asked about."""

    def __getitem__(self, rows: Flags | Codes) -> Self:
        return type(self)(np.unique(self.task[rows], return_inverse=True)[1], self.weight[rows])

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


@dataclass(frozen=True)
class CaseTable:
    """One criterion's cases, with arrays that have an entry for each."""

    cases: list[Case]
    rows: Codes
    """Their places in the run."""
    weights: Weights
    representative: Flags
    """Whether it was drawn at random, or labels cover the run. Only these may vouch for the judge."""
    gap: Flags
    """Whether it was drawn, and people passed it over or could not say. The judge may be wrong on all of these."""
    by_task: bool = False

    @cached_property
    def truth(self) -> Floats:
        return np.array([case.reference for case in self.cases], float)

    @property
    def vouching(self) -> Floats:
        """The truth, where it may certify the judge, and otherwise NaN."""
        return np.where(self.representative, self.truth, np.nan)
