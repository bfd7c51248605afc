"""Logic with three values, in which None means that it cannot be told."""

from collections.abc import Iterable


def every(findings: Iterable[bool | None]) -> bool | None:
    seen = set(findings)
    if False in seen:
        return False
    return None if None in seen else True


def some(findings: Iterable[bool | None]) -> bool | None:
    seen = set(findings)
    if True in seen:
        return True
    return None if None in seen else False


def unanimous(findings: Iterable[bool | None]) -> bool | None:
    """What holds on every reading."""
    seen = set(findings)
    return seen.pop() if len(seen) == 1 else None


def at_most_maybe(finding: bool | None) -> bool | None:
    """A no stands, and a yes becomes doubt."""
    return False if finding is False else None
