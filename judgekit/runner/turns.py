"""What an agent did in one turn, from what it returned or else from its spans."""

from typing import Any

import msgspec
from msgspec.structs import replace

from judgekit.model.trace import Step, Trace
from judgekit.readers import parse_batch
from judgekit.readers.fields import KNOWN_KEYS
from judgekit.readers.format import Location
from judgekit.readers.formats import detect, flat, message_log
from judgekit.readers.parsing import RawRecord, ReadingRules
from judgekit.readers.payloads import holds_messages, reply_messages
from judgekit.readers.values import decode
from judgekit.runner.calls import AgentReply
from judgekit.utils.text import as_text

_PLACE = Location("the agent's reply", "reply")
_SPAN_IDS = ("otel_trace_id", "otel_span_id")
_FIELDS = {*KNOWN_KEYS, *flat.INPUTS, *flat.OUTPUTS, *flat.CALLS, "metadata", "usage"}


def read_turn(reply: AgentReply, said: str, turn: int) -> Trace:
    """Its steps start with any system prompt, then the user's message. `turn` counts the user's earlier ones."""
    try:
        return _read_turn(reply, said, turn)
    except Exception:
        # An agent may return anything, and whatever the readers make of it must cost no other trial.
        return _from_this_turn(_unreadable(), said, turn)


def _unreadable() -> Trace:
    return Trace("", [], calls_recorded=False, not_understood=["what the agent returned"])


def _read_turn(reply: AgentReply, said: str, turn: int) -> Trace:
    returned = None if reply.error or reply.timed_out else _returned(decode(reply.returned), said)
    traced = _traced(reply) if not (returned and returned.calls) else None
    if traced and (traced.calls or not (returned and returned.calls_recorded)):
        trace = _from_this_turn(traced, said, turn)
        if returned and returned.answer is not None:
            trace.task.context = returned.task.context or trace.task.context
            last = [] if trace.answer == returned.answer else [Step("message", "assistant", returned.answer)]
            outcome = replace(trace.outcome, output=None, error=None, status=None)
            trace = replace(trace, steps=[*trace.steps, *last], outcome=outcome)
            trace.metadata = {
                key: traced.metadata[key] for key in _SPAN_IDS if key in traced.metadata
            } | returned.metadata
        return trace
    return _from_this_turn(returned or Trace("", [], calls_recorded=False), said, turn)


def _returned(value: Any, said: str) -> Trace:
    match value:
        case [str(answer), [dict(), *_] as messages] | [[dict(), *_] as messages, str(answer)]:
            if holds_messages(messages):
                return _read({"messages": messages, "output": answer})
    if isinstance(value, list) and value and (holds_messages(value) or detect(_first(value)) is message_log.FORMAT):
        return _read({"messages": value})
    if not isinstance(value, dict):
        return _answer("" if value is None else as_text(value))
    # An answer that is JSON may have an `answer` or a `status` too, and must stay whole.
    if value.keys() & flat.OUTPUTS and value.keys() <= _FIELDS and len(value) > 1 and "status" not in value:
        return _read({"input": said} | value)
    if detect(value) not in (None, flat.FORMAT, message_log.FORMAT):
        trace = _read(value)
        # A model's last reply does not show what came before it.
        return replace(trace, calls_recorded=False) if value.keys() & {"choices", "candidates"} else trace
    if holds_messages(value):
        return replace(_read({"messages": reply_messages(value)}), calls_recorded=False)
    only = next(iter(value.values())) if len(value) == 1 and value.keys() & flat.OUTPUTS else None
    return _answer(only if isinstance(only, str) else as_text(value))


def _first(values: list[Any]) -> dict[str, Any]:
    return values[0] if isinstance(values[0], dict) else {}


def _answer(text: str) -> Trace:
    return Trace("", [Step("message", "assistant", text)], calls_recorded=False)


def _read(record: Any, format: str | None = None) -> Trace:
    found = [one for _, one in parse_batch([RawRecord(_PLACE, msgspec.json.encode(record), ReadingRules(format))])]
    if len(found) == 1 and isinstance(found[0], Trace):
        return found[0]
    if format and not found:
        # Spans may hold nothing of an agent's work, and then nothing was misread.
        return Trace("", [], calls_recorded=False)
    return _unreadable()


def _traced(reply: AgentReply) -> Trace | None:
    spans = list(map(msgspec.json.decode, reply.spans))
    ids = {span["context"]["span_id"] for span in spans}
    for span in spans:
        # A span that was open before the turn began is no part of it.
        span["parent_id"] = span["parent_id"] if span["parent_id"] in ids else None
        # With no span round them all, each model call begins a trace of its own.
        span["context"]["trace_id"] = spans[0]["context"]["trace_id"]
    trace = _read(spans, "otel") if spans else None
    if trace and reply.spans_missing:
        trace.not_understood.append("a span that had not ended, or may belong to another trial")
    return trace if trace and (trace.steps or trace.not_understood) else None


def _from_this_turn(trace: Trace, said: str, turn: int) -> Trace:
    """An agent may give back the whole conversation or only what is new, with or without the user's message."""
    steps = trace.steps
    users = [place for place, step in enumerate(steps) if step.role == "user" and step.type == "message"]
    acted = next((place for place, step in enumerate(steps) if step.tool or step.role == "assistant"), len(steps))
    # In a whole conversation, this turn's message is the one that has `turn` others before it.
    by_count = users[turn : turn + 1]
    echo = next((place for place in (*by_count, *users) if said in (steps[place].content or "")), None)
    if echo is not None:
        before, after = steps[:echo], steps[echo + 1 :]
    elif turn > 0 and by_count:
        before, after = steps[: by_count[0]], steps[by_count[0] + 1 :]
    elif users and users[0] < acted:
        before, after = steps[: users[0]], steps[users[0] + 1 :]
    else:
        before = steps[:acted]
        after = [step for step in before if step.role != "system"] + steps[acted:]
    system = [step for step in before if step.role == "system"]
    # The agent's own version may add its sources to the request.
    asked = Step("message", "user", said) if echo is None else steps[echo]
    return replace(trace, steps=[replace(step, step=None) for step in (*system, asked, *after)])


def join_turns(turns: list[Trace], opening: list[Step]) -> Trace:
    """The turns as one run, after the `opening` that its task came with."""
    if not turns:
        return Trace("", opening, calls_recorded=False)
    first, last = turns[0], turns[-1]
    system = [step for step in first.steps if step.role == "system"]
    steps = [*system, *(step for step in opening if not (system and step.role == "system"))]
    for turn in turns:
        steps += [step for step in turn.steps if step.role != "system"]
        if turn.outcome.output is not None and not (turn.answer_step and turn.answer_step.content == turn.answer):
            steps.append(Step("message", "assistant", turn.outcome.output))
    totals = {name: _total(turns, name) for name in ("cost_usd", "input_tokens", "output_tokens")}
    outcome = replace(last.outcome, output=None, **totals)
    return replace(
        last,
        steps=[replace(step, step=None) for step in steps],
        config=next((turn.config for turn in turns if turn.config.model or turn.config.tools), first.config),
        outcome=outcome,
        calls_recorded=all(turn.calls_recorded for turn in turns),
        content_recorded=all(turn.content_recorded for turn in turns),
        not_understood=list(dict.fromkeys(part for turn in turns for part in turn.not_understood)),
        started_at=None,
    )


def _total(turns: list[Trace], name: str) -> Any:
    """The sum of a field of their outcomes. None unless every turn records it."""
    values = [getattr(turn.outcome, name) for turn in turns]
    return None if None in values else sum(values)
