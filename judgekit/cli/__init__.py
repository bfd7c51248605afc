"""The command line. Each module is one command: it parses, calls and prints."""

import gc
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from judgekit.cli.output import BAD_INPUT, complain
from judgekit.errors import InputError
from judgekit.version import __version__

GROUPS = {
    "Grade": {
        "grade": "Grade traces: checks first, then questions for the judge",
        "discover": "Find the ways in which traces fail, and draft a rubric",
        "prefer": "Say which of two sets of traces is better, blind and in both orders",
        "init": "Write a starter rubric and the judge's prompts",
        "checks": "List the checks that a rubric can use",
        "convert": "Convert traces to judgekit's own format",
    },
    "Measure the judge": {
        "view": "Read and label runs in a browser",
        "review": "Send a sample and the doubtful verdicts to people, and take their answers back",
        "calibrate": "Measure the judge against people, and correct the pass rate",
        "probe": "Test a judge with no labels",
        "tune": "Write guidance where the judge disagrees with people",
    },
    "Decide": {
        "report": "Summarise a run, and export it for other tools",
        "compare": "Say whether one run is better or worse than another",
        "gate": "Decide on a release",
        "monitor": "Show trends over time, and alert on real changes",
    },
    "Run": {
        "run": "Run your agent over tasks, or a harness against scenarios with mock tools",
        "tasks": "Turn a run's failing traces into tasks for `run --agent`",
        "replay": "Play recorded traces through a harness again",
        "diff": "Show where two traces first part",
    },
}
COMMANDS = [name for commands in GROUPS.values() for name in commands]


def overview() -> str:
    """The top-level help. It is written here because loading Typer takes ten times as long as all the rest."""
    lines = ["Usage: judgekit COMMAND [ARGS]...", "", "Grade AI-agent traces, and get a number you can defend."]
    for group, commands in GROUPS.items():
        lines += ["", f"{group}:", *(f"  {name:<11}{summary}" for name, summary in commands.items())]
    return "\n".join([*lines, "", "Start with `judgekit discover traces.jsonl`, or `grade`. Every command has --help."])


def build_cli(names: Iterable[str] = COMMANDS) -> Any:
    import typer

    app = typer.Typer(
        callback=lambda: None, add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    for name in names:
        command = import_module(f"judgekit.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return _tidied(typer.main.get_command(app))


def _tidied(command: Any) -> Any:
    """Typer's help puts `<bool>` after a flag, as if it took a value."""
    for parameter in command.params:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _tidied(subcommand)
    return command


def main() -> None:
    first = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if first in ("-h", "--help", "--version"):
        print(f"judgekit {__version__}" if first == "--version" else overview())
        return
    # Records hold no cycles, and by default the collector would walk them again and again.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        # Traces hold text that a legacy console has no bytes for.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        build_cli([first] if first in COMMANDS else COMMANDS)(prog_name="judgekit")
    except (InputError, OSError) as error:
        from judgekit.redaction.redaction import without_keys

        complain(without_keys(f"error: {_explained(error) if isinstance(error, OSError) else error}"))
        sys.exit(BAD_INPUT)


def _explained(error: OSError) -> str:
    remedy = "Check the path." if isinstance(error, FileNotFoundError) else "Check the disk's space and permissions."
    return f"{error.filename or 'could not write'}: {error.strerror or error}. {remedy}"
