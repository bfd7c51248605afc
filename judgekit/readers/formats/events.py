"""Event logs: one line for each thing that happened, grouped by `run_id`."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.model.trace import Step, ToolCall, Trace
from judgekit.model.vocabulary import FAILURE, is_crash, is_no_error
from judgekit.readers.conversation import NO_CONTENT, NO_NAME, Conversation
from judgekit.readers.failures import failure
from judgekit.readers.fields import build_trace, latency_ms
from judgekit.readers.format import Location, LogFormat, repeated_id
from judgekit.readers.values import (
    Record,
    conversation_id,
    decision,
    elapsed,
    iso,
    parsed,
    pick,
    present,
    seconds,
    text,
    without,
)

_ENDED = re.compile(r"result|response|return|output|complet|finish|succe|(?:\b|_)end|done|" + FAILURE.pattern)
_POLICY = re.compile(r"policy|decision|permission|authori[sz]|approv|allow|den[iy]|block|reject")
_OF_A_TOOL = re.compile(r"tool.?(?:call|use|exec|result|start|invo|request|error|fail)|function.?call|^tool$")
_START = re.compile(r"(?:run|session).?(?:start|beg[aiu]n)")
_END = re.compile(r"(?:run|session).?(?:end|finish|complet|done|fail|error|crash)|(?:end|done|finish(?:ed)?)$")
_SPEECH = re.compile(r"(?:user|human|assistant|agent).?(?:message|input|reply|response)$|final.?answer$")
_USER = re.compile(r"user|human|^input")
_AGENT = re.compile(r"assistant|answer|reply|(?:agent|model|llm|final).(?:message|response|output)|^(?:final|output)$")
_OF_THE_RUN = (
    "scenario_id",
    "task_id",
    "task_key",
    "trial",
    "model_version",
    "model",
    "harness_version",
    "tool_schema_version",
)
_OF_THE_END = ("status", "outcome", "success", "reward", "stop_reason", "error", "cost_usd", "final_state")
_TOTALS = ("cost", "wall_time_s", "duration_s", "duration_ms", "duration", "input", "output")
_OF_A_CALL = ("tool_name", "call_id", "argument_digest", "policy_decision", "arguments", "args", "result", "error")
_READ = ("run_id", "event", "timestamp", "latency_ms", "principal_id", "tenant_id", "redactions", *_OF_THE_RUN)
COLUMNS = (*_READ, *_OF_A_CALL)
_MOST_WAITING = 100


def matches(record: Record) -> bool:
    return "run_id" in record and "steps" not in record and "messages" not in record


def read(events: list[Record], place: Location) -> Trace:
    if all(seconds(event.get("timestamp")) is not None for event in events):
        events.sort(key=lambda event: seconds(event["timestamp"]) or 0)
    _require_one_run(events)
    conversation, calls = Conversation(), _Calls(place)
    header: Record = {"run_id": events[0]["run_id"]}
    for event in events:
        name, start = str(event["event"]).lower(), len(conversation.steps)
        _update_header(header, event, name)
        if event.get("tool_name") or calls.knows(event):
            calls.add(conversation, event, name)
        else:
            _add_other(conversation, event, name)
        usage = event.get("usage") or {key: event[key] for key in event if key.endswith("_tokens")}
        conversation.stamp(start, usage, iso(event.get("timestamp")))

    # A message that stayed an event was logged without its text.
    if any(_SPEECH.match((step.event or "").lower()) for step in conversation.steps):
        if any(step.type == "message" for step in conversation.steps):
            conversation.doubts.append(NO_CONTENT)
        elif "output" not in header:
            header["content_recorded"] = False
    header |= present(
        principal=present(user=_first(events, "principal_id"), tenant=_first(events, "tenant_id")),
        session_id=next(filter(None, map(conversation_id, events)), None),
        started_at=iso(events[0].get("timestamp")),
        redactions=[event["redactions"] for event in events if event.get("redactions")],
    )
    trace = build_trace(header, conversation, place)
    if trace.outcome.wall_time_s is None:
        trace.outcome.wall_time_s = elapsed([event.get("timestamp") for event in events])
    return trace


def _update_header(header: Record, event: Record, name: str) -> None:
    """Take what an event says of the whole run. A status or a total counts only on an event about the run itself."""
    header |= {key: event[key] for key in _OF_THE_RUN if event.get(key) is not None}
    ends_run = _END.match(name)
    is_about_run = ends_run or name.startswith(("run", "session", "task", "final"))
    if is_about_run and not event.get("tool_name"):
        header |= {key: event[key] for key in (*_OF_THE_END, *_TOTALS) if event.get(key) is not None}
    if ends_run and is_crash(name):
        header.setdefault("stop_reason", name)


def _first(events: list[Record], key: str) -> Any:
    return next((event[key] for event in events if event.get(key)), None)


def _add_other(conversation: Conversation, event: Record, name: str) -> None:
    content = text(pick(event, "content", "text", "message", "input", "output"))
    if is_crash(name) and not _OF_A_TOOL.search(name):
        conversation.note(str(event["event"]), data=without(event, *_READ))
    elif content and (_USER.search(name) or event.get("role") == "user"):
        conversation.say("user", content)
    elif content is not None and (_AGENT.search(name) or event.get("role") == "assistant"):
        conversation.silent_at = len(conversation.steps)
        conversation.say("assistant", content)
    elif re.search("reasoning|thinking|thought", name):
        conversation.think(content)
    else:
        conversation.note(str(event["event"]), data=without(event, *_READ))
        if _OF_A_TOOL.search(name) or present(**event).keys() & {"arguments", "argument_digest", "command"}:
            conversation.lose(NO_NAME)


def _require_one_run(events: list[Record]) -> None:
    """Refuse events that go on with new work after the run has ended, or that start or end it twice."""
    for key in ("scenario_id", "task_id", "trial"):
        if len({text(event.get(key)) for event in events} - {None, ""}) > 1:
            raise InputError(f"the run {events[0]['run_id']!r} has more than one `{key}`. Give each run its own id.")
    marks: dict[str, Record] = {}
    ending: Record = {}
    for event in events:
        name = str(event["event"]).lower()
        if event.get("tool_name") and _END.match(name):
            continue
        scores = name.startswith("task") and pick(event, "success", "reward") is not None
        once_a_run = _START.match(name) or _END.match(name) or scores
        twice = once_a_run and marks.setdefault(name, event) != event
        works = _START.match(name) or name == "user_message" or (event.get("tool_name") and not _ENDED.search(name))
        # Coarse clocks leave the order within one tick open.
        later = ending and (not event.get("timestamp") or event["timestamp"] != ending.get("timestamp"))
        if twice or (works and later):
            raise InputError(repeated_id(event["run_id"]))
        if _END.match(name):
            ending = event


def _ending(event: Record) -> str | None:
    name = str(event.get("event")).lower()
    closes = _END.match(name) or name.startswith(("final", "task_end", "task_complet"))
    return name if closes and not event.get("tool_name") else None


class _OpenCall(NamedTuple):
    step: Step
    phases: set[str]
    """Those that its events have shown so far, and `denied` if it was."""


def _phase(name: str) -> str:
    """The part of a call that an event tells of: `policy`, `end`, or else whatever the event is named."""
    if _POLICY.search(name):
        return "policy"
    return "end" if _ENDED.search(name) else name


class _Calls:
    """Joins the events of one call (request, policy decision, result) by call id, or else by tool and order."""

    def __init__(self, place: Location) -> None:
        self._place = place
        self._open: dict[str | None, list[_OpenCall]] = defaultdict(list)

    def knows(self, event: Record) -> bool:
        return text(event.get("call_id")) in self._open

    def add(self, conversation: Conversation, event: Record, name: str) -> None:
        phase = _phase(name)
        call_id = text(event.get("call_id") or None)
        waiting = self._open[call_id or text(event["tool_name"])]
        # A second request under one id is a retry. A denied call seldom gets a result, so others take it first.
        fitting = [call for call in waiting[-_MOST_WAITING:] if phase not in call.phases]
        if phase == "end":
            fitting = [call for call in fitting if "denied" not in call.phases] or fitting[-1:]
        elif not call_id:
            fitting = [call for call in waiting[-1:] if call.phases.isdisjoint((phase, "end"))]
        if not fitting:
            fitting = [_OpenCall(conversation.call(event.get("tool_name"), None, call_id), set())]
            waiting.extend(fitting)
        step, phases = fitting[0]
        phases.add(phase)
        if step.tool:
            _fill(step, step.tool, event, name)
            step.latency_ms = latency_ms(event, self._place) or step.latency_ms
            if phase == "end":
                step.tool.returned = step.tool.result is None and step.tool.error is None
                conversation.overlap_until_now(step)
            if step.tool.decision == "deny":
                phases.add("denied")


def _fill(step: Step, call: ToolCall, event: Record, name: str) -> None:
    if (args := pick(event, "arguments", "args")) is not None:
        call.args = parsed(args)
    if (result := pick(event, "result", "output")) is not None:
        call.result = result
    call.args_digest = call.args_digest or text(event.get("argument_digest") or None)
    ruling = decision(event.get("policy_decision")) or decision(re.split(r"[\W_]", name)[-1])
    if ruling and call.decision != "deny":
        call.decision = ruling
    flagged = next((word for word in (name, str(event.get("status")).lower()) if FAILURE.search(word)), None)
    error = None if is_no_error(event.get("error")) else text(event["error"])
    call.error = (
        error or call.error or flagged or failure(result) or failure(without(event, "status", "error", "result"))
    )
    details = (step.data or {}) | without(event, *_READ, *_OF_A_CALL, "output")
    step.data = details or None


FORMAT = LogFormat("events", ("event",), matches, read, lambda event: str(event["run_id"]), ending=_ending)
