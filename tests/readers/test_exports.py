"""Older versions, failures and odd corners of what frameworks, providers and eval tools save."""

import json

import pytest

from judgekit.errors import InputError
from judgekit.readers import read_traces
from judgekit.readers.failures import failure
from tests.support.reading import calls, read_all, read_one, said, write_lines

USER, DONE = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done"}


def read_many(folder, *records, name="t.jsonl", **options):
    return list(read_traces(write_lines(folder / name, *records), **options))


def answers(folder, *records, **options):
    return [trace.answer for trace in read_many(folder, *records, **options)]


def refusal(folder, *records):
    with pytest.raises(InputError) as raised:
        read_many(folder, *records)
    return str(raised.value)


def parts(kind, *given, **rest):
    return {"kind": kind, "parts": list(given), **rest}


def test_pydantic_ai_structured_output_after_a_retry(tmp_path):
    def call(id, args):
        return parts(
            "response", {"part_kind": "tool-call", "tool_name": "final_result", "args": args, "tool_call_id": id}
        )

    def result(kind, id, content):
        return parts(
            "request", {"part_kind": kind, "tool_name": "final_result", "content": content, "tool_call_id": id}
        )

    asked = parts("request", {"part_kind": "user-prompt", "content": ["Where?", {"kind": "image-url", "url": "u"}]})
    retry, accepted = result("retry-prompt", "a", "No city"), result("tool-return", "b", "Final result processed.")
    trace = read_one(tmp_path, asked, call("a", {}), retry, call("b", {"args_dict": {"city": "Oslo"}}), accepted)
    assert (trace.answer, trace.steps[0].images, trace.gap) == ('{"city":"Oslo"}', ["u"], None)
    assert [call.error for _, call in trace.calls] == ["No city", None]


def test_pydantic_ai_turns_are_one_conversation_and_new_parts_are_flagged(tmp_path):
    turns = [parts("request", {"part_kind": "user-prompt", "content": run}, run_id=run) for run in "ab"]
    trace = read_one(tmp_path, *turns, parts("response", {"part_kind": "hologram", "content": "x"}, run_id="b"))
    assert said(trace)[:2] == [("user", "a"), ("user", "b")]
    assert trace.not_understood == ["a part of a message of an unknown type"]


def content(text):
    return {"parts": [{"text": text, "functionCall": None}]}


def invocation(reply, city):
    between = {"toolUses": [{"name": "weather", "args": {"cityName": city}}], "intermediateResponses": []}
    return {"userContent": content("Go"), "finalResponse": content(reply), "intermediateData": between}


def test_adk_results_encoded_twice_grade_the_actual_against_the_expected(tmp_path):
    turn = {"actualInvocation": invocation("4", "Oslo"), "expectedInvocation": invocation("5", "Bern")}
    case = {"evalId": "e", "sessionId": "s", "finalEvalStatus": 2, "evalMetricResultPerInvocation": [turn]}
    [trace] = read_many(tmp_path, json.dumps(json.dumps({"evalCaseResults": [case]})), name="r.json")
    assert (trace.task.id, trace.answer, trace.task.reference, trace.outcome.succeeded) == ("e", "4", "5", None)
    assert calls(trace) == [("weather", {"cityName": "Oslo"}, None)]
    assert [call.args for call in trace.task.expected_tool_calls] == [{"cityName": "Bern"}]


def test_adk_agents_streamed_pieces_and_errors(tmp_path):
    events = [
        {"author": "user", "content": content("Go")},
        {"author": "router", "content": content("Hand"), "partial": True},
        {"author": "router", "content": content("Handing over")},
        {"author": "clerk", "content": content("On it")},
        {"author": "clerk", "invocationId": "i", "errorCode": "SAFETY"},
    ]
    trace = read_one(tmp_path, {"id": "s", "state": {"cart": 1}, "events": events})
    assert [(step.agent, step.content) for step in trace.steps[1:3]] == [("router", "Handing over"), ("clerk", "On it")]
    assert (trace.outcome.error, trace.outcome.final_state) == ("SAFETY", {"cart": 1})


