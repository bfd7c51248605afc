"""One input and one output, as a JSON line or as the row of a table."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.model.vocabulary import is_blank
from judgekit.readers.attachments import take_files
from judgekit.readers.content import flatten
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import add_calls, build_trace, warn_once
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import read_messages
from judgekit.readers.payloads import holds_messages, reply_messages, request_messages, spelt_messages
from judgekit.readers.shapes import is_inner_span, search
from judgekit.readers.values import Record, mapping, number, text, truth

INPUTS = ("input", "user_input", "question", "prompt", "query", "instruction", "inputs", "request")
OUTPUTS = ("output", "actual_output", "response", "completion", "prediction", "outputs", "final_answer", "answer")
CALLS = ("tool_calls", "tools_called")
_LIKE_AN_OUTPUT = re.compile(
    r"(model|generated|predicted|llm|ai|bot|agent|assistant|actual|candidate|final)[ _-]?"
    r"(answer|output|response|reply|completion|prediction)|generated[ _-]?text|generation|predicted|pred|reply|"
    + "|".join(OUTPUTS),
    re.IGNORECASE,
)


def matches(record: Record) -> bool:
    keys = record.keys()
    # A review queue has a question and an answer too.
    return not (keys.isdisjoint((*INPUTS, "id")) or keys >= {"row", "criterion"} or is_inner_span(record))


def read(record: Record, place: Location) -> Trace:
    asked, answered, called = _keys(tuple(record))
    if not answered:
        raise InputError("there is no `output`. Name the field that holds it with --column output=NAME.")
    conversation = Conversation()
    output, calls = take_answer(record, answered, conversation, place), record.pop(called, None)
    output, request = spelt_messages(output), spelt_messages(_take(record, asked))
    if not output and not request:
        raise InputError("there is neither an input nor an output. Remove the record, or see --column.")
    if system := record.pop("system", None) or record.pop("system_prompt", None):
        conversation.say("system", text(system))
    if not isinstance(request, str) and holds_messages(request):
        read_messages(request_messages(request), conversation)
    else:
        record["input"] = request
        files = take_files(record)
        conversation.say("user", *(flatten([text(request), *files]) if files else (text(request), None)))
        # Both calls and messages: the turns so far, in an envelope that is not known.
        found = [] if isinstance(request, str) else search(request)
        if found and any(seen.name is None for seen in found) and any(seen.name is not None for seen in found):
            conversation.doubts.append("a conversation in an unknown form")
    for key in ("reasoning", "reasoning_content", "thinking"):
        if key in record and isinstance(record[key], str):
            conversation.think(record.pop(key))
    replies = None if isinstance(output, str) else reply_messages(output)
    # Azure AI Evaluation lists the calls that its messages hold as well.
    if replies and calls and read_messages(replies).calls:
        conversation.unread.append({"tool_calls": calls})
        calls = None
    listed = calls is not None and _add_listed(conversation, calls)
    if not isinstance(output, str):
        conversation.unread.append(output)
    if replies:
        read_messages(replies, conversation)
    else:
        conversation.say("assistant", text(output))
    conversation.calls_recorded &= listed or bool(conversation.calls)
    trace = build_trace(record, conversation, place)
    if output == "":
        trace.outcome.output = ""
    return trace


def _add_listed(conversation: Conversation, calls: Any) -> bool:
    """False if the value lists no calls, and at most says whether there were any."""
    if number(calls) or truth(calls):
        conversation.lose("calls that are counted but not listed")
    elif calls in ([], "[]") or not (is_blank(calls) or truth(calls) is False):
        add_calls(conversation, calls)
        return True
    return False


def take_answer(record: Record, keys: list[str], conversation: Conversation, place: Location) -> Any:
    """The value of the first of the keys that could hold the answer, saying so if another differs."""
    answer = _take(record, keys[0])
    for rival in keys[1:]:
        if record[rival] is not None and text(record[rival]) != text(answer):
            advice = f"If that is right, say so with --column output={keys[0]!r}."
            warn_once(f"{place.file}: `{keys[0]}` is graded as the answer, and `{rival}` is not. {advice}")
            # Beside a usual name for the agent's output, `answer` is the gold one.
            if rival != "answer" or keys[0] not in OUTPUTS:
                conversation.doubts.append("two fields that could be the answer")
    return answer


def blank_answers(rows: Iterable[Record]) -> str | None:
    """The key of the answers, if no row has one, nor a call or an error in its place."""
    key = None
    for row in rows:
        keys = _keys(tuple(row)).outputs
        if any(row.get(name) not in (None, "", []) for name in (*keys, *CALLS, "error", "messages")):
            return None
        key = key or next(iter(keys), None)
    return key


def set_answers_aside(record: Record) -> None:
    """Once the user has named the answer, other texts that could be it are metadata."""
    others = {key: record.pop(key) for key in _keys(tuple(record)).outputs if not isinstance(record[key], dict | list)}
    if others:
        record["metadata"] = others | mapping(record, "metadata")


def _take(record: Record, key: str) -> Any:
    value = record.pop(key, None)
    # A chain's `inputs` and `outputs` name their values; a single one needs no name.
    if key in ("inputs", "outputs") and isinstance(value, dict) and len(value) == 1:
        return next(iter(value.values()))
    return value


class _Keys(NamedTuple):
    """Where a record keeps each part. Empty for one that it lacks."""

    input: str
    outputs: list[str]
    """All that could hold the output, the likeliest first."""
    calls: str


@lru_cache(maxsize=256)
def _keys(given: tuple[str, ...]) -> _Keys:
    asked, called = (next((key for key in keys if key in given), "") for keys in (INPUTS, CALLS))
    others = [key for key in given if key not in OUTPUTS and _LIKE_AN_OUTPUT.fullmatch(key)]
    outputs = [key for key in OUTPUTS if key in given] + others
    # `answer` is as often the gold one, so it comes last.
    return _Keys(asked, sorted(outputs, key=lambda key: key == "answer"), called)


FORMAT = Format("flat", OUTPUTS, matches, read)
