"""Records that are already in memory, read just as a file of them would be."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from judgekit.readers.batching import batches_of
from judgekit.readers.containers import as_record
from judgekit.readers.parsing import Batch
from judgekit.utils.objects import as_json, is_table, rows_of


def batches_in(
    given: Any, name: str = "traces", format: str | None = None, columns: Mapping[str, str] | None = None
) -> Iterator[Batch]:
    """`name` stands for the file's, in ids and in problems."""
    return batches_of(name, json_records(given, columns or {}), format, columns)


def json_records(given: Any, columns: Mapping[str, str]) -> Iterable[bytes]:
    if not is_table(given):
        return map(as_json, given)
    rows = (msgspec.json.decode(as_json(row)) for row in rows_of(given))
    return (msgspec.json.encode(record) for row in rows if (record := as_record(row, columns)))
