"""Where the parts of traces wait until the last file has been read."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile

IN_MEMORY = 32 << 20


class Spool:
    """Lines of JSON. Past a size they go to a nameless file, so the input may be larger than memory."""

    def __init__(self) -> None:
        self._file, self._size = SpooledTemporaryFile(IN_MEMORY), 0  # noqa: SIM115

    def add(self, part: bytes) -> int:
        """Returns where it starts."""
        start = self._size
        self._size += self._file.write(part + b"\n")
        return start

    def read(self, starts: Iterable[int]) -> list[bytes]:
        parts = []
        for start in starts:
            self._file.seek(start)
            parts.append(self._file.readline())
        self._file.seek(self._size)
        return parts

    def close(self) -> None:
        self._file.close()
