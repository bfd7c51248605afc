"""The parts of a trace that stand beside its transcript, and how one is kept from a question."""

from collections.abc import Collection
from typing import Literal

from msgspec.structs import replace

from judgekit.records.trace import Step, Trace
from judgekit.records.vocabulary import is_crash, is_no_error

Part = Literal["reference", "context", "tools", "ending", "answer", "system"]

HIDDEN = "(hidden from this question)"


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
        lines.append(" ".join((f"{line}: {descriptions[name]}" if name in descriptions else line).split()))
    return "\n".join(lines) or (None if config.tools is None else "(none)")


def ending_of(trace: Trace) -> str | None:
    """Why the run ended. A status that says how well it went is a grade, and is withheld like the reward."""
    outcome = trace.outcome
    status = outcome.status if outcome.status and is_crash(outcome.status) else None
    error = None if is_no_error(outcome.error) else f"error: {outcome.error}"
    return "; ".join(dict.fromkeys(filter(None, (outcome.stop_reason, status, error)))) or None


def hiding(trace: Trace, parts: Collection[Part]) -> Trace:
    """A hidden step leaves a note, so that nobody takes it never to have happened."""
    if not parts:
        return trace

    def is_hidden(step: Step) -> bool:
        return ("system" in parts and step.role == "system") or ("answer" in parts and step is trace.answer_step)

    task = replace(trace.task, **{name: None for name in ("reference", "context") if name in parts})
    config, outcome = trace.config, trace.outcome
    if "tools" in parts:
        config = replace(config, tools=None, tool_schemas=None, tool_descriptions=None)
    if "ending" in parts:
        outcome = replace(outcome, stop_reason=None, status=None, error=None)
    if "answer" in parts and outcome.output is not None:
        outcome = replace(outcome, output=HIDDEN)
    steps = [replace(step, content=HIDDEN, images=None) if is_hidden(step) else step for step in trace.steps]
    return replace(trace, steps=steps, task=task, config=config, outcome=outcome)
