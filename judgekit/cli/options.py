"""Options that several commands share."""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from judgekit.errors import InputError

Command = TypeVar("Command", bound=Callable[..., None])

Traces = Annotated[list[str], Argument(metavar="TRACES...", help="Files, folders, URLs, or - for standard input.")]
FormatName = Annotated[
    str | None,
    Option("--format", metavar="NAME|FILE.py:NAME", help="The traces' format, or your own reader. Default: detect it."),
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=NAME", help="The column or key that holds a field, as in output='Bot reply'."),
]
RubricName = Annotated[
    str, Option("--rubric", "-r", metavar="NAME|FILE", help="A YAML file, or agent, support, rag, coding or safety.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[Path | None, Option("--out", "-o", metavar="RUN", help="The run folder to write or resume.")]
CheckFiles = Annotated[
    list[Path] | None, Option("--checks", metavar="FILE.py", help="A Python file with checks of your own.")
]
Judges = Annotated[
    list[str] | None,
    Option(
        "--judge",
        metavar="MODEL",
        rich_help_panel="Judge",
        help="The judge, by its litellm name. Of several, the first whose maker is not the agent's is used.",
    ),
]
BaseUrl = Annotated[
    str | None,
    Option("--base-url", metavar="URL", rich_help_panel="Judge", help="A server such as vLLM, llama.cpp or a gateway."),
]
Concurrency = Annotated[
    int, Option("-j", "--concurrency", metavar="N", rich_help_panel="Limits", help="The most requests in flight.")
]
AllowSameVendor = Annotated[
    bool, Option("--allow-same-vendor", rich_help_panel="Judge", help="Let a judge grade its own maker's models.")
]


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    if bad := next((pair for pair in pairs or () if "=" not in pair), None):
        raise InputError(f"--column {bad}: which field is that? Write FIELD=NAME, as in --column output={bad}.")
    return dict(pair.split("=", 1) for pair in pairs or ())


def flag(panel: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=metavar is not None)


Batch = Annotated[bool, flag("Limits", "Use the provider's half-price batch API.", "--batch")]


def _judge_flags(
    *,
    judge: Judges = None,
    base_url: BaseUrl = None,
    allow_same_vendor: AllowSameVendor = False,
    agent_maker: Annotated[
        str | None, flag("Judge", "Who made the agent's model, if its name does not say.", metavar="NAME")
    ] = None,
    judge_maker: Annotated[
        str | None, flag("Judge", "Who made the judge, if its name does not say.", metavar="NAME")
    ] = None,
    panel: Annotated[bool, flag("Judge", "Ask every judge, and go by the majority.", "--panel")] = False,
    votes: Annotated[int, flag("Judge", "Ask each order this many times.", metavar="N")] = 1,
    prompts: Annotated[Path | None, flag("Judge", "A folder of prompt templates to use.", metavar="DIR")] = None,
    context_window: Annotated[int | None, flag("Judge", "The judge's window, in tokens.", metavar="N")] = None,
    concurrency: Concurrency = 16,
    timeout: Annotated[float, flag("Limits", "The deadline for one request.", metavar="SECONDS")] = 120,
    rpm: Annotated[int | None, flag("Limits", "The most requests a minute, per judge.", metavar="N")] = None,
    tpm: Annotated[int | None, flag("Limits", "The most tokens a minute, per judge.", metavar="N")] = None,
    max_cost: Annotated[float | None, flag("Limits", "The most to spend on this invocation.", metavar="USD")] = None,
    price: Annotated[
        tuple[float, float] | None, flag("Limits", "Dollars per million input and output tokens.", metavar="IN OUT")
    ] = None,
    cache: Annotated[Path | None, flag("Limits", "A reply cache to share between runs.", metavar="FILE")] = None,
    redact_personal: Annotated[
        bool, flag("Privacy", "Also mask emails, phones, cards, IBANs and national ids.", "--redact-personal")
    ] = False,
    redact: Annotated[list[str] | None, flag("Privacy", "Also mask what this matches.", metavar="REGEX")] = None,
) -> None:
    """Only this signature is used."""


def with_flags(flags: Callable[..., None]) -> Callable[[Command], Command]:
    """Add the parameters of `flags` to a command, which takes them as `**options`."""

    def add(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        command.__signature__ = Signature([*own, *signature(flags).parameters.values()])  # type: ignore[attr-defined]
        return command

    return add


def with_judge_flags(command: Command) -> Command:
    return with_flags(_judge_flags)(command)
