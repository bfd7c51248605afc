"""Find the values that a name or a command announces as secret, and where each of them ends."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from judgekit.privacy.likeness import is_blank, is_code, is_link, is_mixed, is_remark, looks_random
from judgekit.privacy.names import SHORT_WORD, WORD, Name, meaning


class Span(NamedTuple):
    kind: str
    """Empty for a stretch that has been read, and need not be read again."""
    start: int
    end: int
    sure: bool = True


class _Value(NamedTuple):
    start: int
    end: int
    quoted: bool


_Q = r"""(?:\\*["']|&quot;)"""
_GAP = r"(?:\s|\\+[nrt])"
_EQUALS = r"(?:[:=]=?|=>|：|＝|\\+uff1a)"
_IS = r"(?:is|IS|was|to|as|be|reads|ist|lautet|est|es|é|è|är|er|on|jest|je|adalah|là|это|[-–—]|->|→)"
_IS_IN_ASIA = r"(?:[已修改更设置重]*[是为為]|は|는|은)"
_FIELD_END = rf"(?:{_Q})? *[:=]"
_TYPE_FIELD = rf"{_Q}?[Tt]ype{_FIELD_END} *{_Q}?\w+{_Q}?,?{_GAP}*"
_VALUE_FIELD = rf"{_Q}?(?i:(?:parameter)?value|default){_FIELD_END}"
_ASSIGNS = rf"(?:{_Q})?\]?(?: \([\w ]+\))?(?:[ \t*`]|\\+t)*(?:: ?(?:str|string|String) ?=|=>|{_EQUALS})"
# What may stand between a name and its value, most telling first. RE2 reads these too, so there is no lookaround.
_JOINS = {
    "pair": rf"(?:{_Q}|</\w+>)?,?{_GAP}*(?:{_TYPE_FIELD})?(?:<(?:value|string)>|{_VALUE_FIELD})",
    "assignment": _ASSIGNS,
    "element": rf"(?:{_Q})?(?: [\w:]+={_Q}[^\"'<>]*[\"']){{0,3}}>",
    "argument": rf"{_Q}, *[\\\"']|\([\\\"']| +\| ",
    "prose": rf"[*`]*(?:(?: [\w@.'’-]+){{0,5}}?(?: {_IS}(?: now| set to)?[: ]|:[\s\\*])| ?{_IS_IN_ASIA}[:：]?|['’]s )",
    "space": r"""[ \t]+(?:[\\"'`“‘「]|[A-Za-z_-]*[0-9!@#$%&*+])""",
}
_NAMED = rf"{WORD}(?:{'|'.join(_JOINS.values())})|{SHORT_WORD}{_ASSIGNS}"

_TO = r"""(?:\\*["'], *|[ =]+)"""
_START = r"(?:\b|\\+n)"
_LATER = r"""\b(?:[^\n|;&]|&\w|; \w+=|\\\r?\n)*?[ "']"""
# In each of these the password comes next. As one pattern they would be quadratic: RE2 would follow a command that
# has no password to the end of its line, again for each later command that has one.
_COMMANDS = (
    rf"""{_START}(?:curl|http )(?:{_LATER})?(?:-[a-zA-Z]*[uU]|-a|--(?:proxy-)?user|--auth){_TO}?(?:{_Q})?[^\s:"']*:""",
    rf"{_START}(?:mysql\w*|mariadb[\w-]*|7z){_LATER}-p",
    rf"""{_START}(?:sshpass|(?:docker|podman|helm|az|oc|cf)[a-z\\"', ]{{1,10}}login|mongo\w*){_LATER}-p{_TO}?""",
    rf"{_START}(?:sqlcmd|bcp|mosquitto_\w+|ipmitool|zip|unzip){_LATER}-P{_TO}",
    rf"{_START}redis-cli{_LATER}-a{_TO}",
    rf"{_START}ldap[a-z]+{_LATER}-w{_TO}",
    rf"{_START}smbclient{_LATER}-U \w+%",
    rf"htpasswd -\w*b\w* \S+ \S+ |-pass(?:in|out)? pass:|(?i:identified (?:with \w+ )?by) |\blogin \S+\s+password ",
    r"ConvertTo-SecureString (?:-String )?|sqlplus \w+/|(?i:credentials(?: are|:) )[\w.@-]+(?::| ?/ ?)",
    rf"""(?:auth=|BasicAuth|\.login)\({_Q}[^"'\n]*["'], *""",
)
_FLAG = rf"""(?:^|[ "'])--?[\w-]*(?:{WORD}|\b{SHORT_WORD}){_TO}|{_START}(?:ENV|setx?|setenv|configure set) \w*{WORD} """
_VALUE_FIRST = (
    rf"""(?i:value){_FIELD_END} *{_Q}([^"'\n]*[^"'\\\n]){_Q},?{_GAP}*"""
    rf"(?:{_Q})?(?i:name|key){_FIELD_END} *{_Q}([\w.-]*{WORD}){_Q}"
)
_PASSWORD, _PERHAPS_TOKEN = Name("password"), Name("token", sure=False)
# In each of these the group is the value.
_ENCLOSED = {
    r"://[^\s/:@\"]*:([^\s/\"]+|[^\s/\"\d][^\s/\"]*/[^\s/\"]*)@[\w\[]": _PASSWORD,
    r"://([\w-]{16,})@\w": _PERHAPS_TOKEN,
    r"密码([A-Za-z0-9][!#-&*+.-;=?-Z^_a-z~]+)": Name("password", sure=False),
    r"\b\w+:([^\s/:\"]+)@tcp\(": _PASSWORD,
    rf"""{_START}echo (?:{_Q})?(?:\w+:)?([^\s"'\\]+)(?:{_Q})? *\| *(?:sudo -S|(?:sudo )?chpasswd|\w+ login)""": _PASSWORD,
    r"(?:[?&]key=|[?&]code=|\bkey(?: is|:) )([\w.~%+/-]{15,}[\w=])": _PERHAPS_TOKEN,
    r"[Bb]earer +([\w.~+/=-]{7,}[\w=])": _PERHAPS_TOKEN,
    r"Basic +([\w+/=]{16,})": _PERHAPS_TOKEN,
    r"""(?:curl\b[^\n]*? (?:-b|--cookie)) \\*["']?([\w-]+=[^\n"'\\]+)""": Name("cookie"),
    r"""([^\s"'`*\\]+)[\\"'`*]* (?:as|is) (?:the|your|my) (?:\w+ )?password\b""": Name("password", sure=False),
}
_COLUMN = rf"(?:[,|]|\t|\\t) *(?:\w*_)?{WORD} *(?:[,|\t\r\n]|\\+[trn])"
SIGNS = (_COLUMN, _NAMED, *_COMMANDS, _FLAG, _VALUE_FIRST, *_ENCLOSED)
"""A text in which none of these patterns occurs announces nothing."""

_PREFIX = re.compile(r"(?:(?![nt]\\)[A-Za-z0-9_.-])*")
"""The rest of a name, read backwards from its last word."""
_WORD = re.compile(rf"{WORD}|{SHORT_WORD}")
_JOIN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _JOINS.items()))
_BEFORE_VALUE = re.compile(rf"(?:[ \t]|\\+t)*(?:\*\*[ \t]+|[|>][+-]?(?=\s*\n|\\+n))?(?P<below>(?:\r?\n|\\+n){_GAP}*+)?")
_OPENING = re.compile(r"""(?:[bru]|\[\s*|\*\*)?(\\{0,15}+(?:"{3}|["'])|&quot;|[`“‘「«])|(\*\*)(?=\w)""")
_OPENED = re.compile(rf"({_Q})[\w@.-]+:$")
_OPENS_SETTING = re.compile(rf"(?:-e|--env|set) ({_Q})$")
_CLOSERS = {"“": "”", "‘": "’", "「": "」", "«": "»"}
# A sign such as & or ; ends a value only where the next field begins, since passwords hold those signs too.
_BARE = re.compile(
    r"""(?:(?!&amp;|[&;,]\\*["']?[\w.-]{1,30}\\*["']?[=:]|&&|</|\\+[nrt"']|["'](?!\w)|(?<=[!-~])[\u3000-\ud7af])
    (?:\\++|[^\s`，。；、）！”]))++""",
    re.VERBOSE,
)
_MORE_WORDS = re.compile(r"""(?: (?![#(|/-]|\S{0,40}[=:])[^\s\\"',;]+){1,8}(?= #|\r?\n|\\+n|\Z)""")
_IN_CONNECTION = re.compile(r"""\{[^}\n]{1,200}\}(?=;|$)|[^;\n"'\\]{1,200}(?=;)""")
_IN_ELEMENT = re.compile(rf"{_GAP}*+(?:<!\[CDATA\[(.{{1,500}}?)\]\]>|((?:(?!\\+n)[^<>\n])++)){_GAP}*+</")
_OPENS_ELEMENT = re.compile(r"""<(?:\w+:)?$|<\w+ (?:name|key)=\\*["']$""")
_LINE_END = re.compile(r'\n|\\+n|": ?"')
_ROW = re.compile(r"""((?:(?!\\+[rn]|"(?:\}|, "))[^\r\n]){0,1000}+)(?:\r?\n|(?:\\+r)?\\+n)?""")
_SCHEME = re.compile(r"(?i:bearer|basic|token|api-?key|key|bot|negotiate|ntlm|ssws|oauth) +")
_COOKIES = re.compile(r"""(?:[^\s=;"'\\]{1,100}=(?:\\*"[^"\s;]+"|[^\s;"'\\]*)(?:; *)?|(?:Secure|HttpOnly); *)++""")
_COOKIE = re.compile(r"""([^\s=;]{1,100})=\\*"?([^\s;"\\]+)""")
_ENDS_SENTENCE = re.compile(r"""[.,;]?(?:$|\n|\\n|["'])|[.,;] | and """)
_STATES = re.compile(
    r"(?i)['’]s |[*`]*(?: (?:for|of|to|on) .*?)?(?: is| was|:|.*(?:set|changed|updated) to)(?: now)?\W*"
    rf"| (?:ist|lautet|est|es|é|è)\W*| ?{_IS_IN_ASIA}\W*"
)
_NO_WORD = re.compile(r"^(?=.*[^aeiouy]{6})[A-Za-z]{12,}$")
_ABOUT_IT = re.compile(r"(?i)\b(?:password|token|key|secret|must|should|cannot|required|invalid|not)\b")
_LONGEST_WORD = 256
"""A longer value is masked whatever it looks like. Were it passed over, each name within it would read it again."""
_DESCRIBES = re.compile(r"(?:ed|ing|ble|ly|ive|al|ic|ous|ent|ant|ory|ary|ful|less)$")


