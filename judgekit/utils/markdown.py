"""Markdown in which text stays text: only in a code span is it safe from becoming a link, an image or a mention."""

import re
from collections.abc import Iterable

from judgekit.utils.text import one_line

_HAS_MEANING = re.compile(r"[\\`*_~<>$&@#!|]|://|\w\.[^\W\d]{2}|:\w+:")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |" for cells in lines)


def code(text: str) -> str:
    line = one_line(text, 300).replace("`", "'").strip()
    return f"`{line}`" if line else ""


def prose(sentence: str) -> str:
    """Its own code spans are kept, and any other word that Markdown or GitHub would act on becomes one."""
    words = []
    for word in re.findall(r"`[^`]+`[.,:;]?(?!\S)|\S+", one_line(sentence, 1000)):
        opening, body, closing = re.fullmatch(r"(\(?)(.*?)([).,:;]*)", word).groups()  # type: ignore[union-attr]
        shown = code(body.strip("`")) if _HAS_MEANING.search(body) else re.sub(r"[\[\]]", r"\\\g<0>", body)
        words.append(opening + shown + closing)
    return " ".join(words)
