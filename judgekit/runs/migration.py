"""What format version 1 did not store, worked out from what it did."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from judgekit.errors import InputError
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Grade
from judgekit.redaction.scanner import PERSONAL_KINDS
from judgekit.redaction.settings import UNKNOWN_PATTERN, Privacy
from judgekit.runs.manifest import RunSettings
from judgekit.runs.queue import Asked
from judgekit.utils.tables import read_rows

_COLUMNS = ("row", "trace_id", "criterion", "question")


def settings_of(grades: Iterable[Grade], calibration: Calibration | None, has_traces: bool) -> RunSettings:
    masked = {kind for grade in grades for kind in grade.redacted}
    withheld = (UNKNOWN_PATTERN,) if "custom" in masked else ()
    settings = RunSettings(privacy=Privacy(not has_traces, bool(masked & PERSONAL_KINDS), withheld=withheld))
    if not calibration:
        return settings
    return settings.changed(max_error=calibration.max_error, max_missed=calibration.max_missed)


def queue_of(sheet: Path) -> list[Asked]:
    """The review file was the only record of the queue."""
    with suppress(InputError, FileNotFoundError):
        rows = read_rows(sheet, ["label"], required=_COLUMNS)
        return [Asked(r["row"], r["trace_id"], r["criterion"], r["question"], bool(r.get("label"))) for _, r in rows]
    return []
