"""Jinja for questions and prompts, cut down so that a stranger's template can only arrange the values it is given.

Templates have variables, conditions, a few filters and loops one deep. They have no calls, arithmetic, assignments,
macros or includes, which are the ways to reach Python or the disk, or to grow without bound.
"""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, Undefined, UndefinedError, meta, nodes
from jinja2.sandbox import SandboxedEnvironment

from judgekit.errors import InputError, MissingData, suggest
from judgekit.utils.text import as_text

MAX_SOURCE = 20_000
MAX_OUTPUT = 100_000_000
MAX_LOOP = 1_000

_FILTERS = (
    "capitalize",
    "default",
    "first",
    "join",
    "last",
    "length",
    "lower",
    "reverse",
    "tojson",
    "trim",
    "truncate",
    "upper",
)
_TESTS = ("defined", "undefined", "none", "string", "mapping", "number")
_SYNTAX = (
    *(nodes.Output, nodes.TemplateData, nodes.Const, nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Tuple, nodes.List),
    *(nodes.If, nodes.CondExpr, nodes.For, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.Filter, nodes.Test, nodes.Neg),
)


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, Undefined) else as_text(value)


def _items(value: Iterable[Any]) -> list[Any]:
    """What a loop or a join goes over. A text is one item, not its letters."""
    items = [value] if isinstance(value, str) else list(islice(value, MAX_LOOP + 1))
    if len(items) > MAX_LOOP:
        raise TemplateError(f"a list has over {MAX_LOOP:,} items")
    return items


def _join(value: Iterable[Any], separator: str = "") -> str:
    return _gather(piece for item in _items(value) for piece in (separator, _shown(item))).removeprefix(separator)


def _gather(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        size += len(piece)
        if size > MAX_OUTPUT:
            raise TemplateError(f"the result is over {MAX_OUTPUT:,} characters")
    return "".join(kept)


class _Restricted(SandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True)
        self.globals = {}
        self.tests = {name: self.tests[name] for name in _TESTS}
        self.filters |= {"join": _join, "tojson": _shown, "_items": _items}

    def getattr(self, obj: Any, attribute: str) -> Any:
        if not isinstance(obj, dict):
            return super().getattr(obj, attribute)
        # Jinja would give the dict's method for `metadata.items`.
        return self.undefined(name=attribute) if obj.get(attribute) is None else obj[attribute]

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return not callable(value) and super().is_safe_attribute(obj, attr, value)


_SANDBOX = _Restricted()


class Template:
    def __init__(self, tree: nodes.Template, where: str) -> None:
        self.variables = frozenset(meta.find_undeclared_variables(tree))
        self._where = where
        self._template = _SANDBOX.from_string(tree)

    def render(self, **values: Any) -> str:
        """Fill in the values, once and as data. Anything but text is written as JSON."""
        try:
            return _gather(self._template.generate(values))
        except UndefinedError as error:
            raise MissingData(f"{self._where} needs a value that is missing: {error}") from None
        except (TemplateError, TypeError, ValueError, AssertionError) as error:
            raise MissingData(f"{self._where} cannot be filled in: {error}") from None


def compile(text: str, where: str, known_variables: Collection[str]) -> Template:
    """Check a template and make it ready. Raises InputError, starting with `where`, for anything it may not do."""
    if len(text) > MAX_SOURCE:
        raise InputError(f"{where}: a template is limited to {MAX_SOURCE:,} characters. Shorten it.")
    try:
        tree = _SANDBOX.parse(text)
        _restrict(tree)
        template = Template(tree, where)
    except TemplateSyntaxError as error:
        raise InputError(f"{where}, line {error.lineno}: {error.message}") from None
    except (RecursionError, SyntaxError):
        raise InputError(f"{where}: the template is nested too deeply. Simplify it.") from None
    for name in sorted(template.variables.difference(known_variables)):
        raise InputError(f"{where}: unknown variable {name!r}. {suggest(name, known_variables)}")
    return template


def _restrict(tree: nodes.Template) -> None:
    for node in list(tree.find_all(nodes.Node)):
        problem = None
        if not isinstance(node, _SYNTAX):
            problem = f"{type(node).__name__} is not allowed. Templates have variables, filters, if and for."
        elif isinstance(node, nodes.Filter) and node.name not in _FILTERS:
            problem = f"unknown filter {node.name!r}. {suggest(node.name, _FILTERS)}"
        elif isinstance(node, nodes.List | nodes.Tuple) and any(_is_variable(item) for item in node.items):
            problem = "a list in a template holds constants only."
        elif isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
            problem = f"the attribute {node.attr!r} is not allowed."
        elif isinstance(node, nodes.For):
            if node.recursive or node.find(nodes.For) or any(f.name == "join" for f in node.find_all(nodes.Filter)):
                problem = "a loop or a join inside a loop is not allowed."
            node.iter = nodes.Filter(node.iter, "_items", [], [], None, None, lineno=node.lineno, environment=_SANDBOX)
        if problem:
            raise TemplateSyntaxError(problem, node.lineno)


def _is_variable(node: nodes.Node) -> bool:
    return not isinstance(node, nodes.Const) and not (isinstance(node, nodes.Name) and node.ctx == "store")
