"""A run's failing traces as rows of a task table, so that each failure becomes a regression test."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from judgekit.checks.fields import lookup
from judgekit.errors import InputError
from judgekit.model.grade import Grade
from judgekit.model.run_files import require_apart
from judgekit.model.trace import Trace
from judgekit.readers.values import Record
from judgekit.runner.rows import ASKED, TaskRow, read_rows
from judgekit.runs.run import Run
from judgekit.utils import tables
from judgekit.utils.files import StrPath, fingerprint, replacing
from judgekit.utils.text import as_text

_OF_THE_TASK = ("reference", "context", "expected_tool_calls", "expected_state", "expected_sources", "principal")


class AddedTasks(NamedTuple):
    added: int
    known: int
    """Failing traces that ask what a row asks already."""
    unasked: int
    """Those that record no request."""
    masked: int
    """New rows from a trace in which something was masked."""


def export_tasks(run: StrPath | Run, out: StrPath) -> AddedTasks:
    """Add a row to the CSV or JSON-lines file `out` for each failing trace, as `judgekit tasks` does."""
    run, path = Run.load(run), Path(out)
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"{path}: give a .csv or .jsonl file. `judgekit run` takes it beside your other tables.")
    require_apart(path, ())
    if run.manifest.settings.privacy.no_content:
        raise InputError(f"{run.path} was graded with --no-content, so it holds no request. Grade into another folder.")
    earlier = read_rows(path, None, None) if path.exists() and path.stat().st_size else []
    conversations = {_conversation([row.task.input or "", *row.follow_ups], row.task.context) for row in earlier}
    ids = {row.task.id for row in earlier}

    failing = {grade.id: grade for grade in run.grades() if grade.outcome == "fail"}
    rows, unasked, masked = [], 0, 0
    for trace in run.traces(failing):
        said = [step.content for step in trace.steps if step.role == "user" and step.content] or [trace.request or ""]
        conversation = _conversation(said, trace.task.context)
        if not said[0]:
            unasked += 1
        elif conversation not in conversations:
            conversations.add(conversation)
            task_id = trace.task.id if trace.task.id not in ids else f"{trace.task.id}-{conversation[:6]}"
            ids.add(task_id)
            rows.append(_row(task_id, said, trace, failing[trace.run_id]))
            masked += bool(failing[trace.run_id].redacted)
    if rows:
        _append(path, earlier, rows)
    return AddedTasks(len(rows), len(failing) - len(rows) - unasked, unasked, masked)


def _conversation(said: list[str], context: object) -> str:
    return fingerprint([text.split() for text in said], as_text(context).split())


def _row(task_id: str, said: list[str], trace: Trace, grade: Grade) -> Record:
    """Of the metadata, only what the rubric holds the agent to: the rest is about the run that failed."""
    row: Record = {"id": task_id, "input": said[0], "follow_ups": said[1:] or None}
    row |= {name: getattr(trace.task, name) for name in _OF_THE_TASK}
    for path in grade.given:
        if path.startswith("metadata.") or path == "should_refuse":
            name = path.removeprefix("metadata.")
            row[name] = lookup(trace, path)
    return {name: value for name, value in row.items() if value is not None}


def _append(path: Path, earlier: list[TaskRow], rows: list[Record]) -> None:
    """The file is replaced only once its earlier rows are seen to read as they did."""
    before = path.read_bytes() if earlier else b""
    if path.suffix.lower() == ".jsonl":
        after = (before.rstrip(b"\r\n") + b"\n" if before else b"") + msgspec.json.Encoder().encode_lines(rows)
    else:
        after = _with_csv_rows(path, before, rows)
    with TemporaryDirectory() as folder:
        trial = Path(folder, path.name)
        trial.write_bytes(after)
        if read_rows(trial, None, None)[: len(earlier)] != earlier:
            raise InputError(f"{path}: new columns would change how its rows are read. Give a file of its own.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(after)


def _with_csv_rows(path: Path, before: bytes, rows: list[Record]) -> bytes:
    header = list(next(tables.read_rows(path, ASKED))[1]) if before else ["id", "input"]
    asked = next((name for name in ASKED if name in header), "input")
    cells = [{asked if name == "input" else name: as_text(value) for name, value in row.items()} for row in rows]
    try:
        return tables.extended_csv(before.decode() or "\ufeffid,input\r\n", header, cells).encode()
    except InputError as error:
        raise InputError(f"{path}: {error}. Give a file of its own.") from None
