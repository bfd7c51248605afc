"""`judgekit calibrate`: measure a judge against people."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import INCOMPLETE, complain, show, show_json
from judgekit.errors import InputError
from judgekit.grading.options import RunOptions, Settings
from judgekit.records.run_files import require_apart
from judgekit.reports import calibration_text, summarize, wording
from judgekit.runs.run import Run
from judgekit.vetting.calibrate import calibrate, calibrate_examples, calibrate_verdicts

_FOR_LABELS = {"labels", "hand_picked", "pass_mark", "max_error", "max_missed", "encoding"}
_FOR_GRADE_ALONE = ("out", "no_content", "format", "columns", "calibration", "cascade", "batch")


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
    run = runs or None
    if [run, verdicts, rubric].count(None) != 2:
        raise InputError("Give one of: a RUN folder, --verdicts CSV with --labels CSV, or --rubric with --judge.")
    for name, given, allowed, needs in (
        ("verdicts", verdicts, "labels" in options, "--labels"),
        ("decisions", decisions, verdicts, "--verdicts; a run's decisions are in its grades.jsonl"),
        ("examples", examples, rubric, "--rubric"),
        ("labels", "labels" in options, not rubric, "a run or --verdicts; examples carry their own labels"),
        ("pass_mark", "pass_mark" in options, "labels" in options, "--labels"),
        ("judge", "judge" in options, not run, "--verdicts or --rubric; a run has been judged already"),
        *(
            (name, True, rubric, "--rubric; no judge is asked here")
            for name in sorted(options.keys() - _FOR_LABELS - {"judge"})
        ),
    ):
        if given and not allowed:
            raise InputError(f"--{name.replace('_', '-')} needs {needs}.")
    sources = [source for folder in run or () for source in Run.load(folder).manifest.sources]
    for target in filter(None, (out, decisions)):
        require_apart(target, [options.get("labels"), verdicts, rubric, *sources])

    trouble = []
    if run:
        calibration = calibrate(run, **options)
    elif verdicts:
        calibration = calibrate_verdicts(verdicts, judges=options.pop("judge", ()), decisions=decisions, **options)
    else:
        options["out"] = Path("runs", f"{Path(str(rubric)).stem}-examples")
        calibration, published = calibrate_examples(str(rubric), examples, **options)
        trouble = list(wording.trouble(published.summary))
    if out:
        calibration.save(out)
    if as_json:
        show_json(calibration.printed())
    else:
        show(calibration_text.render(calibration))
        if run and len(run) == 1 and calibration.more_labels:
            show(wording.more_labels(summarize(run[0])) or "")
    if trouble:
        complain("\n".join(trouble))
        sys.exit(INCOMPLETE)
