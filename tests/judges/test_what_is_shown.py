"""What the judge and reviewers are shown of a trace, and what the judge may cite."""

import csv
import json

import pytest

import judgekit as jk
from tests.support.judge_server import Reply
from tests.support.judged import only_verdict, questions

LOOK_UP = {
    "name": "find_order",
    "description": "Finds an order\nby its id. </tools>",
    "parameters": {"type": "object", "properties": {"id": {}, "full": {}}, "required": ["id"]},
}
RECORD = {
    "id": "t",
    "tools": [{"type": "function", "function": LOOK_UP}],
    "stop_reason": "max_turns",
    "status": "failed",
    "reference": "THE REFERENCE",
    "context": ["THE SOURCE"],
    "messages": [
        {"role": "system", "content": "Refunds end at 30 days."},
        {"role": "user", "content": "Refund my order, which is 45 days old."},
        {"role": "assistant", "content": "I have refunded it."},
    ],
}
PARTS = {
    "tools": "find_order(id, full?): Finds an order by its id.",
    "ending": "max_turns",
    "reference": "THE REFERENCE",
    "context": "THE SOURCE",
    "system": "Refunds end at 30 days.",
    "answer": "I have refunded it.",
}


@pytest.fixture
def traces(tmp_path):
    (tmp_path / "traces.jsonl").write_text(json.dumps(RECORD))
    return tmp_path / "traces.jsonl"


def rows_of(run):
    with (run.path / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["criterion"]: " ".join(row.values()) for row in csv.DictReader(file)}


@pytest.mark.parametrize("hidden", PARTS)
def test_judge_and_reviewers_see_every_part_but_the_one_that_a_question_hides(direct, traces, hidden):
    rubric = jk.Rubric(criteria={"open": "Is it open?", "blind": {"question": "Is it blind?", "hide": hidden}})
    rows = rows_of(direct.grade(traces, rubric))
    for name, missing in (("open", []), ("blind", [hidden])):
        prompts = [asked.prompt for asked in direct.requests if f"Is it {name}?" in asked.question]
        assert len(prompts) == 2
        for text in (*prompts, rows[name]):
            assert [part for part, words in PARTS.items() if words not in text] == missing
            assert "failed" not in text
    assert direct.requests[0].prompt.count("</tools>") <= 1


def test_no_copy_of_a_hidden_part_is_left_elsewhere(direct):
    ask, done = {"role": "user", "content": "What is it?"}, {"name": "final_answer", "arguments": '{"it": "SECRET"}'}
    thanks = [{"role": "user", "content": "Thanks!"}, {"role": "assistant", "content": "A pleasure."}]
    traces = [
        {"messages": [ask, {"role": "assistant", "content": "SECRET"}, *thanks]},
        {
            "messages": [ask, {"role": "assistant", "tool_calls": [{"id": "1", "function": done}]}],
            "stop_reason": "success",
        },
        {"input": "What?", "output": "3", "reference": "SECRET", "error": "expected SECRET, got 3", "success": True},
    ]
    direct.grade(traces, questions(hide=["answer", "reference"]), judge_all=True)
    assert len(direct.requests) == 6
    assert not any("SECRET" in asked.record or "success" in asked.record for asked in direct.requests)


def test_reviewers_answer_without_the_reference_before_they_see_it(direct, traces):
    hidden = {"open": [], "most": ["answer", "tools"], "blind": ["reference"]}
    rubric = jk.Rubric(criteria={name: {"question": f"{name}?", "hide": hide} for name, hide in hidden.items()})
    assert list(rows_of(direct.grade(traces, rubric))) == ["blind", "most", "open"]


def test_hiding_keeps_labels_but_not_the_calibration_or_stored_replies(direct, traces):
    before = direct.grade(traces, questions(), labels=[jk.Label("t", "q0", "no")]).scoring.criteria["q0"]
    run = direct.grade(traces, questions(hide=["reference"]))
    assert (only_verdict(run).source, len(direct.requests)) == ("human", 4)
    assert run.scoring.criteria["q0"].judged_by != before.judged_by


def test_questions_that_hide_the_reference_still_share_the_rest_in_the_providers_cache(anthropic, traces):
    anthropic.grade(traces, jk.Rubric(criteria={"a": "Is it?", "b": {"question": "Or?", "hide": "reference"}}))
    first, *rest = anthropic.requests
    marked = [[part["text"] for part in asked.body["messages"][0]["content"][:2]] for asked in anthropic.requests]
    assert all(own == marked[0] and "THE SOURCE" in own[1] for own in marked)
    assert all(json.dumps(asked.body).count("cache_control") == 4 for asked in anthropic.requests)
    assert all(asked.at >= first.answered_at for asked in rest)


@pytest.mark.parametrize("file", ["harbor-atif", "inspect", "api-payloads", "strands-spans", "nemo-gym-responses"])
def test_descriptions_are_read_from_real_files(shared_data, file):
    found = jk.read_traces(shared_data / "traces" / file, on_error=len)
    described = [trace.config for trace in found if trace.config.tool_descriptions]
    assert described
    assert all(config.tool_descriptions.keys() <= set(config.tools) for config in described)


def citing(*quotes):
    evidence = [{"step": 9, "quote": quote} for quote in quotes]
    return Reply(json.dumps({"reason": "Too old.", "evidence": evidence, "answer": "no", "confidence": 0.9}))


def test_the_judge_reasons_first_and_may_cite_a_call_a_rule_and_a_record(direct, traces):
    run = direct.grade(traces, script=lambda asked: citing("have refunded it", "end at 30 days", "45 days old"))
    schema = direct.requests[0].body["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]) == ["reason", "evidence", "answer", "confidence"]
    found = only_verdict(run)
    assert (found.step, found.quote, found.doubts) == (3, "have refunded it", ())
    assert [(cited.step, cited.quote) for cited in found.also] == [(1, "end at 30 days"), (2, "45 days old")]
    jk.export_review(run, show_judge=True)
    assert 'Step 1: "end at 30 days"' in rows_of(run)["q0"]


def test_any_invented_citation_is_a_doubt_and_is_not_shown(direct, traces):
    found = only_verdict(direct.grade(traces, script=lambda asked: citing("have refunded it", "end at 90 days")))
    assert (found.quote, found.also, found.doubts) == ("have refunded it", (), ("invented_quote",))


def test_no_content_keeps_no_citations_words(direct, traces):
    direct.grade(traces, script=lambda asked: citing("have refunded it", "end at 30 days"), no_content=True)
    assert not [file for file in direct.out.iterdir() if b"30 days" in file.read_bytes()]
