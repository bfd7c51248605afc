"""Mask secrets and personal data before anything is sent or stored."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import msgspec
import re2

from judgekit.errors import InputError
from judgekit.privacy.sensitive import Sensitive, find, may_hold, names_a_secret

T = TypeVar("T")

# judgekit's own vocabulary, and the ids that labels and comparisons join on.
_KEPT_FIELDS = frozenset({"run_id", "id", "type", "role", "by", "decision"})


class Masks:
    """The placeholders of one trace. Equal values get equal ones, so a judge can still tell values apart."""

    def __init__(self, findings: Iterable[Sensitive] = ()) -> None:
        seen: Counter[str] = Counter()
        self._placeholders: dict[str, str] = {}
        self._replacements: dict[str, str] = {}
        for found in findings:
            if found.value not in self._placeholders:
                seen[found.kind] += 1
                # Numbered, not hashed: a hash of a phone number is undone by trying them all.
                self._placeholders[found.value] = f"[{found.kind.upper()}_{seen[found.kind]}]"
            # A password such as "pass" is masked only where it is given as one, or "passed" would go too.
            ordinary = len(found.value) < 6 or (found.value.isalpha() and len(found.value) < 12)
            lead = found.lead if ordinary else ""
            self._replacements[lead + found.value] = lead + self._placeholders[found.value]
        self.kinds = tuple(sorted(seen))

    def apply(self, value: T) -> T:
        """A copy of a string, plain data or a trace, with what was found masked wherever it occurs."""
        return self._masked(value) if self.kinds else value

    @cached_property
    def _targets(self) -> Any:
        options = re2.Options()
        options.longest_match, options.max_mem = True, 1 << 28
        return re2.compile(b"|".join(re2.escape(text.encode()) for text in self._replacements), options)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str) and not value.startswith("data:image/"):
            encoded = value.encode(errors="replace")
            return self._targets.sub(lambda match: self._replacements[match[0].decode()].encode(), encoded).decode()
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value).items()
            return type(value)(**{name: v if name in _KEPT_FIELDS else self._masked(v) for name, v in fields})
        if isinstance(value, dict):
            return {self._masked(key): self._member(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._member, value))
        return value

    def _member(self, value: Any, key: object = "") -> Any:
        """In plain data a number may be a phone's, and a field's name may be all that marks a secret."""
        if type(value) is int or (isinstance(value, str) and names_a_secret(str(key))):
            return self._placeholders.get(str(value)) or self._masked(value)
        return self._masked(value)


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
        """What to mask in some JSON documents. Most hold nothing, which one scan of their bytes shows."""
        suspects = [document for document in documents if self.patterns or may_hold(document, self.personal)]
        if not suspects:
            return _NOTHING
        findings = []
        for text in dict.fromkeys(_texts(list(map(msgspec.json.decode, suspects)))):
            findings += find(text, self.personal)
            findings += [Sensitive("custom", m[0]) for p in self.patterns for m in re.finditer(p, text) if m[0]]
        return Masks(findings)

    def redact(self, value: T) -> T:
        return self.masks(msgspec.json.encode(value)).apply(value)


def _texts(queue: list[Any]) -> Iterator[str]:
    """Every string in plain data, and each field whose name marks it as a secret together with that name."""
    for value in queue:
        if isinstance(value, dict):
            for key, item in value.items():
                queue += key, item
                if names_a_secret(key) and isinstance(item, str | int):
                    queue.append(f'{key}="{item}"')
        elif isinstance(value, list):
            queue += value
        elif isinstance(value, str | int) and not (text := str(value)).startswith("data:image/"):
            yield text


def without_keys(text: str) -> str:
    """For errors: servers echo credentials, and not every key in the environment has a telltale shape."""
    held = [value for name, value in os.environ.items() if name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
    return Masks([Sensitive("key", value) for value in held if len(value) >= 8 and value in text] + find(text)).apply(
        text
    )
