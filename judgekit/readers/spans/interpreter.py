"""The one interpreter of spans: from those of a run, in whatever format, to its trace."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from statistics import mode
from typing import Any

from judgekit.model.trace import EARLIER_CALL, MISSING_SPANS, Config, Outcome, Step, TaskInfo, ToolCall, Trace, call_key
from judgekit.readers.accounting import NO_CALL, note_not_understood
from judgekit.readers.content import read_tools
from judgekit.readers.conversation import NO_NAME, Conversation, split_thinking, tokens
from judgekit.readers.failures import failure
from judgekit.readers.format import NotAnAgentRun
from judgekit.readers.messages import read_messages
from judgekit.readers.payloads import (
    is_tool_definition,
    plain_input,
    plain_output,
    reply_messages,
    request_messages,
    tool_arguments,
    tool_output,
)
from judgekit.readers.spans.span import Kind, Span, ancestors, ordered_spans
from judgekit.readers.values import Record, elapsed, iso, mapping, parsed, pick, present, records, text, total
from judgekit.utils.loose_values import as_list

_NAMED_AS_TOOL = re.compile(
    r"(?:(?:call|execute|run|invoke)[ _.]?tool|tool(?:[ _.]?call)?|function)[.:/ ]+([\w-]+)", re.I
)
_STAGES = ("execution", "execute", "calls", "loop", "list", "selection", "blocked_on_user")

# Calls of one tool that await their span. Bounded, so that calls that never ran do not slow every later search.
_MOST_WAITING = 256
_CALL_WORDS = re.compile("tool_call|tool_use|function_call")


def read_spans(run_id: str, spans: list[Span], metadata: Record) -> Trace:
    spans = ordered_spans(spans)
    models, tools = _of_kind(spans, "model"), _of_kind(spans, "tool")
    root = next((span for span in _of_kind(spans, "agent", "other") if span.input or span.output), None)
    if not root and all(span.kind in ("other", "retrieval") for span in spans):
        raise NotAnAgentRun

    collector = _collect_steps(spans, root)
    # Where no model call has a span, its agent's span may still say what was used.
    metered = collector.model_calls or ([root] if root else [])
    sources = [source for span in _of_kind(spans, "retrieval") for source in _sources(span)]
    offered = [tool for span in models for tool in _offered(span)]
    could_show_calls = bool(models) or any(step.tool for step in collector.steps)
    session = next((span.session for span in spans if span.session), None)
    trace = Trace(
        run_id,
        collector.steps,
        task=TaskInfo(context=sources or None),
        config=Config(_main_model(metered), **read_tools(offered or None)),
        outcome=_outcome(spans, metered),
        calls_recorded=bool(tools) or (collector.shows_calls and could_show_calls),
        started_at=iso(spans[0].start),
        metadata=present(session_id=session)
        | metadata
        | present(response_id=models[-1].response_id if models else None),
    )
    if root:
        _take_from_root(trace, root, work_end=max((span.end or 0 for span in models + tools), default=0))
    collector.conversation.finish(trace)

    if models or _of_kind(spans, "agent"):
        trace.content_recorded = _has_content(trace, spans, collector)
    if trace.content_recorded and not tools and not collector.shows_calls:
        note_not_understood(trace, "a model call whose reply is missing")
    if collector.lost_calls(with_tool_spans=bool(tools)):
        note_not_understood(trace, NO_CALL)
    return trace


def _of_kind(spans: list[Span], *kinds: Kind) -> list[Span]:
    return [span for span in spans if span.kind in kinds]


def _collect_steps(spans: list[Span], root: Span | None) -> "StepCollector":
    """The steps of the model and tool spans. The root supplies the prompt or the reply where those lack it."""
    work, models = _of_kind(spans, "model", "tool"), _of_kind(spans, "model")
    agents = {span.agent for span in work if span.agent is not None}
    collector = StepCollector(several_agents=len(agents) > 1)
    if root and not any(span.input for span in models):
        collector.add_prompt(root)
    for span in work:
        if span.kind == "model":
            collector.add_model_call(span)
        else:
            collector.add_tool_call(span)
    if root and not any(span.output for span in models):
        collector.add_outcome(root, with_calls=not _of_kind(spans, "tool"))
    collector.mark_overlaps({span.id: span.parent for span in spans})
    collector.conversation.doubts += _doubts(spans, collector.steps)
    return collector


def _outcome(spans: list[Span], metered: list[Span]) -> Outcome:
    outermost = [span for span in spans if span.parent is None]
    # A model call or a tool may fail and the run go on.
    crash = next((span.error for span in _of_kind(outermost, "agent", "other") if span.error), None)
    used = [tokens(span.usage) for span in metered]
    return Outcome(
        error=crash,
        cost_usd=total([span.cost for span in metered]),
        wall_time_s=elapsed([moment for span in spans for moment in (span.start, span.end)]),
        input_tokens=total([sent for sent, _ in used]),
        output_tokens=total([received for _, received in used]),
    )


def _has_content(trace: Trace, spans: list[Span], collector: "StepCollector") -> bool:
    """False where the tracer was set to leave out what was said."""
    if trace.outcome.output is not None or collector.replied:
        return True
    if any(step.role == "assistant" for step in collector.steps):
        return True
    # A request with no reply is the whole of it only if no model was called, or something failed.
    no_reply_expected = not _of_kind(spans, "model") or any(span.error for span in spans)
    return trace.request is not None and no_reply_expected


def _doubts(spans: list[Span], steps: list[Step]) -> Iterator[str]:
    """Signs that the steps lack some of the spans' work, or have it out of order."""
    ids = {span.id for span in spans}
    if any(span.parent is not None and span.parent not in ids for span in spans):
        yield MISSING_SPANS
    if any(span.kind == "unknown" for span in spans):
        yield "a span of an unknown type"
    matches = (_NAMED_AS_TOOL.fullmatch(span.name or "") for span in spans if span.kind == "other")
    named = {match[1] for match in matches if match}
    called = {step.tool.name for step in steps if step.tool}
    if named.difference(called, _STAGES):
        yield "a span that is named like a tool's"
    starts = [span.start for span in spans if span.kind in ("model", "tool")]
    if any(starts) and not all(starts):
        yield "a span with no time to place it by"


