"""The options that say what one value may be."""

from typing import Any, Self

from pydantic import model_validator

from judgekit.checks.base import Check
from judgekit.checks.patterns import Pattern, find
from judgekit.checks.values import brief, difference, parsed
from judgekit.plumbing.text import as_text

_BOUNDS = ("equals", "one_of", "min", "max", "matches")


class Bounded(Check):
    name: str
    equals: Any = None
    one_of: tuple[Any, ...] | None = None
    min: float | None = None
    max: float | None = None
    matches: Pattern | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if all(getattr(self, bound) is None for bound in _BOUNDS):
            raise ValueError(f"{self.yaml_name} says nothing about {self.name}. Add one of: {', '.join(_BOUNDS)}.")
        return self

    def problem(self, value: Any) -> str:
        """The bound that a value breaks, worded to follow it; empty if it breaks none."""
        # Tables and models both write numbers and flags as text.
        read = parsed(value)
        for allowed in (self.one_of, None if self.equals is None else (self.equals,)):
            if allowed is not None and all(difference(one, value) and difference(one, read) for one in allowed):
                return f", not {' or '.join(map(brief, allowed))}"
        if self.matches and not find(self.matches, as_text(value), first_only=True):
            return f", which does not match {self.matches}"
        if self.min is None and self.max is None:
            return ""
        if not isinstance(read, int | float) or isinstance(read, bool):
            return ", not a number"
        if self.min is not None and not read >= self.min:
            return f", below {self.min:g}"
        return f", above {self.max:g}" if self.max is not None and not read <= self.max else ""
