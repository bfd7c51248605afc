"""A run, as users and commands hold it."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
from filelock import FileLock, Timeout

from judgekit.errors import InputError
from judgekit.model.grade import Grade, Scoring
from judgekit.model.label import Label
from judgekit.model.run_files import RUN_MARKER, is_run_folder
from judgekit.model.trace import Trace
from judgekit.runs.results import Results
from judgekit.store import database, migration
from judgekit.store.manifest import Manifest, RunSettings, Unfinished
from judgekit.store.snapshot import Draft, Snapshot, not_a_run, read_manifest, tidy
from judgekit.utils.files import StrPath, save_json
from judgekit.utils.notebooks import ShownInNotebooks

if TYPE_CHECKING:
    import pandas as pd

_BACKGROUND = ".background"


class Run(ShownInNotebooks):
    """A graded set of traces on disk, as it stands now. Grades are streamed, so a run of any size opens at once."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._lock = FileLock(self.path / ".lock", thread_local=False)

    @classmethod
    def load(cls, run: "StrPath | Self") -> Self:
        """Open a run folder. A Run is returned as it is, so that functions can take either."""
        if not isinstance(run, Run):
            run = cls(run)
            _ = run.manifest
        return run

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def is_graded(self) -> bool:
        return is_run_folder(self.path) and read_manifest(self.path) is not None

    @property
    def manifest(self) -> Manifest:
        if manifest := read_manifest(self.path):
            return manifest
        raise not_a_run(self.path)

    @property
    def scoring(self) -> Scoring:
        return self.manifest.scoring

    def grades(self, ids: Collection[str] | None = None) -> Iterator[Grade]:
        """All the grades in the order of the input, or those with the given ids."""
        with self.results() as results:
            yield from results.grades(ids)

    def traces(self, ids: Collection[str] | None = None) -> Iterator[Trace]:
        """The redacted traces, or those with the given ids. None are stored under `--no-content`."""
        with self.snapshot() as state:
            yield from state.traces(ids)

    def to_frame(self) -> "pd.DataFrame":
        """One row a trace: its id, task, outcome and facts, then for each criterion its status, reason, step and quote.

        The last three are named as in `polite_reason`. A criterion with a score has a column for that too. Where it
        has labels, `polite_judge` and `polite_human` hold what the check or judge said, and what people did.
        """
        import pandas as pd

        def row(grade: Grade) -> dict[str, Any]:
            about = {"id": grade.id, "task_id": grade.task_id, "trial": grade.trial, "outcome": grade.outcome}
            about |= msgspec.structs.asdict(grade.facts)
            row: dict[str, Any] = dict(about)
            for name, verdict in grade.verdicts.items():
                row[f"{name}_status" if name in about else name] = verdict.result
                row |= {f"{name}_{part}": getattr(verdict, part) for part in ("reason", "step", "quote")}
                if verdict.score is not None:
                    row[f"{name}_score"] = verdict.score
                if name in labelled:
                    row |= {f"{name}_judge": verdict.original.result, f"{name}_human": verdict.human}
            return row

        with self.results() as results:
            labelled = {labels[0].criterion for labels in results.answers.values()}
            return pd.DataFrame(map(row, results.grades()))

    def snapshot(self) -> "closing[Snapshot]":
        """Its stored facts."""
        return closing(Snapshot.open(self.path))

    @contextmanager
    def results(self) -> Iterator[Results]:
        """What those come to."""
        with self.snapshot() as stored:
            yield Results(stored)

    def save_answer(self, label: Label) -> None:
        """It is on disk once this returns. It waits for no writer, so it can go on beside a long `grade`."""
        if migration.is_due(self.path):
            with self.locked():
                pass
        database.write(self.path, {}, [label])

    @contextmanager
    def locked(self, settings: RunSettings | None = None) -> Iterator[None]:
        """Be the only writer. The lock may be nested, and dies with its process. A new run is given its `settings`."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._acquire():
            if migration.is_due(self.path):
                migration.migrate(self.path)
            tidy(self.path)
            if settings and read_manifest(self.path) is None:
                save_json(self.path / RUN_MARKER, Unfinished(settings=settings.storable()))
            yield

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Be the only writer, for work that nobody asked for just now. Others wait for it, and are not turned away."""
        with self._lock.acquire(blocking=False), FileLock(self.path / _BACKGROUND):
            yield

    def _acquire(self) -> AbstractContextManager[object]:
        marker, refusals = self.path / _BACKGROUND, 0
        # Twice, since a writer in the background takes the run's lock a moment before its own.
        while refusals < 2:
            with suppress(Timeout):
                return self._lock.acquire(timeout=0.1)
            try:
                with FileLock(marker, blocking=False) if marker.exists() else nullcontext():
                    refusals += 1
            except Timeout:
                refusals = 0
        raise InputError(
            f"{self.path}: another judgekit process is writing here. Wait for it, or choose another --out."
        )

    @contextmanager
    def drafting(self, settings: RunSettings | None = None) -> Iterator[Draft]:
        """Prepare the run's next state, which is dropped unless it is committed."""
        with self.locked(settings):
            try:
                with closing(Draft(Snapshot.open(self.path))) as draft:
                    yield draft
            finally:
                tidy(self.path)
