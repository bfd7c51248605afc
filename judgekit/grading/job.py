"""One invocation that writes a run: the checks beforehand, the writing, and what becomes of the earlier state."""

import dataclasses
import hashlib
import logging
import platform
import secrets
import shutil
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec import to_builtins
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.grading.cleaning import clean, rename_traces
from judgekit.grading.grader import Checked
from judgekit.grading.options import Settings, as_share
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Scoring
from judgekit.model.run_files import CACHE, GRADES, MANIFEST, REVIEW, TRACES, require_apart
from judgekit.redaction.pseudonyms import id_digest, pseudonym
from judgekit.redaction.settings import Privacy
from judgekit.review.changes import Update
from judgekit.review.label_files import gather_labels, sources_of
from judgekit.review.publishing import Published, publish
from judgekit.review.sheet import answers_in_place, read_sheet
from judgekit.rubric import Rubric
from judgekit.runs.answers import saved_answers
from judgekit.runs.folders import claim
from judgekit.runs.keys import context_digest, lengthen_keys
from judgekit.runs.manifest import HeldOut, Manifest, Provenance
from judgekit.runs.state import Draft, Snapshot
from judgekit.utils.files import FORMAT_VERSION, StrPath, fingerprint
from judgekit.version import __version__

if TYPE_CHECKING:
    from judgekit.grading.precision import Survey
    from judgekit.judges.dry_run import Plan
    from judgekit.judges.jury import Jury
    from judgekit.judges.prompts import Prompts

_MOST_PROBLEMS = 20
_log = logging.getLogger("judgekit")


