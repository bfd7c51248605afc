"""The records in one source, whatever holds them: JSON text, a table, an Inspect archive or the user's own reader."""

import io
import logging
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import msgspec

from judgekit.errors import InputError
from judgekit.readers.diagnostics import GIVE_A_MAPPING
from judgekit.readers.fields import KNOWN_KEYS
from judgekit.readers.formats import aider, azure, chat, detect, events, flat, promptfoo
from judgekit.readers.formats.inspect_log import archived_samples
from judgekit.readers.payloads import spelt_messages
from judgekit.readers.sources import open_source
from judgekit.readers.splitting import Located, explain, lines_of, read_whole, split_json
from judgekit.readers.values import TOO_BIG, literal, parsed, text, without
from judgekit.utils.tables import plain_name, read_rows

CustomReader = Callable[[str], Iterable[Any]]

_TABLE = re.compile(r"\.(csv|tsv|xlsx|parquet)(\.gz)?$", re.IGNORECASE)
_JSON = re.compile(r"\.(jsonl?|ndjson|traj)(\.gz)?$", re.IGNORECASE)
# A file that opens as JSON does, or has a line of it among a program's chatter. `[INFO]` and `[a link]` are neither.
_LIKE_JSON = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*[]{["])|^\[?\{".*(?:\}\]?\s*$|\Z)', re.MULTILINE)
_EVENT_STREAM = re.compile(rb"\s*(?:(?:event|id|retry)?:.*\s+)*data: ?\{")
COLUMNS: tuple[str, ...] = (*flat.INPUTS, *flat.OUTPUTS, *flat.CALLS, *KNOWN_KEYS, *events.COLUMNS)
COLUMNS += ("messages", "steps", "metadata", "role", "content", "system", "should_refuse")
COLUMNS += ("conversation_id", "session_id", "thread_id", "chat_id")
# What marks the header of another tool's table.
_OTHER_COLUMNS = (*azure.COLUMNS, "span_kind", "context.trace_id", "spans", "trace", "actualOutput", "root_span_id")
# What an agent was asked or said stays text even when it looks like JSON, unless it spells messages.
_TEXT_COLUMNS = {*flat.INPUTS, *flat.OUTPUTS, "reference", "content"}
_OF_ANY_TOOL = (flat.FORMAT, chat.FORMAT)
_KNOWN = {plain_name(name): name for name in COLUMNS}


def is_table_file(name: str) -> bool:
    return bool(_TABLE.search(name))


def records_of(
    name: str,
    columns: Mapping[str, str],
    encoding: str | None,
    custom: CustomReader | None,
    also: Sequence[str] = (),
    keys: Sequence[str] | None = None,
) -> Iterator[Located]:
    """Damage that ends the reading is the last item, so that what came before it is kept.

    `also` are further names by which to know a table's header. With `keys`, those of a mapping, only they are, and
    cells stay text.
    """
    line = 0
    try:
        for line, data in _custom(custom, name) if custom else _stored(name, columns, encoding, also, keys):
            yield line, data
    except InputError as error:
        yield _located(_unknown_content(name) if "found no header" in str(error) else str(error), name, line + 1)
    except UnicodeError as error:
        yield line + 1, explain(error)
    except MemoryError:
        yield line + 1, TOO_BIG
    except (EOFError, zlib.error, OSError) as error:
        yield line + 1, f"cannot be read from here on ({error}). Copy or export the file again."


def _unknown_content(name: str) -> str:
    if is_table_file(name):
        return f"found no header with a known column. Name one, as in --column output=NAME, or {GIVE_A_MAPPING}"
    return (
        "neither JSON nor a table with a known column. Give the tool's JSON or CSV export, name a column as in "
        "--column output=NAME, or give a reader of your own with --format my.py:read."
    )


def _located(problem: str, name: str, line: int) -> Located:
    """Take the place off a message that already starts with it."""
    place = re.match(rf"{re.escape(name)}:(?:(\d+):)? ", problem)
    return (int(place[1] or line), problem[place.end() :]) if place else (line, problem)


def _stored(
    name: str, columns: Mapping[str, str], encoding: str | None, also: Sequence[str], keys: Sequence[str] | None
) -> Iterator[Located]:
    with open_source(name) as file:
        start = file.peek(1 << 16)[: 1 << 16]
        if start.startswith(b"PK\x03\x04") and not is_table_file(name):
            yield from enumerate(archived_samples(file if file.seekable() else io.BytesIO(read_whole(file))), 1)
        elif start.removeprefix(BOM_UTF8).lstrip().startswith(aider.OPENING):
            sessions = aider.sessions(read_whole(file).decode("utf-8-sig"))
            yield from ((line, msgspec.json.encode(session)) for line, session in sessions)
        elif _EVENT_STREAM.match(start):
            yield from _sent_events(file)
        elif is_table_file(name) or start.startswith(b"PAR1") or not (_JSON.search(name) or _LIKE_JSON.search(start)):
            if start.strip() and keys is None:
                yield from _rows(name, file, columns, encoding, also)
            elif start.strip():
                for line, row in read_rows(name, keys or (), data=bytes(read_whole(file)), encoding=encoding):
                    yield line, msgspec.json.encode({key: cell or None for key, cell in row.items()})
        else:
            yield from split_json(file)


def _sent_events(file: IO[bytes]) -> Iterator[Located]:
    for line, data in lines_of(file, at_start=False):
        if isinstance(data, str):
            yield line, data
        elif data.startswith(b"data:") and b"{" in data:
            yield line, data.removeprefix(b"data:")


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
        # Langfuse has written every cell as JSON, and so its ids in quotes.
        if row.get("id", "").startswith('"') and isinstance(parsed(row["id"], ('"',)), str):
            row = {key: text(parsed(cell, ('"',))) or "" for key, cell in row.items()}
        if number == 0 and not also and (columns or ("spans" not in row and detect(row) in _OF_ANY_TOOL)):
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
