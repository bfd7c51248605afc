"""A run's state: one consistent reading of it, and the draft from which a writer publishes the next."""

import re
import secrets
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from judgekit.errors import InputError
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Grade, Scoring
from judgekit.model.label import Label
from judgekit.model.modes import Discovery
from judgekit.model.run_files import (
    BORROWED,
    CALIBRATION,
    GRADES,
    LABELS,
    MANIFEST,
    MODES,
    PREVIOUS,
    QUEUE,
    REVIEW,
    RUN_MARKER,
    TRACES,
)
from judgekit.model.trace import Trace
from judgekit.runs import migration, storage
from judgekit.runs.answers import saved_answers
from judgekit.runs.labels import Intake, LabelStore
from judgekit.runs.manifest import Manifest, RunSettings
from judgekit.runs.queue import Design
from judgekit.utils.files import FORMAT_VERSION, load_json, replacing, save_json

T = TypeVar("T")

_REGRADE = "Delete it and run the command that made this folder again; cached replies and labels are kept."
# Each line starts with its id, so the lines that are not wanted need no decoding.
LEADING_ID = re.compile(rb'\{"\w+": ?("(?:[^"\\]|\\.)*")')


class Unfinished(msgspec.Struct):
    """The marker of a run's folder, which holds its settings until it has a manifest."""

    format_version: int = FORMAT_VERSION
    settings: RunSettings = RunSettings()


class Snapshot:
    """A run as it stood at one moment. It holds the files open, so it stays whole whatever a writer does meanwhile."""

    def __init__(self, path: Path, files: dict[str, BinaryIO]) -> None:
        self.path, self.files = path, files

    @cached_property
    def manifest(self) -> Manifest:
        if found := self._load(MANIFEST, Manifest, f"{_REGRADE} Give its bounds and privacy flags again."):
            return found
        raise InputError(f"{self.path}: not a run folder. Give the folder that `judgekit grade` printed.")

    @property
    def scoring(self) -> Scoring:
        return self.manifest.scoring

    @cached_property
    def settings(self) -> RunSettings:
        if MANIFEST not in self.files:
            marker = self.path / RUN_MARKER
            return load_json(marker, Unfinished, _REGRADE).settings if marker.exists() else RunSettings()
        if self.manifest.format_version == 1:
            return migration.settings_of(self.grades(), self.calibration, TRACES in self.files)
        return self.manifest.settings

    @cached_property
    def labels(self) -> LabelStore:
        remedy = "Restore it, or move it away and import the label files again."
        return self._load(LABELS, LabelStore, remedy) or LabelStore()

    @cached_property
    def queue(self) -> Design:
        remedy = "Restore it, or delete it: the same sample is then drawn again."
        design = self._load(QUEUE, Design, remedy) or Design()
        if design.format_version > 1:
            return design
        return Design(draws=design.draws, rows=migration.queue_of(self.path / REVIEW))

    @cached_property
    def calibration(self) -> Calibration | None:
        """What labels, the run's own or another's, say of its judge."""
        return self._load(CALIBRATION, Calibration, "Delete it, and run `judgekit calibrate` on this run.")

    @cached_property
    def borrowed(self) -> Calibration | None:
        """The calibration that the run was given."""
        return self._load(BORROWED, Calibration, "Delete it, and grade with --calibration again.")

    @cached_property
    def modes(self) -> Discovery | None:
        return self._load(MODES, Discovery, "Delete it, and run `judgekit discover` on this run.")

    def grades(self, ids: Collection[str] | None = None) -> Iterator[Grade]:
        if GRADES not in self.files:
            raise InputError(f"{self.path / GRADES}: missing. Run the command that made this folder again.")
        return self._records(GRADES, Grade, ids)

    def traces(self, ids: Collection[str] | None = None) -> Iterator[Trace]:
        return self._records(TRACES, Trace, ids) if TRACES in self.files else iter(())

    def size(self) -> int:
        """How many traces there are."""
        return sum(1 for _ in storage.lines(self.files[GRADES]))

    def close(self) -> None:
        for file in self.files.values():
            file.close()

    def _load(self, name: str, kind: type[T], remedy: str) -> T | None:
        if name not in self.files:
            return None
        self.files[name].seek(0)
        return load_json(self.path / name, kind, remedy, self.files[name].read())

    def _records(self, name: str, kind: type[T], ids: Collection[str] | None) -> Iterator[T]:
        decode = msgspec.json.Decoder(kind).decode
        wanted = None if ids is None else {msgspec.json.encode(name) for name in ids}
        for number, line in enumerate(storage.lines(self.files[name]), 1):
            if wanted is not None and not wanted:
                return
            try:
                if wanted is None:
                    yield decode(line)
                elif (found := LEADING_ID.match(line)) and found[1] in wanted:
                    wanted.remove(found[1])
                    yield decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{self.path / name}:{number}: damaged ({error}). {_REGRADE}") from error


class Draft(Snapshot):
    """The next state, which starts as the `earlier` one. Nothing that is done to it shows until `publish`."""

    def __init__(self, earlier: Snapshot) -> None:
        super().__init__(earlier.path, dict(earlier.files))
        self.earlier = earlier
        self.settings, self.labels, self.queue = earlier.settings, earlier.labels, earlier.queue
        self.calibration, self.borrowed, self.modes = earlier.calibration, earlier.borrowed, earlier.modes
        self.queue.run_id = self.queue.run_id or secrets.token_hex(8)
        self._taken: dict[Path, Label] = {}

    def take_saved_answers(self) -> Counter[Intake]:
        """Add what `judgekit view` has saved. Those files go once the draft is published."""
        fresh = {path: label for path, label in saved_answers(self.path).items() if path not in self._taken}
        self._taken |= fresh
        return self.labels.add(label.redacted(self.settings.privacy.redactor.redact) for label in fresh.values())

    def staged(self, name: str) -> Path:
        return storage.staged(self.path, name)

    @contextmanager
    def rewriting(self, name: str) -> Iterator[BinaryIO]:
        """Write the grades or the traces afresh. Until the block ends, the draft reads as before."""
        path = self.staged(name)
        with replacing(path) as file:
            yield file
            if name in self.files and self.files[name] is not self.earlier.files.get(name):
                self.files[name].close()
        self.files[name] = path.open("rb")

    def remove(self, name: str) -> None:
        self.files.pop(name, None)
        storage.stage_removal(self.path, name)

    def keep_earlier(self) -> Path:
        """Keep the earlier state as a run of its own, in place of any that was kept before."""
        for name, source in self.earlier.files.items():
            source.seek(0)
            with replacing(self.staged(PREVIOUS) / name) as copy:
                shutil.copyfileobj(source, copy)
        return self.path / PREVIOUS

    def publish(self) -> None:
        """Make every change at once. The files cannot be read through this draft afterwards."""
        self.manifest.format_version, self.manifest.settings = FORMAT_VERSION, self.settings.storable()
        records = {
            MANIFEST: self.manifest,
            LABELS: self.labels if self.labels.history else None,
            QUEUE: self.queue,
            MODES: self.modes,
            CALIBRATION: self.calibration,
            BORROWED: self.borrowed,
        }
        for name, record in records.items():
            if record is None:
                storage.stage_removal(self.path, name)
            else:
                save_json(self.staged(name), record)
        self.close()
        storage.commit(self.path)
        for path in self._taken:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        super().close()
        self.earlier.close()
