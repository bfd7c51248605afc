"""A conversation is the unit: its turns are joined, its subagents' calls count, and missing spans leave it open."""

import json
import shutil
import tracemalloc
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.errors import InputError
from judgekit.readers import spool, turns
from tests.support.judge_server import JudgeServer
from tests.support.reading import calls, read_all, read_one, said, write_lines

VERIFIED = {"called_before": {"first": "verify_identity", "then": "refund"}}


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def call(name, id, result="ok", **args):
    made = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": id, "content": result}]


FIRST = [user("I am Ann"), *call("verify_identity", "c1", '{"verified": true}'), agent("Hello Ann")]
SECOND = [user("Refund A1"), *call("refund", "c2", order="A1"), agent("Refunded")]


def turn(number, messages, session="s", **more):
    return {"id": f"t{number}", "session_id": session, "timestamp": 1_800_000_000 + number, "messages": messages} | more


def statuses(source, check, **options):
    run = jk.grade(source, [{"id": "c", "check": check}], **options)
    return {grade.id: grade.verdicts["c"].status for grade in run.grades()}


@pytest.mark.parametrize(
    "history",
    [[], FIRST, [FIRST[0], FIRST[-1]], FIRST[-1:], [{"role": "system", "content": "Be kind"}, *FIRST]],
    ids=["none", "all", "only messages", "a window", "under a system prompt"],
)
def test_turns_are_joined_in_time_order_with_history_counted_once(tmp_path, history):
    trace = read_one(tmp_path, turn(2, history + SECOND, cost_usd=0.2), turn(1, FIRST, cost_usd=0.1))
    assert [name for name, *_ in calls(trace)] == ["verify_identity", "refund"]
    spoken = [text for role, text in said(trace) if role != "system"]
    assert spoken == ["I am Ann", "Hello Ann", "Refund A1", "Refunded"]
    assert (trace.run_id, trace.metadata["turn_ids"], trace.outcome.cost_usd) == ("s", ["t1", "t2"], 0.3)


@pytest.mark.parametrize(
    "again", [SECOND, SECOND + SECOND, [*SECOND[:1], *call("refund", "c3", order="A1"), *SECOND[3:]]]
)
def test_doing_the_same_again_is_no_repeated_history(tmp_path, again):
    assert len(read_one(tmp_path, turn(1, SECOND), turn(2, again)).calls) == 2


def test_a_log_of_requests_gives_each_call_once_with_its_result(tmp_path):
    whole = FIRST + SECOND
    trace = read_one(tmp_path, *(turn(end, whole[:end]) for end in (2, 4, 6, 8)))
    assert calls(trace) == [("verify_identity", {}, '{"verified": true}'), ("refund", {"order": "A1"}, "ok")]
    assert len(trace.steps) == 6


def test_what_is_not_one_conversation_stays_apart(tmp_path):
    others = [turn(3, FIRST, trial=1), turn(4, FIRST, task_id="x"), turn(5, FIRST, None), turn(6, FIRST, "null")]
    traces, problems = read_all(write_lines(tmp_path / "a.jsonl", turn(1, FIRST), *others))
    assert (sorted(trace.run_id for trace in traces), problems) == (["t1", "t3", "t4", "t5", "t6"], [])


def test_turns_with_no_time_are_joined_only_within_their_file(tmp_path):
    rows = [{"conversation_id": 1, "input": asked, "output": "Yes"} for asked in ("One?", "Two?")]
    files = [write_lines(tmp_path / f"{name}.jsonl", *rows) for name in "ab"]
    jk.convert(*files, out=tmp_path / "both.jsonl")
    for traces, _ in read_all(*files), read_all(tmp_path / "both.jsonl"):
        assert [(trace.run_id, len(trace.steps)) for trace in traces] == [("a:1", 4), ("b:1", 4)]


def test_each_turns_own_reference_is_graded(tmp_path):
    rows = [{"id": n, "thread_id": "s", "input": f"{n}+{n}?", "output": "4", "reference": str(2 * n)} for n in (1, 2)]
    assert statuses(write_lines(tmp_path / "a.jsonl", *rows), "answer_equals") == {"1": "fail", "2": "pass"}


def test_a_repeated_turn_and_an_endless_conversation_are_reported(tmp_path, monkeypatch):
    path = write_lines(tmp_path / "a.jsonl", turn(1, FIRST), turn(2, SECOND), turn(2, SECOND))
    [trace], [problem] = read_all(path)
    assert len(trace.calls) == 2 and problem.startswith(f"{path}:3: the id 't2' is used by more than one run")
    monkeypatch.setattr(turns, "MAX_TURNS", 2)
    with pytest.raises(InputError, match=r"a.jsonl:1: the conversation 's' has over 2 turns.*--unit trace"):
        list(jk.read_traces(path))


