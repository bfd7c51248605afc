"""Get one completion from one judge: wait for a turn, retry within bounds, and account for every attempt."""

import asyncio
import random
import re
from functools import cached_property
from typing import Any

from judgekit.errors import InputError
from judgekit.judging.limits import Budget, Pace, Slots
from judgekit.judging.settings import Endpoint, JudgeSettings
from judgekit.judging.wire import Body, Completion, Failure, Price, Transport
from judgekit.usage import Usage
from judgekit.verdict import SkipCause

BYTES_PER_TOKEN = 3
"""Cautious for English, about right for JSON and Chinese."""
REPLY_TOKENS = 1024
LONG_REPLY_TOKENS = 8192
FIRST_WAIT = 0.25
_LONGEST_WAIT = 8
_LONGEST_PAUSE = 300
# The share of a request's patience that each failure uses up.
_STRAIN = {"server": 1 / 6, "unreachable": 1 / 6, "timeout": 1 / 2, "rate_limit": 1 / 20}
# Optional parameters, and the words by which servers name them.
_OPTIONAL = {
    "logprobs": r"log.?prob",
    "temperature": r"temperature",
    "response_format": r"response.?format|json.?schema|response.?schema|structured output|output_format|grammar",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
}
_GUESSES = ("logprobs", "temperature", "response_format")
"""What to do without, least valuable first."""


