"""A file of streamed chunks, one a line: the replies of a model, without their requests."""

from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.formats import chat
from judgekit.readers.streams import is_chunk, whole_reply
from judgekit.readers.values import Record, pick, text


def _run_of(chunk: Record) -> str:
    return text(pick(chunk, "id", "responseId")) or ""


def _opens(chunk: Record) -> bool:
    return chunk.get("type") in ("message_start", "response.created") or "messageStart" in chunk


def _matches(chunk: Record) -> bool:
    """A whole reply of Gemini or Ollama looks like a chunk, and a file of those holds many replies."""
    return is_chunk(chunk) and "done" not in chunk and ("candidates" not in chunk or "responseId" in chunk)


def _read(chunks: list[Record], place: Location) -> Trace:
    record = {"id": _run_of(chunks[0]), "messages": [], "response": whole_reply(chunks)}
    return chat.read(record, place)


_MARKS = ("choices", "type", "responseId", "messageStart", "contentBlockDelta")
FORMAT = LogFormat("stream", _MARKS, _matches, _read, _run_of, opens=_opens)
