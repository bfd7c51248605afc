"""`judgekit replay`: a recorded trace through a harness again."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from judgekit.cli.options import Json
from judgekit.cli.output import INCOMPLETE, complain, show, show_json
from judgekit.cli.run import Harness, HarnessCommand, Model, ModelUrl, PassEnv


def command(
    traces: Annotated[Path, Argument(help="A trace file or a run folder.")],
    id: Annotated[str | None, Option(help="Which trace, by its id or its task's.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.yaml", help="Keep the replay as a regression scenario.")
    ] = None,
    result: Annotated[
        list[str] | None, Option(metavar="STEP=TEXT", help="Change what the tool call at this step returns.")
    ] = None,
    input: Annotated[str | None, Option(metavar="TEXT", help="Change the user's request.")] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="Change the system prompt.")] = None,
    harness: Harness = None,
    harness_cmd: HarnessCommand = None,
    model: Model = None,
    model_url: ModelUrl = None,
    pass_env: PassEnv = None,
    json: Json = False,
) -> None:
    """Play a recorded trace through a harness again, with no real side effects, and show what differs."""
    from judgekit.bench.diff import pick_trace
    from judgekit.bench.replay import parse_results, replay
    from judgekit.bench.terminal import render_diff
    from judgekit.reports.wording import one_line

    played = replay(
        pick_trace(traces, id),
        harness,
        results=parse_results(result or ()),
        input=input,
        system=system,
        save_as=out,
        command=harness_cmd,
        model=model,
        model_url=model_url,
        pass_env=pass_env or (),
    )
    if json:
        show_json(played)
    else:
        show(render_diff(played.diff))
    if played.error:
        complain(f"The replay ended early, with {played.stop_reason}: {one_line(played.error)}")
    if (result or input or system) and not model:
        complain(
            "The model's replies were the recorded ones. Add --model to see what a live model does with the change."
        )
    if out:
        complain(f"Wrote {out}. Run it with: judgekit run {out} --harness FILE.py:NAME")
    if played.stop_reason == "model_unavailable":
        raise Exit(INCOMPLETE)
