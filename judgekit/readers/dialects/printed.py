"""LangChain's and Pydantic AI's messages as Python prints them, as `json.dump(state, default=str)` saves them."""

import re
from typing import Any

from judgekit.readers.dialects import pydantic_ai
from judgekit.readers.values import Record, literal, mapping, without
from judgekit.utils.text import slug

KEY = "printed_message"
"""Holds such a text where a message has to be an object."""

_PRINTED = re.compile(r"""(?:(Human|AI|System|Tool)Message\()?(?=content=['"\[])""")
_OF_PYDANTIC_AI = re.compile(r"Model(Request|Response)\(parts=\[")
_LIST = re.compile(r"(?:\{'messages': )?\[(?=(?:Human|AI|System)Message\()")
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[(\[{]|(?P<close>[)\]}])|\b(?P<key>\w++)=""")
_DEEPER = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def is_printed(message: Any) -> bool:
    return isinstance(message, str) and bool(_PRINTED.match(message) or _OF_PYDANTIC_AI.match(message))


def matches(message: Record) -> bool:
    return is_printed(message.get(KEY))


def normalize(holder: Record) -> list[Record]:
    message = holder[KEY]
    if kind := _OF_PYDANTIC_AI.match(message):
        parts = [_part(part) for part in _objects(message, kind.end())]
        rest = without(_fields(message[message.index("(") + 1 : -1]), "timestamp", "usage")
        return pydantic_ai.normalize(rest | {"parts": parts, "kind": kind[1].lower()})
    opening = _PRINTED.match(message)
    named = opening[1] if opening else None
    fields = _fields(message[len(f"{named}Message(") : -1] if named else message)
    role = named or _implied_role(fields)
    # A system prompt, or a reply that code made up, is printed just as the user's message is.
    return [fields | {"role": role or "human", "role_is_guessed": not role}]


def _implied_role(fields: Record) -> str | None:
    """`str` leaves out the message's class, so the role is told by what only a model or a tool sets."""
    if "tool_call_id" in fields:
        return "tool"
    if "tool_calls" in fields or "usage_metadata" in fields or mapping(fields, "response_metadata"):
        return "ai"
    return "ai" if str(fields.get("id")).startswith(("run-", "lc_run-")) else None


def listed(source: str) -> list[Record]:
    """The messages in a printed list of them, or in a printed state that starts with that list."""
    if not (opening := _LIST.match(source)):
        return []
    messages = [{KEY: message} for message in _objects(source, opening.end())]
    return messages if all(map(matches, messages)) else []


def _objects(source: str, start: int) -> list[str]:
    """The members of the list that opens just before `start`. Empty if it never closes."""
    found: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += _DEEPER.get(token[0], 0)
        if depth < 0:
            return found
        if token["close"] and not depth:
            found.append(source[start : token.end()].lstrip(", \n"))
            start = token.end()
    return []


def _part(source: str) -> Record:
    name, _, fields = source.partition("(")
    return {"part_kind": slug(name.removesuffix("Part"))} | without(_fields(fields[:-1]), "timestamp")


def _fields(source: str) -> Record:
    keys, depth = [], 0
    for token in _TOKEN.finditer(source):
        depth += _DEEPER.get(token[0], 0)
        if token["key"] and not depth:
            keys.append(token)
    ends = [key.start() for key in keys[1:]] + [len(source)]
    return {key["key"]: _value(source[key.end() : end]) for key, end in zip(keys, ends, strict=True)}


def _value(source: str) -> Any:
    listed = literal(f"[{source.rstrip(', ')}]")
    return listed[0] if isinstance(listed, list) and listed else source
