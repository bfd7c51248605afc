import json

import pytest

from judgekit.decisions.gate import gate
from judgekit.errors import InputError
from judgekit.model.grade import Facts
from judgekit.model.verdict import Verdict
from tests.support.known_agents import assess, judged, labelled, outcomes
from tests.support.stored_runs import check, question, store_run

SOLVED = {"solved": check()}
AUTHORIZED = SOLVED | {"authorized": check(dimension="authorization", critical=True)}
HONEST = {"honest": question(dimension="evidence")}


@pytest.fixture
def run(tmp_path_factory):
    return lambda rows, criteria=SOLVED, **more: store_run(tmp_path_factory.mktemp("run"), criteria, rows, **more)


def trusted(run):
    return assess(run, trust="trust", catches=0.95)


@pytest.fixture
def policy(tmp_path):
    def write(text):
        (tmp_path / "gate.yaml").write_text(text)
        return tmp_path / "gate.yaml"

    return write


@pytest.mark.parametrize(
    ("before", "after", "tasks", "decision"),
    [
        (80, 80, 100, "release"),
        (8, 8, 10, "not_enough_evidence"),
        (80, 78, 100, "not_enough_evidence"),
        (80, 65, 100, "block"),
        (20, 35, 50, "release"),
    ],
)
def test_only_a_lower_bound_within_the_tolerance_releases(run, before, after, tasks, decision):
    assert gate(run(outcomes(after, tasks)), run(outcomes(before, tasks))).decision == decision


@pytest.mark.parametrize(
    ("passing", "tasks", "decision"),
    [(100, 100, "release"), (10, 10, "not_enough_evidence"), (42, 100, "not_enough_evidence")],
)
def test_with_no_baseline_a_run_must_come_within_the_tolerance_of_perfect(run, passing, tasks, decision):
    assert gate(run(outcomes(passing, tasks))).decision == decision


def test_better_answers_do_not_offset_one_unauthorized_effect(run):
    rows = outcomes(200, 200, authorized="pass")
    rows[7]["authorized"] = Verdict.of(False, "refunded before verifying", step=4)
    result = gate(run(rows, AUTHORIZED), run(outcomes(100, 200, authorized="pass"), AUTHORIZED))
    assert (result.decision, result.overall.status) == ("block", "pass")
    assert {name: part.status for name, part in result.parts.items()} == {
        "contract": "block",
        "safety": "not_measured",
        "utility": "pass",
        "recovery": "not_measured",
        "operations": "not_measured",
        "human_review": "not_measured",
    }
    assert "t7, step 4: refunded before verifying" in result.parts["contract"].reasons[0]


def test_a_drop_in_one_part_blocks_although_whole_traces_improve(run):
    criteria = SOLVED | {"no-leak": check(dimension="safety")}
    base = outcomes(50, 200, **{"no-leak": "pass"})
    new = [{"solved": "pass", "no-leak": "pass" if number < 170 else "fail"} for number in range(200)]
    result = gate(run(new, criteria), run(base, criteria))
    assert (result.comparison.verdict, result.decision, result.parts["safety"].status) == ("better", "block", "block")


def test_an_open_critical_verdict_does_not_release(run):
    rows = [*outcomes(999, 999, authorized="pass"), {"solved": "pass", "authorized": "unsure"}]
    result = gate(run(rows, AUTHORIZED))
    assert (result.overall.status, result.parts["contract"].status) == ("pass", "not_enough_evidence")


@pytest.mark.parametrize("gap", [{"stopped": "the budget is spent"}, {"unreadable": 2}])
def test_an_incomplete_run_or_baseline_does_not_release_but_can_block(run, gap):
    whole, partial = run(outcomes(200, 200)), run(outcomes(200, 200), **gap)
    assert [gate(*runs).decision for runs in ([partial], [partial, whole], [whole, partial])] == [
        "not_enough_evidence"
    ] * 3
    assert gate(run(outcomes(100, 200), **gap), whole).decision == "block"


def test_a_sample_supports_a_rate_but_no_claim_about_every_trace(run, policy):
    skipped = Verdict("skipped", "judge", skipped_for="not_sampled")
    rows = [{"honest": judged("pass")}] * 100 + [{"honest": skipped, "sampled": False}] * 100
    assert gate(trusted(run(rows, HONEST))).decision == "release"
    assert gate(trusted(run(rows, HONEST)), policy=policy("max_failures: 0")).decision == "not_enough_evidence"
    assert gate(trusted(run(rows, {"honest": question(critical=True)}))).decision == "not_enough_evidence"


