"""What calibration starts from, whether it came from a run or from a file of recorded verdicts."""

from collections import Counter
from collections.abc import Sequence
from math import nan
from typing import Literal

from msgspec import Struct, field

from judgekit.model.label import GOLD, Label, reference
from judgekit.model.units import Unit, unit_of
from judgekit.model.verdict import Answer, Doubt, Status, Vote

ASSUMED_RANDOM = (
    "Labels that did not come from the review queue are assumed to be a random sample. "
    "If they were chosen by hand, give --hand-picked."
)
HAND_PICKED = "Hand-picked labels measure agreement only: they speak for no other verdict."

Role = Literal["sample", "doubtful", "picked"]
"""Why a verdict was labelled: it was drawn at random, the queue put it after the sample, or someone chose it."""

WORTH: dict[str | None, float] = {"pass": 1.0, "fail": 0.0}
"""A decided status or outcome, as a number."""


class Case(Struct, gc=False):
    """One verdict, and what people said about it."""

    id: str
    task: str
    votes: tuple[Vote, ...]
    """The first judge's come first. A check that decided casts one vote."""
    doubts: tuple[Doubt, ...] = ()
    truth: Status | None = None
    """Pass, fail or na, where people have settled it."""
    blind: Status | None = None
    """What they said before they saw the judge's answer, where they went back to it afterwards."""
    ratings: tuple[Status, ...] = ()
    """Each person's own answer."""
    reason: str = ""
    content_hash: str = ""
    role: Role = "sample"
    group: str = ""
    """A label speaks only for unlabelled verdicts of its own group."""
    stands_for: float = 1.0
    """How many of them it speaks for, relative to the group's other labels."""
    settled: bool = False
    """It is among the doubtful verdicts that people have worked through, so that no label need speak for its like."""
    abstained: bool = False
    """It is in the sample, and people could not say, or disagree."""
    tuned_on: bool = False
    """What the judge is told was changed to fit this label, which therefore says nothing about the judge."""
    judged_if_labelled: bool = False
    """Others like it were skipped, so that its votes say nothing about how they would have gone."""
    score: float | None = None
    true_score: float | None = None
    """Under `each`: the score by the judge's answers, and by people's if they have answered every item."""

    @property
    def yardstick(self) -> float:
        """The answer that the judge is measured against: 1 for a pass, 0 for a fail, or NaN.

        It is the one that people gave blind. Only disagreements get a second look, which could only flatter the judge.
        """
        return nan if self.tuned_on else WORTH.get(self.blind or self.truth, nan)

    @property
    def drawn(self) -> bool:
        """Whether it has a label that may speak for other verdicts."""
        return self.truth is not None and self.role == "sample"

    @property
    def vouches(self) -> bool:
        """Whether it has a label that may certify the judge."""
        return self.truth is not None and self.role != "picked" and not self.tuned_on

    def take(self, labels: Sequence[Label], passing: Answer, hand_picked: bool) -> None:
        """Record what people said about this verdict."""
        truth = reference(labels, passing)
        self.truth = None if truth == "unsure" else truth
        self.role = "picked" if hand_picked else "sample"
        self.true_score = next((label.score for label in reversed(labels) if label.score is not None), None)
        unswayed = [label for label in labels if not label.settled_by]
        first = reference(unswayed, passing) if len(unswayed) < len(labels) else "unsure"
        self.blind = None if first == "unsure" or not self.truth else first
        raters = {label.annotator or label.file: label.status(passing) for label in labels if label.annotator != GOLD}
        self.ratings = tuple(status for status in raters.values() if status != "unsure")


class CaseTable(Struct):
    """One criterion's verdicts, less those that a check found not to apply."""

    kind: Literal["check", "question", "pair"]
    passing: Answer
    cases: list[Case] = field(default_factory=list)
    judged_by: str | None = None
    left_out: int = 0
    """Further verdicts that were left out of judging at random."""
    checked: Counter[Status] = field(default_factory=Counter)
    """The verdicts that a question's own check settled, which are not among the cases."""
    items: Counter[tuple[Status, Status]] = field(default_factory=Counter)
    """Under `each`: the items of the labelled cases, by what the judge said and what people did."""

    @property
    def unit(self) -> Unit:
        return unit_of(self.kind)
