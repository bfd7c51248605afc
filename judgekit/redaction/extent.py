"""Where a value ends."""

import re
from functools import cache
from typing import NamedTuple

from judgekit.redaction.heuristics import is_link

LONGEST_WORD = 256
"""A longer value is masked whatever it looks like. Were it passed over, each name within it would read it again."""
_OPENING = re.compile(r"""(?:[bru]|\[\s*|\*\*)?(\\{0,15}+(?:"{3}|["'])|&quot;|[`“‘「«])|(\*\*)(?=\w)""")
_CLOSERS = {"“": "”", "‘": "’", "「": "」", "«": "»"}
# A sign such as & or ; ends a value only where the next field begins, since passwords hold those signs too.
_BARE = re.compile(
    r"""(?:(?!&amp;|[&;,]\\*["']?[\w.-]{1,30}\\*["']?[=:]|&&|</|\\+[nrt"']|["'](?!\w)|(?<=[!-~])[\u3000-\ud7af])
    (?:\\++|[^\s`，。；、）！”]))++""",
    re.VERBOSE,
)


class ValueSpan(NamedTuple):
    start: int
    end: int
    quoted: bool


def read_value(text: str, at: int, opened: re.Match[str] | None) -> ValueSpan | None:
    """The value that begins here: what its quotes enclose, or else one word without the punctuation after it.

    `opened` is a quote that began before the value's name, as in `-u "ann:two words"`.
    """
    if opened and (inside := _up_to(opened[1]).match(text, at)):
        return ValueSpan(at, inside.end(), True)
    if opening := _OPENING.match(text, at):
        quote, at = opening[1] or opening[2], opening.end()
        # The quote in `input("Password: ")` closes a prompt.
        in_json = re.search(r"""["'] ?: ?$""", text[max(0, opening.start() - 4) : opening.start()])
        if not in_json and re.match(r"[\s,;)+]\W|\s|[,;)]$|\.\w+\(", text[at : at + 20]):
            return None
        if inside := _up_to(quote).match(text, at):
            return ValueSpan(at, inside.end(), True)
    # A link is never the value, so there is no need to read all of it.
    if not (bare := _BARE.match(text, at, at + LONGEST_WORD if is_link(text[at : at + 30]) else len(text))):
        return None
    word = bare[0].rstrip(".,;")
    for opener, closer in ("()", "[]", "{}", "()"):
        if word.count(closer) > word.count(opener):
            word = word.rstrip(f"{closer}.,;")
    return ValueSpan(at, at + len(word), False)


@cache
def _up_to(quote: str) -> re.Pattern[str]:
    """A quote with more backslashes than the opening one, or a doubled one as in SQL, is part of the value."""
    end = re.escape(_CLOSERS.get(quote, quote))
    # Each level of nesting doubles a backslash that belongs to the value.
    one = 2 * quote.count("\\") + 2
    backslashes = rf"(?:\\{{{one}}})*"
    inner = rf"''(?=\w)|(?!{backslashes}{end})(?:\\++.|[^\n{quote if quote in _CLOSERS else ''}])"
    return re.compile(rf"(?:{inner})*+{backslashes}(?={end})")
