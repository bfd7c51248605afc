"""Everything that one criterion's labels say about its judge."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from heapq import nlargest
from math import isnan, nan
from statistics import fmean

import numpy as np
from msgspec.structs import asdict, replace

from judgekit.metrics.agreement import agreement, alpha, beats_chance, trust
from judgekit.metrics.correction import FEWEST_LABELS, corrected_rate
from judgekit.metrics.opinions import Opinion
from judgekit.metrics.predictors import Facts, Predictors, Signals
from judgekit.metrics.regression import FREE, Signal
from judgekit.metrics.reliability import reliability
from judgekit.metrics.sample import Floats, Sample
from judgekit.metrics.table import Case, CaseTable
from judgekit.metrics.usefulness import conclude, more_labels, weigh_judge
from judgekit.metrics.whole_traces import whole_trace_rate
from judgekit.model.calibration import Bounds, Calibration, CriterionCalibration, Disagreement
from judgekit.model.grade import Scoring
from judgekit.model.verdict import Status

MOST_DISAGREEMENTS = 50
_MOST_UNSCORED = 0.1

_STATUS: dict[float, Status] = {1: "pass", 0: "fail"}


def fit_tables(
    tables: Mapping[str, CaseTable],
    scoring: Scoring,
    settled: Mapping[str, Facts],
    bounds: Bounds,
    left_out: int = 0,
    earlier: Mapping[str, CriterionCalibration] | None = None,
) -> Calibration:
    """Calibrate the criteria that have labels.

    `settled` holds every trace, with the verdicts that are facts. `earlier` is what other runs' labels have taught.
    """
    tables = {name: table for name, table in tables.items() if table.cases}
    predictors = Predictors(tables, settled)
    calibration = Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria={})
    for name, table in tables.items():
        if any(case.truth for case in table.cases):
            signals = predictors.of_criterion(name, (earlier or {}).get(name))
            record = fit_judge(table, signals, Sample.of(table.cases), bounds)
            _correct(record, table, signals)
            # Labels on a check that could not decide say nothing about the check.
            if record.kind != "check" or record.n:
                calibration.criteria[name] = record
    corrected = {name: c for name, c in calibration.criteria.items() if c.kind != "check" and c.corrected}
    if any(record.kind == "question" for record in corrected.values()):
        _correct_whole_traces(calibration, tables, predictors, scoring, settled, left_out)
    if corrected:
        name, largest = max(corrected.items(), key=lambda item: item[1].verdicts)
        cases, rate = tables[name].cases, calibration.corrected or largest.corrected
        if rate and not left_out:
            drawn, unlabelled = sum(case.drawn for case in cases), sum(case.truth is None for case in cases)
            calibration.more_labels = more_labels(rate, drawn, unlabelled)
    return calibration


def _correct_whole_traces(
    calibration: Calibration,
    tables: Mapping[str, CaseTable],
    predictors: Predictors,
    scoring: Scoring,
    settled: Mapping[str, Facts],
    left_out: int,
) -> None:
    (name, table), *others = tables.items()
    faultless = all(status in ("pass", "na") for facts in settled.values() for status in facts.values())
    decides = scoring.decide({name: "fail"}) == "fail" and not scoring.marks
    if not others and faultless and decides and len(table.cases) == len(settled):
        only = calibration.criteria[name]
        calibration.corrected, calibration.sampling_error = only.corrected, only.sampling_error
    elif found := whole_trace_rate(tables, predictors, scoring, settled):
        calibration.corrected, calibration.sampling_error = found.of_more(len(settled), left_out)
    else:
        calibration.notes.append(
            f"A corrected rate for whole traces needs at least {FEWEST_LABELS} randomly chosen traces "
            "with every question labelled."
        )


def fit_judge(table: CaseTable, signals: Signals, sample: Sample, bounds: Bounds) -> CriterionCalibration:
    """How well the judge does on one criterion, and what it is good for."""
    cases = table.cases
    truth = np.array([case.yardstick for case in cases])
    read = cache(partial(Opinion.of, passing=table.passing))
    readings = [read(case.votes) for case in cases]
    record = _measure(table, readings, truth, sample)
    called, stated = np.array([(reading.called, reading.stated) for reading in readings]).T
    record.raw_rate = _raw_rate(table, called)
    record.raw_reliability = reliability(stated, truth, sample.weight)

    vouching = np.where([case.vouches for case in cases], truth, np.nan)
    names = record.judges or {name: record for reading in readings for name in reading.panel}
    if table.kind != "check" and names and (~np.isnan(vouching)).sum() >= FEWEST_LABELS:
        from judgekit.metrics.routing import fit_routing

        competent = [name for name, figures in names.items() if beats_chance(figures)]
        stated = fit_routing(record, table, competent, vouching, sample, bounds)
        record.fitted_on = sorted({case.content_hash for case in cases if case.vouches} - {""})
    record.disagreements = _disagreements(cases, called, truth, stated)
    record.sampled_agreed = int(((called == truth) & [case.drawn for case in cases]).sum())
    record.items_agreed = _items_agreed(table)
    record.tuned = sum(case.tuned_on for case in cases)
    weigh_judge(record, table, signals, sample)
    conclude(record, bounds)
    return record


def _raw_rate(table: CaseTable, called: Floats) -> float | None:
    """The pass rate by the first judge and the question's own check. A pair with votes and no winner counts half."""
    if table.unit.ties:
        voted = [bool(case.votes) for case in table.cases]
        called = np.nan_to_num(called, nan=0.5)[voted]
    checked = np.repeat([1.0, 0.0], [table.checked["pass"], table.checked["fail"]])
    results = np.append(called, checked)
    return None if np.isnan(results).all() else float(np.nanmean(results))


