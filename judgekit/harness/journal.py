"""Finished live trials, kept so that running the same command again does not pay for them again."""

import hashlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.redaction.redaction import Redactor
from judgekit.utils.files import FORMAT_VERSION, fingerprint, load_json, save_json
from judgekit.utils.watching import CREDENTIAL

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
            self._digests[name] = self._digest_of(name)
        return {name: self._digests[name] for name in files}

    def _digest_of(self, name: str) -> str | None:
        """Of a folder's listing, a file or a `$VARIABLE`. None if there is no such thing."""
        path = Path(name)
        if path.is_dir():
            return fingerprint(sorted(entry.name for entry in path.iterdir() if entry.is_file()))
        # What was edited since the run began may not be what ran.
        if path.is_file() and path.stat().st_mtime <= self._began:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        if name.startswith("$") and name[1:] in os.environ:
            return "set" if CREDENTIAL.search(name) else fingerprint(os.environ[name[1:]])
        return None
