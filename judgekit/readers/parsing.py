"""The second stage of reading: a batch becomes traces and problems. Nothing here depends on any other batch."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.readers.format import Format, LogFormat, NotAnAgentRun, Place
from judgekit.readers.formats import FORMATS, detect, message_log
from judgekit.readers.sources import Source
from judgekit.readers.splitting import Located, explain
from judgekit.readers.values import Record, decode, records
from judgekit.trace import Trace

Parsed = tuple[Place, Trace | str]
"""A trace, or the problem with its record as `file:line: problem. Remedy.`"""

_WRAPPERS = ("data", "traces", "runs", "spans", "results", "records", "rows", "events", "items", "examples")
# What reading a record raises when a field is missing or holds another type than its format gives it.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Batch(NamedTuple):
    source: Source
    records: list[Located]
    first: int
    """The position in the file of the first record."""
    format: str | None
    """None detects the format of each record."""
    columns: dict[str, str]


def parse_batch(batch: Batch) -> Iterator[Parsed]:
    named = FORMATS[batch.format] if batch.format else None
    runs: dict[str, tuple[Place, list[Record]]] = {}
    for place, record in _decoded(batch):
        format = (named or detect(record)) if isinstance(record, dict) else None
        if isinstance(record, _Problem):
            yield place, f"{place}: {record.message}"
        elif format is None or (isinstance(format, LogFormat) and format is not named):
            yield place, f"{place}: {_unrecognised(record)}"
        else:
            try:
                for number, part in enumerate(format.split(record), place.number):
                    if isinstance(format, Format):
                        yield from _attempt(format.read, part, Place(*place[:3], number), format.name)
                    elif (run := format.run_of(part)) is not None:
                        runs.setdefault(run, (place._replace(number=len(runs) + 1), []))[1].append(part)
            except (InputError, *_MISSHAPEN) as error:
                yield place, _describe(error, place, format.name)
    if isinstance(named, LogFormat):
        for run in list(runs):
            place, parts = runs.pop(run)
            yield from _attempt(named.read, parts, place, named.name)


class _Problem(NamedTuple):
    message: str


def _decoded(batch: Batch) -> Iterator[tuple[Place, Any]]:
    name, stem, _ = batch.source
    for number, (line, data) in enumerate(batch.records, batch.first):
        place = Place(name, stem, line, number)
        try:
            if isinstance(data, str):
                raise InputError(data)
            found = records_in(decode(data), batch.columns)
        except InputError as error:
            yield place, _Problem(str(error))
        except ValueError as error:
            yield place, _Problem(explain(error, line))
        else:
            if len(found) == 1:
                yield place, found[0]
            else:
                yield from ((Place(name, place.id, line, n), record) for n, record in enumerate(found, 1))


def records_in(value: Any, columns: dict[str, str]) -> list[Any]:
    """The records in a value: itself, or the members of a list or of a wrapper such as `{"data": […]}`."""
    if isinstance(value, list):
        if value and isinstance(value[0], dict) and detect(value[0]) is message_log.FORMAT:
            return [{"messages": value}]
        return [record for item in value for record in records_in(item, columns)]
    if isinstance(value, dict):
        value |= {field: value.pop(column) for field, column in columns.items() if column in value}
        if not value.keys().isdisjoint(_WRAPPERS) and not detect(value):
            for key in _WRAPPERS:
                if records(value.get(key)):
                    return records_in(value[key], columns)
    return [value]


def _attempt(read: Callable[[Any, Place], Trace], given: Any, place: Place, format: str) -> list[Parsed]:
    try:
        return [(place, read(given, place))]
    except NotAnAgentRun:
        return []
    except (InputError, *_MISSHAPEN) as error:
        return [(place, _describe(error, place, format))]


def _describe(error: Exception, place: Place, format: str) -> str:
    if isinstance(error, InputError):
        return f"{place}: {error}"
    problem = f"it has no {error}" if isinstance(error, KeyError) else f"a field has the wrong type: {error}"
    return f"{place}: not a valid {format} record ({problem}). Mend or remove it."


def _unrecognised(record: Any) -> str:
    keys = f"its keys are {', '.join(list(record)[:8])[:200]}" if isinstance(record, dict) and record else ""
    return (
        f"not a trace in a known format ({keys or 'it has no keys'}). "
        "Give it `steps`, `messages`, or `input` and `output`, or see --column and --format."
    )
