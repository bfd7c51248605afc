"""What never changes once it is graded: the traces, and the grades as the checks and the judge gave them.

Grades lie in segments, each with its tally, in one file that is only appended to. Their traces lie end to end in
traces.jsonl. The store's `Layout` says how much of each file counts, so nobody sees what a killed writer left.
"""

import os
import secrets
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.metrics.columns import Codes
from judgekit.metrics.tally import Tally
from judgekit.model.grade import Grade
from judgekit.model.run_files import SEGMENTS, TRACES
from judgekit.model.trace import Trace

REGRADE = "Run the command that made this folder again; cached replies and labels are kept."
_MOST_ROWS, _MOST_BYTES = 4000, 4 << 20
_LENGTH = np.dtype("<u4")
_GRADES, _TRACES = msgspec.json.Decoder(Grade), msgspec.json.Decoder(Trace)


class Segment(Struct, frozen=True, array_like=True):
    """From `offset` on: the grades a line each, their tally, and the lengths of their lines and of their traces'."""

    offset: int
    rows: int
    grade_bytes: int
    tally_bytes: int


class Layout(Struct, frozen=True):
    name: str
    """Of the file. Each grading has its own, so that a reader of the one before is not disturbed."""
    segments: tuple[Segment, ...] = ()
    size: int = 0
    trace_bytes: int | None = None
    """None for a run that stores no content."""
    earlier: tuple[tuple[int, int], ...] = ()
    """The offset and size of each tally of what a former judge said."""

    def file(self, folder: Path) -> Path:
        return folder / f"{SEGMENTS}{self.name}.bin"

    def new_traces(self, folder: Path) -> Path:
        """Where a grading's traces are until, once it is committed, they take the place of traces.jsonl."""
        return folder / f"{SEGMENTS}{self.name}.traces"


class Segments:
    """It holds its files open, so it stays whole whatever a writer does. Threads may share it."""

    def __init__(self, folder: Path, layout: Layout, traces_folder: Path | None = None) -> None:
        self.layout, self._lock = layout, Lock()
        self._path, self._traces_path = layout.file(folder), (traces_folder or folder) / TRACES
        self._file = _first_of(self._path)
        self._traces = None if layout.trace_bytes is None else _first_of(layout.new_traces(folder), self._traces_path)

    def __len__(self) -> int:
        return sum(segment.rows for segment in self.layout.segments)

    @property
    def has_traces(self) -> bool:
        return self._traces is not None

    @cached_property
    def tally(self) -> Tally:
        starts = ((segment.offset + segment.grade_bytes, segment.tally_bytes) for segment in self.layout.segments)
        return Tally.merged([self._tally_at(*extent) for extent in starts])

    @cached_property
    def earlier(self) -> list[Tally]:
        return [self._tally_at(*extent) for extent in self.layout.earlier]

    def blocks(self) -> Iterator[tuple[range, bytes]]:
        """Each segment's rows, and its grades a line each."""
        start = 0
        for segment in self.layout.segments:
            yield range(start, start + segment.rows), self._read(segment.offset, segment.grade_bytes)
            start += segment.rows

    def decoded(self, block: bytes) -> list[Grade]:
        try:
            return _GRADES.decode_lines(block)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(self._path, error) from error

    def grade_line(self, row: int) -> bytes:
        starts, lengths, _, _ = self._index
        return self._read(int(starts[row]), int(lengths[row]))

    def grade(self, row: int) -> Grade:
        return self.decoded(self.grade_line(row))[0]

    def trace_line(self, row: int) -> bytes | None:
        _, _, starts, lengths = self._index
        return self._read(int(starts[row]), int(lengths[row]), self._traces) if self._traces else None

    def trace(self, row: int) -> Trace | None:
        line = self.trace_line(row)
        try:
            return None if line is None else _TRACES.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._damaged(f"{self._traces_path}:{row + 1}", error) from error

    def trace_lengths(self, rows: range) -> list[int]:
        lengths: list[int] = self._index[3][rows.start : rows.stop].tolist()
        return lengths

    def close(self) -> None:
        for file in filter(None, (self._file, self._traces)):
            file.close()

    @cached_property
    def _index(self) -> tuple[Codes, Codes, Codes, Codes]:
        """By row, where its grade starts and how long it is, and the same of its trace."""
        starts, of_grades, of_traces = [], [], []
        for segment in self.layout.segments:
            data = self._read(segment.offset + segment.grade_bytes + segment.tally_bytes, 2 * segment.rows * 4)
            grades, traces = np.frombuffer(data, _LENGTH).reshape(2, -1)
            starts.append(segment.offset + np.cumsum(grades, dtype=np.int64) - grades)
            of_grades.append(grades)
            of_traces.append(traces)
        traces = np.concatenate(of_traces)
        return np.concatenate(starts), np.concatenate(of_grades), np.cumsum(traces, dtype=np.int64) - traces, traces

    def _tally_at(self, offset: int, size: int) -> Tally:
        try:
            return Tally.decode(self._read(offset, size))
        except (msgspec.DecodeError, ValueError) as error:
            raise self._damaged(self._path, error) from error

    def _read(self, offset: int, size: int, file: BinaryIO | None = None) -> bytes:
        path, file = (self._traces_path, file) if file else (self._path, self._file)
        if file is None:
            raise InputError(f"{path}: missing. {REGRADE}")
        with self._lock:
            file.seek(offset)
            data = file.read(size)
        if len(data) < size:
            raise self._damaged(path, "it is cut short")
        return data

    @staticmethod
    def _damaged(where: object, problem: object) -> InputError:
        return InputError(f"{where}: damaged ({problem}). {REGRADE}")


