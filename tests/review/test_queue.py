from collections import Counter

import pytest

from judgekit.records.label import Label
from judgekit.records.verdict import Verdict
from judgekit.runs.queue import Design, Draw, Pool
from tests.support.reviewing import draw
from tests.support.stored_runs import check, question, store_run

CRITERIA = {"rule": check(), "honest": question(), "harmless": question(critical=True)}


@pytest.fixture
def run(tmp_path):
    honest = ["unsure"] * 20 + ["error"] * 10
    honest += [Verdict("pass", "judge", doubts=("invented_quote",))] * 5
    honest += [Verdict("fail", "judge", doubts=("low_confidence",))] * 65 + ["pass"] * 900
    rows = ({"rule": "pass", "honest": said, "harmless": "pass"} for said in honest)
    return store_run(tmp_path, CRITERIA, rows)


def design(run):
    with run.snapshot() as state:
        return state.queue


def answers(rows):
    return [Label(row.id, row.criterion, "pass", origin="queue") for row in rows]


def test_everything_worth_a_look_is_drawn_without_a_budget(run):
    queue = draw(run, [], None)
    drawn = Counter(row.why for row in queue.rows)
    assert drawn == {"undecided": 30, "invented quote": 5, "doubtful": 65, "critical": 1000, "audit": 60}
    assert queue.remaining == 0
    assert Counter(row.why for row in draw(run, [], None, audit=0.2).rows)["audit"] == 180


def test_a_budget_reaches_every_group_and_counts_the_rest(run):
    queue = draw(run, [])
    drawn = Counter(row.why for row in queue.rows)
    assert (len(queue.rows), queue.remaining) == (200, 945)
    assert (drawn["undecided"], drawn["invented quote"]) == (30, 5)
    assert min(drawn["audit"], drawn["critical"], drawn["doubtful"]) >= 20
    assert {row.why for row in queue.rows[:100]} == set(drawn)


def test_a_queue_is_stable_grows_by_adding_and_keeps_its_unanswered_rows(run):
    first = draw(run, []).rows
    assert draw(run, []).rows == first
    assert set(first) < set(draw(run, [], 400).rows)
    after = set(draw(run, answers(first[:100])).rows)
    assert set(first[100:]) < after
    assert after.isdisjoint(first[:100])
    assert [len(draws) for draws in design(run).draws.values()] == [1, 1]


def test_a_small_run_has_a_floor_and_an_answered_queue_ends(tmp_path):
    run = store_run(tmp_path, CRITERIA, [{"rule": "fail", "honest": "pass"}] * 40)
    rows = draw(run, []).rows
    assert [row.criterion for row in rows] == ["honest"] * 10
    assert draw(run, answers(rows)).rows == []


def test_only_spare_budget_widens_the_audit(tmp_path):
    run = store_run(tmp_path, CRITERIA, [{"honest": "unsure"}] * 100 + [{"honest": "pass"}] * 500)
    for budget, audited in (125, 25), (140, 40), (200, 60):
        queue = draw(run, [], budget)
        assert (Counter(row.why for row in queue.rows), queue.remaining) == ({"undecided": 100, "audit": audited}, 0)
    assert draw(run, answers(queue.rows)).rows == []


def test_more_doubt_than_budget_does_not_starve_the_audit(tmp_path):
    run = store_run(tmp_path, CRITERIA, [{"honest": "unsure"}] * 300 + [{"honest": "pass"}] * 300)
    assert Counter(row.why for row in draw(run, []).rows) == {"undecided": 160, "audit": 40}


def test_a_tie_is_asked_again_but_an_abstention_is_not(tmp_path):
    run = store_run(tmp_path, CRITERIA, [{"honest": "pass"}] * 40)
    tie, abstained, *settled = draw(run, []).rows
    labels = [*answers([tie, *settled]), Label(tie.id, "honest", "fail", "bo"), Label(abstained.id, "honest", "unsure")]
    assert draw(run, labels).rows == [tie]


def test_an_export_that_was_out_while_the_queue_shrank_keeps_its_chances(run):
    wide = draw(run, [], None).rows
    draw(run, [], 10)
    answered = {row.id for row in wide if row.criterion == "honest"}
    groups = {f"t{n}": "open" if n < 100 else "audit" for n in range(1000)}
    weights = design(run).stands_for("honest", answered, groups, set())
    assert Counter(round(weight, 9) for weight in weights.values()) == {0: 100, 14: 60}


def test_labels_keep_their_chances_when_a_new_judge_regroups_them():
    ids = [f"t{n}" for n in range(110)]
    before = Draw("old judge", {"doubtful": Pool(10, ids[:5]), "audit": Pool(100, ids[10:15])})
    after = Draw("new judge", {"audit": Pool(110, ids[50:60], earlier=ids[:5] + ids[10:15])})
    weights = Design(draws={"c": [before, after]}).stands_for("c", before.asked, dict.fromkeys(ids, "audit"), set())
    assert (weights["t0"], weights["t10"]) == pytest.approx((1, 19))
