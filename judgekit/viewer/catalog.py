"""Finding traces in a run of any size, without reading more of it than the question needs."""

import re
import time
from collections.abc import Iterator
from threading import Lock
from typing import BinaryIO

import msgspec
from msgspec import Struct

from judgekit.decisions.pairing import note_task
from judgekit.model.grade import Facts, Grade
from judgekit.model.trace import Trace
from judgekit.model.transcript import transcript
from judgekit.reports.slices import groups
from judgekit.runs.state import LEADING_ID
from judgekit.utils.text import as_text, one_line

PAGE = 50
_PATIENCE = 0.3
"""Seconds, after which a search gives what it has and says where to go on."""
_MOST_TRIALS = 4 * PAGE
_BATCH = 1000
_UNESCAPED = re.compile(r"[a-z0-9_.$#@-]+(?: [a-z0-9_.$#@-]+)*")


class Lines:
    """A file of records that start with their ids, indexed only as far as it has been asked about."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._lock = file, Lock()
        self._starts, self._numbers = [0], dict[bytes, int]()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def extend(self) -> bool:
        """Index a little more. False at the end of the file."""
        with self._lock:
            self.file.seek(self._starts[-1])
            lines = self.file.readlines(1 << 21)
            for line in lines:
                if found := LEADING_ID.match(line):
                    self._numbers[found[1]] = len(self)
                self._starts.append(self._starts[-1] + len(line))
        return bool(lines)

    def read(self, start: int, stop: int) -> bytes:
        while len(self) < stop and self.extend():
            pass
        with self._lock:
            first, last = (self._starts[min(number, len(self))] for number in (start, stop))
            self.file.seek(first)
            return self.file.read(last - first)

    def find(self, record_id: str, quickly: bool = False) -> bytes | None:
        key = msgspec.json.encode(record_id)
        while key not in self._numbers and self.extend() and not quickly:
            pass
        return self.read(self._numbers[key], self._numbers[key] + 1) if key in self._numbers else None


class _Status(Struct, gc=False):
    status: str


class Entry(Struct, gc=False):
    """The parts of a grade that lists and filters go by."""

    id: str
    outcome: str
    task_id: str
    verdicts: dict[str, _Status]
    trial: int | None = None
    task_key: str | None = None
    facts: Facts = msgspec.field(default_factory=Facts)


class Filters(Struct):
    text: str = ""
    task: str = ""
    outcome: str = ""
    criterion: str = ""
    status: str = ""
    field: str = ""
    value: str = ""
    cursor: int = 0

    def admits(self, entry: Entry) -> bool:
        """By all but the text."""
        if (self.task and entry.task_id != self.task) or (self.outcome and entry.outcome != self.outcome):
            return False
        if self.field and not any(name == self.field and str(own) == self.value for name, own in groups(entry.facts)):
            return False
        if self.criterion:
            return self.criterion in entry.verdicts and self.status in ("", entry.verdicts[self.criterion].status)
        return not self.status or any(verdict.status == self.status for verdict in entry.verdicts.values())


class Listed(Struct):
    id: str
    outcome: str
    trial: int | None
    failed: list[str]
    request: str


class Found(Struct):
    items: list[Listed]
    cursor: int | None
    """Where to go on, unless the end was reached."""
    total: int | None
    """None until every trace has been looked at."""


class Catalog:
    def __init__(self, grades: Lines, traces: Lines | None) -> None:
        self._grades, self._traces, self._lock = grades, traces, Lock()
        self._entries: list[Entry] = []
        self._complete = False

    def prepare(self) -> None:
        """Read all that a later question could need."""
        for lines in (self._grades, self._traces):
            while lines is not None and lines.extend():
                # A lock goes to whoever asks first, which would always be this thread.
                time.sleep(0.0002)
        for _ in self._from(0):
            pass

    def grade(self, trace_id: str) -> Grade | None:
        line = self._grades.find(trace_id)
        return msgspec.json.decode(line, type=Grade) if line else None

    def trace(self, trace_id: str, quickly: bool = False) -> Trace | None:
        line = None if self._traces is None else self._traces.find(trace_id, quickly)
        return msgspec.json.decode(line, type=Trace) if line else None

    def search(self, filters: Filters) -> Found:
        deadline, items, cursor = time.monotonic() + _PATIENCE, list[Listed](), None
        for number, entry in enumerate(self._from(filters.cursor), filters.cursor):
            if len(items) == PAGE or (number > filters.cursor and time.monotonic() > deadline):
                cursor = number
                break
            if filters.admits(entry) and (not filters.text or self._mentions(entry.id, filters.text.lower())):
                items.append(self._listed(entry))
        countable = self._complete and not filters.text
        return Found(items, cursor, sum(map(filters.admits, self._entries)) if countable else None)

    def trials(self, task: str | None) -> list[Listed]:
        entries = [entry for entry in self._from(0) if entry.task_id == task]
        return [self._listed(entry) for entry in entries[:_MOST_TRIALS]]

    def asked(self) -> dict[str, str | None]:
        asked: dict[str, str | None] = {}
        for entry in self._from(0):
            note_task(asked, entry.task_id, entry.task_key)
        return asked

    def _from(self, start: int) -> Iterator[Entry]:
        while True:
            with self._lock:
                while len(self._entries) <= start and not self._complete:
                    data = self._grades.read(len(self._entries), len(self._entries) + _BATCH)
                    self._entries += msgspec.json.Decoder(Entry).decode_lines(data)
                    self._complete = not data
                ready = self._entries[start : start + _BATCH]
            if not ready:
                return
            yield from ready
            start += len(ready)

    def _mentions(self, trace_id: str, words: str) -> bool:
        # Most lines can be ruled out undecoded, by the longest stretch that JSON would not have escaped.
        plain = max(_UNESCAPED.findall(words), key=len, default="").encode()
        lines = self._grades.find(trace_id), None if self._traces is None else self._traces.find(trace_id)
        if not any(line and plain in line.lower() for line in lines):
            return False
        grade, trace = self.grade(trace_id), self.trace(trace_id)
        texts = [trace_id]
        if trace:
            texts += [transcript(trace), trace.request or "", as_text(trace.task.reference or "")]
        if grade:
            texts += [grade.task_id, *(str(value) for _, value in groups(grade.facts))]
            texts += [verdict.reason for verdict in grade.verdicts.values()]
        return any(words in text.lower() for text in texts)

    def _listed(self, entry: Entry) -> Listed:
        failed = [name for name, verdict in entry.verdicts.items() if verdict.status == "fail"]
        trace = None if failed else self.trace(entry.id, quickly=True)
        request = trace.request if trace else None
        return Listed(entry.id, entry.outcome, entry.trial, failed, one_line(request or entry.task_id, 100))
