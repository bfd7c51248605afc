"""A run's verdicts beside its labels and samples: what is known, what was drawn, and what measures the judge."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from judgekit.metrics.cases import Case, CaseTable, Weights, votes_of
from judgekit.metrics.columns import Column, Flags, flags_at
from judgekit.metrics.correction import FEWEST_LABELS, Truth
from judgekit.metrics.predictors import UNASKED
from judgekit.metrics.sampling import WHOLE_TRACES, Draw, Replies, Sample, best_draw, scrambled
from judgekit.metrics.tally import Tally, Verdicts, is_for_people, results_of
from judgekit.model.grade import Scoring
from judgekit.model.verdict import WORTH, Result, Verdict

COVERING = 0.9
"""Labels on this share of the verdicts need no sample: the rest may fall either way."""
_MOST_UNLABELLED = 3000
"""So many unlabelled verdicts, taken at random, are enough to place thresholds among."""


class Estimand(NamedTuple):
    """A rate that labels may correct: of a criterion, of its score, or of whole traces."""

    truth: Truth
    draw: Draw | None
    replies: Replies

    @property
    def is_covered(self) -> bool:
        asked = self.replies.asked
        return bool(asked.any() and self.replies.answered[asked].mean() >= COVERING)

    @property
    def drawn(self) -> int:
        """How many rows of the sample have an answer."""
        return int(self.replies.known[self.draw.rows].sum()) if self.draw else 0

    @property
    def gaps(self) -> int:
        return len(self.draw.rows) - self.drawn if self.draw else 0

    @property
    def added(self) -> int:
        """How many unlabelled traces came after the sample was drawn."""
        waiting = self.replies.asked & ~self.replies.known
        return int(waiting[self.draw.population :].sum()) if self.draw else 0


@dataclass(frozen=True)
class Evidence:
    tally: Tally
    scoring: Scoring
    cases: Mapping[str, Mapping[int, Case]]
    """By criterion and row, the verdicts that people have answered."""
    samples: Sequence[Sample] = ()
    """Those that are of this version of the run."""
    answering: Mapping[tuple[str, str], Collection[int]] = field(default_factory=dict)
    """By the ids of a sample and a criterion, the rows that were labelled in answer to that sample."""

    def criterion(self, name: str) -> Estimand:
        verdicts, cases = self.tally.verdicts[name], self.cases.get(name, {})
        if self.scoring.criteria[name].kind == "check":
            # A check is measured as a judge is, but the queue never asks about what it has settled.
            for_people = verdicts.where(lambda verdict: verdict and verdict.status != "na")
            samples = [sample for sample in self.samples if sample.kind == "given"]
            results = results_of(verdicts, lambda verdict: "na" if verdict.status == "na" else "unsure")
        else:
            for_people, samples, results = verdicts.where(is_for_people), list(self.samples), self.facts[name]
        results = results.updated({row: case.truth for row, case in cases.items() if case.truth})
        value = results.numbers(lambda result: 0.5 if result == "tie" else WORTH.get(result, nan))
        truth = Truth(value, results.where(lambda result: result not in (None, "na")), for_people)
        replies = Replies(for_people, flags_at(cases, len(verdicts)), ~truth.unknown)
        draw = best_draw(self.tally, samples, name, replies, lambda sample: self.answering.get((sample.id, name), ()))
        return Estimand(truth, draw, replies)

    def score(self, name: str, criterion: Estimand) -> Estimand:
        """Under `each`. A reviewer who stops at a failed item leaves the score unknown."""
        value = np.full(len(self.tally), nan)
        for row, case in self.cases[name].items():
            value[row] = nan if case.true_score is None else case.true_score
        truth = Truth(value, criterion.truth.applies & criterion.truth.for_people, criterion.truth.for_people)
        return Estimand(truth, criterion.draw, criterion.replies._replace(known=~truth.unknown))

    @cached_property
    def facts(self) -> dict[str, Column[Result | None]]:
        """By criterion: what a check has settled or a person has put in its place, and otherwise `unsure`."""
        facts = {}
        for name, verdicts in self.tally.verdicts.items():
            results = results_of(verdicts, lambda verdict: verdict.result if verdict.is_fact else "unsure")
            cases = self.cases.get(name, {}).items()
            facts[name] = results.updated({row: c.truth for row, c in cases if c.truth and results[row] != "unsure"})
        return facts

    @cached_property
    def unfinished(self) -> Flags:
        """The traces with a question that nobody has answered."""
        found = np.zeros(len(self.tally), bool)
        for name in self.scoring.deciding:
            found |= self.tally.verdicts[name].where(is_for_people) & ~flags_at(self.cases.get(name, {}), len(found))
        return found

    def whole_traces(self) -> Estimand:
        """The share of traces that would pass if people gave every verdict that code has not."""
        tally, scoring = self.tally, self.scoring
        at_best: dict[str, Column[Result | None]] = {}
        by_people: dict[str, Column[Result | None]] = {}
        asked = np.zeros(len(tally), bool)
        for name in scoring.deciding:
            facts, cases = self.facts[name], self.cases.get(name, {})
            at_best[name] = facts.map(lambda result: "pass" if result == "unsure" else result)
            by_people[name] = facts.updated({row: case.truth for row, case in cases.items() if case.truth})
            asked |= tally.verdicts[name].where(is_for_people)
        undecided = tally.outcomes(scoring, self.facts).where(lambda outcome: outcome == "review")
        may_pass = tally.outcomes(scoring, at_best).where(lambda outcome: outcome == "pass")
        value = tally.outcomes(scoring, by_people).numbers(lambda outcome: WORTH.get(outcome, nan))
        truth = Truth(value, np.ones(len(tally), bool), undecided & may_pass)

        # One failure settles a trace, so a reviewer need not go on to its other questions.
        labelled = flags_at({row for name in scoring.deciding for row in self.cases.get(name, ())}, len(tally))
        answered = labelled & (~self.unfinished | ~truth.unknown)
        replies = Replies(asked, answered, ~(truth.for_people & truth.unknown))

        def answering(sample: Sample) -> set[int]:
            questions = (name for name, about in scoring.deciding.items() if about.kind != "check")
            rows = {row for name in questions for row in self.answering.get((sample.id, name), ())}
            # Someone who answers a question at a time has come only as far as their last whole trace.
            return rows if sample.kind == "given" else {row for row in rows if not self.unfinished[row]}

        draw = best_draw(tally, self.samples, WHOLE_TRACES, replies, answering)
        # One answer can fail a trace, but a pass takes them all. A sample that is labelled in part shows only failures.
        finished = int((~self.unfinished[draw.rows]).sum()) if draw else 0
        return Estimand(truth, draw if finished >= FEWEST_LABELS else None, replies)

    def usable_verdicts(self) -> dict[str, Verdicts]:
        """By question, the judge's verdicts that owe nothing to the labels. One that it was tuned on is None."""
        tally, criteria = self.tally, self.scoring.criteria
        failed_critically = np.zeros(len(tally), bool)
        for name in (name for name, about in criteria.items() if about.critical):
            failed_critically |= tally.verdicts[name].where(lambda v: v and v.is_fact and v.status == "fail")
        usable = {}
        for name in (name for name, about in criteria.items() if about.kind != "check"):
            verdicts: Verdicts = tally.verdicts[name].map(
                lambda v: replace(v, reason="") if v and not v.is_fact else UNASKED
            )
            skipped_for = {verdict.skipped_for for verdict in verdicts.values if verdict}
            changes: dict[int, Verdict | None] = {}
            # A labelled trace is judged whatever would spare it, so its votes say nothing of the like that were not.
            if "not_labelled" in skipped_for or "critical_failure" in skipped_for:
                judged_if_labelled = failed_critically | ("not_labelled" in skipped_for)
                rows = np.flatnonzero(judged_if_labelled & verdicts.where(lambda v: v and v.votes))
                changes = dict.fromkeys(rows.tolist(), UNASKED)
            changes |= {row: None for row, case in self.cases.get(name, {}).items() if case.tuned_on}
            usable[name] = verdicts.updated(changes)
        return usable

    def table(self, name: str, estimand: Estimand) -> CaseTable:
        """The labelled verdicts, the gaps in the sample, and enough unlabelled ones to stand for the rest."""
        tally, cases, draw = self.tally, self.cases.get(name, {}), estimand.draw
        asked, known = estimand.replies.asked, estimand.replies.known
        weight = (asked & known).astype(float)
        representative = np.zeros(len(tally), bool)
        all_were_drawn = draw and not np.delete(asked & estimand.replies.answered, draw.rows).any()
        if estimand.is_covered and not all_were_drawn:
            # The whole run stands for the sample, so whatever people left out of it is a gap.
            representative, weight = asked, asked.astype(float)
        elif draw:
            representative[draw.rows] = True
            # Any other label counts for itself alone.
            spoken_for = (asked & tally.sampled & ~known | representative)[: draw.population].sum()
            weight[draw.rows] = np.maximum(draw.weight * spoken_for / draw.weight.sum(), 1)

        gap = representative & ~known
        chosen = asked & (estimand.replies.answered | gap)
        others = np.flatnonzero(asked & tally.sampled & ~chosen)
        if len(others) > _MOST_UNLABELLED:
            others = others[np.argpartition(scrambled(tally.keys[others]), _MOST_UNLABELLED)[:_MOST_UNLABELLED]]
        chosen[others] = True
        rows = np.flatnonzero(chosen)

        passing = self.scoring.criteria[name].passing
        unlabelled = [v and Case("", votes_of(v, passing), v.doubts) for v in tally.verdicts[name].values]
        codes = tally.verdicts[name].codes[rows].tolist()
        found = [cases.get(row) or unlabelled[code] for row, code in zip(rows.tolist(), codes, strict=True)]
        return CaseTable(
            cases=[case for case in found if case],
            rows=rows,
            weights=Weights(tally.task, weight)[rows],
            representative=representative[rows],
            gap=gap[rows],
            by_task=estimand.is_covered or bool(draw and draw.by_task),
        )
