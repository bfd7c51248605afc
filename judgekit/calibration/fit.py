"""Everything that one criterion's labels say about its judge."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from heapq import nlargest
from math import isnan
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from judgekit.calibration.agreement import agreement, alpha, beats_chance, trust
from judgekit.calibration.rates import FEWEST_LABELS, corrected_rate
from judgekit.calibration.records import Bounds, Calibration, CriterionCalibration, Disagreement
from judgekit.calibration.reliability import reliability
from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.table import WORTH, Case, CaseTable
from judgekit.calibration.whole_traces import whole_trace_rate
from judgekit.records.grade import Scoring
from judgekit.records.verdict import OPPOSITE, Answer, Status, Vote
from judgekit.records.votes import answer_of, by_judge, judges_differ

MOST_DISAGREEMENTS = 50

_STATUS: dict[float, Status] = {1: "pass", 0: "fail"}


class Fitted(NamedTuple):
    record: CriterionCalibration
    predicted: Floats
    """Each case's chance of passing, out of fold."""


class _Opinion(NamedTuple):
    """What one verdict's votes come to."""

    panel: dict[str, list[Vote]]
    first: list[Vote]
    called: float
    """1 if the first judge said pass, 0 if fail, else NaN."""
    stated: float
    split: bool | None
    """Whether the judges differ, where several answered."""

    @classmethod
    def of(cls, votes: Sequence[Vote], passing: Answer) -> "_Opinion":
        panel = by_judge(votes)
        first = next(iter(panel.values()), [])
        called = float(answer == passing) if (answer := answer_of(first)) in OPPOSITE else np.nan
        return cls(panel, first, called, _stated_chance(first, passing), judges_differ(votes))


def fit_tables(
    tables: Mapping[str, CaseTable],
    scoring: Scoring,
    settled: Mapping[str, Mapping[str, Status]],
    bounds: Bounds,
    left_out: int = 0,
) -> Calibration:
    """Calibrate the criteria that have labels. `settled` holds every trace, with the verdicts that are facts."""
    tables = {name: table for name, table in tables.items() if table.cases}
    fits = {name: fit_table(table, bounds) for name, table in tables.items() if any(c.truth for c in table.cases)}
    # Labels on a check that could not decide say nothing about the check.
    criteria = {name: fit.record for name, fit in fits.items() if fit.record.kind != "check" or fit.record.n}
    calibration = Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria=criteria)
    if not any(record.kind == "question" and record.corrected for record in criteria.values()):
        return calibration
    if len(scoring.criteria) == 1 and [len(table.cases) for table in tables.values()] == [len(settled)]:
        calibration.corrected = next(iter(criteria.values())).corrected
    else:
        predicted = {name: fits[name].predicted if name in fits else _unknown(t.cases) for name, t in tables.items()}
        calibration.corrected = whole_trace_rate(tables, predicted, scoring, settled, left_out)
        if calibration.corrected is None:
            calibration.notes.append(
                f"A corrected rate for whole traces needs at least {FEWEST_LABELS} randomly chosen traces "
                "with every question labelled."
            )
    return calibration


