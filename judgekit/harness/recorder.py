"""What happens in a trial is written down here, and budgets are enforced here: outside the harness's process."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from judgekit.errors import InputError
from judgekit.model.trace import Effect, Step

T = TypeVar("T")
StopReason = Literal[
    "completed",
    "cancelled",
    "crashed",
    "budget_exceeded",
    "context_overflow",
    "off_script",
    "invalid_request",
    "ignored_cancellation",
    "model_unavailable",
]


class Ending(NamedTuple):
    reason: StopReason
    detail: str = ""
    data: dict[str, Any] | None = None


class Stopped(Exception):
    """The trial is over, so the request in hand gets no service."""


class Recorder:
    def __init__(self, limits: dict[str, float]) -> None:
        self.limits = limits
        self.used: Counter[str] = Counter()
        self.steps: list[Step] = []
        self.effects: list[Effect] = []
        self.cancelled = False
        self.ending: asyncio.Future[Ending] = asyncio.Future()
        """The first reason to stop."""
        self.fatal: InputError | None = None

    def add(self, step: Step) -> Step:
        step.step = len(self.steps) + 1
        self.steps.append(step)
        return step

    def event(self, name: str, words: str, /, **data: Any) -> Step:
        return self.add(Step("event", event=name, content=words, data=data or None))

    def end(self, ending: Ending) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    def stop(self, reason: StopReason, detail: str) -> NoReturn:
        self.end(Ending(reason, detail))
        raise Stopped

    def abort(self, error: InputError) -> NoReturn:
        """Stop the whole run, because its set-up is wrong."""
        self.fatal = error
        self.stop("model_unavailable", str(error))

    async def during(self, work: Coroutine[Any, Any, T]) -> T:
        """Serve a request for no longer than the trial lasts, however slow the model or tool."""
        task = asyncio.create_task(work)
        either: list[asyncio.Future[Any]] = [task, self.ending]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
            raise Stopped
        return task.result()

    def admit(self, what: str) -> None:
        """Let a request in, if the trial is still on."""
        if self.ending.done():
            raise Stopped
        if self.cancelled:
            self.stop("ignored_cancellation", f"the harness called {what} after the user had cancelled")

    def require(self, budget: str, needed: float) -> None:
        """Stop the trial if it needs more of a budget than there is."""
        if needed > self.limits.get(budget, needed):
            self.end(over_budget(budget, self.limits[budget], needed))
            raise Stopped

    def spend(self, **amounts: Any) -> None:
        self.used.update(amounts)
        for budget in amounts:
            self.require(budget, self.used[budget])


def over_budget(budget: str, limit: float, needed: float | None = None) -> Ending:
    data = {"budget": budget, "limit": limit, "needed": needed}
    return Ending("budget_exceeded", f"the {budget} budget of {limit:,.10g} ran out", data)
