"""YAML files that people write, read into pydantic models with errors that name the line."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from judgekit.errors import InputError, suggest
from judgekit.utils.files import StrPath

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 2_000_000
MAX_DEPTH = 50
MAX_EXPANDED = 20_000_000
"""Characters once aliases are written out, each value counting for _VALUE_SIZE more than its own."""
_VALUE_SIZE = 50

QUOTE_COMMAS = "If it is part of a text, quote that text: between { and } a comma ends it."

_SYNTAX_REMEDIES = {
    r"'\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove any Markdown code fence, and quote text that starts with `.",
    "escape": "Put text that holds a backslash in single quotes.",
    "alias": "Quote text that starts with *.",
    "<block mapping start>": "Line up the keys of one item, with plain spaces.",
    "<scalar>": "Quote the whole text if it starts with {{, [ or a quotation mark.",
}
_ANY_SYNTAX_REMEDY = "Quote text that holds ': ' or starts with a sign, and replace no-break spaces with plain ones."
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = ("map", "seq", "str", "null", "bool", "int", "float", "timestamp", "value", "merge")
_NUMBER_SIGN = re.compile(r" #[A-Z]*\d\w*")
_LEADING_ZERO = re.compile(r"0\d+")


def listed(value: Any) -> Any:
    """A lone value as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1), BeforeValidator(listed, str | list[str])
]
"""One name, or a list of them."""


