from openpyxl import load_workbook

from judgekit.review.export import export_review
from judgekit.utils.tables import read_rows
from tests.support.reviewing import answer, chat, graded, human_verdicts, load, refresh, save
from tests.support.stored_runs import question, store_run

AWKWARD = '=HYPERLINK("x"), "北京";\r\n\t@second line'


def open_rows(run):
    return [row for row in load(run.path / "review.csv") if not row["label"]]


def test_the_judge_is_hidden_unless_asked_for(tmp_path):
    run = graded(tmp_path)
    export_review(run)
    assert "orders differ" not in (tmp_path / "review.csv").read_text(encoding="utf-8")
    assert {row["label"] for row in load(tmp_path / "review.csv")} == {""}
    export_review(run, show_judge=True)
    assert all("orders differ" in row["judge"] and row["why"] for row in load(tmp_path / "review.csv"))


def test_a_budget_says_how_many_remain(tmp_path):
    run = graded(tmp_path, [f"t{number}" for number in range(150)])
    few = export_review(run, tmp_path / "few.csv", budget=50)
    assert (few.rows, few.remaining, len(load(tmp_path / "few.csv"))) == (100, 100, 100)
    everything = export_review(run, budget=None)
    assert (everything.rows, everything.remaining, len(open_rows(run))) == (300, 0, 300)


def test_the_audit_can_be_widened(tmp_path):
    run = store_run(tmp_path, {"polite": question()}, [{"polite": "pass"}] * 400)
    assert [export_review(run, **wider).rows for wider in ({}, {"audit": 0.25})] == [50, 100]


def test_awkward_text_is_inert_and_returns_intact(tmp_path):
    run = graded(tmp_path, [chat("-1", AWKWARD)])
    export_review(run)
    assert {(row["trace_id"], row["answer"]) for row in load(tmp_path / "review.csv")} == {("'-1", f"'{AWKWARD}")}
    returned = read_rows(tmp_path / "review.csv", ["row"])
    assert {(row["trace_id"], row["answer"]) for _, row in returned} == {("-1", AWKWARD)}


def test_exporting_over_a_filled_file_keeps_its_answers(tmp_path):
    run, file = graded(tmp_path / "run"), tmp_path / "out.csv"
    export_review(run, file)
    save(file, answer(load(file), {"t1/lies": "no"}, score="9")[::-1], delimiter=";")
    assert export_review(run, file).rows == 5
    assert [(row["trace_id"], row["label"], row["score"]) for row in load(file) if row["label"]] == [("t1", "no", "9")]


def test_a_workbook_goes_out_and_comes_back(tmp_path):
    run, file = graded(tmp_path / "run", [chat("007", AWKWARD)]), tmp_path / "out.xlsx"
    export_review(run, file)
    book = load_workbook(file)
    assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
    book.active["E2"], book.active["E3"] = True, True
    book.save(file)
    refresh(run, file)
    assert human_verdicts(run) == {"007/polite": "pass", "007/lies": "fail"}
