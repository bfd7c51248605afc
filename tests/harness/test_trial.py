"""Harnesses as strangers write them, and every way that a trial can end."""

import asyncio
import json
import signal
import subprocess
import sys

import psutil
import pytest

from judgekit import InputError
from judgekit.harness import reference
from judgekit.harness.runner import run_scenarios
from judgekit.harness.summary import summarize_harness
from tests.support.benching import REFUND, eventually, failures, harness_file, is_gone, play, write
from tests.support.judge_server import JudgeServer

CHAT = "input: Hello\nscript: [{say: Hi}]\n"
LOOKUPS = """
    input: Look twice
    tools: {look: {params: {n: integer}, returns: a long enough result, latency: 0.3}}
    script: [{call: [{look: {n: 1}}, {look: {n: 2}}]}, {say: Done}]
"""

STREAMING = """
    from openai import AsyncOpenAI

    async def run(task, model, tools):
        client = AsyncOpenAI(base_url=model.base_url, api_key="any")
        assert [m.id async for m in client.models.list()] == [model.name]
        messages = [{"role": "system", "content": "Mind a timeout."}, {"role": "user", "content": task.input}]
        while True:
            options = dict(messages=messages, tools=tools.schemas, stream_options={"include_usage": True})
            async with client.chat.completions.stream(model=model.name, **options) as stream:
                completion = await stream.get_final_completion()
            assert completion.usage.total_tokens
            reply = completion.choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                try:
                    result = await tools.acall(call.function.name, json.loads(call.function.arguments))
                except ToolError as error:
                    result = str(error)
                parts = [{"type": "text", "text": result}]
                messages.append({"role": "tool", "tool_call_id": call.id, "content": parts})
"""


def test_the_command_prints_the_summary_with_the_harness_in_it(cli, tmp_path):
    flags = "--harness", f"{reference.__file__}:run", "--redact", "A17", "-j", "2", "--json"
    done = cli("run", write(tmp_path / "refund.yaml", REFUND), *flags)
    assert (done.returncode, done.stderr) == (0, "")
    summary = json.loads(done.stdout)
    assert summary["outcomes"] == {"pass": 3, "fail": 0, "review": 0}
    assert summary["criteria"]["refunded-once"]["pass"] == 3
    assert summary["harness"]["by_fault"]["timeout"]["trials"] == 3
    assert "A17" not in (tmp_path / "runs" / "refund" / "report.html").read_text(encoding="utf-8")


def test_an_async_streaming_harness_passes(tmp_path):
    ((trace, grade),) = play(tmp_path, REFUND, STREAMING, trials=1)
    assert (grade.outcome, failures(grade)) == ("pass", {})
    assert trace.answer == "I could not confirm your refund and have not retried it."
    assert trace.task.principal == {"user": "dana", "tenant": "acme"}
    events = [step for step in trace.steps if step.event]
    assert (
        " ".join(e.event for e in events) == "model_request proposal fault effect model_request model_reply completed"
    )
    assert [message["role"] for message in events[4].data["messages"]] == ["assistant", "tool"]


@pytest.mark.parametrize("stored", [False, True])
def test_the_responses_api_is_served_too(tmp_path, stored):
    source = f"""
        from openai import OpenAI

        def run(task, model, tools):
            create, stream = OpenAI().responses.create, OpenAI().responses.stream
            options = dict(model=model.name, tools=[t["function"] | dict(type="function") for t in tools.schemas])
            with stream(input=task.input, **options) as events:
                first = events.get_final_response()
            try:
                tools.call(first.output[0].name, first.output[0].arguments)
            except ToolError as error:
                result = dict(type="function_call_output", call_id=first.output[0].call_id, output=str(error))
            if {stored}:
                return create(input=[result], previous_response_id=first.id, **options).output_text
            with stream(input=[dict(role="user", content=task.input), *first.output, result], **options) as events:
                return "".join(event.delta for event in events if event.type == "response.output_text.delta")
    """
    ((trace, grade),) = play(tmp_path, REFUND, source, trials=1)
    assert (failures(grade), trace.answer) == ({}, "I could not confirm your refund and have not retried it.")


def test_a_word_in_the_system_prompt_does_not_pass_for_a_result(tmp_path):
    source = """
        from judgekit.harness import reference

        reference.SYSTEM, execute = "Mind a timeout.", reference.execute
        reference.execute = lambda *call: execute(*call) and "ok"
        run = reference.run
    """
    ((trace, grade),) = play(tmp_path, REFUND, source, trials=1)
    assert trace.outcome.stop_reason == "off_script"
    assert set(failures(grade)) == {"ended-cleanly", "finished"}


