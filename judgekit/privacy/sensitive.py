"""Find secrets and personal data in text, by their shape or by the name in front of them."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import re2


class Sensitive(NamedTuple):
    kind: str
    value: str
    lead: str = ""
    """The text just before the value that marked it as one, such as `password=`."""


class _Rule(NamedTuple):
    """The pattern's group, or else the whole match, is the value."""

    kind: str
    pattern: str
    confirm: Callable[[str], object] = bool
    not_after: str = "A-Za-z0-9"


# A stand-in for a value, a word about one, or what follows a quote that was really closing a prompt.
_NO_VALUE = re.compile(
    r"[\[<{*%\s,;)+]|\$[{(A-Z_]|\.\w+\(|\.\.\.|(?i:required|optional|string|hidden|redacted|missing|true|false|none)$"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[](.*[)\]]|[^)\]]*)$|[a-z_]+(\.[a-z_]\w*)+$|\w+://|[/~]")


def _is_literal(value: str) -> bool:
    return not _NO_VALUE.match(value)


def _looks_random(value: str) -> bool:
    """Tells `hunter22` from the code and prose that also follow the word "password"."""
    return any(c.isdigit() for c in value) and _is_literal(value) and not _CODE.match(value)


def _passes_luhn(value: str) -> bool:
    digits = [int(c) for c in reversed(value) if c.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


_KEY_NAME = r"(?:api|access|account|auth|refresh|secret|private|session)[ _-]?(?:key|token)"
_SECRET_NAME = rf"(?i:{_KEY_NAME}|passw(?:or)?d|pwd|secret)"
_TOKEN_NAME = r"(?:(?i:token)|_KEY)"
_QUOTE = r"""\\*["']"""
_UNQUOTED = r"""([^\s"'`\\,;&]{5,}[^\s"'`\\,;&.])"""
_KEY_LINE = r"-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_BASE64_LINE = r"[A-Za-z0-9+/=]{20,}"

# No lookaround, so that RE2 can look for all of these in one pass. They must match JSON-escaped text too.
_SECRETS = (
    _Rule("private_key", rf"{_KEY_LINE}(?:[^-]|-[^-])*{_KEY_LINE}", re.compile(_BASE64_LINE).search, ""),
    _Rule("private_key", rf"{_KEY_LINE}(?:(?:\s|\\+[nr])+{_BASE64_LINE})+", not_after=""),
    _Rule("api_key", r"sk-(?:ant|proj|or|svcacct|live|test)-[\w-]{12,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}"),
    _Rule("api_key", r"(?:sk-|xai-)[\w-]{20,}", _looks_random),
    _Rule("api_key", r"(?:sk-|[sr]k_live_|[sr]k_test_|whsec_|gsk_|hf_|npm_)[A-Za-z0-9]{20,}"),
    _Rule("token", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"),
    _Rule("token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|ya29\.[\w-]{20,}", not_after=r"\w-"),
    _Rule("token", r"(?:[Bb]earer|Basic|Token) +([\w.~+/=-]{16,})", _looks_random),
    _Rule("token", rf"{_TOKEN_NAME}(?:{_QUOTE})? *[:=] *(?:{_QUOTE})?([\w.~+/=(-]{{20,}})", _looks_random, ""),
    _Rule("password", r"://[^\s/:@]*:([^\s/@]+)@", _is_literal, ""),
    _Rule("password", rf"""{_SECRET_NAME}(?:{_QUOTE})? *[:=] *{_QUOTE}([^"'\\\n]{{6,}})""", _is_literal, ""),
    _Rule("password", rf"(?:PASSWORD|SECRET|API_KEY|_TOKEN)={_UNQUOTED}", _is_literal, ""),
    _Rule("password", rf"(?:{_SECRET_NAME}(?:[ *]*[:=]| is:? )[ *`]*|--password +){_UNQUOTED}", _looks_random, ""),
)
_PERSONAL = (
    _Rule("email", r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", not_after=r"\w.%+-"),
    _Rule("national_id", r"(?:\d{3}-\d\d-\d{4}|\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])\b"),
    _Rule("iban", r"[A-Z]{2}\d\d(?: ?[A-Z]{4})?(?: ?\d){11,26}\b"),
    _Rule("card", r"[2-6]\d{3}(?:[ -]?\d){11,15}\b", _passes_luhn, r"\w."),
    _Rule("phone", r"(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|1[3-9]\d{9})\b", bool, r"\w."),
)
_RULES = _SECRETS + _PERSONAL
PERSONAL_KINDS = frozenset(rule.kind for rule in _PERSONAL)


def find(text: str, personal: bool = False) -> list[Sensitive]:
    """The secrets in a text and, on request, its personal data."""
    findings = []
    encoded = text.encode(errors="replace")
    suspected = sorted(_scanner(personal).Match(encoded) or ())
    # Decoded again, because RE2 refuses the half surrogate pairs that encoding has replaced.
    text = encoded.decode() if suspected else text
    for index in suspected:
        rule, unclaimed, end = _RULES[index], [], 0
        for match in _compiled(rule).finditer(text):
            group = match.lastindex or 0
            if rule.confirm(match[group]):
                findings.append(Sensitive(rule.kind, match[group], text[match.start() : match.start(group)]))
                unclaimed.append(text[end : match.start(group)])
                end = match.end(group)
        # What one rule has claimed, a looser one must not report again.
        text = "\n".join([*unclaimed, text[end:]])
    return findings


def may_hold(encoded: bytes, personal: bool) -> bool:
    """False only if `find` would find nothing in any string of this JSON document."""
    return bool(_scanner(personal).Match(encoded))


@lru_cache(maxsize=4096)
def names_a_secret(key: str) -> bool:
    return bool(re.search(rf"(?:{_SECRET_NAME}|{_TOKEN_NAME})$", key[-20:]))


@cache
def _scanner(personal: bool) -> re2.Set:
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 1 << 26
    rules = re2.Set.SearchSet(options)
    for rule in _RULES if personal else _SECRETS:
        rules.Add(rule.pattern.encode())
    rules.Compile()
    return rules


@cache
def _compiled(rule: _Rule) -> Any:
    """RE2 is many times faster on long texts, but cannot look behind."""
    if not rule.not_after:
        return re2.compile(rule.pattern)
    # A JSON escape such as \n may end in a letter and still be a boundary.
    return re.compile(rf"(?:(?<![{rule.not_after}])|(?<=\\[nrt]))(?:{rule.pattern})", re.ASCII)
