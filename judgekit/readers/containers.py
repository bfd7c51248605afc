"""The records in one source, whatever holds them: JSON text, a table, an Inspect archive or the user's own reader."""

import io
import logging
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import msgspec

from judgekit.errors import InputError
from judgekit.readers.fields import KNOWN_KEYS
from judgekit.readers.formats import azure, events, flat, promptfoo
from judgekit.readers.formats.inspect_log import archived_samples
from judgekit.readers.payloads import spelt_messages
from judgekit.readers.sources import open_source
from judgekit.readers.splitting import Located, explain, read_whole, split_json
from judgekit.readers.values import TOO_BIG, literal, without
from judgekit.utils.tables import plain_name, read_rows

CustomReader = Callable[[str], Iterable[Any]]

_TABLE = re.compile(r"\.(csv|tsv|xlsx|parquet)(\.gz)?$", re.IGNORECASE)
_JSON = re.compile(r"\.(jsonl?|ndjson|traj)(\.gz)?$", re.IGNORECASE)
_JSON_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?\s*[{\[]", re.MULTILINE)
COLUMNS: tuple[str, ...] = (*flat.INPUTS, *flat.OUTPUTS, *flat.CALLS, *KNOWN_KEYS, *events.COLUMNS)
COLUMNS += ("messages", "steps", "metadata", "role", "content", "system", "should_refuse")
COLUMNS += ("conversation_id", "session_id", "thread_id", "chat_id")
# What marks the header of another tool's table.
_OTHER_COLUMNS = (*azure.COLUMNS, "span_kind", "context.trace_id", "spans", "trace", "actualOutput")
# What an agent was asked or said stays text even when it looks like JSON, unless it spells messages.
_TEXT_COLUMNS = {*flat.INPUTS, *flat.OUTPUTS, "reference", "content"}
_KNOWN = {plain_name(name): name for name in COLUMNS}


def is_table_file(name: str) -> bool:
    return bool(_TABLE.search(name))


def records_of(
    name: str, columns: Mapping[str, str], encoding: str | None, custom: CustomReader | None, also: Sequence[str] = ()
) -> Iterator[Located]:
    """Damage that ends the reading is the last item, so that what came before it is kept.

    `also` are further names by which to know a table's header.
    """
    line = 0
    try:
        for line, data in _custom(custom, name) if custom else _stored(name, columns, encoding, also):
            yield line, data
    except InputError as error:
        remedy = " Or name your own, as in --column input=NAME." if "found no header" in str(error) else ""
        yield _located(f"{error}{remedy}", name, line + 1)
    except UnicodeError as error:
        yield line + 1, explain(error)
    except MemoryError:
        yield line + 1, TOO_BIG
    except (EOFError, zlib.error, OSError) as error:
        yield line + 1, f"cannot be read from here on ({error}). Copy or export the file again."


def _located(problem: str, name: str, line: int) -> Located:
    """Take the place off a message that already starts with it."""
    place = re.match(rf"{re.escape(name)}:(?:(\d+):)? ", problem)
    return (int(place[1] or line), problem[place.end() :]) if place else (line, problem)


def _stored(name: str, columns: Mapping[str, str], encoding: str | None, also: Sequence[str]) -> Iterator[Located]:
    with open_source(name) as file:
        start = file.peek(1 << 16)[: 1 << 16]
        if start.startswith(b"PK\x03\x04") and not is_table_file(name):
            yield from enumerate(archived_samples(file if file.seekable() else io.BytesIO(read_whole(file))), 1)
        elif is_table_file(name) or start.startswith(b"PAR1") or not (_JSON.search(name) or _JSON_LINE.search(start)):
            if start.strip():
                yield from _rows(name, file, columns, encoding, also)
        else:
            yield from split_json(file)


def _rows(
    name: str, file: IO[bytes], columns: Mapping[str, str], encoding: str | None, also: Sequence[str]
) -> Iterator[Located]:
    problems: list[str] = []
    text_columns = _text_columns(columns)
    data = bytes(read_whole(file))
    if not columns and (outputs := promptfoo.output_columns(data)):
        for line, row in read_rows(name, outputs, data=data, encoding=encoding):
            yield line, msgspec.json.encode({"promptfoo_row": row})
        return
    rows = read_rows(
        name,
        (*COLUMNS, *_OTHER_COLUMNS, *also),
        required=[*columns.values()],
        data=data,
        encoding=encoding,
        on_error=problems.append,
    )
    for number, (line, row) in enumerate(rows):
        if number == 0 and not also and (columns or (row.keys() & flat.OUTPUTS and "spans" not in row)):
            _note_unread(name, [column for column in row if column not in (*COLUMNS, *columns.values())])
        while problems:
            yield _located(problems.pop(0), name, line)
        cells = {key: spelt_messages(cell) if key in text_columns else _value(cell) for key, cell in row.items()}
        yield line, msgspec.json.encode(without(cells))
    yield from (_located(problem, name, 1) for problem in problems)


def as_record(row: dict[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """The row of a DataFrame, which may have come from a file and so hold its headers and its cells' text."""
    known, text_columns = _KNOWN | {plain_name(name): name for name in columns.values()}, _text_columns(columns)
    named = {}
    for header, cell in row.items():
        name = known.get(plain_name(header), header)
        # A column that already has the usual name keeps it.
        key = header if name in row else name
        if isinstance(cell, str):
            cell = spelt_messages(cell) if key in text_columns else _value(cell)
        named[key] = cell
    record = without(named)
    if not record:
        return record
    # pandas reads an empty answer as a missing value.
    return dict.fromkeys(named.keys() & {*flat.OUTPUTS, columns.get("output")}, "") | record


def _text_columns(columns: Mapping[str, str]) -> set[str]:
    return _TEXT_COLUMNS | {column for field, column in columns.items() if field in _TEXT_COLUMNS}


def _value(cell: str) -> Any:
    """An empty cell was not recorded. An empty list was."""
    cell = cell.strip()
    return literal(cell) if cell else None


def _note_unread(name: str, columns: list[str]) -> None:
    if columns:
        message = "%s: kept only as metadata: %s. If one holds a field, name it, as in --column reference=%r."
        logging.getLogger("judgekit").warning(message, name, ", ".join(columns[:8]), columns[0])


def _custom(read: CustomReader, name: str) -> Iterator[Located]:
    try:
        found = read(name)
        for number, item in enumerate([found] if isinstance(found, dict | msgspec.Struct) else found, 1):
            yield number, msgspec.json.encode(item)
    except Exception as error:
        raise InputError(f"your reader failed ({type(error).__name__}: {error}). Mend it or the file.") from error
