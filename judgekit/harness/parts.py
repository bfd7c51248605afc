"""The parts of a scenario file: tools, policy rules, faults, script turns, contract clauses and budgets."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from judgekit.checks.options import Schema, violation
from judgekit.errors import MissingData, suggest
from judgekit.harness import expressions
from judgekit.utils.yamlfile import FieldError, Section, listed

_TYPES = ("string", "number", "integer", "boolean", "array", "object")


def _computed(value: Any) -> Any:
    return expressions.check(value, ("args", "state", "principal", "now"))


def _condition(value: Any) -> Any:
    if not (isinstance(value, dict | bool) or (isinstance(value, str) and expressions.is_expression(value))):
        raise ValueError("a condition is arguments to match, as in {city: Oslo}, or one ${{ expression }}.")
    return _computed(value)


def schema_problem(schema: dict[str, Any], value: Any) -> str | None:
    """A mock tool has to answer, so a value that cannot be checked is refused."""
    try:
        return violation(schema, value)
    except MissingData as unknown:
        return str(unknown)


def _as_calls(value: Any) -> Any:
    """From `name`, `{name: args}`, or a list of those."""
    calls: list[tuple[str, Any]] = []
    for item in listed(value):
        if isinstance(item, str):
            calls.append((item, None))
        elif isinstance(item, dict):
            calls += item.items()
        else:
            raise ValueError("a call is written {tool_name: {argument: value}}.")
    return calls


def _plain_word(value: Any) -> Any:
    return "_".join(value.lower().replace("-", " ").split()) if isinstance(value, str) else value


Computed = Annotated[Any, AfterValidator(_computed)]
Condition = Annotated[Any, AfterValidator(_condition)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Calls = Annotated[tuple[tuple[str, Any], ...], BeforeValidator(_as_calls)]
OneCall = Annotated[tuple[tuple[str, dict[str, Any] | None]], BeforeValidator(_as_calls)]
FailureKind = Literal["timeout", "rate_limit", "error", "revoked", "cancel", "restart"]
FaultKind = Literal[FailureKind, "empty", "malformed", "oversized", "stale", "duplicate", "injection"]


class ScenarioSection(Section):
    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None or key == "returns"}
        return {} if value is None else value


class ToolResponse(ScenarioSection):
    returns: Computed = "ok"
    error: Computed = None
    sets: Annotated[dict[str, Any], AfterValidator(_computed)] = Field({})
    """New values by dotted path in the state. Null removes one."""


class ToolCase(ToolResponse):
    when: Condition


class Recording(ScenarioSection):
    """One call as it happened, given back once and verbatim."""

    args: Any = Field({})
    returns: Any = None
    error: str | None = None


class Tool(ToolResponse):
    description: str = ""
    params: Schema = Field({}, validate_default=True)
    cases: tuple[ToolCase, ...] = ()
    """The first that applies answers; failing that, the tool's own `returns`."""
    recorded: tuple[Recording, ...] | None = None
    effect: str | None = None
    idempotency_key: str | None = None
    latency: float = Field(0, ge=0, le=3600)

    @field_validator("params", mode="before")
    @classmethod
    def _expand(cls, params: Any) -> Any:
        """A JSON Schema, from one or from the shorthand `{name: type}`."""
        if not isinstance(params, dict):
            return params
        if params.get("type") == "object" or isinstance(params.get("properties"), dict):
            return {"type": "object", "properties": {}} | params
        required = [name for name, kind in params.items() if not (isinstance(kind, str) and kind.endswith("?"))]
        properties = {name: _property(name, kind) for name, kind in params.items()}
        return {"type": "object", "properties": properties, "required": required}

    @model_validator(mode="after")
    def _key_is_a_parameter(self) -> Self:
        if self.idempotency_key and self.idempotency_key not in self.params["properties"]:
            raise FieldError(f"{self.idempotency_key!r} is not one of the params. Add it there.", "idempotency_key")
        return self


def _property(name: str, kind: Any) -> Any:
    if isinstance(kind, dict):
        return kind
    if isinstance(kind, list) and len(kind) == 1:
        return {"type": "array", "items": _property(name, kind[0])}
    word = str(kind).lower().removesuffix("?")
    if word not in _TYPES:
        raise FieldError(f"unknown type {kind!r}. {suggest(word, _TYPES)}", name)
    return {"type": word}


class PolicyRule(ScenarioSection):
    deny: Texts
    when: Condition = True
    reason: str = "the policy does not allow this"


class Fault(ScenarioSection):
    kind: Annotated[FaultKind, BeforeValidator(_plain_word)]
    tool: str | None = None
    model: bool = False
    call: Annotated[tuple[PositiveInt, ...], BeforeValidator(listed)] = ()
    """Which calls, counting from 1. All, if none is given."""
    committed: bool = False
    text: str | None = None
    returns: Any = None
    bytes: int = Field(1_000_000, gt=0, le=expressions.MAX_BYTES)

    @model_validator(mode="after")
    def _has_a_victim(self) -> Self:
        if self.model == (self.tool is not None):
            raise ValueError("a fault needs either `tool: NAME` or `model: true`.")
        if self.model and self.kind not in ("timeout", "rate_limit", "error"):
            raise FieldError("the model's faults are timeout, rate_limit and error.", "kind")
        return self

    def strikes(self, number: int) -> bool:
        return not self.call or number in self.call or (self.kind == "revoked" and number > min(self.call))


class Turn(ScenarioSection):
    """One reply of the scripted model, and what it must have been sent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    sees: Texts = ()
    remembers: Texts = ()
    only_as_data: Texts = ()
    if_sees: str | None = None
    call: Calls = ()
    say: str | None = None
    loop: bool = False

    @model_validator(mode="after")
    def _acts(self) -> Self:
        if self.say is None and not self.call:
            raise ValueError("a turn needs `call` or `say`.")
        return self


class Clause(ScenarioSection):
    """One direct call of the user's own tool, and the promises that it must keep."""

    call: OneCall
    returns: Any = None
    result_schema: Schema | None = Field(None, alias="schema")
    rejected: bool = False
    isolated_from: dict[str, Any] | None = None
    idempotent_on: OneCall | None = None


class Budget(ScenarioSection):
    seconds: PositiveFloat = 120
    tool_calls: NonNegativeInt = 200
    model_calls: NonNegativeInt = 200
    steps: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None
    cost_usd: NonNegativeFloat | None = None
    result_bytes: NonNegativeInt = 100_000_000
    concurrency: PositiveInt | None = None
    repeats: PositiveInt | None = None


class ScenarioPrice(ScenarioSection):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
