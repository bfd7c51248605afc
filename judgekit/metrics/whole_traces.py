"""The corrected pass rate of whole traces, from the same sample as that of their criteria."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from math import inf, isnan, nan, prod
from typing import NamedTuple

import numpy as np

from judgekit.metrics.correction import FEWEST_LABELS, MOST_UNREACHED, Corrected, corrected_rate
from judgekit.metrics.opinions import Stance
from judgekit.metrics.predictors import LEANING, Facts, Predictors, mean_leaning
from judgekit.metrics.sample import Sample
from judgekit.metrics.table import Case, CaseTable
from judgekit.model.calibration import SamplingError
from judgekit.model.grade import Scoring
from judgekit.model.verdict import Status
from judgekit.stats import Estimate

_NOTHING_KNOWN = Corrected(Estimate(0.5, 0, 1), SamplingError())
_DECIDED: dict[str, Status] = {"pass": "pass", "fail": "fail"}
_HABIT = 0.8
"""Reviewers stop at a failure as a habit if this share of the traces that they left unfinished had one."""
_MOST_UNFINISHED = 0.1
"""Above this share of the traces that were begun, each criterion is taken to be labelled on traces of its own."""


class _Part(NamedTuple):
    """One of a trace's verdicts that only a person can settle."""

    case: Case
    leaning: float
    chance: float
    weight: float
    rarity: float
    """The largest weight in its group; infinite if no label speaks for the group."""

    @property
    def said(self) -> Status:
        """The side that the judges lean to."""
        if self.leaning == 0:
            return "unsure"
        return "pass" if self.leaning > 0 else "fail"


_Parts = dict[str, _Part]


def whole_trace_rate(
    tables: Mapping[str, CaseTable], predictors: Predictors, scoring: Scoring, settled: Mapping[str, Facts]
) -> Corrected | None:
    """The share of traces that would pass if people gave every verdict that is not in `settled` (by trace id)."""
    opened, rule = _open_parts(tables, predictors, settled), _Rule(scoring)
    fixed, waiting = Counter[str](), {}
    for trace_id, facts in settled.items():
        parts = opened.get(trace_id, {})
        outcome = rule.outcome(facts, dict.fromkeys(parts, "unsure"))
        if outcome == "review" and parts and rule.outcome(facts, dict.fromkeys(parts, "pass")) == "pass":
            waiting[trace_id] = parts
        else:
            fixed[outcome] += 1
    read = sum(all(part.case.drawn for part in parts.values()) for parts in opened.values())
    traces = _as_cases(waiting, settled, rule)
    unlabelled = sum(trace.truth is None for trace in traces)
    if unlabelled and read < FEWEST_LABELS:
        return None
    found = None
    if traces:
        said = np.array([_stance(parts, settled[trace_id], rule) for trace_id, parts in waiting.items()])
        found = corrected_rate(traces, predictors.of_traces(list(waiting), [Stance(*said.T)]).all)
    if fixed["review"] + (0 if found else len(traces)) > MOST_UNREACHED * len(settled):
        return None
    total = len(settled)
    return (found or _NOTHING_KNOWN).within(len(traces) / total, fixed["pass"] / total, fixed["review"] / total)


class _Rule:
    """The rubric's rule for outcomes, worked out once for each pattern."""

    def __init__(self, scoring: Scoring) -> None:
        self._decide = cache(lambda *statuses: scoring.decide(dict(statuses)))

    def outcome(self, facts: Facts, answers: Mapping[str, Status]) -> str:
        return self._decide(*facts.items(), *answers.items())

    def truth(self, facts: Facts, parts: _Parts, known: list[str]) -> Status | None:
        """What the `known` labels come to, if they are enough."""
        answers: dict[str, Status] = dict.fromkeys(parts, "unsure")
        for name in known:
            answers[name] = parts[name].case.truth or "unsure"
        return _DECIDED.get(self.outcome(facts, answers))


def _open_parts(
    tables: Mapping[str, CaseTable], predictors: Predictors, settled: Mapping[str, Facts]
) -> dict[str, _Parts]:
    opened: dict[str, _Parts] = defaultdict(dict)
    for name, table in tables.items():
        sample, panel = Sample.drawn(table.cases), predictors.stances[name]
        weights = np.where(sample.unreached, inf, sample.weight).tolist()
        rarity: dict[str, float] = defaultdict(float)
        for case, weight in zip(table.cases, weights, strict=True):
            rarity[case.group] = max(rarity[case.group], weight)
        said = zip(table.cases, mean_leaning(panel).tolist(), panel[0].chance.tolist(), weights, strict=True)
        for case, leaning, chance, weight in said:
            if name not in settled[case.id]:
                opened[case.id][name] = _Part(case, leaning, chance, weight, rarity[case.group])
    return opened


def _as_cases(waiting: Mapping[str, _Parts], settled: Mapping[str, Facts], rule: _Rule) -> list[Case]:
    """A trace is in the sample if all its verdicts are.

    Taking also those that one labelled failure decides would favour failures, unless reviewers stop at a failure as a
    habit: then leaving them out would favour passes.
    """
    drawn = {trace_id: [name for name, p in parts.items() if p.case.drawn] for trace_id, parts in waiting.items()}
    begun = [trace_id for trace_id, names in drawn.items() if names]
    read = {i for i, parts in waiting.items() if all(part.case.drawn or part.case.abstained for part in parts.values())}
    unfinished = [trace_id for trace_id in begun if trace_id not in read]
    cut_short = {i for i in unfinished if rule.truth(settled[i], waiting[i], drawn[i]) == "fail"}
    habit = len(cut_short) >= _HABIT * len(unfinished)
    piecemeal = not habit and len(unfinished) > _MOST_UNFINISHED * len(begun)
    traces = []
    for trace_id, parts in waiting.items():
        facts, rarest = settled[trace_id], max(parts.values(), key=lambda part: part.rarity)
        trace = Case(trace_id, rarest.case.task, (), role="picked", group=rarest.case.group)
        # Where a file labels each criterion on other traces, the chance of a whole one depends on its questions.
        if rarest.rarity == inf or (piecemeal and not trace.group):
            trace.group = repr((trace.group, *parts))
        if labelled := [name for name, part in parts.items() if part.case.truth]:
            trace.truth = rule.truth(facts, parts, labelled)
            worked_through = [name for name in labelled if parts[name].case.settled]
            trace.settled = rule.truth(facts, parts, worked_through) is not None
        trace.abstained = trace_id in read and trace.truth is None
        if trace_id in read or (habit and trace_id in cut_short):
            trace.role = "sample"
            trace.stands_for = max(part.weight for part in parts.values()) - 1 if trace.group else 1
        traces.append(trace)
    return traces


def _stance(parts: _Parts, facts: Facts, rule: _Rule) -> tuple[float, float, float]:
    """What the judge makes of a whole trace, as if its questions were independent."""
    if any(isnan(part.leaning) for part in parts.values()):
        return nan, nan, nan
    outcome = rule.outcome(facts, {name: part.said for name, part in parts.items()})
    chance = prod(0.5 + 0.4 * part.leaning if isnan(part.chance) else part.chance for part in parts.values())
    return LEANING.get(outcome, 0.0), chance, 0.0
