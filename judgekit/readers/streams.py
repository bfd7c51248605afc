"""A model's reply that was saved in streamed chunks, put together as the API would have given it whole."""

from collections.abc import Callable
from typing import Any

from judgekit.readers.values import Record, mapping, parsed, pick, records, without

_OF_ANTHROPIC = ("message_start", "content_block_start", "content_block_delta", "content_block_stop", "message_delta")
# These say what a chunk is a part of, and come whole every time.
_WHOLE = frozenset({"id", "role", "type", "index", "name", "model", "object", "finish_reason", "format"})
_BLOCK_FIELDS = ("text", "thinking", "partial_json")
CUT_OFF = {"status": "incomplete"}


def is_chunk(value: Any) -> bool:
    return isinstance(value, dict) and _joiner(value) is not None


def whole_reply(given: Any) -> Any:
    """The reply that a list of chunks, or the text of server-sent events, adds up to. Anything else stays as it is."""
    chunks = given
    if isinstance(given, str) and given.startswith(("data: {", "event: ")):
        chunks = [parsed(line.removeprefix("data:")) for line in given.splitlines() if line.startswith("data:")]
    elif isinstance(given, dict):
        chunks = given.get("chunks")
    chunks = records(chunks)
    # Azure opens with a chunk that has only its filter's results.
    join = next(filter(None, map(_joiner, chunks[:3])), None)
    return join(chunks) if join else given


def _joiner(chunk: Record) -> Callable[[list[Record]], Record] | None:
    kind = chunk.get("type")
    if chunk.get("object") == "chat.completion.chunk" or any("delta" in one for one in records(chunk.get("choices"))):
        return _openai
    if kind in _OF_ANTHROPIC:
        return _anthropic
    if isinstance(kind, str) and kind.startswith("response.") and not chunk.keys().isdisjoint(("response", "item_id")):
        return _responses
    if any("content" in one for one in records(chunk.get("candidates"))):
        return _gemini
    if "messageStart" in chunk or "contentBlockDelta" in chunk:
        return _bedrock
    return _ollama if isinstance(chunk.get("done"), bool) and "message" in chunk else None


def add_delta(whole: Record, delta: Record) -> None:
    """Texts are continued, and so are the members of a list that have the same `index`."""
    for key, value in without(delta).items():
        known = whole.get(key)
        if isinstance(value, dict) and isinstance(known, dict):
            add_delta(known, value)
        elif isinstance(value, list):
            whole[key] = members = known if isinstance(known, list) else []
            for member in value:
                _add_member(members, member)
        elif isinstance(value, str) and isinstance(known, str):
            whole[key] = (known or value) if key in _WHOLE else known + value
        else:
            whole[key] = value


def _add_member(members: list[Any], member: Any) -> None:
    index, own_id = mapping(member).get("index"), mapping(member).get("id")
    same = next((one for one in reversed(records(members)) if one.get("index") == index), None)
    # Some servers give every call the index 0.
    if same is None or index is None or (own_id and same.get("id") not in (None, "", own_id)):
        members.append(member)
    else:
        add_delta(same, member)


def _latest(chunks: list[Record], *keys: str) -> Record:
    return {key: chunk[key] for chunk in chunks for key in keys if chunk.get(key)}


def _openai(chunks: list[Record]) -> Record:
    message: Record = {"role": "assistant", "content": ""}
    choices = [one for chunk in chunks for one in records(chunk.get("choices")) if not one.get("index")]
    for choice in choices:
        add_delta(message, mapping(choice, "delta"))
    ending = _latest(choices, "finish_reason")
    about = _latest(chunks, "id", "model", "created", "usage", "error") | ({} if ending else CUT_OFF)
    return about | {"object": "chat.completion", "choices": [{"message": message} | ending]}


def _anthropic(chunks: list[Record]) -> Record:
    message: Record = {"role": "assistant", "usage": {}}
    blocks: dict[Any, Record] = {}
    for chunk in chunks:
        if chunk.get("type") == "message_start":
            message |= without(mapping(chunk, "message"))
        elif chunk.get("type") == "message_delta":
            message |= without(mapping(chunk, "delta")) | {"usage": message["usage"] | without(mapping(chunk, "usage"))}
        elif "index" in chunk:
            block = blocks.setdefault(chunk["index"], dict(mapping(chunk, "content_block")) or {"type": "text"})
            add_delta(block, {key: mapping(chunk, "delta").get(key) for key in _BLOCK_FIELDS})
    for block in blocks.values():
        if written := block.pop("partial_json", None):
            block["input"] = parsed(written)
    ending = {} if message.get("stop_reason") else CUT_OFF
    return message | {"content": [*blocks.values()]} | _latest(chunks, "error") | ending


def _responses(chunks: list[Record]) -> Record:
    """The last event repeats the whole response. Without it, there are the items that were finished and the text."""
    response = mapping(_latest(chunks, "response"), "response")
    if response.get("output"):
        return response
    done = [chunk["item"] for chunk in chunks if chunk.get("type") == "response.output_item.done"]
    finished = {item.get("id") for item in done}
    deltas = (one for one in chunks if one.get("type") == "response.output_text.delta")
    said = "".join(one["delta"] for one in deltas if one.get("item_id") not in finished)
    output = done + ([{"role": "assistant", "content": said}] if said else [])
    return {"object": "response"} | (response or CUT_OFF) | {"output": output}


def _gemini(chunks: list[Record]) -> Record:
    candidates = [one for chunk in chunks for one in records(chunk.get("candidates"))[:1]]
    parts: list[Record] = []
    for part in (part for one in candidates for part in records(mapping(one, "content").get("parts"))):
        if parts and parts[-1].get("text") and part.get("text") and parts[-1].get("thought") == part.get("thought"):
            parts[-1]["text"] += part["text"]
        else:
            parts.append(dict(part))
    ending = _latest(candidates, "finishReason", "finish_reason")
    about = _latest(chunks, "usageMetadata", "usage_metadata", "modelVersion", "model_version")
    return about | {"candidates": [{"content": {"role": "model", "parts": parts}} | ending]}


def _bedrock(chunks: list[Record]) -> Record:
    blocks: dict[Any, Record] = {}
    for chunk in chunks:
        if event := mapping(pick(chunk, "contentBlockStart", "contentBlockDelta")):
            add_delta(blocks.setdefault(event.get("contentBlockIndex"), {}), mapping(pick(event, "start", "delta")))
    about = _latest(chunks, "messageStop", "metadata")
    reason = mapping(about, "messageStop").get("stopReason")
    message = {"role": "assistant", "content": [*blocks.values()], "stop_reason": reason}
    return message | {"usage": mapping(about, "metadata", "usage")} | ({} if reason else CUT_OFF)


def _ollama(chunks: list[Record]) -> Record:
    message: Record = {}
    for chunk in chunks:
        add_delta(message, mapping(chunk, "message"))
    last = chunks[-1]
    usage = {"input": last.get("prompt_eval_count"), "output": last.get("eval_count")}
    return message | {"model": last.get("model"), "usage": usage} | ({} if last.get("done") else CUT_OFF)
