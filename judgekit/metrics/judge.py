"""How well a judge does on one criterion, and what it is good for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import nlargest
from math import nan

import numpy as np
from msgspec.structs import asdict

from judgekit.metrics.agreement import add_order_effects, agreement, alpha, beats_chance, reliability, trust
from judgekit.metrics.cases import Case, CaseTable, votes_of
from judgekit.metrics.columns import Column, Flags, Floats
from judgekit.metrics.correction import FEWEST_LABELS
from judgekit.metrics.predictors import Predictors
from judgekit.metrics.tally import Verdicts
from judgekit.metrics.usefulness import conclude, weigh_judge
from judgekit.model.calibration import Agreement, Bounds, CriterionCalibration, Disagreement, Trust
from judgekit.model.grade import CriterionInfo
from judgekit.model.units import unit_of
from judgekit.model.verdict import OPPOSITE, Answer, Doubt, Vote, sides
from judgekit.model.votes import answer_of, by_judge, judges_differ

MOST_DISAGREEMENTS = 50

Votes = tuple[Vote, ...]


def measure_judge(
    about: CriterionInfo, table: CaseTable, verdicts: Verdicts, frame: Flags, predictors: Predictors, bounds: Bounds
) -> CriterionCalibration:
    """`verdicts` are those of the whole run, and `frame` the rows of it that were left to the judge."""
    passing, truth, bounds = about.passing, table.truth, bounds.for_kind(about.kind)
    cast: Counter[tuple[Votes, tuple[Doubt, ...]]] = Counter()
    for verdict, count in verdicts.take(frame).counts().items():
        if verdict:
            cast[votes_of(verdict, passing), verdict.doubts] += count
    first = Column.of(case.votes for case in table.cases).map(first_judge)
    first_votes = [first.values[code] for code in first.codes.tolist()]
    called = first.numbers(lambda votes: call_of(votes, passing))
    stated = first.numbers(lambda votes: _stated_chance(votes, passing))

    record = CriterionCalibration(
        **asdict(agreement(about, first_votes, truth, table.weights)),
        kind=about.kind,
        passing=passing,
        judged_by=about.judged_by,
        verdicts=int(frame.sum()),
        labels=sum(case.truth is not None for case in table.cases),
        tuned=sum(case.tuned_on for case in table.cases),
        alpha=alpha(case.ratings for case in table.cases),
        raw_reliability=reliability(stated, truth, table.weights.weight),
        sampled_agreed=int((called == table.vouching).sum()),
        passed_over=float((table.gap & (called == 1)).sum() / max(1, (table.gap | table.representative).sum())),
        items_agreed=_items_agreed(table.cases),
    )
    at_worst = agreement(about, first_votes, np.where(table.gap, 1 - called, table.vouching), table.weights)
    record.at_worst = {name: found for name, found in at_worst.intervals.items() if name in ("tpr", "tnr")}
    record.trust = _trust(about, record, at_worst, table, called)
    judges = _add_panel(about, record, table, cast)

    if about.kind != "check" and judges and (~np.isnan(table.vouching)).sum() >= FEWEST_LABELS:
        from judgekit.metrics.confidence import fit_routing

        competent = [name for name in judges if beats_chance(record.judges.get(name, record))]
        stated = fit_routing(record, table, competent, {len(votes) for votes, _ in cast if votes}, bounds)
        vouching = (table.cases[row] for row in np.flatnonzero(~np.isnan(table.vouching)))
        record.fitted_on = sorted({case.content_hash for case in vouching} - {""})
        _count_accepted(record, cast)
    record.disagreements = _disagreements(table.cases, called, truth, stated, passing)
    weigh_judge(record, table, predictors, frame)
    conclude(record, bounds)
    return record


def first_judge(votes: Votes) -> Votes:
    return tuple(vote for vote in votes if vote.judge == votes[0].judge)


def call_of(votes: Votes, passing: Answer) -> float:
    """1 if one judge's votes say pass, 0 if they say fail, and otherwise NaN."""
    answer = answer_of(votes)
    return float(answer == passing) if answer in OPPOSITE else nan