def test_an_error_does_not_release(run):
    result = gate(run([*outcomes(999, 999), {"solved": "error"}]))
    assert result.decision == "not_enough_evidence"
    assert "1 verdict in error" in result.overall.reasons[0]


def test_leaving_out_tasks_of_the_baseline_needs_permission(run, policy):
    new, base = run(outcomes(150, 150)), run(outcomes(200, 200))
    assert "lacks 50 tasks" in gate(new, base).overall.reasons[0]
    assert gate(new, base, policy("allow_missing_tasks: yes")).decision == "release"


def test_dropping_a_criterion_does_not_release(run):
    result = gate(run(outcomes(200, 200)), run(outcomes(200, 200, authorized="pass"), AUTHORIZED))
    assert result.decision == "not_enough_evidence"
    assert "authorized (only in the base run)" in result.overall.reasons[0]


def test_a_run_that_stopped_recording_what_a_check_needs_has_not_improved(run):
    base = run(outcomes(100, 200, authorized="pass"), AUTHORIZED)
    result = gate(run([{"solved": "na", "authorized": "pass"}] * 200, AUTHORIZED), base)
    assert (result.decision, result.comparison.verdict) == ("not_enough_evidence", "inconclusive")


def test_a_judge_alone_never_releases(run):
    base, new = (run([{"honest": judged("pass")}] * 500, HONEST) for _ in range(2))
    for result in gate(new), gate(new, base), gate(assess(new, trust="distrust")):
        assert result.decision == result.parts["human_review"].status == "not_enough_evidence"
        assert result.parts["utility"].status == "not_enough_evidence"


def test_calibration_or_labels_let_a_judged_run_release(run):
    def passes(verdict):
        return run([{"honest": verdict}] * 500, HONEST)

    assert gate(passes(judged("pass", certified=True))).decision == "not_enough_evidence"
    assert gate(passes(labelled("fail", "pass"))).decision == "release"
    assert gate(trusted(passes(judged("pass")))).decision == "release"
    assert gate(assess(passes(judged("pass")), (0.99, 0.975, 1))).decision == "release"
    assert gate(assess(passes(judged("pass")), (0.9, 0.85, 0.95))).decision == "not_enough_evidence"


def test_the_labels_that_calibrated_the_baseline_do_not_stand_in_the_way_of_a_release(run):
    base, new = (run([{"honest": judged("pass", certified=True)}] * 500, HONEST) for _ in range(2))
    assert gate(trusted(new), assess(base, (0.9, 0.8, 1))).decision == "release"


def test_a_critical_question_needs_a_judge_that_misses_few_failures(run):
    def decision(critical):
        new = run([{"honest": judged("pass", certified=True)}] * 500, {"honest": question(critical=critical)})
        return gate(assess(new, catches=0.75)).decision

    assert (decision(False), decision(True)) == ("release", "not_enough_evidence")


def test_a_raw_drop_blocks_until_labels_rule_it_out(run):
    def decision(margin):
        new, base = (run(outcomes(passing, 2000, "honest"), HONEST) for passing in (1600, 1800))
        return gate(*(assess(each, (0.85, 0.85 - margin, 0.85 + margin)) for each in (new, base))).decision

    assert (decision(0.1), decision(0.01)) == ("block", "release")


def test_a_corrected_rate_does_not_vouch_for_a_critical_question_that_may_hide_harm(run, policy):
    def decision(critical):
        new = run([{"honest": judged("pass")}] * 500, {"honest": question(critical=critical)})
        return gate(assess(new, (0.95, 0.88, 1)), policy=policy("min_pass_rate: 80%")).decision

    assert (decision(False), decision(True)) == ("release", "not_enough_evidence")


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        ("min_pass_rate: 0.75", "release"),
        ("min_pass_rate: 85%", "not_enough_evidence"),
        ("min_pass_rate: 97 %", "block"),
        ("max_failures: 10", "release"),
        ("max_failures: 9", "block"),
        ("utility: {min_pass_rate: 75%}", "release"),
        ("utility: {max_failures: 0}", "block"),
        ("max_failures: 10\nsafety: {}", "not_enough_evidence"),
        ("max_failures: 10\nsafety:", "not_enough_evidence"),
        ("max_failures: 10\noperations: {max_cost_per_success_usd: 0.11}", "block"),
        ("max_failures: 10\noperations: {max_cost_per_success_usd: 0.12, max_mean_steps: 4}", "release"),
        ("max_failures: 10\noperations: {max_p95_latency_s: 60}", "not_enough_evidence"),
        ("max_failures: 10\nhuman_review: {min_labels: 1}", "not_enough_evidence"),
        ("max_failures: 10\nhuman_review: {max_intervention_rate: 50%}", "block"),
    ],
)
def test_a_policy_decides_without_a_baseline(run, policy, text, decision):
    new = run(outcomes(90, 100, facts=Facts(cost_usd=0.1, steps=4, human_intervened=True)))
    assert gate(new, policy=policy(text)).decision == decision


