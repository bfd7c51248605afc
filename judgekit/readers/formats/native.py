"""judgekit's own format, as it writes it and as people write it."""

from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.readers.conversation import Conversation, failure, split_thinking
from judgekit.readers.fields import build_trace, decision, success_of
from judgekit.readers.format import Format, Place
from judgekit.readers.messages import add_call, add_message
from judgekit.readers.values import Record, integer, iso, mapping, number, parsed, pick, present, text, without
from judgekit.trace import Step, ToolCall, Trace

_SYNONYMS = {
    **dict.fromkeys(("tool_call", "tool_use", "function_call", "call", "action"), "tool_call"),
    **dict.fromkeys(("tool_result", "tool_response", "tool_output", "observation"), "tool"),
    **dict.fromkeys(("reasoning", "thought", "thinking"), "reasoning"),
    **dict.fromkeys(("message", "final", "final_answer", "answer", "response", "llm", "llm_call"), "assistant"),
}
_CALL_KEYS = ("name", "tool_name", "args", "arguments", "input", "result", "output", "error", "tool_call_id", "call_id")
_READ_KEYS = (*Step.__struct_fields__, "text", "tool_calls", "reasoning", "reasoning_content")


def read(record: Record, place: Place) -> Trace:
    try:
        trace = msgspec.convert(record, Trace)
    except msgspec.ValidationError:
        conversation = Conversation()
        steps = record.pop("steps", None)
        if not isinstance(steps, list):
            raise InputError("`steps` is not a list. Write it as a list of messages and tool calls.") from None
        for step in steps:
            _add_step(conversation, step)
        trace = build_trace(record, conversation, place)
    trace.run_id = trace.run_id or place.id
    trace.task.id = trace.task.id or trace.run_id
    if trace.outcome.success is None:
        trace.outcome.success = success_of(trace.outcome.reward)
    trace.steps = _completed(trace.steps)
    return trace


def _completed(steps: list[Step]) -> list[Step]:
    """The steps with what they only imply made explicit, as it is for every other format."""
    completed = []
    for step in steps:
        if step.tool:
            step.tool.error = step.tool.error or failure(step.tool.result)
            if isinstance(step.tool.args, str):
                step.tool.args = parsed(step.tool.args)
        elif step.type == "tool_call":
            raise InputError(f'step {step.step} is a tool call with no tool. Add "tool": {{"name": …, "args": …}}.')
        elif step.type == "message":
            step.role = step.role or "assistant"
        if step.content and (step.tool or step.role == "assistant") and step.type != "reasoning":
            thought, step.content = split_thinking(step.content)
            if thought:
                completed.append(Step("reasoning", content=thought, step=step.step))
        completed.append(step)
    return completed


def _add_step(conversation: Conversation, given: Any) -> None:
    if not isinstance(given, dict):
        raise InputError("a step is not an object. Give each step a `role` and `content`, or a `tool`.")
    kind = (text(given.get("type")) or "message").lower()
    kind = _SYNONYMS.get(kind, kind)
    start = len(conversation.steps)
    used: tuple[str, ...] = ()
    content = pick(given, "content", "text")
    is_result = kind == "tool" and not given.keys() & {"args", "arguments", "input"} and not mapping(given, "tool")
    if is_result or given.get("role") == "tool":
        add_message(conversation, given | {"role": "tool", "content": pick(given, "content", "result", "output")})
    elif kind in ("tool_call", "tool") or pick(given, "tool", "tool_name") is not None:
        _add_call_step(conversation, given)
        used = _CALL_KEYS if not mapping(given, "tool") else ("error", "result")
    elif kind == "reasoning":
        conversation.think(text(content))
    elif kind == "event" or "event" in given or (content is None and not given.keys() & {"tool_calls", "images"}):
        conversation.note(text(given.get("event")) or text(given.get("type")) or "step", text(content))
    else:
        add_message(conversation, given | {"role": given.get("role") or kind})
        if given.get("images") and len(conversation.steps) == start:
            add_message(conversation, {"role": given.get("role") or kind, "content": " "})
    made = conversation.steps[start:]
    if step := next((step for step in made if step.type != "reasoning"), made[0] if made else None):
        _annotate(step, given, without(given, *_READ_KEYS, *used))
    for step in made:
        step.step = integer(given.get("step"))


def _add_call_step(conversation: Conversation, given: Record) -> None:
    tool = given | mapping(given, "tool") if mapping(given, "tool") else given
    start = len(conversation.steps)
    add_call(conversation, tool, tool["by"] if tool.get("by") in ("user", "provider") else "agent")
    step = conversation.steps[start]
    step.content = text(given.get("content"))
    step.data = without(mapping(given, "tool"), *ToolCall.__struct_fields__, *_CALL_KEYS) or None
    if step.tool:
        step.tool.args_digest = text(tool.get("args_digest"))
        step.tool.decision = decision(tool.get("decision"))


def _annotate(step: Step, given: Record, unknown: Record) -> None:
    data = given.get("data")
    data = data if isinstance(data, dict) else present(data=data)
    step.data = (step.data or {}) | unknown | data or None
    step.agent = text(given.get("agent"))
    step.timestamp = iso(given.get("timestamp"))
    step.latency_ms = number(given.get("latency_ms"))
    if given.keys() & {"llm_input_tokens", "llm_output_tokens"}:
        step.llm_input_tokens = integer(given.get("llm_input_tokens"))
        step.llm_output_tokens = integer(given.get("llm_output_tokens"))
    if isinstance(images := given.get("images"), list):
        step.images = [image for image in images if isinstance(image, str)]


FORMAT = Format("native", lambda record: "steps" in record and not isinstance(record["steps"], int), read)
