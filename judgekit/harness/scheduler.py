"""Many trials at once, of scenarios or of an agent, and the run that they end in.

Nobody can see all that an agent reads, so a stored trial is never taken to be current. It is reused only to finish the
run that it belongs to, or because the user asked for that with --regrade.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Protocol, TypedDict, TypeVar

from msgspec import json
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.grading.grader import without_reasoning
from judgekit.grading.options import FolderOptions
from judgekit.grading.traces import TraceJob
from judgekit.harness.journal import BeforeMasking, Journal
from judgekit.model.run_files import TRIALS
from judgekit.model.trace import OUTAGE, TaskInfo, Trace
from judgekit.model.verdict import Verdict
from judgekit.reports.wording import count
from judgekit.review.publishing import Published, commit
from judgekit.rubric import Criterion
from judgekit.runs.results import Results
from judgekit.utils.aio import gather_or_cancel
from judgekit.utils.files import fingerprint
from judgekit.utils.keywords import About

T = TypeVar("T", contravariant=True)

_MASKED = Verdict.unsure("this trial was stored with a secret masked, so it cannot be checked anew. Play it again")
_log = logging.getLogger("judgekit")


class ResumeOptions(TypedDict, total=False):
    fresh: Annotated[bool | None, About("Start an unfinished run again, and do not resume it.")]
    regrade: Annotated[bool | None, About("Play nothing, and grade the run's earlier trials, as by a new rubric.")]


class TrialOptions(FolderOptions, ResumeOptions, total=False):
    trials: Annotated[int | None, About("Trials of each task or scenario.", "N")]
    on_trial: Annotated[Callable[[], object] | None, About("Called once for each finished trial.", flags="")]


def trials_of(options: TrialOptions) -> int | None:
    trials = options.get("trials")
    if trials is not None and trials < 1:
        raise InputError(f"--trials must be above zero, not {trials}.")
    return trials


class NotPlayed(Exception):
    """A trial could not take place, for a reason that says nothing of the agent."""


class Player(Protocol[T]):
    """What plays one kind of trial."""

    def key(self, trial: T) -> str | None:
        """A digest of what the trial is given. None if it is free to play, and so is not stored."""

    async def play(self, trial: T) -> Trace:
        """Raises NotPlayed."""

    def with_task(self, trial: T, played: Trace) -> Trace:
        """As it is to be graded: under its id, and with what is expected of it, which may change after it is played."""


class Scheduler:
    """Use it under the run's lock, from the first trial until they are graded."""

    def __init__(self, grading: TraceJob, options: TrialOptions, source_digest: str) -> None:
        self._grading, self._job = grading, grading.job
        self._on_trial, self._source_digest = options.get("on_trial"), source_digest
        self._decides = bool(options.get("baseline"))
        self._fresh, self._regrade = bool(options.get("fresh")), bool(options.get("regrade"))
        if self._fresh and self._regrade:
            raise InputError("--fresh plays every trial and --regrade plays none. Choose one.")
        self._journal = Journal(self._job.run.path / TRIALS)
        self._keys: set[str] = set()
        self._begun = False
        self._reuses: bool | None = None
        self._unplayed: Counter[str] = Counter()
        self.settled: dict[str, dict[str, Verdict | None]] = {}
        """By trace id, the verdicts that stand in for the checks of a trial that was stored masked."""

    async def play(self, player: Player[T], trials: Sequence[T], width: int) -> list[Trace | None]:
        """The traces, in the order of `trials` however they finish. None for one that was not played.

        A later call plays further trials of the same run.
        """
        keys, is_first_call = [player.key(trial) for trial in trials], self._reuses is None
        self._keys.update(filter(None, keys))
        if is_first_call:
            self._reuses = self._regrade or (bool(self._keys) and self._can_resume())
        traces = [self._load(player, trial, key) for trial, key in zip(trials, keys, strict=True)]
        due = [place for place, trace in enumerate(traces) if trace is None]
        if is_first_call:
            self._report_reuse(len(trials) - len(due), len(trials))
        if self._regrade:
            self._unplayed.update("none is stored" for _ in due)
            return traces
        if is_first_call and due:
            self._mark_as_unfinished()
        waiting = iter(due)

        async def work() -> None:
            for place in waiting:
                traces[place] = await self._play_one(player, trials[place], keys[place])
                self._advance()

        await gather_or_cancel(work() for _ in range(width))
        if is_first_call and not any(traces):
            raise InputError(f"No trial could be played: {next(iter(self._unplayed))}.")
        return traces

    def grade(self, traces: Iterable[Trace]) -> Published:
        if self._unplayed:
            reasons = ", ".join(reason for reason, _ in self._unplayed.most_common(2))
            remedy = "Leave out --regrade to play them" if self._regrade else "Run this again to play only those"
            lacking = count(self._unplayed.total(), "trial")
            self._job.stopped = f"No result for {lacking}: {reasons}. {remedy}."
        return self._grading.run(traces, self.settled)

    def finish(self, published: Published, discard: Collection[str] = ()) -> None:
        """Unless something is left to resume, end the run, and delete the trials whose keys are in `discard`."""
        if self._keys and not (
            self._unplayed or published.summary.stopped or published.summary.errors or self._job.stopped
        ):
            played_by = self._journal.load_progress() if self._regrade else None
            self._journal.save_progress(True, played_by.source_digest if played_by else self._source_digest)
            if not self._regrade:
                self._journal.keep_only(self._keys.difference(discard))

    def _can_resume(self) -> bool:
        run, progress = self._job.run, self._journal.load_progress()
        if self._fresh:
            self._start_journal(afresh=True)
            return False
        if progress.finished if progress else run.is_graded:
            _log.warning(
                "%s is finished, so every trial is played again. To grade its trials instead, give --regrade.", run.path
            )
            return False
        if progress and progress.source_digest != self._source_digest:
            _log.warning("%s was begun with other code, so every trial is played again.", run.path)
            return False
        return True

    def _start_journal(self, afresh: bool) -> None:
        if afresh:
            self._journal.keep_only(())
        self._journal.save_progress(False, self._source_digest)
        self._begun = True

    def _mark_as_unfinished(self) -> None:
        """If this command fails, the last agent's results and its gate.md must not pass for this one's."""
        run = self._job.run
        if run.is_graded and not run.manifest.stopped:
            with run.drafting() as draft:
                draft.manifest.stopped = "It was being played again, and holds the results from before."
                commit(draft, Results(draft))

    def _report_reuse(self, reused: int, total: int) -> None:
        path = self._job.run.path
        if self._regrade and not reused:
            raise InputError(
                f"--regrade: {path} holds none of these trials. Give the tasks, the agent or harness, and the options "
                "that they were played with, or leave out --regrade."
            )
        self._job.earlier_trials = reused
        if self._regrade:
            played_by = self._journal.load_progress()
            if self._decides and played_by and played_by.source_digest != self._source_digest:
                raise InputError(f"The agent's code has changed since {path} was played. Leave out --regrade.")
            self._job.notes.append(f"Nothing was played: --regrade graded {count(reused, 'earlier trial')}.")
        elif reused:
            _log.warning(
                "Resuming %s, where %s of %s are done. If the agent has changed since, give --fresh.",
                *(path, f"{reused:,}", count(total, "trial")),
            )
            self._job.notes.append(f"This run was resumed, with {count(reused, 'trial')} from before.")
        for _ in range(reused):
            self._advance()

    def _advance(self) -> None:
        if self._on_trial:
            self._on_trial()

    async def _play_one(self, player: Player[T], trial: T, key: str | None) -> Trace | None:
        try:
            played = await player.play(trial)
        except NotPlayed as reason:
            self._unplayed[str(reason)] += 1
            return None
        if key and not self._begun:
            # No sooner, or an agent that fails to load would cost a finished run its trials.
            self._start_journal(afresh=not self._reuses)
        if played.outcome.stop_reason == OUTAGE:
            # Any other failure stands: trying only the failed trials again would flatter the agent.
            self._unplayed["the model's provider was unavailable"] += 1
        elif key and not self._job.privacy.no_content:
            await self._save(player, trial, key, played)
        return player.with_task(trial, played)

    async def _save(self, player: Player[T], trial: T, key: str, played: Trace) -> None:
        privacy, whole = self._job.privacy, player.with_task(trial, played)
        # Ids are never masked, and `with_task` puts them back.
        stored = replace(played, run_id="", task=TaskInfo(context=played.task.context))
        stored = stored if privacy.keep_reasoning else without_reasoning(stored)
        masks = privacy.redactor.masks(json.encode(whole), json.encode(stored))
        masked = masks.apply(stored)
        if masked == stored:
            self._journal.save(key, stored, None)
            return
        verdicts = {}
        for criterion in self._checked_on(whole):
            # In a thread, since a user's check may be slow, or start an event loop of its own.
            verdict = await asyncio.to_thread(criterion.settle, whole)
            verdicts[_digest(criterion)] = verdict and verdict.reworded(masks.apply)
        as_loaded = json.decode(json.encode(masked), type=Trace)
        trace_digest = fingerprint(player.with_task(trial, as_loaded))
        self._journal.save(key, masked, BeforeMasking(trace_digest, whole.content_hash, verdicts))

    def _load(self, player: Player[T], trial: T, key: str | None) -> Trace | None:
        stored = self._journal.load(key) if key and self._reuses else None
        if not stored:
            return None
        trace = player.with_task(trial, stored.trace)
        if before := stored.before_masking:
            verdicts = {}
            if before.trace_digest == fingerprint(trace):
                verdicts = before.verdicts
                vars(trace)["content_hash"] = before.content_hash  # labels are bound to it
            self.settled[trace.run_id] = {c.id: verdicts.get(_digest(c), _MASKED) for c in self._checked_on(trace)}
        return trace

    def _checked_on(self, trace: Trace) -> list[Criterion]:
        return [c for c in self._grading.criteria if (c.check or c.when) and c.applies_to(trace)]


def _digest(criterion: Criterion) -> str:
    info = criterion.info()
    return fingerprint(info.fingerprint, info.scope)
