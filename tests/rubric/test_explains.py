"""One question decides, and the others explain its failures."""

import pytest

import judgekit as jk
from judgekit.model.label import Label
from judgekit.reports.markdown import markdown
from judgekit.rubric import Rubric, starter_rubrics
from tests.support.folders import run_command, write_traces
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat, statuses
from tests.support.reviewing import load, save

RUBRIC = [
    {"id": "overall", "question": "Did it succeed?"},
    {"id": "rude", "question": "Is it rude?", "pass_if": "no", "explains": "overall"},
    {"id": "late", "question": "Is it late?", "pass_if": "no", "explains": "overall"},
]
ANSWERS = ["fine", "fine, but rude", "bad and rude", "bad, rude and late", "bad", "hazy"]
TRACES = [chat(f"t{n}", answer) for n, answer in enumerate(ANSWERS)]


def reading(asked):
    if "succeed" not in asked.question:
        return "yes" if ("rude" if "rude" in asked.question else "late") in asked.record else "no"
    if "hazy" in asked.record:
        return asked.first_option
    return "no" if "bad" in asked.record else "yes"


@pytest.fixture
def server():
    with JudgeServer(reading) as started:
        started.options = {"judge": "phi4", "base_url": started.url}
        yield started


def shares(run):
    found = {name: one.of_failures for name, one in jk.summarize(run).criteria.items()}
    return {name: (one.count, one.of, one.unknown) for name, one in found.items() if one}


def test_only_failures_and_doubts_are_explained_and_in_one_order(server):
    run = jk.grade(TRACES, RUBRIC, **server.options)
    assert [grade.outcome for grade in run.grades()] == ["pass", "pass", "fail", "fail", "fail", "review"]
    assert statuses(run, "rude") == ["na", "na", "fail", "fail", "pass", "pass"]
    assert len(server.requests) == 6 * 2 + 4 * 2
    assert shares(run) == {"rude": (2, 3, 0), "late": (1, 3, 0)}
    summary = jk.summarize(run)
    assert (summary.criteria["rude"].raw, list(summary.applied), summary.idle) == (None, ["overall"], [])
    assert "| `rude` | 67% | 2 of 3 |" in markdown(summary)


def test_asked_of_every_trace_it_has_a_rate_and_still_fails_none(server):
    run = jk.grade(TRACES, RUBRIC, judge_all=True, **server.options)
    assert (statuses(run, "rude")[1], list(run.grades())[1].outcome) == ("fail", "pass")
    assert jk.summarize(run).criteria["rude"].raw.rate == 0.5
    assert shares(run)["rude"] == (2, 3, 0)


def test_an_outage_is_not_explained(server):
    server.script = lambda asked: Reply("no JSON here")
    run = jk.grade(TRACES[:1], RUBRIC, **server.options)
    assert (statuses(run, "overall"), statuses(run, "rude")) == (["error"], ["skipped"])
    assert not any("rude" in asked.question for asked in server.requests)


def test_a_check_can_be_explained(server):
    rubric = [{"id": "overall", "check": {"answer_contains": "fine"}}, *RUBRIC[1:]]
    run = jk.grade(TRACES, rubric, **server.options)
    assert (shares(run)["rude"], len(server.requests)) == ((2, 4, 0), 8)


def test_a_reviewer_gives_one_verdict_and_may_name_the_kind(server, tmp_path):
    run = jk.grade(TRACES, RUBRIC, out=tmp_path / "run", **server.options)
    rows = load(run.path / "review.csv")
    assert [(row["criterion"], row["kinds"], row["kind"]) for row in rows] == [("overall", "rude, late", "")] * 6
    typed = {"t0": {"label": "no", "kind": "late"}, "t1": {"label": "no"}, "t2": {"label": "yes", "kind": "late"}}
    save(run.path / "review.csv", [row | typed.get(row["trace_id"], {}) for row in rows])
    jk.import_labels(run)
    assert shares(run) == {"rude": (1, 4, 2), "late": (2, 4, 1)}
    assert {row["kind"] for row in load(run.path / "review.csv")} == {"", "late"}

    before = len(server.requests)
    jk.grade(TRACES, RUBRIC, out=run.path, **server.options)
    assert (shares(run), len(server.requests) - before) == ({"rude": (2, 4, 0), "late": (2, 4, 0)}, 4)


def test_one_answer_a_trace_corrects_the_rate(server, tmp_path):
    traces = [chat(f"t{n}", f"{'bad' if n % 4 == 0 else 'fine'} {n}") for n in range(120)]
    run = jk.grade(traces, RUBRIC, out=tmp_path / "run", **server.options)
    rows = load(run.path / "review.csv")
    save(run.path / "review.csv", [row | {"label": "no" if "bad" in row["answer"] else "yes"} for row in rows])
    jk.import_labels(run)
    summary = jk.summarize(run)
    assert (len(rows), summary.sample_left) == (50, 0)
    assert summary.corrected.low < 0.75 < summary.corrected.high
    assert summary.corrected == summary.criteria["overall"].corrected


def test_labels_on_an_explaining_question_measure_it_and_decide_nothing(server):
    labels = [Label(trace.run_id, "rude", "yes") for trace in TRACES]
    run = jk.grade(TRACES, RUBRIC, labels=labels, **server.options)
    calibration = jk.calibrate(run)
    assert (calibration.criteria["rude"].n, calibration.criteria["rude"].corrected) == (6, None)
    assert "label overall" in calibration.notes[0]
    assert jk.summarize(run).outcomes == {"pass": 2, "fail": 3, "review": 1}


def test_decisions_leave_explanations_out(server):
    base, new = jk.grade(TRACES, RUBRIC[:1], **server.options), jk.grade(TRACES, RUBRIC, **server.options)
    comparison = jk.compare(base, new)
    assert (list(comparison.criteria), comparison.not_compared) == (["overall"], {})


def test_a_dry_run_prices_explaining_apart(server, here, capsys):
    plan = jk.estimate(TRACES, RUBRIC, price=(1, 5), **server.options)
    assert (plan.requests, plan.explaining.requests) == (12, 12)
    assert plan.explaining.cost_usd > 0
    jk.grade(TRACES, RUBRIC, out="run", **server.options)
    again = jk.estimate(TRACES, RUBRIC, out="run", **server.options)
    assert (again.requests, again.explaining) == (0, None)
    run_command(f"grade {write_traces(here / 't.jsonl', 6)} -r support --judge phi4@{server.url} --dry-run")
    assert "explaining them adds at most 30 requests" in capsys.readouterr().out


def test_support_costs_two_requests_for_a_pass_and_seven_for_a_failure(server):
    for trace, requests in ((TRACES[0], 2), (TRACES[4], 7)):
        server.requests.clear()
        jk.grade_one(trace, "support", **server.options)
        assert len(server.requests) == requests


@pytest.mark.parametrize("name", starter_rubrics())
def test_a_reviewer_is_asked_one_question_under_each_starter(name):
    run = jk.grade([chat("t", result="shipped")], name)
    assert [row["criterion"] for row in load(run.path / "review.csv")] == ["overall"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"question": "Rude?", "explains": "overal"}, "Did you mean 'overall'"),
        ({"question": "Rude?", "explains": "rude"}, "'rude' is not a criterion that decides"),
        ({"question": "Rude?", "explains": "overall", "critical": True}, "Drop `critical` or `explains`"),
        ({"check": "no_loops", "explains": "overall"}, "explains is for questions"),
    ],
)
def test_what_cannot_explain_is_refused(keys, problem):
    with pytest.raises(jk.InputError, match=problem):
        Rubric.load([*RUBRIC, {"id": "other", **keys}])
