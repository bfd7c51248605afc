"""Many trials at once, of scenarios or of an agent: which are already paid for, and the run that they end in."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeVar

from judgekit.errors import InputError
from judgekit.grading.job import Job
from judgekit.grading.options import FolderOptions
from judgekit.grading.traces import TraceJob
from judgekit.harness.journal import Journal
from judgekit.model.run_files import TRIALS
from judgekit.model.trace import Trace
from judgekit.review.publishing import Published
from judgekit.utils.aio import gather_or_cancel
from judgekit.utils.keywords import About

T = TypeVar("T")


class TrialOptions(FolderOptions, total=False):
    trials: Annotated[int | None, About("Trials of each task or scenario.", "N")]
    fresh: Annotated[bool | None, About("Run finished trials again, and do not resume.")]
    on_trial: Annotated[Callable[[], object] | None, About("Called once for each finished trial.", flags="")]


def trials_of(options: TrialOptions) -> int | None:
    trials = options.get("trials")
    if trials is not None and trials < 1:
        raise InputError(f"--trials must be above zero, not {trials}.")
    return trials


class Played(NamedTuple):
    trace: Trace
    files: Collection[str]
    """What the code under test is made of, as far as could be seen."""


@dataclass
class Schedule:
    journal: Journal
    on_trial: Callable[[], object] | None
    reused: int = 0

    async def play(
        self,
        trials: Sequence[T],
        key: Callable[[T], str | None],
        perform: Callable[[T], Awaitable[Played | None]],
        width: int,
    ) -> list[Trace | None]:
        """The traces, in the order of `trials` however they finish. A trial with a `key` is paid for only once."""
        traces: list[Trace | None] = [None] * len(trials)
        waiting = enumerate(trials)

        async def work() -> None:
            for place, trial in waiting:
                known_as = key(trial)
                kept = self.journal.recall(known_as) if known_as else None
                if kept:
                    traces[place] = kept
                    self.reused += 1
                elif played := await perform(trial):
                    traces[place] = played.trace
                    if known_as:
                        self.journal.keep(known_as, *played)
                if self.on_trial:
                    self.on_trial()

        await gather_or_cancel(work() for _ in range(width))
        return traces

    def grade(self, grading: TraceJob, traces: Iterable[Trace]) -> Published:
        if self.reused:
            grading.job.notes.append(f"Live trials reused from before: {self.reused:,}. --fresh runs them again.")
        return grading.run(traces)


@contextmanager
def scheduling(job: Job, fresh: bool | None, on_trial: Callable[[], object] | None) -> Iterator[Schedule]:
    """Hold the run's folder, from the first trial until they are graded."""
    with job.run.locked(job.kept):
        journal = Journal(job.run.path / TRIALS, None if job.privacy.no_content else job.privacy.redactor)
        if fresh:
            journal.clear()
        yield Schedule(journal, on_trial)
