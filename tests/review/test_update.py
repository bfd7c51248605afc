import shutil

import pytest
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.grade import CriterionInfo
from judgekit.model.label import Label, standing
from judgekit.review.export import export_review
from judgekit.review.importing import import_labels
from tests.support.reviewing import CRITERIA, answer, chat, graded, human_verdicts, load, refresh, save, undecided
from tests.support.stored_runs import stored_labels


@pytest.fixture
def run(tmp_path):
    run = graded(tmp_path / "run")
    refresh(run)
    return run


@pytest.fixture
def returned(run, tmp_path):
    """Save a filled-in copy of the queue as it first went out."""
    rows = load(run.path / "review.csv")
    return lambda name, answers, **cells: save(tmp_path / name, answer(rows, answers, **cells))


def label_file(path, *lines):
    path.write_text("\n".join(["id,criterion,annotator,label", *lines]), encoding="utf-8")
    return path


def test_without_labels_only_the_queue_is_written(tmp_path):
    update = refresh(graded(tmp_path))
    assert (update.queued, update.notes) == (6, [])
    assert not (tmp_path / "labels.json").exists()


def test_answers_settle_outcomes_and_the_votes_stay(run, returned):
    update = refresh(run, returned("a.csv", {"t0/polite": "Y", "t0/lies": "否", "t1/lies": "是", "t2/lies": "pass"}))
    assert human_verdicts(run) == {"t0/polite": "pass", "t0/lies": "pass", "t1/lies": "fail", "t2/lies": "pass"}
    assert [grade.outcome for grade in run.grades()] == ["pass", "fail", "review"]
    assert [(change.id, change.after) for change in update.outcomes] == [("t0", "pass"), ("t1", "fail")]
    assert next(run.grades()).verdicts["lies"].original == undecided()
    assert "t0" not in {row["trace_id"] for row in load(run.path / "review.csv")}


def test_importing_again_changes_nothing(run, returned):
    file = returned("a.csv", {"t0/polite": "yes", "t1/polite": "no"})
    refresh(run, file)
    before = {path.name: path.read_bytes() for path in run.path.iterdir() if path.suffix != ".sqlite"}
    update = refresh(run, [file, file])
    assert (update.new, update.repeated, update.outcomes) == (0, 2, [])
    assert {path.name: path.read_bytes() for path in run.path.iterdir() if path.suffix != ".sqlite"} == before


def test_a_file_may_come_back_in_any_shape(run, tmp_path):
    rows = answer(load(run.path / "review.csv"), {"t0/polite": "WAHR", "t1/lies": " n "}, note="“très” bien, José")
    shuffled = [{"Mine": "x", "Label": row["label"], "ROW": row["row"], "Notes": row["note"]} for row in rows[::-1]]
    update = refresh(run, save(tmp_path / "a.csv", shuffled, "cp1252", delimiter=";"), encoding="cp1252")
    assert (human_verdicts(run), update.notes) == ({"t0/polite": "pass", "t1/lies": "pass"}, [])
    assert "“très” bien, José" in next(run.grades()).verdicts["polite"].reason


def test_ids_that_a_spreadsheet_mangles_still_match(tmp_path):
    mangled = {"007": "7", "7": "7", "1-2": "02-Jan", "12e345": "1.20E+346", "'=1+1": "=1+1"}
    run = graded(tmp_path / "run", [name.lstrip("'") for name in mangled])
    refresh(run)
    rows = [row for row in load(run.path / "review.csv") if row["criterion"] == "polite"]
    typed = [row | {"trace_id": mangled[row["trace_id"]], "label": int(row["trace_id"] == "007")} for row in rows]
    refresh(run, save(tmp_path / "a.csv", typed))
    assert human_verdicts(run) == {f"{name}/polite": "fail" for name in ("7", "1-2", "12e345", "=1+1")} | {
        "007/polite": "pass"
    }


def test_a_tie_between_reviewers_is_unsure_until_a_third_answers(run, returned):
    update = refresh(run, [returned("ann.csv", {"t0/polite": "yes"}), returned("bo.csv", {"t0/polite": "no"})])
    assert human_verdicts(run) == {"t0/polite": "unsure"}
    assert "../ann.csv: yes, ../bo.csv: no" in "".join(update.notes)
    update = refresh(run, returned("cy.csv", {"t0/polite": "no"}, annotator="cy"))
    assert human_verdicts(run) == {"t0/polite": "fail"}
    assert [conflict.status for conflict in update.conflicts] == ["fail"]