def _stated_chance(votes: Votes, passing: Answer) -> float:
    """The chance of a pass by the judge's own account: its probability if it gave one, else its confidence."""
    chances = []
    for vote in votes:
        if vote.answer in OPPOSITE and vote.probability is not None:
            chances.append(1 - vote.probability if passing == "no" else vote.probability)
        elif vote.answer in OPPOSITE and vote.confidence is not None:
            chances.append(vote.confidence if vote.answer == passing else 1 - vote.confidence)
    return sum(chances) / len(chances) if chances else nan


def _trust(about: CriterionInfo, record: Agreement, at_worst: Agreement, table: CaseTable, called: Floats) -> Trust:
    """Any label may count against a judge. Only random ones count for it, with every gap among them as a mistake."""
    # A question that the judge left unanswered says nothing of its TPR or TNR.
    compared = table.truth[unit_of(about.kind).orders_apart | ~np.isnan(called)]
    passes, failures = int((compared == 1).sum()), int((compared == 0).sum())
    found = trust(record, passes, failures)
    if found != "trust":
        return found
    return "trust" if trust(at_worst, passes, failures) == "trust" else "not_enough_evidence"


def _add_panel(
    about: CriterionInfo,
    record: CriterionCalibration,
    table: CaseTable,
    cast: Mapping[tuple[Votes, tuple[Doubt, ...]], int],
) -> list[str]:
    """Fill in the effect of the order, and the figures of each member of a panel. Returns the judges' names."""
    of_first: Counter[Votes] = Counter()
    of_each: dict[str, Counter[Votes]] = {}
    splits: Counter[bool | None] = Counter()
    for (votes, _), count in cast.items():
        of_first[first_judge(votes)] += count
        splits[judges_differ(votes)] += count
        for name, own in by_judge(votes).items():
            of_each.setdefault(name, Counter())[tuple(own)] += count
    add_order_effects(record, of_first)
    if splits[True] + splits[False]:
        record.panel_disagreement = splits[True] / (splits[True] + splits[False])
    if len(of_each) > 1:
        panels = [by_judge(case.votes) for case in table.cases]
        for name, counts in of_each.items():
            votes_given = [panel.get(name, []) for panel in panels]
            record.judges[name] = agreement(about, votes_given, table.truth, table.weights)
            add_order_effects(record.judges[name], counts)
    return list(of_each)


def _count_accepted(record: CriterionCalibration, cast: Mapping[tuple[Votes, tuple[Doubt, ...]], int]) -> None:
    """The threshold was placed among some of the run's verdicts. This is what it accepts of them all."""
    if record.certified:
        judged = {key: count for key, count in cast.items() if key[0]}
        accepted = sum(count for key, count in judged.items() if (record.route(*key) or (0, False))[1])
        record.certified.accepted = accepted / sum(judged.values())


def _items_agreed(cases: Sequence[Case]) -> tuple[int, int] | None:
    agreed = compared = 0
    for case in cases:
        for (judge, people), count in case.items.items():
            if judge != "skipped" and people in ("pass", "fail"):
                compared += count
                agreed += count * (judge == people)
    return (agreed, compared) if compared else None


def _disagreements(
    cases: Sequence[Case], called: Floats, truth: Floats, chance: Floats, passing: Answer
) -> list[Disagreement]:
    first, second = sides(passing)
    both_known = ~np.isnan(called) & ~np.isnan(truth)
    found = []
    for row in np.flatnonzero(both_known & (called != truth)).tolist():
        passes = float(chance[row])
        confidence = None if np.isnan(passes) else round(passes if called[row] else 1 - passes, 4)
        judge, people = (first, second) if called[row] else (second, first)
        found.append(Disagreement(cases[row].id, judge, people, confidence, cases[row].reason))
    return nlargest(MOST_DISAGREEMENTS, found, key=lambda mistake: (mistake.confidence or 0, mistake.id))
