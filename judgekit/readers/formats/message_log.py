"""Bare messages, one a line or in one array: a single conversation, or several told apart by an id on each."""

from judgekit.readers.format import LogFormat, Place
from judgekit.readers.formats import chat, swe_agent
from judgekit.readers.messages import is_message
from judgekit.readers.values import Record, pick, text
from judgekit.records.trace import Trace


def run_of(message: Record) -> str:
    return text(pick(message, "run_id", "trace_id", "conversation_id", "session_id", "thread_id")) or ""


def read(messages: list[Record], place: Place) -> Trace:
    record = {"messages": messages}
    if swe_agent.MINI.matches(record):
        return swe_agent.MINI.read(record, place)
    model = next((message["model"] for message in messages if message.get("model")), None)
    return chat.read({**record, "id": run_of(messages[0]), "model": model}, place)


FORMAT = LogFormat("messages", ("role", "type", "from", "lc"), is_message, read, run_of, crosses_files=False)
