"""Grading from Python: data, rubrics, judges and labels that are in no file, and results in a notebook."""

import json
import tempfile

import pandas as pd
import pytest
from pydantic import BaseModel

import judgekit as jk
from tests.conftest import ROOT

ROWS = [
    {"id": "a", "question": "2 + 2?", "answer": "4", "expected": "4", "cost": 0.5},
    {"id": "b", "question": "<b>3 × 3?</b>", "answer": "<i>6</i>", "expected": "9", "cost": None},
]
RIGHT = {"id": "right", "check": "answer_contains"}
BRIEF = {"id": "brief", "question": "Is it brief?"}


class Row(BaseModel):
    id: str
    question: str
    answer: str
    expected: str
    cost: float | None


def results(run):
    return [(grade.id, grade.content_hash, grade.outcome, grade.facts) for grade in run.grades()]


@pytest.mark.parametrize(
    "held",
    [
        list,
        iter,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).set_index("id").rename(columns=str.title),
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: [Row(**row) for row in rows],
    ],
)
def test_data_in_memory_grades_as_its_file_does(tmp_path, held):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    expected = results(jk.grade(tmp_path / "t.jsonl", RIGHT))
    assert [outcome for _, _, outcome, _ in expected] == ["pass", "fail"]
    assert results(jk.grade(held(ROWS), RIGHT)) == expected


def test_whole_traces_may_be_dicts_or_rows_too():
    path = ROOT / "examples/traces.jsonl"
    records = list(map(json.loads, path.read_text("utf-8").splitlines()))
    expected = results(jk.grade(path, "support"))
    assert results(jk.grade(records, "support")) == results(jk.grade(pd.DataFrame(records), "support")) == expected


async def later(messages):
    return "No."


@pytest.mark.parametrize(
    ("judge", "status"),
    [
        (lambda messages: True, "pass"),
        (later, "fail"),
        (lambda messages: {"answer": pd.Series([1]).all()}, "pass"),
        (lambda messages: {"answer": "no", "reason": "Long."}, "fail"),
        (lambda messages: '{"answer": "yes"}', "pass"),
        (lambda messages: None, "error"),
        (lambda messages: 1 / 0, "error"),
    ],
)
def test_a_function_judges(judge, status):
    assert jk.grade_one(ROWS[0], BRIEF, judge=judge).verdicts["brief"].status == status


@pytest.mark.parametrize("place", ["out", "cache"])
def test_a_functions_replies_outlive_a_run_only_under_a_given_name(tmp_path, place):
    words = ["yes"]

    def judge(messages):
        return words[-1]

    def outcome(word):
        words.append(word)
        return next(jk.grade(ROWS, BRIEF, judge=judge, **{place: tmp_path / place}).grades()).outcome

    assert (outcome("yes"), outcome("no")) == ("pass", "fail")
    judge.name = "mine-1"
    assert (outcome("yes"), outcome("no")) == ("pass", "pass")
    judge.name = "mine-2"
    assert outcome("no") == "fail"


def test_runs_judged_by_one_unnamed_function_compare():
    def lenient(messages):
        return "yes"

    first, second, other = (jk.grade(ROWS, BRIEF, judge=judge) for judge in (lenient, lenient, later))
    assert not jk.compare(first, second).not_compared
    with pytest.raises(jk.InputError, match="nothing alike"):
        jk.compare(first, other)


def test_a_calibration_goes_by_the_name_of_the_function():
    def judge(messages):
        return "yes"

    calibration = jk.calibrate(jk.grade(ROWS, BRIEF, judge=judge, labels=[{"id": "a", "brief": "yes"}]))
    assert calibration.stale(jk.grade(ROWS, BRIEF, judge=judge, calibration=calibration).manifest.scoring) == []
    assert calibration.stale(jk.grade(ROWS, BRIEF, judge=later).manifest.scoring) == ["brief"]


