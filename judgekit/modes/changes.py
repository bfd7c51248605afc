"""How the ways of failing differ between two runs of the same tasks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Literal

from msgspec import Struct

from judgekit.modes.finding import read_signs, same_traces, sides
from judgekit.modes.mining import mine
from judgekit.modes.naming import named
from judgekit.modes.signs import Pattern, Signs
from judgekit.plumbing.files import lot
from judgekit.runs.run import Run

MOST_TASKS = 2000
_FEWEST_TASKS = 3


class ModeChange(Struct):
    id: str
    description: str
    base: int
    new: int
    """The failed traces that show it."""
    verdict: Literal["new", "gone", "grew", "shrank", "inconclusive"]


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
    shared = {task: in_base[task] for task in sorted(in_base, key=lot)[:MOST_TASKS]}
    runs = _signs(base, {task: task for task in shared.values()}), _signs(new, shared)
    if not all(runs):
        return None
    # Each run is searched alone: in both at once, whatever marks the worse run would go with failure.
    both, shown = [*runs[0], *runs[1]], dict[Pattern, set[int]]()
    for pattern in [*mine(*sides(runs[1])), *mine(*sides(runs[0]))]:
        own = {n for n, signs in enumerate(both) if signs.failed and any(signs.shows([pattern]))}
        if not any(same_traces(own, other) for other in shown.values()):
            shown[pattern] = own
    names = {pattern: named(pattern, both) for pattern in shown}
    if not names:
        return None
    before, after = (_by_task(run, list(names)) for run in runs)
    trials = [Counter(signs.task for signs in run) for run in runs]
    bar, changes = NormalDist().inv_cdf(1 - 0.025 / len(names)), []
    for pattern, about in names.items():
        was, now = ({task: seen[pattern] for task, seen in run.items() if seen[pattern]} for run in (before, after))
        moves = [now.get(task, 0) / trials[1][task] - was.get(task, 0) / trials[0][task] for task in was | now]
        verdict = _verdict(len(was), len(now), moves, bar)
        changes.append(ModeChange(about.id, about.description, sum(was.values()), sum(now.values()), verdict))
    differently = {
        task: Failing([names[p].id for p in before[task]], [names[p].id for p in after[task]])
        for task in before
        if task in after and (before[task] or after[task]) and not before[task] & after[task]
    }
    return ModeChanges(len(shared), sorted(changes, key=lambda change: -change.new), differently)


def _signs(run: Run, tasks: Mapping[str, str]) -> list[Signs]:
    with run.snapshot() as state:
        found = read_signs(state, {grade.id for grade in state.grades() if grade.task_id in tasks})
    for signs in found:
        signs.task = tasks[signs.task]
    return found


def _by_task(traces: Sequence[Signs], patterns: Sequence[Pattern]) -> dict[str, Counter[Pattern]]:
    found: dict[str, Counter[Pattern]] = defaultdict(Counter)
    for signs in (signs for signs in traces if signs.failed):
        found[signs.task].update(pattern for pattern, _ in signs.shows(patterns))
    return dict(found)


def _verdict(
    was: int, now: int, moves: Sequence[float], bar: float
) -> Literal["new", "gone", "grew", "shrank", "inconclusive"]:
    """By the normal form of the sign-flip test, over the tasks' changes in share."""
    if not min(was, now) and max(was, now) >= _FEWEST_TASKS:
        return "new" if now else "gone"
    if abs(sum(moves)) <= bar * sum(move**2 for move in moves) ** 0.5:
        return "inconclusive"
    return "grew" if sum(moves) > 0 else "shrank"
