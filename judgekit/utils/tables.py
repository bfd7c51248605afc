"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

import csv
import gzip
import io
import logging
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import msgspec

from judgekit.errors import InputError
from judgekit.utils.files import StrPath, replacing

MAX_BYTES = 1 << 30
"""The largest table, once unpacked."""
FREE_EXPANSION, MAX_EXPANSION = 64 << 20, 100
"""A gzipped table may unpack to so many bytes, and beyond them to so many times its size."""
MAX_EMPTY_ROWS = 1 << 20
"""As many as a sheet has, since Excel may save them all."""
HEADER_ROWS = 30
"""How far down the header may be."""

_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Lines = Iterator[tuple[int, Sequence[str]]]


class _Table(NamedTuple):
    """One way to read a file: a sheet, or the text split by one separator."""

    matches: int
    """How many of the expected columns its header names."""
    header: Sequence[str]
    body: Lines


def plain_name(name: str) -> str:
    """Equal for names that differ only in case, spacing or hyphens, as `Trace ID` and `trace_id` do."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).rstrip(":*").casefold()


def read_rows(
    path: StrPath,
    wanted: Collection[str],
    *,
    required: Collection[str] = (),
    data: bytes | None = None,
    encoding: str | None = None,
    on_error: Callable[[str], None] | None = None,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row of a CSV, TSV, xlsx or Parquet file (gzipped or not) as its line number and its cells, all text.

    The header is the leading row that names the most `wanted` and `required` columns. Those are keyed as the caller
    spelt them, and other columns as the file does. Empty rows are left out. `data` stands in for the file's bytes.
    Text is UTF-8 unless `encoding` names another. A row with more cells than the header goes to `on_error`, or
    raises InputError.
    """
    known = {plain_name(name): name for name in (*wanted, *required)}
    tables = _tables(Path(path), data, encoding or "UTF-8", known)
    best = max((table.matches for table in tables), default=0)
    if not best:
        expected = ", ".join(list(required or wanted)[:12])
        raise InputError(f"{path}: found no header. Give UTF-8 CSV, xlsx or Parquet with columns such as: {expected}.")
    if skipped := sum(0 < table.matches < best for table in tables):
        message = "%s: %d of its sheets had fewer of the expected columns than another, and so went unread."
        logging.getLogger("judgekit").warning(message, path, skipped)
    for _, header, body in (table for table in tables if table.matches == best):
        names = _column_names(path, header, known, required)
        for line, cells in _filled(path, body):
            if len(cells) < len(names):
                cells = [*cells, *[""] * (len(names) - len(cells))]
            elif len(cells) > len(names) and any(cells[len(names) :]):
                problem = f"{path}:{line}: more cells than the header has. Quote any cell that holds the separator."
                if on_error is None:
                    raise InputError(problem)
                on_error(problem)
                continue
            if "'" in "".join(cells):
                # Take off the quote with which `_defuse` kept a text from running as a formula.
                cells = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
            if cells != header:
                yield line, dict(zip(names, cells, strict=False))


def _filled(path: StrPath, lines: Lines) -> Lines:
    empty = 0
    for line, cells in lines:
        if any(map(str.strip, cells)):
            yield line, cells
            continue
        empty += 1
        if empty > MAX_EMPTY_ROWS:
            raise InputError(f"{path}:{line}: more than {MAX_EMPTY_ROWS:,} empty rows. Remove them.")


