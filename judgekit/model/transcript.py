"""A trace as compact numbered text, the same for the judge and for a person."""

from collections.abc import Iterator
from typing import NamedTuple

from judgekit.model.trace import Step, ToolCall, Trace, next_number
from judgekit.utils.text import as_text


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
    for step in trace.steps:
        yield _call_entry(step, step.tool) if step.tool else _text_entry(step)
    output = trace.outcome.output
    if output is not None and not (trace.answer_step and trace.answer_step.content == output):
        yield TranscriptEntry(next_number(trace.steps), "final answer", as_text(output))


def transcript(trace: Trace) -> str:
    return "\n".join(map(str, entries(trace)))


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
    return " (image)" * len(step.images or ())
