"""`judgekit probe`: test a judge with no labels."""

from pathlib import Path
from typing import Annotated, Any

from rich.text import Text
from typer import Option

from judgekit.calibration.probe import ProbeOptions, ProbeReport, probe
from judgekit.cli.options import Json, RubricName, Traces, with_flags
from judgekit.cli.output import progress_bar, show, show_judge_test
from judgekit.grading.options import Settings
from judgekit.reports import layout, wording

_STYLES = {"flaw": "bold red", "sound": "green", "not enough evidence": "yellow"}


@with_flags(ProbeOptions, Settings)
def command(
    traces: Traces,
    rubric: RubricName = "agent",
    limit: Annotated[int, Option(min=1, help="How many traces to change.")] = 40,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Test a judge by changing traces in ways that must not matter, and in ways that must."""
    options.setdefault("cache", Path("runs", "probe.sqlite"))
    with progress_bar("Probing") as advance:
        report = probe(traces, rubric, limit, progress=advance, **options)
    show_judge_test(report, as_json, _show)


def _show(report: ProbeReport) -> None:
    table = layout.table("measured", "n", "rate", "")
    for finding in report.probes.values():
        said = finding.flaw if finding.conclusion == "flaw" else finding.conclusion
        rate = wording.estimate(finding.estimate) if finding.estimate else "-"
        table.add_row(finding.measures, f"{finding.n:,}", rate, Text(said, _STYLES[finding.conclusion]))
    unsettled = [finding for finding in report.probes.values() if finding.conclusion == "not enough evidence"]
    headline = "No flaw found."
    if report.flaws:
        headline = f"The judge {'; '.join(report.flaws)}."
    elif unsettled:
        headline = f"No flaw is certain, but {len(unsettled)} cannot be ruled out. Probe more tasks with --limit."
    show(Text(headline, "bold"), "", table, "")
    show(f"On {wording.count(report.traces, 'trace')}. 95% intervals cover the sampling of tasks.")
    if report.unanswered:
        show(f"{wording.count(report.unanswered, 'question')} got no answer. Run this again to ask them.")
