"""The summary of a run. These records are the `--json` of grade, run and report."""

from typing import Literal

from msgspec import Struct, field

from judgekit.metrics.rates import Rate, Reliability, Spread, ToolFigures
from judgekit.model.calibration import GoodFor, MoreLabels, Trust
from judgekit.model.grade import CriterionInfo
from judgekit.model.units import Unit, unit_of
from judgekit.model.usage import Usage
from judgekit.model.verdict import Status
from judgekit.stats import Estimate
from judgekit.store.manifest import Provenance, Taught, Tried
from judgekit.utils.notebooks import ShownInNotebooks


class Failure(Struct):
    id: str
    criterion: str
    step: int | None
    reason: str


class Share(Struct):
    count: int
    of: int


class FailureShare(Struct):
    """Of the judged traces that fail the criterion which a question explains."""

    count: int
    """Those that fail the question too."""
    of: int
    unknown: int
    """Those on which it is open, or was not asked since only a person found the failure."""


class CriterionSummary(Struct, omit_defaults=True):
    passed: int = field(name="pass")
    fail: int
    na: int
    unsure: int
    skipped: int
    error: int
    raw: Rate | None
    """Of the verdicts as they stand, with no allowance for the judge's error. None if it never applied,
    or explains another criterion and so was spared on some traces."""
    about: CriterionInfo
    trust: Trust | Literal["uncalibrated"] | None = None
    """For a judged criterion: whether labels show the judge to recognise both passes and failures."""
    good_for: GoodFor | None = None
    traces_saved: int = 0
    corrected: Estimate | None = None
    score: Rate | None = None
    """The mean over traces of the share of their items that pass, or of a check's measure."""
    corrected_score: Estimate | None = None
    items: dict[Status, int] = field(default_factory=dict)
    """Under `each`: the items of all traces together."""
    values: dict[str, int] = field(default_factory=dict)
    """The verdicts that neither pass nor fail, by their value: for pairs, `a`, `b` and `tie`."""
    of_failures: FailureShare | None = None
    mistakes: tuple[int, int] | None = None
    """On how many traces of the sample the judge did not agree with people, and how many it answered."""

    @property
    def decided(self) -> list[int]:
        """The counts under the first three of its unit's `columns`."""
        return list(self.values.values()) or [self.passed, self.fail, self.na]

    @property
    def open(self) -> dict[str, int]:
        counts = {"unsure": self.unsure, "skipped": self.skipped, "error": self.error}
        return {status: count for status, count in counts.items() if count}

    @property
    def gravity(self) -> tuple[bool, int, int]:
        """Greatest for the criteria that most need a reader's attention."""
        return self.about.critical and self.fail > 0, self.fail, sum(self.open.values())


class Dimension(Struct):
    criteria: list[str]
    mark: float
    """The weighted share of its criteria that a trace must pass."""
    raw: Rate | None
    """The share of traces that meet the mark or, at a mark of 0, pass every criterion. None if not measured."""


class Judging(Struct):
    usage: Usage
    """Of the latest invocation."""
    orders_agree: Share
    """Of the questions that a judge answered in both orders."""
    judges_disagree: Share
    """Of the questions that several judges answered."""
    independence: dict[str, int]
    """Judged traces, by whether the judge's maker is `different`, the `same` or `unverified`."""
    doubts: dict[str, int]
    skipped_for: dict[str, int]


class Holdout(Struct):
    share: float
    tasks: int
    raw: Rate | None


class Summary(ShownInNotebooks, Struct, omit_defaults=True):
    run: str
    traces: int
    tasks: int
    sampled: int
    """The traces that `--sample` sent on to the judge, from which every rate that needs the judge is taken."""
    uncovered: int
    """The traces on which every verdict is `na`."""
    outcomes: dict[str, int]
    raw: Rate | None
    pass_hat_k: dict[str, float | None]
    pass_at_k: dict[str, float | None]
    reliability: list[Reliability]
    criteria: dict[str, CriterionSummary]
    dimensions: dict[str, Dimension]
    failures: list[Failure]
    """A few, the gravest first."""
    errors: dict[str, int]
    """The commonest reasons for the `error` status."""
    operations: dict[str, Spread]
    """The agent's own `cost_usd`, `wall_time_s`, `steps` and `tokens`, where recorded."""
    judging: Judging
    provenance: Provenance
    unreadable: int
    problems: list[str]
    stopped: str | None
    notes: list[str]
    crashed: int = 0
    """The traces that fail because they ended with an error."""
    unshown: int = 0
    """The traces that are open because no criterion of the outcome was asked, or had its data."""
    gaps: dict[str, int] = field(default_factory=dict)
    """Traces by what was not understood, or not recorded, in them."""
    corrected: Estimate | None = None
    sample_left: int = 0
    """The traces of the review queue's sample that await an answer."""
    more_labels: MoreLabels | None = None
    tried: dict[str, Tried] = field(default_factory=dict)
    """By criterion, what the latest change to the judge did on the labelled traces."""
    taught: dict[str, Taught] = field(default_factory=dict)
    """By criterion, the rulings that its judge was given."""
    learn_from: list[str] = field(default_factory=list)
    """Once people have ruled on its questions: the runs to give as `--learn-from` next time."""
    tuned: list[str] = field(default_factory=list)
    """The criteria whose judge was tuned on some of the run's labels."""
    tools: dict[str, ToolFigures] = field(default_factory=dict)
    holdout: Holdout | None = None
    blind_spots: list[str] = field(default_factory=list)
    """What these numbers cannot show, a sentence each."""
    next: str | None = None
    """The command to run next."""

    @property
    def unit(self) -> Unit:
        return unit_of(next(iter(self.criteria.values())).about.kind)

    @property
    def applied(self) -> dict[str, CriterionSummary]:
        """The criteria that applied to some trace, less those that were asked only to explain."""
        return {name: c for name, c in self.criteria.items() if c.raw or (c.open and not c.about.explains)}

    @property
    def idle(self) -> list[str]:
        return [name for name, c in self.criteria.items() if not (c.raw or c.open or c.about.explains)]

    @property
    def unsettled(self) -> bool:
        """Whether only checks have spoken, and leave too much open for a pass rate to say anything."""
        answered = any(
            c.passed + c.fail for c in self.criteria.values() if c.about.kind != "check" and not c.about.explains
        )
        if answered or self.corrected or not self.unit.can_fail:
            return False
        # With no pass at all, one open trace is enough: the rate among the decided could only be zero.
        tolerated = self.traces / 2 if self.outcomes["pass"] else 0
        return self.outcomes["review"] > tolerated

    @property
    def incomplete(self) -> bool:
        return bool(self.unreadable or self.errors or self.stopped)
