"""Frameworks whose messages have no `role`. Each module retells one such message as any number that have one.

A retold message may also have `agent`, `model`, `usage`, `timestamp`, `tools`, `reply_id` and `role_is_guessed`.
It keeps the keys that were not read, so that they are searched for calls like those of any other message.
"""

from collections.abc import Callable

from judgekit.readers.dialects import adk, autogen, openhands, openhands_sdk, printed, pydantic_ai
from judgekit.readers.values import Record

Retelling = Callable[[Record], list[Record]]

_DIALECTS: list[tuple[Callable[[Record], bool], Retelling]] = [
    (autogen.matches, autogen.retell),
    (pydantic_ai.matches, pydantic_ai.retell),
    (adk.matches, adk.retell),
    (openhands.matches, openhands.retell),
    (openhands_sdk.matches, openhands_sdk.retell),
    (printed.matches, printed.retell),
]
MARKS = ("source", "parts", "author", printed.KEY)
"""Keys of which a message in one of these dialects has at least one. AutoGen's system prompt has only a `type`."""


def dialect_of(message: Record) -> Retelling | None:
    for matches, retell in _DIALECTS:
        if matches(message):
            return retell
    return None
