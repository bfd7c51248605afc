import pytest

from tests.support.reading import calls, read_all, read_one, said, write_lines

USER = {"role": "user", "content": "Weather?"}
DONE = {"role": "assistant", "content": "Sunny."}
ARGS = {"city": "北京"}


def asks(*ids, name="weather"):
    function = {"name": name, "arguments": '{"city": "\\u5317\\u4eac"}'}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": id, "function": function} for id in ids]}


def returns(content, id=None):
    return {"role": "tool", "tool_call_id": id, "content": content}


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


USE = {"type": "tool_use", "id": "1", "name": "weather", "input": ARGS}
WRITTEN = '{"name": "weather", "arguments": {"city": "北京"}}'
DIALECTS = {
    "openai": [asks("1"), returns("25C", "1")],
    "openai functions": [
        {"role": "assistant", "function_call": {"name": "weather", "arguments": ARGS}},
        {"role": "function", "name": "weather", "content": "25C"},
    ],
    "responses": [
        {"type": "function_call", "id": "fc", "call_id": "1", "name": "weather", "arguments": '{"city":"北京"}'},
        {"type": "function_call_output", "call_id": "1", "output": "25C"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"text": "25C"}]}]},
    ],
    "bedrock": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "weather", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "25C"}]}}]},
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": "25C"}}]},
    ],
    "langchain": [
        langchain("AIMessage", content=[USE], tool_calls=[{"id": "1", "name": "weather", "args": ARGS}]),
        langchain("ToolMessage", content="25C", tool_call_id="1"),
    ],
    "vercel": [
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "weather", "input": ARGS}]},
        {"role": "tool", "content": [{"type": "tool-result", "output": {"type": "text", "value": "25C"}}]},
    ],
    "sharegpt": [{"from": "function_call", "value": WRITTEN}, {"from": "observation", "value": "25C"}],
    "hermes": [
        {"role": "assistant", "content": f"<tool_call>\n{WRITTEN}\n</tool_call>"},
        {"role": "user", "content": "<tool_response>\n25C\n</tool_response>"},
    ],
    "react": [{"role": "assistant", "content": f"Action:\n{WRITTEN}"}, {"role": "user", "content": "API output: 25C"}],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_steps(tmp_path, dialect):
    trace = read_one(tmp_path, {"messages": [USER, *DIALECTS[dialect], DONE]})
    assert calls(trace) == [("weather", ARGS, "25C")]
    assert said(trace) == [("user", "Weather?"), ("assistant", "Sunny.")]
    assert trace.calls_recorded


@pytest.mark.parametrize(
    ("messages", "results"),
    [
        ([asks("a", "b"), returns("B", "b"), returns("A", "a")], ["A", "B"]),
        ([asks("x"), returns("1", "x"), asks("x"), returns("2", "x")], ["1", "2"]),
        ([asks("x", "x"), returns("1", "x"), returns("2", "x")], ["1", "2"]),
        ([asks(None, None), returns("1"), returns("2")], ["1", "2"]),
        ([asks("x"), USER, asks("x"), returns("2", "x")], [None, "2"]),
        ([asks("a"), USER, asks("b"), returns("A", "a"), returns("B", "b")], ["A", "B"]),
    ],
)
def test_results_find_their_calls(tmp_path, messages, results):
    assert [result for *_, result in calls(read_one(tmp_path, {"messages": messages}))] == results


@pytest.mark.parametrize(
    "result", [returns("ok"), {"role": "user", "content": "Observation: ok"}], ids=["tool message", "text"]
)
def test_a_result_with_no_call_shows_that_calls_are_missing(tmp_path, result):
    trace = read_one(tmp_path, {"messages": [USER, {"role": "assistant", "content": "search[x]"}, result]})
    assert not trace.calls_recorded
    assert said(trace)[-1] == ("tool_result", "ok")


