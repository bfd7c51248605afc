"""Whether an answer is an expected value, however either is written. None means that it depends on the reading."""

import re
from collections import Counter
from typing import Any

from judgekit.checks.text.doubt import every, some
from judgekit.checks.text.phrases import same_text
from judgekit.checks.values import decoded
from judgekit.utils.text import as_text

_SEPARATOR = r"[;\n；、]|，|,? and |,"
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)]) +", re.MULTILINE)
_MOST_PAIRS = 10_000


def same(wanted: Any, given: Any, *, match_case: bool) -> bool | None:
    wanted, given = _structure(wanted), _structure(given)
    if isinstance(wanted, dict) and isinstance(given, dict):
        if wanted.keys() != given.keys():
            return False
        return every(same(value, given[key], match_case=match_case) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        pairs = zip(wanted, given, strict=False)
        return len(wanted) == len(given) and every(same(a, b, match_case=match_case) for a, b in pairs)
    if wanted is None or given is None:
        return wanted is given
    if isinstance(wanted, dict | list) or isinstance(given, dict | list):
        return False
    if not isinstance(wanted, str) and not isinstance(given, str):
        # To Python, True is 1.
        return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)
    return same_text(as_text(wanted), as_text(given), match_case=match_case)


def same_items(wanted: Any, given: Any, *, match_case: bool) -> bool | None:
    """Whether two lists, or texts that list things, have the same items in any order."""
    return some(_paired(ours, theirs, match_case) for ours in _listings(wanted) for theirs in _listings(given))


def _structure(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return decoded(value.rstrip().removesuffix("."))
    return list(value) if isinstance(value, tuple) else value


def _listings(value: Any) -> list[list[Any]]:
    """A comma may also be inside a number, and "and" inside a name."""
    value = _structure(value)
    if not isinstance(value, str):
        return [value if isinstance(value, list) else [value]]
    text = _BULLET.sub("", value.strip().removeprefix("[").removesuffix("]"))
    separators = (_SEPARATOR, r"[;\n；、，]|,(?!\d{3}\b)", r"[;\n；、]")
    splits = {tuple(item.strip() for item in re.split(mark, text) if item.strip()) for mark in separators}
    return [list(split) for split in splits]


def _paired(wanted: list[Any], given: list[Any], match_case: bool) -> bool | None:
    if len(wanted) != len(given):
        return False
    ours, theirs = Counter(map(as_text, wanted)), Counter(map(as_text, given))
    missing, spare = list((ours - theirs).elements()), list((theirs - ours).elements())
    if len(missing) ** 2 > _MOST_PAIRS:
        return None
    found: bool | None = True
    for item in missing:
        findings = [same(item, other, match_case=match_case) for other in spare]
        best = some(findings)
        if best is False:
            return False if found else None
        del spare[findings.index(best)]
        found = found and best
    return found
