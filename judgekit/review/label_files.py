"""Reading people's answers from their files."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.plumbing.files import StrPath
from judgekit.plumbing.tables import read_rows
from judgekit.records.label import GOLD, Label, Origin, parse_answer

_ROW_KEY = re.compile("r_[0-9a-f]{8}")
_IDS = ("trace_id", "run_id", "id")
_ANNOTATORS = ("annotator", "reviewer", "rater")
_NOTES = ("note", "notes", "comment", "comments")
_COLUMNS = (*_IDS, "criterion", "label", *_ANNOTATORS, *_NOTES, "row")


Labels = StrPath | Iterable[StrPath | Label]
"""A label file, or any number of files and labels."""


def sources_of(labels: Labels | None) -> list[StrPath | Label]:
    return [labels] if isinstance(labels, str | os.PathLike) else list(labels or ())


def gather_labels(
    labels: Labels | None,
    criteria: Collection[str] = (),
    *,
    hand_picked: bool = False,
    encoding: str | None = None,
    on_error: Callable[[str], None] | None = None,
) -> list[Label]:
    """Labels as they were given, and those in any files."""
    if hand_picked and not labels:
        raise InputError("--hand-picked describes the labels that come with it. Give them with --labels.")
    read: list[Label] = []
    for source in sources_of(labels):
        read += (
            [source]
            if isinstance(source, Label)
            else read_labels(source, criteria, encoding=encoding, on_error=on_error)
        )
    return [replace(label, origin="hand_picked") if hand_picked and not label.row else label for label in read]


def read_labels(
    path: StrPath,
    criteria: Collection[str] = (),
    *,
    encoding: str | None = None,
    on_error: Callable[[str], None] | None = None,
) -> list[Label]:
    """Read a long file (`id,criterion,annotator,label`), a wide one (`id` and a column a criterion) or a review file.

    Empty cells are not labels. A wide file's criteria are the columns in `criteria`, and others that mostly hold
    labels. A cell that cannot be understood goes to `on_error`, or raises InputError.
    """
    labels = []
    file = str(path)
    rows = read_rows(
        path, [*(name for name in criteria if name not in _COLUMNS), *_COLUMNS], encoding=encoding, on_error=on_error
    )
    for line, row, criterion, text in _answers(path, rows, criteria):
        trace_id, answer, key = _cell(row, _IDS), parse_answer(text), row.get("row", "").strip().lower()
        key = key if _ROW_KEY.match(key) else ""
        if answer and (key or (trace_id and criterion)):
            annotator = _cell(row, _ANNOTATORS)
            annotator = GOLD if annotator.lower() == GOLD else annotator
            origin: Origin = "queue" if key else "file"
            labels.append(Label(trace_id, criterion, answer, annotator, _cell(row, _NOTES), origin, key, file, line))
            continue
        if answer:
            problem = f"{path}:{line}: this label names no {'criterion' if trace_id else 'trace id'}. Fill that in."
        else:
            problem = (
                f"{path}:{line}: {text[:40]!r} is not a label ({trace_id}, {criterion}). Write yes, no, n/a or unsure."
            )
        if on_error is None:
            raise InputError(problem)
        on_error(problem)
    return labels


def _answers(
    path: StrPath, rows: Iterable[tuple[int, dict[str, str]]], criteria: Collection[str]
) -> Iterator[tuple[int, dict[str, str], str, str]]:
    """Each filled label cell, with its line, row and criterion."""
    only = next(iter(criteria)) if len(criteria) == 1 else ""
    wide = []
    for line, row in rows:
        if "label" not in row:
            wide.append((line, row))
        elif text := row["label"].strip():
            yield line, row, row.get("criterion", only).strip(), text
    if wide:
        columns = _label_columns([row for _, row in wide], criteria)
        if not columns:
            example = f", such as {next(iter(criteria))}" if criteria else ""
            raise InputError(f"{path}: found no labels. Name a column `label`, or one after each criterion{example}.")
        for line, row in wide:
            yield from ((line, row, name, text) for name in columns if (text := row.get(name, "").strip()))


def _label_columns(rows: list[dict[str, str]], criteria: Collection[str]) -> list[str]:
    def holds_labels(name: str) -> bool:
        cells = [text for row in rows if (text := row.get(name, "").strip())]
        # Beside known criteria, a column of words may be a misspelt one, but 0 and 1 are more likely trial numbers.
        labels = [text for text in cells if len(text) < 20 and parse_answer(text) and not (criteria and text.isdigit())]
        return 2 * len(labels) >= len(cells) > 0

    names = dict.fromkeys(name for row in rows for name in row if name not in _COLUMNS)
    return [name for name in names if name in criteria or holds_labels(name)]


def _cell(row: dict[str, str], names: Iterable[str]) -> str:
    for name in names:
        if name in row:
            return row[name].strip()
    return ""