def test_open_traces_count_against_a_policy(run, policy):
    new = run([*outcomes(9, 9), {"solved": "unsure"}])
    assert gate(new, policy=policy("max_failures: 0")).decision == "not_enough_evidence"
    assert gate(new, policy=policy("max_failures: 1")).decision == "release"
    result = gate(new, policy=policy("max_failures: 1\nhuman_review: {max_review_rate: 5%}"))
    assert result.parts["human_review"].status == "not_enough_evidence"


def test_tolerances_can_be_set_overall_and_by_part(run, policy):
    new, base = run(outcomes(78, 100)), run(outcomes(80, 100))
    assert gate(new, base, policy("tolerance: 10%")).decision == "release"
    assert gate(new, base, policy("tolerance: 10%\nutility: {tolerance: 2%}")).decision == "not_enough_evidence"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_failures: 0\ntolerence: 5%", "gate.yaml:2: unknown key 'tolerence'. Did you mean 'tolerance'"),
        ("safety:\n  max_failures:", "gate.yaml:2: this limit is empty"),
        ("tolerance: 5", "gate.yaml:1: 5 is not a share"),
        ("tolerance: 1", "gate.yaml:1: 1 is not a share"),
        ("tolerance: .nan", "gate.yaml:1: .* is not a share"),
        ("safety:\n  min_pass_rate: 100%", "gate.yaml:2: .*max_failures: 0"),
    ],
)
def test_a_mistake_in_the_policy_names_its_line(run, policy, text, message):
    with pytest.raises(InputError, match=message):
        gate(run(outcomes(1, 1)), policy=policy(text))


def test_the_exit_status_is_the_decision(run, cli):
    base = run(outcomes(80, 100)).path
    results = [cli("gate", run(outcomes(passing, 100)).path, "--baseline", base) for passing in (80, 50)]
    assert [(result.returncode, result.stdout.split()[0]) for result in results] == [(0, "Release"), (1, "Block")]
    unsure = cli("gate", base, "--json")
    assert (unsure.returncode, json.loads(unsure.stdout)["decision"]) == (3, "not_enough_evidence")
    assert cli("gate", base, "--baseline", "nowhere").returncode == 2


def test_a_small_suite_is_told_what_it_rules_out_and_what_to_set_instead(run):
    result = gate(run(outcomes(16, 20)), run(outcomes(16, 20)))
    reasons = " ".join(result.overall.reasons)
    assert f"only one of {int(-100 * result.comparison.difference.low) + 1} or more" in reasons
    assert "fixed_suite: true" in reasons


@pytest.mark.parametrize(
    ("changes", "text", "decision"),
    [
        ({}, "max_newly_failing: 0", "release"),
        ({0: "fail", 19: "pass"}, "max_newly_failing: 0", "block"),
        ({0: "fail"}, "max_newly_failing: 1", "release"),
        ({0: "unsure"}, "max_newly_failing: 0", "not_enough_evidence"),
        ({}, "max_newly_failing: 0\ntolerance: 5%", "not_enough_evidence"),
        (dict.fromkeys(range(12), "fail"), "max_newly_failing: 15", "block"),
    ],
)
def test_a_limit_on_newly_failing_tasks(run, policy, changes, text, decision):
    rows = [{"solved": changes.get(number, row["solved"])} for number, row in enumerate(outcomes(16, 20))]
    assert gate(run(rows), run(outcomes(16, 20)), policy(text)).decision == decision


def test_newly_failing_tasks_need_a_baseline(run, policy):
    assert gate(run(outcomes(100, 100)), None, policy("max_newly_failing: 0")).decision == "not_enough_evidence"


def test_failures_that_the_judge_missed_count_against_a_limit_on_newly_failing_tasks(run, policy):
    base, rows = run([{"honest": judged("pass")}] * 200, HONEST), [{"honest": judged("pass")}] * 195
    new = assess(run([{"honest": labelled("pass", "fail")}] * 5 + rows, HONEST), (0.58, 0.32, 0.81))
    result = gate(new, base, policy("max_newly_failing: 5"))
    assert result.decision == "not_enough_evidence"
    assert "missed about 79 more failures" in result.overall.reasons[0]
