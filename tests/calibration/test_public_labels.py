"""Real judges beside real people, against figures that scikit-learn and krippendorff computed."""

import json
from statistics import fmean

import pytest

from judgekit.calibration.calibrate import calibrate_verdicts
from judgekit.decisions.compare import compare
from judgekit.stats import plain_wilson
from tests.support.public_runs import recorded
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


def afternoons(data, name, folder, draws):
    known = recorded(data, name)
    for seed in range(draws):
        ids = known.draw(seed)
        found = known.afternoon(folder / str(seed), ids, f"{seed} {{}}".format).calibration
        yield from ((fitted, known.rate(ids, [criterion]), len(ids)) for criterion, fitted in found.criteria.items())


@pytest.mark.parametrize(
    ("name", "draws", "widest", "useful"),
    [("politeness", 20, 0.9, (0.6, 1)), ("DevAI", 20, 0.73, (0.9, 1)), ("LLM-Rubric", 5, 1.03, (0, 0.05))],
)
def test_an_afternoon_with_the_default_queue(data, tmp_path, name, draws, widest, useful):
    results = list(afternoons(data, name, tmp_path, draws))
    alone = [plain_wilson(rate, 50 / (1 - 50 / traces)) for _, rate, traces in results]
    assert sum(f.corrected.high - f.corrected.low for f, _, _ in results) <= widest * sum(a.high - a.low for a in alone)
    assert fmean(f.corrected.low <= rate <= f.corrected.high for f, rate, _ in results) >= 0.85
    assert useful[0] <= fmean(f.good_for in ("sharpening", "deciding") for f, _, _ in results) <= useful[1]


def test_two_agents_compare_requirement_by_requirement(data, tmp_path):
    known, widths, covered = recorded(data, "DevAI"), [], []
    sides = [[item for item in known.ids if item.startswith(agent)] for agent in ("MetaGPT", "OpenHands")]
    for seed in range(20):
        tasks = {item: f"{seed} {item.partition(':')[2]}" for item in known.ids}
        found = compare(*(known.afternoon(tmp_path / f"{seed}-{ids[0][0]}", ids, tasks.get).run for ids in sides))
        assert found.basis == "corrected"
        covered.append(found.difference.low < 0.429 - 0.221 < found.difference.high)
        widths.append(found.difference.high - found.difference.low)
    assert sum(covered) >= 18
    # Each run draws its own sample, so no luck cancels between them.
    assert fmean(widths) <= 0.27


def test_most_of_politeness_is_accepted_within_the_bound(data):
    replay = Replay(data / "politeness")
    errors = [replay.errors(replay.calibrate(replay.draw(600, seed), 0.2)) for seed in range(20)]
    assert fmean(map(len, errors)) >= 0.55 * len(replay.truth)
    assert sum(bool(wrong) and fmean(wrong) > 0.2 for wrong in errors) <= 2
