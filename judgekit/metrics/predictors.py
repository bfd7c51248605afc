"""All that a run knows about a verdict without its label, ready for the regression."""

from collections.abc import Mapping, Sequence
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from judgekit.metrics.columns import Codes, Column, Floats
from judgekit.metrics.regression import FREE, Predictor, known_mean
from judgekit.metrics.tally import Tally, Verdicts, is_for_people, results_of
from judgekit.model.calibration import CriterionCalibration
from judgekit.model.features import features
from judgekit.model.grade import Scoring
from judgekit.model.verdict import WORTH, Answer, Result, Verdict

_HALF_TRUSTED_AT = 100
"""The number of labels at which another run's fit counts as much as the general expectations."""
UNASKED = Verdict("skipped", "judge")


class Stance(NamedTuple):
    """One judge's, on each trace. It is NaN where its verdict may not be used."""

    leaning: Floats
    """From -1 for a fail in every order to 1 for a pass."""
    log_odds: Floats
    """Of a pass, by its own account. NaN where it gave none."""
    invented: Floats
    """The leaning, where it rests on a quote that is not in the trace."""


class Predictors(NamedTuple):
    own: list[Predictor]
    """From the judges' votes on the question itself."""
    related: list[Predictor]
    """From their votes on the trace's other questions, and on the task's other trials."""
    checks: list[Predictor]

    @property
    def all(self) -> list[Predictor]:
        return [*self.own, *self.related, *self.checks]


class PredictorSet:
    """Those of every criterion, by one grading's `verdicts` on the questions."""

    def __init__(self, tally: Tally, scoring: Scoring, verdicts: Mapping[str, Verdicts]) -> None:
        questions = {name: about for name, about in scoring.criteria.items() if about.kind != "check"}
        # A former judge may not have been asked all of today's questions.
        unasked: Verdicts = Column([UNASKED], np.zeros(len(tally), np.uint8))
        self._tally, self._verdicts = tally, {name: verdicts.get(name, unasked) for name in questions}
        self.stances = {name: _stances(self._verdicts[name], about.passing) for name, about in questions.items()}
        # A person's label can cause a question that explains to be asked, so its votes must predict no label.
        self.leanings = {
            name: np.mean([one.leaning for one in panel], axis=0)
            for name, panel in self.stances.items()
            if name in scoring.deciding
        }
        self._checks = {}
        for name, about in scoring.criteria.items():
            if about.kind == "check":
                column = results_of(tally.verdicts[name]).numbers(lambda result: 2 * WORTH.get(result, 0.5) - 1)
                if np.ptp(column):
                    self._checks[name] = column
        self._questions = _of_others(list(self.leanings.values()))

    def of_criterion(self, name: str, borrowed: CriterionCalibration | None = None) -> Predictors:
        own = _of_judges(self.stances.get(name, ()))
        if name in self._checks:
            own = [Predictor(self._checks[name], expected=0.2, spread=FREE)]
        elif borrowed and borrowed.routing and name in self._verdicts:
            # The more labels it was learnt from, the more it takes the place of the general expectations.
            share = borrowed.n / (borrowed.n + _HALF_TRUSTED_AT)
            own = [Predictor(one.values, one.expected * (1 - share), one.spread * (1 - share / 2)) for one in own]
            own.append(Predictor(self._chance_by(borrowed, name), share, FREE))
        related = _of_others([column for other, column in self.leanings.items() if other != name])
        if name in self.leanings:
            related += _of_other_trials(self._tally.task, self.leanings[name])
        checks = _of_others([column for other, column in self._checks.items() if other != name])
        return Predictors(own, related, checks)

    def of_score(self, name: str) -> list[Predictor]:
        """The judge's own score says most of what there is to say, so the others start from nothing."""
        others = [one._replace(expected=0.0, spread=one.spread / 2) for one in self.of_criterion(name).all]
        if name not in self._verdicts:
            return others
        score = self._verdicts[name].numbers(lambda v: nan if not v or v.score is None else v.score)
        return [Predictor(score, expected=0.6, spread=2 * FREE), *others]

    def of_whole_traces(self, scoring: Scoring, facts: Mapping[str, Column[Result | None]]) -> list[Predictor]:
        """From the outcome that the judge would give, and its chance as if the questions were independent."""
        tally, results = self._tally, dict(facts)
        chance, unusable = np.ones(len(tally)), np.zeros(len(tally), bool)
        for name, leaning in self.leanings.items():
            is_open = tally.verdicts[name].where(is_for_people)
            side = np.where(is_open, np.sign(np.nan_to_num(leaning)), 0).astype(int) + 1
            said = Column.zipped([facts[name], Column(["fail", None, "pass"], side)])
            results[name] = said.map(lambda both: both[1] or both[0])
            stated = 1 / (1 + np.exp(-self.stances[name][0].log_odds))
            chance *= np.where(is_open, np.where(np.isnan(stated), 0.5 + 0.4 * leaning, stated), 1)
            unusable |= is_open & np.isnan(leaning)
        outcome = tally.outcomes(scoring, results).numbers(lambda outcome: 2 * WORTH.get(outcome, 0.5) - 1)
        # Only the rank of the chance counts, so it serves as well as its log-odds.
        stance = Stance(np.where(unusable, nan, outcome), chance, np.zeros(len(tally)))
        return [*_of_judges([stance]), *self._questions, *_of_others(list(self._checks.values()))]

    def _chance_by(self, borrowed: CriterionCalibration, name: str) -> Floats:
        """The chance of a pass by other runs' labels, except on the traces that those labels were about."""

        def chance_of(verdict: Verdict | None) -> float:
            routed = borrowed.route(verdict.votes, verdict.doubts) if verdict else None
            return routed[0] if routed else nan

        chance = self._verdicts[name].numbers(chance_of).clip(0.001, 0.999)
        chance[np.isin(self._tally.contents, np.array([int(one, 16) for one in borrowed.fitted_on], np.uint64))] = nan
        log_odds = np.log(chance / (1 - chance))
        # How often the earlier agent passed says nothing of this one, so only differences between verdicts are kept.
        found: Floats = 1 / (1 + np.exp(known_mean(log_odds) - log_odds))
        return found


