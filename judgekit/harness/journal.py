"""A run's trials/ folder: what has been played, so that an interrupted run resumes and --regrade plays nothing."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.files import FORMAT_VERSION, load_json, save_json

_SUFFIX = ".trial.json"


class BeforeMasking(Struct):
    """What checks found in a trial while it still held its secrets. On the masked copy they could find otherwise."""

    trace_digest: str
    """Of the masked trial with its task. Once a reference has changed, say, none of this holds."""
    content_hash: str
    verdicts: dict[str, Verdict | None]
    """By a digest of each criterion. None where the judge is to be asked."""


class StoredTrial(Struct):
    format_version: int
    trace: Trace
    before_masking: BeforeMasking | None = None


class Progress(Struct):
    format_version: int
    finished: bool
    """Whether every trial was played and graded."""
    source_digest: str
    """Of the file that was named as the agent or the harness."""


class Journal:
    """A file a trial, so that a kill can damage none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._progress = folder / "progress.json"

    def load(self, key: str) -> StoredTrial | None:
        try:
            return load_json(self._folder / f"{key}{_SUFFIX}", StoredTrial, "")
        except (FileNotFoundError, InputError):
            return None

    def save(self, key: str, trace: Trace, before_masking: BeforeMasking | None) -> None:
        save_json(self._folder / f"{key}{_SUFFIX}", StoredTrial(FORMAT_VERSION, trace, before_masking))

    def keep_only(self, keys: Collection[str]) -> None:
        for file in self._folder.glob(f"*{_SUFFIX}"):
            if file.name.removesuffix(_SUFFIX) not in keys:
                file.unlink()

    def load_progress(self) -> Progress | None:
        """None in a new run, and in one from a release that did not record it."""
        try:
            return load_json(self._progress, Progress, "Delete its folder to play every trial again.")
        except FileNotFoundError:
            return None

    def save_progress(self, finished: bool, source_digest: str) -> None:
        save_json(self._progress, Progress(FORMAT_VERSION, finished, source_digest))