def announced(text: str, pattern: str) -> Iterator[Span]:
    """The secrets that one of `SIGNS` leads to."""
    done = 0
    for match in _compiled(pattern).finditer(text):
        # A name inside a value is part of it. Skipping it also means that nothing is read twice.
        if match.end() <= done:
            continue
        if pattern is _NAMED:
            spans = list(_after_name(text, match.start(), match.end()))
        elif pattern in _COMMANDS:
            spans = list(_after_command(text, match.end(), _PASSWORD))
        elif pattern is _COLUMN:
            spans = list(_in_table(text, match.start()))
        elif pattern is _FLAG:
            name = meaning(match[0].strip(" =,\\\"'").rpartition(" ")[2][-60:])
            spans = list(_after_command(text, match.end(), name)) if name else []
        elif pattern is _VALUE_FIRST:
            spans = list(held(meaning(match[2][-60:]), text, *match.span(1)))
        else:
            spans = [] if is_code(match[1]) else list(held(_ENCLOSED[pattern], text, *match.span(1)))
        done = max((span.end for span in spans), default=done)
        yield from (span for span in spans if span.kind)


def held(name: Name | None, text: str, start: int, end: int) -> Iterator[Span]:
    """The secrets in `text[start:end]`, which is known to be the whole value of a field with that name."""
    if name is None:
        return
    if name.kind == "cookie":
        for cookie in _COOKIE.finditer(text, start, end):
            login = re.search("(?i)pass|pwd|secret|sess|sid|auth|token|jwt|login|remember", cookie[1])
            yield from held(Name("token", bool(login)), text, *cookie.span(2))
        if "=" not in text[start:end]:
            yield from held(Name("token", sure=False), text, start, end)
    elif name.kind == "authorization":
        scheme = _SCHEME.match(text, start, end)
        yield from held(Name("token", bool(scheme)), text, scheme.end() if scheme else start, end)
    elif _fits(name, text[start:end]):
        # A weak name is borne out by a value that nobody could guess.
        yield Span(name.kind, start, end, name.sure or (end - start >= 16 and not _in_link(text, start)))


