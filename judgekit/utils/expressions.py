"""The expressions of rubrics and scenarios.

Either may come from a stranger, so one can look things up, compare, filter lists and do arithmetic, and no more.
"""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import lru_cache, partial, reduce, wraps
from typing import Any

import msgspec
from jinja2 import StrictUndefined, TemplateError, Undefined, UndefinedError, meta, nodes
from jinja2.filters import make_attrgetter
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from judgekit.errors import suggest
from judgekit.utils.loose_values import as_flag, as_numbers, compare, in_order
from judgekit.utils.text import as_text

MAX_EXPRESSION = 1000
_TESTS = {
    "eq": "eq == equalto",
    "ne": "ne !=",
    "lt": "lt <",
    "lteq": "le <=",
    "gt": "gt >",
    "gteq": "ge >=",
    "in": "in",
}
_FILTERS = ("default", "first", "last", "length", "list", "lower", "upper")
_LAZY_FILTERS = ("map", "reject", "rejectattr", "select", "selectattr", "unique")


class Missing(Exception):
    """An expression looked up something that is not there."""


def _values_of(items: Any, attribute: str | None) -> list[Any]:
    """That attribute of each item, or with none the items themselves."""
    return list(map(make_attrgetter(_LOOKUPS, attribute), items))


def _sort(items: Any, reverse: bool = False, attribute: str | None = None) -> list[Any]:
    keys = [key.lower() if isinstance(key, str) else key for key in in_order(*_values_of(items, attribute))]
    return [item for _, item in sorted(zip(keys, items, strict=True), key=lambda pair: pair[0], reverse=reverse)]


def _extreme(items: Any, attribute: str | None = None, *, greatest: bool) -> Any:
    return next(iter(_sort(items, greatest, attribute)), absent("the list is empty"))


def _sum(items: Any, attribute: str | None = None, start: Any = 0) -> Any:
    # Adding 0 refuses a list as the start, with which `sum` would join lists without bound.
    return sum(as_numbers(*_values_of(items, attribute)), start + 0)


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
        tests |= {name: partial(compare, how=how) for how, names in _TESTS.items() for name in names.split()}
        self.tests = tests | {"_true": as_flag, "startingwith": lambda text, start: str(text).startswith(start)}
        filters: dict[str, Any] = {name: self.filters[name] for name in _FILTERS}
        filters |= {name: _eager(self.filters[name]) for name in _LAZY_FILTERS}
        self.filters = filters | {
            "abs": lambda number: abs(*as_numbers(number)),
            "round": lambda number, digits=0: round(as_numbers(number)[0], max(0, min(digits, 15))),
            "sum": _sum,
            "sort": _sort,
            "min": partial(_extreme, greatest=False),
            "max": partial(_extreme, greatest=True),
            "hours_until": _hours_until,
            "_compare": compare,
            "_flag": as_flag,
        }

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only data is reachable, never an attribute."""
        try:
            return obj[argument]
        except (LookupError, TypeError):
            return StrictUndefined(f"there is no {as_text(argument)}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        numbers = as_numbers(left, right)
        if not any(isinstance(number, str) for number in numbers):
            left, right = numbers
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
        comparisons: list[nodes.Expr] = [
            nodes.Filter(left, "_compare", [operand.expr, nodes.Const(operand.op)], [], None, None)
            for left, operand in zip(lefts, node.ops, strict=False)
        ]
        return reduce(nodes.And, comparisons)


def _read_flags(tree: nodes.Node) -> None:
    """Rewrite the tree so that, wherever a value is tested for truth, a text such as "false" counts as it reads."""
    tested = {
        nodes.And: ("left", "right"),
        nodes.Or: ("left", "right"),
        nodes.Not: ("node",),
        nodes.CondExpr: ("test",),
    }
    for node in list(tree.find_all(nodes.Expr)):
        for part in tested.get(type(node), ()):
            setattr(node, part, nodes.Filter(getattr(node, part), "_flag", [], [], None, None))
        if isinstance(node, nodes.Filter) and node.name.startswith(("select", "reject")):
            # Given no test, these filters ask for truth too. `selectattr` and `rejectattr` take an attribute first.
            before_test = 1 if node.name.endswith("attr") else 0
            if len(node.args) == before_test:
                node.args.append(nodes.Const("_true"))


class Expression:
    def __init__(self, source: str, decides: bool = False) -> None:
        """Raises ValueError if it is not allowed.

        In one that `decides` a verdict, `and`, `or` and `not` read a text as true or false. In any other they work as
        in Python, so that `name or 'nobody'` picks a text.
        """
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
            if decides:
                _read_flags(tree)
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
        return [".".join([inner.name, *reversed(keys)])] if inner.ctx == "load" else []
    return [path for child in inner.iter_child_nodes() for path in _paths(child)]


def absent(why: str) -> Any:
    """A value that `is defined` denies, and of which any other use is Missing."""
    return StrictUndefined(why)


compiled = lru_cache(maxsize=4096)(Expression)
