"""The calls of a subagent that stand only in the result of the tool behind which it ran."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.trace import Step, Trace, as_call, call_key
from judgekit.readers.accounting import note_not_understood
from judgekit.readers.messages import is_message, read_messages
from judgekit.readers.shapes import is_of_the_run, search
from judgekit.readers.values import literal, mapping, text

# Most results are data, and this is far quicker than looking inside.
_MAY_HOLD_A_CALL = re.compile(r"tool|Tool|unction|action")
_DEEPEST = 6


def add_calls_in_results(trace: Trace) -> None:
    """Put them after the call that returned them. Those that the trace has already are not counted again."""
    holders = [step for step in trace.steps if step.tool and _may_hold_calls(step.tool.result)]
    if not holders:
        return
    known = [step.tool for step in map(as_call, trace.steps) if step.tool]
    ids, told = {(call.name, call.id) for call in known if call.id}, Counter(map(call_key, known))
    inner: dict[int, list[Step]] = {}
    for holder in holders:
        inner[id(holder)] = []
        for step in _calls_behind(holder, trace):
            assert step.tool
            if (step.tool.name, step.tool.id) in ids:
                continue
            if told[call_key(step.tool)] > 0:
                told[call_key(step.tool)] -= 1
                continue
            inner[id(holder)].append(step)
            if step.tool.id:
                ids.add((step.tool.name, step.tool.id))
    if any(inner.values()):
        _insert(trace, inner)


def _may_hold_calls(result: Any) -> bool:
    spelt = text(result) or ""
    return spelt.lstrip().startswith(("{", "[")) and bool(_MAY_HOLD_A_CALL.search(spelt))


def _calls_behind(holder: Step, trace: Trace, depth: int = 0) -> Iterator[Step]:
    assert holder.tool
    result, names = literal(holder.tool.result), set()
    for messages in _conversations(result):
        try:
            steps = read_messages(messages).steps
        except InputError:
            continue  # any calls in it are noted below
        for step in steps:
            if step.tool:
                names.add(step.tool.name)
                yield replace(step, agent=holder.tool.name, llm_input_tokens=None, llm_output_tokens=None)
                if depth < _DEEPEST and _may_hold_calls(step.tool.result):
                    for deeper in _calls_behind(step, trace, depth + 1):
                        names.add(deeper.tool.name if deeper.tool else "")
                        yield deeper
    # Data may have a name and arguments too, so only what is marked as a call raises a doubt.
    unplaced = {seen.name for seen in search(result) if seen.marked} - names
    if unplaced and unplaced - {step.tool.name for step in trace.steps if step.tool}:
        note_not_understood(trace, "a call inside a tool's result, in an unknown form")


def _conversations(value: Any, depth: int = 0) -> Iterator[list[Any]]:
    value = literal(value)
    if isinstance(value, list) and value and all(is_message(item) for item in value):
        yield value
    elif "role" in mapping(value) and is_message(value):
        yield [value]
    elif depth < _DEEPEST and isinstance(value, dict | list):
        members = value if isinstance(value, list) else [item for key, item in value.items() if is_of_the_run(key)]
        for member in members:
            yield from _conversations(member, depth + 1)


def _insert(trace: Trace, inner: dict[int, list[Step]]) -> None:
    steps: list[Step] = []
    # For each of the agent's own calls so far, how many calls now stand before it.
    places: list[int] = []
    calls = 0
    for step in trace.steps:
        added = inner.get(id(step), [])
        if step.tool and step.tool.by == "agent":
            if step.tool.overlaps:
                step.tool.overlaps = calls - places[-min(step.tool.overlaps, len(places))] if places else 0
            places.append(calls)
            calls += 1
        calls += sum(one.tool is not None and one.tool.by == "agent" for one in added)
        steps += [step, *added]
    numbers = {step.step: number for number, step in enumerate(steps, 1) if step.step is not None}
    for effect in trace.effects or ():
        effect.step = numbers.get(effect.step) if effect.step is not None else None
    for number, step in enumerate(steps, 1):
        step.step = number
    trace.steps = steps
    # These were worked out from the steps as they were.
    vars(trace).clear()
