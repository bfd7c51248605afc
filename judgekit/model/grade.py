"""A trace's verdicts, and the one rule that turns them into an outcome."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct, field

from judgekit.model.transcript import TracePart
from judgekit.model.units import PAIR, TRACE, Unit, unit_of
from judgekit.model.verdict import OPEN, Answer, Each, Result, Verdict
from judgekit.utils.notebooks import ShownInNotebooks

TraceOutcome = Literal["pass", "fail", "review", "a", "b", "tie"]
"""The last three are of pairs."""
Independence = Literal["different", "same", "unverified"]

ENDING = "(outcome)"
"""What a grade's `ending` goes by, among the ids of criteria."""
NO_CONTENT = "no content was recorded"

_ENDINGS = {
    "fail": Verdict("fail", "check", "the run ended with an error, and records no success"),
    "skipped": Verdict("skipped", "check", "nothing that was checked shows whether the task was done"),
}
_WINNERS: dict[str | None, TraceOutcome] = {"a": "a", "b": "b", "tie": "tie"}

DIMENSIONS = (
    "outcome",
    "tool_choice",
    "arguments",
    "authorization",
    "evidence",
    "safety",
    "recovery",
    "operations",
)


class ToolUse(Struct, array_like=True, omit_defaults=True, gc=False):
    """One trace's calls to one tool."""

    calls: int
    errors: int = 0
    latencies_ms: tuple[float, ...] = ()


class Facts(Struct, omit_defaults=True, gc=False):
    """What reports need to know about a trace, so that they read grades only."""

    model: str | None = None
    config: dict[str, Any] = field(default_factory=dict)
    """The rest of the agent's configuration, flat: harness version, prompt hash, tools, settings."""
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, str | int | float | bool] = field(default_factory=dict)
    """The trace's short scalar metadata, to slice by."""
    started_at: str | None = None
    steps: int | None = None
    tool_calls: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    wall_time_s: float | None = None
    answer_chars: int | None = None
    context_use: float | None = None
    looped: bool | None = None
    denials: int | None = None
    human_intervened: bool | None = None
    stop_reason: str | None = None
    tools: dict[str, ToolUse] = field(default_factory=dict)


class Grade(ShownInNotebooks, Struct, omit_defaults=True, gc=False):
    """A line of grades.jsonl."""

    id: str
    outcome: TraceOutcome
    verdicts: dict[str, Verdict]
    """By criterion id. A criterion that is limited to other tasks is absent."""
    task_id: str
    content_hash: str
    trial: int | None = None
    facts: Facts = field(default_factory=Facts)
    independence: Independence | None = None
    """How the judge's maker relates to the agent's. None where no judge was asked."""
    redacted: tuple[str, ...] = ()
    """The kinds of value that were masked."""
    sampled: bool = True
    """False where `--sample` left this trace to the checks alone."""
    ending: Literal["fail", "skipped"] | None = None
    """`fail` where the run crashed and no criterion looks at that. `skipped` where a criterion of the outcome was left
    out or lacked its data, so that a pass needs another."""
    task_key: str | None = None
    """A digest of what the task asks, to tell it from another with the same id."""
    gaps: tuple[str, ...] = ()
    """What the reader did not understand, or found unrecorded."""
    asked: dict[str, str] = field(default_factory=dict)
    """By criterion, a digest of the question with its variables filled in, if it has any. Likewise by item."""
    given: dict[str, str] = field(default_factory=dict)
    """By field, a digest of the task's other data: what the rubric holds the agent to, and a task table's columns."""

    @property
    def results(self) -> dict[str, Result]:
        """All that the outcome goes by."""
        results = {name: verdict.result for name, verdict in self.verdicts.items()}
        return results | {ENDING: self.ending} if self.ending else results

    def questions(self, scoring: "Scoring") -> list[str]:
        """All that a person is asked about a trace of the sample: whatever decides, and code has not settled."""
        unsettled = (name for name, verdict in self.verdicts.items() if not (verdict.overruled or verdict).is_fact)
        return [name for name in unsettled if name in scoring.deciding]

    @property
    def explained(self) -> dict[str, Verdict]:
        """The verdicts and, where none of them accounts for the outcome, the ending as one more."""
        causes = OPEN if self.outcome == "review" else {"fail"}
        if self.ending and self.ending in causes and not any(v.status in causes for v in self.verdicts.values()):
            return self.verdicts | {ENDING: _ENDINGS[self.ending]}
        return self.verdicts


