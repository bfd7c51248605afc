"""The net under every reader: a trace says so if its record holds a call or a message that its steps do not."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any

from judgekit.readers.literals import literal
from judgekit.readers.shapes import Seen, search
from judgekit.readers.values import mapping, present, text
from judgekit.records.trace import Step, ToolCall, Trace, is_crash

EARLIER_CALL = "earlier_tool_call"
"""The event that shows a call from an earlier turn, which has a trace of its own."""
MOST_SHOWN = 20

_WRITTEN_CALL = re.compile(
    r"<tool_call>\s*[{<]|<function=\w|<invoke name=|<tool_use>|<\|python_tag\|>|\[TOOL_CALLS\]|```tool_code"
    r"|^Action Input:|^Action(?: \d+)?:\s*(?:\{|```|\w+[\[(])",
    re.MULTILINE,
)
_WITHHELD = re.compile(r"[\W_]*(?:(?:content )?(?:redacted|omitted|hidden|masked)(?:.by.\w+)?[\W_]+|REDACTED)|", re.I)


def doubt(trace: Trace, what: str) -> None:
    if what not in trace.not_understood:
        trace.not_understood.append(what)


def account(trace: Trace, rest: Any) -> None:
    """Check a finished trace against `rest`: its record, less anything that the reader took out to read it."""
    if rest:
        _flag_lost(trace, [seen for seen in search(rest, []) if seen.name])
    kept: list[Any] = [trace.metadata] if trace.metadata else []
    said = []
    for at, step in enumerate(trace.steps):
        if step.data and step.event != EARLIER_CALL:
            kept.append(step.data)
        if step.type == "message" and step.role != "system":
            said.append(step)
            if step.role == "assistant" and step.content and _writes_call(step.content, trace.steps[at + 1 : at + 2]):
                doubt(trace, "a call written as text, with no result")
    if kept:
        account_for(trace, kept)
    if said and _is_withheld(said[0]) and all(map(_is_withheld, said)) and not trace.outcome.output:
        trace.content_recorded = False
    if trace.steps and trace.steps[-1].type == "event":
        _note_crash(trace)


def account_for(trace: Trace, unread: list[Any]) -> None:
    """Flag the calls and messages in parts that no reader looked into."""
    _flag_lost(trace, search(unread, []))


def _flag_lost(trace: Trace, seen: list[Seen]) -> None:
    if not seen or not (lost := _lost(trace, seen)):
        return
    # Data may look like anything: a container has a name and `args`, and a search may return a chat.
    data = [[s.tool.args, s.tool.result] if s.tool else s.content for s in trace.steps if s.role != "assistant"]
    harmless = {text(item[:2]) for item in search([data, trace.task.input, trace.task.context], [])}
    shown = [step.data for step in trace.steps if step.event == "not_understood"]
    for item in lost:
        if text(item[:2]) in harmless:
            continue
        doubt(trace, "a call in an unknown place or form" if item.name else "a message in an unknown place")
        details = present(call=item.name, given=item.args) if item.name else {"message": item.args}
        if details not in shown and len(shown) < MOST_SHOWN:
            shown.append(details)
            number = (trace.steps[-1].step or 0) + 1 if trace.steps else 1
            trace.steps.append(Step("event", event="not_understood", data=details, step=number))


def _lost(trace: Trace, seen: list[Seen]) -> list[Seen]:
    calls: dict[str | None, list[ToolCall]] = defaultdict(list)
    for step in trace.steps:
        if step.tool:
            calls[step.tool.name].append(step.tool)
        elif step.event == EARLIER_CALL:
            earlier = mapping(step.data)
            calls[text(earlier.get("name"))].append(ToolCall("", earlier.get("args")))
    ids = {(name, call.id) for name in calls for call in calls[name] if call.id}
    unplaced = [item for item in seen if (item.name, text(item.id)) not in ids]
    said = "\n".join(step.content or "" for step in trace.steps) + (trace.outcome.output or "")
    return [item for item in unplaced if not (_is_among(item, calls[item.name]) if item.name else item.args in said)]


def _is_among(seen: Seen, calls: list[ToolCall]) -> bool:
    """Tracers wrap and respell arguments, so only two different objects tell two calls of one tool apart."""
    args = literal(seen.args)
    if not args or not isinstance(args, dict):
        return bool(calls)
    return any(call.args == args or not isinstance(call.args, dict) for call in calls)


def _writes_call(said: str, following: list[Step]) -> bool:
    """Whether a reply spells out a call that no step then makes."""
    if said.startswith(("{", "[")) and any(seen.name for seen in search(said, [])):
        written = True
    else:
        written = ("<" in said or "Action" in said or "_" in said) and bool(_WRITTEN_CALL.search(said))
    return written and not (following and following[0].tool)


def _is_withheld(step: Step) -> bool:
    return not step.images and bool(_WITHHELD.fullmatch((step.content or "")[:40]))


def _note_crash(trace: Trace) -> None:
    """A run that ends on an error, with no word of how it ended, crashed."""
    outcome = trace.outcome
    if outcome.error or outcome.status or outcome.output:
        return
    for step in takewhile(lambda step: step.type == "event", reversed(trace.steps)):
        if is_crash(step.event) and "tool" not in str(step.event):
            outcome.error = step.content or text(mapping(step.data).get("message")) or step.event
