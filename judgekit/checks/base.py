"""What a check is, how one is spelt in YAML, and how a user's own are loaded."""

import re
from collections.abc import Iterable, Mapping
from inspect import cleandoc
from typing import Annotated, Any, ClassVar

from pydantic import PlainSerializer, PlainValidator, ValidationError, ValidationInfo, WithJsonSchema
from pydantic_core import to_jsonable_python

from judgekit.errors import InputError, MissingData, suggest
from judgekit.model.trace import Trace
from judgekit.model.verdict import Status, Verdict
from judgekit.utils.files import StrPath
from judgekit.utils.text import as_text, camel_to_snake
from judgekit.utils.usercode import import_file
from judgekit.utils.yamlfile import QUOTE_COMMAS, FieldError, Section

BUILT_IN: dict[str, type["Check"]] = {}


class Check(Section):
    """A deterministic test of a trace. Its fields are its YAML options, and its name is the class's in snake case."""

    yaml_name: ClassVar[str]
    takes_mapping: ClassVar[bool] = False
    """Whether a mapping, like a scalar or a list, is shorthand for the first option."""
    needs_whole_trace: ClassVar[tuple[Status, ...]] = ("pass", "na")
    """The statuses that rest on something not having happened, which a trace with a gap cannot show."""

    def __init_subclass__(cls, name: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.yaml_name = name or camel_to_snake(cls.__name__)
        if cls.__module__.startswith(f"{__package__}.") and "run" in vars(cls):
            BUILT_IN[cls.yaml_name] = cls

    def allows_ending(self, trace: Trace) -> bool:
        """Whether it asks for the run to stop as it did. Any other crash fails the trace."""
        return False

    def only_guards(self) -> bool:
        """Whether an agent can pass it by doing nothing, so that a pass does not show that the task was done."""
        return False

    def run(self, trace: Trace) -> Verdict:
        """Decide. Where the trace lacks what that takes, return `Verdict.unsure` or raise MissingData."""
        raise NotImplementedError("a check needs a `run(self, trace)` method")

    def verdict(self, trace: Trace) -> Verdict:
        """Run the check. Missing data gives `unsure`, and a fault in the check itself `error`."""
        try:
            verdict = self.run(trace)
        except MissingData as missing:
            return Verdict.unsure(str(missing))
        except Exception as error:
            return Verdict("error", "check", f"{self.yaml_name} raised {type(error).__name__}: {error}")
        if not isinstance(verdict, Verdict):
            return Verdict("error", "check", f"{self.yaml_name} returned {verdict!r:.40}. Return Verdict.of(passed).")
        if verdict.status in self.needs_whole_trace and (gap := trace.gap):
            return Verdict.unsure(gap)
        return verdict

    def spelling(self) -> Any:
        """The shortest YAML value that means this check."""
        options = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        if list(options) == self.keys_allowed()[:1] and options:
            (first,) = options.values()
            if not isinstance(first, dict) or self._is_shorthand(first):
                return {self.yaml_name: first}
        return {self.yaml_name: options} if options else self.yaml_name

    def describe(self) -> str:
        """What the check requires: its docstring's first paragraph, with the options filled in or added."""
        text = self.documentation()[0] or self.yaml_name
        others = []
        for name, field in type(self).model_fields.items():
            key, value = field.alias or name, getattr(self, name)
            if f"`{key}`" in text and value is not None:
                text = text.replace(f"`{key}`", _in_words(value))
            elif value != field.default:
                others.append(f"{key}: {_in_words(value)}")
        return f"{text.removesuffix('.')} ({'; '.join(others)})." if others else text

    @classmethod
    def documentation(cls) -> tuple[str, str, str]:
        """The docstring's first paragraph on one line, the rest of its prose, and the YAML after `Example:`."""
        prose, _, example = cleandoc(cls.__doc__ or "").partition("\nExample: ")
        summary, _, details = prose.partition("\n\n")
        return " ".join(summary.split()), details.strip(), example

    @classmethod
    def _is_shorthand(cls, options: Any) -> bool:
        if not isinstance(options, dict):
            return True
        known = cls.keys_allowed()
        return cls.takes_mapping and known[0] not in options and not options.keys() <= set(known)


class Guard(Check):
    """A check that something did not go wrong."""

    def only_guards(self) -> bool:
        return True


def _in_words(value: Any) -> str:
    if isinstance(value, Check):
        return f"[{value.describe()}]"
    if isinstance(value, tuple):
        return ", ".join(map(_in_words, value))
    return f"{value:g}" if isinstance(value, float) else as_text(to_jsonable_python(value, exclude_none=True))


def _parse(spelling: Any, info: ValidationInfo) -> Check:
    if isinstance(spelling, Check):
        return spelling
    if isinstance(spelling, str):
        spelling = {spelling: None}
    known: dict[str, type[Check]] = BUILT_IN | (info.context or {}).get("checks", {})
    if not isinstance(spelling, dict) or not spelling or len(spelling.keys() & known) > 1:
        raise ValueError("a check is one name, or one `name: options`. Put several under `all:` or `any:`.")
    name, *strays = sorted(spelling, key=lambda key: key not in known)
    if name not in known:
        raise FieldError(unknown_check(name, known), name)
    kind, options = known[name], spelling[name]
    for key in strays:
        remedy = QUOTE_COMMAS if spelling[key] is None else f"Options go inside it.{_like(kind)}"
        raise FieldError(f"{key!r} stands beside the check {name}. {remedy}", key)
    if options is None:
        options = {}
    elif not kind.keys_allowed() and options != {}:
        raise FieldError(f"{name} has no options. Write its name alone.", name)
    elif kind._is_shorthand(options):
        options = {kind.keys_allowed()[0]: options}
    try:
        return kind.model_validate(options, context=info.context)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "missing" and len(problem["loc"]) == 1:
                raise FieldError(f"{name} needs the option {problem['loc'][0]!r}.{_like(kind)}", name) from None
        below: list[Any] = [{**problem, "loc": (name, *problem["loc"])} for problem in error.errors()]
        raise ValidationError.from_exception_data(name, below) from None


def unknown_check(name: str, known: Mapping[str, type[Check]]) -> str:
    """Other tools' names are often a word of ours, as `contains` is, or of its description, as `loop_detected` is."""
    word = re.split(r"[ (]", name.lower())[0].replace("-", "_")
    meant = [other for other in known if word == other] or [other for other in known if f"_{word}_" in f"_{other}_"]
    meant = meant or [other for other, kind in known.items() if f"`{word}`:" in (kind.__doc__ or "")]
    if len(meant) == 1:
        return f"unknown check {name!r}. Did you mean {meant[0]!r}?{_like(known[meant[0]])}"
    listing = "`judgekit checks` lists them; add your own with --checks FILE.py."
    return f"unknown check {name!r}. {suggest(name, meant or known, '' if meant else listing)}"


def _like(kind: type[Check]) -> str:
    example = kind.documentation()[2]
    return f" For example: {example}" if example else ""


AnyCheck = Annotated[
    Check,
    PlainValidator(_parse),
    PlainSerializer(lambda check: check.spelling()),
    WithJsonSchema({"x-check": True}),
]
"""The type of a field that holds a check, in any of its YAML spellings."""


def load_checks(sources: Iterable[StrPath | type[Check]]) -> dict[str, type[Check]]:
    """The checks in these files, and these classes, by their YAML names."""
    found: dict[str, type[Check]] = {}
    for source in sources:
        for kind in [source] if isinstance(source, type) else _defined_in(source):
            if (BUILT_IN | found).get(kind.yaml_name, kind) is not kind:
                raise InputError(f"{source}: there is already a check called {kind.yaml_name!r}. Rename the class.")
            found[kind.yaml_name] = kind
    return found


def _defined_in(path: StrPath) -> list[type[Check]]:
    module = import_file(path)
    classes = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Check)]
    own = [kind for kind in classes if kind.__module__ == module.__name__ and kind.run is not Check.run]
    if not own:
        raise InputError(f"{path}: defines no checks. Subclass judgekit.Check and give it a `run(self, trace)` method.")
    return own
