"""Finished live trials, kept so that running the same command again does not pay for them again."""

import hashlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.plumbing.files import FORMAT_VERSION, fingerprint, load_json, save_json
from judgekit.plumbing.usercode import CREDENTIAL
from judgekit.privacy.redaction import Redactor
from judgekit.records.trace import Trace

_OUTAGE = re.compile(
    r"Connect\w*Error|Rate.?Limit|overloaded|Unavailable|\w+Timeout|\b(401|429|50[0234]|529)\b(?!\))", re.I
)


class _Entry(Struct):
    format_version: int
    files: dict[str, str | None]
    """A digest of each file that the code was made of, and as `$NAME` of each variable that they name."""
    trace: Trace


def _met_an_outage(trace: Trace) -> bool:
    """Any other failure stands: trying only the failed trials again would flatter the agent."""
    stop, error = trace.outcome.stop_reason, trace.outcome.error or ""
    return stop == "model_unavailable" or (stop == "crashed" and bool(_OUTAGE.search(error)))


class Journal:
    """A file a trial, so that a kill can damage none."""

    def __init__(self, folder: Path, redactor: Redactor | None) -> None:
        """With no `redactor`, content may not be stored at all."""
        self._redactor = redactor
        self.folder = folder
        self._began = time.time()
        self._digests: dict[str, str | None] = {}

    def clear(self) -> None:
        for entry in self.folder.glob("*.trial.json"):
            entry.unlink()

    def recall(self, key: str) -> Trace | None:
        try:
            entry = load_json(self.folder / f"{key}.trial.json", _Entry, "")
        except (FileNotFoundError, InputError):
            return None
        return entry.trace if entry.files == self._digest(entry.files) else None

    def keep(self, key: str, trace: Trace, files: Iterable[str]) -> None:
        # A secret may not be stored, and a masked copy would be graded differently. Such a trial is run again.
        storable = self._redactor and self._redactor.redact(trace) is trace
        if storable and not _met_an_outage(trace):
            save_json(self.folder / f"{key}.trial.json", _Entry(FORMAT_VERSION, self._digest(files), trace))

    def _digest(self, files: Iterable[str]) -> dict[str, str | None]:
        for name in set(files).difference(self._digests):
            path, self._digests[name] = Path(name), None
            if name.startswith("$") and (value := os.environ.get(name[1:])) is not None:
                self._digests[name] = "set" if CREDENTIAL.search(name) else fingerprint(value)
            if path.is_dir():
                self._digests[name] = fingerprint(sorted(entry.name for entry in path.iterdir() if entry.is_file()))
            # What was edited since the run began may not be what ran.
            if path.is_file() and path.stat().st_mtime <= self._began:
                with path.open("rb") as file:
                    self._digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return {name: self._digests[name] for name in files}
