"""A criterion that is asked of each item of a list: from the items' verdicts to its own."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from judgekit.model.verdict import OPEN, OPPOSITE, Answer, Each, Status, Verdict, Vote

_MOST_WAYS = 8
"""With more open items than this, a ranked score may be anything."""


class Score(NamedTuple):
    value: float | None
    """Among the decided items. None if there are none."""
    least: float
    most: float
    """Over the ways that the open items could fall."""


def item_key(criterion: str, number: int) -> str:
    """What one item's question goes by, beside the ids of criteria. Items count from 1, and 0 is the whole."""
    return f"{criterion}#{number}" if number else criterion


def score_of(statuses: Sequence[str], ranked: bool) -> Score | None:
    """The share of the items that pass or, if `ranked`, their average precision. None if no item applies."""
    applying = [status for status in statuses if status != "na"]
    if not applying:
        return None
    decided = [status == "pass" for status in applying if status not in OPEN]
    unknown = len(applying) - len(decided)
    if not ranked:
        passes = sum(decided)
        share = passes / len(decided) if decided else None
        return Score(share, passes / len(applying), (passes + unknown) / len(applying))
    value = _average_precision(decided) if decided else None
    if unknown > _MOST_WAYS:
        return Score(value, 0, 1)
    possible = [(False, True) if status in OPEN else (status == "pass",) for status in applying]
    scores = [_average_precision(way) for way in product(*possible)]
    return Score(value, min(scores), max(scores))


def _average_precision(passes: Sequence[bool]) -> float:
    """The mean, over the items that pass, of the share that pass down to each."""
    ranks = [rank for rank, passed in enumerate(passes, 1) if passed]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(ranks) if ranks else 0.0


def decide(statuses: Sequence[str], each: Each) -> Status:
    """Pass or fail only if that holds however the open items fall."""
    score, mark = score_of(statuses, each.ranked), each.at_least - 1e-9
    if score is None:
        return "na"
    if score.most < mark:
        return "fail"
    if score.least >= mark and score.value is not None:
        return "pass"
    if "error" in statuses:
        return "error"
    return "skipped" if "skipped" in statuses else "unsure"


def over_items(items: Sequence[Verdict], each: Each, passing: Answer) -> Verdict:
    """A criterion's verdict, from those on its items. It cites the first item that explains it."""
    statuses = [item.status for item in items]
    status, score = decide(statuses, each), score_of(statuses, each.ranked)
    counted = f"{statuses.count('pass')} of {len(items) - statuses.count('na')} items pass"
    if each.ranked and score and score.value is not None:
        counted += f", with an average precision of {score.value:.0%}"
    # One item's trouble is worth knowing even where the others settle the matter.
    telling: Status = "error" if "error" in statuses else status
    cause, reason = Verdict(status, "judge"), counted
    if telling != "pass" and telling in statuses:
        at = statuses.index(telling)
        cause = items[at]
        if telling not in ("error", "skipped"):
            reason = f"{counted}. Item {at + 1}: {cause.reason}"
        elif telling == status:
            reason = cause.reason
        else:
            reason = f"{counted}. Item {at + 1} met an error: {cause.reason}"
    # A doubt matters only if the verdict would not stand without the items in doubt.
    without_doubted = decide(["unsure" if item.doubts else item.status for item in items], each)
    stands = status not in OPEN and without_doubted == status
    doubts = () if stands else tuple(sorted({doubt for item in items for doubt in item.doubts}))
    return Verdict(
        status,
        "judge",
        reason,
        cause.step,
        cause.quote,
        whole_votes([item.votes for item in items], each, passing),
        doubts,
        cause.skipped_for if status == "skipped" else None,
        score=score.value if score else None,
        items=tuple(items),
        value={"pass": passing, "fail": OPPOSITE[passing]}.get(status),
    )


def whole_votes(by_item: Sequence[Sequence[Vote]], each: Each, passing: Answer) -> tuple[Vote, ...]:
    """What each judge, in each order, makes of the whole list. Calibration weighs these like any other votes."""
    as_status: dict[Answer | None, Status] = {passing: "pass", OPPOSITE[passing]: "fail", None: "error"}
    as_answer = {status: answer for answer, status in as_status.items()}
    wholes = []
    for votes in zip(*by_item, strict=False):
        status = decide([as_status.get(vote.answer, "unsure") for vote in votes], each)
        answer = as_answer.get(status, "unclear")
        backing = [vote.confidence for vote in votes if vote.answer == answer and vote.confidence is not None]
        # A pass is as sure as its weakest item, and a failure as its plainest.
        confidence = (max if status == "fail" else min)(backing, default=None)
        error = next((vote.error for vote in votes if vote.error), None) if answer is None else None
        wholes.append(Vote(votes[0].judge, votes[0].order, answer, confidence, error=error))
    return tuple(wholes)
