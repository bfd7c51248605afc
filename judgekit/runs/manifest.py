"""run.json: what a run is of, how it was made, and the settings that it keeps."""

import os
from typing import Any, Self

from msgspec import Struct, field, structs

from judgekit.errors import InputError
from judgekit.model.calibration import Bounds
from judgekit.model.grade import Scoring
from judgekit.model.usage import Usage
from judgekit.redaction.settings import Privacy
from judgekit.utils.files import StrPath, fingerprint

SAMPLE = 50
"""About as many traces as an expert reads in an afternoon."""


class RunSettings(Struct, frozen=True):
    """They are checked when given, and hold for every later command until one changes them."""

    max_error: float | None = None
    max_missed: float | None = None
    """None until the user gives one. A borrowed calibration's own then holds."""
    sample: int = SAMPLE
    audit: float = 0.0
    """The review queue opens with `sample` traces, or this share of the run if that is more."""
    budget: int | None = 100
    """The most traces in the review queue. None is no limit."""
    pass_mark: float | None = None
    """For ratings that are typed into review.csv, which is read again and again."""
    privacy: Privacy = Privacy()

    def __post_init__(self) -> None:
        Bounds.checked(self.max_error, self.max_missed)
        if self.budget is not None and not (isinstance(self.budget, int) and self.budget > 0):
            raise InputError(f"--budget is {self.budget}. Give a whole number of traces above zero.")
        if not 0 <= self.audit <= 1:
            raise InputError(f"--audit is {self.audit:g}. Give a share from 0 to 1, such as 0.2 for 20%.")

    def changed(self, **given: Any) -> Self:
        """None keeps a setting."""
        return type(self)(**structs.asdict(self) | {name: v for name, v in given.items() if v is not None})

    def storable(self) -> Self:
        """Without the patterns that must not be written to disk."""
        return self.changed(privacy=self.privacy.storable())


class Tried(Struct):
    """What a change to the judge, or to what it is told, did on one criterion's labelled traces."""

    labels: int
    agreed_before: int | None
    """None if they had not been judged."""
    agreed: int
    fixed: list[str]
    broke: list[str]


class Provenance(Struct):
    judgekit: str
    python: str
    rubric: str
    rubric_fingerprint: str
    judges: list[str] = field(default_factory=list)
    judge_versions: list[str] = field(default_factory=list)
    """The model names that the replies themselves carried."""
    judge_settings: dict[str, Any] = field(default_factory=dict)
    """What `--judge-param` and `--judge-header` set, where it can change a reply."""
    judge_parameters: dict[str, list[str]] = field(default_factory=dict)
    """By judge, the optional parameters that were sent: those it rejected are left out."""
    prompt_fingerprint: str | None = None


class HeldOut(Struct):
    """All that a run keeps of the tasks that `--holdout` set aside."""

    share: float
    tasks: list[tuple[int, int, int, int]]
    """Trials that passed, failed and are open, and how many tasks had that."""


class Manifest(Struct):
    """run.json."""

    format_version: int
    created_at: str
    scoring: Scoring
    provenance: Provenance
    sources: list[str] = field(default_factory=list)
    context: str | None = None
    """The rubric's background, which a reviewer needs as much as the judge."""
    usage: Usage = field(default_factory=Usage)
    """What the latest invocation spent on judging."""
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)
    """The first unreadable records, each with its file and line."""
    notes: list[str] = field(default_factory=list)
    """Things that a reader of the numbers must know, one sentence each."""
    stopped: str | None = None
    """Why the run is incomplete, if it is: an interruption, a spent budget, a pending batch."""
    settings: RunSettings = RunSettings()
    grading: str = ""
    """Drawn at random each time the run is graded, so only a copy has the same."""
    digest: str = ""
    """Of the criteria and the grades before any label, to tell a rerun from a change."""
    places: list[str] = field(default_factory=list)
    """For each of the sources, which may be masked, a digest that tells it from any other."""
    sides: list[str] = field(default_factory=list)
    """In a run of pairs, what A and B were read from, if both were files."""
    tried: dict[str, Tried] = field(default_factory=dict)
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        self.places = self.places or [place_of(source) for source in self.sources]


def place_of(source: StrPath) -> str:
    """The same however a path is spelt, and whatever a URL is signed with."""
    return fingerprint(os.path.realpath(str(source).partition("?")[0]).removeprefix(os.path.realpath(".")))
