"""The examples in docs/decisions.md and docs/ci.md, run as they are printed."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import judgekit as jk
from judgekit import pytest_plugin
from tests.support.in_process import exit_status
from tests.support.judge_server import JudgeServer
from tests.support.known_agents import outcomes
from tests.support.stored_runs import check, store_run
from tests.test_docs import blocks

assert_trace, assert_scenario = pytest_plugin.assert_trace, pytest_plugin.assert_scenario

REFERENCE_HARNESS = "from judgekit.harness.reference import run\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_policy_holds_each_part_that_it_names():
    Path("gate.yaml").write_text(*blocks("docs/decisions.md", "yaml"))
    result = jk.gate(store_run("run", {"solved": check()}, outcomes(200, 200)), policy="gate.yaml")
    assert [name for name, part in result.parts.items() if part.status == "not_enough_evidence"] == [
        "contract",
        "safety",
        "operations",
        "human_review",
    ]


def test_the_pytest_examples(assert_trace, assert_scenario):
    steps = [{"type": "tool_call", "tool": {"name": name, "result": "ok"}} for name in ("verify", "issue_refund")]
    Path("traces").mkdir()
    Path("traces/refund.json").write_text(json.dumps({"run_id": "r1", "steps": steps}))
    Path("agent.py").write_text(REFERENCE_HARNESS)
    tests = {}
    exec(*blocks("docs/ci.md", "python"), tests)
    tests["test_refunds_follow_verification"](assert_trace)
    tests["test_a_timeout_is_not_refunded_twice"](assert_scenario)
    with JudgeServer(lambda asked: "no") as server, pytest.raises(pytest.fail.Exception, match="r1 failed"):
        tests["test_support_answers"](lambda *args, **options: assert_trace(*args, **options | on_loopback(server)))


def on_loopback(server):
    return {"judge": "claude-test", "base_url": server.url}


def test_the_scenarios():
    run, policy, gate = blocks("docs/ci.md", "sh")[1].splitlines()
    _, text, _, name = shlex.split(policy)
    Path(name).write_text(text)
    Path("agent.py").write_text(REFERENCE_HARNESS)
    assert [exit_status(run), exit_status(gate)] == [0, 0]


def test_the_workflow_plays_main_and_blocks_a_pull_request_that_breaks_a_task(tmp_path):
    (workflow,) = blocks("docs/ci.md", "yaml")
    steps = {step.get("name"): step.get("run") for step in YAML().load(workflow)["jobs"]["evaluate"]["steps"]}
    env = os.environ | {"MAIN": "HEAD", "GITHUB_WORKSPACE": str(tmp_path), "RUNNER_TEMP": str(tmp_path / "temp")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    def status(script):
        return subprocess.run(["bash", "-ec", script], env=env, capture_output=True, check=False).returncode

    Path("tasks.csv").write_text("input,reference\nA17,shipped\nB52,lost\n")
    Path("rubric.yaml").write_text("- {id: right, check: answer_contains}")
    Path("agent.py").write_text("def answer(task):\n    return {'A17': 'shipped', 'B52': 'lost'}[task.input]\n")
    assert status("git init -q; git add .; git -c user.name=ci -c user.email=ci@example.com commit -qm main") == 0
    Path("agent.py").write_text("def answer(task):\n    return 'shipped'\n")
    assert [status(steps["Baseline"]), status(steps["Decide"])] == [0, 1]
    assert "1 task broke" in Path("runs/new/gate.md").read_text()