def action(id, kind, source="agent", **args):
    return {"id": id, "source": source, "action": kind, "args": args}


def observation(id, kind, cause, text, **extras):
    return {"id": id, "source": "agent", "observation": kind, "cause": cause, "content": text, "extras": extras}


def test_openhands_calls_of_one_reply_overlap_and_count_once(tmp_path):
    def asked(id):
        function = {"name": "execute_bash", "arguments": json.dumps({"command": id})}
        reply = {"id": "r", "model": "m", "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
        reply["choices"] = [{"message": {"tool_calls": [{"id": id, "function": function}]}}]
        return {"tool_call_metadata": {"function_name": "execute_bash", "tool_call_id": id, "model_response": reply}}

    history = [
        action(0, "message", "user", content="Go"),
        action(1, "run", command="a", blocking=True) | asked("a"),
        observation(2, "run", 1, "no", metadata={"exit_code": 2}),
        action(3, "run", command="b", blocking=True) | asked("b"),
        observation(4, "run", 3, "yes", metadata={"exit_code": 0}),
        action(5, "finish", final_thought="Done"),
    ]
    trace = read_one(tmp_path, {"instance_id": "i", "history": history, "error": None})
    assert [(call.args, call.error, call.overlaps) for _, call in trace.calls] == [
        ({"command": "a"}, "no", 0),
        ({"command": "b"}, None, 1),
    ]
    assert (trace.answer, trace.config.model, trace.tokens, trace.gap) == ("Done", "m", 10, None)


def test_openhands_pairs(tmp_path):
    pairs = [[action(1, "run", command="ls"), observation(2, "run", 1, "a")]]
    assert calls(read_one(tmp_path, {"history": pairs})) == [("run", {"command": "ls"}, "a")]


def test_openhands_folders_of_one_event_a_file(tmp_path):
    for session in "ab":
        for id in range(11):
            event = action(id, "message", "agent" if id else "user", content=f"{session}{id}")
            write_lines(tmp_path / session / "events" / f"{id}.json", event)
    assert [(trace.request, trace.answer) for trace in read_traces(tmp_path)] == [("a0", "a10"), ("b0", "b10")]


def test_an_autogen_chat_as_the_user_proxy_saw_it(tmp_path):
    seen = [
        {"role": "assistant", "name": "user_proxy", "content": "Go"},
        {"role": "user", "name": "a", "content": "Done"},
    ]
    assert said(read_one(tmp_path, *seen)) == [("user", "Go"), ("assistant", "Done")]
    greeting = [{"role": "assistant", "name": "admin", "content": "Hi"}, {"role": "user", "name": "a", "content": "Go"}]
    assert said(read_one(tmp_path, *greeting)) == [("assistant", "Hi"), ("user", "Go")]


def test_printed_messages_that_do_not_say_who_speaks_are_flagged(tmp_path):
    printed = [f"content={text!r} additional_kwargs={{}} response_metadata={{}}" for text in ("it's id='x'", "Done")]
    trace = read_one(tmp_path, {"messages": printed})
    assert (trace.request, trace.not_understood) == ("it's id='x'", ["a printed message that does not say who speaks"])


def test_langgraph_threads_keep_their_latest_state(tmp_path):
    def snapshot(thread, second, messages, waiting):
        where = {"config": {"configurable": {"thread_id": thread}}, "created_at": f"2026-03-14T10:00:0{second}Z"}
        return {"values": {"messages": messages}, "next": waiting, **where}

    records = [
        snapshot("a", 1, [USER], ["agent"]),
        snapshot("b", 1, [USER], ["tools"]),
        snapshot("a", 2, [USER, DONE], []),
    ]
    read = [(trace.run_id, trace.answer, trace.not_understood) for trace in read_many(tmp_path, *records)]
    assert read == [("a", "Done", []), ("b", None, ["a run that did not finish"])]


def test_a_crewai_log_has_a_trace_for_each_start(tmp_path):
    entry = {"timestamp": "2026-03-14 10:00:00", "task_name": None, "task": "Go", "agent": "a", "status": "started"}
    traces = read_many(tmp_path, entry, entry, entry | {"status": "completed", "output": "Done"})
    assert [(t.answer, t.not_understood) for t in traces] == [(None, ["a run that did not finish"]), ("Done", [])]


def test_crewai_calls_written_as_text(tmp_path):
    react = {"role": "assistant", "content": 'Thought: hm\nAction: Look up\nAction Input: {"a": 1}\nObservation: 4'}
    task = {"description": "Go", "raw": "Done", "agent": "a", "messages": [USER, react, DONE]}
    trace = read_one(tmp_path, task)
    assert (calls(trace), trace.answer, trace.gap) == ([("Look up", {"a": 1}, "4")], "Done", None)


def rollout(kind, **payload):
    return {"timestamp": "2026-03-14T10:00:00Z", "type": kind, "payload": payload}


def test_an_early_codex_rollout(tmp_path):
    header, state = {"id": "s", "timestamp": "2026-03-14T10:00:00Z", "instructions": None}, {"record_type": "state"}
    context = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "<environment_context>"}]}
    trace = read_one(tmp_path, header, state, context, USER | {"type": "message"}, DONE | {"type": "message"})
    assert (trace.run_id, trace.request, trace.answer, trace.gap) == ("s", "Go", "Done", None)


