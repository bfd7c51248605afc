"""Decoding JSON, and taking typed values out of records that promise no types."""

import gc
import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.utils.literals import respelt_as_json

Record = dict[str, Any]

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten the value, or store it as text."
TOO_BIG = "too large for the memory available. Split it up, or write it as JSON lines."

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_CAPITAL = re.compile("(?<=[a-z])(?=[A-Z])")
_decode = msgspec.json.Decoder().decode


def decode(data: bytes | str) -> Any:
    """Parse JSON as Python writes it: NaN and Infinity become None, and half a surrogate pair becomes U+FFFD."""
    try:
        try:
            value = _decode(data)
        except msgspec.DecodeError:
            loose = json.loads(data, parse_constant=lambda _: None, parse_float=number)
            value = _decode(_LONE_SURROGATE.sub("\ufffd", json.dumps(loose, ensure_ascii=False)))
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except MemoryError:
        raise InputError(TOO_BIG) from None
    if len(data) > 2 * MAX_DEPTH and _too_deep(value):
        raise InputError(TOO_DEEP)
    return value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # The members of every list and dict on one level, without a Python loop over them.
        level = gc.get_referents(*level)
        if not level:
            return False
    return True


def parsed(value: Any, openings: tuple[str, ...] = ("{", "[")) -> Any:
    """The object or array that a string spells in JSON. Anything else is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(openings):
        try:
            return decode(value)
        except (ValueError, InputError):
            return value
    return value


def literal(value: Any) -> Any:
    """The list or object that a string spells, in JSON or in Python. Anything else is returned as it is."""
    found = parsed(value)
    if not isinstance(found, str) or not found.lstrip().startswith(("[", "{", "array([")):
        return found
    found = parsed(respelt_as_json(value))
    return value if isinstance(found, str) else found


def unquoted(value: Any) -> Any:
    """Like `parsed`, for stores that encode plain text as JSON too."""
    return parsed(parsed(value, ('"',)))


def pick(record: Record, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def mapping(value: Any, *path: str) -> Record:
    """The object at `path`, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def records(value: Any) -> list[Record]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def present(**values: Any) -> Record:
    """The keywords whose values are not None or empty. False and 0 are kept."""
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def without(record: Record, *keys: str) -> Record:
    """A copy without these keys, and without any whose value is None."""
    return {key: value for key, value in record.items() if key not in keys and value is not None}


def in_snake_case(record: Record) -> Record:
    """For formats that are written in both cases. Only this level is respelt, since deeper keys may be data."""
    return {_snake_case(key): value for key, value in record.items()}


@lru_cache(maxsize=1024)
def _snake_case(key: str) -> str:
    return _CAPITAL.sub("_", key).lower()


def text(value: Any) -> str | None:
    """A text or None as it is, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def integer(value: Any) -> int | None:
    result = number(value)
    if result is None or not result.is_integer() or abs(result) >= 2**63:
        return None
    # A float this large has lost its last digits, and an id needs them.
    if abs(result) >= 2**53:
        with suppress(ValueError):
            return int(value)
    return int(result)


def total(values: list[Any]) -> Any:
    """The sum of what was recorded; None if nothing was."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def seconds(value: Any) -> float | None:
    """Unix time from ISO 8601 (UTC if it names no zone), or from a count of seconds, milli-, micro- or nanoseconds."""
    if not (isinstance(value, str) and "-" in value):
        count = number(value)
        if not count:
            return count
        # 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so the size tells the unit.
        return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= count / unit < 1e11), None)
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if 1970 <= moment.year < 5000 else None


def iso(value: Any) -> str | None:
    moment = seconds(value)
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def elapsed(moments: list[Any]) -> float | None:
    """Seconds from the first recorded moment to the last."""
    known = [moment for moment in map(seconds, moments) if moment is not None]
    return round(max(known) - min(known), 6) if len(known) > 1 else None
