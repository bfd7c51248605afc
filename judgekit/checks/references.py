"""The task's reference, and what a list there means."""

import re
from collections.abc import Sequence
from math import isnan
from typing import Any

from judgekit.checks.doubt import every, some, unanimous
from judgekit.checks.fields import dig, recorded
from judgekit.checks.typography import plain
from judgekit.checks.values import parsed
from judgekit.records.trace import Trace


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
    # A trace does not name its format, so that is told from what each reader leaves in it.
    if _from_tau(trace):
        return every(findings)
    if _from_inspect(trace):
        return some(findings)
    return unanimous([some(findings), every(findings)])


def _from_tau(trace: Trace) -> bool:
    acts = trace.task.expected_tool_calls is not None or "reward_breakdown" in trace.metadata
    return acts and "instruction" in trace.metadata


def _from_inspect(trace: Trace) -> bool:
    """Its tasks are named TASK/SAMPLE, and its runs FILE:SAMPLE:EPOCH."""
    run = re.fullmatch(r"[^:]*:(.+):\d+", trace.run_id)
    named_so = bool(run and trace.task.id.endswith(f"/{run[1]}"))
    return named_so and trace.task.expected_tool_calls is None and trace.task.principal is None


def _blank(value: Any) -> bool:
    if isinstance(value, str):
        return not plain(value)
    return value is None or (isinstance(value, float) and isnan(value))
