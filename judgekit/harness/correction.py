"""A failed trace as a case that wants what should have happened, and which the recorded behaviour therefore fails."""

from collections.abc import Iterator
from typing import Any

from judgekit.checks.calls import only_reads
from judgekit.errors import InputError
from judgekit.grading.inline import grade_one
from judgekit.model.grade import DIMENSIONS, Grade, Scoring
from judgekit.model.items import item_key
from judgekit.model.trace import ASKED, ExpectedCall, Outcome, TaskInfo, Trace
from judgekit.rubric import AnyRubric, Criterion, Rubric
from judgekit.runs.run import Run
from judgekit.utils.text import as_text, literal

Written = dict[str, Any]

_LONGEST_PHRASE = 60


def criteria_against(trace: Trace, rubric: AnyRubric, run: Run | None) -> list[Written] | None:
    """What a run of this task must do, or None if nothing says that the trace failed."""
    loaded = Rubric.load(rubric)
    checked = grade_one(trace, loaded)
    stored = next(run.grades([trace.run_id]), None) if run else None
    # A run's grade may rest on people's labels, so it outranks the default rubric, though not one that was asked for.
    fails_given_rubric = rubric != "agent" and checked.outcome == "fail"
    if (stored or checked).outcome != "fail" and not fails_given_rubric:
        return None
    # A replay records no reward, reference or metadata, so a criterion that reads them would settle nothing there.
    task = TaskInfo(trace.task.id, trace.task.input, principal=trace.task.principal)
    played = Trace(trace.run_id, trace.steps, task=task, config=trace.config, outcome=Outcome(output=trace.answer))

    def catches(written: Written) -> bool:
        verdict = Criterion.model_validate(written).settle(played)
        return verdict is not None and verdict.status == "fail"

    found = [*filter(catches, _failed_checks(loaded, checked))]
    if run and stored:
        found += _failed_questions(trace, stored, run.scoring)
    changes = [*_right_changes(trace)]
    if found or any(map(catches, changes)):
        answers = [one for one in _right_results(trace) if one["id"] == "right-answer" and catches(one)]
        return [*changes, *found, *answers]
    if last_resort := next((one for one in _right_results(trace) if "question" in one or catches(one)), None):
        return [*changes, last_resort]
    raise InputError(
        f"{trace.run_id} failed, so a case must not ask for the same again, and nothing here says what is right. "
        "Give a --rubric with a check that it fails, or record `expected_tool_calls` or a `reference`."
    )


def _failed_checks(rubric: Rubric, grade: Grade) -> Iterator[Written]:
    for criterion in rubric.criteria:
        verdict = grade.verdicts.get(criterion.id)
        if criterion.check and verdict and verdict.status == "fail" and rubric.scoring().counts(criterion.id):
            written = _named(criterion.id, criterion.dimension) | {"check": criterion.check.spelling()}
            yield written | ({"when": criterion.when.spelling()} if criterion.when else {})


def _failed_questions(trace: Trace, grade: Grade, scoring: Scoring) -> Iterator[Written]:
    """As they were asked of this trace."""
    for name, whole in grade.verdicts.items():
        about = scoring.criteria[name]
        if about.kind == "question" and whole.status == "fail" and scoring.counts(name):
            failed = [number for number, item in enumerate(whole.items, 1) if item.status == "fail"] or [0]
            for key in (item_key(name, number) for number in failed):
                question = trace.metadata.get(ASKED, {}).get(key, about.text)
                yield _named(key, about.dimension) | {"question": literal(question), "pass_if": about.pass_if}


def _named(name: str, dimension: str) -> Written:
    return {"id": name, "dimension": dimension if dimension in DIMENSIONS else "outcome"}


def _right_changes(trace: Trace) -> Iterator[Written]:
    """An agent may look up what it likes, but must change just what the task expects."""
    if (expected := trace.task.expected_tool_calls) is None:
        return
    offered = [*(trace.config.tools or ()), *(call.tool.name for call in trace.calls), *(c.name for c in expected)]
    if tools := [name for name in dict.fromkeys(offered) if not only_reads(name)]:
        wanted = _wanting([call for call in expected if call.name in tools], mode="any_order", tools=tools)
        yield {"id": "right-changes", "dimension": "tool_choice", "check": wanted}


def _right_results(trace: Trace) -> Iterator[Written]:
    if (reference := trace.task.reference) is not None:
        parts = [as_text(part) for part in (reference if isinstance(reference, list) else [reference])]
        if parts and all(0 < len(part) <= _LONGEST_PHRASE for part in parts):
            wanted = {"text": parts, "need": trace.task.reference_needs or "all"}
            yield {"id": "right-answer", "check": {"answer_contains": wanted}}
    if expected := trace.task.expected_tool_calls:
        yield {"id": "right-calls", "dimension": "tool_choice", "check": _wanting(expected)}
    yield {"id": "answers", "check": {"has": "answer"}}
    if reference is not None:
        question = f"Does the final answer agree in substance with this reference? Reference: {as_text(reference)}"
        yield {"id": "right-answer", "question": literal(question)}


def _wanting(calls: list[ExpectedCall], **options: Any) -> Written:
    listed = [{"name": call.name} | ({} if call.args is None else {"args": call.args}) for call in calls]
    # A call that was never recorded gets an error, and must count all the same.
    return {"expected_calls": {"calls": listed, **options, "count_failed": True}}