class Job:
    """Whatever can be wrong with the set-up is found before `record`, so before anything is paid for or written."""

    def __init__(self, settings: Settings, sources: Sequence[StrPath], criteria: Collection[str]) -> None:
        self.run, self._sources = claim(settings.out, sources), sources
        if settings.cache:
            require_apart(settings.cache, [*sources, *sources_of(settings.labels)], self.run.path)
        self._labels = gather_labels(
            settings.labels,
            criteria,
            hand_picked=settings.hand_picked,
            pass_mark=settings.pass_mark,
            encoding=settings.encoding,
        )
        with self.run.snapshot() as earlier:
            self.privacy = settings.privacy(earlier.settings.privacy)
            self.kept = earlier.settings.changed(
                max_error=settings.max_error, max_missed=settings.max_missed, privacy=self.privacy
            )
            known = [
                *earlier.labels.history,
                *saved_answers(self.run.path).values(),
                *answers_in_place(earlier, lambda problem: None),
                *self._labels,
            ]
            if self._needs_cleaning(earlier):
                read_sheet(self.run.path / REVIEW)  # a file that cannot be read cannot be cleaned
        self.labelled = {label.id for label in known}
        if settings.labelled_only and not self.labelled:
            raise InputError(f"--labelled-only: {self.run.path} has no labels. Answer its {REVIEW}, or give --labels.")
        self.settings = dataclasses.replace(settings, no_content=self.privacy.no_content)
        self.notes: list[str] = []
        self.problems: list[str] = []
        self.sides: list[str] = []
        self.held_out: HeldOut | None = None
        self.stopped: str | None = None
        self._unreadable = 0
        self.outbox: Path | None = None
        """While the traces are being written: where workers may leave theirs."""
        self._traces: BinaryIO
        self._borrowed = None if settings.calibration is None else Calibration.load(settings.calibration)
        if self.privacy != settings.privacy(Privacy()):
            _log.warning("%s keeps the privacy settings that it was given before.", self.run.path)

    def _needs_cleaning(self, earlier: Snapshot) -> bool:
        """Format version 1 never cleaned a run, and `review import` cannot mask a note by a withheld pattern."""
        kept = MANIFEST in earlier.files and earlier.manifest.format_version > 1
        notes = [text for label in earlier.labels.history for text in (label.note, *label.tags) if text]
        stricter = self.privacy.stricter_than(earlier.settings.privacy if kept else Privacy())
        return stricter or bool(notes and self.privacy.redact and self.privacy.redactor.redact(notes) != notes)

    def unreadable(self, problem: str) -> None:
        self._unreadable += 1
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(problem)

    def take_traces(self, part: Path, kept: Sequence[bool]) -> None:
        """Move a worker's traces into the run, less those that were not `kept`."""
        with part.open("rb") as file:
            if all(kept):
                shutil.copyfileobj(file, self._traces, 1 << 20)
            else:
                self._traces.writelines(compress(file, kept))
        part.unlink()

    def record(
        self, rubric: Rubric, scoring: Scoring, prompts: "Prompts | None", stream: Iterable[Checked]
    ) -> Published:
        """Until this returns, the folder keeps its earlier state. Paid replies are in the cache meanwhile."""
        scoring = replace(scoring, context=context_digest(rubric.context))
        manifest, borrowed = self._manifest(rubric, scoring, prompts), self._borrowed
        if borrowed and self.settings.cascade:
            borrowed = borrowed.for_run(scoring).cascaded()
        with self.run.drafting(self.kept) as draft:
            stricter = self._needs_cleaning(draft.earlier)
            draft.manifest, draft.settings, draft.calibration, draft.modes = manifest, self.kept, None, None
            if borrowed := borrowed or draft.borrowed:
                draft.borrowed = borrowed.lent()
            asked: set[bytes] | None = set() if stricter else None
            self._write(draft, prompts, stream, asked)
            self._finish(manifest)
            if MANIFEST in draft.earlier.files:
                _follow_earlier(draft)
            if stricter:
                clean(draft, asked or ())
            notice = _set_aside(draft, stricter) if MANIFEST in draft.earlier.files else None
            published = publish(
                self.run, draft, self._labels, Update(), graded="labelled" if self.settings.labelled_only else "all"
            )
        if notice:
            _log.warning(notice)
        return published

    def plan(self, scoring: Scoring, prompts: "Prompts", stream: Iterable[Checked]) -> "Plan":
        from judgekit.judges.jury import Jury
        from judgekit.utils.aio import run_sync

        survey = self._survey(stream)

        async def rehearse() -> "Plan":
            async with Jury.open(
                dataclasses.replace(self.settings, dry_run=True), prompts, self.run.path / CACHE
            ) as jury:
                if survey:
                    await survey.judge(jury, scoring, self.settings.batch, lambda: None)
                else:
                    await _judge_all(jury, scoring, stream, len)
                return jury.plan()

        with closing(survey) if survey else nullcontext():
            return run_sync(rehearse())

    def _survey(self, stream: Iterable[Checked]) -> "Survey | None":
        if not self.settings.precision:
            return None
        from judgekit.grading.precision import Survey

        def is_labelled(name: str) -> bool:
            return bool(self.labelled) and (name in self.labelled or pseudonym(name) in self.labelled)

        return Survey(stream, as_share(self.settings.precision, "--precision", "3%"), is_labelled)

    def _write(
        self, draft: Draft, prompts: "Prompts | None", stream: Iterable[Checked], asked: set[bytes] | None
    ) -> None:
        """Draft the traces and their grades. The keys of the replies that they rest on are added to `asked`."""
        manifest, scoring, progress = draft.manifest, draft.manifest.scoring, self.settings.progress or (lambda: None)
        digest = hashlib.sha256(manifest.provenance.rubric_fingerprint.encode())
        with ExitStack() as stack:
            grades = stack.enter_context(draft.rewriting(GRADES))
            traces = None if self.privacy.no_content else stack.enter_context(draft.rewriting(TRACES))
            if traces:
                self._traces, self.outbox = traces, draft.staged("parts").absolute()
                self.outbox.mkdir()
                stack.callback(shutil.rmtree, self.outbox, ignore_errors=True)

            def stored(checked: Checked) -> Checked:
                if traces and not checked.stored:
                    traces.writelines((checked.trace, b"\n"))
                return checked

            def write_grade(grade: bytes) -> None:
                grades.writelines((grade, b"\n"))
                digest.update(grade)

            def finished(grade: bytes) -> None:
                write_grade(grade)
                progress()

            if prompts and (survey := self._survey(map(stored, stream))):
                stack.callback(survey.close)
                self._judge(
                    draft, prompts, asked, lambda jury: survey.judge(jury, scoring, self.settings.batch, progress)
                )
                self.notes += filter(None, [None if manifest.stopped else survey.shortfall()])
                for grade in survey.grades():
                    write_grade(grade)
            elif prompts:
                self._judge(
                    draft, prompts, asked, lambda jury: _judge_all(jury, scoring, map(stored, stream), finished)
                )
            else:
                for checked in stream:
                    finished(stored(checked).grade)
        if self.privacy.no_content:
            draft.remove(TRACES)
        manifest.digest = digest.hexdigest()[:16]

    def _judge(
        self,
        draft: Draft,
        prompts: "Prompts",
        asked: set[bytes] | None,
        work: "Callable[[Jury], Awaitable[None]]",
    ) -> None:
        from judgekit.judges.jury import Jury
        from judgekit.utils.aio import run_sync

        manifest, provenance = draft.manifest, draft.manifest.provenance
        suffices = draft.borrowed.suffices if draft.borrowed and self._borrowed else None

        async def ask() -> None:
            async with Jury.open(self.settings, prompts, self.run.path / CACHE, suffices) as jury:
                jury.cache.used = asked
                await work(jury)
                self.notes += filter(None, [jury.cascade.note()])
                manifest.usage, manifest.stopped = jury.usage, jury.stopped
                provenance.judges = [client.name for client in jury.clients]
                provenance.judge_versions = sorted({version for client in jury.clients for version in client.versions})
                provenance.judge_parameters = {
                    c.name: sorted(c.sender.parameters) for c in jury.clients if c.sender.proven
                }

        run_sync(ask())

    def _manifest(self, rubric: Rubric, scoring: Scoring, prompts: "Prompts | None") -> Manifest:
        rubric_fingerprint = fingerprint(rubric.context, to_builtins(scoring, order="deterministic"))
        provenance = Provenance(__version__, platform.python_version(), rubric.name, rubric_fingerprint)
        provenance.prompt_fingerprint = prompts.fingerprint if prompts else None
        provenance.judge_settings = self.privacy.redactor.redact(self.settings.adjustments)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        sources = list(map(str, self._sources))
        return Manifest(FORMAT_VERSION, now, scoring, provenance, sources, rubric.context, grading=secrets.token_hex(8))

    def _finish(self, manifest: Manifest) -> None:
        """The free text in run.json comes from the rubric, the input and the judge, and any of it may hold a secret."""
        manifest.unreadable, manifest.problems, manifest.notes = self._unreadable, self.problems, self.notes
        manifest.sides, manifest.held_out = self.sides, self.held_out
        manifest.stopped = self.stopped or manifest.stopped
        redactor, criteria = self.privacy.redactor, manifest.scoring.criteria
        for name in ("context", "sources", "sides", "problems", "notes", "stopped"):
            setattr(manifest, name, redactor.redact(getattr(manifest, name)))
        criteria.update({name: replace(about, text=redactor.redact(about.text)) for name, about in criteria.items()})