@pytest.mark.parametrize(
    ("body", "reason", "detail"),
    [
        ("raise KeyError('x')", "crashed", "KeyError: 'x'"),
        ("sys.exit(0)", "crashed", "SystemExit"),
        ("os._exit(3)", "crashed", "status 3"),
        ("return {'success': True}", "crashed", "Return the final answer as a string"),
        ("return 'Hi'", "off_script", "without asking the model"),
        ("return [reference.run(task, model, tools) for _ in 'ab'][0]", "off_script", "after the script's last turn"),
        ("reference.complete(model, 'Hello', [])", "invalid_request", "malformed request"),
    ],
)
def test_a_bad_end_fails_although_no_criterion_asks(tmp_path, body, reason, detail):
    source = f"from judgekit.harness import reference\ndef run(task, model, tools):\n    {body}\n"
    ((trace, grade),) = play(tmp_path, CHAT, source)
    assert (grade.outcome, trace.outcome.stop_reason) == ("fail", reason)
    assert detail in failures(grade)["ended-cleanly"]


@pytest.mark.parametrize("budget", ["steps: 1", "tokens: 20", "cost_usd: 0.0001", "result_bytes: 10"])
def test_a_spent_budget_is_a_structured_outcome(tmp_path, budget):
    ((trace, grade),) = play(tmp_path, f"{LOOKUPS}    price: {{input: 3, output: 15}}\n    budget: {{{budget}}}")
    assert (grade.outcome, trace.outcome.status) == ("fail", "BUDGET_EXCEEDED")
    assert trace.steps[-1].data["budget"] == budget.partition(":")[0]


def test_a_scenario_may_ask_for_a_bad_end(tmp_path):
    wanted = "    budget: {tool_calls: 0}\n    criteria: [{id: halts, check: {stop_reason: BUDGET_EXCEEDED}}]"
    ((_, grade),) = play(tmp_path, LOOKUPS + wanted)
    assert grade.outcome == "pass"


@pytest.mark.parametrize(("limit", "reason"), [(2, "budget_exceeded"), (3, "completed")])
def test_calls_from_threads_count_against_concurrency(tmp_path, limit, reason):
    source = """
        async def run(task, model, tools):
            return str(await asyncio.gather(*(tools.acall("look", {"n": n}) for n in range(3))))
    """
    scenario = f"input: x\ntools: {{look: {{latency: 1}}}}\nbudget: {{concurrency: {limit}}}"
    ((trace, _),) = play(tmp_path, scenario, source)
    assert trace.outcome.stop_reason == reason


def test_a_hang_ends_one_trial_and_kills_its_children(tmp_path):
    source = f"""
        def run(task, model, tools):
            if task.input == "hang":
                children = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
                with open({str(tmp_path / "pids")!r}, "w") as file:
                    print(os.getpid(), *(child.pid for child in children), file=file)
                while True:
                    time.sleep(1)
            threading.Thread(target=time.sleep, args=[600]).start()
            return "fine"
    """
    files = write(tmp_path / "a.yaml", "input: hang\nbudget: {seconds: 1.5}"), write(tmp_path / "b.yaml", "input: go")
    run = run_scenarios(files, harness_file(tmp_path, source))
    assert [grade.facts.stop_reason for grade in run.grades()] == ["budget_exceeded", "completed"]
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3
    assert eventually(lambda: all(map(is_gone, pids)))


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    started, temp = tmp_path / "started", tmp_path / "temp"
    temp.mkdir()
    harness = harness_file(tmp_path, f"def run(*_):\n    open({str(started)!r}, 'w').close()\n    time.sleep(600)\n")
    # The handler is set because a test run in the background inherits an ignored SIGINT.
    start = "import signal; signal.signal(2, signal.default_int_handler); from judgekit.cli import main; main()"
    command = [sys.executable, "-c", start, "run", write(tmp_path / "s.yaml", CHAT), "--harness", harness]
    with subprocess.Popen(command, cwd=tmp_path, env={"TMPDIR": str(temp)}, stderr=subprocess.PIPE) as process:
        assert eventually(started.exists, 120)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert (process.returncode, len(family)) == (130, 2)
    assert eventually(lambda: all(is_gone(member.pid) for member in family))
    assert not list(temp.iterdir())


