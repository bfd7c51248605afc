"""`judgekit grade`: the main job."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judgekit.cli.options import (
    Batch,
    CheckFiles,
    Columns,
    FormatName,
    Json,
    Out,
    RubricName,
    Traces,
    flag,
    parse_columns,
    with_flags,
    with_judge_flags,
)
from judgekit.cli.output import progress_bar, show, show_json, show_run

if TYPE_CHECKING:
    from judgekit.judging.dry_run import Plan


def _grade_flags(
    *,
    checks_only: Annotated[bool, Option("--checks-only", help="Leave the questions out.")] = False,
    checks: CheckFiles = None,
    format: FormatName = None,
    judge_all: Annotated[bool, flag("Judge", "Ask even after a critical check has failed.", "--judge-all")] = False,
    sample: Annotated[float, flag("Judge", "Judge a stable share of traces; check all.", metavar="SHARE")] = 1.0,
    labels: Annotated[Path | None, flag("Calibration", "People's labels, to measure the judge.", metavar="CSV")] = None,
    hand_picked: Annotated[bool, flag("Calibration", "The labels are no random sample.", "--hand-picked")] = False,
    max_error: Annotated[float | None, flag("Calibration", "The error to certify.", metavar="SHARE")] = None,
    max_missed: Annotated[
        float | None, flag("Calibration", "The share of failures that may pass.", metavar="SHARE")
    ] = None,
    calibration: Annotated[Path | None, flag("Calibration", "A saved calibration to apply.", metavar="FILE")] = None,
    cascade: Annotated[
        bool, flag("Calibration", "Ask the second order, and later judges, only in doubt.", "--cascade")
    ] = False,
    dry_run: Annotated[bool, flag("Limits", "Give requests, tokens and price; send nothing.", "--dry-run")] = False,
    batch: Batch = False,
    workers: Annotated[int, flag("Limits", "Processes for reading and checks.", metavar="N")] = 1,
    cluster: Annotated[str | None, flag("Limits", "A Dask scheduler to use instead.", metavar="ADDRESS")] = None,
    keep_reasoning: Annotated[
        bool, flag("Privacy", "Send and store the agent's hidden reasoning.", "--keep-reasoning")
    ] = False,
    no_content: Annotated[bool, flag("Privacy", "Store no transcript, quote or reason.", "--no-content")] = False,
) -> None:
    """Only this signature is used."""


@with_judge_flags
@with_flags(_grade_flags)
def command(
    traces: Traces,
    rubric: RubricName = "agent",
    out: Out = None,
    column: Columns = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Grade traces: checks first, then questions for the judge. Run it again to resume."""
    from judgekit.grading.job import default_folder
    from judgekit.grading.traces import GradeSettings, Grading
    from judgekit.readers import read_traces

    settings = GradeSettings(out=out or default_folder(traces[0]), columns=parse_columns(column), **options)
    if settings.dry_run:
        plan = Grading(traces, rubric, settings).plan()
        return show_json(plan) if as_json else show(_describe(plan))

    def count() -> int:
        return sum(1 for _ in read_traces(*traces, format=settings.format, columns=settings.columns, on_error=len))

    # Reading everything twice is only worth it where the judge is the slow part, and a pipe cannot be.
    rereadable = all(Path(source).is_file() or Path(source).is_dir() for source in traces)
    with progress_bar("Grading", count if rereadable and settings.endpoints else None) as advance:
        finished = Grading(traces, rubric, replace(settings, progress=advance)).run()
    return show_run(finished, as_json)


def _describe(plan: "Plan") -> str:
    from judgekit.reports.wording import dollars

    price = "unknown; give --price IN OUT, in dollars per million tokens"
    if plan.cost_usd is not None and plan.cost_uncached_usd is not None:
        price = f"about {dollars(plan.cost_usd)}, or {dollars(plan.cost_uncached_usd)} if the provider caches nothing"
    return (
        f"Requests  {plan.requests:,}, besides {plan.reused:,} replies already stored\n"
        f"Tokens    about {plan.input_tokens:,} in and {plan.output_tokens:,} out, plus any hidden reasoning\n"
        f"Price     {price}\n"
        "Nothing was sent."
    )
