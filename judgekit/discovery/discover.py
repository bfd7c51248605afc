"""From a run to its failure modes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from judgekit.discovery.drafting import require_free, write_rubric
from judgekit.discovery.grouping import grouped, grouping_prompt, tagged
from judgekit.discovery.notes import LONGEST_NOTE, Note, judges_note, peoples_notes, varied
from judgekit.errors import InputError
from judgekit.grading.options import JudgeOptions, Settings
from judgekit.grading.traces import Traces, grade
from judgekit.judging.dry_run import DryClient, Plan, plan
from judgekit.judging.failures import RequestFailure
from judgekit.judging.jury import Jury
from judgekit.judging.prompts import Prompts
from judgekit.judging.replies import BadReply
from judgekit.judging.sender import Unasked
from judgekit.modes.finding import coded_modes, read_signs, same_traces, sides
from judgekit.modes.mining import MOST_MODES
from judgekit.plumbing.aio import run_sync, together
from judgekit.plumbing.files import StrPath
from judgekit.plumbing.keywords import About, spelt_out
from judgekit.readers.options import ReadOptions
from judgekit.records.modes import Discovery, Mode
from judgekit.records.run_files import CACHE, is_run_folder, require_apart
from judgekit.records.usage import Usage
from judgekit.reports.views import publish_with_views
from judgekit.reports.wording import count
from judgekit.runs.run import Run
from judgekit.runs.state import Snapshot

SAMPLE, MOST_NOTES = 60, 300
_FOR_READING = ("format", "columns", "encoding")


class DiscoverOptions(JudgeOptions, ReadOptions, total=False):
    limit: Annotated[int | None, About(f"How many traces the judge reads. Default: {SAMPLE}.", "N", "Judge")]


@spelt_out(Settings)
def discover(run: Run | Traces, out: StrPath | None = None, **options: Unpack[DiscoverOptions]) -> Discovery:
    """Find the ways in which a run's traces fail, and draft a rubric in `out`. Other traces are first checked."""
    return DiscoverJob(run, out, options).run()


class DiscoverJob:
    def __init__(self, given: Any, out: StrPath | None, options: Any, folder: Path | None = None) -> None:
        """`folder` is for the run, if what is `given` is not one yet."""
        own = {name: value for name, value in options.items() if name not in ("limit", *_FOR_READING)}
        self._settings, self._out = Settings.of(own), Path(out) if out else None
        self._limit = SAMPLE if options.get("limit") is None else options["limit"]
        if not 2 <= self._limit <= MOST_NOTES or (options.get("limit") and not self._settings.endpoints):
            raise InputError(f"--limit is how many traces a judge reads: 2 to {MOST_NOTES}, with --judge MODEL.")
        if self._settings.panel or self._settings.votes > 1:
            raise InputError("discover asks one judge once. Leave out --panel and --votes.")
        if self._out:
            require_apart(self._out, [given])
            require_free(self._out)
        if isinstance(given, Run) or (isinstance(given, str | os.PathLike) and is_run_folder(Path(given))):
            self._run = Run.load(given)
            kept = self._run.manifest.settings.privacy
            if self._settings.privacy(kept).stricter_than(kept):
                raise InputError(f"{self._run.path} holds what these flags would mask. Grade it again with them first.")
        else:
            first = {name: options[name] for name in (*_FOR_READING, "redact", "redact_personal") if name in options}
            self._run = grade(given, checks_only=True, out=folder, **first)

    def plan(self) -> Plan:
        self._settings.require_judge("--dry-run")
        with self._run.snapshot() as state:
            return run_sync(_Search(state, replace(self._settings, dry_run=True), self._limit).plan())

    def run(self) -> Discovery:
        with self._run.drafting() as draft:
            found = draft.modes = _Search(draft, self._settings, self._limit).discovery()
            publish_with_views(draft)
        if self._out and found.modes:
            write_rubric(self._out, found.modes, draft.manifest.context)
        return found


