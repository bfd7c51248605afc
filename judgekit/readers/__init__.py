"""Reading traces, in stages: `read_batches`, `parse_batch` (in any process), `Conversations` and `SeenIds`."""

import gzip
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.model.run_files import require_apart
from judgekit.model.trace import Trace
from judgekit.readers.batching import read_batches
from judgekit.readers.format import Location
from judgekit.readers.parsing import Batch, parse_batch
from judgekit.readers.sources import find_sources
from judgekit.readers.turns import Conversations, Turn, checked_unit, traces_or_turns
from judgekit.utils.files import StrPath, replacing

__all__ = ["Batch", "Location", "SeenIds", "convert", "parse_batch", "read_batches", "read_traces", "traces_of"]

_MOST_LINES = 1 << 32


def read_traces(
    *sources: StrPath,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    unit: str | None = None,
    on_error: Callable[[str], object] | None = None,
) -> Iterator[Trace]:
    """The traces in files, folders, URLs or standard input (`-`), one at a time.

    `format` is a format's name or `my.py:read`; by default it is detected. `columns` says which column or key
    holds a field, as in `{"output": "Bot reply"}`. `encoding` is that of CSV files. Traces that share a
    conversation's id are joined, unless `unit` is `turn` or `trace`. `on_error` is told of each unreadable record and
    reading goes on; without it the first one raises InputError, as does an input with no trace.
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
    written = 0
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if out is None else stack.enter_context(replacing(Path(out)))
        if str(out).endswith(".gz"):
            file = stack.enter_context(gzip.open(file, "wb", compresslevel=6))
        for trace in read_traces(
            *sources, format=format, columns=columns, encoding=encoding, unit=unit, on_error=on_error
        ):
            file.write(msgspec.json.encode(trace) + b"\n")
            written += 1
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
            raise InputError(f"{named}: no readable traces. Check the path and the format (see docs/formats.md).")
