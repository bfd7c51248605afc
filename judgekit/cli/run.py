"""`judgekit run`: an agent over tasks, or a harness against scenarios."""

from pathlib import Path
from typing import Annotated, Any, cast

from msgspec import to_builtins
from typer import Argument, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import progress_bar, show, show_decision, show_plan, show_run
from judgekit.errors import InputError
from judgekit.grading.options import Settings
from judgekit.harness.options import ScenarioOptions
from judgekit.model.run_files import GATE, REPORT
from judgekit.runner.options import AgentOptions
from judgekit.runs.folders import default_folder
from judgekit.utils.keywords import declared, flag_in

Harness = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="The function to test, or `reference` for the bundled one.")
]


class _Options(AgentOptions, ScenarioOptions, total=False):
    pass


@with_flags(_Options, Settings)
def command(
    tasks: Annotated[
        list[str],
        Argument(
            help="With --agent, tables or JSON lines of tasks. Otherwise scenarios: YAML files or folders, or from the "
            "bundled suite `all`, an id, a tag or a level."
        ),
    ],
    agent: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Your agent, with its own model and tools.")
    ] = None,
    rubric: Annotated[
        str | None, Option("--rubric", "-r", metavar="NAME|FILE", help="What to grade the agent by. Default: agent.")
    ] = None,
    harness: Harness = None,
    listing: Annotated[bool, Option("--list", help="List the scenarios, and run nothing.")] = False,
    json: Json = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Price the judge's work on an agent; play nothing.")] = False,
    **options: Any,
) -> None:
    """Run your agent over a table of tasks and grade it; or benchmark a harness against scenarios, with mock tools."""
    own = {"--harness": harness, "--list": listing} if agent else {"--rubric": rubric, "--dry-run": dry_run}
    strays = [flag for flag, value in own.items() if value]
    for name in sorted(options.keys() - declared(AgentOptions if agent else ScenarioOptions).keys()):
        strays.append(flag_in(_Options, name))
    if strays:
        remedy = "is for scenarios, and not for --agent" if agent else "is for an agent. Add --agent FILE.py:NAME"
        raise InputError(f"{strays[0]} {remedy}.")
    if not listing:
        options["out"] = options.get("out") or default_folder(tasks[0])
    if agent:
        return _run_agent(tasks, agent, rubric or "agent", json, dry_run, cast(AgentOptions, options))
    return _run_scenarios(tasks, harness, listing, json, cast(ScenarioOptions, options))


def _run_agent(tasks: list[str], agent: str, rubric: str, json: bool, dry_run: bool, options: AgentOptions) -> None:
    from judgekit.runner.runner import AgentJob

    job = AgentJob(list(map(Path, tasks)) if len(tasks) > 1 else tasks[0], agent, rubric, options)
    if dry_run:
        return show_plan(job.plan(), json)
    with progress_bar("Running trials", lambda: len(job.trials)) as advance:
        published = job.run(advance)
    if job.decision:
        folder = published.run.path
        show_decision(job.decision, json, f"Comment  {folder / GATE}\nReport   {folder / REPORT}")
    return show_run(published, json)


def _run_scenarios(
    sources: list[str], harness: str | None, listing: bool, json: bool, options: ScenarioOptions
) -> None:
    from judgekit.harness.runner import chosen_scenarios, play
    from judgekit.harness.summary import summarize_harness
    from judgekit.harness.terminal import render_scenarios, render_summary

    for name in sources:
        if name.lower().endswith((".csv", ".jsonl", ".xlsx", ".parquet")):
            raise InputError(f"{name}: a table of tasks needs an agent to run. Add --agent FILE.py:NAME.")
    chosen = chosen_scenarios(sources, options)
    if listing:
        return show(render_scenarios(chosen))
    with progress_bar("Running trials", lambda: sum(options.get("trials") or s.trials for s in chosen)) as advance:
        published, traces = play(chosen, harness, options | {"on_trial": advance})
    figures = summarize_harness(published.run, traces)
    result = to_builtins(published.summary) | {"harness": figures}
    return show_run(published, json, result, after=["", render_summary(figures)])
