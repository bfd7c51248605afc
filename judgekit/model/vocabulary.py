"""The usual words for a failure, for a missing value, and for hello and goodbye.

A status is one word that a program chose, and can be relied on. The same word in prose is only a ground for doubt.
"""

import re

GOOD = frozenset({"resolved", "success", "succeeded", "successful", "solved", "passed", "pass", "correct", "true"})
BAD = frozenset(
    {"unresolved", "failure", "failed", "fail", "unsuccessful", "unsolved", "incorrect", "wrong", "gave_up", "false"}
)
SUCCESS_FLAGS = ("success", "ok", "successful", "succeeded")
"""The fields in which a result says whether its own call worked."""
_ERROR = r"error(?:ed|s)?|exception|crash(?:ed)?|timed?[_ .-]?out"
FAILURE = re.compile(rf"{_ERROR}|fail(?:s|ed|ure)?", re.IGNORECASE)
"""Match it against a call's status, or search an event's name with it."""
_CRASHED = re.compile(
    rf"(?!(no|without|recovered|completed|finished|success|resolved)_)\w*({_ERROR}|aborted|killed)(:.*)?"
    r"|(error|crashed|timed_?out)_.*|(run|agent|session)_failed|exit_api|fatal|panic|oom|out_of_memory"
    r"|deadline_exceeded|resource_exhausted|unavailable|internal|malformed_function_call",
    re.DOTALL,
)
TROUBLE = re.compile(
    rf"(?<!\bno )(?<!\b0 )\b(?:{FAILURE.pattern}|denied|refused|rejected|declined|forbidden|invalid|incorrect|wrong"
    r"|mismatch(?:ed)?|expired|b?locked|un(?:able|available|reachable|verified|successful|authenticated|authori[sz]ed)"
    r"|cannot|could not|couldn't|not found|no such)\b(?!\W+0\b)|失败|错误",
    re.IGNORECASE,
)
"""How prose tells of a failure, which may be the call's own, or that of something that it looked up."""
LONGEST_MESSAGE = 500
"""A longer result is a document, and no message about its call."""
# Tools that move on a little each time, whatever they return.
NUDGES = re.compile(r"(?<![a-z])(?:scroll|swipe|press|key(?!_)|wait|sleep|move|next|back)(?![a-z])")
GREETING = re.compile(r"\W*(?:hi|hello|hey|good \w+|你好|您好)(?: there)?\W*", re.IGNORECASE)
_BLANK = frozenset({"", "-", "none", "null", "nil", "nan", "nat", "na", "n/a", "#n/a", "<na>", "undefined", "[]", "{}"})
_NO_ERROR = frozenset({"false", "0", "0_0", "ok", "success", "no_error", "no_errors"})
COURTESY = re.compile(
    r"\b(?:(?:many )?thanks?(?: you)?(?: again)?|thx|cheers|(?:good)?bye|(?:so|very) much|a lot|for (?:your|the) help"
    r"|got it|i (?:really )?appreciate (?:it|your help)|that(?:.s| is) (?:all|it)|that (?:helps|work(?:s|ed))|great"
    r"|perfect|awesome|cool|excellent|nice|super|(?:vielen )?danke?(?: schön| sehr)?|merci(?: beaucoup)?"
    r"|(?:muchas )?gracias|grazie(?: mille)?|(?:muito )?obrigad[oa]|bedankt|ta[ck]k|dziękuję|teşekkürler|terima kasih"
    r"|спасибо|شكرا|תודה|धन्यवाद)(?!\w)|谢谢|謝謝|ありがとう(?:ございま(?:す|した))?|감사합니다|🙏",
    re.IGNORECASE,
)
"""What people say that asks for nothing."""
_ACKNOWLEDGES = re.compile(r"\bok(?:ay)?\b|好的|👍|\bno\b(?=\W*(?:th|bye))", re.IGNORECASE)
_SIMULATED_END = re.compile(r"###[A-Z-]+###")


def is_crash(ending: str | None) -> bool:
    """Whether a status or a stop reason names an error."""
    return bool(ending and _CRASHED.fullmatch(as_word(ending[:200])))


def may_be_an_error(result: object) -> bool:
    """True of "Connection refused" and of "Failed to Launch is a film", which words alone do not tell apart."""
    if not isinstance(result, str) or result.startswith(("{", "[{", '["')):
        return False
    if len(result) > LONGEST_MESSAGE:
        return bool(TROUBLE.match(result))
    return bool(TROUBLE.search(result.lstrip().partition("\n")[0]))


def is_farewell(said: str) -> bool:
    """Whether a user's message only closes the conversation: by a simulator's sign, or in nothing but courtesies."""
    if _SIMULATED_END.search(said[-300:]):
        return True
    rest = COURTESY.sub("", _ACKNOWLEDGES.sub("", said)) if len(said) < 300 else said
    return rest != said and not re.search(r"[\w?？؟]", rest)


def is_blank(value: object) -> bool:
    """Whether a value is one of the ways in which programs and spreadsheets write that there is none."""
    return value.strip().lower() in _BLANK if isinstance(value, str) else value in (None, [], {})


def is_no_error(error: object) -> bool:
    """Whether what stands in an error field says that there was none."""
    return not error or is_blank(error) or (isinstance(error, str) and as_word(error) in _NO_ERROR)


def as_word(text: str | None) -> str:
    return text.strip().lower().replace(" ", "_").replace("-", "_").replace(".", "_") if text else ""
