"""What taking in labels did, and what its user must be told."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from judgekit.model.grade import TraceOutcome
from judgekit.model.label import Label
from judgekit.model.verdict import Result

_SHOWN = 3
_AFTER_A_TIE = (
    "Settle them in review.csv, or under the annotator `gold`. "
    "Answers with no name in `annotator` go by the name of their file, so two such files are two reviewers."
)
_AFTER_A_REWORDING = (
    "If the question and the context still mean the same, `judgekit review carry RUN` applies them again. "
    "After a change of id, add {}=NEW."
)


class Conflict(Struct):
    """An item that was answered in different ways."""

    status: Result
    """What it counts as: `gold` or the majority, and `unsure` in a tie."""
    labels: list[Label]

    def __str__(self) -> str:
        answers = ", ".join(f"{label.annotator or 'unsigned'}: {label.answer}" for label in self.labels)
        return f"{self.labels[0].id}, {self.labels[0].criterion} counts as {self.status} ({answers})"


class OutcomeChange(Struct):
    id: str
    before: TraceOutcome
    after: TraceOutcome


class Update(Struct):
    """The `--json` of `review import`."""

    new: int = 0
    corrected: int = 0
    """Answers that replace their author's earlier ones."""
    repeated: int = 0
    """Answers that the run already had."""
    problems: list[str] = field(default_factory=list)
    """Why a label was not taken in. It stays in its file."""
    conflicts: list[Conflict] = field(default_factory=list)
    stale: list[Label] = field(default_factory=list)
    """Kept but not applied, because the trace or the question has changed. Those answered afresh are left out."""
    outcomes: list[OutcomeChange] = field(default_factory=list)
    queued: int = 0
    """Rows of review.csv that await an answer."""
    superseded: list[Label] = field(default_factory=list)
    """Answers that do not count, since their author has given another since."""
    reworded: list[str] = field(default_factory=list)
    """The criteria whose stale labels could be carried over."""
    carried: dict[str, int] = field(default_factory=dict)
    """By criterion, the labels that `review carry` gave to a new wording."""

    @property
    def notes(self) -> list[str]:
        """Warnings, in a few lines however much is wrong."""
        ties = [conflict for conflict in self.conflicts if conflict.status == "unsure"]
        outvoted = [conflict for conflict in self.conflicts if conflict.status != "unsure"]
        stale = [f"{label.id}, {label.criterion}" for label in self.stale]
        notes = list(_section("Not taken in", self.problems))
        notes += _section("Conflicts between reviewers that need another answer", ties)
        if ties:
            notes.append(_AFTER_A_TIE)
        notes += _section("Conflicts between reviewers settled by gold or a majority", outvoted)
        notes += _section("Labels kept but not applied, because the trace or question changed or is gone", stale)
        if self.reworded:
            notes.append(_AFTER_A_REWORDING.format(self.reworded[0]))
        older = [f"{label.id}, {label.criterion}: {label.answer} by {label.annotator}" for label in self.superseded]
        notes += _section("Answers that their author has since changed; to go back, answer in review.csv", older)
        return notes


def _section(title: str, items: Sequence[object]) -> Iterator[str]:
    if items:
        cut = f", the first {_SHOWN}" if len(items) > _SHOWN else ""
        yield f"{title} ({len(items):,}{cut}):"
        for item in items[:_SHOWN]:
            yield "  " + "".join(character if character.isprintable() else "�" for character in str(item))
