from pathlib import Path
from typing import Annotated

from typer import Argument

from judgekit.cli.options import Json
from judgekit.cli.output import complain, show, show_json


def command(
    base: Annotated[Path, Argument(metavar="BASE", help="The run to compare with.")],
    new: Annotated[Path, Argument(metavar="NEW", help="A run on the same tasks.")],
    as_json: Json = False,
) -> None:
    """Say whether a run is better or worse than another, task by task."""
    from judgekit.decisions.compare import compare
    from judgekit.decisions.terminal import render_comparison

    comparison = compare(base, new)
    if as_json:
        show_json(comparison)
    else:
        show(render_comparison(comparison))
    for warning in comparison.warnings:
        complain(f"warning: {warning}")