def _fits(name: Name, value: str) -> bool:
    if is_blank(value):
        return False
    if name.kind in ("code", "pin"):
        return bool(re.fullmatch(r"\d[\d -]{1,12}\d|(?=.*\d)[A-Za-z\d-]{6,20}", value))
    if not name.sure:
        shortest = 12 if name.kind != "password" and value.replace(".", "").isdigit() else 6
        return len(value) >= shortest and (looks_random(value) or bool(_NO_WORD.search(value)))
    return len(value) >= (3 if name.kind == "password" else 4) and not (
        value.count(" ") > 1 and _ABOUT_IT.search(value)
    )


def _in_link(text: str, start: int) -> bool:
    """A token in a link, such as one to download a file, is often meant to be handed on."""
    return bool(re.search(r"[?&/][\w-]+=$", text[max(0, start - 30) : start]))


def _in_table(text: str, at: int) -> Iterator[Span]:
    """The cells under a heading such as `password`, in CSV, Markdown or a database's output."""
    lead = _LINE_END.split(text[max(0, at - 300) : at])[-1]
    rows = _ROW.finditer(text, at - len(lead))
    header, divider = next(rows)[1], "\\t" if text[at] == "\\" else text[at]
    headings = header.split(divider)
    if not all(re.fullmatch(r" *(?:[\w-]+(?: [\w-]+)?)? *", heading) for heading in headings) or ", " in header:
        return
    names = [meaning(heading.strip()) for heading in headings]
    for row in rows:
        cells, start = row[1].split(divider), row.start()
        if re.fullmatch("[-+|: ]+", row[1]):
            continue
        if len(cells) != len(names):
            return
        for name, cell in zip(names, cells, strict=True):
            first = start + len(cell) - len(cell.lstrip(' "'))
            yield from held(name, text, first, first + len(cell.strip(' "')))
            start += len(cell) + len(divider)
        yield Span("", row.start(), row.end())


