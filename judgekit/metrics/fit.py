"""From a run's evidence to its calibration: the judge's figures, the corrected rates, and what they assume."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from math import isnan, nan

import numpy as np
from msgspec.structs import replace

from judgekit.metrics.cases import CaseTable, votes_of
from judgekit.metrics.correction import FEWEST_LABELS, corrected_rate
from judgekit.metrics.evidence import Estimand, Evidence
from judgekit.metrics.judge import call_of, first_judge, measure_judge
from judgekit.metrics.predictors import PredictorSet
from judgekit.metrics.regression import Predictor
from judgekit.metrics.tally import Verdicts
from judgekit.metrics.thresholds import refutes
from judgekit.metrics.usefulness import conclude, more_labels
from judgekit.model.calibration import Bounds, Calibration, CriterionCalibration
from judgekit.model.verdict import Verdict
from judgekit.stats import Estimate

MOST_UNDECIDABLE = 0.25
"""Above this share of traces that no answer could decide, a rate of whole traces would say nothing."""
NO_SAMPLE = (
    "Labels from outside this run's sample measure agreement only. For a corrected rate, answer review.csv from the "
    "top or, if they were drawn at random, give them with --random-sample."
)


class Fit:
    """`earlier` holds what former judges said of the same traces, and `borrowed` is another run's calibration."""

    def __init__(
        self,
        evidence: Evidence,
        bounds: Bounds,
        borrowed: Calibration | None = None,
        earlier: Sequence[Mapping[str, Verdicts]] = (),
    ) -> None:
        self._evidence, self._bounds, self._borrowed, self._earlier = evidence, bounds, borrowed, earlier
        self._tally, self._scoring = evidence.tally, evidence.scoring
        self._usable = borrowed.for_run(self._scoring).criteria if borrowed else {}
        self._tables: dict[str, CaseTable] = {}
        self.used: set[int] = set()
        """Which judges the rates rest on: the places of those in `earlier`, or the next for the present one."""

    def calibration(self) -> Calibration:
        calibration = Calibration(max_error=self._bounds.max_error, max_missed=self._bounds.max_missed, criteria={})
        estimands = {name: self._evidence.criterion(name) for name in self._scoring.criteria if self._is_labelled(name)}
        for name, estimand in estimands.items():
            record = (
                self._criterion(name, estimand) if (estimand.replies.asked & estimand.replies.known).any() else None
            )
            # Labels on a check that could not decide say nothing about the check.
            if record and (record.kind != "check" or record.n):
                calibration.criteria[name] = record
        questions = (name for name, record in calibration.criteria.items() if record.kind != "check")
        judged = {name: estimands[name] for name in questions if name in self._scoring.deciding}
        if judged:
            self._whole_run(calibration, judged)
        elif explained := {self._scoring.criteria[name].explains or "" for name in estimands} - {""}:
            calibration.notes.append(
                "Labels on questions that only explain decide no trace, and correct no rate. "
                f"For that, label {', '.join(sorted(explained))}."
            )
        if self._borrowed:
            self._borrow(calibration, self._borrowed)
        return calibration

    def _is_labelled(self, name: str) -> bool:
        return any(case.truth for case in self._evidence.cases.get(name, {}).values())

    @cached_property
    def _predictors(self) -> list[PredictorSet]:
        """Of each former judge, and last of the present one."""
        present = self._evidence.usable_verdicts()
        return [PredictorSet(self._tally, self._scoring, verdicts) for verdicts in (*self._earlier, present)]

    def _estimate(self, estimand: Estimand, of: Callable[[PredictorSet], list[Predictor]]) -> Estimate | None:
        """By whichever judge gives the narrowest interval, so that changing the judge can never widen one."""
        if not estimand.draw or estimand.drawn < FEWEST_LABELS:
            return estimand.truth.bounds() if estimand.is_covered else None
        found = [corrected_rate(self._tally, estimand.truth, estimand.draw, of(one)) for one in self._predictors]
        widths = [estimate.high - estimate.low if estimate else 1 for estimate in found]
        best = widths.index(min(widths))
        self.used.add(best)
        return found[best]

    def _criterion(self, name: str, estimand: Estimand) -> CriterionCalibration:
        about, borrowed = self._scoring.criteria[name], self._usable.get(name)
        table = self._tables[name] = self._evidence.table(name, estimand)
        predictors = {one: one.of_criterion(name, borrowed) for one in self._predictors}
        verdicts, present = self._tally.verdicts[name], predictors[self._predictors[-1]]
        record = measure_judge(about, table, verdicts, estimand.truth.for_people, present, self._bounds)
        if about.explains:
            # It is asked of some traces only, so it has no pass rate to correct.
            return record
        record.raw_rate = self._raw_rate(name)
        record.corrected = self._estimate(estimand, lambda one: predictors[one].all)
        if record.corrected and about.each:
            record.corrected_score = self._estimate(
                self._evidence.score(name, estimand), lambda one: one.of_score(name)
            )
        if not record.corrected and estimand.draw:
            record.notes.append(f"A corrected rate needs at least {FEWEST_LABELS} labels drawn at random.")
        return record

    def _raw_rate(self, name: str) -> float | None:
        """By the first judge and the question's own check. A pair with votes and no winner counts half."""
        passing = self._scoring.criteria[name].passing

        def worth(verdict: Verdict | None) -> float:
            if verdict is None:
                return nan
            called = call_of(first_judge(votes_of(verdict, passing)), passing)
            return 0.5 if isnan(called) and verdict.votes and self._scoring.unit.ties else called

        results = self._tally.verdicts[name].numbers(worth)[self._tally.sampled]
        return None if np.isnan(results).all() else float(np.nanmean(results))

    def _whole_run(self, calibration: Calibration, judged: Mapping[str, Estimand]) -> None:
        """Fill in the rate of whole traces, what more labels would buy, and why an interval is wide or absent."""
        corrected = [name for name in judged if calibration.criteria[name].corrected]
        if not corrected:
            if not any(estimand.draw for estimand in judged.values()):
                calibration.notes.append(NO_SAMPLE)
            return
        largest = max(corrected, key=lambda name: calibration.criteria[name].verdicts)
        headline, rate = judged[largest], calibration.criteria[largest].corrected
        if self._scoring.unit.can_fail:
            whole = self._evidence.whole_traces()
            same = all(map(_equal, whole.truth, headline.truth))
            calibration.corrected = rate if same else self._whole_traces(whole)
            if calibration.corrected:
                rate = calibration.corrected
            else:
                calibration.notes.append(
                    f"A corrected rate for whole traces needs at least {FEWEST_LABELS} randomly chosen traces "
                    "with every question labelled."
                )
        unknowns = list(_unknowns([judged[name] for name in corrected], self._scoring.unit.noun))
        calibration.notes += unknowns
        if rate and not unknowns and self._tally.sampled.all():
            calibration.more_labels = more_labels(rate, headline.drawn, int(headline.truth.unknown.sum()))

    def _whole_traces(self, whole: Estimand) -> Estimate | None:
        if (whole.truth.unknown & ~whole.truth.for_people).mean() > MOST_UNDECIDABLE:
            return None
        if not (whole.truth.unknown & whole.truth.for_people).any():
            return whole.truth.bounds()
        return self._estimate(whole, lambda one: one.of_whole_traces(self._scoring, self._evidence.facts))

    def _borrow(self, own: Calibration, given: Calibration) -> None:
        """Fall back on another run's fit wherever this run's labels neither replace nor refute it."""
        if stale := given.stale(self._scoring):
            own.notes.append(
                f"The given calibration is stale for {', '.join(stale)}, and is not applied there: "
                "the question, guidance, examples, prompt or judge has changed. Run `judgekit calibrate` again."
            )
        if not self._usable and not stale:
            own.notes.append("The given calibration covers none of this rubric's criteria.")
        for name, theirs in self._usable.items():
            point, ours = theirs.certified, own.criteria.get(name)
            if not theirs.routing or theirs.refuted:
                continue
            votes = [verdict.votes for verdict in self._tally.verdicts[name].counts() if verdict and verdict.votes]
            bounds = self._bounds.for_kind(theirs.kind)
            if point and bounds.strain(point.error_bound, point.missed_bound) > 1:
                own.notes.append(f"The given calibration is not applied to {name}: its bound is looser than asked.")
            elif votes and not any(map(theirs.route, votes)):
                own.notes.append(f"The given calibration is not applied to {name}: it needs --panel or --cascade.")
            elif ours is None:
                own.criteria[name] = replace(
                    theirs, borrowed=True, corrected=None, corrected_score=None, raw_rate=None, notes=[], traces_saved=0
                )
            elif not ours.certified and (point or not ours.routing):
                ours.refuted = refutes(self._tables[name], theirs, bounds)
                ours.routing, ours.borrowed = theirs.routing, not ours.refuted
                if ours.refuted:
                    ours.notes.append("This run's labels contradict the given calibration, so it certifies nothing.")
                else:
                    ours.cascade = theirs.cascade
                    conclude(ours, bounds)
        if borrowed := [name for name, fitted in own.criteria.items() if fitted.borrowed]:
            own.notes.append(
                f"Confidence and error bounds for {', '.join(borrowed)} come from another run, and assume that the "
                "judge errs on this agent as it did there. Only this run's own labels check that, or correct its "
                "pass rates: answer its review.csv."
            )


def _equal(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.array_equal(ours, theirs, equal_nan=True)


def _unknowns(estimands: Sequence[Estimand], noun: str) -> Iterator[str]:
    if gaps := sum(estimand.gaps for estimand in estimands):
        yield (
            f"The interval is wider for {gaps:,} {'row' if gaps == 1 else 'rows'} of the sample that may fall either "
            "way: skipped, unsure, disputed or changed since. Answer them to narrow it."
        )
    if added := max(estimand.added for estimand in estimands):
        yield (
            f"The interval is wider for {added:,} {noun}{'' if added == 1 else 's'} added since the sample was "
            "answered, which may fall either way. Answer the sample's open rows in review.csv to narrow it."
        )
