"""judgekit's own format, as it writes it and as people write it."""

from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.model.trace import Step, ToolCall, Trace, success_of
from judgekit.model.vocabulary import is_no_error
from judgekit.readers.conversation import Caller, Conversation, split_thinking
from judgekit.readers.failures import failure, flagged_error
from judgekit.readers.fields import KNOWN_KEYS, build_trace, latency_ms
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import add_message
from judgekit.readers.values import (
    Record,
    decision,
    integer,
    iso,
    mapping,
    parsed,
    pick,
    present,
    seconds,
    text,
    without,
)

_KINDS = {
    **dict.fromkeys(("tool_call", "tool_use", "function_call", "call", "action"), "call"),
    **dict.fromkeys(("tool_result", "tool_response", "tool_output", "observation"), "result"),
    **dict.fromkeys(("reasoning", "thought", "thinking"), "reasoning"),
    **dict.fromkeys(("message", "final", "final_answer", "answer", "response", "llm", "llm_call"), "assistant"),
}
_THOUGHTS = ("thought", "thinking", "reasoning", "reasoning_content")
_TOOL_NAMES = ("tool_name", "tool", "function", "action")
_NAMES = ("name", *_TOOL_NAMES)
_ARGUMENTS = ("args", "arguments", "input", "parameters", "params", "tool_args", "tool_input", "action_input")
_RESULTS = ("result", "output", "observation", "tool_result", "tool_output")
_CALL_IDS = ("tool_call_id", "call_id", "id")
_CALL_KEYS = (*_NAMES, *_ARGUMENTS, *_RESULTS, *_CALL_IDS, *ToolCall.__struct_fields__, "is_error")
_TRACE_KEYS = frozenset(Trace.__struct_fields__)
_STEP_KEYS = (*Step.__struct_fields__, *_THOUGHTS, "text", "tool_calls")
_NO_TOOL = 'a tool call names no tool. Add "tool": {"name": …, "args": …} to the step.'


def matches(record: Record) -> bool:
    """Other formats use `steps` for a count."""
    return not isinstance(record.get("steps"), int | None)


def read(record: Record, place: Location) -> Trace:
    trace = _read_exact(record, place) or _read_loose(record, place)
    trace.run_id = trace.run_id or place.id
    trace.task.id = trace.task.id or trace.run_id
    if trace.outcome.success is None:
        trace.outcome.success = success_of(trace.outcome.reward)
    if is_no_error(trace.outcome.error):
        trace.outcome.error = None
    trace.steps = _completed(trace.steps)
    record.clear()
    return trace


def _read_exact(record: Record, place: Location) -> Trace | None:
    """The quick way, for a record that has every field where and as judgekit writes it."""
    others = {key: value for key, value in record.items() if key not in _TRACE_KEYS}
    if others:
        if not KNOWN_KEYS.isdisjoint(others) or "usage" in others:
            return None
        record = {key: value for key, value in record.items() if key in _TRACE_KEYS}
    try:
        trace = msgspec.convert(record if "run_id" in record else record | {"run_id": place.id}, Trace)
    except msgspec.ValidationError:
        return None
    if (trace.started_at and seconds(trace.started_at) is None) or split_thinking(trace.outcome.output or "")[0]:
        return None
    trace.metadata = others | trace.metadata
    return trace


def _read_loose(record: Record, place: Location) -> Trace:
    conversation = Conversation()
    steps = record.pop("steps", None)
    if not isinstance(steps, list):
        raise InputError("`steps` is not a list. Write it as a list of messages and tool calls.")
    try:
        conversation.steps = msgspec.convert(steps, list[Step])
    except msgspec.ValidationError:
        for step in steps:
            _add_step(conversation, step, place)
    return build_trace(record, conversation, place)


def _completed(steps: list[Step]) -> list[Step]:
    """The steps with what they only imply made explicit, as it is for every other format."""
    completed = []
    for step in steps:
        if step.tool:
            if not step.tool.name.strip():
                raise InputError(_NO_TOOL)
            if is_no_error(step.tool.error):
                step.tool.error = failure(step.tool.result)
            if isinstance(step.tool.args, str):
                step.tool.args = parsed(step.tool.args)
        elif step.type == "tool_call":
            raise InputError(_NO_TOOL)
        elif step.type == "message":
            step.role = step.role or "assistant"
        if step.content and (step.tool or step.role == "assistant") and step.type != "reasoning":
            thought, step.content = split_thinking(step.content)
            if thought:
                completed.append(Step("reasoning", content=thought, step=step.step))
        completed.append(step)
    return completed


