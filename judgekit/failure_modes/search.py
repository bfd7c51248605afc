"""The search of one run for failure modes: those that code finds, joined with those from notes."""

from collections.abc import Iterator, Sequence
from typing import Any

from judgekit.errors import InputError
from judgekit.failure_modes.clauses import SYSTEM, commonest_system_prompt, system_prompt
from judgekit.failure_modes.features import TraceFeatures
from judgekit.failure_modes.finding import mined_modes, read_features, same_traces, split_by_outcome
from judgekit.failure_modes.mining import MOST_MODES
from judgekit.failure_modes.notes import (
    LONGEST_NOTE,
    NoNote,
    Note,
    group_notes,
    grouping_prompt,
    judges_note,
    modes_from_tags,
    peoples_notes,
    sample_across_tasks,
)
from judgekit.failure_modes.policy import TRIED_ON, PolicyDrafter
from judgekit.grading.options import Settings
from judgekit.judges.dry_run import DryRunClient, Plan, plan
from judgekit.judges.failures import RequestFailure
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts
from judgekit.judges.replies import BadReply
from judgekit.judges.sender import RequestSkipped
from judgekit.model.modes import Coverage, Discovery, Mode, unique_id
from judgekit.model.run_files import CACHE
from judgekit.model.usage import Usage
from judgekit.reports.wording import count
from judgekit.runs.results import Results
from judgekit.utils.aio import gather_or_cancel, run_sync

MOST_NOTES = 300
FROM_STARTER = ("solved", "overall")
"""What a rubric that is drafted from a policy takes from the `agent` starter."""
_MOST_WITH_NOTES = MOST_MODES + 4
"""How many modes are listed, if some come from notes."""


