"""What a tool's result says of its own success, where the call raised no error."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.checks.calls import snake_case
from judgekit.checks.fields import failed
from judgekit.checks.values import structured
from judgekit.model.trace import Call

_GOOD = (
    r"(?:ok(?:ay)?|success(?:ful(?:ly)?)?|succeed(?:ed)?|verif(?:y|ied)|valid(?:ated?)?|authenticated?|authori[sz]ed?"
    r"|match(?:e[sd])?|pass(?:ed)?|confirm(?:ed)?|approved?|allowed|granted|accepted|correct|eligible|logged in|true)"
)
_BAD = (
    r"(?:fail(?:s|ed|ure)?|errors?|exception|denied|invalid|incorrect|wrong|mismatch(?:ed)?|expired|locked|blocked"
    r"|forbidden|rejected|declined|refused|timed? ?out|un(?:verified|successful|authenticated|authori[sz]ed)|false)"
)
_YES = re.compile(rf"\b(?!verify\b|confirm\b){_GOOD}\b|^yes\b|^2\d\d$|成功|通过|已验证")
_NO = re.compile(
    rf"(?:\b(?:not|no|never|cannot|unable to)|n['’]t)(?: \w+){{0,2}}? (?:{_GOOD}|found)\b"
    rf"|\b{_GOOD}\W{{1,5}}(?:false|no|0|none|null)\b\W*(?:$|[,;}}])|\b{_BAD}\b|^no\W*$|^(?:http\W*)?[45]\d\d\b(?![.,]\d)"
    r"|失败|[未不没][能有]?(?:通过|成功|匹配|验证)|错误",
    re.MULTILINE,
)
_UNFINISHED = re.compile(
    r"\b(?:no|not|but|if|only|pending|await\w*|sent|requires?d?|needs?|needed|must|partial\w*|skipped|progress|queued"
    r"|started|initiated|unknown|review|please|again)\b|n['’]t|\?|待|请"
)
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_VERIFIES = re.compile(r"verif|auth(?!or(?!i))|valid|log_?in|sign_?in|identity|kyc|otp|2fa|mfa|(?:^|_)pin(?:$|_)")
_FAILURE_LINE = re.compile(r"(?:[\w']+ ){0,2}(?:failed|denied|forbidden|rejected|declined|not found)\b[^\n]{0,120}$")
_OWN_STATE = ("ok", "success", "succeeded")
_THE_ANSWER = ("verified", "is_verified", "isVerified", "authenticated", "valid", "match")
_LONGEST = 500


def verifies(tool: str) -> bool:
    """Whether a tool's name says that it tests who someone is, so that coming back is not yet success."""
    return bool(_VERIFIES.search(snake_case(tool)))


def verified(call: Call) -> bool | None:
    """True only if the result says yes and nothing in it says otherwise."""
    if failed(call):
        return False
    result = structured(call.tool.result)
    if isinstance(result, dict) and any(result.get(key) is False for key in _THE_ANSWER):
        return False
    statuses = set(_status_fields(call.tool.result))
    return statuses.pop() if len(statuses) == 1 else None


def claims_success(result: Any) -> bool:
    """Whether a result reads as if its call had done its work."""
    read, statuses = structured(result), set(_status_fields(result))
    return statuses == {True} or (
        not statuses and isinstance(read, dict) and any(flag is True for flag in read.values())
    )


def went_wrong(call: Call) -> bool:
    """For any tool. What it looked up may well be a failed payment, so only a flag or a line about itself counts."""
    result = structured(call.tool.result)
    if isinstance(result, dict):
        return failed(call) or any(result.get(key) is False for key in _OWN_STATE)
    return failed(call) or (isinstance(result, str) and bool(_FAILURE_LINE.match(result.strip().lower())))


def _status_fields(value: Any, key: str = "") -> Iterator[bool | None]:
    """Each yes (True), no (False) and reservation (None) in a result. `key` is the words of the key above a value."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _status_fields(item, snake_case(str(inner)).replace("_", " "))
        return
    if isinstance(value, list):
        for item in value:
            yield from _status_fields(item, key)
        return
    text = str(value).strip().lower()
    flag = _FLAGS.get(text)
    if flag is not None or value in (None, ""):
        if _NO.search(key) or _UNFINISHED.search(key):
            # `locked: true` casts doubt, and `locked: false` says nothing.
            if flag:
                yield None
        elif _YES.search(key) or (key in ("", "result", "status", "verification") and flag is not None):
            yield flag
        return
    nested = structured(value)
    if isinstance(nested, dict | list):
        yield from _status_fields(nested, key)
    elif key in ("error", "errors"):
        yield False
    elif isinstance(value, str) or key in ("", "status", "code", "status code"):
        yield from _said(text)


def _said(text: str) -> Iterator[bool | None]:
    if len(text) > _LONGEST:
        yield None
        return
    rest, refusals = _NO.subn(" ", text.replace("_", " "))
    if refusals:
        yield False
    elif _UNFINISHED.search(rest):
        yield None
    if _YES.search(rest):
        yield True
