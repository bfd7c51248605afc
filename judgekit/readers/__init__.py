"""Reading traces, in stages: `read_batches`, `parse_batch` (in any process), `Conversations` and `SeenIds`."""

import gzip
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.model.run_files import require_apart
from judgekit.model.trace import Trace
from judgekit.readers.batching import read_batches
from judgekit.readers.containers import records_of
from judgekit.readers.diagnostics import GIVE_A_MAPPING
from judgekit.readers.format import Location
from judgekit.readers.parsing import Batch, parse_batch
from judgekit.readers.sources import find_sources
from judgekit.readers.turns import Conversations, Turn, checked_unit, traces_or_turns
from judgekit.readers.values import as_object, decode
from judgekit.utils.files import StrPath, replacing

__all__ = ["Batch", "Location", "SeenIds", "convert", "parse_batch", "read_batches", "read_traces", "traces_of"]

_MOST_LINES = 1 << 32
_DRAFTED_FROM = 300


def read_traces(
    *sources: StrPath,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    unit: str | None = None,
    on_error: Callable[[str], object] | None = None,
) -> Iterator[Trace]:
    """The traces in files, folders, URLs or standard input (`-`), one at a time.

    `format` is a format's name, a mapping such as `my.yaml`, or `my.py:read`; by default it is detected.
    `columns` says which column or key holds a field, as in `{"output": "Bot reply"}`. `encoding` is that of CSV files.
    Traces that share a conversation's id are joined, unless `unit` is `turn` or `trace`. `on_error` is told of each
    unreadable record and reading goes on; without it the first one raises InputError, as does an input with no trace.
    """
    batches = read_batches(*sources, format=format, columns=columns, encoding=encoding)
    return traces_of(batches, sources, on_error, unit)


def traces_of(
    batches: Iterable[Batch],
    sources: Sequence[StrPath] = (),
    on_error: Callable[[str], object] | None = None,
    unit: str | None = None,
) -> Iterator[Trace]:
    seen, unit = SeenIds(), checked_unit(unit)
    with closing(Conversations(unit)) as waiting:
        for place, found in traces_or_turns(chain.from_iterable(chain(batches, waiting.batches())), unit):
            if isinstance(found, Turn):
                waiting.add(place, found)
                continue
            problem = found if isinstance(found, str) else seen.clash(found.run_id, place)
            if problem is None and isinstance(found, Trace):
                yield found
            elif on_error and problem:
                on_error(problem)
            else:
                raise InputError(problem)
    seen.require_any(*sources)


def draft_mapping(source: StrPath, encoding: str | None = None) -> str:
    """A mapping to start from, as YAML, under a description of the first records in a file or in a folder's first."""
    from judgekit.readers.mappings.draft import draft

    for found in find_sources([source]):
        sample = []
        for _, data in islice(records_of(found.name, {}, encoding, None, keys=()), _DRAFTED_FROM):
            with suppress(ValueError, InputError):
                sample += [as_object(decode(data))] if isinstance(data, bytes) else []
        if any(len(record) > 1 or not isinstance(next(iter(record.values()), ""), str) for record in sample):
            return draft(found.name, sample)
    raise InputError(f"{source}: found no JSON and no table. Read other text by a reader of your own: see --format.")


def _with_a_draft(problem: str, sources: Sequence[StrPath]) -> str:
    """Only a file on disk can be read a second time, and at no cost."""
    if not sources or not (Path(sources[0]).is_file() or Path(sources[0]).is_dir()):
        return problem
    try:
        drafted = draft_mapping(sources[0])
    except InputError:
        return problem
    return f"{problem}\nIf it holds runs, save this as mapping.yaml, and give --format mapping.yaml:\n\n{drafted}"


def convert(
    *sources: StrPath,
    out: StrPath | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    unit: str | None = None,
    on_error: Callable[[str], object] | None = None,
) -> int:
    """Write the sources as native lines, to `out` or to standard output, and count them. Options: see `read_traces`."""
    if out is not None:
        require_apart(out, (source.name for source in find_sources(sources)))
    written, gaps = 0, Counter[str]()
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if out is None else stack.enter_context(replacing(Path(out)))
        if str(out).endswith(".gz"):
            file = stack.enter_context(gzip.open(file, "wb", compresslevel=6))
        for trace in read_traces(
            *sources, format=format, columns=columns, encoding=encoding, unit=unit, on_error=on_error
        ):
            file.write(msgspec.json.encode(trace) + b"\n")
            written += 1
            gaps.update(trace.not_understood)
    for what, times in gaps.most_common():
        logging.getLogger("judgekit").warning("Not understood in %s of %s: %s.", f"{times:,}", f"{written:,}", what)
    if gaps and not format:
        logging.getLogger("judgekit").warning("To read those too, %s", GIVE_A_MAPPING)
    return written


class SeenIds:
    """The ids read so far. Each one's place is packed into an integer, since there may be millions."""

    def __init__(self) -> None:
        self._files: dict[str, int] = {}
        self._places: dict[str, int] = {}

    def clash(self, run_id: str, place: Location) -> str | None:
        """Remember a new id; for a repeated one, return the problem."""
        if (first := self._places.get(run_id)) is None:
            file = self._files.setdefault(place.file, len(self._files))
            self._places[run_id] = file * _MOST_LINES + place.line
            return None
        file, line = divmod(first, _MOST_LINES)
        earlier = f"{list(self._files)[file]}:{line}"
        return f"{place}: the id {run_id!r} is already used at {earlier}. Give each run an id of its own."

    def require_any(self, *sources: StrPath) -> None:
        if not self._places:
            named = ", ".join(map(str, sources[:3])) or "the input"
            problem = f"{named}: no readable traces. Check the path and the format (see docs/formats.md)."
            raise InputError(_with_a_draft(problem, sources))
