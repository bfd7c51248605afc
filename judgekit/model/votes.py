"""From votes to a verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence

from judgekit.model.verdict import OPPOSITE, Answer, Doubt, Status, Verdict, Vote

LOW_CONFIDENCE = 0.7


def combine(votes: Sequence[Vote], pass_if: str | None, doubts: Iterable[Doubt] = ()) -> Verdict:
    """A judge has an answer if both orders give it. A panel has one if more than half its judges give it."""
    found = set(doubts)
    if failed := next((vote for vote in votes if vote.answer is None), None):
        return Verdict("error", "judge", failed.error or "", votes=tuple(votes), doubts=tuple(sorted(found)))
    answer = votes[0].answer
    if any(vote.answer != answer for vote in votes):
        answer = _settle(votes, found)
    for vote in votes:
        if vote.answer == "unclear":
            found.add("unclear")
        if vote.quote_found is False or any(cited.found is False for cited in vote.also):
            found.add("invented_quote")
        if vote.confidence is not None and vote.confidence < LOW_CONFIDENCE:
            found.add("low_confidence")
    backing = [vote for vote in votes if vote.answer == answer] or votes
    # In a cascade the last judge is the ablest, and the first may be one that gives no reasons.
    of_last_judge = next(vote for vote in backing if vote.judge == backing[-1].judge)
    best = next((vote for vote in backing if vote.quote_found), of_last_judge)
    reason = best.reason if answer else _disagreement(votes)
    quote = best.quote if best.quote_found else ""
    also = tuple(cited for cited in best.also if cited.found is not False)
    status, value = _status(answer, pass_if), None if answer == "unclear" else answer
    if "images_unseen" in found and status != "unsure":
        status, value, reason = "unsure", None, f"The judge could not be shown every attachment. Of the rest: {reason}"
    doubts = tuple(sorted(found))
    return Verdict(status, "judge", reason, best.step, quote, tuple(votes), doubts, also=also, value=value)


def by_judge(votes: Sequence[Vote]) -> dict[str, list[Vote]]:
    judges: dict[str, list[Vote]] = {}
    for vote in votes:
        judges.setdefault(vote.judge, []).append(vote)
    return judges


def answer_of(own: Sequence[Vote]) -> Answer | None:
    """What one judge says: the answer that most of its votes give in each order, if that is the same."""
    given = {vote.answer for vote in own}
    if len(given) > 1:
        given = {_majority([v.answer for v in own if v.order == order]) for order in {v.order for v in own}}
    return given.pop() if len(given) == 1 else None


def orders_agree(own: Sequence[Vote]) -> bool | None:
    """Whether one judge has an answer in both orders. None unless it replied in both: an outage is no opinion."""
    replied = [vote for vote in own if vote.error is None]
    return answer_of(replied) is not None if len({vote.order for vote in replied}) == 2 else None


def judges_differ(votes: Sequence[Vote]) -> bool | None:
    """Whether the judges of a panel give opposite answers. None unless several took a side."""
    sides = [answer for own in by_judge(votes).values() if (answer := answer_of(own)) in OPPOSITE]
    return len(set(sides)) > 1 if len(sides) > 1 else None


def _settle(votes: Sequence[Vote], doubts: set[Doubt]) -> Answer | None:
    answers = []
    for own in by_judge(votes).values():
        if orders_agree(own) is False:
            doubts.add("orders_differ")
        elif len({vote.answer for vote in own}) > 1:
            doubts.add("low_confidence")
        answers.append(answer_of(own))
    if len(set(answers)) > 1:
        doubts.add("judges_differ")
    return _majority(answers)


def _majority(answers: list[Answer | None]) -> Answer | None:
    answer, count = Counter(answers).most_common(1)[0]
    return answer if 2 * count > len(answers) else None


def _status(answer: Answer | None, pass_if: str | None) -> Status:
    if answer in (None, "unclear"):
        return "unsure"
    if answer in ("a", "b", "tie"):
        return "answered"
    return "pass" if answer == pass_if else "fail"


def _disagreement(votes: Sequence[Vote]) -> str:
    sides = {vote.answer: vote.reason for vote in votes}
    return "The answers differ. " + " ".join(f"{answer}: {reason}" for answer, reason in sides.items()).strip()
