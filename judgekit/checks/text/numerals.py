"""The ways to write the size of a number, in digits, English and Chinese: a pattern for each, and its value.

Values are exact. One that is too large to work out, or that is not well formed, is None.
"""

import re
from fractions import Fraction

MAX_DIGITS = 1000
_MOST_PIECES = 40

_ONES = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(f"{_ONES} {_TEENS}".split())}
_SMALL |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "trillion": 10**12, "quadrillion": 10**15}
_SHARES = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8}
_SHARES |= {"seventh": 7, "ninth": 9, "tenth": 10, "hundredth": 100, "thousandth": 1000}
_HAN_SMALL = dict(zip("零一二三四五六七八九〇两兩", [*range(10), 0, 2, 2], strict=True))
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_HAN_SCALES |= {"천": 1000, "만": 10**4, "억": 10**8}
_ANY_SMALL, _ANY_SCALE = _SMALL | _HAN_SMALL, _SCALES | _HAN_SCALES

_GROUPS = r"(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+,\d+|(?:\.\d{3}){2,}|(?:[_' ]\d{3})+(?! \d)(?:[.,]\d+)?"
_DECIMAL = rf"(?<!\d[,.])(?:(?!0)\d{{1,3}}(?:{_GROUPS})|\d+,\d+)(?!\d|[.,]\d)|\d+(?:\.\d+)?|(?<![\w.)])\.\d+"
TERM = rf"(?:{_DECIMAL})(?:e[-+]?\d+)?(?: ?[×x*·] ?10(?=\^))?(?:\^(?:[-+]?\d+(?:\.\d+)?|\([-+]?\d+\)))*"

_SMALL_WORD, _SCALE_WORD, _SHARE_WORD = (rf"(?:{'|'.join(words)})" for words in (_SMALL, _SCALES, _SHARES))
_AND_A_HALF = r" and (?:a|one)[ -](?:half|quarter)\b"
_HAN_SCALE = f"[{''.join(_HAN_SCALES)}]"
_HAN = f"[{''.join(_HAN_SMALL)}十][{''.join(_HAN_SMALL)}{''.join(_HAN_SCALES)}]*"
# 千克 is a kilogram, and 百分点 a percentage point.
_HAN_SCALED = rf"(?!千[克米瓦卡]|百分){_HAN_SCALE}"
SCALE = rf"(?:{_AND_A_HALF})?(?:[ -]?{_SCALE_WORD}s?\b)+|{_AND_A_HALF}| ?{_HAN_SCALED}(?:\d*{_HAN_SCALED})*\d*"
ENGLISH = (
    rf"(?:half an? (?={_SCALE_WORD}\b)|an? (?={_SCALE_WORD}\b))?(?:{_SMALL_WORD}|(?<=[an] ){_SCALE_WORD})\b"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=sand|lion)(?: and|,) | point )(?:{_SMALL_WORD}|{_SCALE_WORD})\b|{_AND_A_HALF})*"
    rf"(?:[ -]{_SHARE_WORD}s?\b)?|(?:a )?half\b(?!-)|a (?:third|quarter)\b(?! (?!of))"
)
CHINESE = rf"(?:{_HAN}分之)?{_HAN}(?:点{_HAN})?"


def term_readings(term: str) -> list[Fraction | None]:
    """What a TERM is worth, followed by what it would be worth where separators are used otherwise."""
    if len(term) > MAX_DIGITS:
        return [None]
    if term.isdecimal():
        return [Fraction(int(term))]
    digits, *exponents = re.split(r" ?[×x*·] ?10\^|[e^]", term.lower())
    readings = _decimal_readings(digits)
    if not exponents:
        return [*readings]
    exponent = Fraction(exponents[0].strip("()"))
    factor, base = (Fraction(1), readings[0]) if term.startswith(f"{digits}^") else (readings[0], Fraction(10))
    too_large = abs(exponent) * len(str(base)) > 2 * MAX_DIGITS
    if len(exponents) > 1 or exponent.denominator > 1 or too_large or not base:
        return [None]
    return [factor * base ** int(exponent)]


