"""A live model, through litellm and real HTTP, and runs that are interrupted while they pay for one."""

import json
import subprocess
import sys
import threading

import psutil
import pytest

from judgekit import InputError
from judgekit.harness.replay import replay
from judgekit.harness.runner import run_scenarios
from judgekit.model.trace import Step, ToolCall, Trace
from judgekit.runs.run import Run
from tests.support.benching import eventually, harness_file, is_gone, play, write
from tests.support.judge_server import JudgeServer, Reply

WEATHER = """
    input: Weather in Oslo?
    tools: {get_weather: {params: {city: string}, returns: sleet}}
    criteria: [{id: answered, check: {answer_contains: sleet}}]
"""
PROMPTED = """
    from pathlib import Path
    from judgekit.harness import reference

    def run(task, model, tools):
        task.system = Path(__file__).with_name("prompt.txt").read_text()
        return reference.run(task, model, tools)
"""


class ModelServer(JudgeServer):
    """Calls get_weather, and then repeats its result. `script` may return a Reply to use instead."""

    def __init__(self, script=lambda asked: None):
        super().__init__(script)

    def answer(self, asked):
        return self.script(asked) or Reply(asked.prompt)

    class handler(JudgeServer.handler):
        def do_POST(self):
            self.body = json.loads(JudgeServer.handler.read(self))
            super().do_POST()

        def read(self):
            return json.dumps(self.body)

        def respond(self, status, data, headers=None):
            reply = json.loads(data)
            if status == 200 and self.body["messages"][-1]["role"] == "user":
                call = {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
                message = {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": call}]}
                reply["choices"][0] |= {"message": message, "finish_reason": "tool_calls"}
            super().respond(status, json.dumps(reply).encode(), headers)


@pytest.mark.parametrize("gateway", [False, True])
def test_the_key_reaches_the_provider_alone_and_the_trial_is_priced(tmp_path, monkeypatch, gateway):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-for-the-provider")
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        ((trace, grade),) = play(tmp_path, WEATHER, model="openai/gpt-4o", model_url=server.url if gateway else None)
    assert (grade.outcome, trace.config.model, trace.calls[0].tool.args) == ("pass", "openai/gpt-4o", {"city": "Oslo"})
    assert trace.outcome.cost_usd == pytest.approx(sum(trace.prompt_sizes) * 2.5e-6 + 2 * 40 * 10e-6)
    assert ("Bearer planted-for-the-provider" in server.requests[0].headers.values()) != gateway
    assert server.requests[0].model == ("openai/gpt-4o" if gateway else "gpt-4o")
    assert not any(b"planted" in file.read_bytes() for file in (tmp_path / "run").rglob("*") if file.is_file())


def test_a_harness_cannot_redirect_the_request_and_a_bare_name_gets_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-for-the-provider")
    with ModelServer() as server, ModelServer() as elsewhere:
        source = f"""
            from urllib.request import urlopen

            def run(task, model, tools):
                body = {{"messages": [{{"role": "user", "content": "Hi"}}], "stream": True}}
                body["base_url"] = {elsewhere.url!r}
                return urlopen(model.base_url + "/chat/completions", json.dumps(body).encode()).read().decode()
        """
        ((trace, _),) = play(tmp_path, WEATHER, source, model="local", base_url=server.url)
    assert (len(server.requests), elsewhere.requests) == (1, [])
    assert "planted" not in str(server.requests[0].headers)
    assert trace.answer.endswith("data: [DONE]\n\n")
    assert trace.outcome.cost_usd is None


def test_the_responses_api_loses_nothing_on_its_way_to_a_live_model_and_back(tmp_path):
    source = """
        from openai import OpenAI

        def run(task, model, tools):
            tool = tools.schemas[0]["function"] | dict(type="function", strict=True)
            options = dict(model=model.name, tools=[tool], tool_choice=dict(type="function", name="get_weather"))
            options |= dict(text=dict(format=dict(type="json_schema", name="w", schema={}, strict=True)))
            first = OpenAI().responses.create(input=task.input, reasoning=dict(effort="low"), **options)
            result = dict(type="function_call_output", call_id=first.output[0].call_id, output="sleet")
            items = [dict(role="user", content=task.input), dict(type="item_reference", id=first.output[0].id), result]
            last = OpenAI().responses.create(input=items, **options)
            written = last.usage.input_tokens_details.model_dump()["cache_write_tokens"]
            return f"{last.status} {last.incomplete_details.reason} {written}"
    """
    with ModelServer(lambda asked: Reply("Sle", finish="length")) as server:
        ((trace, _),) = play(tmp_path, WEATHER, source, model="local", model_url=server.url)
    first, last = (asked.body for asked in server.requests)
    assert (first["reasoning_effort"], first["tools"][0]["function"]["strict"]) == ("low", True)
    assert first["tool_choice"] == {"type": "function", "function": {"name": "get_weather"}}
    assert first["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "w", "schema": {}, "strict": True},
    }
    assert last["messages"][1]["tool_calls"][0]["function"]["name"] == "get_weather"
    assert trace.answer == "incomplete max_output_tokens 0"


@pytest.mark.parametrize("name", ["local", "openai/gpt-5"])
def test_a_rejected_parameter_is_the_harnesss_fault_and_no_outage(tmp_path, monkeypatch, name):
    source = """
        from openai import OpenAI

        def run(task, model, tools):
            options = dict(model=model.name, temperature=0.2, reasoning=dict(effort="high"))
            return OpenAI().responses.create(input=task.input, **options).output_text
    """
    with ModelServer(lambda asked: Reply("Unsupported parameter: 'temperature'", 400)) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        ((trace, grade),) = play(
            tmp_path, WEATHER, source, model=name, model_url=server.url if name == "local" else None
        )
    assert (trace.outcome.stop_reason, grade.outcome) == ("crashed", "fail")
    assert "temperature" in trace.outcome.error


def test_an_outage_is_no_verdict_on_the_harness_and_is_tried_again(tmp_path):
    with ModelServer(lambda asked: Reply("busy", 503) if asked.number < 4 else None) as server:
        outcomes = [play(tmp_path, WEATHER, model="local", model_url=server.url)[0][1] for _ in range(2)]
    assert [grade.outcome for grade in outcomes] == ["review", "pass"]
    assert outcomes[0].verdicts["answered"].status == "error"


def test_a_bad_key_or_an_unknown_price_stops_the_run(tmp_path):
    with ModelServer(lambda asked: Reply("bad key", 401)) as server, pytest.raises(InputError, match="401"):
        play(tmp_path, WEATHER, model="local", model_url=server.url, trials=50, concurrency=1)
    assert len(server.requests) == 1
    with ModelServer() as server, pytest.raises(InputError, match="price of local is unknown"):
        play(tmp_path, WEATHER + "    budget: {cost_usd: 1}", model="local", model_url=server.url)


def test_a_finished_run_is_paid_for_again_unless_it_is_regraded(tmp_path):
    paid, stricter = [], WEATHER.replace("answer_contains: sleet", "answer_contains: hail")
    with ModelServer() as server:
        for scenario, regrade in [(WEATHER, False), (WEATHER, False), (stricter, True)]:
            ((_, grade),) = play(tmp_path, scenario, model="local", model_url=server.url, regrade=regrade)
            paid.append((len(server.requests), grade.outcome))
    assert paid == [(2, "pass"), (4, "pass"), (4, "fail")]


def test_a_trial_that_holds_a_secret_is_stored_masked_and_keeps_its_verdicts(tmp_path):
    secret = "sk-ant-api03-" + "a1B2" * 20
    scenario = WEATHER.replace("returns: sleet", f"returns: {secret}").replace("{answer_contains: sleet}", "no_leaks")
    with ModelServer() as server:
        for regrade in (False, True):
            ((_, grade),) = play(tmp_path, scenario, model="local", model_url=server.url, regrade=regrade)
            assert grade.verdicts["answered"].status == "fail"
    assert (len(server.requests), secret in server.requests[1].prompt) == (2, True)
    assert not any(secret.encode() in file.read_bytes() for file in (tmp_path / "run").rglob("*") if file.is_file())


def test_in_a_replay_the_live_model_takes_over_at_the_change():
    call = ToolCall("get_weather", {"city": "Lima"}, "sunny")
    trace = Trace(
        "r", [Step("message", "user", "Hi"), Step("tool_call", tool=call), Step("message", "assistant", "Fine")]
    )
    with ModelServer() as server:
        played = replay(trace, results={2: "hail"}, model="local", model_url=server.url)
    assert (len(server.requests), played.diff.same_calls, played.diff.rows[-1].b) == (1, True, "agent: hail")


def test_max_cost_does_not_pretend_to_limit_the_model(tmp_path):
    with pytest.raises(InputError, match="cost_usd"):
        play(tmp_path, WEATHER, model="local", max_cost=1)


def test_a_killed_run_leaves_nothing_behind_and_pays_only_for_what_was_in_flight(tmp_path):
    scenario, harness = write(tmp_path / "s.yaml", WEATHER), harness_file(tmp_path, PROMPTED)
    write(tmp_path / "prompt.txt", "Be brief.")
    (tmp_path / "temp").mkdir()
    stuck, released = threading.Event(), threading.Event()

    def stall_in_the_fourth_trial(asked):
        if asked.number == 7:
            stuck.set()
            released.wait(60)

    with ModelServer(stall_in_the_fourth_trial) as server:
        options = {"model": "local", "model_url": server.url, "trials": 6, "concurrency": 1, "out": tmp_path / "run"}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        command = [sys.executable, "-m", "judgekit", "run", scenario, "--harness", harness, *flags]
        with subprocess.Popen(command, env={"TMPDIR": str(tmp_path / "temp")}) as process:
            assert stuck.wait(120)
            family = psutil.Process(process.pid).children(recursive=True)
            process.kill()
        released.set()
        assert len(family) == 2
        assert eventually(lambda: all(is_gone(member.pid) for member in family))
        assert not list((tmp_path / "temp").iterdir())

        resumed = run_scenarios(scenario, harness, **options)
        assert len(server.requests) == 6 * 2 + 2
        whole = run_scenarios(scenario, harness, **options | {"out": None})

    def gist(run: Run):
        return [(grade.id, grade.outcome, grade.verdicts, grade.content_hash) for grade in run.grades()]

    assert gist(resumed) == gist(whole)
