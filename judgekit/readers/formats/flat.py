"""One input and one output, as a JSON line or as the row of a table."""

from functools import lru_cache
from typing import Any

from judgekit.errors import InputError
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import build_trace
from judgekit.readers.format import Format, Place
from judgekit.readers.messages import add_call, read_messages
from judgekit.readers.payloads import reply_messages
from judgekit.readers.values import Record, text
from judgekit.records.trace import Trace

INPUTS = ("input", "user_input", "question", "prompt", "query", "instruction", "inputs", "request")
OUTPUTS = ("output", "actual_output", "response", "completion", "prediction", "outputs", "final_answer", "answer")
CALLS = ("tool_calls", "tools_called")


def matches(record: Record) -> bool:
    keys = record.keys()
    # A review queue has a question and an answer too.
    return not (keys.isdisjoint((*INPUTS, "id")) or keys >= {"row", "criterion"})


def read(record: Record, place: Place) -> Trace:
    asked, answered, called = _keys(tuple(record))
    if not answered:
        raise InputError("there is no `output`. Name the field that holds it with --column output=NAME.")
    output, calls = _take(record, answered), record.pop(called, None)
    record["input"] = _take(record, asked)
    if not output and not record["input"]:
        raise InputError("there is neither an input nor an output. Remove the record, or see --column.")
    conversation = Conversation()
    conversation.say("system", text(record.pop("system", None) or record.pop("system_prompt", None)))
    conversation.say("user", text(record["input"]))
    for key in ("reasoning", "reasoning_content", "thinking"):
        if isinstance(record.get(key), str):
            conversation.think(record.pop(key))
    for call in calls if isinstance(calls, list) else ():
        add_call(conversation, call)
    if not isinstance(output, str) and (replies := reply_messages(output)):
        read_messages(replies, conversation)
    else:
        conversation.say("assistant", text(output))
    conversation.calls_recorded = isinstance(calls, list) or any(step.tool for step in conversation.steps)
    trace = build_trace(record, conversation, place)
    if output == "":
        trace.outcome.output = ""
    return trace


def _take(record: Record, key: str) -> Any:
    value = record.pop(key, None)
    # A chain's `inputs` and `outputs` name their values; a single one needs no name.
    if key in ("inputs", "outputs") and isinstance(value, dict) and len(value) == 1:
        return next(iter(value.values()))
    return value


@lru_cache(maxsize=256)
def _keys(given: tuple[str, ...]) -> list[str]:
    """The keys of the input, the output and the calls."""
    return [next((key for key in keys if key in given), "") for keys in (INPUTS, OUTPUTS, CALLS)]


FORMAT = Format("flat", OUTPUTS, matches, read)
