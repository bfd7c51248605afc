"""The review file, rewritten around whatever people have already put in it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from judgekit.errors import InputError
from judgekit.labels.files import read_labels
from judgekit.model.label import Label
from judgekit.model.rows import parse_row_cell
from judgekit.model.run_files import ORIGINALS, REVIEW, is_kept_by_run
from judgekit.redaction.redaction import Redactor
from judgekit.review.rows import CONTENT, WIDTHS, Row, build_rows
from judgekit.runs.results import Results
from judgekit.store.manifest import QueueRow
from judgekit.store.snapshot import Snapshot
from judgekit.utils.files import fingerprint, replacing
from judgekit.utils.tables import read_rows, write_csv, write_xlsx

_ALWAYS = ("row", "trace_id", "criterion", "question", "label", "note", "annotator")
_KEYS = ("row", "trace_id", "criterion", "item", "label", "annotator", "part")
_OURS = WIDTHS.keys() - {"label", "note", "kind", "annotator"}


def read_sheet(path: Path, encoding: str | None = None) -> list[Row]:
    """The filled cells of each row. Raises InputError for anything but a review file."""
    if not path.exists() or not path.stat().st_size:
        return []
    try:
        rows = read_rows(path, WIDTHS, required=("row", "label"), encoding=encoding)
        return [_filled(row) for _, row in rows]
    except InputError as error:
        raise InputError(f"{path} may hold labels, so it was not replaced. Mend or move it. {error}") from error


def _filled(row: Row) -> Row:
    return {name: text for name, text in row.items() if text.strip()}


def _key(row: Row) -> str:
    return parse_row_cell(row.get("row", ""))[0]


def _sample(row: Row) -> str:
    return parse_row_cell(row.get("row", ""))[1]


def write_sheet(path: Path, rows: list[Row], run: Path, encoding: str | None = None) -> int:
    """Write `rows`, after every row of the present file that holds an answer, a note or a cell of someone's own.

    Returns how many await an answer. A file with such rows is first copied into the `run`, since a rewrite keeps
    only its cells. A file that is not a review file is never replaced.
    """
    before = read_sheet(path, encoding)
    fresh = {_key(row): _filled(row) for row in rows}
    samples = {_sample(row) for row in rows} - {""}
    kept = []
    for row in before:
        key, theirs = _key(row), {name: text for name, text in row.items() if name not in _OURS}
        if not theirs.keys() - {"annotator"}:
            if key in fresh:
                fresh[key] |= theirs
        elif key in fresh:
            # An answer keeps its `row`, which says what sample it was given to.
            kept.append(fresh.pop(key) | theirs | ({"row": row["row"]} if "label" in row else {}))
        elif samples and _sample(row) not in ("", *samples):
            kept.append(row | {"part": "an earlier sample"})
        else:
            kept.append(row)
    after = [*kept, *fresh.values()]
    # Someone who is working through the file finds the rows where they left them.
    places = {_key(row): place for place, row in enumerate(before)}
    waiting = [places[key] for key in fresh if key in places]
    if len(waiting) == len(fresh) and waiting == sorted(waiting):
        after.sort(key=lambda row: places[_key(row)])
    if not before or after != before or encoding:
        if kept:
            original = path.read_bytes().decode(encoding).encode() if encoding else path.read_bytes()
            with replacing(run / ORIGINALS / f"{path.stem}-{fingerprint(original)}{path.suffix}") as copy:
                copy.write(original)
        _save(path, after)
    return sum("label" not in row for row in after)


def sheets_in(folder: Path) -> list[Path]:
    """Whatever could be a review file: `review export` writes one under any name."""
    others = (
        path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink() and path.stat().st_size
    )
    return [path for path in others if not is_kept_by_run(path.relative_to(folder))]


def clean_sheets(run: Results, redactor: Redactor) -> Iterator[Path]:
    """Make every review file in the run show no more than the run now does. Yields the other files."""
    for path in sheets_in(run.path):
        try:
            rows = read_sheet(path)
        except InputError:
            yield path
            continue
        queued = [QueueRow(_key(row), row.get("trace_id", ""), row.get("criterion", "")) for row in rows]
        fresh = {_key(row): _filled(row) for row in build_rows(run, queued)}
        _save(path, [fresh.get(_key(row), {}) | _without_content(row, redactor) for row in rows])


def _without_content(row: Row, redactor: Redactor) -> Row:
    """The row's keys as they are, and whatever people typed, masked."""
    return {name: text if name in _KEYS else redactor.redact(text) for name, text in row.items() if name not in CONTENT}


def rename_in_sheets(folder: Path, renamed: Callable[[str], str]) -> None:
    for path in sheets_in(folder):
        with suppress(InputError):
            rows = read_sheet(path)
            after = [row | {"trace_id": renamed(row["trace_id"])} if "trace_id" in row else row for row in rows]
            if after != rows:
                _save(path, after)


def _save(path: Path, rows: list[Row]) -> None:
    used = dict.fromkeys(name for row in rows for name in row)
    if "kinds" in used:
        used["kind"] = None
    columns = [name for name in WIDTHS | used if name in used or name in _ALWAYS]
    cells = ([row.get(name, "") for name in columns] for row in rows)
    if path.suffix.lower() == ".xlsx":
        write_xlsx(path, {name: WIDTHS.get(name, 20) for name in columns}, cells)
    else:
        write_csv(path, columns, cells)


def answers_in_place(run: Snapshot, on_error: Callable[[str], None], encoding: str | None = None) -> list[Label]:
    """The labels typed into a run's own review file. `write_sheet` reports a file that cannot be read."""
    with suppress(InputError, FileNotFoundError):
        return read_labels(run.path / REVIEW, pass_mark=run.settings.pass_mark, encoding=encoding, on_error=on_error)
    return []


def answers_not_imported(run: Snapshot) -> int:
    """How many answers in the run's review file are new, or changed, since it was last taken in."""
    rows = {row.row for row in run.queue.rows} | {label.row for label in run.labels}
    stored = {(label.row, label.answer) for label in run.labels}
    typed = answers_in_place(run, on_error=lambda problem: None)
    return sum(label.row in rows and (label.row, label.answer) not in stored for label in typed)
