"""When a request may go: free slots, a provider's quota, and the budget. And when to stop waiting for it."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from heapq import heappop, heappush
from itertools import count
from math import inf
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


class PrioritySemaphore:
    """A semaphore that serves the lowest rank first, so a trace's questions go while its prefix is still cached."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    async def acquire(self, rank: int) -> None:
        if self._free:
            self._free -= 1
            return
        turn = asyncio.get_running_loop().create_future()
        heappush(self._waiting, (rank, next(self._arrivals), turn))
        await turn

    def release(self) -> None:
        while self._waiting:
            turn = heappop(self._waiting)[2]
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._free += 1


class RateLimiter:
    """One judge's quota per minute, and the pause that all its requests share after a 429."""

    def __init__(self, rpm: int | None, tpm: int | None, minute: float = 60) -> None:
        self._rpm, self._tpm, self._minute = rpm, tpm, minute
        self._not_before = 0.0
        self._recent: deque[tuple[float, int]] = deque()
        self._recent_tokens = 0

    def pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, monotonic() + seconds)

    async def turn(self, tokens: int) -> None:
        while (wait := self._wait(tokens)) > 0:
            await asyncio.sleep(wait)
        if self._rpm:
            # Evenly spaced, and a little slower than allowed: providers meter parts of a minute too.
            self.pause(1.02 * self._minute / self._rpm)
        if self._tpm:
            self._recent.append((monotonic() + 1.02 * self._minute, tokens))
            self._recent_tokens += tokens

    def _wait(self, tokens: int) -> float:
        now = monotonic()
        while self._recent and self._recent[0][0] <= now:
            self._recent_tokens -= self._recent.popleft()[1]
        over = self._tpm and self._recent and self._recent_tokens + tokens > self._tpm
        return max(self._not_before, self._recent[0][0] if over else 0) - now


class QueueAwareTimeout:
    """The deadlines of one server's requests. While it answers others, a request may only be waiting in its queue."""

    def __init__(self) -> None:
        self._last_answer = -inf

    async def wait_for(self, reply: Awaitable[T], seconds: float) -> T:
        """Raises TimeoutError once the server has answered nobody for `seconds`."""
        loop = asyncio.get_running_loop()
        alarm: asyncio.TimerHandle

        def look() -> None:
            nonlocal alarm
            if self._last_answer + seconds > loop.time():
                alarm = loop.call_at(self._last_answer + seconds, look)
            else:
                deadline.reschedule(loop.time())

        alarm = loop.call_later(seconds, look)
        try:
            async with asyncio.timeout(None) as deadline:
                answer = await reply
        finally:
            alarm.cancel()
        self._last_answer = loop.time()
        return answer


class CostLimit:
    """Holds the most that each request in flight could cost, so that the limit is never passed."""

    def __init__(self, limit: float | None) -> None:
        self._left = self.unspent = inf if limit is None else limit
        self._holds = 0
        self._settled = asyncio.Event()
        self.spent = False

    async def hold(self, ceiling: float) -> bool:
        """False once the money has run out. Waits while requests in flight may yet give some back."""
        while ceiling > self._left and self._holds:
            self._settled.clear()
            await self._settled.wait()
        self.spent = self.spent or ceiling > self._left
        if not self.spent:
            self._left -= ceiling
            self._holds += 1
        return not self.spent

    def settle(self, ceiling: float, cost: float) -> None:
        self._left += ceiling - cost
        self.unspent -= cost
        self._holds -= 1
        self._settled.set()