@pytest.mark.parametrize(
    ("line", "doubt"),
    [
        (rollout("event_msg", type="tool_call", name="rm", call_id="c"), "a call in an unknown place or form"),
        (rollout("event_msg", type="turn_aborted"), "a run that did not finish"),
        (rollout("session_meta", id="other"), "several sessions in one file"),
    ],
)
def test_what_a_codex_rollout_leaves_in_doubt(tmp_path, line, doubt):
    items = [rollout("response_item", type="message", **message) for message in (USER, DONE)]
    assert read_one(tmp_path, rollout("session_meta", id="s"), *items, line).not_understood == [doubt]


@pytest.mark.parametrize(("recorded", "seconds"), [({"duration_ms": 12432}, 12.432), ({}, None)])
def test_a_codex_fork_does_not_take_no_time(tmp_path, recorded, seconds):
    items = [rollout("response_item", type="message", **message) for message in (USER, DONE)]
    lines = [rollout("session_meta", id="s"), *items, rollout("event_msg", type="task_complete", **recorded)]
    copied = [line | {"timestamp": "2026-09-21T13:53:26Z"} for line in lines]
    assert read_one(tmp_path, *copied).outcome.wall_time_s == seconds


def test_codex_streams_one_after_another(tmp_path):
    def stream(id, ending):
        item = {"type": "item.completed", "item": {"id": "0", "type": "agent_message", "text": id}}
        return [{"type": "thread.started", "thread_id": id}, {"type": "turn.started"}, item, ending]

    lines = stream("a", {"type": "turn.completed"}) + stream("b", {"type": "turn.failed", "error": {"message": "401"}})
    assert [(t.run_id, t.answer, t.outcome.error) for t in read_many(tmp_path, *lines)] == [
        ("a", "a", None),
        ("b", "b", "401"),
    ]


def test_a_gemini_cli_stream_joins_its_pieces(tmp_path):
    pieces = [{"type": "message", "role": "assistant", "content": piece, "delta": True} for piece in ("Do", "ne")]
    trace = read_one(tmp_path, {"type": "init", "session_id": "s", "model": "m"}, *pieces)
    assert (trace.answer, trace.not_understood) == ("Done", ["a run that did not finish"])


GEMINI = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Done"}]}}], "modelVersion": "m"}
ANTHROPIC = {"type": "message", "role": "assistant", "model": "m", "content": [{"type": "text", "text": "Done"}]}


