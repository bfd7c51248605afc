"""One requirement of a rubric: a check, a question, or a check with a question for where it is unsure."""

import re
from collections.abc import Collection
from functools import cache
from inspect import getsource
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveFloat, StringConstraints, field_validator, model_validator

from judgekit.checks import BUILT_IN, AnyCheck
from judgekit.checks.base import Check
from judgekit.checks.fields import FIELDS, FieldPath, items_in, lookup, recorded
from judgekit.checks.values import brief
from judgekit.errors import InputError, MissingData, suggest
from judgekit.model.grade import CriterionInfo
from judgekit.model.trace import Trace
from judgekit.model.transcript import TracePart
from judgekit.model.verdict import Each, Question, Verdict
from judgekit.utils.files import fingerprint
from judgekit.utils.yamlfile import FieldError, Names, Section, listed

if TYPE_CHECKING:
    from judgekit.utils.templates import Template

MAX_ITEMS = 200
_JUDGE_KEYS = ("judge", "judges", "judge_model", "model", "provider", "base_url", "api_base", "endpoint", "api_key")
_FOR_QUESTIONS = {
    "pass_if": "To turn a check around, put it under `not:`.",
    "guidance": "To say what a check requires, use `description`.",
    **dict.fromkeys(("examples", "hide", "each", "at_least", "ranked", "explains"), "Remove it, or add a `question`."),
}
_SINGLE_BRACES = re.compile(rf"(?<!{{){{ *((?:item|{'|'.join(FIELDS)})(?:\.\w+)*) *}}")
_PART_OF = {
    **dict.fromkeys(("reference", "expected", "reference_claims"), "reference"),
    **dict.fromkeys(("context", "sources"), "context"),
    **dict.fromkeys(("answer", "output", "claims"), "answer"),
    **dict.fromkeys(("tools", "tool_schemas"), "tools"),
    "stop_reason": "ending",
    "system_prompt": "system",
}
"""The part of a trace that each field shows."""


def _yes_or_no(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value.strip().lower() if isinstance(value, str) else value


def _as_trace_parts(value: Any) -> Any:
    named = [_PART_OF.get(name, name) if isinstance(name, str) else name for name in listed(value)]
    for name in named:
        if name not in get_args(TracePart):
            raise ValueError(f"{name!r} cannot be hidden. The parts are {', '.join(get_args(TracePart))}.")
    return sorted(set(named))


def _share(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"(\d+(?:[.,]\d+)?) ?%", value.strip())):
        return float(found[1].replace(",", ".")) / 100
    if isinstance(value, str) or (isinstance(value, int) and value > 0):
        raise ValueError(
            f"{value} could be a count or a share. Write a percentage: 100% for all, 80%, or 0.1% for any."
        )
    return value


