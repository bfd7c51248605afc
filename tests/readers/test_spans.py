import json
from pathlib import Path

import pytest

from tests.support.reading import calls, read_all, read_one, said, write_lines

RECORDINGS = Path(__file__).parent / "recordings"
USER = {"role": "user", "content": "Go"}


@pytest.mark.parametrize(
    "name",
    [
        "pydantic-ai.otlp.jsonl.gz",
        "pydantic-ai.console.json.gz",
        "openinference.otlp.jsonl.gz",
        "openai.with-logs.jsonl.gz",
        "inspect.eval",
    ],
)
def test_one_run_as_real_frameworks_record_it(name):
    [trace], problems = read_all(RECORDINGS / name)
    made = [(call.name, call.args["order_id"], bool(call.error)) for _, call in trace.calls]
    assert made == [("get_order", "A71", True), ("get_order", "A17", False)]
    assert (trace.request, trace.calls[1].tool.result) == ("Where is order A17?", "shipped")
    assert (trace.answer, trace.calls_recorded, problems) == ("Order A17 has shipped.", True, [])
    assert trace.gap is None
    assert trace.config.model.endswith("scripted") and trace.tokens > 0
    assert trace.config.tools == (None if "with-logs" in name else ["get_order"])


def test_with_content_off_only_tool_spans_show_calls():
    [with_tools], _ = read_all(RECORDINGS / "pydantic-ai.no-content.jsonl.gz")
    assert (calls(with_tools), with_tools.answer) == ([("get_order", None, None)] * 2, None)
    [without_tools], _ = read_all(RECORDINGS / "openai.no-content.jsonl.gz")
    assert (without_tools.calls_recorded, without_tools.tokens) == (False, 36)


def span(id, start, end, attributes, parent=None, trace="ab"):
    times = {"start_time": 1_800_000_000 + start, "end_time": 1_800_000_000 + end}
    return {"trace_id": trace, "span_id": id, "parent_span_id": parent, "attributes": attributes, **times}


def chat(prompt, reply):
    content = {"gen_ai.input.messages": json.dumps(prompt), "gen_ai.output.messages": json.dumps([reply])}
    return {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 10, **content}


def tool(result):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "f", "gen_ai.tool.call.result": result}


ASKS = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "f", "arguments": {}}]}
DONE = {"role": "assistant", "content": "Done"}


def result(text):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": text}]}


def test_a_loop_under_one_call_id_stays_a_loop(tmp_path):
    history, spans = [USER], []
    for turn in range(3):
        spans.append(span(f"a{turn}", turn * 2, turn * 2 + 1, chat(history, ASKS)))
        history = [*history, ASKS, result(f"r{turn}")]
    trace = read_one(tmp_path, span("b", 9, 10, chat(history, DONE)), *spans)
    assert [result for *_, result in calls(trace)] == ["r0", "r1", "r2"]
    assert said(trace) == [("user", "Go"), ("assistant", "Done")]


@pytest.mark.parametrize("parent", ["a", None], ids=["nested", "side by side"])
def test_two_instrumentations_of_one_call_count_once(tmp_path, parent):
    twice = [span("a", 0, 3, chat([USER], ASKS)), span("b", 1, 2, chat([USER], ASKS), parent)]
    trace = read_one(tmp_path, *twice, span("c", 4, 5, tool("ok")))
    assert (calls(trace), trace.tokens) == ([("f", {}, "ok")], 10)


def test_calls_of_an_earlier_turn_are_shown_but_not_counted(tmp_path):
    trace = read_one(tmp_path, span("a", 0, 1, chat([USER, ASKS, result("ok"), DONE, USER], DONE)))
    assert not trace.calls
    assert trace.steps[1].data == {"name": "f", "args": {}, "result": "ok", "id": "c"}


def test_what_a_subagent_is_told_is_not_the_user_speaking(tmp_path):
    inner = span("c", 3, 4, chat([{"role": "user", "content": "Yes, refund"}], DONE), "b")
    trace = read_one(tmp_path, span("a", 0, 1, chat([USER], ASKS)), span("b", 2, 5, tool("ok")), inner)
    assert said(trace)[:2] == [("user", "Go"), ("delegation", "Yes, refund")]