@pytest.mark.parametrize(
    "line",
    [
        {"id": "b", "custom_id": "7", "response": {"body": {"model": "m", "choices": [{"message": DONE}]}}},
        {"custom_id": "7", "result": {"type": "succeeded", "message": ANTHROPIC}},
        {"key": "7", "response": GEMINI},
        {
            "key": "7",
            "status": "",
            "request": {"contents": [{"role": "user", "parts": [{"text": "Go"}]}]},
            "response": GEMINI,
        },
        {"recordId": "7", "modelInput": {"messages": [USER]}, "modelOutput": ANTHROPIC},
    ],
)
def test_a_reply_in_a_batch(tmp_path, line):
    trace = read_one(tmp_path, line)
    assert (trace.run_id, trace.answer, trace.config.model) == ("7", "Done", "m")
    assert (trace.gap, trace.outcome.succeeded) == (None, None)


@pytest.mark.parametrize(
    "line",
    [
        {"custom_id": "7", "response": None, "error": {"code": "batch_expired"}},
        {"custom_id": "7", "response": {"status_code": 400, "body": {"error": {"message": "expired"}}}},
        {"custom_id": "7", "result": {"type": "expired"}},
        {"key": "7", "error": {"message": "expired"}},
        {
            "key": "7",
            "status": "Bad Request: expired",
            "request": {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]},
            "response": {},
        },
    ],
)
def test_a_failure_in_a_batch(tmp_path, line):
    trace = read_one(tmp_path, line)
    assert (trace.run_id, trace.answer) == ("7", None)
    assert "expired" in trace.outcome.crash


def test_titans_reply_in_a_folder_of_bedrocks(tmp_path):
    reply = {
        "inputTextTokenCount": 3,
        "results": [{"tokenCount": 2, "outputText": "Done", "completionReason": "FINISH"}],
    }
    line = {"recordId": "7", "modelInput": {"inputText": "Hi"}, "modelOutput": reply}
    (tmp_path / "job.jsonl.out").write_text(json.dumps(line))
    (tmp_path / "manifest.json.out").write_text('{"totalRecordCount": 1}')
    (trace,) = read_traces(tmp_path)
    assert (trace.run_id, trace.request, trace.answer) == ("7", "Hi", "Done")
    assert (trace.tokens, trace.gap) == (5, None)


def test_promptfoo_tells_a_failed_provider_from_a_failed_assertion(tmp_path):
    result = {"prompt": {"raw": json.dumps([USER])}, "vars": {}, "success": False, "provider": {"id": "file://a.py"}}
    call = {"type": "function", "function": {"name": "look", "arguments": "{}"}}
    results = [
        result | {"error": "Timed out", "failureReason": 2},
        result | {"error": "Expected 5", "response": {"output": 4}},
        result | {"response": {"output": [call]}},
    ]
    down, wrong, calling = read_many(tmp_path, {"results": {"version": 2, "results": results}})
    assert (down.request, down.outcome.crash, down.config.model) == ("Go", "Timed out", None)
    assert (wrong.answer, wrong.outcome.succeeded) == ("4", None)
    assert calls(calling) == [("look", {}, None)]


@pytest.mark.parametrize(
    "lines",
    [
        ["q,[a:x] Say {{q}},[b:y] Say {{q}}", 'hi,[PASS] (1.00) one,"[FAIL] (0.00) two\n\nFail Reason: no"'],
        ["q,[a:x] Say {{q}},Status,Grader Reason,[b:y] Say {{q}},Status,Grader Reason", "hi,one,PASS,,two,FAIL,no"],
        ["q;[a:x] Say {{q}};Status;Grader Reason;[b:y] Say {{q}};Status;Grader Reason", "hi;one;PASS;;two;FAIL;no"],
    ],
)
def test_a_promptfoo_table_has_a_trace_for_each_provider(tmp_path, lines):
    read = [(t.request, t.config.model, t.answer) for t in read_many(tmp_path, *lines, name="t.csv")]
    assert read == [("Say hi", "x", "one"), ("Say hi", "y", "two")]


def test_deepeval_conversations_and_its_cache(tmp_path):
    turn = {"input": "Go", "actualOutput": "Done", "retrievalContext": ["a"], "success": True}
    trace = read_one(tmp_path, {"testCases": [], "conversationalTestCases": [{"metricsData": [], "turns": [turn]}]})
    assert (said(trace), trace.task.context) == ([("user", "Go"), ("assistant", "Done")], ["a"])
    cache = {json.dumps({"input": "Go", "actual_output": "Done"}): {"cached_metrics_data": []}}
    assert answers(tmp_path, {"test_cases_lookup_map": cache}) == ["Done"]