class Search:
    """Reads the run when it is made. `limit` is how many traces the judge is shown.

    `policy` is the text of one, or `SYSTEM`.
    """

    def __init__(self, run: Results, settings: Settings, limit: int, policy: str | None = None) -> None:
        if not run.scoring.unit.can_fail:
            raise InputError(f"{run.path} compares pairs, and none of those fails. Give a run of `judgekit grade`.")
        self._run, self._settings, self._traces = run, settings, read_features(run)
        if not self._traces:
            raise InputError(f"{run.path} stores no content to look into. Grade it again with --keep-content.")
        self._failures, self._others = split_by_outcome(self._traces)
        self._notes = peoples_notes(run, {features.id for features in self._failures})
        self._sample = (
            {features.id: features for features in sample_across_tasks(self._suspects(), limit)}
            if settings.endpoints
            else {}
        )
        self._problems: list[str] = []
        self._unclear = self._unread = 0
        """How many of the sample the judge could not decide, and those with the ones that got no reply."""
        self._usage: Usage | None = None
        self._coverage: Coverage | None = None
        self.context, self._policy = run.manifest.context, policy
        """Background for the judge. A policy joins it, unless every trace shows that already."""
        self._redactor = settings.privacy(run.settings.privacy).redactor
        if policy:
            tried_on = {features.id for features in sample_across_tasks(self._traces, TRIED_ON)}
            self._tried_on = list(map(self._redactor.redact, run.traces(tried_on)))
            self._policy = (
                commonest_system_prompt(self._tried_on) if policy == SYSTEM else self._redactor.redact(policy)
            )
            if policy != SYSTEM and not all(_holds(system_prompt(trace), self._policy) for trace in self._tried_on):
                self.context = self._with_policy(self._policy)

    def _with_policy(self, policy: str) -> str:
        if self.context and _holds(self.context, policy):
            return self.context
        return f"{self.context or ''}\n\nThe agent must follow this policy.\n\n{policy}".strip()

    def _drafter(self, jury: Jury) -> PolicyDrafter | None:
        failed = {features.id for features in self._failures}
        return PolicyDrafter(self._policy, self._tried_on, failed, jury.prompts) if self._policy else None

    def _suspects(self) -> list[TraceFeatures]:
        """The traces that may have failed, and on which no person has left a note."""
        suspects = self._failures
        undecided = sum(features.failed is None for features in self._traces)
        # Where most outcomes are open, the known failures are only a part.
        if not self._failures or undecided > len(self._traces) / 2:
            suspects = [features for features in self._traces if features.failed is not False]
        return [features for features in suspects if features.id not in self._notes]

    def _open_jury(self) -> Any:
        prompts = Prompts(self._settings.prompts, self.context, self._redactor)
        return Jury.open(self._settings, prompts, self._run.path / CACHE)

    async def _add_judge_notes(self, jury: Jury) -> list[str]:
        """Add the judge's notes. Returns why each trace that got no reply did not."""
        traces = map(jury.prompts.redactor.redact, self._run.traces(self._sample))
        asked = zip(traces, [features for features in self._traces if features.id in self._sample], strict=True)
        replies = await gather_or_cancel(
            judges_note(jury, trace, bool(features.failed), rank) for rank, (trace, features) in enumerate(asked)
        )
        self._notes |= {note.id: note for note in replies if isinstance(note, Note)}
        without = [reply for reply in replies if isinstance(reply, NoNote)]
        self._unclear = sum(reply.why == "unclear" for reply in without)
        self._unread = sum(reply.why != "no fault" for reply in without)
        return [reply.problem for reply in without if reply.why == "no reply"]

    @property
    def _untagged(self) -> list[Note]:
        return [note for note in self._notes.values() if note.text and not note.tags][:MOST_NOTES]

    async def plan(self) -> Plan:
        async with self._open_jury() as jury:
            # A note that is not in the cache is priced as one of middling length.
            unwritten = await self._add_judge_notes(jury)
            due = [Note("", "x" * (LONGEST_NOTE // 2), None)] * len(unwritten)
            client: DryRunClient = jury.writer
            client.plan_writing(grouping_prompt(jury.prompts, [*self._untagged, *due]))
            drafter = self._drafter(jury)
            for text in drafter.first_prompts() if drafter else ():
                client.plan_writing(text)
            return plan([client], jury.usage.reused)

    async def _modes_from_judge(self) -> list[Mode]:
        async with self._open_jury() as jury:
            self._usage = jury.usage
            if drafter := self._drafter(jury):
                self._coverage = await drafter.draft(jury, FROM_STARTER)
                self._problems += drafter.problems
            if unread := await self._add_judge_notes(jury):
                self._problems.append(f"{count(len(unread), 'trace')} got no note: {jury.stopped or unread[0]}")
            try:
                return await group_notes(jury, self._untagged, len(self._notes)) if self._untagged else []
            except (RequestFailure, RequestSkipped, BadReply) as problem:
                self._problems.append(f"The notes were not grouped: {problem}")
                return []

    def discovery(self) -> Discovery:
        noted = run_sync(self._modes_from_judge()) if self._settings.endpoints else []
        noted = [*modes_from_tags(list(self._notes.values()), len(self._notes)), *noted]
        taken = {*FROM_STARTER, *(one.id for one in self._coverage.criteria)} if self._coverage else set()
        modes = _merged(list(mined_modes(self._traces)), noted, set(self._notes), taken)
        failing = list(dict.fromkeys([*(features.id for features in self._failures), *self._notes]))
        explained = {trace for mode in modes for trace in mode.traces}
        unexplained = [trace for trace in failing if trace not in explained]
        again = [f"{problem.rstrip('.')}. Run this again to ask what is missing." for problem in self._problems]
        notes = [*again, *self._remarks(len(modes), len(unexplained))]
        found = Discovery(str(self._run.path), len(failing), modes, unexplained, notes, bool(again), self._usage)
        found.policy = self._coverage
        found.read = len(self._sample) - self._unread if self._sample else None
        return found

    def _remarks(self, found: int, unexplained: int) -> Iterator[str]:
        if found >= MOST_MODES and unexplained:
            yield "Only the strongest modes are listed. Mend some, and look again."
        if self._failures and self._others and self._others[0].failed is None:
            yield "No trace is known to have passed, so the failures are set against those with no known fault."
        if self._settings.endpoints:
            yield f"The judge read {len(self._sample) - self._unread:,} of {count(len(self._traces), 'trace')}."
            if self._unclear:
                yield f"It answered unclear on {count(self._unclear, 'trace')}. Check that they hold the whole run."
            return
        if self._run.stored.modes and any(mode.source == "judge" for mode in self._run.stored.modes.modes):
            yield "This replaces modes that a judge had found. Give the same --judge to have them back, at no cost."
        if not self._failures:
            yield "No trace is known to have failed, so code has nothing to go by."
        elif not self._others:
            yield "Every trace failed, so code has no successes to set them against."
        elif not found:
            yield "No pattern that was tried sets the failures apart beyond chance. A rare cause needs more tasks."
        if unexplained or not found:
            waiting = f", and group {count(len(self._untagged), 'note')} from review" if self._untagged else ""
            yield f"Add --judge MODEL to have a model read the traces{waiting}."


def _holds(text: str, part: str) -> bool:
    return " ".join(part.split()) in " ".join(text.split())


def _merged(coded: list[Mode], noted: Sequence[Mode], read: set[str], taken: set[str]) -> list[Mode]:
    """Where code picks out the same traces as a group of notes, its check stands for both."""
    kept = list(coded)
    for mode in noted:
        twin = next((one for one in coded if same_traces(set(mode.traces), read.intersection(one.traces))), None)
        if twin and len(mode.traces) > 2:
            twin.description, twin.examples = f"{twin.description} {mode.description}", mode.examples
        else:
            kept.append(mode)
    # People's come first when the list must be cut.
    kept.sort(key=lambda mode: (mode.source != "people", -mode.share))
    kept = kept[: _MOST_WITH_NOTES if noted else MOST_MODES]
    for mode in kept:
        mode.id = unique_id(mode.id, taken)
        taken.add(mode.id)
    return sorted(kept, key=lambda mode: -mode.share)
