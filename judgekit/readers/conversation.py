"""Steps in the making: pairs each result with its call, and sets hidden reasoning apart."""

import re
from typing import Any, Literal

from judgekit.readers.values import Record, integer, mapping, parsed, pick, present, text
from judgekit.records.trace import Role, Step, ToolCall

Caller = Literal["agent", "user", "provider"]

_ERROR_TEXT = re.compile(
    r"""\s*(?:
        (?i:error) (?: : | $ | \ \w+ing\b | \ occurred | \ code: | \ - )  # but not "Error rate: 2%"
      | (?:\w{1,20}\ )? [\w.]{0,60} (?:Error|Exception):                  # "ValueError:", "SQL Error:"
      | An\ error\ occurred | Traceback\ \(most\ recent | <tool_use_error>
      | \{ \s* "error": \s* (?: "[^"] | \{\s*" | true )
    )""",
    re.VERBOSE,
)
_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_WRITTEN_CALL = re.compile(r"<tool_call>|^Action:", re.MULTILINE)


def failure(result: Any) -> str | None:
    """The error that a result reports in its own words. Many harnesses have no other way to flag one."""
    if isinstance(result, str):
        return result if _ERROR_TEXT.match(result) else None
    if isinstance(result, dict):
        if (error := result.get("error")) and isinstance(error, str | dict):
            return text(error)
        if error is True or result.get("isError") is True or result.get("status") == "error":
            return text(result)
    return None


def split_thinking(content: str) -> tuple[str, str]:
    """A model's inline reasoning, and what it then said."""
    if "think" not in content:
        return "", content
    if match := _THINKING.match(content):
        return match[2].strip(), content[match.end() :].lstrip()
    # Some chat templates put the opening tag in the prompt, so that only the closing one is in the reply.
    thought, tag, said = content.partition("</think>\n")
    return (thought.strip(), said.lstrip()) if tag and "<think>" not in thought else ("", content)


def written_calls(content: str) -> tuple[str, list[Record]]:
    """Split off the calls that a model wrote as JSON, in `<tool_call>` tags or after ReAct's `Action:`."""
    said, *rest = _WRITTEN_CALL.split(content)
    calls = [mapping(parsed(piece.partition("</tool_call>")[0].strip().strip("`"))) for piece in rest]
    return said.strip(), [call for call in calls if "name" in call]


class Conversation:
    """Collects steps in order. Call ids are only a hint, since real logs reuse them and leave them out."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.calls_recorded = True
        self._unanswered: dict[int, Step] = {}
        self._by_id: dict[str, Step] = {}
        self._turn_over = False

    @property
    def agent_spoke(self) -> bool:
        """Whether the last step is the agent's."""
        return bool(self.steps) and self.steps[-1].role in ("assistant", None)

    def say(self, role: Role, content: str | None, images: list[str] | None = None) -> None:
        if content and role == "assistant":
            thought, content = split_thinking(content)
            self.think(thought)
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
        call = ToolCall(text(name) or "unknown", {} if args == "" else parsed(args), id=call_id, by=by)
        step = Step("tool_call", tool=call)
        self.steps.append(step)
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
        if step is None and name:
            step = self.call(name, None, call_id)
        if step:
            self.complete(step, result, error, images)
        else:
            self.note("tool_result", text(result), present(id=call_id))
            self.calls_recorded = False

    def complete(self, step: Step, result: Any, error: Any = None, images: list[str] | None = None) -> None:
        """Record what a call returned. `error` is a message, or True where the result is the message."""
        self._unanswered.pop(id(step), None)
        self._turn_over = True
        step.images = images or None
        if call := step.tool:
            call.result = result
            call.error = (text(result if error is True else error) or "failed") if error else failure(result)

    def _asker(self, call_id: str | None, name: str | None) -> Step | None:
        if call_id and (step := self._by_id.pop(call_id, None)):
            return step
        possible = None
        for step in self._unanswered.values():
            if step.tool and (not call_id or step.tool.id in (None, call_id)):
                if name in (None, step.tool.name):
                    return step
                possible = possible or step
        return possible

    def _written_asker(self) -> Step | None:
        """Text counts as a call only once a result follows: models also write calls that nothing runs."""
        last = self.steps[-1] if self.steps else None
        if not (last and last.role == "assistant" and last.content):
            return None
        said, calls = written_calls(last.content)
        if not calls:
            return None
        self.steps.pop()
        self.think(said) if said.startswith("Thought:") else self.say("assistant", said)
        made = [self.call(call["name"], pick(call, "arguments", "parameters", "args")) for call in calls]
        made[0].llm_input_tokens, made[0].llm_output_tokens = last.llm_input_tokens, last.llm_output_tokens
        return made[0]

    def delegate(self, start: int, agent: str | None) -> None:
        """Mark the steps from `start` on as a subagent's. What it is told comes from its caller, not from the user."""
        for step in self.steps[start:]:
            step.agent = step.agent or agent or "subagent"
            if step.role == "user":
                step.type, step.role, step.event = "event", None, "delegation"

    def stamp(self, start: int, usage: Any = None, timestamp: str | None = None) -> None:
        """Say when the steps from `start` on were made, and what the model call behind them used."""
        made = self.steps[start:]
        for step in made:
            step.timestamp = timestamp or step.timestamp
        # Not on reasoning, which is dropped before a run is stored.
        if usage and (first := next((step for step in made if step.type != "reasoning"), None)):
            first.llm_input_tokens, first.llm_output_tokens = tokens(usage)


def tokens(usage: Any) -> tuple[int | None, int | None]:
    """Input and output tokens from any vendor's usage object. Input includes what was cached."""
    usage = mapping(usage)
    sent = integer(pick(usage, "input_tokens", "prompt_tokens", "promptTokenCount", "inputTokens", "input"))
    if sent is not None and "input_tokens" in usage:
        # Anthropic alone counts cached tokens apart.
        sent += sum(integer(usage.get(key)) or 0 for key in ("cache_read_input_tokens", "cache_creation_input_tokens"))
    received = pick(usage, "output_tokens", "completion_tokens", "candidatesTokenCount", "outputTokens", "output")
    return sent, integer(received)
