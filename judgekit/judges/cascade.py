"""`--cascade`: when the votes so far are enough, by a calibration or else by the judge's own record."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from judgekit.judges.steadiness import AUDITED, Steadiness
from judgekit.model.verdict import Verdict, Vote
from judgekit.model.votes import by_judge, orders_agree
from judgekit.utils.files import lot

Suffices = Callable[[str, Sequence[Vote]], bool]
"""Whether a calibration accepts these votes on a criterion."""
Enough = Callable[[Verdict, int], Awaitable[bool]]
"""Whether to stop, given the verdict and the number of votes so far."""
InTurn = Callable[[Enough], Awaitable[Verdict]]
"""Asks one vote after another, until they are enough."""


class Cascade:
    def __init__(self, suffices: Suffices | None, votes_a_judge: int, open_traces: int) -> None:
        self._suffices, self._votes_a_judge = suffices, votes_a_judge
        self._records: dict[str, Steadiness] = defaultdict(lambda: Steadiness(open_traces))

    async def ask(self, criterion: str, trace_id: str, in_turn: InTurn) -> Verdict:
        suffices = self._suffices
        if suffices is None:
            return await self._by_steadiness(criterion, trace_id, in_turn)

        async def enough(verdict: Verdict, votes: int) -> bool:
            return suffices(criterion, verdict.votes)

        return await in_turn(enough)

    async def _by_steadiness(self, criterion: str, trace_id: str, in_turn: InTurn) -> Verdict:
        record = self._records[criterion]
        turn, audited = record.take_turn(), lot(f"{criterion} {trace_id}") < AUDITED
        sure_at_first: list[bool] = []

        async def enough(verdict: Verdict, votes: int) -> bool:
            sure = [not part.doubts and part.status != "unsure" for part in _parts(verdict)]
            if votes > 1:
                # Once a judge has given all its votes, the next is asked only in doubt.
                return votes % self._votes_a_judge == 0 and all(sure)
            sure_at_first.extend(sure)
            if audited or not all(sure) or not await record.is_steady(turn):
                return False
            record.spared += 1
            return True

        verdict = await in_turn(enough)
        agreed = [_first_judge_agrees(part) for part, sure in zip(_parts(verdict), sure_at_first, strict=False) if sure]
        record.end_turn(turn, [not same for same in agreed if same is not None])
        return verdict

    def note(self) -> str | None:
        records = self._records.values()
        if not records:
            return None
        spared, turns = sum(record.spared for record in records), sum(record.turns for record in records)
        flips, audits = sum(record.flips for record in records), sum(record.audits for record in records)
        return (
            f"--cascade left {spared:,} of {turns:,} verdicts to one order. Where a confident answer was asked again, "
            f"the other order differed in {flips:,} of {audits:,}."
        )


def _parts(verdict: Verdict) -> Sequence[Verdict]:
    return verdict.items or [verdict]


def _first_judge_agrees(verdict: Verdict) -> bool | None:
    """With itself, in the other order. None if that was not asked."""
    return orders_agree(next(iter(by_judge(verdict.votes).values()), []))
