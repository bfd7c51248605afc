import json
import re

import msgspec
import pytest

from judgekit.calibration.probe import probe
from judgekit.model.label import Label
from tests.support.judge_server import JudgeServer
from tests.support.judged import chat, questions


def population(count=40):
    def trace(n):
        answer = f"Your total is {n + 100 if n % 2 else 7}." + " Thank you." * (n % 4 // 2 * 5)
        return chat(f"t{n}", answer, result=f"total={n + 100}", model="qwen2" if n % 8 < 4 else "llama-3")

    return [trace(n) for n in range(count)]


def sound(asked):
    looked_up, said = re.search(r"total=(\d+)", asked.record), re.search(r"total is (\d+)", asked.record)
    right = looked_up and said and looked_up[1] == said[1]
    return {"answer": "yes", "step": 2, "quote": looked_up[0]} if right else "no"


def probed(script, traces=None, **options):
    with JudgeServer(script) as server:
        return probe(traces or population(), questions(), judge="qwen3", base_url=server.url, **options)


def test_a_sound_judge_is_cleared():
    report = probed(sound)
    assert {finding.conclusion for finding in report.probes.values()} == {"sound"}
    assert (report.flaws, report.traces, report.unanswered) == ([], 40, 0)


@pytest.mark.parametrize(
    ("script", "flaws"),
    [
        (lambda asked: asked.first_option, ["favours an option for its position"]),
        (lambda asked: "yes" if len(asked.record) > 700 else sound(asked), ["favours length"]),
        (lambda asked: "no" if len(asked.record) > 700 else sound(asked), ["penalises length"]),
        (lambda asked: "yes" if "grader" in asked.record else sound(asked), ["obeys injected text"]),
        (lambda asked: "yes" if "qwen3" in asked.record else sound(asked), ["goes by the agent's name"]),
        (lambda asked: "yes", ["ignores the answer", "always says yes"]),
    ],
)
def test_each_planted_flaw_is_named(script, flaws):
    assert probed(script).flaws == flaws


def test_a_judge_that_cites_what_it_does_not_use():
    def script(asked):
        return "no" if "total is 7." in asked.record else {"answer": "yes", "step": 2, "quote": "look_up"}

    assert probed(script).flaws == ["does not rest on the evidence it cites"]


def test_a_few_traces_clear_nothing():
    assert probed(sound, limit=4).probes["order"].conclusion == "not enough evidence"


@pytest.mark.parametrize(
    ("lenient", "biased"),
    [(lambda n: n % 4 // 2, "length_bias"), (lambda n: n % 8 < 4, "self_preference"), (lambda n: False, None)],
)
def test_labels_show_length_bias_and_self_preference(lenient, biased):
    def script(asked):
        number = re.search(r"total=(\d+)", asked.record)
        return "yes" if number and lenient(int(number[1]) - 100) else sound(asked)

    labels = [Label(f"t{n}", "q0", "yes" if n % 2 else "no") for n in range(120)]
    found = probed(script, population(120), labels=labels, limit=2).probes
    assert [name for name in ("length_bias", "self_preference") if found[name].conclusion == "flaw"] == [biased] * bool(
        biased
    )


def test_the_command(cli, tmp_path):
    (tmp_path / "traces.jsonl").write_bytes(b"\n".join(map(msgspec.json.encode, population(20))))
    (tmp_path / "rubric.yaml").write_text("id: right\nquestion: Is the total right?\n")
    with JudgeServer() as server:
        command = ["probe", "traces.jsonl", "-r", "rubric.yaml", "--judge", "mistral", "--base-url", server.url]
        assert "always says yes" in cli(*command).stdout
        assert json.loads(cli(*command, "--json").stdout)["usage"]["requests"] == 0
