import json

import pytest
from msgspec.structs import replace
from scipy.stats import ttest_rel

from judgekit.decisions.compare import compare
from judgekit.errors import InputError
from judgekit.model.grade import CriterionInfo, Facts
from judgekit.model.verdict import Verdict
from tests.support.known_agents import assess, judged, labelled, outcomes
from tests.support.stored_runs import check, question, store_run

SOLVED = {"solved": check()}
HONEST = {"honest": question()}


@pytest.fixture
def runs(tmp_path):
    def store(base, new, criteria=SOLVED, new_criteria=None):
        return store_run(tmp_path / "base", criteria, base), store_run(tmp_path / "new", new_criteria or criteria, new)

    return store


def test_a_drop_is_worse_and_its_mirror_is_better(runs):
    base, new = runs(outcomes(40, 50), outcomes(28, 50))
    drop, gain = compare(base, new), compare(new, base)
    assert (drop.verdict, gain.verdict, drop.basis) == ("worse", "better", "raw")
    assert (drop.base, drop.new, drop.difference.rate) == pytest.approx((0.8, 0.56, -0.24))
    assert drop.difference.low == pytest.approx(-gain.difference.high)
    assert drop.newly_failing == gain.newly_fixed == [f"t{number}" for number in range(28, 40)]
    assert drop.more_tasks is None


def test_identical_small_runs_are_no_proof_of_equivalence(runs):
    result = compare(*runs(outcomes(10, 10), outcomes(10, 10)))
    assert result.verdict == "inconclusive"
    assert result.difference.low < -0.25
    assert result.more_tasks.to_confirm is None
    assert result.more_tasks.to_rule_out_drop > 60


def test_many_trials_of_two_tasks_are_two_tasks(runs):
    def trials(status):
        return [{"solved": status, "task_id": f"task{number % 2}"} for number in range(200)]

    result = compare(*runs(trials("pass"), trials("fail")))
    assert (result.tasks, result.verdict) == (2, "inconclusive")


def test_unmatched_tasks_are_listed_and_left_out(runs):
    result = compare(*runs(outcomes(20, 22), [*outcomes(20, 20), {"solved": "fail", "task_id": "extra"}]))
    assert (result.only_in_base, result.only_in_new) == (["t20", "t21"], ["extra"])
    assert (result.tasks, result.difference.rate) == (20, 0)


def test_failures_that_became_open_are_not_an_improvement(runs):
    hidden = [{"solved": "pass" if number < 100 else "unsure"} for number in range(200)]
    result = compare(*runs(outcomes(100, 200), hidden))
    assert result.verdict == "inconclusive"
    assert result.difference.low < 0 < 0.5 < result.difference.high
    assert result.newly_fixed == []
    assert result.open == 100


def test_nothing_decided_has_no_difference(runs):
    result = compare(*runs([{"solved": "error"}] * 5, outcomes(5, 5)))
    assert (result.difference, result.verdict) == (None, "inconclusive")


def test_traces_outside_the_sample_count_for_checks_only(runs):
    def rows(sample_only):
        skipped = Verdict("skipped", "judge", skipped_for="not_sampled")
        sample = [{"solved": "pass", "honest": "pass"}] * 20
        return sample + [{"solved": "pass" if sample_only else "fail", "honest": skipped, "sampled": False}] * 80

    result = compare(*runs(rows(True), rows(False), SOLVED | HONEST))
    assert (result.tasks, result.base, result.new) == (20, 1, 1)
    assert (result.criteria["solved"].tasks, result.criteria["solved"].verdict) == (100, "worse")
    assert result.criteria["honest"].difference.low > -0.25


def test_criteria_allow_for_multiple_comparisons(runs):
    others = {f"other{number}": check() for number in range(15)}
    passing = dict.fromkeys(others, "pass")
    result = compare(*runs(outcomes(50, 50, **passing), outcomes(44, 50, **passing), SOLVED | others))
    assert (result.verdict, result.criteria["solved"].verdict) == ("worse", "inconclusive")


@pytest.mark.parametrize(
    ("change", "judge", "reason"),
    [
        ({"fingerprint": "other"}, "claude", "the question changed"),
        ({"pass_if": "no"}, "claude", "the question changed"),
        ({"judged_by": "other"}, "claude", "the judge, its prompt, guidance or examples changed"),
        ({}, "gpt", "judged by claude, then by gpt"),
    ],
)
def test_another_question_or_judge_is_not_compared(runs, change, judge, reason):
    base = outcomes(50, 50, honest=judged("fail"))
    new = outcomes(50, 50, honest=judged("pass", judge))
    result = compare(*runs(base, new, SOLVED | HONEST, SOLVED | {"honest": replace(question(), **change)}))
    assert result.not_compared == {"honest": reason}
    assert (list(result.criteria), result.verdict, result.difference.rate) == (["solved"], "inconclusive", 0)


def test_adding_a_scenario_leaves_the_others_comparable(runs):
    def suite(*versions):
        by_task = tuple((f"t{number}", version) for number, version in enumerate(versions))
        return SOLVED | {"calls": replace(check(by_task=by_task), fingerprint="".join(versions))}

    two, three = outcomes(2, 2, calls="pass"), outcomes(3, 3, calls="pass")
    assert compare(*runs(two, three, suite("a", "b"), suite("a", "b", "c"))).not_compared == {}
    assert list(compare(*runs(two, three, suite("a", "b"), suite("a", "x", "c"))).not_compared) == ["calls"]


