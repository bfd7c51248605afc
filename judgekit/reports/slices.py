"""Pass rates by model, tag, configuration and metadata."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from judgekit.metrics.columns import Column
from judgekit.metrics.rates import Rate, rate, trials_by_task
from judgekit.metrics.tally import results_of
from judgekit.runs.results import Results


class Slice(Struct):
    value: str
    raw: Rate | None
    failed: int


def slices_of(run: Results) -> dict[str, list[Slice]]:
    """The fields that tell traces apart, each with its largest slice first."""
    unit, sampled = run.scoring.unit, run.tally.sampled
    # A pair goes by its overall question, which comes first.
    results = run.outcomes if unit.can_fail else results_of(next(iter(run.verdicts.values())))
    counted = results.map(unit.counted)

    def slices(column: Column[tuple[str, ...]]) -> Iterator[Slice]:
        for value in dict.fromkeys(value for values in column.values for value in values):
            rows = np.flatnonzero(sampled & column.where(lambda values: value in values))  # noqa: B023
            trials = trials_by_task(np.unique(run.tally.task[rows], return_inverse=True)[1], counted.take(rows))
            if trials:
                yield Slice(value, rate(trials), sum(fell.failed * tasks for fell, tasks in trials.items()))

    def size(found: Slice) -> int:
        return found.raw.n if found.raw else 0

    fields = {name: column for name, column in run.tally.slices.items() if column and len(column.values) > 1}
    by_field = {name: sorted(slices(column), key=size, reverse=True) for name, column in fields.items()}
    return {name: own for name, own in by_field.items() if any(size(one) < sampled.sum() for one in own)}
