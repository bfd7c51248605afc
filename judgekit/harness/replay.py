"""`judgekit replay`: put a recorded trace through a harness again, and compare."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.harness.correction import criteria_against
from judgekit.harness.diff import Diff, diff_traces
from judgekit.harness.options import HarnessOptions
from judgekit.harness.processes.subject import Harness
from judgekit.harness.regression import answered_part, corrected, loaded, scenario_from
from judgekit.harness.runner import run_scenarios
from judgekit.harness.scenario import Scenario
from judgekit.model.grade import TraceOutcome
from judgekit.model.trace import Trace
from judgekit.redaction.redaction import Redactor
from judgekit.rubric import AnyRubric
from judgekit.runs.run import Run
from judgekit.utils import yamlfile
from judgekit.utils.files import StrPath, is_yaml, replacing
from judgekit.utils.keywords import expand_options


class Replay(Struct):
    outcome: TraceOutcome
    """A pass is the same calls and the same answer."""
    stop_reason: str | None
    error: str | None
    diff: Diff
    wants: list[str] | None = None
    """If the trace failed and was saved as a case: the criteria that say what is right."""


@expand_options(None)
def replay(
    trace: Trace,
    harness: Harness | None = None,
    *,
    results: Mapping[int, Any] | None = None,
    input: str | None = None,
    system: str | None = None,
    save_as: StrPath | None = None,
    rubric: AnyRubric = "agent",
    run: StrPath | Run | None = None,
    **options: Unpack[HarnessOptions],
) -> Replay:
    """Replay through `harness`, or else the reference. A live `model` takes over from the first change.

    `save_as` keeps it as a case. If it failed, by `rubric` or in the `run` that holds it, that wants what is right.
    """
    criteria = criteria_against(Redactor().redact(trace), rubric, Run.load(run) if run else None) if save_as else None
    trace = Redactor().redact(answered_part(trace))
    written = scenario_from(trace, results=results, input=input, system=system)
    scenario = loaded(written, trace)
    if save_as:
        saved = _save(corrected(written, trace, criteria) if criteria else written, Path(save_as))
        scenario = scenario if criteria else saved
    again = run_scenarios(scenario, harness or (None if options.get("command") else "reference"), **options)
    (played,), (grade,) = again.traces(), again.grades()
    wants = [criterion["id"] for criterion in criteria] if criteria else None
    return Replay(grade.outcome, played.outcome.stop_reason, played.outcome.error, diff_traces(trace, played), wants)


def parse_results(changes: Iterable[str]) -> dict[int, str]:
    parts = [change.partition("=") for change in changes]
    for step, equals, _ in parts:
        if not (equals and step.strip().isdecimal()):
            raise InputError(f"--result {step}: give a step's number and its new result, as in 7='not found'.")
    return {int(step): text for step, _, text in parts}


def _save(written: dict[str, Any], path: Path) -> Scenario:
    """What is replayed is what was saved, so that the file is known to work."""
    if not is_yaml(path):
        raise InputError(f"{path}: a scenario is a YAML file. End its name with .yaml.")
    with replacing(path) as file:
        file.write(yamlfile.dumps(written).encode())
    return yamlfile.load(path, Scenario)
