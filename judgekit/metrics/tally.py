"""All that figures need of a run's grades, as columns. Tallies merge, so no figure has to read the grades again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from math import nan
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct, field

from judgekit.metrics.columns import Codes, Column, Flags, Keys
from judgekit.model.grade import ENDING, Facts, Grade, Independence, Scoring, TraceOutcome
from judgekit.model.verdict import Result, Verdict
from judgekit.redaction.pseudonyms import id_digest

QUANTITIES = ("cost_usd", "wall_time_s", "steps", "tokens")
_MOST_TOOLS = 100
MAX_FIELDS = 40
MAX_VALUES = 50
"""A field with more values than this is no use to slice by."""

Verdicts = Column[Verdict | None]
"""One criterion's, without their words. None where it does not cover the trace's task."""


class Traits(NamedTuple):
    model: str | None = None
    sampled: bool = True
    """False where `--sample` kept it from the questions. The checks can fail such a trace, but never pass it."""
    ending: Literal["fail", "skipped"] | None = None
    gap: str | None = None
    """The first thing in it that was not understood or not recorded."""
    independence: Independence | None = None


class ToolTally(Struct):
    calls: int
    errors: int
    latencies_ms: np.ndarray


class Tally(Struct, dict=True):
    """A row for each trace, with its verdicts as the checks and the judge gave them."""

    keys: np.ndarray
    """Of its id, as `key_of` gives it. Its content and its task have the like."""
    contents: np.ndarray
    tasks: np.ndarray
    traits: Column[Traits]
    verdicts: dict[str, Column[Verdict | None]]
    quantities: dict[str, np.ndarray] = field(default_factory=dict)
    """NaN where one was not recorded."""
    slices: dict[str, Column[tuple[str, ...]] | None] = field(default_factory=dict)
    """By field, the trace's values. None for a field that has too many."""
    tools: dict[str, ToolTally] = field(default_factory=dict)

    @classmethod
    def of(cls, grades: Sequence[Grade], criteria: Iterable[str]) -> "Tally":
        keys = [key_of(grade.id) for grade in grades]
        task_keys = dict(zip((grade.id for grade in grades), keys, strict=True))
        task_keys |= {task: key_of(task) for task in {grade.task_id for grade in grades} - task_keys.keys()}
        traits = Column.of(
            (grade.facts.model, grade.sampled, grade.ending, grade.gaps[0] if grade.gaps else None, grade.independence)
            for grade in grades
        )
        return cls(
            keys=np.array(keys, np.uint64),
            contents=np.array([int(grade.content_hash, 16) for grade in grades], np.uint64),
            tasks=np.array([task_keys[grade.task_id] for grade in grades], np.uint64),
            traits=traits.map(Traits._make),
            verdicts={name: _verdicts(grades, name) for name in criteria},
            quantities={name: _quantity(grades, name) for name in QUANTITIES},
            slices=_slices(grades),
            tools=_tools(grades),
        )

    @classmethod
    def of_verdicts(cls, ids: Sequence[str], tasks: Sequence[str], verdicts: dict[str, Verdicts]) -> "Tally":
        """For verdicts that are of no run."""
        keys, task_keys = (np.array([key_of(name) for name in names], np.uint64) for names in (ids, tasks))
        return cls(keys, keys, task_keys, Column([Traits()], np.zeros(len(ids), np.uint8)), verdicts)

    @classmethod
    def merged(cls, parts: "Sequence[Tally]") -> "Tally":
        first = parts[0]
        return cls(
            keys=np.concatenate([part.keys for part in parts]),
            contents=np.concatenate([part.contents for part in parts]),
            tasks=np.concatenate([part.tasks for part in parts]),
            traits=Column.joined([part.traits for part in parts]),
            verdicts={name: Column.joined([part.verdicts[name] for part in parts]) for name in first.verdicts},
            quantities={name: np.concatenate([part.quantities[name] for part in parts]) for name in first.quantities},
            slices=_merged_slices(parts),
            tools=_merged_tools(parts),
        )

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=lambda array: (array.dtype.str, array.tobytes()))

    @classmethod
    def decode(cls, data: bytes) -> "Tally":
        return msgspec.msgpack.decode(data, type=cls, dec_hook=lambda _, stored: np.frombuffer(stored[1], stored[0]))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def task(self) -> Codes:
        """Each trace's task, numbered from 0 in a way that does not depend on the order of the rows."""
        return np.unique(self.tasks, return_inverse=True)[1]

    @cached_property
    def sampled(self) -> Flags:
        return self.traits.where(lambda traits: traits.sampled)

    @cached_property
    def _by_key(self) -> Codes:
        return np.argsort(self.keys)

    def find(self, keys: Keys) -> Codes:
        """The row of each key, or -1 where the run has no such trace."""
        if not len(self):
            return np.full(len(keys), -1)
        rows = self._by_key[np.searchsorted(self.keys, keys, sorter=self._by_key) % len(self)]
        return np.where(self.keys[rows] == keys, rows, -1)

    def rows_of(self, ids: Iterable[str]) -> dict[str, int]:
        """Those ids that the run has, itself or as a pseudonym."""
        names = list(dict.fromkeys(ids))
        if not names:
            return {}
        rows = self.find(np.array([key_of(name) for name in names], np.uint64)).tolist()
        return {name: row for name, row in zip(names, rows, strict=True) if row >= 0}

    def outcomes(self, scoring: Scoring, results: Mapping[str, Column[Result | None]]) -> Column[TraceOutcome]:
        """What each trace comes to, with these results by criterion."""
        names, ending = [*results, ENDING], self.traits.map(lambda traits: traits.ending)

        def decide(row: tuple[Any, ...]) -> TraceOutcome:
            return scoring.decide({name: result for name, result in zip(names, row, strict=True) if result})

        return Column.zipped([*results.values(), ending]).map(decide)


