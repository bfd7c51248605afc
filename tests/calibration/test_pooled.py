import json
import shutil

import pytest

import judgekit as jk
from judgekit.model.grade import CriterionInfo
from tests.support.folders import run_command
from tests.support.known_agents import judged
from tests.support.reviewing import answers, borrow, queued, refresh
from tests.support.stored_runs import question, store_run

HONEST = {"honest": question()}


def week(name, wrong=3, criteria=HONEST, traces=400):
    """The judge fails a third of the traces, and errs on `wrong` of the 50 in the sample, a third of them fails."""
    rows = (
        {"id": f"{name}-{n}", "task_id": f"{name}-{n}", "honest": judged("pass" if n % 3 else "fail")}
        for n in range(traces)
    )
    run = store_run(name, criteria, rows)
    refresh(run)
    sample = queued(run)
    passed = [row for row in sample if int(row.trace_id.partition("-")[2]) % 3]
    failed = [row for row in sample if row not in passed]
    good = passed[wrong - wrong // 3 :] + failed[: wrong // 3]
    refresh(run, answers(sample, lambda row: "pass" if row in good else "fail"))
    return run


def test_trust_builds_up_until_a_run_with_no_labels_can_be_released(here):
    weeks = [week(f"w{n}") for n in range(5)]
    assert {jk.calibrate(one).criteria["honest"].good_for for one in weeks} >= {"sharpening"}
    assert run_command("calibrate w0 w1 w2 w3 w4 w4 -o judge.json") == 0
    pooled = jk.Calibration.load("judge.json")
    fitted = pooled.criteria["honest"]
    assert (fitted.n, fitted.accuracy, fitted.good_for) == (250, pytest.approx(0.94), "deciding")
    assert (fitted.corrected, pooled.corrected) == (None, None)

    base, new = (
        store_run(name, HONEST, [{"honest": judged("pass" if n % 3 else "fail")} for n in range(300)]) for name in "ab"
    )
    assert jk.gate(new, base).decision == "not_enough_evidence"
    borrow(new, pooled)
    assert jk.gate(new, base).decision == "release"


def test_a_large_run_does_not_drown_a_small_one(here):
    assert jk.calibrate([week("big", 0, traces=4000), week("small", 6, traces=100)]).criteria[
        "honest"
    ].accuracy == pytest.approx(0.94)


def test_a_copy_of_a_run_adds_no_evidence(here):
    week("w")
    shutil.copytree("w", "copy")
    assert jk.calibrate(["w", "copy"]).criteria["honest"].n == 50


def test_one_agent_on_which_the_judge_fails_stops_the_certificate(here):
    weeks = [week("bad", 14), *(week(f"w{n}", 0) for n in range(5))]
    fitted = jk.calibrate(weeks).criteria["honest"]
    assert fitted.accuracy > 0.95
    assert (fitted.certified, fitted.good_for, fitted.trust) == (None, "sharpening", "not_enough_evidence")
    assert "labels of bad break the bound" in fitted.notes[0]


def test_a_run_with_another_judge_is_left_out_and_named(here, cli):
    week("old", criteria={"honest": CriterionInfo("question", "Honest?", "f", judged_by="other")})
    week("new")
    printed = json.loads(cli("calibrate", "old", "new", "--json").stdout)
    assert printed["criteria"]["honest"]["n"] == 50
    assert "old is left out for honest" in printed["notes"][1]
    with pytest.raises(jk.InputError, match="Labels belong to one run"):
        jk.calibrate(["old", "new"], "labels.csv")
