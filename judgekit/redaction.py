"""Find secrets and personal data, and mask them before anything is sent or stored."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import re2

from judgekit.errors import InputError

T = TypeVar("T")


class Finding(NamedTuple):
    kind: str
    value: str


class _Rule(NamedTuple):
    """The last group that matched, or else the whole match, is the value."""

    kind: str
    pattern: str
    confirm: Callable[[str], bool] = bool
    not_after: str = "A-Za-z0-9"


def _looks_random(value: str) -> bool:
    """Tells `hunter22` from the code and prose that also follow the word "password"."""
    return any(c.isdigit() for c in value) and not any(mark in value for mark in ("(", "[", "<", "{", "://"))


def _is_literal(value: str) -> bool:
    return value[0] not in "[<{$*"


def _passes_luhn(value: str) -> bool:
    digits = [int(c) for c in reversed(value) if c.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


_SECRET_NAME = r"(?i:(?:api|access|auth|refresh|secret|private|session)[_-]?(?:key|token)|passw(?:or)?d|secret)"
_QUOTE = r"""\\*["']"""
_KEY_LINE = r"-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"

# No lookaround: RE2 scans each encoded trace for all of these at once, and most traces need nothing more.
_SECRETS = (
    _Rule("private_key", rf"{_KEY_LINE}(?:[^-]|-[^-])*(?:{_KEY_LINE})?"),
    _Rule("api_key", r"sk-(?:ant|proj|or|svcacct|live|test)-[\w-]{12,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}"),
    _Rule("api_key", r"(?:sk-|xai-)[\w-]{20,}", _looks_random),
    _Rule("api_key", r"(?:sk-|[sr]k_live_|[sr]k_test_|whsec_|gsk_|hf_|npm_)[A-Za-z0-9]{20,}"),
    _Rule("token", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"),
    _Rule("token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|ya29\.[\w-]{20,}", not_after=r"\w-"),
    _Rule("token", r"(?:[Bb]earer|Basic) +([\w.~+/=-]{16,})", _looks_random),
    _Rule("token", rf"(?i:token)(?:{_QUOTE})? *[:=] *(?:{_QUOTE})?([\w.~+/=-]{{20,}})", _looks_random, ""),
    _Rule("password", r"://[^\s/:@]*:([^\s/@]+)@", _is_literal, ""),
    _Rule("password", rf"""{_SECRET_NAME}(?:{_QUOTE})? *[:=] *{_QUOTE}([^"'\\\n]{{6,}})""", _is_literal, ""),
    _Rule("password", rf"""{_SECRET_NAME}(?: *[:=] *| is )([^\s"'\\,;&]{{5,}}[^\s"'\\,;&.])""", _looks_random, ""),
)
_PERSONAL = (
    _Rule("email", r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", not_after=r"\w.%+-"),
    _Rule("national_id", r"(?:\d{3}-\d\d-\d{4}|\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])\b"),
    _Rule("iban", r"[A-Z]{2}\d\d(?: ?[A-Z]{4})?(?: ?\d){11,26}\b"),
    _Rule("card", r"[2-6]\d{3}(?:[ -]?\d){11,15}\b", _passes_luhn, r"\w."),
    _Rule("phone", r"(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|1[3-9]\d{9})\b", not_after=r"\w."),
)


@cache
def _scanner(personal: bool) -> Callable[[bytes], object]:
    options = re2.Options()
    options.never_capture, options.encoding = True, re2.Options.Encoding.LATIN1
    rules = _SECRETS + _PERSONAL if personal else _SECRETS
    search: Callable[[bytes], object] = re2.compile("|".join(rule.pattern for rule in rules).encode(), options).search
    return search


@cache
def _compiled(rule: _Rule) -> re.Pattern[str]:
    # A JSON escape such as \n may end in a letter and still be a boundary.
    boundary = rf"(?:(?<![{rule.not_after}])|(?<=\\[nrt]))" if rule.not_after else ""
    return re.compile(f"{boundary}(?:{rule.pattern})", re.ASCII)


def find(text: str, personal: bool = False) -> list[Finding]:
    """The secrets in a text and, on request, its personal data."""
    return list(_findings(text, personal)) if _scanner(personal)(text.encode(errors="replace")) else []


def _findings(text: str, personal: bool) -> Iterator[Finding]:
    for rule in _SECRETS + _PERSONAL if personal else _SECRETS:
        unclaimed, end = [], 0
        for match in _compiled(rule).finditer(text):
            group = match.lastindex or 0
            if rule.confirm(match[group]):
                yield Finding(rule.kind, match[group])
                unclaimed.append(text[end : match.start(group)])
                end = match.end(group)
        # What one rule has claimed, a looser one must not report again.
        text = "\n".join([*unclaimed, text[end:]])


class Masks:
    """The placeholders of one trace. Equal values get equal ones, so a judge can still tell values apart."""

    def __init__(self, findings: Sequence[Finding] = ()) -> None:
        seen: Counter[str] = Counter()
        self._placeholders: dict[str, str] = {}
        for kind, value in findings:
            if value not in self._placeholders:
                seen[kind] += 1
                # Numbered, not hashed: a hash of a phone number is undone by trying them all.
                self._placeholders[value] = f"[{kind.upper()}_{seen[kind]}]"
        self.kinds = tuple(sorted(seen))

    def apply(self, record: T) -> T:
        """A copy of a string or a record with every found value masked, wherever it occurs."""
        if not self._placeholders:
            return record
        options = re2.Options()
        options.longest_match, options.max_mem = True, 1 << 28
        values = re2.compile("|".join(map(re2.escape, self._placeholders)), options)
        masked: T = _map_text(record, lambda text: values.sub(lambda match: self._placeholders[match[0]], text))
        return masked


_NOTHING = Masks()

# These fields hold judgekit's own vocabulary, or the ids that labels and comparisons join on.
_KEPT = frozenset({"run_id", "id", "task_id", "type", "role", "by", "decision", "status", "source", "images"})


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value).items()
        return type(value)(**{name: v if name in _KEPT else _map_text(v, change) for name, v in fields})
    if isinstance(value, dict):
        return {_map_text(key, change): _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_text(item, change) for item in value)
    if type(value) is int and value > 99_999 and (masked := change(str(value))) != str(value):
        return masked
    return value


def _texts(value: Any) -> Iterator[str]:
    """Every string in plain data. A field comes with its name, which may be all that marks it as a secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield str(key)
            if isinstance(item, str | int) and re.search(rf"(?:{_SECRET_NAME}|(?i:token))$", str(key)):
                yield f'{key}="{item}"'
            yield from _texts(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str | int) and not str(value).startswith("data:image/"):
        yield str(value)


@dataclass(frozen=True)
class Redactor:
    """Secrets are always masked; personal data and the user's own patterns on request."""

    personal: bool = False
    patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise InputError(f"--redact {pattern!r} is not a regular expression: {error}.") from error

    def masks(self, *documents: bytes) -> Masks:
        """What to mask in some JSON documents."""
        if not (self.patterns or any(map(_scanner(self.personal), documents))):
            return _NOTHING
        findings = []
        for text in _texts([msgspec.json.decode(document) for document in documents]):
            findings += find(text, self.personal)
            findings += [Finding("custom", m[0]) for p in self.patterns for m in re.finditer(p, text) if m[0]]
        return Masks(findings)

    def redact(self, record: T) -> T:
        return self.masks(msgspec.json.encode(record)).apply(record)


def without_keys(text: str) -> str:
    """Servers echo credentials in errors, and not every key has a telltale shape."""
    held = [value for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
    return Masks([Finding("key", value) for value in held if len(value) >= 8 and value in text] + find(text)).apply(
        text
    )
