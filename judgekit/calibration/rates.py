"""Pass rates corrected for the judge's errors: predictions for every verdict, plus the labels' weighted residuals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import hypot, sqrt

import numpy as np

from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.table import Case, Table
from judgekit.grades import Scoring
from judgekit.stats import Z95, Estimate, wilson
from judgekit.verdict import Status

FEWEST_LABELS = 10
MOST_UNREACHED = 0.25
"""Above this share of verdicts that no label speaks for, a corrected rate would be a guess."""

_VALUES: dict[Status | None, float] = {"pass": 1.0, "fail": 0.0}


def corrected_rate(
    cases: Sequence[Case], predicted: Floats, sample: Sample, left_out: int = 0, ties: bool = False
) -> Estimate | None:
    """The share of `cases` that people would pass. Poor predictions widen the interval but do not bias it.

    A case that people mark `na` leaves the denominator or, with `ties`, counts as half.
    """
    labelled = sample.weight > 0
    unlabelled = int((~labelled).sum())
    if (unlabelled and labelled.sum() < FEWEST_LABELS) or sample.unreached.mean() > MOST_UNREACHED:
        return None
    applies = np.array([ties or case.truth != "na" for case in cases])
    value = np.array([_VALUES.get(case.truth, 0.5) for case in cases]) * applies * labelled
    known, passed = int((applies & labelled).sum()), float(value.sum())
    if not known:
        return None
    others = np.where(labelled, sample.weight - 1, 0)
    total = known + others @ applies + sample.unreached.sum()
    rate = (passed + predicted[~labelled].sum() + others @ (value - predicted)) / total
    # Logic alone bounds the rate, by letting every unlabelled verdict fall one way.
    least, most = passed / (known + unlabelled), (passed + unlabelled) / (known + unlabelled)
    rate = float(np.clip(rate, least, most))

    residual = np.where(applies, value, rate) - predicted
    below, above = (_reach(sign * residual, sample) for sign in (-1, 1))
    low = max(least, rate - (below + predicted[sample.unreached].sum()) / total)
    high = min(most, rate + (above + (1 - predicted)[sample.unreached].sum()) / total)
    if left_out:
        # The judged verdicts are themselves a random sample of the graded set.
        size = len(cases) * (len(cases) + left_out) / left_out
        drawn = wilson(rate * size, size) or Estimate(rate, 0, 1)
        low, high = rate - hypot(rate - low, rate - drawn.low), rate + hypot(high - rate, drawn.high - rate)
    return Estimate(rate, max(0.0, float(low)), min(1.0, float(high)))


def _reach(residual: Floats, sample: Sample) -> float:
    """How far above its estimate the total of the residuals may lie, as a score interval.

    Mistakes that were never seen have no variance, so half of one is imagined, on a label of typical weight. The
    variance also grows with the distance, as it does in Wilson's interval, at a rate that the skew gives.
    """
    speaking = sample.weight > 1
    if not speaking.any():
        return 0.0
    weight, task = sample.weight[speaking], sample.task[speaking]
    scale = np.sqrt(weight * (weight - 1))
    by_row = scale * (residual[speaking] - np.average(residual[speaking], weights=weight - 1))
    reaches = []
    # Labels may have been chosen one by one or a task at a time, so take the wider of the two.
    for terms, scales in ((by_row, scale), (np.bincount(task, by_row), np.bincount(task, scale))):
        typical = (scales**3).sum() / (scales @ scales)
        size = (scales @ scales) / typical**2
        variance = terms @ terms * size / max(size - 1, 0.5) + typical**2 / 2
        growth = Z95**2 / 2 * max(0.0, ((terms**3).sum() + typical**3 / 2) / variance)
        reaches.append(growth + sqrt(growth**2 + Z95**2 * variance))
    return float(max(reaches))


def whole_trace_rate(
    tables: Mapping[str, Table],
    predicted: Mapping[str, Floats],
    scoring: Scoring,
    settled: Mapping[str, Mapping[str, Status]],
    left_out: int = 0,
) -> Estimate | None:
    """The share of traces that would pass if people gave every verdict that is not in `settled` (by trace id).

    Only a trace with all of those labelled counts as labelled. Taking also those that one labelled failure decides
    would favour failures.
    """
    opened: dict[str, dict[str, tuple[Case, float, float]]] = defaultdict(dict)
    rarity: dict[tuple[str, str], float] = defaultdict(float)
    for name, table in tables.items():
        sample = Sample.of(table.cases)
        weights = np.where(sample.unreached, np.inf, sample.weight).tolist()
        for case, chance, weight in zip(table.cases, predicted[name].tolist(), weights, strict=True):
            if name not in settled[case.id]:
                opened[case.id][name] = case, chance, weight
                rarity[name, case.group] = max(rarity[name, case.group], weight)
    started = [[case.truth is not None for case, _, _ in parts.values()] for parts in opened.values()]
    piecemeal = sum(map(all, started)) < 0.9 * sum(map(any, started))

    traces, chances = [], []
    for trace_id, facts in settled.items():
        parts = opened.get(trace_id, {})
        outcome = scoring.decide({**facts, **dict.fromkeys(parts, "unsure")})
        if outcome != "review" or not parts:
            traces.append(Case(trace_id, trace_id, (), truth="pass" if outcome == "pass" else "fail", group="settled"))
            chances.append(float(outcome == "pass"))
            continue
        # The queue draws a trace's rows together, so a trace is as likely to be complete as its rarest row is drawn.
        name = max(parts, key=lambda name: rarity[name, parts[name][0].group])
        rarest, _, _ = parts[name]
        trace = Case(trace_id, rarest.task, (), group=rarest.group)
        if rarity[name, rarest.group] == np.inf or (piecemeal and not rarest.group):
            trace.group = repr((rarest.group, sorted(parts)))
        truths = {name: case.truth for name, (case, _, _) in parts.items() if case.truth}
        if len(truths) == len(parts):
            trace.truth = "pass" if scoring.decide({**facts, **truths}) == "pass" else "fail"
            trace.stands_for = max(weight for _, _, weight in parts.values()) - 1
            trace.hand_picked = not all(case.random for case, _, _ in parts.values())
        traces.append(trace)
        chances.append(_chance_of_passing(scoring, facts, {name: chance for name, (_, chance, _) in parts.items()}))
    complete = sum(trace.truth is not None and trace.group != "settled" for trace in traces)
    if complete < FEWEST_LABELS and any(trace.truth is None for trace in traces):
        return None
    return corrected_rate(traces, np.array(chances), Sample.of(traces), left_out)


def _chance_of_passing(scoring: Scoring, facts: Mapping[str, Status], chances: Mapping[str, float]) -> float:
    """A rough prediction, which the labels then correct: criteria that must pass are taken to be independent."""
    statuses, chance = dict(facts), 1.0
    for name, own in chances.items():
        must_pass = scoring.criteria[name].critical or scoring.criteria[name].dimension not in scoring.marks
        statuses[name] = "pass" if must_pass or own >= 0.5 else "fail"
        chance *= own if must_pass else 1
    return chance if scoring.decide(statuses) == "pass" else 0.0