def test_unnamed_functions_can_share_a_panel():
    run = jk.grade(ROWS, BRIEF, judge=[lambda messages: "yes", lambda messages: "no"], panel=True)
    assert run.manifest.provenance.judges == ["lambda()", "lambda()-2"]


def test_a_label_that_fits_nothing_is_named(caplog):
    jk.grade(ROWS, BRIEF, labels=[{"id": "z", "brief": "no"}])
    assert "no trace 'z'" in caplog.text


def test_one_trace_needs_no_folder_and_gets_the_grade_that_a_run_gives(tmp_path, monkeypatch):
    expected = list(jk.grade(ROWS, [RIGHT, BRIEF], judge=lambda messages: True).grades())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "nowhere"))
    assert [jk.grade_one(row, [RIGHT, BRIEF], judge=lambda messages: True) for row in ROWS] == expected
    assert list(tmp_path.iterdir()) == []


def test_a_mistake_in_a_dict_is_named():
    with pytest.raises(jk.InputError, match="question"):
        jk.grade(ROWS, {"id": "brief", "questoin": "Is it brief?"})


@pytest.mark.parametrize(
    "labels",
    [
        pd.DataFrame({"id": ["a", "b"], "brief": [0, None]}),
        pd.DataFrame({"id": ["a"], "criterion": ["brief"], "label": [False]}),
        [{"id": "a", "brief": "no"}],
    ],
)
def test_labels_in_memory(labels):
    frame = jk.grade(ROWS, BRIEF, judge=lambda messages: True, labels=labels).to_frame()
    assert list(frame["brief"]) == ["fail", "pass"]


def test_the_frame_has_reasons_and_quotes():
    reply = {"answer": "no", "reason": "It is a sum.", "evidence": [{"step": 1, "quote": "2 + 2"}]}
    row = jk.grade(ROWS[:1], BRIEF, judge=lambda messages: reply).to_frame().iloc[0]
    assert (row["brief_reason"], row["brief_step"], row["brief_quote"]) == ("It is a sum.", 1, "2 + 2")


def test_results_display_themselves_and_text_stays_text():
    def graded():
        return jk.grade(ROWS, [RIGHT, BRIEF], judge=lambda messages: {"answer": "no", "reason": "<script>"})

    base, run = graded(), graded()
    shown = {
        "Worst failures": run,
        "&lt;script&gt;": next(run.grades()),
        "brief": jk.calibrate(run, [{"id": "a", "brief": "no"}]),
        "paired tasks": jk.compare(base, run),
        "utility": jk.gate(run, base),
    }
    for words, result in shown.items():
        assert words in result._repr_html_()
        assert "<script>" not in result._repr_html_()


def test_errors_and_latency_by_tool():
    def calling(name, error, milliseconds):
        return jk.Step("tool_call", tool=jk.ToolCall(name, {}, None if error else "ok", error), latency_ms=milliseconds)

    steps = [
        calling("get", None, 10),
        calling("pay", "down", 900),
        calling("pay", None, 100),
        calling("pay", None, 200),
    ]
    run = jk.grade([jk.Trace("t", steps)])
    found = [(name, use.calls, use.errors, use.latency_ms.p50) for name, use in jk.summarize(run).tools.items()]
    assert found == [("pay", 3, 1, 200), ("get", 1, 0, 10)]
    assert "1 (33%)" in run._repr_html_()


def test_a_labelled_frame_holds_the_judges_answer_beside_peoples():
    traces = [{"id": name, "input": "Hi", "output": "Hello"} for name in "ab"]
    run = jk.grade(traces, {"criteria": {"ok": "Right?"}}, judge=lambda _: "yes", labels=[{"id": "a", "ok": "no"}])
    frame = run.to_frame()[["ok", "ok_judge", "ok_human"]].fillna("")
    assert frame.to_numpy().tolist() == [["fail", "pass", "fail"], ["pass", "pass", ""]]
    verdict = next(run.grades()).verdicts["ok"]
    assert (verdict.status, verdict.value, verdict.human, verdict.original.value) == ("fail", "no", "fail", "yes")
