"""How the ways of failing differ between two runs of the same tasks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import hypot
from statistics import NormalDist
from typing import Literal

from msgspec import Struct

from judgekit.failure_modes.features import TraceFeatures, TracePattern
from judgekit.failure_modes.finding import ModeDefinition, define_mode, read_features, same_traces, split_by_outcome
from judgekit.failure_modes.mining import mine
from judgekit.model.grade import Grade
from judgekit.runs.run import Run
from judgekit.utils.files import stable_random

MOST_TASKS = 2000
_FEWEST_TASKS = 3
_RISK = 0.05
"""Of reporting that any mode grew or shrank, when none did."""

Change = Literal["new", "gone", "grew", "shrank", "inconclusive"]


class ModeChange(Struct):
    id: str
    description: str
    base: int
    new: int
    """The failed traces that show it."""
    verdict: Change


class Failing(Struct):
    """The modes of one task's failures."""

    base: list[str]
    new: list[str]


class ModeChanges(Struct):
    tasks: int
    """How many were looked at: all that the runs share, or a sample of them."""
    modes: list[ModeChange]
    fails_differently: dict[str, Failing]
    """The tasks that fail in both runs, and with no mode in common."""


def mode_changes(base: Run, new: Run, in_base: Mapping[str, str]) -> ModeChanges | None:
    """`in_base` gives each shared task of the new run its id in the base. None if no mode is found."""
    before_judged, now_judged = ({about.judged_by for about in run.scoring.deciding.values()} for run in (base, new))
    # What one judge overlooks would pass for a new mode under the other.
    checks_only = bool(before_judged - now_judged - {None} and now_judged - before_judged - {None})
    shared = {task: in_base[task] for task in sorted(in_base, key=stable_random)[:MOST_TASKS]}
    base_traces = _features_by_task(base, {task: task for task in shared.values()}, checks_only)
    new_traces = _features_by_task(new, shared, checks_only)
    if not (base_traces and new_traces):
        return None
    names = _modes_of_either(base_traces, new_traces)
    if not names:
        return None
    before, after = _by_task(base_traces, list(names)), _by_task(new_traces, list(names))
    base_trials = Counter(features.task for features in base_traces)
    new_trials = Counter(features.task for features in new_traces)
    # Two-sided, with the risk divided among the modes.
    critical_z = NormalDist().inv_cdf(1 - _RISK / 2 / len(names))
    changes = []
    for pattern, about in names.items():
        was = {task: seen[pattern] for task, seen in before.items() if seen[pattern]}
        now = {task: seen[pattern] for task, seen in after.items() if seen[pattern]}
        moves = [now.get(task, 0) / new_trials[task] - was.get(task, 0) / base_trials[task] for task in was | now]
        verdict = _verdict(len(was), len(now), moves, critical_z)
        changes.append(ModeChange(about.id, about.description, sum(was.values()), sum(now.values()), verdict))
    differently = {
        task: Failing([names[p].id for p in before[task]], [names[p].id for p in after[task]])
        for task in before
        if task in after and (before[task] or after[task]) and not before[task] & after[task]
    }
    return ModeChanges(len(shared), sorted(changes, key=lambda change: -change.new), differently)


def _modes_of_either(base: Sequence[TraceFeatures], new: Sequence[TraceFeatures]) -> dict[TracePattern, ModeDefinition]:
    """Each run is searched alone: in both at once, whatever marks the worse run would go with failure."""
    both = [*base, *new]
    shown: dict[TracePattern, set[int]] = {}
    for pattern in [*mine(*split_by_outcome(new)), *mine(*split_by_outcome(base))]:
        own = {place for place, features in enumerate(both) if features.failed and features.has(pattern)}
        if not any(same_traces(own, other) for other in shown.values()):
            shown[pattern] = own
    return {pattern: define_mode(pattern, both) for pattern in shown}


def _features_by_task(run: Run, tasks: Mapping[str, str], checks_only: bool) -> list[TraceFeatures]:
    """The traces of the tasks that `tasks` has as keys, each under the id that it maps to."""
    with run.results() as state:
        # As graded: labels on one run alone, or its calibration, are no change in the agent.
        grades = {grade.id: grade for grade in state.stored.grades() if grade.task_id in tasks}
        found = read_features(state.stored, grades.keys())
    for features in found:
        features.task = tasks[features.task]
        if checks_only and features.failed and not _fails_a_check(grades[features.id]):
            features.failed = None
    return found


def _fails_a_check(grade: Grade) -> bool:
    return any(verdict.is_fact and verdict.status == "fail" for verdict in grade.explained.values())


def _by_task(traces: Sequence[TraceFeatures], patterns: Sequence[TracePattern]) -> dict[str, Counter[TracePattern]]:
    found: dict[str, Counter[TracePattern]] = defaultdict(Counter)
    for features in traces:
        if features.failed:
            found[features.task].update(pattern for pattern, _ in features.shows(patterns))
    return dict(found)


def _verdict(was: int, now: int, moves: Sequence[float], critical_z: float) -> Change:
    """By the normal form of the sign-flip test.

    `was` and `now` count the tasks that show the mode. `moves` has each one's change in the share of trials that do.
    """
    if was == 0 and now >= _FEWEST_TASKS:
        return "new"
    if now == 0 and was >= _FEWEST_TASKS:
        return "gone"
    if abs(sum(moves)) <= critical_z * hypot(*moves):
        return "inconclusive"
    return "grew" if sum(moves) > 0 else "shrank"
