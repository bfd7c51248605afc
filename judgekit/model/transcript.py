"""A trace as a judge or a person reads it: numbered steps, the sections beside them, and the parts to hide."""

import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from judgekit.model.media import is_image, set_apart
from judgekit.model.trace import Step, ToolCall, Trace, next_number
from judgekit.model.vocabulary import BAD, GOOD, as_word, is_crash, is_farewell, is_no_error
from judgekit.utils.text import as_text

TracePart = Literal["reference", "context", "tools", "ending", "answer", "system", "attachments"]

HIDDEN = "(hidden from this question)"
_GRADES = (GOOD | BAD) - {"gave_up"}
_GIVES_THE_ANSWER = re.compile(
    r"final_?(answer|result|output)|submit(_answer)?|finish|done|respond|answer", re.IGNORECASE
)


class TranscriptEntry(NamedTuple):
    """One step, ready to show. `result` is apart because it is the first thing to be shortened."""

    step: int
    speaker: str
    text: str
    result: str | None = None

    def __str__(self) -> str:
        body = self.text if self.result is None else f"{self.text}\n-> {self.result}"
        # Only a real step starts a line with a bracket, so text inside a step cannot pose as another.
        return f"[{self.step}] {self.speaker}: " + body.replace("\n[", "\n [")


def entries(trace: Trace) -> Iterator[TranscriptEntry]:
    if sum(step.role != "system" for step in trace.earlier) > sum(step.repeated for step in trace.steps):
        past = (str(_entry(step)).partition("] ")[2] for step in trace.earlier if step.role != "system")
        yield TranscriptEntry(0, "earlier turns, which are graded apart", "\n" + "\n".join(past))
    yield from map(_entry, trace.steps)
    output = trace.outcome.output
    if output is not None and not (trace.answer_step and trace.answer_step.content == output):
        yield TranscriptEntry(next_number(trace.steps), "final answer", as_text(output))


def transcript(trace: Trace) -> str:
    return "\n".join(map(str, entries(trace)))


def _entry(step: Step) -> TranscriptEntry:
    return _call_entry(step, step.tool) if step.tool else _text_entry(step)


def _text_entry(step: Step) -> TranscriptEntry:
    text = as_text(step.content or "") + _images(step)
    if step.type == "event":
        details = text or as_text(step.data or "")
        return TranscriptEntry(step.step or 0, "event", f"{step.event or ''} {details}".strip())
    if step.type == "reasoning":
        return TranscriptEntry(step.step or 0, f"{_agent(step)} thinks", text)
    speaker = _agent(step) if step.role == "assistant" else step.role
    return TranscriptEntry(step.step or 0, speaker or "message", text)


def _call_entry(step: Step, call: ToolCall) -> TranscriptEntry:
    caller = _agent(step) if call.by == "agent" else call.by
    arguments = "arguments not recorded" if call.args is None else as_text(call.args)
    result = "" if call.result is None else as_text(call.result)
    if call.error is not None and call.error != result:
        result = f"ERROR {call.error} {result}".rstrip()
    elif call.result is None:
        result = "(no result recorded)"
    if call.decision == "deny":
        result = f"DENIED by policy. {result}"
    said = f"{step.content}\n" if step.content else ""
    return TranscriptEntry(step.step or 0, f"{caller} calls", f"{said}{call.name}({arguments})", result + _images(step))


def _agent(step: Step) -> str:
    return f"agent {' '.join(step.agent.split())}" if step.agent else "agent"


def _images(step: Step) -> str:
    return " (image)" * sum(map(is_image, step.images or ()))


def tools_of(trace: Trace) -> str | None:
    """A line for each tool on offer: its arguments, with `?` where optional, and what the agent was told it does."""
    config = trace.config
    schemas, descriptions = config.tool_schemas or {}, config.tool_descriptions or {}
    lines = []
    for name in dict.fromkeys([*(config.tools or ()), *schemas, *descriptions]):
        line, schema = name, schemas.get(name, {})
        if isinstance(arguments := schema.get("properties"), dict):
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            line += f"({', '.join(key if key in required else f'{key}?' for key in arguments)})"
        if name in descriptions:
            line += f": {descriptions[name]}"
        lines.append(" ".join(line.split()))
    return "\n".join(lines) or (None if config.tools is None else "(none)")


def ending_of(trace: Trace) -> str | None:
    """Why the run ended. A status that says how well it went is a grade, and is withheld like the reward."""
    outcome = trace.outcome
    status = outcome.status if outcome.status and is_crash(outcome.status) else None
    error = None if is_no_error(outcome.error) else f"error: {outcome.error}"
    stop = None if as_word(outcome.stop_reason) in _GRADES else outcome.stop_reason
    return "; ".join(dict.fromkeys(filter(None, (stop, status, error)))) or None


def hide_parts(trace: Trace, parts: Collection[TracePart]) -> Trace:
    """The trace without these parts. A hidden step leaves a note, so that nobody takes it never to have happened."""
    if not parts:
        return trace
    if "attachments" in parts:
        trace = _without_attachments(trace)
    steps, task, config, outcome = list(trace.steps), replace(trace.task), trace.config, replace(trace.outcome)
    if "answer" in parts:
        last_request = max((index for index, step in enumerate(steps) if _is_request(step)), default=0)
        steps[last_request:] = map(_without_answer, steps[last_request:])
        if outcome.output is not None:
            outcome.output = HIDDEN
    if "system" in parts:
        steps = [_without_content(step) if step.role == "system" else step for step in steps]
    if "context" in parts:
        task.context = None
    if "tools" in parts:
        config = replace(config, tools=None, tool_schemas=None, tool_descriptions=None)
    if "ending" in parts:
        outcome.stop_reason = outcome.status = outcome.error = None
    if "reference" in parts:
        # A failed assertion quotes what it expected.
        if outcome.error and task.reference and isinstance(task.reference, str):
            outcome.error = outcome.error.replace(task.reference, HIDDEN)
        task.reference = None
    return replace(trace, steps=steps, task=task, config=config, outcome=outcome)


def _without_attachments(trace: Trace) -> Trace:
    def bare(step: Step) -> Step:
        return (
            replace(step, images=None, content=f"{step.content or ''} (attachment) {HIDDEN}") if step.images else step
        )

    trace = replace(trace, steps=list(map(bare, trace.steps)), earlier=list(map(bare, trace.earlier)))
    return msgspec.convert(_without_base64(msgspec.to_builtins(trace)), Trace)


def _without_base64(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_base64(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_base64, value))
    return set_apart(value, []) if isinstance(value, str) else value


def _without_answer(step: Step) -> Step:
    if step.tool is None:
        return _without_content(step) if step.role == "assistant" else step
    if _GIVES_THE_ANSWER.fullmatch(step.tool.name):
        return replace(step, tool=replace(step.tool, args={}, result=HIDDEN))
    return step


def _without_content(step: Step) -> Step:
    return replace(step, content=HIDDEN, images=None)


def _is_request(step: Step) -> bool:
    return bool(step.role == "user" and step.content and not is_farewell(step.content))


def question_sort_key(parts: Collection[TracePart]) -> tuple[bool, int]:
    """A key by which to sort questions, given the parts that each hides.

    People cannot unsee a part, so questions that hide the reference come first, then those that hide most.
    """
    return "reference" not in parts, -len(parts)
