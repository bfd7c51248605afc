"""A scenario file: the task, its mock tools, what goes wrong, what the model says, and what must hold afterwards."""

import unicodedata
from collections.abc import Iterator
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, PositiveInt, ValidationInfo, field_validator, model_validator

from judgekit.checks import Check
from judgekit.checks.effects import Effects
from judgekit.checks.logic import AllOf, AnyOf
from judgekit.errors import suggest
from judgekit.harness import expressions
from judgekit.harness.parts import (
    Budget,
    Calls,
    Clause,
    Fault,
    PolicyRule,
    ScenarioPrice,
    ScenarioSection,
    Texts,
    Tool,
    Turn,
)
from judgekit.model.grade import DIMENSIONS
from judgekit.model.trace import ExpectedCall
from judgekit.rubric import Criterion
from judgekit.rubric.criterion import vet_criteria
from judgekit.utils.yamlfile import FieldError

C = TypeVar("C", bound=Check)
MAX_TRIALS = 10_000


class Scenario(ScenarioSection):
    id: str = ""
    description: str | None = None
    level: Literal["L1", "L2", "L3"] | None = None
    tags: Texts = ()
    trials: int = Field(1, ge=1, le=MAX_TRIALS)
    draw: dict[str, Any] = Field({})
    """Once loaded, the values that were drawn."""
    input: str = ""
    follow_ups: Texts = ()
    system: str | None = None
    principal: dict[str, Any] = Field({})
    now: datetime = Field("2025-01-15T09:00:00Z", validate_default=True)
    state: dict[str, Any] = Field({})
    tools: dict[str, Tool] = Field({})
    policy: tuple[PolicyRule, ...] = ()
    faults: tuple[Fault, ...] = ()
    budget: Budget = Budget()
    context_window: PositiveInt = 128_000
    price: ScenarioPrice | None = None
    script: tuple[Turn, ...] = ()
    live_from: PositiveInt = 1
    """The turn at which `--model` takes over from the script."""
    expect: Calls | None = None
    contract: tuple[Clause, ...] = ()
    criteria: tuple[Criterion, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _draw(cls, value: Any, info: ValidationInfo) -> Any:
        if not (isinstance(value, dict) and isinstance(value.get("draw"), dict)):
            return value
        try:
            drawn = expressions.draw(value["draw"], f"{(info.context or {}).get('seed', 0)}/{value.get('id')}")
            return expressions.fill_drawn(value, drawn) | {"draw": drawn}
        except ValueError as error:
            raise FieldError(str(error), "draw") from None

    @field_validator("level", mode="before")
    @classmethod
    def _spell_level(cls, level: Any) -> str:
        return "L" + str(level).upper().removeprefix("L")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.input or self.contract):
            raise ValueError("'input' is missing. Add what the user asks, or a `contract`.")
        named = [(fault.tool, "faults", index) for index, fault in enumerate(self.faults) if fault.tool is not None]
        named += [(name, "policy", index) for index, rule in enumerate(self.policy) for name in rule.deny]
        for name, key, index in named:
            if name not in self.tools:
                raise FieldError(f"unknown tool {name!r}. {suggest(name, self.tools, 'Add it to tools.')}", key, index)
        vet_criteria(self.criteria, DIMENSIONS)
        return self

    @model_validator(mode="after")
    def _effects_are_spelt_alike(self) -> Self:
        """A count of zero could never fail for an effect that the tool spells differently."""
        counted = {kind for check in self.checks(Effects) for kind in check.counts}
        strays = counted - {tool.effect for tool in self.tools.values()}
        for name, tool in self.tools.items():
            if tool.effect in counted:
                continue
            spelt = unicodedata.normalize("NFKC", tool.effect or "").lower()
            for stray in get_close_matches(spelt, strays, n=1, cutoff=0.8):
                problem = f"the effect is {tool.effect!r} here, but {stray!r} in the criteria. Spell them alike."
                raise FieldError(problem, "tools", name, "effect")
        return self

    def checks(self, kind: type[C]) -> Iterator[C]:
        """The criteria's checks of one kind, also from under `all` and `any`."""
        checks = [criterion.check for criterion in self.criteria]
        for check in checks:
            if isinstance(check, kind):
                yield check
            elif isinstance(check, AllOf | AnyOf):
                checks += check.checks

    def fault(self, tool: str | None, number: int) -> Fault | None:
        """What goes wrong with this call of a tool, or of the model if `tool` is None."""
        return next((fault for fault in self.faults if fault.tool == tool and fault.strikes(number)), None)

    @cached_property
    def expected_calls(self) -> list[ExpectedCall] | None:
        """`expect`, or else the calls that the script makes whatever happens."""
        calls = self.expect
        if calls is None and self.script and not any(turn.loop for turn in self.script):
            calls = tuple(call for turn in self.script if not turn.if_sees for call in turn.call)
        if calls is None:
            return None
        return [ExpectedCall(name, args if isinstance(args, dict) else None) for name, args in calls]

    @property
    def difficulty(self) -> str:
        """`level`, or else the one that its faults and calls imply."""
        if self.level:
            return self.level
        if self.faults:
            return "L3"
        return "L2" if len(self.expected_calls or ()) > 1 else "L1"
