"""How a run ended: its answer, its success, its crash, and whether it is one run at all."""

import pytest

from tests.readers.samples import DONE, USER, openai
from tests.readers.test_spans import chat, span, tool
from tests.support.reading import read_all, read_one, write_lines


def agent(content, **more):
    return {"role": "assistant", "content": content, **more}


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    ("ending", "answer"),
    [
        ([USER, agent("")], ""),
        ([USER, agent(None)], ""),
        ([USER, agent([])], ""),
        ([USER, agent("<think>Hm")], ""),
        ([USER, agent([{"type": "thinking", "thinking": "Hm"}])], ""),
        ([*openai("f", "c"), agent("")], ""),
        (openai("f", "c"), None),
        ([user("Thanks. And 3*4?")], None),
        ([user("No")], None),
        *(
            ([user(said)], "Done")
            for said in ("Awesome, thanks!", "ok", "Danke!", "Merci beaucoup !", "好的，谢谢", "👍")
        ),
        *(([user(said)], None) for said in ("Thanks, now cancel it", "ok?", "Not great", "Danke, und 3*4")),
        ([user("Great, thank you!")], "Done"),
        ([user("That is all. ###STOP###")], "Done"),
        ([USER, agent(""), USER, agent("12")], "12"),
        ([USER, agent([{"type": "text", "text": "12"}, {"type": "thinking", "thinking": "Hm"}])], "12"),
        ([USER, agent("12", tool_calls=[{"name": "f", "args": {}, "result": 12}])], "12"),
    ],
)
def test_an_earlier_message_is_not_the_answer(tmp_path, ending, answer):
    assert read_one(tmp_path, {"messages": [USER, DONE, *ending]}).answer == answer


@pytest.mark.parametrize(
    "records",
    [
        [{"steps": [DONE, agent("")]}],
        [{"steps": [DONE | {"type": "message"}, agent("", type="message")]}],
        [{"run_id": "r", "event": "assistant_message", "content": content} for content in ("Done", "")],
        [span("a", 0, 1, chat([USER], DONE)), span("b", 2, 3, chat([USER, DONE], agent("")))],
    ],
)
def test_an_empty_last_reply_in_other_formats(tmp_path, records):
    assert read_one(tmp_path, *records).answer == ""


CHAT = {"messages": [USER, DONE]}
FAILED = {"status": {"code": 2, "message": "Boom"}}
API_ERROR = {"type": "assistant", "sessionId": "s", "isApiErrorMessage": True, "message": agent("API Error: 529")}


@pytest.mark.parametrize(
    "records",
    [
        *(
            [CHAT | more]
            for more in (
                {"error": {"type": "Boom"}},
                {"exception": "Boom"},
                {"status": "Timed out"},
                {"status": "ERROR: no disk"},
                {"status": "completed", "outcome": "crashed"},
                {"state": "ERROR"},
                {"crashed": True},
                {"finish_reason": "error"},
                {"response": {"object": "response", "status": "failed", "output": []}},
                {"response": {"error": {"message": "Overloaded"}}},
            )
        ),
        [{"messages": [USER, {"type": "error", "content": "Quota"}]}],
        [{"trajectory_format": "mini-swe-agent-1", "info": {"exit_status": "RuntimeError"}} | CHAT],
        [
            {
                "trajectory_format": "mini-swe-agent-1",
                "messages": [USER, {"role": "exit", "extra": {"exit_status": "KeyError"}}],
            }
        ],
        [{"simulations": [CHAT | {"task_id": 1, "termination_reason": "too_many_errors"}]}],
        [{"version": 2, "eval": {"task": "t"}, "samples": [CHAT | {"id": 1, "error": "Boom"}]}],
        [{"type": "result", "session_id": "s", "subtype": "error_during_execution"}],
        [API_ERROR],
        [{"run_id": "r", "event": "run_failed"}],
        [{"run_id": "r", "event": "error", "error": "Boom"}, {"run_id": "r", "event": "run_end"}],
        [span("a", 0, 1, chat([USER], DONE)), span("b", 2, 3, {"gen_ai.operation.name": "chat"}) | FAILED],
        [span("a", 0, 3, {}) | FAILED, span("b", 1, 2, tool("ok"), "a")],
    ],
)
def test_a_crash_reaches_the_outcome(tmp_path, records):
    outcome = read_one(tmp_path, *records).outcome
    assert outcome.crash and outcome.succeeded is False


@pytest.mark.parametrize(
    "records",
    [
        *([CHAT | {"error": blank}] for blank in ("none", "NULL", "nan", "N/A", "-", "no", "False", 0, {})),
        [{"steps": [], "outcome": {"error": "None"}}],
        [CHAT | {"status": "no error", "state": "Texas"}],
        [span("a", 0, 1, tool("No")) | FAILED, span("b", 2, 3, chat([USER], DONE))],
    ],
)
def test_what_is_no_crash(tmp_path, records):
    outcome = read_one(tmp_path, *records).outcome
    assert (outcome.error, outcome.crash) == (None, None)


@pytest.mark.parametrize("key", ["success", "outcome"])
@pytest.mark.parametrize(
    ("word", "succeeded"),
    [
        ("Success", True),
        ("ok", True),
        ("correct", True),
        (True, True),
        ("failure", False),
        ("WRONG", False),
        (0, False),
    ],
)
def test_words_for_success(tmp_path, key, word, succeeded):
    assert read_one(tmp_path, CHAT | {key: word}).outcome.succeeded is succeeded


def finished(day, name):
    events = [
        {"event": "tool_call", "tool_name": name},
        {"event": "final_answer", "content": "ok"},
        {"event": "run_end"},
    ]
    return [{"run_id": "1", "timestamp": f"2026-03-0{day}T10:00:0{n}Z", **event} for n, event in enumerate(events)]


def rooted(day, name):
    return [span(name, day * 9, day * 9 + 1, tool(name))]


@pytest.mark.parametrize("run", [finished, rooted])
def test_a_second_finished_run_under_one_id_is_reported(tmp_path, run):
    write_lines(tmp_path / "mon.jsonl", *run(2, "a"))
    write_lines(tmp_path / "tue.jsonl", *run(3, "b"))
    [trace], [problem] = read_all(tmp_path)
    assert len(trace.calls) == 1
    assert "tue.jsonl:1: the id " in problem and "is used by more than one run" in problem


@pytest.mark.parametrize("kept", [1, 3], ids=["cut off", "finished"])
def test_two_runs_under_one_id_in_one_file_are_refused(tmp_path, kept):
    other = {"run_id": "2", "event": "run_end"}
    traces, [problem] = read_all(write_lines(tmp_path / "t.jsonl", *finished(2, "a"), *finished(3, "b")[:kept], other))
    assert [trace.run_id for trace in traces] == ["2"] and "is used by more than one run" in problem
