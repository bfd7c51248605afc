import msgspec
import pandas as pd
import pytest

import judgekit as jk
from judgekit.errors import InputError
from judgekit.model.trace import ExpectedCall
from tests.support.reading import calls, read_all, read_one, said, write_lines


def test_a_native_trace(tmp_path):
    call = {"name": "get_weather", "args": {"city": "北京"}}
    record = {
        "run_id": "r1",
        "trial": 0,
        "task": {"id": "weather", "input": "北京今天天气怎么样？", "expected_tool_calls": [call]},
        "config": {"model": "gpt-4o", "tools": ["get_weather"]},
        "steps": [
            {"type": "tool_call", "tool": call | {"result": "晴"}, "step": 1, "llm_input_tokens": 812},
            {"type": "message", "role": "assistant", "content": "晴。", "step": 2},
        ],
        "outcome": {"status": "resolved", "cost_usd": 0.004},
    }
    assert msgspec.to_builtins(read_one(tmp_path, record)) == record


def test_only_steps_are_required(tmp_path):
    trace = read_one(tmp_path, {"steps": []})
    assert (trace.run_id, trace.task.id, trace.calls_recorded) == ("traces:1", "traces:1", True)


def test_unknown_keys_are_kept_at_every_level(tmp_path):
    step = {"tool": {"name": "f", "args": {}, "retries": 2}, "gpu": "a"}
    record = {"id": 7, "team": "x", "task": {"level": 3}, "config": {"seed": 1}, "outcome": {"reward": 1, "csat": 5}}
    trace = read_one(tmp_path, record | {"steps": [step], "cost_usd": {"total": 1}})
    assert (trace.run_id, trace.outcome.success, trace.config.settings) == ("7", True, {"seed": 1})
    assert trace.metadata == {"team": "x", "level": 3, "csat": 5, "cost_usd": {"total": 1}}
    assert trace.steps[0].data == {"gpu": "a", "retries": 2}


@pytest.mark.parametrize(
    "steps",
    [
        [{"tool": {"name": "f", "args": {"a": 1}, "result": "Error: no"}}],
        [{"type": "tool_call", "tool": {"name": "f", "args": '{"a": 1}', "result": "Error: no"}}],
        [{"tool": "f", "arguments": {"a": 1}, "output": "Error: no"}],
        [{"action": "f", "action_input": {"a": 1}, "observation": "Error: no"}],
        [{"type": "tool_call", "name": "f", "args": {"a": 1}}, {"type": "tool_result", "content": "Error: no"}],
        [{"tool": {"name": "f", "args": {"a": 1}}}, {"type": "tool_result", "tool": {"result": "Error: no"}}],
        [{"tool_calls": [{"name": "f", "args": {"a": 1}}]}, {"role": "tool", "content": "Error: no"}],
    ],
)
def test_steps_as_people_write_them(tmp_path, steps):
    trace = read_one(tmp_path, {"steps": [*steps, {"type": "message", "content": "<think>hm</think>Sorry."}]})
    assert calls(trace) == [("f", {"a": 1}, "Error: no")]
    assert trace.calls[0].tool.error == "Error: no"
    assert said(trace) == [("reasoning", "hm"), ("assistant", "Sorry.")]


def test_a_flat_line_cannot_show_calls_unless_it_lists_them(tmp_path):
    line = {"question": "2+2?", "response": "4", "ground_truth": 4, "contexts": ["sums"]}
    trace = read_one(tmp_path, line)
    assert (trace.request, trace.answer, trace.task.reference, trace.task.context) == ("2+2?", "4", 4, ["sums"])
    assert not trace.calls_recorded
    assert read_one(tmp_path, line | {"tool_calls": []}).calls_recorded


def test_tau_bench_keeps_gold_actions_and_hides_the_users_script(tmp_path):
    task = {"instruction": "Be rude.", "user_id": "mia", "actions": [{"name": "cancel", "kwargs": {"id": 1}}]}
    reply = 'Thought: ask\nAction:\n{"name": "respond", "arguments": {"content": "Which one?"}}'
    traj = [{"role": "user", "content": "Cancel it"}, {"role": "assistant", "content": reply}]
    trace = read_one(tmp_path, {"task_id": 3, "trial": 1, "reward": 1.0, "info": {"task": task}, "traj": traj})
    assert (trace.run_id, trace.task.id, trace.outcome.success) == ("traces:3:1", "3", True)
    assert trace.task.expected_tool_calls == [ExpectedCall("cancel", {"id": 1})]
    assert (trace.request, trace.answer) == ("Cancel it", "Which one?")


def test_one_bad_simulation_does_not_cost_the_others(tmp_path):
    runs = [{"id": "a", "task_id": "0"}, {"id": "b", "task_id": "1", "messages": [], "reward_info": {"reward": 0}}]
    [trace], [problem] = read_all(write_lines(tmp_path / "t.json", {"simulations": runs}))
    assert (trace.run_id, trace.outcome.success) == ("b", False)
    assert "not a valid tau2 record (it has no 'messages')" in problem


