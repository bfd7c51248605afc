"""Handing the review queue to people."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from judgekit.plumbing.files import StrPath
from judgekit.records.run_files import ORIGINALS, REVIEW, require_apart
from judgekit.review import queue
from judgekit.review.binding import applying
from judgekit.review.rows import Row, build_rows
from judgekit.review.sheet import read_sheet, write_sheet
from judgekit.runs.queue import Asked
from judgekit.runs.run import Run
from judgekit.runs.state import Draft

_LONGEST_QUESTION = 4000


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
    budget: int | Literal["kept"] | None = "kept",
    audit: float | None = None,
    show_judge: bool = False,
) -> Export:
    """Draw the run's queue afresh, and write it as CSV, or as a workbook if `out` ends in .xlsx.

    `budget` is the most rows (None for all), and `audit` the share of confident verdicts to include. The run keeps
    both: at first they are 200 and 0.05. Answers that are already in `out` stay in it.
    """
    run = Run.load(run)
    path = Path(out or run.path / REVIEW)
    if path.resolve() != (run.path / REVIEW).resolve():
        require_apart(path, run.manifest.sources)
    with run.drafting() as draft:
        settings = draft.settings if budget == "kept" else structs.replace(draft.settings, budget=budget)
        draft.settings = settings.changed(audit=audit)
        # Before anything changes, refuse a file that is someone else's.
        read_sheet(path)
        drawn = queue.draw(draft, applying(draft, draft.labels.current().values()))
        rows = start_queue(draft, drawn, show_judge)
        draft.publish()
        return Export(str(path), write_sheet(path, rows, run.path / ORIGINALS), drawn.remaining)


def start_queue(draft: Draft, drawn: queue.Queue, show_judge: bool = False) -> list[Row]:
    rows = build_rows(draft, {(row.id, row.criterion): row.why for row in drawn.rows}, show_judge)
    draft.queue.rows = [Asked(r["row"], r["trace_id"], r["criterion"], r["question"][:_LONGEST_QUESTION]) for r in rows]
    return rows
