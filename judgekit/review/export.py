"""Handing the review queue to people."""

import logging
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from judgekit.errors import InputError
from judgekit.metrics.sampling import SAMPLE
from judgekit.model.run_files import REVIEW, require_apart
from judgekit.reports.document import is_page
from judgekit.reports.page import LABELLING_TITLE, labelling_page
from judgekit.review.publishing import adopt, commit, sample_size
from judgekit.review.queue import AFTER_THE_SAMPLE, Planner, is_in_progress, open_rows
from judgekit.review.rows import build_rows
from judgekit.review.sheet import read_sheet, write_sheet
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.snapshot import Draft
from judgekit.utils.files import StrPath, replacing


class Export(Struct):
    """The `--json` of `review export`."""

    path: str
    rows: int
    """Those that await an answer."""
    remaining: int
    """Traces worth a person's look that the budget left out."""
    traces: int
    sample: int
    """How many of the traces are in the random sample, which comes first."""


def export_review(
    run: StrPath | Run,
    out: StrPath | None = None,
    *,
    budget: int | Literal["kept"] | None = "kept",
    more: int | None = None,
    audit: float | None = None,
    show_judge: bool = False,
) -> Export:
    """Write the run's queue as CSV, or by the ending of `out` as a workbook or a page. Answers in `out` stay in it.

    `budget` is how many traces to ask for, or None for all that deserve a look. The sample comes first, and grows if
    the doubtful traces leave room. It also grows to hold `more` unanswered traces, or the share `audit` of the run.
    With none of the three, a queue that is part answered stays as it is.
    """
    run = Run.load(run)
    path = Path(out or run.path / REVIEW)
    if path.resolve() != (run.path / REVIEW).resolve():
        require_apart(path, run.manifest.sources)
    if more is not None and not (isinstance(more, int) and more > 0):
        raise InputError(f"--more is {more}. Give a whole number of traces above zero.")
    with run.drafting() as draft:
        settings = draft.settings if budget == "kept" else structs.replace(draft.settings, budget=budget)
        draft.settings = settings.changed(audit=audit)
        # Before anything changes, refuse a file that is someone else's.
        _refuse_to_replace(path, show_judge)
        results, remaining = Results(draft), 0
        if not is_in_progress(results) or (budget, more, audit) != ("kept", None, None):
            remaining = _draw_afresh(draft, Planner(results), isinstance(budget, int), more or 0)
        rows = build_rows(results, open_rows(results, draft.queue), show_judge)
        page = labelling_page(results) if is_page(path) else None
        if rows and not draft.files.has_traces:
            logging.getLogger("judgekit").warning(
                "This run stores no transcripts, so reviewers must look each trace up by its id. "
                "To give them the text, grade without --no-content."
            )
        commit(draft, results)
        if page:
            with replacing(path) as file:
                file.write(page)
        parts = {row["trace_id"]: row["part"] for row in rows}
        sample = sum(part not in ("", AFTER_THE_SAMPLE) for part in parts.values())
        waiting = len(rows) if page else write_sheet(path, rows, run.path)
        return Export(str(path), waiting, remaining, len(parts), sample)


def _refuse_to_replace(path: Path, show_judge: bool) -> None:
    if not is_page(path):
        read_sheet(path)
    elif show_judge:
        raise InputError(
            "A page for labelling is always blind. Leave out --show-judge, or export a .csv or .xlsx file."
        )
    elif path.exists() and f"<title>{LABELLING_TITLE}</title>".encode() not in path.read_bytes():
        raise InputError(
            f"{path} is not a page that `review export` wrote, so it was not replaced. Choose another name."
        )


def _draw_afresh(draft: Draft, planner: Planner, fill: bool, more: int) -> int:
    """Returns how many traces the budget left out. With `fill`, the sample takes up any spare room."""
    settings = draft.settings
    if settings.budget and more > settings.budget and not fill:
        settings = settings.changed(budget=more)
    settings = settings.changed(sample=max(SAMPLE if fill else settings.sample, planner.size_for(more)))
    new = planner.plan(sample_size(settings, planner), settings.budget)
    room = settings.budget - len({row.trace_id for row in new.queue.rows}) if fill and settings.budget else 0
    if room:
        settings = settings.changed(sample=max(settings.sample, planner.size_for(room, besides=new.queue)))
        new = planner.plan(sample_size(settings, planner), settings.budget)
    draft.settings = settings
    adopt(draft, new)
    return new.remaining
