"""Comparing values as agents and tools write them: numbers, flags and times often come as text."""

import operator
import re
from contextlib import suppress
from datetime import datetime, time
from typing import Any

_NUMBER = re.compile(r"-?([$€£¥]?) ?-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d+)?", re.ASCII)
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_ORDERS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}


def as_numbers(*values: Any) -> list[Any]:
    """What spells no number stays as it is."""
    found = [_NUMBER.fullmatch(value) if isinstance(value, str) else None for value in values]
    if len(currencies := {number[1] for number in found if number} - {""}) > 1:
        raise ValueError(f"amounts in {' and '.join(sorted(currencies))} do not go together")
    digits = [number and re.sub(r"[^\d.-]", "", number[0]) for number in found]
    return [(float if "." in d else int)(d) if d else value for d, value in zip(digits, values, strict=True)]


def as_flag(value: Any) -> Any:
    """To Python, the text "false" is true."""
    if not isinstance(value, str):
        return value
    if (flag := _FLAGS.get(value.strip().lower())) is None:
        raise ValueError(f"{value[:40]!r} is neither true nor false")
    return flag


def in_order(*values: Any) -> list[Any]:
    """Each as what it is ordered by."""
    return [_as_time(value) if isinstance(value, str) else value for value in as_numbers(*values)]


def _as_time(text: str) -> datetime | time | str:
    with suppress(ValueError):
        return (time if text[2:3] == ":" else datetime).fromisoformat(text)
    return text


def compare(left: Any, right: Any, how: str) -> bool:
    if how in ("in", "notin"):
        found = any(compare(left, item, "eq") for item in right) if isinstance(right, list | tuple) else left in right
        return found == (how == "in")
    if isinstance(left, bool) or isinstance(right, bool):
        left, right = (_FLAGS.get(side.lower(), side) if isinstance(side, str) else side for side in (left, right))
    left, right = (in_order if how in _ORDERS else as_numbers)(left, right)
    if all(isinstance(side, int | float) for side in (left, right)):
        # 0.1 + 0.2 is 0.3.
        left, right = round(left, 9), round(right, 9)
    if how not in _ORDERS:
        return bool(left == right) == (how == "eq")
    for text in (side for side in (left, right) if isinstance(side, str)):
        raise ValueError(f"{text[:40]!r} is neither a number nor an ISO 8601 time, so it is not more or less")
    return bool(_ORDERS[how](left, right))
