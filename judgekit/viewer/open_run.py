"""One run that the viewer serves: its latest state, who is reading what, and the answers that come in."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Lock, Thread
from typing import Any, NamedTuple

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.label import Label
from judgekit.model.run_files import GRADES, MANIFEST, TRACES
from judgekit.redaction.redaction import Redactor
from judgekit.reports.views import overview_of
from judgekit.reports.worklist import Labelling
from judgekit.runs import storage
from judgekit.runs.answers import save_answer, saved_answers
from judgekit.runs.keys import applies, item_of
from judgekit.runs.manifest import Manifest
from judgekit.runs.run import Run
from judgekit.runs.state import Snapshot
from judgekit.viewer.applying import Applier
from judgekit.viewer.catalog import Catalog, Lines

_HELD_SECONDS = 15 * 60


class State:
    """One published state of a run. A folder may hold hundreds, so nothing stays open until traces are asked for."""

    def __init__(self, run: Run, version: str, manifest: Manifest, lines: dict[str, Lines]) -> None:
        self._run, self.version, self.manifest = run, version, manifest
        self._lines, self._lock = lines, Lock()
        self._catalog: Catalog | None = None
        self._preparing = False

    @property
    def catalog(self) -> Catalog:
        """Its files stay open, so it holds together whatever a writer does. One that is unchanged keeps its index."""
        with self._lock:
            if self._catalog is None:
                files = storage.open_together(self._run.path, MANIFEST, (GRADES, TRACES))
                files.pop(MANIFEST).close()
                if GRADES not in files:
                    raise InputError(
                        f"{self._run.path / GRADES}: missing. Run the command that made this folder again."
                    )
                for name, file in files.items():
                    if name in self._lines and os.path.sameopenfile(self._lines[name].file.fileno(), file.fileno()):
                        file.close()
                    else:
                        self._lines[name] = Lines(file)
                self._catalog = Catalog(self._lines[GRADES], self._lines[TRACES] if TRACES in files else None)
            return self._catalog

    @cached_property
    def redactor(self) -> Redactor:
        with self._run.snapshot() as snapshot:
            return snapshot.settings.privacy.redactor

    @cached_property
    def overview(self) -> dict[str, Any]:
        with self._run.snapshot() as snapshot:
            return overview_of(snapshot)

    def prepare(self) -> None:
        """Start indexing the run in the background, the first time that this is called."""
        catalog = self.catalog
        with self._lock:
            if not self._preparing:
                self._preparing = True
                Thread(target=catalog.prepare, daemon=True).start()


class Edition(NamedTuple):
    """A run at one version, as the key of what is worked out from it."""

    path: Path
    version: str


class OpenRun:
    def __init__(self, path: Path) -> None:
        self.run, self._lock, self._saving = Run(path), Lock(), Lock()
        self._state: State | None = None
        self._lines: dict[str, Lines] = {}
        self._reading: dict[str, tuple[str, float]] = {}
        self.applier = Applier(path)

    def hold(self, reader: str, trace_id: str) -> None:
        self._reading[reader] = trace_id, time.monotonic() + _HELD_SECONDS

    def claim(self, reader: str, trace_id: str) -> bool:
        with self._saving:
            if trace_id in self.held_by_others(reader):
                return False
            self.hold(reader, trace_id)
            return True

    def held_by_others(self, reader: str) -> list[str]:
        """The traces that other reviewers have open. One who has walked away holds theirs only for a while."""
        now = time.monotonic()
        return [held for name, (held, until) in self._reading.copy().items() if name != reader and now < until]

    @property
    def state(self) -> State:
        with self._lock, self.run.snapshot([]) as now:
            manifest, seen = now.manifest, os.fstat(now.files[MANIFEST].fileno())
            version = f"{seen.st_ino}-{seen.st_mtime_ns}"
            if self._state is None or self._state.version != version:
                self._state = State(self.run, version, manifest, self._lines)
            return self._state

    @property
    def edition(self) -> Edition:
        return Edition(self.run.path, self.state.version)

    @contextmanager
    def _with_saved_answers(self) -> Iterator[Snapshot]:
        # In this order, an answer that is being applied is seen twice rather than never.
        saved = saved_answers(self.run.path)
        with self.run.snapshot() as snapshot:
            snapshot.labels.add(saved.values())
            yield snapshot

    def labelling(self) -> tuple[Labelling, list[Label]]:
        """With every answer so far, applied or not, and everyone's latest word on each row."""
        state = self.state
        with self._with_saved_answers() as snapshot:
            standing, traces = list(snapshot.labels.current().values()), state.overview["summary"]["traces"]
            return Labelling(snapshot, standing, traces, state.catalog.grade), list(snapshot.labels.latest().values())

    def save(self, label: Label, unchanged: Collection[str]) -> bool:
        """False if the trace or the question has changed since it was shown. The answer is kept all the same.

        The `unchanged` fields stay as their author last gave them, perhaps in another tab.
        """
        state = self.state
        grade, scoring = state.catalog.grade(label.id), state.manifest.scoring
        if problem := scoring.unit.mismatch(label.answer):
            raise InputError(f"{label.criterion} {problem}.")
        label = replace(label.redacted(state.redactor.redact), item=item_of(label.row))
        with self._saving:
            last = self._last_word(label) if unchanged else None
            if last:
                label = replace(label, **{field: getattr(last, field) for field in unchanged})
            save_answer(self.run.path, label)
        self.applier.wake()
        return applies(label, grade, scoring)

    def _last_word(self, label: Label) -> Label | None:
        with self._with_saved_answers() as snapshot:
            return snapshot.labels.latest().get((label.row, label.annotator))
