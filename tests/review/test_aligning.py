"""Improving the judge, and rewording its questions, without losing labels or flattering it."""

from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import run_command
from tests.support.judge_server import JudgeServer
from tests.support.judged import chat, statuses
from tests.support.reviewing import human_verdicts, load, save

KINDS = ["fixed", "refused", "promised"]
TRACES = [chat(f"t{n}", f"Case {n} was {KINDS[n % 3]}.") for n in range(150)]
GUIDANCE = "A promise does not count."


def literal(asked):
    solved = "fixed" in asked.record or ("promised" in asked.record and GUIDANCE not in asked.question)
    solved &= not ("Be harsh" in asked.question and "Case 1" in asked.record)
    return "yes" if solved != ("left open" in asked.question) else "no"


@pytest.fixture
def grade(here):
    with JudgeServer(literal) as server:

        def again(criterion=(), context=None, **options):
            criteria = [
                {"id": "q0", "question": "Was it solved?", **dict(criterion)},
                {"id": "q1", "question": "Done?"},
            ]
            rubric = jk.Rubric(context=context, criteria=criteria)
            return jk.grade(TRACES, rubric, **{"judge": "qwen3", "base_url": server.url, "out": "run"} | options)

        again.server = server
        again()
        label_the_queue()
        yield again


def label_the_queue(run="run"):
    sheet = Path(run, "review.csv")
    save(sheet, [row | {"label": "no" if int(row["trace_id"][1:]) % 3 else "yes"} for row in load(sheet)])
    jk.import_labels(run)


def test_guidance_reaches_the_judge_alone_and_loses_no_label(grade):
    before = human_verdicts(jk.Run("run"))
    run = grade({"guidance": GUIDANCE})
    assert human_verdicts(run) == before
    assert statuses(run) == ["pass", "fail", "fail"] * 50
    jk.export_review(run, more=5)
    assert GUIDANCE not in Path("run/review.csv").read_text() + Path("run/report.html").read_text()


def test_guidance_is_for_questions_and_is_not_filled_in():
    with pytest.raises(ValueError, match="would not be filled in"):
        jk.Rubric(criteria=[{"id": "a", "question": "Right?", "guidance": "Compare with {{ reference }}."}])
    with pytest.raises(ValueError, match="guidance is for questions"):
        jk.Rubric(criteria=[{"id": "a", "check": "recorded_success", "guidance": "Be fair."}])


def test_a_change_is_tried_on_the_labelled_traces_and_the_rest_are_pending(grade):
    labelled, asked = {item.split("/")[0] for item in human_verdicts(jk.Run("run"))}, len(grade.server.requests)
    run = grade({"guidance": f"{GUIDANCE} Be harsh."}, labelled_only=True)
    summary = jk.summarize(run)
    assert len(grade.server.requests) - asked == 2 * 50
    ((name, tried),) = summary.tried.items()
    assert (name, set(tried.fixed)) == ("q0", {i for i in labelled if int(i[1:]) % 3 == 2})
    assert set(tried.broke) == {i for i in labelled if int(i[1:]) % 3 == 0 and i.startswith("t1")} != set()
    assert (tried.agreed_before, tried.agreed) == (50 - len(tried.fixed), 50 - len(tried.broke))
    assert (summary.criteria["q0"].skipped, summary.criteria["q1"].skipped) == (100, 0)
    assert "100 verdicts pending" in summary.blind_spots[0]
    assert "pending" in "".join(jk.gate(run).overall.reasons)
    asked = len(grade.server.requests)
    assert (jk.summarize(grade()).criteria["q0"].skipped, len(grade.server.requests)) == (0, asked)


@pytest.mark.parametrize("tried_first", [True, False])
def test_labels_that_shaped_a_gain_correct_the_rate_but_certify_nothing(grade, tried_first):
    before = jk.summarize("run").criteria["q0"].corrected
    if tried_first:
        assert jk.summarize(grade({"guidance": GUIDANCE}, labelled_only=True)).criteria["q0"].corrected == before
    run = grade({"guidance": GUIDANCE})
    fitted = jk.calibrate(run).criteria["q0"]
    assert (fitted.tuned, fitted.good_for, fitted.certified, fitted.trust) == (50, None, None, "not_enough_evidence")
    assert fitted.corrected == before
    assert jk.calibrate(grade({"guidance": GUIDANCE}, judge="glm-4")).criteria["q0"].tuned == 50
    jk.export_review(run, budget=40, more=40)
    label_the_queue()
    assert jk.calibrate(run).criteria["q0"].good_for == "deciding"
    assert jk.calibrate(grade()).criteria["q0"].tuned == 0


def test_a_change_that_gains_nothing_costs_no_evidence(grade):
    assert jk.calibrate(grade({"guidance": "Read it all."})).criteria["q0"].sampled == 50


