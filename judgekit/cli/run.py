"""`judgekit run`: benchmark a harness."""

from typing import Annotated, Unpack

from msgspec import to_builtins
from typer import Argument, Option

from judgekit.bench.runner import ScenarioOptions, chosen_scenarios, play
from judgekit.bench.summary import summarize_harness
from judgekit.bench.terminal import render_scenarios, render_summary
from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import progress_bar, show, show_run
from judgekit.grading.options import Settings
from judgekit.runs.folders import default_folder

Harness = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="The function to test, or `reference` for the bundled one.")
]


@with_flags(ScenarioOptions, Settings)
def command(
    scenarios: Annotated[
        list[str], Argument(help="YAML files or folders; or from the bundled suite `all`, an id, a tag or a level.")
    ],
    harness: Harness = None,
    listing: Annotated[bool, Option("--list", help="List the scenarios, and run nothing.")] = False,
    json: Json = False,
    **options: Unpack[ScenarioOptions],
) -> None:
    """Benchmark a harness against scenarios, with mock tools, faults and a scripted or live model."""
    chosen = chosen_scenarios(scenarios, options)
    if listing:
        show(render_scenarios(chosen))
        return
    options["out"] = options.get("out") or default_folder(scenarios[0])
    with progress_bar("Running trials", lambda: sum(options.get("trials") or s.trials for s in chosen)) as advance:
        published, traces = play(chosen, harness, options | {"on_trial": advance})
    figures = summarize_harness(published.run, traces)
    show_run(
        published, json, to_builtins(published.summary) | {"harness": figures}, after=["", render_summary(figures)]
    )