def fit_table(table: CaseTable, bounds: Bounds) -> Fitted:
    cases, sample = table.cases, Sample.of(table.cases)
    truth = np.array([np.nan if case.tuned_on else WORTH.get(case.truth, np.nan) for case in cases])
    read = cache(partial(_Opinion.of, passing=table.passing))
    readings = [read(case.votes) for case in cases]
    record = _measure(table, readings, truth, sample)
    called, stated = np.array([(reading.called, reading.stated) for reading in readings]).T
    record.raw_rate = None if np.isnan(called).all() else float(np.nanmean(called))
    record.raw_reliability = reliability(stated, truth, sample.weight)

    drawn = np.where([case.random for case in cases], truth, np.nan)
    names = record.judges or {name: record for reading in readings for name in reading.panel}
    if table.kind != "check" and names and (~np.isnan(drawn)).sum() >= FEWEST_LABELS:
        from judgekit.calibration.routing import fit_routing

        competent = [name for name, figures in names.items() if beats_chance(figures)]
        chance = fit_routing(record, table, competent, drawn, sample, bounds)
    else:
        chance = np.nan_to_num(called, nan=0.5)
    record.disagreements = _disagreements(cases, called, truth, chance if record.routing else stated)

    predicted = np.where([case.judged_if_labelled for case in cases], _unknown(cases), chance)
    if any(case.random for case in cases):
        record.corrected = corrected_rate(cases, predicted, sample, table.left_out, ties=bool(table.unit.ties))
        record.notes = _notes(record, cases, sample)
    if tuned := sum(case.tuned_on for case in cases):
        record.notes.append(f"{tuned:,} labels were used to tune this question, so they do not measure the judge.")
    return Fitted(record, predicted)


def _measure(table: CaseTable, readings: Sequence[_Opinion], truth: Floats, sample: Sample) -> CriterionCalibration:
    """The agreement of the first judge, of each member of a panel, and of the people."""
    first = agreement(table, [reading.first for reading in readings], truth, sample)
    record = CriterionCalibration(**asdict(first), kind=table.kind, passing=table.passing, judged_by=table.judged_by)
    record.verdicts, record.labels = len(readings) + table.left_out, int((sample.weight > 0).sum())
    # A question that the judge left unanswered says nothing of its TPR or TNR.
    compared = truth[[table.unit.orders_apart or not isnan(reading.called) for reading in readings]]
    counts = {"pass": int((compared == 1).sum()), "fail": int((compared == 0).sum())}
    record.trust, record.advice, record.labels_needed = trust(first, table, counts)
    record.alpha = alpha(case.ratings for case in table.cases)
    names = dict.fromkeys(name for reading in readings for name in reading.panel)
    for name in names if len(names) > 1 else ():
        record.judges[name] = agreement(table, [reading.panel.get(name, []) for reading in readings], truth, sample)
    if splits := [reading.split for reading in readings if reading.split is not None]:
        record.panel_disagreement = fmean(splits)
    return record


def _unknown(cases: Sequence[Case]) -> Floats:
    return np.full(len(cases), 0.5)


def _stated_chance(votes: Sequence[Vote], passing: Answer) -> float:
    """The chance of a pass by the judge's own account: its probability if it gave one, else its confidence."""
    chances = []
    for vote in votes:
        if vote.answer in OPPOSITE and vote.probability is not None:
            chances.append(1 - vote.probability if passing == "no" else vote.probability)
        elif vote.answer in OPPOSITE and vote.confidence is not None:
            chances.append(vote.confidence if vote.answer == passing else 1 - vote.confidence)
    return sum(chances) / len(chances) if chances else np.nan


def _disagreements(cases: Sequence[Case], called: Floats, truth: Floats, chance: Floats) -> list[Disagreement]:
    found = []
    for row in np.flatnonzero(called + truth == 1).tolist():
        case, passes = cases[row], float(chance[row])
        confidence = None if np.isnan(passes) else round(passes if called[row] else 1 - passes, 4)
        judge, people = _STATUS[called[row]], _STATUS[truth[row]]
        found.append(Disagreement(case.id, judge, people, confidence, case.reason))
    return nlargest(MOST_DISAGREEMENTS, found, key=lambda mistake: (mistake.confidence or 0, mistake.id))


def _notes(record: CriterionCalibration, cases: Sequence[Case], sample: Sample) -> list[str]:
    unreached = int(sample.unreached.sum())
    if record.corrected is None and record.labels < FEWEST_LABELS:
        return [f"A corrected rate needs at least {FEWEST_LABELS} labels."]
    if unreached:
        effect = "the interval lets them fall either way" if record.corrected else "there is no corrected rate"
        return [f"No label speaks for {unreached:,} of {len(cases):,} verdicts, so {effect}."]
    return []
