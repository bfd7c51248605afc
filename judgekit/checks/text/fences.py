"""What an answer offers in code fences."""

import re
from typing import NamedTuple

from judgekit.checks.text.stance import may_retract

# A word after the marks names a language only if the line ends there, or JSON follows.
_FENCE = re.compile(
    r"(?P<marks>(?<!`)`{3,}+|^~{3,}+)(?:(?P<block>[ \t]*+(?:[A-Za-z][\w+-]*+)?[ \t]*+\r?\n)|json)?"
    r"(?P<body>.*?)(?(block)(?:^[ \t]*+(?P=marks)|(?P=marks)(?=[ \t.]*+\r?$))|(?P=marks))",
    re.DOTALL | re.MULTILINE,
)
_MOST_MARKS = 100


class Fences(NamedTuple):
    bodies: list[str]
    prose: str
    ending: str
    """The prose after the last fence."""

    @property
    def contested(self) -> bool:
        """Whether the prose may overrule what is fenced."""
        return may_retract(self.prose)


def fences(text: str) -> Fences:
    bodies, prose, position = [], [], 0
    # Each fence that is never closed costs a pass over the text.
    if 0 < text.count("```") + text.count("~~~") <= _MOST_MARKS:
        for fence in _FENCE.finditer(text):
            prose.append(text[position : fence.start()])
            bodies.append(fence["body"].strip())
            position = fence.end()
    return Fences(bodies, "\n".join([*prose, text[position:]]), text[position:])
