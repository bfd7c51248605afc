"""Whether a call failed, whether it came back, and which calls it was made alongside."""

import json

import pytest

from judgekit.readers.failures import failure
from tests.readers.samples import DONE, USER, anthropic, claude_code, gemini_cli, openai, vercel
from tests.readers.test_spans import chat, span, tool
from tests.support.reading import calls, read_one

ERRORS = [
    {"content": [{"type": "text", "text": "Locked"}], "isError": True},
    {"status": "error", "message": "Locked"},
    {"status": "FAILED", "reason": "Locked"},
    {"ok": False},
    {"order": 1, "error": "Locked"},
    {"order": 1, "success": False},
    {"status_code": 503, "body": ""},
    {"code": 404, "message": "No such order"},
    {"stdout": "", "exit_code": 2},
    {"output": "", "metadata": {"exit_code": 1}},
    {"errors": [{"message": "Locked"}], "data": None},
    {"result": "Error: locked"},
]
DATA = [
    {"error": None, "rows": 3},
    {"error": "none", "success": True},
    {"error": 0.02},
    {"payment": 7, "status": "failed"},
    {"country": "x", "code": 420},
    {"status": 200},
    {"exit_code": 0, "stderr": "warning"},
    {"file": "a.py", "errors": ["E501"]},
    {"logs": [{"error": "Locked"}]},
    {"verified": False},
]


@pytest.mark.parametrize("write", [dict, json.dumps, repr])
def test_errors_in_objects_however_they_are_written(write):
    assert [result for result in ERRORS if not failure(write(result))] == []
    assert [result for result in DATA if failure(write(result))] == []


def test_errors_in_words():
    errors = ["Exit code 1\nboom", "HTTP 503", "404 Not Found", "Failed to connect: db", '{"error": "cut of']
    assert all(map(failure, errors))
    assert not any(
        map(failure, ["Exit code 0", "HTTP 200 OK", "404 orders", "Failed tests: 0", "{not JSON", "Errors: 0"])
    )


def test_responses_items_that_failed(tmp_path):
    items = [
        {"type": "apply_patch_call", "call_id": "a", "operation": {}},
        {"type": "apply_patch_call_output", "call_id": "a", "status": "failed", "output": "no such file"},
        {"type": "shell_call", "call_id": "s", "action": {}},
        {"type": "shell_call_output", "call_id": "s", "output": [{"outcome": {"type": "exit", "exit_code": 1}}]},
        {"type": "new_call", "call_id": "n"},
    ]
    made = [(call.name, bool(call.error)) for _, call in read_one(tmp_path, {"input": [USER, *items]}).calls]
    assert made == [("apply_patch", True), ("shell", True), ("new", False)]


def test_langchains_invalid_and_streamed_calls(tmp_path):
    block = {"type": "tool_use", "id": "c", "name": "f", "input": {}}
    message = {
        "type": "ai",
        "content": [block],
        "tool_calls": [{"id": "c", "name": "f", "args": {"a": 1}}, {"id": "d", "name": "g", "args": {}}],
        "invalid_tool_calls": [{"id": "e", "name": "h", "args": '{"a', "error": "bad JSON"}],
    }
    assert calls(read_one(tmp_path, {"messages": [message]})) == [
        ("f", {"a": 1}, None),
        ("g", {}, None),
        ("h", '{"a', None),
    ]


def together(make, key, between=()):
    first, second = make("f", "c0")[0], make("g", "c1")[0]
    return {"messages": [first | {key: [*first[key], *between, *second[key]]}]}


def events(*names):
    return [{"run_id": "r", "event": f"tool_{name[1:]}", "tool_name": name[0]} for name in names]


def split_reply(second):
    lines = [*claude_code("f", "c0"), {"type": "user", "sessionId": "s", "message": anthropic("f", "c0")[1]}]
    lines += claude_code("g", "c1")
    lines[0]["message"]["id"], lines[2]["message"]["id"] = "m", second
    return lines


@pytest.mark.parametrize(
    ("records", "overlaps"),
    [
        ([{"messages": [*openai("f", "a"), *openai("g", "b")]}], [0, 0]),
        ([{"messages": [openai("f", "a")[0], *openai("g", "b"), *openai("h", "c"), openai("f", "a")[1]]}], [0, 1, 2]),
        ([together(openai, "tool_calls")], [0, 1]),
        ([together(anthropic, "content", [{"type": "text", "text": "And"}])], [0, 1]),
        ([together(gemini_cli, "toolCalls")], [0, 1]),
        ([together(vercel, "parts")], [0, 1]),
        ([together(vercel, "parts", [{"type": "step-start"}])], [0, 0]),
        ([{"input": "a", "output": "b", "tool_calls": [{"name": name, "output": "ok"} for name in "fg"]}], [0, 0]),
        (events("fcall", "gcall", "fresult", "gresult"), [0, 1]),
        (events("fcall", "fresult", "gcall", "gresult"), [0, 0]),
        (split_reply("m"), [0, 1]),
        (split_reply("n"), [0, 0]),
        ([span("a", 0, 5, tool("1")), span("b", 1, 2, tool("2")), span("c", 5, 6, tool("3"))], [0, 1, 0]),
        (
            [span("a", 0, 5, {"tool.name": "g"}), span("b", 1, 2, tool("2"), "a"), span("c", 3, 4, tool("3"), "a")],
            [0, 0, 0],
        ),
        ([span("a", 0, 1, chat([USER], together(openai, "tool_calls")["messages"][0]))], [0, 1]),
    ],
)
def test_calls_made_before_others_returned(tmp_path, records, overlaps):
    assert [call.overlaps for _, call in read_one(tmp_path, *records).calls] == overlaps


@pytest.mark.parametrize(
    ("records", "returned"),
    [
        ([{"messages": [openai("f", "c")[0], {"role": "tool", "tool_call_id": "c"}]}], True),
        ([{"messages": [openai("f", "c")[0], DONE]}], False),
        (events("fcall", "fresult"), True),
        (events("fcall"), False),
        ([span("a", 0, 1, tool(None))], True),
        ([{"id": "r", "steps": [{"tool": {"name": "f", "returned": True}}]}], True),
    ],
)
def test_a_call_that_came_back_with_no_result_recorded(tmp_path, records, returned):
    assert read_one(tmp_path, *records).calls[0].tool.returned is returned
