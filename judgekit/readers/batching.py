"""The first stage of reading: sources become batches of undecoded records, cheap to send to another process."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import msgspec

from judgekit.errors import InputError, suggest
from judgekit.readers.chunks import Chunk, split_into_chunks
from judgekit.readers.containers import COLUMNS, CustomReader, as_record, is_table_file, records_of
from judgekit.readers.diagnostics import RUN_THE_AGENT
from judgekit.readers.format import Format, Location, LogFormat
from judgekit.readers.formats import FORMATS, detect, flat
from judgekit.readers.logs import Logs
from judgekit.readers.parsing import Batch, RawRecord, ReadingRules, decoded
from judgekit.readers.sources import Source, find_sources
from judgekit.readers.splitting import Located
from judgekit.readers.values import Record
from judgekit.utils.files import StrPath
from judgekit.utils.objects import as_json, is_table, rows_of
from judgekit.utils.usercode import import_file

BATCH_BYTES = 1 << 19
_SNIFFED = 50


def read_batches(
    *sources: StrPath, format: str | None = None, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> Iterator[Batch]:
    """The records of the sources, in order, with the runs of logs last. The arguments are those of `read_traces`."""
    return cast("Iterator[Batch]", read_batches_or_chunks(sources, format, columns, encoding, divide=False))


def read_batches_or_chunks(
    sources: Sequence[StrPath],
    format: str | None,
    columns: Mapping[str, str] | None,
    encoding: str | None,
    divide: bool,
) -> Iterator[Batch | list[Chunk]]:
    """With `divide`, a large file of lines is left unread, and comes as the list of its chunks."""
    custom = _custom_reader(format) if format and ".py" in format and not _is_mapping(format) else None
    reading = reading_rules(None if custom else format, columns)
    keys = reading.mapped.keys if reading.mapped else None
    sources_found = find_sources(sources, any_suffix=bool(custom))
    located = (
        (source, records_of(source.name, reading.columns, encoding, custom, keys=keys)) for source in sources_found
    )
    return _batched(_records(located, reading, divide and not custom))


def batches_of(
    name: str, records: Iterable[bytes], format: str | None, columns: Mapping[str, str] | None
) -> Iterator[Batch]:
    """Like `read_batches`, for JSON that is in no file."""
    located = [(Source(name, name), enumerate(records, 1))]
    return cast("Iterator[Batch]", _batched(_records(located, reading_rules(format, columns), divide=False)))


def reading_rules(format: str | None, columns: Mapping[str, str] | None) -> ReadingRules:
    if format and _is_mapping(format):
        from judgekit.readers.mappings.reading import load

        if columns:
            raise InputError(f"--column does not apply with a mapping. Name the column under `fields` in {format}.")
        return ReadingRules(mapping=load(format))
    if format and format not in FORMATS:
        raise InputError(f"unknown format {format!r}. {suggest(format, FORMATS)}")
    if unknown := next((field for field in columns or () if field not in COLUMNS), None):
        hint = suggest(unknown, COLUMNS, "Name a field such as input, output, reference or context.")
        raise InputError(f"a column cannot be read as {unknown!r}. {hint}")
    return ReadingRules(format, dict(columns or {}))


def _is_mapping(format: str) -> bool:
    return format.lower().endswith((".yaml", ".yml"))


def batched(records: Iterator[RawRecord]) -> Iterator[Batch]:
    return cast("Iterator[Batch]", _batched(records))


def _batched(records: Iterator[RawRecord | list[Chunk]]) -> Iterator[Batch | list[Chunk]]:
    batch, size = list[RawRecord](), 0
    for raw in records:
        if isinstance(raw, list):
            if batch:
                yield batch
            yield raw
            batch, size = [], 0
            continue
        batch.append(raw)
        size += len(raw.data)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _records(
    sources: Iterable[tuple[Source, Iterable[Located]]], reading: ReadingRules, divide: bool
) -> Iterator[RawRecord | list[Chunk]]:
    skipped = []
    with closing(Logs(reading.mapping)) as logs:
        for source, located in sources:
            records = (
                RawRecord(Location(source.name, source.stem, line, number), data, reading)
                for number, (line, data) in enumerate(located, 1)
            )
            head = list(islice(records, _SNIFFED))
            format = reading.named or _sniff(head)
            if reading.mapped:
                reading.mapped.warn_of_fields_not_found(_objects(head), source.name)
            # Broken JSON may have been traces, so it is reported. Other sound JSON, or another table, was not.
            sound = is_table_file(source.name) or all(isinstance(raw.data, bytes) for raw in head)
            if format is None and source.in_folder and sound:
                skipped.append(source.name)
            elif format is flat.FORMAT and not reading.format and (blank := flat.blank_answers(_objects(head))):
                yield from _unanswered(blank, head, records)
            elif isinstance(format, LogFormat):
                yield from logs.add_file(format, chain(head, records))
            else:
                defaults = format.defaults(_objects(head)) if format else None
                informed = reading._replace(defaults=defaults) if defaults else reading
                if divide and (chunks := split_into_chunks(source, head, informed)):
                    yield chunks
                elif defaults:
                    yield from (raw._replace(reading=informed) for raw in chain(head, records))
                else:
                    yield from chain(head, records)
        yield from logs.runs()
    if skipped:
        more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
        logging.getLogger("judgekit").warning("Skipped, as not traces: %s%s", ", ".join(skipped[:3]), more)


def _unanswered(key: str, head: list[RawRecord], rest: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """A file that starts with no answers may be a dataset, or the runs of an agent that was down."""
    # DeepEval saves the tasks of a dataset so.
    if key == "actual_output":
        head += rest
        if flat.blank_answers(_objects(head)):
            advice = f"{RUN_THE_AGENT} To grade the empty answers, use --format flat."
            yield RawRecord(head[0].place, f"`{key}` is empty in every row, as in a dataset. {advice}")
            return
    elif len(head) > 1:
        message = "%s: `%s` is empty in the first %s rows. If these are tasks, run the agent first."
        logging.getLogger("judgekit").warning(message, head[0].place.file, key, len(head))
    yield from chain(head, rest)


def _custom_reader(spec: str) -> CustomReader:
    path, _, name = spec.rpartition(".py")
    name = name.removeprefix(":") or "read"
    reader: CustomReader | None = getattr(import_file(Path(f"{path}.py")), name, None)
    if not callable(reader):
        raise InputError(f"{path}.py has no function {name!r}. Define `def {name}(path)`, yielding one trace a run.")
    return reader


def _sniff(head: list[RawRecord]) -> Format | LogFormat | None:
    """The commonest format among the first records, so that one stray line does not decide."""
    found = list(islice(filter(None, map(detect, _objects(head))), 5))
    # In such a log only the first line is sure to be its own: the others may pass for bare messages.
    if found and isinstance(found[0], LogFormat) and found[0].opens:
        return found[0]
    votes = Counter(found)
    return max(votes, key=votes.__getitem__, default=None)


def _objects(head: list[RawRecord]) -> Iterator[Record]:
    for raw in head:
        with suppress(InputError):
            yield from (record for _, record in decoded(raw) if isinstance(record, dict))


def batches_in(
    given: Any, name: str = "traces", format: str | None = None, columns: Mapping[str, str] | None = None
) -> Iterator[Batch]:
    """`name` stands for the file's, in ids and in problems."""
    as_they_are = format and _is_mapping(format) and is_table(given)
    records = map(as_json, rows_of(given)) if as_they_are else json_records(given, columns or {})
    return batches_of(name, records, format, columns)


def json_records(given: Any, columns: Mapping[str, str]) -> Iterable[bytes]:
    if not is_table(given):
        return map(as_json, given)
    rows = (msgspec.json.decode(as_json(row)) for row in rows_of(given))
    return (msgspec.json.encode(record) for row in rows if (record := as_record(row, columns)))
