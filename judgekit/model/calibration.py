"""A calibration as it is stored and printed: plain numbers, applied without numpy or scikit-learn."""

from collections.abc import Sequence
from math import sqrt
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct, field, to_builtins
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.features import Stage, allowed, confidence
from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.run_files import CALIBRATION
from judgekit.model.verdict import WORTH, Answer, Doubt, Result, Verdict, Vote, bare_votes, sides
from judgekit.stats import Estimate
from judgekit.utils.files import FORMAT_VERSION, StrPath, load_json, save_json
from judgekit.utils.notebooks import ShownInNotebooks

Trust = Literal["trust", "distrust", "not_enough_evidence"]
GoodFor = Literal["nothing", "sharpening", "deciding"]

DEFAULT_MAX_ERROR = 0.1
DEFAULT_MAX_MISSED = 0.4
"""Where failures are rare, a judge that passes everything keeps any bound on its error. It cannot keep this one."""


class Bounds(NamedTuple):
    max_error: float
    max_missed: float | None = None

    @classmethod
    def checked(cls, max_error: float | None, max_missed: float | None) -> "Bounds":
        for option, share in (("--max-error", max_error), ("--max-missed", max_missed)):
            if share is not None and not 0 < share < 1:
                raise InputError(f"{option} is {share:g}. Give a share between 0 and 1, such as 0.1 for 10%.")
        return cls(max_error or DEFAULT_MAX_ERROR, max_missed)

    def for_kind(self, kind: str) -> "Bounds":
        """A pair has no failure to miss, so it is held to that bound only on request."""
        return self if self.max_missed or kind == "pair" else Bounds(self.max_error, DEFAULT_MAX_MISSED)

    def strain(self, error: float, missed: float) -> float:
        """The larger of the two rates, each as a share of its bound. It is at most 1 where both bounds are kept."""
        return max(error / self.max_error, missed / self.max_missed if self.max_missed else 0)


class Agreement(Struct, kw_only=True):
    """A judge beside people. Pass (yes, or A) is positive. Counts are raw; rates weigh labels by their selection."""

    n: int = 0
    accuracy: float | None = None
    kappa: float | None = None
    tpr: float | None = None
    """The share of true passes that the judge passed."""
    tnr: float | None = None
    """The share of true failures that the judge failed."""
    intervals: dict[str, Estimate] = field(default_factory=dict)
    """The four figures above by name, with 95% intervals. One that is undefined is absent."""
    tp: int = 0
    fn: int = 0
    fp: int = 0
    tn: int = 0
    """For pairs, the four cells count each order."""
    no_verdict: int = 0
    """Labelled items without an answer. For pairs these are single orders, and count as wrong in accuracy."""
    order_consistency: float | None = None
    """The share with one answer in both orders, of all the items that got a reply in both."""
    accuracy_when_consistent: float | None = None
    first_shown_rate: float | None = None
    """How often the option that was shown first was chosen."""


class Disagreement(Struct):
    id: str
    judge: Result
    people: Result
    confidence: float | None
    reason: str


class Bin(Struct):
    """Labelled verdicts whose chance of passing was put between `low` and `high`."""

    low: float
    high: float
    n: int
    predicted: float
    observed: float


class ConfidenceScores(Struct):
    """How well stated chances of passing match the labels."""

    brier: float
    ece: float
    bins: list[Bin]


class Point(Struct):
    """What one threshold would do."""

    threshold: float
    accepted: float
    """The share of the judge's verdicts that would need no review."""
    error: float
    """Among the accepted, out of fold."""
    error_bound: float
    missed: float
    """The share of true failures that would be accepted as passes."""
    missed_bound: float


class Routing(Struct):
    """Which verdicts are accepted, and which go to a person."""

    stages: list[Stage]
    """In the order of asking. The last has all the votes."""
    judges: list[str]
    """Those shown to be better than chance. Nothing is accepted unless one of them has answered."""
    certified: Point | None = None
    """The threshold that keeps the bounds with 90% assurance, if the labels support one."""
    supportable: Point | None = None
    """Where none is certified: the tightest bound that the labels do support."""
    tradeoff: list[Point] = field(default_factory=list)
    asked: list[float] = field(default_factory=list)
    """By stage, the share of verdicts that get that far under the certified threshold."""


