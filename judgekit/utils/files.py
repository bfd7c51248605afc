"""Where bundled data lives, and how judgekit's own files are written and opened."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from judgekit.errors import InputError

T = TypeVar("T")
StrPath = str | os.PathLike[str]

FORMAT_VERSION = 3


def bundled(folder: str) -> Path:
    """The `rubrics`, `prompts` or `calibration` folder, in a wheel or in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled"
    return (installed if installed.exists() else package.parent) / folder


def fingerprint(*parts: object) -> str:
    """A short, stable digest of JSON-like values."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def stable_random(name: str) -> float:
    """A number in [0, 1) for a name. It is the same on every run, so a larger sample contains a smaller one."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb", buffering=1 << 20) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_json(path: Path, record: object) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


class _Versioned(msgspec.Struct):
    format_version: int


def load_json(path: Path, kind: type[T], remedy: str) -> T:
    """Open a JSON file that judgekit stored, refusing one from a newer release."""
    data = path.read_bytes()
    try:
        require_known_version(path, msgspec.json.decode(data, type=_Versioned).format_version)
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: cannot be read ({error}). {remedy}") from error


def require_readable(path: Path) -> None:
    """Refuse a JSON file from a newer release. One that is missing or damaged is not looked into."""
    with suppress(OSError, msgspec.DecodeError):
        require_known_version(path, msgspec.json.decode(path.read_bytes(), type=_Versioned).format_version)


def require_known_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is from a newer judgekit. Upgrade to open it.")


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")