def _stances(verdicts: Verdicts, passing: Answer) -> list[Stance]:
    """One for each place on the panel, and not each name: who is asked first may depend on the agent's maker."""
    seats = max((len({vote.judge for vote in verdict.votes}) for verdict in verdicts.values if verdict), default=0)
    sign = -1 if passing == "no" else 1

    def stance(verdict: Verdict | None, seat: int) -> tuple[float, float, float]:
        if verdict is None:
            return nan, nan, nan
        judges = list(dict.fromkeys(vote.judge for vote in verdict.votes))
        if seat >= len(judges):
            return 0, nan, 0
        found, judge = features(verdict.votes), judges[seat]
        half_log_odds = found.get(f"{judge}: probability", found.get(f"{judge}: confidence × answer", nan))
        invented = found.get(f"{judge}: invented quote × answer", 0)
        return sign * found[f"{judge}: answer"], sign * 2 * half_log_odds, sign * invented

    by_kind = (np.array([stance(verdict, seat) for verdict in verdicts.values]) for seat in range(max(1, seats)))
    return [Stance(*(column[verdicts.codes] for column in table.T)) for table in by_kind]


def _of_judges(panel: Sequence[Stance]) -> list[Predictor]:
    """A panel shares out what is expected of one judge."""
    found = []
    for leaning, log_odds, invented in panel:
        # Stated confidence is on no scale, so only its rank counts, after a pass and after a fail.
        ranks = [_rank(np.where(side * leaning > 0, log_odds, nan)) for side in (1, -1)]
        found += [
            Predictor(leaning, expected=0.2, spread=FREE),
            *(Predictor(rank, expected=0.3, spread=2 * FREE) for rank in ranks),
            Predictor(1 - abs(leaning), expected=0, spread=FREE),
            Predictor(invented, expected=0, spread=FREE),
        ]
    return [Predictor(values, expected / len(panel), spread / sqrt(len(panel))) for values, expected, spread in found]


def _of_others(columns: Sequence[Floats]) -> list[Predictor]:
    """Good traces tend to be good all round, so their mean may count for more than each does."""
    if not columns:
        return []
    each = min(0.03, 0.1 / sqrt(len(columns)))
    mean = Predictor(np.mean(columns, axis=0), expected=0, spread=0.15)
    return [mean, *(Predictor(column, expected=0, spread=each) for column in columns)]


def _of_other_trials(task: Codes, leaning: Floats) -> list[Predictor]:
    other_trials = np.bincount(task)[task] - 1
    if not other_trials.any():
        return []
    usable = np.nan_to_num(leaning)
    their_mean = (np.bincount(task, usable)[task] - usable) / np.where(other_trials, other_trials, nan)
    return [Predictor(their_mean, expected=0, spread=0.1)]


def _rank(values: Floats) -> Floats:
    """From -0.5 to 0.5, with ties at their middle."""
    known = ~np.isnan(values)
    levels, counts = np.unique(values[known], return_counts=True)
    middle = (np.cumsum(counts) - counts / 2) / max(1, known.sum()) - 0.5
    ranks = np.full(len(values), nan)
    ranks[known] = middle[np.searchsorted(levels, values[known])]
    return ranks
