"""Every signal that a run has about a verdict, ready for the regression."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from judgekit.metrics.opinions import Stance, stances
from judgekit.metrics.regression import FREE, Signal
from judgekit.metrics.sample import Codes, Floats, codes
from judgekit.metrics.table import Case, CaseTable
from judgekit.model.calibration import CriterionCalibration
from judgekit.model.verdict import Status

Facts = Mapping[str, Status]

LEANING: dict[str | None, float] = {"pass": 1.0, "fail": -1.0}

_HALF_TRUSTED_AT = 100
"""The number of labels at which another run's fit counts as much as the general expectations."""


class Signals(NamedTuple):
    own: list[Signal]
    """From the judges' votes on the question itself."""
    related: list[Signal]
    """From their votes on the trace's other questions, and on the task's other trials."""
    checks: list[Signal]

    @property
    def all(self) -> list[Signal]:
        return [*self.own, *self.related, *self.checks]


class Predictors:
    """`settled` holds every trace, with those of its verdicts that are facts."""

    def __init__(self, tables: Mapping[str, CaseTable], settled: Mapping[str, Facts]) -> None:
        self._tables = tables
        self._place = {trace_id: number for number, trace_id in enumerate(settled)}
        self.stances = {name: stances(table) for name, table in tables.items()}
        self._questions: dict[str, Floats] = {}
        for name, table in tables.items():
            if table.kind != "check":
                self._questions[name] = column = np.zeros(len(settled))
                column[self._rows([case.id for case in table.cases])] = mean_leaning(self.stances[name])
        checks = sorted({name for facts in settled.values() for name in facts} - self._questions.keys())
        columns = {name: np.array([LEANING.get(facts.get(name), 0) for facts in settled.values()]) for name in checks}
        self._checks = {name: column for name, column in columns.items() if np.ptp(column)}

    def of_criterion(self, name: str, earlier: CriterionCalibration | None = None) -> Signals:
        table = self._tables[name]
        signals = self.of_traces([case.id for case in table.cases], self.stances[name], apart_from=name)
        if earlier and earlier.routing:
            # The more labels it was learnt from, the more it takes the place of the general expectations.
            share = earlier.n / (earlier.n + _HALF_TRUSTED_AT)
            own = [Signal(one.values, one.expected * (1 - share), one.spread * (1 - share / 2)) for one in signals.own]
            signals = signals._replace(own=[*own, Signal(_chance_by(earlier, table), share, FREE)])
        task, leaning = codes([case.task for case in table.cases]), mean_leaning(self.stances[name])
        other_trials = np.bincount(task)[task] - 1
        if other_trials.any():
            usable = np.nan_to_num(leaning)
            their_mean = (np.bincount(task, usable)[task] - usable) / np.where(other_trials, other_trials, np.nan)
            signals.related.append(Signal(their_mean, expected=0, spread=0.1))
        return signals

    def of_traces(self, ids: Sequence[str], own: Sequence[Stance], apart_from: str = "") -> Signals:
        rows = self._rows(ids)
        questions = [column[rows] for name, column in self._questions.items() if name != apart_from]
        checks = [column[rows] for name, column in self._checks.items() if name != apart_from]
        return Signals(_of_judges(own), _of_others(questions), _of_others(checks))

    def _rows(self, ids: Sequence[str]) -> Codes:
        return np.array([self._place[trace_id] for trace_id in ids], np.intp)


def mean_leaning(panel: Sequence[Stance]) -> Floats:
    leaning: Floats = np.mean([stance.leaning for stance in panel], axis=0)
    return leaning


def _of_judges(panel: Sequence[Stance]) -> list[Signal]:
    """A panel shares out what is expected of one judge."""
    signals = []
    for leaning, chance, invented in panel:
        # Stated confidence is on no scale, so only its rank counts, after a pass and after a fail.
        ranks = [_rank(np.where(side * leaning > 0, chance, np.nan)) for side in (1, -1)]
        signals += [
            Signal(leaning, expected=0.2, spread=FREE),
            *(Signal(rank, expected=0.3, spread=2 * FREE) for rank in ranks),
            Signal(1 - abs(leaning), expected=0, spread=FREE),
            Signal(invented, expected=0, spread=FREE),
        ]
    return [Signal(values, expected / len(panel), spread / sqrt(len(panel))) for values, expected, spread in signals]


def _of_others(columns: Sequence[Floats]) -> list[Signal]:
    """Good traces tend to be good all round, so their mean may count for more than each does."""
    if not columns:
        return []
    each = min(0.03, 0.1 / sqrt(len(columns)))
    mean = Signal(np.mean(columns, axis=0), expected=0, spread=0.15)
    return [mean, *(Signal(column, expected=0, spread=each) for column in columns)]


def _rank(values: Floats) -> Floats:
    """From -0.5 to 0.5, with ties at their middle."""
    known = np.sort(values[~np.isnan(values)])
    middle = (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isnan(values), np.nan, middle / max(1, len(known)) - 0.5)


def _chance_by(earlier: CriterionCalibration, table: CaseTable) -> Floats:
    """The chance of a pass by other runs' labels, except on the traces that those labels were about."""
    seen = set(earlier.fitted_on)
    routes = {key: earlier.route(*key) for key in {(case.votes, case.doubts) for case in table.cases}}

    def chance_of(case: Case) -> float:
        if case.tuned_on or case.judged_if_labelled or case.content_hash in seen:
            return np.nan
        route = routes[case.votes, case.doubts]
        return route[0] if route else np.nan

    chance = np.clip([chance_of(case) for case in table.cases], 0.001, 0.999)
    log_odds = np.log(chance / (1 - chance))
    # How often the earlier agent passed says nothing of this one, so only the differences between verdicts are kept.
    mean = np.nansum(log_odds) / max(1, (~np.isnan(log_odds)).sum())
    found: Floats = 1 / (1 + np.exp(mean - log_odds))
    return found