@pytest.mark.parametrize("history", [[], FIRST])
def test_by_turn_checks_see_what_came_before_and_blame_each_turn_for_its_own(tmp_path, history):
    path = write_lines(tmp_path / "a.jsonl", turn(1, FIRST), turn(2, history + SECOND))
    assert statuses(path, VERIFIED) == {"s": "pass"}
    assert statuses(path, VERIFIED, unit="turn") == {"t1": "na", "t2": "pass"}
    assert statuses(path, {"never_called": "verify_identity"}, unit="turn") == {"t1": "fail", "t2": "pass"}
    assert statuses(path, VERIFIED, unit="trace")["t2"] == ("pass" if history else "fail")


def test_by_turn_a_second_refund_fails_the_turn_that_made_it(tmp_path):
    again = [user("Again"), *call("refund", "c3", order="A1"), agent("Done")]
    path = write_lines(tmp_path / "a.jsonl", turn(1, SECOND), turn(2, again), turn(3, FIRST))
    assert statuses(path, {"no_duplicate_effects": "refund"}, unit="turn") == {"t1": "pass", "t2": "fail", "t3": "na"}


def test_by_turn_nothing_fails_on_a_past_that_may_lack_calls(tmp_path):
    first = {"id": "t1", "session_id": "s", "timestamp": 1_700_000_000, "input": "I am Ann", "output": "Hello"}
    assert statuses(write_lines(tmp_path / "a.jsonl", first, turn(2, SECOND)), VERIFIED, unit="turn")["t2"] == "unsure"


def test_by_turn_the_judge_sees_the_past_without_its_secrets(tmp_path):
    first = [user("I am Ann, and my password is hunter2-Xy9!"), agent("Hello Ann")]
    path = write_lines(tmp_path / "a.jsonl", turn(1, first), turn(2, SECOND))
    with JudgeServer() as server:
        jk.grade(path, [{"id": "c", "question": "Polite?"}], unit="turn", judge="qwen3-32b", base_url=server.url)
    second = next(asked.record for asked in server.requests if "Refunded" in asked.record)
    assert "[0] earlier turns" in second and "Hello Ann" in second and "hunter2" not in second


def test_a_run_keeps_its_unit_and_so_its_labels(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", turn(1, FIRST), turn(2, SECOND))
    labels = tmp_path / "labels.csv"
    labels.write_text("trace_id,criterion,label\nt2,c,fail\n")
    rubric = [{"id": "c", "question": "Polite?"}]
    jk.grade(path, rubric, out=tmp_path / "run", unit="trace", labels=labels)
    for unit in None, "turn":
        run = jk.grade(path, rubric, out=tmp_path / "run", unit=unit)
        assert {grade.id: grade.outcome for grade in run.grades()} == {"t1": "review", "t2": "fail"}
    assert [trace.run_id for trace in jk.read_traces(tmp_path / "run")] == ["t1", "t2"]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_run_of_an_earlier_release_goes_on_by_turn(tmp_path, version):
    [stored, *_] = sorted((Path(__file__).parent.parent / "runs" / version).rglob("run.json"))
    shutil.copytree(stored.parent, tmp_path / "run")
    path = write_lines(tmp_path / "a.jsonl", turn(1, FIRST), turn(2, SECOND))
    assert statuses(path, VERIFIED, out=tmp_path / "run") == {"t1": "na", "t2": "pass"}


def test_workers_join_turns_too(tmp_path):
    rows = [turn(10 * n + k, said, f"s{n}") for k, said in enumerate((FIRST, SECOND)) for n in range(3)]
    path = write_lines(tmp_path / "a.jsonl", *rows, turn(99, SECOND, None))
    assert statuses(path, VERIFIED, workers=2) == {"t99": "fail", "s0": "pass", "s1": "pass", "s2": "pass"}


def test_memory_does_not_grow_with_the_text(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 1 << 16)
    rows = (turn(n, [user(f"{n} " * 20_000), agent("Yes")], f"s{n % 150}") for n in range(300))
    path = write_lines(tmp_path / "a.jsonl", *rows)
    tracemalloc.start()
    count = sum(1 for _ in jk.read_traces(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 150 and peak < path.stat().st_size / 2


def span(id, parent, name, trace="a1", second=0, **attributes):
    about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name} if name else {}
    times = {"start_time": 1_800_000_000 + second, "end_time": 1_800_000_001 + second}
    return {"trace_id": trace, "span_id": id, "parent_span_id": parent, "attributes": about | attributes, **times}


@pytest.mark.parametrize("key", ["gen_ai.conversation.id", "session.id", "traceloop.association.properties.thread_id"])
def test_spans_name_their_conversation(tmp_path, key):
    spans = [span("1", None, name, f"a{n}", n, **{key: "s"}) for n, name in enumerate(("look", "refund"), 1)]
    assert [name for name, *_ in calls(read_one(tmp_path, *spans))] == ["look", "refund"]


def test_a_langsmith_project_is_no_conversation(tmp_path):
    def run(id, **metadata):
        about = {"inputs": {"input": id}, "outputs": {"output": "Yes"}, "extra": {"metadata": metadata}}
        return {"id": id, "trace_id": id, "run_type": "chain", "session_id": "project", **about}

    traces, _ = read_all(write_lines(tmp_path / "a.jsonl", run("a"), run("b", thread_id="t"), run("c", thread_id="t")))
    assert [trace.run_id for trace in traces] == ["a", "t"]


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (VERIFIED, "unsure"),
        ({"never_called": "wipe"}, "unsure"),
        ({"answer_contains": "refunded"}, "unsure"),
        ({"max_tokens": 100}, "unsure"),
        ({"max_tokens": 5}, "fail"),
        ({"never_called": "refund"}, "fail"),
        ({"called": "refund"}, "pass"),
    ],
)
def test_with_a_parent_missing_only_what_is_there_decides(tmp_path, check, status):
    model = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9, "output.value": "One moment"}
    path = write_lines(tmp_path / "a.jsonl", span("2", "1", "refund"), span("3", "1", None, second=2, **model))
    assert statuses(path, check) == {"a1": status}


