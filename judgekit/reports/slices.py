"""Pass rates by model, tag, configuration and metadata."""

from collections import defaultdict

from msgspec import Struct

from judgekit.metrics.rates import Rate, rate_by_task
from judgekit.model.grade import Facts, Grade
from judgekit.model.units import Unit

MAX_FIELDS = 40
MAX_VALUES = 50


class Slice(Struct):
    value: str
    raw: Rate | None
    failed: int


def groups(facts: Facts) -> list[tuple[str, object]]:
    """Each (field, value) that the trace has."""
    pairs = [("model", facts.model), ("stop reason", facts.stop_reason), *(facts.config | facts.metadata).items()]
    pairs += [("tag", tag) for tag in dict.fromkeys(facts.tags)]
    return [pair for pair in pairs if isinstance(pair[1], str | int | float)]


class Slicer:
    """Sorts outcomes into slices, giving up on a field once it has too many values to compare."""

    def __init__(self, unit: Unit) -> None:
        self.left_out: set[str] = set()
        self._unit = unit
        self._fields: dict[str, dict[str, list[tuple[str, str]]]] = {}
        self._traces = 0

    def add(self, grade: Grade) -> None:
        if not grade.sampled:
            return
        self._traces += 1
        outcome: str = grade.outcome
        if self._unit.ties:
            # A pair goes by its overall question, which comes first.
            outcome = self._unit.result(next(iter(grade.verdicts.values())).status)
        result = (grade.task_id, outcome)
        for field, value in groups(grade.facts):
            if field not in self._fields:
                if field in self.left_out or len(self._fields) == MAX_FIELDS:
                    self.left_out.add(field)
                    continue
                self._fields[field] = defaultdict(list)
            values = self._fields[field]
            values[str(value)].append(result)
            if len(values) > MAX_VALUES:
                del self._fields[field]
                self.left_out.add(field)

    def slices(self) -> dict[str, list[Slice]]:
        """The fields that tell traces apart, each with its largest slice first."""
        return {
            field: [
                Slice(value, rate_by_task(results), sum(outcome == "fail" for _, outcome in results))
                for value, results in sorted(values.items(), key=lambda item: -len(item[1]))
            ]
            for field, values in self._fields.items()
            if any(len(results) < self._traces for results in values.values())
        }
