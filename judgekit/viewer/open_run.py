"""One run that the viewer serves: its latest state, who is reading what, and the answers that come in."""

import time
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.label import VIEWER, JudgeAtLabelling, Label, newest
from judgekit.model.rows import applies, item_of
from judgekit.model.transcript import entries
from judgekit.reports.page import overview_of
from judgekit.reports.summary import summary_of
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.snapshot import Snapshot, is_behind, read_version
from judgekit.viewer.refreshing import Refresher

_HELD_SECONDS = 15 * 60


class RunVersion(NamedTuple):
    """The key of whatever is worked out from a run."""

    path: Path
    version: str


class OpenRun:
    def __init__(self, path: Path) -> None:
        self.run, self._lock, self._saving = Run(path), Lock(), Lock()
        self._results: tuple[str, Results] | None = None
        self._overview: tuple[str, dict[str, Any]] | None = None
        self._reading: dict[str, tuple[str, float]] = {}
        self.refresher = Refresher(path)
        # A viewer that was killed may have left the run's files behind its labels.
        if is_behind(path):
            self.refresher.wake()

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
    def version(self) -> RunVersion:
        return RunVersion(self.run.path, read_version(self.run.path))

    @property
    def results(self) -> Results:
        """With every answer so far. The grades' files stay open, and their tally is read only once."""
        with self._lock:
            version = self.version.version
            if not self._results or self._results[0] != version:
                files = self._results[1].stored.files if self._results else None
                self._results = version, Results(Snapshot.open(self.run.path, files))
            return self._results[1]

    @property
    def overview(self) -> dict[str, Any]:
        """A folder may hold hundreds of runs, so this alone leaves no file open."""
        version = self.version.version
        if not self._overview or self._overview[0] != version:
            with nullcontext(self.results) if self._results else self.run.results() as results:
                self._overview = version, overview_of(results, summary_of(results)) | {"version": version}
        return self._overview[1]

    def save(self, label: Label, unchanged: Collection[str]) -> bool:
        """False if the trace or the question has changed since it was shown. The answer is kept all the same.

        The `unchanged` fields stay as their author last gave them, perhaps in another tab.
        """
        with self._saving:
            run = self.results
            if problem := run.scoring.unit.mismatch(label.answer):
                raise InputError(f"{label.criterion} {problem}.")
            label = replace(label.redacted(run.settings.privacy.redactor.redact), file=VIEWER, item=item_of(label.row))
            grade = next(run.stored.grades([label.id]), None)
            is_current = applies(label, grade, run.scoring)
            if grade and is_current:
                _require_step(run, label, unchanged)
                judge = JudgeAtLabelling.of(run.scoring.criteria[label.criterion], grade.verdicts[label.criterion])
                label = replace(label, judge=judge)
            on_row = [one for one in run.stored.labels if one.row == label.row]
            if last := newest(on_row).get((label.row, label.annotator)):
                label = replace(label, **{field: getattr(last, field) for field in unchanged})
            self.run.save_answer(label)
        self.refresher.wake()
        return is_current


def _require_step(run: Results, label: Label, unchanged: Collection[str]) -> None:
    if label.step is not None and "step" not in unchanged:
        for trace in run.traces([label.id]):
            if not label.step or all(entry.step != label.step for entry in entries(trace)):
                raise InputError(f"{label.id} has no step {label.step}.")