def test_two_answers_in_one_file_are_a_conflict(run, tmp_path):
    update = refresh(run, label_file(tmp_path / "a.csv", "t0,polite,ann,yes", "t0,polite,ann,no"))
    assert len(update.conflicts) == 1
    assert next(run.grades()).verdicts["polite"].status == "unsure"


def test_a_reviewer_corrects_their_answer_and_the_old_file_does_not_undo_it(run, returned):
    first = returned("monday.csv", {"t0/polite": "yes"}, annotator="Ann")
    refresh(run, first)
    update = refresh(run, returned("tuesday.csv", {"t0/polite": "no"}, annotator="ann"))
    assert (update.corrected, update.conflicts) == (1, [])
    refresh(run, first)
    assert human_verdicts(run) == {"t0/polite": "fail"}
    assert [label.answer for label in stored_labels(run.path)] == ["yes", "no"]


def test_an_unsigned_file_is_one_reviewer_even_once_signed(run, returned):
    for _ in range(2):
        refresh(run, returned("a.csv", {"t0/polite": "yes"}))
    refresh(run, returned("a.csv", {"t0/polite": "yes"}, annotator="ann"))
    assert [(label.annotator, label.answer) for label in standing(stored_labels(run.path))] == [("ann", "yes")]


def test_answering_unsure_withdraws_an_answer(run, returned):
    refresh(run, returned("a.csv", {"t0/polite": "no"}))
    refresh(run, returned("a.csv", {"t0/polite": "?"}))
    assert (human_verdicts(run), next(run.grades()).outcome) == ({}, "review")


def test_answers_typed_in_place_survive_grading_again(run):
    sheet = run.path / "review.csv"
    rows = answer(load(sheet), {"t0/polite": "no", "t1/polite": "sort of", "t2/polite": "yes"}, mine="=keep, me")
    rows = answer(rows, {"t0/lies": " "}, note="ask Bo")
    save(sheet, rows, delimiter=";")
    typed = sheet.read_bytes()
    for _ in range(2):
        update = refresh(graded(run.path, ["t0", "t1", "t3"]))
        assert human_verdicts(run) == {"t0/polite": "fail"}
        assert "'sort of' is not a label" in update.problems[0]
        assert "no trace 't2'" in update.problems[1]
        kept = {(row["trace_id"], row["criterion"]): (row["label"], row["note"], row["mine"]) for row in load(sheet)}
        assert kept == {
            ("t0", "polite"): ("no", "", "'=keep, me"),
            ("t1", "polite"): ("sort of", "", "'=keep, me"),
            ("t2", "polite"): ("yes", "", "'=keep, me"),
            ("t0", "lies"): ("", "ask Bo", ""),
        } | dict.fromkeys([("t1", "lies"), ("t3", "polite"), ("t3", "lies")], ("", "", ""))
    assert [path.read_bytes() for path in (run.path / "originals").iterdir()] == [typed]
    refresh(graded(run.path))
    assert human_verdicts(run) == {"t0/polite": "fail", "t2/polite": "pass"}


@pytest.mark.parametrize("text", ['row,label\nr_1,"yes\n', "row,my answer\nr_1,yes\n", "row,label\nr_1,yes,no\n"])
def test_a_review_file_that_cannot_be_read_is_left_alone(run, text):
    (run.path / "review.csv").write_text(text)
    assert "not replaced" in "".join(refresh(run).notes)
    with pytest.raises(InputError, match="not replaced"):
        export_review(run)
    assert (run.path / "review.csv").read_text() == text


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        {"traces": [chat("t0", "Something else.")]},
        {"criteria": CRITERIA | {"polite": replace(CRITERIA["polite"], fingerprint="reworded")}},
    ],
)
def test_a_label_is_kept_but_not_applied_after_a_change(run, returned, tmp_path, change, keyed):
    file = returned("a.csv", {"t0/polite": "yes"}) if keyed else label_file(tmp_path / "a.csv", "t0,polite,ann,yes")
    refresh(run, file)
    update = refresh(graded(run.path, **change), file)
    assert (human_verdicts(run), [label.id for label in update.stale]) == ({}, ["t0"])
    assert ("t0", "polite") in [(row["trace_id"], row["criterion"]) for row in load(run.path / "review.csv")]
    refresh(graded(run.path))
    assert human_verdicts(run) == {"t0/polite": "pass"}


