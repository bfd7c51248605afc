"""A run's stored facts: one consistent reading of them, and the draft from which a writer commits the next."""

import secrets
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec

from judgekit.errors import InputError
from judgekit.metrics.sampling import Sample
from judgekit.metrics.tally import Tally
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Grade, Scoring
from judgekit.model.label import Label
from judgekit.model.modes import Discovery
from judgekit.model.run_files import DERIVED, MANIFEST, PREVIOUS, RUN_MARKER, STORE, TRACES
from judgekit.model.trace import Trace
from judgekit.store import database, migration, segments
from judgekit.store.manifest import Assessment, Manifest, Queue, RunSettings, Unfinished
from judgekit.store.segments import Layout, Segments
from judgekit.utils.files import fingerprint, load_json, require_readable

_STAGED = ".draft"
_RECORDS = ("manifest", "layout", "samples", "queue", "borrowed", "modes", "assessment")


class Snapshot:
    """A run as it stood at one moment, whatever a writer does meanwhile. It is empty for a run that is not graded."""

    def __init__(self, path: Path, records: Mapping[str, str], labels: list[Label], files: Segments | None) -> None:
        self.path, self._records, self._files = path, records, files
        self.labels = labels
        """Every answer ever taken in, in the order of arrival."""

    @classmethod
    def open(cls, path: Path, files: Segments | None = None) -> Self:
        """`files` are used again, with all that they have read, if they are still the run's."""
        home = _home(path)
        with database.reading(home) as stored:
            if stored is None:
                return cls(path, {}, [], None)
            records = stored.records()
            snapshot = cls(path, records, stored.labels(), files)
            if "layout" in records and (files is None or files.layout != snapshot.layout):
                snapshot._files = Segments(home, snapshot.layout, traces_folder=path)
            return snapshot

    def _record(self, name: str, kind: Any) -> Any:
        try:
            return msgspec.json.decode(self._records.get(name, "null"), type=kind | None)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path / STORE}: cannot be read ({error}). {database.REBUILD}") from error

    @property
    def is_graded(self) -> bool:
        return self._files is not None

    @cached_property
    def manifest(self) -> Manifest:
        manifest: Manifest | None = self._record("manifest", Manifest)
        if manifest is None:
            raise not_a_run(self.path)
        return manifest

    @property
    def scoring(self) -> Scoring:
        return self.manifest.scoring

    @cached_property
    def settings(self) -> RunSettings:
        if "manifest" in self._records:
            return self.manifest.settings
        marker = self.path / RUN_MARKER
        return load_json(marker, Unfinished, "Delete it.").settings if marker.exists() else RunSettings()

    @cached_property
    def layout(self) -> Layout:
        layout: Layout = self._record("layout", Layout)
        return layout

    @cached_property
    def samples(self) -> list[Sample]:
        """Every one that was drawn or given, of any version of the run."""
        return self._record("samples", list[Sample]) or []

    @cached_property
    def queue(self) -> Queue:
        return self._record("queue", Queue) or Queue(run_id=secrets.token_hex(8))

    @cached_property
    def borrowed(self) -> Calibration | None:
        """The calibration that the run was given."""
        borrowed: Calibration | None = self._record("borrowed", Calibration)
        return borrowed

    @cached_property
    def modes(self) -> Discovery | None:
        modes: Discovery | None = self._record("modes", Discovery)
        return modes

    @cached_property
    def assessment(self) -> Assessment | None:
        assessment: Assessment | None = self._record("assessment", Assessment)
        return assessment

    @property
    def files(self) -> Segments:
        if self._files is None:
            raise not_a_run(self.path)
        return self._files

    @property
    def tally(self) -> Tally:
        return self.files.tally

    def rows(self, ids: Collection[str] | None) -> Sequence[int]:
        """In the order of the input. None stands for every id."""
        return range(len(self.files)) if ids is None else sorted(set(self.tally.rows_of(ids).values()))

    def grades(self, ids: Collection[str] | None = None) -> Iterator[Grade]:
        """As the checks and the judge gave them."""
        if ids is None:
            return (grade for _, block in self.files.blocks() for grade in self.files.decoded(block))
        return map(self.files.grade, self.rows(ids))

    def traces(self, ids: Collection[str] | None = None) -> Iterator[Trace]:
        return filter(None, map(self.files.trace, self.rows(ids) if self.files.has_traces else ()))

    def close(self) -> None:
        if self._files is not None:
            self._files.close()


