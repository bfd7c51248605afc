"""The task's reference, and what a list there means."""

from collections.abc import Sequence
from math import isnan
from typing import Any

from judgekit.checks.fields import dig, recorded
from judgekit.checks.text.doubt import every, some, unanimous
from judgekit.checks.text.typography import plain
from judgekit.checks.values import parsed
from judgekit.model.trace import Trace


def reference(trace: Trace, field: str | None = None) -> Any:
    """The reference, or its `field` if it is an object. A blank one is missing data."""
    value = trace.task.reference
    read = parsed(value)
    if field and isinstance(read, dict):
        return recorded(dig(read, field), f"{field} in its reference")
    # A table holds a list as text, and "[]" may well be the right answer.
    value = read if isinstance(read, list) and read else value
    return recorded(value if items(value) else None, "reference")


def items(value: Any) -> list[Any]:
    """The items of a list, or a lone value, without blanks."""
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if not _blank(item)]


def satisfied(findings: Sequence[bool | None], trace: Trace) -> bool | None:
    """Whether the reference is met, given a finding for each item. A list may hold alternatives or requirements."""
    readings = {"all": every(findings), "any": some(findings)}
    return readings[trace.task.reference_needs] if trace.task.reference_needs else unanimous(readings.values())


def _blank(value: Any) -> bool:
    if isinstance(value, str):
        return not plain(value)
    return value is None or (isinstance(value, float) and isnan(value))
