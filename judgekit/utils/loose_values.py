"""Comparing values as agents and tools write them: numbers, flags and times often come as text."""

import operator
import re
from contextlib import suppress
from datetime import datetime, time
from typing import Any

# A minus may stand before the currency or after it, but not in both places.
_NUMBER = re.compile(r"(?!-\D*-)-?([$€£¥]?) ?-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d+)?", re.ASCII)
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_ORDERS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}


def as_numbers(*values: Any) -> list[Any]:
    """What spells no number stays as it is."""
    found = [_NUMBER.fullmatch(value) if isinstance(value, str) else None for value in values]
    currencies = {number[1] for number in found if number and number[1]}
    if len(currencies) > 1:
        raise ValueError(f"amounts in {' and '.join(sorted(currencies))} do not go together")
    return [_number(number[0]) if number else value for number, value in zip(found, values, strict=True)]


def _number(spelt: str) -> int | float:
    digits = re.sub(r"[^\d.-]", "", spelt)
    return float(digits) if "." in digits else int(digits)


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty list, and any other value as a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def as_flag(value: Any) -> Any:
    """A text such as "false" or "yes" as the truth value that it spells. Any other type stays as it is."""
    if not isinstance(value, str):
        return value
    if (flag := _FLAGS.get(value.strip().lower())) is None:
        raise ValueError(f"{value[:40]!r} is neither true nor false")
    return flag


def in_order(*values: Any) -> list[Any]:
    """The values in a form that can be ordered: a text becomes the number or the time that it spells, if any."""
    return [_as_time(value) if isinstance(value, str) else value for value in as_numbers(*values)]


def _as_time(text: str) -> datetime | time | str:
    is_time_of_day = text[2:3] == ":"
    with suppress(ValueError):
        return time.fromisoformat(text) if is_time_of_day else datetime.fromisoformat(text)
    return text


def compare(left: Any, right: Any, how: str) -> bool:
    """`how` is Jinja's name for the operator: eq, ne, lt, lteq, gt, gteq, in or notin."""
    if how in ("in", "notin"):
        found = any(compare(left, item, "eq") for item in right) if isinstance(right, list | tuple) else left in right
        return found if how == "in" else not found
    if isinstance(left, bool) or isinstance(right, bool):
        left, right = (_FLAGS.get(side.lower(), side) if isinstance(side, str) else side for side in (left, right))
    left, right = in_order(left, right) if how in _ORDERS else as_numbers(left, right)
    if all(isinstance(side, int | float) for side in (left, right)):
        # 0.1 + 0.2 is 0.3.
        left, right = round(left, 9), round(right, 9)
    if how not in _ORDERS:
        equal = bool(left == right)
        return equal if how == "eq" else not equal
    for side in (left, right):
        if isinstance(side, str):
            raise ValueError(f"{side[:40]!r} is neither a number nor an ISO 8601 time, so it is not more or less")
    return bool(_ORDERS[how](left, right))
