"""What a model must know of an agent's tools to write checks on their calls: real names, shapes and values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from judgekit.checks.values import brief, named_leaves, structured
from judgekit.model.trace import ToolCall, Trace
from judgekit.utils.text import one_line

_MOST_TOOLS, _MOST_CALLS, _MOST_VALUES = 40, 200, 8
_CATEGORY = re.compile(r"[^\W\d][^\d@]{0,29}")


def tool_samples(traces: Sequence[Trace]) -> list[dict[str, str]]:
    """For each of the commonest tools: one call that worked, and the values of its fields that take few."""
    calls: dict[str, list[ToolCall]] = defaultdict(list)
    descriptions: dict[str, str] = {}
    for trace in traces:
        descriptions |= trace.config.tool_descriptions or {}
        for _, call in trace.calls:
            calls[call.name].append(call)
    samples = []
    for name in sorted(calls, key=lambda name: (-len(calls[name]), name))[:_MOST_TOOLS]:
        worked = [call for call in calls[name] if not call.error][:_MOST_CALLS] or calls[name][:1]
        shapes = [(structured(call.args), structured(call.result)) for call in worked]
        args, result = max(shapes, key=lambda shape: len({key for key, _ in named_leaves(list(shape), ["*"])}))
        samples.append(
            {
                "name": name,
                "description": one_line(descriptions.get(name, ""), 300),
                "args": brief(_abridged(args), 800),
                "result": brief(_abridged(result), 1500),
                "categories": "; ".join(_categories(shapes)),
            }
        )
    return samples


def _abridged(value: Any) -> Any:
    """A list, or a mapping of ids to records, shows its shape by two of them."""
    if isinstance(value, list):
        return [_abridged(item) for item in value[:2]]
    if isinstance(value, dict):
        most = 2 if all(isinstance(item, dict) and re.search(r"\d", key) for key, item in value.items()) else None
        return {key: _abridged(item) for key, item in list(value.items())[:most]}
    return value


def _categories(shapes: Sequence[tuple[Any, Any]]) -> Iterator[str]:
    seen: dict[str, list[Any]] = defaultdict(list)
    for key, value in named_leaves([list(shape) for shape in shapes], ["*"]):
        seen[key].append(value)
    for key, values in seen.items():
        distinct = set(values)
        repeats = len(distinct) <= min(_MOST_VALUES, len(values) // 2)
        if key and repeats and all(isinstance(value, str) and _CATEGORY.fullmatch(value) for value in distinct):
            yield f"{key}: {', '.join(sorted(distinct))}"