def _decimal_readings(digits: str) -> list[Fraction]:
    groups, marks = re.split(r"\D", digits), re.findall(r"\D", digits)
    whole = Fraction(int("".join(groups)))
    if not marks:
        return [whole]
    decimal = whole / 10 ** len(groups[-1])
    if marks[-1] == " " and not any(group.startswith("0") for group in groups):
        return [whole, *map(Fraction, groups)]
    if marks[-1] not in ".," or marks.count(marks[-1]) > 1:
        return [whole]
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        if marks == ["."]:
            return [decimal, whole]
        return [whole] if groups[-1] == "000" else [whole, decimal]
    return [decimal, *map(Fraction, groups)] if marks == [","] else [decimal]


def scaled(value: Fraction, scale: str) -> Fraction | None:
    """A value with the SCALE that follows it."""
    return _total([value, *_pieces(scale)])


def spelt_value(words: str) -> Fraction | None:
    """What a number in ENGLISH or CHINESE is worth."""
    if "分之" in words:
        below, above = map(spelt_value, words.split("分之"))
        return above / below if above and below else None
    pieces = _pieces(words)
    if len(pieces) > _MOST_PIECES:
        return None
    if len(pieces) > 2 and all(piece in _HAN_SMALL for piece in pieces):
        return Fraction(_figures(pieces))
    if words.lower().startswith("half a"):
        return _total([Fraction(1, 2), *pieces[1:]])
    if share := _SHARES.get(pieces[-1]) or _SHARES.get(pieces[-1].removesuffix("s")):
        count = _total([*pieces[:-1]]) if pieces[:-1] else Fraction(1)
        # Twenty-third is an ordinal.
        return count / share if count and (count == 1 or pieces[-1].endswith("s")) else None
    for point in {"point", "点"}.intersection(pieces):
        before, after = pieces[: pieces.index(point)], pieces[pieces.index(point) + 1 :]
        scales = [piece for piece in after if piece not in _ANY_SMALL]
        whole, figures = _total([*before]), _figures(after)
        return None if whole is None else _total([whole + Fraction(f"0.{figures}0"), *scales])
    return _total([*pieces])


def _pieces(words: str) -> list[str]:
    words = re.sub(r"and (?:a|one)[ -](half|quarter)", lambda share: f"1/{_SHARES[share[1]]}", words.lower())
    return [piece for piece in re.findall(r"[a-z]+|[\d/]+|\w", words) if piece not in ("a", "an", "and")]


def _figures(pieces: list[str]) -> str:
    return "".join(str(_ANY_SMALL[piece]) for piece in pieces if piece in _ANY_SMALL)


def _total(pieces: list[str | Fraction]) -> Fraction | None:
    """A scale multiplies the smaller amounts before it, and the rest add up: (2 × 100 + 5) × 1000 + 40."""
    amounts: list[Fraction] = []
    if len(pieces) > _MOST_PIECES:
        return None
    for piece in pieces:
        if isinstance(piece, Fraction):
            amounts.append(piece)
        elif scale := _ANY_SCALE.get(piece.removesuffix("s")):
            count = amounts.pop() if amounts else Fraction(1)
            while amounts and amounts[-1] < scale:
                count += amounts.pop()
            amounts.append(count * scale)
        elif piece in _ANY_SMALL or (piece[0].isdecimal() and len(piece) < MAX_DIGITS):
            amount = Fraction(_ANY_SMALL.get(piece, piece))
            if amount >= 1 and amounts and amounts[-1] % 10 ** len(str(amount)):
                return None  # as in "nineteen eighty" and "two three"
            amounts.append(amount)
        else:
            return None
    return sum(amounts, Fraction(0))
