"""Options that several commands share."""

import json
import re
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.errors import InputError
from judgekit.utils.keywords import About, declared, flag_for

Command = Callable[..., None]

Traces = Annotated[list[str], Argument(metavar="TRACES...", help="Files, folders, URLs, or - for standard input.")]
RubricName = Annotated[
    str, Option("--rubric", "-r", metavar="NAME|FILE", help="A YAML file, or agent, support, rag, coding or safety.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
CheckFiles = Annotated[
    list[Path] | None, Option("--checks", metavar="FILE.py", help="A Python file with checks of your own.")
]

_TYPES: dict[str, Any] = {
    "": bool,
    "N": int,
    "SHARE": float,
    "SECONDS": float,
    "USD": float,
    "RATING": float,
    "IN OUT": tuple[float, float],
}


def with_flags(options: type, defaults: object = None, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each keyword in `options`. Those that the user gives arrive as `**options`."""
    shared = {
        name: about for name, (_, about) in declared(options).items() if about.flags != "" and name not in without
    }

    def add(command: Command) -> Command:
        @wraps(command)
        def given(**values: Any) -> None:
            for name, read in (("columns", _columns), ("judge_params", _parameters), ("judge_headers", _headers)):
                if values.get(name):
                    values[name] = read(values[name])
            command(**{name: value for name, value in values.items() if name not in shared or value is not None})

        *own, _ = signature(command).parameters.values()
        flags = [_flag(name, about, getattr(defaults, name, None)) for name, about in shared.items()]
        vars(given)["__signature__"] = Signature([*own, *flags])
        return given

    return add


def _flag(name: str, about: About, default: object) -> Parameter:
    kind = list[str] if about.takes.endswith("...") else _TYPES.get(about.takes, str)
    option = Option(
        *(about.flags or flag_for(name)).split(),
        help=f"{about.help} Default: {default}." if default else about.help,
        metavar=about.takes.removesuffix("...") or None,
        rich_help_panel=about.group,
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


def _columns(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--column {pair}: which field is that? Write FIELD=NAME, as in --column output={pair}.")
    return dict(pair.split("=", 1) for pair in pairs)


def _parameters(pairs: list[str]) -> dict[str, Any]:
    parameters = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals and text):
            raise InputError(f"--judge-param {pair}: write KEY=VALUE, as in --judge-param temperature=0.2.")
        try:
            parameters[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            if text.startswith(("{", "[")):
                raise InputError(f"--judge-param {name}: that is not JSON. Put the whole in single quotes.") from None
            parameters[name] = text
    return parameters


def _headers(lines: list[str]) -> dict[str, str]:
    # The line is not repeated in the error, since it may hold a key.
    pairs = [re.split(r"\s*[:=]\s*", line.strip(), maxsplit=1) for line in lines]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError("--judge-header needs a name and a value, as in --judge-header 'X-Team: search'.")
    return dict(pairs)
