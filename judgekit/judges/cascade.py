"""`--cascade`: when the votes so far are enough, by a calibration or else by the judge's own record."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence

from judgekit import stats
from judgekit.model.verdict import Verdict, Vote
from judgekit.model.votes import by_judge, orders_agree
from judgekit.utils.files import stable_random

AUDITED = 0.1
"""The share of confident verdicts that are asked in both orders whatever the judge's record."""
MOST_FLIPS = 0.08
"""What the upper end of a one-sided 90% interval may be, over the latest audits."""
_Z = 1.2816
_WARM_UP, _REMEMBERED = 20, 200
_LATELY, _FLIPS_LATELY = 15, 3

Suffices = Callable[[str, Sequence[Vote]], bool]
"""Whether a calibration accepts these votes on a criterion."""
Enough = Callable[[Verdict, int], Awaitable[bool]]
"""Whether to stop, given the verdict and the number of votes so far."""
InTurn = Callable[[Enough], Awaitable[Verdict]]
"""Asks one vote after another, until they are enough."""


class OrderConsistency:
    """A verdict's turn decides which audits it goes by, so that a rerun asks just what the first run asked."""

    def __init__(self, lag: int) -> None:
        """`lag` is how many verdicts may be under way at once."""
        self.turns = self.audits = self.flips = self.spared = 0
        self._lag, self._latest = lag, deque[bool](maxlen=_REMEMBERED)
        self._early: dict[int, Sequence[bool]] = {}
        self._consistent_after = [False]
        """By the number of turns that have ended."""
        self._progress = asyncio.Event()

    def take_turn(self) -> int:
        self.turns += 1
        return self.turns - 1

    async def is_consistent(self, turn: int) -> bool:
        known = 0 if turn < _WARM_UP else max(_WARM_UP, turn - min(turn // 2, self._lag))
        while len(self._consistent_after) <= known:
            self._progress.clear()
            await self._progress.wait()
        return self._consistent_after[known]

    def end_turn(self, turn: int, flips: Sequence[bool]) -> None:
        """`flips` says, for each confident first answer that was asked again, whether the other order differed."""
        self._early[turn] = flips
        while (found := self._early.pop(len(self._consistent_after) - 1, None)) is not None:
            self._latest.extend(found)
            self.audits, self.flips = self.audits + len(found), self.flips + sum(found)
            self._consistent_after.append(self._rarely_flips() if found else self._consistent_after[-1])
        self._progress.set()

    def _rarely_flips(self) -> bool:
        latest = list(self._latest)
        bound = stats.wilson(sum(latest), len(latest), _Z)
        return bound is not None and bound.high <= MOST_FLIPS and sum(latest[-_LATELY:]) < _FLIPS_LATELY


class Cascade:
    def __init__(self, suffices: Suffices | None, votes_a_judge: int, open_traces: int) -> None:
        self._suffices, self._votes_a_judge = suffices, votes_a_judge
        self._records: dict[str, OrderConsistency] = defaultdict(lambda: OrderConsistency(open_traces))

    async def ask(self, criterion: str, trace_id: str, in_turn: InTurn) -> Verdict:
        suffices = self._suffices
        if suffices is None:
            return await self._by_consistency(criterion, trace_id, in_turn)

        async def enough(verdict: Verdict, votes: int) -> bool:
            return suffices(criterion, verdict.votes)

        return await in_turn(enough)

    async def _by_consistency(self, criterion: str, trace_id: str, in_turn: InTurn) -> Verdict:
        record = self._records[criterion]
        turn, audited = record.take_turn(), stable_random(f"{criterion} {trace_id}") < AUDITED
        sure_at_first: list[bool] = []

        async def enough(verdict: Verdict, votes: int) -> bool:
            sure = [not part.doubts and part.status != "unsure" for part in _parts(verdict)]
            if votes > 1:
                # Once a judge has given all its votes, the next is asked only in doubt.
                return votes % self._votes_a_judge == 0 and all(sure)
            sure_at_first.extend(sure)
            if audited or not all(sure) or not await record.is_consistent(turn):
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
