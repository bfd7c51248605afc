"""`judgekit tune`: better questions from disagreements."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judgekit.cli.options import CheckFiles, Json, RubricName, RunFolder, with_judge_flags
from judgekit.cli.output import show, show_vetting

if TYPE_CHECKING:
    from judgekit.vetting.tune import Tuning


@with_judge_flags
def command(
    run: RunFolder,
    rubric: RubricName = "agent",
    labels: Annotated[Path | None, Option(metavar="CSV", help="Labels to add to the run first.")] = None,
    writer: Annotated[str | None, Option(metavar="MODEL", help="Who proposes rewordings. Default: the judge.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="The new rubric. Default: NAME.tuned.yaml.")] = None,
    checks: CheckFiles = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Reword questions that the judge gets wrong, keeping only gains that hold on held-out tasks."""
    from judgekit.vetting.tune import tune

    tuning = tune(run, rubric, writer, labels=labels, out=out, checks=checks, **options)
    show_vetting(tuning, as_json, _show)


def _show(tuning: "Tuning") -> None:
    from judgekit.reports import wording

    for name, trial in tuning.criteria.items():
        line = f"{name}: {'adopted' if trial.adopted else 'unchanged'}; {trial.reason}."
        if trial.accuracy_before is not None and trial.accuracy_after is not None:
            change = f"{wording.percent(trial.accuracy_before)} to {wording.percent(trial.accuracy_after)}"
            line += f" Accuracy went from {change} on {wording.count(trial.held_out, 'label')}."
        show(line)
    if tuning.written:
        show("", tuning.diff, f"Wrote {tuning.written}. The labels used here cannot certify it: label other traces.")
