"""Bare messages, one a line or in one array: a single conversation, or several told apart by an id on each."""

import re

from judgekit.model.trace import Trace
from judgekit.readers.dialects import MARKS, dialect_of, openhands, pydantic_ai
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.formats import chat, swe_agent
from judgekit.readers.messages import is_message
from judgekit.readers.values import Record, conversation_id, integer, pick, present, text

_RUN_IDS = ("run_id", "trace_id", "conversation_id", "session_id", "thread_id")
_CHAT_IDS = ("chat_id", "chatId", "conversationId", "sessionId", "threadId")
_ONE_EVENT = re.compile(r"(?:(?<=[/\\]events)|(?<=^events))[/\\](?:\d+|event-\d+-[\w-]+)\.json$")


def _run_id(message: Record) -> str | None:
    # Pydantic AI starts a run for each turn of one conversation.
    return text(message.get("conversation_id") if pydantic_ai.matches(message) else pick(message, *_RUN_IDS))


def run_of(message: Record) -> str:
    return _run_id(message) or text(pick(message, *_CHAT_IDS)) or ""


def _holder(file: str) -> str:
    """OpenHands stores each event of a conversation as a file, in a folder named `events`."""
    return _ONE_EVENT.sub("", file)


def read(messages: list[Record], place: Location) -> Trace:
    if _holder(place.file) != place.file and all(map(openhands.matches, messages)):
        messages.sort(key=lambda event: integer(event.get("id")) or 0)
    record: Record = {"messages": messages}
    if swe_agent.MINI.matches(record):
        return swe_agent.MINI.read(record, place)
    first = messages[0]
    record |= {key: first[key] for key in _CHAT_IDS if key in first}
    if pick(first, "run_id", "trace_id") and not pydantic_ai.matches(first):
        record |= present(conversation_id=conversation_id(first), started_at=first.get("timestamp"))
    model = next((message["model"] for message in messages if message.get("model")), None)
    trace = chat.read({**record, "id": _run_id(first), "model": model}, place)
    # Each message that was normalized has been searched, and as it stands its parts would be taken for other calls.
    messages[:] = [message for message in messages if "role" in message or not dialect_of(message)]
    return trace


FORMAT = LogFormat(
    "messages", ("role", "type", "from", "lc", *MARKS), is_message, read, run_of, crosses_files=False, holder=_holder
)
