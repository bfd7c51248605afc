"""`judgekit calibrate`: measure a judge against people."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.cli.options import CheckFiles, Json, flag, with_judge_flags
from judgekit.cli.output import INCOMPLETE, complain, show, show_json
from judgekit.errors import InputError


@with_judge_flags
def command(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="A run folder.")] = None,
    labels: Annotated[Path | None, Option(metavar="CSV", help="People's labels.")] = None,
    max_error: Annotated[
        float | None, Option(metavar="SHARE", help="The error to certify among accepted verdicts; at first 0.1.")
    ] = None,
    max_missed: Annotated[
        float | None, Option(metavar="SHARE", help="Also bound the share of true failures accepted as passes.")
    ] = None,
    hand_picked: Annotated[bool, Option("--hand-picked", help="The labels are no random sample.")] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Save it for `grade --calibration`.")
    ] = None,
    as_json: Json = False,
    verdicts: Annotated[
        Path | None, flag("Instead of a run", "Any judge's recorded verdicts; --judge picks from them.", metavar="CSV")
    ] = None,
    decisions: Annotated[
        Path | None, flag("Instead of a run", "Write each recorded verdict's route here.", metavar="CSV")
    ] = None,
    rubric: Annotated[
        str | None, flag("Instead of a run", "Grade this rubric's labelled examples.", metavar="NAME|FILE")
    ] = None,
    examples: Annotated[Path | None, flag("Instead of a run", "Labelled examples of your own.", metavar="DIR")] = None,
    checks: CheckFiles = None,
    **options: Any,
) -> None:
    """Measure the judge against people: agreement, a review threshold and corrected pass rates."""
    from judgekit.reports import calibration_text, wording
    from judgekit.vetting import calibrate as calibrating

    if [run, verdicts, rubric].count(None) != 2:
        raise InputError("Give one of: a RUN folder, --verdicts CSV with --labels CSV, or --rubric with --judge.")
    for name, given, allowed, needs in (
        ("--verdicts", verdicts, labels, "--labels"),
        ("--decisions", decisions, verdicts, "--verdicts; a run's decisions are in its grades.jsonl"),
        ("--examples", examples, rubric, "--rubric"),
        ("--labels", labels, not rubric, "a run or --verdicts; examples carry their own labels"),
        ("--judge", options["judge"], not run, "--verdicts or --rubric; a run has been judged already"),
    ):
        if given and not allowed:
            raise InputError(f"{name} needs {needs}.")
    for target in filter(None, (out, decisions)):
        if target.resolve() in [source.resolve() for source in (labels, verdicts) if source]:
            raise InputError(f"{target}: writing here would overwrite an input. Choose another name.")

    bounds: dict[str, Any] = {"max_error": max_error, "max_missed": max_missed}
    trouble = []
    if run:
        calibration = calibrating.calibrate(run, labels, hand_picked=hand_picked, **bounds)
    elif verdicts and labels:
        calibration = calibrating.calibrate_verdicts(
            verdicts, labels, judges=options["judge"] or (), hand_picked=hand_picked, decisions=decisions, **bounds
        )
    else:
        options |= bounds | {"checks": checks, "out": Path("runs", f"{Path(str(rubric)).stem}-examples")}
        calibration, finished = calibrating.calibrate_examples(str(rubric), examples, **options)
        trouble = list(wording.trouble(finished.summary))
    if out:
        calibration.save(out)
    if as_json:
        show_json(calibration.printed())
    else:
        show(calibration_text.render(calibration))
        if run and any(c.labels_needed and c.labels < c.verdicts for c in calibration.criteria.values()):
            show(f"For more rows to label: judgekit review export {shlex.quote(str(run))} --audit 0.3")
    if trouble:
        complain("\n".join(trouble))
        sys.exit(INCOMPLETE)