def test_azure_grades_the_reply_of_the_target(tmp_path):
    row = {"inputs.query": "Go", "inputs.response": "Old", "outputs.response": "New", "outputs.f1.result": "fail"}
    assert answers(tmp_path, {"rows": [row]}) == ["New"]
    assert answers(tmp_path, {"item": {"query": "Go"}, "sample": {"output_text": "New"}}) == ["New"]
    trace = read_one(tmp_path, {"conversation": {"context": "a", "messages": [USER, DONE | {"context": "b"}]}})
    assert (trace.answer, trace.task.context) == ("Done", ["a", "b"])


def test_azure_calls_that_are_also_listed_count_once(tmp_path):
    call = {"type": "tool_call", "tool_call_id": "c", "name": "look", "arguments": {"a": 1}}
    result = {"role": "tool", "tool_call_id": "c", "content": [{"type": "tool_result", "tool_result": "4"}]}
    row = {"query": "Go", "response": [{"role": "assistant", "content": [call]}, result, DONE], "tool_calls": [call]}
    trace = read_one(tmp_path, row)
    assert (calls(trace), trace.gap) == ([("look", {"a": 1}, "4")], None)


def test_mlflow_2_and_a_trace_of_plain_functions(tmp_path):
    attributes = {
        "traceRequestId": "tr",
        "spanType": "UNKNOWN",
        "spanInputs": {"question": "Go"},
        "spanOutputs": "Done",
    }
    span = {"name": "f", "context": {"span_id": "0x1", "trace_id": "0x2"}, "start_time": 1, "end_time": 2}
    span["attributes"] = {f"mlflow.{key}": json.dumps(value) for key, value in attributes.items()}
    served = {"object": "response", "databricks_output": {"trace": {"info": {}, "data": {"spans": [span]}}}}
    for record in ({"spans": [span]}, served):
        trace = read_one(tmp_path, record)
        assert (trace.run_id, trace.request, trace.answer, trace.calls_recorded) == ("tr", "Go", "Done", False)


def test_vercel_4_calls_that_are_only_among_the_parts(tmp_path):
    call = {"state": "result", "toolCallId": "c", "toolName": "look", "args": {}, "result": "4"}
    told = [{"type": "tool-invocation", "toolInvocation": call}, {"type": "text", "text": "Done"}]
    for reply in (DONE | {"parts": told}, DONE | {"content": {"format": 2, "parts": told}}):
        trace = read_one(tmp_path, {"messages": [USER, reply]})
        assert (calls(trace), trace.answer, trace.gap) == ([("look", {}, "4")], "Done", None)


def test_the_messages_of_several_chats_in_one_table(tmp_path):
    rows = [message | {"chatId": chat} for message in (USER, DONE) for chat in "ab"]
    assert answers(tmp_path, *rows) == answers(tmp_path, {"chats": [], "messages": rows}) == ["Done", "Done"]


ROWS = [{"question": "a", "answer": "1"}, {"question": "b", "answer": "2"}]


@pytest.mark.parametrize(
    "document",
    [
        {"question": ["a", "b"], "answer": ["1", "2"]},
        {"question": {"0": "a", "1": "b"}, "answer": {"0": "1", "1": "2"}},
        {"columns": ["question", "answer"], "data": [["a", "1"], ["b", "2"]]},
        {"summary": {"faithfulness": 1}, "report": {"detailed_results": ROWS}},
        {"chat-1": ROWS[0], "chat-2": ROWS[1]},
        {"sessions": {key: [USER | {"content": key}, DONE | {"content": said}] for key, said in ("a1", "b2")}},
    ],
)
def test_runs_in_a_wrapper(tmp_path, document):
    assert [(trace.request, trace.answer) for trace in read_many(tmp_path, document)] == [("a", "1"), ("b", "2")]


