"""Handing the review queue to people."""

from pathlib import Path

from msgspec import Struct

from judgekit.plumbing.files import StrPath
from judgekit.review import queue
from judgekit.review.binding import applying
from judgekit.review.rows import build_rows
from judgekit.review.sheet import ARCHIVE, REVIEW_FILE, write_sheet
from judgekit.review.store import LabelStore
from judgekit.runs.run import Run


class Export(Struct):
    """The `--json` of `review export`."""

    path: str
    rows: int
    """Those that await an answer."""
    remaining: int
    """Items worth a person's look that the budget left out."""


def export_review(
    run: StrPath | Run,
    out: StrPath | None = None,
    *,
    budget: int | None = 200,
    audit: float = queue.AUDIT_SHARE,
    show_judge: bool = False,
) -> Export:
    """Write up to `budget` rows (None for all) as CSV, or as a workbook if `out` ends in .xlsx.

    `audit` is the share of confident verdicts to include. Answers that are already in `out` stay in it.
    """
    run = Run.load(run)
    with run.locked():
        labels = applying(run, LabelStore.load(run.path).current().values())
        drawn = queue.draw(run, labels, budget, audit)
        return write_queue(run, drawn, Path(out or run.path / REVIEW_FILE), show_judge)


def write_queue(run: Run, drawn: queue.Queue, path: Path, show_judge: bool = False) -> Export:
    rows = build_rows(run, {(row.id, row.criterion): row.why for row in drawn.rows}, show_judge)
    return Export(str(path), write_sheet(path, rows, run.path / ARCHIVE), drawn.remaining)
