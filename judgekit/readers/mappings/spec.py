"""What a mapping may say. docs/mappings.md explains each key."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from judgekit.errors import suggest
from judgekit.readers.fields import KNOWN_KEYS
from judgekit.readers.mappings.paths import checked, keys_in
from judgekit.utils.yamlfile import FieldError, Section

FIELDS = (*KNOWN_KEYS, "conversation_id", "metadata", "usage")
AS_A_CHAT = ("messages", "request", "response", "system", "tool_calls")
"""Fields that hold steps in a form that is known."""
WHOLE_FILE = "file"


def _constant(value: Any) -> Any:
    return f"`{str(value).lower()}`" if isinstance(value, bool) else value


Expression = Annotated[str, AfterValidator(checked), BeforeValidator(_constant)]


class Rule(Section):
    when: Expression | None = None
    each: Expression | None = None
    steps: tuple["Rule", ...] = ()
    system: Expression | None = None
    user: Expression | None = None
    reasoning: Expression | None = None
    assistant: Expression | None = None
    messages: Expression | None = None
    event: Expression | None = None
    call: Expression | None = None
    args: Expression | None = None
    result: Expression | None = None
    error: Expression | None = None
    id: Expression | None = None
    attachments: Expression | None = None
    chunk: bool = False
    skip: bool = False
    missing: str | None = None
    agent: Expression | None = None
    timestamp: Expression | None = None
    model: Expression | None = None
    usage: Expression | None = None
    cost_usd: Expression | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.each) != bool(self.steps):
            raise FieldError("`each` names a list, and `steps` has the rules for its entries. Give both.")
        if self.args and not self.call:
            raise FieldError("`args` belong to a call. Add `call`, with the tool's name.", "args")
        if not (self.makes_steps or self.skip or self.missing or self.model or self.usage or self.cost_usd):
            raise FieldError(
                "this rule reads nothing. Add a key such as `user`, `assistant` or `call`, or `skip: true`."
            )
        return self

    @property
    def makes_steps(self) -> bool:
        said = self.system or self.user or self.reasoning or self.assistant or self.messages or self.event
        return bool(said or self.each or self.call or self.result or self.error or self.attachments)

    @property
    def shows_requests(self) -> bool:
        return bool(self.user or self.messages) or any(rule.shows_requests for rule in self.steps)

    @property
    def shows_calls(self) -> bool:
        return bool(self.call or self.messages) or any(rule.shows_calls for rule in self.steps)


class Spans(Section):
    each: Expression | None = None
    children: Expression | None = None
    kind: Expression
    kinds: dict[str, Literal["model", "tool", "retrieval", "agent", "other", "skip"]] = Field(default_factory=dict)
    id: Expression | None = None
    parent: Expression | None = None
    name: Expression | None = None
    start: Expression | None = None
    end: Expression | None = None
    input: Expression | None = None
    output: Expression | None = None
    error: Expression | None = None
    model: Expression | None = None
    usage: Expression | None = None
    cost_usd: Expression | None = None
    tools: Expression | None = None
    call_id: Expression | None = None


class Mapping(Section):
    records: Expression | None = None
    when: Expression | None = None
    group_by: Expression | None = None
    fields: dict[str, Expression] = Field(default_factory=dict)
    steps: tuple[Rule, ...] = ()
    spans: Spans | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for name in self.fields:
            if name not in (*FIELDS, *AS_A_CHAT):
                hint = suggest(name, (*FIELDS, *AS_A_CHAT), "Keep it under `metadata`.")
                raise FieldError(f"there is no field {name!r}. {hint}", "fields", name)
            if name in AS_A_CHAT and (self.steps or self.spans):
                raise FieldError(f"the field {name!r} holds steps too. Read it by a rule in `steps`.", "fields", name)
        if self.steps and self.spans:
            raise FieldError("give `steps` or `spans`, and not both.", "spans")
        if not (self.steps or self.spans or self.fields.keys() & {"output", "messages", "response"}):
            raise FieldError("the mapping names no answer. Give `steps`, `spans`, or `output` under `fields`.")
        return self

    @property
    def shows_requests(self) -> bool:
        in_fields = self.fields.keys() & {"input", "messages", "request"}
        return bool(self.spans or in_fields) or any(rule.shows_requests for rule in self.steps)

    @property
    def time_of_a_line(self) -> str | None:
        return self.fields.get("started_at") or next((rule.timestamp for rule in self.steps if rule.timestamp), None)

    def keys_read(self) -> list[str]:
        """Every key that an expression looks up. Among them are the columns of a table."""
        return list(dict.fromkeys(key for expression in _expressions(self) for key in keys_in(expression)))


def _expressions(section: Section) -> Iterator[str]:
    for name, value in section:
        if isinstance(value, str) and name != "missing":
            yield value
        elif name == "fields":
            yield from value.values()
        elif name in ("steps", "spans") and value:
            for inner in value if name == "steps" else [value]:
                yield from _expressions(inner)
