"""The corrected pass rate of whole traces, from the labels and predictions of their criteria."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np

from judgekit.calibration.rates import FEWEST_LABELS, corrected_rate
from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.table import Case, CaseTable
from judgekit.records.grade import Scoring
from judgekit.records.verdict import Status
from judgekit.stats import Estimate

Facts = Mapping[str, Status]


class _Part(NamedTuple):
    """One of a trace's verdicts that only a person can settle."""

    case: Case
    chance: float
    weight: float
    rarity: float
    """The largest weight in its group; infinite if no label speaks for the group."""


def whole_trace_rate(
    tables: Mapping[str, CaseTable],
    predicted: Mapping[str, Floats],
    scoring: Scoring,
    settled: Mapping[str, Facts],
    left_out: int = 0,
) -> Estimate | None:
    """The share of traces that would pass if people gave every verdict that is not in `settled` (by trace id).

    Only a trace with all of those labelled counts as labelled. Taking also those that one labelled failure decides
    would favour failures.
    """
    opened = _open_parts(tables, predicted, settled)
    labelled = [[part.case.truth is not None for part in parts.values()] for parts in opened.values()]
    piecemeal = sum(map(all, labelled)) < 0.9 * sum(map(any, labelled))
    traces, chances, complete = [], [], 0
    for trace_id, facts in settled.items():
        parts = opened.get(trace_id, {})
        outcome = scoring.decide({**facts, **dict.fromkeys(parts, "unsure")})
        if outcome == "review" and parts:
            traces.append(_as_case(parts, facts, scoring, piecemeal))
            chances.append(_chance_of_passing(parts, facts, scoring))
            complete += traces[-1].truth is not None
        else:
            # A trace that no answer could decide is in a group that no label speaks for.
            traces.append(
                Case(trace_id, trace_id, (), truth=None if outcome == "review" else outcome, group=f"{outcome}!")
            )
            chances.append(float(outcome == "pass"))
    if complete < FEWEST_LABELS and any(trace.truth is None for trace in traces):
        return None
    return corrected_rate(traces, np.array(chances), Sample.of(traces), left_out)


def _open_parts(
    tables: Mapping[str, CaseTable], predicted: Mapping[str, Floats], settled: Mapping[str, Facts]
) -> dict[str, dict[str, _Part]]:
    opened: dict[str, dict[str, _Part]] = defaultdict(dict)
    for name, table in tables.items():
        sample = Sample.of(table.cases)
        weights = np.where(sample.unreached, inf, sample.weight).tolist()
        rarity: dict[str, float] = defaultdict(float)
        for case, weight in zip(table.cases, weights, strict=True):
            rarity[case.group] = max(rarity[case.group], weight)
        for case, chance, weight in zip(table.cases, predicted[name].tolist(), weights, strict=True):
            if name not in settled[case.id]:
                opened[case.id][name] = _Part(case, chance, weight, rarity[case.group])
    return opened


def _as_case(parts: Mapping[str, _Part], facts: Facts, scoring: Scoring, piecemeal: bool) -> Case:
    """The queue draws a trace's rows together, so a trace is as likely to be complete as its rarest row is drawn.

    Where a file labels criteria `piecemeal`, the chance depends on which questions the trace has.
    """
    rarest = max(parts.values(), key=lambda part: part.rarity)
    trace = Case(rarest.case.id, rarest.case.task, (), group=rarest.case.group)
    if rarest.rarity == inf or (piecemeal and not trace.group):
        trace.group = repr((trace.group, *parts))
    truths = {name: part.case.truth for name, part in parts.items() if part.case.truth}
    if len(truths) == len(parts):
        trace.truth = "pass" if scoring.decide({**facts, **truths}) == "pass" else "fail"
        trace.stands_for = max(part.weight for part in parts.values()) - 1
        trace.hand_picked = not all(part.case.random for part in parts.values())
    return trace


def _chance_of_passing(parts: Mapping[str, _Part], facts: Facts, scoring: Scoring) -> float:
    """A rough prediction, which the labels then correct: criteria that must pass are taken to be independent."""
    statuses, chance = dict(facts), 1.0
    for name, part in parts.items():
        must_pass = scoring.criteria[name].critical or scoring.criteria[name].dimension not in scoring.marks
        statuses[name] = "pass" if must_pass or part.chance >= 0.5 else "fail"
        chance *= part.chance if must_pass else 1
    return chance if scoring.decide(statuses) == "pass" else 0.0