class MoreLabels(Struct):
    """What a larger sample would buy, in 95% margins of a pass rate."""

    traces: int
    margin: float
    margin_then: float
    sampled: int
    unlabelled: int

    @classmethod
    def of(cls, traces: int, margin: float, sampled: int, unlabelled: int) -> Self:
        """The variance of a sample of n out of N goes with 1/n − 1/N, so the margin goes with the root of that."""
        traces, total = min(traces, unlabelled), sampled + unlabelled
        then = margin * sqrt((1 / (sampled + traces) - 1 / total) / (1 / sampled - 1 / total))
        return cls(traces, margin, then, sampled, unlabelled)


class CriterionCalibration(Agreement, kw_only=True):
    """Its own agreement figures are those of the first judge."""

    kind: Literal["check", "question", "pair"] = "question"
    passing: Answer = "yes"
    judged_by: str | None = None
    verdicts: int = 0
    """How many verdicts the criterion has, labelled or not."""
    labels: int = 0
    sampled: int = 0
    """The labels that were drawn at random, say pass or fail, and had no part in tuning the judge."""
    sampled_unasked: int = 0
    """Those of them on which the judge was not asked, or did not reply."""
    sampled_failures: int = 0
    sampled_agreed: int = 0
    passed_over: float = 0.0
    """The share of the sample's rows that the judge passed, and that people skipped or could not decide."""
    tuned: int = 0
    """The labels that the judge was tuned on, which are in none of its figures."""
    good_for: GoodFor | None = None
    """None until the labels can say."""
    advice: str = ""
    """The reason for `good_for`, in a sentence or two."""
    label_worth: float | None = None
    """How many labels with no judge say as much about the rate as one label with it."""
    traces_saved: int = 0
    trust: Trust = "not_enough_evidence"
    """Whether it is shown to recognise three in four of both true passes and true failures, or shown not to."""
    at_worst: dict[str, Estimate] = field(default_factory=dict)
    """`tpr` and `tnr` on the random labels alone, with every row that people passed over counted as a mistake."""
    alpha: float | None = None
    """Krippendorff's alpha among the people: no judge can be expected to do better."""
    judges: dict[str, Agreement] = field(default_factory=dict)
    """Each member of a panel. Empty for a single judge."""
    panel_disagreement: float | None = None
    disagreements: list[Disagreement] = field(default_factory=list)
    """The judge's most confident mistakes."""
    reliability: ConfidenceScores | None = None
    """Of the fitted confidence, out of fold."""
    raw_reliability: ConfidenceScores | None = None
    """Of the probability or confidence that the first judge gave itself."""
    routing: Routing | None = None
    cascade: Routing | None = None
    """The same bounds, certified for asking one vote at a time."""
    raw_rate: float | None = None
    """The first judge's pass rate, over the verdicts that it decided."""
    corrected: Estimate | None = None
    """The share of this graded set that people would pass. The interval covers the choice of labels, not of tasks."""
    corrected_score: Estimate | None = None
    """Under `each`: the mean score that people would give."""
    items_agreed: tuple[int, int] | None = None
    """Under `each`: on how many labelled items the judge agreed with people, and of how many."""
    fitted_on: list[str] = field(default_factory=list)
    """The content hashes of the labelled traces."""
    borrowed: bool = False
    """The routing was fitted on another run, and assumes that the judge errs here as it did there."""
    refuted: bool = False
    """This run's labels contradict that routing. What it doubts stays open, and what it accepts is not certified."""
    notes: list[str] = field(default_factory=list)

    @property
    def mistakes(self) -> tuple[int, int]:
        """On how many traces of the sample the judge did not agree with people, and how many it answered."""
        answered = self.sampled - self.sampled_unasked
        return answered - self.sampled_agreed, answered

    @property
    def certified(self) -> Point | None:
        return self.routing.certified if self.routing and not self.refuted else None

    def shown_rates(self) -> tuple[Estimate, Estimate] | None:
        """Its TPR and TNR, if labels show that it catches failures. Only then may it stand in for people."""
        # Format version 2 kept no `at_worst`, and judged by it for `trust` and for a threshold.
        shown = self.at_worst or (self.intervals if self.trust == "trust" or self.certified else {})
        tpr, tnr = shown.get("tpr"), shown.get("tnr")
        if not (tpr and tnr) or tpr.low + tnr.low <= 1:
            return None
        return (tpr, tnr) if self.certified or tnr.low >= 1 - DEFAULT_MAX_MISSED else None

    def fits(self, criterion: CriterionInfo) -> bool:
        return (self.kind, self.judged_by, self.passing) == (criterion.kind, criterion.judged_by, criterion.passing)

    def route(self, votes: Sequence[Vote], doubts: Sequence[Doubt] = ()) -> tuple[float, bool] | None:
        """The chance of a pass and whether to accept that call; None if the votes are too few to say."""
        if not self.routing or not votes:
            return None
        votes, point = bare_votes(votes), self.routing.certified
        for stage in self.routing.stages:
            if len(votes) < stage.votes:
                break
            last = stage is self.routing.stages[-1]
            seen = votes if last else votes[: stage.votes]
            chance = stage.probability(seen, doubts if last else ())
            sure = confidence(chance, *allowed(seen, self.routing.judges, self.passing))
            accepted = point is not None and sure >= point.threshold
            if accepted or last:
                return chance, accepted
        return None

    def apply(self, verdict: Verdict, routed: tuple[float, bool] | None) -> Verdict:
        """Add its route's probability to an original verdict. Below a certified threshold it becomes `unsure`."""
        if routed is None or verdict.status in ("skipped", "error"):
            return verdict
        chance, accepted = routed
        first, second = sides(self.passing)
        likelier = first if chance >= 0.5 else second
        if accepted and not self.refuted and likelier != verdict.result:
            reason = f"weighing the votes gives a {max(chance, 1 - chance):.0%} chance of {likelier}"
            verdict = verdict.overrule(likelier, self.passing, "judge", reason)
        elif not accepted and self.routing and self.routing.certified and verdict.result in WORTH:
            own = chance if verdict.result == first else 1 - chance
            reason = f"the judge's {verdict.result} is {own:.0%} likely to hold"
            verdict = verdict.overrule("unsure", self.passing, "judge", reason)
        return replace(verdict, probability=round(chance, 4), certified=accepted and not self.refuted)


