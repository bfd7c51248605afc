"""A criterion that is asked of each item of a list: from the items' verdicts to its own."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from judgekit.records.verdict import OPEN, OPPOSITE, Answer, Each, Status, Verdict, Vote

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


def score_of(statuses: Sequence[Status], ranked: bool) -> Score | None:
    """The share of the items that pass or, if `ranked`, their average precision. None if no item applies."""
    applying = [status for status in statuses if status != "na"]
    if not applying:
        return None
    measure = _average_precision if ranked else lambda passes: sum(passes) / len(passes)
    decided = [status == "pass" for status in applying if status not in OPEN]
    value, unknown = measure(decided) if decided else None, len(applying) - len(decided)
    if not ranked:
        return Score(value, sum(decided) / len(applying), (sum(decided) + unknown) / len(applying))
    if unknown > _MOST_WAYS:
        return Score(value, 0, 1)
    ways = list(map(measure, product(*((False, True) if s in OPEN else (s == "pass",) for s in applying))))
    return Score(value, min(ways), max(ways))


def _average_precision(passes: Sequence[bool]) -> float:
    """The mean, over the items that pass, of the share that pass down to each."""
    ranks = [rank for rank, passed in enumerate(passes, 1) if passed]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(ranks) if ranks else 0.0


def decide(statuses: Sequence[Status], each: Each) -> Status:
    """Pass or fail only if that holds however the open items fall."""
    score, mark = score_of(statuses, each.ranked), each.at_least - 1e-9
    if score is None:
        return "na"
    if score.most < mark:
        return "fail"
    if score.least >= mark and score.value is not None:
        return "pass"
    return "error" if "error" in statuses else "skipped" if "skipped" in statuses else "unsure"


def over_items(items: Sequence[Verdict], each: Each, passing: Answer) -> Verdict:
    statuses = [item.status for item in items]
    status, score = decide(statuses, each), score_of(statuses, each.ranked)
    counted = f"{statuses.count('pass')} of {len(items) - statuses.count('na')} items pass"
    if each.ranked and score and score.value is not None:
        counted += f", with an average precision of {score.value:.0%}"
    # One item's trouble is worth knowing even where the others settle the matter.
    telling: Status = "error" if "error" in statuses else status
    number, cause = next(((n, item) for n, item in enumerate(items, 1) if item.status == telling != "pass"), (0, None))
    if cause and telling in ("error", "skipped"):
        reason = cause.reason if status == telling else f"{counted}. Item {number} met an error: {cause.reason}"
    else:
        reason = f"{counted}. Item {number}: {cause.reason}" if cause else counted
    # A doubt matters only if the verdict would not stand without the items in doubt.
    stands = decide(["unsure" if item.doubts else item.status for item in items], each) == status not in OPEN
    doubts = () if stands else tuple(sorted({doubt for item in items for doubt in item.doubts}))
    cause = cause or Verdict(status, "judge")
    return Verdict(
        status,
        "judge",
        reason,
        cause.step,
        cause.quote,
        whole_votes([item.votes for item in items], each, passing),
        doubts,
        cause.skipped_for if status == "skipped" else None,
        score=score and score.value,
        items=tuple(items),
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
