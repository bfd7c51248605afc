"""`judgekit convert`: any trace format to the native one."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from judgekit.cli.options import Columns, FormatName, Traces, parse_columns
from judgekit.cli.output import INCOMPLETE, complain

_PROBLEMS_SHOWN = 10


def command(
    traces: Traces,
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    format: FormatName = None,
    column: Columns = None,
) -> None:
    """Convert traces to judgekit's own format, one JSON line each."""
    from judgekit.readers import convert

    problems: list[str] = []
    try:
        written = convert(*traces, out=out, format=format, columns=parse_columns(column), on_error=problems.append)
    finally:
        for problem in problems[:_PROBLEMS_SHOWN]:
            complain(problem)
    complain(f"Traces written: {written:,}." + (f" Unreadable records: {len(problems):,}." if problems else ""))
    if problems:
        raise Exit(INCOMPLETE)
