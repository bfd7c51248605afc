"""`judgekit tune`: guidance from disagreements."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from judgekit.calibration.tune import TuneOptions, Tuning, tune
from judgekit.cli.options import Json, RubricName, RunFolder, with_flags
from judgekit.cli.output import show, show_judge_test
from judgekit.grading.options import Settings
from judgekit.reports import wording
from judgekit.utils.text import one_line


@with_flags(TuneOptions, Settings)
def command(
    run: RunFolder,
    rubric: RubricName = "agent",
    writer: Annotated[str | None, Option(metavar="MODEL", help="Who proposes guidance. Default: the judge.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="The new rubric. Default: NAME.tuned.yaml.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Write guidance where the judge disagrees with people, keeping only gains that hold on held-out tasks."""
    show_judge_test(tune(run, rubric, writer, out=out, **options), as_json, _show)


def _show(tuning: Tuning) -> None:
    for name, trial in tuning.criteria.items():
        line = f"{name}: {'adopted' if trial.adopted else 'unchanged'}; {trial.reason}."
        if trial.accuracy_before is not None and trial.accuracy_after is not None:
            change = f"{wording.percent(trial.accuracy_before)} to {wording.percent(trial.accuracy_after)}"
            line += f" Accuracy went from {change} on {wording.count(trial.held_out, 'label')}."
        show(line)
        if trial.guidance and not trial.adopted:
            show(f"  The best candidate was: {one_line(trial.guidance, 2000)}")
    if tuning.written:
        show("", tuning.diff, f"Wrote {tuning.written}. Your labels still apply, but it takes others to certify it.")
    else:
        show("To give the judge the labels themselves, with their notes, grade with --learn-from RUN.")
