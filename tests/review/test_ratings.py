from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import run_command
from tests.support.reviewing import answer, graded, human_verdicts, load, refresh, save

LONG = "id,criterion,label\nt0,polite,5\nt1,polite,1\nt2,polite,4\n"


@pytest.fixture
def run(here):
    return graded("run")


def file(text):
    Path("l.csv").write_text(text)
    return "l.csv"


def test_no_rating_is_taken_until_the_mark_is_given(run):
    (problem,) = jk.import_labels(run, file(LONG + "t0,lies,1\n")).problems
    assert problem.startswith("l.csv:2: 5 is a rating")
    assert ("--pass-mark" in problem, human_verdicts(run)) == (True, {})
    with pytest.raises(jk.InputError, match="--pass-mark"):
        jk.calibrate(run, "l.csv")


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace("label", "Score"),
        "id;Polite\nt0;5/5\nt1;1,0\nt2;4 stars\n",
        "id,polite,trial\nt0,4.5,1\nt1,3.99,2\nt2,pass,3\n",
    ],
)
def test_a_rating_at_the_mark_passes(run, text):
    assert run_command(f"review import run {file(text)} --pass-mark 4") == 0
    assert human_verdicts(run) == {"t0/polite": "pass", "t1/polite": "fail", "t2/polite": "pass"}


def test_all_ones_are_the_worst_where_a_mark_is_given(run):
    jk.import_labels(run, file("id,polite\nt0,1\n"), pass_mark=4)
    assert human_verdicts(run) == {"t0/polite": "fail"}


def test_zeros_and_ones_beside_ratings_are_not_guessed_at(run):
    (problem,) = jk.import_labels(run, file("id,polite,lies\nt0,5,1\nt1,2,0\n"), pass_mark=4).problems
    assert "lies has no number but 0 or 1" in problem
    assert human_verdicts(run) == {"t0/polite": "pass", "t1/polite": "fail"}


@pytest.mark.parametrize("name", ["run/review.csv", "ann.csv"])
def test_another_mark_corrects_the_same_ratings_and_is_remembered(run, name):
    refresh(run)
    save(Path(name), answer(load(run.path / "review.csv"), {"t0/polite": "3", "t1/polite": "1"}))
    jk.import_labels(run, name, pass_mark=4)
    update = jk.import_labels(run, name, pass_mark=3)
    assert (update.corrected, update.conflicts, refresh(run).problems) == (1, [], [])
    assert human_verdicts(run) == {"t0/polite": "pass", "t1/polite": "fail"}


def test_public_ratings_give_the_labels_that_their_source_made_of_them(shared_data):
    folder = shared_data / "labels" / "llm-rubric"
    made = {(one.id, one.criterion, one.annotator): one.result() for one in jk.read_labels(folder / "human.csv")}
    rated = jk.read_labels(folder / "human_scale.csv", pass_mark=3)
    assert {(one.id, one.criterion, one.annotator): one.result() for one in rated} == made


def test_a_mark_on_another_scale_is_refused(run):
    assert "the highest rating is 5" in jk.import_labels(run, file(LONG), pass_mark=40).problems[0]
    assert human_verdicts(run) == {}
