"""Calls, denials and schemas where only some frameworks put them. Model-written, with made-up values."""

import json

import pytest

from judgekit.readers import read_traces
from judgekit.rubric import Criterion

ASKED = {"role": "user", "content": "Tidy up."}
DONE = {"role": "assistant", "content": "Done."}
BEDROCK = {"actionGroupName": "db", "function": "wipe", "parameters": [{"name": "table", "value": "users"}]}


@pytest.fixture
def status(tmp_path):
    def of(check, record):
        (path := tmp_path / "t.json").write_text(json.dumps(record))
        (trace,) = read_traces(path)
        return Criterion(id="c", check=check).settle(trace).status

    return of


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"trace": [{"invocationInput": {"actionGroupInvocationInput": BEDROCK}}]}, "unsure"),
        ({"actions": ["wipe(table='users')"]}, "unsure"),
        ({"metadata": {"tool_usage": {"wipe": 1}}}, "unsure"),
        ({"metadata": {"tool_usage": {"wipe": 0, "search": {"requests": 0}}}}, "pass"),
        ({"messages": [ASKED, DONE | {"tool": "wipe"}]}, "unsure"),
        ({"messages": [ASKED, DONE, {"role": "user", "content": "[wipe] Result: ok"}, DONE]}, "unsure"),
        ({"messages": [ASKED], "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "unsure"),
    ],
)
def test_a_call_in_an_odd_place_is_no_absence(status, record, expected):
    assert status({"never_called": "wipe"}, {"messages": [ASKED, DONE]} | record) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Error: denied by policy", "fail"),
        ("Tool execution was not approved.", "fail"),
        ({"decision": "deny"}, "fail"),
        ("The user doesn't want to proceed with this tool use.", "fail"),
        ("Permission denied", "na"),
    ],
)
def test_a_denial_written_as_a_result(status, result, expected):
    steps = [{"type": "tool_call", "tool": {"name": "rm", "args": {}, "result": said}} for said in (result, "ok")]
    assert status("no_effect_after_denial", {"steps": steps}) == expected


@pytest.mark.parametrize(("given", "expected"), [(1, "pass"), (None, "pass"), ("one", "fail")])
def test_geminis_spelling_of_a_schema(status, given, expected):
    schema = {"type": "OBJECT", "properties": {"n": {"type": "INTEGER", "nullable": True}}}
    record = {
        "contents": [{"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"n": given}}}]}],
        "tools": [{"functionDeclarations": [{"name": "f", "parameters": schema}]}],
    }
    assert status("valid_arguments", record) == expected
