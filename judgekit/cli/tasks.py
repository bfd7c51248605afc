"""`judgekit tasks`: failing traces as regression tests."""

from pathlib import Path
from typing import Annotated

from typer import Option

from judgekit.cli.options import RunFolder
from judgekit.cli.output import show


def command(
    run: RunFolder,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The CSV or JSON-lines table to add to, or to start.")
    ] = Path("tasks.csv"),
) -> None:
    """Turn a run's failing traces into rows of a task table, for `judgekit run --agent`."""
    from judgekit.reports.wording import count
    from judgekit.runner.regressions import export_tasks

    found = export_tasks(run, out)
    if not any(found):
        return show(f"No trace of {run} fails, so no task was added.")
    lines = [f"Added {count(found.added, 'task')} to {out}."]
    if found.known:
        lines.append(f"Left out {count(found.known, 'failing trace')} whose request it has already.")
    if found.unasked:
        lines.append(f"Left out {count(found.unasked, 'failing trace')} with no request.")
    if found.masked:
        lines.append(f"Something was masked in {count(found.masked, 'trace')}. Put test values in its place.")
    if found.added:
        lines.append(f"Fill in what your rubric expects of them, then run `judgekit run {out} --agent FILE.py:NAME`.")
    return show("\n".join(lines))