class Calibration(ShownInNotebooks, Struct, kw_only=True):
    """calibration.json, and the output of `calibrate --json`."""

    format_version: int = FORMAT_VERSION
    max_error: float = DEFAULT_MAX_ERROR
    max_missed: float | None = None
    criteria: dict[str, CriterionCalibration]
    corrected: Estimate | None = None
    """The share of whole traces that would pass if people answered every question."""
    more_labels: MoreLabels | None = None
    notes: list[str] = field(default_factory=list)
    """What the numbers assume, one sentence each."""

    @classmethod
    def load(cls, source: "StrPath | Self") -> Self:
        """Open a saved calibration, or the one in a run folder. A Calibration is returned as it is."""
        if isinstance(source, Calibration):
            return source
        path = Path(source)
        remedy = "Give a file that `judgekit calibrate` wrote."
        return load_json(path / CALIBRATION if path.is_dir() else path, cls, remedy)

    def save(self, path: StrPath) -> None:
        save_json(Path(path), self)

    def printed(self) -> dict[str, Any]:
        """For --json, where `corrected` appears only once labels allow it, as it does in a run's summary."""
        whole: dict[str, Any] = to_builtins(self)
        for record in (whole, *whole["criteria"].values()):
            if record["corrected"] is None:
                del record["corrected"]
            record.pop("fitted_on", None)
        return whole

    def stale(self, scoring: Scoring) -> list[str]:
        """The criteria whose question, guidance, examples, prompt or judges have changed since this was fitted."""
        now = scoring.criteria
        return [name for name, fitted in self.criteria.items() if name in now and not fitted.fits(now[name])]

    def for_run(self, scoring: Scoring) -> Self:
        """Only the criteria that may be applied under `scoring`."""
        usable = scoring.criteria.keys() - self.stale(scoring)
        return replace(self, criteria={name: fitted for name, fitted in self.criteria.items() if name in usable})

    def lent(self) -> Self:
        """For another run to keep, without what quotes or names this one's traces."""
        return replace(self, criteria={name: replace(c, disagreements=[]) for name, c in self.criteria.items()})

    def cascaded(self) -> Self:
        """The calibration for a run that stops asking once `suffices`, wherever that has been certified."""
        staged = {name: replace(c, routing=c.cascade) for name, c in self.criteria.items() if c.cascade}
        return replace(self, criteria=self.criteria | staged)

    def suffices(self, criterion_id: str, votes: Sequence[Vote]) -> bool:
        """Whether these first votes settle the verdict within the bound, so that no more need be asked."""
        routed = self.criteria[criterion_id].route(votes) if criterion_id in self.criteria else None
        return routed is not None and routed[1]
