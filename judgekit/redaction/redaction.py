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
from judgekit.redaction.heuristics import is_ordinary
from judgekit.redaction.occurrences import FEW, Occurrences, spellings
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.redaction.scanner import Sensitive, find, find_in_json

T = TypeVar("T")

# judgekit's own vocabulary, and the ids that labels and comparisons join on, which get stand-ins instead.
_KEPT_FIELDS = frozenset({"run_id", "id", "type", "role", "by", "decision"})


class Masks:
    """The placeholders of one trace. Equal values get equal ones, so a judge can still tell values apart."""

    def __init__(self, findings: Iterable[Sensitive] = ()) -> None:
        seen: Counter[str] = Counter()
        self._placeholders: dict[str, str] = {}
        self._places: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        known = set()
        for found in findings:
            if found.value not in self._placeholders:
                seen[found.kind] += 1
                # Numbered, not hashed: a hash of a phone number is undone by trying them all.
                placeholder = f"[{found.kind.upper()}_{seen[found.kind]}]"
                for spelling in spellings(found.value):
                    self._placeholders.setdefault(spelling, placeholder)
            if found.text:
                self._places[found.text].append((found.start, found.value))
            else:
                known.add(found.value)
        # A password such as "pass" is masked only where it is given as one, or "all tests pass" would lose a word.
        self._elsewhere = Occurrences(value for value in self._placeholders if value in known or not is_ordinary(value))
        self.kinds = tuple(sorted(seen))

    def apply(self, value: T) -> T:
        """A copy of a string, plain data or a trace, with what was found masked wherever it occurs."""
        return self._masked(value) if self.kinds else value

    def ids(self, trace_id: str, task_id: str) -> tuple[str, str]:
        """A trace's id and its task's as they may be stored. The first is often made from the second."""
        hide_task = self.apply(task_id) != task_id
        hide_trace = self.apply(trace_id) != trace_id or (hide_task and task_id in trace_id)
        return (pseudonym(trace_id) if hide_trace else trace_id), (pseudonym(task_id) if hide_task else task_id)

    def _masked(self, value: Any) -> Any:
        if not value:
            return value
        if isinstance(value, str):
            return value if value.startswith("data:image/") else self._text(value)
        if isinstance(value, msgspec.Struct):
            if not self.may_be_in(value):
                return value
            fields = msgspec.structs.asdict(value).items()
            return type(value)(**{name: v if name in _KEPT_FIELDS else self._masked(v) for name, v in fields})
        if isinstance(value, dict):
            return {self._masked(key): self._member(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._member, value))
        return value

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

    def _text(self, text: str) -> str:
        places = [*self._places.get(text, ()), *self._elsewhere.within(text)]
        if not places:
            return text
        parts: list[str] = []
        done = 0
        # Values that overlap are masked as one, under the placeholder of the first and longest.
        for start, value in sorted(places, key=lambda place: (place[0], -len(place[1]))):
            if start >= done:
                parts += text[done:start], self._placeholders[value]
            done = max(done, start + len(value))
        return "".join([*parts, text[done:]])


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
    held = [value for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
    echoed = [Sensitive("key", value) for value in held if len(value) >= 8 and value in text]
    return Masks(echoed + find(text)).apply(text)
