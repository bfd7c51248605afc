"""Mask secrets and personal data before anything is sent or stored."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from judgekit.errors import InputError
from judgekit.redaction.heuristics import is_default_password, is_ordinary, is_stray_word
from judgekit.redaction.occurrences import FEW, Occurrences, ShortOccurrences, spellings
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.redaction.scanner import Sensitive, find, find_in_json

T = TypeVar("T")

# judgekit's own vocabulary, and the ids that labels and comparisons join on, which get pseudonyms instead.
_KEPT_FIELDS = frozenset({"run_id", "id", "type", "role", "by", "decision", "reference_needs"})
# Names that a program chose, and that reports group by. One that equals a short secret does so by chance.
_NAME_FIELDS = frozenset(
    {"name", "tool", "tools", "kind", "agent", "event", "model", "maker", "status", "stop_reason", "harness_version"}
)
_JSON_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\d++)')


class Masks:
    """The placeholders of one trace. Equal values get equal ones, so a judge can still tell values apart."""

    def __init__(self, findings: Iterable[Sensitive] = ()) -> None:
        seen: Counter[str] = Counter()
        self._placeholders: dict[str, str] = {}
        self._places: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        known: set[str] = set()
        repeatable: set[str] = set()
        for found in findings:
            if found.value not in self._placeholders:
                seen[found.kind] += 1
                # Numbered, not hashed: a hash of a phone number is undone by trying them all.
                placeholder = f"[{found.kind.upper()}_{seen[found.kind]}]"
                for spelling in spellings(found.value):
                    self._placeholders.setdefault(spelling, placeholder)
            if not found.text:
                known.add(found.value)
                continue
            self._places[found.text].append((found.start, found.value))
            if found.value not in repeatable and _is_masked_elsewhere(found):
                repeatable.add(found.value)
        short = {value for value in self._placeholders if value not in known and is_ordinary(value)}
        self._long = Occurrences(value for value in self._placeholders if value not in short)
        if short:
            short &= {spelling for value in repeatable for spelling in spellings(value) if spelling.strip()}
        self._short = ShortOccurrences(sorted(short)) if short else None
        self.kinds = tuple(sorted(seen))

    def apply(self, value: T) -> T:
        """A copy of a string, plain data or a trace, with what was found masked wherever it occurs."""
        return self._masked(value) if self.kinds else value

    def ids(self, trace_id: str, task_id: str) -> tuple[str, str]:
        """A trace's id and its task's as they may be stored. The first is often made from the second."""
        # Task 482 keeps its id in the one trial where a card's code is 482, or it would not pair with the others.
        hide_task = self._masked_name(task_id) != task_id
        hide_trace = self._masked_name(trace_id) != trace_id or (hide_task and task_id in trace_id)
        return (pseudonym(trace_id) if hide_trace else trace_id), (pseudonym(task_id) if hide_task else task_id)

    def _masked(self, value: Any) -> Any:
        if not value:
            return value
        if isinstance(value, str):
            is_media = value.startswith(("data:image/", "data:audio/", "data:application/pdf"))
            return value if is_media else self._text(value, self._short)
        if isinstance(value, msgspec.Struct):
            if not self.may_be_in(value):
                return value
            fields = msgspec.structs.asdict(value).items()
            return type(value)(**{name: self._field(name, item) for name, item in fields})
        if isinstance(value, dict):
            return {self._key(key): self._member(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._member, value))
        return value

    def _field(self, name: str, value: Any) -> Any:
        if name in _KEPT_FIELDS:
            return value
        if name in _NAME_FIELDS and isinstance(value, str):
            return self._masked_name(value)
        if name in _NAME_FIELDS and isinstance(value, list):
            return [self._masked_name(item) for item in value]
        return self._masked(value)

    def _key(self, key: Any) -> Any:
        """A key that is spelt like the name of a field is structure. Any other may be data."""
        return self._masked_name(key) if isinstance(key, str) and key.isidentifier() else self._masked(key)

    def _masked_name(self, name: str) -> str:
        return self._text(name, short=None) if self.kinds else name

    def may_be_in(self, data: object) -> bool:
        """False if the data holds none of the values, which its bytes show sooner than a walk through it."""
        if len(self._placeholders) > FEW:
            return True
        encoded = msgspec.json.encode(data)
        return any(value in encoded for value in self._encoded)

    @cached_property
    def _encoded(self) -> list[bytes]:
        return [msgspec.json.encode(value)[1:-1] for value in self._placeholders]

    def _member(self, value: Any) -> Any:
        """In plain data a number may be a phone's, or a PIN."""
        return self._placeholders.get(str(value), value) if type(value) is int else self._masked(value)

    def _text(self, text: str, short: Occurrences | None) -> str:
        places = [*self._places.get(text, ()), *self._long.within(text)]
        if short:
            places += short.within(text)
        if not places:
            return text
        numbers = _json_number_spans(text) if any(value.isdigit() for _, value in places) else set()
        parts: list[str] = []
        done = 0
        # Values that overlap are masked as one, under the placeholder of the first and longest.
        for start, value in sorted(places, key=lambda place: (place[0], -len(place[1]))):
            end = start + len(value)
            if start >= done:
                placeholder = self._placeholders[value]
                parts += text[done:start], f'"{placeholder}"' if (start, end) in numbers else placeholder
            done = max(done, end)
        return "".join([*parts, text[done:]])


def _is_masked_elsewhere(found: Sensitive) -> bool:
    """Whether a short value is to be masked wherever the trace repeats it."""
    # With the password "pass", "all tests pass" would lose a word.
    if is_default_password(found.value):
        return False
    # One mistaken find would take a variable out of a whole source file.
    return not is_stray_word(found.text, found.start, found.start + len(found.value))


def _json_number_spans(text: str) -> set[tuple[int, int]]:
    """Where digits stand outside strings, if the text is JSON. It stays JSON only if they are masked with a string."""
    if not text.lstrip().startswith(("{", "[")):
        return set()
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return set()
    return {match.span() for match in _JSON_STRING_OR_NUMBER.finditer(text) if match[1]}


_NOTHING = Masks()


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
        findings = [found for data in documents for found in find_in_json(data, self.personal, self.patterns)]
        return Masks(findings) if findings else _NOTHING

    def redact(self, value: T) -> T:
        return self.masks(msgspec.json.encode(value)).apply(value)


def without_keys(text: str) -> str:
    """For errors: servers echo credentials, and not every key in the environment has a telltale shape."""
    secrets = [value for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
    echoed = [Sensitive("key", value) for value in secrets if len(value) >= 8 and value in text]
    return Masks(echoed + find(text)).apply(text)
