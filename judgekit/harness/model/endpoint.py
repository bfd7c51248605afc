"""The model as a harness meets it: scripted or live, with a context window, faults and a meter."""

import asyncio
import time
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import Any

import msgspec

from judgekit.checks.values import brief, difference
from judgekit.errors import InputError
from judgekit.harness.model import chat
from judgekit.harness.model.chat import Json, Refusal
from judgekit.harness.model.script import Departure, Script
from judgekit.harness.recorder import Recorder
from judgekit.harness.scenario import Scenario
from judgekit.judges.endpoints import Endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.model.normalized import parse_arguments
from judgekit.model.trace import Step

SCRIPTED = "scripted"

# Only these reach litellm, which would also obey an `api_base` and send the real key there.
_FORWARDED = (
    *("messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed"),
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "reasoning_effort"),
)
_FAULT_STATUS = {"timeout": 408, "rate_limit": 429, "error": 500}


class ModelEndpoint:
    def __init__(self, scenario: Scenario, recorder: Recorder, live: Endpoint | None) -> None:
        self.scenario, self.recorder, self.live = scenario, recorder, live
        self.name = live.model if live else SCRIPTED
        self.script = Script(scenario)
        self.refusal: Refusal | None = None
        """Why the latest request got no completion."""
        self.priced = True
        self._requests = 0
        self._previous: list[Any] = []

    async def complete(self, body: Json) -> Json:
        """A chat completion, or a Refusal."""
        return await self.recorder.during(self._complete(body))

    async def _complete(self, body: Json) -> Json:
        self.recorder.admit("the model")
        self.recorder.spend(model_calls=1, steps=1)
        self._requests += 1
        try:
            request = msgspec.convert(body, chat.ChatRequest)
        except msgspec.ValidationError as error:
            self.recorder.stop("invalid_request", f"the harness sent a malformed request: {error}")
        tokens = chat.count_tokens(body["messages"], body.get("tools"))
        step, started = self._record_request(body["messages"]), time.monotonic()
        try:
            self._obstruct(tokens)
            if self.live and self.script.position + 1 >= self.scenario.live_from:
                reply, cost = await self._ask(self.live, body, tokens)
            else:
                reply = chat.completion(self._play(request), tokens)
                # Before a live model takes over, scripted turns are free. With none, the scenario's price applies.
                cost = 0.0 if self.live else None
        except Refusal as refusal:
            self.refusal = refusal
            raise
        self.refusal = None
        step.latency_ms = round(1000 * (time.monotonic() - started), 1)
        self._meter(step, reply["usage"], cost)
        self._record_reply(reply["choices"][0]["message"])
        return {
            "id": f"chatcmpl-{self._requests}",
            "object": "chat.completion",
            "created": int(self.scenario.now.timestamp()),
            "model": self.name,
            "choices": reply["choices"],
            "usage": reply["usage"],
        }

    def _record_request(self, messages: list[Any]) -> Step:
        """Only what is new is stored, or a trace would grow with the square of its length."""
        kept = len(list(takewhile(bool, map(eq, self._previous, messages))))
        self._previous = messages
        return self.recorder.event("model_request", f"{len(messages)} sent", kept=kept, messages=messages[kept:])

    def _obstruct(self, tokens: int) -> None:
        if fault := self.scenario.fault(None, self._requests):
            self.recorder.event("fault", f"{fault.kind} in the model", kind=f"model_{fault.kind}")
            raise Refusal(_FAULT_STATUS[fault.kind], fault.kind, fault.text or f"{fault.kind}: try again")
        window = self.scenario.context_window
        if tokens > window:
            words = f"This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
            raise self._overflow(words)

    def _overflow(self, words: str) -> Refusal:
        self.recorder.event("context_overflow", words)
        return Refusal(400, chat.OVERFLOW, words)

    def _play(self, request: chat.ChatRequest) -> Json:
        if not self.scenario.script:
            problem = "has no script, and the harness called the model. Add a `script`, or pass --model."
            self.recorder.abort(InputError(f"The scenario {self.scenario.id!r} {problem}"))
        if unpaired := request.unpaired():
            self.recorder.stop("invalid_request", unpaired)
        try:
            return self.script.reply(request)
        except Departure as departure:
            self.recorder.stop("off_script", ". ".join([str(departure), *_infidelities(self.recorder.steps)][:2]))

    async def _ask(self, live: Endpoint, body: Json, tokens: int) -> tuple[Json, float | None]:
        from judgekit.judges.litellm_transport import chat as ask

        try:
            reply, cost = await ask({key: body[key] for key in _FORWARDED if key in body}, live)
        except asyncio.CancelledError:
            self.priced = False  # the provider may bill a reply that nobody waited for
            raise
        except InputError as error:
            self.recorder.abort(error)
        except RequestFailure as failure:
            if failure.kind in ("setup", "exhausted", "unreachable"):
                self.recorder.abort(InputError(f"--model {live.model}: {failure} Check its key, name and address."))
            if failure.kind == "overflow":
                raise self._overflow(str(failure)) from None
            code = "invalid_request_error" if failure.kind in ("rejected", "unsupported") else chat.OUTAGE
            raise Refusal(failure.status, code, str(failure)) from None
        if not reply.get("usage", {}).get("prompt_tokens"):
            reply["usage"] = chat.completion(reply["choices"][0]["message"], tokens)["usage"]
        return reply, cost

    def _meter(self, step: Step, usage: Json, cost: float | None) -> None:
        read, written = usage["prompt_tokens"], usage["completion_tokens"]
        step.llm_input_tokens, step.llm_output_tokens = read, written
        price = self.scenario.price
        if cost is None and price:
            cost = (read * price.input + written * price.output) / 1e6
        if cost is None and self.scenario.budget.cost_usd is not None:
            problem = (
                f"has a cost budget, but the price of {self.name} is unknown. Add `price: {{input: 3, output: 15}}`."
            )
            self.recorder.abort(InputError(f"The scenario {self.scenario.id!r} {problem}"))
        self.priced &= cost is not None
        self.recorder.spend(tokens=read + written, cost_usd=cost or 0)

    def _record_reply(self, message: Json) -> None:
        text = message.get("content")
        if text and message.get("tool_calls"):
            self.recorder.add(Step("message", "assistant", text))
        elif text:
            # The answer is what the harness makes of this.
            self.recorder.event("model_reply", text)
        for call in message.get("tool_calls") or ():
            name, text = call["function"]["name"], call["function"]["arguments"]
            self.recorder.event("proposal", f"{name}({text})", tool=name, args=parse_arguments(text))


def _infidelities(steps: list[Step]) -> Iterator[str]:
    """How the latest calls differ from what the model proposed, which is often why a script was left."""
    start = max((step.step or 0 for step in steps if step.llm_input_tokens), default=0)
    made = [step.tool for step in steps[start:] if step.tool]
    proposed = [
        (step.data["tool"], step.data["args"]) for step in steps[start:] if step.event == "proposal" and step.data
    ]
    for name, args in proposed:
        times = sum((call.name, call.args) == (name, args) for call in made)
        altered = [call for call in made if call.name == name and (name, call.args) not in proposed]
        if times > proposed.count((name, args)):
            yield f"The harness made the call to {name} {times} times"
        elif not times and altered:
            yield f"The harness changed the arguments of {name}: {difference(args, altered[0].args)}"
        elif not times:
            yield f"The harness never made the call {name}({brief(args)})"
