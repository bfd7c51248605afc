"""`judgekit grade`: the main job."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from judgekit.cli.options import Json, RubricName, Traces, with_flags
from judgekit.cli.output import progress_bar, show_plan, show_run
from judgekit.grading.options import GradeOptions, Settings
from judgekit.grading.traces import TraceJob, read
from judgekit.runs.folders import default_folder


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
    settings = replace(settings, out=settings.out or (None if settings.add else default_folder(traces[0])))
    if dry_run:
        plan = TraceJob(traces, rubric, settings).plan()
        return show_plan(plan, as_json)

    def count() -> int:
        return sum(1 for _ in read([*traces], settings, on_error=lambda _: None))

    # Reading everything twice is only worth it where the judge is the slow part, and a pipe cannot be.
    rereadable = all(Path(source).is_file() or Path(source).is_dir() for source in traces)
    counted = rereadable and settings.endpoints and not settings.precision
    with progress_bar("Grading", count if counted else None) as advance:
        published = TraceJob(traces, rubric, replace(settings, progress=advance)).run()
    return show_run(published, as_json)