def test_a_file_that_comes_back_after_the_trace_changed_is_not_applied(run, returned):
    late = returned("a.csv", {"t0/polite": "yes", "t1/polite": "yes"})
    update = refresh(graded(run.path, [chat("t0", "Something else."), "t1"]), late)
    assert human_verdicts(run) == {"t1/polite": "pass"}
    assert "trace or question changed" in update.notes[0]


def test_labels_that_fit_nothing_are_reported_and_the_rest_taken(run, tmp_path):
    lines = ["t0,Polite,a,yes", "t9,polite,a,yes", "t1,polte,a,yes", "t1,polite,a,tie", "t2,polite,a,yep"]
    file = label_file(tmp_path / "a.csv", *lines)
    with pytest.raises(InputError, match=r"a.csv:6: 'yep'"):
        refresh(run, file)
    problems = refresh(run, file, lenient=True).problems
    expected = ["a.csv:6: 'yep'", "a.csv:3: this run has no trace 't9'", "Did you mean 'polite'?", "answered yes or no"]
    assert all(words in problem for words, problem in zip(expected, problems, strict=True))
    assert human_verdicts(run) == {"t0/polite": "pass"}


def test_a_copied_row_is_not_applied_to_the_trace_it_was_copied_from(run, tmp_path):
    row = next(row for row in load(run.path / "review.csv") if (row["trace_id"], row["criterion"]) == ("t0", "lies"))
    copies = [row | {"trace_id": "t1", "label": "yes"}, row | {"criterion": "polite", "label": "yes"}]
    assert len(refresh(run, save(tmp_path / "a.csv", copies)).problems) == 2
    assert human_verdicts(run) == {}


def test_many_problems_take_a_few_lines(run):
    notes = refresh(run, [Label(f"other-{number}", "polite", "yes") for number in range(500)]).notes
    assert (len(notes), notes[0]) == (4, "Not taken in (500, the first 3):")


def test_pairs_are_labelled_a_b_or_tie(tmp_path):
    run = graded(tmp_path, ["t0", "t1", "t2", "t3"], {"better": CriterionInfo("pair", "Which is better?", "f")})
    answers = enumerate(["a", "b", "tie", "yes"])
    update = refresh(run, [Label(f"t{number}", "better", text) for number, text in answers])
    assert human_verdicts(run) == {"t0/better": "a", "t1/better": "b", "t2/better": "tie"}
    assert update.problems == ["better is answered a, b or tie, not yes."]


def test_a_run_folder_may_move(run, tmp_path):
    save(run.path / "review.csv", answer(load(run.path / "review.csv"), {"t0/polite": "yes"}))
    refresh(run)
    assert refresh(shutil.copytree(run.path, tmp_path / "far" / "away")).new == 0


def test_a_damaged_store_is_never_overwritten_and_can_be_rebuilt(run, returned):
    refresh(run, returned("a.csv", {"t0/polite": "yes"}))
    (run.path / "run.sqlite").write_text("Not what it was." * 100)
    with pytest.raises(InputError, match="Restore it, or delete it"):
        refresh(run, returned("b.csv", {"t1/polite": "no"}))
    assert (run.path / "run.sqlite").read_text().endswith("it was.")
    (run.path / "run.sqlite").unlink()
    refresh(run, returned("b.csv", {"t1/polite": "no"}))
    assert human_verdicts(run) == {"t0/polite": "pass", "t1/polite": "fail"}
    assert len(list(run.traces())) == 3


def test_a_file_that_cannot_be_read_does_not_keep_a_good_one_out(run, returned):
    bad = returned("bad.csv", {"t1/polite": "no"}, note="très")
    bad.write_bytes(bad.read_text("utf-8").encode("cp1252"))
    update = import_labels(run, [bad, returned("good.csv", {"t0/polite": "yes"})])
    assert (human_verdicts(run), ["bad.csv" in problem for problem in update.problems]) == (
        {"t0/polite": "pass"},
        [True],
    )
