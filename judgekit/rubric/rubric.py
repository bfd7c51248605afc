"""A rubric: the criteria that a trace is held to, each a check or a question."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, StringConstraints, field_validator, model_validator

from judgekit.checks import BUILT_IN, AnyCheck, Check, load_checks
from judgekit.checks.fields import FIELDS, lookup
from judgekit.errors import InputError, suggest
from judgekit.plumbing import yamlfile
from judgekit.plumbing.files import StrPath, bundled, fingerprint
from judgekit.plumbing.yamlfile import Mistake, Names, Section
from judgekit.records.grade import DIMENSIONS, CriterionInfo, Scoring
from judgekit.records.trace import Trace
from judgekit.records.verdict import Question, Verdict

if TYPE_CHECKING:
    from judgekit.plumbing.templates import Template

_JUDGE_KEYS = ("judge", "judges", "judge_model", "model", "provider", "base_url", "api_base", "endpoint", "api_key")
_SINGLE_BRACES = re.compile(rf"(?<!{{){{ *((?:{'|'.join(FIELDS)})(?:\.\w+)*) *}}")


def _yes_or_no(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value.strip().lower() if isinstance(value, str) else value


YesNo = Annotated[Literal["yes", "no"], BeforeValidator(_yes_or_no, Literal["yes", "no"] | bool)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Example(Section):
    """A short case that shows the judge how a question is meant."""

    text: Text
    answer: YesNo


class Criterion(Section):
    """One requirement: a check that code settles, or a yes/no question for the judge."""

    id: Text
    description: Text | None = Field(None, description="What a check requires, in your own words, for reports.")
    dimension: Text = "outcome"
    critical: bool = Field(False, description="Failing this fails the trace, whatever else passes.")
    weight: PositiveFloat = 1.0
    tasks: Names | None = Field(None, description="Apply this to these task ids only.")
    when: AnyCheck | None = Field(None, description="Where this check fails, the criterion does not apply.")
    check: AnyCheck | None = None
    question: Text | None = None
    guidance: Text | None = Field(None, description="For the judge alone, so that changing it loses no label.")
    pass_if: YesNo = "yes"
    examples: tuple[Example, ...] = ()
    tuned_on: str = Field("", description="Written by judgekit tune: the traces whose labels shaped this guidance.")

    @model_validator(mode="before")
    @classmethod
    def _common_mistakes(cls, value: Any) -> Any:
        _refuse_judge(value)
        if isinstance(value, str):
            raise ValueError("a criterion needs a name. Write `id: NAME`, with `question:` or `check:` below it.")
        for key in BUILT_IN.keys() & value if isinstance(value, dict) else ():
            raise Mistake(f"{key!r} is a check. Put it under `check:` or `when:`.", key)
        return value

    @field_validator("question")
    @classmethod
    def _sound_template(cls, question: str | None) -> str | None:
        # Python's spelling, which other tools use, would reach the judge unfilled.
        if unfilled := _SINGLE_BRACES.search(question or ""):
            raise ValueError(f"{unfilled[0]} would not be filled in. Write {{{{ {unfilled[1]} }}}}.")
        try:
            _template(question or "")
        except InputError as error:
            raise ValueError(str(error)) from None
        return question

    @field_validator("guidance")
    @classmethod
    def _plain_text(cls, guidance: str | None) -> str | None:
        if unfilled := _SINGLE_BRACES.search((guidance or "").replace("{{", "{").replace("}}", "}")):
            raise ValueError(f"{unfilled[1]} would not be filled in. Guidance is plain text; use it in the question.")
        return guidance

    @model_validator(mode="after")
    def _check_or_question(self) -> Self:
        if not self.check and not self.question:
            raise ValueError(f"{self.id!r} needs a `check` or a `question`.")
        if self.check and self.question:
            raise Mistake(f"{self.id!r} has a check and a question. Split it, or move the check to `when`.", "question")
        if self.check and self.pass_if == "no":
            raise Mistake("pass_if is for questions. To turn a check around, put it under `not:`.", "pass_if")
        if self.check and self.examples:
            raise Mistake("examples are for questions. Remove them.", "examples")
        if self.check and self.guidance:
            raise Mistake("guidance is for a judge, and a check has none. Use `description`.", "guidance")
        return self

    def applies_to(self, trace: Trace) -> bool:
        """False where the criterion is limited to other tasks. The trace then gets no verdict on it, not even `na`."""
        return self.tasks is None or trace.task.id in self.tasks

    def settle(self, trace: Trace) -> Verdict | None:
        """The verdict, if code can give it; None if the judge must be asked."""
        if self.when:
            condition = self.when.verdict(trace)
            if condition.status == "fail":
                return Verdict("na", "check", condition.reason, skipped_for=condition.skipped_for)
            if condition.status != "pass":
                return condition
        return self.check.verdict(trace) if self.check else None

    def ask(self, trace: Trace) -> str:
        """The question about this trace. Raises MissingData if it uses a value that the trace lacks."""
        template = _template(self.question or "")
        if not template:
            return self.question or ""
        values = {name: lookup(trace, name) for name in template.variables}
        return template.render(**{name: value for name, value in values.items() if value is not None})

    def asking(self, text: str) -> Question:
        """What the judge is given, with the question's text for one trace."""
        examples = tuple((example.text, example.answer) for example in self.examples)
        return Question(text, examples, self.pass_if, self.guidance or "")

    def info(self) -> CriterionInfo:
        limits = self.when and self.when.spelling(), self.tasks and sorted(self.tasks)
        return CriterionInfo(
            kind="check" if self.check else "question",
            text=(self.description or self.check.describe()) if self.check else self.question or "",
            fingerprint=fingerprint(self.check.spelling() if self.check else self.question, self.pass_if),
            dimension=self.dimension,
            critical=self.critical,
            weight=self.weight,
            pass_if=self.pass_if,
            guided_by=fingerprint(self.asking("")) if self.guidance or self.examples else "",
            scope=fingerprint(*limits) if any(limits) else "",
            tuned_on=frozenset(self.tuned_on.split()),
        )