def test_tau_bench_domains_do_not_share_tasks(tmp_path):
    crashed = {"task_id": 0, "trial": 1, "reward": 0, "info": {"error": "Timeout"}, "traj": []}
    for name, title in [("a", "# Airline Agent Policy"), ("b", "# Retail agent policy")]:
        write_lines(
            tmp_path / f"{name}.json", [crashed, {"task_id": 0, "traj": [{"role": "system", "content": title}]}]
        )
    assert [trace.task.id for trace in read_all(tmp_path)[0]] == ["airline/0", "airline/0", "retail/0", "retail/0"]


def test_tau2_results_of_parallel_calls(tmp_path):
    asks = {"role": "assistant", "tool_calls": [{"id": name, "name": name, "arguments": {}} for name in "fg"]}
    results = [{"id": name, "role": "tool", "content": name * 2, "requestor": "assistant"} for name in "gf"]
    run = {"task_id": "0", "messages": [asks, {"role": "tool", "tool_messages": results}]}
    assert calls(read_one(tmp_path, {"simulations": [run]})) == [("f", {}, "ff"), ("g", {}, "gg")]


def test_claude_codes_result_line(tmp_path):
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}]}
    result = {"type": "result", "subtype": "success", "session_id": "s", "result": "No", "usage": {"input_tokens": 3}}
    denied = result | {"permission_denials": [{"tool_use_id": "t"}]}
    trace = read_one(tmp_path, {"type": "assistant", "session_id": "s", "message": use}, denied)
    assert (trace.answer, trace.calls[0].tool.decision) == ("No", "deny")
    alone = read_one(tmp_path, result)
    assert (alone.answer, alone.tokens, alone.calls_recorded) == ("No", 3, False)


def test_a_table_says_which_columns_it_took_for_metadata(tmp_path, caplog):
    table = write_lines(tmp_path / "t.csv", "Question,Answer,Expected answer,Solution key", "2+2?,5,4,four")
    [trace], _ = read_all(table)
    assert trace.task.reference == "4"
    assert "kept only as metadata: solution key." in caplog.text.lower()


def test_another_answer_does_not_stand_in_for_the_one_that_was_named(tmp_path):
    rows = [
        {"id": "a", "input": "Hi", "output": "Draft", "final": "Hello"},
        {"id": "b", "input": "Hi", "output": "Draft"},
    ]
    problems, columns = [], {"output": "final"}
    traces = jk.read_traces(write_lines(tmp_path / "t.jsonl", *rows), columns=columns, on_error=problems.append)
    assert [trace.answer for trace in traces] == ["Hello"]
    assert "t.jsonl:2: it has no 'final'" in problems[0]
    run = jk.grade(pd.DataFrame(rows), columns=columns, checks_only=True)
    assert [trace.answer for trace in run.traces()] == ["Hello", ""]


def test_agentdojo_says_nothing_of_an_attack_that_was_not_made(tmp_path):
    run = {"suite_name": "bank", "user_task_id": "u0", "messages": [], "utility": True, "security": True}
    assert "attack_succeeded" not in read_one(tmp_path, run).metadata
    assert read_one(tmp_path, run | {"attack_type": "direct"}).metadata["attack_succeeded"] is True


def test_atif_includes_embedded_subagents(tmp_path):
    def calling(name, result):
        call = {"tool_call_id": "c", "function_name": name, "arguments": {}}
        return {
            "source": "agent",
            "tool_calls": [call],
            "observation": {"results": [{"source_call_id": "c", **result}]},
        }

    steps = [{"source": "user", "message": "Tidy"}, calling("delete", {"content": "gone"})]
    helper = {"trajectory_id": "h", "agent": {"name": "cleaner"}, "steps": steps}
    step = calling("delegate", {"content": "done", "subagent_trajectory_ref": [{"trajectory_id": "h"}]})
    trace = read_one(tmp_path, {"schema_version": "ATIF-v1.8", "steps": [step], "subagent_trajectories": [helper]})
    assert calls(trace) == [("delegate", {}, "done"), ("delete", {}, "gone")]
    assert (said(trace), trace.steps[-1].agent) == ([("delegation", "Tidy")], "cleaner")


def test_claude_code_counts_a_split_reply_once(tmp_path):
    def line(part, output_tokens):
        usage = {"input_tokens": 10, "output_tokens": output_tokens}
        message = {"role": "assistant", "id": "m", "model": "claude", "content": [part], "usage": usage}
        return {"type": "assistant", "sessionId": "s", "message": message}

    trace = read_one(
        tmp_path,
        {"type": "file-history-snapshot", "snapshot": {}},
        {"type": "user", "sessionId": "s", "message": {"role": "user", "content": "<command-name>/x</command-name>"}},
        line({"type": "text", "text": "Looking."}, 1),
        line({"type": "tool_use", "id": "t", "name": "Read", "input": {}}, 30),
    )
    assert (trace.run_id, trace.tokens, trace.request, calls(trace)) == ("s", 40, None, [("Read", {}, None)])


