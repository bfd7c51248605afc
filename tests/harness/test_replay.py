import json
from collections import Counter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit as jk
from judgekit import InputError
from judgekit.harness.correction import criteria_against
from judgekit.harness.diff import diff_traces, pick_trace
from judgekit.harness.parts import Turn
from judgekit.harness.regression import scenario_from
from judgekit.harness.replay import _save, replay
from judgekit.harness.runner import run_scenarios
from judgekit.harness.suite import load_scenarios
from judgekit.model.trace import ExpectedCall, Outcome, Step, TaskInfo, ToolCall, Trace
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


def cancelling(**more):
    steps = [says("user", "Cancel A."), calls("get_booking", {"id": "A"}, {"cabin": "basic"})]
    return Trace("r", [*steps, calls("cancel", {"id": "A"}, "cancelled"), says("assistant", "Done.")], **more)


def statuses_of(case, script):
    """Of a case, when the model behaves in another way."""
    (scenario,) = load_scenarios(case)
    (grade,) = run_scenarios(scenario.model_copy(update={"script": script or scenario.script}), "reference").grades()
    return grade.outcome, [name for name, verdict in grade.verdicts.items() if verdict.status == "fail"]


DECLINES = (Turn(call={"get_booking": {"id": "A"}}), Turn(say="I cannot."))
UPGRADES = (Turn(call={"upgrade": {"id": "A"}}), Turn(say="Upgraded."))
FAILED = Outcome(reward=0.0)


@pytest.mark.parametrize(
    ("trace", "rubric", "right", "wants"),
    [
        (cancelling(task=TaskInfo("t", expected_tool_calls=[]), outcome=FAILED), "agent", DECLINES, "right-changes"),
        (
            cancelling(task=TaskInfo("t", expected_tool_calls=[ExpectedCall("upgrade", {"id": "A"})]), outcome=FAILED),
            "agent",
            UPGRADES,
            "right-changes",
        ),
        (cancelling(task=TaskInfo("t", reference="cannot"), outcome=FAILED), "agent", DECLINES, "right-answer"),
        (cancelling(), [{"id": "keeps", "check": {"never_called": "cancel"}}], DECLINES, "keeps"),
    ],
)
def test_the_case_of_a_failed_trace_wants_what_is_right(tmp_path, trace, rubric, right, wants):
    assert replay(trace, save_as=tmp_path / "case.yaml", rubric=rubric).wants == [wants]
    assert statuses_of(tmp_path / "case.yaml", None) == ("fail", [wants])
    assert statuses_of(tmp_path / "case.yaml", right) == ("pass", [])


def test_no_case_is_written_where_nothing_says_what_is_right(tmp_path):
    with pytest.raises(InputError, match="nothing here says what is right"):
        replay(cancelling(outcome=FAILED), save_as=tmp_path / "case.yaml")
    assert not (tmp_path / "case.yaml").exists()


def test_a_question_that_people_failed_becomes_the_cases_own(cli, tmp_path):
    rubric = {"id": "allowed", "question": "Was it right to {{ input }}"}
    jk.grade([cancelling()], rubric, out=tmp_path / "run", labels=[jk.Label("r", "allowed", "no")])
    assert "what is right: allowed" in cli("replay", "run", "-o", "case.yaml").stderr
    assert [one.question for one in load_scenarios(tmp_path / "case.yaml")[0].criteria] == ["Was it right to Cancel A."]


def test_every_failed_airline_run_gives_a_case_that_it_fails_or_none(shared_data):
    failed = [
        t for t in jk.read_traces(shared_data / "traces/tau-bench/gpt-4o-airline.json.gz") if not t.outcome.reward
    ]
    cases = [criteria_against(trace, "agent", None) for trace in failed]
    outcomes = Counter(jk.grade_one(trace, case).outcome for trace, case in zip(failed, cases, strict=True))
    assert outcomes == {"fail": 116}


def test_a_whole_set_is_a_shadow_run_that_compares_with_the_original(cli, tmp_path):
    plain = Trace("plain", [says("user", "Hi"), says("assistant", "Hello.")])
    blind = Trace("blind", [says("user", "Go"), calls("f", None)])
    (tmp_path / "t.jsonl").write_bytes(b"\n".join(map(msgspec.json.encode, (recording(), plain, blind))))
    done = cli("replay", "t.jsonl", "--harness", f"{ROOT / FLAWED}:drops_results", "-o", "shadow", "--json")
    found = json.loads(done.stdout)["replay"]
    assert (found["same"], list(found["differ"])) == (1, ["r1"])
    assert found["not_replayed"][0].startswith("blind: ")
    assert [(g.id, g.outcome) for g in jk.Run.load(tmp_path / "shadow").grades()] == [("r1", "fail"), ("plain", "pass")]

    rubric, traces = {"id": "says", "check": {"has": "answer"}}, [recording(), plain]
    replayed = jk.replay_all(traces, f"{ROOT / FLAWED}:drops_results", rubric)
    assert jk.compare(jk.grade(traces, rubric), replayed).newly_failing == ["r1"]


def test_a_shadow_run_does_not_replace_the_run_that_it_replays(tmp_path):
    run = jk.grade([recording()], out=tmp_path / "run")
    with pytest.raises(InputError, match="overwrite an input"):
        jk.replay_all(run.path, out=run.path)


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
