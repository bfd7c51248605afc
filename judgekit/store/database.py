"""run.sqlite: all that changes in a run. Labels are rows that are only added, and the rest are JSON records by name.

Every transaction is short, so the viewer can save an answer while a long `grade` is under way. The journal is the
default kind, since a write-ahead log cannot be read from a read-only folder or a network drive.
"""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from judgekit.errors import InputError
from judgekit.model.label import Label
from judgekit.model.run_files import STORE
from judgekit.utils.files import FORMAT_VERSION, require_known_version

_WAIT_SECONDS = 60
_TABLES = (
    "CREATE TABLE records (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE labels (number INTEGER PRIMARY KEY, json TEXT NOT NULL)",
)
REBUILD = "Restore it, or delete it: it is then rebuilt from the run's other files."
_decode_label = msgspec.json.Decoder(Label).decode


class Reading(NamedTuple):
    """A read transaction. No writer commits while it lasts."""

    connection: sqlite3.Connection

    def record(self, name: str) -> str | None:
        found = self.connection.execute("SELECT json FROM records WHERE name = ?", [name]).fetchone()
        return found[0] if found else None

    def records(self) -> dict[str, str]:
        return dict(self.connection.execute("SELECT name, json FROM records"))

    def labels(self) -> list[Label]:
        """In the order of arrival."""
        return [_decode_label(text) for (text,) in self.connection.execute("SELECT json FROM labels ORDER BY number")]

    def label_count(self) -> int:
        count: int = self.connection.execute("SELECT count(*) FROM labels").fetchone()[0]
        return count


@contextmanager
def reading(folder: Path) -> Iterator[Reading | None]:
    """None if nothing has been committed here."""
    if not (folder / STORE).is_file():
        yield None
        return
    with _connected(folder) as connection:
        connection.execute("BEGIN")
        yield Reading(connection) if _version(folder, connection) else None


def write(
    folder: Path,
    records: Mapping[str, object],
    labels: Sequence[Label] = (),
    rewrite: Callable[[Label], Label] | None = None,
) -> None:
    """Set `records`, apply `rewrite` to every stored label and add `labels`: all of that, or none of it."""
    with _connected(folder) as connection:
        # What stricter privacy removes must not linger in free pages.
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("BEGIN IMMEDIATE")
        if not _version(folder, connection):
            for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                connection.execute(statement)
        if rewrite:
            stored = connection.execute("SELECT number, json FROM labels").fetchall()
            rewritten = [(_json(rewrite(_decode_label(text))), number) for number, text in stored]
            connection.executemany("UPDATE labels SET json = ? WHERE number = ?", rewritten)
        connection.executemany("INSERT INTO labels (json) VALUES (?)", [(_json(label),) for label in labels])
        encoded = [(name, _json(record)) for name, record in records.items()]
        connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", encoded)
        connection.execute("COMMIT")


@contextmanager
def _connected(folder: Path) -> Iterator[sqlite3.Connection]:
    """Closing it rolls back whatever was not committed."""
    path = folder / STORE
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
        raise OSError(code, str(error), str(path)) from error
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: cannot be read ({error}). {REBUILD}") from error


def _version(folder: Path, connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    require_known_version(folder / STORE, version)
    return version


def _json(record: object) -> str:
    return msgspec.json.encode(record).decode()
