"""How commands speak: results on stdout, progress and warnings on stderr."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType

BLOCKED = 1
BAD_INPUT = 2
INCOMPLETE = 3


def show(*renderables: "RenderableType") -> None:
    """Print a result. Markup is off, so that text from a trace stays text."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else 120
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, str))


def show_json(result: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    sys.stdout.buffer.flush()


def complain(message: str) -> None:
    print(message, file=sys.stderr)
