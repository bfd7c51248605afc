"""Queued items as rows that a person can answer in a spreadsheet with nothing else open."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from judgekit.model.grade import CriterionInfo, Grade
from judgekit.model.items import item_key
from judgekit.model.rows import item_of, row_cell, row_key
from judgekit.model.trace import ASKED, Trace
from judgekit.model.transcript import (
    TracePart,
    TranscriptEntry,
    ending_of,
    entries,
    hide_parts,
    tools_of,
)
from judgekit.model.verdict import OPEN, Citation, Verdict, answer_meaning
from judgekit.review.queue import doubt_of
from judgekit.runs.results import Results
from judgekit.store.manifest import QueueRow
from judgekit.utils.text import as_text, cut_middle

Row = dict[str, str]

TRANSCRIPT = ("transcript", "transcript_2", "transcript_3", "transcript_4")
WIDTHS = {
    "row": 8,
    "trace_id": 14,
    "criterion": 16,
    "item": 5,
    "question": 40,
    "label": 9,
    "note": 20,
    "kind": 16,
    "annotator": 11,
    "part": 16,
    "kinds": 20,
    "judge": 40,
    "why": 16,
    "task": 40,
    "answer": 50,
    "reference": 30,
    "context": 40,
    "tools": 40,
    "ending": 16,
    "background": 40,
} | dict.fromkeys(TRANSCRIPT, 110)
"""Every column that judgekit writes, in order, with its width in a workbook."""
CONTENT = ("question", "judge", "task", "answer", "reference", "context", "tools", "ending", "background", *TRANSCRIPT)
"""The columns that can quote a trace or the rubric."""
NO_CONTENT = "(This run stores no content. Look the trace up by its id.)"

# Just under Excel's limits for a cell: 32,767 UTF-16 units and 253 line feeds.
_CELL_SIZE, _CELL_LINES = 32_000, 250
_STEPS_AT_EACH_END = 150


def build_rows(run: Results, queued: Sequence[QueueRow], show_judge: bool = False) -> list[Row]:
    """In order, less those that the run no longer has."""
    places, background = run.tally.rows_of(one.trace_id for one in queued), _fit(run.manifest.context or "")
    sample, sample_id = set(run.stored.queue.order), run.stored.queue.sample_id

    # A trace's rows stand together.
    @lru_cache(maxsize=4)
    def read(place: int, hidden: tuple[TracePart, ...]) -> tuple[Grade, Row, dict[str, str]]:
        grade, trace = run.grade(place), run.stored.files.trace(place)
        if trace is None:
            return grade, {"transcript": NO_CONTENT}, {}
        return grade, _trace_cells(hide_parts(trace, hidden)), trace.metadata.get(ASKED, {})

    rows = []
    for one in queued:
        name, item, about = one.criterion, item_of(one.row), run.scoring.criteria.get(one.criterion)
        if about is None or one.trace_id not in places:
            continue
        grade, cells, asked = read(places[one.trace_id], about.hide)
        if name not in grade.verdicts or row_key(grade, name, run.scoring, item) != one.row:
            continue
        row = {
            "row": row_cell(one.row, sample_id if one.trace_id in sample else ""),
            "trace_id": one.trace_id,
            "criterion": name,
            "item": str(item or ""),
            "question": _fit(about.for_people(asked.get(item_key(name, item)))),
            "part": one.part,
            "background": background,
        }
        if kinds := run.scoring.kinds_of(name):
            row["kinds"] = ", ".join(kinds)
        if show_judge:
            verdict = grade.verdicts[name]
            doubt, said = doubt_of(run, name, verdict), (verdict.items[item - 1] if item else verdict).original
            row |= {"judge": _fit(_judgement(said, about)), "why": doubt.why if doubt else "sample"}
        rows.append(row | cells)
    return rows


def _judgement(verdict: Verdict, about: CriterionInfo) -> str:
    cited = (Citation(verdict.step, verdict.quote), *verdict.also)
    evidence = "".join(f'\nStep {one.step}: "{one.quote}"' for one in cited if one.quote)
    answer = verdict.status if verdict.status in OPEN else answer_meaning(verdict.result, about.passing)
    return f"{answer}. {verdict.reason}{evidence}"


def _trace_cells(trace: Trace) -> Row:
    task = trace.task
    values = {"task": trace.request, "answer": trace.answer, "reference": task.reference, "context": task.context}
    values |= {"tools": tools_of(trace), "ending": ending_of(trace)}
    cells = {name: _fit(as_text(value)) for name, value in values.items() if value is not None}
    return cells | dict(zip(TRANSCRIPT, _transcript_cells(list(entries(trace))), strict=False))


def _transcript_cells(steps: list[TranscriptEntry]) -> list[str]:
    """The whole transcript if it fits; else long steps lose their middles, tool results first."""
    texts = (str(step) for step in steps)
    for size in (_CELL_SIZE, 8000, 2000, 500, 125, 30):
        cells = list(islice(_cells("\n".join(texts)), len(TRANSCRIPT) + 1))
        if len(cells) <= len(TRANSCRIPT):
            return cells
        texts = (_step_within(step, size) for step in steps)
    ends = steps[:_STEPS_AT_EACH_END] + steps[_STEPS_AT_EACH_END:][-_STEPS_AT_EACH_END:]
    kept = [_fit(str(step), 250) for step in ends]
    if len(kept) < len(steps):
        kept.insert(_STEPS_AT_EACH_END, f"[… {len(steps) - len(kept):,} steps cut …]")
    return list(_cells("\n".join(kept)))


def _step_within(step: TranscriptEntry, size: int) -> str:
    """What was said gets four times the room of a tool's result."""
    return str(step._replace(text=_fit(step.text, 4 * size), result=step.result and _fit(step.result, size)))


def _cells(text: str) -> Iterator[str]:
    """Text in cell-sized parts, divided between steps where that wastes little room."""
    while text:
        cell = "\n".join(_head(text, _CELL_SIZE).split("\n")[:_CELL_LINES])
        last_step = cell.rfind("\n[", len(cell) * 9 // 10)
        if cell != text and last_step > 0:
            cell = cell[:last_step]
        yield cell
        text = text[len(cell) :].removeprefix("\n")


def _fit(text: str, size: int = _CELL_SIZE) -> str:
    """Text within `size`, and within a like share of a cell's lines. A cut is marked."""
    if text.count("\n") > _CELL_LINES * size // _CELL_SIZE:
        text = text.replace("\n", "¶")
    if _head(text, size) == text:
        return text
    counts_double = max(text) > "\uffff"
    return cut_middle(text, size // 2 if counts_double else size)


def _head(text: str, size: int) -> str:
    """The first `size` characters as Excel counts them: an emoji is two."""
    return text[:size].encode("utf-16-le")[: 2 * size].decode("utf-16-le", "ignore")
