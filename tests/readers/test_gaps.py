"""What a trace says of the parts that were not understood or not recorded, and what it must not say of sound ones."""

import json

import pytest

from judgekit.readers import convert
from tests.readers.samples import DONE, USER, anthropic, openai
from tests.readers.test_spans import RECORDINGS, chat, span, tool
from tests.support.reading import calls, read_all, read_one, said, write_lines

CALL = {"name": "wipe", "args": {"disk": "a"}}
POD = {"name": "nginx", "args": ["-g"]}


def reply(content, **more):
    return {"messages": [USER, {"role": "assistant", "content": content, **more}]}


FLAGGED = {
    "unknown key": reply("Done", actions=[CALL]),
    "unknown part": reply([{"type": "executable_code", "code": "rm -rf /"}]),
    "part with no type": reply([{"executableCode": {"code": "rm -rf /"}}]),
    "unknown role": {"messages": [USER, {"role": "planner", "content": "Wipe it"}, DONE]},
    "content elsewhere": {"messages": [USER, DONE, {"role": "assistant", "body": "Wiped"}]},
    "no name": reply(None, tool_calls=[{"id": "c", "function": {"arguments": "{}"}}]),
    "arguments in the name": reply(None, tool_calls=["wipe(disk='a')"]),
    "arguments elsewhere": reply(None, tool_calls=[{"name": "wipe", "payload": {"disk": "a"}}]),
    "second call of a tool": {"messages": openai("wipe", "c"), "later": [CALL | {"args": {"disk": "b"}}]},
    "result of another tool": {
        "messages": [openai("look", None)[0], {"role": "tool", "name": "wipe", "content": "ok"}]
    },
    "written": reply(f"<tool_call>{json.dumps(CALL)}</tool_call>"),
    "written as JSON": reply(json.dumps(CALL)),
    "written in prose": reply(f"Calling now:\n```json\n{json.dumps(CALL)}\n```"),
    "harmony": reply("{}", recipient="functions.wipe"),
    "keyed by name": reply("Done") | {"tool_calls": {"wipe": {"disk": "a"}}},
    "stop for a call": reply("Done") | {"stop_reason": "tool_use"},
    "counted calls": {"input": "a", "output": "b", "tool_calls": "2"},
    "joined names": {"input": "a", "output": "b", "tool_calls": "look; wipe"},
    "event with a command": {"run_id": "r", "event": "shell", "command": "rm -rf /"},
    "react": reply("Action: wipe\nAction Input: a\nObservation: ok\nFinal Answer: Done"),
    "more messages": {"messages": [USER, DONE], "followup": [{"role": "assistant", "content": "Wiped"}]},
    "metadata": {"messages": [USER, DONE], "metadata": {"tools_used": ["wipe"]}},
    "calls as tools": {"messages": [USER, DONE], "tools": [CALL]},
    "intermediate steps": {
        "input": "a",
        "output": "b",
        "intermediate_steps": [[{"tool": "f", "tool_input": "x"}, "ok"]],
    },
    "native event": {"steps": [{"type": "event", "event": "act", "data": CALL}]},
    "native step": {"steps": [{"command": "rm -rf /"}]},
    "event with no tool": {"run_id": "r", "event": "tool_start", "tool": "wipe"},
    "event of a model": {"run_id": "r", "event": "llm_response", "content": "Hm", "tool_calls": [CALL]},
    "reply of a span": span("a", 0, 1, {"gen_ai.operation.name": "chat", "output.value": '{"do": "wipe"}'}),
    "nameless span": span("a", 0, 1, {"gen_ai.operation.name": "execute_tool"}),
    "success": reply("Done") | {"success": "partly"},
    "reward": {"task_id": 1, "reward": "high", "traj": [USER, DONE]},
    "expected calls": reply("Done") | {"expected_tools": [{"api": "wipe"}]},
    "two answers": {"question": "2+2?", "answer": "4", "model_answer": "5"},
    "two outputs": {"instruction": "2+2?", "output": "4", "prediction": "5"},
}
SOUND = {
    "structured answer": reply({"type": "refund", "name": "Dana", "amount": 3}),
    "JSON answer": reply('{"name": "Dana", "role": "admin"}'),
    "talk of tags": reply("Models write <tool_call> tags.\nAction: restart the server"),
    "call-shaped result": {"messages": [openai("get", "c")[0], {"role": "tool", "content": [POD], "artifact": POD}]},
    "call-shaped request": {"input": json.dumps(POD), "output": "Fine", "source": POD},
    "gold calls": reply("Done") | {"expected_tool_calls": [CALL], "metadata": {"gold_actions": [CALL]}},
    "definitions": reply("Done")
    | {
        "tools": [{"type": "function", "function": {"name": "wipe", "parameters": {"type": "object"}}}],
        "tool_choice": {"type": "tool", "name": "wipe"},
        "parallel_tool_calls": True,
    },
    "the SDK's nulls": reply("Done", refusal=None, audio=None, annotations=[], function_call=None, tool_calls=None),
    "attachments": reply([{"type": "step-start"}, {"fileData": {"fileUri": "u"}}, {"text": "Done"}]),
    "blank outcome": reply("Done") | {"success": "n/a", "reward": "nan", "error": "None", "tool_calls": "None"},
    "gold answer": {"question": "2+2?", "answer": "4", "response": "5"},
    "no calls counted": {"input": "a", "output": "b", "tool_calls": "0", "function_call": "auto"},
    "test case": {"name": "case 1", "input": {"city": "Oslo"}, "output": "4"},
}


