"""Frameworks whose messages have no `role`. Each module normalizes one such message into any number that have one.

A normalized message may also have `agent`, `model`, `usage`, `timestamp`, `tools`, `reply_id` and `role_is_guessed`.
It keeps the keys that were not read, so that they are searched for calls like those of any other message.
"""

from collections.abc import Callable

from judgekit.readers.dialects import adk, autogen, openhands, openhands_sdk, printed, pydantic_ai
from judgekit.readers.values import Record

Normalizer = Callable[[Record], list[Record]]

_DIALECTS: list[tuple[Callable[[Record], bool], Normalizer]] = [
    (autogen.matches, autogen.normalize),
    (pydantic_ai.matches, pydantic_ai.normalize),
    (adk.matches, adk.normalize),
    (openhands.matches, openhands.normalize),
    (openhands_sdk.matches, openhands_sdk.normalize),
    (printed.matches, printed.normalize),
]
MARKS = ("source", "parts", "author", printed.KEY)
"""Keys of which a message in one of these dialects has at least one. AutoGen's system prompt has only a `type`."""


def dialect_of(message: Record) -> Normalizer | None:
    for matches, normalize in _DIALECTS:
        if matches(message):
            return normalize
    return None
