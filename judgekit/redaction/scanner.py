"""Find secrets and personal data in text and in plain data, by their shape or by what announces them."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import re2

from judgekit.redaction.heuristics import is_placeholder, looks_random
from judgekit.redaction.names import LONGEST_NAME, SecretName, classify_name
from judgekit.redaction.patterns import KEYWORD_PATTERNS
from judgekit.redaction.values import SecretSpan, secrets_in_value
from judgekit.redaction.vendors import KEY_OR_NAME, MARKED_WITHIN, UNMISTAKABLE_KEY


class Sensitive(NamedTuple):
    kind: str
    value: str
    text: str = ""
    """The text that it was found in, at `start`. Without one, it is a secret wherever it stands."""
    start: int = 0
    sure: bool = True
    """False where a value of this look and name is often no secret."""
    shaped: bool = False
    """Whether the value tells by itself what it is."""


class _Shape(NamedTuple):
    """The pattern's group, or else the whole match, is the value."""

    kind: str
    pattern: str
    confirm: Callable[[str], object] = bool
    not_after: str = "A-Za-z0-9"
    hint: str = ""
    """What the first pass looks for, if not the pattern itself."""


def _passes_luhn(value: str) -> bool:
    """The checksum of card numbers: double every second digit from the right, and add up the digits of all."""
    digits = [int(c) for c in reversed(value) if c.isdigit()]
    doubled = [2 * digit for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(number // 10 + number % 10 for number in doubled)) % 10 == 0


def _has_a_random_part(value: str) -> bool:
    """Names and paths are made of short words, or of long ones that have no digits."""
    return any(looks_random(part) and not part.isdigit() for part in re.findall("[A-Za-z0-9]{12,}", value))


_KEY_LINE = r"-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_BASE64_LINE = r"[A-Za-z0-9+/=]{20,}"
# With this in the pattern RE2 does the whole search, and need not follow every rule through encoded data.
_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-f]{4}|%[0-9A-F]{2})"
_END = r"(?:\b|_)"