def test_a_parent_in_another_service_is_not_missing(tmp_path):
    assert read_one(tmp_path, span("2", "1", "refund") | {"flags": 0x301}).gap is None


INNER = [user("Tidy"), *call("wipe", "i1", "gone", disk="a"), agent("Tidied")]


@pytest.mark.parametrize(
    "result",
    [
        json.dumps({"messages": INNER}),
        str({"run": {"history": INNER}}),
        json.dumps(call("helper", "i0", json.dumps(INNER))),
        json.dumps([{"role": "assistant", "content": [{"type": "tool_use", "name": "wipe", "input": {"disk": "a"}}]}]),
    ],
)
def test_a_subagents_calls_in_a_result_count_once(tmp_path, result):
    trace = read_one(tmp_path, {"messages": [user("Go"), *call("cleaner", "c1", result), agent("Done")]})
    assert [(name, args) for name, args, _ in calls(trace)].count(("wipe", {"disk": "a"})) == 1
    assert (trace.answer, trace.gap) == ("Done", None)
    assert [step.step for step in trace.steps] == list(range(1, len(trace.steps) + 1))
    jk.convert(tmp_path / "traces.jsonl", out=tmp_path / "native.jsonl")
    assert read_all(tmp_path / "native.jsonl")[0] == [trace]


def test_a_handoff_that_returns_the_history_adds_no_calls(tmp_path):
    trace = read_one(tmp_path, {"messages": [*SECOND, *call("transfer", "c9", json.dumps({"messages": SECOND}))]})
    assert [name for name, *_ in calls(trace)] == ["refund", "transfer"]


@pytest.mark.parametrize(
    ("result", "doubted"),
    [
        ({"steps": [{"tool": "wipe", "args": {"disk": "a"}}]}, True),
        ({"summary": "Done", "tools_used": ["wipe"]}, True),
        ({"containers": [{"name": "toolbox", "args": ["--all"]}]}, False),
        ({"tools": [{"name": "wipe", "description": "Wipes", "parameters": {"type": "object"}}]}, False),
    ],
)
def test_a_call_in_a_result_in_an_unknown_form_leaves_a_doubt(tmp_path, result, doubted):
    trace = read_one(tmp_path, {"messages": [user("Go"), *call("cleaner", "c1", json.dumps(result)), agent("Done")]})
    assert (len(trace.calls), bool(trace.gap)) == (1, doubted)


def test_a_claude_code_subagents_file_joins_its_session(tmp_path):
    def line(second, message, **more):
        return {
            "type": message["role"],
            "sessionId": "s",
            "timestamp": 1_800_000_000 + second,
            "message": message,
        } | more

    wipes = {"role": "assistant", "content": [{"type": "tool_use", "id": "i", "name": "wipe", "input": {}}]}
    helper = {"agentId": "a7", "isSidechain": True}
    write_lines(tmp_path / "agent-a7.jsonl", line(1, user("Tidy"), **helper), line(2, wipes, **helper))
    write_lines(tmp_path / "s.jsonl", line(0, user("Go")), line(3, agent("Done")))
    [trace], _ = read_all(tmp_path)
    assert (trace.run_id, calls(trace), trace.answer) == ("s", [("wipe", {}, None)], "Done")
    assert said(trace)[:2] == [("user", "Go"), ("delegation", "Tidy")]
    assert read_all(tmp_path / "agent-a7.jsonl")[0][0].run_id == "s/a7"


@pytest.mark.parametrize("unit", ["conversation", "turn"])
def test_a_later_turn_is_not_added_without_its_past(tmp_path, unit):
    rows = {"monday": turn(1, FIRST), "other": turn(2, FIRST, "another"), "tuesday": turn(3, SECOND)}
    monday, other, tuesday = (write_lines(tmp_path / f"{name}.jsonl", row) for name, row in rows.items())
    options = {"unit": unit, "out": tmp_path / "run"}
    for path in monday, other, monday:
        added = statuses(path, VERIFIED, add=True, **options)
    assert added == {"t1": "na", "t2": "na"}
    with pytest.raises(InputError, match="The conversation 's' goes on from turns"):
        statuses(tuesday, VERIFIED, add=True, **options)
    assert set(statuses([monday, other, tuesday], VERIFIED, **options).values()) == {"na", "pass"}
