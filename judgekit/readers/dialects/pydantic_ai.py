"""Pydantic AI's requests and responses, whose parts each say what they are in `part_kind`."""

from typing import Any

from judgekit.readers.content import ANSWER_BY_CALL, HARNESS
from judgekit.readers.values import Record, mapping, pick, present, records, text, without

_PROMPTS = {"system-prompt": "system", "instruction": "system", "user-prompt": "user"}
_TYPES = {"builtin-tool-call": "server_tool_call", "builtin-tool-return": "tool-return", "speech": "audio"}
_BOOKKEEPING = ("capability", "instruction-", "model-settings", "tool-availability", "compaction", "retry-")
_OUTPUT_ACCEPTED = "Final result processed."


def matches(message: Record) -> bool:
    parts = message.get("parts")
    if not isinstance(parts, list):
        return False
    return message.get("kind") in ("request", "response") or any("part_kind" in part for part in records(parts))


def normalize(message: Record) -> list[Record]:
    parts = [part if isinstance(part, dict) else {"part_kind": "unknown", "content": part} for part in message["parts"]]
    kinds = [str(part.get("part_kind")) for part in parts]
    if message.get("kind") == "response" or ("kind" not in message and {"text", "tool-call"} & {*kinds}):
        reply = {"role": "assistant", "content": [*map(_reply_part, parts)], "model": message.get("model_name")}
        return [without(message, "parts", "kind") | reply]
    # Every request repeats the instructions, so they are shown only where the user starts a turn.
    opens_a_turn = "user-prompt" in kinds and message.get("instructions")
    normalized = [{"role": "system", "content": message["instructions"]}] if opens_a_turn else []
    normalized += [_request_part(kind, part) for kind, part in zip(kinds, parts, strict=True)]
    accepted = [part for part in parts if part.get("content") == _OUTPUT_ACCEPTED]
    return normalized + [{"role": ANSWER_BY_CALL, "call_id": part.get("tool_call_id")} for part in accepted]


def _reply_part(part: Record) -> Record:
    kind = str(part.get("part_kind"))
    if kind == "text":
        return {"type": "text", "text": part.get("content")}
    # Early versions wrapped the arguments.
    wrapped = pick(mapping(part, "args"), "args_json", "args_dict")
    return without(part, "part_kind") | {"type": _TYPES.get(kind, kind)} | present(args=wrapped)


def _request_part(kind: str, part: Record) -> Record:
    content, when = part.get("content"), present(timestamp=part.get("timestamp"))
    if kind in _PROMPTS:
        said = [*map(_media, content)] if isinstance(content, list) else content
        return {"role": _PROMPTS[kind], "content": said} | when
    if kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
        failed = kind == "retry-prompt" or part.get("outcome") not in (None, "success")
        return without(part, "part_kind") | {"role": "tool", "is_error": failed}
    if kind.startswith(_BOOKKEEPING):
        return {"role": HARNESS, "content": text(content) or kind}
    return part | {"role": f"{kind} part"}


def _media(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if item.get("kind") == "image-url" or "image/" in str(item.get("media_type")):
        return item | {"type": "image"}
    return item | {"type": "text" if "content" in item else "file"}