class Rubric(Section):
    """Criteria, the background needed to apply them, and the share of each dimension that must pass."""

    name: Text = "rubric"
    description: Text | None = None
    context: Text | None = Field(None, description="Background for the judge and for reviewers, such as your policy.")
    dimensions: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="The weighted share of each dimension that must pass: 1 if not given, 0 to report only."
    )
    criteria: tuple[Criterion, ...] = Field(min_length=1)

    @classmethod
    def load(cls, rubric: "StrPath | Self" = "agent", checks: Iterable[StrPath | type[Check]] | None = None) -> Self:
        """A YAML file, or a starter rubric by name. `checks` are your own: Python files, or Check classes."""
        if isinstance(rubric, Rubric):
            return rubric
        path, starters = Path(rubric), starter_rubrics()
        if str(rubric) in starters:
            path = starters[str(rubric)]
        elif not path.exists():
            remedy = suggest(str(rubric), starters, f"Give a YAML file, or one of: {', '.join(starters)}.")
            raise InputError(f"{rubric}: no such rubric. {remedy}")
        loaded = yamlfile.load(path, cls, {"checks": load_checks(checks or ())})
        return loaded if "name" in loaded.model_fields_set else loaded.model_copy(update={"name": path.stem})

    def scoring(self) -> Scoring:
        return Scoring({criterion.id: criterion.info() for criterion in self.criteria}, dict(self.dimensions))

    @model_validator(mode="before")
    @classmethod
    def _bare_forms(cls, value: Any) -> Any:
        """A file may be just a list of criteria, or just one."""
        _refuse_judge(value)
        if isinstance(value, list):
            return {"criteria": value}
        if isinstance(value, dict) and "criteria" not in value and value.keys() & {"id", "question", "check"}:
            shared = {key: value[key] for key in ("name", "context", "dimensions") if key in value}
            return shared | {"criteria": [{key: value[key] for key in value if key not in shared}]}
        return value

    @field_validator("criteria", mode="before", json_schema_input_type=list[Criterion] | dict[str, Any])
    @classmethod
    def _by_id(cls, value: Any) -> Any:
        """Criteria may be a mapping, from each id to its question or to the rest of its keys."""
        if not isinstance(value, dict):
            return value
        if "id" in value:
            return [value]
        return [{"id": name} | (rest if isinstance(rest, dict) else {"question": rest}) for name, rest in value.items()]

    @field_validator("dimensions", mode="before", json_schema_input_type=dict[str, float] | list[str])
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        named = isinstance(value, list) and all(isinstance(name, str) for name in value)
        return dict.fromkeys(value, 1.0) if named else {} if value is None else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        seen = set()
        known = {*DIMENSIONS, *self.dimensions}
        for index, criterion in enumerate(self.criteria):
            if criterion.id in seen:
                raise Mistake(f"the id {criterion.id!r} is used twice. Rename one.", "criteria", index, "id")
            seen.add(criterion.id)
            if criterion.dimension not in known:
                remedy = suggest(criterion.dimension, known, "Declare it under `dimensions:`.")
                raise Mistake(f"unknown dimension {criterion.dimension!r}. {remedy}", "criteria", index, "dimension")
        # A misspelt mark would otherwise declare a new dimension and leave the real one at 1.
        for name in known.difference(DIMENSIONS, (criterion.dimension for criterion in self.criteria)):
            remedy = suggest(name, DIMENSIONS, "Use it or remove it.")
            raise Mistake(f"no criterion is in the dimension {name!r}. {remedy}", "dimensions", name)
        return self


def starter_rubrics() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("rubrics").glob("*.yaml"))}


def _refuse_judge(value: Any) -> None:
    for key in _JUDGE_KEYS:
        if isinstance(value, dict) and key in value:
            raise Mistake(
                f"a rubric cannot set {key!r}, or a shared rubric could send your traces and keys anywhere. "
                "Remove it, and use --judge and --base-url.",
                key,
            )


@cache
def _template(question: str) -> "Template | None":
    """None for plain text, which spares importing Jinja."""
    if "{{" not in question and "{%" not in question:
        return None
    from judgekit.plumbing import templates

    return templates.compile(question, "the question", FIELDS)
