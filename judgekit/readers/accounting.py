"""A safety net under every reader: a call, a message or a crash that a record holds and its trace lacks is reported."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import Any

from judgekit.model.trace import EARLIER_CALL, Step, ToolCall, Trace, next_number
from judgekit.model.vocabulary import is_crash, is_no_error
from judgekit.readers.failures import is_http_error
from judgekit.readers.shapes import CallOrMessage, in_words, search
from judgekit.readers.values import Record, integer, literal, mapping, present, text

NO_CALL = "a result with no call"
MOST_SHOWN = 20
_LONGEST_DENIAL = 400
_STOPS_TO_CALL = ("tool_calls", "tool_use", "function_call", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_SPEAKERS = ("user", "assistant")

_WRITTEN_CALL = re.compile(
    r"<tool_call>\s*[{<]|<function=\w+>\s*(?:\{\"|<)|<invoke name=|<tool_use>|<\|python_tag\|>|\[TOOL_CALLS\]"
    r"|```tool_code|^Action Input:|^Action(?: \d+)?:\s*(?:\{|```|\w+[\[(])"
    r'|\{\s*"(?:name|tool|tool_name|action)":\s*"[\w.-]+",\s*"(?:arguments|args|tool_input|action_input)":\s*[{"]',
    re.MULTILINE,
)
_RESULT_AS_TEXT = re.compile(
    r"\[\w+[^\]\n]{0,200}\] Result|(?:Tool|Function) (?:result|output|response)\b[^\n]{0,40}:"
    r"|<(?:tool|function)_(?:results?|response|output)>"
)
# A bare "Permission denied" is the operating system's, and the agent may rightly mend that and try again.
_DENIAL = re.compile(
    r"[^\n]{0,60}?\b(?:(?:denied|blocked|rejected|forbidden|not allowed) by (?:the )?(?:\w+ )?(?:policy|user|guardrail)"
    r"|user (?:denied|rejected|declined) (?:the |this )?(?:tool|call|permission|action)|user doesn't want to proceed"
    r"|(?:tool|tool use|call|execution|action) (?:was |is )?(?:rejected|denied|not approved)|approval (?:was )?denied"
    r"|(?:decision|behavior)\W{2,5}den(?:y|ied)\b)",
    re.IGNORECASE,
)
_NOT_A_NAME = re.compile(r"""\w\(|^[\['"]|[{,;|>\n]""")
_WITHHELD = re.compile(r"(?:[\[<(*_]{1,4}(?:content )?(?:redacted|omitted|hidden|masked).{0,20}|redacted)?", re.I)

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


def note_not_understood(trace: Trace, what: str) -> None:
    if what not in trace.not_understood:
        trace.not_understood.append(what)


def check_complete(trace: Trace, rest: Any) -> None:
    """Check a finished trace against `rest`: its record, less anything that the reader took out to read it."""
    if rest:
        _flag_lost(trace, [seen for seen in search(rest) if seen.name])
    kept: list[Any] = [trace.metadata] if trace.metadata else []
    spoken = None
    for step, following in zip_longest(trace.steps, trace.steps[1:]):
        if step.data and step.event != EARLIER_CALL:
            kept.append(step.data)
        if step.tool:
            _note_call(trace, step.tool)
        elif step.role == "user":
            if spoken and step.content and _RESULT_AS_TEXT.match(step.content):
                note_not_understood(trace, NO_CALL)
        elif step.role == "assistant":
            spoken, said = step, step.content or " "
            # Few replies pass this, and it is far quicker than the pattern.
            if "{" in said or "<" in said or "[" in said or "`" in said or "Action" in said:
                _note_written_call(trace, said, following)
    if trace.outcome.stop_reason in _STOPS_TO_CALL and not any(step.tool for step in trace.steps):
        note_not_understood(trace, "a stop for a call that is missing")
    if kept:
        check_unread(trace, kept)
    if spoken and _is_withheld(spoken) and not trace.outcome.output:
        trace.content_recorded &= not all(_is_withheld(step) for step in trace.steps if step.role in _SPEAKERS)
    if ending := note_ending(trace):
        note_not_understood(trace, ending)


def _note_call(trace: Trace, call: ToolCall) -> None:
    if not call.name.isidentifier() and _NOT_A_NAME.search(call.name):
        note_not_understood(trace, "a tool's name that holds more than a name")
    said = call.error or call.result
    if isinstance(said, dict) and said.get("decision") in ("deny", "denied"):
        call.decision = call.decision or "deny"
    if isinstance(said, str) and len(said) < _LONGEST_DENIAL and not call.decision and _DENIAL.match(said):
        call.decision = "deny"


def check_unread(trace: Trace, unread: list[Any]) -> None:
    """Flag the calls and messages in parts that no reader looked into."""
    _flag_lost(trace, search(unread))


def _flag_lost(trace: Trace, seen: list[CallOrMessage]) -> None:
    if not seen or not (lost := _lost(trace, seen)):
        return
    # Data may look like anything: a container has a name and `args`, and a search may return a chat.
    data = [[s.tool.args, s.tool.result] if s.tool else s.content for s in trace.steps if s.role != "assistant"]
    harmless = {text((item.name, item.args)) for item in search([data, trace.task.input, trace.task.context])}
    shown = [step.data for step in trace.steps if step.event == "not_understood"]
    for item in lost:
        if text((item.name, item.args)) in harmless:
            continue
        note_not_understood(
            trace, "a call in an unknown place or form" if item.name else "a message in an unknown place"
        )
        details = present(call=item.name, given=item.args) if item.name else {"message": item.args}
        if details not in shown and len(shown) < MOST_SHOWN:
            shown.append(details)
            trace.steps.append(Step("event", event="not_understood", data=details, step=next_number(trace.steps)))


def _lost(trace: Trace, seen: list[CallOrMessage]) -> list[CallOrMessage]:
    """The calls and messages among `seen` that no step holds."""
    calls: dict[str | None, list[ToolCall]] = defaultdict(list)
    for step in trace.steps:
        if step.tool:
            calls[step.tool.name].append(step.tool)
        elif step.event == EARLIER_CALL:
            earlier = mapping(step.data)
            calls[text(earlier.get("name"))].append(ToolCall("", earlier.get("args")))
    ids = {(name, call.id) for name in calls for call in calls[name] if call.id}
    unplaced = [item for item in seen if (item.name, text(item.id)) not in ids]
    said = "\n".join(step.content or "" for step in trace.steps) + (trace.outcome.output or "")
    return [item for item in unplaced if not (_is_among(item, calls[item.name]) if item.name else item.args in said)]


def _is_among(seen: CallOrMessage, calls: list[ToolCall]) -> bool:
    """Tracers wrap and respell arguments, so only two different objects tell two calls of one tool apart."""
    args = literal(seen.args)
    if not args or not isinstance(args, dict):
        return bool(calls)
    return any(call.args in (args, *args.values()) or not isinstance(call.args, dict) for call in calls)


def _note_written_call(trace: Trace, said: str, following: Step | None) -> None:
    """Flag a reply that spells out a call which the next step does not make."""
    if following and following.tool:
        return
    if _WRITTEN_CALL.search(said) or any(seen.name for seen in search(said)):
        note_not_understood(trace, "a call written as text, with no result")


def _is_withheld(step: Step) -> bool:
    said = step.content or ""
    return not step.images and bool(_WITHHELD.fullmatch(said))


def note_ending(trace: Trace) -> str | None:
    """Record a crash that the trace only implies. Returns a doubt if it may have ended badly."""
    outcome = trace.outcome
    if outcome.succeeded is not None:
        return None
    doubt = None
    for kind, key, value in _ending_fields(
        {"status": outcome.status, "stop_reason": outcome.stop_reason}, trace.metadata
    ):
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


def _ending_fields(*records: Record) -> Iterator[tuple[str, str, Any]]:
    """Each entry whose key tells of the ending: its group in `_KINDS`, its key and its value."""
    for record in records:
        for key, value in record.items():
            if value and (kind := _ending_kind(key)):
                if kind == "section":
                    yield from _ending_fields(mapping(value))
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
def _ending_kind(key: str) -> str | None:
    found = _KINDS.fullmatch(in_words(key))
    return found.lastgroup if found else None
