from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from judgekit.cli.options import Json
from judgekit.cli.output import BLOCKED, complain, show, show_json
from judgekit.errors import InputError


def command(
    runs: Annotated[list[Path], Argument(metavar="RUNS...", help="Run folders, or folders that hold them.")],
    by: Annotated[Literal["day", "week"], Option(help="The length of a period.")] = "week",
    k: Annotated[int, Option("-k", min=1, help="The k of pass^k.")] = 2,
    threshold: Annotated[float, Option(help="The relative change that a metric must exceed to alert.")] = 0.05,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also draw the trends as a page.")] = None,
    as_json: Json = False,
) -> None:
    """Show trends over time. Exits 1 if the latest period is worse by more than noise explains."""
    from judgekit.decisions.monitor import monitor
    from judgekit.decisions.terminal import render_trends
    from judgekit.decisions.trends import write_trends
    from judgekit.model.run_files import require_apart
    from judgekit.reports.document import is_page

    if html:
        if not is_page(html):
            raise InputError(f"--html {html}: this writes a page. End its name with .html.")
        require_apart(html, ())
    result = monitor(runs, by=by, k=k, threshold=threshold)
    if html:
        write_trends(result, html)
    if as_json:
        show_json(result)
    else:
        show(render_trends(result))
    for note in result.notes:
        complain(f"note: {note}")
    raise Exit(BLOCKED if result.alerts else 0)
