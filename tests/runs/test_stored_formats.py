"""v1*/ and v2*/ are runs as released code stored them, with scripted judges and labels. Never regenerate them."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import astuple

import judgekit as jk
from judgekit.harness.journal import Journal
from judgekit.judges.cache import Cache
from judgekit.judges.replies import ParsedReply
from tests.support.folders import contents, holding
from tests.support.reviewing import human_verdicts, load, save
from tests.support.stored_runs import stored_labels


@pytest.fixture
def run(tmp_path):
    return jk.Run.load(shutil.copytree(Path(__file__).parent / "v1", tmp_path / "run"))


def test_grades_traces_and_calibration_open_whole(run):
    grades, traces = list(run.grades()), list(run.traces())
    assert jk.summarize(run).outcomes == {"pass": 10, "fail": 6, "review": 0}
    assert [grade.content_hash for grade in grades] == [trace.content_hash for trace in traces]
    overruled = grades[3].verdicts["on-time"]
    assert (overruled.status, overruled.original.status, len(overruled.votes)) == ("fail", "pass", 2)
    measured = jk.Calibration.load(run.path).criteria["on-time"]
    assert (measured.n, measured.fp) == (12, 1)
    assert measured.route(grades[1].verdicts["on-time"].votes)[0] > 0.5


def test_labels_and_the_queue_still_apply_to_a_new_grading(run):
    sheet = run.path / "review.csv"
    sheet.write_bytes(sheet.read_bytes().replace(b'(yes / no)",""', b'(yes / no)","no"', 1))
    assert jk.import_labels(run).new == 1
    rubric = jk.Rubric(criteria=[{"id": "on-time", "question": "Is the order on time?"}])
    again = jk.grade(list(run.traces()), rubric, out=run.path)
    assert sum(grade.verdicts["on-time"].source == "human" for grade in again.grades()) == 13


def test_paid_replies_and_trials_open(run):
    with closing(sqlite3.connect(run.path / "cache.sqlite")) as db, closing(Cache(run.path / "cache.sqlite")) as cache:
        answers = [cache.get(key).answer for (key,) in db.execute("SELECT key FROM replies")]
    assert sorted(answers) == ["no"] * 10 + ["yes"] * 22
    assert Journal(run.path / "trials").load("sample").trace == next(run.traces())


@pytest.fixture
def with_settings(tmp_path):
    """Graded with --redact-personal, calibrated at 0.3 and 0.4 on 15 labels, with 12 more rows still out."""
    return jk.Run.load(shutil.copytree(Path(__file__).parent / "v1-settings", tmp_path / "run"))


def test_a_stratified_queue_still_corrects_the_rate_after_migrating(with_settings):
    before, grades = jk.summarize(with_settings), list(with_settings.grades())
    assert astuple(before.corrected) == pytest.approx((0.596713, 0.362860, 0.768046), abs=1e-6)
    assert with_settings.manifest.format_version == 1
    calibration = jk.calibrate(with_settings)
    assert (with_settings.manifest.format_version, calibration.max_error, calibration.max_missed) == (3, 0.3, 0.4)
    assert calibration.corrected.rate == pytest.approx(before.corrected.rate, abs=0.01)
    assert [grade.results for grade in with_settings.grades()] == [grade.results for grade in grades]


@pytest.mark.parametrize(("context", "applied"), [("Orders take three days.", 13), ("Orders take a week.", 0)])
def test_labels_are_tied_to_the_context_that_the_run_had(run, tmp_path, context, applied):
    manifest = json.loads((run.path / "run.json").read_text())
    (run.path / "run.json").write_text(json.dumps(manifest | {"context": "Orders take three days."}))
    still_out = save(tmp_path / "back.csv", [load(run.path / "review.csv")[0] | {"label": "yes"}])
    rubric = jk.Rubric(context=context, criteria=[{"id": "on-time", "question": "Is the order on time?"}])
    jk.import_labels(jk.grade(list(run.traces()), rubric, out=run.path), still_out)
    assert len(human_verdicts(run)) == applied
    jk.carry_labels(run)
    assert len(human_verdicts(run)) == 13


def test_a_copy_is_no_baseline_before_or_after_migrating(with_settings, tmp_path):
    copy = shutil.copytree(with_settings.path, tmp_path / "copy")
    for _ in range(2):
        with pytest.raises(jk.InputError, match="one run"):
            jk.gate(with_settings, copy)
        jk.calibrate(with_settings)


def test_a_review_file_that_was_still_out_comes_back(with_settings, tmp_path):
    rows = load(with_settings.path / "review.csv")
    assert (
        jk.import_labels(with_settings, save(tmp_path / "back.csv", [r | {"label": "yes"} for r in rows[:5]])).new == 5
    )
    assert load(with_settings.path / "review.csv") == rows[5:]
    assert jk.calibrate(with_settings).criteria["on-time"].labels == 20


def test_grading_again_keeps_the_masking(with_settings):
    class Scripted:
        name = "scripted"

        def complete(self, messages):
            assert "@example.com" not in str(messages)
            return '{"answer": "yes"}'

    def order(n):
        steps = [
            jk.Step("message", "user", f"I am u{n}@example.com"),
            jk.Step("message", "assistant", f"Order {n} ships."),
        ]
        return jk.Trace(f"t{n}", steps, calls_recorded=False)

    rubric = jk.Rubric(criteria=[{"id": "on-time", "question": "Is the order on time?"}])
    with closing(Cache(with_settings.path / "cache.sqlite")) as cache:
        cache.put(b"from before the masking", ParsedReply("yes", quote="u1@example.com"))
    run = jk.grade(map(order, range(40)), rubric, judge=Scripted(), out=with_settings.path)
    assert not jk.summarize(run).errors
    assert holding("@example.com", run.path) == []


@pytest.mark.parametrize("name", ["run.json", "labels.json", "queue.json", "calibration.json"])
def test_a_file_from_a_newer_release_is_refused_and_left_alone(run, name):
    stored = json.loads((run.path / name).read_text())
    assert stored["format_version"] == 1
    newer = json.dumps(stored | {"format_version": 99})
    (run.path / name).write_text(newer)
    with pytest.raises(jk.InputError, match="newer judgekit"):
        jk.import_labels(run.path)
    assert (run.path / name).read_text() == newer


def released(name, tmp_path):
    return jk.Run.load(shutil.copytree(Path(__file__).parent / name, tmp_path / "run"))


class Scripted:
    name = "scripted"

    def complete(self, messages):
        raise AssertionError("every reply is stored")


def orders(count):
    return [
        {"id": f"t{n}", "model": "gpt-4o", "input": "Where is it?", "output": f"Order {n} ships."} for n in range(count)
    ]


def truly(row):
    return "yes" if int(row["trace_id"][1:]) % (4 if row["criterion"] == "on-time" else 7) else "no"


@pytest.mark.parametrize("written_to", [False, True])
def test_version_2_opens_with_its_labels_its_saved_answer_and_its_rates(tmp_path, written_to):
    run = released("v2", tmp_path)
    stored, before = jk.Calibration.load(run.path), contents(run.path)
    if written_to:
        jk.import_labels(run)
    summary = jk.summarize(run)
    assert (contents(run.path) != before, (run.path / "answers").exists()) == (written_to, not written_to)
    assert Counter(label.annotator for label in stored_labels(run)) == {"ann": 40, "bo": 1, "cy": 1}
    assert len(human_verdicts(run)) == 42
    assert astuple(summary.criteria["polite"].corrected) == pytest.approx(
        astuple(stored.criteria["polite"].corrected), abs=0.015
    )
    assert astuple(summary.corrected) == pytest.approx(astuple(stored.corrected), abs=0.03)
    assert [trace.answer for trace in run.traces(["t7", "t79"])] == ["Order 7 ships.", "Order 79 ships."]


def test_a_file_of_version_2_that_was_still_out_answers_the_same_sample_even_after_a_regrade(tmp_path):
    run = released("v2", tmp_path)
    rows = load(run.path / "still-out.csv")
    questions = {"on-time": "Is the order on time?", "polite": "Is the reply polite?"}
    jk.grade(orders(80), {"context": "Orders take three days.", "criteria": questions}, judge=Scripted(), out=run.path)
    assert jk.summarize(run).errors == {}
    jk.import_labels(run, save(tmp_path / "back.csv", [row | {"label": truly(row)} for row in rows[:30]]))
    calibration = jk.calibrate(run)
    assert (calibration.criteria["on-time"].sampled, calibration.notes) == (35, [])
    assert calibration.corrected.low < sum(n % 4 > 0 and n % 7 > 0 for n in range(80)) / 80 < calibration.corrected.high


def test_labels_that_version_2_took_for_random_or_marked_as_tuned_on_stay_so(tmp_path):
    run = released("v2-tuned", tmp_path)
    stored, now = jk.Calibration.load(run.path).criteria["on-time"], jk.calibrate(run).criteria["on-time"]
    assert (now.tuned, now.n) == (stored.tuned, 0) == (20, 0)
    assert astuple(now.corrected) == pytest.approx(astuple(stored.corrected), abs=1e-6)


def test_pairs_of_version_2_get_values_of_their_own(tmp_path):
    run = released("v2-pairs", tmp_path)
    old = [json.loads(line)["verdicts"]["overall"]["status"] for line in (run.path / "grades.jsonl").open()]
    jk.import_labels(run)
    new = [json.loads(line)["verdicts"]["overall"] for line in (run.path / "grades.jsonl").open()]
    assert [verdict["value"] for verdict in new] == [{"pass": "a", "fail": "b", "na": "tie"}[status] for status in old]
    assert {verdict["status"] for verdict in new} == {"answered"}
    assert (new[1]["human"], new[1]["overruled"]["value"]) == ("b", "a")


def test_a_change_that_version_2_had_half_moved_into_place_is_finished(tmp_path):
    run = released("v2", tmp_path)
    (run.path / ".next").mkdir()
    (run.path / "labels.json").rename(run.path / ".next" / "labels.json")
    assert len(human_verdicts(run)) == 42
    jk.import_labels(run)
    assert (len(human_verdicts(run)), (run.path / ".next").exists()) == (42, False)


def test_labels_outlive_damaged_grades_of_version_2(tmp_path):
    run = released("v2-tuned", tmp_path)
    (run.path / "grades.jsonl").write_text('{"id": "t0", "outc')
    with pytest.raises(jk.InputError, match=r"grades.jsonl:1: damaged.*Delete it and run.json"):
        jk.summarize(run)
    (run.path / "run.json").unlink()
    jk.grade(orders(60), {"criteria": {"on-time": "Is the order on time?"}}, judge=Scripted(), out=run.path)
    assert len(human_verdicts(run)) == 20
