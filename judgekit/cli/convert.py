"""`judgekit convert`: any trace format to the native one."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from judgekit.cli.options import Traces, with_flags
from judgekit.cli.output import INCOMPLETE, complain
from judgekit.readers import convert
from judgekit.readers.options import ReadOptions

_PROBLEMS_SHOWN = 10


@with_flags(ReadOptions)
def command(
    traces: Traces,
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    **options: Any,
) -> None:
    """Convert traces to judgekit's own format, one JSON line each."""
    problems: list[str] = []
    try:
        written = convert(*traces, out=out, on_error=problems.append, **options)
    finally:
        for problem in problems[:_PROBLEMS_SHOWN]:
            complain(problem)
    complain(f"Traces written: {written:,}." + (f" Unreadable records: {len(problems):,}." if problems else ""))
    if problems:
        raise Exit(INCOMPLETE)
