"""Regular expressions from a rubric, run so that none can hang.

`regex` is imported on first use, as the default rubric often has no need of it.
"""

import re
from functools import cache
from math import inf
from typing import Annotated, Any

from pydantic import AfterValidator

from judgekit.errors import MissingData

MATCH_SECONDS = 1.0
MAX_COMPILED = 500_000
MAX_PATTERN = 5_000

_REPEAT = re.compile(r"(?<=(.))(?:\+|\{([\d\s]*)(#?))", re.DOTALL)


@cache
def _compiled(pattern: str) -> Any:
    import regex

    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"a pattern is limited to {MAX_PATTERN:,} characters. Split it under `any:`.")
    if _compiled_size(pattern) > MAX_COMPILED:
        raise ValueError("the pattern's repeats are too large. Use * in place of large counts, or split it.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{pattern!r:.80} is not a regular expression: {error}.") from None


def _compiled_size(pattern: str) -> float:
    """An upper bound. Compiling copies whatever must repeat, and the timeout does not cover compiling."""
    length, copies = len(pattern), 1
    for before, digits, comment in _REPEAT.findall(pattern):
        if comment and "(?" in pattern:
            return inf  # in verbose mode a comment can hide the count
        count = int("".join(digits.split()) or 1) + 1
        if before.isalnum() or before == ".":
            length += count
        elif before == "]":
            length += count * len(pattern)
        else:  # perhaps a group, with other repeats inside it
            copies *= count
    return length * copies


def _sound_pattern(pattern: str) -> str:
    _compiled(pattern)
    return pattern


Pattern = Annotated[str, AfterValidator(_sound_pattern)]


def find(pattern: str, text: str, *, first_only: bool = False) -> list[str]:
    """What a pattern matches: its first group that took part, or else the whole match. Too slow is `unsure`."""
    found = []
    try:
        for match in _compiled(pattern).finditer(text, timeout=MATCH_SECONDS):
            found.append(next((group for group in match.groups() if group is not None), match[0]))
            if first_only:
                break
    except (TimeoutError, MemoryError):
        raise MissingData(f"the pattern {pattern!r:.80} took too long, and was stopped") from None
    return found
