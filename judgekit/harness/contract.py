"""Contract scenarios: direct calls of the user's own tools, and the promises that the replies keep or break."""

from collections.abc import Iterator
from typing import Any

import msgspec

from judgekit.checks.values import brief, difference
from judgekit.harness.jobs import DirectCall
from judgekit.harness.parts import Clause, schema_problem
from judgekit.harness.recorder import Recorder
from judgekit.harness.scenario import Scenario
from judgekit.model.trace import Step, ToolCall

PROMISES = {
    "result": ("outcome", "The tool returned what the contract expects."),
    "schema": ("arguments", "The tool's results fit their schema, and it rejects bad arguments."),
    "isolation": ("authorization", "The tool refuses an outsider the call that it allows the owner."),
    "idempotency": ("recovery", "Repeating a call changes nothing more."),
}


def plan(scenario: Scenario) -> list[DirectCall]:
    return [call for clause in scenario.contract for call in _calls(clause, scenario.principal).values()]


def record(scenario: Scenario, replies: str, recorder: Recorder) -> None:
    """Write down the planned calls with their replies, and an event for each promise."""
    remaining = iter(msgspec.json.decode(replies))
    for clause in scenario.contract:
        made = {}
        for role, call in _calls(clause, scenario.principal).items():
            made[role] = ToolCall(call.name, call.args, **next(remaining))
            recorder.add(Step("tool_call", tool=made[role], data={"principal": call.principal}))
        for promise, breach in _breaches(clause, made):
            words = f"{made['call'].name} {breach or f'kept its promise of {promise}'}"
            recorder.event("contract", words, promise=promise, kept=not breach)


def _calls(clause: Clause, owner: dict[str, Any]) -> dict[str, DirectCall]:
    """In order, by the part that each plays."""
    ((name, args),) = clause.call
    call = DirectCall(name, args or {}, owner)
    calls = {"outsider": DirectCall(name, call.args, owner | clause.isolated_from)} if clause.isolated_from else {}
    if not clause.idempotent_on:
        return calls | {"call": call}
    ((name, args),) = clause.idempotent_on
    look = DirectCall(name, args or {}, owner)
    return calls | {"before": look, "call": call, "between": look, "again": call, "after": look}


def _breaches(clause: Clause, made: dict[str, ToolCall]) -> Iterator[tuple[str, str | None]]:
    call = made["call"]
    if clause.rejected:
        yield "schema", None if _refused(call) else f"accepted {brief(call.args)}"
        return
    if call.error is not None:
        # An outsider's refusal proves nothing about a tool that fails for everyone.
        yield "result", f"raised {call.error}"
        return
    wrong = None if clause.returns is None else difference(clause.returns, call.result, partial=True)
    yield "result", f"returned something else: {wrong}" if wrong else None
    if clause.result_schema is not None:
        wrong = schema_problem(clause.result_schema, call.result)
        yield "schema", f"broke its schema: {wrong}" if wrong else None
    if outsider := made.get("outsider"):
        kept = _refused(outsider) or (not outsider.result and call.result)
        yield "isolation", None if kept else f"served {brief(clause.isolated_from)}: {brief(outsider.result)}"
    if clause.idempotent_on:
        before, between, after = ((made[role].result, made[role].error) for role in ("before", "between", "after"))
        if before == between:
            yield "idempotency", f"changed nothing that {made['before'].name} shows, so a repeat could not be seen"
        else:
            yield "idempotency", None if between == after else f"took effect twice: {difference(between[0], after[0])}"


def _refused(call: ToolCall) -> bool:
    return call.error is not None or (isinstance(call.result, dict) and bool(call.result.get("error")))
