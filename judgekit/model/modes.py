"""The ways in which a run's traces fail, as `judgekit discover` finds and stores them."""

from collections.abc import Container
from itertools import chain, count
from typing import Any, Literal

from msgspec import Struct, field

from judgekit.model.usage import Usage
from judgekit.model.verdict import Status
from judgekit.utils.files import FORMAT_VERSION
from judgekit.utils.notebooks import ShownInNotebooks

MOST_EXAMPLES = 5


class Example(Struct):
    id: str
    step: int | None = None
    note: str = ""


class Mode(Struct):
    id: str
    description: str
    source: Literal["people", "judge", "code"]
    traces: list[str]
    """The failures that show it. One may show several modes."""
    of: int
    """The failures in which it was looked for: all, or those with a note."""
    share: float
    examples: list[Example]
    criterion: dict[str, Any]
    """As a rubric would hold it."""
    also_in: int | None = None
    """For code: how many traces show it, and did not fail."""


class Clause(Struct):
    line: int
    text: str
    criteria: list[str] = field(default_factory=list)
    """The ids of those that cover it."""
    left: str | None = "the judge passed over it"
    """Why none does."""


class Drafted(Struct):
    """A criterion for a part of a policy."""

    id: str
    criterion: dict[str, Any]
    """As a rubric would hold it."""
    tried: dict[Status, int] = field(default_factory=dict)
    """Its check's verdicts on the traces."""
    example: str = ""
    """A trace that its check fails, and why."""
    dropped: str | None = None
    """Why a check that was drafted for it was not kept."""


class Coverage(Struct):
    clauses: list[Clause]
    criteria: list[Drafted]
    tried_on: int


class Discovery(ShownInNotebooks, Struct):
    """What `judgekit discover --json` prints, and modes.json."""

    run: str
    failures: int
    modes: list[Mode]
    """The largest first."""
    unexplained: list[str]
    notes: list[str] = field(default_factory=list)
    incomplete: bool = False
    usage: Usage | None = None
    format_version: int = FORMAT_VERSION
    policy: Coverage | None = None
    read: int | None = None
    """On how many traces the judge said whether anything went wrong. None if it was asked about none."""

    @property
    def has_criteria(self) -> bool:
        return bool(self.policy.criteria if self.policy else self.modes)


def unique_id(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return next(one for one in chain([name], numbered) if one not in taken)