def _add_step(conversation: Conversation, given: Any, place: Location) -> None:
    """Read a step that leaves out its type, or spells things another way."""
    if not isinstance(given, dict):
        raise InputError("a step is not an object. Give each step a `role` and `content`, or a `tool`.")
    start = len(conversation.steps)
    # A call's fields are found alike under `tool` and on the step itself.
    flat = given | {"tool": None} | mapping(given, "tool") if mapping(given, "tool") else given
    kind, content = _kind(flat, is_call=flat is not given), pick(given, "content", "text")
    thought = pick(given, *_THOUGHTS)
    conversation.think(text((thought or content) if kind == "reasoning" else thought))
    if kind == "call":
        _add_call(conversation, flat).content = text(content)
    elif kind == "result":
        result = pick(flat, *_RESULTS, "content")
        conversation.answer(result, pick(flat, *_CALL_IDS), pick(flat, *_NAMES), flagged_error(flat))
    elif kind == "event":
        conversation.note(text(pick(given, "event", "type")) or "step", text(content))
        if "event" not in given and given.get("type") != "event":
            conversation.doubts.append("a step of an unknown kind")
    elif kind != "reasoning":
        said = given.get("output") if content is None else content
        # A message of images alone needs some text to be kept.
        if not said and given.get("images"):
            said = "(image)"
        add_message(conversation, without(given, *_THOUGHTS, "images") | {"role": kind, "content": said})
    if kind not in ("call", "event"):
        conversation.unread.append(without(given, "role", "content", *_RESULTS))
    made = conversation.steps[start:]
    if made:
        step = next((step for step in made if step.type != "reasoning"), made[0])
        _annotate(step, given, without(flat, *_STEP_KEYS, *(_CALL_KEYS if step.tool else ())))
        step.latency_ms = latency_ms(given, place)
    for step in made:
        step.step = integer(given.get("step"))


def _kind(step: Record, is_call: bool) -> str:
    """`call`, `result`, `reasoning`, `event`, or who speaks."""
    kind, role = str(step.get("type") or "message").lower(), text(step.get("role"))
    kind = _KINDS.get(kind, kind)
    if "tool" in (kind, role) and kind != "call":
        return "result" if pick(step, *_ARGUMENTS) is None else "call"
    if kind in ("call", "result", "reasoning", "event"):
        return kind
    if is_call or pick(step, *_TOOL_NAMES) or ("name" in step and pick(step, "args", "arguments") is not None):
        return "call"
    if "event" not in step and pick(step, "content", "text", "output", "tool_calls", "images") is not None:
        return role or kind
    return "reasoning" if pick(step, *_THOUGHTS) else "event"


def _add_call(conversation: Conversation, given: Record) -> Step:
    given = given | mapping(given, "function")
    if not (name := pick(given, *_NAMES)):
        raise InputError(_NO_TOOL)
    by: Caller = given["by"] if given.get("by") in ("user", "provider") else "agent"
    step = conversation.call(name, pick(given, *_ARGUMENTS), pick(given, *_CALL_IDS), by)
    result, error = pick(given, *_RESULTS), flagged_error(given)
    if step.tool:
        step.tool.args_digest = text(given.get("args_digest"))
        step.tool.decision = decision(given.get("decision"))
        step.tool.overlaps = max(integer(given.get("overlaps")) or 0, 0)
        step.tool.returned = given.get("returned") is True
    if result is not None or error:
        conversation.complete(step, result, error)
    return step


def _annotate(step: Step, given: Record, unknown: Record) -> None:
    data = given.get("data")
    data = data if isinstance(data, dict) else present(data=data)
    step.data = ((step.data or {}) | unknown | data) or None
    step.agent = text(given.get("agent"))
    step.timestamp = iso(given.get("timestamp"))
    step.concludes |= given.get("concludes") is True
    if given.keys() & {"llm_input_tokens", "llm_output_tokens"}:
        step.llm_input_tokens = integer(given.get("llm_input_tokens"))
        step.llm_output_tokens = integer(given.get("llm_output_tokens"))
    if isinstance(images := given.get("images"), list):
        step.images = [image for image in images if isinstance(image, str)]


FORMAT = Format("native", ("steps",), matches, read)
