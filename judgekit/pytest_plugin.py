"""The fixtures `assert_trace` and `assert_scenario`.

pytest imports this module at every start, so the rest of judgekit is imported only once a fixture is called.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from judgekit.model.grade import Grade
    from judgekit.model.trace import Trace
    from judgekit.runs.run import Run

_TRACES_SHOWN = 3


@pytest.fixture
def assert_trace(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., "Run"]:
    """`assert_trace(traces, rubric="agent", check=None, min_pass_rate=1, **options)` fails the test unless all pass.

    `traces`, `rubric` and `options` are those of `judgekit.grade`; `check` is a single check in the rubric's place.
    `traces` may also be a Run that is graded already. With `min_pass_rate`, that share of them must pass.
    """

    def assert_passes(
        traces: Any, rubric: Any = "agent", *, check: Any = None, min_pass_rate: float = 1, **options: Any
    ) -> "Run":
        __tracebackhide__ = True
        from judgekit.grading.traces import grade
        from judgekit.runs.run import Run

        if isinstance(traces, Run):
            if (rubric, check, options) != ("agent", None, {}):
                raise TypeError("a Run is graded already, so only min_pass_rate goes with it")
            return _require_passes(traces, min_pass_rate)
        folder = tmp_path_factory.mktemp("judgekit")
        if check is not None:
            if rubric != "agent":
                raise TypeError("give a rubric or a check, not both")
            rubric = {"id": "check", "check": check}
        return _require_passes(grade(traces, rubric, **{"out": folder / "run", **options}), min_pass_rate)

    return assert_passes


@pytest.fixture
def assert_scenario(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., "Run"]:
    """`assert_scenario(scenarios, harness, **options)` plays scenarios, and fails the test unless every trial passes.

    The arguments are those of `judgekit.run_scenarios`, and `min_pass_rate`.
    """

    def assert_passes(scenarios: Any, harness: Any = None, *, min_pass_rate: float = 1, **options: Any) -> "Run":
        __tracebackhide__ = True
        from judgekit.harness.runner import run_scenarios

        folder = tmp_path_factory.mktemp("judgekit")
        return _require_passes(run_scenarios(scenarios, harness, **{"out": folder, **options}), min_pass_rate)

    return assert_passes


def _require_passes(run: "Run", share: float) -> "Run":
    __tracebackhide__ = True
    if not 0 < share <= 1:
        raise ValueError(f"min_pass_rate is a share, such as 0.9, not {share}")
    if lines := [*_shortfall(run, share), *_incompleteness(run)]:
        pytest.fail("\n".join([*lines, f"Report: {run.path / 'report.html'}"]))
    return run


def _shortfall(run: "Run", share: float) -> Iterator[str]:
    from judgekit.reports import summarize
    from judgekit.reports.wording import count, interval, percent

    if share < 1:
        # What is undecided has not passed.
        raw = summarize(run).raw
        if raw and raw.least >= share - 1e-9:
            return
        found = f"{percent(raw.least)} {interval(raw)} of {count(raw.n, 'trace')}" if raw else "No trace"
        yield f"{found} passed, and {percent(share)} must."
    wanting = (grade for grade in run.grades() if grade.outcome != "pass")
    shown = list(islice(wanting, _TRACES_SHOWN))
    traces = {trace.run_id: trace for trace in run.traces({grade.id for grade in shown})} if shown else {}
    for grade in shown:
        yield from _evidence(grade, traces.get(grade.id))
    if more := sum(1 for _ in wanting):
        yield f"… and {count(more, 'more trace')} that did not pass."


def _incompleteness(run: "Run") -> Iterator[str]:
    from judgekit.reports.wording import count

    if run.manifest.unreadable:
        yield f"{count(run.manifest.unreadable, 'record')} could not be read: {run.manifest.problems[0]}"
    if run.manifest.stopped:
        yield f"Stopped early: {run.manifest.stopped}"


def _evidence(grade: "Grade", trace: "Trace | None") -> Iterator[str]:
    from judgekit.model.transcript import entries
    from judgekit.utils.text import one_line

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
