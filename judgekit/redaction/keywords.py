"""Find secrets by the keyword next to them: the name of a field, a flag, a command or a column."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import re2

from judgekit.redaction.heuristics import is_code, is_date, is_mixed, looks_random, starts_like_a_sentence
from judgekit.redaction.names import ANY_WORD, LONGEST_NAME, PASSWORD, SecretName, classify_name
from judgekit.redaction.patterns import (
    CJK_IS,
    COLUMN,
    COMMANDS,
    ENCLOSED,
    FLAG,
    GAP,
    NAMED,
    QUOTE,
    SEPARATORS,
    VALUE_FIRST,
)
from judgekit.redaction.values import LONGEST_WORD, SCHEME, SecretSpan, ValueSpan, read_value, secrets_in_value

_REACH = 300
"""How far along the text a name, what joins it to its value, or a passphrase is followed."""
_PREFIX = re.compile(r"(?:(?![nt]\\)[A-Za-z0-9_.-])+")
"""The rest of a name, read backwards from its last word."""
_SEPARATOR = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in SEPARATORS.items()))
_BEFORE_VALUE = re.compile(
    r"(?:[ \t]|\\+t)*(?:\*\*[ \t]+|(?<= )&\w+ +(?=[^\s#])|(?P<block>[|>][+-]?)(?=\s*\n|\\+n))?"
    rf"(?P<below>(?:\r?\n|\\+n){GAP}*+(?:```\w*(?:\r?\n|\\+n){GAP}*+)?)?"
)
_ANOTHER_SETTING = re.compile(r"\w+=[^=]")
_IN_QUERY = re.compile(r"\S[?#]$|\?\S*[&;]$")
_LABEL_EMAIL_OR_QUESTION = re.compile(r".*:|[^@]+@[\w-]+\.[a-z.]+|[A-Za-z]+\?")
_ENDS_WITH_IS = re.compile(r"(?: is| ist| est| es| é|是)\W*$")
_NEXT_ITEM = re.compile(rf"{QUOTE},{GAP}*+(?={QUOTE})")
_STARTS_LINE = re.compile(r"(?:^|\n|\\n)[ \t*-]*$")
_NO_SECRET = re.compile(r"(?i)\b(?:page|pagination|continuation|cursor) $")
_OPENED = re.compile(rf"({QUOTE})[\w@.-]+:$")
_OPENS_SETTING = re.compile(rf"(?:-e|--env|set) ({QUOTE})$")
_MORE_WORDS = re.compile(r"""(?: (?![#(|/-]|\S{0,40}[=:])[^\s\\"',;]+){1,8}(?= #|\r?\n|\\+n|\\*"[,}]|\Z)""")
_IN_CONNECTION = re.compile(r"""\{[^}\n]{1,200}\}(?=;|$)|[^;\n"'\\]{1,200}(?=;)""")
_IN_ELEMENT = re.compile(rf"{GAP}*+(?:<!\[CDATA\[(.{{1,500}}?)\]\]>|((?:(?!\\+n)[^<>\n])++)){GAP}*+</")
_OPENS_ELEMENT = re.compile(r"""<(?:\w+:)?$|<\w+ (?:name|key)=\\*["']$""")
_COOKIES = re.compile(r"""(?:[^\s=;"'\\]{1,100}=(?:\\*"[^"\s;]+"|[^\s;"'\\]*)(?:; *)?|(?:Secure|HttpOnly); *)++""")
_ENDS_SENTENCE = re.compile(r"""[.,;]?(?:$|\n|\\n|["'])|[.,;] | and | for |[，。]""")
_STATES = re.compile(
    r"(?i)['’]s |[*`]*(?: (?:for|of|to|on) .*?)?(?: is| was|:|.*(?:set|changed|updated) to)(?: now)?\W*"
    rf"| (?:ist|lautet|est|es|é|è)\W*| ?{CJK_IS}\W*"
)
_DESCRIBES = re.compile(r"(?:ed|ing|ble|ly|ive|al|ic|ous|ent|ant|ory|ary|ful|less)$")

_LINE_END = re.compile(r'\n|\\+n|": ?"')
_ROW = re.compile(r"""((?:(?!\\+[rn]|"(?:\}|, "))[^\r\n]){0,1000}+)(?:\r?\n|(?:\\+r)?\\+n)?""")


def find_by_keyword(text: str, pattern: str) -> Iterator[SecretSpan]:
    """The secrets that one of `KEYWORD_PATTERNS` leads to."""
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
            spans = list(_in_table(text, match.start()))
        elif pattern is FLAG:
            name = classify_name(match[0].strip(" =,\\\"'").rpartition(" ")[2][-LONGEST_NAME:])
            spans = list(_after_command(text, match.end(), name)) if name else []
        elif pattern is VALUE_FIRST:
            spans = list(secrets_in_value(classify_name(match[2][-LONGEST_NAME:]), text, *match.span(1)))
        else:
            spans = [] if is_code(match[1]) else list(secrets_in_value(ENCLOSED[pattern], text, *match.span(1)))
        done = max((span.end for span in spans), default=done)
        yield from (span for span in spans if span.kind)


def _after_command(text: str, at: int, name: SecretName) -> Iterator[SecretSpan]:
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
    for offset, word in _keywords_in(text[start:end]):
        at = start + offset
        if not (separator := _SEPARATOR.match(text, at + len(word), at + len(word) + _REACH)):
            continue
        before = text[max(0, at - LONGEST_NAME) : at]
        backwards = None if word.startswith("\\") else _PREFIX.match(before[::-1])
        prefix = backwards[0][::-1] if backwards else ""
        written_name = prefix + word
        name = classify_name(written_name[-LONGEST_NAME:])
        if name and not (name.kind == "token" and _NO_SECRET.search(before)):
            yield from _after_separator(text, name, written_name, before.removesuffix(prefix), separator)


@lru_cache(maxsize=1024)
def _keywords_in(text: str) -> list[tuple[int, str]]:
    """What joins a name to its value may hold more names, as "password reset token:" does."""
    return [(word.start(), word[0]) for word in re.finditer(ANY_WORD, text)]


def _after_separator(
    text: str, name: SecretName, written_name: str, before: str, separator: re.Match[str]
) -> Iterator[SecretSpan]:
    """The secrets after a name. `before` is the text before the name, and `separator` is one of `SEPARATORS`."""
    form = separator.lastgroup
    if form == "element" or (form == "pair" and separator[0].endswith(">")):
        # <password>…</password>, or <key>password</key><string>…</string>
        if form == "pair" or _OPENS_ELEMENT.search(before):
            yield from _in_element(text, name, separator.end())
        return

    gap = _gap_before_value(text, separator)
    at = gap.end()
    if name.kind == "cookie" and (cookies := _COOKIES.match(text, at)):
        yield from secrets_in_value(name, text, at, cookies.end())
        yield SecretSpan("", at, cookies.end())
        return
    if scheme := SCHEME.match(text, at):
        # What follows "Bearer" is a token, whatever the field is called.
        name = SecretName("token", sure=form == "assignment")
        at = scheme.end()

    open_quote = _OPENS_SETTING.search(before) if separator[0] == "=" else None
    value = read_value(text, at, open_quote)
    if value is None:
        return
    word = text[value.start : value.end]
    is_setting = form in ("assignment", "pair")
    if is_setting and word.isalpha() and _abbreviates_password(written_name, before, separator[0]):
        name = PASSWORD

    on_next_line = bool(gap["below"])
    if gap["block"] and gap["below"].endswith(" "):
        indent = len(gap[0]) - len(gap[0].rstrip(" "))
        yield from _in_yaml_block(text, name, at, indent)
    elif value.quoted:
        in_call = "(" in before[-4:] + separator[0]
        if form == "argument" and not in_call:
            # In a list of field names, the one after "password" is not its value.
            name = name._replace(sure=False)
        yield from _in_quotes(text, name, value, opens_list=text.startswith("[", at))
    elif len(word) > LONGEST_WORD:
        yield SecretSpan(name.kind, value.start, value.end, name.sure)
    elif is_setting and (not on_next_line or _is_indented_under_name(gap, before)):
        yield from _in_assignment(text, name, written_name, before, separator[0], value)
    elif on_next_line and _ANOTHER_SETTING.match(word):
        return  # this name has no value
    else:
        verb = separator[0] if is_setting or form == "prose" else ""
        yield from _in_sentence(text, name, verb, value)


def _gap_before_value(text: str, separator: re.Match[str]) -> re.Match[str]:
    """The spaces, markup and line break between a separator and its value. It may be empty."""
    # Two separators are recognised by the start of the value, and so have matched a part of it.
    if separator.lastgroup == "space":
        start = separator.start()
    elif separator.lastgroup == "argument" and "|" not in separator[0]:
        start = separator.end() - 1
    else:
        start = separator.end()
    gap = _BEFORE_VALUE.match(text, start)
    assert gap
    return gap


def _abbreviates_password(written_name: str, before: str, separator: str) -> bool:
    """True of `pass: walrus`, and false of `first pass: rename`."""
    if written_name.lower() not in ("pass", "pw"):
        return False
    return separator == "=" or not re.search(r"\w $", before)


def _is_indented_under_name(gap: re.Match[str], before: str) -> bool:
    """As in YAML, where a name that starts its line may have its value on the next."""
    return gap[0].endswith(" ") and bool(_STARTS_LINE.search(before))


def _in_element(text: str, name: SecretName, at: int) -> Iterator[SecretSpan]:
    if content := _IN_ELEMENT.match(text, at):
        yield from secrets_in_value(name, text, *content.span(content.lastindex or 0))


def _in_quotes(text: str, name: SecretName, value: ValueSpan | None, opens_list: bool) -> Iterator[SecretSpan]:
    while value and value.quoted:
        yield from secrets_in_value(name, text, value.start, value.end)
        following = opens_list and _NEXT_ITEM.match(text, value.end)
        value = read_value(text, following.end(), None) if following else None


def _in_yaml_block(text: str, name: SecretName, at: int, indent: int) -> Iterator[SecretSpan]:
    """The lines of a YAML block."""
    line = re.compile(rf"""((?:(?!\\+[rn]|"[,}}])[^\r\n])++)(?:((?:\r?\n|(?:\\+r)?\\+n) {{{indent},}}+))?""")
    while found := line.match(text, at):
        yield from (*secrets_in_value(name, text, *found.span(1)), SecretSpan("", *found.span(1)))
        if not found[2]:
            return
        at = found.end()


def _in_assignment(
    text: str, name: SecretName, written_name: str, before: str, separator: str, value: ValueSpan
) -> Iterator[SecretSpan]:
    """A value without quotes in a setting, which could also be a line of code."""
    start, end, _ = value
    word = text[start:end]
    if separator == "=":
        # In a connection string a value runs to the next semicolon, spaces and all.
        in_connection_string = before.endswith(";") and "&amp;" not in before
        if in_connection_string and (whole := _IN_CONNECTION.match(text, start)):
            yield from secrets_in_value(name, text, *whole.span())
            return
        if _IN_QUERY.search(before):
            end = start + len(re.split("[&#]", word)[0])

    is_passed_on = "=" in separator or text.startswith((",", ")"), end)
    if is_passed_on and not written_name.isupper() and _names_a_secret(word):
        return  # a variable, as in `password=db_password`
    if is_code(word) or separator.endswith("==") or word.endswith(":"):
        return

    has_own_line = _STARTS_LINE.search(before) and (separator != "=" or word.isalpha())
    if has_own_line and name.kind == "password" and (phrase_end := _end_of_passphrase(text, word, end)):
        yield from secrets_in_value(name, text, start, phrase_end)
        # A first word that looks random may be the whole password, and stand elsewhere by itself.
        if not looks_random(word):
            return
    yield from secrets_in_value(name, text, start, end)


def _names_a_secret(word: str) -> bool:
    return bool(re.fullmatch("[A-Za-z_]{1,60}", word) and classify_name(word))


def _end_of_passphrase(text: str, first_word: str, at: int) -> int | None:
    """None unless more words follow on the line, and they are no remark such as "is required"."""
    more = _MORE_WORDS.match(text, at, at + _REACH)
    if not more or starts_like_a_sentence(first_word):
        return None
    if looks_random(first_word) and starts_like_a_sentence(more[0][1:]):
        return None
    return more.end()


def _in_sentence(text: str, name: SecretName, verb: str, value: ValueSpan) -> Iterator[SecretSpan]:
    """A value without quotes in a sentence, where most words are not the secret."""
    start, end, _ = value
    word = text[start:end]
    if is_code(word) or is_date(word) or _LABEL_EMAIL_OR_QUESTION.fullmatch(word):
        return
    is_stated = bool(_STATES.fullmatch(verb))

    if not looks_random(word):
        # "The password is walrus." gives one. "The password is expiring." and "… is kept safe." do not.
        follows_is = is_stated and _ENDS_WITH_IS.search(verb)
        could_be_chosen = name.chosen and word.isascii() and not _DESCRIBES.search(word)
        if follows_is and could_be_chosen and _ENDS_SENTENCE.match(text, end):
            yield from secrets_in_value(name, text, start, end)
        return

    if (is_stated and len(word) >= 3) or (len(word) >= 6 and is_mixed(word)):
        yield from secrets_in_value(name, text, start, end)
        return

    shortest = 3 if name.kind in ("code", "pin") else 6
    if len(verb.split()) < 2 and len(word) >= shortest:
        # "Send the password to ann42" has the same form as "Set the password to ann42".
        for span in secrets_in_value(name, text, start, end):
            yield span._replace(sure=False)


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)


def _in_table(text: str, at: int) -> Iterator[SecretSpan]:
    """The cells under a heading such as `password`, in CSV, Markdown or a database's output."""
    lead = _LINE_END.split(text[max(0, at - 300) : at])[-1]
    rows = _ROW.finditer(text, at - len(lead))
    header, divider = next(rows)[1], "\\t" if text[at] == "\\" else text[at]
    headings = header.split(divider)
    if not all(re.fullmatch(r" *(?:[\w-]+(?: [\w-]+)?)? *", heading) for heading in headings) or ", " in header:
        return
    names = [classify_name(heading.strip()) for heading in headings]
    for row in rows:
        cells, start = row[1].split(divider), row.start()
        if re.fullmatch("[-+|: ]+", row[1]):
            continue
        if len(cells) != len(names):
            return
        for name, cell in zip(names, cells, strict=True):
            first = start + len(cell) - len(cell.lstrip(' "'))
            yield from secrets_in_value(name, text, first, first + len(cell.strip(' "')))
            start += len(cell) + len(divider)
        yield SecretSpan("", row.start(), row.end())
