"""Find known values again, wherever they stand on their own."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

import re2

FEW = 16
"""Up to this many values are looked for one by one, which is quicker than building an automaton."""
_UNMISTAKABLE = 12
"""A value of this length is no chance part of a longer word."""
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\\u[0-9a-f]{4}|(?<!\w)-[a-zA-Z])$")
# Letters of the scripts that put spaces between words: those before Thai, and Latin and Greek with more accents.
_LETTER = r"(?:(?=[\x00-\u0dff\u1e00-\u1fff])[^\W_])"
_WORD_BEFORE = re.compile(rf"{_LETTER}(?:_+|[.-])?\Z")
_WORD_AFTER = re.compile(rf"(?:_+|[.-])?{_LETTER}")
_NUMBER_BEFORE = re.compile(r"(?:\d[:/]|-)\Z")
_NUMBER_AFTER = re.compile(r"[:/]\d|,\d{3}(?!\d)")
_ENDS_KEY = re.compile(r'\\*": ?')


def spellings(value: str) -> list[str]:
    """A value as it was found, and as it reads with the escapes of JSON or of a URL added or taken off."""
    if value.isascii() and value.isalnum():
        return [value]
    found = [value, unquote(value), quote(value, safe="", errors="replace"), json.dumps(value)[1:-1]]
    found.append(value.replace("''", "'"))  # SQL's escape
    if value.startswith("{") and value.endswith("}"):  # ODBC's
        found.append(value[1:-1])
    with suppress(ValueError):
        found.append(_without_surrogates(json.loads(f'"{value}"')))
    return list(dict.fromkeys(found))


class Occurrences:
    """Some values to look for, in time that does not grow with their number."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = list(values)

    def within(self, text: str) -> list[tuple[int, str]]:
        """Where each value starts, unless it is only a part of a longer number or word there."""
        if len(self._values) > FEW:
            places = [(match.start(), match[0]) for match in self._any.finditer(_without_surrogates(text))]
        else:
            places = [(start, value) for value in self._values if value in text for start in _starts(value, text)]
        if not places:
            return places
        return [
            (start, value)
            for start, value in places
            if text.startswith(value, start) and self._stands_alone(text, start, value)
        ]

    def _stands_alone(self, text: str, start: int, value: str) -> bool:
        return _is_whole_token(text, start, value)

    @cached_property
    def _any(self) -> Any:
        options = re2.Options()
        options.longest_match, options.max_mem = True, 1 << 30
        # In order, so that RE2 shares the beginnings that they have in common.
        return re2.compile("|".join(re2.escape(_without_surrogates(value)) for value in sorted(self._values)), options)


class ShortOccurrences(Occurrences):
    """For short values and plain words, which turn up by chance in ids, dates, file names and the keys of JSON."""

    def _stands_alone(self, text: str, start: int, value: str) -> bool:
        end = start + len(value)
        before = _ESCAPE.sub(" ", text[max(0, start - 8) : start])
        if _WORD_BEFORE.search(before) or _WORD_AFTER.match(text, end):
            return False  # order-4821, 3.4821, butterfly_id, butterfly.png
        if value.isdigit():
            if len(value) == 3 and re.search(r"\d,\Z", before):
                return False  # 1,482
            return not (_NUMBER_BEFORE.search(before) or _NUMBER_AFTER.match(text, end))
        is_json_key = value.isidentifier() and before.endswith('"') and _ENDS_KEY.match(text, end)
        return not is_json_key


def _without_surrogates(text: str) -> str:
    """RE2 refuses half a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _starts(value: str, text: str) -> Iterator[int]:
    start = text.find(value)
    while start >= 0:
        yield start
        start = text.find(value, start + len(value))


def _is_whole_token(text: str, start: int, value: str) -> bool:
    end = start + len(value)
    if len(value) >= _UNMISTAKABLE and not value.isdigit():
        return True
    before, after = text[max(0, start - 6) : start], text[end : end + 2]
    if value.isdigit() and (re.search(r"\d[.,]$", before) or re.match(r"\.\d", after)):
        return False
    joined_before = _run_together(before[-1:], value[0]) and not _ESCAPE.search(before)
    return not (joined_before or _run_together(value[-1], after[:1]))


def _run_together(left: str, right: str) -> bool:
    """Chinese and Japanese put no space around a word, so only Latin letters and digits run together."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
