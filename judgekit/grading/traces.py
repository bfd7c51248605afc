"""The main job: from traces and a rubric to a finished run folder."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from msgspec import structs

from judgekit.calibration import Calibration
from judgekit.checks import Check
from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.grading.job import Finished, Recorder, finish, new_manifest, new_run, note_unreadable
from judgekit.grading.workers import check_batches
from judgekit.judging.settings import JudgeSettings
from judgekit.plumbing.files import StrPath, fingerprint
from judgekit.privacy.redaction import Redactor
from judgekit.readers import Place, SeenIds, read_batches, read_traces
from judgekit.records.grade import Scoring
from judgekit.records.trace import Trace
from judgekit.review import Labels, labelled_ids
from judgekit.rubric import Rubric
from judgekit.runs.run import Manifest, Run

if TYPE_CHECKING:
    from judgekit.judging.dry_run import Plan
    from judgekit.judging.prompts import Prompts

Traces = StrPath | Trace | Iterable[StrPath] | Iterable[Trace]
"""Files and folders to read, or traces already read."""


@dataclass(frozen=True, kw_only=True)
class GradeSettings(JudgeSettings):
    """The keywords of `grade`. Each is the flag of the same name in docs/commands.md."""

    out: StrPath | None = None
    checks: Sequence[StrPath | type[Check]] | None = None
    checks_only: bool = False
    judge_all: bool = False
    sample: float = 1.0
    labels: Labels | None = None
    hand_picked: bool = False
    calibration: StrPath | Calibration | None = None
    max_error: float | None = None
    max_missed: float | None = None
    format: str | None = None
    columns: Mapping[str, str] | None = None
    keep_reasoning: bool = False
    workers: int = 1
    cluster: str | None = None


def grade(traces: Traces, rubric: StrPath | Rubric = "agent", **options: Any) -> Run:
    """Grade traces against a rubric, as `judgekit grade` does. `options` are the fields of GradeSettings.

    With `out`, calling this again resumes the run and asks only what is missing or changed. Without it, the run
    lives in a temporary folder for as long as the returned Run does.
    """
    return Grading(traces, rubric, GradeSettings.of(options)).run().run


def estimate(traces: Traces, rubric: StrPath | Rubric = "agent", **options: Any) -> "Plan":
    """The requests, tokens and price that `grade` would need, as `--dry-run` gives them. Nothing is sent."""
    return Grading(traces, rubric, GradeSettings.of(options)).plan()


class Grading:
    """Whatever can be wrong with the set-up is found on construction, before anything is paid for."""

    def __init__(self, traces: Traces, rubric: StrPath | Rubric, settings: GradeSettings) -> None:
        if not 0 <= settings.sample <= 1:
            raise InputError(f"--sample is a share between 0 and 1, such as 0.05, not {settings.sample}.")
        if not isinstance(settings.labels, str | os.PathLike | None):
            settings = replace(settings, labels=list(settings.labels))
        self._settings = settings
        self._sources, self._traces = _sources_or_traces(traces)
        self._batches = read_batches(*self._sources, format=settings.format, columns=settings.columns)
        self._run = new_run(settings.out)
        whole_rubric = Rubric.load(rubric, settings.checks)
        self._rubric = _checks_of(whole_rubric) if settings.checks_only else whole_rubric
        asks = any(criterion.question for criterion in self._rubric.criteria)
        self._prompts = self._load_prompts() if asks and settings.endpoints else None
        self._grader = Grader(
            self._rubric,
            settings.redactor,
            has_judge=self._prompts is not None,
            judge_all=settings.judge_all,
            sample=settings.sample,
            labelled=labelled_ids(self._run.path, settings.labels, whole_rubric.scoring().criteria),
            keep_reasoning=settings.keep_reasoning,
            no_content=settings.no_content,
        )
        self._manifest = new_manifest(self._rubric, self._scoring(), self._sources)
        self._manifest.provenance.prompt_fingerprint = self._prompts.fingerprint if self._prompts else None
        self._calibration = None if settings.calibration is None else Calibration.load(settings.calibration)
        if settings.cascade:
            if self._calibration is None:
                raise InputError("--cascade needs --calibration: fit one on a run graded with --panel and labels.")
            self._calibration = self._calibration.for_run(self._manifest.scoring).cascaded()

    def run(self) -> Finished:
        settings = self._settings
        if settings.dry_run:
            raise TypeError("a dry run makes no Run: call judgekit.estimate with the same arguments")
        with self._run.locked():
            with Recorder(self._run, self._manifest, settings) as recorder:
                if self._prompts:
                    from judgekit.plumbing.aio import run_sync

                    run_sync(self._judge(self._prompts, recorder))
                else:
                    recorder.record(self._checked())
            return finish(
                self._run,
                settings.labels,
                calibration=self._calibration,
                hand_picked=settings.hand_picked,
                max_error=settings.max_error,
                max_missed=settings.max_missed,
            )

    def plan(self) -> "Plan":
        from judgekit.judging.jury import Jury
        from judgekit.plumbing.aio import in_order, run_sync

        if not (prompts := self._prompts):
            raise InputError("--dry-run prices a judge's work. Name one with --judge, and use a rubric with questions.")

        async def rehearse() -> "Plan":
            async with Jury.convene(replace(self._settings, dry_run=True), self._run.path) as jury:
                asking = (checked for checked in self._checked() if checked.open_questions)
                await in_order(asking, lambda one: self._grader.judge(one, jury, prompts), len, jury.width)
                return jury.plan()

        return run_sync(rehearse())

    async def _judge(self, prompts: "Prompts", recorder: Recorder) -> None:
        from judgekit.judging.jury import Jury

        suffices = self._calibration.suffices if self._calibration and self._settings.cascade else None
        async with Jury.convene(self._settings, self._run.path, suffices=suffices) as jury:
            await recorder.record_judged(self._checked(), jury, lambda one: self._grader.judge(one, jury, prompts))

    def _checked(self) -> Iterator[Checked]:
        settings, seen = self._settings, SeenIds()
        records: Iterable[tuple[Place, Checked | str]]
        if self._sources:
            records = chain.from_iterable(
                check_batches(self._grader, self._batches, settings.workers, settings.cluster)
            )
        else:
            records = (
                (Place("traces", "", n, n), self._grader.check(trace)) for n, trace in enumerate(self._traces, 1)
            )
        for place, found in records:
            if problem := found if isinstance(found, str) else seen.clash(found.id, place):
                note_unreadable(self._manifest, problem)
            elif isinstance(found, Checked):
                yield found
        _require_any(seen, self._sources, self._manifest)

    def _load_prompts(self) -> "Prompts":
        from judgekit.judging.prompts import Prompts

        return Prompts(self._settings.prompts, self._rubric.context, self._settings.redactor)

    def _scoring(self) -> Scoring:
        """The rubric's criteria, each question bound to the prompt and the judges that will answer it."""
        scoring = self._rubric.scoring()
        if self._prompts:
            for criterion in self._rubric.criteria:
                if criterion.question:
                    asked = self._prompts.about(criterion, criterion.question)
                    bound = fingerprint(asked, self._prompts.fingerprint, self._settings.identity)
                    scoring.criteria[criterion.id] = structs.replace(scoring.criteria[criterion.id], judged_by=bound)
        return scoring


