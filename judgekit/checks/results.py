"""What a tool's result says of its own success, where the call raised no error."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from judgekit.checks.calls import snake_case
from judgekit.checks.fields import failed
from judgekit.checks.text.stance import NEGATION
from judgekit.checks.text.typography import clauses
from judgekit.checks.values import structured
from judgekit.model.trace import Call
from judgekit.model.vocabulary import GOOD, LONGEST_MESSAGE, SUCCESS_FLAGS, TROUBLE
from judgekit.utils.text import as_text

_THE_ANSWER = ("verified", "is_verified", "isVerified", "authenticated", "valid", "match")
_YES = re.compile(
    rf"\b(?:{'|'.join(sorted({*GOOD, *SUCCESS_FLAGS, *_THE_ANSWER}))}|successfully|matche[sd]|validated|authori[sz]ed"
    r"|confirmed|approved|granted|logged in|yes|2\d\d$)\b|成功|通过|已验证"
)
# All else that a plain yes or no may say, beside ids and the words of the call itself.
_SUBJECT = re.compile(
    r"\b(?:identity|user|customer|account|pin|password|code|credentials|access|login|status|verif\w+|authenticat\w+"
    r"|the|is|was|has|does|could|be|been|to|for .*|[a-z-]{0,9}\d[\w-]*)\b|身份|用户|验证"
)
_UNFINISHED = re.compile(r"pending|await|requir|\bneed|partial|review|\b(?:must|sent|but|if|only)\b|please|[?待请]")
_IS_OFF = re.compile(r" ?[:=] ?(?:false|no|0|none|null)\b")
_Sign = Literal["yes", "perhaps", "no", "doubt"]
_FLAGS: dict[str, _Sign] = {"true": "yes", "yes": "yes", "1": "yes", "false": "no", "no": "no", "0": "no"}
_VERIFIES = re.compile(r"verif|auth(?!or(?!i))|valid|log_?in|sign_?in|identity|kyc|otp|2fa|mfa|(?:^|_)pin(?:$|_)")


def went_wrong(call: Call) -> bool:
    """For any tool. What it looked up may well be a failed payment, so only a flag about the call itself counts."""
    result = structured(call.tool.result)
    return failed(call) or (isinstance(result, dict) and any(result.get(key) is False for key in SUCCESS_FLAGS))


def verifies(tool: str) -> bool:
    """Whether a tool's name says that it tests who someone is, so that coming back is not yet success."""
    return bool(_VERIFIES.search(snake_case(tool)))


def verified(call: Call) -> bool | None:
    """True only if the result says yes and nothing in it says otherwise."""
    result = structured(call.tool.result)
    if failed(call) or (isinstance(result, dict) and any(result.get(key) is False for key in _THE_ANSWER)):
        return False
    signs = _signs(call)
    if "no" in signs:
        return None if signs & {"yes", "perhaps"} else False
    return True if "yes" in signs and "doubt" not in signs else None


def claims_success(call: Call) -> bool:
    """Whether a result reads as if its call had done its work."""
    read, signs = structured(call.tool.result), _signs(call)
    flagged = isinstance(read, dict) and any(flag is True for flag in read.values())
    return not signs & {"no", "doubt"} and bool(signs or flagged)


def _signs(call: Call) -> set[_Sign]:
    own_words = set(re.findall(r"[^\W_]+", f"{snake_case(call.tool.name)} {as_text(call.tool.args)}".lower()))
    found: set[_Sign] = set()
    for key, value in _fields(call.tool.result):
        text = str(value).strip().lower().replace("_", " ")
        if text in _FLAGS or value in (None, ""):
            flag = _FLAGS.get(text, "doubt")
            if _casts_doubt(key):
                # `locked: true` casts doubt, and `locked: false` says nothing.
                found |= {"doubt"} if flag == "yes" else set()
            elif _YES.search(key) or (key in ("", "result", "status", "verification") and text in _FLAGS):
                found.add(flag)
        elif key in ("error", "errors"):
            found.add("no")
        elif len(text) > LONGEST_MESSAGE:
            found.add("doubt")
        elif isinstance(value, str) or key in ("", "status", "code", "status code"):
            found.update(_said(text, own_words, is_all=not key))
    return found


def _fields(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value at any depth, with the words of the key above it."""
    value = nested if isinstance(nested := structured(value), dict | list) else value
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _fields(item, snake_case(str(inner)).replace("_", " "))
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, key)
    else:
        yield key, value


def _said(text: str, own_words: set[str], is_all: bool) -> Iterator[_Sign]:
    """A clause settles the matter only if it says nothing else: "code sent successfully" verifies nobody.

    Where the text `is_all` of the result, every clause is about the call. In a field, it may be a name or a note.
    """
    for clause in map(str.strip, clauses(_IS_OFF.sub(" not", text))):
        rest, refusals = TROUBLE.subn(" ", clause)
        rest, negations = NEGATION.subn(" ", rest)
        rest, yeses = _YES.subn(" ", rest.strip())
        is_plain = own_words.issuperset(re.findall(r"\w+", _SUBJECT.sub(" ", rest)))
        if re.fullmatch(r"(?:http )?[45]\d\d", clause) or (is_plain and refusals + negations == 1 and yeses + refusals):
            yield "no"
        elif _casts_doubt(clause):
            yield "doubt"
        elif yeses:
            yield "yes" if is_plain else "perhaps"
        if is_all and not is_plain:
            yield "doubt"


def _casts_doubt(words: str) -> bool:
    return bool(TROUBLE.search(words) or NEGATION.search(words) or _UNFINISHED.search(words))
