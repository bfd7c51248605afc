"""The output of providers' batch jobs: OpenAI's, Anthropic's, Gemini's and Bedrock's."""

from judgekit.errors import InputError
from judgekit.readers.format import Format, Place
from judgekit.readers.formats.rows import read_instead
from judgekit.readers.values import Record, integer, mapping, pick, present, without
from judgekit.records.trace import Trace

_IDS = ("custom_id", "recordId", "key")
_REQUESTS = ("body", "params", "request", "modelInput")
_REPLIES = ("response", "result", "modelOutput")


def matches(record: Record) -> bool:
    if "messages" in record or "output" in record:
        return False
    if "custom_id" in record or "recordId" in record:
        reply = pick(record, *_REPLIES)
        return isinstance(reply, dict) or (reply is None and not record.keys().isdisjoint((*_REQUESTS, "error")))
    has_an_error = record.keys() <= {"key", "error", "status", "request"} and len(record) > 1
    return has_an_error or not mapping(record, "response").keys().isdisjoint(("candidates", "promptFeedback"))


def read(record: Record, place: Place) -> Trace:
    reply = mapping(pick(record, *_REPLIES))
    error = record.get("error") or (None if reply else record.get("status"))
    if not reply and not error:
        raise InputError("a request of a batch, with no reply. Give the batch's output file.")
    if "type" in reply and "result" in record:
        error = None if reply["type"] == "succeeded" else reply.get("error") or reply["type"]
        reply = mapping(reply, "message")
    elif (integer(reply.get("status_code")) or 0) >= 400:
        error = error or mapping(reply, "body").get("error") or f"HTTP {reply['status_code']}"
    elif "data" in mapping(reply, "body"):
        raise InputError("a batch of embeddings or images, with no reply to grade. Give the output of a chat batch.")
    row = without(record, *_IDS, *_REQUESTS, *_REPLIES, "id", "error") | present(
        id=pick(record, *_IDS), request=pick(record, *_REQUESTS), response=reply, error=error
    )
    if "request" not in row:
        row["messages"] = []
    return read_instead(record, row, place)


FORMAT = Format("batch", _IDS, matches, read)
