"""However a part that holds a call is renamed or reshaped, the call is found, or the trace says it may be missing."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.errors import InputError
from judgekit.readers.formats import FORMATS, detect
from tests.readers.samples import SAMPLES, TOOL
from tests.support.reading import read_all, write_lines

CHANGES = {
    "wrap in a list": lambda value: [value],
    "wrap in an object": lambda value: {"payload": value},
    "write as JSON": json.dumps,
    "write as Python": repr,
    "unwrap": lambda value: value[0] if isinstance(value, list) and len(value) == 1 else value,
    "key by position": lambda value: dict(enumerate(value)) if isinstance(value, list) else value,
    "respell": lambda value: "novel" if isinstance(value, str) and TOOL not in value else value,
}
NEW_KEYS = ("novel", "data", "metadata", "items", "tools", "actions", "message", "value")


def paths(value, path=()):
    """The way to every part that holds the call, and to each part beside one."""
    if TOOL in json.dumps(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def changed(records, path, change):
    records = holder = copy.deepcopy(records)
    for key in path[:-1]:
        holder = holder[key]
    if change in CHANGES:
        holder[path[-1]] = CHANGES[change](holder[path[-1]])
    elif isinstance(holder, dict) and change not in holder:
        holder[change] = holder.pop(path[-1])
    return records


def assert_accounted_for(folder, records):
    try:
        traces, problems = read_all(write_lines(folder / "t.jsonl", *map(json.dumps, records)))
    except InputError:
        return
    assert traces or problems
    # A change to a run's id makes two runs.
    names = [call.name for trace in traces for _, call in trace.calls]
    assert names == ["look", TOOL] or all(trace.gap for trace in traces), records


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_read_whole_and_not_flagged(tmp_path, name):
    [trace], problems = read_all(write_lines(tmp_path / "t.jsonl", *SAMPLES[name]))
    assert [call.name for _, call in trace.calls] == ["look", TOOL]
    assert (trace.gap, trace.calls_recorded, problems) == (None, True, [])


def test_every_format_has_a_sample():
    # lm-eval's samples have no calls.
    assert {detect(records[0]).name for records in SAMPLES.values()} == set(FORMATS) - {"lm-eval"}


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=40)
@given(data=st.data())
def test_a_call_is_found_or_flagged_or_refused(tmp_path_factory, name, data):
    path = data.draw(st.sampled_from(list(paths(SAMPLES[name]))))
    change = data.draw(st.sampled_from([*CHANGES, *NEW_KEYS]))
    assert_accounted_for(tmp_path_factory.getbasetemp(), changed(SAMPLES[name], path, change))


@pytest.mark.parametrize(("held", "is_flagged"), [({}, False), ({"run": {"status": "error"}}, True)])
def test_a_result_in_an_unknown_place_is_flagged(tmp_path, held, is_flagged):
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"} | held]},
    ]
    [trace], _ = read_all(write_lines(tmp_path / "a.jsonl", {"messages": messages}))
    assert bool(trace.not_understood) == is_flagged


def test_a_crash_beside_nested_messages_is_read(tmp_path):
    call = {"status": "failed", "transcript": [{"role": "agent", "message": "Hello"}]}
    [trace], _ = read_all(write_lines(tmp_path / "a.jsonl", {"type": "post_call_transcription", "data": call}))
    assert trace.outcome.succeeded is False