def traces_of(given: Traces, **reading: Any) -> Iterable[Trace]:
    """Traces from paths, or as they were given. `reading` goes to `read_traces`."""
    sources, traces = _sources_or_traces(given)
    return read_traces(*sources, **reading) if sources else traces


def _sources_or_traces(given: Traces) -> tuple[list[StrPath], Iterable[Trace]]:
    items: Iterator[Any] = iter([given] if isinstance(given, str | os.PathLike | Trace) else given)
    first = next(items, None)
    if isinstance(first, str | os.PathLike):
        return [first, *items], ()
    if first is not None and not isinstance(first, Trace):
        raise TypeError(f"expected paths or Traces, not {type(first).__name__}")
    return [], () if first is None else chain([first], items)


def _checks_of(rubric: Rubric) -> Rubric:
    checks = tuple(criterion for criterion in rubric.criteria if criterion.check)
    if not checks:
        raise InputError(f"the rubric {rubric.name} has questions only. Leave out --checks-only, or add a check.")
    return rubric.model_copy(update={"criteria": checks})


def _require_any(seen: SeenIds, sources: list[StrPath], manifest: Manifest) -> None:
    try:
        seen.require_any(*sources)
    except InputError as error:
        raise InputError(Redactor().redact("\n".join([*manifest.problems[:3], str(error)]))) from None