class Unasked(Exception):
    """No request was made, and not because anything failed."""

    def __init__(self, cause: SkipCause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Shared:
    """What all the judges of one invocation draw on."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self.slots = Slots(settings.concurrency)
        self.budget = Budget(settings.max_cost)
        self.usage = Usage()


class Sender:
    def __init__(self, endpoint: Endpoint, shared: Shared, response_format: Body) -> None:
        self.endpoint, self._shared, self._settings = endpoint, shared, shared.settings
        self.parameters: Body = {
            # Repeated votes at temperature 0 would only repeat themselves.
            "temperature": 0 if shared.settings.votes == 1 else 1,
            "max_tokens": REPLY_TOKENS,
            "response_format": response_format,
            "logprobs": True,
            "top_logprobs": 5,
        }
        self.proven = False
        """Whether any request has succeeded."""
        self.down: Failure | None = None
        """Set once asking further is pointless."""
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

    def allow_long_replies(self) -> None:
        """Hidden reasoning counts against the cap, and can use all of a small one."""
        for name in self.parameters.keys() & {"max_tokens", "max_completion_tokens"}:
            self.parameters = self.parameters | {name: LONG_REPLY_TOKENS}

    async def hold(self, size: int, parameters: Body, discount: float = 1) -> float:
        """Set aside the most that a prompt of `size` bytes could cost: no token is shorter than a byte."""
        price = self.price
        most = (
            max(price.input, price.cache_write) * (size + 500) + price.output * _reply_cap(parameters) if price else 0
        )
        ceiling = max(most * discount, self._dearest)
        if not await self._shared.budget.hold(ceiling):
            raise Unasked("budget", "the budget was spent before this was asked")
        return ceiling

    async def send(self, messages: list[dict[str, Any]], size: int, rank: int) -> Completion:
        """Raises Failure when patience runs out, and InputError when no request could succeed."""
        strain, wait = 0.0, FIRST_WAIT
        while True:
            try:
                if not self.proven:
                    async with self._scouts:
                        if not self.proven:
                            return await self._scout(messages, size, rank)
                return await self._attempt(messages, size, rank, self.parameters)
            except Failure as failure:
                never_reached = failure.kind == "unreachable" and not self.proven
                strain += 1 / 3 if never_reached else _STRAIN.get(failure.kind, 1)
                if strain > 0.999 or self.down:
                    self._give_up(failure, rank)
                    raise
                if failure.retry_after is None:
                    await asyncio.sleep(wait * random.uniform(0.5, 1))
                    wait = min(2 * wait, _LONGEST_WAIT)

    async def _scout(self, messages: list[dict[str, Any]], size: int, rank: int) -> Completion:
        """Find the parameters that the server takes, and keep them for the run."""
        guesses: list[str] = []
        while True:
            sent = _without(self.parameters, guesses)
            try:
                completion = await self._attempt(messages, size, rank, sent)
            except Failure as failure:
                if failure.kind not in ("rejected", "unsupported"):
                    raise
                if named := [
                    name for name in _OPTIONAL if name in sent and re.search(_OPTIONAL[name], str(failure).lower())
                ]:
                    renamed = {"max_completion_tokens": sent["max_tokens"]} if "max_tokens" in named else {}
                    self.parameters = _without(self.parameters, named) | renamed
                elif (untried := [name for name in _GUESSES if name in sent]) and "image" not in str(failure):
                    # The server did not say what it dislikes. A guess is kept only if the request then succeeds.
                    guesses.append(untried[0])
                else:
                    raise
            else:
                if not self.proven:
                    self.proven, self.parameters = True, sent
                return completion

    async def _attempt(self, messages: list[dict[str, Any]], size: int, rank: int, parameters: Body) -> Completion:
        shared, transport = self._shared, self.transport
        await shared.slots.acquire(rank)
        ceiling = cost = None
        try:
            ceiling = await self.hold(size, parameters)
            await self._pace.turn(size // BYTES_PER_TOKEN + _reply_cap(parameters))
            if self.down:
                raise Failure(self.down.kind, str(self.down), self.down.status)
            shared.usage.requests += 1
            # A request that gets no answer may be billed all the same.
            cost = ceiling
            try:
                async with asyncio.timeout(self._settings.timeout):
                    completion = await transport.send({"messages": messages, **parameters})
            except TimeoutError:
                raise Failure("timeout", f"no reply within {self._settings.timeout:g} s (--timeout)", 504) from None
            except Failure as failure:
                cost = cost if failure.kind == "timeout" else 0.0
                shared.usage.requests -= failure.kind == "unsupported"
                self._react(failure)
                raise
            usage = completion.billed(self.price)
            shared.usage.add(usage)
            cost, self._dearest = cost if usage.unpriced else usage.cost_usd, max(self._dearest, usage.cost_usd)
            self._failed_ranks.clear()
            return completion
        finally:
            if ceiling is not None:
                shared.budget.settle(ceiling, cost or 0.0)
            shared.slots.release()

    def _react(self, failure: Failure) -> None:
        """What a failure means for the other requests. It takes effect before the slot is free."""
        # A 403 from a judge that has been answering is a content filter, and concerns one trace only.
        if failure.kind == "setup" and not (failure.status == 403 and self.proven):
            self.down = failure
            raise InputError(f"the judge {self.endpoint.model} refused: {failure}\n{self._remedy(failure)}")
        if (failure.retry_after or 0) > _LONGEST_PAUSE:
            self.down = failure
        elif failure.retry_after is not None or failure.kind == "rate_limit":
            self._pace.pause(FIRST_WAIT if failure.retry_after is None else failure.retry_after)

    def _remedy(self, failure: Failure) -> str:
        if failure.status in (404, 405) or 300 <= failure.status < 400:
            return "Check the model's name and --base-url."
        if self.endpoint.transport == "direct":
            return "Put this server's key in JUDGEKIT_API_KEY."
        return "Check the provider's key (such as ANTHROPIC_API_KEY) and the account's credit, then run this again."

    def _give_up(self, failure: Failure, rank: int) -> None:
        """A few traces can each upset a server. More than can be open at once means that it is down."""
        if failure.kind != "overflow":
            self._failed_ranks.add(rank)
        if len(self._failed_ranks) > 2 * self._settings.concurrency + 8 or (
            failure.kind == "unreachable" and not self.proven
        ):
            self.down = self.down or failure

    async def close(self) -> None:
        if "transport" in vars(self):
            await self.transport.close()


def _reply_cap(parameters: Body) -> int:
    return int(parameters.get("max_tokens") or parameters.get("max_completion_tokens") or 128_000)


def _without(parameters: Body, names: list[str]) -> Body:
    return {name: value for name, value in parameters.items() if name.removeprefix("top_") not in names}
