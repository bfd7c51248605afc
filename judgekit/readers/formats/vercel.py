"""What `generateText` of the Vercel AI SDK returns. Its stored chats are plain `chat` records."""

from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.payloads import request_messages
from judgekit.readers.values import Record, mapping, parsed, pick, present, records, text, without

# A result repeats these of its last step.
_REPEATED = ("text", "content", "toolCalls", "toolResults", "request", "response", "finishReason", "_output")


def matches(record: Record) -> bool:
    steps = record["steps"]
    first = mapping(steps[0]) if isinstance(steps, list) and steps else {}
    return "finishReason" in first and not first.keys().isdisjoint(("content", "toolCalls"))


def read(record: Record, place: Location) -> Trace:
    steps = record["steps"]
    request = mapping(parsed(mapping(steps[0], "request").get("body")))
    asked = request_messages(request) or request_messages(pick(record, "messages", *flat.INPUTS) or [])
    row = without(record, "steps", "messages", "usage", *_REPEATED) | present(
        tools=request.get("tools"), stop_reason=steps[-1].get("finishReason")
    )
    row["messages"] = asked + [_reply(step) for step in steps]
    return read_row(row, place)


def _reply(step: Record) -> Record:
    parts: list[Any] = step.get("content") or [
        # Before version 5.
        {"type": "text", "text": step.get("text")},
        *(call | {"type": "tool-call"} for call in step.get("toolCalls") or ()),
        *(result | {"type": "tool-result"} for result in step.get("toolResults") or ()),
    ]
    # JSON keeps nothing of a thrown error, but the message that went back to the model has its text.
    sent_back = {
        text(part.get("toolCallId")): part
        for message in records(mapping(step, "response").get("messages"))
        if message.get("role") == "tool"
        for part in records(message.get("content"))
    }
    parts = [_as_sent_back(part, sent_back) for part in parts]
    model = mapping(step, "response").get("modelId")
    return {"role": "assistant", "content": parts, "usage": step.get("usage"), "model": model}


def _as_sent_back(part: Any, sent_back: dict[str | None, Record]) -> Any:
    return sent_back.get(text(part.get("toolCallId")), part) if mapping(part).get("type") == "tool-error" else part


FORMAT = Format("vercel", ("steps",), matches, read)
