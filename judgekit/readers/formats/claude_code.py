"""Claude Code transcripts, and the stream that `claude -p --output-format stream-json` prints."""

import re
from collections import Counter
from heapq import merge

from judgekit.errors import InputError
from judgekit.model.trace import Config, Outcome, Step, Trace
from judgekit.readers.content import HARNESS, flatten, read_tools
from judgekit.readers.conversation import Conversation, tokens
from judgekit.readers.format import Location, LogFormat, NotAnAgentRun
from judgekit.readers.messages import add_message
from judgekit.readers.values import (
    Record,
    elapsed,
    iso,
    mapping,
    number,
    pick,
    present,
    records,
    seconds,
    text,
    without,
)

# Lines of type `user` that the program wrote.
_NOT_TYPED = re.compile(r"<(?:local-)?command-|<system-reminder>|<task-notification>|\[Request interrupted")
_BOOKKEEPING = ("file-history-snapshot", "summary", "queue-operation", "progress", "system")
_TURNS = ("user", "assistant")


def matches(line: Record) -> bool:
    if line.get("type") in _TURNS:
        return "role" in mapping(line, "message")
    if line.get("type") == "result":
        return "session_id" in line and "subtype" in line
    return line.get("type") in _BOOKKEEPING and not line.keys().isdisjoint(("sessionId", "snapshot", "leafUuid"))


def run_of(line: Record) -> str | None:
    if "type" not in line:
        raise InputError("not a line of a Claude Code transcript. Keep each format in a file of its own.")
    session = text(pick(line, "sessionId", "session_id")) or ""
    if line["type"] in _BOOKKEEPING and line.get("subtype") != "init":
        return None
    # New kinds of line appear often. They go with their session, to be searched for calls.
    return session if session or "message" in line or line["type"] in (*_TURNS, "result", "system") else None


def read(lines: list[Record], place: Location) -> Trace:
    # A resumed session repeats earlier lines.
    by_uuid = {text(line.get("uuid")) or id(line): line for line in map(_queued, lines) if _speaks(line)}
    said = _with_subagents_in_place(list(by_uuid.values()))
    own = [line for line in lines if line["type"] in (*_TURNS, "result", "system")]
    if not (own or said):
        raise NotAnAgentRun
    head = next((line for line in own if not line.get("agentId")), (own or said)[0])
    init = next((line for line in lines if line.get("subtype") == "init"), head)
    result = next((line for line in reversed(lines) if line["type"] == "result"), {})

    conversation = _conversation(said)
    _mark_denials(conversation, lines)
    trace = Trace(
        "/".join(filter(None, (run_of(lines[0]), text(head.get("agentId"))))) or place.id,
        conversation.steps,
        config=Config(
            _main_model(said),
            harness_version=text(pick(init, "version", "claude_code_version")),
            tools=read_tools(init.get("tools")).get("tools"),
        ),
        outcome=_outcome(result, said),
        # `--output-format json` prints the result alone.
        calls_recorded=bool(said),
        started_at=iso(head.get("timestamp")),
        metadata=present(cwd=init.get("cwd"), git_branch=init.get("gitBranch")),
    )
    return conversation.finish(trace)


def _with_subagents_in_place(said: list[Record]) -> list[Record]:
    """Each has a file of its own. The session's lines keep their order, which is surer than their times."""
    own = [line for line in said if not line.get("agentId")]
    others = sorted((line for line in said if line.get("agentId")), key=_time)
    return list(merge(own, others, key=_time)) if own else said


def _time(line: Record) -> float:
    return seconds(line.get("timestamp")) or 0


def _mark_denials(conversation: Conversation, lines: list[Record]) -> None:
    denied = [denial.get("tool_use_id") for line in lines for denial in records(line.get("permission_denials"))]
    for step in conversation.steps:
        if step.tool and step.tool.id and step.tool.id in denied:
            step.tool.decision = "deny"


def _main_model(said: list[Record]) -> str | None:
    own = [line for line in said if not line.get("agentId")] or said
    models = Counter(text(line["message"].get("model")) for line in own)
    return next((model for model, _ in models.most_common() if model not in (None, "<synthetic>")), None)


def _outcome(result: Record, said: list[Record]) -> Outcome:
    outcome = Outcome(cost_usd=number(result.get("total_cost_usd")))
    if result.get("is_error"):
        outcome.error = text(pick(result, "result", "subtype"))
    else:
        outcome.output = text(pick(result, "structured_output", "result") or None)
    # The subtype `success` says that the session ended normally, not that its work is right.
    subtype = text(result.get("subtype"))
    outcome.stop_reason = "completed" if subtype == "success" else subtype
    stated_seconds = (number(result.get("duration_ms")) or 0) / 1000
    outcome.wall_time_s = stated_seconds or elapsed([line.get("timestamp") for line in said])
    if not said:  # otherwise each message has its own count
        outcome.input_tokens, outcome.output_tokens = tokens(result.get("usage"))
    return outcome


def _conversation(said: list[Record]) -> Conversation:
    conversation = Conversation()
    first_steps: dict[object, Step] = {}
    for line in said:
        start, called, message = len(conversation.steps), len(conversation.calls), line["message"]
        _add_line(conversation, line)
        if line.get("parent_tool_use_id") or (line.get("isSidechain") and not said[0].get("isSidechain")):
            conversation.delegate(start, text(line.get("agentId")))
        conversation.stamp(start, timestamp=iso(line.get("timestamp")))
        # One reply is split over several lines, even round results. Each repeats its usage, the last in full.
        reply = text(message.get("id")) or id(message)
        conversation.join_reply(reply, called)
        shown = [step for step in conversation.steps[start:] if step.type != "reasoning"]
        if shown and "usage" in message:
            first = first_steps.setdefault(reply, shown[0])
            first.llm_input_tokens, first.llm_output_tokens = tokens(message["usage"])
    return conversation


def _speaks(line: Record) -> bool:
    return line["type"] in _TURNS or isinstance(line.get("message"), dict)


def _queued(line: Record) -> Record:
    """What the user types while the agent works is stored as an attachment."""
    attachment = mapping(line, "attachment")
    if attachment.get("type") != "queued_command":
        return line
    return line | {"type": "user", "message": {"content": attachment.get("prompt")}}


def _add_line(conversation: Conversation, line: Record) -> None:
    content = line["message"].get("content")
    parts = records(content) or [{"type": "text", "text": content}]
    injected = line.get("isMeta") or line.get("isCompactSummary")
    if line.get("isApiErrorMessage"):
        conversation.note("model_error", flatten(content)[0])
    elif line["type"] == "user" and (injected or all(_NOT_TYPED.match(str(part.get("text"))) for part in parts)):
        conversation.note(HARNESS, flatten(content)[0])
    else:
        add_message(conversation, without(line["message"], "usage") | {"role": line["type"]})


FORMAT = LogFormat("claude-code", ("type",), matches, read, run_of)
