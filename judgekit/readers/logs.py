"""Spans, events and the like, gathered by run from every file, since a log may be rotated in the middle of one."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from pydantic_core import from_json

from judgekit.errors import InputError
from judgekit.readers.diagnostics import explain_unrecognised
from judgekit.readers.format import Location, LogFormat, repeated_id
from judgekit.readers.parsing import UNREADABLE, RawRecord, ReadingRules, decoded, describe
from judgekit.readers.spool import Spool

_Key = tuple[str, str, str]
"""A run's format and id, and its file if the id means nothing outside it. Not a class, since each line makes one."""


class _Gathered(NamedTuple):
    place: Location
    parts: "array[int]"
    """Where each starts in the spool."""
    endings: dict[str, int]
    """For each way in which the run was closed, a hash of the part that closed it."""


class Logs:
    def __init__(self, mapping: str | None = None) -> None:
        self._mapping = mapping
        self._runs: dict[_Key, _Gathered] = {}
        self._damaged: set[_Key] = set()
        self._joined: set[_Key] = set()
        self._spool = Spool()

    def close(self) -> None:
        self._spool.close()

    def add_file(self, format: LogFormat, lines: Iterable[RawRecord]) -> Iterator[RawRecord]:
        """Take in a file's records, and yield the problems with them."""
        runs: dict[_Key, _Gathered] = {}
        opened: Counter[str] = Counter()
        any_may_be_damaged = False
        for place, record, problem in _records(lines):
            try:
                if problem or not isinstance(record, dict):
                    raise InputError(problem or explain_unrecognised(record))
                for key, part in _parts(format, record, place, opened):
                    if key not in runs:
                        runs[key] = _Gathered(place._replace(number=len(runs) + 1), array("q"), {})
                    encoded = msgspec.json.encode(part)
                    runs[key].parts.append(self._spool.add(encoded))
                    if ending := format.ending(part):
                        runs[key].endings[ending] = hash(encoded)
            except UNREADABLE as error:
                yield RawRecord(place, describe(error, format.name))
                any_may_be_damaged |= not self._locate_damage(format, record, place, opened)
        # Among runs with ids, a line with none may have belonged to any.
        if any_may_be_damaged or (len(runs) > 1 and (format.name, "", place.file) in runs):
            self._damaged.update(runs)
        for key, run in runs.items():
            yield from self._join(key, run)

    def _locate_damage(self, format: LogFormat, record: Any, place: Location, opened: Counter[str]) -> bool:
        """Mark the runs that are still legible in a damaged record. True if it cannot have been part of any other."""
        if isinstance(record, bytes) and b'"' not in record:
            return True  # a program's chatter, and no piece of JSON
        with suppress(*UNREADABLE):
            legible = from_json(record, allow_partial=True) if isinstance(record, bytes) else record
            for key, part in _parts(format, legible, place, opened.copy()):
                self._damaged.add(key)
                if part is legible:
                    return True
        return False

    def _join(self, key: _Key, run: _Gathered) -> Iterator[RawRecord]:
        """Add a file's part of a run to what earlier files held of it, or yield the reason not to."""
        _, run_id, _ = key
        earlier = self._runs.setdefault(key, run)
        if earlier is run:
            return
        if set(self._spool.read(run.parts)) <= set(self._spool.read(earlier.parts)):
            yield RawRecord(run.place, f"the run {run_id!r} was already read at {earlier.place}. Leave out one copy.")
        elif any(earlier.endings.get(ending, part) != part for ending, part in run.endings.items()):
            yield RawRecord(run.place, f"{repeated_id(run_id)} The first is at {earlier.place}.")
        else:
            earlier.parts.extend(run.parts)
            earlier.endings.update(run.endings)
            if run_id:
                self._joined.add(key)

    def runs(self) -> Iterator[RawRecord]:
        """Each run, once every file has been added."""
        if self._joined:
            message = "Runs joined from several files by their id: %s, such as %r."
            logging.getLogger("judgekit").warning(message, len(self._joined), min(self._joined)[1])
        for key in list(self._runs):
            place, parts, _ = self._runs.pop(key)
            data = b"[%b]" % b",".join(self._spool.read(parts))
            yield RawRecord(place, data, ReadingRules(key[0], mapping=self._mapping), whole=key not in self._damaged)


def _records(lines: Iterable[RawRecord]) -> Iterator[tuple[Location, Any, str | None]]:
    """Each record; or else what is left of its line, and the problem."""
    for line in lines:
        try:
            yield from ((place, record, None) for place, record in decoded(line))
        except InputError as error:
            yield line.place, line.data, str(error)


def _parts(format: LogFormat, record: Any, place: Location, opened: Counter[str]) -> Iterator[tuple[_Key, Any]]:
    """`opened` counts the runs that the file has started under each id."""
    for part in format.split(record):
        if (run := format.run_of(part)) is not None:
            holder = "" if run and format.crosses_files else format.holder(place.file)
            if format.opens:
                if format.opens(part):
                    opened[run] += 1
                holder += f"#{opened[run]}"
            yield (format.name, run, holder), part
