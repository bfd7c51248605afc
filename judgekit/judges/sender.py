"""Get one completion from one judge: wait for a turn, retry within bounds, and account for every attempt."""

import asyncio
import random
from collections import defaultdict
from functools import cached_property
from importlib import import_module

from judgekit.errors import InputError
from judgekit.judges.decision_models import decision_body
from judgekit.judges.endpoints import OWN_KEY, Endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.judges.limits import CostLimit, PrioritySemaphore, QueueAwareTimeout, RateLimiter
from judgekit.judges.request import (
    BATCH_TOKENS,
    CACHING,
    REPLY_TOKENS,
    THINKING_TOKENS,
    Prompt,
    capped,
    refused_parameter,
    reply_cap,
    request_settings,
    without_a_suspect,
    without_refused,
)
from judgekit.judges.settings import JudgeSettings
from judgekit.judges.wire import Body, Caching, Completion, ModelFacts, Price, Transport
from judgekit.model.usage import Usage
from judgekit.model.verdict import SkipCause

BYTES_PER_TOKEN = 3
"""Cautious for English, about right for JSON and Chinese."""
FIRST_WAIT = 0.25
TIMEOUT, THINKING_TIMEOUT = 120, 600
_LONGEST_WAIT = 8
_LONGEST_PAUSE = 300
_MOST_EARLY_TIMEOUTS = 6
"""Timeouts from a judge that has yet to answer anything."""
# The share of a request's patience that each failure uses up.
_RETRY_COST = {"server": 1 / 6, "unreachable": 1 / 6, "timeout": 1 / 2, "rate_limit": 1 / 20}


