"""Signs of how a run ended, in places that no format gives that meaning."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import Any

from judgekit.readers.shapes import in_words
from judgekit.readers.values import integer, mapping, text
from judgekit.records.trace import Trace
from judgekit.records.vocabulary import is_crash, is_no_error

_OF_THE_RUN = r"(?:(?:agent|run|task|last|final|fatal|has|had)_)?"
_KINDS = re.compile(
    rf"{_OF_THE_RUN}(?:(?P<error>(?:err|error|exception|failure)(?:_(?:info|message|msg|type|code|details?|reason))?"
    r"|stack_?trace|traceback)|(?P<errors>errors|exceptions)|(?P<flag>time_?out|timed_out|crash(?:ed)?|killed|aborted)"
    r"|(?P<code>(?:exit|return)_?code)|(?P<status>status|state))"
)
_UNFINISHED = re.compile(
    r"cancell?ed|interrupted|incomplete|unfinished|expired|running|pending|queued|in_progress|requires_action"
    r"|max_\w+|\w+_(?:exceeded|reached|limit)"
)


def note_ending(trace: Trace) -> str | None:
    """Record a crash that the trace only implies. Returns a doubt if it may have ended badly."""
    outcome = trace.outcome
    if outcome.succeeded is not None:
        return None
    doubt = "a run that did not finish" if outcome.status and _UNFINISHED.fullmatch(in_words(outcome.status)) else None
    for key, value in trace.metadata.items():
        if (kind := _kind(key)) == "errors" and not is_no_error(value):
            doubt = "errors that may have ended the run"
        elif kind and _shows_crash(kind, value):
            outcome.error = outcome.error or f"{key}: {text(value)}"
    if not (outcome.error or outcome.status or outcome.output):
        for step in takewhile(lambda step: step.type == "event", reversed(trace.steps)):
            if is_crash(step.event) and "tool" not in str(step.event):
                outcome.error = step.content or text(mapping(step.data).get("message")) or step.event
    return doubt


def _shows_crash(kind: str, value: Any) -> bool:
    if kind == "flag":
        return str(value).lower() in ("true", "yes")  # a number is the limit that was set
    if kind == "status":
        return isinstance(value, str) and is_crash(value)
    if kind == "code":
        return bool(integer(value))
    # A number may be a distance from the right answer.
    return kind == "error" and not isinstance(value, float) and not is_no_error(value) and str(value).lower() != "no"


@lru_cache(maxsize=4096)
def _kind(key: str) -> str | None:
    found = _KINDS.fullmatch(in_words(key))
    return found.lastgroup if found else None
