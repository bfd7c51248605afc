"""Answers that `judgekit view` has saved, a file each, until the run's next writer moves them into labels.json.

Saving takes no lock, so it waits for nobody and can go on beside a long `grade`.
"""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from judgekit.model.label import Label
from judgekit.model.run_files import ANSWERS
from judgekit.utils.files import FORMAT_VERSION, load_json, save_json


class _Saved(Struct):
    format_version: int
    label: Label


def save_answer(run: Path, label: Label) -> None:
    """It is on disk once this returns."""
    now = datetime.now(UTC)
    stamped = replace(label, origin="queue", file="view", time=now.isoformat(timespec="microseconds"))
    save_json(run / ANSWERS / f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}.answer", _Saved(FORMAT_VERSION, stamped))


def saved_answers(run: Path) -> dict[Path, Label]:
    """Oldest first."""
    found = {}
    for path in sorted((run / ANSWERS).glob("*.answer")):
        # A writer may be moving it into labels.json.
        with suppress(FileNotFoundError):
            found[path] = load_json(path, _Saved, "Move it away, and give that answer again.").label
    return found
