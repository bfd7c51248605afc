"""A run's labels: only ever added to, so that no answer is lost."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from judgekit.model.label import Label
from judgekit.utils.files import FORMAT_VERSION

Intake = Literal["new", "corrected", "repeated"]


class KnownFile(Struct):
    """What a label file is recognised by, wherever it or the run has moved to."""

    place: str
    digests: list[str] = field(default_factory=list)
    """Of its answers, each time that they were different."""
    hand_picked: bool = False


class JudgeVersion(Struct):
    """A judge with one question, guidance and prompt. Traces go by their content hashes."""

    told: str
    labelled: list[str] = field(default_factory=list)
    tuned_on: list[str] = field(default_factory=list)


class LabelStore(Struct):
    """labels.json: every answer ever taken in, oldest first, each with its row key and an annotator."""

    format_version: int = FORMAT_VERSION
    history: list[Label] = field(default_factory=list)
    files: dict[str, KnownFile] = field(default_factory=dict)
    judges: dict[str, dict[str, JudgeVersion]] = field(default_factory=dict)
    """By criterion, and by each `judged_by` that it has had while the run had labels, the latest last."""
    traces: int = 0
    """How many the run had when labels last came from outside the queue."""

    def current(self) -> dict[tuple[str, str], Label]:
        """Each person's standing answer, by row and annotator."""
        return {key: label for key, label in self.latest().items() if label.answer != "cleared"}

    def latest(self) -> dict[tuple[str, str], Label]:
        """The same, with the answers that were cleared."""
        latest: dict[tuple[str, str], Label] = {}
        for label in self.history:
            # Signing a file that was read before does not make a second vote.
            signed = () if label.unsigned else (label.file, f"{label.file} (2)")
            for unsigned in (latest.get((label.row, name)) for name in signed):
                if unsigned and (unsigned.answer == label.answer or label.is_edited_in_place):
                    del latest[label.row, unsigned.annotator]
            latest[label.row, label.annotator] = label
        return latest

    def add(self, labels: Iterable[Label]) -> Counter[Intake]:
        """Record what each file has not said before. Reading an old file again thus never undoes a correction."""
        current = self.latest()
        said = {(label.row, label.annotator, label.file): label for label in self.history}
        intake: Counter[Intake] = Counter()
        for label in labels:
            before = said.get((label.row, label.annotator, label.file))
            unsigned = current.get((label.row, label.file)) if label.is_edited_in_place else None
            standing = current.get((label.row, label.annotator), unsigned)
            if before and label.time and label.time <= before.time:
                continue
            if before and before.answer == label.answer and not label.time:
                intake["repeated"] += 1
                if standing is not before or replace(label, line=before.line) == before:
                    continue
            elif standing:
                intake["repeated" if standing.answer == label.answer else "corrected"] += 1
            else:
                intake["new"] += 1
            self.history.append(label)
            current[label.row, label.annotator] = said[label.row, label.annotator, label.file] = label
        return intake
