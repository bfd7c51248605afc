"""The command line. Each module is one command: it parses, calls and prints."""

import gc
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer

from judgekit.cli.output import BAD_INPUT, complain
from judgekit.errors import InputError
from judgekit.version import __version__

GROUPS = {
    "Grade": ("grade", "prefer", "init", "checks", "convert"),
    "Measure the judge": ("review", "calibrate", "probe", "tune"),
    "Decide": ("report", "compare", "gate", "monitor"),
    "Test a harness": ("run", "replay", "diff"),
}
COMMANDS = {name: group for group, names in GROUPS.items() for name in names}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"judgekit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Grade AI-agent traces, and get a number you can defend. Start with: judgekit grade traces.jsonl"""


def build_cli(names: Iterable[str] = COMMANDS) -> Any:
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False)
    for name in names:
        command = import_module(f"judgekit.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=COMMANDS[name])
        else:
            app.command(name, rich_help_panel=COMMANDS[name])(command)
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
    # Records hold no cycles, and by default the collector would walk them again and again.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        # Traces hold text that a legacy console has no bytes for.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        build_cli(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)(prog_name="judgekit")
    except (InputError, OSError) as error:
        from judgekit.redaction import without_keys

        complain(without_keys(f"error: {_explained(error) if isinstance(error, OSError) else error}"))
        sys.exit(BAD_INPUT)


def _explained(error: OSError) -> str:
    remedy = "Check the path." if isinstance(error, FileNotFoundError) else "Check the disk's space and permissions."
    return f"{error.filename or 'could not write'}: {error.strerror or error}. {remedy}"
