"""What one criterion says about one trace."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import exp, log
from typing import Literal, NamedTuple, Self, cast

from msgspec import Struct, structs

from judgekit.model.transcript import TracePart

Status = Literal["pass", "fail", "answered", "na", "unsure", "skipped", "error"]
"""The state of a verdict. One that is `answered` has a value that neither passes nor fails, such as a pair's winner."""
Result = Literal["pass", "fail", "a", "b", "tie", "na", "unsure", "skipped", "error"]
"""What a verdict comes to: its status or, where that is `answered`, its value."""
Source = Literal["check", "judge", "human"]
Order = Literal["ab", "ba"]
Answer = Literal["yes", "no", "unclear", "a", "b", "tie"]
Doubt = Literal[
    "orders_differ",
    "judges_differ",
    "unclear",
    "low_confidence",
    "invented_quote",
    "shortened",
    "images_unseen",
    "not_understood",
]
SkipCause = Literal[
    "no_judge",
    "critical_failure",
    "not_sampled",
    "not_labelled",
    "budget",
    "too_long",
    "batch_pending",
    "no_content",
    "no_data",
    "nothing_to_explain",
]

STATUSES: tuple[Status, ...] = ("pass", "fail", "na", "unsure", "skipped", "error")
OPEN: frozenset[Status] = frozenset({"unsure", "skipped", "error"})
OPPOSITE: dict[Answer, Answer] = {"yes": "no", "no": "yes", "a": "b", "b": "a"}
WORTH: dict[str | None, float] = {"pass": 1.0, "fail": 0.0, "a": 1.0, "b": 0.0}
"""A result that takes a side, as its part in a pass rate or in A's win rate."""

_LONGEST_ERROR = 400


class Each(NamedTuple):
    """What it takes to pass a criterion that is asked of each item of a list."""

    at_least: float
    ranked: bool = False


class Ruling(NamedTuple):
    """What people said of another trace, as a judge is shown it."""

    id: str
    """Its run's name, and its trace's id."""
    answer: str
    same_task: bool = False
    question: str = ""
    """As it was filled in for that trace, if it has variables."""
    request: str = ""
    conduct: str = ""
    overruled: str = ""
    """The reason that the judge had given for another answer."""
    reason: str = ""

    @property
    def text(self) -> str:
        return self.question + self.request + self.conduct + self.overruled + self.reason


class Question(NamedTuple):
    """A criterion as it is put to a judge about one trace."""

    text: str
    examples: tuple[tuple[str, str], ...] = ()
    pass_if: Literal["yes", "no"] | None = "yes"
    """None where the question asks outright which of a pair is better."""
    guidance: str = ""
    hide: tuple[TracePart, ...] = ()
    each: Each | None = None
    items: tuple[str, ...] = ()
    """With `each`: the questions that are asked in place of `text`."""
    explains: str | None = None
    rulings: tuple[Ruling, ...] = ()


def answer_meaning(result: str, passing: Answer) -> str:
    """A result in the words that the question is answered in, since `pass` may mean no."""
    if result in OPEN:
        return "unclear"
    return {"pass": passing, "fail": OPPOSITE[passing], "na": "n/a"}.get(result, result)


def sides(passing: Answer) -> tuple[Result, Result]:
    """The two results that a rate is of: the one that it counts, and the other."""
    return ("a", "b") if passing == "a" else ("pass", "fail")


def status_and_value(result: Result, passing: Answer) -> tuple[Status, Answer | None]:
    match result:
        case "a" | "b" | "tie":
            return "answered", result
        case "pass":
            return result, passing
        case "fail":
            return result, OPPOSITE[passing]
        case _:
            return result, None


class Citation(Struct, frozen=True, omit_defaults=True, gc=False):
    step: int | None
    quote: str = ""
    found: bool | None = None
    """Whether the quote is really in the trace."""


class Vote(Struct, frozen=True, omit_defaults=True, gc=False):
    """One judge's reply to one question in one order."""

    judge: str
    order: Order
    """`ab` shows yes (or trace A) first; `ba` is the reverse."""
    answer: Answer | None = None
    """The answer to the question, before `pass_if`. `a` and `b` name traces, not positions. None on error."""
    confidence: float | None = None
    """As the judge stated it, for its own answer."""
    probability: float | None = None
    """The token probability of yes (or a), where the provider offers it."""
    reason: str = ""
    step: int | None = None
    quote: str = ""
    quote_found: bool | None = None
    """None where nothing was quoted."""
    error: str | None = None
    raw: str | None = None
    """The reply as it came, kept only if it could not be read."""
    also: tuple[Citation, ...] = ()
    """What else the answer rests on, such as the rule that the step breaks."""


