"""A reviewer is a person, and a label applies only to what they read."""

import shutil
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.model.trace import Outcome
from tests.support.reviewing import chat, graded, human_verdicts, load, refresh, save

RUBRIC = {"criteria": [{"id": "ok", "question": "Right?"}]}


def grade(answer="good", out="run", rubric=RUBRIC, labels=None, **fields):
    return jk.grade([chat("t", answer, **fields)], jk.Rubric(**rubric), out=out, labels=labels)


def own_file(word, name="l.csv"):
    Path(name).write_text(f"id,criterion,label\nt,ok,{word}\n")
    return name


def sent_back(run, name, word, **cells):
    return save(Path(name), [row | {"label": word} | cells for row in load(run.path / "review.csv")])


@pytest.mark.parametrize("moved", ["the run", "the file", "both"])
def test_moving_things_does_not_bring_a_label_to_a_changed_trace(here, moved):
    out, labels = grade(labels=own_file("yes")).path, "l.csv"
    if moved != "the file":
        out = shutil.move(out, here / "old" / "run")
    if moved != "the run":
        labels = shutil.move(labels, "renamed.csv")
    assert human_verdicts(grade("TERRIBLE", out, labels=labels)) == {}


def test_a_new_answer_is_about_the_trace_as_it_is_now(here):
    grade(labels=own_file("yes"))
    assert human_verdicts(grade("TERRIBLE", labels=own_file("no"))) == {"t/ok": "fail"}
    assert human_verdicts(grade()) == {"t/ok": "pass"}


def test_answers_that_move_on_without_the_rest_are_no_sample(here):
    def labels(word):
        Path("l.csv").write_text("id,polite\n" + "".join(f"t{n},{word if n < 20 else 'yes'}\n" for n in range(40)))
        return "l.csv"

    refresh(graded("run", [f"t{n}" for n in range(80)]), labels("yes"))
    run = graded("run", [chat(f"t{n}", "New.") for n in range(80)])
    assert len(refresh(run, labels("no")).stale) == 20
    assert (len(human_verdicts(run)), jk.summarize(run).criteria["polite"].corrected) == (20, None)


def test_a_file_that_one_keeps_is_corrected_in_place_and_an_old_copy_does_not_undo_that(here):
    run = grade(labels=own_file("yes"))
    shutil.copy("l.csv", "backup.csv")
    assert refresh(run, own_file("no")).corrected == 1
    assert refresh(run, "backup.csv").conflicts == []
    assert human_verdicts(run) == {"t/ok": "fail"}


def test_two_unsigned_queues_under_one_name_are_two_reviewers(here):
    run = grade()
    first, second = (sent_back(run, f"{word}.csv", word) for word in ("no", "yes"))
    for file in (first, second, first, second):
        update = refresh(run, shutil.copy(file, "labels.csv"))
    assert (human_verdicts(run), len(update.conflicts[0].labels)) == ({"t/ok": "unsure"}, 2)
    refresh(run, sent_back(run, "run/review.csv", "no"))
    assert human_verdicts(run) == {"t/ok": "fail"}


@pytest.mark.parametrize("copy", ["the same", "filled in further", "saved earlier", "typed in place"])
def test_a_copy_is_no_second_vote(here, copy):
    run = graded("run", [f"t{n}" for n in range(6)])
    refresh(run)
    rows = [row | {"label": "pass"} for row in load(run.path / "review.csv")]
    bo = save(Path("bo.csv"), [rows[0] | {"label": "fail"}])
    first = save(Path("run/review.csv" if copy == "typed in place" else "labels.csv"), rows[:8])
    second = save(
        Path("labels (1).csv"), rows[: {"filled in further": 12, "saved earlier": 6}.get(copy, 8)], delimiter=";"
    )
    update = refresh(run, [bo, first, second])
    assert [conflict.status for conflict in update.conflicts] == ["unsure"]
    assert "labels (1).csv repeats" in "".join(update.notes)


def test_signed_files_that_agree_are_two_votes(here):
    run = grade()
    said = {"bo": "no", "Ann Lee": "yes", " ANN  LEE": "yes", "cy": "yes"}
    files = [sent_back(run, f"{n}.csv", word, annotator=name) for n, (name, word) in enumerate(said.items())]
    assert [refresh(run, files[:end]).conflicts[0].status for end in (3, 4)] == ["unsure", "pass"]


def test_a_label_on_a_check_lapses_when_the_check_finds_otherwise(here):
    rubric = {"criteria": [{"id": "ok", "check": "recorded_success"}]}
    grade(rubric=rubric, labels=own_file("pass"), outcome=Outcome(success=True))
    assert next(grade(rubric=rubric, outcome=Outcome(success=False)).grades()).outcome == "fail"


@pytest.mark.parametrize(
    ("context", "applies"), [("Refunds end\nat 30 days.", True), ("Refunds end at 7 days.", False), (None, False)]
)
def test_a_label_is_bound_to_the_context(here, context, applies):
    late = sent_back(grade(rubric=RUBRIC | {"context": "Refunds end at 30 days."}), "ann.csv", "yes")
    assert bool(human_verdicts(grade(rubric=RUBRIC | {"context": context}, labels=late))) == applies


def test_a_label_is_bound_to_the_values_in_its_question(here):
    rubric = {"criteria": [{"id": "ok", "question": "Is this met: {{ metadata.need }}?"}]}
    assert human_verdicts(grade(rubric=rubric, labels=own_file("yes"), metadata={"need": "speed"}))
    run = grade(rubric=rubric, metadata={"need": "safety"})
    assert (jk.carry_labels(run).carried, human_verdicts(run)) == ({}, {})


def test_hand_picked_labels_stay_so_however_they_come_in_again(here):
    run = graded("run", [f"t{n}" for n in range(60)])
    lines = [f"t{n},no\n" for n in range(30)]
    Path("l.csv").write_text("".join(["id,polite\n", *lines[:15]]))
    jk.calibrate(run, "l.csv", hand_picked=True)
    Path("l.csv").write_text("".join(["id,polite\n", *lines]))
    jk.import_labels(run, ["l.csv", shutil.copy("l.csv", "copy.csv")])
    assert (len(human_verdicts(run)), jk.summarize(run).criteria["polite"].corrected) == (30, None)


@pytest.mark.parametrize("name", ["l.csv", "signed.csv"])
def test_signing_old_answers_does_not_bring_them_to_a_changed_trace(here, name):
    grade(labels=own_file("yes"))
    Path(name).write_text("id,criterion,annotator,label\nt,ok,ann,yes\n")
    assert human_verdicts(grade("TERRIBLE", labels=name)) == {}


def test_signing_and_correcting_in_place_is_one_correction(here):
    run = grade()
    refresh(run, sent_back(run, "run/review.csv", "yes"))
    update = refresh(run, sent_back(run, "run/review.csv", "no", annotator="ann"))
    assert (update.new, update.corrected, human_verdicts(run)) == (0, 1, {"t/ok": "fail"})
