"""`judgekit run --agent`: a user's own agent over a table of tasks."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

import judgekit as jk
from tests.support.benching import eventually, is_gone, write
from tests.support.judge_server import JudgeServer, Reply
from tests.test_docs import blocks

RIGHT = {"id": "right", "check": "answer_contains"}
LOOKS = {"id": "looks", "check": {"called": "look_up"}}
CALL = {"id": "c", "type": "function", "function": {"name": "look_up", "arguments": '{"q": 1}'}}
WORKED = [
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "found"},
    {"role": "assistant", "content": "Done."},
]


def outcomes(run):
    return {grade.task_id: grade.outcome for grade in run.grades()}


def said(trace):
    return [step.tool.name if step.tool else step.content for step in trace.steps]


class ToolUser(JudgeServer):
    """A model that looks up the order that it is asked about, and repeats the result."""

    def answer(self, asked):
        last = asked.body["messages"][-1]
        order = json.dumps({"id": last["content"].rstrip("?").split()[-1]})
        call = CALL | {"function": {"name": "get_order", "arguments": order}}
        message = {"content": f"It was {last['content']}."} if last["role"] == "tool" else {"tool_calls": [call]}
        choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": "stop"}
        return Reply(
            body={"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-4o", "choices": [choice]}
        )


def test_the_manuals_agent_goes_from_a_csv_to_a_gate_in_under_15_lines(cli, tmp_path):
    pytest.importorskip("pydantic_ai")
    texts = {language: blocks("docs/agents.md", language)[0] for language in ("csv", "python", "yaml", "sh")}
    assert sum(bool(line) for text in texts.values() for line in text.splitlines()) < 15
    for name, language in (("tasks.csv", "csv"), ("agent.py", "python"), ("rubric.yaml", "yaml")):
        (tmp_path / name).write_text(texts[language])
    run, policy, gate = (shlex.split(line) for line in texts["sh"].splitlines())
    (tmp_path / policy[-1]).write_text(policy[1])
    with ToolUser() as server:
        env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
        assert [cli(*command[1:], env=env).returncode for command in (run, gate)] == [0, 0]
        assert len(server.requests) == 12
        (tmp_path / "agent.py").write_text(texts["python"].replace("refunded", "lost"))
        assert [cli(*command[1:], env=env).returncode for command in (run, gate)] == [0, 1]


def test_a_column_reaches_the_agent_however_its_header_is_spelt(tmp_path):
    tasks = write(tmp_path / "tasks.csv", "INPUT,Order ID,DAYS\nWhere is it?,A17,3")
    run = jk.run_agent(tasks, lambda task: f"{task.order_id} {task.get('days')} {task['Order ID']} {task.get('plan')}")
    assert [trace.answer for trace in run.traces()] == ["A17 3 A17 None"]


@pytest.mark.parametrize(
    ("returned", "status"),
    [
        ("Done.", "unsure"),
        ({"role": "assistant", "content": "Done."}, "unsure"),
        (iter(["Do", "ne."]), "unsure"),
        (("Done.", WORKED), "pass"),
        (WORKED[-1:], "fail"),
        (WORKED, "pass"),
        ([{"role": "user", "content": "Go"}, *WORKED], "pass"),
        ({"messages": WORKED}, "pass"),
        ({"output": "Done.", "tool_calls": [{"name": "look_up", "args": {}}]}, "pass"),
        (
            jk.Trace(
                "x", [jk.Step("tool_call", tool=jk.ToolCall("look_up")), jk.Step("message", "assistant", "Done.")]
            ),
            "pass",
        ),
    ],
)
def test_calls_are_read_from_what_is_returned_or_count_as_unrecorded(returned, status):
    run = jk.run_agent(["Go"], lambda task: returned, LOOKS)
    ((trace,), (grade,)) = run.traces(), run.grades()
    assert (said(trace)[0], said(trace).count("Go"), trace.answer) == ("Go", 1, "Done.")
    assert grade.verdicts["looks"].status == status


def test_spans_go_to_their_own_trial(tmp_path):
    source = """
        import asyncio
        from opentelemetry import trace

        async def answer(task):
            about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": task.input}
            with trace.get_tracer("mine").start_as_current_span("execute_tool", attributes=about):
                await asyncio.sleep(0.05)
            return "Done."
    """
    run = jk.run_agent(["look_up", "other", "third"], f"{write(tmp_path / 'a.py', source)}:answer", LOOKS)
    assert [said(trace) for trace in run.traces()] == [[name, name, "Done."] for name in ("look_up", "other", "third")]
    assert list(outcomes(run).values()) == ["pass", "fail", "fail"]
    assert jk.summarize(run).tools["look_up"].latency_ms.p50 >= 50


def test_an_agent_that_sets_up_tracing_on_its_first_call_still_exports(tmp_path):
    source = f"""
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

        tracer = trace.get_tracer("mine")

        def answer(task):
            provider = TracerProvider()
            exporter = ConsoleSpanExporter(out=open({str(tmp_path / "own")!r}, "w"))
            provider.add_span_processor(SimpleSpanProcessor(exporter))
            trace.set_tracer_provider(provider)
            about = {{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": task.input}}
            with tracer.start_as_current_span("execute_tool", attributes=about):
                return "Done."
    """
    run = jk.run_agent(["look_up"], f"{write(tmp_path / 'a.py', source)}:answer", LOOKS)
    (trace,) = run.traces()
    assert said(trace) == ["look_up", "look_up", "Done."]
    assert f"0x{trace.metadata['otel_trace_id']}" == json.loads((tmp_path / "own").read_text())["context"]["trace_id"]


def test_the_agent_sees_its_row_but_no_expected_answer():
    seen = []
    row = {"Question": "2 + 2?", "Expected Output": "4", "gold_notes": "x", "plan": "pro", "target_language": "de"}
    run = jk.run_agent(pd.DataFrame([row]), lambda task: seen.append(dict(task)) or "4", RIGHT, trials=2)
    assert seen[0].keys() == {"id", "input", "history", "trial", "session", "plan", "target_language"}
    assert [(grade.trial, grade.outcome) for grade in run.grades()] == [(0, "pass"), (1, "pass")]


TROUBLED = """
    import os, subprocess, sys, time
    from pathlib import Path

    def answer(task):
        print("working")
        if task.input == "raise":
            raise KeyError("gone")
        if task.input == "die":
            os._exit(7)
        if task.input == "hang":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            Path(__file__).with_name("pid").write_text(str(child.pid))
            time.sleep(60)
        return "fine"
"""


def test_a_crash_or_a_hang_fails_that_trial_only(cli, tmp_path):
    write(tmp_path / "a.py", TROUBLED)
    (tmp_path / "t.csv").write_text(
        "id;input;reference\n" + "".join(f"{n};{n};fine\n" for n in ("raise", "die", "hang", "ok"))
    )
    (tmp_path / "r.yaml").write_text(json.dumps(RIGHT))
    done = cli("run", "t.csv", "--agent", "a.py:answer", "-r", "r.yaml", "--deadline", 2, "--concurrency", 2, "--json")
    assert (done.returncode, json.loads(done.stdout)["outcomes"]["fail"]) == (0, 3)
    errors = [trace.outcome.error for trace in jk.Run.load(tmp_path / "runs/t").traces()]
    assert errors == [
        "KeyError: 'gone' (a.py:8)",
        "its process ended with status 7",
        "no answer within 2 s (--deadline)",
        None,
    ]
    assert eventually(lambda: is_gone(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize("waits", [time.sleep, asyncio.sleep])
def test_a_function_has_a_deadline_too(waits):
    async def slow(task):
        return await waits(float(task.input), "fine")

    agent = slow if waits is asyncio.sleep else lambda task: waits(float(task.input)) or "fine"
    tasks = [{"id": seconds, "input": seconds, "reference": "fine"} for seconds in ("0", "20")]
    assert outcomes(jk.run_agent(tasks, agent, RIGHT, deadline=1)) == {"0": "pass", "20": "fail"}


def test_just_so_many_run_at_once():
    running, most, together = [], [], threading.Barrier(3, timeout=20)

    def agent(task):
        running.append(task)
        together.wait()
        most.append(len(running))
        together.wait()
        running.pop()

    jk.run_agent(list("abcdef"), agent, concurrency=3)
    assert most == [3] * 6


def test_a_date_in_a_workbook_is_a_date(tmp_path):
    pd.DataFrame({"Question": ["When?"], "Solution": [pd.Timestamp("2024-03-05")]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert list(outcomes(jk.run_agent(tmp_path / "t.xlsx", lambda task: "On 2024-03-05.", RIGHT)).values()) == ["pass"]


@pytest.mark.parametrize("whole", [True, False])
def test_follow_ups(whole):
    def agent(task):
        return [*task.messages * whole, *WORKED[:2], {"role": "assistant", "content": f"{len(task.history)} before"}]

    (trace,) = jk.run_agent([{"input": "One", "follow_ups": "Two\nOne"}], agent, LOOKS).traces()
    assert said(trace) == ["One", "look_up", "0 before", "Two", "look_up", "2 before", "One", "look_up", "4 before"]


def test_a_simulated_user_has_a_goal_that_the_agent_never_sees(tmp_path):
    seen, tasks = [], [{"goal": "Get a SECRET refund", "persona": "TERSE"}]

    def user(asked):
        return Reply(json.dumps({"done": "</turn>" in asked.prompt and "2 before" in asked.prompt, "message": "Help"}))

    def agent(task):
        seen.append(repr(task))
        return f"{len(task.history)} before </conversation>"

    with JudgeServer(user) as server:
        (trace,) = jk.run_agent(tasks, agent, user_model="phi4", base_url=server.url).traces()
        (cut,) = jk.run_agent(tasks, agent, user_model="phi4", base_url=server.url, max_turns=1).traces()
    assert ([step.role for step in trace.steps], cut.outcome.stop_reason) == (["user", "assistant"] * 2, "out_of_turns")
    assert not any(word in task for task in seen for word in ("SECRET", "TERSE"))
    assert all("TERSE" in asked.prompt and asked.prompt.count("</conversation>") == 1 for asked in server.requests)


def test_a_user_that_fails_is_not_held_against_the_agent():
    tasks = [{"id": "plain", "input": "Hi", "reference": "Hi"}, {"id": "talk", "goal": "Chat"}]
    with JudgeServer(lambda asked: Reply("no JSON")) as server:
        run = jk.run_agent(tasks, str, RIGHT, user_model="phi4", base_url=server.url)
    assert (outcomes(run), jk.summarize(run).incomplete) == ({"plain": "pass"}, True)


def test_a_user_that_fails_does_not_cost_a_process_each_time(tmp_path):
    starts = tmp_path / "starts"
    agent = write(tmp_path / "a.py", f"print('start', file=open({str(starts)!r}, 'a'), flush=True)\nanswer = str")
    tasks = [{"goal": "Chat"}, {"goal": "Complain"}, {"input": "Hi", "reference": "Hi"}]
    with JudgeServer(lambda asked: Reply("no JSON")) as server:
        jk.run_agent(tasks, f"{agent}:answer", RIGHT, user_model="phi4", base_url=server.url, concurrency=1)
    assert starts.read_text().split() == ["start"]


def test_a_holdout_shows_an_agent_that_has_learnt_its_tasks_and_shows_nothing_else(tmp_path):
    tasks = [{"input": f"question{n}x", "reference": "yes"} for n in range(100)]
    first = jk.run_agent(tasks, lambda task: "yes", RIGHT, holdout="25%", out=tmp_path)
    learnt = {trace.request for trace in first.traces()}
    assert "too much for chance" not in first._repr_html_()
    run = jk.run_agent(tasks[::-1], lambda task: "yes" if task.input in learnt else "no", RIGHT, out=tmp_path)
    found = jk.summarize(run)
    assert (found.raw.rate, found.holdout.raw.rate, found.holdout.tasks) == (1, 0, 100 - len(learnt))
    assert 15 < found.holdout.tasks < 35
    assert "too much for chance" in " ".join(run._repr_html_().split())
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert {task["input"] for task in tasks if task["input"].encode() in stored} == learnt


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        ("id,ask\na,Hi", [], "t.csv:2: this task has no `input`"),
        ("id,input\na,Hi\na,Ho", [], "t.csv:3: the id 'a' is already used"),
        ("input,expected answer,expected output\nHi,a,b", [], "--column reference=NAME"),
        ("goal\nChat", [], "--user-model"),
        ("input\nHi", ["--holdout", "20"], "such as 20%"),
        ("input\nHi", ["--seed", "1"], "--seed is for scenarios"),
        ("input\nHi", [], "No module named 'nowhere'"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(cli, tmp_path, table, flags, words):
    (tmp_path / "t.csv").write_text(table)
    (tmp_path / "a.py").write_text("import nowhere")
    done = cli("run", "t.csv", "--agent", "a.py:answer", *flags)
    assert done.returncode == 2
    assert words in " ".join(done.stderr.split())


def test_nothing_particular_to_unix_is_needed(tmp_path):
    (tmp_path / "a.py").write_text("import os\ndef answer(task): return str(hasattr(os, 'fork'))")
    # Every process of the run starts without them.
    lacking = """
        import asyncio, os, signal, subprocess, sys, psutil
        for name in ("fork", "register_at_fork", "killpg", "setsid", "getuid"):
            delattr(os, name)
        del signal.SIGALRM, signal.SIGHUP, signal.setitimer
        sys.modules.update(dict.fromkeys(["resource", "pwd", "grp", "termios", "pty"]))
    """
    script = """
        import judgekit as jk
        run = jk.run_agent(["Hi"], "a.py:answer", {"id": "r", "check": {"answer_contains": "False"}})
        print(next(run.grades()).outcome)
    """
    write(tmp_path / "sitecustomize.py", lacking)
    command, env = [sys.executable, write(tmp_path / "s.py", script)], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "pass\n", done.stderr