class Verdict(Struct, frozen=True, omit_defaults=True, gc=False):
    """What stands. A run stores it as the check or judge gave it, and derives the rest from labels."""

    status: Status
    source: Source
    reason: str = ""
    step: int | None = None
    quote: str = ""
    votes: tuple[Vote, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    skipped_for: SkipCause | None = None
    probability: float | None = None
    """The calibrated chance that a person would say pass."""
    certified: bool | None = None
    """Whether a certified error bound covers this verdict. None until a calibration is applied."""
    overruled: "Verdict | None" = None
    """What the check or judge said, where a person or a calibration has changed it."""
    also: tuple[Citation, ...] = ()
    """What else it rests on, besides `step`."""
    score: float | None = None
    """From 0 to 1, where there is more to say than pass or fail: the share of the items that pass, or a rank."""
    items: "tuple[Verdict, ...]" = ()
    """Under `each`, the verdict on every item."""
    item: str = ""
    """For one of those: the item, or its start."""
    value: Answer | None = None
    """The answer to the question, where there is one: yes or no, or a, b or tie."""
    human: Result | None = None
    """What people's labels come to, if there are any. `original` is the check's or the judge's own verdict."""
    rulings: tuple[str, ...] = ()
    """Under `--learn-from`: those that the judge was given, each as its run's name and its trace's id."""

    @classmethod
    def of(cls, passed: bool, reason: str = "", step: int | None = None) -> Self:
        return cls("pass" if passed else "fail", "check", reason, step)

    @classmethod
    def unsure(cls, reason: str, step: int | None = None) -> Self:
        return cls("unsure", "check", reason, step)

    @classmethod
    def na(cls, reason: str = "") -> Self:
        return cls("na", "check", reason)

    @property
    def result(self) -> Result:
        return cast(Result, self.value if self.status == "answered" else self.status)

    @property
    def is_fact(self) -> bool:
        """Whether code settled it, so that it needs no second opinion."""
        return self.source == "check" and self.status not in OPEN

    @property
    def is_opinion(self) -> bool:
        """Whether a judge was asked, and replied."""
        return bool(self.votes) and self.status != "error"

    @property
    def original(self) -> "Verdict":
        """The verdict as the check or judge gave it, free of labels and calibration."""
        if self.overruled:
            return structs.replace(self.overruled, votes=self.votes, items=tuple(one.original for one in self.items))
        if self.certified is None and self.human is None:
            return self
        return structs.replace(self, probability=None, certified=None, human=None)

    def on_items_of(self, other: "Verdict") -> "Verdict":
        """This verdict in place of another, and on each of its items."""
        return structs.replace(self, items=tuple(structs.replace(self, item=one.item) for one in other.items))

    def bare(self) -> "Verdict":
        """All that figures go by. Without their words, the verdicts of a large run are of few kinds."""
        return Verdict(
            self.status,
            self.source,
            self.reason[:_LONGEST_ERROR] if self.status == "error" else "",
            votes=bare_votes(self.votes),
            doubts=self.doubts,
            skipped_for=self.skipped_for,
            probability=self.probability,
            certified=self.certified,
            overruled=self.overruled and self.overruled.bare(),
            score=self.score,
            items=tuple(Verdict(item.status, item.source) for item in self.items),
            value=self.value,
            human=self.human,
        )

    def reworded(self, change: Callable[[str], str]) -> "Verdict":
        """With `change` made to all the free text that a check gives, or that an item brings."""
        items = tuple(one.reworded(change) for one in self.items)
        reason, quote, item = (text and change(text) for text in (self.reason, self.quote, self.item))
        return structs.replace(self, reason=reason, quote=quote, item=item, items=items)

    def overrule(self, result: Result, passing: Answer, source: Source, reason: str) -> "Verdict":
        """Change the result, keeping the votes and a way back to the original."""
        first = structs.replace(self.original, votes=(), items=())
        status, value = status_and_value(result, passing)
        return structs.replace(
            self, status=status, value=value, source=source, reason=reason, skipped_for=None, overruled=first
        )


def bare_votes(votes: Sequence[Vote]) -> tuple[Vote, ...]:
    """Without their words, and with their chances rounded."""
    return tuple(
        Vote(
            vote.judge,
            vote.order,
            vote.answer,
            _rounded(vote.confidence),
            _rounded(vote.probability),
            quote_found=vote.quote_found,
            error=vote.error and "error",
        )
        for vote in votes
    )


@lru_cache(maxsize=4096)
def _rounded(chance: float | None) -> float | None:
    """To a twentieth in log-odds, which keeps 0.99 apart from 0.999 and leaves a few hundred values."""
    if chance is None or not 0 < chance < 1:
        return chance
    log_odds = min(max(log(chance / (1 - chance)), -20), 20)
    return 1 / (1 + exp(-round(log_odds * 20) / 20))
