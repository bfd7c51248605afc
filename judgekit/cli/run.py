"""`judgekit run`: benchmark a harness."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from judgekit.cli.options import CheckFiles, Json, Out, with_judge_flags
from judgekit.cli.output import INCOMPLETE, progress_bar, show, show_json

Harness = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="The function to test, or `reference` for the bundled one.")
]
HarnessCommand = Annotated[
    str | None, Option(metavar="COMMAND", help="A command to test instead. It gets its tools over MCP.")
]
Model = Annotated[str | None, Option(metavar="NAME", help="A live model, by its litellm name, in place of the script.")]
ModelUrl = Annotated[str | None, Option(metavar="URL", help="The live model's endpoint.")]
PassEnv = Annotated[list[str] | None, Option(metavar="NAME", help="Let the harness see this environment variable.")]


@with_judge_flags
def command(
    scenarios: Annotated[
        list[str], Argument(help="YAML files or folders; or from the bundled suite `all`, an id, a tag or a level.")
    ],
    harness: Harness = None,
    harness_cmd: HarnessCommand = None,
    tools: Annotated[Path | None, Option(metavar="FILE.py", help="Your own tools, for contract scenarios.")] = None,
    model: Model = None,
    model_url: ModelUrl = None,
    trials: Annotated[int | None, Option(min=1, help="Trials of each scenario, whatever it says itself.")] = None,
    seed: Annotated[int, Option(help="Decides the values that scenarios draw.")] = 0,
    only: Annotated[list[str] | None, Option(metavar="WORD", help="Keep scenarios of this id, tag or level.")] = None,
    pass_env: PassEnv = None,
    fresh: Annotated[bool, Option("--fresh", help="Run live trials again, even those that are finished.")] = False,
    listing: Annotated[bool, Option("--list", help="List the scenarios, and run nothing.")] = False,
    checks: CheckFiles = None,
    out: Out = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Benchmark a harness against scenarios, with mock tools, faults and a scripted or live model."""
    from msgspec import to_builtins

    from judgekit.bench.runner import run_scenarios
    from judgekit.bench.suite import load_scenarios
    from judgekit.bench.summary import summarize_harness
    from judgekit.bench.terminal import render_scenarios, render_summary
    from judgekit.grading.job import default_folder
    from judgekit.reports import summarize, terminal

    chosen = load_scenarios(*scenarios, seed=seed, only=only or (), checks=checks or ())
    if listing:
        show(render_scenarios(chosen))
        return
    with progress_bar("Running trials", lambda: sum(trials or scenario.trials for scenario in chosen)) as advance:
        run = run_scenarios(
            chosen,
            harness,
            command=harness_cmd,
            tools=tools,
            model=model,
            model_url=model_url,
            trials=trials,
            seed=seed,
            pass_env=pass_env or (),
            fresh=fresh,
            on_trial=advance,
            out=out or default_folder(scenarios[0]),
            checks=checks,
            **options,
        )
    summary, about_harness = summarize(run), summarize_harness(run)
    if json:
        show_json(to_builtins(summary) | {"harness": about_harness})
    else:
        show(terminal.render(summary), "", render_summary(about_harness))
    if summary.incomplete:
        raise Exit(INCOMPLETE)
