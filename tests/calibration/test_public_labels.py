"""Real judges beside real people, against figures that scikit-learn and krippendorff computed."""

import json
from statistics import fmean

import pytest

from judgekit.vetting.calibrate import calibrate_verdicts
from tests.support.replayed_labels import Replay


@pytest.fixture(scope="module")
def data(shared_data):
    return shared_data / "labels"


def fitted_and_expected(data, source, judges=()):
    calibration = calibrate_verdicts(data / source / "judge.csv", data / source / "human.csv", judges=judges)
    return calibration.criteria, json.loads((data / "expected.json").read_text())[source]["groups"]["all"]


@pytest.mark.parametrize("source", ["politeness", "nq301", "llm-rubric"])
def test_agreement_is_reproduced(data, source):
    criteria, expected = fitted_and_expected(data, source)
    assert criteria.keys() == expected.keys()
    for name, fitted in criteria.items():
        assert fitted.alpha == pytest.approx(expected[name].get("annotators", {}).get("alpha"), abs=1e-6)
        for judge, figures in expected[name]["judges"].items():
            for figure in ("n", "tp", "fn", "fp", "tn", "accuracy", "kappa", "tpr", "tnr"):
                assert getattr(fitted.judges.get(judge, fitted), figure) == pytest.approx(figures[figure], abs=1e-6)
            if not fitted.judges:
                stated = fitted.raw_reliability
                assert (stated.brier, stated.ece) == pytest.approx((figures["brier"], figures["ece"]), abs=1e-6)


def test_pairs_are_reproduced_for_every_judge(data):
    criteria, expected = fitted_and_expected(data, "llmbar")
    judges = criteria["better"].judges
    assert len(judges) == 24
    for judge, figures in expected["better"]["judges"].items():
        for figure in ("n", "accuracy", "order_consistency", "accuracy_when_consistent", "first_shown_rate"):
            assert getattr(judges[judge], figure) == pytest.approx(figures[figure], abs=1e-6), (judge, figure)


def test_the_first_judge_named_leads_and_the_panel_sharpens_confidence(data):
    criteria, expected = fitted_and_expected(data, "nq301", ["BEM", "gpt-4"])
    fitted, bem = criteria["correct"], expected["correct"]["judges"]["BEM"]
    assert list(fitted.judges) == ["BEM", "gpt-4"]
    assert fitted.kappa == pytest.approx(bem["kappa"], abs=1e-6)
    assert fitted.reliability.brier < bem["isotonic_5fold"]["brier"] - 0.02


def test_an_accurate_judge_at_chance_is_not_trusted_or_certified(data):
    folder = data / "llm-rubric"
    criteria = calibrate_verdicts(folder / "judge.csv", folder / "human.csv", max_error=0.3).criteria
    assert criteria["conciseness"].accuracy > 0.83
    assert {(fitted.trust, fitted.certified) for fitted in criteria.values()} == {("distrust", None)}


@pytest.mark.parametrize(("source", "widest"), [("politeness", 0.115), ("nq301", 0.097)])
def test_corrected_intervals_are_narrow_and_cover(data, source, widest):
    replay = Replay(data / source)
    estimates = [replay.calibrate(replay.draw(200, seed), 0.01).corrected for seed in range(30)]
    assert fmean(estimate.high - estimate.low for estimate in estimates) <= widest
    assert sum(estimate.low <= replay.rate <= estimate.high for estimate in estimates) >= 26


def test_most_of_politeness_is_accepted_within_the_bound(data):
    replay = Replay(data / "politeness")
    errors = [replay.errors(replay.calibrate(replay.draw(600, seed), 0.2)) for seed in range(20)]
    assert fmean(map(len, errors)) >= 0.55 * len(replay.truth)
    assert sum(bool(wrong) and fmean(wrong) > 0.2 for wrong in errors) <= 2
