"""Play scenarios against a harness, and grade the traces."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Unpack

from judgekit.errors import InputError
from judgekit.grading.options import FolderOptions, Settings
from judgekit.grading.traces import TraceJob
from judgekit.harness.criteria import rubric_for
from judgekit.harness.options import ScenarioOptions
from judgekit.harness.processes.subject import Harness, Subject
from judgekit.harness.scenario import Scenario
from judgekit.harness.schedule import scheduling, trials_of
from judgekit.harness.staging import play_scenarios
from judgekit.harness.suite import load_scenarios
from judgekit.judges.endpoints import Endpoint, parse_endpoint
from judgekit.judges.settings import JudgeSettings
from judgekit.model.trace import Trace
from judgekit.review.publishing import Published
from judgekit.rubric import AnyRubric
from judgekit.runs.run import Run
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import expand_options

Source = StrPath | Scenario


@expand_options(Settings)
def run_scenarios(
    scenarios: Source | Iterable[Source], harness: Harness | None = None, **options: Unpack[ScenarioOptions]
) -> Run:
    """Run every trial of `scenarios`: files, folders, or bundled ids, tags and levels.

    `harness` is "FILE.py:NAME", "reference" or a top-level function.
    """
    return play(chosen_scenarios(scenarios, options), harness, options)[0].run


def chosen_scenarios(scenarios: Source | Iterable[Source], options: ScenarioOptions) -> list[Scenario]:
    sources = [scenarios] if isinstance(scenarios, str | os.PathLike | Scenario) else scenarios
    return load_scenarios(
        *sources, seed=options.get("seed") or 0, only=options.get("only") or (), checks=options.get("checks") or ()
    )


class Regrading(NamedTuple):
    """In place of the scenarios' own criteria."""

    rubric: AnyRubric
    prepare: Callable[[list[Trace]], Iterable[Trace]]
    made_from: Sequence[StrPath]
    left_out: list[str]


def play(
    chosen: list[Scenario], harness: Harness | None, options: ScenarioOptions, regrading: Regrading | None = None
) -> tuple[Published, list[Trace]]:
    if not hasattr(os, "fork"):
        raise InputError("Running scenarios needs Linux or macOS. On Windows, use WSL.")
    for_grading = {name: value for name, value in options.items() if name in FolderOptions.__annotations__}
    model, url, trials = options.get("model"), options.get("model_url"), trials_of(options)
    if model and not url and not JudgeSettings(judge=options.get("judge")).endpoints:
        # With no judge to address, --base-url can only mean the model.
        url, for_grading["base_url"] = options.get("base_url"), None
    live = _live_model(model, url)
    if live and options.get("max_cost") is not None:
        raise InputError("--max-cost limits only the judge. To limit --model, give scenarios a `cost_usd` budget.")
    left_out = [scenario.id for scenario in chosen if live and "scripted" in scenario.tags]
    chosen = [scenario for scenario in chosen if scenario.id not in left_out]
    if not chosen:
        raise InputError("These scenarios are tagged `scripted`, so they need their script. Leave out --model.")
    subjects = [_subject(scenario, harness, options.get("command"), options.get("tools")) for scenario in chosen]
    due = [(subject, s, n) for subject, s in zip(subjects, chosen, strict=True) for n in range(trials or s.trials)]

    regrading = regrading or Regrading(rubric_for(chosen), list, (), [])
    grading = TraceJob([], regrading.rubric, Settings.of(for_grading), regrading.made_from)
    job = grading.job
    with scheduling(job, options.get("fresh"), options.get("on_trial")) as schedule:
        # With no model to wait for, many more trials than cores would spend their time budgets waiting for one.
        width = job.settings.concurrency if live else min(job.settings.concurrency, 2 * (os.cpu_count() or 1))
        traces = run_sync(
            play_scenarios(schedule, due, live, options.get("seed") or 0, options.get("pass_env") or (), width)
        )
        if left_out:
            job.notes.append(f"Left out, since they need their script: {', '.join(left_out)}.")
        traces = list(regrading.prepare(traces))
        for problem in regrading.left_out:
            job.unreadable(problem)
        return schedule.grade(grading, traces), traces


def _live_model(name: str | None, url: str | None) -> Endpoint | None:
    if not name:
        if url:
            raise InputError("--model-url needs --model, the name that the server knows the model by.")
        return None
    return parse_endpoint(name, url)


def _subject(scenario: Scenario, harness: Harness | None, command: str | None, tools: StrPath | None) -> Subject:
    if scenario.contract:
        if not tools:
            raise InputError(f"{scenario.id} is a contract. Name the file that defines its tools with --tools FILE.py.")
        return Subject.module(tools)
    if harness and not command:
        return Subject.function(harness)
    if command and not harness:
        return Subject.shell(command)
    raise InputError("Give one of --harness FILE.py:NAME and --harness-cmd COMMAND. To try it: --harness reference.")
