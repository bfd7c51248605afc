"""What a run grades: single traces, or pairs. Here is how the two differ."""

from msgspec import Struct

from judgekit.model.verdict import Result


class Unit(Struct, frozen=True):
    noun: str
    choices: tuple[str, ...]
    """What a person may answer."""
    results: tuple[Result, Result, Result]
    """The two sides of its rate, and the result that takes neither."""
    sides: tuple[str, str]
    """What those two are called: one of each, and then several."""
    plurals: tuple[str, str]
    outcomes: dict[str, str]
    columns: tuple[str, str, str, str, str]
    """The titles over a criterion's counts and rate."""
    rate: str
    missed: str
    ties: tuple[Result, ...] = ()
    """The results that count half in its rate."""
    covered: str = "open verdicts falling either way."
    """What a raw rate's interval covers, besides the sampling of tasks."""
    can_fail: bool = True
    """Whether a fail is a fault, which a report lists and a gate may block on."""
    orders_apart: bool = False
    """Whether agreement with people counts each order as half an answer, as benchmarks of pairs do."""

    def counted(self, result: str | None) -> str | None:
        """A result as its rate counts it."""
        return "tie" if result in self.ties else result

    def mismatch(self, answer: str) -> str | None:
        """What is wrong with a label, if it answers the other kind of question."""
        if answer in self.choices or answer not in (*TRACE.choices, *PAIR.choices):
            return None
        return f"is answered {', '.join(self.choices[:-1])} or {self.choices[-1]}, not {answer}"


TRACE = Unit(
    noun="trace",
    choices=("yes", "no"),
    results=("pass", "fail", "na"),
    sides=("pass", "fail"),
    plurals=("passes", "failures"),
    outcomes={"pass": "pass", "fail": "fail", "review": "to review"},
    columns=("pass", "fail", "n/a", "open", "rate"),
    rate="Pass rate",
    missed="true failures accepted as passes",
)
PAIR = Unit(
    noun="pair",
    choices=("a", "b", "tie"),
    results=("a", "b", "tie"),
    sides=("A", "B"),
    plurals=("A wins", "B wins"),
    outcomes={"a": "A wins", "b": "B wins", "tie": "tied", "review": "open"},
    columns=("A wins", "B wins", "ties", "open", "A's win rate"),
    rate="A's win rate",
    missed="B wins accepted as A's",
    # A winner that changes with the order shown is no winner.
    ties=("tie", "unsure"),
    covered="unanswered pairs falling either way. Ties, and pairs whose winner changed with the order, count half.",
    can_fail=False,
    orders_apart=True,
)


def unit_of(kind: str) -> Unit:
    return PAIR if kind == "pair" else TRACE
