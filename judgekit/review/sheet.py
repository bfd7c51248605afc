"""The review file, rewritten around whatever people have already put in it."""

from contextlib import suppress
from pathlib import Path

from judgekit.errors import InputError
from judgekit.review.rows import WIDTHS, Row
from judgekit.runs import Run
from judgekit.tables import read_rows, write_csv, write_xlsx

REVIEW_FILE = "review.csv"

_ALWAYS = ("row", "trace_id", "criterion", "question", "label", "note", "annotator")
_OURS = WIDTHS.keys() - {"label", "note", "annotator"}


def read_sheet(path: Path) -> list[Row]:
    """The filled cells of each row. Raises InputError for anything but a review file."""
    if not path.exists() or not path.stat().st_size:
        return []
    rows = read_rows(path, WIDTHS, required=("row", "label"))
    return [{name: text for name, text in row.items() if text.strip()} for _, row in rows]


def write_sheet(path: Path, rows: list[Row]) -> None:
    """Write `rows`, after every row of the present file that holds an answer, a note or a cell of someone's own."""
    before = read_sheet(path)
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
    if before and after == before:
        return
    used = dict.fromkeys(name for row in after for name in row)
    columns = [name for name in WIDTHS | used if name in used or name in _ALWAYS]
    cells = ([row.get(name, "") for name in columns] for row in after)
    if path.suffix.lower() == ".xlsx":
        write_xlsx(path, {name: WIDTHS.get(name, 20) for name in columns}, cells)
    else:
        write_csv(path, columns, cells)


def open_rows(run: Run) -> list[Row]:
    """The rows of the run's review file that await an answer. `refresh` reports a file that cannot be read."""
    with suppress(InputError):
        return [row for row in read_sheet(run.path / REVIEW_FILE) if "label" not in row and "row" in row]
    return []
