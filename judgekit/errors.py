"""The exceptions that reach users."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input or set-up. The message names the place, the problem and the remedy."""


class ToolError(Exception):
    """A scenario's tool failed. The message starts with the kind of failure, as in `timeout: …`."""


class MissingData(Exception):
    """This trace lacks something that a check or a question needs, so the verdict is `unsure`."""


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy for a mistyped name: the closest known one, else `otherwise`, else the whole list."""
    names = sorted(known)
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return otherwise or f"Use one of: {', '.join(names)}."