def test_the_runs_of_several_wrappers_have_ids_of_their_own(tmp_path):
    traces, problems = read_all(write_lines(tmp_path / "t.jsonl", {"samples": ROWS}, ROWS[0], {"samples": ROWS}))
    assert ([trace.run_id for trace in traces], problems) == (["t:1:1", "t:1:2", "t:2", "t:3:1", "t:3:2"], [])


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        ({"query": "Go", "expected_tool_use": [], "reference": "Done"}, "a task with no answer to grade"),
        ({"question": "Go on", "chat_history": [USER, DONE]}, "a task with no answer to grade"),
        ({"question": "Go", "rag_result": "Done"}, "--column output='rag_result'"),
        ({"questions": ROWS}, "under `questions`, no field is known to hold the answer"),
        ({"n_questions": 60, "faithfulness": 0.8}, "scores, without the runs"),
        ({"state": {"planner": [USER], "writer": [USER, DONE]}}, "--column messages='state.planner'"),
        ({"custom_id": "7", "body": {"messages": [USER]}}, "Give the batch's output file"),
        ({"eval_cases": [{"eval_id": "e", "conversation": [{"user_content": content("Go")}]}]}, "case with no replies"),
        (
            {"sessionId": "s", "messageId": 0, "type": "user", "message": "Go", "timestamp": 1},
            "only what the user typed",
        ),
    ],
)
def test_a_refusal_says_what_was_found_and_what_to_try(tmp_path, record, advice):
    assert advice in refusal(tmp_path, record)


def test_the_advice_of_a_refusal_works(tmp_path):
    assert answers(tmp_path, {"questions": ROWS}, columns={"output": "answer"}) == ["1", "2"]
    state = {"state": {"planner": [USER], "writer": [USER, DONE]}}
    assert answers(tmp_path, state, columns={"messages": "state.writer"}) == ["Done"]


def test_rows_with_no_answers_bring_a_warning(tmp_path, caplog):
    assert answers(tmp_path, "input,output", "a,", "b,", name="t.csv") == ["", ""]
    assert "`output` is empty in the first 2 rows" in caplog.text


@pytest.mark.parametrize("extra", [{"record_type": "qa"}, {"key": "k"}, {"custom_id": "c"}, {"columns": ["a"]}])
def test_a_plain_row_is_not_taken_for_an_export(tmp_path, extra):
    assert answers(tmp_path, {"input": "Go", "response": {"type": "x"}} | extra) == ['{"type":"x"}']


def test_pydantic_ais_messages_as_python_prints_them(tmp_path):
    history = [
        "ModelRequest(parts=[UserPromptPart(content='Go (now)', timestamp=datetime.datetime(2026, 1, 2))])",
        "ModelResponse(parts=[ToolCallPart(tool_name='get', args={'a': 1}, tool_call_id='c')], model_name='gpt-4o')",
        "ModelRequest(parts=[ToolReturnPart(tool_name='get', content=[2], tool_call_id='c')], instructions=None)",
        "ModelResponse(parts=[TextPart(content='Done')], usage=RequestUsage(input_tokens=5))",
    ]
    (trace,) = read_many(tmp_path, history)
    assert (trace.request, trace.answer, trace.gap) == ("Go (now)", "Done", None)
    assert [(call.tool.name, call.tool.args, call.tool.result) for call in trace.calls] == [("get", {"a": 1}, [2])]


def test_a_graphs_conclusion_beside_its_messages_is_its_answer(tmp_path):
    assert answers(tmp_path, {"messages": [USER, DONE], "final_trade_decision": "Hold", "final_status": "x"}) == [
        "Hold"
    ]


@pytest.mark.parametrize(("code", "failed"), [(0, False), (1, True)])
def test_the_exit_code_at_the_end_of_a_shell_result(code, failed):
    shown = f"Command: ls\nOutput: Exit Code: 2\nError: (none)\nExit Code: {code}\nSignal: 0"
    assert bool(failure(shown)) == bool(failure({"output": shown})) == failed
