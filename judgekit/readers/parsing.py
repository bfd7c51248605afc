"""The second stage of reading: a batch becomes traces and problems. Nothing here depends on any other batch."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.accounting import check_complete, note_not_understood
from judgekit.readers.diagnostics import GIVE_A_MAPPING, explain_unrecognised
from judgekit.readers.dialects import printed
from judgekit.readers.format import Format, Location, LogFormat, NotAnAgentRun
from judgekit.readers.formats import FORMATS, detect, flat, message_log, nested
from judgekit.readers.shapes import search
from judgekit.readers.splitting import explain
from judgekit.readers.subagents import add_calls_in_results
from judgekit.readers.values import Record, as_object, decode, mapping, parsed, records

if TYPE_CHECKING:
    from judgekit.readers.mappings.reading import MappedReader

Parsed = tuple[Location, Trace | str]
"""A trace, or the problem with its record as `file:line: problem. Remedy.`"""

_WRAPPERS = ("data", "traces", "runs", "spans", "results", "records", "rows", "events", "items", "examples")
UNREADABLE = (InputError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What reading a record raises if it is refused, lacks a field, or has one of another type than its format gives."""


class ReadingRules(NamedTuple):
    """How to read the records of one file."""

    format: str | None = None
    """None detects the format of each record."""
    columns: Mapping[str, str] = {}
    defaults: Mapping[str, Any] = {}
    conversation: str | None = None
    """Its name, where the record is not from a file but is the turns of a conversation."""
    mapping: str | None = None
    """The user's own, as JSON."""

    @property
    def mapped(self) -> "MappedReader | None":
        if not self.mapping:
            return None
        from judgekit.readers.mappings.reading import reader_of

        return reader_of(self.mapping)

    @property
    def named(self) -> Format | LogFormat | None:
        return self.mapped.format if self.mapped else FORMATS.get(self.format or "")


class RawRecord(NamedTuple):
    """One undecoded record, or else what is wrong at its place. For a log, all the records of one run."""

    place: Location
    data: bytes | str
    reading: ReadingRules = ReadingRules()
    whole: bool = True
    """False if a damaged line may have belonged to this run."""


Batch = list[RawRecord]


def parse_batch(batch: Iterable[RawRecord]) -> Iterator[Parsed]:
    for raw in batch:
        named = raw.reading.named
        if isinstance(named, LogFormat) and isinstance(raw.data, bytes):
            for place, found in _attempt(named.read, msgspec.json.decode(raw.data), raw.place, named.name):
                if isinstance(found, Trace) and not raw.whole:
                    found.calls_recorded = False
                    note_not_understood(found, "a damaged line of its log")
                yield place, found
            continue
        try:
            located = decoded(raw)
        except InputError as error:
            yield raw.place, f"{raw.place}: {error}"
        else:
            for place, record in located:
                yield from _parse(record, place, named)


def decoded(raw: RawRecord) -> list[tuple[Location, Any]]:
    """The records in one piece of JSON, each with its place."""
    place, data, reading, _ = raw
    if isinstance(data, str):
        raise InputError(data)
    try:
        found = [as_object(decode(data))] if reading.mapping else _records_in(decode(data), reading)
    except ValueError as error:
        raise InputError(explain(error, place.line)) from None
    if len(found) == 1:
        return [(place, found[0])]
    return [(Location(place.file, place.id, place.line, number), record) for number, record in enumerate(found, 1)]


def _records_in(value: Any, reading: ReadingRules) -> list[Any]:
    """The value itself, or the members of a list or of a wrapper such as `{"data": […]}`."""
    if isinstance(value, list):
        if value and isinstance(value[0], dict) and detect(value[0]) is message_log.FORMAT:
            return [{"messages": value}]
        return [record for item in value for record in _records_in(item, reading)]
    if isinstance(value, dict):
        if reading.columns:
            named = _take_columns(value, reading.columns)
            if not named and (rows := _rows_with(value, reading.columns)):
                return _records_in(rows, reading)
            if "output" in named:
                flat.set_answers_aside(value)
            elif "output" in reading.columns:
                _refuse_another_answer(value, reading.columns["output"])
            value |= named
        if not value.keys().isdisjoint(_WRAPPERS) and detect(value) in (None, nested.FORMAT):
            for key in _WRAPPERS:
                if records(value.get(key)):
                    return _records_in(value[key], reading)
        if reading.defaults:
            return [{**reading.defaults, **value}]
    elif printed.is_printed(value):
        return [{printed.KEY: value}]
    # A program that dumps what `model_dump_json()` gave it, as ADK did, encodes its JSON twice.
    elif isinstance(value, str) and not isinstance(inner := parsed(value), str):
        return _records_in(inner, reading)
    return [value]


def _refuse_another_answer(record: Record, column: str) -> None:
    """Where the answer that the user named is missing, one with a usual name must not be graded in its place."""
    if rival := next((key for key in flat.OUTPUTS if isinstance(record.get(key), str)), None):
        raise InputError(
            f"it has no {column!r}, which --column names as the answer, and {rival!r} was not taken instead. "
            "Correct the name, or add it to this record."
        )


def _rows_with(record: Record, columns: Mapping[str, str]) -> list[Any]:
    """The list in a wrapper whose members have a key that the user named."""
    if detect(record) not in (None, nested.FORMAT):
        return []
    for value in record.values():
        if any(column in row for row in records(value) for column in columns.values()):
            return list(value)
    return []


def _take_columns(record: Record, columns: Mapping[str, str]) -> Record:
    """The values that the user named, by a key or by a path such as `state.history`."""
    named = {}
    for field, column in columns.items():
        *path, key = [column] if column in record else column.split(".")
        if key in (holder := mapping(record, *path)):
            named[field] = holder.pop(key)
    return named


def _parse(record: Any, place: Location, named: Format | LogFormat | None) -> Iterator[Parsed]:
    format = (named or detect(record)) if isinstance(record, dict) else None
    if not isinstance(format, Format):
        yield place, f"{place}: {explain_unrecognised(record)}"
        return
    try:
        for number, part in enumerate(format.split(record), 1):
            where = place if part is record else place._replace(part=number)
            yield from _attempt(format.read, part, where, format.name)
    except UNREADABLE as error:
        yield place, f"{place}: {describe(error, format.name)}"


def _attempt(read: Callable[[Any, Location], Trace], given: Any, place: Location, format: str) -> list[Parsed]:
    try:
        trace = read(given, place)
        add_calls_in_results(trace)
        check_complete(trace, given)
        return [(place, trace)]
    except NotAnAgentRun:
        if any(seen.name for seen in search(given)):
            return [(place, f"{place}: a run holds a call in a form that {format} does not have. See --format.")]
        return []
    except UNREADABLE as error:
        return [(place, f"{place}: {describe(error, format)}")]


def describe(error: Exception, format: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    problem = f"it has no {error}" if isinstance(error, KeyError) else f"a field has the wrong type: {error}"
    return f"not a valid {format} record ({problem}). If another tool wrote it, {GIVE_A_MAPPING}"
