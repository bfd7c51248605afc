"""Two traces side by side, and the step at which they first part."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal

from msgspec import Struct

from judgekit.checks.values import difference
from judgekit.errors import InputError, suggest
from judgekit.model.normalized import NormalizedStep, normalized_steps
from judgekit.model.trace import Trace
from judgekit.readers import read_traces
from judgekit.redaction.redaction import Redactor
from judgekit.utils.files import StrPath


class DiffRow(Struct):
    """A step of each trace, or of only one."""

    change: Literal["same", "changed", "only_a", "only_b"]
    step_a: int | None
    step_b: int | None
    a: str | None
    b: str | None
    how: str | None = None

    def in_words(self) -> str:
        return self.how or (f"it adds {self.b}" if self.a is None else f"it lacks {self.a}")


class Diff(Struct):
    a: str
    b: str
    first: DiffRow | None
    """Where they first part. None if they never do."""
    same_calls: bool
    """Whether the same tools were called with the same arguments, in the same order."""
    rows: list[DiffRow]


def pick_trace(source: StrPath | Trace, id: str | None = None, encoding: str | None = None) -> Trace:
    """The one trace in a file or run folder, or the first with this id or task id. Secrets are masked."""
    if isinstance(source, Trace):
        return Redactor().redact(source)
    ids, chosen = [], None
    for trace in read_traces(source, encoding=encoding):
        ids.append(trace.run_id)
        if trace.run_id == id or (chosen is None and id in (None, trace.task.id)):
            chosen = trace
    if chosen is None or (id is None and len(ids) > 1):
        remedy = f"Choose with --id, such as {', '.join(ids[:3])}."
        problem = (
            f"no trace has the id {id!r}. {suggest(id, ids[:1000], remedy)}" if id else f"{len(ids):,} traces. {remedy}"
        )
        raise InputError(f"{source}: {problem}")
    return Redactor().redact(chosen)


def diff_traces(a: Trace, b: Trace) -> Diff:
    """Messages and calls are compared. Events, reasoning, timings and the spelling of JSON are not."""
    rows = list(_align(list(normalized_steps(a)), list(normalized_steps(b))))
    calls_a, calls_b = ([(call.tool.name, call.tool.args) for call in trace.calls] for trace in (a, b))
    return Diff(a.run_id, b.run_id, next((row for row in rows if row.change != "same"), None), calls_a == calls_b, rows)


def _align(a: list[NormalizedStep], b: list[NormalizedStep]) -> Iterator[DiffRow]:
    keys_a, keys_b = ([move.key for move in side] for side in (a, b))
    # The longest common stretch may lie elsewhere, but what opens both traces is where they have not yet parted.
    shared = next((i for i, (x, y) in enumerate(zip_longest(keys_a, keys_b)) if x != y), len(a))
    yield from map(_row, a[:shared], b[:shared])
    a, b = a[shared:], b[shared:]
    for _, start_a, end_a, start_b, end_b in SequenceMatcher(None, keys_a[shared:], keys_b[shared:]).get_opcodes():
        left, right = a[start_a:end_a], b[start_b:end_b]
        yield from map(_row, left, right)
        yield from (DiffRow("only_a", move.step, None, move.shown, None) for move in left[len(right) :])
        yield from (DiffRow("only_b", None, move.step, None, move.shown) for move in right[len(left) :])


def _row(a: NormalizedStep, b: NormalizedStep) -> DiffRow:
    how = difference(a.substance, b.substance) if a.kind == b.kind else f"{b.kind} in place of {a.kind}"
    return DiffRow("changed" if how else "same", a.step, b.step, a.shown, b.shown, how)