def _items_agreed(table: CaseTable) -> tuple[int, int] | None:
    agreed = compared = 0
    for (judge, people), count in table.items.items():
        if judge != "skipped" and people in ("pass", "fail"):
            compared += count
            if judge == people:
                agreed += count
    return (agreed, compared) if compared else None


def _correct(record: CriterionCalibration, table: CaseTable, signals: Signals) -> None:
    cases = table.cases
    drawn, unlabelled = sum(case.drawn for case in cases), sum(case.truth is None for case in cases)
    if all(case.role == "picked" for case in cases if case.truth):
        return
    if unlabelled and drawn < FEWEST_LABELS:
        record.notes.append(f"A corrected rate needs at least {FEWEST_LABELS} labels drawn at random.")
        return
    if found := corrected_rate(cases, signals.all, ties=bool(table.unit.ties)):
        known = table.checked["pass"] + table.checked["fail"]
        if known:
            applying = len(cases) * fmean(case.truth != "na" for case in cases if case.drawn or not unlabelled)
            found = found.within(applying / (applying + known), table.checked["pass"] / (applying + known), 0)
        record.corrected, record.sampling_error = found.of_more(len(cases) + known, table.left_out)
        _correct_score(record, table, signals)
    unreached = int((Sample.drawn(cases).unreached & [case.truth is None for case in cases]).sum())
    if unreached:
        effect = "the interval lets them fall either way" if found else "there is no corrected rate"
        record.notes.append(f"No label speaks for {unreached:,} of {len(cases):,} verdicts, so {effect}.")


def _correct_score(record: CriterionCalibration, table: CaseTable, signals: Signals) -> None:
    """The same estimator, on each trace's score. A reviewer who stops at a failed item leaves that unknown."""
    unscored = [case.true_score is None and case.truth != "na" for case in table.cases if case.drawn]
    if not table.items or sum(unscored) > _MOST_UNSCORED * len(unscored):
        return
    cases = [
        case if case.true_score is not None or case.truth == "na" else replace(case, truth=None, settled=False)
        for case in table.cases
    ]
    own = [nan if case.score is None or case.tuned_on or case.judged_if_labelled else case.score for case in cases]
    # The judge's own score says most of what there is to say, so the other signals start from nothing.
    others = [signal._replace(expected=0.0, spread=signal.spread / 2) for signal in signals.all]
    own_score = Signal(np.array(own), expected=0.6, spread=2 * FREE)
    if found := corrected_rate(cases, [own_score, *others], scores=True):
        record.corrected_score = found.of_more(len(cases), table.left_out).estimate


def _measure(table: CaseTable, readings: Sequence[Opinion], truth: Floats, sample: Sample) -> CriterionCalibration:
    """The agreement of the first judge, of each member of a panel, and of the people."""
    first = agreement(table, [reading.first for reading in readings], truth, sample)
    record = CriterionCalibration(**asdict(first), kind=table.kind, passing=table.passing, judged_by=table.judged_by)
    record.verdicts, record.labels = len(readings) + table.left_out, int((sample.weight > 0).sum())
    # A question that the judge left unanswered says nothing of its TPR or TNR.
    compared = truth[[table.unit.orders_apart or not isnan(reading.called) for reading in readings]]
    record.trust = trust(first, int((compared == 1).sum()), int((compared == 0).sum()))
    record.alpha = alpha(case.ratings for case in table.cases)
    names = dict.fromkeys(name for reading in readings for name in reading.panel)
    if len(names) > 1:
        for name in names:
            votes = [reading.panel.get(name, []) for reading in readings]
            record.judges[name] = agreement(table, votes, truth, sample)
    if splits := [reading.split for reading in readings if reading.split is not None]:
        record.panel_disagreement = fmean(splits)
    return record


def _disagreements(cases: Sequence[Case], called: Floats, truth: Floats, chance: Floats) -> list[Disagreement]:
    found = []
    # Each is 1, 0 or NaN, so they add up to 1 only where both are known and they differ.
    for row in np.flatnonzero(called + truth == 1).tolist():
        case, passes = cases[row], float(chance[row])
        confidence = None if np.isnan(passes) else round(passes if called[row] else 1 - passes, 4)
        judge, people = _STATUS[called[row]], _STATUS[truth[row]]
        found.append(Disagreement(case.id, judge, people, confidence, case.reason))
    return nlargest(MOST_DISAGREEMENTS, found, key=lambda mistake: (mistake.confidence or 0, mistake.id))
