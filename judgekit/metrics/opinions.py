"""What a criterion's votes come to, judge by judge, as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgekit.metrics.sample import Floats
from judgekit.metrics.table import CaseTable
from judgekit.model.verdict import OPPOSITE, Answer, Vote
from judgekit.model.votes import answer_of, by_judge, judges_differ


class Opinion(NamedTuple):
    """Of one verdict."""

    panel: dict[str, list[Vote]]
    first: list[Vote]
    called: float
    """1 if the first judge said pass, 0 if fail, else NaN."""
    stated: float
    split: bool | None
    """Whether the judges differ, where several answered."""

    @classmethod
    def of(cls, votes: Sequence[Vote], passing: Answer) -> "Opinion":
        panel = by_judge(votes)
        first = next(iter(panel.values()), [])
        answer = answer_of(first)
        called = float(answer == passing) if answer in OPPOSITE else np.nan
        return cls(panel, first, called, _stated_chance(first, passing), judges_differ(votes))


class Stance(NamedTuple):
    """One judge's, on each case."""

    leaning: Floats
    """From -1 for a fail in every order to 1 for a pass. NaN where the judge was tuned on the case's label."""
    chance: Floats
    """Of a pass, by its own account. NaN where it gave none."""
    invented: Floats
    """The leaning, where it rests on a quote that is not in the trace."""


def stances(table: CaseTable) -> list[Stance]:
    """One for each place on the panel, and not each name: who is asked first may depend on the agent's maker."""
    patterns: dict[tuple[Vote, ...], int] = {}
    rows = [patterns.setdefault(() if case.judged_if_labelled else case.votes, len(patterns)) for case in table.cases]
    panels = [list(by_judge(votes).values()) for votes in patterns]
    unusable = np.where([case.tuned_on for case in table.cases], np.nan, 0)
    found = []
    for seat in range(max(1, *map(len, panels))):
        said = [_said(panel[seat] if seat < len(panel) else (), table.passing) for panel in panels]
        found.append(Stance(*(np.array(said)[rows].T + unusable)))
    return found


def _said(votes: Sequence[Vote], passing: Answer) -> tuple[float, float, float]:
    answers = [vote.answer for vote in votes]
    leaning = (answers.count(passing) - answers.count(OPPOSITE[passing])) / max(1, len(answers))
    invented = any(vote.quote_found is False for vote in votes)
    return leaning, _stated_chance(votes, passing), leaning if invented else 0.0


def _stated_chance(votes: Sequence[Vote], passing: Answer) -> float:
    """The chance of a pass by the judge's own account: its probability if it gave one, else its confidence."""
    chances = []
    for vote in votes:
        if vote.answer in OPPOSITE and vote.probability is not None:
            chances.append(1 - vote.probability if passing == "no" else vote.probability)
        elif vote.answer in OPPOSITE and vote.confidence is not None:
            chances.append(vote.confidence if vote.answer == passing else 1 - vote.confidence)
    return sum(chances) / len(chances) if chances else np.nan