def write_csv(
    path: StrPath, columns: Sequence[str], rows: Iterable[Iterable[object]], encoding: str = "utf-8-sig"
) -> None:
    """Write a file that Excel opens as UTF-8, where no text runs as a formula. `read_rows` gives the text back."""
    with replacing(Path(path)) as file:
        text = io.TextIOWrapper(file, encoding, errors="replace", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerows(map(_defuse, row) for row in chain([columns], rows))
        text.detach()


def extended_csv(text: str, header: Sequence[str], rows: Sequence[dict[str, str]]) -> str:
    """The text of a CSV file with `rows` added, and any new columns at the end of its header. The rest is untouched."""
    lines, names = text.splitlines(keepends=True), {plain_name(name) for name in header} - {""}
    for place, separator in product(range(min(len(lines), HEADER_ROWS)), ",;\t|"):
        cells = next(csv.reader([lines[place]], delimiter=separator), [])
        if names <= set(map(plain_name, cells)):
            break
    else:
        raise InputError("its header is not on one line")
    known = [plain_name(cell) for cell in cells]
    added = [name for name in dict.fromkeys(chain(*rows)) if plain_name(name) not in known]
    head = lines[place].rstrip("\r\n")
    ending = lines[place][len(head) :] or "\n"
    lines[place] = separator.join([head, *added]) + ending
    output = io.StringIO()
    output.write("".join(lines).rstrip("\r\n") + ending)
    writer = csv.writer(output, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator=ending)
    for row in rows:
        by_name = {plain_name(name): value for name, value in row.items()}
        writer.writerow(_defuse(by_name.get(name, "")) for name in (*known, *map(plain_name, added)))
    return output.getvalue()


def write_xlsx(path: StrPath, widths: dict[str, int], rows: Iterable[Iterable[str]]) -> None:
    """Write a sheet of wrapped text under a frozen header. `widths` names the columns."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    book = Workbook()
    sheet = book.active
    for row in chain([widths], rows):
        sheet.append([_CONTROL.sub("\ufffd", text) for text in row])
    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, width in zip(sheet.columns, widths.values(), strict=True):
        sheet.column_dimensions[column[0].column_letter].width = width
        for cell in column:
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    sheet.freeze_panes = "A2"
    with replacing(Path(path)) as file:
        book.save(file)


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _find_header(lines: Lines, known: Collection[str]) -> _Table:
    head: list[tuple[int, Sequence[str]]] = []
    try:
        head.extend(islice(lines, HEADER_ROWS))
    except InputError as error:
        # Under the wrong separator most files look broken, so this counts only if the reading is chosen.
        lines = _raising(error)
    matches = [len({plain_name(cell) for cell in cells if len(cell) < 200} & {*known}) for _, cells in head]
    if not matches:
        return _Table(0, (), lines)
    at = matches.index(max(matches))
    return _Table(matches[at], head[at][1], chain(head[at + 1 :], lines))


def _raising(error: InputError) -> Lines:
    """Lines that raise the error only once they are read."""
    yield from ()
    raise error


def _column_names(path: StrPath, header: Sequence[str], known: dict[str, str], required: Collection[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = known.get(plain_name(cell), cell.strip())
        if name in names and plain_name(name) in known:
            raise InputError(f"{path}: two columns are named {name!r}. Rename or remove one.")
        names[name if name and name not in names else f"column {number}"] = None
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{path}: no column named {', '.join(missing)}. The header has: {', '.join(names)}.")
    return list(names)


def _tables(path: Path, data: bytes | None, encoding: str, known: Collection[str]) -> list[_Table]:
    """Every sheet of a workbook, or the one table that another file holds."""
    with path.open("rb") if data is None else io.BytesIO(data) as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _unpacked(path, data)
        _check_size(path, len(data))
        if data.startswith(b"PK\x03\x04"):
            return [_find_header(sheet, known) for sheet in _sheets(path, data)]
        if data.startswith(b"PAR1"):
            return [_find_header(_parquet(path, data), known)]
    except InputError:
        raise
    except Exception as error:
        # On a damaged file these libraries raise whatever their parsers happen to.
        raise InputError(f"{path}: cannot be unpacked ({error}). Save it again, as .csv or .xlsx.") from error
    data = _as_utf8(path, data, encoding)
    readings = (_find_header(_delimited(path, data, separator), known) for separator in ",;\t|")
    return [max(readings, key=lambda table: table.matches)]


def _unpacked(path: Path, packed: bytes) -> bytes:
    allowed = FREE_EXPANSION + MAX_EXPANSION * len(packed)
    data = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(min(allowed, MAX_BYTES) + 1)
    if len(data) > allowed:
        raise InputError(f"{path}: unpacks to over {MAX_EXPANSION} times its size. If you trust it, unpack it first.")
    return data


def unknown_encoding(encoding: str | None) -> InputError:
    return InputError(f"--encoding {encoding}: no such encoding. Use a name such as cp1252 or shift_jis.")


def _as_utf8(path: Path, data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise unknown_encoding(encoding) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        remedy = 'Save it as "CSV UTF-8" or .xlsx, or name its encoding, as in --encoding cp1252 or --encoding utf-16'
        raise InputError(f"{path}:{line}: the text's encoding is not {encoding}. {remedy}.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MB unpacked. Split it into several files.")


def _delimited(path: Path, data: bytes, separator: str) -> Lines:
    csv.field_size_limit(MAX_BYTES)
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{path}:{line}: broken quoting ({error}). Close the quote, and write " as "".') from error


def _sheets(path: Path, data: bytes) -> Iterator[Lines]:
    from openpyxl import load_workbook

    _check_size(path, sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()))
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        # Some programs state too small an extent, and openpyxl would stop there.
        sheet.reset_dimensions()
        rows = [(line, [*map(_as_text, row)]) for line, row in enumerate(sheet.values, 1) if row]
        width = max((len(cells) for _, cells in rows), default=0)
        for _, cells in rows[:HEADER_ROWS]:
            cells += [""] * (width - len(cells))
        yield iter(rows)


def _parquet(path: Path, data: bytes) -> Lines:
    try:
        from pyarrow import parquet
    except ImportError:
        raise InputError(f"{path}: reading Parquet needs pyarrow. Run `pip install pyarrow`.") from None
    file = parquet.ParquetFile(io.BytesIO(data))
    _check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
    columns = file.read().to_pydict()
    return enumerate([*map(_as_text, row)] for row in chain([columns], zip(*columns.values(), strict=True)))


def _as_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time.min and not value.tzinfo:
        # A workbook keeps a date as its midnight.
        return value.date().isoformat()
    if isinstance(value, list | dict):
        return msgspec.json.encode(value, enc_hook=str).decode()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_nan = value != value
    return "" if value is None or is_nan else str(value)
