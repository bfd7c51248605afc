"""Values as people type them and spreadsheets save them. Each reader gives None where it would have to guess."""

import re
import unicodedata
from datetime import datetime
from typing import Any, Literal

from judgekit.readers.values import iso, number, text

_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass", "passed"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "fail", "failed"), False),
}
# In 1,234 the comma could be either sign, so that stays unread.
_DECIMAL_COMMA = re.compile(r"-?(?:\d+,(?:\d{1,2}|\d{4,})|0,\d+)")
_SPREADSHEET_DAYS_BEFORE_1970 = 25569


def word(value: Any) -> str | None:
    return str(value).strip() or None if isinstance(value, (str, int, float)) else None


def words(value: Any) -> list[str] | None:
    if isinstance(value, list):
        return [text(item) or "" for item in value]
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else None


def truth(value: Any) -> bool | None:
    return _TRUTH.get(str(value).strip().lower())


def amount(value: Any) -> float | None:
    if isinstance(value, str):
        value = unicodedata.normalize("NFKC", value).strip().removeprefix("$").removesuffix("USD").strip()
        value = value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value
    return number(value)


def moment(value: Any) -> str | None:
    """ISO 8601, from that, from Unix time, or from a spreadsheet's date if day and month cannot be mistaken."""
    if (count := number(value)) is not None:
        return iso((count - _SPREADSHEET_DAYS_BEFORE_1970) * 86400 if count < 1e5 else count)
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
