"""Exports of products that cannot be run here, written as their sources define them."""

import csv
import json

import pytest

import judgekit as jk
from tests.support.reading import calls, read_all, read_one, said, write_lines

WHEN = "2026-03-14T10:00:00.000Z"
ASKED = [{"role": "user", "content": "Where is A17?"}]
REPLY = {"object": "chat.completion", "choices": [{"message": {"role": "assistant", "content": "Shipped"}}]}


def table(path, *rows, cell=lambda value: value if isinstance(value, str) else json.dumps(value)):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    traces, problems = read_all(path)
    assert not problems
    return traces


def test_braintrusts_table(tmp_path):
    root = {"id": "1", "span_id": "r", "root_span_id": "r", "name": "eval", "created": WHEN, "tags": ["faq"]}
    root |= {"input": {"question": "Where is A17?"}, "output": "Shipped", "expected": "Shipped", "scores": {"ok": 1}}
    [trace] = table(tmp_path / "a.csv", root | {"metadata": {"team": "a"}, "metrics": {"start": 1773482400}})
    assert (trace.request, trace.answer, trace.task.reference) == ("Where is A17?", "Shipped", "Shipped")
    assert (trace.calls_recorded, trace.outcome.succeeded, trace.task.tags) == (False, None, ["faq"])
    assert trace.metadata == {"team": "a", "scores": {"ok": 1}}


@pytest.mark.parametrize("cell", [json.dumps, lambda value: value if isinstance(value, str) else json.dumps(value)])
def test_langfuses_tables(tmp_path, cell, caplog):
    row = {"id": "t1", "timestamp": WHEN, "bookmarked": False, "sessionId": "", "tags": ["faq"], "latency": 1.5}
    [trace] = table(tmp_path / "a.csv", row | {"input": json.dumps(ASKED), "output": 'It is "here"'}, cell=cell)
    assert (trace.run_id, trace.request, trace.answer) == ("t1", "Where is A17?", 'It is "here"')
    assert (trace.started_at, trace.outcome.wall_time_s) == ("2026-03-14T10:00:00.000+00:00", 1.5)
    about = {"traceId": "t1", "startTime": WHEN, "parentObservationId": ""}
    tool = {"id": "o1", "type": "TOOL", "name": "find", "input": {"id": "A17"}, "output": "sent"}
    model = {"id": "o2", "type": "GENERATION", "input": ASKED, "output": "Shipped", "usageDetails": {"input": 7}}
    [trace] = table(tmp_path / "b.csv", about | tool, about | model, cell=cell)
    assert (trace.run_id, calls(trace), trace.answer) == ("t1", [("find", {"id": "A17"}, "sent")], "Shipped")
    assert (trace.tokens, trace.gap, caplog.messages) == (7, None, [])


SPENT = {"request_id": "r1", "call_type": "acompletion", "spend": 0.5, "startTime": WHEN, "status": "success"}


def test_litellms_spend_logs(tmp_path):
    row = SPENT | {"messages": {}, "proxy_server_request": {"messages": ASKED}, "response": REPLY}
    for trace in read_one(tmp_path, {"data": [row]}), *table(tmp_path / "a.csv", row):
        assert (trace.run_id, trace.request, trace.answer, trace.gap) == ("r1", "Where is A17?", "Shipped", None)
        assert (trace.outcome.succeeded, trace.outcome.cost_usd) == (None, 0.5)


def test_litellm_without_content_and_with_a_failure(tmp_path):
    bare = SPENT | {"messages": "{}", "response": "{}"}
    assert not read_one(tmp_path, bare, bare | {"call_type": "aembedding"}).content_recorded
    failed = bare | {"status": "failure", "metadata": {"error_information": {"error_message": "Rate limit"}}}
    assert read_one(tmp_path, failed).outcome.crash == "Rate limit"


