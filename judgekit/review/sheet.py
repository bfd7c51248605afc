"""The review file, rewritten around whatever people have already put in it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from judgekit.errors import InputError
from judgekit.plumbing.files import fingerprint, replacing
from judgekit.plumbing.tables import read_rows, write_csv, write_xlsx
from judgekit.records.label import Label
from judgekit.review.label_files import read_labels
from judgekit.review.rows import CONTENT, NO_CONTENT, WIDTHS, Row
from judgekit.runs.run import Run

REVIEW_FILE = "review.csv"
ARCHIVE = "originals"

_ALWAYS = ("row", "trace_id", "criterion", "question", "label", "note", "annotator")
_OURS = WIDTHS.keys() - {"label", "note", "annotator"}


def _read_sheet(path: Path) -> list[Row]:
    """The filled cells of each row. Raises InputError for anything but a review file."""
    if not path.exists() or not path.stat().st_size:
        return []
    rows = read_rows(path, WIDTHS, required=("row", "label"))
    return [{name: text for name, text in row.items() if text.strip()} for _, row in rows]


def write_sheet(path: Path, rows: list[Row], archive: Path) -> int:
    """Write `rows`, after every row of the present file that holds an answer, a note or a cell of someone's own.

    Returns how many await an answer. A file with such rows is first copied to `archive`, since a rewrite keeps
    only its cells. A file that is not a review file is never replaced.
    """
    try:
        before = _read_sheet(path)
    except InputError as error:
        raise InputError(f"{path} may hold labels, so it was not replaced. Mend or move it. {error}") from error
    fresh = {row["row"]: {name: text for name, text in row.items() if text.strip()} for row in rows}
    kept = []
    for row in before:
        theirs = {name: text for name, text in row.items() if name not in _OURS}
        key = row.get("row", "")
        if theirs.keys() - {"annotator"}:
            kept.append(fresh.pop(key) | theirs if key in fresh else row)
        elif key in fresh:
            fresh[key] |= theirs
    after = [*kept, *fresh.values()]
    if not before or after != before:
        if kept:
            original = path.read_bytes()
            with replacing(archive / f"{path.stem}-{fingerprint(original)}{path.suffix}") as copy:
                copy.write(original)
        _save(path, after)
    return sum("label" not in row for row in after)


def remove_content(folder: Path) -> None:
    """Take the traces' text out of a run's review file and its archived copies, and leave what people typed."""
    for path in (folder / REVIEW_FILE, *(folder / ARCHIVE).glob("*")):
        with suppress(InputError):
            rows = _read_sheet(path)
            if any(row.get("transcript", NO_CONTENT) != NO_CONTENT for row in rows):
                _save(path, [{name: text for name, text in row.items() if name not in CONTENT} for row in rows])


def _save(path: Path, rows: list[Row]) -> None:
    used = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in WIDTHS | used if name in used or name in _ALWAYS]
    cells = ([row.get(name, "") for name in columns] for row in rows)
    if path.suffix.lower() == ".xlsx":
        write_xlsx(path, {name: WIDTHS.get(name, 20) for name in columns}, cells)
    else:
        write_csv(path, columns, cells)


def answers_in_place(folder: Path, on_error: Callable[[str], None]) -> list[Label]:
    """The labels typed into a run's own review file. `write_sheet` reports a file that cannot be read."""
    with suppress(InputError, FileNotFoundError):
        return read_labels(folder / REVIEW_FILE, on_error=on_error)
    return []


def open_rows(run: Run) -> list[Row]:
    """The rows of the run's review file that await an answer."""
    with suppress(InputError):
        return [row for row in _read_sheet(run.path / REVIEW_FILE) if "label" not in row and "row" in row]
    return []
