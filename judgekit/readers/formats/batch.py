"""The output of providers' batch jobs: OpenAI's, Anthropic's, Gemini's and Bedrock's."""

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.values import Record, integer, mapping, pick, present, records, without

_IDS = ("custom_id", "recordId", "key")
_REQUESTS = ("body", "params", "request", "modelInput")
_REPLIES = ("response", "result", "modelOutput")
# A batch has a `request` of its own.
_OF_A_ROW = {"messages", "output", *flat.INPUTS} - {"request"}
_OF_A_REPLY = ("status_code", "body", "candidates", "promptFeedback")
_TITAN_ENDINGS = {"LENGTH": "length", "CONTENT_FILTERED": "content_filter"}


def matches(record: Record) -> bool:
    # With a conversation or an input of its own, it is a row that someone put together.
    if not record.keys().isdisjoint(_OF_A_ROW):
        return False
    if (reply := pick(record, *_REPLIES)) is not None:
        is_anthropics = mapping(record, "result").get("type") in ("succeeded", "errored", "canceled", "expired")
        # Vertex gives a failed request an empty response, and says why in `status`.
        failed_on_vertex = not reply and "request" in record and bool(record.get("status"))
        is_known = is_anthropics or failed_on_vertex or "modelOutput" in record
        return is_known or not mapping(reply).keys().isdisjoint(_OF_A_REPLY)
    return isinstance(pick(record, *_REQUESTS, "error"), dict) and pick(record, *flat.OUTPUTS) is None


def read(record: Record, place: Location) -> Trace:
    reply = mapping(pick(record, *_REPLIES))
    error = record.get("error") or (None if reply else record.get("status"))
    if not reply and not error:
        raise InputError("a request of a batch, with no reply. Give the batch's output file.")
    if "type" in reply and "result" in record:
        error = None if reply["type"] == "succeeded" else (reply.get("error") or reply["type"])
        reply = mapping(reply, "message")
    elif (integer(reply.get("status_code")) or 0) >= 400:
        error = error or mapping(reply, "body").get("error") or f"HTTP {reply['status_code']}"
    elif "data" in mapping(reply, "body"):
        raise InputError("a batch of embeddings or images, with no reply to grade. Give the output of a chat batch.")
    request = pick(record, *_REQUESTS)
    if "inputTextTokenCount" in reply:
        request, reply = _from_titan(mapping(request), reply)
    row = without(record, *_IDS, *_REQUESTS, *_REPLIES, "id", "error") | present(
        id=pick(record, *_IDS), request=request, response=reply, error=error
    )
    if "request" not in row:
        row["messages"] = []
    return read_row(row, place)


def _from_titan(request: Record, reply: Record) -> tuple[Record | None, Record]:
    """Amazon's Titan has a format of its own. This is the same exchange as chat completions."""
    result = next(iter(records(reply.get("results"))), {})
    message = {"role": "assistant", "content": result.get("outputText")}
    choice = {"message": message, "finish_reason": _TITAN_ENDINGS.get(result.get("completionReason", ""), "stop")}
    usage = {"prompt_tokens": reply["inputTextTokenCount"], "completion_tokens": result.get("tokenCount")}
    asked = {"messages": [{"role": "user", "content": request["inputText"]}]} if "inputText" in request else None
    return asked, {"choices": [choice], "usage": usage}


FORMAT = Format("batch", _IDS, matches, read)
