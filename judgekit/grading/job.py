"""Write a stream of checked traces into a run folder, with the judge's verdicts, and finish the run."""

import platform
import shutil
import tempfile
import weakref
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.grading.grader import Checked
from judgekit.judging.settings import JudgeSettings
from judgekit.plumbing.files import FORMAT_VERSION, StrPath, fingerprint, replacing
from judgekit.privacy.redaction import Redactor
from judgekit.records.grade import Scoring
from judgekit.reports import Summary, summarize, write_report
from judgekit.review import Labels, Update, refresh
from judgekit.rubric import Rubric
from judgekit.runs.run import Manifest, Provenance, Run
from judgekit.version import __version__

if TYPE_CHECKING:
    from judgekit.judging.jury import Jury

_MOST_PROBLEMS = 20
_OWN_FILES = ("traces.jsonl", "review.csv", "report.html", "calibration.json")


class Finished(NamedTuple):
    run: Run
    summary: Summary
    update: Update


def new_run(out: StrPath | None) -> Run:
    """A run in `out`, or in a temporary folder that lasts as long as the Run does."""
    if out is None:
        run = Run(tempfile.mkdtemp(prefix="judgekit-"))
        weakref.finalize(run, shutil.rmtree, run.path, ignore_errors=True)
        return run
    run = Run(out)
    for name in () if (run.path / "run.json").exists() else _OWN_FILES:
        if (run.path / name).exists():
            raise InputError(f"{run.path}: a run here would overwrite your {name}. Give --out a folder of its own.")
    return run


def new_manifest(rubric: Rubric, scoring: Scoring, sources: Iterable[StrPath]) -> Manifest:
    rubric_fingerprint = fingerprint(rubric.context, to_builtins(scoring, order="deterministic"))
    provenance = Provenance(__version__, platform.python_version(), rubric.name, rubric_fingerprint)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Manifest(FORMAT_VERSION, now, scoring, provenance, list(map(str, sources)), rubric.context)


def note_unreadable(manifest: Manifest, problem: str) -> None:
    manifest.unreadable += 1
    if len(manifest.problems) < _MOST_PROBLEMS:
        manifest.problems.append(problem)


class Recorder(ExitStack):
    """Until it exits without an error, the folder keeps its earlier grades. Paid replies are in the cache meanwhile."""

    def __init__(self, run: Run, manifest: Manifest, settings: JudgeSettings) -> None:
        super().__init__()
        self._manifest, self._progress, no_content = manifest, settings.progress, settings.no_content
        traces = run.path / "traces.jsonl"
        self._traces = None if no_content else self.enter_context(replacing(traces))

        def publish(error: object, *_: Any) -> None:
            if error is None:
                run.save_manifest(_masked(manifest, settings.redactor))
                if no_content:
                    traces.unlink(missing_ok=True)

        # These close in reverse: grades, run.json, traces. A folder with traces but no run.json is never ours.
        self.push(publish)
        self._grades = self.enter_context(replacing(run.path / "grades.jsonl"))

    def record(self, stream: Iterable[Checked]) -> None:
        for checked in stream:
            self._write_trace(checked)
            self._write_grade(checked.grade)

    async def record_judged(
        self, stream: Iterable[Checked], jury: "Jury", judge: Callable[[Checked], Awaitable[bytes]]
    ) -> None:
        from judgekit.plumbing.aio import in_order

        async def complete(checked: Checked) -> bytes:
            self._write_trace(checked)
            return await judge(checked) if checked.open_questions else checked.grade

        await in_order(stream, complete, self._write_grade, jury.width)
        manifest, provenance = self._manifest, self._manifest.provenance
        manifest.usage, manifest.stopped = jury.usage, jury.stopped
        manifest.notes += jury.notes
        provenance.judges = [client.name for client in jury.clients]
        provenance.judge_versions = sorted({version for client in jury.clients for version in client.versions})
        provenance.judge_parameters = {c.name: sorted(c.sender.parameters) for c in jury.clients if c.sender.proven}

    def _write_trace(self, checked: Checked) -> None:
        if self._traces:
            self._traces.writelines((checked.trace, b"\n"))

    def _write_grade(self, grade: bytes) -> None:
        self._grades.writelines((grade, b"\n"))
        if self._progress:
            self._progress()


def _masked(manifest: Manifest, redactor: Redactor) -> Manifest:
    """The free text in run.json comes from the rubric, the input and the judge, and any of it may hold a secret."""
    for name in ("context", "sources", "problems", "notes", "stopped"):
        setattr(manifest, name, redactor.redact(getattr(manifest, name)))
    criteria = manifest.scoring.criteria
    criteria.update({name: replace(about, text=redactor.redact(about.text)) for name, about in criteria.items()})
    return manifest


def finish(run: StrPath | Run, labels: Labels | None = None, **options: Any) -> Finished:
    """Bring a run's grades, review queue and report up to date. The arguments are those of `review.refresh`."""
    run = Run.load(run)
    with run.locked():
        update = refresh(run, labels, **options)
        summary = summarize(run)
        write_report(run, summary)
    return Finished(run, summary, update)


def import_labels(run: StrPath | Run, labels: Labels | None = None) -> Update:
    """Take in review or label files, and answers typed into the run's review.csv, as `review import` does."""
    return finish(run, labels, lenient=True).update


def default_folder(source: StrPath) -> Path:
    """runs/NAME, after the first input."""
    name = Path(str(source).split("?")[0]).resolve().name if str(source) != "-" else "stdin"
    for ending in (".gz", ".jsonl", ".json", ".ndjson", ".csv", ".parquet", ".eval", ".traj", ".yaml"):
        name = name.removesuffix(ending)
    return Path("runs", name or "run")
