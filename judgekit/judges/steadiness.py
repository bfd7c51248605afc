"""`--cascade` with no labels: how often one question's two orders differ, and so whether the first will do."""

import asyncio
from collections import deque
from collections.abc import Sequence

from judgekit import stats

AUDITED = 0.1
"""The share of confident verdicts that are asked in both orders whatever the judge's record."""
MOST_FLIPS = 0.08
"""What the upper end of a one-sided 90% interval may be, over the latest audits."""
_Z = 1.2816
_WARM_UP, _REMEMBERED = 20, 200
_LATELY, _FLIPS_LATELY = 15, 3


class Steadiness:
    """A verdict's turn decides which audits it goes by, so that a rerun asks just what the first run asked."""

    def __init__(self, lag: int) -> None:
        """`lag` is how many verdicts may be under way at once."""
        self.turns = self.audits = self.flips = self.spared = 0
        self._lag, self._latest = lag, deque[bool](maxlen=_REMEMBERED)
        self._early: dict[int, Sequence[bool]] = {}
        self._steady_after = [False]
        """By the number of turns that have ended."""
        self._progress = asyncio.Event()

    def take_turn(self) -> int:
        self.turns += 1
        return self.turns - 1

    async def is_steady(self, turn: int) -> bool:
        known = 0 if turn < _WARM_UP else max(_WARM_UP, turn - min(turn // 2, self._lag))
        while len(self._steady_after) <= known:
            self._progress.clear()
            await self._progress.wait()
        return self._steady_after[known]

    def end_turn(self, turn: int, flips: Sequence[bool]) -> None:
        """`flips` says, for each confident first answer that was asked again, whether the other order differed."""
        self._early[turn] = flips
        while (found := self._early.pop(len(self._steady_after) - 1, None)) is not None:
            self._latest.extend(found)
            self.audits, self.flips = self.audits + len(found), self.flips + sum(found)
            self._steady_after.append(self._rarely_flips() if found else self._steady_after[-1])
        self._progress.set()

    def _rarely_flips(self) -> bool:
        latest = list(self._latest)
        bound = stats.wilson(sum(latest), len(latest), _Z)
        return bound is not None and bound.high <= MOST_FLIPS and sum(latest[-_LATELY:]) < _FLIPS_LATELY
