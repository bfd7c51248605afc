"""`judgekit prefer`: which of two systems does better."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from judgekit.cli.options import (
    Batch,
    CheckFiles,
    Columns,
    FormatName,
    Json,
    Out,
    parse_columns,
    with_judge_flags,
)
from judgekit.cli.output import INCOMPLETE, complain, progress_bar, show, show_json

if TYPE_CHECKING:
    from judgekit.pairwise.preference import Preference


@with_judge_flags
def command(
    a: Annotated[str, Argument(metavar="A_TRACES", help="One system's traces.")],
    b: Annotated[str, Argument(metavar="B_TRACES", help="The other's, on the same tasks.")],
    rubric: Annotated[
        str | None, Option("--rubric", "-r", metavar="NAME|FILE", help="Also compare on each of its questions.")
    ] = None,
    question: Annotated[str | None, Option(help="The overall question, in place of the default.")] = None,
    labels: Annotated[Path | None, Option(metavar="CSV", help="People's a/b labels, to measure the judge.")] = None,
    out: Out = None,
    checks: CheckFiles = None,
    format: FormatName = None,
    column: Columns = None,
    as_json: Json = False,
    batch: Batch = False,
    **options: Any,
) -> None:
    """Compare two sets of traces task by task, blind and in both orders."""
    from judgekit.grading.job import default_folder
    from judgekit.pairwise.preference import prefer

    out = out or Path(f"{default_folder(a)}-vs-{default_folder(b).name}")
    options |= {"out": out, "labels": labels, "checks": checks, "batch": batch}
    with progress_bar("Comparing") as advance:
        result = prefer(
            a, b, rubric, question, format=format, columns=parse_columns(column), progress=advance, **options
        )
    for note in result.finished.update.notes:
        complain(note)
    if as_json:
        show_json(result)
    else:
        _show(result, a, b)
    if result.finished.summary.incomplete:
        raise Exit(INCOMPLETE)


def _show(result: "Preference", a: str, b: str) -> None:
    from judgekit.reports import terminal, wording

    show(f"A  {a}", f"B  {b}")
    if any(result.unmatched.values()):
        show(f"Without a partner: {result.unmatched['a']:,} of A's traces and {result.unmatched['b']:,} of B's.")
    if rate := result.win_rate:
        lead = (
            "A is preferred" if rate.low > 0.5 else "B is preferred" if rate.high < 0.5 else "Neither is clearly better"
        )
        show(f"{lead}: A's win rate is {wording.estimate(rate)}, with ties and order flips counting half.")
    show("", terminal.render(result.finished.summary))
