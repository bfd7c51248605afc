"""Steps in the making: pairs each result with its call, and sets hidden reasoning apart."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any, Literal

from judgekit.model.trace import Role, Step, ToolCall, Trace, next_number
from judgekit.model.vocabulary import is_blank, is_no_error
from judgekit.readers.accounting import NO_CALL, check_unread, note_not_understood
from judgekit.readers.failures import failure
from judgekit.readers.values import Record, integer, mapping, parsed, pick, present, text

Caller = Literal["agent", "user", "provider"]

NO_CONTENT = "a message with its content in an unknown place"
NO_NAME = "a call that names no tool"
NO_OUTCOME = "an outcome that could not be read"

_SENT = (
    *("input_tokens", "prompt_tokens", "promptTokenCount", "inputTokens", "input"),
    *("prompt_token_count", "promptTokens", "request_tokens"),
)
_RECEIVED = (
    *("output_tokens", "completion_tokens", "candidatesTokenCount", "outputTokens", "output"),
    *("candidates_token_count", "completionTokens", "response_tokens"),
)
_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount", "total_token_count", "total")
_THOUGHT_APART = ("thoughtsTokenCount", "thoughts_token_count", "thoughts", "reasoning")
_CACHED_APART = (
    *("cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    *("toolUsePromptTokenCount", "tool_use_prompt_token_count"),
)
_RECENT_CALLS = 50
_THINKING = re.compile(
    r"\s*(?:<(?P<tag>think|thinking|thought|reasoning|seed:think)>(?P<tagged>.*?)(?:</(?P=tag)>|\Z)"
    r"|\[THINK\](?P<mistral>.*?)(?:\[/THINK\]|\Z)"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>(?P<harmony>.*?)(?:<\|channel\|>final<\|message\|>|\Z))",
    re.DOTALL,
)
_WRITTEN_CALL = re.compile(r"<tool_call>|^Action:", re.MULTILINE)


def split_thinking(content: str) -> tuple[str, str]:
    """A model's inline reasoning, and what it then said."""
    if match := _THINKING.match(content):
        thought = match["tagged"] or match["mistral"] or match["harmony"] or ""
        return thought.strip(), content[match.end() :].lstrip().removesuffix("<|return|>")
    # Some chat templates put the opening tag in the prompt, so that only the closing one is in the reply.
    thought, tag, said = content.partition("</think>\n")
    return (thought.strip(), said.lstrip()) if tag and "<think>" not in thought else ("", content)


def written_calls(content: str) -> tuple[str, list[Record]]:
    """Split off the calls that a model wrote as JSON, in `<tool_call>` tags or after ReAct's `Action:`."""
    said, *rest = _WRITTEN_CALL.split(content)
    calls = [mapping(parsed(piece.partition("</tool_call>")[0].strip().strip("`"))) for piece in rest]
    return said.strip(), [call for call in calls if "name" in call]


def overlap(calls: list[Step], at: int) -> None:
    """Record that the calls after `calls[at]` were made before it returned. A subagent's are part of its work."""
    for index in range(len(calls) - 1, at, -1):
        if (later := calls[index].tool) and calls[index].agent == calls[at].agent:
            if later.overlaps >= index - at:
                break
            later.overlaps = index - at