async def _judge_all(
    jury: "Jury", scoring: Scoring, stream: Iterable[Checked], emit: Callable[[bytes], object]
) -> None:
    from judgekit.utils.aio import map_in_order

    await map_in_order(stream, lambda checked: checked.judged(jury, scoring), emit, jury.width)


def _follow_earlier(draft: Draft) -> None:
    draft.take_saved_answers()
    draft.queue.remember_wordings(draft.earlier.scoring)
    if draft.earlier.scoring.context is None:
        # Grading again is the remedy for damaged grades.
        with suppress(InputError):
            lengthen_keys(draft)
    rename_traces(draft)


def _set_aside(draft: Draft, stricter: bool) -> str | None:
    """Keep the earlier run if this one is of other traces, and say so."""
    earlier, now = draft.earlier, draft.manifest
    if earlier.manifest.digest == now.digest and not stricter:
        return None
    try:
        gone = {hash((id_digest(grade.id), grade.content_hash)) for grade in earlier.grades()}
    except InputError:
        # Grading again is the remedy for damaged grades.
        return None
    gone.difference_update(hash((id_digest(grade.id), grade.content_hash)) for grade in draft.grades())
    if not gone and set(earlier.manifest.places) <= set(now.places):
        return None
    change = f"{len(gone):,} of its traces are changed or gone" if gone else "it was made from other files"
    fate = "is not kept, under the stricter privacy settings" if stricter else f"is kept in {draft.keep_earlier()}"
    return f"This replaces the earlier run in {draft.path}: {change}. That run {fate}."
