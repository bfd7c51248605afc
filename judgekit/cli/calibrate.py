"""`judgekit calibrate`: measure a judge against people."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.calibration.calibrate import calibrate, calibrate_examples, calibrate_verdicts, calibration_of
from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import INCOMPLETE, complain, show, show_json
from judgekit.errors import InputError
from judgekit.grading.options import RunOptions, Settings
from judgekit.model.run_files import require_apart
from judgekit.reports import calibration_text, summary_text
from judgekit.review.importing import add_labels
from judgekit.runs.run import Run
from judgekit.utils.keywords import flag_for

_FOR_LABELS = {"labels", "random_sample", "pass_mark", "max_error", "max_missed", "encoding"}
_FOR_GRADE_ALONE = ("out", "no_content", "format", "columns", "unit", "calibration", "cascade", "batch")


def _instead(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Instead of a run")


@with_flags(RunOptions, Settings, without=_FOR_GRADE_ALONE)
def command(
    runs: Annotated[
        list[Path] | None, Argument(metavar="[RUN...]", help="A run folder. Several pool their labels.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Save it for `grade --calibration`.")
    ] = None,
    as_json: Json = False,
    verdicts: Annotated[Path | None, _instead("Any judge's recorded verdicts; --judge picks from them.", "CSV")] = None,
    decisions: Annotated[Path | None, _instead("Write each recorded verdict's route here.", "CSV")] = None,
    rubric: Annotated[str | None, _instead("Grade this rubric's labelled examples.", "NAME|FILE")] = None,
    examples: Annotated[Path | None, _instead("Labelled examples of your own.", "DIR")] = None,
    **options: Any,
) -> None:
    """Measure the judge against people: what it is good for, and the corrected pass rates."""
    _require_one_source(runs, verdicts, rubric, decisions, examples, options)
    sources = [source for folder in runs or () for source in Run.load(folder).manifest.sources]
    for target in filter(None, (out, decisions)):
        require_apart(target, [options.get("labels"), verdicts, rubric, *sources])

    trouble, more_labels = [], None
    if runs and len(runs) == 1:
        published = add_labels(runs[0], **options)
        calibration, more_labels = calibration_of(published), summary_text.more_labels(published.summary)
    elif runs:
        calibration = calibrate(runs, **options)
    elif verdicts:
        calibration = calibrate_verdicts(verdicts, judges=options.pop("judge", ()), decisions=decisions, **options)
    else:
        options["out"] = Path("runs", f"{Path(str(rubric)).stem}-examples")
        calibration, published = calibrate_examples(str(rubric), examples, **options)
        trouble = list(summary_text.trouble(published.summary))
    if out:
        calibration.save(out)
    if as_json:
        show_json(calibration.printed())
    else:
        show(calibration_text.render(calibration))
        if more_labels:
            show(more_labels)
    if trouble:
        complain("\n".join(trouble))
        sys.exit(INCOMPLETE)


def _require_one_source(
    runs: list[Path] | None,
    verdicts: Path | None,
    rubric: str | None,
    decisions: Path | None,
    examples: Path | None,
    options: dict[str, Any],
) -> None:
    """Refuse anything but runs, verdicts or a rubric, with the flags that belong to that one."""
    if sum(source is not None for source in (runs or None, verdicts, rubric)) != 1:
        raise InputError("Give one of: a RUN folder, --verdicts CSV with --labels CSV, or --rubric with --judge.")
    if verdicts and "labels" not in options:
        raise InputError("--verdicts needs --labels.")
    if decisions and not verdicts:
        raise InputError("--decisions needs --verdicts; a run's decisions are in its grades.jsonl.")
    if examples and not rubric:
        raise InputError("--examples needs --rubric.")
    if "labels" in options and rubric:
        raise InputError("--labels needs a run or --verdicts; examples carry their own labels.")
    if "pass_mark" in options and "labels" not in options:
        raise InputError("--pass-mark needs --labels.")
    if "judge" in options and runs:
        raise InputError("--judge needs --verdicts or --rubric; a run has been judged already.")
    for_judging = options.keys() - _FOR_LABELS - {"judge"}
    if for_judging and not rubric:
        raise InputError(f"{flag_for(min(for_judging))} needs --rubric; no judge is asked here.")