def test_interleaved_traces_are_told_apart_and_other_traffic_is_left_out(tmp_path):
    spans = [span("a", 0, 1, tool("1")), span("a", 0, 1, tool("2"), trace="cd"), span("b", 2, 3, tool("3"))]
    traces, _ = read_all(write_lines(tmp_path / "s.jsonl", *spans, span("a", 0, 1, {"http.route": "/"}, trace="ef")))
    assert [(trace.run_id, len(trace.calls)) for trace in traces] == [("ab", 2), ("cd", 1)]


def test_spans_that_are_their_own_ancestors_are_still_read(tmp_path):
    assert len(read_one(tmp_path, span("a", 0, 1, tool("1"), "b"), span("b", 2, 3, tool("2"), "a")).calls) == 2


def test_a_langsmith_run_with_nested_children(tmp_path):
    children = [
        {"id": "r", "run_type": "retriever", "inputs": {}, "outputs": {"documents": [{"page_content": "Rule 1"}]}},
        {"id": "t", "run_type": "tool", "name": "f", "inputs": {"a": 1}, "error": "Timeout"},
    ]
    root = {"id": "x", "run_type": "chain", "inputs": {"question": "Go"}, "outputs": {"answer": "No"}}
    trace = read_one(tmp_path, root | {"child_runs": children, "reference_example_id": "e1"})
    assert (trace.run_id, trace.task.id, trace.request, trace.answer) == ("x", "e1", "Go", "No")
    assert (trace.task.context, trace.calls[0].tool.error) == ([{"page_content": "Rule 1"}], "Timeout")


def test_a_page_of_the_langfuse_api(tmp_path):
    common = {"traceId": "t", "startTime": "2026-03-14T10:00:00Z"}
    usage = {"input": 5, "input_cached_tokens": 20, "output": 1, "total": 26}
    generation = common | {"id": "g", "type": "GENERATION", "input": [USER], "output": ASKS, "usageDetails": usage}
    failed = common | {"id": "o", "type": "TOOL", "name": "f", "level": "ERROR", "statusMessage": "Timeout"}
    trace = read_one(tmp_path, {"data": [generation, failed], "meta": {"page": 1}})
    assert (trace.run_id, trace.tokens, [call.error for _, call in trace.calls]) == ("t", 26, ["Timeout"])
    listed = {"id": "t", "timestamp": common["startTime"], "input": "Go", "output": "No", "observations": ["g", "o"]}
    trace = read_one(tmp_path, {"data": [listed]})
    assert (trace.answer, trace.calls_recorded) == ("No", False)


def test_langfuse_keeps_opentelemetrys_ids(tmp_path):
    root = {"id": "cd" * 8, "traceId": "ab" * 16, "type": "GENERATION", "startTime": "2026-03-14T10:00:00Z"}
    metadata = read_one(tmp_path, root | {"input": [USER], "output": "Done"}).metadata
    assert (metadata["otel_trace_id"], metadata["otel_span_id"]) == ("ab" * 16, "cd" * 8)


def test_openai_agents_sdk_export(tmp_path):
    data = {"type": "function", "name": "f", "input": '{"a": 1}', "output": "ok"}
    part = {"object": "trace.span", "id": "s", "trace_id": "t", "span_data": data}
    assert calls(read_one(tmp_path, {"data": [{"object": "trace", "id": "t"}, part]})) == [("f", {"a": 1}, "ok")]


def test_two_spans_of_one_tool_call_count_once(tmp_path):
    attributes = tool("ok") | {"gen_ai.tool.call.id": "c"}
    spans = [span("a", 0, 3, attributes), span("b", 1, 2, attributes), span("c", 4, 5, attributes)]
    assert len(read_one(tmp_path, *spans).calls) == 2


