"""`judgekit run`: play scenarios against a harness, and grade the traces."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from judgekit.bench.criteria import rubric_for
from judgekit.bench.journal import Journal
from judgekit.bench.model.endpoint import LiveModel
from judgekit.bench.processes.subject import Harness, Subject
from judgekit.bench.scenario import Scenario
from judgekit.bench.schedule import Schedule
from judgekit.bench.suite import load_scenarios
from judgekit.errors import InputError
from judgekit.grading import traces as pipeline
from judgekit.grading.job import new_run
from judgekit.judging.settings import parse_endpoint
from judgekit.plumbing.aio import run_sync
from judgekit.plumbing.files import StrPath
from judgekit.runs.run import Run

Source = StrPath | Scenario


def run_scenarios(
    scenarios: Source | Iterable[Source],
    harness: Harness | None = None,
    *,
    command: str | None = None,
    tools: StrPath | None = None,
    model: str | None = None,
    model_url: str | None = None,
    trials: int | None = None,
    seed: int = 0,
    only: Iterable[str] = (),
    pass_env: Sequence[str] = (),
    fresh: bool = False,
    on_trial: Callable[[], object] | None = None,
    **grade_options: Any,
) -> Run:
    """Run every trial of `scenarios`: files, folders, or bundled ids, tags and levels.

    `harness` is "FILE.py:NAME", "reference" or a top-level function; `command` is a command line in its place; `tools`
    is the file that contract scenarios call. Other options, such as `out`, `checks` and `judge`, are those of `grade`.
    """
    if not hasattr(os, "fork"):
        raise InputError("Running scenarios needs Linux or macOS. On Windows, use WSL.")
    settings = pipeline.GradeSettings.of(grade_options)
    # With no judge to address, --base-url can only mean the model.
    live = _live_model(model, model_url or (settings.base_url if model and not settings.endpoints else None))
    if live and settings.max_cost is not None:
        raise InputError("--max-cost limits only the judge. To limit --model, give scenarios a `cost_usd` budget.")
    sources = [scenarios] if isinstance(scenarios, str | os.PathLike | Scenario) else list(scenarios)
    chosen = load_scenarios(*sources, seed=seed, only=only, checks=settings.checks or ())
    left_out = [scenario.id for scenario in chosen if live and "scripted" in scenario.tags]
    chosen = [scenario for scenario in chosen if scenario.id not in left_out]
    if not chosen:
        raise InputError("These scenarios are tagged `scripted`, so they need their script. Leave out --model.")
    rubric = rubric_for(chosen)
    subjects = [_subject(scenario, harness, command, tools) for scenario in chosen]
    due = [(subject, s, n) for subject, s in zip(subjects, chosen, strict=True) for n in range(trials or s.trials)]

    run = new_run(settings.out)
    with run.locked():
        journal = Journal(run.path, None if settings.no_content else settings.redactor, fresh=fresh)
        schedule = Schedule(due, live, seed, pass_env, journal, on_trial)
        # With no model to wait for, many more trials than cores would spend their time budgets waiting for one.
        width = settings.concurrency if live else min(settings.concurrency, 2 * (os.cpu_count() or 1))
        traces = run_sync(schedule.play(width))
    pipeline.grade(traces, rubric, **grade_options | {"out": run.path})
    if left_out:
        run.manifest.notes.append(f"Left out, since they need their script: {', '.join(left_out)}.")
    if schedule.reused:
        run.manifest.notes.append(f"Live trials reused from before: {schedule.reused:,}. --fresh runs them again.")
    run.save_manifest(run.manifest)
    return run


def _live_model(name: str | None, url: str | None) -> LiveModel | None:
    if not name:
        if url:
            raise InputError("--model-url needs --model, the name that the server knows the model by.")
        return None
    found = parse_endpoint(name, url)
    # Unlike openai/, this route to a compatible server does not send OPENAI_API_KEY along.
    return LiveModel(
        found.model, f"hosted_vllm/{found.model}" if found.transport == "direct" else found.model, found.base_url
    )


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
