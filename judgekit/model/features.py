"""Votes as numbers. Every fit, and grading by a saved one, shares this code, so that they cannot drift apart."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from math import exp, log
from typing import Any

from msgspec import Struct

from judgekit.model.verdict import OPPOSITE, Answer, Doubt, Vote
from judgekit.model.votes import answer_of, by_judge

_LEANING = {"yes": 1.0, "a": 1.0, "no": -1.0, "b": -1.0}
_PARTIAL_VIEW: frozenset[Doubt] = frozenset({"shortened", "images_unseen", "not_understood"})


def allowed(votes: Sequence[Vote], judges: Collection[str], passing: Answer) -> tuple[bool, bool]:
    """Whether these votes may be accepted as a pass, and whether as a fail, however confident a model is.

    A pass needs one of `judges` to have said so, or rare failures would be waved through on the base rate. A fail may
    also overturn their pass, except between the two sides of a pair.
    """
    given = {answer_of(own) for judge, own in by_judge(votes).items() if judge in judges}
    return passing in given, OPPOSITE[passing] in given or (passing in given and passing != "a")


def confidence(chance: Any, may_pass: Any, may_fail: Any) -> Any:
    """How sure the likelier call is, or 0 if it is not `allowed`. A verdict is accepted if this reaches the threshold.

    It takes numbers when grading and arrays when certifying, so that both go by one rule.
    """
    return chance * (chance >= 0.5) * may_pass + (1 - chance) * (chance < 0.5) * may_fail


@lru_cache(maxsize=1 << 16)
def features(votes: tuple[Vote, ...], doubts: tuple[Doubt, ...] = ()) -> dict[str, float]:
    """Named numbers, each averaged over a judge's orders, so that a flip cancels out. An absent feature is zero."""
    found: dict[str, float] = {}
    partial_view = not _PARTIAL_VIEW.isdisjoint(doubts)
    for judge, own in by_judge(votes).items():
        for vote in own:
            leaning = _LEANING.get(vote.answer or "", 0.0)
            values = {"answer": leaning}
            for name, chance in (("confidence", vote.confidence), ("probability", vote.probability)):
                if chance is not None:
                    # It enters twice, so that it can mean one thing after a yes and another after a no.
                    odds = _log_odds(chance)
                    values[name], values[f"{name} × answer"] = odds, odds * leaning
            if vote.quote_found is False:
                values["invented quote × answer"] = leaning
            if partial_view:
                values["partial view × answer"] = leaning
            for name, value in values.items():
                key = f"{judge}: {name}"
                found[key] = found.get(key, 0.0) + value / len(own)
    return found


def _log_odds(chance: float) -> float:
    """Halved and bounded, to be on the scale of the other features."""
    chance = min(max(chance, 0.002), 0.998)
    return log(chance / (1 - chance)) / 2


class Stage(Struct, frozen=True):
    """A logistic model of whether a person would say pass, once `votes` votes are in."""

    votes: int
    intercept: float
    weights: dict[str, float]

    def probability(self, votes: Sequence[Vote], doubts: Collection[Doubt] = ()) -> float:
        found = features(tuple(votes), tuple(doubts))
        score = self.intercept + sum(self.weights.get(name, 0.0) * value for name, value in found.items())
        # exp overflows a little above 700.
        return 1 / (1 + exp(min(-score, 700)))
