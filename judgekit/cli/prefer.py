"""`judgekit prefer`: which of two systems does better."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import progress_bar, show_run
from judgekit.grading.options import RunOptions, Settings
from judgekit.grading.pairs.preference import Preference, prefer
from judgekit.reports.standing import preferred
from judgekit.runs.folders import default_folder


@with_flags(RunOptions, Settings)
def command(
    a: Annotated[str, Argument(metavar="A_TRACES", help="One system's traces.")],
    b: Annotated[str, Argument(metavar="B_TRACES", help="The other's, on the same tasks.")],
    rubric: Annotated[
        str | None, Option("--rubric", "-r", metavar="NAME|FILE", help="Also compare on each of its questions.")
    ] = None,
    question: Annotated[str | None, Option(help="The overall question, in place of the default.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare two sets of traces task by task, blind and in both orders."""
    options["out"] = options.get("out") or default_folder(a, b)
    with progress_bar("Comparing") as advance:
        result = prefer(a, b, rubric, question, progress=advance, **options)
    show_run(result.finished, as_json, result, before=[f"A  {a}", f"B  {b}", *_findings(result), ""])


def _findings(result: Preference) -> Iterator[str]:
    if any(result.unmatched.values()):
        yield f"Without a partner: {result.unmatched['a']:,} of A's traces and {result.unmatched['b']:,} of B's."
    if conclusion := preferred(result.finished.summary):
        yield conclusion
