"""What a value looks like: nothing at all, code, an example, or a real secret."""

import re

# What is said about a password, in the place where one could stand.
_WORDS = """
a an the this that these it its your my our their his her no not yes on off ok to of in at by for from with as and or if
is are was be must should can cannot will may please enter use see ask none null nil nan undefined true false n/a na tbd
todo empty blank unset set unknown same required optional hidden redacted masked missing removed omitted string str text
int integer number bool boolean bytes any object secretstr varchar char valid invalid correct incorrect wrong right weak
strong secure insecure safe unsafe short long too very now still also only just never always new old good bad fine ready
private confidential sensitive case-sensitive mandatory necessary important different below above here there sent reset
changed updated expired stored saved hashed encrypted protected enabled disabled needed provided accepted rejected
password falsch richtig korrekt abgelaufen erforderlich invalide requis incorrecta correcta incorreta errata
""".split()  # noqa: SIM905
_COMMON = frozenset(_WORDS)
_BLANK = re.compile(
    r"""<[^\d<>]*>|\**\[[^\d\]]*(?:_\d+)?\]\**|\{\{.*|\{[A-Za-z_.]+\d?\}|[$#]\{.*|\$\(.*|%\(?\w*\)?s|%\w+%
    |\$(?:[A-Z_][A-Z_\d]*|(?i:[a-z_:]*(?:[_:]|pass|pw|key|token|secret)[a-z_]*)|\d)
    |[\w-]{0,12}(?:\.\.\.|…|[*•●]{3,})\w{0,4}|(?i:[\W_x]*)
    |(?i:(?:[a-z]+[_-]){0,2}(?:your|replace)[_ -][a-z_ -]*|(?:insert|enter|paste)[a-z_ -]+(?:key|token|word))
    |(?i:[a-z_ -]+[_ -]here)
    |(?i:(?:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|[hre]s)-?\d{1,4}(?:[a-z]{0,2}|-[a-z-]+)|2fa|\d{1,3}(?:\+|-\d\d?|-[a-z]{3,}))
    """,
    re.VERBOSE,
)
_CODE = re.compile(
    r"""[A-Za-z_$][\w.:$]*[(\[].*[)\]]|[A-Za-z_$.:]+[(\[][^)\]]*|[\[{(].*[^\w!]|[\[{(][\\"']*[A-Za-z_]*
    |(?:self|this|args|config|settings|os|process|env|req|request|form|data|user)\??\.[\w.?]+
    |(?=.*(?i:_|pass|key|token|secret))[A-Za-z_]+(?:\??\.[A-Za-z_]+)+
    |(?:~|\.\.?)/.*|/[a-z]+(?:/[\w.-]*)*|![A-Z]?[a-z]+|\d+/\d+""",
    re.VERBOSE,
)
_ADMITS_IT = re.compile(
    r"(?i)example|sample|dummy|placeholder|change[_-]?(?:me|it)|redacted|x{5}|\*{3}|\.\.\.|…|(?<![a-z])(?:fake|your)"
    # The payload of the token that every page on JWTs shows.
    r"|eyJzdWIiOiIxMjM0NTY3ODkw"
)
_STOCK = re.compile(
    r"(?i)p[a@]ss(?:w[o0]rd|wd)?|secret|token|admin|root|user|guest|postgres|mysql|test|demo|default|foo|bar|api|key|my"
    r"|new|old|some|secure|strong|super|access|hunter2(?!\d)|qwerty|^(?:[sr]k|gh[pousr]|xox.|hf)[_-]|ant-|proj-|live_"
    r"|abc(?:d(?:e(?:f(?:g(?:h[i-z]*)?)?)?)?)?|def|xyz|0?123(?:4(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)?|456|789|0{4,}|[\W_]"
)
_SYMBOL = re.compile(r"[!@#$%^&*+=?~|<>]")
_LINK = re.compile(r"\w{1,20}://|www\.")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T.*)?|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(?::\d\d)?")


def is_blank(value: str) -> bool:
    """A placeholder, a reference to a variable, or a word such as `required`."""
    return value.lower() in _COMMON or bool(len(value) < 200 and _BLANK.fullmatch(value))


def is_remark(text: str) -> bool:
    """Whether some words begin as a sentence does, rather than as a passphrase."""
    first = text.partition(" ")[0].lower()
    return first in _COMMON and first not in ("correct", "my")


def is_date(value: str) -> bool:
    return bool(_DATE.fullmatch(value))


def is_link(value: str) -> bool:
    return bool(_LINK.match(value))


def is_code(value: str) -> bool:
    """An expression, a path or a link. Only a value without quotes can be one."""
    return is_link(value) or bool(len(value) < 200 and _CODE.fullmatch(value))


def is_example(value: str) -> bool:
    """Says that it is made up, or is made of nothing but stock parts, as `mypassword123` is."""
    return bool(_ADMITS_IT.search(value)) or len(_STOCK.sub("", value)) < 2


def looks_random(value: str) -> bool:
    """Tells `hunter22` and `Sunshine!` from the words that also follow "password"."""
    if " " in value:
        return False
    humps = len(re.findall("[a-z][A-Z]", value[:200]))
    return bool(re.search("[0-9]", value) or _SYMBOL.search(value) or (humps > 2 and humps > len(value[:200]) / 7))


def is_mixed(value: str) -> bool:
    """Made as passwords are, and as ids, names and numbers are not."""
    return sum(bool(re.search(kind, value)) for kind in ("[a-z]", "[A-Z]", "[0-9]", _SYMBOL)) >= 3


def is_ordinary(value: str) -> bool:
    """Whether the same characters may well stand elsewhere in a text and mean something else."""
    return len(value) < 6 or (len(value) < 12 and value.isalpha() and value.isascii() and not looks_random(value))
