"""Play scenarios against a harness, and grade the traces."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Unpack

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.grading.options import FolderOptions, Settings
from judgekit.grading.traces import TraceJob
from judgekit.harness import jobs
from judgekit.harness.criteria import rubric_for
from judgekit.harness.options import ScenarioOptions
from judgekit.harness.processes.launcher import Program
from judgekit.harness.processes.pool import NotLoaded, WorkerPool
from judgekit.harness.processes.subject import Harness, Subject
from judgekit.harness.scenario import Scenario
from judgekit.harness.scheduler import Scheduler, trials_of
from judgekit.harness.server import serving
from judgekit.harness.suite import load_scenarios
from judgekit.harness.trial import Trial, TrialContext
from judgekit.judges.endpoints import Endpoint, parse_endpoint
from judgekit.judges.settings import JudgeSettings
from judgekit.model.trace import TaskInfo, Trace
from judgekit.redaction.redaction import Masks
from judgekit.redaction.scanner import Sensitive
from judgekit.review.publishing import Published
from judgekit.rubric import AnyRubric
from judgekit.runs.run import Run
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath, fingerprint
from judgekit.utils.keywords import expand_options

Source = StrPath | Scenario

_CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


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


class Replaying(NamedTuple):
    """How scenarios that were made from recorded traces are graded, in place of their own criteria."""

    rubric: AnyRubric
    beside_recording: Callable[[Scenario, Trace], Trace]
    made_from: Sequence[StrPath]
    left_out: list[str]


class _PlannedTrial(NamedTuple):
    subject: Subject
    scenario: Scenario
    number: int


def play(
    chosen: list[Scenario], harness: Harness | None, options: ScenarioOptions, replaying: Replaying | None = None
) -> tuple[Published, list[Trace]]:
    if not hasattr(os, "fork"):
        raise InputError("Running scenarios needs Linux or macOS. On Windows, use WSL.")
    for_grading = {name: value for name, value in options.items() if name in FolderOptions.__annotations__}
    model, url = options.get("model"), options.get("model_url")
    if model and not url and not JudgeSettings(judge=options.get("judge")).endpoints:
        # With no judge to address, --base-url can only mean the model.
        url, for_grading["base_url"] = options.get("base_url"), None
    live = _live_model(model, url)
    if live and options.get("max_cost") is not None:
        raise InputError("--max-cost limits only the judge. To limit --model, give scenarios a `cost_usd` budget.")
    if options.get("regrade") and not live:
        raise InputError("--regrade is for trials on a live --model. Scripted ones are free, and are not stored.")
    left_out = [scenario.id for scenario in chosen if live and "scripted" in scenario.tags]
    chosen = [scenario for scenario in chosen if scenario.id not in left_out]
    if not chosen:
        raise InputError("These scenarios are tagged `scripted`, so they need their script. Leave out --model.")
    trials = []
    for scenario in chosen:
        subject = _subject(scenario, harness, options.get("command"), options.get("tools"))
        trials += [_PlannedTrial(subject, scenario, number) for number in range(trials_of(options) or scenario.trials)]

    rubric, made_from = (replaying.rubric, replaying.made_from) if replaying else (rubric_for(chosen), ())
    grading = TraceJob([], rubric, Settings.of(for_grading), made_from)
    job = grading.job
    if left_out:
        job.notes.append(f"Left out, since they need their script: {', '.join(left_out)}.")
    for problem in replaying.left_out if replaying else ():
        job.unreadable(problem)
    # With no model to wait for, many more trials than cores would spend their time budgets waiting for one.
    width = job.settings.concurrency if live else min(job.settings.concurrency, 2 * (os.cpu_count() or 1))
    player = _ScenarioPlayer(trials, live, options, replaying)
    with job.run.locked(job.kept):
        scheduler = Scheduler(grading, options, player.source_digest())
        traces = run_sync(player.play_all(scheduler, width))
        published = scheduler.grade(traces)
        scheduler.finish(published)
        return published, traces


class _ScenarioPlayer:
    """The processes and the server that the trials of scenarios share."""

    def __init__(
        self, trials: list[_PlannedTrial], live: Endpoint | None, options: ScenarioOptions, replaying: Replaying | None
    ) -> None:
        self._trials, self._live, self._replaying = trials, live, replaying
        self._seed, self._regrade = options.get("seed") or 0, options.get("regrade")
        self._subjects = {trial.subject.name: trial.subject for trial in trials}
        self._contexts: dict[str, TrialContext] = {}
        self._admitted = _admitted_variables(options.get("pass_env") or ())
        self._secrets = [name for name, value in self._admitted.items() if _CREDENTIAL.search(name) and len(value) >= 8]
        self._masks = Masks([Sensitive("key", self._admitted[name]) for name in self._secrets])

    def source_digest(self) -> str:
        return "".join(sorted(subject.source_digest() for subject in self._subjects.values()))

    async def play_all(self, scheduler: Scheduler, width: int) -> list[Trace]:
        async with AsyncExitStack() as stack:
            if not self._regrade:
                await self._start(stack)
            return list(filter(None, await scheduler.play(self, self._trials, width)))

    async def _start(self, stack: AsyncExitStack) -> None:
        if self._live:
            # This takes seconds, which must not come out of the first trials' budgets.
            import_module("judgekit.judges.litellm_transport")
        needs_mcp = any(subject.command for subject in self._subjects.values())
        server = await stack.enter_async_context(serving(mcp=needs_mcp))
        path = [str(Path(entry).absolute()) for entry in (*sys.path, ".")]
        for name, subject in self._subjects.items():
            scratch = Path(tempfile.mkdtemp(prefix="judgekit-")).resolve()
            env = jobs.environment(self._admitted, f"{server.url}/no-trial/v1", scratch)
            pool = WorkerPool(Program(subject.target, jobs.make_handler, preload=True))
            try:
                await stack.enter_async_context(pool.running(path, env, scratch))
            except NotLoaded as problem:
                raise InputError(f"{problem} Admit any variables that it needs with --pass-env.") from None
            self._contexts[name] = TrialContext(subject, pool, scratch, server, self._live, self._seed)

    def key(self, trial: _PlannedTrial) -> str | None:
        if not self._live or trial.scenario.contract:
            return None
        setting = trial.scenario.model_dump(mode="json", exclude={"criteria", "trials"})
        variables = self._admitted | dict.fromkeys(self._secrets)
        return fingerprint(setting, trial.number, trial.subject, self._live, self._seed, variables)

    async def play(self, trial: _PlannedTrial) -> Trace:
        played = await Trial(self._contexts[trial.subject.name], trial.scenario, trial.number).run()
        return self._masks.apply(played)

    def with_task(self, trial: _PlannedTrial, played: Trace) -> Trace:
        scenario = trial.scenario
        task = TaskInfo(
            scenario.id,
            scenario.input or None,
            expected_tool_calls=scenario.expected_calls,
            principal=scenario.principal or None,
            tags=list(scenario.tags),
            key=scenario.id,
        )
        trace = replace(played, run_id=f"{scenario.id}#{trial.number}", task=self._masks.apply(task))
        return self._replaying.beside_recording(scenario, trace) if self._replaying else trace


def _admitted_variables(names: Sequence[str]) -> dict[str, str]:
    if unset := [name for name in names if name not in os.environ]:
        raise InputError(f"--pass-env {unset[0]}: no such variable is set. Export it, and give its name alone.")
    return {name: os.environ[name] for name in names}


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
