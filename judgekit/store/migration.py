"""Building the store from a run's plain files, which were all that format versions 1 and 2 had.

It happens once, when a command first writes to the run. Until then, readers get a store in a temporary folder.
"""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from judgekit.errors import InputError
from judgekit.metrics.sampling import WHOLE_TRACES, Sample, given_sample, version_of
from judgekit.metrics.tally import Tally, key_of
from judgekit.model.calibration import Calibration
from judgekit.model.grade import CriterionInfo, Grade, Scoring
from judgekit.model.label import VIEWER, JudgeAtLabelling, Label, timestamp
from judgekit.model.modes import Discovery
from judgekit.model.rows import applies, context_digest, criterion_key, row_key, state_key, trace_key
from judgekit.model.run_files import (
    BORROWED,
    CALIBRATION,
    DERIVED,
    GRADES,
    LABELS,
    MANIFEST,
    MODES,
    QUEUE,
    REVIEW,
    TRACES,
    is_run_folder,
)
from judgekit.model.trace import ASKED, Trace
from judgekit.model.verdict import Result, Verdict, status_and_value
from judgekit.redaction.scanner import PERSONAL_KINDS
from judgekit.redaction.settings import UNKNOWN_PATTERN, Privacy
from judgekit.store import database
from judgekit.store.manifest import UNTAGGED, Assessment, Manifest, Queue, QueueRow, RunSettings, queue_basis
from judgekit.store.segments import REGRADE, Layout, Segments, SegmentWriter
from judgekit.utils.files import FORMAT_VERSION, fingerprint, load_json, save_json
from judgekit.utils.tables import read_rows

T = TypeVar("T")

_NEXT, _GONE, _ANSWERS = ".next", ".gone", "answers"
_TAKEN_FOR_RANDOM = "Labels that did not come from the review queue are assumed to be a random sample."
_NO_CONTEXT = "unknown"
"""Version 1 kept no digest of the context, and its row keys covered neither that nor a question's variables."""
_OF_PAIRS: dict[str, Result] = {"pass": "a", "fail": "b", "na": "tie"}


class _OldLabel(Label, frozen=True):
    origin: str = "file"


class _SavedAnswer(Struct):
    label: _OldLabel


class _JudgeVersion(Struct):
    tuned_on: list[str] = []


class _KnownFile(Struct):
    place: str


class _LabelsFile(Struct):
    files: dict[str, _KnownFile] = {}
    history: list[_OldLabel] = []
    judges: dict[str, dict[str, _JudgeVersion]] = {}


class _Stratum(Struct):
    size: int = 0
    asked: list[str] = []


class _Strata(Struct):
    pools: dict[str, _Stratum]


class _OldQueue(Queue):
    format_version: int = 0
    samples: list[Sample] = field(default_factory=list)
    """From version 3."""
    sample: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """In version 2: by criterion, all that its sample had asked for."""
    draws: dict[str, list[_Strata]] = field(default_factory=dict)
    """In version 1: by criterion, its stratified queues."""


def is_due(folder: Path) -> bool:
    with database.reading(folder) as stored:
        return stored is None and any(_find(folder, name) for name in (MANIFEST, LABELS)) and is_run_folder(folder)


def migrate(folder: Path) -> None:
    """Only the writer may call this."""
    for path in sorted((folder / _NEXT).glob("*")):
        target = folder / path.name.removesuffix(_GONE)
        shutil.rmtree(target, ignore_errors=True)
        if path.name.endswith(_GONE):
            target.unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(target)
    if manifest := _write_store(folder, folder):
        # An older release would otherwise go on writing to files that are no longer read.
        save_json(folder / MANIFEST, replace(manifest, format_version=FORMAT_VERSION))
    for leftover in (_NEXT, _ANSWERS):
        shutil.rmtree(folder / leftover, ignore_errors=True)
    (folder / ".overview.json").unlink(missing_ok=True)


