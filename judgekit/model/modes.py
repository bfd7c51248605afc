"""The ways in which a run's traces fail, as `judgekit discover` finds and stores them."""

from typing import Any, Literal

from msgspec import Struct, field

from judgekit.model.usage import Usage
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
