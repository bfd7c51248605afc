"""Failure modes from a judge's notes and from people's, over real HTTP."""

import json
import re

import pytest

import judgekit as jk
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat

KEY = "sk-ant-api03-" + "a1B2c3D4e5" * 6
ASKED = {"id": "q", "question": "Is it good?"}


def script(asked):
    if "<notes>" in asked.prompt:
        notes = re.findall(r"^(\d+)\. (.*)", asked.prompt, re.MULTILINE)
        modes = [
            {
                "name": f"{word} reply",
                "description": f"It is {word}.",
                "question": f"Is it {word}, as {{{{ nobody }}}} likes?",
                "notes": [int(number) for number, text in notes if word in text] + [999],
            }
            for word in ("rude", "vague", "odd")
        ]
        return Reply(json.dumps({"modes": modes}))
    fault = re.search("rude|vague|odd", asked.record)
    if "Is it" in asked.question:
        return "yes" if fault and fault[0] in asked.question.partition("?")[0] else "no"
    return {"answer": "yes", "reason": f"It was {fault[0]}. </notes>", "step": 2} if fault else "no"


@pytest.fixture
def server():
    with JudgeServer(script) as server:
        yield server


@pytest.fixture
def traces():
    said = ["rude"] * 6 + ["vague"] * 3 + ["odd"] + ["fine"] * 10
    return [chat(f"t{n}", f"A {word} reply, {n}.", request=f"My key is {KEY}") for n, word in enumerate(said)]


def test_with_no_outcomes_at_all_notes_become_modes_and_a_rubric(cli, tmp_path, server, traces):
    jk.grade(traces, ASKED, out=tmp_path / "run")
    command = ("discover", "run", "--judge", "phi4", "--base-url", server.url, "--price", 1, 5, "--json")
    planned = json.loads(cli(*command, "--dry-run").stdout)
    assert (planned["requests"], server.requests) == (21, [])
    found = json.loads(cli(*command, "-o", "r.yaml").stdout)
    assert [(mode["id"], len(mode["traces"]), mode["share"]) for mode in found["modes"]] == [
        ("rude-reply", 6, 0.6),
        ("vague-reply", 3, 0.3),
    ]
    assert (found["unexplained"], found["modes"][0]["examples"][0]["step"]) == (["t9"], 2)
    assert server.requests[-1].prompt.count("</notes>") == 1
    assert not any(KEY in asked.prompt for asked in server.requests)
    assert (json.loads(cli(*command).stdout)["modes"], len(server.requests)) == (found["modes"], 21)

    graded = jk.grade(traces, tmp_path / "r.yaml", judge="phi4", base_url=server.url)
    assert [grade.outcome for grade in graded.grades()] == ["fail"] * 9 + ["pass"] * 11


def test_the_budget_holds_and_the_rest_is_asked_later(server, traces):
    run, options = jk.grade(traces, ASKED), {"judge": "phi4", "base_url": server.url, "price": (1, 5)}
    short = jk.discover(run, max_cost=0.015, concurrency=1, **options)
    assert (short.incomplete, 0 < len(server.requests) < 20, short.usage.cost_usd <= 0.015) == (True, True, True)
    assert not jk.discover(run, **options).incomplete
    assert sum("<notes>" not in asked.prompt for asked in server.requests) == 20


def test_a_grouping_that_cannot_be_read_is_said_and_not_kept(server, traces):
    run, options = jk.grade(traces, ASKED), {"judge": "phi4", "base_url": server.url}
    server.script = lambda asked: Reply("Sorry.") if "<notes>" in asked.prompt else script(asked)
    found = jk.discover(run, **options)
    assert (found.modes, found.incomplete, len(found.unexplained)) == ([], True, 10)
    server.script = script
    assert len(jk.discover(run, **options).modes) == 2


def test_peoples_notes_and_tags_count_first(server, traces):
    labels = [
        jk.Label("t0", "q", "no", note="Plainly odd"),
        jk.Label("t10", "q", "no", tags=("Too slow",), step=1),
        jk.Label("t11", "q", "no", tags=("too-slow",)),
        jk.Label("t12", "q", "yes", note="Not rude at all", tags=("fine",)),
        jk.Label("t9", "q", "no"),
    ]
    run = jk.grade(traces, ASKED, labels=labels)
    assert [(mode.id, mode.traces) for mode in jk.discover(run).modes] == [("too-slow", ["t10", "t11"])]
    found = {mode.id: mode.traces for mode in jk.discover(run, judge="phi4", base_url=server.url).modes}
    assert (found["odd-reply"], found["too-slow"]) == (["t0", "t9"], ["t10", "t11"])
    assert "1. (by a person) Plainly odd" in server.requests[-1].prompt
    assert not any("reply, 0." in asked.prompt for asked in server.requests)


def test_the_sample_takes_other_tasks_before_other_trials(server):
    traces = [
        chat(f"t{task}-{trial}", f"A rude one of {task}, {trial}.", task=f"t{task}")
        for task in range(8)
        for trial in range(task + 1)
    ]
    jk.discover(jk.grade(traces, ASKED), judge="phi4", base_url=server.url, limit=8)
    assert sorted(re.findall(r"one of (\d)", "".join(asked.record for asked in server.requests))) == list("01234567")


def test_modes_of_one_name_get_ids_that_no_other_has(server, traces):
    groups = [("rude 3", [1, 2, 3, 4]), ("rude", [5, 6, 7]), ("rude", [8, 9])]
    modes = [{"name": name, "description": "Rude.", "question": "Rude?", "notes": notes} for name, notes in groups]
    server.script = lambda asked: Reply(json.dumps({"modes": modes})) if "<notes>" in asked.prompt else script(asked)
    found = jk.discover(jk.grade(traces, ASKED), judge="phi4", base_url=server.url)
    assert len({mode.id for mode in found.modes}) == 3


@pytest.mark.parametrize("reply", ["unclear", Reply("Sorry.")])
def test_a_judge_that_decided_nothing_is_not_said_to_have_found_nothing(cli, tmp_path, server, traces, reply):
    jk.grade(traces, ASKED, out=tmp_path / "run")
    command = ("discover", "run", "--judge", "phi4", "--base-url", server.url)
    server.script = lambda asked: reply
    printed = cli(*command).stdout
    assert "The judge read no trace" in printed
    assert "No mode was found" not in printed


def test_a_judge_that_saw_no_fault_has_read_the_traces(server, traces):
    server.script = lambda asked: "no"
    assert jk.discover(jk.grade(traces, ASKED), judge="phi4", base_url=server.url).read == 20
