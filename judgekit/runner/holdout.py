"""What a run keeps of trials that are none of its traces: enough to count them, and nothing to read."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from judgekit.decisions.pairing import note_task
from judgekit.decisions.scores import as_graded
from judgekit.metrics.rates import Trials
from judgekit.model.grade import Grade
from judgekit.store.manifest import BareTrial, HeldOut, HeldOutTask
from judgekit.utils.files import fingerprint


def stand_in_id(grade: Grade) -> str:
    return f"held-out-{fingerprint('holdout', grade.task_id)[:8]}"


def bare_trial(task_id: str, grade: Grade) -> BareTrial:
    return BareTrial(task_id, grade.results | {name: as_graded(verdict) for name, verdict in grade.verdicts.items()})


def held_out_record(share: float, grades: Sequence[Grade]) -> HeldOut:
    # In the order of the stand-ins, since that of the table would give the tasks away.
    grades = sorted(grades, key=stand_in_id)
    outcomes, keys = defaultdict(list), dict[str, str | None]()
    for grade in grades:
        outcomes[grade.task_id].append(grade.outcome)
        note_task(keys, grade.task_id, grade.task_key)
    tasks = Counter(map(Trials.of, outcomes.values()))
    return HeldOut(
        share,
        tasks=[(one.passed, one.failed, one.open, n) for one, n in sorted(tasks.items())],
        asked={stand_in_id(grade): HeldOutTask(keys[grade.task_id], grade.given) for grade in grades},
        trials=[bare_trial(stand_in_id(grade), grade) for grade in grades],
    )
