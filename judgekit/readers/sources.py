"""From what the user names to the files meant, and their bytes."""

import gzip
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from glob import glob, has_magic
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from judgekit.errors import InputError
from judgekit.model.run_files import TRACES, is_run_folder
from judgekit.utils.files import StrPath

FREE_EXPANSION = 256 << 20
MAX_EXPANSION = 500
"""How many times its own size a compressed file may unpack to, beyond FREE_EXPANSION bytes."""

_SUFFIX = re.compile(r"(\.(jsonl\.out|jsonl?|ndjson|traj|eval|csv|tsv|xlsx|parquet))+(\.gz)?$", re.IGNORECASE)


class Source(NamedTuple):
    name: str
    """A path, a URL, or `-`."""
    stem: str
    in_folder: bool = False
    """Found and not named, so it may well hold something other than traces."""


def find_sources(names: Sequence[StrPath], any_suffix: bool = False) -> list[Source]:
    """Each file once, in a stable order, under a stem of its own."""
    found: dict[str, Source] = {}
    for name in names:
        for source in _expand(os.fspath(name)):
            if any_suffix or not source.in_folder or _SUFFIX.search(source.name):
                found.setdefault(os.path.realpath(source.name), source)
    uses = Counter(source.stem for source in found.values())
    return [source._replace(stem=source.name) if uses[source.stem] > 1 else source for source in found.values()]


def _expand(name: str) -> Iterator[Source]:
    if name == "-":
        yield Source(name, "stdin")
    elif "://" in name:
        yield from _expand_url(name)
    elif Path(name).is_dir():
        yield from (Source(str(path), _stem(path.relative_to(name)), True) for path in _walk(Path(name)))
    elif Path(name).exists():
        yield Source(name, _stem(PurePath(PurePath(name).name)))
    # Neither a Windows shell nor a Python caller expands patterns.
    elif matches := sorted(glob(name, recursive=True)):  # noqa: PTH207
        yield from (source for match in matches if Path(match).exists() for source in _expand(match))
    else:
        raise InputError(f"{name}: no such file or folder. Check the path.")


def _walk(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if is_run_folder(Path(folder)):
            # A run folder holds copies of traces. They are wanted only when it is the folder named.
            folders.clear()
            files = [TRACES] if Path(folder) == top and TRACES in files else []
        if "api_conversation_history.json" in files and "ui_messages.json" in files:
            files.remove("ui_messages.json")  # Cline keeps each task twice, and this copy has less
        yield from (Path(folder, name) for name in sorted(files) if name[0] not in ".~")


def _expand_url(url: str) -> Iterator[Source]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise InputError(f"{url}: {error}. Install the fsspec driver for it, or download the file.") from error
    if not url.startswith("http") and has_magic(path) and not system.exists(path):
        if not (matches := sorted(system.glob(path))):
            raise InputError(f"{url}: no file matches. Check the pattern.")
        yield from (source for match in matches for source in _expand_url(system.unstrip_protocol(match)))
        return
    if url.startswith("http") or not system.isdir(path):
        yield Source(url, _stem(PurePath(PurePath(path.partition("?")[0]).name)))
        return
    for file in sorted(system.find(path)):
        yield Source(system.unstrip_protocol(file), _stem(PurePath(file).relative_to(path)), True)


def _stem(path: PurePath) -> str:
    return _SUFFIX.sub("", path.as_posix())


@contextmanager
def open_source(name: str) -> Iterator["io.BufferedReader[Any]"]:
    """The bytes of a source, unpacked if they are gzip."""
    with ExitStack() as stack:
        if name == "-":
            raw: Any = sys.stdin.buffer
        elif "://" in name:
            import fsspec

            raw = stack.enter_context(fsspec.open(name))
        else:
            raw = stack.enter_context(Path(name).open("rb", buffering=0))
        file: io.BufferedReader[Any] = io.BufferedReader(raw, 1 << 20)
        stack.callback(file.detach)
        yield io.BufferedReader(_Gunzip(file), 1 << 20) if file.peek(2).startswith(b"\x1f\x8b") else file


class _Gunzip(io.RawIOBase):
    """gzip that stops at a decompression bomb."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        self._allowance = FREE_EXPANSION
        self._file = gzip.GzipFile(fileobj=SimpleNamespace(read=self._read_packed), mode="rb")

    def _read_packed(self, size: int) -> bytes:
        data = self._packed.read(size)
        self._allowance += MAX_EXPANSION * len(data)
        return data

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto1(buffer)
        self._allowance -= size
        if self._allowance < 0:
            raise InputError(f"unpacks to over {MAX_EXPANSION} times its size. If you trust it, unpack it first.")
        return size
