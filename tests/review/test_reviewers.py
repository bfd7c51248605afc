"""A reviewer is a person, and a label applies only to what they read."""

import json
import os
import shutil
import time
from datetime import date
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


def test_answers_that_move_on_without_the_rest_leave_those_unknown(here):
    def labels(word):
        Path("l.csv").write_text("id,polite\n" + "".join(f"t{n},{word if n < 20 else 'yes'}\n" for n in range(40)))
        return "l.csv"

    refresh(graded("run", [f"t{n}" for n in range(80)]), labels("yes"), random_sample=True)
    run = graded("run", [chat(f"t{n}", "New.") for n in range(80)])
    assert len(refresh(run, labels("no"), random_sample=True).stale) == 20
    corrected = jk.summarize(run).criteria["polite"].corrected
    assert (len(human_verdicts(run)), corrected.low, corrected.high > 0.5) == (20, 0, True)


def test_a_file_that_one_keeps_is_corrected_in_place_and_back_again(here):
    run = grade(labels=own_file("yes"))
    for word, status in (("no", "fail"), ("yes", "pass")):
        assert refresh(run, own_file(word)).corrected == 1
        assert human_verdicts(run) == {"t/ok": status}


def test_unsigned_files_are_a_reviewer_each_however_much_they_agree(here):
    run = grade()
    update = refresh(run, [sent_back(run, f"{name}.csv", word) for name, word in zip("abc", "yyn", strict=True)])
    assert (human_verdicts(run), len(update.conflicts[0].labels)) == ({"t/ok": "pass"}, 3)


@pytest.mark.parametrize("dated_by", ["the file", "a column"])
@pytest.mark.parametrize("order", [("monday", "friday"), ("friday", "monday"), ("monday", "friday", "monday")])
def test_the_newest_answer_wins_in_whatever_order_they_arrive(here, order, dated_by):
    run = grade()
    for name, word, day in (("monday", "yes", 2), ("friday", "no", 6)):
        when = {"answered_at": f"2026-03-0{day} 09:00"} if dated_by == "a column" else {}
        file = sent_back(run, f"{name}.csv", word, annotator="ann", **when)
        if not when:
            os.utime(file, (day * 86_400, day * 86_400))
    updates = [refresh(run, f"{name}.csv") for name in order]
    assert human_verdicts(run) == {"t/ok": "fail"}
    assert bool(updates[1].superseded) == (order[0] == "friday")


def test_a_fresh_copy_of_an_old_file_does_not_undo_a_correction_but_review_csv_does(here):
    run = grade()
    old, new = (sent_back(run, f"{word}.csv", word, annotator="ann") for word in ("yes", "no"))
    refresh(run, old)
    refresh(run, new)
    assert "their author has since changed" in refresh(run, shutil.copy(old, "copy.csv")).notes[0]
    assert human_verdicts(run) == {"t/ok": "fail"}
    refresh(run, shutil.copy(old, "run/review.csv"))
    assert human_verdicts(run) == {"t/ok": "pass"}


@pytest.mark.parametrize("when", ["03/04/2026", "soon", "14:05", "2999-01-01"])
def test_a_time_that_is_unclear_or_yet_to_come_is_refused(here, when):
    run = grade()
    (problem,) = jk.import_labels(run, sent_back(run, "ann.csv", "yes", answered_at=when)).problems
    assert problem.startswith(f"ann.csv:2: `answered_at` is '{when}'")


def test_a_label_records_who_when_what_and_which_sample(here):
    run = grade()
    refresh(run, sent_back(run, "ann.csv", "yes", annotator="Ann", answered_at="2 March 2026, 10:00 +01:00"))
    (label,) = json.loads(Path("run/labels.json").read_text())["history"]
    (sample,) = json.loads(Path("run/queue.json").read_text())["samples"]
    assert (label["annotator"], label["time"]) == ("ann", "2026-03-02T09:00:00.000000+00:00")
    assert load(Path("ann.csv"))[0]["row"] == f"{label['row']}-{label['sample']}" == f"{label['row']}-{sample['id']}"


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


def test_an_unsigned_file_is_still_one_reviewer_after_the_run_has_moved(here):
    grade(labels=own_file("yes"))
    moved = jk.Run(shutil.move("run", here / "archive" / "run"))
    assert (refresh(moved, own_file("no")).corrected, human_verdicts(moved)) == (1, {"t/ok": "fail"})


def test_an_answer_that_is_dated_today_corrects_one_from_earlier_today(here):
    run = grade()
    today = sent_back(run, "later.csv", "no", annotator="ann", answered_at=date.today().isoformat())
    refresh(run, [jk.Label("t", "ok", "yes", "ann")])
    os.utime(today, (time.time() + 1,) * 2)
    assert (refresh(run, today).corrected, human_verdicts(run)) == (1, {"t/ok": "fail"})


def test_a_label_that_is_older_than_its_trace_is_refused(here):
    Path("l.csv").write_text("id,ok,answered_at\nt,yes,02.03.2026 09:00\n")
    assert human_verdicts(grade(out="then", labels="l.csv", started_at="2026-03-01T12:00:00Z"))
    run = grade(out="now", started_at="2026-03-09T12:00:00Z")
    assert "older than trace 't'" in jk.import_labels(run, "l.csv").problems[0]
    assert human_verdicts(run) == {}