class RequestSkipped(Exception):
    """No request was made, and not because anything failed."""

    def __init__(self, cause: SkipCause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class SharedLimits:
    """What all the judges of one invocation draw on."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self.slots = PrioritySemaphore(settings.concurrency)
        self.budget = CostLimit(settings.max_cost)
        self.usage = Usage()
        self.patience: dict[str, QueueAwareTimeout] = defaultdict(QueueAwareTimeout)
        """By server: several judges may wait in one queue."""
        self.deadline: float | None = None
        """By the event loop's clock: when to stop waiting, for a caller who cannot resume."""


def load_libraries(settings: JudgeSettings) -> None:
    """Import what the first request would. That takes up to seconds, which an event loop cannot spare."""
    transports = {endpoint.transport for endpoint in settings.endpoints}
    if "direct" in transports:
        import_module("judgekit.judges.direct_transport")
    if "litellm" in transports or settings.max_cost is not None:
        import_module("judgekit.judges.litellm_transport")


class Sender:
    def __init__(self, endpoint: Endpoint, shared: SharedLimits, response_format: Body) -> None:
        self.endpoint, self._shared, self._settings = endpoint, shared, shared.settings
        self.wanted = request_settings(
            endpoint, response_format, self._settings.votes, self._settings.judge_params or {}
        )
        self.parameters, self.headers = self.wanted.parameters, self._settings.judge_headers or {}
        self.proven = False
        """Whether any request has succeeded, which settles the parameters."""
        self.down: RequestFailure | None = None
        """Set once asking further is pointless."""
        self._replies = 0
        self._last_failure: RequestFailure | None = None
        self._patience = shared.patience[endpoint.base_url or endpoint.provider]
        self._pace = RateLimiter(shared.settings.rpm, shared.settings.tpm)
        # Until the key and the parameters are known to work, two requests find out for all.
        self._first_requests = asyncio.Semaphore(2)
        self._failed_ranks: set[int] = set()
        self._highest_cost, self._early_timeouts = 0.0, 0

    @cached_property
    def transport(self) -> Transport:
        """Opened at the first cache miss, so that a cached run imports no HTTP library."""
        if self.endpoint.custom:
            from judgekit.judges.custom_transport import CustomTransport

            return CustomTransport(self.endpoint.custom)
        if self.endpoint.transport == "direct":
            from judgekit.judges.direct_transport import DirectTransport

            return DirectTransport(self.endpoint, self.headers)
        from judgekit.judges.litellm_transport import LiteLLMTransport

        window = self._settings.context_window or self.parameters.get("num_ctx")
        return LiteLLMTransport(self.endpoint, self.headers, window)

    @cached_property
    def listed(self) -> ModelFacts:
        """What price lists say of the model. They are slow to load, so for a named server only where money matters."""
        settings = self._settings
        if self.endpoint.transport == "litellm" or not (
            settings.max_cost is not None or settings.dry_run or settings.batch
        ):
            return self.transport.facts
        from judgekit.judges.litellm_transport import listed_facts

        return listed_facts(self.endpoint.model)

    @property
    def thinks(self) -> bool:
        facts, asked = self.listed, self.wanted.thinks
        return facts.always_thinks or (facts.thinks_by_default if asked is None else asked)

    @property
    def longest_reply(self) -> int:
        return self.wanted.cap or min(THINKING_TOKENS, self.transport.facts.longest_reply or THINKING_TOKENS)

    @property
    def usual_reply(self) -> int:
        """The cap to start with."""
        return self.longest_reply if self.thinks or self.wanted.cap else REPLY_TOKENS

    @cached_property
    def price(self) -> Price | None:
        if self._settings.price:
            per_input, per_output = (dollars / 1e6 for dollars in self._settings.price)
            return Price(per_input, per_output, per_input, per_input)
        price = self.listed.price
        if not price and self._settings.max_cost is not None:
            raise InputError(
                f"--max-cost needs a price, and none is known for {self.endpoint.model}. "
                "Add --price IN OUT, in dollars per million input and output tokens."
            )
        return price

    def worked(self) -> None:
        """Note a reply, fresh or stored. A resumed run may have nothing left to ask but what failed before."""
        self._replies += 1
        self._failed_ranks.clear()

    async def hold(self, prompt: Prompt, parameters: Body, discount: float = 1) -> tuple[float, Body]:
        """Set aside the most that a request could cost, and return that with its parameters, capped to fit."""
        # No token is shorter than a byte.
        prompt_tokens, tokens = prompt.size + 500, prompt.reply_tokens
        price = (self.price or Price(0, 0, 0, 0)).at(prompt_tokens)
        for_prompt = max(price.input, price.cache_write) * prompt_tokens
        fewest = BATCH_TOKENS if self._settings.batch else REPLY_TOKENS
        if price.output and tokens > fewest and not self.wanted.cap:
            # Few replies need the room that is left for thinking, so a small budget does not stop for want of it.
            affordable = (self._shared.budget.unspent / discount / 4 - for_prompt) / price.output
            tokens = int(max(fewest, min(tokens, affordable)))
        parameters = capped(parameters, tokens)
        ceiling = max((for_prompt + price.output * reply_cap(parameters)) * discount, self._highest_cost)
        if not await self._shared.budget.hold(ceiling):
            raise RequestSkipped("budget", "the budget was spent before this was asked")
        return ceiling, parameters

    def body(self, prompt: Prompt, parameters: Body) -> Body:
        if self.transport.facts.only_decides:
            if not prompt.record:
                raise InputError(f"{self.endpoint.model} is a decision model, and cannot write. Name a chat model.")
            return decision_body(prompt) | parameters
        body = prompt.body(self.transport.facts.caching if parameters.get(CACHING) else Caching()) | parameters
        body.pop(CACHING, None)
        return body

    async def send(self, prompt: Prompt) -> Completion:
        """Raises RequestFailure when patience runs out, and InputError when no request could succeed."""
        try:
            async with asyncio.timeout_at(self._shared.deadline):
                return await self._send_with_retries(prompt)
        except TimeoutError:
            cause = f". Before that: {self._last_failure}" if self._last_failure else ""
            late = RequestFailure("timeout", f"no verdict within the timeout of {self._settings.timeout} s{cause}")
            self.down = self.down or late
            raise self.down from None

    async def _send_with_retries(self, prompt: Prompt) -> Completion:
        retry_cost, wait = 0.0, FIRST_WAIT
        replies = self._replies
        while True:
            try:
                if not self.proven:
                    async with self._first_requests:
                        if not self.proven:
                            return await self._negotiate_parameters(prompt)
                return await self._attempt(prompt, self.parameters)
            except RequestFailure as failure:
                self._last_failure = failure
                never_reached = failure.kind == "unreachable" and not self.proven
                # Under a small quota, most requests are turned away for each that gets through.
                others_got_through = failure.kind == "rate_limit" and self._replies > replies
                replies = self._replies
                if not others_got_through:
                    retry_cost += 1 / 3 if never_reached else _RETRY_COST.get(failure.kind, 1)
                if retry_cost > 0.999 or self.down:
                    self._give_up(failure, prompt.rank, never_reached)
                    raise
                await asyncio.sleep(wait * random.uniform(0.5, 1))
                wait = min(2 * wait, _LONGEST_WAIT)

    async def _negotiate_parameters(self, prompt: Prompt) -> Completion:
        """Find the parameters that the server takes. Only a success keeps them for the run."""
        parameters, insisted = self.parameters, self.wanted.insisted
        suspects: list[Body] = []
        while True:
            try:
                completion = await self._attempt(prompt, parameters)
            except RequestFailure as failure:
                if failure.kind not in ("rejected", "unsupported"):
                    raise
                fewer = without_refused(parameters, failure, insisted)
                if not fewer and (fewer := without_a_suspect(parameters, failure, insisted)):
                    suspects.append({name: value for name, value in parameters.items() if name not in fewer})
                if not fewer:
                    if name := refused_parameter(failure, insisted):
                        problem = f"the judge {self.endpoint.model} refused --judge-param {name}: {failure}"
                        raise InputError(f"{problem}\nChange it, or leave it out.") from None
                    raise
                parameters = fewer
            else:
                if not self.proven:
                    # Only the last suspect is known to have mattered. The next request tries the others again.
                    restored = {name: value for suspect in suspects[:-1] for name, value in suspect.items()}
                    self.proven, self.parameters = not restored, parameters | restored
                return completion

    async def _attempt(self, prompt: Prompt, parameters: Body) -> Completion:
        shared = self._shared
        await shared.slots.acquire(prompt.rank)
        try:
            ceiling, parameters = await self.hold(prompt, parameters)
            cost = ceiling
            try:
                await self._pace.turn(prompt.size // BYTES_PER_TOKEN + min(prompt.reply_tokens, 4 * REPLY_TOKENS))
                completion = await self._post(self.body(prompt, parameters))
                usage = completion.billed(self.price, take_quote=not self._settings.price)
                shared.usage.add(usage)
                cost = ceiling if usage.unpriced else usage.cost_usd
                self._highest_cost = max(self._highest_cost, usage.cost_usd)
                self.worked()
                cut_off = any(choice.cut_off for choice in completion.choices)
                if cut_off and reply_cap(parameters) < prompt.reply_tokens:
                    shared.budget.spent = True
                    raise RequestSkipped("budget", "the budget left too little room for this judge's reply")
                return completion
            except RequestFailure as failure:
                # A reply that never came, or that was no completion, may be billed all the same.
                maybe_billed = failure.kind in ("timeout", "cut_off") or failure.status == 200
                if maybe_billed:
                    shared.usage.unpriced += 1
                else:
                    cost = 0.0
                self._handle_failure(failure)
                raise
            finally:
                shared.budget.settle(ceiling, cost)
        finally:
            shared.slots.release()

    async def _post(self, body: Body) -> Completion:
        if self.down:
            raise RequestFailure("abandoned", str(self.down))
        self._shared.usage.requests += 1
        seconds = self._settings.timeout or (THINKING_TIMEOUT if reply_cap(body) > 4 * REPLY_TOKENS else TIMEOUT)
        try:
            return await self._patience.wait_for(self.transport.send(body), seconds)
        except TimeoutError:
            raise RequestFailure("timeout", f"no reply within {seconds:g} s (--timeout)", 504) from None
        except RequestFailure as failure:
            # A server may echo a header, and any of them may hold a key.
            for secret in (word for value in self.headers.values() for word in value.split() if len(word) >= 8):
                failure.args = (str(failure).replace(secret, "[HEADER]"),)
            raise

    def _handle_failure(self, failure: RequestFailure) -> None:
        """What a failure means for the other requests. It takes effect before the slot is free."""
        if failure.kind == "unsupported":  # so it was never sent
            self._shared.usage.requests -= 1
        # A 403 from a judge that has been answering is a content filter, and concerns one trace only.
        if failure.kind == "exhausted" or (failure.kind == "setup" and not (failure.status == 403 and self._replies)):
            self.down = failure
            raise InputError(f"the judge {self.endpoint.model} refused: {failure}\n{self._advice_for(failure)}")
        if failure.kind == "timeout" and not self.proven:
            self._early_timeouts += 1
        if (failure.retry_after or 0) > _LONGEST_PAUSE or (
            self._early_timeouts >= _MOST_EARLY_TIMEOUTS and not self.proven
        ):
            self.down = failure
        elif failure.retry_after is not None or failure.kind == "rate_limit":
            self._pace.pause(FIRST_WAIT if failure.retry_after is None else failure.retry_after)

    def _advice_for(self, failure: RequestFailure) -> str:
        endpoint = self.endpoint
        if failure.kind == "exhausted":
            return "The account's credit or quota is used up. Run this again when there is more: paid replies are kept."
        misplaced = failure.status in (404, 405) or 300 <= failure.status < 400
        if endpoint.transport != "direct":
            return "Check the model's name." if misplaced else f"Check {endpoint.credentials}."
        if not misplaced:
            return f"Put this server's key in {OWN_KEY}: a provider's own key is not sent to --base-url."
        return (
            f"Check --base-url, and that the server knows the name {endpoint.model}, which is sent whole. For a "
            "gateway that speaks a provider's own format, set a variable such as ANTHROPIC_API_BASE instead."
        )

    def _give_up(self, failure: RequestFailure, rank: int, never_reached: bool) -> None:
        """A few traces can each upset a server. More in a row than can be open at once means that it is down."""
        if failure.kind in _RETRY_COST or (failure.kind == "rejected" and not self._replies):
            self._failed_ranks.add(rank)
        if never_reached or len(self._failed_ranks) > 2 * self._settings.concurrency + 8:
            self.down = self.down or failure

    async def close(self) -> None:
        if "transport" in vars(self):
            await self.transport.close()
