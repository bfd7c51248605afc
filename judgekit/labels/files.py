"""Reading people's answers from their files."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.labels.ratings import Scale, rating_of
from judgekit.model.label import GOLD, Label, parse_answer, parse_tags, reviewer_name, timestamp
from judgekit.model.rows import parse_row_cell
from judgekit.utils.files import StrPath
from judgekit.utils.objects import as_json, is_table, rows_of
from judgekit.utils.tables import read_rows

RANDOM = "random"
"""A label's `sample` between coming with --random-sample and being taken in."""
_TIME = "answered_at"
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.")
_IDS = ("trace_id", "run_id", "id")
_ANNOTATORS = ("annotator", "reviewer", "rater")
_NOTES = ("note", "notes", "comment", "comments")
_REMARKS = ("step", "kind", "tags", "settled_by")
_RATINGS = ("rating", "score")
_COLUMNS = (*_IDS, "criterion", "label", *_ANNOTATORS, *_NOTES, "row", "item", _TIME)
_TOO_LONG_FOR_A_LABEL = 20


class LabelTable(NamedTuple):
    """Rows of labels that are in no file."""

    csv: bytes


Labels = StrPath | Iterable[Any]
"""A label file or a DataFrame like one; or any number of files and labels, or of dicts like its rows."""


def sources_of(labels: Labels | None) -> list[StrPath | Label | LabelTable]:
    """The files and labels one by one, after a single table of all that came as rows."""
    if is_table(labels):
        given: list[Any] = list(rows_of(labels))
    elif isinstance(labels, str | os.PathLike):
        given = [labels]
    else:
        given = list(labels or ())
    rows = [msgspec.json.decode(as_json(row)) for row in given if isinstance(row, dict)]
    if not rows:
        return given
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row))
    writer.writeheader()
    # pandas turns whole numbers into floats wherever their column has a gap.
    writer.writerows(
        {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in row.items()} for row in rows
    )
    return [LabelTable(text.getvalue().encode()), *(source for source in given if not isinstance(source, dict))]


def gather_labels(
    labels: Labels | None,
    criteria: Collection[str] = (),
    *,
    random_sample: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
    on_error: Callable[[str], None] | None = None,
) -> list[Label]:
    """Labels as they were given, and those in any files."""
    sources = sources_of(labels)
    if random_sample and not sources:
        raise InputError("--random-sample describes the labels that come with it. Name their file.")
    read: list[Label] = []
    for source in sources:
        if isinstance(source, Label):
            read.append(source)
            continue
        try:
            read += read_labels(source, criteria, pass_mark=pass_mark, encoding=encoding, on_error=on_error)
        except InputError as error:
            # One bad file among several must not keep the others out.
            if on_error is None or len(sources) == 1:
                raise
            on_error(str(error))
    # A row of the queue says itself whether it is of the sample. The doubtful ones are anything but random.
    return [replace(label, sample=RANDOM) if random_sample and not label.row else label for label in read]


def read_labels(
    path: StrPath | LabelTable,
    criteria: Collection[str] = (),
    *,
    pass_mark: float | None = None,
    encoding: str | None = None,
    on_error: Callable[[str], None] | None = None,
) -> list[Label]:
    """Read a long file (`id,criterion,annotator,label`), a wide one (`id` and a column a criterion) or a review file.

    Empty cells are not labels. A wide file's criteria are the columns in `criteria`, and others that mostly hold
    labels. Ratings on a scale need a `pass_mark`, the lowest that passes. A cell that cannot be understood goes to
    `on_error`, or raises InputError.
    """

    def refuse(problem: str) -> None:
        if on_error is None:
            raise InputError(problem)
        on_error(problem)

    data, file = (path.csv, "") if isinstance(path, LabelTable) else (None, str(path))
    path = file or "labels"
    wanted = [*_RATINGS, *_REMARKS, *(name for name in criteria if name not in _COLUMNS), *_COLUMNS]
    rows = read_rows(path, wanted, data=data, encoding=None if data else encoding, on_error=on_error)
    cells = list(_answers(path, rows, criteria, rated=pass_mark is not None))
    scale = Scale(path, [(line, criterion, text) for line, _, criterion, text in cells], pass_mark, refuse)
    labels = []
    for line, row, criterion, text in cells:
        trace_id, (key, sample) = _cell(row, _IDS), parse_row_cell(row.get("row", ""))
        if scale.refuses(criterion, text):
            continue
        answer, rating = scale.read(text)
        if answer and (key or (trace_id and criterion)):
            annotator, time = _cell(row, _ANNOTATORS), time_of(_cell(row, [_TIME]))
            if time is None:
                remedy = "Write it as 2026-01-31 14:05, or leave it empty."
                problem = f"`{_TIME}` is {row[_TIME][:40]!r}, which is unclear as a time, or yet to come"
                refuse(f"{path}:{line}: {problem}. {remedy}")
                continue
            annotator = GOLD if annotator.lower() == GOLD else annotator
            label = Label(trace_id, criterion, answer, annotator, _cell(row, _NOTES), key, sample, time)
            label = _with_remarks(replace(label, file=file, line=line, rating=rating), row)
            item = _item_number(row.get("item", "").strip())
            labels.append(label if key else replace(label, item=item, settled_by=""))
        elif answer:
            refuse(f"{path}:{line}: this label names no {'criterion' if trace_id else 'trace id'}. Fill that in.")
        else:
            remedy = "Write yes, no, n/a or unsure."
            refuse(f"{path}:{line}: {text[:40]!r} is not a label ({trace_id}, {criterion}). {remedy}")
    return labels


