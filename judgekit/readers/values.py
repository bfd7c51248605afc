"""Decoding JSON, and taking typed values out of records that promise no types."""

import gc
import json
import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

import msgspec

from judgekit.errors import InputError
from judgekit.model.trace import Outcome
from judgekit.model.vocabulary import is_blank
from judgekit.utils.objects import respelt_as_json

Record = dict[str, Any]

CONVERSATION_IDS = (
    *("conversation_id", "conversationId", "thread_id", "threadId"),
    *("chat_id", "chatId", "session_id", "sessionId"),
)
MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten the value, or store it as text."
TOO_BIG = "too large for the memory available. Split it up, or write it as JSON lines."

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_CAPITAL = re.compile("(?<=[a-z])(?=[A-Z])")
_decode = msgspec.json.Decoder().decode

_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass", "passed", "t", "ok", "✓", "✔", "✅"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "fail", "failed", "f", "✗", "✘", "❌"), False),
}
# In 1,234 the comma could be either sign, so that stays unread.
_DECIMAL_COMMA = re.compile(r"-?(?:\d+,(?:\d{1,2}|\d{4,})|0,\d+)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.' ’])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")
_DOLLARS = re.compile(r"^(?:US\$|\$|USD)|(?:\$|USD|dollars?)$", re.IGNORECASE)
_CENTS = re.compile(r"(.*?)(?:¢|cents?)")
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3}
_SECONDS_IN |= {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_MEASURE = re.compile(r"(\d[\d.,' ’]*)([a-zμ]+) ?")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:\.\d+)?)")
# Nobody times in microseconds and then rounds like this: 45.000 ms may well be German for 45 seconds.
_ROUND_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d00(?: ?ms)?")
_FEW_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}(?: ?ms)?")
_SPREADSHEET_DAYS_BEFORE_1970 = 25569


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


def as_object(value: Any) -> Record:
    """A record as a mapping sees it."""
    return value if isinstance(value, dict) else {"items": value}


def branch(nodes: Record, last: Any, parent: str) -> list[Record]:
    """In a tree whose nodes are stored by id, those from the root down to `last`, or else to the last one stored."""
    path: dict[str, Record] = {}
    at = text(last) or next(reversed(nodes), None)
    while at and at not in path:
        if not mapping(nodes, at):
            raise InputError(f"its tree of messages lacks the node {at[:60]!r}. Export it again.")
        path[at] = nodes[at]
        at = text(path[at].get(parent))
    return list(reversed(path.values()))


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


def word(value: Any) -> str | None:
    if not isinstance(value, (str, int, float)):
        return None
    return str(value).strip() or None


def conversation_id(record: Record) -> str | None:
    given = (word(record[key]) for key in CONVERSATION_IDS if key in record)
    return next((name for name in given if not is_blank(name)), None)


def words(value: Any) -> list[str] | None:
    value = literal(value)
    if isinstance(value, list):
        return [text(item) or "" for item in value]
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else None


def truth(value: Any) -> bool | None:
    return _TRUTH.get(str(value).strip().lower())


def success(value: Any) -> bool | None:
    """Yes or no, or any word for how a run went."""
    said = truth(value)
    return Outcome(status=word(value)).succeeded if said is None else said


def amount(value: Any) -> float | None:
    if not isinstance(value, str):
        return number(value)
    value = unicodedata.normalize("NFKC", value).strip()
    if grouped := _GROUPED.fullmatch(value):
        separator, fraction = grouped.groups()
        # A lone comma or point may just as well be the decimal sign.
        if separator not in ",." or fraction or value.count(separator) > 1:
            return number(value.replace(separator, "").replace(",", "."))
    return number(value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value)


def count(value: Any) -> int | None:
    """A whole number, in which a separator can only mark thousands."""
    if isinstance(value, str):
        value = unicodedata.normalize("NFKC", value)
        if grouped := _GROUPED.fullmatch(value):
            value = value.replace(grouped[1], "")
    return integer(value)


def dollars(value: Any) -> float | None:
    if not isinstance(value, str):
        return number(value)
    if cents := _CENTS.fullmatch(value):
        found = amount(cents[1])
        return None if found is None else found / 100
    return amount(_DOLLARS.sub("", unicodedata.normalize("NFKC", value).strip()))


def duration(value: Any) -> float | None:
    """Seconds, from a time that names its units: `450 ms`, `1m 30s`, or `0:01:30` as Python and pandas write it."""
    value = unicodedata.normalize("NFKC", str(value)).strip().lower()
    if clock := _CLOCK.fullmatch(value):
        return sum(float(part or 0) * unit for part, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
    if not value or len(value) > 60 or _MEASURE.sub("", value) or _ROUND_THOUSANDS.fullmatch(value):
        return None
    elapsed = 0.0
    for given, unit in _MEASURE.findall(value):
        size, scale = amount(given), _SECONDS_IN.get(unit) or _SECONDS_IN.get(unit.removesuffix("s"))
        if size is None or scale is None:
            return None
        elapsed += size * scale
    return round(elapsed, 9)


def in_seconds(value: Any) -> float | None:
    found = amount(value)
    return duration(value) if found is None else found


def in_milliseconds(value: Any) -> float | None:
    if isinstance(value, str) and _ROUND_THOUSANDS.fullmatch(value.strip()):
        return None
    if (found := amount(value)) is not None:
        return found
    seconds = duration(value)
    return None if seconds is None else seconds * 1000


def run_seconds(milliseconds: Any) -> float | None:
    """A whole run's time. One that reads `1.450` took a second and a half more likely than a millisecond and a half."""
    if isinstance(milliseconds, str) and _FEW_THOUSANDS.fullmatch(milliseconds.strip()):
        return None
    found = in_milliseconds(milliseconds)
    return None if found is None else found / 1000


def moment(value: Any) -> str | None:
    """ISO 8601, from that, from Unix time, or from a spreadsheet's date if day and month cannot be mistaken."""
    if (count := number(value)) is not None:
        is_spreadsheet_date = count < 1e5  # as Unix time, it would be in the first two days of 1970
        return iso((count - _SPREADSHEET_DAYS_BEFORE_1970) * 86400 if is_spreadsheet_date else count)
    if not isinstance(value, str):
        return None
    if found := iso(value):
        return value if value[10:11] == "T" else found
    from dateutil.parser import parse

    try:
        # Two defaults, so that a date with a part missing comes out in two ways too.
        year_first = value.strip()[:4].isdecimal()
        one = parse(value, default=datetime(2000, 1, 1))
        other = parse(value, default=datetime(2004, 3, 3), dayfirst=not year_first)
        return iso(one.isoformat()) if one == other else None
    except (ValueError, ArithmeticError):
        return None


def decision(value: Any) -> Literal["allow", "deny"] | None:
    """A permission policy's ruling."""
    ruling = str(value).strip().lower()
    if ruling.startswith(("deny", "denied", "block", "reject", "refuse", "forbid")):
        return "deny"
    return "allow" if ruling.startswith(("allow", "permit", "approve", "grant")) else None
