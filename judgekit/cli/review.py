"""judgekit review: rows out to people, and their answers back."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from judgekit.cli.options import Json, RunFolder
from judgekit.cli.output import BAD_INPUT, INCOMPLETE, complain, show, show_json
from judgekit.errors import InputError

command = Typer(help="Send doubtful verdicts to people, and take their answers back.", no_args_is_help=True)


@command.command()
def export(
    run: RunFolder,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A .csv or .xlsx file. By default, RUN/review.csv.")
    ] = None,
    budget: Annotated[int | None, Option(metavar="N", help="The most rows to ask for; at first 200.")] = None,
    everything: Annotated[bool, Option("--all", help="Export every row that deserves a look.")] = False,
    audit: Annotated[
        float | None, Option(metavar="SHARE", help="The share of confident verdicts to check at random; at first 0.05.")
    ] = None,
    show_judge: Annotated[
        bool, Option("--show-judge", help="Add the judge's answer and why the row was chosen. Both sway a reviewer.")
    ] = False,
    json: Json = False,
) -> None:
    """Write rows that a colleague can answer in a spreadsheet."""
    from judgekit.reports.wording import count
    from judgekit.review.export import export_review

    if everything and budget is not None:
        raise InputError("--all lifts the limit that --budget sets. Give one of them.")
    written = export_review(
        run,
        out,
        budget=None if everything else "kept" if budget is None else budget,
        audit=audit,
        show_judge=show_judge,
    )
    if json:
        show_json(written)
        return
    show(f"{written.path} has {count(written.rows, 'row')} to answer.")
    if written.remaining:
        show(f"{written.remaining:,} more remain; raise --budget or pass --all to include them.")
    if written.rows:
        back = shlex.join(["judgekit", "review", "import", str(run), written.path])
        show(f"Fill in the `label` column from the top, then: {back}")


@command.command("import")
def import_(
    run: RunFolder,
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Review or label files. RUN/review.csv is always read.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="That of the CSV files given, or else of review.csv, such as cp1252.")
    ] = None,
    json: Json = False,
) -> None:
    """Take in people's answers, and update the outcomes, the corrected rates and the report."""
    from judgekit.reports import terminal
    from judgekit.reports.wording import count
    from judgekit.review.publishing import add_labels

    _, summary, update, _ = add_labels(run, files, encoding=encoding, lenient=True)
    for note in update.notes:
        complain(note)
    taken = update.new + update.corrected + update.repeated
    if json:
        show_json(update)
    elif taken:
        moves = Counter(f"{change.before} to {change.after}" for change in update.outcomes)
        moved = ", ".join(f"{times:,} from {move}" for move, times in moves.most_common()) or "none"
        show(
            f"{count(taken, 'label')}: {update.new:,} new, {update.corrected:,} corrected, "
            f"{update.repeated:,} already known. Outcomes changed: {moved}.",
            f"{run / 'review.csv'} has {count(update.queued, 'row')} to answer.\n",
            terminal.render(summary),
        )
    if not taken:
        complain("No labels were taken in." + ("" if update.problems else " Fill in the `label` column, and save."))
    if update.problems:
        raise Exit(INCOMPLETE if taken else BAD_INPUT)
