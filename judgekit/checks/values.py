"""Reading and comparing JSON values, and showing them in a reason."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from judgekit.checks.calls import named
from judgekit.checks.text.fences import fences
from judgekit.utils.objects import respelt_as_json
from judgekit.utils.text import as_text


def decoded(text: str) -> Any:
    """The JSON that a text is, or else the text itself."""
    try:
        return msgspec.json.decode(text.removeprefix("\ufeff"))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return text


def json_values(text: str) -> list[Any]:
    """The JSON that a text is, or else that of each code fence that holds any."""
    if (value := decoded(text)) is not text:
        return [value]
    return [value for body in fences(text).bodies if (value := decoded(body)) is not body]


def parsed(value: Any) -> Any:
    """The JSON that a text holds, bare or in its last code fence of JSON; anything else as it is."""
    found = json_values(value) if isinstance(value, str) else []
    return found[-1] if found else value


def structured(value: Any) -> Any:
    """As `parsed`, and also what Python prints of a dict or a list, which many frameworks record."""
    found = parsed(value)
    if isinstance(found, str) and found.lstrip().startswith(("{'", "['", "[{'")):
        found = decoded(respelt_as_json(found))
        return value if isinstance(found, str) else found
    return found


def brief(value: Any, limit: int = 200) -> str:
    """A value for a reason. One that is too long is cut between words, so that no secret is left half shown."""
    text = as_text(value)
    if len(text) > limit:
        text = text[: max(text.rfind(mark, 0, limit) for mark in " ,\n，。") + 1] + "…"
    return f'"{text}"' if isinstance(value, str) else text


def difference(expected: Any, actual: Any, *, partial: bool = False, path: str = "") -> str | None:
    """The first way in which `actual` is not `expected`, or None. With `partial`, objects may have more keys."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        prefix = f"{path}." if path else ""
        for key, value in expected.items():
            if key not in actual:
                return f"{prefix}{key} is missing"
            if found := difference(value, actual[key], partial=partial, path=f"{prefix}{key}"):
                return found
        return None if partial else next((f"{prefix}{key} is extra" for key in actual if key not in expected), None)
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (wanted, given) in enumerate(zip(expected, actual, strict=True)):
            if found := difference(wanted, given, partial=partial, path=f"{path}[{index}]"):
                return found
        return None
    # To Python, True is 1.
    if expected == actual and isinstance(expected, bool) == isinstance(actual, bool):
        return None
    return f"{path or 'the value'} is {brief(actual)}, not {brief(expected)}"


def leaves(value: Any) -> Iterator[Any]:
    """Every key, text and number in a JSON value."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield value


def named_leaves(value: Any, names: Sequence[str], key: str = "") -> Iterator[tuple[str, Any]]:
    """The texts and numbers held under any of these keys, at any depth, each with its key."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from named_leaves(item, names, inner)
    elif isinstance(value, list):
        for item in value:
            yield from named_leaves(item, names, key)
    elif value not in (None, "") and named(key, names):
        yield key, value
