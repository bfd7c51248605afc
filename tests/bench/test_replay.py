import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit import InputError
from judgekit.bench.diff import diff_traces, pick_trace
from judgekit.bench.regression import scenario_from
from judgekit.bench.replay import _save, replay
from judgekit.bench.runner import run_scenarios
from judgekit.records.trace import Step, ToolCall, Trace
from tests.conftest import ROOT
from tests.support.benching import FLAWED


def says(role, text):
    return Step("message", role, text)


def calls(name, args, result=None, error=None):
    return Step("tool_call", tool=ToolCall(name, args, result, error))


def recording(status="shipped"):
    steps = [
        says("system", "Be brief."),
        says("user", "Where is my order?"),
        says("assistant", "Which one?"),
        says("user", "007"),
        calls("get_order", {"id": "007"}, error="timeout: try again"),
        calls("get_order", {"id": "007"}, {"status": status, "note": "${{ state }} {{ x }} 北京"}),
        says("assistant", "It has shipped."),
        says("user", "Thanks"),
    ]
    return Trace("r1", steps)


def test_a_replay_matches_its_recording_and_is_a_regression_test(tmp_path):
    played = replay(recording(), save_as=tmp_path / "r1.yaml")
    assert (played.outcome, played.diff.first, len(played.diff.rows)) == ("pass", None, 7)
    (grade,) = run_scenarios(tmp_path / "r1.yaml", f"{ROOT / FLAWED}:drops_results").grades()
    assert grade.outcome == "fail"


@pytest.mark.parametrize(
    ("change", "step"), [({"results": {6: "lost"}}, 6), ({"input": "Hi"}, 2), ({"system": "Go"}, 1)]
)
def test_a_change_is_where_the_replay_parts(change, step):
    assert replay(recording(), **change).diff.first.step_a == step


def test_what_cannot_be_replayed_is_refused():
    with pytest.raises(InputError, match=r"step 2 is not a tool call. These are: \[5,6\]"):
        replay(recording(), results={2: "x"})
    with pytest.raises(InputError, match="not recorded"):
        replay(Trace("r", [says("user", "Hi"), calls("f", None)]))


@given(
    st.lists(st.sampled_from([*" \n\t\r\\\"'#:-&*é\x00\x85\u2028", "word " * 30, "007", "1e3", "null"])).map("".join)
)
def test_any_result_survives_the_file(tmp_path_factory, text):
    written = scenario_from(Trace("r", [says("user", "Hi"), calls("f", {"a": text}, text)]))
    (kept,) = _save(written, tmp_path_factory.getbasetemp() / "kept.yaml").tools["f"].recorded
    assert (kept.args, kept.returns) == ({"a": text}, text)


def test_a_real_tau_bench_trace_replays_to_the_same_calls(cli, shared_data):
    source = shared_data / "traces" / "tau-bench" / "gpt-4o-airline.json.gz"
    done = cli("replay", source, "--id", "gpt-4o-airline:0:0", "--json")
    played = json.loads(done.stdout)
    assert (played["outcome"], played["diff"]["same_calls"], played["diff"]["first"]) == ("pass", True, None)
    assert sum("book_reservation(" in row["b"] for row in played["diff"]["rows"]) == 2


def test_a_diff_finds_the_first_change_and_lines_up_the_rest():
    a, b = recording(), recording("lost")
    b = Trace(
        "r2",
        [*b.steps[:6], Step("event", event="noise", step=7), calls("extra", {}), says("assistant", "It has shipped.")],
    )
    diff = diff_traces(a, b)
    assert (diff.first.step_a, diff.first.how) == (6, 'result.status is "lost", not "shipped"')
    assert [row.change for row in diff.rows[5:]] == ["changed", "only_b", "same", "only_a"]
    assert not diff.same_calls


def test_the_spelling_of_json_is_no_difference():
    a, b = (Trace("r", [calls("f", {}, result)]) for result in ({"a": 1, "b": "北"}, '{"b": "\\u5317", "a": 1}'))
    assert diff_traces(a, b).first is None


def test_one_trace_must_be_chosen(cli, tmp_path):
    lines = [{"id": name, "input": "Hi", "output": name} for name in ("one", "two")]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(InputError, match="Choose with --id, such as one, two"):
        pick_trace(tmp_path / "t.jsonl")
    assert 'text is "two", not "one"' in cli("diff", "t.jsonl", "--id", "one", "--id", "two").stdout