def test_with_no_model_spans_the_agents_span_gives_the_answer_and_the_usage(tmp_path):
    agent = chat([USER], DONE) | {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}
    trace = read_one(tmp_path, span("a", 0, 3, agent), span("b", 1, 2, tool("ok"), "a"))
    assert (trace.answer, trace.config.model, trace.tokens, len(trace.calls)) == ("Done", "m", 10, 1)


@pytest.mark.parametrize("inputs", [{"input": "{'a': True}"}, {"args": [], "kwargs": {"a": True}}])
def test_arguments_as_python_tracers_wrap_them(tmp_path, inputs):
    run = {"id": "t", "run_type": "tool", "name": "f", "inputs": inputs, "outputs": {"output": "ok"}}
    assert calls(read_one(tmp_path, run)) == [("f", {"a": True}, "ok")]


def test_vercels_objects_and_tool_results(tmp_path):
    ran = span("a", 0, 1, {"ai.toolCall.name": "f", "ai.toolCall.args": "{}", "ai.toolCall.result": '"ok"'})
    trace = read_one(tmp_path, ran, span("b", 2, 3, {"ai.model.id": "m", "ai.response.object": '{"a":1}'}))
    assert (calls(trace), trace.answer) == ([("f", {}, "ok")], '{"a":1}')


FAILED = {"content": "No", "tool_call_id": "c", "status": "error"}


@pytest.mark.parametrize(
    "attributes",
    [
        {"tool.name": "f", "input.value": {"a": 1}, "output.value": {"type": "tool", "data": FAILED}},
        {
            "gen_ai.tool.name": "f",
            "gen_ai.tool.call.arguments": {"input_str": "{'a': 1}", "inputs": {"a": 1}},
            "gen_ai.tool.call.result": {"output": {"lc": 1, "kwargs": FAILED}, "kwargs": {}},
        },
        {
            "langfuse.observation.type": "tool",
            "langfuse.observation.input": {"a": 1},
            "langfuse.observation.output": FAILED,
        },
    ],
    ids=["openinference", "openllmetry", "langfuse"],
)
def test_a_failed_langchain_tool_under_each_instrumentation(tmp_path, attributes):
    [(_, call)] = read_one(tmp_path, span("a", 0, 1, attributes) | {"name": "f"}).calls
    assert (call.name, call.args, call.result, call.error) == ("f", {"a": 1}, "No", "No")


def test_langsmiths_query_api(tmp_path):
    root = {"id": "r", "run_type": "CHAIN", "inputs": {"input": "Go"}, "outputs": {"output": "Done"}}
    model = {"id": "m", "run_type": "LLM", "outputs": ASKS, "metadata": {"ls_model_name": "m"}}
    below = [run | {"parent_run_ids": ["r"]} for run in (model, {"id": "t", "run_type": "TOOL", "name": "f"})]
    trace = read_one(tmp_path, *(run | {"trace_id": "r"} for run in (root, *below)))
    assert (len(trace.calls), trace.config.model, trace.answer, trace.gap) == (1, "m", "Done", None)


def test_any_agents_spans(tmp_path):
    model = {"gen_ai.operation.name": "call_llm", "gen_ai.output": '[{"tool.name": "f", "tool.args": "{}"}]'}
    ran = tool(None) | {"gen_ai.tool.args": "{}", "gen_ai.output": "ok"}
    spans = [span("a", 0, 1, model), span("b", 2, 3, ran), span("c", 4, 5, model | {"gen_ai.output": "Done"})]
    trace = read_one(tmp_path, {"spans": spans})
    assert (calls(trace), trace.answer, trace.gap) == ([("f", {}, "ok")], "Done", None)


def test_openinference_lists_anthropics_calls_twice(tmp_path):
    message = "llm.output_messages.0.message"
    attributes = {"openinference.span.kind": "LLM", f"{message}.contents.0.message_content.type": "tool_use"}
    for call in (f"{message}.contents.0.tool_call", f"{message}.tool_calls.0.tool_call"):
        attributes |= {f"{call}.id": "c", f"{call}.function.name": "f", f"{call}.function.arguments": '{"a": 1}'}
    assert calls(read_one(tmp_path, span("a", 0, 1, attributes))) == [("f", {"a": 1}, None)]
