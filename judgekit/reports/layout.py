"""The shapes that everything printed to a terminal is made of."""

from collections.abc import Container, Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text


def screen(*sections: Iterable[RenderableType]) -> RenderableType:
    """The sections that have anything in them, with an empty line between."""
    lines: list[RenderableType] = []
    for section in filter(None, map(list, sections)):
        lines += [*section, Text()]
    return Group(*lines[:-1])


def table(*titles: str, right: Container[int] = (), whole: Container[int] = (), gap: int = 2) -> Table:
    """Columns with no rules, and no header if the titles are empty. Those in `whole` never wrap."""
    made = Table(box=None, pad_edge=False, padding=(0, gap, 0, 0), header_style="dim", show_header=any(titles))
    for number, title in enumerate(titles):
        made.add_column(title, justify="right" if number in right else "left", no_wrap=number in whole, overflow="fold")
    return made


def fields(rows: Iterable[tuple[str, RenderableType]], style: str) -> Table:
    made = table("", "", whole=[0])
    for title, value in rows:
        made.add_row(Text(title, style), Text(value) if isinstance(value, str) else value)
    return made