class Conversation:
    """Collects steps in order. Call ids are only a hint, since real logs reuse them and leave them out."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.calls: list[Step] = []
        """The steps that are the agent's own calls."""
        self.calls_recorded = True
        self.doubts: list[str] = []
        self.unread: list[Any] = []
        """Parts that may hold more than was taken from them."""
        self.silent_at: int | None = None
        """Where the agent last replied with nothing, or with nothing so far but thoughts."""
        self.models: list[str] = []
        """The model of each reply that names one."""
        self.tools: list[Any] = []
        """The definitions that came with messages."""
        self._authors: list[tuple[Step, str]] = []
        self._first_calls: dict[Hashable, int] = {}
        """By the id of a reply, where its calls start in `calls`."""
        self._unanswered: dict[int, Step] = {}
        """This turn's calls that have no result yet, by the `id()` of their step."""
        self._by_id: dict[str, Step] = {}
        self._places: dict[int, int] = {}
        """Where each step stands in `calls`, by its `id()`."""
        self._turn_over = False

    def finish(self, trace: Trace) -> Trace:
        """Give a trace of these steps all else that is known of them. Every reader ends with this."""
        trace.calls_recorded &= self.calls_recorded
        for what in self.doubts:
            note_not_understood(trace, what)
        if self.silent_at is not None:
            _end_in_silence(trace, self.silent_at)
        if self.models and not trace.config.model:
            trace.config.model = Counter(self.models).most_common(1)[0][0]
        if self._authors and len({agent for _, agent in self._authors}) > 1:
            for step, agent in self._authors:
                step.agent = step.agent or agent
        if self.unread:
            check_unread(trace, self.unread)
        return trace

    def forget(self) -> None:
        """Drop the steps, which are about to be told again."""
        self.steps, self.calls, self._unanswered, self._by_id, self.silent_at = [], [], {}, {}, None

    def lose(self, what: str) -> None:
        """Note a sign that calls are missing."""
        self.doubts.append(what)
        self.calls_recorded = False

    def verdict(self, given: Any, read: Any) -> Any:
        """What was read from a recorded outcome, noting if that is nothing."""
        if read is None and not is_blank(given):
            self.doubts.append(NO_OUTCOME)
        return read

    @property
    def agent_spoke(self) -> bool:
        """Whether the last step is the agent's."""
        return bool(self.steps) and self.steps[-1].role in ("assistant", None)

    @property
    def awaits_result(self) -> bool:
        """Whether one of the latest calls has no result yet."""
        return bool(self._unanswered)

    def say(self, role: Role, content: str | None, images: list[str] | None = None) -> None:
        if content and role == "assistant" and ("think" in content or _THINKING.match(content)):
            thought, content = split_thinking(content)
            self.think(thought)
            self.silent_at = len(self.steps)
        if content or images:
            self.steps.append(Step("message", role, content, images=images or None))
            self._turn_over = True

    def think(self, content: str | None) -> None:
        if content:
            self.steps.append(Step("reasoning", content=content))

    def note(self, event: str, content: str | None = None, data: Record | None = None) -> None:
        self.steps.append(Step("event", event=event, content=content, data=data or None))

    def call(self, name: Any, args: Any, call_id: Any = None, by: Caller = "agent") -> Step:
        if self._turn_over:
            self._unanswered.clear()
            self._turn_over = False
        call_id = text(call_id) or None
        if not isinstance(name, str) or not name.strip():
            self.note("unnamed_call", data=present(id=call_id, given=[name, args] if name else args))
            self.lose(NO_NAME)
            return self.steps[-1]
        step = Step("tool_call", tool=ToolCall(name, {} if args == "" else parsed(args), id=call_id, by=by))
        self.steps.append(step)
        if by == "agent":
            self._places[id(step)] = len(self.calls)
            self.calls.append(step)
        # Of two calls with one id in one turn, the first result belongs to the first.
        if call_id and id(self._by_id.get(call_id)) not in self._unanswered:
            self._by_id[call_id] = step
        self._unanswered[id(step)] = step
        return step

    def answer(
        self, result: Any, call_id: Any = None, name: Any = None, error: Any = None, images: list[str] | None = None
    ) -> None:
        """Give a result to the call that it belongs to."""
        call_id, name = text(call_id) or None, text(name)
        step = self._asker(call_id, name) or self._written_asker()
        if step is None:
            # A second result under one id is no second call, and Gemini CLI stores every result twice.
            answered = self._recent(call_id)
            if answered and answered.result == result:
                return
            step = self.call(name, None, call_id) if name and not answered else None
        if step:
            self.complete(step, result, error, images)
        else:
            self.note("tool_result", text(result), present(id=call_id))
            self.lose(NO_CALL)

    def answer_by_call(self, call_id: Any) -> None:
        """Say the arguments of a call, for agents that give a structured answer by calling a tool."""
        if call := self._recent(text(call_id)):
            self.say("assistant", text(call.args))

    def _recent(self, call_id: str | None) -> ToolCall | None:
        recent = reversed(self.calls[-_RECENT_CALLS:]) if call_id else ()
        return next((step.tool for step in recent if step.tool and step.tool.id == call_id), None)

    def complete(self, step: Step, result: Any, error: Any = None, images: list[str] | None = None) -> None:
        """Record what a call returned. `error` is a message, or True where the result is the message."""
        self._unanswered.pop(id(step), None)
        self._turn_over = True
        step.images = images or None
        if call := step.tool:
            call.result = result
            if error and not is_no_error(error):
                call.error = text(result if error is True else error) or "failed"
            else:
                call.error = failure(result)
            call.returned = result is None and call.error is None
            if call.by == "agent":
                self.overlap_until_now(step)

    def overlap_until_now(self, step: Step) -> None:
        """Record that one of the agent's calls was still running when those after it were made."""
        if step is not self.calls[-1]:
            overlap(self.calls, self._places[id(step)])

    def _asker(self, call_id: str | None, name: str | None) -> Step | None:
        """The call that a result belongs to: by its id, else the first open one of its tool, else any that it fits."""
        if call_id and (step := self._by_id.pop(call_id, None)):
            return step
        possible = namesake = None
        for step in self._unanswered.values():
            if step.tool and (not call_id or step.tool.id in (None, call_id)):
                if name in (None, step.tool.name):
                    return step
                possible = possible or step
            elif step.tool and name == step.tool.name:
                namesake = namesake or step
        if possible and not namesake:
            self.doubts.append("a result that names another tool than its call")
        return namesake or possible

    def _written_asker(self) -> Step | None:
        """Text counts as a call only once a result follows: models also write calls that nothing runs."""
        last = self.steps[-1] if self.steps else None
        if not (last and last.role == "assistant" and last.content):
            return None
        said, calls = written_calls(last.content)
        if not calls:
            return None
        self.steps.pop()
        if said.startswith("Thought:"):
            self.think(said)
        else:
            self.say("assistant", said)
        made = [self.call(call["name"], pick(call, "arguments", "parameters", "args")) for call in calls]
        made[0].llm_input_tokens, made[0].llm_output_tokens = last.llm_input_tokens, last.llm_output_tokens
        return made[0]

    def delegate(self, start: int, agent: str | None) -> None:
        """Mark the steps from `start` on as a subagent's. What it is told comes from its caller, not from the user."""
        for step in self.steps[start:]:
            step.agent = step.agent or agent or "subagent"
            if step.role == "user":
                step.type, step.role, step.event = "event", None, "delegation"

    def attribute(self, start: int, agent: str) -> None:
        """Say which agent made the steps from `start` on. It is shown only if there turn out to be several."""
        self._authors += [(step, agent) for step in self.steps[start:] if step.role not in ("user", "system")]

    def join_reply(self, reply_id: Hashable, called: int) -> bool:
        """Note that the calls from `called` on belong to a reply that is told in pieces. True for a later piece."""
        known = reply_id in self._first_calls
        overlap(self.calls, self._first_calls.setdefault(reply_id, called))
        return known

    def stamp(self, start: int, usage: Any = None, timestamp: str | None = None) -> None:
        """Say when the steps from `start` on were made, and what the model call behind them used."""
        made = self.steps[start:]
        for step in made:
            step.timestamp = timestamp or step.timestamp
        # Not on reasoning, which is dropped before a run is stored.
        if usage and (first := next((step for step in made if step.type != "reasoning"), None)):
            first.llm_input_tokens, first.llm_output_tokens = tokens(usage)


