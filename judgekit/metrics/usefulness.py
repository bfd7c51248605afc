"""What a judge is good for, and what more labels would buy. Both are put in traces, which are what people read."""

from math import sqrt

import numpy as np

from judgekit.metrics.cases import CaseTable, WeightedShare
from judgekit.metrics.columns import Flags
from judgekit.metrics.correction import FEWEST_LABELS, UNSEEN_MISTAKES
from judgekit.metrics.predictors import Predictors
from judgekit.metrics.regression import Design, Predictor, correlations, regress
from judgekit.metrics.thresholds import upper_bound
from judgekit.model.calibration import Bounds, CriterionCalibration, MoreLabels
from judgekit.model.units import unit_of
from judgekit.stats import Estimate

FEWEST_OF_A_KIND = 4
"""The true passes, and the true failures, that it takes to weigh a judge."""
LEAST_GAIN = 1.1
"""A judge sharpens the rate if it makes each label worth at least this many."""
MOST_VERDICTS = 0.5
"""A judge is good for deciding if it may settle this share of the verdicts alone."""
_SIGNIFICANT = 2.7
"""Student's t that a judge at chance reaches once in 200 samples of 50."""
_AFTERNOON = 30
"""The fewest further traces that are worth suggesting."""
_NARROW_ENOUGH = 0.02
"""The margin below which no more are suggested."""


def weigh_judge(record: CriterionCalibration, table: CaseTable, predictors: Predictors, frame: Flags) -> None:
    """Fill in how many labels each is worth with the judge, if the sample shows that to be more than one."""
    value = table.vouching
    sampled = ~np.isnan(value)
    asked = sampled & [any(vote.answer for vote in case.votes) for case in table.cases]
    labels, weight = value[asked], table.weights.weight[sampled]
    record.sampled, record.sampled_unasked = int(sampled.sum()), int((sampled & ~asked).sum())
    record.sampled_failures = int((labels == 0).sum())
    if len(labels) < FEWEST_LABELS or min(labels.sum(), record.sampled_failures) < FEWEST_OF_A_KIND:
        return

    # The test is of a score that was fixed before any label was seen, so no fit can flatter it.
    own = Design.of(predictors.own, table.rows[asked], frame)
    (correlation,) = correlations((own.columns @ own.expected)[:, None], labels)
    size = len(np.unique(table.weights.task[asked])) if table.by_task else len(labels)
    shown = correlation * sqrt(max(size - 2, 0)) > _SIGNIFICANT * sqrt(max(0, 1 - correlation**2))
    # Confidence alone can sort traces a little, but a judge whose answers may be at chance is not called useful.
    kappas = (judge.intervals.get("kappa") for judge in record.judges.values() or [record])
    shown &= any(kappa and kappa.low > 0 for kappa in kappas)

    def variance_with(used: list[Predictor]) -> float:
        residual = regress(Design.of(used, table.rows[sampled], frame), value[sampled], weight).residual
        return float(weight / weight.mean() @ residual**2 + UNSEEN_MISTAKES)

    without, assisted = variance_with(predictors.checks), variance_with(predictors.all)
    record.label_worth = round(without / assisted, 3) if shown and without >= LEAST_GAIN * assisted else 1.0


def conclude(record: CriterionCalibration, bounds: Bounds) -> None:
    """Fill in the verdict on the judge and its reason."""
    worth, sampled, noun = record.label_worth, record.sampled, unit_of(record.kind).noun
    saving = ""
    if worth and worth > 1 and sampled < record.verdicts:
        # As many labels as give the same variance with no judge, allowing for the run's size.
        alone = round(1 / ((1 / sampled - 1 / record.verdicts) / worth + 1 / record.verdicts))
        record.traces_saved = alone - sampled
        saving = f"With it, {sampled:,} labelled {noun}s say as much as {alone:,} would alone."
    elif worth and worth > 1:
        saving = f"With it, each label says as much about the rate as {worth:.1f} would alone."
    record.good_for = None
    point, decides = record.certified, ""
    if point:
        decides = f"It may decide {point.accepted:.0%} of verdicts alone, with at most {bounds.max_error:.0%} wrong."
    if point and point.accepted >= MOST_VERDICTS:
        record.good_for, record.advice = "deciding", f"{decides} {saving}".strip()
        return
    if saving:
        record.good_for, record.advice = "sharpening", saving
    elif worth:
        kappa = record.intervals.get("kappa")
        finding = "tends to give the opposite answer" if kappa and kappa.high < 0 else "adds too little to count on"
        record.good_for, record.advice = "nothing", f"In {sampled:,} labelled {noun}s, it {finding}."
    else:
        record.advice = _why_unknown(record)
    if decides:
        record.advice += f" {decides}"
    elif saving and (more := _to_decide(record, bounds)):
        record.advice += f" If {more:,} more go like these, it could decide alone."


def _why_unknown(record: CriterionCalibration) -> str:
    """What the labels lack to say what the judge is good for."""
    sampled, unit = record.sampled, unit_of(record.kind)
    if record.sampled_unasked > sampled / 2:
        return f"It has no answer on {record.sampled_unasked:,} of the labelled {unit.noun}s. Grade again to ask it."
    if record.tuned:
        return f"It was tuned on {record.tuned:,} of these labels, so it takes others to measure it."
    if sampled < FEWEST_LABELS:
        return f"That takes {FEWEST_LABELS} labels drawn at random, and there {_are(sampled)}."
    failures = record.sampled_failures
    passes = sampled - record.sampled_unasked - failures
    fewest, kind = min(zip((passes, failures), unit.plurals, strict=True))
    return f"That takes {FEWEST_OF_A_KIND} true {kind}, and in {sampled:,} labelled {unit.noun}s there {_are(fewest)}."


def _are(number: int) -> str:
    return "is 1" if number == 1 else f"are {number or 'none'}"


def _to_decide(record: CriterionCalibration, bounds: Bounds) -> int | None:
    """How many more of the run's own traces would certify the most promising threshold, if its errors held."""
    point = record.routing.supportable if record.routing else None
    if not point:
        return None
    unlabelled = min(record.verdicts - record.labels, 10 * record.sampled)
    for more in range(10, unlabelled + 1, 10):
        size = record.sampled + more
        error = upper_bound(WeightedShare(point.error, size * point.accepted))
        missed = upper_bound(WeightedShare(point.missed, size * record.sampled_failures / record.sampled))
        if bounds.for_kind(record.kind).strain(error, missed) <= 1:
            return more
    return None


def more_labels(rate: Estimate, sampled: int, unlabelled: int) -> MoreLabels | None:
    """What another sitting would buy, if the run has traces left to label."""
    margin = (rate.high - rate.low) / 2
    if not unlabelled or not sampled or margin < _NARROW_ENOUGH:
        return None
    # Three fifths more, to the nearest ten, takes about a fifth off the margin.
    traces = max(_AFTERNOON, int(round(sampled * 0.6, -1)))
    return MoreLabels.of(traces, margin, sampled, unlabelled)
