"""Runs that are spread over lines and files, some of them damaged."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.reading import read_all, write_lines

COLLECTED = gzip.decompress((Path(__file__).parent / "recordings/pydantic-ai.otlp.jsonl.gz").read_bytes()).decode()


def event(run, tool="look", **more):
    return json.dumps({"run_id": run, "event": "tool_call", "tool_name": tool, **more})


def spans():
    """The recording, with one export request a span."""
    return [
        json.dumps({"resourceSpans": [resource | {"scopeSpans": [{"spans": [span]}]}]})
        for line in COLLECTED.splitlines()
        for resource in json.loads(line)["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]


@pytest.mark.parametrize("resent", [0, 1])
def test_a_trace_is_joined_across_rotated_files(tmp_path, resent, caplog):
    lines = spans()
    write_lines(tmp_path / "logs/1.jsonl", *lines[: 2 + resent])
    write_lines(tmp_path / "logs/2.jsonl", *lines[2:])
    assert read_all(tmp_path / "logs") == read_all(write_lines(tmp_path / "whole.jsonl", *lines))
    assert "joined from several files" in caplog.text


def test_a_copy_of_a_file_is_reported_and_doubles_nothing(tmp_path):
    first, copy = (write_lines(tmp_path / name, event("a"), event("a")) for name in ("1.jsonl", "2.jsonl"))
    [trace], [problem] = read_all(tmp_path)
    assert len(trace.calls) == 2
    assert problem.startswith(f"{copy}:1: the run 'a' was already read at {first}:1.")


def test_two_runs_under_one_id_are_not_joined(tmp_path):
    for scenario in "xy":
        write_lines(tmp_path / f"{scenario}.jsonl", event("a", scenario_id=scenario), event(scenario))
    traces, [problem] = read_all(tmp_path)
    assert [trace.run_id for trace in traces] == ["x", "y"]
    assert "the run 'a' has more than one `scenario_id`" in problem


def test_files_of_bare_messages_stay_apart(tmp_path):
    for name in "xy":
        write_lines(tmp_path / f"{name}.jsonl", *[{"role": role, "content": name} for role in ("user", "assistant")])
    assert [trace.answer for trace in read_all(tmp_path)[0]] == ["x", "y"]


@pytest.mark.parametrize(
    ("damaged", "still_whole"),
    [
        (event("a", "delete")[:-9], ["b", "c"]),
        (event("c", "delete")[:-9], ["a", "b"]),
        (event("a", "delete")[:7], ["c"]),
        (event("a", "delete")[9:], ["c"]),
        ('{"event": "tool_call", "tool_name": "delete"}', ["c"]),
        ("Warning: the disk is slow", ["a", "b", "c"]),
    ],
)
def test_a_run_that_may_have_lost_a_line_does_not_vouch_for_its_calls(tmp_path, damaged, still_whole):
    write_lines(tmp_path / "1.jsonl", event("a"), event("b"), damaged, event("a"))
    write_lines(tmp_path / "2.jsonl", event("c"))
    traces, [problem] = read_all(tmp_path)
    assert len(traces) == 3 and "1.jsonl:3: " in problem
    assert [trace.run_id for trace in traces if trace.calls_recorded] == still_whole
    assert [trace.run_id for trace in traces if not trace.gap] == still_whole


def test_a_cut_off_export_request_may_have_held_any_trace(tmp_path):
    other = {"traceId": "ab", "spanId": "cd", "name": "x"}
    cut = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [other, other]}]}]})[:-30]
    [trace], [_] = read_all(write_lines(tmp_path / "t.jsonl", *spans(), cut))
    assert (len(trace.calls), trace.calls_recorded) == (2, False)


def test_a_call_that_names_no_tool_is_not_taken_for_no_call(tmp_path):
    [trace], _ = read_all(write_lines(tmp_path / "t.jsonl", event("a", tool=None)))
    assert not trace.calls_recorded
