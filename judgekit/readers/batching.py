"""The first stage of reading: sources become batches of undecoded records, cheap to send to another process."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from judgekit.errors import InputError, suggest
from judgekit.files import StrPath
from judgekit.readers.containers import COLUMNS, CustomReader, is_table, records_of
from judgekit.readers.format import Format, LogFormat
from judgekit.readers.formats import FORMATS, detect
from judgekit.readers.parsing import Batch, records_in
from judgekit.readers.sources import find_sources
from judgekit.readers.splitting import Located
from judgekit.readers.values import decode
from judgekit.usercode import import_file

BATCH_BYTES = 1 << 19
_SNIFFED = 50


def read_batches(
    *sources: StrPath, format: str | None = None, columns: Mapping[str, str] | None = None
) -> Iterator[Batch]:
    """The records of the sources, in order. The arguments are those of `read_traces`."""
    custom = _custom_reader(format) if format and ".py" in format else None
    if format and not custom and format not in FORMATS:
        raise InputError(f"unknown format {format!r}. {suggest(format, FORMATS)}")
    if unknown := next((field for field in columns or () if field not in COLUMNS), None):
        hint = suggest(unknown, COLUMNS, "Name a field such as input, output, reference or context.")
        raise InputError(f"a column cannot be read as {unknown!r}. {hint}")
    named = FORMATS.get(format or "")
    skipped = []
    for source in find_sources(sources, any_suffix=bool(custom)):
        records = records_of(source.name, columns or {}, custom)
        head = list(islice(records, _SNIFFED))
        batch = Batch(source, [], 1, named.name if named else None, dict(columns or {}))
        found = named or _sniff(head, batch)
        # Broken JSON may have been traces, so it is reported. Sound JSON of another kind, or another table, was not.
        sound = is_table(source.name) or all(isinstance(data, bytes) for _, data in head)
        if found is None and source.in_folder and sound:
            skipped.append(source.name)
        elif isinstance(found, LogFormat):
            yield batch._replace(records=[*head, *records], format=found.name)
        else:
            yield from _in_batches(chain(head, records), batch)
    if skipped:
        more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
        logging.getLogger("judgekit").warning("Skipped, as not traces: %s%s", ", ".join(skipped[:3]), more)


def _custom_reader(spec: str) -> CustomReader:
    path, _, name = spec.rpartition(".py")
    name = name.removeprefix(":") or "read"
    reader: CustomReader | None = getattr(import_file(Path(f"{path}.py")), name, None)
    if not callable(reader):
        raise InputError(f"{path}.py has no function {name!r}. Define `def {name}(path)`, yielding one trace a run.")
    return reader


def _sniff(head: list[Located], batch: Batch) -> Format | LogFormat | None:
    """The commonest format among the first records, so that one stray line does not decide."""
    votes = Counter(islice(_detected(head, batch), 5))
    return max(votes, key=votes.__getitem__, default=None)


def _detected(head: list[Located], batch: Batch) -> Iterator[Format | LogFormat]:
    for _, data in head:
        with suppress(ValueError, InputError):
            for record in records_in(decode(data), batch.columns) if isinstance(data, bytes) else ():
                if isinstance(record, dict) and (found := detect(record)):
                    yield found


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