class FieldError(ValueError):
    """Raised by a validator to blame something below the value it was given: `Mistake(message, "criteria", 3)`."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Section(BaseModel):
    """A mapping in a YAML file. It is frozen, and an unknown key is an error with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def keys_allowed(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = cls.keys_allowed()
        for key in value:
            if key not in known:
                # What follows a comma between { and } is read as a key with no value.
                otherwise = QUOTE_COMMAS if value[key] is None else ""
                remedy = suggest(str(key), known, otherwise) if known else "Nothing goes here."
                raise FieldError(f"unknown key {key!r}. {remedy}", key)
        return value


def load(path: StrPath, model: type[M], context: Mapping[str, Any] | None = None) -> M:
    """Read a YAML 1.2 file as `model`. `context` reaches its validators.

    Keys, dates, yes/no and numbers with leading zeros stay text, as does any scalar where the model wants text.
    """
    root = _compose(Path(path))
    while True:
        try:
            return model.model_validate(_Builder(path).build(root), context=context)
        except ValidationError as error:
            # Pydantic also calls a list too short when its only items are faulty.
            real = [problem for problem in error.errors() if not (problem["type"] == "too_short" and problem["input"])]
            real = real or error.errors()
        problems = [(problem, *_locate(root, problem)) for problem in real]
        mistyped = [node for problem, node, _ in problems if problem["type"] == "string_type" and _is_literal(node)]
        if not mistyped:
            lines = dict.fromkeys(f"{path}:{line}: {_explain(problem)}" for problem, _, line in problems)
            raise InputError("\n".join(list(lines)[:5]))
        for node in mistyped:
            node.tag = _TAG + "str"  # so `id: 1.10` is "1.10", as typed


def validate(data: Any, model: type[M], what: str, context: Mapping[str, Any] | None = None) -> M:
    """Like `load`, for data that is in no file. An error names `what` and a path of keys in place of a line."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["type"] != "too_short"] or error.errors()
        lines = (f"{'.'.join(map(str, (what, *_path(problem))))}: {_explain(problem)}" for problem in problems[:5])
        raise InputError("\n".join(lines)) from None


def dumps(data: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    # Lines are never folded: the emitter can fold inside an escape, which changes the text.
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(data, text)
    return text.getvalue()


def _compose(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a YAML file.") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES:,} bytes, the limit for a YAML file. Split it.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.composer.warn_double_anchors = False
    try:
        documents: list[Node] = [node for node in yaml.compose_all(data) if node.value != ""]
    except MaxDepthExceededError as error:
        raise InputError(f"{path}:{error.problem_mark.line + 1}: nested over {MAX_DEPTH} deep. Flatten it.") from None
    except MarkedYAMLError as error:
        remedy = next((text for sign, text in _SYNTAX_REMEDIES.items() if sign in error.problem), _ANY_SYNTAX_REMEDY)
        raise InputError(f"{path}:{error.problem_mark.line + 1}: not valid YAML: {error.problem}. {remedy}") from None
    except (YAMLError, AssertionError) as error:  # ruamel asserts on an unknown %YAML version
        raise InputError(f"{path}: {str(error).splitlines()[0]}. Save it as YAML 1.2, in UTF-8.") from None
    if not documents:
        raise InputError(f"{path}: the file is empty.")
    if len(documents) > 1:
        raise InputError(f"{path}:{_line(documents[1])}: a second YAML document starts here. Keep one to a file.")
    return documents[0]


class _Builder:
    """Turns nodes into plain JSON values. No tag builds an object, and aliases cannot multiply without limit."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        self.size = 0
        self.constructors = YAML(typ="safe", pure=True).constructor

    def build(self, node: Node, depth: int = 0) -> Any:
        self.size += _VALUE_SIZE + len(node.value)
        if self.size > MAX_EXPANDED or depth > MAX_DEPTH:
            raise self.refuse(node, "aliases make this file too large or too deep. Write the values out.")
        if str(node.tag).removeprefix(_TAG) not in _PLAIN_TAGS:
            raise self.refuse(node, f"the tag {str(node.tag)!r} is not allowed. Write a plain value.")
        if isinstance(node, MappingNode):
            return self.mapping(node, depth)
        if isinstance(node, SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        lost = _NUMBER_SIGN.match(node.end_mark.buffer, node.end_mark.pointer)
        if lost and isinstance(node, ScalarNode) and not node.style:
            raise self.refuse(node, f"YAML would drop {lost[0].strip()!r} and the rest as a comment. Quote the text.")
        if node.tag == _TAG + "null":
            return None
        try:
            return self.constructors.construct_object(node) if _is_literal(node) else node.value
        except (ValueError, LookupError):
            return node.value

    def mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, "a key must be plain text. Put quotes around text that starts with {{.")
            if key.value in own:
                raise self.refuse(key, f"the key {key.value!r} appears twice. Remove one, or start a new item with -.")
            self.size += len(key.value)
            value = self.build(child, depth + 1)
            if key.tag != _TAG + "merge":
                own[key.value] = value
                continue
            for base in listed(value):
                if not isinstance(base, dict):
                    raise self.refuse(key, "<< takes a mapping, or a list of mappings.")
                merged = base | merged
        return merged | own

    def refuse(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self.path}:{_line(node)}: {problem}")


def _is_literal(node: Node) -> bool:
    typed = node.tag in (_TAG + "int", _TAG + "float", _TAG + "bool")
    return typed and isinstance(node, ScalarNode) and not _LEADING_ZERO.fullmatch(node.value)


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _path(problem: ErrorDetails) -> Sequence[str | int]:
    return (*problem["loc"], *getattr(problem.get("ctx", {}).get("error"), "path", ()))


def _locate(node: Node, problem: ErrorDetails) -> tuple[Node, int]:
    """The node that a problem is about, and its line. Parts of the path that a shorthand left out are passed over."""
    root, line = node, _line(node)
    for part in _path(problem):
        if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = _line(node)
        elif isinstance(node, MappingNode):
            # A mapping may stand for a list, as when criteria are written by id.
            for index, (key, child) in enumerate(node.value):
                if key.value == part or (index == part and node is not root):
                    node, line = child, _line(key)
    return node, line


def _explain(problem: ErrorDetails) -> str:
    name = next((part for part in reversed(problem["loc"]) if isinstance(part, str)), "the file")
    given = problem["input"]
    match problem["type"]:
        case "value_error":
            return str(problem["ctx"]["error"])
        case "missing":
            return f"{name!r} is missing. Add it."
        case "extra_forbidden":
            return f"unknown key {name!r}. Remove it."
        case "literal_error":
            choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
            return f"{name} cannot be {given!r:.60}. {suggest(str(given), choices)}"
        case "model_type" | "dict_type":
            return f"{name} should be `key: value` pairs, not {given!r:.60}."
        case "tuple_type" | "list_type":
            return f"{name} should be a list, not {given!r:.60}."
        case "too_short" | "string_too_short" if not given:
            return f"{name} is empty. Fill it in."
    if problem["msg"].startswith("Input "):
        return f"{name} {problem['msg'].removeprefix('Input ')}, not {given!r:.60}."
    return f"{name}: {problem['msg']}."
