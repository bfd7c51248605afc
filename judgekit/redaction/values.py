"""The value after a name: where it ends, and whether it is a secret."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from judgekit.redaction.heuristics import is_date, is_link, is_placeholder, looks_random
from judgekit.redaction.names import SecretName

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

SCHEME = re.compile(r"(?i:bearer|basic|token|api-?key|key|bot|negotiate|ntlm|ssws|oauth) +")
_UNGUESSABLE = 16
_COOKIE = re.compile(r"""([^\s=;]{1,100})=\\*"?([^\s;"\\]+)""")
_NO_WORD = re.compile(r"^(?=.*[^aeiouy]{6})[A-Za-z]{12,}$")
_TALKS_ABOUT_SECRETS = re.compile(r"(?i)\b(?:password|token|key|secret|must|should|cannot|required|invalid|not)\b")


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


class SecretSpan(NamedTuple):
    kind: str
    """Empty for a span that has been read, and need not be read again."""
    start: int
    end: int
    sure: bool = True


def secrets_in_value(name: SecretName | None, text: str, start: int, end: int) -> Iterator[SecretSpan]:
    """The secrets in `text[start:end]`, which is known to be the whole value of a field with that name."""
    if name is None:
        return
    if name.kind == "cookie":
        for cookie in _COOKIE.finditer(text, start, end):
            login = re.search("(?i)pass|pwd|secret|sess|sid|auth|token|jwt|login|remember", cookie[1])
            yield from secrets_in_value(SecretName("token", sure=bool(login)), text, *cookie.span(2))
        if "=" not in text[start:end]:
            yield from secrets_in_value(SecretName("token", sure=False), text, start, end)
    elif name.kind == "authorization":
        scheme = SCHEME.match(text, start, end)
        yield from secrets_in_value(
            SecretName("token", sure=bool(scheme)), text, scheme.end() if scheme else start, end
        )
    elif _is_plausible_secret(name, text[start:end]):
        # A weak name is borne out by a value that nobody could guess.
        sure = name.sure or (end - start >= _UNGUESSABLE and not _in_link(text, start))
        yield SecretSpan(name.kind, start, end, sure)


def _is_plausible_secret(name: SecretName, value: str) -> bool:
    if is_placeholder(value) or (is_date(value) and not name.chosen):
        return False
    if name.kind in ("code", "pin"):
        return bool(re.fullmatch(r"\d[\d -]{1,12}\d|(?=.*\d)[A-Za-z\d-]{6,20}", value))
    if not name.sure:
        shortest = 12 if name.kind != "password" and value.replace(".", "").isdigit() else 6
        return len(value) >= shortest and (looks_random(value) or bool(_NO_WORD.search(value)))
    sentence = value.count(" ") > 1 and _TALKS_ABOUT_SECRETS.search(value)
    # A lone letter is a variable, and `"reset_password": 18` a count.
    return len(value) >= (3 if value.isdigit() else 2) and not sentence


def _in_link(text: str, start: int) -> bool:
    """A token in a link, such as one to download a file, is often meant to be handed on."""
    return bool(re.search(r"[?&/][\w-]+=$", text[max(0, start - 30) : start]))