class Draft(Snapshot):
    """The next state, which starts as the `earlier` one. Nothing that is done to it shows until `commit`."""

    def __init__(self, earlier: Snapshot) -> None:
        super().__init__(earlier.path, earlier._records, list(earlier.labels), earlier._files)
        self.earlier, self.settings = earlier, earlier.settings
        self._rewrites: list[Callable[[Label], Label]] = []
        self._unwanted: list[str] = []

    def use(self, layout: Layout) -> None:
        """Take what a `SegmentWriter` has written for the grades and the traces."""
        self.layout, self._files = layout, Segments(self.path, layout)

    def catch_up(self) -> None:
        """Take in the answers that the viewer has saved since the draft began. It must have added none of its own."""
        with database.reading(self.path) as stored:
            saved = stored.labels()[len(self.labels) :] if stored else []
        self.earlier.labels += saved
        self.labels += saved

    def rewrite_labels(self, change: Callable[[Label], Label]) -> None:
        """For masking alone. It also reaches the answers that the viewer saves before the commit."""
        self.labels = list(map(change, self.labels))
        self._rewrites.append(change)

    def staged(self, name: str) -> Path:
        """Where to write a file that follows from this draft. It takes its place just after the commit."""
        (self.path / _STAGED).mkdir(exist_ok=True)
        return self.path / _STAGED / name

    def remove(self, name: str) -> None:
        self._unwanted.append(name)

    def keep_earlier(self) -> Path:
        """Keep the earlier state as a run of its own, in place of any that was kept before."""
        copy, earlier = self.path / _STAGED / PREVIOUS, self.earlier
        copy.mkdir(parents=True)
        shutil.copyfile(earlier.layout.file(self.path), earlier.layout.file(copy))
        for name in (TRACES, *DERIVED):
            if (self.path / name).exists():
                shutil.copyfile(self.path / name, copy / name)
        database.write(copy, {name: msgspec.Raw(text) for name, text in earlier._records.items()}, earlier.labels)
        # Before the commit, after which the earlier state is nowhere else.
        shutil.rmtree(self.path / PREVIOUS, ignore_errors=True)
        return copy.rename(self.path / PREVIOUS)

    def commit(self) -> None:
        def rewrite(label: Label) -> Label:
            for change in self._rewrites:
                label = change(label)
            return label

        records = {name: getattr(self, name) for name in _RECORDS}
        database.write(self.path, records, self.labels[len(self.earlier.labels) :], rewrite if self._rewrites else None)
        self.close()
        for path in (self.path / _STAGED).glob("*"):
            path.replace(self.path / path.name)
        for name in self._unwanted:
            (self.path / name).unlink(missing_ok=True)

    def close(self) -> None:
        super().close()
        self.earlier.close()


def not_a_run(path: Path) -> InputError:
    return InputError(f"{path}: not a run folder. Give the folder that `judgekit grade` printed.")


def read_manifest(path: Path) -> Manifest | None:
    """Without the rest of the run."""
    if migration.is_due(path):
        return migration.read_manifest(path)
    require_readable(path / MANIFEST)
    with database.reading(path) as stored:
        text = stored and stored.record("manifest")
        return msgspec.json.decode(text, type=Manifest) if text else None


def read_version(path: Path) -> str:
    """It changes whenever the run's facts do."""
    with database.reading(_home(path)) as stored:
        if stored is None:
            raise not_a_run(path)
        facts = [stored.record(name) for name in _RECORDS if name != "assessment"]
        return fingerprint(facts, stored.label_count())


def is_behind(path: Path) -> bool:
    """Whether answers have been saved since the run's files were written."""
    with database.reading(path) as stored:
        text = stored and stored.record("assessment")
        written = msgspec.json.decode(text, type=Assessment | None) if text else None
        return stored is not None and stored.label_count() > (written.labels if written else 0)


def _home(path: Path) -> Path:
    """Where the run's store is."""
    if migration.is_due(path):
        return migration.migrated_copy(path)
    require_readable(path / MANIFEST)
    return path


def tidy(path: Path) -> None:
    """Drop what was never committed, and finish moving what was. Only the writer may call this."""
    shutil.rmtree(path / _STAGED, ignore_errors=True)
    with database.reading(path) as stored:
        text = stored and stored.record("layout")
        layout = msgspec.json.decode(text, type=Layout) if text else None
    segments.tidy(path, layout)