def _take_from_root(trace: Trace, root: Span, work_end: float) -> None:
    """The outermost span knows what was asked and, if it outlasted the work, what was finally returned."""
    if trace.request is None:
        trace.task.input = text(root.input)
    # Some stores round times to milliseconds.
    if (root.end or 0) >= work_end - 0.01 and not reply_messages(root.output):
        output = plain_output(root.output) or (text(root.output) if trace.answer is None else None)
        trace.outcome.output = None if output is None else split_thinking(output)[1]


def _offered(span: Span) -> list[Any]:
    """The tools that a model call was given. Langfuse files LangChain's among the messages."""
    given = span.tools or mapping(span.input).get("tools") or mapping(span.output).get("tools")
    if isinstance(given, list):
        return given
    return [message["content"] for message in records(span.input) if is_tool_definition(message)]


def _main_model(models: list[Span]) -> str | None:
    """The model that made the most calls; helpers for titles and routing make few."""
    names = [span.model for span in models if span.model]
    return mode(names) if names else None


def _sources(span: Span) -> list[Any]:
    found = pick(span.output, "documents", "output") if isinstance(span.output, dict) else span.output
    return as_list(found)


class StepCollector:
    """Gathers steps span by span, and keeps each only once.

    Every model call repeats the history, and a tool call shows in a reply, in a span and in later prompts.
    """

    def __init__(self, several_agents: bool) -> None:
        self.conversation = Conversation()
        self.steps = self.conversation.steps
        self.replied = False
        """Whether any model's reply was recorded with its content."""
        self._runs: dict[int, Span] = {}
        self.model_calls: list[Span] = []
        self.shows_calls = True
        self._several_agents = several_agents
        self._by_content: dict[Hashable, list[Step]] = defaultdict(list)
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
        call_ids = tuple(call.id for call in calls if call.id)
        if self._is_repeat(span, call_ids or span.response_id):
            return
        self.model_calls.append(span)

        # A reply that is missing, or in a form that was not understood, may have held calls.
        understood = bool(messages or span.error or _is_plain_reply(said))
        stopped_to_call = "tool" in (span.finish_reason or "").lower()
        if not calls and (stopped_to_call or not understood):
            self.shows_calls = False
        if said and not understood:
            self.conversation.doubts.append("a model's reply in an unknown form")
        if any(map(_shows_content, reply.steps)):
            self.replied = True

        was_recorded = bool(messages) or said == ""
        if span.error:
            reply.note("model_error", span.error)
        elif was_recorded and reply.silent_at is not None:
            self.conversation.silent_at = len(self.steps)
        self._add_reply(reply, span)

    def _add_reply(self, reply: Conversation, span: Span) -> None:
        reply.stamp(0, span.usage)
        first = next((step for step in reply.steps if step.type != "reasoning"), None)
        if first:
            # A call's latency is its tool's, which the tool's span gives.
            first.latency_ms = None if first.tool else _milliseconds(span)
        for step in reply.steps:
            # Some instrumentations record the reply only once its tool has run.
            if step.tool and step.tool.id in self._not_asked:
                self._not_asked.remove(step.tool.id)
                continue
            self._add(step, span)
            if step.tool:
                self._not_run[step.tool.name].append(step)

    def _read(self, messages: list[Any]) -> Conversation:
        """A result may be missing its call here and have it in another span, so that doubt waits for the end."""
        conversation = read_messages(messages)
        self.conversation.doubts += [what for what in conversation.doubts if what != NO_CALL]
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
        new = self._new_steps(self._read(messages))
        turn = max((at for at, step in enumerate(new) if step.role == "user"), default=0)
        for at, step in enumerate(new):
            if step.tool and opening and at < turn:
                # An earlier turn of the session, which has a trace of its own.
                call = {"name": step.tool.name, "args": step.tool.args, "result": step.tool.result}
                call |= present(error=step.tool.error, id=step.tool.id)
                self._add(step, span, shown=Step("event", event=EARLIER_CALL, data=call))
            elif step.role == "user" and delegated:
                self._add(step, span, shown=Step("event", event="delegation", content=step.content))
            elif opening or (step.role != "assistant" and step.type != "reasoning"):
                self._add(step, span)

    def add_outcome(self, span: Span, with_calls: bool) -> None:
        """Where no model's reply was recorded, the outermost span's output often holds the conversation."""
        for step in self._new_steps(self._read(reply_messages(span.output))):
            if with_calls or not step.tool:
                self._add(step, span)

    def _new_steps(self, conversation: Conversation) -> list[Step]:
        """The steps that have not been told yet. A repeated call only supplies what the first one lacked."""
        new = []
        counts: Counter[Hashable] = Counter()
        for step in conversation.steps:
            key = _step_key(step)
            counts[key] += 1
            same_id = self._by_id.get(step.tool.id if step.tool else mapping(step.data).get("id"), [])
            # Without an id to go by, the nth step of some content is the nth that was told with it.
            known = same_id if len(same_id) == 1 else self._by_content[key][counts[key] - 1 : counts[key]]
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
            self.conversation.lose(NO_NAME)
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
        self._by_content[_step_key(step)].append(step)
        if step.tool and step.tool.id:
            self._by_id[step.tool.id].append(step)


def _is_plain_reply(said: Any) -> bool:
    """Whether a model's output is only text, with no hint of a call in it."""
    is_text = isinstance(said, str) or {text(part.get("type")) for part in records(said)} == {"text"}
    return bool(said) and is_text and not _CALL_WORDS.search(str(said))


def _shows_content(step: Step) -> bool:
    return bool(step.content) or (step.tool is not None and step.tool.args is not None)


def _step_key(step: Step) -> Hashable:
    return (call_key(step.tool) or step.tool.name) if step.tool else (step.type, step.role, step.content)


def _milliseconds(span: Span) -> float | None:
    return round((span.end - span.start) * 1000, 3) if span.start and span.end else None
