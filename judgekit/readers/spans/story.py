"""What an agent said and did, each thing once, from spans that repeat themselves."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from typing import Any

from judgekit.model.trace import Step, ToolCall, call_key
from judgekit.readers.accounting import EARLIER_CALL, NO_CALL
from judgekit.readers.conversation import NO_NAME, Conversation
from judgekit.readers.failures import failure
from judgekit.readers.messages import read_messages
from judgekit.readers.payloads import (
    plain_input,
    plain_output,
    reply_messages,
    request_messages,
    tool_arguments,
    tool_output,
)
from judgekit.readers.spans.span import Span, ancestors
from judgekit.readers.values import iso, mapping, parsed, present, records, text

# Calls of one tool that await their span. Bounded, so that calls that never ran do not slow every later search.
_MOST_WAITING = 256
_CALL_WORDS = re.compile("tool_call|tool_use|function_call")


class Story:
    """Gathers steps span by span, and keeps each only once.

    Every model call repeats the history, and a tool call shows in a reply, in a span and in later prompts.
    """

    def __init__(self, several_agents: bool) -> None:
        self.whole = Conversation()
        self.steps = self.whole.steps
        self.replied = False
        """Whether any model's reply was recorded with its content."""
        self._runs: dict[int, Span] = {}
        self.model_calls: list[Span] = []
        self.shows_calls = True
        self._several_agents = several_agents
        self._told: dict[Hashable, list[Step]] = defaultdict(list)
        self._by_id: dict[str | None, list[Step]] = defaultdict(list)
        # Calls that await their tool span, by name; and the ids of tool spans that came before their call.
        self._not_run: dict[str, deque[Step]] = defaultdict(lambda: deque(maxlen=_MOST_WAITING))
        self._not_asked: set[str | None] = set()
        self._ends: dict[Hashable, float] = {}
        self._tools_end = 0.0

    def add_model_call(self, span: Span) -> None:
        said = plain_output(span.output) or span.output
        messages = reply_messages(span.output)
        reply = self._read(messages or [{"role": "assistant", "content": said}])
        calls = [step.tool for step in reply.steps if step.tool]
        self.add_prompt(span)
        if self._is_repeat(span, tuple(call.id for call in calls if call.id) or span.response_id):
            return
        self.model_calls.append(span)
        # A reply that is missing, or in a form that was not understood, may have held calls.
        is_text = isinstance(said, str) or {text(part.get("type")) for part in records(said)} == {"text"}
        understood = messages or span.error or (said and is_text and not _CALL_WORDS.search(str(said)))
        if not calls and (not understood or "tool" in (span.finish_reason or "").lower()):
            self.shows_calls = False
        if said and not understood:
            self.whole.doubts.append("a model's reply in an unknown form")
        self.replied |= any(step.content or (step.tool and step.tool.args is not None) for step in reply.steps)
        if reply.silent_at is not None and not span.error and (messages or said == ""):
            self.whole.silent_at = len(self.steps)
        if span.error:
            reply.note("model_error", span.error)
        reply.stamp(0, span.usage)
        if shown := [step for step in reply.steps if step.type != "reasoning"]:
            shown[0].latency_ms = None if shown[0].tool else _milliseconds(span)
        for step in reply.steps:
            # Some instrumentations record the reply only once its tool has run.
            if step.tool and step.tool.id in self._not_asked:
                self._not_asked.remove(step.tool.id)
            else:
                self._add(step, span)
                if step.tool:
                    self._not_run[step.tool.name].append(step)

    def _read(self, messages: list[Any]) -> Conversation:
        """A result may be missing its call here and have it in another span, so that doubt waits for the end."""
        conversation = read_messages(messages)
        self.whole.doubts += [what for what in conversation.doubts if what != NO_CALL]
        return conversation

    def lost_calls(self, with_tool_spans: bool) -> bool:
        """Whether a prompt holds the result of a call that nothing else shows."""
        orphans = [step for step in self.steps if step.event in ("tool_result", "tool_request")]
        if not orphans or not with_tool_spans:
            return bool(orphans)
        # With no id, it is what a code agent printed, or a tool span's result in other words.
        results = {text(parsed(step.tool.result)) for step in self.steps if step.tool}
        return any(step.data and text(parsed(step.content)) not in results for step in orphans)

    def mark_overlaps(self, parents: dict[str | None, str | None]) -> None:
        """Count back from each call to the first that was still running, other than those that it is a part of."""
        running: list[tuple[int, Span]] = []
        calls = [(step.tool, self._runs.get(id(step))) for step in self.steps if step.tool and step.tool.by == "agent"]
        for at, (call, span) in enumerate(calls):
            call.overlaps = min(call.overlaps, at)
            if span and span.start:
                running = [(first, other) for first, other in running if (other.end or 0) > span.start]
                inside = ancestors(span, parents) if running else set()
                first = next((first for first, other in running if other.id not in inside), at)
                call.overlaps = max(call.overlaps, at - first)
                running = [*running[:_MOST_WAITING], (at, span)]

    def _is_repeat(self, span: Span, key: Hashable) -> bool:
        """Whether a second instrumentation, side by side with the first, has already told of this call."""
        repeat = bool(key and span.start and span.start < self._ends.get((span.kind, key), 0))
        self._ends[span.kind, key] = span.end or 0
        return repeat

    def add_prompt(self, span: Span) -> None:
        """Add what is new in a prompt, and take from it the results that no span gave."""
        opening = not self.steps
        # LangChain's `prompts` is the whole history flattened into one text, so only the first says anything new.
        messages = request_messages(span.input) if opening or "prompts" not in mapping(span.input) else []
        if not messages and opening and (asked := plain_input(span.input)):
            messages = [{"role": "user", "content": asked}]
        delegated = span.kind == "model" and bool(span.end and span.end < self._tools_end)
        new = self._new(self._read(messages))
        turn = max((at for at, step in enumerate(new) if step.role == "user"), default=0)
        for at, step in enumerate(new):
            if step.tool and opening and at < turn:
                # An earlier turn of the session, which has a trace of its own.
                call = {"name": step.tool.name, "args": step.tool.args, "result": step.tool.result}
                self._add(step, span, shown=Step("event", event=EARLIER_CALL, data=call))
            elif step.role == "user" and delegated:
                self._add(step, span, shown=Step("event", event="delegation", content=step.content))
            elif opening or (step.role != "assistant" and step.type != "reasoning"):
                self._add(step, span)

    def add_outcome(self, span: Span, with_calls: bool) -> None:
        """Where no model's reply was recorded, the outermost span's output often holds the conversation."""
        for step in self._new(self._read(reply_messages(span.output))):
            if with_calls or not step.tool:
                self._add(step, span)

    def _new(self, told: Conversation) -> list[Step]:
        """The steps that have not been told yet. A repeated call only supplies what the first one lacked."""
        new = []
        counts: Counter[Hashable] = Counter()
        for step in told.steps:
            key = _key(step)
            counts[key] += 1
            same_id = self._by_id.get(step.tool.id if step.tool else mapping(step.data).get("id"), [])
            # Without an id to go by, the nth step of some content is the nth that was told with it.
            known = same_id if len(same_id) == 1 else self._told[key][counts[key] - 1 : counts[key]]
            if step.event == "tool_result":
                known = same_id[-1:] or known
            if not known:
                new.append(step)
            elif (call := known[0].tool) and call.result is None:
                call.result = step.tool.result if step.tool else step.content
                call.error = call.error or (step.tool.error if step.tool else failure(step.content))
                call.returned &= call.result is None
                call.args = step.tool.args if step.tool and call.args is None else call.args
        return new

    def add_tool_call(self, span: Span) -> None:
        result, error, images = tool_output(span.output)
        if not span.name:
            self._add(Step("event", event="unnamed_call", data=present(given=span.input, result=result)), span)
            self.whole.lose(NO_NAME)
            return
        ran = ToolCall(span.name, tool_arguments(span.input), id=span.call_id)
        step = self._request_for(ran)
        repeat = self._is_repeat(span, span.call_id and (span.call_id, span.name))
        if step is None:
            if repeat:
                return
            step = Step("tool_call", tool=ran)
            self._add(step, span)
            if ran.id:
                self._not_asked.add(ran.id)
        call = step.tool or ran
        call.args = ran.args if call.args is None else call.args
        call.result = call.result if result is None else result
        call.error = span.error or error or failure(call.result)
        call.returned = span.end is not None and call.result is None and call.error is None
        self._runs[id(step)] = span
        step.images, step.latency_ms = images or None, _milliseconds(span)
        self._tools_end = max(self._tools_end, span.end or 0)

    def _request_for(self, ran: ToolCall) -> Step | None:
        """The call in a model's reply that this run of a tool carries out."""
        waiting = self._not_run[ran.name]
        recent = [(step, step.tool) for step in waiting if step.tool]
        matches = (
            [step for step, call in recent if ran.id and call.id == ran.id]
            or [step for step, call in recent if call_key(call) == call_key(ran)]
            or [step for step, call in recent if not (ran.id and call.id)]
        )
        if matches:
            waiting.remove(matches[0])
        return matches[0] if matches else None

    def _add(self, step: Step, span: Span, shown: Step | None = None) -> None:
        shown = shown or step
        shown.timestamp = iso(span.start)
        shown.agent = span.agent if self._several_agents else None
        self.steps.append(shown)
        self._told[_key(step)].append(step)
        if step.tool and step.tool.id:
            self._by_id[step.tool.id].append(step)


def _key(step: Step) -> Hashable:
    return (call_key(step.tool) or step.tool.name) if step.tool else (step.type, step.role, step.content)


def _milliseconds(span: Span) -> float | None:
    return round((span.end - span.start) * 1000, 3) if span.start and span.end else None
