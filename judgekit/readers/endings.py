"""Signs of how a run ended, in places that no format gives that meaning."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from judgekit.model.trace import Trace
from judgekit.model.vocabulary import is_crash, is_no_error
from judgekit.readers.failures import is_http_error
from judgekit.readers.shapes import in_words
from judgekit.readers.values import Record, integer, mapping, text

# `order.status` is data, and `run.status` is not.
_OF_THE_RUN = (
    r"(?:agent|run|task|job|execution|workflow|session|result|response|info|meta|metadata|http|exit|last|final)"
)
_KINDS = re.compile(
    rf"(?:(?:{_OF_THE_RUN}|fatal|has|had)_)*"
    r"(?:(?P<error>(?:err|error|exception|failure)(?:_(?:info|message|msg|type|code|details?|reason))?"
    r"|stack_?trace|traceback)|(?P<errors>errors|exceptions)|(?P<flag>time_?out|timed_out|crash(?:ed)?|killed|aborted)"
    r"|(?P<code>(?:exit|return)_?code)|(?P<http>status_code|http_status)"
    r"|(?P<status>status|state|conclusion|(?:termination|stop|end|exit|finish)_reason)"
    rf"|(?P<section>{_OF_THE_RUN}))"
)
_UNFINISHED = re.compile(
    r"cancell?ed|interrupted|incomplete|unfinished|expired|revoked|terminated|abandoned|stalled|stuck|paused|skipped"
    r"|running|started|pending|queued|retry(?:ing)?|in_progress|requires_action|failure|failed"
    r"|max_(?!(?:output_)?tokens)\w+|\w+_(?:exceeded|reached|limit)"
)


def note_ending(trace: Trace) -> str | None:
    """Record a crash that the trace only implies. Returns a doubt if it may have ended badly."""
    outcome = trace.outcome
    if outcome.succeeded is not None:
        return None
    doubt = None
    for kind, key, value in _signs({"status": outcome.status, "stop_reason": outcome.stop_reason}, trace.metadata):
        if kind == "errors" and not is_no_error(value):
            doubt = "errors that may have ended the run"
        elif _shows_crash(kind, value):
            outcome.error = outcome.error or f"{key}: {text(value)}"
        elif kind == "status" and isinstance(value, str) and _UNFINISHED.fullmatch(in_words(value)):
            doubt = "a run that did not finish"
    if not (outcome.error or outcome.status or outcome.output):
        for step in takewhile(lambda step: step.type == "event", reversed(trace.steps)):
            if is_crash(step.event) and "tool" not in str(step.event):
                outcome.error = step.content or text(mapping(step.data).get("message")) or step.event
    return doubt


def _signs(*records: Record) -> Iterator[tuple[str, str, Any]]:
    """Each entry whose key tells of the ending: its group in `_KINDS`, its key and its value."""
    for record in records:
        for key, value in record.items():
            if value and (kind := _kind(key)):
                if kind == "section":
                    yield from _signs(mapping(value))
                else:
                    yield kind, key, value


def _shows_crash(kind: str, value: Any) -> bool:
    if kind == "flag":
        return str(value).lower() in ("true", "yes")  # a number is the limit that was set
    if kind in ("status", "http"):
        return is_http_error(value) or (isinstance(value, str) and is_crash(value))
    if kind == "code":
        return bool(integer(value))
    # A number may be a distance from the right answer.
    return kind == "error" and not isinstance(value, float) and not is_no_error(value) and str(value).lower() != "no"


@lru_cache(maxsize=4096)
def _kind(key: str) -> str | None:
    found = _KINDS.fullmatch(in_words(key))
    return found.lastgroup if found else None
