"""`judgekit grade`: the main job."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judgekit.cli.options import Json, RubricName, Traces, with_flags
from judgekit.cli.output import progress_bar, show, show_json, show_run
from judgekit.grading.options import GradeOptions, Settings
from judgekit.grading.traces import TraceJob, read
from judgekit.reports.wording import dollars
from judgekit.runs.folders import default_folder

if TYPE_CHECKING:
    from judgekit.judging.dry_run import Plan


@with_flags(GradeOptions, Settings)
def command(
    traces: Traces,
    rubric: RubricName = "agent",
    as_json: Json = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Give requests, tokens and price; send nothing.")] = False,
    **options: Any,
) -> None:
    """Grade traces: checks first, then questions for the judge. Run it again to resume."""
    settings = Settings.of(options)
    settings = replace(settings, out=settings.out or default_folder(traces[0]))
    if dry_run:
        plan = TraceJob(traces, rubric, settings).plan()
        return show_json(plan) if as_json else show(_describe(plan))

    def count() -> int:
        return sum(1 for _ in read([*traces], settings, on_error=len))

    # Reading everything twice is only worth it where the judge is the slow part, and a pipe cannot be.
    rereadable = all(Path(source).is_file() or Path(source).is_dir() for source in traces)
    with progress_bar("Grading", count if rereadable and settings.endpoints else None) as advance:
        published = TraceJob(traces, rubric, replace(settings, progress=advance)).run()
    return show_run(published, as_json)


def _describe(plan: "Plan") -> str:
    price = "unknown; give --price IN OUT, in dollars per million tokens"
    if plan.cost_usd is not None:
        likely, low, high, uncached = (
            dollars(cost or 0)
            for cost in (plan.cost_usd, plan.cost_low_usd, plan.cost_high_usd, plan.cost_uncached_usd)
        )
        price = f"about {likely} ({low} to {high})"
        if (plan.cost_uncached_usd or 0) > 1.05 * plan.cost_usd:
            price += f", or about {uncached} if the provider caches nothing"
    return (
        f"Requests  {plan.requests:,}, besides {plan.reused:,} replies already stored\n"
        f"Tokens    about {plan.input_tokens:,} in and {plan.output_tokens:,} out\n"
        f"Price     {price}\n"
        "Nothing was sent."
    )
