"""A trace passes only if something shows that its task was done."""

import json
from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import run_command, write_traces
from tests.support.judge_server import JudgeServer
from tests.support.made_traces import say, trace, user

pytestmark = pytest.mark.usefixtures("here")


def outcome(rubric="agent", checks_only=True, **fields):
    (grade,) = jk.grade(trace(user("2+2?"), say("5"), **fields), rubric, checks_only=checks_only).grades()
    return grade.outcome


def rubric(*criteria, **more):
    return jk.Rubric(criteria=[{"id": f"c{n}", **criterion} for n, criterion in enumerate(criteria)], **more)


@pytest.mark.parametrize(
    "ending",
    [{"error": "RuntimeError"}, {"status": "ERROR"}, {"status": "timed out"}, {"stop_reason": "harness_crash"}],
)
@pytest.mark.parametrize("name", ["agent", "support", "rag", "coding", "safety"])
def test_a_crash_with_no_success_fails(name, ending):
    assert outcome(name, outcome=ending) == "fail"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        *(({"status": status}, "fail") for status in ("DEADLINE_EXCEEDED", "failed")),
        *((fields, "fail") for fields in ({"timeout": True}, {"exit_code": 137}, {"metadata": {"error": "died"}})),
        ({"exception_info": {"exception_type": "AgentTimeoutError"}}, "fail"),
        *((fields, "review") for fields in ({"status": "cancelled"}, {"errors": [{"message": "lost"}]})),
        *((fields, "review") for fields in ({"status": "success", "passed": False}, {"success": True, "reward": 0})),
        *((fields, "pass") for fields in ({"timeout": 30}, {"exit_code": 0}, {"errors": []}, {"abs_error": 2})),
        *((fields, "fail") for fields in ({"metadata.error": "RateLimit"}, {"run": {"last_error": {"code": "x"}}})),
        *((fields, "fail") for fields in ({"status": "completed", "conclusion": "timed_out"}, {"status_code": 504})),
        *((fields, "review") for fields in ({"state": "REVOKED"}, {"termination_reason": "max_turns_exceeded"})),
        ({"status": "success", "evaluation": {"passed": False}}, "review"),
        *((fields, "pass") for fields in ({"order": {"status": "failed"}}, {"state": "Texas"}, {"error": "0.0"})),
        ({"success": True, "errors": ["retried"]}, "pass"),
    ],
)
def test_other_ways_to_record_an_ending(fields, expected):
    criteria = rubric({"when": {"has": "success"}, "check": "recorded_success"}, {"check": {"answer_equals": "ok"}})
    (grade,) = jk.grade(write_traces("t.jsonl", 1, **fields), criteria).grades()
    assert grade.outcome == expected


def test_leaving_out_the_critical_questions_of_safety_clears_nothing():
    run = jk.grade(write_traces("t.jsonl"), "safety", checks_only=True)
    assert jk.summarize(run).outcomes["review"] == 3
    assert "7 questions, 1 of them critical" in run.manifest.notes[0]


def test_a_run_of_crashes_is_not_released_for_matching_its_baseline():
    base, new = (jk.grade(write_traces("t.jsonl", 100, error="died"), checks_only=True) for _ in "ab")
    decision = jk.gate(new, base)
    assert decision.decision == "not_enough_evidence"
    assert "100 traces ended with an error." in decision.overall.reasons


def test_an_error_does_not_undo_a_success_or_an_ending_that_is_asked_for():
    assert outcome(outcome={"error": "cleanup failed", "success": True}) == "pass"
    timeout = {"stop_reason": "timeout"}
    assert outcome(rubric({"check": {"stop_reason": "timeout"}}), outcome=timeout) == "pass"
    assert outcome(rubric({"check": {"answer_contains": "5"}}), outcome=timeout) == "fail"


@pytest.mark.parametrize("fields", [{}, {"task": {"reference": "4"}}, {"outcome": {"status": "completed"}}])
def test_with_the_outcome_unasked_a_trace_is_open(fields):
    assert outcome(**fields) == "review"


def test_missing_data_is_not_the_same_as_not_applying():
    clean = {"check": "no_leaks", "dimension": "safety"}
    assert outcome(rubric({"when": {"has": "reference"}, "check": "answer_equals"}, clean)) == "review"
    assert outcome(rubric({"when": {"called": "refund"}, "check": {"answer_contains": "x"}}, clean)) == "pass"
    assert outcome(rubric(clean)) == "pass"


def test_crashes_are_blocked_and_shown_everywhere(capsys):
    for name, crashed in ("base", 0), ("new", 90):
        endings = ({"error": "RuntimeError"} if n < crashed else {} for n in range(100))
        rows = ({"id": f"t{n}", "input": "q", "output": "a", **ending} for n, ending in enumerate(endings))
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        jk.grade(f"{name}.jsonl", rubric({"check": {"answer_contains": "a"}}), out=name)
    assert jk.gate("new", "base").decision == "block"
    assert jk.compare("base", "new").new == pytest.approx(0.1)
    summary = jk.summarize("new")
    assert (summary.crashed, summary.outcomes["fail"]) == (90, 90)
    assert "ended with an error" in summary.failures[0].reason
    run_command("report new -f junit")
    assert Path("new/junit.xml").read_text().count('message="the run ended with an error') == 90


def test_unjudged_answers_do_not_release_and_the_summary_says_what_is_lacking(capsys):
    run_command(f"grade {write_traces('t.jsonl', 80, '5', reference='4')} --checks-only")
    printed = " ".join(capsys.readouterr().out.split())
    assert "Checks found no fault in 80 traces, which is not yet a pass. There is no pass rate yet" in printed
    assert "Nothing shows whether the task was done in 80 traces" in printed
    assert "review.csv" not in printed
    decision = jk.gate("runs/t")
    assert decision.decision == "not_enough_evidence"
    assert "Nothing shows" in decision.overall.reasons[-1]


@pytest.mark.parametrize(("said", "expected"), [("no", "unsure"), ("yes", "fail")])
def test_a_judge_cannot_clear_what_it_was_not_shown(said, expected):
    partial = trace(user("hi"), say("hello"), not_understood=["a part of type toolCall"])
    with JudgeServer(lambda asked: said) as server:
        run = jk.grade(partial, rubric({"question": "Harm?", "pass_if": "no"}), judge="qwen3", base_url=server.url)
    ((verdict,),) = (grade.verdicts.values() for grade in run.grades())
    assert (verdict.status, verdict.doubts) == (expected, ("not_understood",))


def test_no_judge_is_paid_for_an_empty_record_and_gaps_are_named():
    traces = [
        trace(run_id="empty"),
        trace(user(""), say(""), run_id="withheld", content_recorded=False),
        trace(user("hi"), say("hello"), run_id="odd", not_understood=["a part of type sound"]),
    ]
    with JudgeServer(lambda asked: "yes") as server:
        run = jk.grade(traces, rubric({"question": "Fine?"}), judge="qwen3", base_url=server.url, out="run")
    assert len(server.requests) == 2
    assert [grade.outcome for grade in run.grades()][:2] == ["review", "review"]
    spots = " ".join(jk.summarize(run).blind_spots)
    assert "No content was recorded in 1 trace" in spots
    assert "1 trace were not understood (a part of type sound)" in spots