def test_a_written_call_that_nothing_ran_is_not_a_call(tmp_path):
    assert not read_one(tmp_path, {"messages": [USER, DIALECTS["hermes"][0]]}).calls


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        ("Error: no such user", True),
        ("SQL Error: no such table", True),
        ("ValueError: bad date", True),
        ('{"error": "timeout"}', True),
        ({"error": {"code": 5}}, True),
        ('{"error": null, "rows": 3}', False),
        ("Error rate is 2%", False),
        ("No errors found", False),
    ],
)
def test_a_result_can_report_an_error_in_words(tmp_path, content, failed):
    [(_, call)] = read_one(tmp_path, {"messages": [asks("1"), returns(content, "1")]}).calls
    assert (call.error is not None) == failed


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>hm</think>\nSunny."},
        {"content": "hm</think>\nSunny."},
        {"content": "Sunny.", "reasoning_content": "hm"},
        {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Sunny."}]},
        {"parts": [{"text": "hm", "thought": True}, {"text": "Sunny."}]},
    ],
)
def test_reasoning_is_set_apart_and_carries_no_tokens(tmp_path, message):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 2}
    trace = read_one(tmp_path, {"messages": [{"role": "assistant", "usage": usage, **message}]})
    assert said(trace) == [("reasoning", "hm"), ("assistant", "Sunny.")]
    assert [step.llm_input_tokens for step in trace.steps] == [None, 105]


def test_images_are_kept_out_of_the_text(tmp_path):
    inline = {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": "R0lG"}}
    linked = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    [step] = read_one(tmp_path, {"messages": [{"role": "user", "content": [inline, "See?", linked]}]}).steps
    assert (step.content, step.images) == ("See?", ["data:image/gif;base64,R0lG", "https://example.com/a.png"])


def test_calls_by_the_user_and_the_provider_are_not_the_agents(tmp_path):
    search = {"type": "web_search_call", "id": "w", "action": {"query": "x"}}
    trace = read_one(tmp_path, {"messages": [asks("1") | {"role": "user"}, returns("ok", "1"), search]})
    assert [step.tool.by for step in trace.steps] == ["user", "provider"]


def test_a_request_with_its_response(tmp_path):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    choice = {"message": DONE, "finish_reason": "stop"}
    response = {"model": "m", "choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    trace = read_one(tmp_path, {"request": {"messages": [USER], "tools": tools, "seed": 1}, "response": response})
    assert (trace.answer, trace.tokens, trace.config.model, trace.outcome.stop_reason) == ("Sunny.", 9, "m", "stop")
    assert (trace.config.tool_schemas, trace.config.settings) == ({"weather": {"type": "object"}}, {"seed": 1})


def test_a_graphs_final_state_does_not_repeat_its_input(tmp_path):
    trace = read_one(tmp_path, {"inputs": {"messages": [USER]}, "outputs": {"messages": [USER, DONE]}})
    assert said(trace) == [("user", "Weather?"), ("assistant", "Sunny.")]


def test_bare_messages_are_one_conversation(tmp_path):
    assert read_one(tmp_path, USER, DONE).steps == read_one(tmp_path, [USER, DONE]).steps != []


def test_a_mistyped_role_never_becomes_an_event(tmp_path):
    lines = [{"messages": [{"role": role, "content": "Hi"}]} for role in (" User.", "asistant", "critic", "user2")]
    traces, [problem] = read_all(write_lines(tmp_path / "t.jsonl", *lines))
    assert [(trace.steps[0].type, trace.request) for trace in traces] == [("message", "Hi"), *[("event", None)] * 2]
    assert "t.jsonl:2: a message has the unknown role 'asistant'. Did you mean 'assistant'?" in problem


@pytest.mark.parametrize(
    "parts",
    [
        [{"type": "tool-f", "toolCallId": "c", "state": "output-error", "input": {}, "errorText": "No"}],
        [
            {"type": "tool-call", "toolCallId": "c", "toolName": "f", "input": {}},
            {"type": "tool-result", "toolCallId": "c", "output": {"type": "error-text", "value": "No"}},
        ],
    ],
    ids=["ui", "model"],
)
def test_a_failed_call_in_vercels_messages(tmp_path, parts):
    [(_, call)] = read_one(tmp_path, {"messages": [{"role": "assistant", "parts": parts}]}).calls
    assert (call.name, call.args, call.error) == ("f", {}, "No")


def test_langchains_batch_of_one_prompt(tmp_path):
    prompt = [{"type": "system", "content": "Be brief"}, {"type": "human", "content": "Hi"}]
    assert read_one(tmp_path, {"inputs": {"messages": [prompt]}}).request == "Hi"
