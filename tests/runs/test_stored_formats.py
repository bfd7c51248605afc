"""v1*/ are runs as format version 1 stores them, with a scripted judge and scripted labels. Never regenerate them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import astuple

import judgekit as jk
from judgekit.harness.journal import Journal
from judgekit.judges.cache import Cache
from judgekit.judges.replies import ParsedReply
from tests.support.folders import holding
from tests.support.reviewing import human_verdicts, load, save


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
    assert (with_settings.manifest.format_version, calibration.max_error, calibration.max_missed) == (2, 0.3, 0.4)
    assert calibration.corrected.rate == pytest.approx(before.corrected.rate, abs=0.01)
    assert [grade.results for grade in with_settings.grades()] == [grade.statuses for grade in grades]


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
