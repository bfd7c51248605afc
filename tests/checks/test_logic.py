from itertools import product

import pytest

from judgekit.checks import BUILT_IN, Check
from judgekit.checks.listing import list_checks
from judgekit.model.verdict import Verdict
from judgekit.rubric import Criterion
from tests.support.made_traces import call, say, status, trace, verdict


class Gives(Check):
    status: str

    def run(self, trace):
        if self.status == "error":
            raise KeyError("oops")
        return Verdict(self.status, "check")


@pytest.mark.parametrize(("left", "right"), list(product(["pass", "unsure", "fail"], repeat=2)))
def test_all_and_any_are_kleene_logic(left, right):
    truth = ["fail", "unsure", "pass"].index
    checks = [Gives(status=left), Gives(status=right)]
    assert status({"all": checks}) == min(left, right, key=truth)
    assert status({"any": checks}) == max(left, right, key=truth)


@pytest.mark.parametrize("inner", ["unsure", "error", "na"])
def test_what_is_not_settled_passes_through_not_and_when(inner):
    assert status({"not": Gives(status=inner)}) == inner
    assert Criterion(id="c", when=Gives(status=inner), question="Good?").settle(trace()).status == inner


def test_an_error_is_outweighed_only_by_a_decisive_verdict():
    assert status({"all": [Gives(status="error"), Gives(status="pass")]}) == "error"
    assert status({"all": [Gives(status="error"), Gives(status="fail")]}) == "fail"
    assert status({"any": [Gives(status="na"), Gives(status="fail")]}) == "fail"
    assert status({"all": [Gives(status="na")]}) == "na"


def test_when_decides_whether_the_judge_is_asked():
    criterion = Criterion(id="c", when={"called": "refund"}, question="Good?")
    assert criterion.settle(trace(call("refund"))) is None
    assert criterion.settle(trace(call("search"))).status == "na"


def test_not_keeps_the_step():
    found = verdict("not: {called: delete}", say("hi"), call("delete"))
    assert (found.status, found.step, found.reason) == ("fail", 2, "delete was called once")


def test_zero_and_false_are_recorded_values():
    assert (
        status(
            "has: [cost, success, metadata.a.b]", outcome={"cost_usd": 0, "success": False}, metadata={"a": {"b": 0}}
        )
        == "pass"
    )
    assert status("has: metadata.gen_ai.system", metadata={"gen_ai.system": "x"}) == "pass"
    assert status("has: cost") == "fail"


def test_an_empty_value_is_absent_unless_it_says_something():
    assert status("has: principal", task={"principal": {}}) == "fail"
    assert status("has: effects", effects=[]) == "pass"


def test_a_check_that_returns_no_verdict_is_an_error():
    class Careless(Check):
        def run(self, trace):
            return True

    assert status(Careless()) == "error"


@pytest.mark.parametrize("entry", [e for e in list_checks() if e.topic != "Conditions"], ids=lambda entry: entry.name)
def test_no_check_passes_for_want_of_data(entry):
    assert status(entry.example, calls_recorded=False) == "unsure"


def test_every_check_is_listed():
    assert {entry.name for entry in list_checks()} == set(BUILT_IN)


@pytest.mark.parametrize("name", ["calls", "tool_errors", "denials"])
def test_a_count_of_none_is_zero_unless_calls_went_unrecorded(name):
    assert status(f"field: {{name: {name}, max: 0}}") == "pass"
    assert status(f"field: {{name: {name}, max: 0}}", calls_recorded=False) == "unsure"
    assert status(f"has: {name}") == "fail"
