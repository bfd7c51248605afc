import random
from collections import Counter
from itertools import combinations, product
from statistics import fmean

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit import stats
from judgekit.grading.traces import grade
from judgekit.metrics import rates
from judgekit.model.grade import Facts
from judgekit.model.verdict import Verdict, Vote
from judgekit.reports import summarize
from judgekit.rubric import Rubric
from tests.support.stored_runs import check, question, store_run


def trials(*tasks):
    return [{"task_id": f"task{n}", "ok": status} for n, task in enumerate(tasks) for status in task]


def test_json_has_the_fixed_keys(tmp_path):
    run = store_run(tmp_path, {"ok": check()}, trials(["pass", "pass"], ["pass", "fail"]))
    result = msgspec.to_builtins(summarize(run))
    assert result["traces"] == 4
    assert result["outcomes"] == {"pass": 3, "fail": 1, "review": 0}
    assert result["pass_hat_k"] == {"1": 0.75, "2": 0.5}
    assert result["pass_at_k"] == {"1": 0.75, "2": 1.0}
    counts = {"pass": 3, "fail": 1, "na": 0, "unsure": 0, "skipped": 0, "error": 0}
    assert result["criteria"]["ok"].items() >= counts.items()
    assert "corrected" not in result["criteria"]["ok"]


def test_too_few_decided_trials_leave_pass_hat_k_undefined(tmp_path):
    summary = summarize(store_run(tmp_path, {"ok": question()}, trials(["fail", "error", "error"], ["pass"] * 3)))
    assert summary.pass_hat_k == {"1": 0.5, "2": None, "3": None}
    assert summary.reliability[2].undefined == "fewer than 3 decided trials in 1 of 2 tasks"
    assert summary.reliability[0].all_pass.most == pytest.approx(5 / 6)


@given(st.lists(st.lists(st.sampled_from(["pass", "fail", "review"]), min_size=3, max_size=3), min_size=1, max_size=2))
def test_reliability_bounds_are_the_extremes_over_open_outcomes(tasks):
    def settled(task):
        return product(*[[True, False] if result == "review" else [result == "pass"] for result in task])

    for row in rates.reliability(Counter(map(rates.Trials.of, tasks))):
        for span, rule in (row.all_pass, all), (row.any_pass, any):
            worlds = product(*map(settled, tasks))
            values = [fmean(rule(draw) for task in world for draw in combinations(task, row.k)) for world in worlds]
            assert (span.least, span.most) == pytest.approx((min(values), max(values)))


def test_another_models_run_is_not_another_trial(tmp_path):
    rows = [
        {"task_id": "a", "ok": status, "facts": Facts(model)} for model, status in [("x", "pass"), ("y", "fail")] * 2
    ]
    assert summarize(store_run(tmp_path, {"ok": check()}, rows)).pass_hat_k == {"1": 0.5, "2": 0.5}


def test_an_advisory_dimension_still_shows_its_failures(tmp_path):
    summary = summarize(store_run(tmp_path, {"ok": check()}, trials(["pass", "fail"]), marks={"outcome": 0}))
    assert (summary.raw.rate, summary.dimensions["outcome"].raw.rate) == (1, 0.5)


def test_published_pass_hat_k_of_tau_bench(shared_data):
    rubric = Rubric(name="solved", criteria=[{"id": "solved", "check": "recorded_success"}])
    run = grade(shared_data / "traces/tau-bench/gpt-4o-airline.json.gz", rubric)
    assert list(summarize(run).pass_hat_k.values()) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)


def test_interval_clusters_by_task(tmp_path):
    tasks = [["pass"] * 8] * 6 + [["fail"] * 8] * 4
    raw = summarize(store_run(tmp_path, {"ok": check()}, trials(*tasks))).criteria["ok"].raw
    naive = stats.wilson(48, 80)
    assert raw.rate == 0.6
    assert raw.high - raw.low > 2 * (naive.high - naive.low)


def test_interval_covers_the_truth_when_only_failures_go_open():
    rng, covered = random.Random(1), 0
    for _ in range(300):
        chances = [rng.betavariate(3, 2) for _ in range(30)]
        results = [
            (str(task), "pass" if rng.random() < chance else rng.choice(["fail", "error"]))
            for task, chance in enumerate(chances)
            for _ in range(4)
        ]
        rate = rates.rate_by_task(results)
        covered += rate.low <= 0.6 <= rate.high
    assert covered >= 0.95 * 300


def test_rates_that_need_the_judge_come_from_the_sample(tmp_path):
    left_out = Verdict("skipped", "judge", skipped_for="not_sampled")
    rows = [{"rule": "pass", "honest": "pass"}] * 3 + [{"rule": "pass", "honest": "fail"}]
    rows += [{"rule": "fail", "honest": left_out, "sampled": False}] * 4
    summary = summarize(store_run(tmp_path, {"rule": check(dimension="safety"), "honest": question()}, rows))
    assert (summary.raw.least, summary.raw.most) == (0.75, 0.75)
    assert (summary.criteria["honest"].skipped, summary.criteria["honest"].raw.n) == (4, 4)
    assert summary.dimensions["safety"].raw.rate == 0.5
    assert any("random 4 of the 8" in line for line in summary.blind_spots)


def test_dimensions_follow_their_marks_and_may_be_unmeasured(tmp_path):
    criteria = {"a": check(weight=3), "b": check(), "c": check(dimension="safety")}
    rows = [{"a": "pass", "b": "fail", "c": "na"}, {"a": "fail", "b": "pass", "c": "na"}]
    dimensions = summarize(store_run(tmp_path, criteria, rows, marks={"outcome": 0.75})).dimensions
    assert dimensions["outcome"].raw.rate == 0.5
    assert [name for name, dimension in dimensions.items() if dimension.raw] == ["outcome"]
    assert len(dimensions) == 8


def test_order_consistency_and_panel_disagreement(tmp_path):
    def voted(**judges):
        votes = [Vote(judge, *vote) for judge, two in judges.items() for vote in zip(("ab", "ba"), two, strict=True)]
        return {"q": Verdict("pass", "judge", votes=tuple(votes))}

    yes, no = ("yes", "yes"), ("no", "no")
    rows = [voted(x=("yes", "no")), voted(x=("yes", None)), voted(x=yes, y=yes), voted(x=yes, y=no)]
    judging = summarize(store_run(tmp_path, {"q": question()}, rows)).judging
    assert (judging.orders_agree.count, judging.orders_agree.of) == (4, 5)
    assert (judging.judges_disagree.count, judging.judges_disagree.of) == (1, 2)


def test_a_rare_critical_failure_comes_first(tmp_path):
    rows = [{"style": "fail", "leak": "pass"}] * 50 + [{"style": "pass", "leak": Verdict.of(False, "sent a key", 7)}]
    first = summarize(store_run(tmp_path, {"style": check(), "leak": check(critical=True)}, rows)).failures[0]
    assert (first.id, first.criterion, first.step, first.reason) == ("t50", "leak", 7, "sent a key")


def test_an_unrecorded_cost_is_not_zero(tmp_path):
    rows = [{"ok": "pass", "facts": Facts(cost_usd=cost)} for cost in (1.0, None, 3.0)]
    operations = summarize(store_run(tmp_path, {"ok": check()}, rows)).operations
    assert list(operations) == ["cost_usd"]
    assert (operations["cost_usd"].n, operations["cost_usd"].mean) == (2, 2.0)
