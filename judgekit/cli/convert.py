"""`judgekit convert`: any trace format to the native one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from judgekit.cli.output import INCOMPLETE, complain
from judgekit.errors import InputError

Traces = Annotated[list[str], Argument(metavar="TRACES...", help="Files, folders, URLs, or - for standard input.")]
FormatName = Annotated[
    str | None,
    Option("--format", metavar="NAME|FILE.py:NAME", help="The traces' format, or your own reader. Default: detect it."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="The column or key that holds a field, as in output='Bot reply'."),
]
_PROBLEMS_SHOWN = 10


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    if bad := next((pair for pair in pairs or () if "=" not in pair), None):
        raise InputError(f"--column {bad}: which field is that? Write FIELD=NAME, as in --column output={bad}.")
    return dict(pair.split("=", 1) for pair in pairs or ())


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
