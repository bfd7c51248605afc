"""The two kinds of value that a scenario computes: `$name`, drawn from a seed, and `${{ expression }}`."""

import random
import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce
from typing import Any

import msgspec

from judgekit.utils.expressions import Missing, compiled
from judgekit.utils.text import as_text

MAX_BYTES = 10_000_000
_EXPRESSION = re.compile(r"\$\{\{((?:(?!\{\{|\}\}).)+)\}\}", re.DOTALL)
_VARIABLE = re.compile(r"\$\{([\w.]+)\}|\$([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)", re.ASCII)
_ALPHABETS = {"#": string.digits, "?": string.ascii_uppercase}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(part)


def check(value: Any, names: Collection[str]) -> Any:
    """Raise ValueError unless every expression in `value` is allowed, and reads only `names`."""
    for text in _strings(value):
        for source in _EXPRESSION.findall(text):
            compiled(source.strip()).require_known(names)
    return value


def _substitute(value: Any, pattern: re.Pattern[str], lookup: Callable[[re.Match[str]], Any]) -> Any:
    """Replace matches throughout a JSON value. A string that is one whole match takes the type of its value."""
    room = MAX_BYTES

    def measured(match: re.Match[str]) -> Any:
        nonlocal room
        found = lookup(match)
        encoded = msgspec.json.encode(found)
        room -= len(encoded)
        if room < 0:
            raise ValueError(f"computed values come to over {MAX_BYTES:,} bytes. Make them smaller")
        return msgspec.json.decode(encoded)

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {as_text(fill(key)) if isinstance(key, str) else key: fill(item) for key, item in part.items()}
        if isinstance(part, list):
            return [fill(item) for item in part]
        if not isinstance(part, str):
            return part
        whole = pattern.fullmatch(part)
        return measured(whole) if whole else pattern.sub(lambda match: as_text(measured(match)), part)

    return fill(value)


def render(value: Any, names: Mapping[str, Any]) -> Any:
    """A copy of `value` with its expressions worked out. What they yield is never read as a template."""
    return _substitute(value, _EXPRESSION, lambda match: compiled(match[1].strip()).value(names))


def draw(specs: Mapping[str, Any], seed: str) -> dict[str, Any]:
    """A value for each name. A later one may be an expression over earlier ones."""
    drawn: dict[str, Any] = {}
    for name, spec in specs.items():
        chance = random.Random(f"{seed}/{name}")
        match spec:
            case [_, *_]:
                drawn[name] = chance.choice(spec)
            case {"between": [int(low), int(high)]} if low <= high:
                drawn[name] = chance.randint(low, high)
            case {"between": [int(low) | float(low), int(high) | float(high)]} if low <= high:
                drawn[name] = round(chance.uniform(low, high), 2)
            case {"pattern": str(shape)}:
                drawn[name] = "".join(chance.choice(_ALPHABETS.get(letter, letter)) for letter in shape)
            case str() | int() | float():
                try:
                    drawn[name] = render(check(spec, drawn), drawn)
                except Missing as error:
                    raise ValueError(f"draw {name!r}: {error}") from None
            case _:
                forms = 'a list to choose from, {between: [low, high]}, {pattern: "A###"} or an expression'
                raise ValueError(f"cannot draw {name!r}. Give {forms}")
        if len(as_text(drawn[name])) > MAX_BYTES // len(specs):
            raise ValueError(f"drawn values come to over {MAX_BYTES:,} bytes. Make them smaller")
    return drawn


def fill_drawn(value: Any, drawn: Mapping[str, Any]) -> Any:
    """Replace `$name`, `$name.key` and `${name}`, which is always text. Any other dollar sign stays."""

    def lookup(match: re.Match[str]) -> Any:
        path = (match[1] or match[2]).split(".")
        try:
            value = reduce(lambda found, key: found[key], path, drawn) if path[0] in drawn else match[0]
            return as_text(value) if match[1] else value
        except (LookupError, TypeError):
            raise ValueError(f"{match[0]} is not in what was drawn. If the dot is text, write ${{{path[0]}}}") from None

    return _substitute(value, _VARIABLE, lookup)


def split_path(path: str) -> list[str]:
    """The keys of `orders.${{ args.id }}.status`. A dot inside an expression, or in its value, divides nothing."""
    return [match[0] for match in re.finditer(rf"(?:{_EXPRESSION.pattern}|[^.])+", path)] or [path]


def is_expression(text: str) -> bool:
    return bool(_EXPRESSION.fullmatch(text))
