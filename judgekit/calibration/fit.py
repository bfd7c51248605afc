"""Everything that one criterion's labels say about its judge."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict
from threadpoolctl import threadpool_limits

from judgekit.calibration.agreement import agreement, alpha, beats_chance, trust
from judgekit.calibration.confidence import fit_model, reliability
from judgekit.calibration.rates import FEWEST_LABELS, corrected_rate, whole_trace_rate
from judgekit.calibration.records import Bounds, Calibration, CriterionCalibration, Disagreement
from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.signals import OPPOSITE, answers, by_judge
from judgekit.calibration.table import Case, Table
from judgekit.calibration.thresholds import find_routing, mistakes
from judgekit.grades import Scoring
from judgekit.stats import wilson
from judgekit.verdict import Answer, Status, Vote

MOST_DISAGREEMENTS = 50
MOST_STAGES = 6
"""A larger panel gets no cascade: each stage is a fit of its own."""

_TRUTH: dict[Status | None, float] = {"pass": 1.0, "fail": 0.0}


class Fitted(NamedTuple):
    record: CriterionCalibration
    predicted: Floats
    """Each case's chance of passing, out of fold."""


def fit_tables(
    tables: Mapping[str, Table],
    scoring: Scoring,
    settled: Mapping[str, Mapping[str, Status]],
    bounds: Bounds,
    left_out: int = 0,
) -> Calibration:
    """Calibrate the criteria that have labels. `settled` holds every trace, with the verdicts that are facts."""
    tables = {name: table for name, table in tables.items() if table.cases}
    # The fits are tiny, so threads would only wait for each other.
    with threadpool_limits(1):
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


def fit_table(table: Table, bounds: Bounds) -> Fitted:
    cases, sample = table.cases, Sample.of(table.cases)
    truth = np.array([np.nan if case.tuned_on else _TRUTH.get(case.truth, np.nan) for case in cases])
    panels = [by_judge(case.votes) for case in cases]
    first = [next(iter(panel.values()), []) for panel in panels]
    names = list(dict.fromkeys(name for panel in panels for name in panel))

    overall = agreement(table, first, truth, sample)
    record = CriterionCalibration(**asdict(overall), kind=table.kind, passing=table.passing, judged_by=table.judged_by)
    record.verdicts, record.labels = len(cases) + table.left_out, int((sample.weight > 0).sum())
    counts = {"pass": int((truth == 1).sum()), "fail": int((truth == 0).sum())}
    record.trust, record.advice, record.labels_needed = trust(overall, table, counts)
    record.alpha = alpha(case.ratings for case in cases)
    if len(names) > 1:
        record.judges = {name: agreement(table, [p.get(name, []) for p in panels], truth, sample) for name in names}
        record.panel_disagreement = _panel_disagreement(cases)
    said = [next(iter(answers(own).values()), None) for own in first]
    if decided := [answer == table.passing for answer in said if answer in OPPOSITE]:
        record.raw_rate = fmean(decided)
    stated = np.array([_stated_chance(own, table.passing) for own in first])
    record.raw_reliability = reliability(stated, truth, sample.weight)

    drawn = np.where([case.random for case in cases], truth, np.nan)
    if table.kind != "check" and names and (~np.isnan(drawn)).sum() >= FEWEST_LABELS:
        competent = [name for name in names if beats_chance(record.judges.get(name, overall))]
        chance = _fit_confidence(record, table, competent, drawn, sample, bounds)
    else:
        chance = np.array([float(answer == table.passing) if answer in OPPOSITE else 0.5 for answer in said])
    record.disagreements = _disagreements(table, said, chance if record.routing else stated)

    predicted = np.where([case.judged_if_labelled for case in cases], _unknown(cases), chance)
    if any(case.random for case in cases):
        record.corrected = corrected_rate(cases, predicted, sample, table.left_out, ties=table.kind == "pair")
        record.notes = _notes(record, cases, sample)
    if tuned := sum(case.tuned_on for case in cases):
        record.notes.append(f"{tuned:,} labels were used to tune this question, so they do not measure the judge.")
    return Fitted(record, predicted)


def refutes(table: Table, other: CriterionCalibration, bounds: Bounds) -> bool:
    """Whether these labels show that another run's threshold breaks a bound here."""
    usable = np.array([case.truth in _TRUTH and case.random for case in table.cases])
    cases, labels = list(compress(table.cases, usable)), Sample.of(table.cases)[usable]
    routes = [other.route(case.votes, case.doubts) or (0.5, False) for case in cases]
    chance, accepted = np.array(routes).reshape(-1, 2).T
    shares = mistakes(accepted > 0, chance, np.array([case.truth == "fail" for case in cases]), labels)
    estimates = (wilson(rate * size, size) for rate, size in shares)
    return bounds.strain(*(estimate.low if estimate else 0 for estimate in estimates)) > 1


def _fit_confidence(
    record: CriterionCalibration, table: Table, judges: list[str], truth: Floats, sample: Sample, bounds: Bounds
) -> Floats:
    """Fill in the confidence model and its thresholds, and return its out-of-fold predictions."""
    lengths = {len(case.votes) for case in table.cases if case.votes}
    full = fit_model(table, truth, sample, judges, min(lengths), last=True)
    voted = np.array([any(vote.answer for vote in case.votes) for case in table.cases])
    record.reliability = reliability(np.where(voted, full.held_out, np.nan), truth, sample.weight)
    record.routing = find_routing([full], judges, truth, sample, bounds)
    if record.certified and len(lengths) == 1 and 1 < full.stage.votes <= MOST_STAGES:
        early = [fit_model(table, truth, sample, judges, n, last=False) for n in range(1, full.stage.votes)]
        cascade = find_routing([*early, full], judges, truth, sample, bounds)
        record.cascade = cascade if cascade.certified else None
    return full.held_out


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


def _panel_disagreement(cases: Sequence[Case]) -> float | None:
    given = ([answer for answer in answers(case.votes).values() if answer in OPPOSITE] for case in cases)
    split = [len(set(panel)) > 1 for panel in given if len(panel) > 1]
    return fmean(split) if split else None


def _disagreements(table: Table, said: Sequence[Answer | None], chance: Floats) -> list[Disagreement]:
    found = []
    for case, answer, passes in zip(table.cases, said, chance.tolist(), strict=True):
        status: Status = "pass" if answer == table.passing else "fail"
        if answer in OPPOSITE and case.truth in ("pass", "fail") and case.truth != status and not case.tuned_on:
            confidence = None if np.isnan(passes) else round(passes if status == "pass" else 1 - passes, 4)
            found.append(Disagreement(case.id, status, case.truth, confidence, case.reason))
    return nlargest(MOST_DISAGREEMENTS, found, key=lambda mistake: (mistake.confidence or 0, mistake.id))


def _notes(record: CriterionCalibration, cases: Sequence[Case], sample: Sample) -> list[str]:
    unreached = int(sample.unreached.sum())
    if record.corrected is None and record.labels < FEWEST_LABELS:
        return [f"A corrected rate needs at least {FEWEST_LABELS} labels."]
    if unreached:
        effect = "the interval lets them fall either way" if record.corrected else "there is no corrected rate"
        return [f"No label speaks for {unreached:,} of {len(cases):,} verdicts, so {effect}."]
    return []
