"""What the run remembers of its review queue, and what that makes of each answer."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from judgekit.model.grade import Scoring
from judgekit.runs.strata import Draw
from judgekit.utils.files import FORMAT_VERSION

MOST_MISSING = 0.1
"""The share of a sample that may be lacking because traces were added or changed after it was answered."""
_MOST_GAPS = 0.05
"""Skipped rows for each answered one, in a stretch of the queue that still counts as worked through."""


class Drawn(Struct, frozen=True, omit_defaults=True):
    """A verdict of the sample."""

    id: str
    content_hash: str
    late: bool = False
    """It is new or changed, and took a place ahead of traces that people had already been given."""
    early: bool = False
    """It was asked for as doubtful before the sample grew to take it in."""


class Asked(Struct, frozen=True):
    row: str
    trace_id: str
    criterion: str
    question: str
    answered: bool = False
    part: str = ""


class Design(Struct):
    """queue.json."""

    format_version: int = FORMAT_VERSION
    run_id: str = ""
    """Drawn once for the folder, so that a browser keeps the answers to two runs apart."""
    rows: list[Asked] = field(default_factory=list)
    """The queue as it was last drawn."""
    order: list[str] = field(default_factory=list)
    """The traces of the sample."""
    population: str = ""
    """A digest of all the traces that it was drawn from."""
    sample: dict[str, list[Drawn]] = field(default_factory=dict)
    """By criterion, in order, all that a sample of these traces has asked for: a file may still be out."""
    doubtful: dict[str, dict[str, bool]] = field(default_factory=dict)
    """By criterion, the traces in order of doubt and whether each was asked for. The sample's own stand among them."""
    wordings: dict[str, dict[str, Literal["yes", "no"]]] = field(default_factory=dict)
    """By criterion, the fingerprint of each question that it has had, with its `pass_if`."""
    draws: dict[str, list[Draw]] = field(default_factory=dict)
    """By criterion, oldest first, the queues of format version 1."""
    longer_keys: dict[str, str] = field(default_factory=dict)
    """The row keys of that version, which did not cover all that a reviewer saw, and what they stand for."""

    def remember_wordings(self, scoring: Scoring) -> None:
        for name, about in scoring.criteria.items():
            if about.kind != "check":
                self.wordings.setdefault(name, {})[about.fingerprint] = about.pass_if

    def stratified(self, criterion: str) -> set[str]:
        return {trace_id for draw in self.draws.get(criterion, ()) for trace_id in draw.asked}

    def asked_as_doubtful(self, criterion: str) -> set[str]:
        return {trace_id for trace_id, asked in self.doubtful.get(criterion, {}).items() if asked}

    def take_sample(self, criterion: str, traces: Sequence[tuple[str, str]]) -> None:
        """Remember a criterion's sample, given as ids and content hashes."""
        before = {(drawn.id, drawn.content_hash): drawn for drawn in self.sample.get(criterion, ())}
        last = max((place for place, trace in enumerate(traces) if trace in before), default=-1)
        doubtful = self.asked_as_doubtful(criterion)
        self.sample[criterion] = [
            before.get(trace) or Drawn(*trace, late=place < last, early=trace[0] in doubtful)
            for place, trace in enumerate(traces)
        ]

    def fair_sample(self, criterion: str, answered: Collection[str], picked: Collection[str]) -> list[str]:
        """The answered traces of the sample that may speak for the rest.

        One that was labelled for a reason of its own counts once people have come as far. And the sample ends where
        too much of it is new and unanswered, since the traces that stayed the same may be unlike those that did not.
        """
        fair: list[str] = []
        missing, reached, sound = 0, False, 0
        for drawn in self.sample.get(criterion, ()):
            if not drawn.early and drawn.id not in picked:
                reached = drawn.id in answered
            if drawn.id not in answered:
                missing += drawn.late
            elif reached:
                fair.append(drawn.id)
                if missing <= MOST_MISSING * (missing + len(fair)):
                    sound = len(fair)
        return fair[:sound]

    def skipped(self, criterion: str, fair: Collection[str], answered: Collection[str]) -> int:
        """How many of the sample are unanswered, above the last that counts."""
        ids = [drawn.id for drawn in self.sample.get(criterion, ())]
        last = max((place for place, trace_id in enumerate(ids) if trace_id in fair), default=0)
        return sum(trace_id not in answered for trace_id in ids[:last])

    def settled(self, criterion: str, drawn: Collection[str], labelled: Collection[str]) -> set[str]:
        """The stretch of doubtful verdicts that people have worked through from the top, the `drawn` among them.

        Answers past a gap are left out: someone who marks only the failures that they notice would bias the rate.
        """
        order = list(self.doubtful.get(criterion, ()))
        end = answers = gaps = 0
        for place, trace_id in enumerate(order, 1):
            if trace_id in drawn:
                continue
            if trace_id not in labelled:
                gaps += 1
                continue
            answers += 1
            if gaps <= _MOST_GAPS * answers:
                end = place
        stretch = order if answers and not gaps else order[:end]
        return {trace_id for trace_id in stretch if trace_id in drawn or trace_id in labelled}

    def rename(self, renamed: Callable[[str], str]) -> None:
        self.rows = [replace(row, trace_id=renamed(row.trace_id)) for row in self.rows]
        self.order = list(map(renamed, self.order))
        self.sample = {name: [replace(d, id=renamed(d.id)) for d in own] for name, own in self.sample.items()}
        self.doubtful = {name: {renamed(i): asked for i, asked in own.items()} for name, own in self.doubtful.items()}
        for pool in (pool for draws in self.draws.values() for draw in draws for pool in draw.pools.values()):
            pool.asked, pool.earlier = list(map(renamed, pool.asked)), list(map(renamed, pool.earlier))