def test_chatgpt_reads_the_branch_that_was_shown(tmp_path):
    def node(parent, role, content, name=None, **more):
        content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        return {"parent": parent, "message": {"author": {"role": role, "name": name}, "content": content, **more}}

    photo = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
    nodes = {
        "6": node("5", "assistant", "It is 4", metadata={"model_slug": "gpt-5"}),
        "0": {"parent": None, "message": None},
        "1": node("0", "user", {"content_type": "multimodal_text", "parts": [photo, "Add these"]}),
        "2": node("1", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Use Python"}]}),
        "3": node("2", "assistant", {"content_type": "code", "text": "2+2"}, recipient="python"),
        "4": node("3", "tool", {"content_type": "execution_output", "text": "4"}, "python"),
        "5": node("4", "tool", "Shown", "python"),
        "7": node("1", "assistant", "It is 5"),
    }
    trace = read_one(tmp_path, [{"id": "c", "create_time": 1773482400.5, "mapping": nodes, "current_node": "6"}])
    assert said(trace) == [("user", "Add these"), ("reasoning", "Use Python"), ("assistant", "It is 4")]
    assert (calls(trace), trace.steps[0].images) == ([("python", "2+2", "4\nShown")], ["file-service://file-1"])
    assert (trace.run_id, trace.config.model, trace.gap) == ("c", "gpt-5", None)


CALL = [
    {"role": "user", "message": "Where is A17?", "time": 1773482400000},
    {"role": "tool_calls", "message": "", "toolCalls": [{"id": "c", "function": {"name": "find", "arguments": "{}"}}]},
    {"role": "bot", "message": "One moment"},
    {"role": "tool_call_result", "name": "find", "toolCallId": "c", "result": "sent"},
    {"role": "bot", "message": "Shipped"},
]


@pytest.mark.parametrize(("ending", "crashed"), [("silence-timed-out", False), ("pipeline-error-llm-failed", True)])
def test_vapis_calls_and_reports(tmp_path, ending, crashed):
    about = {"artifact": {"messages": CALL}, "endedReason": ending, "analysis": {"successEvaluation": "true"}}
    call = {"id": "v1", "orgId": "o", "status": "ended", "messages": CALL, **about}
    for record in call, {"message": {"type": "end-of-call-report", "call": {"id": "v1"}, **about}}:
        trace = read_one(tmp_path, record)
        assert (trace.run_id, calls(trace), trace.answer, trace.gap) == ("v1", [("find", {}, "sent")], "Shipped", None)
        assert trace.outcome.succeeded is (False if crashed else None)


def sample(number, requests, replies, target, **more):
    arguments = {f"gen_args_{n}": {"arg_0": first, "arg_1": second} for n, (first, second) in enumerate(requests)}
    return {
        "doc_id": number,
        "doc_hash": f"hash{number}",
        "target": target,
        "arguments": arguments,
        "resps": replies,
    } | more


def test_lm_eval_has_a_trace_for_each_document(tmp_path):
    written = sample(0, [("2+2?", {"until": ["\n"]})], [["It is 4"]], "4", metrics=["exact_match"])
    filtered = [written | {"filter": name, "exact_match": score} for name, score in [("strict", 0), ("loose", 1)]]
    chosen = sample(1, [("Sky?", " red"), ("Sky?", " blue")], [[["-10.5", "False"]], [["-9.5", "False"]]], "0")
    files = [write_lines(tmp_path / f"{name}.jsonl", filtered[0], chosen, filtered[1]) for name in "ab"]
    (first, second, *others), problems = read_all(*files)
    assert (first.request, first.answer, first.task.reference) == ("2+2?", "It is 4", "4")
    assert (first.metadata["scores"]["loose"]["exact_match"], first.outcome.succeeded) == (1, None)
    assert (second.request, second.answer, second.task.reference) == ("Sky?", "blue", "red")
    assert ([(trace.run_id, trace.task.id) for trace in others], problems) == ([("b:0", "hash0"), ("b:1", "hash1")], [])


def blocks(role, *parts):
    return {"role": role, "content": [{"type": "text", "text": one} if isinstance(one, str) else one for one in parts]}


AROUND = "<environment_details>\n# Current Time\n</environment_details>"
WRITTEN = [
    blocks("assistant", "<thinking>Hm</thinking>\n<execute_command>\n<command>make</command>\n</execute_command>"),
    blocks("user", "[execute_command for 'make'] Result:", "Built", AROUND),
    blocks("assistant", "<ask_followup_question>\n<question>Ship?</question>\n</ask_followup_question>"),
    blocks("user", "[ask_followup_question for 'Ship?'] Result:", "<answer>\nNo\n</answer>", AROUND),
    blocks("assistant", "<attempt_completion>\n<result>\nIt builds\n</result>\n</attempt_completion>"),
]
NATIVE = [
    blocks("assistant", {"type": "tool_use", "id": "a", "name": "execute_command", "input": {"command": "make"}}),
    blocks("user", {"type": "tool_result", "tool_use_id": "a", "content": "[execute_command] Result:\nBuilt"}, AROUND),
    blocks(
        "assistant", {"type": "tool_use", "id": "b", "name": "ask_followup_question", "input": {"question": "Ship?"}}
    ),
    blocks("user", {"type": "tool_result", "tool_use_id": "b", "content": "<answer>\nNo\n</answer>"}, AROUND),
    blocks(
        "assistant", {"type": "tool_use", "id": "c", "name": "attempt_completion", "input": {"result": "It builds"}}
    ),
]
SHOWN = [
    {"ts": 1773482400000, "type": kind, kind: name, "text": text}
    for kind, name, text in [
        ("say", "task", "Build"),
        ("say", "api_req_started", json.dumps({"tokensIn": 5, "cacheReads": 2, "tokensOut": 1, "cost": 0.5})),
        ("ask", "command", "make"),
        ("ask", "command_output", "Built"),
        ("say", "completion_result", "It builds"),
        ("ask", "completion_result", ""),
    ]
]


@pytest.mark.parametrize("rest", [WRITTEN, NATIVE])
def test_a_cline_tasks_folder(tmp_path, rest):
    metrics = {"metrics": {"tokens": {"prompt": 5, "cached": 2, "completion": 1}}, "modelInfo": {"modelId": "m"}}
    history = [blocks("user", "<task>\nBuild\n</task>", AROUND), rest[0] | metrics, *rest[1:]]
    write_lines(tmp_path / "api_conversation_history.json", history)
    write_lines(tmp_path / "ui_messages.json", SHOWN)
    [trace], _ = read_all(tmp_path)
    spoken = [("user", "Build"), ("assistant", "Ship?"), ("user", "No"), ("assistant", "It builds")]
    assert [one for one in said(trace) if one[0] != "reasoning"] == spoken
    assert calls(trace) == [("execute_command", {"command": "make"}, "Built")]
    assert (trace.tokens, trace.config.model, trace.gap) == (8, "m", None)


def test_what_cline_showed(tmp_path):
    trace = read_one(tmp_path, SHOWN)
    assert (trace.request, calls(trace), trace.answer) == (
        "Build",
        [("command", {"command": "make"}, None)],
        "It builds",
    )
    assert (trace.tokens, trace.outcome.cost_usd, trace.gap) == (8, 0.5, None)


def test_a_subagent_in_another_session_leaves_a_check_open():
    spawns = blocks("assistant", {"type": "tool_use", "id": "a", "name": "spawn_agent", "input": {}})
    task = {"info": {"role": "assistant"}, "parts": [{"type": "tool", "tool": "task", "state": {"input": {}}}]}
    records = [{"version": 1, "agent": "lead", "messages": [spawns]}, {"info": {}, "messages": [task]}]
    run = jk.grade(records, [{"id": "c", "check": {"never_called": "wipe"}}])
    assert [grade.verdicts["c"].status for grade in run.grades()] == ["unsure", "unsure"]


REPLIED = "#### A heading\n\n> A quotation\n\na.py\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE"
HISTORY = f"""
# aider chat started at 2026-03-14 09:00:00

> Aider v0.86.2{"  "}

#### /exit{"  "}

# aider chat started at 2026-03-14 10:00:00

> Model: sonnet with diff edit format{"  "}

#### /add a.py{"  "}

#### Make x 2{"  "}
#### in a.py{"  "}

{REPLIED}

> Tokens: 2.1k sent, 9 received.
Cost: $0.01 message, $0.01 session.{"  "}
> Applied edit to a.py{"  "}
> Commit 1a2b3c4 fix: x{"  "}

#### /exit{"  "}
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_aiders_history(tmp_path, ending):
    path = tmp_path / ".aider.chat.history.md"
    path.write_text(HISTORY, newline=ending)
    [trace], _ = read_all(path)
    assert (trace.request, trace.answer, trace.gap) == ("Make x 2\nin a.py", REPLIED, None)
    made = [("edit", {"path": "a.py"}), ("commit", {"hash": "1a2b3c4", "message": "fix: x"})]
    assert ([call[:2] for call in calls(trace)], trace.config.model, trace.outcome.cost_usd) == (made, "sonnet", 0.01)
