"""The names of a run's files, and how to tell its folder from any other."""

import os
from collections.abc import Iterable
from pathlib import Path

from judgekit.errors import InputError
from judgekit.utils.files import StrPath

RUN_MARKER = ".judgekit"
STORE, TRACES = "run.sqlite", "traces.jsonl"
SEGMENTS = "segments-"
"""How the name starts of the file that holds the grades as they were given."""
MANIFEST, GRADES, LABELS, QUEUE = "run.json", "grades.jsonl", "labels.json", "queue.json"
CALIBRATION, BORROWED, MODES = "calibration.json", "borrowed-calibration.json", "modes.json"
DERIVED = (MANIFEST, GRADES, LABELS, QUEUE, CALIBRATION, BORROWED, MODES)
"""Written out from the store whenever a command has changed it, for people and other programs to read."""
REVIEW, REPORT, CACHE = "review.csv", "report.html", "cache.sqlite"
GATE = "gate.md"
ORIGINALS, TRIALS, PREVIOUS = "originals", "trials", "previous-run"
RUN_FILES = (STORE, TRACES, *DERIVED, REVIEW, REPORT, CACHE)


def require_apart(target: StrPath, inputs: Iterable[object], run: Path | None = None) -> None:
    """Refuse to write over any of `inputs` that is a path, or over a file that a run keeps its state in.

    `run` is one that is about to be made.
    """
    folder = Path(target).parent
    if Path(target).name in RUN_FILES and (is_run_folder(folder) or (run and run.resolve() == folder.resolve())):
        raise InputError(f"{target}: this file belongs to the run. Choose another name.")
    if not Path(target).exists():
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and Path(source).exists() and Path(target).samefile(source):
            raise InputError(f"{target}: writing here would overwrite an input. Choose another name.")


def is_kept_by_run(relative: Path) -> bool:
    """Whether a file is part of a run's own workings, as against something for or from people."""
    first = relative.parts[0]
    return first.startswith((".", CACHE, STORE, SEGMENTS)) or first in (
        TRACES,
        *DERIVED,
        REPORT,
        GATE,
        TRIALS,
        PREVIOUS,
    )


def is_run_folder(folder: Path) -> bool:
    """Whether judgekit made this folder, even if it never finished. Uploads and archives often drop hidden files."""
    manifest = folder / MANIFEST
    if (folder / RUN_MARKER).exists() or (manifest.is_file() and b'"rubric_fingerprint"' in manifest.read_bytes()):
        return True
    # Format version 1 had no marker.
    return (folder / ".lock").exists() and any((folder / name).exists() for name in (CACHE, TRIALS))
