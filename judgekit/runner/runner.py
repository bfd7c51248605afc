"""Run an agent over tasks, and grade what it did."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from judgekit.errors import InputError
from judgekit.grading.options import GradeOptions, Settings, as_share
from judgekit.grading.traces import TraceJob
from judgekit.harness.processes.subject import Subject
from judgekit.harness.scheduler import Scheduler, trials_of
from judgekit.judges.settings import JudgeSettings
from judgekit.metrics.rates import Trials
from judgekit.model.run_files import CACHE
from judgekit.model.trace import Trace
from judgekit.redaction.redaction import Redactor
from judgekit.reports.wording import count, listed, spent
from judgekit.review.publishing import Published
from judgekit.rubric import AnyRubric
from judgekit.runner.hosts import AgentHost, FunctionHost, ProcessHost
from judgekit.runner.options import AgentOptions
from judgekit.runner.rows import TaskRow, paths_in, read_rows
from judgekit.runner.simulated_user import SimulatedUser
from judgekit.runner.trial import AgentPlayer, AgentTrial
from judgekit.runs.run import Run
from judgekit.store.manifest import HeldOut
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath, stable_random
from judgekit.utils.keywords import expand_options, require_above_zero
from judgekit.utils.text import one_line

Agent = StrPath | Callable[..., Any]

DEADLINE = 300
MAX_TURNS = 10
AT_ONCE = 8
_ERRORS_SHOWN = 3
_log = logging.getLogger("judgekit")
_FOR_GRADING = GradeOptions.__annotations__.keys() - {"columns", "encoding"}
_FOR_THE_USER = ("base_url", "max_cost", "price", "timeout", "rpm", "tpm", "prompts")


@expand_options(Settings)
def run_agent(tasks: Any, agent: Agent, rubric: AnyRubric = "agent", **options: Unpack[AgentOptions]) -> Run:
    """Run an agent on each task and grade it, as `judgekit run --agent` does.

    `tasks` is a file, a DataFrame, or a list of dicts or of requests. `agent` is "FILE.py:NAME", which runs in
    processes of its own, or a function, which runs in this one. It takes a Task, and may be async.
    """
    return AgentJob(tasks, agent, rubric, options).run().run


class AgentJob:
    """Whatever can be wrong with the tasks, the rubric or the options is found before the agent is first called."""

    def __init__(self, tasks: Any, agent: Agent, rubric: AnyRubric, options: AgentOptions) -> None:
        self._rubric, self._options = rubric, options
        self._agent = agent if callable(agent) else Subject.function(agent)
        for name in ("deadline", "max_turns"):
            require_above_zero(name, options.get(name))
        rows = read_rows(tasks, options.get("columns"), options.get("encoding"))
        self.trials = [AgentTrial(row, number) for row in rows for number in range(trials_of(options) or 1)]
        if given := list(dict.fromkeys(name for row in rows for name in row.shown if name != "id")):
            _log.warning("Besides its input, the agent is given: %s.", listed(given, 12))
        grading = {name: value for name, value in options.items() if name in _FOR_GRADING}
        self._user_settings = self._for_user(rows, grading)
        if "timeout" in grading and not JudgeSettings(judge=options.get("judge")).endpoints:
            raise InputError("--timeout is for a judge. To limit the agent, give --deadline SECONDS.")
        self._grading = TraceJob([], rubric, Settings.of(grading), made_from=paths_in(tasks))
        run = self._grading.job.run
        # A rerun that forgot the flag would otherwise lay the held-out tasks open.
        kept = run.manifest.held_out if run.is_graded else None
        holdout = options.get("holdout", kept.share if kept else None)
        self._holdout = as_share(holdout or 0, "--holdout", "20%")
        if all(map(self._is_held_out, rows)):
            raise InputError("--holdout leaves no task to look at. Give a smaller share, or more tasks.")

    def _for_user(self, rows: Sequence[TaskRow], grading: dict[str, Any]) -> JudgeSettings | None:
        """The simulated user's settings, if a task needs one. What is for it alone is taken out of `grading`."""
        named, judges = self._options.get("user_model"), JudgeSettings(judge=grading.get("judge")).endpoints
        if not any(row.goal for row in rows):
            if named or self._options.get("max_turns"):
                raise InputError("--user-model and --max-turns are for a simulated user, and no task has a `goal`.")
            return None
        if not (named or judges):
            raise InputError("These tasks have a `goal` for a simulated user. Name its model with --user-model.")
        shared = {name: grading[name] for name in _FOR_THE_USER if name in grading}
        if not judges:
            # These can then only be meant for the user's model.
            for name in shared:
                del grading[name]
        if not named:
            shared |= {name: grading[name] for name in ("judge_params", "judge_headers") if name in grading}
        return JudgeSettings(judge=named or grading.get("judge"), **shared)

    def _is_held_out(self, row: TaskRow) -> bool:
        """By what it asks, so that adding or sorting rows moves none."""
        return stable_random(f"holdout {row.task.input} {row.goal}") < self._holdout

    def run(self, on_trial: Callable[[], object] | None = None) -> Published:
        job = self._grading.job
        options = self._options | {"on_trial": on_trial or self._options.get("on_trial")}
        with job.run.locked(job.kept):
            source_digest = self._agent.source_digest() if isinstance(self._agent, Subject) else ""
            scheduler = Scheduler(self._grading, options, source_digest)
            player = self._player()
            played = run_sync(self._play(scheduler, player))
            if player.user:
                job.notes.append(f"The simulated user took {spent(player.user.usage)}.")
                self._spend(player.user.usage.cost_usd)
            seen, held, held_keys = [], [], []
            for trial, trace in zip(self.trials, played, strict=True):
                if trace and self._is_held_out(trial.row):
                    held.append(trace)
                    held_keys.append(player.key(trial))
                elif trace:
                    seen.append(trace)
            if not seen:
                raise InputError("Only held-out trials were played, so there is no run to show. Run this again.")
            _warn_of_errors(seen, job.privacy.redactor)
            if self._holdout:
                job.held_out = self._grade_apart(held, scheduler)
            return scheduler.grade(seen, discard=held_keys)

    def _player(self) -> AgentPlayer:
        options, settings = self._options, self._user_settings
        host: AgentHost = ProcessHost(self._agent) if isinstance(self._agent, Subject) else FunctionHost(self._agent)
        user = SimulatedUser(settings.endpoints[0], settings, self._grading.job.privacy.redactor) if settings else None
        return AgentPlayer(host, user, options.get("deadline") or DEADLINE, options.get("max_turns") or MAX_TURNS)

    async def _play(self, scheduler: Scheduler, player: AgentPlayer) -> list[Trace | None]:
        try:
            return await scheduler.play(player, self.trials, self._options.get("concurrency") or AT_ONCE)
        finally:
            await player.host.close()
            if player.user:
                await player.user.sender.close()

    def _spend(self, dollars: float) -> None:
        job = self._grading.job
        if job.settings.max_cost is not None:
            job.settings = dataclasses.replace(job.settings, max_cost=max(0.0, job.settings.max_cost - dollars))

    def _grade_apart(self, traces: list[Trace], scheduler: Scheduler) -> HeldOut:
        """In a folder that is thrown away, so that nothing of a single task can be looked up."""
        if not traces:
            return HeldOut(self._holdout, [])
        job = self._grading.job
        cache = (job.settings.cache or job.run.path / f"held-out-{CACHE}") if job.settings.endpoints else None
        kept = {"redact": job.privacy.redact or None, "redact_personal": job.privacy.redact_personal}
        settings = dataclasses.replace(job.settings, out=None, cache=cache, no_content=True, **kept)  # type: ignore[arg-type]
        graded = TraceJob(traces, self._rubric, settings).run(settled=scheduler.settled)
        self._spend(graded.summary.judging.usage.cost_usd)
        if graded.summary.incomplete:
            job.stopped = "Some held-out trials were left undecided. Run this again to ask what is missing."
        outcomes = defaultdict(list)
        for grade in graded.run.grades():
            outcomes[grade.task_id].append(grade.outcome)
        tasks = Counter(map(Trials.of, outcomes.values()))
        return HeldOut(self._holdout, [(one.passed, one.failed, one.open, n) for one, n in sorted(tasks.items())])


def _warn_of_errors(traces: Sequence[Trace], redactor: Redactor) -> None:
    errors = Counter(trace.outcome.error for trace in traces if trace.outcome.error)
    for error, trials in errors.most_common(_ERRORS_SHOWN):
        _log.warning("%s ended with: %s", count(trials, "trial"), one_line(redactor.redact(error), 300))
