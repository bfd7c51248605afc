"""What one criterion says about one trace."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self

from msgspec import Struct, structs

from judgekit.model.parts import TracePart

Status = Literal["pass", "fail", "na", "unsure", "skipped", "error"]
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
]

STATUSES: tuple[Status, ...] = ("pass", "fail", "na", "unsure", "skipped", "error")
OPEN: frozenset[Status] = frozenset({"unsure", "skipped", "error"})
OPPOSITE: dict[Answer, Answer] = {"yes": "no", "no": "yes", "a": "b", "b": "a"}


class Each(NamedTuple):
    """What it takes to pass a criterion that is asked of each item of a list."""

    at_least: float
    ranked: bool = False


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


def answer_meaning(status: Status, passing: Answer) -> str:
    """A status in the words that the question is answered in, since `pass` may mean no."""
    words = {"pass": passing, "fail": OPPOSITE[passing], "na": "tie" if passing == "a" else "n/a"}
    return words.get(status, "unclear")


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
    """For a pair, `pass` means that A won, `fail` that B won and `na` a tie."""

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
    def is_fact(self) -> bool:
        """Whether code settled it, so that it needs no second opinion."""
        return self.source == "check" and self.status not in OPEN

    @property
    def original(self) -> "Verdict":
        """The verdict as the check or judge gave it, free of labels and calibration."""
        if self.overruled:
            return structs.replace(self.overruled, votes=self.votes, items=tuple(one.original for one in self.items))
        return self if self.certified is None else structs.replace(self, probability=None, certified=None)

    def reworded(self, change: Callable[[str], str]) -> "Verdict":
        """With `change` made to all the free text that a check gives, or that an item brings."""
        items = tuple(one.reworded(change) for one in self.items)
        reason, quote, item = (text and change(text) for text in (self.reason, self.quote, self.item))
        return structs.replace(self, reason=reason, quote=quote, item=item, items=items)

    def overrule(self, status: Status, source: Source, reason: str) -> "Verdict":
        """Change the status, keeping the votes and a way back to the original."""
        first = structs.replace(self.original, votes=(), items=())
        return structs.replace(self, status=status, source=source, reason=reason, skipped_for=None, overruled=first)
