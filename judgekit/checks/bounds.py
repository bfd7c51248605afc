"""The options that say what one value may be."""

from collections.abc import Callable
from fractions import Fraction
from math import isfinite
from operator import eq, ge, le
from typing import Any, Self

from pydantic import model_validator

from judgekit.checks.base import Check
from judgekit.checks.patterns import Pattern, find
from judgekit.checks.text.doubt import some, unanimous
from judgekit.checks.text.numbers import Exact, numbers
from judgekit.checks.text.typography import plain
from judgekit.checks.values import brief, decoded, difference
from judgekit.errors import MissingData
from judgekit.utils.text import as_text

_BOUNDS = ("equals", "one_of", "min", "max", "matches")
_LONGEST_AMOUNT = 200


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
