"""The main job: from traces and a rubric to a finished run."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack, cast

from msgspec import structs

from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.grading.job import Job
from judgekit.grading.options import GradeOptions, Settings
from judgekit.grading.rulings import Teacher
from judgekit.grading.workers import Shard, check_batches
from judgekit.model.grade import Scoring
from judgekit.model.label import Label
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.readers import Batch, Location, SeenIds, read_traces, traces_of
from judgekit.readers.batching import batches_in, read_batches_or_chunks
from judgekit.readers.chunks import Chunk
from judgekit.readers.turns import Conversations, Turn, checked_unit
from judgekit.redaction.redaction import Redactor
from judgekit.reports.wording import count, listed
from judgekit.review.publishing import Published
from judgekit.rubric import AnyRubric, Rubric
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath, fingerprint
from judgekit.utils.keywords import expand_options
from judgekit.utils.objects import is_table

if TYPE_CHECKING:
    from judgekit.judges.dry_run import Plan

Traces = StrPath | Trace | Mapping[str, Any] | Iterable[Any]
"""Files and folders; or traces, dicts, a DataFrame or a framework's own objects, in any format that files have."""


@expand_options(Settings)
def grade(traces: Traces, rubric: AnyRubric = "agent", **options: Unpack[GradeOptions]) -> Run:
    """Grade traces against a rubric, as `judgekit grade` does.

    With `out`, calling this again resumes the run and asks only what is missing or changed. Without it, the run
    lives in a temporary folder for as long as the returned Run does.
    """
    published = TraceJob(traces, rubric, Settings.of(options)).run()
    if notes := published.update.notes:
        logging.getLogger("judgekit").warning("\n".join(notes))
    return published.run


@expand_options(Settings)
def estimate(traces: Traces, rubric: AnyRubric = "agent", **options: Unpack[GradeOptions]) -> "Plan":
    """The requests, tokens and price that `grade` would need, as `--dry-run` gives them. Nothing is sent."""
    return TraceJob(traces, rubric, Settings.of(options)).plan()


class TraceJob:
    def __init__(
        self, traces: Traces, rubric: AnyRubric, settings: Settings, made_from: Sequence[StrPath] = ()
    ) -> None:
        """`made_from` are the files that the run is of, where its traces are still to be made."""
        self._settings = settings
        self._sources, self._traces, records = _sorted_out(traces, settings)
        self._batches: Iterator[Batch | list[Chunk]] | None = None
        if records is not None:
            self._batches = batches_in(records, format=settings.format, columns=settings.columns)
        elif self._sources:
            divide = settings.workers > 1 or bool(settings.cluster)
            self._batches = read_batches_or_chunks(
                self._sources, settings.format, settings.columns, settings.encoding, divide
            )
        whole_rubric = Rubric.load(rubric, settings.checks)
        self._rubric = _checks_of(whole_rubric) if settings.checks_only else whole_rubric
        self.criteria = self._rubric.criteria
        self._settled: Mapping[str, Mapping[str, Verdict | None]] = {}
        self.rows: Mapping[str, Mapping[str, object]] = {}
        """By task id, the rows of the table that an agent was played on."""
        self.job = job = Job(settings, self._sources or made_from, whole_rubric.scoring().criteria)
        self._unit = checked_unit(job.kept.unit)
        self._conversations = Conversations(self._unit)
        self._scoring, self._prompts = self._rubric.scoring(), None
        if settings.endpoints and (questions := [c for c in self._rubric.criteria if c.question]):
            from judgekit.judges.prompts import Prompts

            self._prompts = prompts = Prompts(settings.prompts, self._rubric.context, job.privacy.redactor)
            for criterion in questions:
                asked = criterion.template
                shown = (*asked.hide, *(asked.each or ()))
                bound = fingerprint(prompts.cached_question(asked), prompts.fingerprint, settings.identity, *shown)
                about = self._scoring.criteria[criterion.id]
                guided_by = fingerprint(about.guided_by, prompts.sources) if settings.prompts else about.guided_by
                self._scoring.criteria[criterion.id] = structs.replace(about, judged_by=bound, guided_by=guided_by)
        self._teacher = None
        if runs := settings.teaching_runs:
            self._teacher = teacher = Teacher(runs, self._rubric, job.privacy.redactor, settings.context_window)
            teacher.mark(self._scoring, self._prompts.sources["rulings"] if self._prompts else "")
            job.taught = teacher.records
            job.notes += teacher.notes
        left_out = tuple(c for c in whole_rubric.criteria if c.question and not c.check and settings.checks_only)
        if left_out:
            names = [criterion.id for criterion in sorted(left_out, key=lambda criterion: not criterion.critical)]
            critical = sum(criterion.critical for criterion in left_out)
            which = count(len(names), "question") + (f", {critical} of them critical" if critical else "")
            job.notes.append(f"--checks-only left out {which}: {listed(names)}.")
            job.left_out = [name for name in names if whole_rubric.scoring().counts(name)]
        self._grader = Grader(
            self._rubric,
            job.privacy,
            bool(self._prompts),
            settings.judge_all,
            settings.sample,
            job.labelled,
            tuple(criterion for criterion in left_out if not criterion.explains),
            settings.labelled_only,
            _to_explain(job.known_labels, self._scoring),
        )

    def run(
        self, traces: Iterable[Trace] | None = None, settled: Mapping[str, Mapping[str, Verdict | None]] | None = None
    ) -> Published:
        """`traces` stand in for the job's own, where making them costs money and so had to wait for these checks."""
        self._traces = self._traces if traces is None else traces
        self._settled = settled or {}
        return self.job.record(self._rubric, self._scoring, self._prompts, self._checked())

    def plan(self) -> "Plan":
        if not self._prompts:
            raise InputError("--dry-run prices a judge's work. Name one with --judge, and use a rubric with questions.")
        return self.job.plan(self._scoring, self._prompts, self._checked())

    def _checked(self) -> Iterator[Checked]:
        return map(self._teacher.teach, self._untaught()) if self._teacher else self._untaught()

    def _untaught(self) -> Iterator[Checked]:
        seen = SeenIds()
        shards: Iterable[Shard]
        if self._batches:
            shards = self._shards(self._batches)
        else:
            checked = (
                self._grader.check(trace, self._settled.get(trace.run_id), self.rows.get(trace.task.id))
                for trace in self._traces
            )
            shards = [Shard((Location("traces", "", n, n), one) for n, one in enumerate(checked, 1))]
        for shard in shards:
            if shard.traces or shard.tally:
                yield from self._of_worker(shard, seen)
            else:
                yield from filter(None, (self._admitted(*record, seen) for record in shard.records))
        try:
            seen.require_any(*self._sources)
        except InputError as error:
            raise InputError(Redactor().redact("\n".join([*self.job.problems[:3], str(error)]))) from None

    def _shards(self, batches: Iterable[Batch | list[Chunk]]) -> Iterator[Shard]:
        """Conversations come last, since any record may be another turn of one."""
        where = self._settings.workers, self._settings.cluster, self.job.outbox
        with closing(self._conversations):
            yield from check_batches(self._grader, self._unit, batches, *where)
            if self._conversations:
                yield from check_batches(self._grader, self._unit, self._conversations.batches(), *where)

    def _admitted(self, location: Location, found: Checked | Turn | str, seen: SeenIds) -> Checked | None:
        """None for a record that is unreadable, repeats an id, has to wait, or is in the run already."""
        if isinstance(found, Turn):
            self._conversations.add(location, found)
        elif isinstance(found, str):
            self.job.unreadable(found)
        elif problem := seen.clash(found.id, location):
            self.job.unreadable(problem)
        else:
            return self.job.addition.admit(found) if self.job.addition else found
        return None

    def _of_worker(self, shard: Shard, seen: SeenIds) -> list[Checked]:
        """Take in what a worker has written or tallied, and return the traces that are still to be graded."""
        job, admitted, kept = self.job, [], []
        for location, found in shard.records:
            checked = self._admitted(location, found, seen)
            admitted += [checked] if checked else []
            if isinstance(found, Checked):
                kept.append(checked is not None and (not job.addition or job.addition.is_new(checked.id)))
        if shard.traces:
            shard.traces.append_to(job.writer, kept)
        if not (shard.tally and all(kept)):
            return admitted
        job.writer.add_tallied([checked.grade for checked in admitted], shard.tally)
        if progress := job.settings.progress:
            for _ in admitted:
                progress()
        return []


