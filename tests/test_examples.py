"""The manual's remaining commands, in a real shell. Only addresses and ids are changed, to ones that exist here."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import judgekit as jk
from tests.support.judge_server import JudgeServer
from tests.test_docs import ROOT, blocks

EXAMPLE = ROOT / "examples/traces.jsonl"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs each line that uses judgekit, and gives the exit statuses. Every judge is one on loopback."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, "traces.jsonl")
    with JudgeServer(lambda asked: "no") as server:
        env = os.environ | {"ANTHROPIC_API_BASE": server.root, "ANTHROPIC_API_KEY": "unused"}

        def run(text):
            text = text.replace("http://localhost:8080/v1", server.url).replace(
                "ollama_chat/qwen3", f"qwen3@{server.url}"
            )
            lines = [line for line in text.splitlines() if "judgekit " in line]
            commands = [line.replace("judgekit ", f"'{sys.executable}' -m judgekit ") for line in lines]
            return [subprocess.run(["bash", "-c", command], env=env).returncode for command in commands]

        yield run


def test_the_readme(shell):
    *_, own_traces, local_judge = blocks("README.md", "sh")
    shutil.copy(ROOT / "examples/shop/agent.py", ".")
    Path("tasks.csv").write_text("input,order,days\nWhere is my order?,A1,0\n")
    jk.grade(EXAMPLE, judge=lambda messages: "no", out="runs/last-release")
    jk.run_agent("tasks.csv", "agent.py:answer", out="runs/main")
    # The viewer, which serves until it is stopped, has tests of its own.
    assert shell(re.sub(r"judgekit view .*\n", "", own_traces)) == [0, 0, 0, 3, 3]
    assert shell(local_judge) == [0, 0]


def test_reading(shell):
    Path("results").mkdir()
    for path, name in (("results/a.jsonl.gz", "a"), ("spans.jsonl.gz", "b"), ("day-1.jsonl.gz", "c")):
        Path(path).write_bytes(gzip.compress(json.dumps({"id": name, "input": "Hi", "output": "Hello"}).encode()))
    assert shell(blocks("docs/formats.md", "sh")[0].replace("s3://bucket", f"file://{Path.cwd()}")) == [0, 0, 0]
    assert [trace.run_id for trace in jk.read_traces("native.jsonl")] == ["a"]
    assert shell(blocks("docs/performance.md", "sh")[0].splitlines()[0]) == [0]


def test_scenarios_replay_and_diff(shell):
    running, replaying = blocks("docs/harness.md", "sh")
    Path("agent.py").write_text("from judgekit.harness.reference import run\n")
    assert shell(running) == [0, 0, 0]
    for name in ("before", "after"):
        jk.run_scenarios("weather-zh", "reference", trials=1, out=f"runs/{name}")
    # A live model is tested where there is a server to play it.
    replaying = re.sub(r" --model \S+", "", replaying.replace("--id r1", "--id refund-damaged-0"))
    assert shell(replaying) == [0, 0, 0, 0]
    assert Path("r1.yaml").exists()


def test_carrying_labels_and_sending_a_page(shell):
    labels = [{"id": "refund-damaged-0", "solved": "yes", "resolved": "yes"}]
    jk.grade(EXAMPLE, {"criteria": {"solved": "Solved?", "resolved": "Dealt with?"}}, labels=labels, out="RUN")
    carrying = blocks("docs/review.md", "text")[0].splitlines()
    for number, line in enumerate(carrying):
        jk.grade(EXAMPLE, {"criteria": {"resolved": f"Was it resolved, in wording {number}?"}}, out="RUN")
        assert shell(line) == [0]
        assert next(jk.Run.load("RUN").grades()).verdicts["resolved"].status == "pass"
    Path("labels-ann.csv").write_text("id,annotator,resolved\nrefund-damaged-1,ann,no\n")
    assert shell(blocks("docs/viewer.md", "text")[1]) == [0, 0]


def test_what_discover_prints_of_real_traces(shared_data, cli):
    printed = cli("discover", shared_data / "traces/tau-bench/gpt-4o-airline.json.gz").stdout
    shown = [line.removesuffix("…").strip() for line in blocks("docs/discover.md", "text")[0].splitlines()]
    assert [line for line in shown if line not in printed] == []
