"""Options that several checks take to constrain a value: a regular expression, a JSON Schema, or bounds."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from math import inf, isfinite
from operator import eq, ge, le
from typing import Annotated, Any, Self

import msgspec
import regex
from pydantic import AfterValidator, model_validator

from judgekit.checks.base import Check
from judgekit.checks.text.doubt import some, unanimous
from judgekit.checks.text.numbers import Exact, numbers
from judgekit.checks.text.typography import plain
from judgekit.checks.values import brief, decoded, difference
from judgekit.errors import MissingData
from judgekit.utils.text import as_text

MATCH_SECONDS = 1.0
MAX_COMPILED = 500_000
MAX_PATTERN = 5_000

_REPEAT = re.compile(r"(?<=(.))(?:\+|\{([\d\s]*)(#?))", re.DOTALL)

_BOUNDS = ("equals", "one_of", "min", "max", "matches")
_LONGEST_AMOUNT = 200


@cache
def _compiled(pattern: str) -> Any:
    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"a pattern is limited to {MAX_PATTERN:,} characters. Split it under `any:`.")
    if _compiled_size(pattern) > MAX_COMPILED:
        raise ValueError("the pattern's repeats are too large. Use * in place of large counts, or split it.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{pattern!r:.80} is not a regular expression: {error}.") from None


def _compiled_size(pattern: str) -> float:
    """An upper bound. Compiling copies whatever must repeat, and the timeout does not cover compiling."""
    length, copies = len(pattern), 1
    for before, digits, comment in _REPEAT.findall(pattern):
        if comment and "(?" in pattern:
            return inf  # in verbose mode a comment can hide the count
        count = int("".join(digits.split()) or 1) + 1
        if before.isalnum() or before == ".":
            length += count
        elif before == "]":
            length += count * len(pattern)
        else:  # perhaps a group, with other repeats inside it
            copies *= count
    return length * copies


def _sound_pattern(pattern: str) -> str:
    _compiled(pattern)
    return pattern


Pattern = Annotated[str, AfterValidator(_sound_pattern)]


def find(pattern: str, text: str, *, first_only: bool = False) -> list[str]:
    """What a pattern matches: its first group that took part, or else the whole match. Too slow is `unsure`."""
    found = []
    try:
        for match in _compiled(pattern).finditer(text, timeout=MATCH_SECONDS):
            found.append(next((group for group in match.groups() if group is not None), match[0]))
            if first_only:
                break
    except (TimeoutError, MemoryError):
        raise MissingData(f"the pattern {pattern!r:.80} took too long, and was stopped") from None
    return found


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(msgspec.json.decode(schema), offline=True)
    except jsonschema_rs.ReferencingError as error:
        raise ValueError(str(error)) from None


def _sound_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        _validator(msgspec.json.encode(schema))
    except ValueError as error:
        problem = str(error).splitlines()[0]
        raise ValueError(f"not a usable JSON Schema: {problem}. A $ref may point only inside the schema.") from None
    return schema


Schema = Annotated[dict[str, Any], AfterValidator(_sound_schema)]


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which a value breaks a JSON Schema, or None."""
    try:
        validator = _validator(msgspec.json.encode(schema))
    except ValueError as unusable:
        raise MissingData(f"the trace's schema is not usable: {str(unusable).splitlines()[0]}") from None
    if validator.is_valid(value):
        return None
    error = next(validator.iter_errors(value))
    if "BacktrackLimit" in type(error.kind).__name__:
        raise MissingData("a pattern in the schema was too slow")
    place = ".".join(map(str, error.instance_path))
    message = brief(error.message)[1:-1]
    return f"{place}: {message}" if place else message


class Bounded(Check):
    name: str
    equals: Any = None
    one_of: tuple[Any, ...] | None = None
    min: Exact | None = None
    max: Exact | None = None
    matches: Pattern | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if all(getattr(self, bound) is None for bound in _BOUNDS):
            raise ValueError(f"{self.yaml_name} says nothing about {self.name}. Add one of: {', '.join(_BOUNDS)}.")
        return self

    def problem(self, value: Any) -> str:
        """The bound that a value breaks, worded to follow it; empty if it breaks none.

        Raises MissingData if that depends on how a number in a text is read.
        """
        findings: dict[str, bool | None] = {}
        for allowed in (self.one_of, None if self.equals is None else (self.equals,)):
            if allowed is not None:
                findings[f", not {' or '.join(map(brief, allowed))}"] = some(_is(one, value) for one in allowed)
        if self.matches:
            matched = find(self.matches, as_text(value), first_only=True)
            findings[f", which does not match {self.matches}"] = bool(matched)
        if self.min is not None or self.max is not None:
            amounts = _amounts(value)
            findings[", not a number"] = bool(amounts)
            if self.min is not None:
                findings[f", below {self.min:.15g}"] = _holds(ge, amounts, self.min)
            if self.max is not None:
                findings[f", above {self.max:.15g}"] = _holds(le, amounts, self.max)
        broken = [problem for problem, held in findings.items() if held is False]
        if not broken and None in findings.values():
            raise MissingData(f"{self.name} is {brief(value)}, which can be read in more than one way")
        return broken[0] if broken else ""


def _is(allowed: Any, value: Any) -> bool | None:
    # Tables and models both write numbers and flags as text.
    if not difference(allowed, value):
        return True
    if not isinstance(value, str):
        return isinstance(allowed, str) and allowed == as_text(value)
    if isinstance(allowed, bool):
        return value.strip().lower() == as_text(allowed)
    if isinstance(allowed, int | float):
        amounts = _amounts(value)
        return _holds(eq, amounts, allowed) if amounts else False
    return not difference(allowed, decoded(value))


def _holds(compare: Callable[[Any, Any], bool], amounts: list[Fraction | None], bound: float) -> bool | None:
    return unanimous(None if amount is None else compare(amount, Fraction(str(bound))) for amount in amounts)


def _amounts(value: Any) -> list[Fraction | None]:
    """Each number that a value may be, with None for one that cannot be told. Empty if it is no number."""
    read = decoded(value) if isinstance(value, str) else value
    if isinstance(read, int | float) and not isinstance(read, bool):
        return [Fraction(str(read))] if isinstance(read, int) or isfinite(read) else []
    text = plain(read) if isinstance(read, str) and len(read) <= _LONGEST_AMOUNT else ""
    found = [number for number in numbers(text) if number.role != "aside"]
    if not found:
        return []
    number = found[0]
    if len(found) > 1 or number.text != text.strip("()"):
        return [None]
    if number.unit == "%" and number.value is not None:
        return [number.value, number.value / 100]
    # A lone value is no list, and a comma before three digits marks thousands.
    return [number.value] if number.role == "stated" and "," in text else [number.value, *number.others]