def _after_command(text: str, at: int, name: Name) -> Iterator[Span]:
    # In `-u "ann:two words"` the quote opened before the name.
    if not (value := _read(text, at, _OPENED.search(text, max(0, at - 80), at))):
        return
    start, end, quoted = value
    if not quoted and end - start > _LONGEST_WORD:
        yield Span(name.kind, start, end)
    elif quoted or not (text.startswith("-", at) or is_code(text[start:end])):
        yield from held(name, text, start, end)


def _after_name(text: str, start: int, end: int) -> Iterator[Span]:
    # RE2 has matched a name and what joins it to a value. Of several names in that stretch, each is tried.
    for word in _WORD.finditer(text, max(start, end - 300), end):
        if not (join := _JOIN.match(text, word.end(), word.end() + 300)):
            continue
        before = text[max(0, word.start() - 60) : word.start()]
        prefix = "" if word[0][0] == "\\" else _PREFIX.match(before[::-1])[0][::-1]  # type: ignore[index]
        spelt = prefix + word[0]
        if name := meaning(spelt[-60:]):
            yield from _joined(text, name, spelt, before.removesuffix(prefix), join)


def _joined(text: str, name: Name, spelt: str, before: str, join: re.Match[str]) -> Iterator[Span]:
    how, at = join.lastgroup, join.end()
    if how == "element" or (how == "pair" and join[0].endswith(">")):
        if (how == "pair" or _OPENS_ELEMENT.search(before)) and (inner := _IN_ELEMENT.match(text, at)):
            yield from held(name, text, *inner.span(inner.lastindex or 0))
        return
    if how == "space":
        at = join.start()
    elif how == "argument" and "|" not in join[0]:
        at -= 1
    gap = _BEFORE_VALUE.match(text, at)
    assert gap
    at = gap.end()
    if name.kind == "cookie" and (cookies := _COOKIES.match(text, at)):
        yield from (*held(name, text, at, cookies.end()), Span("", at, cookies.end()))
        return
    if scheme := _SCHEME.match(text, at):
        name, at = Name("token", how == "assignment"), scheme.end()
    # In `-e "PASSWORD=two words"` the quote opened before the name.
    if not (value := _read(text, at, _OPENS_SETTING.search(before) if join[0] == "=" else None)):
        return
    firm = how in ("assignment", "pair")
    word = text[value.start : value.end]
    if (
        spelt.lower() in ("pass", "pw")
        and firm
        and word.isalpha()
        and (join[0] == "=" or not re.search(r"\w $", before))
    ):
        name = _PASSWORD
    if value.quoted:
        # In a list of field names, the one after "password" is not its value.
        listed = how == "argument" and "(" not in before[-4:] + join[0]
        yield from held(name._replace(sure=False) if listed else name, text, value.start, value.end)
    elif value.end - value.start > _LONGEST_WORD:
        yield Span(name.kind, value.start, value.end, name.sure)
    elif firm and (not gap["below"] or re.search("[|>]", gap[0])):
        yield from _assigned(text, name, spelt, before, join[0], value)
    else:
        yield from _mentioned(text, name, join[0] if firm or how == "prose" else "", value)


