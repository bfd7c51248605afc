"""`judgekit replay`: recorded traces through a harness again."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any, cast

from msgspec import to_builtins
from typer import Argument, Exit, Option

from judgekit.cli.options import Json, with_flags
from judgekit.cli.output import INCOMPLETE, complain, progress_bar, show, show_json, show_run
from judgekit.cli.run import Harness
from judgekit.errors import InputError
from judgekit.grading.options import Settings
from judgekit.harness.diff import pick_trace
from judgekit.harness.options import HarnessOptions, ShadowOptions
from judgekit.harness.replay import parse_results, replay
from judgekit.harness.shadow import ShadowJob
from judgekit.harness.terminal import render_diff, render_shadow
from judgekit.model.run_files import is_run_folder, require_apart
from judgekit.model.trace import OUTAGE
from judgekit.readers import read_traces
from judgekit.reports.wording import listed
from judgekit.runs.folders import default_folder
from judgekit.utils.files import is_yaml
from judgekit.utils.keywords import flag_for
from judgekit.utils.text import one_line


@with_flags(ShadowOptions, Settings)
def command(
    traces: Annotated[Path, Argument(help="Trace files or a run folder.")],
    id: Annotated[str | None, Option(help="Replay only this trace, by its id or its task's.")] = None,
    rubric: Annotated[
        str | None,
        Option(
            "--rubric", "-r", metavar="NAME|FILE", help="What to grade the replays by, or what a case must keep to."
        ),
    ] = None,
    result: Annotated[
        list[str] | None, Option(metavar="STEP=TEXT", help="Change what the tool call at this step returns.")
    ] = None,
    input: Annotated[str | None, Option(metavar="TEXT", help="Change the user's request.")] = None,
    harness: Harness = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Play recorded traces through a harness again, with no real side effects, and show what differs.

    With one trace, -o FILE.yaml keeps it as a case. A set is played as a shadow run, into the folder that -o names.
    """
    out = Path(options.pop("out")) if "out" in options else None
    if id or result or input or _is_for_one(traces, out, options.get("encoding")):
        return _replay_one(traces, id, out, rubric, parse_results(result or ()), input, harness, json, options)
    options["out"] = out or default_folder(traces, suffix="-replay")
    job = ShadowJob(traces, harness, rubric, cast(ShadowOptions, options))
    with progress_bar("Replaying", lambda: len(job.scenarios)) as advance:
        published, shadow = job.run(on_trial=advance)
    return show_run(
        published, json, to_builtins(published.summary) | {"replay": shadow}, after=["", render_shadow(shadow)]
    )


def _is_for_one(traces: Path, out: Path | None, encoding: str | None) -> bool:
    """Whether `out` names a case or, with no `out`, whether there is no second trace."""
    if out:
        return is_yaml(out)
    first_two = islice(read_traces(traces, encoding=encoding, on_error=lambda _: None), 2)
    return len(list(first_two)) < 2


def _replay_one(
    source: Path,
    id: str | None,
    out: Path | None,
    rubric: str | None,
    results: dict[int, str],
    input: str | None,
    harness: str | None,
    json: bool,
    options: dict[str, Any],
) -> None:
    strays = options.keys() - {"encoding", "system", *HarnessOptions.__annotations__}
    if strays:
        raise InputError(f"{flag_for(min(strays))} is for a whole set of traces. Leave it out, or give -o RUN.")
    if out:
        require_apart(out, [source])
    elif rubric:
        raise InputError("With one trace, --rubric says what its case must keep to. Add -o FILE.yaml.")
    trace = pick_trace(source, id, options.pop("encoding", None))
    run = source if is_run_folder(source) else None
    played = replay(
        trace, harness, results=results, input=input, save_as=out, rubric=rubric or "agent", run=run, **options
    )
    if json:
        show_json(played)
    else:
        show(render_diff(played.diff))
    if played.error:
        complain(f"The replay ended early, with {played.stop_reason}: {one_line(played.error)}")
    if (results or input or "system" in options) and "model" not in options:
        complain(
            "The model's replies were the recorded ones. Add --model to see what a live model does with the change."
        )
    if played.wants:
        complain(f"Wrote {out}. The trace failed, so the case wants what is right: {listed(played.wants)}.")
        complain(f"It fails until that is mended. Run it with: judgekit run {out} --harness FILE.py:NAME --model NAME")
    elif out:
        complain(
            f"Wrote {out}, which wants the same calls and answer. If those are wrong, give a --rubric that says so."
        )
        complain(f"Run it with: judgekit run {out} --harness FILE.py:NAME")
    if played.stop_reason == OUTAGE:
        raise Exit(INCOMPLETE)
