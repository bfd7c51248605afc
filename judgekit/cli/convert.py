"""`judgekit convert`: any trace format to the native one."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from judgekit.cli.options import Traces, with_flags
from judgekit.cli.output import INCOMPLETE, complain
from judgekit.errors import InputError
from judgekit.readers import convert, draft_mapping
from judgekit.readers.options import ReadOptions

_PROBLEMS_SHOWN = 10


@with_flags(ReadOptions)
def command(
    traces: Traces,
    out: Annotated[Path | None, Option("--out", "-o", help="The file to write. Default: standard output.")] = None,
    draft: Annotated[
        bool, Option("--draft", help="Write a mapping to start from, for --format, in place of the traces.")
    ] = False,
    **options: Any,
) -> None:
    """Convert traces to judgekit's own format, one JSON line each."""
    if draft:
        drafted = draft_mapping(traces[0], options.get("encoding")).encode()
        if out and out.exists():
            raise InputError(f"{out} exists, and may hold a mapping that you have edited. Name a new file.")
        (out.write_bytes if out else sys.stdout.buffer.write)(drafted)
        return
    problems: list[str] = []
    try:
        written = convert(*traces, out=out, on_error=problems.append, **options)
    finally:
        for problem in problems[:_PROBLEMS_SHOWN]:
            complain(problem)
    complain(f"Traces written: {written:,}." + (f" Unreadable records: {len(problems):,}." if problems else ""))
    if problems:
        raise Exit(INCOMPLETE)
