"""The tasks that an author should look at, each with what went wrong in it."""

from typing import Literal

import numpy as np
from msgspec import Struct

from judgekit.decisions.baseline import Baseline
from judgekit.decisions.scores import as_labelled
from judgekit.decisions.suite import Counts
from judgekit.model.grade import Grade, Scoring
from judgekit.utils.text import one_line

MOST_TASKS = 200

TaskState = Literal["broken", "in_doubt", "flaky", "fixed", "added"]


class TaskChange(Struct):
    id: str
    state: TaskState
    """`in_doubt` has stopped passing, in too few trials to tell broken from flaky."""
    base: tuple[int, int]
    new: tuple[int, int]
    """The trials that passed, and all of them, with any that were played again."""
    trace: str | None = None
    """One that fails, unless the task is held out. The rest is about it."""
    criterion: str | None = None
    step: int | None = None
    reason: str = ""

    @property
    def loss(self) -> float:
        """How far the share of its trials that pass has fallen."""
        return self.base[0] / self.base[1] - self.new[0] / self.new[1] if self.base[1] else 0


def task_changes(baseline: Baseline) -> list[TaskChange]:
    """The gravest first. Tasks that are as steady as before are left out."""
    pair, breaks = baseline.pair, baseline.breaks
    base, first_trials = (Counts.of(scores, len(pair.ids)) for scores in pair.both(None, as_labelled))
    new = first_trials.plus(Counts.of(pair.new.replays(pair.scoring), len(pair.ids)))
    was_failing = (base.failed > 0) & (base.failed == base.trials)
    by_state: dict[TaskState, list[int]] = {
        "broken": breaks.broken,
        "in_doubt": list(breaks.in_doubt),
        "flaky": [task for task in breaks.flaky if new.trials[task] and base.trials[task]],
        "fixed": np.flatnonzero(was_failing & (new.passed > 0) & (new.passed == new.trials)).tolist(),
        "added": np.flatnonzero((base.trials == 0) & (new.trials > 0)).tolist(),
    }
    # A task may have had another id in the baseline.
    ids = {number: task for task, number in pair.new.numbers.items()}
    changes: dict[int, TaskChange] = {}
    for state, tasks in by_state.items():
        for task in tasks[:MOST_TASKS]:
            before, now = ((int(side.passed[task]), int(side.trials[task])) for side in (base, new))
            changes[task] = TaskChange(ids[task], state, before, now)

    run = pair.new
    # Held-out trials come after the traces.
    fails = pair.scores(run, None, as_labelled).passed[: int(run.sampled.sum())] == 0
    failing_rows = np.flatnonzero(run.sampled)[fails][::-1]
    first_failure = dict(zip(run.task[failing_rows].tolist(), failing_rows.tolist(), strict=True))
    explained = [task for task in changes if task in first_failure]
    for task, grade in zip(explained, run.grades(first_failure[task] for task in explained), strict=True):
        _explain(changes[task], grade, pair.scoring)
    order = list(by_state)
    return sorted(changes.values(), key=lambda change: (order.index(change.state), -change.loss))


def _explain(change: TaskChange, grade: Grade, compared: Scoring) -> None:
    """By a criterion that both runs have, and that can fail a trace, where there is one."""
    failed = [name for name, verdict in grade.explained.items() if as_labelled(verdict) == "fail"]
    deciding = [name for name in failed if name in compared.criteria and compared.counts(name)]
    change.trace, change.criterion = grade.id, next(iter(deciding or failed), None)
    if grade.ending == "fail":
        change.reason = "the run ended with an error"
    elif change.criterion:
        verdict = grade.explained[change.criterion]
        change.step, change.reason = verdict.step, one_line(verdict.reason, 300)
