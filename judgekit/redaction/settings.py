"""What a run keeps out of its files and its prompts, which holds until the user says otherwise."""

import logging
import re
from collections.abc import Sequence

from msgspec import Struct, structs

from judgekit.errors import InputError
from judgekit.redaction.redaction import Redactor
from judgekit.utils.files import fingerprint

UNKNOWN_PATTERN = "?"


class Privacy(Struct, frozen=True):
    no_content: bool = False
    redact_personal: bool = False
    keep_reasoning: bool = False
    redact: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    """A short digest of each pattern that would give away what it masks, and so is not stored."""

    @property
    def redactor(self) -> Redactor:
        return Redactor(self.redact_personal, self.redact)

    def changed(self, redact: Sequence[str] | None = None, **switches: bool | None) -> "Privacy":
        """None keeps a setting. Patterns add to the earlier ones, unless there are none or one is empty."""
        given = [redact] if isinstance(redact, str) else list(redact or ())
        afresh = redact is not None and (not given or "" in given)
        supplied = {*map(_digest, given), UNKNOWN_PATTERN} if given else set()
        if not afresh and not supplied.issuperset(self.withheld):
            raise InputError(
                "this run was masked with a --redact pattern that is not stored, since it could give away what it "
                "masks. Give each such pattern again, or drop the run's patterns with --redact ''."
            )
        if not afresh and UNKNOWN_PATTERN in self.withheld:
            logging.getLogger("judgekit").warning(
                "This run's --redact patterns were not stored. Only those that are given now are masked."
            )
        patterns = tuple(dict.fromkeys(filter(None, given if afresh else [*self.redact, *given])))
        for name, value in switches.items():
            if value not in (None, True, False):
                raise InputError(f"{name} is {value!r}. Give True or False.")
        turned = {name: bool(value) for name, value in switches.items() if value is not None}
        return structs.replace(self, redact=Redactor(patterns=patterns).patterns, withheld=(), **turned)

    def storable(self) -> "Privacy":
        telling = [pattern for pattern in self.redact if _spells_out(pattern)]
        harmless = tuple(pattern for pattern in self.redact if pattern not in telling)
        return structs.replace(self, redact=harmless, withheld=(*self.withheld, *map(_digest, telling)))

    def stricter_than(self, earlier: "Privacy") -> bool:
        new_patterns = {*map(_digest, self.redact)} - {*map(_digest, earlier.redact), *earlier.withheld}
        return bool(
            new_patterns
            or (self.no_content and not earlier.no_content)
            or (self.redact_personal and not earlier.redact_personal)
            or (earlier.keep_reasoning and not self.keep_reasoning)
        )


def _spells_out(pattern: str) -> bool:
    """Whether a pattern, read as plain text, holds something that it would mask: a name does, and a shape does not."""
    spaced = re.sub(r"\\[a-zA-Z][+*?]?", " ", pattern)
    plain = re.sub(r"\(\?\w*:?|\{[\d,]*\}|[\\^$()]", "", spaced)
    return any(match[0] for match in re.finditer(pattern, plain))


def _digest(pattern: str) -> str:
    """Enough to tell a user's patterns apart, and too short to confirm a guess from a long list."""
    return fingerprint(pattern)[:4]