def _end_in_silence(trace: Trace, at: int) -> None:
    """Keep an empty last reply, or else an earlier message would pass for the answer."""
    steps = trace.steps
    # Reasoning that comes after the text of its own reply is no further reply.
    last = next((step for step in reversed(steps[:at]) if step.type != "reasoning"), None)
    thought_on = at and steps[at - 1].type == "reasoning" and last and last.role == "assistant"
    spoke_after = any(step.tool or step.role == "assistant" for step in steps[at:])
    if not (spoke_after or thought_on) and any(step.role == "assistant" for step in steps[:at]):
        steps.append(Step("message", "assistant", "", step=next_number(steps)))


def tokens(usage: Any) -> tuple[int | None, int | None]:
    """Input and output tokens from any vendor's usage object. Input includes what was cached, and output reasoning."""
    usage = mapping(usage)
    sent, received = integer(pick(usage, *_SENT)), integer(pick(usage, *_RECEIVED))
    if sent is None:
        return None, received
    whole = integer(pick(usage, *_TOTAL))
    thought = integer(pick(usage, *_THOUGHT_APART)) or 0
    if not whole or whole < sent + (received or 0):
        # Anthropic and Bedrock count cached tokens apart. LiteLLM adds their fields to a `prompt_tokens` that has them.
        cached = 0 if "prompt_tokens" in usage else sum(integer(usage.get(key)) or 0 for key in _CACHED_APART)
        cached += sum(integer(mapping(usage, "cache").get(key)) or 0 for key in ("read", "write"))  # opencode
        return sent + cached, received + thought if received is not None else thought or None
    # The source's own total settles what its parts include.
    thought = thought or integer((mapping(usage, "completion_tokens_details") or usage).get("reasoning_tokens")) or 0
    if received is None or sent + received + thought <= whole:
        received = thought + (received or 0) if thought else received
    return whole - (received or 0), received
