"""Values as people type them and spreadsheets save them. Each reader gives None where it would have to guess."""

import re
import unicodedata
from datetime import datetime
from typing import Any, Literal

from judgekit.model.trace import Outcome
from judgekit.readers.values import integer, iso, literal, number, text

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


def word(value: Any) -> str | None:
    if not isinstance(value, (str, int, float)):
        return None
    return str(value).strip() or None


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
