"""Find the values that a name or a command announces as secret."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import re2

from judgekit.redaction.extent import LONGEST_WORD, ValueSpan, read_value
from judgekit.redaction.held import SCHEME, SecretSpan, secrets_in_value
from judgekit.redaction.heuristics import is_code, is_date, is_mixed, is_remark, looks_random
from judgekit.redaction.names import ANY_WORD, LONGEST_NAME, PASSWORD, Name, meaning
from judgekit.redaction.patterns import (
    COLUMN,
    COMMANDS,
    ENCLOSED,
    FLAG,
    GAP,
    IS_IN_ASIA,
    JOINS,
    NAMED,
    VALUE_FIRST,
    Q,
)
from judgekit.redaction.tables import in_table

_REACH = 300
"""How far along the text a name, what joins it to its value, or a passphrase is followed."""
_PREFIX = re.compile(r"(?:(?![nt]\\)[A-Za-z0-9_.-])+")
"""The rest of a name, read backwards from its last word."""
_JOIN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in JOINS.items()))
_BEFORE_VALUE = re.compile(
    r"(?:[ \t]|\\+t)*(?:\*\*[ \t]+|(?<= )&\w+ +(?=[^\s#])|(?P<block>[|>][+-]?)(?=\s*\n|\\+n))?"
    rf"(?P<below>(?:\r?\n|\\+n){GAP}*+(?:```\w*(?:\r?\n|\\+n){GAP}*+)?)?"
)
_NEXT_ITEM = re.compile(rf"{Q},{GAP}*+(?={Q})")
_STARTS_LINE = re.compile(r"(?:^|\n|\\n)[ \t*-]*$")
_NO_SECRET = re.compile(r"(?i)\b(?:page|pagination|continuation|cursor) $")
_OPENED = re.compile(rf"({Q})[\w@.-]+:$")
_OPENS_SETTING = re.compile(rf"(?:-e|--env|set) ({Q})$")
_MORE_WORDS = re.compile(r"""(?: (?![#(|/-]|\S{0,40}[=:])[^\s\\"',;]+){1,8}(?= #|\r?\n|\\+n|\\*"[,}]|\Z)""")
_IN_CONNECTION = re.compile(r"""\{[^}\n]{1,200}\}(?=;|$)|[^;\n"'\\]{1,200}(?=;)""")
_IN_ELEMENT = re.compile(rf"{GAP}*+(?:<!\[CDATA\[(.{{1,500}}?)\]\]>|((?:(?!\\+n)[^<>\n])++)){GAP}*+</")
_OPENS_ELEMENT = re.compile(r"""<(?:\w+:)?$|<\w+ (?:name|key)=\\*["']$""")
_COOKIES = re.compile(r"""(?:[^\s=;"'\\]{1,100}=(?:\\*"[^"\s;]+"|[^\s;"'\\]*)(?:; *)?|(?:Secure|HttpOnly); *)++""")
_ENDS_SENTENCE = re.compile(r"""[.,;]?(?:$|\n|\\n|["'])|[.,;] | and | for |[，。]""")
_STATES = re.compile(
    r"(?i)['’]s |[*`]*(?: (?:for|of|to|on) .*?)?(?: is| was|:|.*(?:set|changed|updated) to)(?: now)?\W*"
    rf"| (?:ist|lautet|est|es|é|è)\W*| ?{IS_IN_ASIA}\W*"
)
_DESCRIBES = re.compile(r"(?:ed|ing|ble|ly|ive|al|ic|ous|ent|ant|ory|ary|ful|less)$")


def announced(text: str, pattern: str) -> Iterator[SecretSpan]:
    """The secrets that one of `SIGNS` leads to."""
    done = 0
    for match in _compiled(pattern).finditer(text):
        # A name inside a value is part of it. Skipping it also means that nothing is read twice.
        if match.end() <= done:
            continue
        if pattern is NAMED:
            spans = list(_after_name(text, match.start(), match.end()))
        elif pattern in COMMANDS:
            spans = list(_after_command(text, match.end(), PASSWORD))
        elif pattern is COLUMN:
            spans = list(in_table(text, match.start()))
        elif pattern is FLAG:
            name = meaning(match[0].strip(" =,\\\"'").rpartition(" ")[2][-LONGEST_NAME:])
            spans = list(_after_command(text, match.end(), name)) if name else []
        elif pattern is VALUE_FIRST:
            spans = list(secrets_in_value(meaning(match[2][-LONGEST_NAME:]), text, *match.span(1)))
        else:
            spans = [] if is_code(match[1]) else list(secrets_in_value(ENCLOSED[pattern], text, *match.span(1)))
        done = max((span.end for span in spans), default=done)
        yield from (span for span in spans if span.kind)


def _after_command(text: str, at: int, name: Name) -> Iterator[SecretSpan]:
    opened = _OPENED.search(text, max(0, at - 80), at)
    if not (value := read_value(text, at, opened)):
        return
    start, end, quoted = value
    if not quoted and end - start > LONGEST_WORD:
        yield SecretSpan(name.kind, start, end)
    elif quoted or not (text.startswith("-", at) or is_code(text[start:end])):
        yield from secrets_in_value(name, text, start, end)


def _after_name(text: str, start: int, end: int) -> Iterator[SecretSpan]:
    start = max(start, end - _REACH)
    for offset, word in _words(text[start:end]):
        at = start + offset
        if not (join := _JOIN.match(text, at + len(word), at + len(word) + _REACH)):
            continue
        before = text[max(0, at - LONGEST_NAME) : at]
        backwards = None if word.startswith("\\") else _PREFIX.match(before[::-1])
        prefix = backwards[0][::-1] if backwards else ""
        spelt = prefix + word
        name = meaning(spelt[-LONGEST_NAME:])
        if name and not (name.kind == "token" and _NO_SECRET.search(before)):
            yield from _joined(text, name, spelt, before.removesuffix(prefix), join)


@lru_cache(maxsize=1024)
def _words(stretch: str) -> list[tuple[int, str]]:
    """What joins a name to its value may hold more names, as "password reset token:" does."""
    return [(word.start(), word[0]) for word in re.finditer(ANY_WORD, stretch)]


def _joined(text: str, name: Name, spelt: str, before: str, join: re.Match[str]) -> Iterator[SecretSpan]:
    """The secrets after a name. `spelt` is the name as written, `before` precedes it, and `join` is one of `JOINS`."""
    how, at = join.lastgroup, join.end()
    if how == "element" or (how == "pair" and join[0].endswith(">")):
        if (how == "pair" or _OPENS_ELEMENT.search(before)) and (inner := _IN_ELEMENT.match(text, at)):
            yield from secrets_in_value(name, text, *inner.span(inner.lastindex or 0))
        return
    if how == "space":
        at = join.start()
    elif how == "argument" and "|" not in join[0]:
        at -= 1
    gap = _BEFORE_VALUE.match(text, at)
    assert gap
    at = gap.end()
    if name.kind == "cookie" and (cookies := _COOKIES.match(text, at)):
        yield from (*secrets_in_value(name, text, at, cookies.end()), SecretSpan("", at, cookies.end()))
        return
    if scheme := SCHEME.match(text, at):
        name, at = Name("token", sure=how == "assignment"), scheme.end()
    opened = _OPENS_SETTING.search(before) if join[0] == "=" else None
    if not (value := read_value(text, at, opened)):
        return
    firm = how in ("assignment", "pair")
    # "pass: walrus" gives a password, and "first pass: rename" does not.
    alone = firm and spelt.lower() in ("pass", "pw") and (join[0] == "=" or not re.search(r"\w $", before))
    if alone and text[value.start : value.end].isalpha():
        name = PASSWORD
    if gap["block"] and gap["below"].endswith(" "):
        indent = len(gap[0]) - len(gap[0].rstrip(" "))
        yield from _each_line(text, name, at, indent)
    elif value.quoted:
        # In a list of field names, the one after "password" is not its value.
        listed = how == "argument" and "(" not in before[-4:] + join[0]
        yield from _quoted(text, name._replace(sure=False) if listed else name, value, text.startswith("[", at))
    elif value.end - value.start > LONGEST_WORD:
        yield SecretSpan(name.kind, value.start, value.end, name.sure)
    elif firm and (not gap["below"] or (gap[0].endswith(" ") and _STARTS_LINE.search(before))):
        yield from _assigned(text, name, spelt, before, join[0], value)
    elif not (gap["below"] and re.match(r"\w+=[^=]", text[value.start : value.end])):
        yield from _mentioned(text, name, join[0] if firm or how == "prose" else "", value)


def _quoted(text: str, name: Name, value: ValueSpan | None, opens_list: bool) -> Iterator[SecretSpan]:
    while value and value.quoted:
        yield from secrets_in_value(name, text, value.start, value.end)
        following = opens_list and _NEXT_ITEM.match(text, value.end)
        value = read_value(text, following.end(), None) if following else None


def _each_line(text: str, name: Name, at: int, indent: int) -> Iterator[SecretSpan]:
    """The lines of a YAML block."""
    line = re.compile(rf"""((?:(?!\\+[rn]|"[,}}])[^\r\n])++)(?:((?:\r?\n|(?:\\+r)?\\+n) {{{indent},}}+))?""")
    while found := line.match(text, at):
        yield from (*secrets_in_value(name, text, *found.span(1)), SecretSpan("", *found.span(1)))
        if not found[2]:
            return
        at = found.end()


def _assigned(text: str, name: Name, spelt: str, before: str, sign: str, value: ValueSpan) -> Iterator[SecretSpan]:
    """A value without quotes in a setting, which could also be a line of code."""
    start, end, _ = value
    word = text[start:end]
    if sign == "=" and before.endswith(";") and "&amp;" not in before and (whole := _IN_CONNECTION.match(text, start)):
        yield from secrets_in_value(name, text, *whole.span())
        return
    if sign == "=" and re.search(r"\S[?#]$|\?\S*[&;]$", before):
        end = start + len(re.split("[&#]", word)[0])
    passed_on = "=" in sign or text.startswith((",", ")"), end)
    variable = passed_on and not spelt.isupper() and re.fullmatch("[A-Za-z_]{1,60}", word) and meaning(word)
    if variable or is_code(word) or sign.endswith("==") or word.endswith(":"):
        return
    own_line = _STARTS_LINE.search(before) and (sign != "=" or word.isalpha())
    more = _MORE_WORDS.match(text, end, end + _REACH) if own_line and name.kind == "password" else None
    if more and not is_remark(word) and not (looks_random(word) and is_remark(more[0][1:])):
        yield from secrets_in_value(name, text, start, more.end())
        if not looks_random(word):
            return
    yield from secrets_in_value(name, text, start, end)


def _mentioned(text: str, name: Name, verb: str, value: ValueSpan) -> Iterator[SecretSpan]:
    """A value without quotes in a sentence, where most words are not the secret."""
    start, end, _ = value
    word = text[start:end]
    if is_code(word) or is_date(word) or re.fullmatch(r".*:|[^@]+@[\w-]+\.[a-z.]+|[A-Za-z]+\?", word):
        return
    stated = bool(_STATES.fullmatch(verb))
    if not looks_random(word):
        plainly = stated and word.isascii() and re.search(r"(?: is| ist| est| es| é|是)\W*$", verb)
        if name.chosen and plainly and _ENDS_SENTENCE.match(text, end) and not _DESCRIBES.search(word):
            yield from secrets_in_value(name, text, start, end)
    elif len(word) >= (4 if stated else 6) and (stated or is_mixed(word)):
        yield from secrets_in_value(name, text, start, end)
    elif len(verb.split()) < 2 and len(word) >= (4 if name.kind in ("code", "pin") else 6):
        # "Send the password to ann42" has the same form as "Set the password to ann42".
        yield from (span._replace(sure=False) for span in secrets_in_value(name, text, start, end))


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)
