"""Gemini CLI: sessions as JSON lines, and `--output-format json` or `stream-json`. A session as JSON is a `chat`."""

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.values import Record, mapping, present, records, text, without

_CHANGES = ("$set", "$patch", "$rewindTo")


def _is_summary(line: Record) -> bool:
    return "type" not in line and mapping(line, "stats").keys() >= {"models", "tools"}


def _opens(line: Record) -> bool:
    return _is_summary(line) or (line.get("type") == "init" and "session_id" in line and "model" in line)


def matches(line: Record) -> bool:
    if "messages" in line:
        return False
    is_typed_prompt = line.keys() == {"sessionId", "messageId", "type", "message", "timestamp"}
    is_header = line.keys() >= {"sessionId", "projectHash"}
    return is_header or is_typed_prompt or _opens(line) or not line.keys().isdisjoint(_CHANGES)


def read(lines: list[Record], place: Location) -> Trace:
    if "messageId" in lines[0]:
        raise InputError("Gemini CLI's logs.json has only what the user typed. Give the files in `chats` beside it.")
    # The lines that are left afterwards are searched for lost calls.
    if _is_summary(lines[0]):
        row = _summary(lines.pop(0))
    else:
        row = _stream(lines) if _opens(lines[0]) else _session(lines)
        lines.clear()
    return read_row(row, place)


def _session(lines: list[Record]) -> Record:
    """A message is written again whenever it changes."""
    messages: dict[object, Record] = {}
    for number, line in enumerate(lines):
        if "$rewindTo" in line:
            # What the agent did before the user went back was done all the same.
            messages[number] = {"role": "info", "content": "The user went back to an earlier message."}
        elif "$set" in line:
            messages |= {text(message.get("id")): message for message in records(line["$set"].get("messages"))}
        # A patch only shortens what the model is sent from then on.
        elif "$patch" not in line and "projectHash" not in line:
            messages[text(line.get("id")) or number] = line
    row = {"id": lines[0].get("sessionId"), "started_at": lines[0].get("startTime"), "messages": [*messages.values()]}
    if len({text(line["sessionId"]) for line in lines if "sessionId" in line}) > 1:
        row["not_understood"] = ["several sessions in one file"]
    return row


def _stream(lines: list[Record]) -> Record:
    row = {"id": lines[0].get("session_id"), "model": lines[0].get("model"), "status": "unfinished"}
    messages: list[Record] = []
    for line in lines[1:]:
        if line.get("type") == "result":
            stats = mapping(line, "stats")
            # Its `success` says that the session ended normally, not that the work is right.
            error = line.get("error") or (line.get("status") != "success" and line.get("status"))
            row |= {"status": None, "error": error, "usage": stats, "duration_ms": stats.get("duration_ms")}
        elif line.get("delta") and messages and messages[-1].get("delta"):
            messages[-1]["content"] += line["content"]
        else:
            messages.append(without(line, "tool_id") | present(call_id=line.get("tool_id")))
    return row | {"messages": messages}


def _summary(summary: Record) -> Record:
    models = mapping(summary, "stats", "models")
    used = {name: mapping(models, name, "tokens") for name in models}
    return without(summary, "session_id", "response") | {
        "id": summary.get("session_id"),
        "messages": [{"role": "assistant", "content": summary.get("response")}],
        "model": max(used, key=lambda name: used[name].get("total", 0), default=None),
        "input_tokens": sum(count.get("prompt", 0) for count in used.values()),
        "output_tokens": sum(count.get("candidates", 0) + count.get("thoughts", 0) for count in used.values()),
        "calls_recorded": mapping(summary, "stats", "tools").get("totalCalls") == 0,
    }


_MARKS = ("projectHash", "messageId", "session_id", "stats", *_CHANGES)
FORMAT = LogFormat("gemini-cli", _MARKS, matches, read, lambda line: "", opens=_opens)
