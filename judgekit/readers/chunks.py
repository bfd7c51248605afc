"""A large file of JSON lines in parts, each of which a worker reads for itself."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from judgekit.readers.format import Location
from judgekit.readers.parsing import RawRecord, ReadingRules
from judgekit.readers.sources import Source, open_source
from judgekit.readers.splitting import Located, lines_of

RECORDS = 1000
"""About as many as a stretch holds, within the limits on its bytes."""
FEWEST_BYTES, MOST_BYTES = 1 << 19, 16 << 20
_FEWEST_CHUNKS = 16
_OF_LINES = re.compile(r"\.(jsonl?|ndjson)$", re.IGNORECASE)


class Chunk(NamedTuple):
    """The lines of a file that start within a range of its bytes."""

    source: Source
    path: str
    size: int
    """Of the file, to tell it from another that a worker has under that path."""
    start: int
    end: int
    reading: ReadingRules
    lines_before: int = 0
    records_before: int = 0

    def _lines(self) -> Iterator[Located]:
        """Blank ones too. Raises OSError where the file is not at hand."""
        with open_source(self.path) as file:
            if file.seek(0, os.SEEK_END) < self.size:
                raise FileNotFoundError(self.path)
            file.seek(max(0, self.start - 1))
            if self.start:
                _skip_line(file)  # it started in the stretch before
            lines = lines_of(file, at_start=not self.start)
            while file.tell() < self.end and (line := next(lines, None)):
                yield line

    def measure(self) -> tuple[int, int]:
        """Its lines, and its records."""
        blank = [data.isspace() for _, data in self._lines()]
        return len(blank), blank.count(False)

    def records(self) -> Iterator[RawRecord]:
        filled = ((line, data) for line, data in self._lines() if not data.isspace())
        for number, (line, data) in enumerate(filled, self.records_before + 1):
            yield RawRecord(
                Location(self.source.name, self.source.stem, self.lines_before + line, number), data, self.reading
            )


def _skip_line(file: IO[bytes]) -> None:
    """In pieces, since a line may be huge."""
    while piece := file.readline(1 << 20):
        if piece.endswith(b"\n"):
            return


def split_into_chunks(source: Source, head: Sequence[RawRecord], reading: ReadingRules) -> list[Chunk]:
    """Empty unless it is a large file of plain lines, which starts with `head`."""
    path = source.name if "://" in source.name else str(Path(source.name).absolute())
    are_lines = len(head) > 2 and all(isinstance(raw.data, bytes) and raw.data.endswith(b"\n") for raw in head[:2])
    if not (are_lines and _OF_LINES.search(path) and ("://" in path or Path(path).is_file())):
        return []
    with open_source(path) as file:
        size = file.seek(0, os.SEEK_END) if file.seekable() else 0
    usual = RECORDS * sum(len(raw.data) for raw in head) // len(head)
    step = max(FEWEST_BYTES, min(usual, MOST_BYTES, size // _FEWEST_CHUNKS))
    starts = range(0, size, step) if size > step else ()
    return [Chunk(source, path, size, start, min(start + step, size), reading) for start in starts]
