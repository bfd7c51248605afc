"""The shape of some records: each path in them, with the values that were found there."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from judgekit.readers.shapes import in_words
from judgekit.readers.values import Record, parsed, records

_DEEPEST, _WIDEST, _SAMPLED = 5, 60, 300
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TYPES = {str: "text", bool: "true or false", int: "number", float: "number", list: "list", dict: "object"}


class Path(NamedTuple):
    expression: str
    name: str
    """Its last key, in lower case with underscores."""
    depth: int
    values: list[Any]
    """Those that are not null."""

    @property
    def entries(self) -> list[Record]:
        """The objects in its lists."""
        return [entry for value in self.values for entry in records(value)][:_SAMPLED]

    def holds(self, *types: type) -> bool:
        return any(isinstance(value, types) for value in self.values)


class Shape:
    def __init__(self, given: Iterable[Record]) -> None:
        self.records = list(given)
        self._paths: dict[str, Path] = {}
        for record in self.records:
            self._add(record, "", 0)
        self.paths = list(self._paths.values())

    def _add(self, record: Record, above: str, depth: int) -> None:
        for key, given in list(record.items())[:_WIDEST]:
            expression = above + (key if _IDENTIFIER.fullmatch(key) else json.dumps(key, ensure_ascii=False))
            # What an agent says may look like JSON, so only objects and lists of them are looked into.
            value = parsed(given)
            if value is not given and (isinstance(value, dict) or records(value)):
                self._note(expression, key, depth, given)
                expression = f"json({expression})"
            else:
                value = given
            self._note(expression, key, depth, value)
            if isinstance(value, dict) and depth < _DEEPEST:
                self._add(value, f"{expression}.", depth + 1)

    def _note(self, expression: str, key: str, depth: int, value: Any) -> None:
        path = self._paths.setdefault(expression, Path(expression, in_words(key).strip("_"), depth, []))
        if value is not None:
            path.values.append(value)

    def best(self, names: str, *types: type, such_that: Callable[[Path], Any] = bool) -> Path | None:
        """The path with one of these names that is nearest the top, and among those the first named."""
        order = names.split()
        fitting = [p for p in self.paths if p.name in order and (not types or p.holds(*types)) and such_that(p)]
        return min(fitting, key=lambda path: (path.depth, order.index(path.name)), default=None)

    def lists(self) -> list[Path]:
        """The lists of objects, the longest first."""
        return sorted((path for path in self.paths if path.entries), key=lambda path: -len(path.entries))

    def described(self, indent: str = "") -> list[str]:
        """A line for each path. It names keys and types, and quotes no content."""
        lines = []
        for path in self.paths:
            types = " or ".join(dict.fromkeys(_TYPES[type(value)] for value in path.values)) or "null"
            if path.entries and len(indent) < 2 * _DEEPEST:
                lines += [
                    f"{indent}{path.expression}: a list of objects",
                    *Shape(path.entries).described(f"{indent}  "),
                ]
            elif types != "object":
                lines.append(f"{indent}{path.expression}: {types}")
        return lines
