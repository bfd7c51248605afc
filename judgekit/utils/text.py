"""Values as text, and long texts made shorter."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_ESCAPES = re.compile(r"(\\+)(ud[89ab]\w\w\\+ud[c-f]\w\w|u[0-9a-f]{4})", re.IGNORECASE)
_MARK_SIZE = 40
"""About the length of the words that mark a cut. A text is not cut to save less."""


def camel_to_snake(name: str) -> str:
    """`issueRefund` as `issue_refund`."""
    return _HUMP.sub("_", name).lower()


def slug(words: str) -> str:
    return re.sub(r"[\W_]+", "-", camel_to_snake(words.strip()))[:60].strip("-") or "unnamed"


def literal(words: str) -> str:
    """For a rubric's question, where braces would be read as a template."""
    return words.replace("{", "｛")


def as_text(value: Any) -> str:
    """Any value as a person would write it: 北京, not \\u5317\\u4eac, even inside nested JSON."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if "\\u" in text and text.lstrip()[:1] in '{["':
        return _ESCAPES.sub(_unescape, text)
    return text


def _unescape(match: re.Match[str]) -> str:
    try:
        character: str = json.loads('"\\' + re.sub(r"\\+", r"\\", match[2]) + '"')
    except ValueError:
        return match[0]
    return character if character.isprintable() and character not in '"\\' else match[0]


def one_line(text: str, limit: int = 500) -> str:
    """Text from a trace as one short line, free of anything that a terminal would obey."""
    words = " ".join(text[: 4 * limit].split())
    if not words.isprintable():
        words = "".join(character if character.isprintable() else "�" for character in words)
    return words if len(words) <= limit else words[: limit - 1] + "…"


def cut_middle(text: str, size: int, quotes: Iterable[str] = ()) -> str:
    """About `size` characters from the two ends of a text, with the cut marked, and any `quotes` that it held."""
    if len(text) <= size + _MARK_SIZE:
        return text
    # Errors and totals tend to come last, so the end is kept too.
    start, end = text[: size - size // 3], text[len(text) - size // 3 :]
    kept = "".join(f"{quote[:size]} […] " for quote in quotes if quote in text and quote not in start + end)
    return f"{start} [… {len(text) - size:,} characters cut …] {kept}{end}"
