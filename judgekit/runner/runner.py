"""Run an agent over tasks, and grade what it did."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from judgekit.decisions.comment import write_comment
from judgekit.decisions.gate import Gate, GateCheck, load_baselines, load_policy
from judgekit.errors import InputError
from judgekit.grading.options import GradeOptions, Settings, as_share
from judgekit.grading.traces import TraceJob
from judgekit.harness.processes.subject import Subject
from judgekit.harness.scheduler import Scheduler, trials_of
from judgekit.judges.settings import JudgeSettings
from judgekit.model.grade import Grade
from judgekit.model.run_files import CACHE
from judgekit.model.trace import Trace
from judgekit.model.usage import Usage
from judgekit.redaction.redaction import Redactor
from judgekit.reports.wording import count, listed, spent
from judgekit.review.publishing import Published, commit
from judgekit.rubric import AnyRubric
from judgekit.runner.baselines import require_comparable, with_defaults_from
from judgekit.runner.holdout import bare_trial, held_out_record, stand_in_id
from judgekit.runner.hosts import AgentHost, FunctionHost, ProcessHost
from judgekit.runner.options import AgentOptions
from judgekit.runner.rows import TaskRow, paths_in, read_rows
from judgekit.runner.simulated_user import SimulatedUser
from judgekit.runner.stand_ins import stand_ins
from judgekit.runner.trial import AgentPlayer, AgentTrial
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath, stable_random
from judgekit.utils.keywords import expand_options, require_above_zero
from judgekit.utils.text import one_line

if TYPE_CHECKING:
    from judgekit.judges.dry_run import Plan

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
    With a `baseline`, tasks that seem broken are played again, and `gate(run, baseline)` gives the decision.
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
        self._baselines, self._policy = load_baselines(options.get("baseline")), load_policy(options.get("policy"))
        options = self._options = with_defaults_from(self._baselines, options)
        self._trials_each = trials_of(options) or 1
        self.trials = [AgentTrial(row, number) for row in rows for number in range(self._trials_each)]
        self.decision: Gate | None = None
        """Once it has run, if it was given a baseline or a policy."""
        if given := list(dict.fromkeys(name for row in rows for name in row.shown if name != "id")):
            _log.warning("Besides its input, the agent is given: %s.", listed(given, 12))
        grading = {name: value for name, value in options.items() if name in _FOR_GRADING}
        self._user_settings = self._for_user(rows, grading)
        if "timeout" in grading and not JudgeSettings(judge=options.get("judge")).endpoints:
            raise InputError("--timeout is for a judge. To limit the agent, give --deadline SECONDS.")
        self._grading = TraceJob([], rubric, Settings.of(grading), made_from=paths_in(tasks))
        self._grading.rows = self._fields = _fields_by_id(rows)
        self._grading.job.fixed_suite = bool(self._baselines) and self._policy.fixed_suite is not False
        run = self._grading.job.run
        require_comparable(self._baselines, run, [criterion.id for criterion in self._grading.criteria])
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

    def plan(self) -> "Plan":
        """What judging the trials would take. Nothing is played."""
        job = self._grading.job
        traces = stand_ins(self.trials, [*self._baselines, job.run])
        if self._user_settings:
            _log.warning("The simulated user is not in this price.")
        return TraceJob(traces, self._rubric, dataclasses.replace(job.settings, judge_all=True)).plan()

    def run(self, on_trial: Callable[[], object] | None = None) -> Published:
        job = self._grading.job
        options = self._options | {"on_trial": on_trial or self._options.get("on_trial")}
        with job.run.locked(job.kept):
            source_digest = self._agent.source_digest() if isinstance(self._agent, Subject) else ""
            self._scheduler = Scheduler(self._grading, options, source_digest)
            self._held_out_keys: list[str] = []
            played = self._play(self.trials)
            if self._user_settings:
                job.notes.append(f"The simulated user took {spent(job.other_usage)}.")
            seen = [(row, trace) for row, trace in played if not self._is_held_out(row)]
            if not seen:
                raise InputError("Only held-out trials were played, so there is no run to show. Run this again.")
            _warn_of_errors([trace for _, trace in seen], job.privacy.redactor)
            held = [(row, trace) for row, trace in played if self._is_held_out(row)]
            held_grades = self._grade_apart(held)
            job.held_out = held_out_record(self._holdout, held_grades) if self._holdout else None
            published = self._scheduler.grade(trace for _, trace in seen)

            if self._baselines or "policy" in self._options:
                # A run's ids may be masked, but its grades keep the order of the trials.
                ids = [*(grade.task_id for grade in job.run.grades()), *map(stand_in_id, held_grades)]
                self._spend(published.summary.judging.usage)
                self._decide(dict(zip(ids, (row for row, _ in (*seen, *held)), strict=True)))
            self._scheduler.finish(published, discard=self._held_out_keys)
            return published

    def _decide(self, rows: dict[str, TaskRow]) -> None:
        """Gate the run, after playing again the tasks that may be either broken or flaky, or that it resumed."""
        job = self._grading.job
        check = GateCheck(job.run, self._baselines, self._policy)
        is_resumed = bool(job.earlier_trials) and not self._options.get("regrade")
        if wanted := check.replays_wanted(is_resumed):
            why = "see that the agent is still the same" if is_resumed else "tell broken from flaky"
            _log.warning("Playing %s again, to %s.", count(len(wanted), "task"), why)
            first = self._trials_each
            replayed = self._play([AgentTrial(rows[task], first + n) for task in wanted for n in range(wanted[task])])
            ids = {row.task.id: task for task, row in rows.items()}
            grades = zip(replayed, self._grade_apart(replayed), strict=True)
            with job.run.drafting() as draft:
                draft.manifest.replays = [bare_trial(ids[row.task.id], grade) for (row, _), grade in grades]
                draft.manifest.other_usage = job.other_usage
                commit(draft, Results(draft))
            check = GateCheck(job.run, self._baselines, self._policy)
        self.decision = check.decide()
        write_comment(job.run, self.decision)

    def _player(self) -> AgentPlayer:
        options, settings = self._options, self._user_settings
        host: AgentHost = ProcessHost(self._agent) if isinstance(self._agent, Subject) else FunctionHost(self._agent)
        user = SimulatedUser(settings.endpoints[0], settings, self._grading.job.privacy.redactor) if settings else None
        return AgentPlayer(host, user, options.get("deadline") or DEADLINE, options.get("max_turns") or MAX_TURNS)

    def _play(self, trials: Sequence[AgentTrial]) -> list[tuple[TaskRow, Trace]]:
        """Those of the trials that could be played."""
        player = self._player()

        async def play() -> list[Trace | None]:
            try:
                return await self._scheduler.play(player, trials, self._options.get("concurrency") or AT_ONCE)
            finally:
                await player.host.close()
                if player.user:
                    await player.user.sender.close()

        traces = run_sync(play())
        self._held_out_keys += [player.key(trial) for trial in trials if self._is_held_out(trial.row)]
        if player.user:
            self._grading.job.other_usage.add(player.user.usage)
            self._spend(player.user.usage)
        return [(trial.row, trace) for trial, trace in zip(trials, traces, strict=True) if trace]

    def _spend(self, usage: Usage) -> None:
        """Leave less of `--max-cost` for what follows."""
        job = self._grading.job
        if job.settings.max_cost is not None:
            left = max(0.0, job.settings.max_cost - usage.cost_usd)
            job.settings = dataclasses.replace(job.settings, max_cost=left)
            if self._user_settings:
                self._user_settings = dataclasses.replace(self._user_settings, max_cost=left)

    def _grade_apart(self, played: Sequence[tuple[TaskRow, Trace]]) -> list[Grade]:
        """In a folder that is thrown away, so that they are in none of the run's pages or files."""
        if not played:
            return []
        job = self._grading.job
        cache = (job.settings.cache or job.run.path / f"held-out-{CACHE}") if job.settings.endpoints else None
        kept = {"redact": job.privacy.redact or None, "redact_personal": job.privacy.redact_personal}
        settings = dataclasses.replace(job.settings, out=None, cache=cache, no_content=True, **kept)  # type: ignore[arg-type]
        grading = TraceJob([trace for _, trace in played], self._rubric, settings)
        grading.rows = self._fields
        graded = grading.run(settled=self._scheduler.settled)
        job.other_usage.add(graded.summary.judging.usage)
        self._spend(graded.summary.judging.usage)
        if graded.summary.incomplete:
            job.stopped = "Some held-out trials were left undecided. Run this again to ask what is missing."
        return list(graded.run.grades())


def _fields_by_id(rows: Sequence[TaskRow]) -> dict[str, dict[str, object]]:
    """With every column in every row, so that filling in or emptying a cell is a change too."""
    fields = {row.task.id: row.fields() for row in rows}
    blank = dict.fromkeys(name for own in fields.values() for name in own)
    return {task: blank | own for task, own in fields.items()}


def _warn_of_errors(traces: Sequence[Trace], redactor: Redactor) -> None:
    errors = Counter(trace.outcome.error for trace in traces if trace.outcome.error)
    for error, trials in errors.most_common(_ERRORS_SHOWN):
        _log.warning("%s ended with: %s", count(trials, "trial"), one_line(redactor.redact(error), 300))
