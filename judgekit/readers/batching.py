"""The first stage of reading: sources become batches of undecoded records, cheap to send to another process."""

import logging
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice

from judgekit.errors import InputError, suggest
from judgekit.files import StrPath
from judgekit.readers.format import Format, LogFormat
from judgekit.readers.formats import FORMATS, detect
from judgekit.readers.parsing import Batch, records_in
from judgekit.readers.sources import Source, find_sources, open_source
from judgekit.readers.splitting import Located, split_json
from judgekit.readers.values import decode

BATCH_BYTES = 1 << 19
_SNIFFED = 50


def read_batches(
    *sources: StrPath, format: str | None = None, columns: Mapping[str, str] | None = None
) -> Iterator[Batch]:
    """The records of the sources, in order. The arguments are those of `read_traces`."""
    if format and format not in FORMATS:
        raise InputError(f"unknown format {format!r}. {suggest(format, FORMATS)}")
    skipped = []
    for source in find_sources(sources):
        records = _records(source)
        head = list(islice(records, _SNIFFED))
        batch = Batch(source, [], 1, format, dict(columns or {}))
        found = FORMATS[format] if format else _sniff(head, batch)
        if found is None and source.in_folder and all(isinstance(data, bytes) for _, data in head):
            skipped.append(source.name)
        elif isinstance(found, LogFormat):
            yield batch._replace(records=[*head, *records], format=found.name)
        else:
            yield from _in_batches(chain(head, records), batch)
    if skipped:
        more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
        logging.getLogger("judgekit").warning("Skipped, as not traces: %s%s", ", ".join(skipped[:3]), more)


def _records(source: Source) -> Iterator[Located]:
    line = 0
    try:
        with open_source(source.name) as file:
            for line, data in split_json(file):
                yield line, data
    except InputError as error:
        yield line + 1, str(error)
    except (EOFError, zlib.error, OSError) as error:
        yield line + 1, f"cannot be read from here on ({error}). Copy or export the file again."


def _sniff(head: list[Located], batch: Batch) -> Format | LogFormat | None:
    for _, data in head:
        with suppress(ValueError, InputError):
            for record in records_in(decode(data), batch.columns) if isinstance(data, bytes) else ():
                if isinstance(record, dict) and (found := detect(record)):
                    return found
    return None


def _in_batches(records: Iterable[Located], batch: Batch) -> Iterator[Batch]:
    size = 0
    for record in records:
        batch.records.append(record)
        size += len(record[1])
        if size >= BATCH_BYTES:
            yield batch
            batch, size = batch._replace(records=[], first=batch.first + len(batch.records)), 0
    if batch.records:
        yield batch
