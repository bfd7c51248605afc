"""One invocation that writes a run: the checks beforehand, the writing, and what becomes of the earlier state."""

import dataclasses
import logging
import platform
import secrets
import shutil
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import to_builtins
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.grading.adding import Addition
from judgekit.grading.grader import Checked, is_among
from judgekit.grading.options import Settings, as_share
from judgekit.grading.regrading import clean, rename_traces, set_aside, tried
from judgekit.labels.files import gather_labels, sources_of
from judgekit.labels.intake import take_in
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Scoring
from judgekit.model.rows import context_digest
from judgekit.model.run_files import CACHE, REVIEW, require_apart
from judgekit.model.usage import Usage
from judgekit.redaction.settings import Privacy
from judgekit.review.publishing import Published, assessed, describe, publish
from judgekit.review.sheet import answers_in_place, read_sheet
from judgekit.review.update import Update
from judgekit.rubric import Rubric
from judgekit.runs.folders import claim
from judgekit.runs.results import Results
from judgekit.store.manifest import HeldOut, Manifest, Provenance, Taught
from judgekit.store.segments import SegmentWriter
from judgekit.store.snapshot import Draft, Snapshot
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
        if settings.add and (not settings.out or settings.precision or settings.labelled_only):
            raise InputError(
                "--add needs the run, as --out RUN, and goes with neither --precision nor --labelled-only."
            )
        self.run, self._sources = claim(settings.out, sources), sources
        if settings.cache:
            require_apart(settings.cache, [*sources, *sources_of(settings.labels)], self.run.path)
        self._labels = gather_labels(
            settings.labels,
            criteria,
            random_sample=settings.random_sample,
            pass_mark=settings.pass_mark,
            encoding=settings.encoding,
        )
        with self.run.snapshot() as earlier:
            self.privacy = settings.privacy(earlier.settings.privacy)
            self.kept = earlier.settings.changed(
                max_error=settings.max_error, max_missed=settings.max_missed, unit=settings.unit, privacy=self.privacy
            )
            known = [*earlier.labels, *answers_in_place(earlier, lambda problem: None), *self._labels]
            if self._needs_cleaning(earlier):
                read_sheet(self.run.path / REVIEW)  # a file that cannot be read cannot be cleaned
        self.known_labels, self.labelled = known, {label.id for label in known}
        if settings.labelled_only and not self.labelled:
            raise InputError(f"--labelled-only: {self.run.path} has no labels. Answer its {REVIEW}, or give --labels.")
        self.settings = dataclasses.replace(settings, no_content=self.privacy.no_content, unit=self.kept.unit)
        self.notes: list[str] = []
        self.problems: list[str] = []
        self.sides: list[str] = []
        self.left_out: list[str] = []
        self.held_out: HeldOut | None = None
        self.taught: dict[str, Taught] = {}
        self.other_usage = Usage()
        self.fixed_suite = False
        self.earlier_trials = 0
        self.stopped: str | None = None
        self._unreadable = 0
        self.outbox: Path | None = None
        """While the traces are being written: where workers may leave theirs."""
        self.writer: SegmentWriter
        self.addition: Addition | None = None
        self._borrowed = None if settings.calibration is None else Calibration.load(settings.calibration)
        if self.privacy != settings.privacy(Privacy()):
            _log.warning("%s keeps the privacy settings that it was given before.", self.run.path)

    def _needs_cleaning(self, earlier: Snapshot) -> bool:
        """Format version 1 never cleaned a run, and `review import` cannot mask a note by a withheld pattern."""
        kept = earlier.is_graded and earlier.manifest.format_version > 1
        notes = [text for label in earlier.labels for text in (label.note, *label.tags) if text]
        stricter = self.privacy.stricter_than(earlier.settings.privacy if kept else Privacy())
        return stricter or bool(notes and self.privacy.redact and self.privacy.redactor.redact(notes) != notes)

    def unreadable(self, problem: str) -> None:
        self._unreadable += 1
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(problem)

    def record(
        self, rubric: Rubric, scoring: Scoring, prompts: "Prompts | None", stream: Iterable[Checked]
    ) -> Published:
        """Until this returns, the folder keeps its earlier state. Paid replies are in the cache meanwhile."""
        scoring = replace(scoring, context=context_digest(rubric.context))
        manifest, update = self._manifest(rubric, scoring, prompts), Update()
        with self.run.drafting(self.kept) as draft:
            stricter, earlier = self._needs_cleaning(draft.earlier), self._earlier(draft)
            if earlier and self.settings.add:
                other_privacy = stricter or self.privacy.storable() != earlier.settings.privacy
                self.addition = Addition(draft.earlier, manifest, other_privacy)
            draft.manifest, draft.settings, draft.modes, draft.assessment = manifest, self.kept, None, None
            self._borrow(draft)

            replies: set[bytes] | None = set() if stricter else None
            self._write(draft, earlier, prompts, stream, replies)
            self._finish(draft)
            draft.catch_up()
            if draft.earlier.is_graded and not self.addition:
                draft.queue.remember_wordings(draft.earlier.scoring)
                rename_traces(draft)
            given = [*answers_in_place(draft, update.problems.append), *self._labels]
            intake = take_in(draft, given, earlier.stored if earlier else None)
            if any(endpoint.is_unnamed for endpoint in self.settings.endpoints) and not self.addition:
                manifest.labels_before_function = len(draft.labels)

            results = assessed(draft)
            describe(results, intake, update)
            manifest.tried = tried(earlier, results, on_purpose=self.settings.labelled_only)
            if stricter:
                clean(draft, replies or ())
                results = assessed(draft)
            notice = self.addition.notice() if self.addition else earlier and set_aside(draft, stricter)
            published = publish(self.run, draft, results, update)
        if notice:
            _log.warning(notice)
        return published

    def _earlier(self, draft: Draft) -> Results | None:
        """None also where its grades are damaged, since grading again is the remedy for that."""
        if draft.earlier.is_graded:
            with nullcontext() if self.settings.add else suppress(InputError):
                earlier = Results(draft.earlier)
                _ = earlier.tally, earlier.labelled_grades
                return earlier
        return None

    def _borrow(self, draft: Draft) -> None:
        borrowed = self._borrowed
        if borrowed and self.settings.cascade:
            borrowed = borrowed.for_run(draft.scoring).cascaded()
        if borrowed:
            draft.borrowed = borrowed.lent()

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

        precision = as_share(self.settings.precision, "--precision", "3%")
        return Survey(stream, precision, lambda name: is_among(name, self.labelled))

    def _write(
        self,
        draft: Draft,
        earlier: Results | None,
        prompts: "Prompts | None",
        stream: Iterable[Checked],
        replies: set[bytes] | None,
    ) -> None:
        """Draft the traces and their grades. The keys of the replies that they rest on are added to `replies`."""
        criteria, with_traces = draft.scoring.criteria, not self.privacy.no_content
        self.writer = SegmentWriter(draft.path, criteria, with_traces, draft.layout if self.addition else None)
        with closing(self.writer):
            if with_traces:
                self.outbox = draft.staged("parts").absolute()
                self.outbox.mkdir()
            self._grade(draft, prompts, map(self._stored, stream), replies)
            if self.outbox:
                shutil.rmtree(self.outbox)
            if self.addition:
                self.writer.replace_grades(draft.files, self.addition.regraded)
            elif earlier and self.labelled:
                same_judge = self._has_same_judge(earlier.scoring, draft.scoring)
                self.writer.keep_earlier(earlier.stored.files.earlier if same_judge else earlier.judges_to_keep())
            draft.use(self.writer.finish())

    def _has_same_judge(self, before: Scoring, now: Scoring) -> bool:
        """Nobody can tell that of a function with no name."""
        judges = [{name: about.judged_by for name, about in one.criteria.items()} for one in (before, now)]
        return judges[0] == judges[1] and not any(endpoint.is_unnamed for endpoint in self.settings.endpoints)

    def _stored(self, checked: Checked) -> Checked:
        if not checked.stored:
            self.writer.add_trace(checked.trace)
        return checked

    def _grade(
        self, draft: Draft, prompts: "Prompts | None", stream: Iterable[Checked], replies: set[bytes] | None
    ) -> None:
        scoring, progress = draft.scoring, self.settings.progress or (lambda: None)

        def finished(grade: bytes) -> None:
            if not (self.addition and self.addition.takes(grade)):
                self.writer.add_grade(grade)
            progress()

        if not prompts:
            for checked in stream:
                finished(checked.grade)
        elif survey := self._survey(stream):
            with closing(survey):
                self._judge(
                    draft, prompts, replies, lambda jury: survey.judge(jury, scoring, self.settings.batch, progress)
                )
                self.notes += filter(None, [None if draft.manifest.stopped else survey.shortfall()])
                for grade in survey.grades():
                    self.writer.add_grade(grade)
        else:
            self._judge(draft, prompts, replies, lambda jury: _judge_all(jury, scoring, stream, finished))

    def _judge(
        self,
        draft: Draft,
        prompts: "Prompts",
        replies: set[bytes] | None,
        work: "Callable[[Jury], Awaitable[None]]",
    ) -> None:
        from judgekit.judges.jury import Jury
        from judgekit.utils.aio import run_sync

        manifest, provenance = draft.manifest, draft.manifest.provenance
        suffices = draft.borrowed.suffices if draft.borrowed and self._borrowed else None

        async def ask() -> None:
            async with Jury.open(self.settings, prompts, self.run.path / CACHE, suffices) as jury:
                jury.cache.used = replies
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
        # Without what earlier releases did not record, so that traces can be added to their runs.
        plain = {name: replace(c, guards=False, code="", scope_in_tasks="") for name, c in scoring.criteria.items()}
        as_written = to_builtins(replace(scoring, criteria=plain), order="deterministic")
        rubric_fingerprint = fingerprint(rubric.context, as_written)
        provenance = Provenance(__version__, platform.python_version(), rubric.name, rubric_fingerprint)
        provenance.prompt_fingerprint = prompts.fingerprint if prompts else None
        provenance.judge_settings = self.privacy.redactor.redact(self.settings.adjustments)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        sources = list(map(str, self._sources))
        manifest = Manifest(FORMAT_VERSION, now, scoring, provenance, sources, rubric.context)
        manifest.grading = secrets.token_hex(8)
        manifest.judged_share = None if self.settings.precision else self.settings.sample
        return manifest

    def _finish(self, draft: Draft) -> None:
        """The free text in run.json comes from the rubric, the input and the judge, and any of it may hold a secret."""
        manifest = draft.manifest
        manifest.unreadable_in = {fingerprint(manifest.places): self._unreadable}
        manifest.unreadable, manifest.problems, manifest.notes = self._unreadable, self.problems, self.notes
        manifest.sides, manifest.left_out, manifest.held_out = self.sides, self.left_out, self.held_out
        manifest.other_usage, manifest.fixed_suite = self.other_usage, self.fixed_suite
        manifest.taught, manifest.earlier_trials = self.taught, self.earlier_trials
        manifest.stopped = self.stopped or manifest.stopped
        redactor, criteria = self.privacy.redactor, manifest.scoring.criteria
        for name in ("context", "sources", "sides", "problems", "notes", "stopped"):
            setattr(manifest, name, redactor.redact(getattr(manifest, name)))
        criteria.update({name: replace(about, text=redactor.redact(about.text)) for name, about in criteria.items()})
        chosen = draft.earlier.manifest.chosen_by_labels if draft.earlier.is_graded else []
        if self.settings.labelled_only or any(endpoint.custom for endpoint in self.settings.endpoints):
            chosen = [*chosen, *(about.judged_by for about in criteria.values() if about.judged_by)]
        manifest.chosen_by_labels = sorted(set(chosen))
        if self.addition:
            self.addition.complete(manifest, draft)


async def _judge_all(
    jury: "Jury", scoring: Scoring, stream: Iterable[Checked], emit: Callable[[bytes], object]
) -> None:
    from judgekit.utils.aio import map_in_order

    await map_in_order(stream, lambda checked: checked.judged(jury, scoring), emit, jury.width)