# No lookaround, so that RE2 can look for all of these in one pass. They must match JSON-escaped text too.
_SECRETS = (
    _Shape("private_key", rf"{_KEY_LINE}(?:[^-]|-[^-])*{_KEY_LINE}", re.compile(_BASE64_LINE).search, ""),
    _Shape("private_key", rf"{_KEY_LINE}(?:(?:\s|\\+[nr])+{_BASE64_LINE})+", not_after=""),
    _Shape("api_key", rf"{_START}({UNMISTAKABLE_KEY})", not_after=""),
    _Shape("api_key", rf"{_START}({KEY_OR_NAME})", _has_a_random_part, ""),
    *(_Shape("api_key", rf"{_START}({key})", not_after="", hint=mark) for key, mark in MARKED_WITHIN.values()),
    _Shape("token", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|xox[abeprs]-[\w-]{10,}"),
    _Shape("token", r"glpat-[\w-]{20,}(?:\.\w\w\.?[a-z0-9]{7,9})?"),
    _Shape("token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|ya29\.[\w-]{20,}", not_after=r"\w-"),
    _Shape("token", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
)
_PERSONAL = (
    _Shape("email", r"[\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", not_after=r"\w.%+-"),
    _Shape("email", r"[\w.+-]+%40[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}", not_after=r"\w.+-"),
    _Shape("national_id", rf"(\d{{3}}-\d\d-\d{{4}}|\d{{6}}(?:19|20)\d\d[01]\d[0-3]\d{{4}}[\dXx]){_END}"),
    _Shape("iban", rf"([A-Z]{{2}}\d\d(?: ?[A-Z]{{4}})?(?: ?\d){{11,26}}){_END}"),
    _Shape("card", rf"([2-6]\d{{3}}(?:[ -]?\d){{11,15}}){_END}", _passes_luhn, "A-Za-z0-9."),
    _Shape(
        "phone",
        rf"(\+\d(?:[ ().-]{{0,2}}\d){{7,14}}|\(?\d{{3}}\)?[ .-]\d{{3}}[ .-]\d{{4}}|1[3-9]\d{{9}}){_END}",
        not_after="A-Za-z0-9.",
    ),
)
PERSONAL_KINDS = frozenset(shape.kind for shape in _PERSONAL)

_LONGEST_CACHED = 20_000
_NAME_FIELDS = ("name", "SecretName", "key", "Key", "ParameterKey", "field", "label")
_VALUE_FIELDS = ("value", "Value", "ParameterValue", "default")


def find(text: str, personal: bool = False) -> list[Sensitive]:
    """The secrets in a text and, on request, its personal data."""
    # Keys, system prompts and the results of tools recur. Long texts are not worth the memory.
    search = _search if len(text) < _LONGEST_CACHED else _search.__wrapped__
    return list(search(text, personal))


def find_within(data: Any, personal: bool = False, patterns: Sequence[str] = ()) -> Iterator[Sensitive]:
    """The same in plain data, where a field's name or a neighbour may be all that marks a secret."""
    seen = set()
    queue: list[tuple[Any, SecretName | None, int]] = [(data, None, 0)]
    for value, name, depth in queue:
        if isinstance(value, dict):
            # One scan clears a whole step. Scanning at every depth would read deeply nested data many times.
            if 0 < depth < 4 and not (name or patterns or _scanner(personal).Match(msgspec.json.encode(value))):
                continue
            for key, item in value.items():
                queue += (key, None, depth), (item, _name_of(key, value, name), depth + 1)
        elif isinstance(value, list | tuple):
            queue += [(item, name, depth + 1) for item in value]
            yield from _across_items(value)
        elif type(value) in (str, int) and (value, name) not in seen:
            seen.add((value, name))
            text = str(value)
            if text.startswith(("data:image/", "data:audio/", "data:application/pdf")):
                continue
            yield from find(text, personal)
            if name:
                yield from (_finding(text, span) for span in secrets_in_value(name, text, 0, len(text)))
            for pattern in patterns:
                yield from (Sensitive("custom", m[0], text, m.start()) for m in re.finditer(pattern, text) if m[0])


@lru_cache(maxsize=3)
def find_in_json(document: bytes, personal: bool, patterns: tuple[str, ...]) -> tuple[Sensitive, ...]:
    """Most documents hold nothing, which one scan of their bytes shows. A check and the masking share the result."""
    if patterns or _scanner(personal).Match(document):
        return tuple(find_within(msgspec.json.decode(document), personal, patterns))
    return ()


def _name_of(key: object, fields: dict[Any, Any], outer: SecretName | None) -> SecretName | None:
    """A field called `value` goes by the name that stands beside it, or else by that of its object."""
    if key in _VALUE_FIELDS:
        for field in _NAME_FIELDS:
            if isinstance(fields.get(field), str) and (name := classify_name(fields[field][-LONGEST_NAME:])):
                return name
        return outer
    return classify_name(str(key)[-LONGEST_NAME:])


def _across_items(items: Sequence[Any]) -> Iterator[Sensitive]:
    """What a list of texts gives away when read together, as a command's words or a header and its value do."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return
    words = [f'"{item}"' for item in items]
    starts = list(accumulate((len(word) + 1 for word in words), initial=1))
    for found in find(",".join(words)):
        index = bisect(starts, found.start) - 1
        start = found.start - starts[index]
        if items[index].startswith(found.value, start):
            yield found._replace(text=items[index], start=start)


def _finding(text: str, span: SecretSpan, shaped: bool = False) -> Sensitive:
    return Sensitive(span.kind, text[span.start : span.end], text, span.start, span.sure, shaped)


@lru_cache(maxsize=1024)
def _search(text: str, personal: bool) -> tuple[Sensitive, ...]:
    # RE2 refuses half a surrogate pair. Each becomes one question mark, so positions hold.
    encoded = text.encode(errors="replace")
    if not (suspected := _scanner(personal).Match(encoded)):
        return ()
    # Its many patterns take a while to compile, and most runs never need them.
    from judgekit.redaction.keywords import find_by_keyword

    whole = encoded.decode()
    found: dict[tuple[int, int], Sensitive] = {}
    for pattern in (_ALL_PATTERNS[index] for index in sorted(suspected)):
        for span in _find_by_shape(whole, pattern) if isinstance(pattern, _Shape) else find_by_keyword(whole, pattern):
            found.setdefault((span.start, -span.end), _finding(text, span, isinstance(pattern, _Shape)))
    return tuple(_distinct(finding for _, finding in sorted(found.items())))


def _distinct(findings: Iterable[Sensitive]) -> Iterator[Sensitive]:
    """Of findings in the order of their starts, longest first, those that are more than a part of another."""
    shape_end = secret_end = 0
    for finding in findings:
        end, is_personal = finding.start + len(finding.value), finding.kind in PERSONAL_KINDS
        # A part of a key is no second key, and the `password@host` of an address is no email.
        if end <= shape_end or (is_personal and finding.start < secret_end):
            continue
        yield finding
        if finding.shaped:
            shape_end = end
        if not is_personal:
            secret_end = end


def _find_by_shape(text: str, shape: _Shape) -> Iterator[SecretSpan]:
    for match in _compiled(shape).finditer(text):
        group = match.lastindex or 0
        if shape.confirm(match[group]) and (shape.kind in PERSONAL_KINDS or not is_placeholder(match[group])):
            yield SecretSpan(shape.kind, *match.span(group))


_ALL_PATTERNS: tuple[_Shape | str, ...] = (*_SECRETS, *KEYWORD_PATTERNS, *_PERSONAL)


@cache
def _scanner(personal: bool) -> re2.Set:
    options = re2.Options()
    options.max_mem = 1 << 26
    scanner = re2.Set.SearchSet(options)
    for rule in _ALL_PATTERNS if personal else _ALL_PATTERNS[: -len(_PERSONAL)]:
        scanner.Add((rule.hint or rule.pattern) if isinstance(rule, _Shape) else rule)
    scanner.Compile()
    return scanner


@cache
def _compiled(shape: _Shape) -> Any:
    """RE2 is many times faster on long texts, but cannot look behind."""
    if not shape.not_after:
        return re2.compile(shape.pattern)
    # A JSON escape such as \n may end in a letter and still be a boundary.
    return re.compile(rf"(?:(?<![{shape.not_after}])|(?<=\\[nrt]))(?:{shape.pattern})", re.ASCII)
