"""What a run of scenarios says about the harness."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, variance
from typing import NamedTuple

from msgspec import Struct

from judgekit.checks.matching import best_matching
from judgekit.checks.values import difference
from judgekit.errors import InputError
from judgekit.harness.criteria import ENDED_CLEANLY
from judgekit.metrics.rates import Rate, Trials, rate_by_task, reliability
from judgekit.model.grade import Grade
from judgekit.model.trace import Trace, call_key
from judgekit.redaction.pseudonyms import id_digest
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath

_LASTING_ERRORS = ("denied", "revoked", "invalid_arguments", "unknown_tool", "not_found")


class Figures(Struct):
    """For a group of trials. A figure with nothing to measure is None."""

    trials: int
    success: Rate | None
    multi_step_success: Rate | None
    """Where more than one call is expected."""
    tool_selection: float | None
    """The share of expected calls for which the right tool was called."""
    argument_accuracy: float | None
    """The share of those that also had the right arguments."""
    unneeded_calls: float | None
    """The share of calls that were neither expected nor the retry of a failure."""
    context_overflow: float
    """The share of trials in which a request exceeded the window, even if the harness recovered."""
    steps: float
    model_calls: float
    seconds: float
    tokens: float
    """These four are means over trials."""


class FaultFigures(Struct):
    trials: int
    """Those in which the fault struck."""
    recovery: Rate | None
    useless_retry: float
    """The share of them that repeated a call which could not succeed, or which had already taken effect."""


class Stability(Struct):
    pass_hat_k: dict[int, float | None]
    variance: float | None
    """Of pass and fail within a scenario, averaged over those with several trials."""
    flaky: list[str]


class Flaw(Struct):
    """A scenario that failed, and the first failure's cause."""

    scenario: str
    expects: str | None
    failed: int
    trials: int
    trace: str
    criterion: str
    reason: str


class HarnessSummary(Struct):
    name: str
    overall: Figures
    by_level: dict[str, Figures]
    by_fault: dict[str, FaultFigures]
    stability: Stability
    stop_reasons: dict[str, int]
    flaws: list[Flaw]
    """Simplest level first, since one flaw there often explains the rest."""


class _TrialMeasures(NamedTuple):
    grade: Grade
    level: str
    faults: list[str]
    description: str | None
    counts: Counter[str]


def summarize_harness(run: StrPath | Run, traces: Iterable[Trace] | None = None) -> HarnessSummary:
    """`traces` stand in for those that the run has stored, if it has."""
    run = Run.load(run)
    grades = {id_digest(grade.id): grade for grade in run.grades()}
    played = (trace for trace in traces or run.traces() if "faults" in trace.metadata)
    trials = [_measure(grades[id_digest(trace.run_id)], trace) for trace in played]
    if not trials:
        raise InputError(f"{run.path}: holds no traces of scenarios. Give a folder that `judgekit run` wrote.")
    by_scenario = _group(trials, lambda trial: [trial.grade.task_id])
    flaws = [(group[0].level, flaw) for group in by_scenario.values() if (flaw := _flaw(group))]
    return HarnessSummary(
        name=", ".join(sorted({str(grade.facts.config.get("harness_version")) for grade in grades.values()})),
        overall=_figures(trials),
        by_level={level: _figures(group) for level, group in _group(trials, lambda trial: [trial.level]).items()},
        by_fault={
            kind: FaultFigures(len(group), _success(group), fmean(t.counts["useless_retries"] > 0 for t in group))
            for kind, group in _group(trials, lambda trial: trial.faults).items()
        },
        stability=_stability(by_scenario),
        stop_reasons=dict(Counter(str(trial.grade.facts.stop_reason) for trial in trials).most_common()),
        flaws=[flaw for _, flaw in sorted(flaws, key=lambda pair: pair[0])],
    )


