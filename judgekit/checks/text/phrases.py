"""Texts compared word by word, and the numbers and lists in them by value. None means that it is ambiguous."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import regex

from judgekit.checks.text.doubt import at_most_maybe, every, some
from judgekit.checks.text.numbers import Number, agree, numbers
from judgekit.checks.text.stance import declared, denied, hedged, only_a_bound
from judgekit.checks.text.typography import SENTENCE_MARK, UNSPACED, plain, unaccented, unmarked
from judgekit.checks.values import decoded
from judgekit.utils.text import as_text

MAX_TEXT = 50_000
"""The most characters that are read word by word."""

_MOST_TOKEN_PAIRS = 2_000_000
_SLIGHT = frozenset([*",.'\"-!?:;()_", "&", "and", "the", "a", "an", "of", "st", "nd", "rd", "th"])
_ENDINGS = ("s", "es", "ed", "ing")
_WORD = regex.compile(
    rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+(?:'[tT]\b|(?:\+\+|#)(?!\w)|(?<=\d)(?:\.\d+)+)?|\S"
)
_FINAL_STOP = regex.compile(rf"(?r)(?:[. ]|{SENTENCE_MARK})*\Z")
_NOT_A_CHOICE = re.compile(r"\w[.'-]$|°$")

_SEPARATOR = r"[;\n；、]|，|,? and |,"
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)]) +", re.MULTILINE)
_MOST_ITEM_PAIRS = 10_000


class Token(NamedTuple):
    start: int
    end: int
    text: str
    number: Number | None = None


def same_text(wanted: str, given: str, *, match_case: bool) -> bool | None:
    """Whether two texts say the same. A difference only of accents, punctuation, articles or a unit leaves doubt."""
    wanted, given = (_bare(text).replace("\n", " ") for text in (wanted, given))
    if wanted == given or (not match_case and wanted.casefold() == given.casefold()):
        return True
    if max(len(wanted), len(given)) > MAX_TEXT:
        return None if min(len(wanted), len(given)) > MAX_TEXT / 2 else False
    ours, theirs = _tokens(wanted, match_case), _tokens(given, match_case)
    if len(ours) == len(theirs) == 1 and ours[0].number and theirs[0].number:
        a, b = ours[0].number, theirs[0].number
        if a.value is None or b.value is None:
            return None if a.value is b.value else False
        return agree(a, b) if (a.unit == "%") == (b.unit == "%") else at_most_maybe(agree(a, b))
    if (found := _aligned(ours, theirs)) is not False:
        return found
    ours, theirs = _content_tokens(ours), _content_tokens(theirs)
    short, long = sorted((ours, theirs), key=len)
    if len(short) == 1 and short[0].number and len(long) <= 4 and not any(token.number for token in long[1:]):
        return at_most_maybe(_aligned(short, long[:1]))
    return at_most_maybe(bool(ours) and _aligned(ours, theirs))


def contains(text: str, part: str, *, match_case: bool, as_answer: bool) -> bool | None:
    """Whether `text` has `part`, in whole words. `as_answer` asks also that it is not just one guess among others."""
    text, part = plain(text), plain(part)
    if not any(map(str.isalnum, part)):
        return part in text
    if len(text) > MAX_TEXT:
        return _in_long_text(text, part, match_case, as_answer)
    found = _find_assertion(unmarked(text), _bare(part) if as_answer else unmarked(part), match_case, as_answer)
    if as_answer or unmarked(part) == part:
        return found
    # A rubric that spells out markup may be asking for it.
    return (part in text if match_case else part.casefold() in text.casefold()) or at_most_maybe(found)


def _in_long_text(text: str, part: str, match_case: bool, as_answer: bool) -> bool | None:
    """Only the surroundings of the first places where the part is spelt out are read."""
    places = list(islice(re.finditer(re.escape(part).replace(r"\ ", r"\s"), text, re.IGNORECASE), 100))
    excerpts = " | ".join(text[max(0, place.start() - 100) : place.end() + 100] for place in places)
    if len(excerpts) <= MAX_TEXT and contains(excerpts, part, match_case=match_case, as_answer=as_answer):
        return True
    return None if places or numbers(part[:MAX_TEXT]) else False


def _find_assertion(text: str, part: str, match_case: bool, as_answer: bool) -> bool | None:
    wanted = _tokens(part, match_case)
    if not wanted:
        return False
    tokens = _tokens(text, match_case, with_numbers=any(token.number for token in wanted))
    if len(wanted) * len(tokens) > _MOST_TOKEN_PAIRS:
        return True if part in text else None
    is_choice = len(part) == 1 and part.isascii() and part.isalpha()
    found: bool | None = False
    for start, end, finding in _occurrences(wanted, tokens, stem=not as_answer and part.islower()):
        if is_choice:
            finding = _is_choice(text, start)
        elif as_answer and part.lower() == "no" and re.match(r" \w", text[end : end + 2]):
            finding = None  # as in "no idea"
        elif re.search(r"[A-Za-z]\W?\d+$", part) and re.match(r"[-_/]\w", text[end : end + 2]):
            finding = at_most_maybe(finding)  # A17-B is not A17
        if finding is False:
            continue
        if denied(text, start, end):
            found = None  # even if it was asserted before, as it may be taken back
        elif as_answer and (hedged(text, start, end) or (wanted[0].number and only_a_bound(text, start))):
            found = found or None
        else:
            found = some([found, finding])
    if found is False and not is_choice:
        return None if _resembles(_content_tokens(wanted), _content_tokens(tokens)) else False
    if found and is_choice and as_answer:
        return _chosen(text, part.upper())
    return found


def _resembles(wanted: Sequence[Token], tokens: Sequence[Token]) -> bool:
    # July 4, 1776 is also written 4 July 1776.
    is_date = len(wanted) in (2, 3) and bool(wanted[0].number) != bool(wanted[1].number)
    orders = [wanted, [wanted[1], wanted[0], *wanted[2:]]] if is_date else [wanted]
    return any(any(_occurrences(order, tokens, stem=False)) for order in orders)


def _occurrences(
    wanted: Sequence[Token], tokens: Sequence[Token], *, stem: bool
) -> Iterator[tuple[int, int, bool | None]]:
    """Each span that is, or may be, what is wanted. With `stem`, its last word may have an ending."""
    first = wanted[0]
    for index, token in enumerate(tokens[: max(0, len(tokens) - len(wanted) + 1)]):
        if first.text in token.text or (first.number and token.number):
            span = tokens[index : index + len(wanted)]
            if (finding := _aligned(wanted, span)) is False:
                finding = _inflected(wanted[-1].text, span[-1], stem)
                if finding is not False:
                    finding = every([finding, _aligned(wanted[:-1], span[:-1])])
            if finding is not False:
                yield token.start, span[-1].end, finding


def _inflected(word: str, token: Token, stem: bool) -> bool | None:
    if token.number or len(word) < 3 or word not in token.text:
        return False
    if token.text in [word + ending for ending in _ENDINGS] or (word[-1] == "e" and token.text == f"{word}d"):
        return True if stem and len(word) > 4 else None
    # Other languages join endings and articles that are not known here.
    return False if token.text.isascii() else None


def _aligned(wanted: Sequence[Token], given: Sequence[Token]) -> bool | None:
    if len(wanted) != len(given):
        return False
    findings = []
    for index, (ours, theirs) in enumerate(zip(wanted, given, strict=True)):
        finding: bool | None = ours.text == theirs.text
        if ours.number and theirs.number and not (finding and ours.text.isalpha()):
            finding = agree(ours.number, theirs.number)
            # Python 3.10 is not Python 3.1, and in flag{1e3} there is no power.
            respelt = index > 0 and ours.text != theirs.text
            name = respelt and (("." in ours.text and "." in theirs.text) or wanted[index - 1].text in "{_#")
            if ours.number.unit not in ("", theirs.number.unit) or (name and not theirs.number.unit):
                finding = at_most_maybe(finding)
        if finding is False:
            return False
        findings.append(finding)
    return every(findings)


def _is_choice(text: str, at: int) -> bool | None:
    """Whether a lone letter is the name of a choice, rather than an article, a pronoun or an initial."""
    before, after = text[max(0, at - 3) : at], text[at + 1 : at + 20]
    if _NOT_A_CHOICE.search(before) or re.match(r"[.'-][A-Za-z]", after):
        return False
    if text[at] not in "aAiI" or not re.match(r" (?!(?:is|and|or|because)\b)[\w$\"]", after):
        return True
    if text[at] != "A":
        return False
    return True if re.search(r"\w $", before) else None


def _chosen(text: str, letter: str) -> bool | None:
    """A text that goes through several choices has to say which is its answer."""
    named = {found[0] for found in re.finditer(r"\b[A-J]\b", text) if _is_choice(text, found.start())}
    if named <= {letter}:
        return True
    choice = re.match(r"\W*(?:option )?([A-J])\b(?!\)?(?:,| and| or|/) ?\(?[A-J]\b)", declared(text))
    return choice[1] == letter if choice else None


def _bare(text: str) -> str:
    """Without markup, a final full stop, quotes around it, or the brackets of a choice such as (B)."""
    text = unmarked(plain(text))
    bare = _FINAL_STOP.sub("", text, count=1)
    if len(bare) > 2 and bare[0] == bare[-1] and bare[0] in "\"'":
        bare = bare[1:-1].rstrip(". ")
    choice = re.fullmatch(r"\(?([A-Za-z])\)", bare)
    return choice[1] if choice else bare or text


def _content_tokens(tokens: Sequence[Token]) -> list[Token]:
    kept = [token for token in tokens if token.text not in _SLIGHT] or tokens
    return [token if token.text.isascii() else token._replace(text=unaccented(token.text)) for token in kept]


def _tokens(text: str, match_case: bool, *, with_numbers: bool = True) -> list[Token]:
    tokens, position = [], 0
    for number in [*(numbers(text) if with_numbers else ()), None]:
        words = _WORD.finditer(text, position, number.start if number else len(text))
        tokens += [Token(word.start(), word.end(), word[0] if match_case else word[0].casefold()) for word in words]
        if number:
            spelt = number.text if match_case else number.text.casefold()
            tokens.append(Token(number.start, number.end, spelt, number))
            position = number.end
    return tokens


def same(wanted: Any, given: Any, *, match_case: bool) -> bool | None:
    wanted, given = _structure(wanted), _structure(given)
    if isinstance(wanted, dict) and isinstance(given, dict):
        if wanted.keys() != given.keys():
            return False
        return every(same(value, given[key], match_case=match_case) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        pairs = zip(wanted, given, strict=False)
        return len(wanted) == len(given) and every(same(a, b, match_case=match_case) for a, b in pairs)
    if wanted is None or given is None:
        return wanted is given
    if isinstance(wanted, dict | list) or isinstance(given, dict | list):
        return False
    if not isinstance(wanted, str) and not isinstance(given, str):
        # To Python, True is 1.
        return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)
    return same_text(as_text(wanted), as_text(given), match_case=match_case)


def same_items(wanted: Any, given: Any, *, match_case: bool) -> bool | None:
    """Whether two lists, or texts that list things, have the same items in any order."""
    return some(_paired(ours, theirs, match_case) for ours in _listings(wanted) for theirs in _listings(given))


def _structure(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return decoded(value.rstrip().removesuffix("."))
    return list(value) if isinstance(value, tuple) else value


def _listings(value: Any) -> list[list[Any]]:
    """A comma may also be inside a number, and "and" inside a name."""
    value = _structure(value)
    if not isinstance(value, str):
        return [value if isinstance(value, list) else [value]]
    text = _BULLET.sub("", value.strip().removeprefix("[").removesuffix("]"))
    separators = (_SEPARATOR, r"[;\n；、，]|,(?!\d{3}\b)", r"[;\n；、]")
    splits = {tuple(item.strip() for item in re.split(mark, text) if item.strip()) for mark in separators}
    return [list(split) for split in splits]


def _paired(wanted: list[Any], given: list[Any], match_case: bool) -> bool | None:
    if len(wanted) != len(given):
        return False
    ours, theirs = Counter(map(as_text, wanted)), Counter(map(as_text, given))
    missing, spare = list((ours - theirs).elements()), list((theirs - ours).elements())
    if len(missing) ** 2 > _MOST_ITEM_PAIRS:
        return None
    found: bool | None = True
    for item in missing:
        findings = [same(item, other, match_case=match_case) for other in spare]
        best = some(findings)
        if best is False:
            return False if found else None
        del spare[findings.index(best)]
        found = found and best
    return found
