"""A release decision in words, for the terminal and for a pull request alike."""

from collections.abc import Iterator
from math import ceil

from judgekit.decisions.gate import Gate
from judgekit.decisions.task_changes import TaskChange
from judgekit.reports.wording import count, dollars, percent, spent

_OTHERS = {"flaky": "Flaky", "fixed": "Fixed", "added": "New"}


def decision(result: Gate) -> str:
    return result.decision.replace("_", " ").capitalize()


def change(result: Gate) -> str | None:
    found = result.comparison
    if not found or found.base is None or found.new is None:
        return None
    went = f"The pass rate went from {percent(found.base)} to {percent(found.new)}, over {count(found.tasks, 'task')}"
    left_out = [count(found.open, "open trial")] if found.open else []
    if found.not_compared:
        left_out.append(f"{len(found.not_compared):,} of the criteria")
    return f"{went}, leaving out {' and '.join(left_out)}." if left_out else f"{went}."


def could_miss(result: Gate) -> str | None:
    if result.decision != "release" or not result.could_miss:
        return None
    missed = f"This could have missed a drop of up to {count(ceil(100 * result.could_miss), 'point')}"
    return f"{missed} on these tasks. More trials of both runs narrow that." if result.fixed_suite else f"{missed}."


def to_label(result: Gate) -> Iterator[str]:
    for criterion, traces in result.to_label.items():
        yield f"Label {criterion} on these traces: {', '.join(traces)}."
    if result.to_label:
        yield (
            "Read them in `judgekit view`. Put pass or fail in a file with the columns id, criterion and label, and "
            "give it to `judgekit review import RUN FILE`. Then run `judgekit gate`."
        )


def worse_tasks(result: Gate) -> list[TaskChange]:
    """Those that broke or may have. Where none of those explains a refusal, the flaky ones that pass less often."""
    shows_flaky = result.decision != "release" and not any(task.state == "broken" for task in result.tasks)
    return [
        task
        for task in result.tasks
        if task.state in ("broken", "in_doubt") or (shows_flaky and task.state == "flaky" and task.loss > 0)
    ]


def other_tasks(result: Gate) -> dict[str, list[TaskChange]]:
    """Under their titles."""
    worse = {task.id for task in worse_tasks(result)}
    groups = {
        title: [task for task in result.tasks if task.state == state and task.id not in worse]
        for state, title in _OTHERS.items()
    }
    return {title: tasks for title, tasks in groups.items() if tasks}


def state(task: TaskChange) -> str:
    return "no pass" if task.state == "in_doubt" else task.state


def trials(task: TaskChange) -> list[str]:
    """Those that passed, in the baseline and now."""
    return [f"{passed} of {played}" for passed, played in (task.base, task.new)]


def cost(result: Gate) -> str:
    found = result.cost
    again = f", and {found.replays:,} more of tasks that were played again" if found.replays else ""
    agent = "The agent records no cost." if found.agent_usd is None else f"The agent cost {dollars(found.agent_usd)}."
    shift = result.comparison.shifts.get("cost_usd") if result.comparison else None
    if shift:
        agent += f" A trial went from {dollars(shift.base)} to {dollars(shift.new)}."
    models = f" Judging took {spent(found.models)}." if found.models.requests else ""
    return f"{count(found.trials, 'trial')}{again}. {agent}{models}"
