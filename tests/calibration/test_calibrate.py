import json
import subprocess
import sys

import pytest
from rich.console import Console

import judgekit as jk
from judgekit.calibration.calibrate import calibrate_examples
from judgekit.metrics.cases import WeightedShare
from judgekit.metrics.thresholds import upper_bound
from judgekit.model.calibration import DEFAULT_MAX_ERROR
from judgekit.model.grade import CriterionInfo
from judgekit.model.label import Label
from judgekit.model.verdict import Verdict, Vote
from judgekit.reports.calibration_text import render
from judgekit.utils.files import fingerprint
from tests.support.judge_server import JudgeServer
from tests.support.reviewing import borrow, load, refresh
from tests.support.stored_runs import check, question, store_run

CRITERIA = {"honest": question(), "polite": question()}


def judged(n):
    """A third each of sure passes, sure failures and shaky passes."""
    answer, confidence = [("yes", 0.95), ("no", 0.95), ("yes", 0.7)][n % 3]
    votes = tuple(Vote("judge", order, answer, confidence) for order in ("ab", "ba"))
    return Verdict("pass" if answer == "yes" else "fail", "judge", "[red]It said so.\x1b[2J", votes=votes)


def truth(n):
    return "fail" if n % 3 == 1 or n % 6 == 2 else "pass"


def make_run(path, criteria=CRITERIA):
    return store_run(path, criteria, (dict.fromkeys(criteria, judged(n)) for n in range(300)))


def labels(count, names=CRITERIA, answer=truth):
    return [Label(f"t{n}", name, answer(n), "ann") for n in range(count) for name in names]


def statuses(run, name="honest"):
    return [grade.verdicts[name].status for grade in run.grades()][-3:]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return jk.calibrate(make_run(tmp_path_factory.mktemp("first")), labels(120), random_sample=True)


def test_a_run_is_measured_corrected_and_routed(tmp_path):
    run = make_run(tmp_path)
    calibration = jk.calibrate(run, labels(120), random_sample=True)
    assert (calibration.criteria["honest"].n, calibration.criteria["honest"].tnr) == (120, pytest.approx(2 / 3))
    assert calibration.corrected.low < 0.5 < calibration.corrected.high < 0.6
    assert statuses(run) == ["pass", "fail", "unsure"]
    jk.export_review(run, show_judge=True)
    assert "below threshold" in {row["why"] for row in load(run.path / "review.csv")}
    assert jk.calibrate(run).criteria == calibration.criteria


def test_bounds_are_remembered_and_can_be_changed(tmp_path):
    run = make_run(tmp_path)
    jk.calibrate(run, labels(120), random_sample=True, max_error=0.3, max_missed=0.9)
    assert (jk.calibrate(run).max_error, jk.calibrate(run).max_missed) == (0.3, 0.9)
    assert "unsure" not in statuses(run)
    assert jk.calibrate(run, max_error=0.001).criteria["honest"].certified is None
    assert statuses(run) == ["pass", "fail", "pass"]


def test_whole_traces_need_every_question_labelled(tmp_path):
    calibration = jk.calibrate(make_run(tmp_path), labels(120, ["honest"]), random_sample=True)
    assert calibration.criteria["honest"].corrected
    assert calibration.corrected is None
    assert "every question labelled" in calibration.notes[-1]


def test_labels_that_tuned_a_question_do_not_measure_it(tmp_path):
    run = make_run(tmp_path, {"honest": question(tuned_on=frozenset(fingerprint(n) for n in range(105)))})
    fitted = jk.calibrate(run, labels(120, ["honest"]), random_sample=True).criteria["honest"]
    assert (fitted.n, fitted.certified, fitted.trust) == (15, None, "not_enough_evidence")
    assert (fitted.tuned, fitted.sampled) == (105, 15)
    assert fitted.corrected.low < 0.5 < fitted.corrected.high


def test_a_check_is_measured_and_never_overruled_by_the_fit(tmp_path):
    run = store_run(tmp_path, {"rule": check()}, ({"rule": judged(n).status} for n in range(300)))
    fitted = jk.calibrate(run, labels(120, ["rule"])).criteria["rule"]
    assert (fitted.tp, fitted.fp, fitted.routing) == (60, 20, None)
    assert statuses(run, "rule") == ["pass", "fail", "pass"]


def test_pairs_are_measured_against_a_and_b(tmp_path):
    def pair(first, second, status):
        return {"better": Verdict(status, "judge", votes=(Vote("j", "ab", first), Vote("j", "ba", second)))}

    rows = [pair("a", "a", "pass"), pair("b", "b", "fail"), pair("a", "b", "unsure"), pair("tie", "tie", "na")] * 10
    run = store_run(tmp_path, {"better": CriterionInfo("pair", "Which is better?", "f")}, rows)
    fitted = jk.calibrate(run, labels(40, ["better"], lambda n: ["a", "b", "a", "tie"][n % 4])).criteria["better"]
    assert (fitted.n, fitted.accuracy, fitted.order_consistency) == (30, pytest.approx(2.5 / 3), 0.75)
    assert fitted.corrected.rate == 2.5 / 4


