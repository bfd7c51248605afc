"""Get one completion from one judge: wait for a turn, retry within bounds, and account for every attempt."""

import asyncio
import random
from functools import cached_property
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.judging.limits import CostLimit, Pace, Slots
from judgekit.judging.parameters import REPLY_TOKENS, capped, next_try, reply_cap, wanted
from judgekit.judging.settings import Endpoint, JudgeSettings
from judgekit.judging.wire import Body, Completion, Price, RequestFailure, Transport
from judgekit.records.usage import Usage
from judgekit.records.verdict import SkipCause

BYTES_PER_TOKEN = 3
"""Cautious for English, about right for JSON and Chinese."""
FIRST_WAIT = 0.25
_LONGEST_WAIT = 8
_LONGEST_PAUSE = 300
# The share of a request's patience that each failure uses up.
_STRAIN = {"server": 1 / 6, "unreachable": 1 / 6, "timeout": 1 / 2, "rate_limit": 1 / 20}


class Unasked(Exception):
    """No request was made, and not because anything failed."""

    def __init__(self, cause: SkipCause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Prompt(NamedTuple):
    messages: list[dict[str, Any]]
    size: int
    """In bytes."""
    rank: int = 0
    """Which trace it is about. Earlier ones go first."""
    reply_tokens: int = REPLY_TOKENS


class Allowance:
    """What all the judges of one invocation draw on."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self.slots = Slots(settings.concurrency)
        self.budget = CostLimit(settings.max_cost)
        self.usage = Usage()


class Sender:
    def __init__(self, endpoint: Endpoint, shared: Allowance, response_format: Body) -> None:
        self.endpoint, self._shared, self._settings = endpoint, shared, shared.settings
        self.parameters = wanted(response_format, shared.settings.votes)
        self.proven = False
        """Whether any request has succeeded, which settles the parameters."""
        self.down: RequestFailure | None = None
        """Set once asking further is pointless."""
        self._has_worked = False
        self._pace = Pace(shared.settings.rpm, shared.settings.tpm)
        # Until the key and the parameters are known to work, two requests find out for all.
        self._scouts = asyncio.Semaphore(2)
        self._failed_ranks: set[int] = set()
        self._dearest = 0.0

    @cached_property
    def transport(self) -> Transport:
        """Opened at the first cache miss, so that a cached run imports no HTTP library."""
        model, kind, url, custom = self.endpoint
        if custom:
            from judgekit.judging.custom_transport import CustomTransport

            return CustomTransport(custom)
        if kind == "direct":
            from judgekit.judging.direct_transport import DirectTransport

            return DirectTransport(model, url or "")
        from judgekit.judging.litellm_transport import LiteLLMTransport

        return LiteLLMTransport(model, url, self._settings.context_window, self._settings.timeout)

    @cached_property
    def price(self) -> Price | None:
        if self._settings.price:
            per_input, per_output = (dollars / 1e6 for dollars in self._settings.price)
            return Price(per_input, per_output, per_input, per_input)
        price = self.transport.facts.price
        if not price and (self._settings.max_cost is not None or self._settings.dry_run):
            from judgekit.judging.litellm_transport import list_price

            price = list_price(self.endpoint.model)
        if not price and self._settings.max_cost is not None:
            raise InputError(
                f"--max-cost needs a price, and none is known for {self.endpoint.model}. "
                "Add --price IN OUT, in dollars per million input and output tokens."
            )
        return price

    def worked(self) -> None:
        """Note a reply, fresh or stored. A resumed run may have nothing left to ask but what failed before."""
        self._has_worked = True
        self._failed_ranks.clear()

    async def hold(self, size: int, parameters: Body, discount: float = 1) -> float:
        """Set aside the most that a prompt of `size` bytes could cost: no token is shorter than a byte."""
        price = self.price
        most = max(price.input, price.cache_write) * (size + 500) + price.output * reply_cap(parameters) if price else 0
        ceiling = max(most * discount, self._dearest)
        if not await self._shared.budget.hold(ceiling):
            raise Unasked("budget", "the budget was spent before this was asked")
        return ceiling

    async def send(self, prompt: Prompt) -> Completion:
        """Raises Failure when patience runs out, and InputError when no request could succeed."""
        strain, wait = 0.0, FIRST_WAIT
        while True:
            try:
                if not self.proven:
                    async with self._scouts:
                        if not self.proven:
                            return await self._scout(prompt)
                return await self._attempt(prompt, self.parameters)
            except RequestFailure as failure:
                never_reached = failure.kind == "unreachable" and not self.proven
                strain += 1 / 3 if never_reached else _STRAIN.get(failure.kind, 1)
                if strain > 0.999 or self.down:
                    self._give_up(failure, prompt.rank, never_reached)
                    raise
                await asyncio.sleep(wait * random.uniform(0.5, 1))
                wait = min(2 * wait, _LONGEST_WAIT)

    async def _scout(self, prompt: Prompt) -> Completion:
        """Find the parameters that the server takes. Only a success keeps them for the run."""
        parameters = self.parameters
        while True:
            try:
                completion = await self._attempt(prompt, parameters)
            except RequestFailure as failure:
                if failure.kind not in ("rejected", "unsupported") or not (fewer := next_try(parameters, failure)):
                    raise
                parameters = fewer
            else:
                if not self.proven:
                    self.proven, self.parameters = True, parameters
                return completion

    async def _attempt(self, prompt: Prompt, parameters: Body) -> Completion:
        shared, parameters = self._shared, capped(parameters, prompt.reply_tokens)
        await shared.slots.acquire(prompt.rank)
        try:
            ceiling = cost = await self.hold(prompt.size, parameters)
            try:
                await self._pace.turn(prompt.size // BYTES_PER_TOKEN + prompt.reply_tokens)
                completion = await self._post({"messages": prompt.messages, **parameters})
                usage = completion.billed(self.price)
                shared.usage.add(usage)
                cost, self._dearest = ceiling if usage.unpriced else usage.cost_usd, max(self._dearest, usage.cost_usd)
                self.worked()
                return completion
            except RequestFailure as failure:
                # A reply that never came, or that was no completion, may be billed all the same.
                maybe_billed = failure.kind == "timeout" or failure.status == 200
                cost = ceiling if maybe_billed else 0.0
                shared.usage.unpriced += maybe_billed
                self._react(failure)
                raise
            finally:
                shared.budget.settle(ceiling, cost)
        finally:
            shared.slots.release()

    async def _post(self, body: Body) -> Completion:
        if self.down:
            raise RequestFailure("abandoned", str(self.down))
        self._shared.usage.requests += 1
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self.transport.send(body)
        except TimeoutError:
            raise RequestFailure("timeout", f"no reply within {self._settings.timeout:g} s (--timeout)", 504) from None

    def _react(self, failure: RequestFailure) -> None:
        """What a failure means for the other requests. It takes effect before the slot is free."""
        self._shared.usage.requests -= failure.kind == "unsupported"
        # A 403 from a judge that has been answering is a content filter, and concerns one trace only.
        if failure.kind == "setup" and not (failure.status == 403 and self._has_worked):
            self.down = failure
            raise InputError(f"the judge {self.endpoint.model} refused: {failure}\n{self._remedy(failure)}")
        if (failure.retry_after or 0) > _LONGEST_PAUSE:
            self.down = failure
        elif failure.retry_after is not None or failure.kind == "rate_limit":
            self._pace.pause(FIRST_WAIT if failure.retry_after is None else failure.retry_after)

    def _remedy(self, failure: RequestFailure) -> str:
        if failure.status in (404, 405) or 300 <= failure.status < 400:
            return "Check the model's name and --base-url."
        if self.endpoint.transport == "direct":
            return "Put this server's key in JUDGEKIT_API_KEY."
        return "Check the provider's key (such as ANTHROPIC_API_KEY) and the account's credit, then run this again."

    def _give_up(self, failure: RequestFailure, rank: int, never_reached: bool) -> None:
        """A few traces can each upset a server. More in a row than can be open at once means that it is down."""
        if failure.kind in _STRAIN or (failure.kind == "rejected" and not self._has_worked):
            self._failed_ranks.add(rank)
        if never_reached or len(self._failed_ranks) > 2 * self._settings.concurrency + 8:
            self.down = self.down or failure

    async def close(self) -> None:
        if "transport" in vars(self):
            await self.transport.close()
