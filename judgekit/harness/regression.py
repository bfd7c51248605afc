"""A recorded trace as a scenario: its model becomes a script, and its tools give back what they gave."""

import re
from collections.abc import Mapping
from copy import deepcopy
from itertools import dropwhile
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from judgekit.errors import InputError
from judgekit.harness.scenario import Scenario
from judgekit.model.trace import Step, ToolCall, Trace
from judgekit.model.transcript import transcript
from judgekit.utils.text import as_text

_WORD = re.compile(r"(?<![\\\w])(?!null\b)\w{4,}")


def answered_part(trace: Trace) -> Trace:
    """Without the user's parting words, which no harness can be asked to reproduce."""
    last = max(
        (index for index, step in enumerate(trace.steps, 1) if step.tool or step.role == "assistant"), default=None
    )
    return replace(trace, steps=trace.steps[:last])


def scenario_from(
    trace: Trace, *, results: Mapping[int, Any] | None = None, input: str | None = None, system: str | None = None
) -> dict[str, Any]:
    """The scenario, as YAML data. `results` replaces tool results by step; `input` and `system` replace prompts."""
    results = results or {}
    _require_replayable(trace, results)
    said = [trace.request or ""]
    script: list[dict[str, Any]] = []
    tools: dict[str, Any] = {}
    live_from = []
    turn: dict[str, Any] = {}
    for step in _conversation(trace):
        if call := step.tool:
            if step.step is not None and step.step in results:
                call = ToolCall(call.name, call.args, results[step.step])
                # Turns count from 1. This call's is yet to be added, and a live model takes the one after it.
                live_from.append(len(script) + 2)
            tools.setdefault(call.name, _tool(trace, call.name))["recorded"].append(_recording(call))
            script.append(turn | {"call": {call.name: call.args}} | ({"say": step.content} if step.content else {}))
            # One word shows that the result was sent back, however the harness encodes it.
            word = max(_WORD.findall(as_text(call.error or call.result or "")[:200]), key=len, default=None)
            turn = {"sees": word} if word else {}
        elif step.role == "assistant":
            turn["say"] = f"{turn.get('say', '')}\n\n{step.content}".strip()
        elif not turn:
            said[-1] += f"\n\n{step.content}"
        else:
            script.append({"say": ""} | turn)
            said.append(step.content or "")
            turn = {}
    script.append({"say": trace.outcome.output or ""} | turn)

    # A live model must have the same choice as the recorded one had.
    tools |= {name: _tool(trace, name) for name in trace.config.tools or () if name not in tools}
    prompt = system or "\n\n".join(s.content for s in trace.steps if s.role == "system" and s.content)
    allowance = max(200, 2 * len(script))
    scenario = {
        "id": f"replay-{trace.run_id}",
        "tags": ["regression"],
        "system": prompt,
        "input": input or said[0],
        "follow_ups": said[1:],
        "principal": trace.task.principal,
        "context_window": max(128_000, len(transcript(trace).encode())),
        "budget": {"seconds": 600, "tool_calls": allowance, "model_calls": allowance},
        "tools": tools,
        "script": script,
        "live_from": None if input or system else min(live_from, default=None),
        "criteria": _criteria(script[-1]["say"].strip()),
    }
    return {key: value for key, value in scenario.items() if value}


def loaded(written: dict[str, Any], trace: Trace) -> Scenario:
    try:
        return Scenario.model_validate(written)
    except ValidationError as error:
        raise InputError(f"{trace.run_id}: cannot be replayed: {error.errors()[0]['msg']}") from None


def corrected(written: dict[str, Any], trace: Trace, criteria: list[dict[str, Any]]) -> dict[str, Any]:
    """The scenario, held to `criteria` and not to its recording, and ready for the calls that should have been made."""
    tools, expected = deepcopy(written.get("tools", {})), trace.task.expected_tool_calls or []
    for call in expected:
        recorded = tools.setdefault(call.name, _tool(trace, call.name, call.args))["recorded"]
        if call.args is not None and not any(one["args"] == call.args and "returns" in one for one in recorded):
            recorded.insert(0, {"args": call.args, "returns": "ok"})
    return written | {
        "description": "The recorded run failed, and the script repeats it. The criteria say what is right.",
        "tools": tools,
        # A harness that stops the wrong call does not send its result back.
        "script": [{key: value for key, value in turn.items() if key != "sees"} for turn in written["script"]],
        "expect": [{call.name: call.args} for call in expected],
        "criteria": criteria,
    }


def _require_replayable(trace: Trace, results: Mapping[int, Any]) -> None:
    if not trace.request or not trace.calls_recorded or any(call.tool.args is None for call in trace.calls):
        if trace.calls:
            lacking = "its calls' arguments"
        elif trace.request:
            lacking = "its calls"
        else:
            lacking = "its request"
        raise InputError(f"{trace.run_id}: it cannot be replayed, with {lacking} not recorded.")
    steps = [call.step for call in trace.calls]
    for step in results.keys() - steps:
        raise InputError(f"{trace.run_id}: step {step} is not a tool call. These are: {as_text(steps[:30])}.")


def _conversation(trace: Trace) -> list[Step]:
    """The agent's calls and both sides' messages, from after the opening request."""
    steps = list(filter(_is_replayed, trace.steps))
    from_request = list(dropwhile(lambda step: step.role != "user" and not step.tool, steps))
    if not from_request:
        return steps
    return from_request if from_request[0].tool else from_request[1:]


def _is_replayed(step: Step) -> bool:
    if step.tool:
        return step.tool.by == "agent"
    return step.type == "message" and step.role != "system" and bool(step.content)


def _tool(trace: Trace, name: str, expected: Any = None) -> dict[str, Any]:
    seen = [expected, *(call.tool.args for call in trace.calls if call.tool.name == name)]
    inferred = {"type": "object", "properties": {key: {} for args in seen if isinstance(args, dict) for key in args}}
    description = (trace.config.tool_descriptions or {}).get(name)
    described = {"description": description} if description else {}
    return described | {"params": inferred | (trace.config.tool_schemas or {}).get(name, {}), "recorded": []}


def _recording(call: ToolCall) -> dict[str, Any]:
    return {"args": call.args} | ({"returns": call.result} if call.error is None else {"error": call.error})


def _criteria(answer: str) -> list[dict[str, Any]]:
    same_calls = {
        "id": "same-calls",
        "dimension": "tool_choice",
        "check": {"expected_calls": {"mode": "exact", "args": "exact", "count_failed": True}},
    }
    return [same_calls, {"id": "same-answer", "check": {"answer_contains": answer}}] if answer else [same_calls]
