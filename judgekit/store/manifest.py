"""The store's records: what a run is of and how it was made, its settings, and what people have been asked."""

import os
from typing import Any, Literal, Self

from msgspec import Struct, field, structs

from judgekit.errors import InputError
from judgekit.metrics.sampling import SAMPLE, version_of
from judgekit.metrics.tally import Tally
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.grade import Scoring
from judgekit.model.usage import Usage
from judgekit.model.verdict import Result
from judgekit.redaction.settings import Privacy
from judgekit.utils.files import FORMAT_VERSION, StrPath, fingerprint

UNTAGGED = "00000000"
"""The id of the sample that format version 2 drew, whose review files do not name it."""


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
    unit: str | None = None
    """What a trace is, where several share a conversation's id. Labels name traces, so they depend on it."""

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


class Taught(Struct):
    """The rulings on one question that `--learn-from` found."""

    runs: list[str]
    rulings: int
    mistakes_before: tuple[int, int] | None = None
    """What the judge got wrong in the sample of the last of those runs, and of how many."""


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


class BareTrial(Struct, array_like=True):
    """A trial that counts in a decision, and is none of the run's traces."""

    task_id: str
    results: dict[str, Result]
    """By criterion, as the checks and the judge gave them."""


class HeldOutTask(Struct, array_like=True):
    """Digests of what is asked, by which another run's task is known to be the same."""

    key: str | None
    given: dict[str, str]


class HeldOut(Struct):
    """All that a run keeps of the tasks that `--holdout` set aside."""

    share: float
    tasks: list[tuple[int, int, int, int]]
    """Trials that passed, failed and are open, and how many tasks had that."""
    asked: dict[str, HeldOutTask] = field(default_factory=dict)
    """By a stand-in for each task's id."""
    trials: list[BareTrial] = field(default_factory=list)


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
    other_usage: Usage = field(default_factory=Usage)
    """What it spent on a simulated user, and on judging held-out trials and replays."""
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
    judged_share: float | None = 1.0
    """What `--sample` gave. None under `--precision`."""
    unreadable_in: dict[str, int] = field(default_factory=dict)
    """How many of the unreadable records each invocation met, by a digest of its sources."""
    labels_before_function: int = 0
    """How many labels the run had when a function with no name last judged it. That may change at every grading."""
    chosen_by_labels: list[str] = field(default_factory=list)
    """The `judged_by` of each judge that labels may have shaped: a user's code, or any under `--labelled-only`."""
    places: list[str] = field(default_factory=list)
    """For each of the sources, which may be masked, a digest that tells it from any other."""
    sides: list[str] = field(default_factory=list)
    """In a run of pairs, what A and B were read from, if both were files."""
    tried: dict[str, Tried] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """The questions that could fail a trace, and that `--checks-only` did not ask."""
    held_out: HeldOut | None = None
    taught: dict[str, Taught] = field(default_factory=dict)
    fixed_suite: bool = False
    """Whether it was played against a baseline, as a fixed suite."""
    earlier_trials: int = 0
    """How many were played by an earlier command, if it was resumed or regraded."""
    replays: list[BareTrial] = field(default_factory=list)
    """Further trials of the tasks that then seemed broken. They were chosen for failing, and so are in no rate."""

    def __post_init__(self) -> None:
        self.places = self.places or [place_of(source) for source in self.sources]


class Unfinished(Struct):
    """The marker of a run's folder, which holds its settings until it has a manifest."""

    format_version: int = FORMAT_VERSION
    settings: RunSettings = RunSettings()


class QueueRow(Struct, frozen=True):
    row: str
    trace_id: str
    criterion: str
    part: str = ""


class Queue(Struct):
    """What people have been asked."""

    run_id: str = ""
    """Drawn once for the folder, so that a browser keeps the answers to two runs apart."""
    rows: list[QueueRow] = field(default_factory=list)
    """Those that were open when it was last drawn."""
    order: list[str] = field(default_factory=list)
    """The traces of its sample, answered or not."""
    sample_id: str = ""
    basis: str = ""
    """A digest of the traces and the questions that it was drawn for."""
    wordings: dict[str, dict[str, Literal["yes", "no"]]] = field(default_factory=dict)
    """By criterion, the fingerprint of each question that it has had, with its `pass_if`."""
    longer_keys: dict[str, str] = field(default_factory=dict)
    """The row keys of format version 1, which did not cover all that a reviewer saw, and what they stand for."""

    def remember_wordings(self, scoring: Scoring) -> None:
        for name, about in scoring.criteria.items():
            if about.kind != "check":
                self.wordings.setdefault(name, {})[about.fingerprint] = about.pass_if


def queue_basis(tally: Tally, scoring: Scoring) -> str:
    asked = sorted((name, about.fingerprint, about.scope) for name, about in scoring.deciding.items())
    return fingerprint(version_of(tally), scoring.context, asked)


class Assessment(Struct):
    """The calibration that the run's facts last came to, kept because a fit is slow to start."""

    labels: int
    """How many the run had. It is out of date once there are more."""
    calibration: Calibration | None
    judges_used: list[int] = field(default_factory=list)
    """See `Fit.used`."""


def place_of(source: StrPath) -> str:
    """The same however a path is spelt, and whatever a URL is signed with."""
    return fingerprint(os.path.realpath(str(source).partition("?")[0]).removeprefix(os.path.realpath(".")))
