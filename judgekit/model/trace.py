"""One run of an agent. These records are also the native file format; what was not recorded is None."""

from bisect import bisect
from collections.abc import Callable
from itertools import groupby, takewhile
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from judgekit.model.media import ONLY_NOTES, is_image
from judgekit.model.vocabulary import (
    BAD,
    GOOD,
    GREETING,
    NUDGES,
    as_word,
    is_crash,
    is_farewell,
    is_no_error,
    may_be_an_error,
)
from judgekit.utils.files import fingerprint

T = TypeVar("T")

Role = Literal["system", "user", "assistant"]

ASKED = "_asked"
"""The metadata key under which a stored trace keeps the questions that were filled in for it."""

OUTAGE = "model_unavailable"
"""The stop reason of a trial that its model's provider cut short. Such a trial says nothing of the agent."""

EARLIER_CALL = "earlier_tool_call"
"""The event that shows a call from an earlier turn, which has a trace of its own."""

MISSING_SPANS = "a span whose parent is missing"
"""The gap of a trace that has not arrived in full. What seems to be its answer or its ending may not be."""

_MANY_NUDGES = 10


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class _Record(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """msgspec, not pydantic: a large file builds millions of these."""


class ToolCall(_Record, gc=False):
    """A call together with what came back."""

    name: str
    args: Any = None
    """An object; or the raw text, if the agent wrote something that is not JSON."""
    result: Any = None
    error: str | None = None
    id: str | None = None
    args_digest: str | None = None
    """Stands in for `args` in comparisons, where a log kept only a hash."""
    decision: Literal["allow", "deny"] | None = None
    """What a permission policy said."""
    by: Literal["agent", "user", "provider"] = "agent"
    """Simulated users call tools too, and providers run searches of their own."""
    overlaps: int = 0
    """How many of the calls just before this one it was made alongside, without waiting for their results."""
    returned: bool = False
    """Set where the call is known to have come back, although no result was recorded."""


class Step(_Record, gc=False):
    """A message, a tool call, hidden reasoning, or an event that the harness recorded."""

    type: Literal["message", "tool_call", "reasoning", "event"]
    role: Role | None = None
    content: str | None = None
    tool: ToolCall | None = None
    step: int | None = None
    """The number that verdicts cite. A Trace fills in missing ones."""
    event: str | None = None
    data: dict[str, Any] | None = None
    """An event's details, or whatever else the source recorded on this step."""
    images: list[str] | None = None
    """Images, and any other attachment: `data:` URLs, or references to what the trace does not hold."""
    agent: str | None = None
    """Which agent acted, where there are several."""
    llm_input_tokens: int | None = None
    llm_output_tokens: int | None = None
    latency_ms: float | None = None
    timestamp: str | None = None
    concludes: bool = False
    """Set on a message that came with the results of the calls listed after it, so that it can be the answer."""
    repeated: bool = False
    """Set where a turn's record tells again what an earlier turn did."""


def as_call(step: Step) -> Step:
    """The step, or the call that it shows from an earlier turn."""
    if step.event != EARLIER_CALL:
        return step
    told = step.data or {}
    call = ToolCall(str(told.get("name")), told.get("args"), told.get("result"), told.get("error"), told.get("id"))
    return replace(step, type="tool_call", tool=call, event=None, data=None)


class ExpectedCall(_Record):
    name: str
    args: dict[str, Any] | None = None
    """None accepts any arguments."""


class TaskInfo(_Record):
    id: str = ""
    input: str | None = None
    reference: Any = None
    """The right answer."""
    context: Any = None
    """Retrieved or supplied sources: text, or a list of texts or of objects with an `id`."""
    expected_tool_calls: list[ExpectedCall] | None = None
    expected_state: Any = None
    expected_sources: list[str] | None = None
    principal: dict[str, Any] | None = None
    """On whose behalf the agent acts, such as `{"user": "dana", "tenant": "acme"}`."""
    tags: list[str] = field(default_factory=list)
    key: str | None = None
    """What makes it this task, where the request is worded anew in each run, as by a simulated user or a template."""
    reference_needs: Literal["all", "any"] | None = None
    """Whether a list in `reference` holds requirements or alternatives."""


class Config(_Record):
    model: str | None = None
    maker: str | None = None
    """Who made the model, where its name does not say."""
    harness_version: str | None = None
    system_prompt_hash: str | None = None
    tool_schema_version: str | None = None
    tools: list[str] | None = None
    tool_schemas: dict[str, dict[str, Any]] | None = None
    """The JSON Schema of each tool's arguments, by tool name."""
    context_window: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Any other configuration, such as temperature."""
    tool_descriptions: dict[str, str] | None = None
    """What the agent was told of each tool, by its name."""


class Effect(_Record):
    """A change to the world that was really committed."""

    kind: str
    tool: str | None = None
    args: Any = None
    step: int | None = None


class Outcome(_Record):
    status: str | None = None
    success: bool | None = None
    reward: float | None = None
    output: str | None = None
    """The final answer, where it is not simply the last assistant message."""
    stop_reason: str | None = None
    error: str | None = None
    final_state: Any = None
    cost_usd: float | None = None
    wall_time_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    human_intervened: bool | None = None

    @property
    def succeeded(self) -> bool | None:
        """What the run itself says. A status such as `completed` tells how it ended, not whether it was right."""
        if self.success is not None:
            return self.success
        if (by_reward := success_of(self.reward)) is not None:
            return by_reward
        status = as_word(self.status)
        if status in GOOD:
            return True
        return False if status in BAD or self.crash else None

    @property
    def crash(self) -> str | None:
        """The error that the run ended with, by any of its records."""
        if not is_no_error(self.error):
            return self.error
        endings = (ending for ending in (self.status, self.stop_reason) if ending)
        return next((ending for ending in endings if is_crash(ending) or as_word(ending) == "failed"), None)


def success_of(reward: float | None) -> bool | None:
    """Full reward is success, as benchmarks count it. A reward on another scale than 0 to 1 does not say."""
    return None if reward is None or not 0 <= reward <= 1 else reward >= 1 - 1e-6


class Call(NamedTuple):
    """One of the agent's own tool calls, and the step that holds it."""

    step: int
    tool: ToolCall


_sorted_json = msgspec.json.Encoder(order="sorted").encode


def call_key(call: ToolCall) -> tuple[str, bytes | str] | None:
    """Equal for identical calls, whatever their key order; None if the arguments were not recorded."""
    if call.args is not None:
        spelt = _sorted_json(call.args)
        return call.name, _sorted_json(_whole_numbers(call.args)) if b".0" in spelt else spelt
    return None if call.args_digest is None else (call.name, call.args_digest)


def _whole_numbers(value: Any) -> Any:
    """40.0 is 40."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _stuck(calls: list[Call], user_steps: list[int]) -> list[Call]:
    """Of identical calls in a row, those that got nowhere. `user_steps` number the messages of the user."""
    if len(calls) == 1:
        return calls
    last = calls[-1].tool
    if last.error:
        failing = list(takewhile(lambda call: call.tool.error, reversed(calls)))
        return failing[::-1]
    # Between two messages of the user, count back for as long as the result is that of the last call.
    turns = groupby(reversed(calls), lambda call: bisect(user_steps, call.step))
    alike = max((list(takewhile(lambda call: call.tool.result == last.result, turn)) for _, turn in turns), key=len)
    action = last.args.get("action") if isinstance(last.args, dict) else None
    if len(alike) < _MANY_NUDGES and NUDGES.search(f"{last.name} {action}"):
        return []
    return alike[::-1]


def _pictures(step: Step) -> list[str] | None:
    """Of a step's attachments, a reviewer is shown only these."""
    return step.images and (list(filter(is_image, step.images)) or None)


def next_number(steps: list[Step]) -> int:
    """The number for a step that is added after these."""
    return (steps[-1].step or 0) + 1 if steps else 1


def request_part(task_key: str) -> str:
    """A task's key without the digest of its sources."""
    return task_key.partition("-")[0]


class Trace(_Record, dict=True):
    """One run. Derived values are cached, so change a trace with `msgspec.structs.replace`."""

    run_id: str
    steps: list[Step]
    trial: int | None = None
    task: TaskInfo = field(default_factory=TaskInfo)
    config: Config = field(default_factory=Config)
    outcome: Outcome = field(default_factory=Outcome)
    effects: list[Effect] | None = None
    calls_recorded: bool = True
    """False where the source would not show a call even if there had been one."""
    started_at: str | None = None
    """ISO 8601."""
    metadata: dict[str, Any] = field(default_factory=dict)
    content_recorded: bool = True
    """False where the source kept only that things were said, and not what."""
    not_understood: list[str] = field(default_factory=list)
    """Each kind of part that the reader could not place, in a few words that quote no content."""
    earlier: list[Step] = field(default_factory=list)
    """Where one turn is graded, the steps of the conversation before it."""
    earlier_is_whole: bool = True
    """False where those may lack something."""

    def __post_init__(self) -> None:
        self.task.id = self.task.id or self.run_id
        number = 0
        for step in self.steps:
            if step.step is None:
                step.step = number + 1
            number = step.step

    @property
    def gap(self) -> str | None:
        """Why something may have happened that the steps do not show."""
        if MISSING_SPANS in self.not_understood:
            return f"the trace is incomplete: it has {MISSING_SPANS}"
        if self.not_understood:
            return f"part of the trace was not understood ({self.not_understood[0]})"
        return None if self.content_recorded else "the trace's content was not recorded"

    @lazy
    def calls(self) -> list[Call]:
        return [Call(s.step or 0, s.tool) for s in self.steps if s.tool and s.tool.by == "agent" and not s.repeated]

    @lazy
    def with_earlier(self) -> "Trace | None":
        """A turn after all that is known to have come before it, which is numbered below 0. None if nothing is."""
        told = [at for at, step in enumerate(self.steps, 1) if step.repeated or step.event == EARLIER_CALL]
        if not (told or self.earlier):
            return None
        own = max(told, default=0)
        past = [*self.earlier, *(as_call(step) for step in self.steps[:own] if not step.repeated)]
        steps = [replace(step, step=number) for number, step in enumerate(past, -len(past))] + self.steps[own:]
        gaps = [] if self.earlier_is_whole else ["an earlier turn that is not recorded in full"]
        return replace(self, steps=steps, earlier=[], not_understood=self.not_understood + gaps)

    @lazy
    def possible_errors(self) -> list[Call]:
        """The calls with no recorded error whose results sound like one."""
        return [call for call in self.calls if call.tool.error is None and may_be_an_error(call.tool.result)]

    @lazy
    def with_possible_errors(self) -> "Trace":
        """The trace as it is if those did fail. A verdict is certain only if it holds of both."""
        failed = {id(tool): replace(tool, error=tool.result) for _, tool in self.possible_errors}
        return replace(self, steps=[replace(step, tool=failed.get(id(step.tool), step.tool)) for step in self.steps])

    @lazy
    def request(self) -> str | None:
        """What the agent was asked: the task's input, else the first user message."""
        return self.task.input or next((s.content for s in self.steps if s.role == "user" and s.content), None)

    @property
    def task_key(self) -> str | None:
        """A digest of what is asked and expected, then one of its sources, which retrieval may change."""
        task = self.task
        if task.key:
            return fingerprint(task.key)[:10]
        asked = self.request
        if asked and GREETING.fullmatch(asked):
            said = (step.content for step in self.steps if step.role == "user" and step.content)
            asked = next((text for text in said if not GREETING.fullmatch(text)), asked)
        if not asked:
            return None
        key = fingerprint(" ".join(asked.split()), task.reference, task.expected_tool_calls, task.expected_state)[:10]
        return f"{key}-{fingerprint(task.context)[:6]}" if task.context else key

    @lazy
    def answer_step(self) -> Step | None:
        """The agent's last message, even an empty one. None if a request or a call came after it and got no reply."""
        called = False
        for step in reversed(self.steps):
            if step.tool:
                called = called or step.tool.by == "agent"
            elif step.type != "message":
                continue
            elif step.role == "assistant" and not (step.images and ONLY_NOTES.fullmatch(step.content or "")):
                return step if step.concludes or not called else None
            elif step.role == "user" and step.content and not is_farewell(step.content):
                return None
        return None

    @property
    def answer(self) -> str | None:
        """The recorded output, else the reply that the run ended with."""
        if self.outcome.output is not None:
            return self.outcome.output
        return self.answer_step.content if self.answer_step else None

    @lazy
    def agent_steps(self) -> int:
        """Messages and tool calls by the agent."""
        said = [s for s in self.steps if s.role == "assistant" and s.type == "message" and not s.repeated]
        return len(self.calls) + len(said)

    @lazy
    def longest_loop(self) -> list[Call]:
        """The longest run of identical calls that got nowhere.

        Polling that ends on a new result is no loop, nor is a call that worked and that the user asked for again.
        """
        user_steps = [step.step or 0 for step in self.steps if step.role == "user"]
        # A call with unrecorded arguments equals no other.
        runs = groupby(self.calls, lambda call: call_key(call.tool) or object())
        return max((_stuck(list(calls), user_steps) for _, calls in runs), key=len, default=[])

    @lazy
    def prompt_sizes(self) -> list[int]:
        return [s.llm_input_tokens for s in self.steps if s.llm_input_tokens is not None]

    @property
    def tokens(self) -> int | None:
        """Input and output tokens over the whole run."""
        if self.outcome.input_tokens is not None:
            return self.outcome.input_tokens + (self.outcome.output_tokens or 0)
        if not self.prompt_sizes:
            return None
        return sum(self.prompt_sizes) + sum(step.llm_output_tokens or 0 for step in self.steps)

    @property
    def context_use(self) -> float | None:
        """The largest prompt as a share of the model's window."""
        window = self.config.context_window
        return max(self.prompt_sizes) / window if window and self.prompt_sizes else None

    @lazy
    def encoded(self) -> bytes:
        return msgspec.json.encode(self)

    @lazy
    def content_hash(self) -> str:
        """Covers what a reviewer reads, so that new timings, tags or redaction rules leave labels valid."""
        shown = [
            (s.tool.name, s.tool.args, s.tool.result, s.tool.error) if s.tool else (s.role, s.content, _pictures(s))
            for s in self.steps
            if s.type != "reasoning"
        ]
        return fingerprint(self.task.input, self.task.reference, self.task.context, shown, self.outcome.output)