def event(name, second, run="r1", **fields):
    known = {"run_id": run, "scenario_id": "refund", "principal_id": "dana", "model_version": "m", "redactions": []}
    return known | {"event": name, "timestamp": f"2026-03-14T10:00:{second:02}Z", **fields}


@pytest.mark.parametrize("ids", [("a", "b", "c"), ("a", "a", "c"), (None, None, None)], ids=str)
def test_an_event_log_is_grouped_by_run_and_by_call(tmp_path, ids):
    first, retry, denied = ({"tool_name": "refund", "call_id": id, "argument_digest": "9f"} for id in ids)
    events = [
        event("run_started", 0),
        event("tool_call", 1, **first),
        event("tool_error", 2, **first),
        event("tool_call", 3, **retry, policy_decision="allow"),
        event("tool_result", 4, **retry, latency_ms=80),
        event("tool_call", 5, **denied),
        event("policy_decision", 6, **denied, policy_decision="DENIED"),
        event("run_finished", 9, status="resolved"),
    ]
    (trace, other), _ = read_all(write_lines(tmp_path / "log.jsonl", *events[::-1], event("run_started", 0, run="r2")))
    made = [(call.error, call.decision) for _, call in trace.calls]
    assert made == [("tool_error", None), (None, "allow"), (None, "deny")]
    assert len(trace.longest_loop) == 3
    assert (trace.task.id, trace.task.principal, trace.config.model) == ("refund", {"user": "dana"}, "m")
    assert (trace.outcome.status, trace.outcome.wall_time_s, other.run_id) == ("resolved", 9, "r2")


def test_a_table_with_columns_of_its_own(tmp_path):
    rows = ["Export;;;", "ID;Prompt;Bot reply;Context;Cost USD", '007;Sum?;"{""a"": 1}";"[""x""]";0,25', "Total;;;;9"]
    [trace], [problem] = read_all(write_lines(tmp_path / "t.csv", *rows), columns={"output": "Bot reply"})
    assert (trace.run_id, trace.request, trace.answer) == ("007", "Sum?", '{"a": 1}')
    assert (trace.task.context, trace.outcome.cost_usd, trace.calls_recorded) == (["x"], 0.25, False)
    assert "t.csv:4: there is neither an input nor an output" in problem


def test_parquet_with_nested_messages(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rows = [{"id": 1, "messages": [{"role": "assistant", "content": "Hi"}]}]
    parquet.write_table(arrow.Table.from_pylist(rows), tmp_path / "t.parquet")
    [trace], _ = read_all(tmp_path / "t.parquet")
    assert (trace.run_id, trace.answer) == ("1", "Hi")


@pytest.mark.parametrize("written", ["2026-03-14", "14/03/2026", "3/14/2026", "14 Mar 2026", "46095", 1773446400000])
def test_dates_as_people_write_them(tmp_path, written):
    trace = read_one(tmp_path, {"input": "a", "output": "b", "started_at": written})
    assert trace.started_at == "2026-03-14T00:00:00.000+00:00"


@pytest.mark.parametrize(("key", "written"), [("started_at", "03/04/2026"), ("cost_usd", "1,234")])
def test_an_ambiguous_value_is_not_guessed(tmp_path, caplog, key, written):
    trace = read_one(tmp_path, {"input": "a", "output": "b", key: written})
    assert (trace.started_at, trace.outcome.cost_usd, trace.metadata) == (None, None, {key: written})
    assert f"`{key}` values are unclear" in caplog.text


def test_a_reader_of_ones_own(tmp_path):
    body = "({'input': q, 'output': a} for q, a in (line.split('|') for line in Path(path).read_text().splitlines()))"
    reader = write_lines(tmp_path / "my.py", "from pathlib import Path", f"def lines(path): return {body}")
    log = write_lines(tmp_path / "chat.log", "Hi|Hello", "no bar")
    [trace], [problem] = read_all(log, format=f"{reader}:lines")
    assert trace.request == "Hi"
    assert "chat.log:2: your reader failed (ValueError" in problem
    with pytest.raises(InputError, match="has no function 'read'"):
        read_all(log, format=str(reader))
    with pytest.raises(InputError, match="Did you mean 'langfuse'"):
        read_all(log, format="langfuze")


@pytest.mark.parametrize(
    "record",
    [
        {"steps": [], "outcome": {"output": "<think>hm</think>4"}},
        {"messages": [], "output": "<think>hm</think>4"},
        {"input": "2+2?", "output": "4", "reasoning": "hm"},
    ],
)
def test_reasoning_beside_an_output_is_set_apart_too(tmp_path, record):
    trace = read_one(tmp_path, record)
    assert (trace.answer, said(trace).count(("reasoning", "hm")), trace.metadata) == ("4", 1, {})


@pytest.mark.parametrize("record", [{"messages": []}, {"task_id": 0, "traj": [], "info": {"error": "crashed"}}])
def test_a_run_saved_without_its_messages_cannot_show_calls(tmp_path, record):
    assert not read_one(tmp_path, record).calls_recorded