def time_of(cell: str) -> str | None:
    """None for what is no clear time, or is one that no later answer could follow.

    Empty where the cell says no more than the file's own time does: nothing, today's date, or this very minute.
    """
    if not cell:
        return ""
    from dateutil.parser import parse

    year_first, dotted = cell[:4].isdecimal(), bool(_DOTTED_DATE.match(cell))
    try:
        # Whatever the cell leaves open, such as the year or which number is the month, shows as a difference.
        start = parse(cell, default=datetime(2000, 1, 1), dayfirst=dotted)
        end = parse(cell, default=datetime(2001, 2, 2, 23, 59, 59), dayfirst=not year_first)
        now, first, last = datetime.now(UTC), start.astimezone(UTC), end.astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    if start.date() != end.date() or first > now + timedelta(days=1):
        return None
    return "" if first <= now < last else timestamp(start)


def _item_number(cell: str) -> int:
    """0 for none, and -1 for what is no item's number. That is a fault only under a criterion that has items."""
    if not cell:
        return 0
    number = re.fullmatch(r"([1-9]\d{0,8})(?:\.0)?", cell)
    return int(number[1]) if number else -1


def _with_remarks(label: Label, row: dict[str, str]) -> Label:
    """What a reviewer may add to an answer. The kind of a failure is a tag like any other."""
    step, kind, tags, settled_by = (row.get(name, "").strip() for name in _REMARKS)
    place = int(step) if step.isdecimal() and len(step) < 10 else None
    return replace(label, step=place, tags=parse_tags(f"{kind},{tags}"), settled_by=reviewer_name(settled_by))


def _answers(
    path: StrPath, rows: Iterable[tuple[int, dict[str, str]]], criteria: Collection[str], rated: bool
) -> Iterator[tuple[int, dict[str, str], str, str]]:
    """Each filled label cell, with its line, row and criterion."""
    only = next(iter(criteria)) if len(criteria) == 1 else ""
    wide = []
    for line, row in rows:
        is_long = "criterion" in row or (only and only not in row)
        candidates = ("label", *_RATINGS) if is_long else ("label",)
        column = next((name for name in candidates if name in row), None)
        if column is None:
            wide.append((line, row))
        elif text := row[column].strip():
            yield line, row, row.get("criterion", only).strip(), text
    if wide:
        columns = _label_columns([row for _, row in wide], criteria, rated)
        if not columns:
            example = f", such as {next(iter(criteria))}" if criteria else ""
            raise InputError(f"{path}: found no labels. Name a column `label`, or one after each criterion{example}.")
        for line, row in wide:
            yield from ((line, row, name, text) for name in columns if (text := row.get(name, "").strip()))


def _label_columns(rows: list[dict[str, str]], criteria: Collection[str], rated: bool) -> list[str]:
    def is_label(text: str) -> bool:
        if len(text) >= _TOO_LONG_FOR_A_LABEL:
            return False
        if rating_of(text) is None:
            return parse_answer(text) is not None
        # Beside known criteria, a column of words may be a misspelt one, but 0 and 1 are more likely trial numbers.
        return not criteria and (rated or parse_answer(text) is not None)

    def holds_labels(name: str) -> bool:
        cells = [text for row in rows if (text := row.get(name, "").strip())]
        return bool(cells) and sum(map(is_label, cells)) >= len(cells) / 2

    names = dict.fromkeys(name for row in rows for name in row if name not in _COLUMNS)
    return [name for name in names if name in criteria or holds_labels(name)]


def _cell(row: dict[str, str], names: Iterable[str]) -> str:
    for name in names:
        if name in row:
            return row[name].strip()
    return ""
