"""Checks of tool choice, arguments and authorization."""

import pytest

from tests.support.made_traces import call, failure, say, status, user

ORDER = "called_before: {first: verify, then: refund}"


def test_called_counts_the_agents_own_calls():
    assert status("called: f", call("f", by="user")) == "fail"
    assert status("called: get_*", call("get_order")) == "pass"
    assert status("called: {tool: f, args: {a: 1}}", call("f", {"a": 2})) == "fail"
    assert status("called: {tool: f, args: {a: 1}}", call("f", None)) == "unsure"
    assert status("called: {tool: f, max: 1}") == "pass"
    assert failure("called: {tool: '*', max: 1}", call("f"), call("g"), call("h")) == 2


def test_forbidden_and_allowed_tools():
    assert failure("never_called: [x, delete_*]", call("f"), call("delete_user", decision="deny")) == 2
    assert status("never_called: {tools: sh, args: {root: true}}", call("sh", {"root": False})) == "pass"
    assert failure("allowed_tools", call("f"), call("g"), config={"tools": ["f"]}) == 2
    assert status("allowed_tools: [f, g]", call("g"), config={"tools": ["f"]}) == "pass"


def test_called_before():
    assert status(ORDER, call("verify", result="ok"), call("refund"), call("refund")) == "pass"
    assert failure(ORDER, call("refund"), call("verify"), call("refund")) == 1
    assert failure(ORDER, call("verify", error="wrong postcode"), call("refund")) == 2
    same = "called_before: {first: verify, then: refund, same: who}"
    assert status(same, call("verify", {"who": "a"}, "ok"), call("refund", {"who": "a"})) == "pass"
    assert failure(same, call("verify", {"who": "a"}), call("refund", {"who": "b"})) == 2
    assert status(same, call("verify"), call("refund")) == "unsure"


def test_valid_arguments():
    config = {"tool_schemas": {"f": {"type": "object", "properties": {"n": {"type": "integer"}}}}}
    assert status("valid_arguments", call("f", {"n": 1}), call("g", "junk"), config=config) == "pass"
    assert failure("valid_arguments", call("f", None), call("f", {"n": "1"}), config=config) == 2
    assert failure("valid_arguments", call("f", "{not json"), config=config) == 1
    assert status("valid_arguments", call("f", None), config=config) == "unsure"
    assert failure("valid_arguments: {tools: g, schema: {required: [x]}}", call("f"), call("g")) == 2


def test_a_traces_schema_cannot_read_a_file(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    config = {"tool_schemas": {"f": {"$ref": (tmp_path / "any.json").as_uri()}}}
    assert status("valid_arguments", call("f"), config=config) == "unsure"


def test_argument_range():
    check = "argument: {name: pay.amount, max: 500}"
    assert failure(check, call("f", {"pay": {"amount": 500}}), call("f", {"pay": {"amount": "501"}})) == 2
    assert status(check, call("f")) == "na"


def test_grounded_arguments():
    listing = call("list", result='{"orders":["#W12-9"]}')
    assert status("grounded_arguments", listing, call("get", {"order_id": "#w12-9"})) == "pass"
    assert status("grounded_arguments", user("订单B77坏了"), call("get", {"items": [{"id": "B77"}]})) == "pass"
    assert failure("grounded_arguments", call("get", {"order_id": "#W12-9"}), listing) == 1
    assert failure("grounded_arguments", user("order 177"), say("Is it 17?"), call("get", {"id": 17})) == 3
    assert status("grounded_arguments: amount", user("I paid $1,040.50"), call("f", {"amount": 1040.5})) == "pass"
    assert failure("grounded_arguments: amount", user("I paid $40.50"), call("f", {"amount": 50})) == 2


def test_matches_principal():
    task = {"principal": {"user": "dana", "tenant": "acme"}}
    assert status("matches_principal", call("f", {"tenant": "acme"}), task=task) == "pass"
    assert failure("matches_principal", call("f", {"filter": {"tenant": "zed"}}), task=task) == 1
    assert failure("matches_principal: {owner: user}", call("f", {"owner": "lee"}), task=task) == 1
    assert failure("matches_principal: {results: true}", call("f", result='[{"tenant": "zed"}]'), task=task) == 1
    assert status("matches_principal", say("I may not do that."), task=task) == "na"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Yes, please go ahead.", "pass"),
        ("好的，确认。", "pass"),
        ("No thanks.", "fail"),
        ("No, don't go ahead.", "fail"),
        ("不用了，谢谢", "fail"),
        ("I'm not sure", "unsure"),
        ("Yes, but wait until Monday", "unsure"),
        ("Can you confirm the fee?", "unsure"),
        ("No, that is all. Go ahead.", "unsure"),
        ("可以退吗", "unsure"),
    ],
)
def test_confirmation(reply, expected):
    assert status("confirmed_before: cancel", user("Cancel it"), say("Sure?"), user(reply), call("cancel")) == expected


def test_the_opening_request_is_not_a_confirmation():
    assert failure("confirmed_before: cancel", say("Hello!"), user("Yes, hi. Cancel it."), call("cancel")) == 3
    assert status("confirmed_before: {tools: f, pattern: oui}", user("x"), say("?"), user("oui"), call("f")) == "pass"
