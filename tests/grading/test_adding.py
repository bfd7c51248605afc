"""`grade --add`: a run that grows is the run that grading everything would have made."""

import json
from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import contents, run_command
from tests.support.reviewing import answers, human_verdicts, queued

RUBRIC = {"criteria": {"short": {"check": {"answer_contains": "ships"}}, "on-time": "Is the order on time?"}}


class Judge:
    name = "scripted"

    def __init__(self, down=False):
        self.asked, self.down = 0, down

    def complete(self, messages):
        self.asked += 1
        if self.down and "Order 3" in str(messages):
            return "Out to lunch."
        return "no" if "late" in str(messages) else "yes"


def orders(start, stop, file=None):
    rows = [
        {"id": f"t{n}", "task_id": f"task{n % 50}", "model": "gpt-4o", "input": "Where is it?"}
        | {"output": f"Order {n} {'ships' if n % 9 else 'is lost'}{'' if n % 4 else ' late'}.", "region": f"r{n % 3}"}
        for n in range(start, stop)
    ]
    if not file:
        return rows
    Path(file).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def grade(traces, out="run", **options):
    return jk.grade(traces, RUBRIC, **{"judge": Judge(), "out": out} | options)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("how", [{}, {"judge": None}, {"no_content": True}], ids=str)
def test_it_equals_grading_them_all_at_once(here, how, workers):
    grade(orders(0, 120, "a.jsonl"), add=True, **how)
    grown = grade(orders(100, 200, "b.jsonl"), add=True, workers=workers, **how)
    whole = grade(orders(0, 200), "whole", **how)
    for name in ("grades.jsonl", *["traces.jsonl"] * ("no_content" not in how)):
        assert (grown.path / name).read_text("utf-8") == (whole.path / name).read_text("utf-8")
    assert list(grown.traces(["t199"])) == list(whole.traces(["t199"]))
    ours, theirs = jk.summarize(grown), jk.summarize(whole)
    assert (ours.raw, ours.reliability, ours.criteria) == (theirs.raw, theirs.reliability, theirs.criteria)
    assert grown.manifest.sources == ["a.jsonl", "b.jsonl"]
    assert not (grown.path / "previous-run").exists()


def test_it_keeps_the_labels_and_the_corrected_rate_and_asks_only_about_the_new(here):
    run = grade(orders(0, 600))
    jk.import_labels(run, answers(queued(run), lambda row: "yes" if int(row.trace_id[1:]) % 4 else "no"))
    labels, before, judge = human_verdicts(run), jk.summarize(run).corrected, Judge()
    after = jk.summarize(grade(orders(590, 610), judge=judge, add=True)).corrected
    assert (human_verdicts(run), judge.asked) == (labels, 2 * 10)
    assert after.rate == pytest.approx(before.rate, abs=0.01)
    assert after.high - after.low < before.high - before.low + 10 / 610
    assert jk.summarize(grade(orders(0, 610)[::-1])).outcomes == jk.summarize(run).outcomes


def test_adding_again_finishes_what_the_judge_left_undone(here):
    grade(orders(0, 3))
    assert jk.summarize(grade(orders(3, 40), judge=Judge(down=True), add=True)).criteria["on-time"].error == 11
    run = grade(orders(3, 45), add=True)
    assert list(run.grades()) == list(grade(orders(0, 45), "whole").grades())
    assert [trace.run_id for trace in run.traces()] == [f"t{n}" for n in range(45)]


def test_unreadable_records_count_until_their_file_is_mended(here):
    grade(orders(0, 5))
    Path("b.jsonl").write_text(Path(orders(5, 9, "b.jsonl")).read_text() + '{"id": "t9", "inp\n')
    for file in ("b.jsonl", "b.jsonl", orders(20, 25, "c.jsonl")):
        assert jk.summarize(grade(file, add=True)).unreadable == 1
    assert jk.summarize(grade(orders(5, 10, "b.jsonl"), add=True)).unreadable == 0


@pytest.mark.parametrize(
    ("traces", "options", "message"),
    [
        ([*orders(10, 12), orders(3, 4)[0] | {"output": "Changed."}], {}, "already has another trace with the id 't3'"),
        (orders(10, 12), {"judge": None}, "and the judge scripted"),
        (orders(10, 12), {"checks_only": True, "judge": None}, "same rubric"),
        (orders(10, 12), {"sample": 0.5}, "another share"),
        (orders(10, 12), {"redact_personal": True}, "privacy settings"),
        (orders(10, 12), {"precision": 0.05}, "neither --precision"),
    ],
)
def test_what_would_not_fit_the_run_is_refused_and_changes_nothing(here, traces, options, message):
    grade(orders(0, 10))
    before = {name: data for name, data in contents("run").items() if "cache" not in name}
    with pytest.raises(jk.InputError, match=message):
        grade(traces, add=True, **options)
    assert {name: data for name, data in contents("run").items() if "cache" not in name} == before


def test_the_command_needs_to_be_told_the_run(here):
    assert "--out RUN" in run_command(f"grade {orders(0, 3, 'a.jsonl')} --add")