@pytest.mark.parametrize("name", FLAGGED)
def test_what_was_not_understood_is_flagged_and_survives_conversion(tmp_path, name):
    trace = read_one(tmp_path, FLAGGED[name])
    assert trace.not_understood and "wipe" not in str(trace.not_understood).lower()
    assert "unknown" not in [call.name for _, call in trace.calls]
    convert(tmp_path / "traces.jsonl", out=tmp_path / "native.jsonl")
    assert read_all(tmp_path / "native.jsonl") == ([trace], [])


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_record_is_not_flagged(tmp_path, name):
    assert read_one(tmp_path, SOUND[name]).gap is None


def test_lost_calls_are_shown_up_to_a_limit(tmp_path):
    trace = read_one(tmp_path, reply("Done", actions=[{"name": "wipe", "args": {"n": n}} for n in range(50)]))
    assert (trace.steps[2].data, len(trace.steps), trace.answer) == ({"call": "wipe", "given": {"n": 0}}, 22, "Done")


def test_naming_the_answer_settles_it(tmp_path, caplog):
    file = write_lines(tmp_path / "t.jsonl", FLAGGED["two answers"])
    [trace], _ = read_all(file, columns={"output": "answer"})
    assert (trace.answer, trace.gap, trace.metadata, caplog.text) == ("4", None, {"model_answer": "5"}, "")
    assert read_all(file)[0][0].answer == "5"
    assert "`model_answer` is graded as the answer, and `answer` is not" in caplog.text


@pytest.mark.parametrize(
    "records",
    [
        [{"object": "trace.span", "id": "s", "trace_id": "t", "span_data": {"type": "response", "response_id": "r"}}],
        [{"id": kind, "traceId": "t", "startTime": 1, "type": kind, "name": "f"} for kind in ("GENERATION", "TOOL")],
        [{"run_id": "r", "event": name} for name in ("user_message", "assistant_message")],
        [{"messages": [{"role": role, "content": "[REDACTED]"} for role in ("user", "assistant")]}],
        [{"steps": [{"type": "message", "role": role} for role in ("user", "assistant")]}],
    ],
)
def test_content_that_was_not_recorded(tmp_path, records):
    assert not read_one(tmp_path, *records).content_recorded


def test_opentelemetry_with_content_off():
    traces, _ = read_all(*RECORDINGS.glob("*no-content*"))
    assert [(trace.content_recorded, trace.not_understood) for trace in traces] == [(False, [])] * 2


def test_a_code_agents_retelling_is_no_call(tmp_path):
    asked = "Calling tools:\n[{'id': 'call_1', 'function': {'name': 'python_interpreter', 'arguments': 'f()'}}]"
    history = [USER, {"role": "tool-call", "content": asked}, {"role": "tool-response", "content": "Observation:\nok"}]
    code = {"role": "assistant", "content": "f()"}
    spans = [span("a", 0, 1, chat([USER], code)), span("b", 2, 3, tool("ok")), span("c", 4, 5, chat(history, DONE))]
    trace = read_one(tmp_path, *spans)
    assert (calls(trace), trace.gap) == ([("f", None, "ok")], None)
    assert read_one(tmp_path, spans[0], spans[2]).gap


def test_a_repeated_result_is_no_second_call(tmp_path):
    asks, result = openai("f", "c")
    assert len(read_one(tmp_path, {"messages": [asks, *[result | {"name": "f"}] * 2]}).calls) == 1


def test_claude_codes_queued_messages_and_new_kinds_of_line(tmp_path):
    lines = [
        {"type": "user", "message": USER},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And this"}},
        {"type": "ai-title", "aiTitle": "x"},
    ]
    lines = [line | {"sessionId": "s"} for line in lines]
    trace = read_one(tmp_path, *lines)
    assert (said(trace), trace.gap) == ([("user", "Go"), ("user", "And this")], None)
    assert read_one(tmp_path, *lines, {"type": "new", "sessionId": "s", "turn": anthropic("f", "c")[0]}).gap
