"""`judgekit discover`: from a pile of traces to a rubric."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import INCOMPLETE, complain, show, show_json, show_plan
from judgekit.errors import InputError
from judgekit.failure_modes.discover import DiscoverJob, DiscoverOptions
from judgekit.grading.options import Settings
from judgekit.model.run_files import REPORT, is_run_folder
from judgekit.reports import mode_text, wording
from judgekit.runs.folders import default_folder
from judgekit.utils.files import is_yaml


@with_flags(DiscoverOptions, Settings)
def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run folder; or traces, which are first checked into one.")],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.yaml", help="Write a rubric, with a criterion for each mode.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Price the judge's work, and send nothing.")] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the ways in which traces fail, and draft a rubric from them or from a policy."""
    if out and not is_yaml(out):
        raise InputError(f"{out}: -o names the rubric to write. End it with .yaml.")
    job = DiscoverJob(run, out, options, None if is_run_folder(Path(run)) else default_folder(run, suffix="-modes"))
    if dry_run:
        return show_plan(job.plan(), as_json)
    found = job.run()
    if as_json:
        show_json(found)
    else:
        show(mode_text.render(found), "")
        if found.usage:
            show(f"Judge   {wording.spent(found.usage)}")
        show(f"Report  {Path(found.run, REPORT)}")
        if found.has_criteria:
            step = f"judgekit grade TRACES --rubric {out}" if out else "add -o rubric.yaml, to grade by these"
            show(f"Next    {step}")
    if out and not found.has_criteria:
        why = "no clause got a criterion" if found.policy else "there is no mode to grade"
        complain(f"{out} was not written, since {why}. `judgekit init` writes a starter rubric.")
    if found.incomplete:
        raise Exit(INCOMPLETE)
    return None
