"""judgekit review: rows out to people, and their answers back."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from judgekit.cli.options import Json, RunFolder
from judgekit.cli.output import BAD_INPUT, INCOMPLETE, complain, show, show_json
from judgekit.errors import InputError

command = Typer(
    help="Send a sample and the doubtful verdicts to people, and take their answers back.", no_args_is_help=True
)


@command.command()
def export(
    run: RunFolder,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="A .csv, .xlsx or .html file. By default, RUN/review.csv."),
    ] = None,
    budget: Annotated[int | None, Option(metavar="N", help="How many traces to ask for; at first up to 100.")] = None,
    more: Annotated[
        int | None, Option(metavar="N", help="Enlarge the sample, to narrow the intervals: N traces to answer.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Export every trace that deserves a look.")] = False,
    audit: Annotated[
        float | None, Option(metavar="SHARE", help="Make the sample at least this share of the run.")
    ] = None,
    show_judge: Annotated[
        bool, Option("--show-judge", help="Add the judge's answer and why the row was chosen. Both sway a reviewer.")
    ] = False,
    json: Json = False,
) -> None:
    """Write the queue for a colleague to answer, in a spreadsheet or on a page of its own."""
    from judgekit.reports.document import is_page
    from judgekit.reports.wording import count
    from judgekit.review.export import export_review

    if everything and budget is not None:
        raise InputError("--all lifts the limit that --budget sets. Give one of them.")
    limit: int | Literal["kept"] = "kept" if budget is None else budget
    written = export_review(
        run, out, budget=None if everything else limit, more=more, audit=audit, show_judge=show_judge
    )
    if json:
        show_json(written)
        return
    if not written.rows:
        show(f"{written.path} has nothing to answer. For a larger sample, give --more N.")
        return
    parts = {"of the random sample": written.sample, "in doubt": written.traces - written.sample}
    which = ", then ".join(f"{traces:,} {part}" for part, traces in parts.items() if traces)
    show(f"{written.path} has {count(written.traces, 'trace')} to read, in {count(written.rows, 'row')}: {which}.")
    if written.remaining:
        show(f"{written.remaining:,} more remain; raise --budget or pass --all to include them.")
    back = shlex.join(["judgekit", "review", "import", str(run)])
    if is_page(Path(written.path)):
        show(f"It opens in any browser, and gives a file to send back. Then: {back} FILE")
        return
    show(f"Fill in the `label` column from the top, then: {back} {shlex.quote(written.path)}")


@command.command("import")
def import_(
    run: RunFolder,
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Review or label files. RUN/review.csv is always read.")
    ] = None,
    random_sample: Annotated[
        bool, Option("--random-sample", help="The labels in FILE were drawn at random, and so correct the rates.")
    ] = False,
    pass_mark: Annotated[
        float | None, Option(metavar="RATING", help="Where the labels are ratings: the lowest that passes.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="That of the CSV files given, or else of review.csv, such as cp1252.")
    ] = None,
    json: Json = False,
) -> None:
    """Take in people's answers, and update the outcomes, the corrected rates and the report."""
    from judgekit.reports import terminal
    from judgekit.reports.wording import count
    from judgekit.review.importing import add_labels

    _, summary, update, _ = add_labels(
        run, files, random_sample=random_sample, pass_mark=pass_mark, encoding=encoding, lenient=True
    )
    for note in update.notes:
        complain(note)
    taken = update.new + update.corrected + update.repeated
    if json:
        show_json(update)
    elif taken:
        names = summary.unit.outcomes | {"review": "review" if summary.unit.can_fail else "open"}
        moves = Counter(f"{names[change.before]} to {names[change.after]}" for change in update.outcomes)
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


@command.command()
def carry(
    run: RunFolder,
    criteria: Annotated[
        list[str] | None, Argument(metavar="[CRITERION...]", help="Its id, or OLD=NEW. By default, every question.")
    ] = None,
    json: Json = False,
) -> None:
    """After grading with a reworded question or context that means the same, apply the earlier labels to it."""
    from judgekit.reports import terminal
    from judgekit.reports.wording import count
    from judgekit.review.importing import publish_carried

    _, summary, update, _ = publish_carried(run, criteria or ())
    for note in update.notes:
        complain(note)
    if json:
        show_json(update)
    elif update.carried:
        carried = (f"{name}: {count(number, 'label')} carried over." for name, number in update.carried.items())
        show(*carried, "", terminal.render(summary))
    else:
        show(
            "No label was given to another wording of these questions on the same trace. Grade with the new one first."
        )
