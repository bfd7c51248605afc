"""judgekit report."""

from typing import Annotated

from typer import Option

from judgekit.cli.options import Json, RunFolder
from judgekit.cli.output import complain, show, show_json

Formats = Annotated[
    list[str] | None,
    Option(
        "--format",
        "-f",
        metavar="NAME",
        help="Also write markdown, junit, csv or otlp into the run folder. May be repeated.",
    ),
]


def command(folder: RunFolder, formats: Formats = None, json: Json = False) -> None:
    """Summarise a run, rewrite its report.html, and export it for other tools."""
    from judgekit.reports import terminal
    from judgekit.reports.exports import file_name
    from judgekit.review.publishing import report

    summary = report(folder, formats or ())
    for name in formats or ():
        complain(f"Wrote {folder / file_name(name)}")
    if json:
        show_json(summary)
    else:
        show(terminal.render(summary))
