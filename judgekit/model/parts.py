"""The parts of a trace that stand beside its transcript, and how one is kept from a question."""

import re
from collections.abc import Collection
from typing import Literal

from msgspec.structs import replace

from judgekit.model.trace import Step, Trace
from judgekit.model.vocabulary import BAD, GOOD, as_word, is_crash, is_farewell, is_no_error

TracePart = Literal["reference", "context", "tools", "ending", "answer", "system"]

HIDDEN = "(hidden from this question)"
_GRADES = (GOOD | BAD) - {"gave_up"}
_GIVES_THE_ANSWER = re.compile(
    r"final_?(answer|result|output)|submit(_answer)?|finish|done|respond|answer", re.IGNORECASE
)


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

    requests = [n for n, step in enumerate(trace.steps) if _is_request(step)]
    answer_from = max(requests, default=0) if "answer" in parts else len(trace.steps)

    def shown(number: int, step: Step) -> Step:
        if step.tool and number >= answer_from and _GIVES_THE_ANSWER.fullmatch(step.tool.name):
            return replace(step, tool=replace(step.tool, args={}, result=HIDDEN))
        says_answer = number >= answer_from and step.role == "assistant" and not step.tool
        hidden = says_answer or ("system" in parts and step.role == "system")
        return replace(step, content=HIDDEN, images=None) if hidden else step

    task = replace(trace.task, **{name: None for name in ("reference", "context") if name in parts})
    config, outcome = trace.config, trace.outcome
    if "tools" in parts:
        config = replace(config, tools=None, tool_schemas=None, tool_descriptions=None)
    if "ending" in parts:
        outcome = replace(outcome, stop_reason=None, status=None, error=None)
    if "answer" in parts and outcome.output is not None:
        outcome = replace(outcome, output=HIDDEN)
    reference = trace.task.reference
    if "reference" in parts and outcome.error and isinstance(reference, str) and reference:
        outcome = replace(outcome, error=outcome.error.replace(reference, HIDDEN))
    steps = [shown(number, step) for number, step in enumerate(trace.steps)]
    return replace(trace, steps=steps, task=task, config=config, outcome=outcome)


def _is_request(step: Step) -> bool:
    return bool(step.role == "user" and step.content and not is_farewell(step.content))


def question_sort_key(parts: Collection[TracePart]) -> tuple[bool, int]:
    """A key by which to sort questions, given the parts that each hides.

    People cannot unsee a part, so questions that hide the reference come first, then those that hide most.
    """
    return "reference" not in parts, -len(parts)