YesNo = Annotated[Literal["yes", "no"], BeforeValidator(_yes_or_no, Literal["yes", "no"] | bool)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class FewShotExample(Section):
    """A short case that shows the judge how a question is meant."""

    text: Text
    answer: YesNo


class Criterion(Section):
    """One requirement: a check that code settles, a yes/no question for the judge, or both."""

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
    explains: Text | None = Field(
        None, description="Another criterion. This is asked only where that fails or is in doubt, and fails no trace."
    )
    examples: tuple[FewShotExample, ...] = ()
    hide: Annotated[tuple[TracePart, ...], BeforeValidator(_as_trace_parts, TracePart | list[TracePart])] = Field(
        (), description="Parts of the trace that neither the judge nor reviewers see with this question."
    )
    each: FieldPath | None = Field(None, description="A list. The question is asked of every {{ item }} in it.")
    at_least: Annotated[float, Field(ge=0, le=1), BeforeValidator(_share, str | float)] = Field(
        1.0, description="The share of the items that must pass, such as 80%."
    )
    ranked: bool = Field(False, description="Go by average precision, in which items count more the earlier they are.")
    tuned_on: str = Field("", description="Written by judgekit tune: the traces whose labels shaped this guidance.")

    @model_validator(mode="before")
    @classmethod
    def _common_mistakes(cls, value: Any) -> Any:
        refuse_judge(value)
        if isinstance(value, str):
            raise ValueError("a criterion needs a name. Write `id: NAME`, with `question:` or `check:` below it.")
        if isinstance(value, dict):
            for key in value:
                if key in BUILT_IN:
                    raise FieldError(f"{key!r} is a check. Put it under `check:` or `when:`.", key)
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
        given = [key for key in _FOR_QUESTIONS if getattr(self, key) != type(self).model_fields[key].default]
        if not self.question and given:
            raise FieldError(f"{given[0]} is for questions. {_FOR_QUESTIONS[given[0]]}", given[0])
        if self.explains and self.critical:
            raise FieldError("a question that explains fails no trace. Drop `critical` or `explains`.", "critical")
        for key in ("at_least", "ranked"):
            if key in given and not self.each:
                raise FieldError(f"{key} counts the items of a list. Name one with `each`.", key)
        template = _template(self.question or "")
        variables = template.variables if template else frozenset()
        if self.each and "item" not in variables:
            raise FieldError("with `each`, the question must say which item it is about. Add {{ item }}.", "question")
        if "item" in variables and not self.each:
            raise FieldError("{{ item }} needs a list. Name one with `each`, such as `each: claims`.", "question")
        for name in sorted(variables):
            if _PART_OF.get(name) in self.hide:
                raise FieldError(f"the question shows {{{{ {name} }}}}, which `hide` keeps from it. Drop one.", "hide")
        return self

    def applies_to(self, trace: Trace) -> bool:
        """False where the criterion is limited to other tasks. The trace then gets no verdict on it, not even `na`."""
        return self.tasks is None or trace.task.id in self.tasks

    def settle(self, trace: Trace) -> Verdict | None:
        """The verdict, if code can give it; None if the judge must be asked."""
        verdict = self._settle(trace)
        if not (self.when or self.check) or not trace.possible_errors:
            return verdict
        other = self._settle(trace.with_possible_errors)
        if not verdict or not other:
            return None
        if verdict.status == other.status or {verdict.status, other.status} == {"pass", "na"}:
            return other if other.status == "na" else verdict
        step, tool = trace.possible_errors[0]
        reason = f"{tool.name} returned {brief(tool.result)}, which may or may not be an error"
        return None if self.question else Verdict.unsure(reason, step)

    def _settle(self, trace: Trace) -> Verdict | None:
        if self.when:
            condition = self.when.verdict(trace)
            if condition.status == "fail":
                return Verdict("na", "check", condition.reason, skipped_for=condition.skipped_for)
            if condition.status != "pass":
                return condition
        if self.check:
            verdict = self.check.verdict(trace)
            if verdict.status != "unsure" or not self.question:
                return verdict
        if self.each:
            listing = lookup(trace, self.each)
            if listing is not None and not items_in(listing):
                return Verdict.unsure(trace.gap) if trace.gap else Verdict.na(f"the trace has no {self.each}")
        return None

    def items(self, trace: Trace) -> list[Any]:
        """Raises MissingData if the trace lacks the list, or it is too long."""
        if not self.each:
            return []
        items = items_in(recorded(lookup(trace, self.each), self.each))
        if len(items) > MAX_ITEMS:
            raise MissingData(f"{self.each} has {len(items):,} items, and the limit is {MAX_ITEMS}")
        return items

    def ask(self, trace: Trace) -> Question:
        """The question about this trace. Raises MissingData if it uses a value that the trace lacks."""
        if not (template := _template(self.question or "")):
            return self.template
        found = {name: lookup(trace, name) for name in template.variables - {"item"}}
        values = {name: value for name, value in found.items() if value is not None}
        if self.each:
            return self.template._replace(items=tuple(template.render(**values, item=one) for one in self.items(trace)))
        return self.template._replace(text=template.render(**values))

    @property
    def template(self) -> Question:
        """What the judge is given, before any trace's values are filled in."""
        examples = tuple((example.text, example.answer) for example in self.examples)
        each = Each(self.at_least, self.ranked) if self.each else None
        return Question(
            self.question or "", examples, self.pass_if, self.guidance or "", self.hide, each, explains=self.explains
        )

    def without_question(self) -> Self:
        blank = {key: type(self).model_fields[key].default for key in ("question", *_FOR_QUESTIONS)}
        return self.model_copy(update=blank)

    def info(self) -> CriterionInfo:
        asked = self.template
        check = self.check.spelling() if self.check else None
        when = self.when.spelling() if self.when else None
        # Runs store the fingerprints of `limits` and `told`, so their shapes must not change.
        limits: tuple[object, ...] = (when, sorted(self.tasks) if self.tasks else self.tasks)
        if self.question and (check or self.each):
            limits += check, self.each, asked.each
        told = ("", asked.examples, asked.pass_if, asked.guidance, *self.hide)
        return CriterionInfo(
            kind="question" if self.question else "check",
            text=self.question or self.description or (self.check.describe() if self.check else ""),
            fingerprint=fingerprint(self.question or check, self.pass_if),
            dimension=self.dimension,
            critical=self.critical,
            weight=self.weight,
            pass_if=self.pass_if,
            guided_by=fingerprint(told) if self.guidance or self.examples or self.hide else "",
            scope=fingerprint(*limits) if any(limits) else "",
            tuned_on=frozenset(self.tuned_on.split()),
            hide=self.hide,
            each=asked.each,
            explains=self.explains,
            guards=bool(self.check and not self.question and self.check.only_guards()),
            code=_own_code(self.check),
            scope_in_tasks=fingerprint(when, *limits[2:]) if self.tasks else "",
        )


def _own_code(check: Check | None) -> str:
    """It can show that a user's check was edited, though not that it is unchanged."""
    if check is None or type(check).__module__.startswith("judgekit."):
        return ""
    try:
        return fingerprint(getsource(type(check)).split())
    except (OSError, TypeError):
        # As for a class that was typed at a prompt.
        return ""


def vet_criteria(criteria: Collection[Criterion], dimensions: Collection[str], remedy: str = "") -> None:
    """Refuse an id that is used twice, and an `explains` or a dimension that names nothing.

    `remedy` is for a dimension that resembles no known one.
    """
    seen, deciding = set(), [criterion.id for criterion in criteria if not criterion.explains]
    for index, criterion in enumerate(criteria):
        if criterion.id in seen:
            raise FieldError(f"the id {criterion.id!r} is used twice. Rename one.", "criteria", index, "id")
        seen.add(criterion.id)
        if criterion.explains and criterion.explains not in deciding:
            hint = suggest(criterion.explains, deciding, "Add it, or remove `explains`.")
            problem = f"{criterion.explains!r} is not a criterion that decides. {hint}"
            raise FieldError(problem, "criteria", index, "explains")
        if criterion.dimension not in dimensions:
            hint = suggest(criterion.dimension, dimensions, remedy)
            raise FieldError(f"unknown dimension {criterion.dimension!r}. {hint}", "criteria", index, "dimension")


def refuse_judge(value: Any) -> None:
    for key in _JUDGE_KEYS:
        if isinstance(value, dict) and key in value:
            raise FieldError(
                f"a rubric cannot set {key!r}, or a shared rubric could send your traces and keys anywhere. "
                "Remove it, and use --judge and --base-url.",
                key,
            )


@cache
def _template(question: str) -> "Template | None":
    """None for plain text, which spares importing Jinja."""
    if "{{" not in question and "{%" not in question:
        return None
    from judgekit.utils import templates

    return templates.compile(question, "the question", (*FIELDS, "item"))
