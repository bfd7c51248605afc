import subprocess
import sys

import pytest

from judgekit import pytest_plugin

assert_trace, assert_scenario = pytest_plugin.assert_trace, pytest_plugin.assert_scenario

REFUND = {
    "run_id": "r1",
    "steps": [
        {"type": "message", "role": "user", "content": "Refund A17."},
        {"type": "tool_call", "tool": {"name": "issue_refund", "args": {"order": "A17"}, "result": "done"}},
        {"type": "message", "role": "assistant", "content": "Refunded."},
    ],
}


def failure(assertion, *args, **options):
    with pytest.raises(pytest.fail.Exception) as caught:
        assertion(*args, **options)
    return str(caught.value)


def test_a_passing_trace_returns_its_run(assert_trace):
    run = assert_trace(REFUND, check={"called": "issue_refund"})
    assert [grade.outcome for grade in run.grades()] == ["pass"]


def test_a_failure_shows_the_step(assert_trace):
    rubric = {"id": "verified", "check": {"called_before": {"first": "verify", "then": "issue_refund"}}}
    message = failure(assert_trace, REFUND, rubric)
    assert message.startswith("r1 failed: verified\n")
    assert '[2] agent calls: issue_refund({"order":"A17"}) -> done' in message


def test_unknown_is_not_a_pass(assert_trace):
    unasked = failure(assert_trace, REFUND, {"id": "polite", "question": "Was it polite?"})
    assert "undecided" in unasked
    assert "judge=" in unasked
    assert "undecided" in failure(assert_trace, REFUND, check={"max_cost": 1})
    idle = {"id": "x", "when": {"called": "other"}, "check": "no_loops"}
    assert "no criterion applies" in failure(assert_trace, REFUND, idle)


def test_a_pass_rate_counts_the_undecided_as_not_passing(assert_trace):
    traces = [{"input": "Hi", "output": "Hello", "cost": cost} for cost in (0, 0, 0, 9, None)]
    run = assert_trace(traces, check={"max_cost": 1}, min_pass_rate=0.6)
    assert failure(assert_trace, run, min_pass_rate=0.7).startswith("60% ")


def test_an_unreadable_record_is_not_a_pass(assert_trace):
    assert "1 record could not be read" in failure(assert_trace, [REFUND, {"what": 1}], check="no_loops")


def test_many_failures_take_a_few_lines(assert_trace):
    message = failure(assert_trace, [{**REFUND, "run_id": f"r{n}"} for n in range(50)], check={"called": "verify"})
    assert "47 more traces" in message
    assert len(message.splitlines()) < 15


def claims_success(task, model, tools):
    return "Done."


def test_a_scenario_holds_a_harness_to_its_criteria(assert_scenario):
    assert {grade.outcome for grade in assert_scenario("verify-then-refund", "reference").grades()} == {"pass"}
    assert "failed" in failure(assert_scenario, "verify-then-refund", claims_success)


def test_starting_pytest_imports_nothing_heavy():
    code = "import sys, pytest; had = set(sys.modules); import judgekit.pytest_plugin; print(*set(sys.modules) - had)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"judgekit"}
