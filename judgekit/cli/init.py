from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.options import CheckFiles
from judgekit.cli.output import show


def command(
    folder: Annotated[Path, Argument(help="Where to write.")] = Path(),
    rubric: Annotated[str, Option(metavar="NAME", help="agent, coding, rag, safety or support.")] = "agent",
    checks: CheckFiles = None,
) -> None:
    """Write a starter rubric and the judge's prompts, for you to edit. No file is overwritten."""
    from judgekit.rubric.scaffold import init

    written = init(folder, rubric, checks or ())
    show(*(f"wrote {path}" if new else f"kept  {path}, which was already there" for path, new in written.items()))
    show(
        f"\nNext: judgekit grade TRACES --rubric {folder / 'rubric.yaml'}",
        f"If you edit the prompts, add --prompts {folder / 'prompts'}",
    )
