"""v1/ is a run as format version 1 stores it, with a scripted judge and scripted labels. Never regenerate it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.bench.journal import Journal
from judgekit.judging.cache import Cache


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
    assert Journal(run.path, None, fresh=False).recall("sample") == next(run.traces())


@pytest.mark.parametrize("name", ["run.json", "labels.json", "queue.json", "calibration.json"])
def test_a_file_from_a_newer_release_is_refused_and_left_alone(run, name):
    stored = json.loads((run.path / name).read_text())
    assert stored["format_version"] == 1
    newer = json.dumps(stored | {"format_version": 99})
    (run.path / name).write_text(newer)
    with pytest.raises(jk.InputError, match="newer judgekit"):
        jk.import_labels(run.path)
    assert (run.path / name).read_text() == newer
