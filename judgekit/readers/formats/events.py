"""Event logs: one line for each thing that happened, grouped by `run_id`."""

import re
from collections import defaultdict

from judgekit.errors import InputError
from judgekit.readers.conversation import Conversation, failure
from judgekit.readers.fields import build_trace
from judgekit.readers.format import LogFormat, Place
from judgekit.readers.typed import amount, decision
from judgekit.readers.values import Record, elapsed, iso, parsed, pick, present, seconds, text, without
from judgekit.records.trace import Step, ToolCall, Trace

_FAILED = re.compile(r"error|fail|timeout|timed.?out|exception")
_ENDED = re.compile(r"result|response|return|output|complet|finish|succe|(?:\b|_)end|done|" + _FAILED.pattern)
_POLICY = re.compile(r"policy|decision|permission|authori[sz]|approv|allow|den[iy]|block|reject")
_OF_A_TOOL = re.compile(r"tool.?(?:call|use|exec|result)")
_USER = re.compile(r"user|human|^input")
_AGENT = re.compile(r"assistant|answer|reply|(?:agent|model|llm|final).(?:message|response|output)|^(?:final|output)$")
_OF_THE_RUN = ("scenario_id", "task_id", "trial", "model_version", "model", "harness_version", "tool_schema_version")
_OF_THE_END = ("status", "outcome", "success", "reward", "stop_reason", "error", "cost_usd", "final_state")
_OF_A_CALL = ("tool_name", "call_id", "argument_digest", "policy_decision", "arguments", "args", "result", "error")
_READ = ("run_id", "event", "timestamp", "latency_ms", "principal_id", "tenant_id", "redactions", *_OF_THE_RUN)
COLUMNS = (*_READ, *_OF_A_CALL)


def matches(record: Record) -> bool:
    return "run_id" in record and "steps" not in record and "messages" not in record


def read(events: list[Record], place: Place) -> Trace:
    for key in ("scenario_id", "task_id", "trial"):
        if len({text(event.get(key)) for event in events} - {None, ""}) > 1:
            raise InputError(f"the run {events[0]['run_id']!r} has more than one `{key}`. Give each run its own id.")
    if all(seconds(event.get("timestamp")) is not None for event in events):
        events.sort(key=lambda event: seconds(event["timestamp"]) or 0)
    conversation, calls = Conversation(), _Calls()
    header: Record = {"run_id": events[0]["run_id"]}
    for event in events:
        name, start = str(event["event"]).lower(), len(conversation.steps)
        header |= {key: event[key] for key in _OF_THE_RUN if event.get(key) is not None}
        content = text(pick(event, "content", "text", "message", "input", "output"))
        if event.get("tool_name") or calls.knows(event):
            calls.add(conversation, event, name)
        elif content and (_USER.search(name) or event.get("role") == "user"):
            conversation.say("user", content)
        elif content and (_AGENT.search(name) or event.get("role") == "assistant"):
            conversation.say("assistant", content)
        elif re.search("reasoning|thinking|thought", name):
            conversation.think(content)
        else:
            conversation.note(str(event["event"]), data=without(event, *_READ))
            # A call whose line names no tool cannot be listed among the calls.
            conversation.calls_recorded &= not _OF_A_TOOL.search(name)
        if name.startswith(("run", "session", "task", "final")) and "tool_name" not in without(event):
            header |= {key: event[key] for key in (*_OF_THE_END, "input", "output") if event.get(key) is not None}
        usage = event.get("usage") or {key: event[key] for key in event if key.endswith("_tokens")}
        conversation.stamp(start, usage, iso(event.get("timestamp")))
    first = {key: next((e[key] for e in events if e.get(key)), None) for key in ("principal_id", "tenant_id")}
    header |= present(
        principal=present(user=first["principal_id"], tenant=first["tenant_id"]),
        started_at=iso(events[0].get("timestamp")),
        wall_time_s=elapsed([event.get("timestamp") for event in events]),
        redactions=[event["redactions"] for event in events if event.get("redactions")],
    )
    return build_trace(header, conversation, place)


class _Calls:
    """Joins the events of one call (request, policy decision, result) by call id, or else by tool and order."""

    def __init__(self) -> None:
        self._open: dict[str | None, list[tuple[Step, set[str]]]] = defaultdict(list)

    def knows(self, event: Record) -> bool:
        return text(event.get("call_id")) in self._open

    def add(self, conversation: Conversation, event: Record, name: str) -> None:
        phase = "policy" if _POLICY.search(name) else "end" if _ENDED.search(name) else name
        call_id = text(event.get("call_id") or None)
        waiting = self._open[call_id or text(event["tool_name"])]
        # A second request under one id is a retry. A denied call seldom gets a result, so others take it first.
        fitting = [entry for entry in waiting[-100:] if phase not in entry[1]]
        if phase == "end":
            fitting = [entry for entry in fitting if "denied" not in entry[1]] or fitting[-1:]
        elif not call_id:
            fitting = [entry for entry in waiting[-1:] if not entry[1] & {phase, "end"}]
        if not fitting:
            fitting = [(conversation.call(event.get("tool_name"), None, call_id), set())]
            waiting.extend(fitting)
        step, phases = fitting[0]
        phases.add(phase)
        if step.tool:
            _fill(step, step.tool, event, name)
            phases.update(["denied"] if step.tool.decision == "deny" else [])


def _fill(step: Step, call: ToolCall, event: Record, name: str) -> None:
    if (args := pick(event, "arguments", "args")) is not None:
        call.args = parsed(args)
    if (result := pick(event, "result", "output")) is not None:
        call.result = result
    call.args_digest = call.args_digest or text(event.get("argument_digest") or None)
    ruling = decision(event.get("policy_decision")) or decision(re.split(r"[\W_]", name)[-1])
    call.decision = "deny" if "deny" in (ruling, call.decision) else ruling or call.decision
    flagged = next((word for word in (name, str(event.get("status")).lower()) if _FAILED.search(word)), None)
    call.error = text(event.get("error") or None) or call.error or flagged or failure(result)
    step.latency_ms = amount(event.get("latency_ms")) or step.latency_ms
    step.data = (step.data or {}) | without(event, *_READ, *_OF_A_CALL, "output") or None


FORMAT = LogFormat("events", ("event",), matches, read, lambda event: str(event["run_id"]))