def _assigned(text: str, name: Name, spelt: str, before: str, sign: str, value: _Value) -> Iterator[Span]:
    """A value without quotes in a setting, which could also be a line of code."""
    start, end, _ = value
    word = text[start:end]
    if sign == "=" and before.endswith(";") and "&amp;" not in before and (whole := _IN_CONNECTION.match(text, start)):
        yield from held(name, text, *whole.span())
        return
    if sign == "=" and re.search(r"\S[?#]$|\?\S*[&;]$", before):
        end = start + len(re.split("[&#]", word)[0])
    passed_on = "=" in sign or text.startswith((",", ")"), end)
    variable = passed_on and not spelt.isupper() and re.fullmatch("[A-Za-z_]{1,60}", word) and meaning(word)
    if variable or is_code(word) or sign.endswith("==") or word.endswith(":"):
        return
    own_line = re.search(r"(?:^|\n|\\n)[ \t*-]*$", before) and (sign != "=" or word.isalpha())
    more = _MORE_WORDS.match(text, end, end + 300) if own_line and name.kind in ("password", "secret") else None
    if more and not is_remark(word) and not (looks_random(word) and is_remark(more[0][1:])):
        yield from held(name, text, start, more.end())
        if not looks_random(word):
            return
    yield from held(name, text, start, end)


def _mentioned(text: str, name: Name, verb: str, value: _Value) -> Iterator[Span]:
    """A value without quotes in a sentence, where most words are not the secret."""
    start, end, _ = value
    word = text[start:end]
    if is_code(word) or word.endswith(":") or re.fullmatch(r"[^@]{1,64}@[\w-]+\.[a-z.]+|[A-Za-z]+\?", word):
        return
    stated = bool(_STATES.fullmatch(verb))
    if not looks_random(word):
        plainly = name == _PASSWORD and stated and re.search(r" is\W+$", verb) and _ENDS_SENTENCE.match(text, end)
        if plainly and not _DESCRIBES.search(word):
            yield from held(name, text, start, end)
    elif len(word) >= (4 if stated else 6) and (stated or is_mixed(word)):
        yield from held(name, text, start, end)
    elif len(verb.split()) < 2 and len(word) >= (4 if name.kind in ("code", "pin") else 6):
        # "Send the password to ann42" has the same form as "Set the password to ann42".
        yield from (span._replace(sure=False) for span in held(name, text, start, end))


def _read(text: str, at: int, opened: re.Match[str] | None) -> _Value | None:
    """The value that begins here: what its quotes enclose, or else one word without the punctuation after it."""
    if opened and (inside := _up_to(opened[1]).match(text, at)):
        return _Value(at, inside.end(), True)
    if opening := _OPENING.match(text, at):
        quote, at = opening[1] or opening[2], opening.end()
        # The quote in `input("Password: ")` closes a prompt.
        if re.match(r"[\s,;)+]\W|\s|[,;)]$|\.\w+\(", text[at : at + 20]):
            return None
        if inside := _up_to(quote).match(text, at):
            return _Value(at, inside.end(), True)
    # A link is never the value, so there is no need to read all of it.
    if not (bare := _BARE.match(text, at, at + _LONGEST_WORD if is_link(text[at : at + 30]) else len(text))):
        return None
    word = bare[0].rstrip(".,;")
    for opener, closer in ("()", "[]", "{}", "()"):
        if word.count(closer) > word.count(opener):
            word = word.rstrip(f"{closer}.,;")
    return _Value(at, at + len(word), False)


@cache
def _up_to(quote: str) -> re.Pattern[str]:
    """A quote with more backslashes than the opening one, or a doubled one as in SQL, is part of the value."""
    end = re.escape(_CLOSERS.get(quote, quote))
    # Each level of nesting doubles a backslash that belongs to the value.
    backslashes = rf"(?:\\{{{2 * quote.count(chr(92)) + 2}}})*"
    inner = rf"''(?=\w)|(?!{backslashes}{end})(?:\\++.|[^\n{quote if quote in _CLOSERS else ''}])"
    return re.compile(rf"(?:{inner})*+{backslashes}(?={end})")


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)
