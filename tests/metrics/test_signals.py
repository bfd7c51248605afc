"""Whatever else a run knows narrows the corrected rate, and whole traces get a rate from the same sample."""

import random
from statistics import fmean
from typing import NamedTuple

import pytest

from judgekit.metrics.correction import corrected_rate
from judgekit.metrics.fit import Fit
from judgekit.metrics.predictors import PredictorSet
from judgekit.model.calibration import Bounds
from judgekit.model.verdict import Verdict, Vote
from tests.support.simulated_runs import evidence_of
from tests.support.stored_runs import check, question

TRACES = 300


class Table(NamedTuple):
    verdicts: list[Verdict]
    labels: list[str | None]


def vote(good, judge="j"):
    return Vote(judge, "ab", "yes" if good else "no")


def table(truths, votes, labelled=50):
    labels = [("pass" if good else "fail") if n < labelled else None for n, good in enumerate(truths)]
    return Table([Verdict("unsure", "judge", votes=own) for own in votes], labels)


def evidence(tables, facts=None, trials=1):
    traces = len(tables["q"].labels)
    verdicts = {name: own.verdicts for name, own in tables.items()}
    verdicts["rule"] = [Verdict(status, "check") for status in facts or ["pass"] * traces]
    criteria = dict.fromkeys(tables, question()) | {"rule": check()}
    tasks = [str(n % (traces // trials)) for n in range(traces)]
    return evidence_of(criteria, verdicts, {name: own.labels for name, own in tables.items()}, tasks)


def fitted(tables, facts=None, trials=1):
    return Fit(evidence(tables, facts, trials), Bounds(0.1)).calibration()


def width(calibration):
    rate = calibration.criteria["q"].corrected
    return rate.high - rate.low


@pytest.mark.parametrize("signal", ["a check", "another question", "another judge", "other trials"])
def test_each_signal_narrows_the_rate_where_the_judge_cannot(signal):
    draw = random.Random(0)
    truths = [draw.random() < 0.6 for _ in range(60)] * 5
    hints, blind = [good != (draw.random() < 0.08) for good in truths], [(vote(draw.random() < 0.5),) for _ in truths]
    alone = fitted({"q": table(truths, blind)})
    if signal == "a check":
        helped = fitted({"q": table(truths, blind)}, ["pass" if hint else "fail" for hint in hints])
        assert helped.criteria["q"].good_for == "nothing"
    elif signal == "another question":
        helped = fitted({"q": table(truths, blind), "other": table(truths, [(vote(hint),) for hint in hints], 0)})
    elif signal == "another judge":
        helped = fitted({"q": table(truths, [(*own, vote(hint, "k")) for own, hint in zip(blind, hints, strict=True)])})
    else:
        fair = [(vote(good != (draw.random() < 0.2)),) for good in truths]
        alone, helped = (fitted({"q": table(truths, fair)}, trials=trials) for trials in (1, 5))
    assert width(helped) < 0.85 * width(alone)


def test_earlier_labels_teach_which_of_many_judges_to_follow_but_never_set_the_rate():
    draw = random.Random(0)

    def panel(rate, labelled, traces=TRACES):
        truths = [draw.random() < rate for _ in range(traces)]
        votes = [
            tuple(vote(good != (draw.random() < (0.5 if j > 2 else 0.25)), f"j{j}") for j in range(12))
            for good in truths
        ]
        return {"q": table(truths, votes, labelled)}, fmean(truths)

    def errors(tables, rate):
        run = evidence(tables)
        predictors, (truth, sample, _) = PredictorSet(run.tally, run.scoring, run.tally.verdicts), run.criterion("q")
        signals = (predictors.of_criterion("q", taught).all for taught in (None, earlier))
        return [corrected_rate(run.tally, truth, sample, own).rate - rate for own in signals]

    earlier = fitted(panel(0.8, 600, 600)[0]).criteria["q"]
    alone, taught = zip(*(errors(*panel(0.4, 20, 100)) for _ in range(250)), strict=True)
    assert fmean(error**2 for error in taught) < 0.9 * fmean(error**2 for error in alone)
    assert abs(fmean(taught)) < 0.015


def two_questions(draw):
    truths = {name: [draw.random() < 0.75 for _ in range(TRACES)] for name in ("q", "r")}
    tables = {
        name: table(own, [(vote(good != (draw.random() < 0.1)),) for good in own]) for name, own in truths.items()
    }
    return tables, [all(both) for both in zip(*truths.values(), strict=True)]


def test_traces_that_a_check_has_failed_leave_no_doubt():
    tables, whole = two_questions(random.Random(1))
    facts = ["fail" if n % 3 else "pass" for n in range(TRACES)]
    found, unchecked = fitted(tables, facts).corrected, fitted(tables).corrected
    assert found.low < sum(whole[::3]) / TRACES < found.high < 1 / 3
    assert found.high - found.low < 0.7 * (unchecked.high - unchecked.low)


def test_a_reviewer_who_stops_at_the_first_failure_does_not_raise_the_rate():
    tables, _ = two_questions(random.Random(2))
    thorough = fitted(tables).corrected
    for row, label in enumerate(tables["q"].labels):
        if label == "fail":
            tables["r"].labels[row] = None
    assert fitted(tables).corrected == thorough
