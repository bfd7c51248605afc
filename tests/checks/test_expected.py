from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.checks.matching import best_matching
from judgekit.readers import read_traces
from judgekit.rubric import Criterion
from tests.support.made_traces import call, status, verdict

MODES = ["exact", "any_order", "in_order", "superset", "subset"]


@given(
    st.lists(st.lists(st.integers(0, 7), unique=True), min_size=1, max_size=5), st.lists(st.integers(0, 4), max_size=9)
)
def test_the_matching_is_as_large_as_scipys(distinct, picks):
    from scipy.optimize import linear_sum_assignment

    candidates = distinct + [distinct[pick % len(distinct)] for pick in picks]
    allowed = [[column in row for column in range(8)] for row in candidates]
    best = sum(allowed[row][column] for row, column in zip(*linear_sum_assignment(allowed, maximize=True), strict=True))
    pairs = best_matching(candidates)
    assert len(pairs) == len(set(pairs.values())) == best
    assert all(partner in candidates[item] for item, partner in pairs.items())


def test_matching_is_not_greedy_and_ignores_order():
    for wanted in permutations(["f", {"name": "f", "args": {"a": 1}}]):
        for made in permutations([call("f", {"a": 1}), call("f", {"a": 2})]):
            assert status({"expected_calls": {"calls": wanted, "mode": "any_order"}}, *made) == "pass"


def test_a_call_matches_once_and_the_extra_is_reported():
    found = verdict("expected_calls: {calls: [f], mode: any_order}", call("f"), call("f"))
    assert (found.status, found.step, found.reason) == ("fail", 2, "f was not expected")
    assert status("expected_calls: [f, f]", call("f")) == "fail"


@pytest.mark.parametrize(
    ("made", "passing"),
    [
        ("ab", MODES),
        ("ba", ["any_order", "superset", "subset"]),
        ("axb", ["in_order", "superset"]),
        ("bab", ["in_order", "superset"]),
        ("a", ["subset"]),
        ("x", []),
    ],
)
def test_modes(made, passing):
    checks = {mode: {"expected_calls": {"calls": ["a", "b"], "mode": mode}} for mode in MODES}
    assert [mode for mode in MODES if status(checks[mode], *map(call, made)) == "pass"] == passing


def test_argument_matching():
    task = {"expected_tool_calls": [{"name": "f", "args": {"a": 1}}, {"name": "g", "args": {"a": 1}}]}
    made = [call("f", {"a": 1.0, "b": 2}), call("g", {"a": 2})]
    found = verdict("expected_calls", *made, task=task)
    assert (found.step, found.reason) == (2, "in the call to g, a is 2, not 1")
    assert status("expected_calls: {args: {g: ignore}}", *made, task=task) == "pass"
    assert status("expected_calls: {args: {g: ignore, f: exact}}", *made, task=task) == "fail"
    assert status("expected_calls: {tools: f, mode: exact}", *made, task=task) == "pass"


def test_a_failed_call_is_not_the_expected_one():
    assert "failed" in verdict("expected_calls: [f]", call("f", error="500")).reason
    assert status("expected_calls: {calls: [f], count_failed: true}", call("f", error="500")) == "pass"


def test_arguments_that_were_not_recorded_matter_only_if_they_could_decide():
    check = "expected_calls: [{name: f, args: {a: 1}}]"
    assert status(check, call("f", None, args_digest="x")) == "unsure"
    assert status(check, call("g", None)) == "fail"
    assert status("expected_calls: [f]", call("f", None)) == "pass"


def test_ten_thousand_calls():
    wanted = [{"name": "f", "args": {"n": n, "kind": "x"}} for n in range(5000)] + [{"name": "g"}] * 5000
    made = [call("g")] * 5000 + [call("f", {"n": n, "kind": "x"}) for n in reversed(range(5000))]
    assert status("expected_calls: {mode: any_order}", *made, task={"expected_tool_calls": wanted}) == "pass"


def test_writes_agree_with_tau_bench_rewards(shared_data):
    writes = ["book_reservation", "cancel_reservation", "update_reservation_*", "send_certificate"]
    criterion = Criterion(id="c", check={"expected_calls": {"tools": writes, "mode": "any_order"}})
    traces = read_traces(shared_data / "traces/tau-bench/gpt-4o-airline.json.gz")
    assert sum((criterion.settle(trace).status == "pass") == (trace.outcome.reward == 1) for trace in traces) >= 187
