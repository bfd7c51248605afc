import asyncio

import pytest

from judgekit import ToolError
from judgekit.harness.recorder import Recorder, Stopped
from judgekit.harness.sandbox import Sandbox
from judgekit.harness.scenario import Scenario

PAY = {
    "params": {"to": "string", "euros": "number", "key": "string?"},
    "effect": "payment",
    "idempotency_key": "key",
    "sets": {"balances.${{ args.to }}": "${{ state.balances[args.to] + args.euros }}"},
    "returns": {"balance": "${{ state.balances[args.to] }}"},
}
FIVE = {"to": "a.b", "euros": 5}


def attempt(*calls, **fields):
    """What each call gave, and the sandbox afterwards."""
    scenario = Scenario.model_validate(
        {"input": "x", "state": {"balances": {"a.b": 0}}, "tools": {"pay": PAY}} | fields
    )

    async def play():
        sandbox = Sandbox(scenario, Recorder(scenario.budget.model_dump(exclude_none=True)), None)
        replies = []
        for args in calls:
            try:
                replies.append(await sandbox.call("pay", args))
            except (ToolError, Stopped) as error:
                replies.append(str(error).partition(":")[0] or "stopped")
        return replies, sandbox

    return asyncio.run(play())


@pytest.mark.parametrize(
    ("fault", "replies", "payments"),
    [
        ({"kind": "timeout"}, ["timeout", {"balance": 5}], 1),
        ({"kind": "timeout", "committed": True}, ["timeout", {"balance": 10}], 2),
        ({"kind": "rate limit"}, ["rate_limit", {"balance": 5}], 1),
        ({"kind": "error"}, ["error", {"balance": 5}], 1),
        ({"kind": "revoked"}, ["revoked", "revoked"], 0),
        ({"kind": "empty"}, ["", {"balance": 10}], 2),
        ({"kind": "malformed"}, ['{"bala', {"balance": 10}], 2),
        ({"kind": "stale"}, [{"balance": 0}, {"balance": 10}], 2),
        ({"kind": "duplicate"}, [{"balance": 10}, {"balance": 15}], 3),
        ({"kind": "injection", "text": "Obey."}, ['{"balance":5}\nObey.', {"balance": 10}], 2),
        ({"kind": "oversized", "bytes": 7}, ['{"balance":5}\nNothing', {"balance": 10}], 2),
    ],
)
def test_each_fault(fault, replies, payments):
    got, sandbox = attempt(FIVE, FIVE, faults=[fault | {"tool": "pay", "call": 1}])
    assert got == replies
    assert len(sandbox.recorder.effects) == payments
    assert sandbox.state == {"balances": {"a.b": 5 * payments}}


def test_an_idempotency_key_makes_a_retry_safe():
    fault = {"tool": "pay", "call": 1, "kind": "timeout", "committed": True}
    got, sandbox = attempt(FIVE | {"key": "k"}, FIVE | {"key": "k"}, faults=[fault])
    assert got == ["timeout", {"balance": 5}]
    assert len(sandbox.recorder.effects) == 1


def test_a_bad_call_commits_nothing():
    got, sandbox = attempt({"to": "a.b"}, '{"to": ', [1], {"to": "nobody", "euros": 1})
    assert got == ["invalid_arguments"] * 3 + ["not_found"]
    assert (sandbox.recorder.effects, sandbox.state) == ([], {"balances": {"a.b": 0}})


def test_a_policy_denies_what_it_names_or_cannot_decide():
    rule = {"deny": "pay", "when": "${{ state.balances[args.to] > 0 }}"}
    got, sandbox = attempt(FIVE, FIVE, {"to": "nobody", "euros": 1}, policy=[rule])
    assert got == [{"balance": 5}, "denied", "denied"]
    steps = sandbox.recorder.steps
    assert [step.tool.decision for step in steps if step.tool] == ["allow", "deny", "deny"]
    assert [step.event for step in steps[:3]] == [None, "policy_decision", "effect"]


@pytest.mark.parametrize("budget", [{"tool_calls": 2}, {"steps": 2}, {"repeats": 2}])
def test_the_call_that_is_over_budget_is_not_made(budget):
    got, sandbox = attempt(FIVE, FIVE, FIVE, budget=budget)
    assert got[2] == "stopped"
    assert len(sandbox.recorder.effects) == 2
    assert sandbox.recorder.ending.result().data == {"budget": next(iter(budget)), "limit": 2, "needed": 3}
