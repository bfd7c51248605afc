"""The expressions of rubrics and scenarios.

Either may come from a stranger, so one can look things up, compare, filter lists and do arithmetic, and no more.
"""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import lru_cache, partial, wraps
from typing import Any

import msgspec
from jinja2 import StrictUndefined, TemplateError, Undefined, UndefinedError, meta, nodes
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from judgekit.errors import suggest
from judgekit.plumbing.text import as_text

MAX_EXPRESSION = 1000
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", re.ASCII)
_ORDERS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}
_TESTS = {
    "eq": "eq == equalto",
    "ne": "ne !=",
    "lt": "lt <",
    "lteq": "le <=",
    "gt": "gt >",
    "gteq": "ge >=",
    "in": "in",
}
_FILTERS = ("abs", "default", "first", "last", "length", "list", "lower", "max", "min", "sort", "sum", "upper")
_LAZY_FILTERS = ("map", "reject", "rejectattr", "select", "selectattr", "unique")


class Missing(Exception):
    """An expression looked up something that is not there."""


def _as_number(value: Any) -> Any:
    """Agents and tools often write a number as text."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return float(value) if "." in value else int(value)
    return value


def _compare(left: Any, right: Any, how: str) -> bool:
    if how in ("in", "notin"):
        found = any(_compare(left, item, "eq") for item in right) if isinstance(right, list | tuple) else left in right
        return found == (how == "in")
    if not (isinstance(left, str) and isinstance(right, str)) or all(map(_NUMBER.fullmatch, (left, right))):
        left, right = _as_number(left), _as_number(right)
    if (isinstance(left, float) and isinstance(right, int | float)) or (
        isinstance(right, float) and isinstance(left, int)
    ):
        # 0.1 + 0.2 is 0.3.
        left, right = round(left, 9), round(right, 9)
    return bool(_ORDERS[how](left, right)) if how in _ORDERS else (left == right) == (how == "eq")


def _hours_until(start: Any, end: Any) -> float:
    first, last = (datetime.fromisoformat(str(moment)) for moment in (start, end))
    return (last - first).total_seconds() / 3600


def _eager(lazy: Callable[..., Any]) -> Callable[..., list[Any]]:
    """So that `| length` can follow."""
    return wraps(lazy)(lambda *args, **options: list(lazy(*args, **options)))


class _Lookups(SandboxedEnvironment):
    intercepted_binops = frozenset("+-*/")

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined)
        self.globals.clear()
        tests: dict[str, Any] = {name: self.tests[name] for name in ("defined", "none")}
        tests |= {name: partial(_compare, how=how) for how, names in _TESTS.items() for name in names.split()}
        self.tests = tests | {"startingwith": lambda text, start: str(text).startswith(start)}
        filters: dict[str, Any] = {name: self.filters[name] for name in _FILTERS}
        filters |= {name: _eager(self.filters[name]) for name in _LAZY_FILTERS}
        filters["round"] = lambda number, digits=0: round(number, max(0, min(digits, 15)))
        self.filters = filters | {"hours_until": _hours_until, "_compare": _compare}

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only data is reachable, never an attribute."""
        try:
            return obj[argument]
        except (LookupError, TypeError):
            return StrictUndefined(f"there is no {as_text(argument)}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator != "+" or not (isinstance(left, str) and isinstance(right, str)):
            left, right = _as_number(left), _as_number(right)
        factors = [factor for factor in (left, right) if operator == "*" and not isinstance(factor, Undefined)]
        if not all(isinstance(factor, int | float) and abs(factor) < 1e30 for factor in factors):
            raise ValueError("only numbers of an ordinary size can be multiplied")
        return self.binop_table[operator](left, right)


_LOOKUPS = _Lookups()


class _Comparisons(NodeTransformer):
    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        # The middle of a chain is worked out twice, so nesting them would double the work each time.
        if len(node.ops) > 1 and node.find(nodes.Compare):
            raise TemplateError("a chain of comparisons cannot hold another")
        self.generic_visit(node)
        lefts = [node.expr, *(operand.expr for operand in node.ops)]
        whole, *rest = (
            nodes.Filter(left, "_compare", [operand.expr, nodes.Const(operand.op)], [], None, None)
            for left, operand in zip(lefts, node.ops, strict=False)
        )
        joined: nodes.Expr = whole
        for part in rest:
            joined = nodes.And(joined, part)
        return joined


class Expression:
    def __init__(self, source: str) -> None:
        """Raises ValueError if it is not allowed."""
        try:
            if len(source) > MAX_EXPRESSION:
                raise TemplateError(f"it is over {MAX_EXPRESSION:,} characters long")
            tree = _LOOKUPS.parse("{% set result = " + source + " %}")
            if len(tree.body) != 1 or any(tree.find(kind) for kind in (nodes.Call, nodes.Pow, nodes.Mod)):
                raise TemplateError("calls, ** and % are not allowed")
            for used in tree.find_all((nodes.Filter, nodes.Test)):
                known = _LOOKUPS.filters if isinstance(used, nodes.Filter) else _LOOKUPS.tests
                if (name := getattr(used, "name", "")) not in known:
                    raise TemplateError(f"{name!r} is unknown. {suggest(name, known)}".rstrip(". "))
            self.paths = list(dict.fromkeys(_paths(tree)))
            """What it looks up by name alone, such as `booking.cabin`."""
            tree = _Comparisons().visit(tree).set_environment(_LOOKUPS).set_lineno(1)
            self.names, self._template = meta.find_undeclared_variables(tree), _LOOKUPS.from_string(tree)
        except (TemplateError, SyntaxError, RecursionError) as error:
            raise ValueError(f"cannot use `{source[:60]}`: {error}. Keep to look-ups and arithmetic") from None
        self.source = source

    def require_known(self, names: Collection[str]) -> None:
        for name in sorted(self.names.difference(names)):
            raise ValueError(f"`{self.source[:60]}` names an unknown {name!r}. {suggest(name, names)}")

    def value(self, names: Mapping[str, Any]) -> Any:
        """Raises Missing for a look-up that leads nowhere, and ValueError for values that do not fit."""
        try:
            result = vars(self._template.make_module(dict(names)))["result"]
            # Turning an Undefined into text raises the reason for it.
            return str(result) if isinstance(result, Undefined) else msgspec.to_builtins(result, enc_hook=str)
        except UndefinedError as error:
            raise Missing(error.message) from None
        except (TypeError, ValueError, ArithmeticError, TemplateError) as error:
            raise ValueError(f"`{self.source[:60]}` cannot be worked out: {error}") from None


def _paths(node: nodes.Node) -> list[str]:
    keys, inner = [], node
    while isinstance(inner, nodes.Getattr):
        keys.append(inner.attr)
        inner = inner.node
    if isinstance(inner, nodes.Name):
        return [".".join([inner.name, *reversed(keys)])] * (inner.ctx == "load")
    return [path for child in inner.iter_child_nodes() for path in _paths(child)]


def absent(why: str) -> Any:
    """A value that `is defined` denies, and of which any other use is Missing."""
    return StrictUndefined(why)


compiled = lru_cache(maxsize=4096)(Expression)
