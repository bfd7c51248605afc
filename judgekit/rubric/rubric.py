"""A rubric: the criteria that a trace is held to."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from judgekit.checks import Check, load_checks
from judgekit.errors import InputError, suggest
from judgekit.model.grade import DIMENSIONS, Scoring
from judgekit.rubric.criterion import Criterion, Text, refuse_judge, vet_criteria
from judgekit.utils import yamlfile
from judgekit.utils.files import StrPath, bundled
from judgekit.utils.yamlfile import FieldError, Section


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
    def load(cls, rubric: "AnyRubric" = "agent", checks: Iterable[StrPath | type[Check]] | None = None) -> "Rubric":
        """A YAML file, what one would hold, or a starter by name. `checks` are your own: files, or Check classes."""
        if isinstance(rubric, Rubric):
            return rubric
        if isinstance(rubric, dict | list):
            return yamlfile.validate(rubric, cls, "rubric", {"checks": load_checks(checks or ())})
        path, starters = Path(rubric), starter_rubrics()
        if str(rubric) in starters:
            return _starter(str(rubric))
        if not path.exists():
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
        refuse_judge(value)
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
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return dict.fromkeys(value, 1.0)
        return {} if value is None else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = {*DIMENSIONS, *self.dimensions}
        vet_criteria(self.criteria, known, "Declare it under `dimensions:`.")
        # A misspelt mark would otherwise declare a new dimension and leave the real one at 1.
        for name in known.difference(DIMENSIONS, (criterion.dimension for criterion in self.criteria)):
            remedy = suggest(name, DIMENSIONS, "Use it or remove it.")
            raise FieldError(f"no criterion is in the dimension {name!r}. {remedy}", "dimensions", name)
        return self


AnyRubric = StrPath | Rubric | dict[str, Any] | list[Any]


@cache
def _starter(name: str) -> Rubric:
    return yamlfile.load(starter_rubrics()[name], Rubric)


def starter_rubrics() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("rubrics").glob("*.yaml"))}