class _Search:
    def __init__(self, run: Snapshot, settings: Settings, limit: int) -> None:
        if not run.scoring.unit.can_fail:
            raise InputError(f"{run.path} compares pairs, and none of those fails. Give a run of `judgekit grade`.")
        self._run, self._settings, self._traces = run, settings, read_signs(run)
        if not self._traces:
            raise InputError(f"{run.path} stores no content to look into. Grade it again with --keep-content.")
        self._failures, self._others = sides(self._traces)
        self._notes = peoples_notes(run, {signs.id for signs in self._failures})
        # Where most outcomes are open, the known failures are only a part.
        open_too = not self._failures or 2 * sum(signs.failed is None for signs in self._traces) > len(self._traces)
        unread = [s for s in self._traces if (s.failed or (open_too and s.failed is None)) and s.id not in self._notes]
        self._sample = {signs.id: signs for signs in varied(unread, limit)} if settings.endpoints else {}
        self._problems: list[str] = []
        self._usage: Usage | None = None

    def _convene(self) -> Any:
        redactor = self._settings.privacy(self._run.settings.privacy).redactor
        prompts = Prompts(self._settings.prompts, self._run.manifest.context, redactor)
        return Jury.convene(self._settings, prompts, self._run.path / CACHE)

    async def _read(self, jury: Jury) -> list[str]:
        """Add the judge's notes. Returns why each trace that got no reply did not."""
        traces = map(jury.prompts.redactor.redact, self._run.traces(self._sample))
        asked = zip(traces, [signs for signs in self._traces if signs.id in self._sample], strict=True)
        replies = await together(judges_note(jury, t, bool(s.failed), rank) for rank, (t, s) in enumerate(asked))
        self._notes |= {note.id: note for note in replies if isinstance(note, Note)}
        return [reply for reply in replies if isinstance(reply, str)]

    @property
    def _untagged(self) -> list[Note]:
        return [note for note in self._notes.values() if note.text and not note.tags][:MOST_NOTES]

    async def plan(self) -> Plan:
        async with self._convene() as jury:
            due = [Note("", "x" * (LONGEST_NOTE // 2), None)] * len(await self._read(jury))
            client: DryClient = jury.clients[0]
            client.plan_writing(grouping_prompt(jury.prompts, [*self._untagged, *due]))
            return plan([client], jury.usage.reused)

    async def _judged(self) -> list[Mode]:
        async with self._convene() as jury:
            self._usage = jury.usage
            if unread := await self._read(jury):
                self._problems.append(f"{count(len(unread), 'trace')} got no note: {jury.stopped or unread[0]}")
            try:
                return await grouped(jury, self._untagged, len(self._notes)) if self._untagged else []
            except (RequestFailure, Unasked, BadReply) as problem:
                self._problems.append(f"The notes were not grouped: {problem}")
                return []

    def discovery(self) -> Discovery:
        noted = run_sync(self._judged()) if self._settings.endpoints else []
        noted = [*tagged(list(self._notes.values()), len(self._notes)), *noted]
        modes = _merged(list(coded_modes(self._traces)), noted, set(self._notes))
        failing = list(dict.fromkeys([*(signs.id for signs in self._failures), *self._notes]))
        explained = {trace for mode in modes for trace in mode.traces}
        unexplained = [trace for trace in failing if trace not in explained]
        again = [f"{problem.rstrip('.')}. Run this again to ask what is missing." for problem in self._problems]
        notes = [*again, *self._remarks(len(modes), len(unexplained))]
        return Discovery(str(self._run.path), len(failing), modes, unexplained, notes, bool(again), self._usage)

    def _remarks(self, found: int, unexplained: int) -> Iterator[str]:
        if found >= MOST_MODES and unexplained:
            yield "Only the strongest modes are listed. Mend some, and look again."
        if self._failures and self._others and self._others[0].failed is None:
            yield "No trace is known to have passed, so the failures are set against those with no known fault."
        if self._settings.endpoints:
            yield f"The judge read {len(self._sample):,} of {count(len(self._traces), 'trace')}."
            return
        if self._run.modes and any(mode.source == "judge" for mode in self._run.modes.modes):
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


def _merged(coded: list[Mode], noted: Sequence[Mode], read: set[str]) -> list[Mode]:
    """Where code picks out the same traces as a group of notes, its check stands for both."""
    kept = list(coded)
    for mode in noted:
        twin = next((one for one in coded if same_traces(set(mode.traces), read.intersection(one.traces))), None)
        if twin and len(mode.traces) > 2:
            twin.description, twin.examples = f"{twin.description} {mode.description}", mode.examples
        else:
            kept.append(mode)
    # People's come first when the list must be cut.
    kept = sorted(kept, key=lambda mode: (mode.source != "people", -mode.share))[: MOST_MODES + 4 * bool(noted)]
    for number, mode in enumerate(kept):
        mode.id += f"-{number + 1}" * any(mode.id == other.id for other in kept[:number])
    return sorted(kept, key=lambda mode: -mode.share)