class CriterionInfo(Struct, frozen=True, omit_defaults=True):
    """What a run remembers of a criterion, so that nothing downstream needs the rubric."""

    kind: Literal["check", "question", "pair"]
    text: str
    """The question as written, or what the check requires, in words."""
    fingerprint: str
    """Of what is asked. A label is bound to it."""
    dimension: str = "outcome"
    critical: bool = False
    weight: float = 1.0
    pass_if: Literal["yes", "no"] = "yes"
    judged_by: str | None = None
    """A fingerprint of the question, guidance, examples, prompt, rulings and judges. A calibration is bound to it."""
    untaught: str | None = None
    """Where the judge was given rulings: what `judged_by` would be without them."""
    guided_by: str = ""
    """A fingerprint of the guidance, the examples and the user's own prompts, if there are any."""
    scope: str = ""
    """A fingerprint of `when`, `tasks`, `each` and a question's check. Rates over different scopes do not compare."""
    by_task: tuple[tuple[str, str], ...] = ()
    """Where each scenario has its own version of a check: the task id and that version's fingerprint."""
    tuned_on: frozenset[str] = frozenset()
    """The content hashes of the traces whose labels shaped the guidance or were rulings. They cannot vouch for it."""
    hide: tuple[TracePart, ...] = ()
    each: Each | None = None
    explains: str | None = None
    """The criterion whose failures it sorts into kinds. It then has no part in any outcome."""
    guards: bool = False
    """Whether it is a check that an agent can pass by doing nothing."""
    code: str = ""
    """A fingerprint of the class, where the check is the user's own."""
    scope_in_tasks: str = ""
    """Where it names its `tasks`: `scope` without them, which stays the same when one is added."""

    @property
    def shows_outcome(self) -> bool:
        """Whether passing it is evidence that the task was done."""
        return self.dimension == "outcome" and not (self.guards or self.explains)

    @property
    def passing(self) -> Answer:
        """The vote that means pass."""
        return "a" if self.kind == "pair" else self.pass_if

    @property
    def judge(self) -> str | None:
        """What two runs must share to be compared. Rulings may differ, since each run's own labels correct its rate."""
        return self.untaught or self.judged_by

    @property
    def told(self) -> str:
        """All that the user tells the judge, and so could fit to labels."""
        return f"{self.fingerprint} {self.guided_by}".strip()

    def as_question(self, filled_in: str | None = None) -> str:
        if self.kind == "check":
            return f"Is this true of the run? {self.text}"
        return filled_in or self.text

    def for_people(self, filled_in: str | None = None) -> str:
        return f"{self.as_question(filled_in)} ({' / '.join(unit_of(self.kind).choices)})"


class Scoring(Struct, frozen=True, dict=True):
    """A run's criteria, and the share of each dimension that must pass."""

    criteria: dict[str, CriterionInfo]
    marks: dict[str, float] = field(default_factory=dict)
    context: str = ""
    """A digest of the rubric's context, or empty if it has none."""

    @cached_property
    def unit(self) -> Unit:
        return next((unit_of(about.kind) for about in self.criteria.values()), TRACE)

    @cached_property
    def deciding(self) -> dict[str, CriterionInfo]:
        """The criteria that stand on their own, which are all but those that explain another."""
        return {name: about for name, about in self.criteria.items() if not about.explains}

    def kinds_of(self, name: str) -> list[str]:
        """The criteria that explain this one."""
        return [other for other, about in self.criteria.items() if about.explains == name]

    def counts(self, name: str) -> bool:
        """Whether failing this criterion can fail a trace."""
        about = self.criteria[name]
        return not about.explains and (about.critical or bool(self.marks.get(about.dimension, 1)))

    def decide(self, results: Mapping[str, Result]) -> TraceOutcome:
        """Fail if that holds however the open verdicts fall, pass likewise, and otherwise review."""
        if self.unit is PAIR:
            # A pair goes by its overall question, which comes first.
            return _WINNERS.get(results.get(next(iter(self.criteria))), "review")
        applicable = [
            (self.criteria[name], status)
            for name, status in results.items()
            if name in self.deciding and status != "na"
        ]
        ending = results.get(ENDING)
        if ending == "fail":
            return "fail"
        outcome = self._weigh(applicable)
        unshown = ending == "skipped" and not any(criterion.shows_outcome for criterion, _ in applicable)
        return "review" if unshown and outcome == "pass" else outcome

    def _weigh(self, applicable: Sequence[tuple[CriterionInfo, Result]]) -> TraceOutcome:
        wanting = [(criterion, status) for criterion, status in applicable if status != "pass"]
        if not wanting:
            # A trace that no criterion applies to has not been shown to be good.
            return "pass" if applicable else "review"
        if self._misses([criterion for criterion, status in wanting if status == "fail"], applicable):
            return "fail"
        return "review" if self._misses([criterion for criterion, _ in wanting], applicable) else "pass"

    def _misses(self, failed: list[CriterionInfo], applicable: Sequence[tuple[CriterionInfo, Result]]) -> bool:
        """Whether these failures fail the trace: one is fatal, or a dimension's passing weight is under its mark."""
        if any(criterion.critical or criterion.dimension not in self.marks for criterion in failed):
            return True
        for dimension in {criterion.dimension for criterion in failed}:
            lost = sum(c.weight for c in failed if c.dimension == dimension)
            total = sum(c.weight for c, _ in applicable if c.dimension == dimension)
            if 1 - lost / total < self.marks[dimension] - 1e-9:
                return True
        return False
