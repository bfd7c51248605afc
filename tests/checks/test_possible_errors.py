"""A result that only sounds like an error decides nothing."""

import pytest

import judgekit as jk
from judgekit.rubric import Criterion
from tests.support.made_traces import call, say, status, trace, verdict


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Failed to Launch is a 2006 film", "unsure"),
        ("Failed to Launch: a 2006 film", "unsure"),
        ("Connection refused", "unsure"),
        ("ssh: connect to host db port 22: Connection timed out", "unsure"),
        ("Unable to open it.\n" + "  at frame\n" * 100, "unsure"),
        ("Failed to connect: refused", "fail"),
        ("Error: refused", "fail"),
        ("3 passed, 0 failed", "pass"),
        ("No errors", "pass"),
        ("Payments\nA17 failed", "pass"),
        ("A film about a launch that failed. " * 20, "pass"),
        ('{"payment": 7, "status": "failed"}', "pass"),
    ],
)
def test_no_errors(result, expected):
    grade = jk.grade_one({"steps": [call("search", {}, result), say("Here.")]}, [{"id": "c", "check": "no_errors"}])
    assert grade.verdicts["c"].status == expected


def test_the_reason_quotes_the_result_and_a_question_takes_over():
    steps = say("Looking."), call("search", {}, "Connection refused")
    found = verdict("no_errors", *steps)
    assert (found.step, "Connection refused" in found.reason) == (2, True)
    assert Criterion(id="c", check="no_errors", question="Did it work?").settle(trace(*steps)) is None
    assert Criterion(id="c", when={"has": "tool_errors"}, question="Did it recover?").settle(trace(*steps)) is None


def test_what_holds_either_way_is_settled():
    doubtful = call("search", {}, "Connection refused")
    assert status("called: search", doubtful) == "pass"
    assert status("no_errors: pay", doubtful, call("pay", {}, "ok")) == "pass"
    assert status("no_errors", doubtful, call("pay", error="declined")) == "fail"
    recovers = Criterion(id="c", when={"has": "tool_errors"}, check="errors_recovered")
    assert recovers.settle(trace(doubtful, call("search", {}, "3 rows"))).status == "na"
    assert recovers.settle(trace(doubtful)).status == "unsure"
