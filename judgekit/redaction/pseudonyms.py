"""Stand-ins for the ids that may not be stored."""

import re

from judgekit.utils.files import fingerprint

_PREFIX = "anon_"
_PSEUDONYM = re.compile(rf"{_PREFIX}([0-9a-f]{{16}})")


def id_digest(name: str) -> str:
    """The same for an id and for its stand-in, so that whatever is keyed on it holds for both."""
    found = _PSEUDONYM.fullmatch(name)
    return found[1] if found else fingerprint(name)


def pseudonym(name: str) -> str:
    """Unsalted, since it has to be the same on every machine. A stand-in stands for itself."""
    return _PREFIX + id_digest(name)
