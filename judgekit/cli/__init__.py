"""The command line. Each module is one command: it parses, calls and prints."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from judgekit.cli.output import BAD_INPUT, complain
from judgekit.errors import InputError


def build_app(names: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Grade AI-agent traces, and get a number you can defend.")(lambda: None)
    for name in names:
        command = import_module(f"judgekit.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    known = [module.name for module in iter_modules(__path__) if module.name not in ("output", "options")]
    try:
        build_app([name for name in sys.argv[1:2] if name in known] or known)(prog_name="judgekit")
    except (InputError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(BAD_INPUT)
