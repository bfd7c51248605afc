import sys
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.options import CheckFiles, Json
from judgekit.cli.output import show, show_json


def command(
    names: Annotated[list[str] | None, Argument(metavar="[CHECK]...", help="Explain these checks in full.")] = None,
    checks: CheckFiles = None,
    as_markdown: Annotated[bool, Option("--markdown", help="Print the whole reference as Markdown.")] = False,
    as_json: Json = False,
) -> None:
    """List the checks that a rubric can use, with their options."""
    from judgekit.checks.listing import list_checks, markdown, terminal

    entries = list_checks(names or (), checks or ())
    if as_json:
        show_json(entries)
    elif as_markdown:
        sys.stdout.buffer.write(markdown(entries).encode())
    else:
        show(*terminal(entries, in_full=bool(names)))