def _sorted_out(given: Traces, settings: Settings) -> tuple[list[StrPath], Iterable[Trace], Any]:
    """Paths, or finished traces, or else records that are still to be read."""
    if is_table(given):
        return [], (), given
    # A pydantic model can be iterated, but is one thing.
    single = isinstance(given, str | os.PathLike | Mapping) or not isinstance(given, Iterable)
    items: Iterator[Any] = iter([given] if single or hasattr(given, "model_dump") else cast("Iterable[Any]", given))
    first = next(items, None)
    if isinstance(first, str | os.PathLike):
        return [first, *items], (), None
    if first is not None and not isinstance(first, Trace):
        return [], (), chain([first], items)
    if settings.format or settings.columns or settings.cluster or settings.workers > 1:
        raise InputError("format, columns, workers and cluster are for traces yet to be read. Leave them out.")
    return [], () if first is None else chain([first], map(_finished, items)), None


def _finished(trace: object) -> Trace:
    if not isinstance(trace, Trace):
        raise TypeError(f"a {type(trace).__name__} is among the Traces. Give only Traces, or only records")
    return trace


def sources_or_traces(given: Traces, settings: Settings) -> tuple[list[StrPath], Iterable[Trace]]:
    sources, traces, records = _sorted_out(given, settings)
    return sources, traces if records is None else traces_in(records, settings)


def traces_in(records: Any, settings: Settings) -> Iterator[Trace]:
    return traces_of(batches_in(records, format=settings.format, columns=settings.columns), unit=settings.unit)


def read(sources: list[StrPath], settings: Settings, on_error: Callable[[str], object]) -> Iterator[Trace]:
    return read_traces(
        *sources,
        format=settings.format,
        columns=settings.columns,
        encoding=settings.encoding,
        unit=settings.unit,
        on_error=on_error,
    )


def _to_explain(labels: Iterable[Label], scoring: Scoring) -> set[str]:
    """The traces that people have failed, or have labelled on a question that explains."""
    found = set()
    for label in labels:
        if about := scoring.criteria.get(label.criterion):
            is_failure = label.result(about.pass_if) == "fail" and scoring.kinds_of(label.criterion)
            if about.explains or is_failure:
                found.add(label.id)
    return found


def _checks_of(rubric: Rubric) -> Rubric:
    checks = tuple(c.without_question() for c in rubric.criteria if c.check and not c.explains)
    if not checks:
        raise InputError(f"the rubric {rubric.name} has questions only. Leave out --checks-only, or add a check.")
    return rubric.model_copy(update={"criteria": checks})