def test_looser_marks_are_not_an_improvement(tmp_path):
    criteria, rows = SOLVED | {"tidy": check()}, outcomes(50, 50, tidy="fail")
    base = store_run(tmp_path / "base", criteria, rows)
    result = compare(base, store_run(tmp_path / "new", criteria, rows, marks={"outcome": 0.5}))
    assert result.difference.rate == 0
    assert "scored by the new ones" in result.warnings[1]
    assert "more lenient" in result.warnings[0]


@pytest.mark.parametrize(
    ("new", "criteria", "message"),
    [
        ([{"solved": "pass", "task_id": "elsewhere"}], SOLVED, "no task in common"),
        ([{"other": "pass"}], {"other": check()}, "measure nothing alike"),
        ([], SOLVED, "holds no grades"),
        ([{"solved": "pass"}], {"solved": CriterionInfo("pair", "Which?", "f")}, "preferences"),
    ],
)
def test_runs_that_cannot_be_compared_are_bad_input(runs, new, criteria, message):
    with pytest.raises(InputError, match=message):
        compare(*runs(outcomes(3, 3), new, SOLVED, criteria))


def test_labels_reveal_a_drop_that_the_judge_missed(runs):
    base, new = runs(outcomes(450, 500, "honest"), outcomes(450, 500, "honest"), HONEST)
    raw = compare(base, new).difference
    result = compare(assess(base, (0.88, 0.85, 0.91)), assess(new, (0.7, 0.66, 0.74)))
    assert (result.basis, result.verdict, result.criteria["honest"].basis) == ("corrected", "worse", "corrected")
    assert (result.base, result.new, result.difference.rate) == pytest.approx((0.88, 0.7, -0.18))
    assert result.raw.difference == raw
    assert result.difference.high - result.difference.rate > max(0.05, raw.high)


def test_reviewing_one_run_only_is_not_a_change_in_the_agent(runs):
    reviewed = [{"honest": labelled("pass", "fail" if number < 40 else "pass")} for number in range(200)]
    base, new = runs([{"honest": judged("pass")}] * 200, reviewed, HONEST)
    result = compare(base, assess(new, (0.8, 0.8, 0.8)))
    assert (result.basis, result.verdict, result.difference.rate) == ("mixed", "inconclusive", 0)
    assert result.difference.low < -0.2


@pytest.mark.parametrize("reviewed", [0, 1], ids=["base", "new"])
def test_a_few_labels_on_one_run_do_not_hide_a_drop(runs, reviewed):
    pair = runs(outcomes(450, 500, "honest"), outcomes(400, 500, "honest"), HONEST)
    raw = compare(*pair).difference
    assess(pair[reviewed], (0.85, 0.65, 1))
    result = compare(*pair)
    assert (result.verdict, result.difference.high) == ("worse", raw.high)
    assert (result.difference == raw) == (reviewed == 0)
    assert str(pair[1 - reviewed].path) in result.warnings[0]


def test_a_criterion_that_applies_to_other_traces_is_not_compared(runs):
    rows = outcomes(5, 9, safe="pass")
    result = compare(*runs(rows, rows, SOLVED | {"safe": check()}, SOLVED | {"safe": check(scope="narrower")}))
    assert list(result.not_compared) == ["safe"]
    assert "`when`, `tasks`" in result.not_compared["safe"]


def test_shifts_match_a_paired_t_test(runs):
    before, after = [1, 2, 3, 4, 9], [2, 2, 5, 7, 12]
    base, new = ([{"solved": "pass", "facts": Facts(cost_usd=cost)} for cost in costs] for costs in (before, after))
    shifts = compare(*runs([*base, {"solved": "pass"}], [*new, new[0]])).shifts
    assert list(shifts) == ["cost_usd"]
    cost = shifts["cost_usd"]
    assert (cost.tasks, cost.base, cost.new) == (5, 3.8, 5.6)
    assert (cost.low, cost.high) == pytest.approx(tuple(ttest_rel(after, before).confidence_interval()))


def test_changing_two_things_at_once_is_warned_of(runs):
    base = outcomes(5, 5, facts=Facts(model="a", config={"tools": ["x"], "harness_version": "1"}))
    one = compare(*runs(base, outcomes(5, 5, facts=Facts(model="b", config={"tools": ["x"], "harness_version": "1"}))))
    assert (list(one.configuration), one.warnings) == (["model"], [])
    two = compare(*runs(base, outcomes(5, 5, facts=Facts(model="b", config={"harness_version": "1"}))))
    assert (two.configuration["tools"].base, two.configuration["tools"].new) == (['["x"]'], [])
    assert "2 parts of the configuration changed" in two.warnings[0]


def test_the_command_exits_0_whatever_the_verdict(runs, cli):
    base, new = runs(outcomes(40, 50), [{**row, "facts": Facts(model="[red]\x1b[2J")} for row in outcomes(20, 50)])
    printed, as_json = cli("compare", base.path, new.path), cli("compare", base.path, new.path, "--json")
    assert printed.returncode == as_json.returncode == 0
    assert printed.stdout.startswith("Worse: -40.0 points")
    assert "[red]" in printed.stdout
    assert "\x1b" not in printed.stdout
    result = json.loads(as_json.stdout)
    assert (result["verdict"], list(result["difference"])) == ("worse", ["rate", "low", "high"])
