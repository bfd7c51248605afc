"""Whether the value of a field is a secret, given the field's name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.redaction.heuristics import is_blank, is_date, looks_random
from judgekit.redaction.names import Name

SCHEME = re.compile(r"(?i:bearer|basic|token|api-?key|key|bot|negotiate|ntlm|ssws|oauth) +")
_UNGUESSABLE = 16
_COOKIE = re.compile(r"""([^\s=;]{1,100})=\\*"?([^\s;"\\]+)""")
_NO_WORD = re.compile(r"^(?=.*[^aeiouy]{6})[A-Za-z]{12,}$")
_TALKS_ABOUT_SECRETS = re.compile(r"(?i)\b(?:password|token|key|secret|must|should|cannot|required|invalid|not)\b")


class SecretSpan(NamedTuple):
    kind: str
    """Empty for a stretch that has been read, and need not be read again."""
    start: int
    end: int
    sure: bool = True


def secrets_in_value(name: Name | None, text: str, start: int, end: int) -> Iterator[SecretSpan]:
    """The secrets in `text[start:end]`, which is known to be the whole value of a field with that name."""
    if name is None:
        return
    if name.kind == "cookie":
        for cookie in _COOKIE.finditer(text, start, end):
            login = re.search("(?i)pass|pwd|secret|sess|sid|auth|token|jwt|login|remember", cookie[1])
            yield from secrets_in_value(Name("token", sure=bool(login)), text, *cookie.span(2))
        if "=" not in text[start:end]:
            yield from secrets_in_value(Name("token", sure=False), text, start, end)
    elif name.kind == "authorization":
        scheme = SCHEME.match(text, start, end)
        yield from secrets_in_value(Name("token", sure=bool(scheme)), text, scheme.end() if scheme else start, end)
    elif _is_plausible_secret(name, text[start:end]):
        # A weak name is borne out by a value that nobody could guess.
        sure = name.sure or (end - start >= _UNGUESSABLE and not _in_link(text, start))
        yield SecretSpan(name.kind, start, end, sure)


def _is_plausible_secret(name: Name, value: str) -> bool:
    if is_blank(value) or (is_date(value) and not name.chosen):
        return False
    if name.kind in ("code", "pin"):
        return bool(re.fullmatch(r"\d[\d -]{1,12}\d|(?=.*\d)[A-Za-z\d-]{6,20}", value))
    if not name.sure:
        shortest = 12 if name.kind != "password" and value.replace(".", "").isdigit() else 6
        return len(value) >= shortest and (looks_random(value) or bool(_NO_WORD.search(value)))
    sentence = value.count(" ") > 1 and _TALKS_ABOUT_SECRETS.search(value)
    return len(value) >= (3 if name.chosen else 4) and not sentence


def _in_link(text: str, start: int) -> bool:
    """A token in a link, such as one to download a file, is often meant to be handed on."""
    return bool(re.search(r"[?&/][\w-]+=$", text[max(0, start - 30) : start]))