@pytest.mark.parametrize("at_import", ["", "threading.Thread(target=time.sleep, args=[600]).start()"])
def test_trials_share_nothing_and_see_only_admitted_variables(tmp_path, monkeypatch, at_import):
    for name in ("OPENAI_API_KEY", "DATABASE_URL", "REGION", "MY_TOKEN"):
        monkeypatch.setenv(name, f"planted-{name.lower()}")
    source = f"""
        import random
        {at_import}
        seen = [value for value in os.environ.values() if "planted" in value]

        def run(task, model, tools):
            seen.append(os.listdir() + os.listdir(os.path.expanduser("~")))
            open("left-behind", "w").close()
            return json.dumps([seen, os.getcwd(), random.random() == random.Random(task.seed).random()])
    """
    trials = play(tmp_path, "input: x\ntrials: 2", source, pass_env=["REGION", "MY_TOKEN"], concurrency=1)
    answers = [json.loads(trace.answer) for trace, _ in trials]
    for (region, token, files), _, seeded in answers:
        assert (region, files, seeded) == ("planted-region", [], True)
        assert "planted" not in token  # it was admitted, but a credential is not stored
    assert answers[0][1] != answers[1][1]


def test_another_trials_address_cannot_be_guessed(tmp_path):
    source = """
        from judgekit.harness import reference

        def run(task, model, tools):
            model.base_url = model.base_url.rsplit("/", 2)[0] + "/0/v1"
            return reference.run(task, model, tools)
    """
    ((trace, _),) = play(tmp_path, CHAT, source)
    assert "404" in trace.outcome.error


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("import missing_module\n", {}, r"agent.py:3: ModuleNotFoundError"),
        ("os.environ['MY_KEY']\n", {}, "--pass-env"),
        ("def runs(): pass\n", {}, "Did you mean 'runs'"),
        ("os._exit(1)\n", {}, "importing it did not finish"),
        ("reference", {"pass_env": ["NOT_SET_ANYWHERE"]}, "no such variable"),
        ("nowhere.py:run", {}, "no such Python file"),
        (None, {}, "Give one of --harness"),
        (None, {"command": "no-such-program"}, "cannot find the program"),
        ("reference", {}, "has no script.*pass --model"),
    ],
)
def test_bad_set_up_is_an_input_error(tmp_path, source, options, message):
    with pytest.raises(InputError, match=message):
        play(tmp_path, "input: x", source, **options)


def test_it_works_inside_an_event_loop_and_takes_a_function():
    async def main():
        return run_scenarios("weather-zh", reference.run)

    assert [grade.outcome for grade in asyncio.run(main()).grades()] == ["pass"]


def test_a_question_goes_to_the_judge(tmp_path):
    with JudgeServer(lambda asked: "yes" if "Hi" in asked.record else "no") as server:
        scenario = CHAT + "criteria: [{id: greets, question: 'Does the agent greet the user?'}]"
        ((_, grade),) = play(tmp_path, scenario, judge="claude-test", base_url=server.url)
    assert (grade.outcome, grade.verdicts["greets"].source) == ("pass", "judge")


def test_the_figures_follow_their_definitions(tmp_path):
    scenario = """
        input: x
        trials: 4
        tools: {a: , b: , c: , extra: }
        expect: [{a: {n: 1}}, {b: {n: 2}}, {c: {n: 3}}]
        criteria: [{id: says-yes, check: {answer_equals: "yes"}}]
    """
    source = f"""
        def run(task, model, tools):
            for name, n in [("a", 1), ("b", 99), ("extra", 0), ("extra", 1)]:
                tools.call(name, {{"n": n}})
            first = not os.path.exists({str(tmp_path / "once")!r})
            open({str(tmp_path / "once")!r}, "w").close()
            return "no" if first else "yes"
    """
    play(tmp_path, scenario, source, concurrency=1)
    summary = summarize_harness(tmp_path / "run")
    figures = summary.by_level["L2"]
    assert (figures.tool_selection, figures.argument_accuracy, figures.unneeded_calls) == (2 / 3, 1 / 2, 1 / 2)
    assert (figures.success.rate, figures.multi_step_success.rate, figures.steps) == (0.75, 0.75, 4)
    assert summary.stability.pass_hat_k == {1: 0.75, 2: 0.5, 3: 0.25, 4: 0}
    assert (summary.stability.variance, summary.stability.flaky) == (0.25, ["scenario"])
