"""Handing the review queue to people."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from judgekit.errors import InputError
from judgekit.model.label import Label
from judgekit.model.run_files import ORIGINALS, REVIEW, TRACES, require_apart
from judgekit.reports.document import is_page
from judgekit.reports.page import LABELLING_TITLE, labelling_page
from judgekit.review.publishing import import_labels
from judgekit.review.queue import AFTER_THE_SAMPLE, Drawing, answered, rows_in_progress
from judgekit.review.rows import Row
from judgekit.review.sampling import Lottery
from judgekit.review.sheet import read_sheet, write_sheet
from judgekit.runs.answers import saved_answers
from judgekit.runs.keys import applying
from judgekit.runs.manifest import SAMPLE
from judgekit.runs.run import Run
from judgekit.runs.state import Draft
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
    if saved_answers(run.path):
        import_labels(run)
    with run.drafting() as draft:
        settings = draft.settings if budget == "kept" else structs.replace(draft.settings, budget=budget)
        draft.settings = settings.changed(audit=audit)
        # Before anything changes, refuse a file that is someone else's.
        _refuse_to_replace(path, show_judge)
        labels = applying(draft, draft.labels.current().values())
        rows, remaining = rows_in_progress(draft, labels, show_judge), 0
        if rows is None or (budget, more, audit) != ("kept", None, None):
            rows, remaining = _draw_afresh(draft, labels, isinstance(budget, int), more or 0, show_judge)
        page = labelling_page(draft) if is_page(path) else None
        if rows and TRACES not in draft.files:
            logging.getLogger("judgekit").warning(
                "This run stores no transcripts, so reviewers must look each trace up by its id. "
                "To give them the text, grade without --no-content."
            )
        draft.publish()
        if page:
            with replacing(path) as file:
                file.write(page)
        parts = {row["trace_id"]: row["part"] for row in rows}
        sample = sum(part not in ("", AFTER_THE_SAMPLE) for part in parts.values())
        waiting = len(rows) if page else write_sheet(path, rows, run.path / ORIGINALS)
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


def _draw_afresh(
    draft: Draft, labels: Sequence[Label], fill: bool, more: int, show_judge: bool
) -> tuple[list[Row], int]:
    """A new queue's rows, and how many traces its budget left out. With `fill`, the sample takes up any spare room."""
    lottery, drawing = Lottery(draft, answered(draft, labels)), Drawing(draft, labels)
    for grade in draft.grades():
        drawing.add(grade)
    budget = draft.settings.budget
    if budget and more > budget and not fill:
        budget = more
        draft.settings = draft.settings.changed(budget=budget)

    def sample_of(size: int) -> None:
        draft.settings = draft.settings.changed(sample=size)
        lottery.draw()

    sample_of(max(SAMPLE if fill else draft.settings.sample, lottery.size_for(more)))
    queue = drawing.choose(budget)
    room = budget - len(queue.traces) if fill and budget else 0
    if room:
        sample_of(max(draft.settings.sample, lottery.size_for(room, besides=queue.traces)))
        queue = drawing.choose(budget)
    return drawing.start(queue, show_judge), queue.remaining
