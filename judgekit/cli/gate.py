from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from judgekit.cli.options import Json, RunFolder
from judgekit.cli.output import BLOCKED, INCOMPLETE, show, show_json


def command(
    run: RunFolder,
    baseline: Annotated[Path | None, Option(metavar="RUN", help="The run of what is released now.")] = None,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A YAML file of release requirements.")] = None,
    as_json: Json = False,
) -> None:
    """Decide on a release. Exits 0 to release, 1 to block and 3 for not enough evidence."""
    from judgekit.decisions.gate import gate
    from judgekit.decisions.terminal import render_gate

    result = gate(run, baseline, policy)
    if as_json:
        show_json(result)
    else:
        show(render_gate(result))
    raise Exit({"release": 0, "block": BLOCKED, "not_enough_evidence": INCOMPLETE}[result.decision])