def test_a_saved_calibration_is_applied_with_its_assumption_and_refused_where_stale(tmp_path, saved):
    run = make_run(tmp_path, CRITERIA | {"polite": question(pass_if="no")})
    borrow(run, saved)
    refresh(run)
    assessed = jk.Calibration.load(run.path)
    assert (statuses(run), statuses(run, "polite")) == (["pass", "fail", "unsure"], ["pass", "fail", "pass"])
    assert [(name, c.borrowed, bool(c.certified), c.corrected) for name, c in assessed.criteria.items()] == [
        ("honest", True, True, None)
    ]
    assert "stale for polite" in assessed.notes[0]
    assert "assume that the judge errs on this agent as it did there" in assessed.notes[1]


def test_a_calibration_of_more_votes_than_the_run_has_backs_nothing(tmp_path, saved):
    run = store_run(tmp_path, CRITERIA, [{"honest": Verdict("pass", "judge", votes=judged(0).votes[:1])}])
    borrow(run, saved)
    assessed = jk.Calibration.load(run.path)
    assert "honest" not in assessed.criteria
    assert "not applied to honest" in assessed.notes[0]


def test_a_few_labels_keep_a_saved_threshold_unless_they_refute_it(tmp_path, saved):
    run = make_run(tmp_path)
    borrow(run, saved)
    calibration = jk.calibrate(
        run, labels(12, ["honest"]) + labels(12, ["polite"], lambda n: "fail"), random_sample=True
    )
    # What a refuted threshold doubts stays open, and what it accepts is no longer certified.
    assert statuses(run) == statuses(run, "polite") == ["pass", "fail", "unsure"]
    assert {name for grade in run.grades() for name, one in grade.verdicts.items() if one.certified} == {"honest"}
    assert "contradict" in calibration.criteria["polite"].notes[-1]


def test_applying_a_saved_calibration_imports_nothing_heavy(tmp_path, saved):
    run = make_run(tmp_path / "run")
    saved.save(tmp_path / "saved.json")
    borrow(jk.Run(tmp_path / "run"), tmp_path / "saved.json")
    heavy = {"sklearn", "scipy", "pandas", "litellm"}
    code = f"import sys, judgekit; judgekit.import_labels('run'); exit(sorted({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert statuses(run)[-1] == "unsure"


def test_a_run_without_labels_says_how_to_get_them(tmp_path):
    with pytest.raises(jk.InputError, match=r"Give --labels, or answer rows of .*review.csv"):
        jk.calibrate(make_run(tmp_path))


def test_the_terminal_shows_the_evidence_and_keeps_reasons_as_text(saved):
    console = Console(width=200, color_system=None)
    with console.capture() as shown:
        console.print(render(saved))
    for words in ("TNR 67%", "is certified", "true failures accepted as passes", "[red]It said so.", "Whole traces"):
        assert words in shown.get()
    assert "\x1b" not in shown.get()


def test_a_starter_rubric_shows_up_a_judge_that_always_says_yes(cli):
    with JudgeServer() as server:
        done = cli("calibrate", "--rubric", "support", "--judge", "test", "--base-url", server.url, "--json")
    assert done.returncode == 0, done.stderr
    questions = [fitted for fitted in json.loads(done.stdout)["criteria"].values() if fitted["kind"] == "question"]
    assert len(questions) > 2
    assert {(fitted["kappa"], fitted["no_verdict"]) for fitted in questions} == {(0, 0)}
    # Where labels cover the examples, the rate is a count. They are too few to certify even a perfect judge.
    for fitted in (one for one in questions if "corrected" in one):
        unlabelled = 1 - fitted["labels"] / fitted["verdicts"]
        assert fitted["corrected"]["high"] - fitted["corrected"]["low"] == pytest.approx(unlabelled, abs=0.005)
    assert all(upper_bound(WeightedShare(0, fitted["n"])) > DEFAULT_MAX_ERROR for fitted in questions)


def test_a_rubric_of_ones_own_needs_its_own_examples(tmp_path):
    rubric, examples = tmp_path / "rubric.yaml", tmp_path / "examples"
    rubric.write_text("name: support\ncriteria:\n  - {id: courteous, question: 'Does it say please?'}")
    examples.mkdir()
    for name, output, label in (("positive", "Wait, please.", "pass"), ("negative", "Wait.", "fail")):
        example = {"id": name, "input": "Hi", "output": output, "labels": {"courteous": label}}
        (examples / f"{name}.jsonl").write_text(json.dumps(example))
    with JudgeServer(lambda asked: "yes" if "Wait, please" in asked.record else "no") as server:
        with pytest.raises(jk.InputError, match="--examples"):
            calibrate_examples(rubric, judge="test", base_url=server.url)
        calibration, _ = calibrate_examples(rubric, examples, judge="test", base_url=server.url)
    assert (calibration.criteria["courteous"].tp, calibration.criteria["courteous"].tn) == (1, 1)
