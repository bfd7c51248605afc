"""One spelling for what can be typeset in many ways."""

import re
import unicodedata

import regex

UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts in which no space ends a word. Korean is among them, as its particles join the word before."""
LETTER = rf"[^\W\d_{UNSPACED}]"
SENTENCE_MARK = r"[^\P{Sentence_Terminal}.!?]"
"""For `regex`: what ends a sentence in other scripts, such as 。, । and ؟. Unlike a full stop, it has no other use."""

# The comma of 1,000 ends no clause, nor the full stop of main.py.
_CLAUSE_END = regex.compile(r"\n|(?![!-~][\w=])\p{Terminal_Punctuation}|[,;](?!\d)")
_INVISIBLE = regex.compile(r"[\r\p{Default_Ignorable_Code_Point}]")
_DASH = regex.compile(r"[\p{Dash}➖](?<![〜〰])")
_DIGIT = regex.compile(r"[^\P{Decimal_Number}0-9]")
_SIGNS = (
    dict.fromkeys(map(ord, "‘’‚‛ʼ′"), "'")
    | dict.fromkeys(map(ord, "“”„‟«»「」"), '"')
    | dict.fromkeys(map(ord, "\u00a0\u2009\u202f"), " ")
    | str.maketrans("⁄∕٫٬٪。", "//.,%.")
)
# NFKC alone would make 23 of 2³, and 11/2 of 1½.
_BEFORE_NFKC = (
    ("[⁺⁻]?[⁰¹²³⁴-⁹]+(?![⁰¹²³⁴-⁹⁄])", r"^\g<0>"),
    (r"(?<=\d)[¼-¾⅐-⅞]", r" \g<0>"),
    (r"(?<=\d)[₀-₉]", r"_\g<0>"),
    (r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))", "_"),
    (r"，(?!\d{3}(?!\d))", ", "),
    (r"(?<=[A-Za-z])—(?=\d)", " -- "),
    (r"^−\s+(?=\d)", "-"),
    ("™", ""),
)
_LATEX = (
    (r"\\!|\\(?:left|right|displaystyle)\b|\\[][()]", ""),
    (r"\{([,.])\}", r"\1"),
    (r"(?<=\d)\\,(?=\d{3}(?!\d))", "_"),
    (r"\\[,;: ]|\\q?quad\b", " "),
    (r"\^\{?\\circ\}?", "°"),
    (r"\^\{([-+]?\w+)\}", r"^\1"),
    (r"\\(?:text\w*|math\w+|mbox)\{([^{}]*)\}", r"\1"),
    (r"\\sqrt\{(\w+)\}", r"√\1"),
    (r"(?<=\d)(?=\\[dtc]?frac)", " "),
    (r"\\[dtc]?frac(\d)(\d)", r"\1/\2"),
    (r"\\[dtc]?frac\{(-?[\w.,^√]+)\}\{(-?[\w.,^√]+)\}", r"\1/\2"),
    (r"\\[dtc]?frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1)/(\2)"),
    (r"\\(?:boxed|fbox)\{((?:[^{}]|\{[^{}]*\}){0,200})\}", r"\1"),
    (r"\\(?:times|cdot)\b", "×"),
    (r"\\pi\b", "π"),
    (r"\$\$|(?<![\\\w])\$(?! )((?:\\\$|[^$\n]){1,200})(?<![ \\])\$(?!\d)", r"\1"),
    (r"\\([%$])", r"\1"),
)
_MARKDOWN = (
    (r"(?<![A-Za-z\d)])\*\*(?! )([^*]{1,1000})\*\*", r"\1"),
    (r"(?<=[\w)])(?:\*\*| \*\* )(?=-?\d)", "^"),
    (r"\*\*|`", ""),
    (r"(?<![\w*])([*_])(?=[^\s*_])([^*_\n]{1,200})(?<! )\1(?![\w*])", r"\2"),
)
_BRACKETED_LIST = re.compile(r"\[[-\d., ]+\]|\(-?\d+,-?\d{1,2}\)")


def typed(text: str) -> str:
    """With the quotes, dashes and spaces of a keyboard."""
    return str(_DASH.sub("-", _INVISIBLE.sub("", text))).translate(_SIGNS)


def plain(text: str) -> str:
    """Without typographic variants, and with the digits 0 to 9. White space shrinks to one space or line break."""
    if not text.isascii():
        text = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
        text = typed(unicodedata.normalize("NFKC", _rewritten(text, _BEFORE_NFKC)))
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))


def clauses(text: str) -> list[str]:
    """The pieces between commas, colons, ends of sentences and their like in any script. Some may be empty."""
    return list(_CLAUSE_END.split(text))


def unmarked(text: str) -> str:
    """A plain text without its LaTeX and Markdown."""
    if "\\" in text or "{" in text or text.count("$") > 1:
        text = _rewritten(text, _LATEX)
    if "*" in text or "`" in text or "_" in text:
        text = _rewritten(text, _MARKDOWN)
    # The commas of [100,200] are no part of a number.
    return _BRACKETED_LIST.sub(lambda items: re.sub(", ?", ", ", items[0]), text).strip()


def unaccented(text: str) -> str:
    """Without the accents of Latin, Greek and Cyrillic letters."""
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _rewritten(text: str, rules: tuple[tuple[str, str], ...]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text
