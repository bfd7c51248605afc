"""The two kinds of value that a scenario computes: `$name`, drawn from a seed, and `${{ expression }}`.

Scenarios may come from strangers, so an expression can look things up, compare and do arithmetic, and no more.
"""

import random
import re
import string
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any

import msgspec
from jinja2 import StrictUndefined, TemplateError, Undefined, UndefinedError, meta, nodes
from jinja2.sandbox import SandboxedEnvironment

from judgekit.errors import suggest
from judgekit.plumbing.text import as_text

MAX_BYTES = 10_000_000
_MAX_EXPRESSION = 300
_EXPRESSION = re.compile(r"\$\{\{((?:(?!\{\{|\}\}).)+)\}\}", re.DOTALL)
_VARIABLE = re.compile(r"\$\{([\w.]+)\}|\$([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)", re.ASCII)
_ALPHABETS = {"#": string.digits, "?": string.ascii_uppercase}


class Missing(Exception):
    """An expression looked up something that is not there."""


class _Lookups(SandboxedEnvironment):
    intercepted_binops = frozenset({"*"})

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only data is reachable, never an attribute."""
        try:
            return obj[argument]
        except (LookupError, TypeError):
            return StrictUndefined(f"there is no {as_text(argument)}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if not all(isinstance(factor, int | float) and abs(factor) < 1e30 for factor in (left, right)):
            raise ValueError("only numbers of an ordinary size can be multiplied")
        return left * right


_lookups = _Lookups(undefined=StrictUndefined)
_lookups.globals.clear()
_lookups.tests = {name: _lookups.tests[name] for name in ("defined", "none")}
_lookups.filters = {name: _lookups.filters[name] for name in ("abs", "default", "length", "lower", "sum", "upper")}
_lookups.filters["round"] = lambda number, digits=0: round(number, max(0, min(digits, 15)))


@lru_cache(maxsize=4096)
def _compile(source: str) -> tuple[Callable[..., Any], set[str]]:
    """The expression as a function, and the names that it reads."""
    try:
        if len(source) > _MAX_EXPRESSION:
            raise TemplateError(f"it is over {_MAX_EXPRESSION} characters long")
        tree = _lookups.parse("{{" + source + "}}")
        if any(tree.find(kind) for kind in (nodes.Call, nodes.Pow, nodes.Mod)):
            raise TemplateError("calls, ** and % are not allowed")
        return _lookups.compile_expression(source, undefined_to_none=False), meta.find_undeclared_variables(tree)
    except (TemplateError, SyntaxError, RecursionError) as error:
        raise ValueError(f"cannot use ${{{{{source[:60]}}}}}: {error}. Keep to look-ups and arithmetic") from None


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
            for name in _compile(source)[1] - set(names):
                raise ValueError(f"${{{{{source}}}}} names an unknown {name!r}. {suggest(name, names)}")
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

    def evaluate(match: re.Match[str]) -> Any:
        try:
            result = _compile(match[1])[0](names)
            # Turning an Undefined into text raises the reason for it.
            return msgspec.to_builtins(result, enc_hook=str) if not isinstance(result, Undefined) else str(result)
        except UndefinedError as error:
            raise Missing(error.message) from None
        except (TypeError, ArithmeticError, TemplateError) as error:
            raise ValueError(f"{match[0]} cannot be worked out: {error}") from None

    return _substitute(value, _EXPRESSION, evaluate)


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