def _first_of(*paths: Path) -> BinaryIO | None:
    for path in paths:
        with suppress(FileNotFoundError):
            return path.open("rb")
    return None


class SegmentWriter:
    """Writes a new grading or, given its `layout`, adds to one. Grades follow their traces, in the same order."""

    def __init__(
        self, folder: Path, criteria: Collection[str], with_traces: bool, layout: Layout | None = None
    ) -> None:
        self._criteria, self._files = criteria, ExitStack()
        self._layout = layout or Layout(secrets.token_hex(8), trace_bytes=0 if with_traces else None)
        self._segments, self._earlier = list(self._layout.segments), list(self._layout.earlier)
        self._file = self._open(self._layout.file(folder), self._layout.size)
        self.traces_path = folder / TRACES if layout else self._layout.new_traces(folder)
        self._traces = self._open(self.traces_path, self._layout.trace_bytes or 0) if with_traces else None
        self._trace_bytes = self._layout.trace_bytes or 0
        self._trace_lengths: deque[int] = deque()
        self._grades: list[bytes] = []
        self._grade_bytes = 0

    def _open(self, path: Path, size: int) -> BinaryIO:
        file = self._files.enter_context(path.open("r+b" if size else "wb", buffering=1 << 20))
        file.seek(size)
        return file

    def add_trace(self, trace: bytes) -> None:
        if self._traces:
            self._traces.writelines((trace, b"\n"))
            self._trace_lengths.append(len(trace) + 1)
            self._trace_bytes += len(trace) + 1

    def reserve_traces(self, lengths: Sequence[int]) -> int:
        """Leave room for lines that someone else writes. Returns where they start."""
        start = self._trace_bytes
        self._trace_lengths.extend(lengths)
        self._trace_bytes += sum(lengths)
        if self._traces:
            self._traces.seek(self._trace_bytes)
        return start

    def add_grade(self, grade: bytes) -> None:
        self._grades.append(grade)
        self._grade_bytes += len(grade)
        if len(self._grades) == _MOST_ROWS or self._grade_bytes > _MOST_BYTES:
            self._flush()

    def add_tallied(self, grades: Sequence[bytes], tally: bytes) -> None:
        """Grades whose tally a worker has made."""
        self._flush()
        self._segments.append(self._write(grades, self._next_traces(len(grades)), tally))

    def replace_grades(self, stored: Segments, grades: Mapping[int, bytes]) -> None:
        """By row. The segments that hold them are written again."""
        for number, (rows, block) in enumerate(stored.blocks() if grades else ()):
            if any(row in grades for row in rows):
                lines = [grades.get(row, line) for row, line in zip(rows, block.splitlines(), strict=True)]
                self._segments[number] = self._write(lines, stored.trace_lengths(rows))

    def keep_earlier(self, tallies: Iterable[Tally]) -> None:
        for data in map(Tally.encode, tallies):
            self._earlier.append((self._file.tell(), self._file.write(data)))

    def finish(self) -> Layout:
        """All that was written is on disk once this returns."""
        self._flush()
        if not self._segments:
            self._segments.append(self._write([], []))
        for file in filter(None, (self._file, self._traces)):
            file.flush()
            os.fsync(file.fileno())
        return replace(
            self._layout,
            segments=tuple(self._segments),
            size=self._file.tell(),
            trace_bytes=self._trace_bytes if self._traces or self._trace_bytes else None,
            earlier=tuple(self._earlier),
        )

    def close(self) -> None:
        self._files.close()

    def _flush(self) -> None:
        if self._grades:
            self._segments.append(self._write(self._grades, self._next_traces(len(self._grades))))
            self._grades, self._grade_bytes = [], 0

    def _next_traces(self, count: int) -> list[int]:
        """Zero where no trace is stored."""
        return [self._trace_lengths.popleft() if self._trace_lengths else 0 for _ in range(count)]

    def _write(self, grades: Sequence[bytes], trace_lengths: Sequence[int], tally: bytes | None = None) -> Segment:
        block = b"\n".join([*grades, b""])
        tally = tally or tally_of(grades, self._criteria)
        segment = Segment(self._file.tell(), len(grades), len(block), len(tally))
        lengths = np.array([[len(grade) + 1 for grade in grades], trace_lengths], _LENGTH)
        self._file.writelines((block, tally, lengths.tobytes()))
        return segment


def tally_of(grades: Iterable[bytes], criteria: Collection[str]) -> bytes:
    return Tally.of(list(map(_GRADES.decode, grades)), criteria).encode()


def tidy(folder: Path, layout: Layout | None) -> None:
    """Make the files hold just what is committed. Only the writer may call this."""
    if layout:
        with suppress(FileNotFoundError):
            layout.new_traces(folder).replace(folder / TRACES)
        if layout.trace_bytes is None:
            (folder / TRACES).unlink(missing_ok=True)
        for path, size in ((layout.file(folder), layout.size), (folder / TRACES, layout.trace_bytes or 0)):
            if path.exists() and path.stat().st_size > size:
                os.truncate(path, size)
    for path in folder.glob(f"{SEGMENTS}{'[0-9a-f]' * 16}.*"):
        if not layout or path != layout.file(folder):
            path.unlink()
