"""The expressions of a mapping: plain paths, and JMESPath with two more functions."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature

from judgekit.errors import InputError, suggest
from judgekit.readers.values import Record, branch, literal, unquoted

PLAIN = re.compile(r"\w[\w -]*(?:\.\w[\w -]*)*")
"""Keys between dots. Unlike in JMESPath they need no quotes round a space, as the name of a column may have."""


class _Functions(Functions):
    @signature({"types": []})
    def _func_json(self, value: Any) -> Any:
        return literal(unquoted(value))

    @signature({"types": ["object"]}, {"types": ["string", "null"]}, {"types": ["string"]})
    def _func_branch(self, nodes: Record, last: str | None, parent: str) -> list[Record]:
        return branch(nodes, last, parent)


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def find(expression: str | None, value: Any) -> Any:
    return None if expression is None else _compiled(expression)(value)


def checked(expression: str) -> str:
    """Raises ValueError for one that cannot be run."""
    if PLAIN.fullmatch(expression):
        return expression
    try:
        tree = jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError) as error:
        at = f" near character {error.lex_position + 1}" if hasattr(error, "lex_position") else ""
        remedy = "Write a path such as a.b[0].c, with 'single quotes' round a text and `backticks` round a number."
        raise ValueError(f"cannot read {expression[:60]!r}{at}. {remedy}") from None
    for name in _named(tree, "function_expression"):
        if name not in _Functions.FUNCTION_TABLE:
            raise ValueError(f"there is no function {name!r}. {suggest(name, _Functions.FUNCTION_TABLE)}")
    return expression


def keys_in(expression: str) -> list[str]:
    """The keys that it looks up, at any depth."""
    if PLAIN.fullmatch(expression):
        return expression.split(".")
    return list(_named(jmespath.compile(expression).parsed, "field"))


def _named(node: Any, kind: str) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == kind:
            yield node["value"]
        for child in node["children"]:
            yield from _named(child, kind)


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Callable[[Any], Any]:
    if PLAIN.fullmatch(expression):
        return partial(_follow, expression.split("."))
    return partial(_search, jmespath.compile(expression))


def _follow(keys: list[str], value: Any) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _search(expression: Any, value: Any) -> Any:
    try:
        return expression.search(value, _OPTIONS)
    except JMESPathTypeError as error:
        wanted = " or ".join(error.expected_types)
        problem = (
            f"{error.function_name}() got {error.actual_type} in `{expression.expression[:80]}`, and takes {wanted}"
        )
        raise InputError(f"in the mapping, {problem}. Give it a default, as in name || ''.") from None
    except JMESPathError as error:
        raise InputError(f"the mapping's `{expression.expression[:80]}` cannot be worked out: {error}.") from None
