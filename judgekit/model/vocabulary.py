"""The usual ways in which traces say how a run ended, that a value is missing, or hello and goodbye."""

import re

GOOD = frozenset({"resolved", "success", "succeeded", "successful", "solved", "passed", "pass", "correct", "true"})
BAD = frozenset(
    {"unresolved", "failure", "failed", "fail", "unsuccessful", "unsolved", "incorrect", "wrong", "gave_up", "false"}
)
_CRASHED = re.compile(
    r"(?!(no|without|recovered|completed|finished|success|resolved)_)"
    r"\w*(error(ed|s)?|exception|crash(ed)?|time_?d?_?out|aborted|killed)(:.*)?"
    r"|(error|crashed|timed_?out)_.*|(run|agent|session)_failed|exit_api|fatal|panic|oom|out_of_memory"
    r"|deadline_exceeded|resource_exhausted|unavailable|internal|malformed_function_call",
    re.DOTALL,
)
# Tools that move on a little each time, whatever they return.
NUDGES = re.compile(r"(?<![a-z])(?:scroll|swipe|press|key(?!_)|wait|sleep|move|next|back)(?![a-z])")
GREETING = re.compile(r"\W*(?:hi|hello|hey|good \w+|你好|您好)(?: there)?\W*", re.IGNORECASE)
_BLANK = frozenset({"", "-", "none", "null", "nil", "nan", "nat", "na", "n/a", "#n/a", "<na>", "undefined", "[]", "{}"})
_NO_ERROR = frozenset({"false", "0", "0_0", "ok", "success", "no_error", "no_errors"})
# A simulated user's sign that it is done, or a few words of thanks that ask for nothing.
_FAREWELL = re.compile(
    r".*###[A-Z-]+###.*|(?=.*(thank|bye|cheers))"
    r"(\W*\b(thanks|thank you|(so|very) much|a lot|(good)?bye|ok(ay)?|great|perfect|cheers|no"
    r"|got it|that.s (all|it)|for (your|the) help)\b)+[^\w?]*",
    re.DOTALL | re.IGNORECASE,
)


def is_crash(ending: str | None) -> bool:
    """Whether a status or a stop reason names an error."""
    return bool(ending and _CRASHED.fullmatch(as_word(ending[:200])))


def is_farewell(said: str) -> bool:
    """Whether a user's message only closes the conversation. Of a long one, only the end is read."""
    return bool(_FAREWELL.fullmatch(said[-300:]))


def is_blank(value: object) -> bool:
    """Whether a value is one of the ways in which programs and spreadsheets write that there is none."""
    return value.strip().lower() in _BLANK if isinstance(value, str) else value in (None, [], {})


def is_no_error(error: object) -> bool:
    """Whether what stands in an error field says that there was none."""
    return not error or is_blank(error) or (isinstance(error, str) and as_word(error) in _NO_ERROR)


def as_word(text: str | None) -> str:
    return text.strip().lower().replace(" ", "_").replace("-", "_").replace(".", "_") if text else ""
