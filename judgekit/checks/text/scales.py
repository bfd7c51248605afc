"""Other languages' words for a thousand, a million and beyond, from Unicode's locale data."""

from functools import cache

import regex

# Not English, Chinese or Japanese, whose scales are worked out.
_LANGUAGES = "ar bg bn cs da de el es fa fi fr he hi hr hu id it ms nb nl pl pt ro ru sk sr sv ta te th tr uk ur vi"
_WORD = regex.compile(r" ?(?:de )?([\p{L}\p{M}]{3,})")


def has_scale(after: str) -> bool:
    """Whether what follows a number makes it a larger one, as "Millionen" and "ملايين" do."""
    if not (word := _WORD.match(after)):
        return False
    spaced, unspaced = _scales()
    return word[1].casefold() in spaced or bool(word[1].startswith(unspaced))


@cache
def _scales() -> tuple[frozenset[str], tuple[str, ...]]:
    """All the words, and those of Thai again, which run into the next."""
    from babel import Locale

    formats = (Locale(language).compact_decimal_formats for language in _LANGUAGES.split())
    patterns = (one for lengths in formats for plurals in lengths.values() for one in plurals.values())
    texts = {pattern.pattern for sizes in patterns for pattern in sizes.values()}
    words = frozenset(word.casefold() for text in texts for word in _WORD.findall(text))
    return words, tuple(word for word in words if regex.match(r"\p{Thai}", word))
