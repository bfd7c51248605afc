"""Replies already paid for, in SQLite. Several processes may share one file."""

import sqlite3
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
from filelock import FileLock

from judgekit.errors import InputError
from judgekit.judges.replies import ParsedReply

_VERSION = 1
_TABLES = f"""
CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reading BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS batched (key BLOB PRIMARY KEY, judge TEXT NOT NULL, batch TEXT NOT NULL, reply BLOB);
PRAGMA user_version = {_VERSION};
"""
_decode = msgspec.json.Decoder(ParsedReply).decode


class Cache:
    def __init__(self, path: Path | None, shared: bool = True) -> None:
        """With no path, replies are kept in memory only. A file that is not shared is locked once, not per reply."""
        self._path = path
        self.used: set[bytes] | None = None
        """Set this, to collect the keys that are asked for."""
        if path is None:
            self._db = _connect(":memory:", shared)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            try:
                self._db = _connect(path, shared)
            except sqlite3.DatabaseError as error:
                raise self._unusable(error) from error

    def get(self, key: bytes) -> ParsedReply | None:
        row = self._run("SELECT reading FROM replies WHERE key = ?", key).fetchone()
        try:
            return row and _decode(row[0])
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError):
            self.forget(key)
            return None

    def put(self, key: bytes, reading: ParsedReply) -> ParsedReply:
        """Store a reply and return the one that stands: the first, so that every rerun sees the same."""
        added = self._run("INSERT OR IGNORE INTO replies VALUES (?, ?)", key, msgspec.json.encode(reading)).rowcount
        return reading if added else self.get(key) or reading

    def forget(self, key: bytes) -> None:
        self._run("DELETE FROM replies WHERE key = ?", key)

    def add_batch(self, judge: str, batch: str, keys: Iterable[bytes]) -> None:
        with self._db:
            self._run("BEGIN IMMEDIATE")
            for key in keys:
                self._run("INSERT OR REPLACE INTO batched VALUES (?, ?, ?, NULL)", key, judge, batch)

    def open_batches(self, judge: str) -> list[str]:
        rows = self._run("SELECT DISTINCT batch FROM batched WHERE judge = ? AND reply IS NULL", judge)
        return [batch for (batch,) in rows]

    def end_batch(self, batch: str, replies: Iterable[tuple[bytes, bytes]], rest: bytes | None) -> None:
        """Keep what came back. The other requests get the reply `rest`, or else become ordinary misses again."""
        with self._db:
            self._run("BEGIN IMMEDIATE")
            for key, reply in replies:
                self._run("UPDATE batched SET reply = ? WHERE key = ?", reply, key)
            self._run("UPDATE batched SET reply = ? WHERE batch = ? AND reply IS NULL", rest, batch)
            self._run("DELETE FROM batched WHERE batch = ? AND reply IS NULL", batch)

    def batched(self, key: bytes) -> tuple[bytes | None] | None:
        """None if the request is in no batch; else its reply, which is None until the batch ends."""
        row: tuple[bytes | None] | None = self._run("SELECT reply FROM batched WHERE key = ?", key).fetchone()
        return row

    def unbatch(self, key: bytes) -> None:
        self._run("DELETE FROM batched WHERE key = ?", key)

    def has_batches(self) -> bool:
        return self._run("SELECT 1 FROM batched LIMIT 1").fetchone() is not None

    def remove_words(self, spared: Collection[bytes]) -> None:
        """Leave no quote or reason in the file but those of the `spared` replies. Paid answers stay."""
        with self._db:
            self._run("BEGIN IMMEDIATE")
            for (key,) in self._run("SELECT key FROM replies UNION SELECT key FROM batched").fetchall():
                if key not in spared:
                    reading = self.get(key)
                    self.unbatch(key)
                    self.forget(key)
                    # What `tune` stores as an answer is prose.
                    if reading and reading.answer.isalpha():
                        self.put(key, reading.wordless())
            self._run("COMMIT")
        self._run("VACUUM")
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._db.close()

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from error

    def _unusable(self, error: sqlite3.DatabaseError) -> InputError:
        remedy = "Check the disk's space and permissions, then run the command again."
        if not isinstance(error, sqlite3.OperationalError):
            remedy = "It is damaged, or no cache of judgekit's. Restore it, or move it away to ask the judge afresh."
        return InputError(f"{self._path}: {error}. {remedy}")


def _connect(path: Path | str, shared: bool) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=60, isolation_level=None)
    try:
        db.execute(f"PRAGMA locking_mode = {'NORMAL' if shared else 'EXCLUSIVE'}")
        if db.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
            raise InputError(f"{path}: this cache is from a newer judgekit. Upgrade to use it.")
        if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it fails SQLite's check")
        if db.execute("SELECT 1 FROM sqlite_master WHERE tbl_name NOT IN ('replies', 'batched')").fetchone():
            raise sqlite3.DatabaseError("it holds other tables")
        # Each reply is committed alone. In this mode a commit survives a killed process without waiting for the disk.
        db.executescript("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        db.executescript(f"PRAGMA wal_autocheckpoint = 2000; {_TABLES}")
    except BaseException:
        db.close()
        raise
    return db
