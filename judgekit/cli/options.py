"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
        help="The judge, by its litellm name. Of several, the first from another maker than the agent's is used.",
    ),
]
BaseUrl = Annotated[
    str | None,
    Option("--base-url", metavar="URL", help="The judge's endpoint, such as a vLLM or llama.cpp server."),
]
Concurrency = Annotated[int, Option("-j", "--concurrency", min=1, help="The most requests in flight.")]
AllowSameVendor = Annotated[bool, Option("--allow-same-vendor", help="Let a judge grade models from its own maker.")]