def migrated_copy(folder: Path) -> Path:
    """A folder that holds the run's store, but not its traces."""
    paths = [*filter(None, (_find(folder, name) for name in DERIVED)), *(folder / _ANSWERS).glob("*.answer")]
    state = tuple((path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    return Path(_copy_of(folder.resolve(), folder, state).name)


@lru_cache(maxsize=64)
def _copy_of(_place: Path, folder: Path, _state: object) -> TemporaryDirectory[str]:
    copy = TemporaryDirectory(prefix="judgekit-")
    _write_store(folder, Path(copy.name))
    return copy


def _write_store(folder: Path, home: Path) -> Manifest | None:
    """Where the run's grades were damaged, and run.json has been deleted, its labels wait for the next grading."""
    if manifest := read_manifest(folder):
        return _Migration(folder, manifest).write(home)
    database.write(home, {}, [_current(label) for label in _read_labels(folder).history])
    return None


def _read_labels(folder: Path) -> _LabelsFile:
    labels = _load(folder, LABELS, _LabelsFile) or _LabelsFile()
    for path in sorted((folder / _ANSWERS).glob("*.answer")):
        labels.history.append(load_json(path, _SavedAnswer, "Move it away, and answer again.").label)
    return labels


def read_manifest(folder: Path) -> Manifest | None:
    stored = _load(folder, MANIFEST, dict[str, Any])
    if stored is None:
        return None
    try:
        if stored["scoring"].get("context") is None:
            stored["scoring"]["context"] = _NO_CONTEXT
        return msgspec.convert(stored, Manifest)
    except (msgspec.ValidationError, KeyError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST}: cannot be read ({error}). Delete it. {REGRADE}") from error


def _find(folder: Path, name: str) -> Path | None:
    """Version 2 moved its files into place from `.next`, and may have been stopped halfway."""
    if (folder / _NEXT / f"{name}{_GONE}").exists():
        return None
    return next((path for path in (folder / _NEXT / name, folder / name) if path.is_file()), None)


def _load(folder: Path, name: str, kind: type[T]) -> T | None:
    path = _find(folder, name)
    return load_json(path, kind, "Restore it, or move it away.") if path else None


class _Migration:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest
        self._version = self._manifest.format_version
        self._has_short_keys = self._manifest.scoring.context == _NO_CONTEXT
        if self._has_short_keys:
            self._manifest.scoring = replace(self._manifest.scoring, context=context_digest(self._manifest.context))
        self._scoring = self._manifest.scoring
        self._labels = _read_labels(folder)
        self._queue = _load(folder, QUEUE, _OldQueue) or _OldQueue()
        self._calibration = _load(folder, CALIBRATION, Calibration)
        self._masked: set[str] = set()

    def write(self, home: Path) -> Manifest:
        manifest, layout = self._manifest, self._write_grades(home)
        queue = Queue(**{name: getattr(self._queue, name) for name in Queue.__struct_fields__})
        queue.run_id = queue.run_id or secrets.token_hex(8)
        if self._queue.format_version < 2:
            queue.rows = self._rows_of_sheet()
        if self._version == 1:
            manifest.settings = self._settings(layout)
        if self._version < 3:
            manifest.settings = manifest.settings.changed(unit="turn")
        labels, samples = [_current(label) for label in self._labels.history], self._queue.samples
        if self._version < 3:
            with closing(Segments(home, layout)) as files:
                labels, samples = self._complete(files, queue)
        # A run of version 1 shows the figures that it was stored with, until it is written to.
        keeps_figures = self._version == 1 and home != self._folder
        records = {
            "manifest": manifest,
            "layout": layout,
            "samples": samples,
            "queue": queue,
            "borrowed": _load(self._folder, BORROWED, Calibration),
            "modes": _load(self._folder, MODES, Discovery),
            "assessment": Assessment(len(labels), self._calibration) if keeps_figures else None,
        }
        database.write(home, records, labels)
        return manifest

    def _write_grades(self, home: Path) -> Layout:
        with closing(SegmentWriter(home, self._scoring.criteria, with_traces=False)) as writer:
            for number, (line, trace) in enumerate(zip_longest(self._lines(GRADES), self._lines(TRACES)), 1):
                try:
                    grade = self._as_graded(msgspec.json.decode(line or b"", type=Grade), trace)
                except (msgspec.DecodeError, UnicodeDecodeError, KeyError) as error:
                    where = f"{self._folder / GRADES}:{number}"
                    raise InputError(f"{where}: damaged ({error}). Delete it and {MANIFEST}. {REGRADE}") from error
                writer.reserve_traces([len(trace or b"")])
                writer.add_grade(msgspec.json.encode(grade))
            return writer.finish()

    def _lines(self, name: str) -> Iterator[bytes]:
        if path := _find(self._folder, name):
            with path.open("rb") as file:
                yield from file
        elif name == GRADES:
            raise InputError(f"{self._folder / GRADES}: missing. Delete {MANIFEST}. {REGRADE}")

    def _as_graded(self, grade: Grade, trace: bytes | None) -> Grade:
        for name, verdict in grade.verdicts.items():
            grade.verdicts[name] = _with_value(verdict.original, self._scoring.criteria[name])
        grade.outcome = self._scoring.decide(grade.results)
        self._masked.update(grade.redacted)
        if self._has_short_keys and trace and ASKED.encode() in trace:
            filled_in = msgspec.json.decode(trace, type=Trace).metadata.get(ASKED, {})
            grade.asked = {name: fingerprint(text) for name, text in filled_in.items()}
        return grade

    def _settings(self, layout: Layout) -> RunSettings:
        """Version 1 stored none, so they are those that its files show."""
        withheld = (UNKNOWN_PATTERN,) if "custom" in self._masked else ()
        privacy = Privacy(layout.trace_bytes is None, bool(self._masked & PERSONAL_KINDS), withheld=withheld)
        if not self._calibration:
            return RunSettings(privacy=privacy)
        return RunSettings(self._calibration.max_error, self._calibration.max_missed, privacy=privacy)

    def _rows_of_sheet(self) -> list[QueueRow]:
        """In version 1, the review file was the only record of the queue."""
        with suppress(InputError, FileNotFoundError):
            rows = read_rows(self._folder / REVIEW, ["label"], required=("row", "trace_id", "criterion"))
            return [QueueRow(row["row"], row["trace_id"], row["criterion"]) for _, row in rows]
        return []

    def _complete(self, files: Segments, queue: Queue) -> tuple[list[Label], list[Sample]]:
        """Give each label the facts that were not recorded, as those versions would have inferred them."""
        tally, history = files.tally, self._labels.history
        asked = {i for draws in self._queue.draws.values() for d in draws for s in d.pools.values() for i in s.asked}
        ids = asked | {label.id for label in history} | {row.trace_id for row in queue.rows}
        grades = {name: files.grade(row) for name, row in tally.rows_of(ids).items()}
        if self._has_short_keys:
            queue.longer_keys |= _longer_keys(grades, self._scoring)

        drawn, given = self._queue_sample(tally), given_sample(tally)
        in_sample = set(np.frombuffer(drawn.keys, "<u8").tolist())
        notes = self._calibration.notes if self._calibration else []
        files_are_random = any(note.startswith(_TAKEN_FOR_RANDOM) for note in notes)
        labels, time = [], datetime(2000, 1, 1, tzinfo=UTC)
        for old in history:
            # They were kept in the order in which they counted.
            time = max(time + timedelta(microseconds=1), datetime.fromisoformat(old.time) if old.time else time)
            label = replace(_current(old), row=queue.longer_keys.get(old.row, old.row), time=timestamp(time))
            if old.origin == "file" and files_are_random:
                label = replace(label, sample=given.id)
            elif old.origin != "hand_picked" and key_of(old.id) in in_sample:
                label = replace(label, sample=drawn.id)
            if known := self._labels.files.get(old.file):
                label = replace(label, file_place=known.place)
            if old.origin != "queue":
                label = replace(label, file_digest=fingerprint(old.file))
            elif old.file == "view":
                label = replace(label, file=VIEWER)
            labels.append(replace(label, judge=self._judge_of(label, grades.get(label.id))))

        queue.rows = [replace(row, row=queue.longer_keys.get(row.row, row.row)) for row in queue.rows]
        queue.sample_id, queue.basis = drawn.id, queue_basis(tally, self._scoring)
        samples = [drawn] if drawn.keys else []
        samples += [given] if files_are_random else []
        if weights := self._stratum_weights(grades, labels):
            samples.append(replace(given, id="strata", weights=weights))
        return labels, samples

    def _queue_sample(self, tally: Tally) -> Sample:
        ever_asked = (
            drawn["id"] for own in sorted(self._queue.sample.values(), key=len, reverse=True) for drawn in own
        )
        rows = list(tally.rows_of([*self._queue.order, *ever_asked]).values())
        version = version_of(tally)
        return Sample(UNTAGGED, "queue", version, len(tally), version, tally.keys[rows].astype("<u8").tobytes())

    def _judge_of(self, label: Label, grade: Grade | None) -> JudgeAtLabelling | None:
        if grade is None or not applies(label, grade, self._scoring):
            return None
        about = self._scoring.criteria[label.criterion]
        version = self._labels.judges.get(label.criterion, {}).get(about.judged_by or "")
        if version and grade.content_hash in version.tuned_on:
            return JudgeAtLabelling("before it was tuned", None, None)
        return JudgeAtLabelling.of(about, grade.verdicts[label.criterion])

    def _stratum_weights(self, grades: Mapping[str, Grade], labels: list[Label]) -> dict[str, dict[int, float]]:
        """Version 1 drew each stratum with a chance of its own. Its first queue is the one that all could enter."""
        answered = {(label.id, label.criterion) for label in labels}
        weights: dict[str, dict[int, float]] = defaultdict(dict)
        for name, (first, *_) in self._queue.draws.items():
            strata = [stratum for stratum in first.pools.values() if stratum.size]
            if all(stratum.asked and grades.keys() >= set(stratum.asked) for stratum in strata):
                for stratum in strata:
                    # The file was shuffled, so the part of it that is answered is a sample too.
                    members = [i for i in stratum.asked if (i, name) in answered] or stratum.asked
                    weights[name] |= dict.fromkeys(map(key_of, members), stratum.size / len(members))
        # All criteria drew by one random number a trace, so a whole trace had the chance of its rarest verdict.
        for trace_id, grade in grades.items():
            own = [weights.get(name, {}).get(key_of(trace_id), 0) for name in grade.questions(self._scoring)]
            if own and all(own):
                weights[WHOLE_TRACES][key_of(trace_id)] = max(own)
        return dict(weights)


def _current(old: _OldLabel) -> Label:
    return Label(**{name: value for name, value in asdict(old).items() if name != "origin"})


def _with_value(verdict: Verdict, about: CriterionInfo) -> Verdict:
    """Pairs used to call A's win a pass, B's a failure and a tie `na`."""
    if verdict.source != "judge":
        return verdict
    result = _OF_PAIRS.get(verdict.result, verdict.result) if about.kind == "pair" else verdict.result
    status, value = status_and_value(result, about.passing)
    return replace(verdict, status=status, value=value, items=tuple(_with_value(one, about) for one in verdict.items))


def _longer_keys(grades: Mapping[str, Grade], scoring: Scoring) -> dict[str, str]:
    found = {}
    for grade in grades.values():
        for name in grade.verdicts:
            short = trace_key(grade.id) + criterion_key(name) + state_key(grade, scoring.criteria[name].fingerprint)
            if short != (full := row_key(grade, name, scoring)):
                found[short] = full
    return found
