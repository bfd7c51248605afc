"""From a file's bytes to its records, still undecoded, each with its line."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO

import msgspec

from judgekit.errors import InputError
from judgekit.readers.values import TOO_DEEP

Located = tuple[int, bytes | str]
"""A line number, and the record that starts there or else what is wrong there."""

MAX_RECORD = 256 << 20
MAX_DOCUMENT = 1 << 30

_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_VALUE = re.compile(r"[^\s,]")


def split_json(file: IO[bytes]) -> Iterator[Located]:
    """JSON lines are streamed. Anything else is a document: an array, an object, or several one after another."""
    lines = iter(partial(file.readline, MAX_RECORD + 1), b"")
    head: list[bytes] = []
    filled: list[bytes] = []
    for line in islice(lines, 100):
        head.append(line if head else line.removeprefix(codecs.BOM_UTF8))
        if head[-1].strip():
            filled.append(head[-1])
        if len(filled) == 3 or len(line) > MAX_RECORD:
            break
    if not _are_lines(filled):
        return _document(read_whole(file, head))
    return (located for located in _lines(chain(head, lines)) if not located[1].isspace())


def lines_of(file: IO[bytes], at_start: bool) -> Iterator[Located]:
    """From where the file stands, blank ones too."""
    if at_start and file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        file.seek(0)
    return _lines(iter(partial(file.readline, MAX_RECORD + 1), b""))


def _are_lines(head: list[bytes]) -> bool:
    """Whether a file's first filled lines look like JSON lines: the first is a whole value, or the next two are."""
    whole = [line[:1] + line[-20:].rstrip()[-1:] in (b"{}", b"[]") for line in head]
    return (len(whole) > 1 and whole[0]) or whole[1:] == [True, True]


def _lines(lines: Iterator[bytes]) -> Iterator[Located]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD:
            while line and not line.endswith(b"\n"):
                line = next(lines, b"")
            yield number, f"the line is longer than {MAX_RECORD >> 20} MB. Shorten or remove it."
        else:
            yield number, line


def read_whole(file: IO[bytes], head: Iterable[bytes] = ()) -> bytearray:
    data = bytearray().join(head)
    while chunk := file.read(1 << 20):
        data += chunk
        if len(data) > MAX_DOCUMENT:
            raise InputError(f"over {MAX_DOCUMENT >> 30} GB in one piece. Split it, or write it as JSON lines.")
    return data


def _document(data: bytearray) -> Iterator[Located]:
    try:
        is_array = re.match(rb"\s*\[", data)
        items = _ITEMS.decode(data) if is_array else [msgspec.json.decode(data, type=msgspec.Raw)]
    except (msgspec.DecodeError, RecursionError):
        yield from _values_in_a_row(data.decode())
        return
    line, end = 1, 0
    for item in map(bytes, items):
        start = data.find(item[:1], end)
        line += data.count(b"\n", end, start)
        yield line, item
        line, end = line + item.count(b"\n"), start + len(item)


def _values_in_a_row(text: str) -> list[Located]:
    """The slow way through a document that holds NaN or is several values. A damaged one gives only its problem."""
    scan = json.JSONDecoder().raw_decode
    values: list[Located] = []
    line, position, counted, in_array = 1, 0, 0, False
    while found := _VALUE.search(text, position):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        if found[0] == ("]" if in_array else "["):
            position, in_array = start + 1, not in_array
            continue
        try:
            position = scan(text, start)[1]
        except (ValueError, RecursionError) as error:
            return [(line, f"{explain(error)} Until then, nothing in this file is read.")]
        values.append((line, text[start:position].encode()))
    return [(line, "the array is cut off after this record. Export the file again.")] if in_array else values


def explain(error: Exception, first_line: int = 1) -> str:
    """Why some bytes are not JSON, and what to do."""
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, UnicodeError):
        return "the text is not UTF-8. Save the file as UTF-8."
    if isinstance(error, json.JSONDecodeError):
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        cut_off = error.pos >= len(error.doc.rstrip())
        detail = "it ends too soon" if cut_off else f"{error.msg.removesuffix(' at')} at {where}"
        return f"not valid JSON ({detail}). Mend or remove the record."
    return f"not valid JSON ({error}). Mend or remove the record."