def test_it_needs_labels_and_a_judge(grade):
    with pytest.raises(jk.InputError, match="has no labels"):
        grade(labelled_only=True, out="other")
    with pytest.raises(jk.InputError, match="--judge"):
        grade(labelled_only=True, judge=None, base_url=None)
    labels = [jk.Label(f"t{n}", "q0", "yes") for n in range(12)]
    tried = jk.summarize(grade(labelled_only=True, out="other", labels=labels)).tried["q0"]
    assert (tried.labels, tried.agreed_before, tried.agreed) == (12, None, 8)


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"criterion": {"question": "Was the case solved?"}}, ""),
        ({"criterion": {"question": "Was it left open?", "pass_if": "no"}}, "q0"),
        ({"criterion": {"id": "solved"}}, "q0=solved"),
        ({"context": "A help desk."}, ""),
    ],
)
def test_one_command_carries_labels_over_a_rewording(grade, change, names):
    before = jk.summarize("run")
    run = grade(**change)
    assert jk.summarize(run).corrected is None
    assert run_command(f"review carry run {names}") == 0
    assert jk.summarize(run).corrected == before.corrected
    update = jk.carry_labels(run, names.split())
    assert (update.carried, update.stale, update.problems, update.queued) == ({}, [], [], 0)


def test_carrying_leaves_behind_changed_traces_and_other_questions(grade):
    reworded = jk.Rubric(criteria=[{"id": name, "question": "Was it really solved?"} for name in ("q0", "q1")])
    first = load(Path("run/review.csv"))[0]["trace_id"]
    run = jk.grade(
        [chat(first, "Another answer.") if one.run_id == first else one for one in TRACES], reworded, out="run"
    )
    assert jk.carry_labels(run, "q0").carried == {"q0": 49}
    with pytest.raises(jk.InputError, match="no question 'q7'"):
        jk.carry_labels(run, "q7")


@pytest.mark.parametrize("way", ["no judge in between", "renamed after", "renamed at once", "pooled with a fresh run"])
def test_the_mark_of_tuning_is_not_lost(grade, way):
    guided, name = {"guidance": GUIDANCE}, "q0"
    if way != "renamed at once":
        grade(guided, **{"judge": None, "base_url": None} if way == "no judge in between" else {})
    if way.startswith("renamed"):
        grade(guided | {"id": (name := "solved")})
        jk.carry_labels("run", "q0=solved")
    else:
        grade(guided)
    runs = ["run", grade(guided, out="fresh", labels="run/review.csv")] if way.startswith("pooled") else "run"
    fitted = jk.calibrate(runs).criteria[name]
    assert (fitted.tuned, fitted.certified) == (50, None)


def test_the_same_words_keep_their_answers_when_only_pass_if_is_mended(grade):
    before = jk.summarize("run").criteria["q0"].corrected.rate
    jk.carry_labels(grade({"pass_if": "no"}))
    assert jk.summarize("run").criteria["q0"].corrected.rate == pytest.approx(1 - before, abs=0.05)


def test_labels_on_a_judged_part_of_the_run_still_count_when_all_of_it_is_judged(grade):
    grade(out="part", sample=0.5)
    label_the_queue("part")
    for share in (1, 0.2):
        assert jk.calibrate(grade(out="part", sample=share)).criteria["q0"].sampled == 50


@pytest.mark.parametrize("renamed", [True, False])
def test_a_python_judge_that_was_changed_to_fit_the_labels_is_not_measured_by_them(here, renamed):
    learnt = set()

    def judge(messages):
        return "fixed" in str(messages) or ("promised" in str(messages) and not any(c in str(messages) for c in learnt))

    def graded():
        return jk.grade(TRACES, {"criteria": {"q0": "Was it done?"}}, judge=judge, out="run")

    graded()
    label_the_queue()
    before = jk.summarize("run").corrected
    learnt.update(f"Case {item[1:-3]} " for item in human_verdicts(jk.Run("run")))
    if renamed:
        judge.name = "mine-2"
    calibration = jk.calibrate(graded())
    assert (calibration.criteria["q0"].tuned, calibration.corrected) == (50, before)
    jk.export_review("run", more=20, budget=20)
    label_the_queue()
    fitted = jk.calibrate("run").criteria["q0"]
    assert (fitted.tuned, fitted.n) == (50, 20)


def test_after_the_traces_change_only_the_new_samples_rows_are_numbered(grade):
    jk.grade([chat("t0", "Changed."), *TRACES[1:]], {"criteria": {"q0": "Was it solved?"}}, out="run")
    rows = load(Path("run/review.csv"))
    assert {row["part"] for row in rows if row["label"]} == {"an earlier sample"}
    assert all(row["part"].startswith("sample") for row in rows if not row["label"])
