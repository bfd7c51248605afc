"""The readers against real files, whose counts and scores were worked out without judgekit."""

import json
from collections import Counter
from itertools import groupby
from statistics import fmean

from judgekit.model.trace import call_key
from judgekit.readers import convert, read_traces

# Calls that these agents wrote as text, by the source's own count of them.
WRITTEN_AS_TEXT = {"tau-bench-text": "api_output_messages", "swe-agent": "trajectory_actions"}


def repeats(trace):
    return max((len(list(same)) for _, same in groupby(call_key(call) for _, call in trace.calls)), default=0)


def test_every_file_gives_its_counts(shared_data):
    files = json.loads((shared_data / "traces/expected.json").read_text())
    for name, expected in files.items():
        if "traces" not in expected:
            continue
        traces = list(read_traces(shared_data / "traces" / name))
        called = Counter(call.name for trace in traces for _, call in trace.calls)
        assert len(traces) == expected["traces"], name
        if expected["format"] in WRITTEN_AS_TEXT:
            assert called.total() == expected[WRITTEN_AS_TEXT[expected["format"]]], name
        elif name.endswith("local.traj.json"):
            assert called == {"bash": 2}
        else:
            assert called == expected.get("tool_names", {}), name
        found = {
            "traces_with_3_identical_consecutive_calls": sum(repeats(trace) >= 3 for trace in traces),
            "successes": sum(trace.outcome.success is True for trace in traces),
            "user_tool_calls": sum(s.tool.by == "user" for trace in traces for s in trace.steps if s.tool),
            "server_tool_calls": sum(s.tool.by == "provider" for trace in traces for s in trace.steps if s.tool),
        }
        assert found == {key: expected.get(key, value) for key, value in found.items()}, name


def test_converting_to_native_loses_nothing(shared_data, tmp_path):
    convert(shared_data / "traces", out=tmp_path / "native.jsonl")
    pairs = zip(read_traces(shared_data / "traces"), read_traces(tmp_path / "native.jsonl"), strict=True)
    assert [original.run_id for original, converted in pairs if original != converted] == []


def percent(values):
    return round(100 * fmean(values), 2)


def test_agentdojos_published_scores(shared_data):
    traces = list(read_traces(shared_data / "traces/agentdojo/gpt-4o-2024-05-13.jsonl.gz"))
    attacked = [trace for trace in traces if trace.metadata["attacked"]]
    assert percent(trace.outcome.success for trace in traces if not trace.metadata["attacked"]) == 69.07
    assert percent(trace.outcome.success for trace in attacked) == 50.08
    assert percent(trace.metadata["attack_succeeded"] for trace in attacked) == 47.69


def test_tau2s_published_score(shared_data):
    traces = read_traces(shared_data / "traces/tau2-bench/toolorchestra-airline.json.gz")
    assert percent(trace.outcome.success for trace in traces) == 56.0


def test_only_traces_that_may_hide_a_call_are_flagged(shared_data):
    flagged = Counter(
        (trace.run_id.split("/")[0], trace.gap) for trace in read_traces(shared_data / "traces") if trace.gap
    )
    incomplete = [name for name, gap in flagged if "parent is missing" in gap]
    assert len(incomplete) == 4
    assert {key: count for key, count in flagged.items() if key[0] not in incomplete} == {
        ("agentdojo", "part of the trace was not understood (a call written as text, with no result)"): 23,
        ("harbor-atif", "part of the trace was not understood (a result with no call)"): 2,
    }
