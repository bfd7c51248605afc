"""Codex CLI: the rollouts under `~/.codex/sessions`, and the stream that `codex exec --json` prints."""

import re
from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.conversation import Caller, Conversation, tokens
from judgekit.readers.fields import build_trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.messages import add_message
from judgekit.readers.parts import flatten
from judgekit.readers.speakers import HARNESS
from judgekit.readers.values import Record, elapsed, integer, iso, mapping, pick, present, records, text, total, without

_ROLLOUT = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_STREAM = ("thread.", "turn.", "item.")
# Messages in the user's role that the program wrote.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|user_shell_command|turn_aborted|skill|subagent_notification"
    r"|recommended_plugins)>|# AGENTS\.md instructions)"
)
_EXIT_CODE = re.compile(r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?Process exited with code -?[1-9]")
_STREAMED_CALLS = {"command_execution": "command", "file_change": "changes", "web_search": "query"}


def matches(line: Record) -> bool:
    if "type" not in line:
        # Early rollouts are bare items under a header.
        return line.get("record_type") == "state" or (line.keys() - {"git"} == {"id", "timestamp", "instructions"})
    if line["type"] in _ROLLOUT:
        return isinstance(line.get("payload"), dict)
    return str(line["type"]).startswith(_STREAM) and line.keys() <= {"type", "thread_id", "item", "usage", "error"}


def read(lines: list[Record], place: Location) -> Trace:
    conversation = Conversation()
    about: Record = {}
    if any(str(line.get("type")).startswith(_STREAM) for line in lines):
        _read_stream(lines, conversation, about)
    else:
        _read_rollout(lines, conversation, about)
    about["wall_time_s"] = _wall_time(lines)
    lines.clear()
    return build_trace(about, conversation, place)


def _wall_time(lines: list[Record]) -> float | None:
    """A fork's copied lines all bear the moment of copying, so there only its turns' own durations tell."""
    events = (mapping(line, "payload") for line in lines)
    in_turns = sum(integer(event.get("duration_ms")) or 0 for event in events if event.get("type") == "task_complete")
    return max(elapsed([line.get("timestamp") for line in lines]) or 0, in_turns / 1000) or None


def _read_rollout(lines: list[Record], conversation: Conversation, about: Record) -> None:
    has_items = any(line.get("type") == "response_item" for line in lines)
    told = {text(mapping(line, "payload").get("call_id")) for line in lines if line.get("type") == "response_item"}
    for line in lines:
        kind, payload = line.get("type"), mapping(line, "payload")
        if kind == "session_meta" or (kind is None and "instructions" in line):
            _add_header(payload or line, conversation, about)
        elif kind == "turn_context" and isinstance(payload.get("model"), str):
            conversation.models.append(payload["model"])
        elif kind == "event_msg":
            _add_event(payload, conversation, about, has_items)
            if "call_id" in payload and text(payload["call_id"]) not in told:
                conversation.unread.append(payload)
        elif kind == "compacted":
            conversation.note("compaction", text(payload.get("message")) or None)
        elif kind == "response_item" or (kind and "payload" not in line):
            _add_item(payload or line, conversation, iso(line.get("timestamp")))
        else:
            # New kinds of bookkeeping appear often.
            conversation.unread.append(line)


def _add_header(header: Record, conversation: Conversation, about: Record) -> None:
    if "id" in about:
        # A fork starts with its own header, and then its parent's.
        if header.get("id") != about["id"] and any(step.role == "assistant" for step in conversation.steps):
            conversation.doubts.append("several sessions in one file")
        return
    about |= {
        "id": header.get("id"),
        "started_at": header.get("timestamp"),
        "harness_version": header.get("cli_version"),
    }
    about["metadata"] = present(cwd=header.get("cwd"), git_branch=mapping(header, "git").get("branch"))
    conversation.say("system", flatten(pick(header, "base_instructions", "instructions"))[0])


def _add_item(item: Record, conversation: Conversation, timestamp: str | None) -> None:
    start, parts = len(conversation.steps), records(item.get("content"))
    if item.get("role") == "user" and parts and all(_NOT_TYPED.match(str(part.get("text"))) for part in parts):
        conversation.note(HARNESS, flatten(parts)[0])
    elif item.get("type") != "ghost_snapshot":
        failed = isinstance(item.get("output"), str) and bool(_EXIT_CODE.match(item["output"]))
        add_message(conversation, item | {"is_error": True} if failed else item)
    conversation.stamp(start, timestamp=timestamp)


def _add_event(event: Record, conversation: Conversation, about: Record, has_items: bool) -> None:
    """Most events only repeat an item for the screen."""
    kind = event.get("type")
    if kind == "token_count" and (used := mapping(event, "info", "total_token_usage")):
        about["usage"], about["context_window"] = used, event["info"].get("model_context_window")
    elif kind in ("error", "turn_aborted", "thread_rolled_back"):
        conversation.note(kind, text(pick(event, "message", "reason")))
    elif kind in ("user_message", "agent_message") and not has_items:
        conversation.say("user" if kind == "user_message" else "assistant", text(event.get("message")))
        conversation.calls_recorded = False
    if kind in ("task_started", "user_message", "task_complete", "turn_aborted"):
        about["status"] = {"task_started": "unfinished", "turn_aborted": "interrupted"}.get(kind)


def _read_stream(lines: list[Record], conversation: Conversation, about: Record) -> None:
    # An item is printed as it starts, changes and ends. Each turn numbers its items anew.
    latest: dict[Any, Record] = {}
    turn = 0
    for number, line in enumerate(lines):
        if line.get("type") == "turn.started":
            turn += 1
        key = (turn, text(line["item"].get("id"))) if "item" in line else number
        latest[key] = line
    used = []
    for line in latest.values():
        kind = line.get("type")
        if "item" in line:
            _add_streamed(line["item"], conversation)
        elif kind == "thread.started":
            about["id"] = line.get("thread_id")
        elif kind in ("turn.started", "turn.completed", "turn.failed"):
            about["status"] = "unfinished" if kind == "turn.started" else None
            about["error"] = (mapping(line, "error").get("message") or "failed") if kind == "turn.failed" else None
            used.append(tokens(line.get("usage")))
        elif kind == "error":
            conversation.note("error", text(line.get("message")))
        else:
            conversation.note("not_understood", data=line)
            conversation.doubts.append("a line of an unknown type")
    about["input_tokens"], about["output_tokens"] = total([sent for sent, _ in used]), total([got for _, got in used])


def _add_streamed(item: Record, conversation: Conversation) -> None:
    kind = text(pick(item, "type", "item_type")) or ""
    if kind in ("agent_message", "assistant_message"):
        add_message(conversation, {"role": "assistant", "content": item.get("text")})
    elif kind == "reasoning":
        conversation.think(text(item.get("text")))
    elif kind in ("error", "todo_list"):
        conversation.note("warning" if kind == "error" else kind, text(pick(item, "message", "items")))
    elif kind in _STREAMED_CALLS or kind.endswith("tool_call"):
        key = _STREAMED_CALLS.get(kind)
        args = {key: item.get(key)} if key else item.get("arguments", without(item, "id", "type", "tool", "status"))
        by: Caller = "provider" if kind == "web_search" else "agent"
        step = conversation.call(item.get("tool", kind), args, item.get("id"), by)
        if item.get("status") != "in_progress":
            result = pick(item, "aggregated_output", "result")
            failed = item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))
            conversation.complete(step, result, mapping(item, "error").get("message") or failed)
    else:
        conversation.note(kind or "not_understood", data=item)
        conversation.doubts.append("an item of an unknown type")


FORMAT = LogFormat(
    "codex",
    ("type", "record_type", "instructions"),
    matches,
    read,
    lambda line: "",
    opens=lambda line: line.get("type") == "thread.started",
)
