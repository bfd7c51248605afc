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
    from judgekit.reports import summarize, terminal, write_report
    from judgekit.reports.exports import export
    from judgekit.runs.run import Run

    run = Run.load(folder)
    with run.locked():
        summary = summarize(run)
        for name in formats or ():
            complain(f"Wrote {export(run, name, summary)}")
        write_report(run, summary)
    if json:
        show_json(summary)
    else:
        show(terminal.render(summary))
