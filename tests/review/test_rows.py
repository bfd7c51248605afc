import re

import pytest

from judgekit.model.rows import row_key
from judgekit.model.trace import Step, TaskInfo, ToolCall
from judgekit.model.transcript import transcript
from judgekit.model.verdict import Verdict
from judgekit.review.rows import TRANSCRIPT, build_rows
from judgekit.store.manifest import QueueRow
from tests.support.reviewing import chat, graded
from tests.support.stored_runs import check, question, store_run


def row_of(run, criterion, show_judge=False):
    with run.results() as results:
        grade = next(results.grades())
        queued = QueueRow(row_key(grade, criterion, results.scoring), grade.id, criterion, "sample, 1 of 1")
        [row] = build_rows(results, [queued], show_judge)
    return {name: cell for name, cell in row.items() if name != "item"}


def row_for(tmp_path, trace, **manifest):
    row = row_of(graded(tmp_path, [trace], **manifest), "polite")
    for cell in row.values():
        assert len(cell.encode("utf-16-le")) // 2 <= 32_767
        assert cell.count("\n") <= 253
    return row, "\n".join(row.get(name, "") for name in TRANSCRIPT).strip()


def call(result):
    return Step("tool_call", tool=ToolCall("look", {"city": "北京"}, result))


def test_a_row_holds_all_that_the_judge_saw_and_nothing_that_it_said(tmp_path):
    task = TaskInfo(reference=40, context=["Policy 7"])
    trace = chat("t", "a < b && c", [call("晴")], task=task, metadata={"_asked": {"polite": "Was it 40?"}})
    row, _ = row_for(tmp_path, trace, context="Refunds end at 30 days.")
    assert re.fullmatch("r_[0-9a-f]+", row.pop("row"))
    assert row == {
        "trace_id": "t",
        "criterion": "polite",
        "part": "sample, 1 of 1",
        "question": "Was it 40? (yes / no)",
        "background": "Refunds end at 30 days.",
        "task": "Refund A17.",
        "answer": "a < b && c",
        "reference": "40",
        "context": '["Policy 7"]',
        "transcript": '[1] user: Refund A17.\n[2] agent calls: look({"city":"北京"})\n-> 晴\n[3] agent: a < b && c',
    }


def test_the_judge_is_shown_in_the_words_of_the_answer(tmp_path):
    verdict = Verdict("fail", "judge", "It made the date up.", 2, "on Friday")
    run = store_run(tmp_path, {"lies": question(pass_if="no"), "rule": check()}, [{"lies": verdict, "rule": "unsure"}])
    lies, rule = (row_of(run, name, show_judge=True) for name in ("lies", "rule"))
    assert (lies["judge"], lies["why"]) == ('yes. It made the date up.\nStep 2: "on Friday"', "sample")
    assert rule["question"] == "Is this true of the run? The rule holds. (yes / no)"
    assert "stores no content" in rule["transcript"]


@pytest.mark.parametrize("result", ["word " * 300, "line\n" * 15, "😀" * 900], ids=["long", "lines", "emoji"])
def test_a_long_transcript_runs_on_into_more_cells_uncut(tmp_path, result):
    trace = chat("t", steps=[call(result) for _ in range(40)])
    row, shown = row_for(tmp_path, trace)
    assert "transcript_2" in row
    assert shown.replace("\n", "") == transcript(trace).replace("\n", "")


def test_a_huge_result_is_cut_before_anything_that_was_said(tmp_path):
    said = "I checked. " * 2000
    row, shown = row_for(tmp_path, chat("t", said, [call("start " + "x\n" * 200_000 + " end")]))
    assert said.strip() in shown
    assert re.search(r"-> start .* \[… [\d,]+ characters cut …\] .* end\n", shown)
    assert row["answer"] == said


def test_a_huge_answer_keeps_both_ends(tmp_path):
    row, _ = row_for(tmp_path, chat("t", "Yes" + "😀\n" * 100_000 + "but no"))
    assert re.fullmatch("Yes.*characters cut.*but no", row["answer"])


def test_thousands_of_steps_keep_the_first_and_last(tmp_path):
    _, shown = row_for(tmp_path, chat("t", steps=[call("😀\n" * 200) for _ in range(3000)]))
    assert shown.startswith("[1] user: Refund A17.")
    assert "[… 2,702 steps cut …]" in shown
    assert shown.endswith("[3002] agent: Done.")
