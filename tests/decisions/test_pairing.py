"""A release needs the same tasks, as many trials, and a rubric that asks as much."""

import random

import pytest
from msgspec.structs import replace

import judgekit as jk
from judgekit.decisions.policy import Policy
from tests.support.made_traces import say, trace, user
from tests.support.stored_runs import check, save_grades, store_run

SOLVED = jk.Rubric(criteria=[{"id": "solved", "check": "recorded_success"}])


def graded(requests, *, trials=1, solved=lambda request: True, key=lambda request: None):
    """Ids are line numbers. A request may have a place for the trial's number."""
    traces = (
        trace(
            *(user(request.format(trial)), say("a")),
            run_id=f"{line}#{trial}",
            task={"id": str(line), "key": key(request)},
            outcome={"success": solved(request)},
        )
        for line, request in enumerate(requests)
        for trial in range(trials)
    )
    return jk.grade(traces, SOLVED)


def numbered(text):
    return [f"{text} {n}" for n in range(100)]


def why_not(decision):
    assert decision.decision == "not_enough_evidence"
    return " ".join(decision.overall.reasons)


def test_unrelated_tasks_do_not_pair_by_line_number():
    base, new = graded(numbered("hard")), graded(numbered("easy"))
    assert "differs under 100 ids" in why_not(jk.gate(new, base))
    with pytest.raises(jk.InputError, match="task_key"):
        jk.compare(base, new)


def test_a_few_swapped_tasks_are_missing_tasks():
    base, new = graded(numbered("hard")), graded([*numbered("hard")[:97], "x", "y", "z"])
    assert "differs under 3 ids (97, 98, 99)" in why_not(jk.gate(new, base))
    assert jk.compare(base, new).tasks == 97


def test_a_shuffled_file_pairs_by_request():
    requests = numbered("q")
    base = graded(requests, solved=lambda request: request.endswith(tuple("01234")))
    random.Random(0).shuffle(requests)
    new = graded(["an extra", *requests], solved=lambda request: request.endswith(tuple("012345")))
    found = jk.compare(base, new)
    assert (found.tasks, found.newly_failing, found.only_in_base, found.only_in_new) == (100, [], [], ["0"])
    assert found.newly_fixed == [str(n) for n in range(5, 100, 10)]


def test_a_request_that_is_worded_anew_pairs_by_id_or_key():
    base, new = (graded(numbered(words), trials=2) for words in ("hi {}", "hello {}"))
    assert jk.gate(new, base).decision == "release"
    base, new = (graded(numbered(words), key=lambda request: request.split()[1]) for words in ("hi", "hello"))
    assert jk.gate(new, base).decision == "release"


@pytest.mark.parametrize(
    ("made", "pairs"),
    [
        (lambda text: {"steps": [user("Hi!"), say("Hello"), user(text)]}, False),
        (lambda text: {"task": {"input": "Summarise this.", "context": text}}, False),
        (lambda text: {"task": {"input": text[-2:], "expected_tool_calls": [{"name": text}]}}, False),
        (lambda text: {"task": {"input": text[-2:], "context": f"retrieved {text}"}}, True),
    ],
)
def test_what_makes_a_task(made, pairs):
    def run(words):
        given = ({"steps": []} | made(text) | {"run_id": str(n)} for n, text in enumerate(numbered(words)))
        return jk.grade((trace(outcome={"success": True}, **fields) for fields in given), SOLVED)

    assert (jk.gate(run("new"), run("old")).decision == "release") == pairs


def test_line_numbers_of_a_run_without_keys_are_checked_against_its_traces(tmp_path):
    def run(words):
        traces = (
            trace(user(text), run_id=f"t:{n}", outcome={"success": True}) for n, text in enumerate(numbered(words))
        )
        return jk.grade(traces, SOLVED)

    base = run("old")
    save_grades(base, [replace(grade, task_key=None) for grade in base.grades()])
    assert [jk.gate(run(words), base).decision for words in ("old", "new")] == ["release", "not_enough_evidence"]


def test_missing_trials_are_not_enough_evidence():
    base, new = (graded(numbered("q"), trials=trials) for trials in (4, 1))
    assert "lacks 300 of the baseline's 400 trials" in why_not(jk.gate(new, base))
    assert jk.gate(new, base, Policy(allow_missing_tasks=True)).decision == "release"
    assert jk.gate(base, new).decision == "release"


@pytest.mark.parametrize(
    ("change", "marks", "reason"),
    [
        ({"harm": check(dimension="safety")}, {}, "harm is no longer critical"),
        ({}, {"outcome": 0.25}, "the mark of outcome fell from 0.5 to 0.25"),
        ({"tidy": check(weight=0.1)}, {}, "the weight of tidy changed"),
        ({"tidy": check(dimension="extra")}, {"extra": 0}, "tidy moved to extra"),
        ({"rare": None}, {}, "rare was removed"),
        ({"rare": check(critical=True, scope="narrower")}, {}, "rare was changed"),
        ({"tidy": check(critical=True)}, {"outcome": 1}, None),
    ],
)
def test_a_more_lenient_rubric_is_not_enough_evidence(tmp_path, change, marks, reason):
    def stored(name, criteria, marks):
        criteria = {name: about for name, about in criteria.items() if about}
        rows = [{name: "na" if name == "rare" else "pass" for name in criteria}] * 100
        return store_run(tmp_path / name, criteria, rows, marks={"outcome": 0.5} | marks)

    criteria = {"solved": check(), "tidy": check(), "rare": check(critical=True)}
    criteria["harm"] = check(dimension="safety", critical=True)
    decision = jk.gate(stored("new", criteria | change, marks), stored("base", criteria, {}))
    assert reason in why_not(decision) if reason else decision.decision == "release"
