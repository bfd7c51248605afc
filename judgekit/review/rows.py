"""Queued items as rows that a person can answer in a spreadsheet with nothing else open."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import groupby, islice
from operator import itemgetter

from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.items import item_key
from judgekit.model.parts import ending_of, hide_parts, question_sort_key, tools_of
from judgekit.model.trace import ASKED, Trace
from judgekit.model.transcript import TranscriptEntry, entries
from judgekit.model.verdict import OPEN, Citation, Verdict, answer_meaning
from judgekit.review.doubts import doubt_of
from judgekit.runs.keys import rows_of
from judgekit.runs.state import Snapshot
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
    "annotator": 11,
    "part": 16,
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


def build_rows(run: Snapshot, items: Mapping[tuple[str, str], str], show_judge: bool = False) -> list[Row]:
    """A row for each (trace id, criterion) in order, or for each item of its list. The values are their `part`."""
    ids = {trace_id for trace_id, _ in items}
    if not ids:
        return []
    grades = {grade.id: grade for grade in run.grades(ids)}
    traces = {trace.run_id: trace for trace in run.traces(ids)}
    shown = cache(lambda trace_id, parts: _trace_cells(hide_parts(traces[trace_id], parts)))
    background = _fit(run.manifest.context or "")
    rows = []
    for trace_id, criterion, part in _in_reading_order(items, run.scoring):
        grade = grades.get(trace_id)
        if grade is None or criterion not in grade.verdicts:
            continue
        about, verdict = run.scoring.criteria[criterion], grade.verdicts[criterion]
        cells = shown(trace_id, about.hide) if trace_id in traces else {"transcript": NO_CONTENT}
        asked = traces[trace_id].metadata.get(ASKED, {}) if trace_id in traces else {}
        for number, key in rows_of(grade, criterion, run.scoring).items():
            row = {"row": key, "trace_id": trace_id, "criterion": criterion, "part": part, "background": background}
            if number:
                row["item"] = str(number)
            row |= {"question": _fit(about.for_people(asked.get(item_key(criterion, number)))), **cells}
            if show_judge:
                fitted = run.calibration and run.calibration.criteria.get(criterion)
                doubt = doubt_of(verdict, about, bool(fitted and fitted.certified))
                said = (verdict.items[number - 1] if number else verdict).original
                row |= {"judge": _fit(_judgement(said, about)), "why": doubt.why if doubt else "sample"}
            rows.append(row)
    return rows


def _in_reading_order(items: Mapping[tuple[str, str], str], scoring: Scoring) -> Iterator[tuple[str, str, str]]:
    """Each trace id, criterion and part. Within a trace, questions that hide something come before it is shown."""
    hidden = {name: about.hide for name, about in scoring.criteria.items()}
    queued = [(trace_id, part, criterion) for (trace_id, criterion), part in items.items()]
    for (trace_id, part), own in groupby(queued, itemgetter(0, 1)):
        criteria = [criterion for _, _, criterion in own]
        for criterion in sorted(criteria, key=lambda name: question_sort_key(hidden.get(name, ()))):
            yield trace_id, criterion, part


def _judgement(verdict: Verdict, about: CriterionInfo) -> str:
    cited = (Citation(verdict.step, verdict.quote), *verdict.also)
    evidence = "".join(f'\nStep {one.step}: "{one.quote}"' for one in cited if one.quote)
    answer = verdict.status if verdict.status in OPEN else answer_meaning(verdict.status, about.passing)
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
