"""gate.md: a release decision as a comment on a pull request."""

from collections.abc import Iterator

from judgekit.decisions import gate_text
from judgekit.decisions.gate import Gate
from judgekit.decisions.task_changes import TaskChange
from judgekit.model.run_files import GATE
from judgekit.runs.run import Run
from judgekit.utils.files import replacing
from judgekit.utils.markdown import code, prose, table

# A GitHub comment holds 65,536 characters.
_REASONS, _TASKS, _NAMES = 12, 30, 20


def comment(result: Gate) -> str:
    return "\n\n".join(filter(None, _blocks(result))) + "\n"


def write_comment(run: Run, result: Gate) -> None:
    with replacing(run.path / GATE) as file:
        file.write(comment(result).encode())


def _blocks(result: Gate) -> Iterator[str | None]:
    yield f"### judgekit: {gate_text.decision(result)}"
    yield " ".join(filter(None, [gate_text.change(result), gate_text.could_miss(result)]))
    deciding = [part for part in (result.overall, *result.parts.values()) if part.status == result.decision]
    reasons = list(dict.fromkeys(reason for part in (*deciding, result.overall) for reason in part.reasons))
    yield "\n".join(f"- {prose(reason)}" for reason in reasons[:_REASONS])
    yield " ".join(map(prose, list(gate_text.to_label(result))[-_REASONS:]))
    if worse := gate_text.worse_tasks(result):
        header = ["task", "", "baseline", "now", "criterion", "step", "reason"]
        yield table(header, map(_row, worse[:_TASKS]))
        if len(worse) > _TASKS:
            yield f"More are in report.html, beside these {_TASKS}."
    for title, tasks in gate_text.other_tasks(result).items():
        named = [f"{code(task.id)} ({gate_text.trials(task)[1]} pass)" for task in tasks[:_NAMES]]
        yield f"**{title}:** {', '.join(named)}{' and more' if len(tasks) > _NAMES else ''}."
    yield f"**Cost:** {gate_text.cost(result)}"


def _row(task: TaskChange) -> list[str]:
    step = "" if task.step is None else str(task.step)
    evidence = code(task.criterion or ""), step, code(task.reason)
    return [code(task.id), gate_text.state(task), *gate_text.trials(task), *evidence]
