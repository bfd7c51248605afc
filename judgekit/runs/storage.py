"""How several files of a folder change at once.

A writer prepares them in `.draft/`. Renaming that to `.next/` is the moment of change, after which each is moved to its
place. Readers look in `.next/` first, and the next writer finishes a move that was cut short.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

DRAFT, _NEXT, _GONE = ".draft", ".next", ".gone"
_CHUNK_BYTES = 1 << 20


def open_together(folder: Path, key: str, others: Collection[str]) -> dict[str, BinaryIO]:
    """The files that exist, all of one state. Every change replaces `key`, which shows if one came in between."""
    while True:
        files = {name: file for name in (key, *others) if (file := _open(folder, name))}
        if not (again := _open(folder, key)):
            return files
        with again:
            if key in files and os.path.sameopenfile(files[key].fileno(), again.fileno()):
                return files
        for file in files.values():
            file.close()


def _open(folder: Path, name: str) -> BinaryIO | None:
    if not (folder / _NEXT / f"{name}{_GONE}").exists():
        for path in (folder / _NEXT / name, folder / name):
            with suppress(FileNotFoundError, NotADirectoryError):
                return path.open("rb")
    return None


def lines(file: BinaryIO) -> Iterator[bytes]:
    """From the start, however else the file is being read meanwhile."""
    position = 0
    while True:
        file.seek(position)
        chunk = file.readlines(_CHUNK_BYTES)
        if not chunk:
            return
        position = file.tell()
        yield from chunk


def staged(folder: Path, name: str) -> Path:
    """Where to write what will become `name`."""
    (folder / DRAFT).mkdir(exist_ok=True)
    (folder / DRAFT / f"{name}{_GONE}").unlink(missing_ok=True)
    return folder / DRAFT / name


def stage_removal(folder: Path, name: str) -> None:
    if (folder / name).exists():
        staged(folder, f"{name}{_GONE}").touch()


def commit(folder: Path) -> None:
    (folder / DRAFT).rename(folder / _NEXT)
    tidy(folder)


def tidy(folder: Path) -> None:
    """Finish a change that was committed, and drop one that was not. Only the writer may call this."""
    shutil.rmtree(folder / DRAFT, ignore_errors=True)
    if not (folder / _NEXT).exists():
        return
    for path in sorted((folder / _NEXT).iterdir()):
        target = folder / path.name.removesuffix(_GONE)
        if target.is_dir():
            shutil.rmtree(target)
        if path.name.endswith(_GONE):
            target.unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(target)
    (folder / _NEXT).rmdir()
