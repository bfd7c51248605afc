"""The fixtures `assert_trace` and `assert_scenario`.

pytest imports this module at every start, so the rest of judgekit is imported only once a fixture is called.
"""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from judgekit.records.grade import Grade
    from judgekit.records.trace import Trace
    from judgekit.runs.run import Run

_TRACES_SHOWN = 3


@pytest.fixture
def assert_trace(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., "Run"]:
    """`assert_trace(traces, rubric="agent", check=None, **options)` fails the test unless every trace passes.

    `traces` is a path, a Trace, a dict in any format that judgekit reads, or a list of one of those kinds.
    `rubric` is a name, a file, a Rubric, or what a rubric file would hold; `check` is a single check in its place.
    `options` are those of `judgekit.grade`.
    """

    def assert_passes(traces: Any, rubric: Any = "agent", *, check: Any = None, **options: Any) -> "Run":
        __tracebackhide__ = True
        from judgekit.checks import load_checks
        from judgekit.grading.traces import grade
        from judgekit.rubric import Rubric

        folder = tmp_path_factory.mktemp("judgekit")
        if isinstance(traces, dict) or (isinstance(traces, list) and traces and isinstance(traces[0], dict)):
            file = folder / "trace.json"
            file.write_text(json.dumps(traces))
            traces = file
        if check is not None:
            if rubric != "agent":
                raise TypeError("give a rubric or a check, not both")
            rubric = {"id": "check", "check": check}
        if isinstance(rubric, dict | list):
            rubric = Rubric.model_validate(rubric, context={"checks": load_checks(options.get("checks") or ())})
        return _require_passes(grade(traces, rubric, **{"out": folder / "run", **options}))

    return assert_passes


@pytest.fixture
def assert_scenario(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., "Run"]:
    """`assert_scenario(scenarios, harness, **options)` plays scenarios, and fails the test unless every trial passes.

    The arguments are those of `judgekit.run_scenarios`.
    """

    def assert_passes(scenarios: Any, harness: Any = None, **options: Any) -> "Run":
        __tracebackhide__ = True
        from judgekit.bench.runner import run_scenarios

        folder = tmp_path_factory.mktemp("judgekit")
        return _require_passes(run_scenarios(scenarios, harness, **{"out": folder, **options}))

    return assert_passes


def _require_passes(run: "Run") -> "Run":
    __tracebackhide__ = True
    if lines := list(_objections(run)):
        pytest.fail("\n".join([*lines, f"Report: {run.path / 'report.html'}"]))
    return run


def _objections(run: "Run") -> Iterator[str]:
    from judgekit.reports.wording import count

    wanting = (grade for grade in run.grades() if grade.outcome != "pass")
    shown = list(islice(wanting, _TRACES_SHOWN))
    traces = {trace.run_id: trace for trace in run.traces({grade.id for grade in shown})} if shown else {}
    for grade in shown:
        yield from _evidence(grade, traces.get(grade.id))
    if more := sum(1 for _ in wanting):
        yield f"… and {count(more, 'more trace')} that did not pass."
    if run.manifest.unreadable:
        yield f"{count(run.manifest.unreadable, 'record')} could not be read: {run.manifest.problems[0]}"
    if run.manifest.stopped:
        yield f"Stopped early: {run.manifest.stopped}"


def _evidence(grade: "Grade", trace: "Trace | None") -> Iterator[str]:
    from judgekit.plumbing.text import one_line
    from judgekit.records.transcript import entries

    wanting = {name: verdict for name, verdict in grade.explained.items() if verdict.status not in ("pass", "na")}
    failed = {name: verdict for name, verdict in wanting.items() if verdict.status == "fail"}
    outcome = "failed" if grade.outcome == "fail" else "is undecided, which is not a pass"
    yield f"{one_line(grade.id)} {outcome}: {', '.join(failed or wanting) or 'no criterion applies'}"
    steps = {entry.step: str(entry) for entry in entries(trace)} if trace else {}
    for name, verdict in (failed if grade.outcome == "fail" else wanting).items():
        yield f"  {name} ({verdict.status}): {one_line(verdict.reason)}"
        if verdict.quote:
            yield f"    quote: {one_line(verdict.quote)}"
        if verdict.step in steps:
            yield f"    {one_line(steps[verdict.step])}"
    if grade.outcome == "review" and any(verdict.skipped_for == "no_judge" for verdict in wanting.values()):
        yield "  Pass judge=… to have the questions answered, or checks_only=True to leave them out."