def key_of(name: str) -> int:
    return int(id_digest(name), 16)


def results_of(verdicts: Verdicts, read: Callable[[Verdict], Result] = lambda v: v.result) -> Column[Result | None]:
    return verdicts.map(lambda verdict: read(verdict) if verdict else None)


def is_for_people(verdict: Verdict | None) -> bool:
    """Whether code has left it to a judge or a person."""
    return verdict is not None and not verdict.is_fact


def groups(facts: Facts) -> list[tuple[str, object]]:
    """Each (field, value) that a trace can be sliced by."""
    pairs = [("model", facts.model), ("stop reason", facts.stop_reason), *(facts.config | facts.metadata).items()]
    pairs += [("tag", tag) for tag in dict.fromkeys(facts.tags)]
    return [pair for pair in pairs if isinstance(pair[1], str | int | float)]


def _verdicts(grades: Sequence[Grade], name: str) -> Verdicts:
    # Most verdicts are a check's. Its status, and why it was skipped, are much quicker to count than a whole record.
    kinds: Column[Any] = Column.of(
        [
            (v.status, v.skipped_for)
            if v and v.source == "check" and v.score is None and v.status != "error" and not v.items
            else v and v.bare()
            for v in (grade.verdicts.get(name) for grade in grades)
        ]
    )
    return kinds.map(lambda kind: Verdict(kind[0], "check", skipped_for=kind[1]) if isinstance(kind, tuple) else kind)


def _quantity(grades: Sequence[Grade], name: str) -> np.ndarray:
    values = (getattr(grade.facts, name) for grade in grades)
    return np.array([nan if value is None else value for value in values], float)


def _slices(grades: Sequence[Grade]) -> dict[str, Column[tuple[str, ...]] | None]:
    by_field: dict[str, dict[int, tuple[str, ...]]] = defaultdict(dict)
    for row, grade in enumerate(grades):
        for name, value in groups(grade.facts):
            own = by_field[name]
            own[row] = (*own.get(row, ()), str(value))
    slices: dict[str, Column[tuple[str, ...]] | None] = dict.fromkeys(list(by_field)[: 10 * MAX_FIELDS])
    for name in list(slices)[: 2 * MAX_FIELDS]:
        slices[name] = _if_few(Column.of(by_field[name].get(row, ()) for row in range(len(grades))))
    return slices


def _if_few(column: Column[tuple[str, ...]]) -> Column[tuple[str, ...]] | None:
    return column if len({value for values in column.values for value in values}) <= MAX_VALUES else None


def _merged_slices(parts: Sequence[Tally]) -> dict[str, Column[tuple[str, ...]] | None]:
    names = list(dict.fromkeys(name for part in parts for name in part.slices))[: 10 * MAX_FIELDS]
    slices: dict[str, Column[tuple[str, ...]] | None] = dict.fromkeys(names)
    usable = 0
    for name in names:
        found = [part.slices.get(name, Column([()], np.zeros(len(part), np.uint8))) for part in parts]
        columns = [column for column in found if column is not None]
        if len(columns) == len(parts) and usable < MAX_FIELDS:
            slices[name] = _if_few(Column.joined(columns))
            usable += slices[name] is not None
    return slices


def _tools(grades: Sequence[Grade]) -> dict[str, ToolTally]:
    uses = defaultdict(list)
    for grade in grades:
        for name, use in grade.facts.tools.items():
            uses[name].append(use)
    return {
        name: ToolTally(
            calls=sum(use.calls for use in own),
            errors=sum(use.errors for use in own),
            latencies_ms=np.array([latency for use in own for latency in use.latencies_ms], float),
        )
        for name, own in uses.items()
    }


def _merged_tools(parts: Sequence[Tally]) -> dict[str, ToolTally]:
    tallies: dict[str, list[ToolTally]] = defaultdict(list)
    for part in parts:
        for name, tally in part.tools.items():
            # Names that carry an id are all different.
            tallies[name if name in tallies or len(tallies) < _MOST_TOOLS else "other tools"].append(tally)
    return {
        name: ToolTally(
            calls=sum(tally.calls for tally in own),
            errors=sum(tally.errors for tally in own),
            latencies_ms=np.concatenate([tally.latencies_ms for tally in own]),
        )
        for name, own in tallies.items()
    }
