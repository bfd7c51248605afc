import pytest

from judgekit.checks import options
from tests.support.made_traces import failure, say, status, user, verdict


@pytest.mark.parametrize(
    ("check", "answer", "expected"),
    [
        ("answer_equals: Paris", "  paris.\n", "pass"),
        ("answer_equals: Paris", "Not Paris", "fail"),
        ("answer_equals: {value: Paris, match_case: true}", "paris", "fail"),
        ("answer_equals: 42", "42.0", "pass"),
        ("answer_equals: 42", "４２。", "pass"),
        ("answer_equals: 1", "true", "fail"),
        ("answer_equals: true", "True", "pass"),
        ("answer_equals: {value: {a: 1, b: [x]}}", 'Here:\n```json\n{"b": ["x"], "a": 1.0}\n```', "pass"),
        ("answer_equals: {field: 'items[1].sku', value: B}", '{"items": [{}, {"sku": "B"}]}', "pass"),
        ("answer_equals: {field: city, value: B}", "no JSON", "fail"),
        ("answer_equals: {value: [a, 2], any_order: true}", "2, A", "pass"),
        ("answer_equals: {value: [a, b], any_order: true}", '["a", "b", "b"]', "fail"),
        ("answer_equals: [a, b]", '["b", "a"]', "fail"),
        ("answer_contains: [A17, refund]", "Refund issued for a17.", "pass"),
        ("answer_contains: refund", "It was refunded.", "pass"),
        ("answer_contains: [A17, refund]", "Refund issued.", "fail"),
        ("answer_contains: {text: [A17, refund], need: any}", "Refund issued.", "pass"),
        ("answer_contains: '40'", "That is $40.00.", "pass"),
        ("answer_contains: '40'", "400, 140, 1.40, 40.5 or 40,000", "fail"),
        ("answer_contains: 北京", "在北京市", "pass"),
        (r"answer_matches: '(?<=T-)\d+'", "ticket T-12", "pass"),
        (r"answer_matches: '^\d+$'", "ticket 12", "fail"),
        ("answer_close_to: 1234.5", "It costs $1,234.50.", "pass"),
        ("answer_close_to: -3", "It is −3 today", "pass"),
        ("answer_close_to: 25", "气温25度", "pass"),
        ("answer_close_to: {value: 1, tolerance: 0.1}", "1.1", "pass"),
        ("answer_close_to: {value: 100, relative: 0.01}", "102", "fail"),
        ("answer_close_to: 42", "6 times 7 is 42", "pass"),
        ("answer_close_to: 42", "42, as of 2024", "unsure"),
        ("answer_close_to: {value: 42, pick: first}", "42, as of 2024", "pass"),
        ("answer_close_to: 42", "no idea", "fail"),
        ("answer_schema: {type: object, required: [a]}", '{"a": 1}', "pass"),
        ("answer_schema: {type: object, required: [a]}", '{"b": 1}', "fail"),
        ("answer_schema", "prose", "fail"),
    ],
)
def test_answers(check, answer, expected):
    assert status(check, say(answer)) == expected


@pytest.mark.parametrize("check", ["answer_equals", "answer_contains", "answer_close_to"])
def test_the_reference_is_the_default(check):
    assert status(check, say("42"), task={"reference": 42}) == "pass"
    assert failure(check, user("?"), say("41"), task={"reference": "42"}) == 2
    assert status(check, say("42"), task={"reference": ""}) == "unsure"


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(options, "MATCH_SECONDS", 0.05)
    assert status("not: {answer_matches: '^(a|aa)+$'}", say("a" * 80 + "!")) == "unsure"


def test_a_schema_pattern_that_backtracks_is_unsure():
    schema = {"type": "string", "pattern": r"^((?=a)a|aa)+\1$"}
    assert status({"answer_schema": schema}, say('"' + "a" * 80 + '!"')) == "unsure"


def test_a_reason_never_shows_half_a_secret():
    secret = "sk-" + "a1" * 30
    assert "sk-" not in verdict("answer_equals: x", say("word " * 38 + secret)).reason


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({"reward": 1}, "pass"),
        ({"reward": 0.5}, "fail"),
        ({"success": False, "status": "resolved"}, "fail"),
        ({"status": "Resolved"}, "pass"),
        ({"status": "failed"}, "fail"),
        ({"status": "completed"}, "unsure"),
    ],
)
def test_recorded_success(outcome, expected):
    assert status("recorded_success", outcome=outcome) == expected


def test_a_reward_threshold():
    assert status("recorded_success: 0.5", outcome={"reward": 0.5}) == "pass"


def test_final_state():
    outcome = {"final_state": {"orders": {"A": {"status": "open", "total": 4}}}}
    assert status("final_state: {orders: {A: {status: open}}}", outcome=outcome) == "pass"
    assert status("final_state: {state: {orders: {A: {status: open}}}, exact: true}", outcome=outcome) == "fail"
    found = verdict("final_state", outcome=outcome, task={"expected_state": {"orders": {"A": {"total": 5}}}})
    assert found.reason == "in the final state, orders.A.total is 4, not 5"


@pytest.mark.parametrize(
    ("bounds", "value", "expected"),
    [
        ({"equals": False}, False, "pass"),
        ({"equals": False}, 0, "fail"),
        ({"equals": 4}, "4", "pass"),
        ({"one_of": ["a", "b"]}, "c", "fail"),
        ({"min": 1, "max": 4}, "4", "pass"),
        ({"min": 1}, "many", "fail"),
        ({"max": 4}, 5, "fail"),
        ({"matches": "^p"}, "pro", "pass"),
    ],
)
def test_field(bounds, value, expected):
    assert status({"field": {"name": "metadata.x", **bounds}}, metadata={"x": value}) == expected
