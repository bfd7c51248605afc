"""The adapters in examples/harnesses. A framework that is not installed is skipped."""

import shlex
import sys
from importlib.util import find_spec

import pytest

from judgekit.harness.runner import run_scenarios
from judgekit.harness.summary import summarize_harness
from tests.conftest import ROOT
from tests.support.benching import play

EXAMPLES = ROOT / "examples" / "harnesses"


@pytest.mark.parametrize(
    ("package", "adapter"),
    [("pydantic_ai", "with_pydantic_ai"), ("agents", "with_openai_agents"), ("langchain_openai", "with_langgraph")],
)
def test_a_framework_passes_the_smoke_scenarios(package, adapter):
    if not find_spec(package):
        pytest.skip(f"needs {package}, {'the' if package == 'pydantic_ai' else 'an optional'} framework")
    summary = summarize_harness(run_scenarios(["smoke", "follow-up", "cancellation"], EXAMPLES / f"{adapter}.py"))
    assert (summary.flaws, summary.overall.success.least) == ([], 1)


def test_a_command_gets_its_tools_over_mcp(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    run = run_scenarios("passing-error", command=shlex.join([sys.executable, "over_mcp.py"]))
    assert [grade.outcome for grade in run.grades()] == ["pass"]


@pytest.mark.parametrize(("command", "answer", "error"), [("cat", "你好", None), ("false", "", "exited with status 1")])
def test_a_command_reads_the_request_and_prints_the_answer(tmp_path, command, answer, error):
    ((trace, _),) = play(tmp_path, "input: 你好", None, command=command)
    assert trace.answer == answer
    assert error in trace.outcome.error if error else trace.outcome.error is None
