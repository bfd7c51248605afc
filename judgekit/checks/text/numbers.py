"""The numbers in a text, each with every value that a reader could give it."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from operator import eq
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, WithJsonSchema

from judgekit.checks.text.scales import has_scale
from judgekit.checks.text.typography import LETTER, UNSPACED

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

Role = Literal["stated", "doubtful", "aside"]
Exact = Annotated[
    int | float,
    AfterValidator(lambda number: float(number) if abs(number) <= 2**53 else number),
    WithJsonSchema({"type": "number"}),
]
"""A number in a rubric: a float, unless that would lose digits."""

_UNITS = {
    "percent": "%",
    "per cent": "%",
    "百分之": "%",
    "dollar": "$",
    "usd": "$",
    "euro": "€",
    "eur": "€",
    "gbp": "£",
}
_ABBREVIATIONS = {"k": 10**3, "m": 10**6, "mn": 10**6, "mm": 10**6, "b": 10**9, "bn": 10**9, "t": 10**12, "tn": 10**12}
_OPERATOR = r"(?:[+×*÷^/·]|\b(?:x|times|plus|minus|divided by|over|out of)\b|分之)"

# What makes a number only part of a quantity that is not worked out here.
_PART_BEFORE = re.compile(
    rf"(?:[\dπ)] ?{_OPERATOR} ?\(?|[\d)] - |\b[a-z] ?[+/] ?|-\("  # a sum
    r"|[√^]\(?|root of |\b(?:sqrt|log|ln|exp|sin|cos|tan)(?:_\w+)? ?\(?|(?:\\[a-z]+|[]}])\{"  # an argument
    r"|\b1 in |\d(?:'|点| ?(?:hours?|h|minutes?|min|feet|ft),? (?:and )?))$"  # odds, a time or a height
)
_PART_AFTER = re.compile(
    rf"\)? ?{_OPERATOR} ?[-(√π]*\d| - \d|\)?\^| ?[π√‰]|/[π(]|\.?\\[a-z]|['点]\d|[xyzin]\b"
    r"| (?:squared|cubed|factorial|halves|thirds|fourths|fifths|tenths|grand)\b"
)
_MEASURE = re.compile(
    r" ?(°[CF]|(?:[kcm]?m|[km]?g|lb|oz|ft|ml|mi|m?s|sec|min|h|hr|[KMGT]B|(?:kilo|centi|milli)?(?:met(?:er|re)|gram)"
    r"|mile|pound|inch|feet|second|minute|hour|day|week|month|year|cent)(?=(?:e?s)?\b))"
)
_RANGE_BEFORE = re.compile(
    r"(?:\d%? ?(?:~|to|到|至) ?|\d%?-|between \S+ and |between |± ?|\+/|\(-?[\d.]+, )$", re.IGNORECASE
)
_RANGE_AFTER = re.compile(r"(?: ?(?:~|to|到|至) ?|-)[$€£]?\d")
_CODE_BEFORE = re.compile(rf"(?:{LETTER}-|\d[:/_]|\d-\d+-)$")
_CODE_AFTER = re.compile(r"[:/_]\d|-\d+-\d")
_DOUBT_AFTER = re.compile(r"[ABD]\b|-(?:first|second)\b|\+(?!\w)")
_COUNTED = re.compile(rf"[个個只人天年次岁本件条元度种名位张倍]|(?![{UNSPACED}])")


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


class Number(NamedTuple):
    start: int
    end: int
    text: str
    value: Fraction | None
    """The usual reading. None for what was not worked out, such as 9^9^9 or the 3 of 2 + 3."""
    others: tuple[Fraction, ...]
    unit: str
    """A currency sign, % or nothing."""
    measure: str
    """A common unit of measure that follows, as it is spelt."""
    role: Role
    """The end of a range is doubtful. What may be no quantity at all, as in GPT-4 or "one moment", is an aside."""


def numbers(text: str) -> list[Number]:
    """Every number in a plain, unmarked text."""
    found = (_number(match) for match in _pattern().finditer(text) if not match["code"])
    return [number for number in found if number]


def agree(wanted: Number, given: Number, close: Callable[[Fraction, Fraction], bool] = eq) -> bool | None:
    """Whether two numbers are the same. None if that depends on how one of them is read."""
    comparable = wanted.measure == given.measure or not (wanted.measure and given.measure)
    if wanted.text.casefold() == given.text.casefold() and given.role in ("stated", wanted.role):
        return True if comparable else None
    if wanted.unit and given.unit and wanted.unit != given.unit:
        return False
    wanted, given = _in_units_of(wanted, given), _in_units_of(given, wanted)
    if wanted.value is not None and given.value is not None and close(wanted.value, given.value):
        return True if comparable and wanted.role == given.role == "stated" else None
    # A reference's other readings count only against the answer's usual one, or 1,5 would be like 1,7.
    pairs: list[tuple[Fraction | None, Fraction | None]] = [(wanted.value, other) for other in given.others]
    if given.role == "stated":
        pairs += [(other, given.value) for other in wanted.others[:1]]
    return None if any(a is not None and b is not None and close(a, b) for a, b in pairs) else False


def _in_units_of(number: Number, other: Number) -> Number:
    """45% is 45 beside a count of percent, and 0.45 beside a share."""
    if number.unit != "%" or other.unit or number.value is None:
        return number
    share = number.value / 100
    if other.value and abs(other.value) < 1:
        return number._replace(value=share, others=(number.value, *number.others))
    return number._replace(others=(share, *number.others))


@cache
def _pattern() -> re.Pattern[str]:
    # A dash is a sign unless it joins two things, as in A-17 and 10-20.
    sign = rf"(?<!{LETTER})(?<![\d%)\]°-])[-+]|(?<!\d )\b(?:minus|negative) |负|零下"
    return re.compile(
        rf"(?P<sign>{sign})?(?:(?P<currency>[$€£¥₹]|\b(?:usd|eur|gbp)|百分之) ?(?P<inner>-)?)?"
        rf"(?:(?(currency)|(?<!{LETTER}))(?<!\d)(?<!{LETTER}\^)(?<!{LETTER}\^-)"
        r"(?:(?P<code>\d+(?!(?:\.\d{3})+(?!\.?\d))(?:\.\d+){2,}|0x\w+|(?!\d+(?:e\d+\b|[xt]\d))\d+[a-z]+\d\w*)"
        rf"|(?:(?P<whole>\d{{1,9}})(?: |-| and )(?=\d\d?/\d\d?(?![\d/])))?(?P<term>{TERM})"
        rf"(?:(?<!/\d)(?<!/\d\d) ?/ ?(?P<below>-?(?>{TERM}))(?!/\d))?"
        rf"(?:(?P<scale>{SCALE})|(?P<short>(?(currency) ?(?:[kmbt]n?|mm)|(?:k|(?-i:[MB])| ?[bm]n)))\b)?)"
        rf"|\b(?P<english>{ENGLISH})|(?P<chinese>{CHINESE})|(?<![\w.])(?P<version>v\d+(?:\.\d+)+))"
        r"(?: ?(?P<unit>%|per ?cent\b|(?:dollar|euro)s?\b|(?:usd|eur|gbp)\b|[€£](?! ?\d)))?",
        re.IGNORECASE,
    )


def _number(match: re.Match[str]) -> Number | None:
    start, end = match.span()
    before, after = match.string[max(0, start - 30) : start], match.string[end : end + 30]
    if match["version"] or (match["chinese"] and len(match[0]) == 1 and not _COUNTED.match(after)):
        return None
    value, *others = _possible_values(match, after)
    if (match["sign"] or "+") != "+" or match["inner"]:
        value, *others = (None if reading is None else -reading for reading in (value, *others))
    role = _role(match, before, after)
    if value and value > 0 and _may_be_negative(before, after):
        others.append(-value)
        role = "doubtful"
    if role != "aside" and (_PART_BEFORE.search(before) or _PART_AFTER.match(after) or has_scale(after)):
        value, others, role = None, [value, *others], "doubtful"
    unit = (match["currency"] or match["unit"] or "").lower().removesuffix("s")
    known = tuple(other for other in others if other is not None)
    measure = _MEASURE.match(after)
    return Number(start, end, match[0], value, known, _UNITS.get(unit, unit), measure[1] if measure else "", role)


def _possible_values(match: re.Match[str], after: str) -> list[Fraction | None]:
    if not match["term"]:
        return [spelt_value(match["english"] or match["chinese"])]
    readings = term_readings(match["term"])
    first = readings[0]
    if match["below"]:
        below = term_readings(match["below"].lstrip("-"))[0]
        if first is None or not below:
            return [None]
        share = first / (-below if match["below"].startswith("-") else below)
        # 8/10 may be a mark of 8.
        readings = [int(match["whole"] or 0) + share, *([first] if below in (10, 100) else [])]
    if match["scale"]:
        return [None if reading is None else scaled(reading, match["scale"]) for reading in readings]
    if short := (match["short"] or "").strip():
        factor = _ABBREVIATIONS.get(short.lower(), 1)
        times = [None if reading is None else reading * factor for reading in readings]
        # 300K may be a temperature, and 12B a seat.
        return [*times, first] if short.isupper() and not match["currency"] else times
    if first and re.match(r" cents?\b", after):
        return [*readings, first / 100]
    if first and (letter := re.match(r" ?([kmb])\b", after, re.IGNORECASE)):
        return [*readings, first * _ABBREVIATIONS[letter[1].lower()]]
    return readings


def _may_be_negative(before: str, after: str) -> bool:
    if before.endswith("(") and after.startswith(")"):
        return True
    # A lone "- 5" may be an item of a list, and ledgers write 5-.
    spaced = before.endswith(("= - ", "is - ")) or (before == "- " and "\n" not in after)
    return spaced or bool(re.match(r"-$|[^.,\d]{0,10} below zero", after))


def _role(match: re.Match[str], before: str, after: str) -> Role:
    term = match["term"] or ""
    if match[0].lower() in ("one", "half", "a half", "一"):
        # Among other words it may be a pronoun.
        return "aside" if any(map(str.isalpha, before + after)) else "stated"
    if _CODE_BEFORE.search(before) or _CODE_AFTER.match(after):
        # The year of a date and the number of a ticket stand for themselves; the 4 of GPT-4 does not.
        return "stated" if len(term) > 2 else "aside"
    cited = after.startswith("]") and re.search(r"[\w.] ?\[$", before)
    heads_item = (
        after[:2] in (". ", ") ") and before[-1:] in "\n" and len(term) < 3 and f"\n2{after[:2]}" in match.string
    )
    if cited or heads_item:
        return "aside"
    if _RANGE_BEFORE.search(before) or _RANGE_AFTER.match(after) or re.match(r"0\d|\d{3}0s", term + after[:1]):
        return "doubtful"
    # 12A is a seat, twenty-first an ordinal, 40+ a limit, and 三万五 short for 35,000.
    if _DOUBT_AFTER.match(after) or re.search(r"[百千万][一二三四五六七八九\d]$", match[0]):
        return "doubtful"
    return "stated"
