"""What a judge is good for, and what more labels would buy. Both are put in traces, which are what people read."""

from math import sqrt

import numpy as np

from judgekit.calibration.predictors import Signals
from judgekit.calibration.rates import FEWEST_LABELS, UNSEEN_MISTAKES
from judgekit.calibration.records import Bounds, CriterionCalibration, MoreLabels
from judgekit.calibration.regression import centred, correlations, regress
from judgekit.calibration.sample import Sample, WeightedShare
from judgekit.calibration.table import CaseTable
from judgekit.calibration.thresholds import upper_bound
from judgekit.records.units import unit_of
from judgekit.stats import Estimate

FEWEST_OF_A_KIND = 4
LEAST_GAIN = 1.1
MOST_VERDICTS = 0.5
_SIGNIFICANT = 2.7
"""Student's t that a judge at chance reaches once in 200 samples of 50."""
_AFTERNOON = 30
_NARROW_ENOUGH = 0.02


def weigh_judge(record: CriterionCalibration, table: CaseTable, signals: Signals, sample: Sample) -> None:
    """Fill in how many labels each is worth with the judge, if the sample shows that to be more than one."""
    value = np.array([case.yardstick if case.drawn else np.nan for case in table.cases])
    rows = ~np.isnan(value)
    weight = np.maximum(Sample.drawn(table.cases).weight, 1)
    asked = rows & [any(vote.answer for vote in case.votes) for case in table.cases]
    labels, weight = value[asked], np.where(rows, weight, 0)
    record.sampled, record.sampled_unasked = int(rows.sum()), int((rows & ~asked).sum())
    record.sampled_failures = int((labels == 0).sum())
    if len(labels) < FEWEST_LABELS or min(labels.sum(), record.sampled_failures) < FEWEST_OF_A_KIND:
        return
    # The test is of a score that was fixed before any label was seen, so no fit can flatter it.
    score = centred(signals.own, len(rows))[asked] @ np.array([signal.expected for signal in signals.own])
    (correlation,) = correlations(score[:, None], labels)
    size = len(np.unique(sample.units()[asked]))
    shown = correlation * sqrt(max(size - 2, 0)) > _SIGNIFICANT * sqrt(max(0, 1 - correlation**2))
    # Confidence alone can sort traces a little, but a judge whose answers may be at chance is not called useful.
    kappas = (judge.intervals.get("kappa") for judge in record.judges.values() or [record])
    shown &= any(kappa and kappa.low > 0 for kappa in kappas)
    without, assisted = (
        weight[rows] / weight[rows].mean() @ regress(used, value, weight).residual ** 2 + UNSEEN_MISTAKES
        for used in (signals.checks, signals.all)
    )
    record.label_worth = round(float(without / assisted), 3) if shown and without >= LEAST_GAIN * assisted else 1.0


def conclude(record: CriterionCalibration, bounds: Bounds) -> None:
    """Fill in the verdict on the judge and its reason."""
    worth, sampled, unit = record.label_worth, record.sampled, unit_of(record.kind)
    noun = unit.noun
    saving = ""
    if worth and worth > 1 and sampled < record.verdicts:
        # As many labels as give the same variance with no judge, allowing for the run's size.
        alone = round(1 / ((1 / sampled - 1 / record.verdicts) / worth + 1 / record.verdicts))
        record.traces_saved = alone - sampled
        saving = f"With it, {sampled:,} labelled {noun}s say as much as {alone:,} would alone."
    elif worth and worth > 1:
        saving = f"With it, each label says as much about the rate as {worth:.1f} would alone."
    record.good_for, point = None, record.certified
    decides = (
        point and f"It may decide {point.accepted:.0%} of verdicts alone, with at most {bounds.max_error:.0%} wrong."
    )
    if point and point.accepted >= MOST_VERDICTS:
        record.good_for, record.advice = "deciding", f"{decides} {saving}".strip()
        return
    if saving:
        record.good_for, record.advice = "sharpening", saving
    elif worth:
        kappa, record.good_for = record.intervals.get("kappa"), "nothing"
        finding = "tends to give the opposite answer" if kappa and kappa.high < 0 else "adds too little to count on"
        record.advice = f"In {sampled:,} labelled {noun}s, it {finding}."
    elif record.sampled_unasked > sampled / 2:
        record.advice = (
            f"It has no answer on {record.sampled_unasked:,} of the labelled {noun}s. Grade again to ask it."
        )
    elif record.tuned:
        record.advice = f"It was tuned on {record.tuned:,} of these labels, so it takes others to measure it."
    elif sampled < FEWEST_LABELS:
        record.advice = f"That takes {FEWEST_LABELS} labels drawn at random, and there {_are(sampled)}."
    else:
        fewest, kind = min(
            zip(
                (sampled - record.sampled_unasked - record.sampled_failures, record.sampled_failures),
                unit.plurals,
                strict=True,
            )
        )
        record.advice = (
            f"That takes {FEWEST_OF_A_KIND} true {kind}, and in {sampled:,} labelled {noun}s there {_are(fewest)}."
        )
    if decides:
        record.advice += f" {decides}"
    elif saving and (more := _to_decide(record, bounds)):
        record.advice += f" If {more:,} more go like these, it could decide alone."


def _are(number: int) -> str:
    return "is 1" if number == 1 else f"are {number or 'none'}"


def _to_decide(record: CriterionCalibration, bounds: Bounds) -> int | None:
    """How many more of the run's own traces would certify the most promising threshold, if its errors held."""
    point = record.routing and record.routing.supportable
    if not point:
        return None
    unlabelled = min(record.verdicts - record.labels, 10 * record.sampled)
    for more in range(10, unlabelled + 1, 10):
        size = record.sampled + more
        error = upper_bound(WeightedShare(point.error, size * point.accepted))
        missed = upper_bound(WeightedShare(point.missed, size * record.sampled_failures / record.sampled))
        if bounds.strain(error, missed) <= 1:
            return more
    return None


def more_labels(rate: Estimate, sampled: int, unlabelled: int) -> MoreLabels | None:
    """What another sitting would buy, if the run has traces left to label."""
    margin = (rate.high - rate.low) / 2
    if not unlabelled or not sampled or margin < _NARROW_ENOUGH:
        return None
    return MoreLabels.of(max(_AFTERNOON, int(round(sampled * 0.6, -1))), margin, sampled, unlabelled)
