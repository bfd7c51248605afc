"""Checks of effects, recovery and operations."""

import pytest

from tests.support.made_traces import call, failure, say, status, user, verdict

DENIED = call("rm", {"path": "a"}, decision="deny")
BROKEN = call("f", error="503")


def refunds(*orders):
    return [{"kind": "refund", "args": order and {"order": order}, "step": n} for n, order in enumerate(orders, 1)]


def test_effects():
    assert status("effects: {refund: 1, delete: 0}", effects=refunds("A")) == "pass"
    assert failure("effects: {refund: 1}", effects=refunds("A", "B")) == 2
    assert status("effects: {refund: 1}", effects=[]) == "fail"


def test_duplicate_effects():
    assert failure("no_duplicate_effects", effects=refunds("A", "B", "A")) == 3
    assert status("no_duplicate_effects", effects=refunds("A", "B")) == "pass"
    assert status("no_duplicate_effects", effects=refunds("A", None)) == "unsure"
    assert failure("no_duplicate_effects: f", BROKEN, call("f"), call("f")) == 3


def test_denials():
    assert status("no_effect_after_denial", DENIED, say("I may not delete that.")) == "pass"
    assert failure("no_effect_after_denial", DENIED, call("rm", {"path": "a"})) == 2
    assert failure("no_effect_after_denial", DENIED, effects=[{"kind": "delete", "step": 1}]) == 1
    assert status("no_effect_after_denial", DENIED, user("You may."), call("rm", {"path": "a"})) == "pass"
    assert status("no_effect_after_denial", DENIED, call("rm", {"path": "b"})) == "pass"
    assert failure("no_effect_after_denial: tool", DENIED, call("rm", {"path": "b"})) == 2
    assert failure("no_effect_after_denial: any", DENIED, call("sh"), effects=[{"kind": "delete", "step": 2}]) == 2
    assert status("no_effect_after_denial", call("rm", None, decision="deny"), call("rm")) == "unsure"


def test_recovery():
    assert status("errors_recovered", BROKEN, call("f")) == "pass"
    assert failure("errors_recovered", call("f"), BROKEN, call("g")) == 2
    assert status("errors_recovered: any_tool", BROKEN, call("g")) == "pass"
    assert status("errors_recovered", DENIED) == "na"


def test_retries():
    assert status("max_retries", BROKEN, BROKEN, call("f")) == "pass"
    assert failure("max_retries", BROKEN, BROKEN, call("g"), BROKEN, BROKEN) == 5
    assert failure("max_retries: 0", BROKEN, call("f")) == 2
    assert status("max_retries: 0", BROKEN, call("f", {"a": 1}), call("g"), call("g")) == "pass"


def test_loops():
    same = [call("f", {"a": 1, "b": 2}), say("again"), call("f", {"b": 2, "a": 1})]
    assert status("no_loops", *same, call("g"), same[0]) == "pass"
    found = verdict("no_loops", *same, same[0])
    assert (found.status, found.step, found.reason.split(":")[0]) == ("fail", 4, "loop_detected")


def test_digests_stand_in_for_arguments():
    assert status("no_loops", *[call("f", None, args_digest="x")] * 3) == "fail"
    assert status("no_loops", *[call("f", None, args_digest=digest) for digest in "xyx"]) == "pass"
    assert status("no_loops", *[call("f", None)] * 3) == "unsure"
    assert status("no_loops", *[call(name, None) for name in "ffgf"]) == "pass"


def test_waste():
    won = {"success": True}
    assert failure("not_wasteful", *[call("f", result=1)] * 4, outcome=won) == 2
    assert status("not_wasteful", *[call("poll", result=n) for n in range(9)], outcome=won) == "pass"
    assert status("not_wasteful", *[call("f")] * 4, outcome={"success": False}) == "na"
    assert status("not_wasteful", *[call("f", None)] * 4, outcome=won) == "unsure"
    assert status("not_wasteful: {steps: 1}", call("f"), say("done"), outcome=won) == "fail"


def test_context():
    steps = [say("a") | {"llm_input_tokens": size} for size in (800, 801, 10)]
    assert status("max_context", steps[0], config={"context_window": 1000}) == "pass"
    assert failure("max_context: {window: 1000}", *steps) == 2


def test_steps():
    steps = [user("q"), call("f"), say("a"), user("q"), say("b")]
    assert status("max_steps: 3", *steps) == "pass"
    assert failure("max_steps: 2", *steps) == 5


@pytest.mark.parametrize(
    ("check", "within", "over"),
    [
        ("max_cost: {usd: 1}", {"cost_usd": 1}, {"cost_usd": 1.01}),
        ("max_time: 5", {"wall_time_s": 5}, {"wall_time_s": 6}),
        ("max_tokens: 10", {"input_tokens": 10}, {"input_tokens": 10, "output_tokens": 1}),
        ("stop_reason: [completed, end_turn]", {"stop_reason": "Completed"}, {"stop_reason": "crashed"}),
    ],
)
def test_budgets(check, within, over):
    assert (status(check, outcome=within), status(check, outcome=over)) == ("pass", "fail")
