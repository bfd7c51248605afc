"""`judgekit diff`: where two traces part."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import show, show_json
from judgekit.errors import InputError
from judgekit.readers.options import EncodingOption


@with_flags(EncodingOption)
def command(
    a: Annotated[Path, Argument(metavar="A", help="A trace file or a run folder.")],
    b: Annotated[Path | None, Argument(metavar="[B]", help="Another. Leave it out if A holds both traces.")] = None,
    ids: Annotated[
        list[str] | None, Option("--id", help="Which trace, by its id or its task's. Give it twice for two ids.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Line up two traces, and show where they first part."""
    from judgekit.harness.diff import diff_traces, pick_trace
    from judgekit.harness.terminal import render_diff

    if len(ids or ()) > 2 or (b is None and len(ids or ()) != 2):
        raise InputError("Name two traces: two files, or one file and --id twice.")
    first, second = (ids[0], ids[-1]) if ids else (None, None)
    diff = diff_traces(pick_trace(a, first, **options), pick_trace(b or a, second, **options))
    if json:
        show_json(diff)
    else:
        show(render_diff(diff))
