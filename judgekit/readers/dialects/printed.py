"""LangChain's messages as Python prints them, which is what `json.dump(state, default=str)` leaves in a file."""

import re
from typing import Any

from judgekit.readers.values import Record, literal, mapping

_PRINTED = re.compile(r"""(?:(Human|AI|System|Tool)Message\()?(?=content=['"\[])""")
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|(?P<open>[(\[{])|(?P<close>[)\]}])|\b(?P<key>\w++)=""")


def is_printed(message: Any) -> bool:
    return isinstance(message, str) and bool(_PRINTED.match(message))


def parse(message: str) -> Record:
    """The message's fields. `str` leaves out its class, so the role is told by what only a model or a tool sets."""
    opening = _PRINTED.match(message)
    named = opening[1] if opening else None
    fields = _fields(message[len(f"{named}Message(") : -1] if named else message)
    by_a_model = bool(fields.keys() & {"tool_calls", "usage_metadata"} or mapping(fields, "response_metadata"))
    by_a_model = by_a_model or str(fields.get("id")).startswith(("run-", "lc_run-"))
    return fields | {"role": named or ("tool" if "tool_call_id" in fields else "ai" if by_a_model else "human")}


def _fields(source: str) -> Record:
    keys, depth = [], 0
    for token in _TOKEN.finditer(source):
        depth += bool(token["open"]) - bool(token["close"])
        if token["key"] and not depth:
            keys.append(token)
    ends = [key.start() for key in keys[1:]] + [len(source)]
    return {key["key"]: _value(source[key.end() : end]) for key, end in zip(keys, ends, strict=True)}


def _value(source: str) -> Any:
    listed = literal(f"[{source.rstrip(', ')}]")
    return listed[0] if isinstance(listed, list) and listed else source