def _measure(grade: Grade, trace: Trace) -> _TrialMeasures:
    events = Counter(step.event for step in trace.steps)
    retries, useless = _retries(trace)
    counts = Counter(model_calls=events["model_request"], overflowed=min(1, events["context_overflow"]))
    counts.update(useless_retries=useless, steps=events["model_request"] + len(trace.calls), tokens=trace.tokens or 0)
    if (expected := trace.task.expected_tool_calls) is not None:
        made = [call.tool for call in trace.calls]
        wanted = Counter(call.name for call in expected)
        fitting = [
            [i for i, c in enumerate(made) if c.name == e.name and not difference(e.args or {}, c.args, partial=True)]
            for e in expected
        ]
        counts.update(
            expected=len(expected),
            selected=(wanted & Counter(call.name for call in made)).total(),
            accurate=len(best_matching(fitting)),
            calls=len(made),
            unneeded=(Counter(call.name for call in made) - retries - wanted).total(),
        )
    about = trace.metadata
    return _TrialMeasures(grade, about["level"], about["faults"].split(), about.get("expects"), counts)


def _retries(trace: Trace) -> tuple[Counter[str], int]:
    """Repeats of a failed call by tool, and how many of them were useless."""
    committed = {effect.step for effect in trace.effects or ()}
    failures: dict[object, bool] = {}  # by call: whether it had taken effect, or never could
    retries: Counter[str] = Counter()
    useless = 0
    for step, call in trace.calls:
        key = call_key(call)
        final = step in committed or (call.error or "").startswith(_LASTING_ERRORS)
        if key in failures:
            retries[call.name] += 1
            if failures[key] and final:
                useless += 1
        if call.error is None:
            failures.pop(key, None)
        else:
            failures[key] = final or failures.get(key, False)
    return retries, useless


def _group(
    trials: Iterable[_TrialMeasures], keys: Callable[[_TrialMeasures], list[str]]
) -> dict[str, list[_TrialMeasures]]:
    groups = defaultdict(list)
    for trial in trials:
        for key in keys(trial):
            groups[key].append(trial)
    return dict(sorted(groups.items()))


def _success(trials: Iterable[_TrialMeasures]) -> Rate | None:
    return rate_by_task((trial.grade.task_id, trial.grade.outcome) for trial in trials)


def _figures(trials: Sequence[_TrialMeasures]) -> Figures:
    total = sum((trial.counts for trial in trials), Counter[str]())

    def share(part: str, whole: str) -> float | None:
        return total[part] / total[whole] if total[whole] else None

    return Figures(
        trials=len(trials),
        success=_success(trials),
        multi_step_success=_success(trial for trial in trials if trial.counts["expected"] > 1),
        tool_selection=share("selected", "expected"),
        argument_accuracy=share("accurate", "selected"),
        unneeded_calls=share("unneeded", "calls"),
        context_overflow=total["overflowed"] / len(trials),
        steps=total["steps"] / len(trials),
        model_calls=total["model_calls"] / len(trials),
        seconds=fmean(trial.grade.facts.wall_time_s or 0 for trial in trials),
        tokens=total["tokens"] / len(trials),
    )


def _stability(by_scenario: Mapping[str, list[_TrialMeasures]]) -> Stability:
    fell = {name: Trials.of([trial.grade.outcome for trial in group]) for name, group in by_scenario.items()}
    spreads = [variance([1] * t.passed + [0] * t.failed) for t in fell.values() if t.passed + t.failed > 1]
    return Stability(
        pass_hat_k={row.k: row.all_pass.value for row in reliability(Counter(fell.values()))},
        variance=fmean(spreads) if spreads else None,
        flaky=[name for name, trials in fell.items() if trials.passed and trials.failed],
    )


def _flaw(trials: Sequence[_TrialMeasures]) -> Flaw | None:
    failed = [trial.grade for trial in trials if trial.grade.outcome == "fail"]
    if not failed:
        return None
    grade = failed[0]
    wanting = {name: verdict for name, verdict in grade.verdicts.items() if verdict.status == "fail"}
    # The earliest evidence is the likeliest cause. A verdict about an absence is the effect of an early end.
    name = min(wanting, key=lambda name: (wanting[name].step or float("inf"), name != ENDED_CLEANLY))
    return Flaw(grade.task_id, trials[0].description, len(failed), len(trials), grade.id, name, wanting[name].reason)
