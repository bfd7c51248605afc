from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from judgekit.cli.options import Json, RunFolder
from judgekit.cli.output import EXIT_STATUS, show_decision


def command(
    run: RunFolder,
    baseline: Annotated[
        list[Path] | None, Option(metavar="RUN", help="The run of what is released now. Several pool their trials.")
    ] = None,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A YAML file of release requirements.")] = None,
    markdown: Annotated[bool, Option("--markdown", help="Print it as a comment for a pull request.")] = False,
    as_json: Json = False,
) -> None:
    """Decide on a release. Exits 0 to release, 1 to block and 3 for not enough evidence."""
    from judgekit.decisions.comment import comment
    from judgekit.decisions.gate import gate

    result = gate(run, baseline, policy)
    if markdown and not as_json:
        print(comment(result), end="")
        raise Exit(EXIT_STATUS[result.decision])
    show_decision(result, as_json)
