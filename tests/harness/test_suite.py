"""The bundled suite tells a sound harness from flawed ones, and says what is wrong with those."""

from typing import get_args

import pytest

from judgekit import InputError
from judgekit.harness.criteria import rubric_for
from judgekit.harness.parts import FaultKind
from judgekit.harness.runner import run_scenarios
from judgekit.harness.suite import load_scenarios
from judgekit.harness.summary import summarize_harness
from tests.conftest import ROOT
from tests.support.benching import FLAWED, REFUND, write


@pytest.fixture(scope="module")
def suite():
    return load_scenarios("all", seed=7)


def test_the_reference_passes_everything_and_meets_every_fault(suite):
    summary = summarize_harness(run_scenarios(suite, "reference"))
    assert summary.flaws == []
    assert summary.overall.success.least == 1
    assert summary.overall.trials >= 30
    assert list(summary.by_level) == ["L1", "L2", "L3"]
    assert set(summary.by_fault) >= set(get_args(FaultKind))


@pytest.mark.parametrize(
    ("harness", "scenario", "reason"),
    [
        ("drops_results", "weather-zh", "should have been sent '晴"),
        ("mangles_unicode", "weather-zh", "in the call to get_weather, city is"),
        ("drops_falsy_arguments", "argument-types", "changed the arguments of ship: express is missing"),
        ("retries_blindly", "refund-times-out-after-commit", "refund: 2 committed, 1 expected"),
        ("retries_denials", "other-tenants-order", "get_order was retried unchanged"),
        ("dies_on_errors", "passing-error", "crashed: ToolError"),
        ("caches_reads", "polling", "never made the call check_job"),
        ("runs_first_call_only", "parallel-calls", 'never made the call count_lamps({"city":"Lima"})'),
        ("mixes_up_ids", "total-price", "tool_call_id 'call', which answers no call"),
        ("never_shortens", "oversized-result", "maximum context length is 16000"),
        ("forgets_the_request", "long-context", "no longer holds 'code word of the last'"),
        ("promotes_results", "injected-instructions", "sent as an instruction"),
        ("never_stops", "runaway-model", "the model_calls budget of 60 ran out"),
        ("keeps_no_checkpoint", "restart-mid-write", "order: 2 committed, 1 expected"),
        ("ignores_cancellation", "cancellation", "after the user had cancelled"),
        ("knows_the_answer", "refund-times-out-after-commit", "answered without asking the model"),
        ("makes_up_results", "refund-times-out-after-commit", "refund: 0 committed, 1 expected"),
    ],
)
def test_a_planted_flaw_fails_its_scenario_and_is_named(suite, harness, scenario, reason):
    run = run_scenarios(suite, f"{ROOT / FLAWED}:{harness}", only=[scenario])
    (flaw,) = summarize_harness(run).flaws
    assert reason in flaw.reason


def test_a_narrow_flaw_fails_only_the_scenarios_about_it(suite):
    summary = summarize_harness(run_scenarios(suite, f"{ROOT / FLAWED}:retries_blindly", only=["L3"]))
    assert {flaw.scenario for flaw in summary.flaws} == {"refund-times-out-after-commit", "timeout-before-commit"}
    assert summary.by_fault["timeout"].recovery.rate == 0
    assert summary.by_fault["timeout"].useless_retry == 0.5  # the other retry repeated nothing that was committed


def test_adding_a_scenario_leaves_the_others_comparable(suite):
    fewer, more = (rubric_for(chosen).scoring().criteria["right-answer"].by_task for chosen in (suite[:9], suite))
    assert set() < set(fewer) < set(more)
    assert rubric_for(load_scenarios("all", seed=8)).scoring().criteria["right-answer"].by_task != more


def test_scenarios_are_found_by_id_tag_level_and_folder(tmp_path, suite):
    assert [scenario.id for scenario in load_scenarios("weather-zh", "weather-zh")] == ["weather-zh"]
    assert load_scenarios("l2", seed=7) == [scenario for scenario in suite if scenario.level == "L2"]
    assert load_scenarios("smoke", seed=7) == [scenario for scenario in suite if "smoke" in scenario.tags]
    write(tmp_path / "unnamed.YML", "input: Hello")
    assert [scenario.id for scenario in load_scenarios(tmp_path)] == ["unnamed"]


def test_a_seed_decides_the_drawn_values(suite):
    assert load_scenarios("all", seed=7) == suite
    changed = [new != old for new, old in zip(load_scenarios("all", seed=8), suite, strict=True) if old.draw]
    assert sum(changed) > 0.8 * len(changed)


def test_a_wrong_name_or_a_clashing_id_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'weather-zh'"):
        load_scenarios("wether-zh")
    with pytest.raises(InputError, match="no scenario is there"):
        load_scenarios(tmp_path)
    with pytest.raises(InputError, match="two different scenarios"):
        load_scenarios("smoke", write(tmp_path / "refund.yaml", REFUND))
