"""`judgekit replay`: a recorded trace through a harness again."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from judgekit.bench.diff import pick_trace
from judgekit.bench.replay import parse_results, replay
from judgekit.bench.runner import HarnessOptions
from judgekit.bench.terminal import render_diff
from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import INCOMPLETE, complain, show, show_json
from judgekit.cli.run import Harness
from judgekit.plumbing.text import one_line
from judgekit.readers.options import EncodingOption
from judgekit.records.run_files import require_apart


class _Options(HarnessOptions, EncodingOption, total=False):
    pass


@with_flags(_Options)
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
    json: Json = False,
    **options: Any,
) -> None:
    """Play a recorded trace through a harness again, with no real side effects, and show what differs."""
    if out:
        require_apart(out, [traces])
    results = parse_results(result or ())
    trace = pick_trace(traces, id, options.pop("encoding", None))
    played = replay(trace, harness, results=results, input=input, system=system, save_as=out, **options)
    if json:
        show_json(played)
    else:
        show(render_diff(played.diff))
    if played.error:
        complain(f"The replay ended early, with {played.stop_reason}: {one_line(played.error)}")
    if (result or input or system) and "model" not in options:
        complain(
            "The model's replies were the recorded ones. Add --model to see what a live model does with the change."
        )
    if out:
        complain(f"Wrote {out}. Run it with: judgekit run {out} --harness FILE.py:NAME")
    if played.stop_reason == "model_unavailable":
        raise Exit(INCOMPLETE)
