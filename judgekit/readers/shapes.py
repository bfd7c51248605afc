"""Whatever looks like a call or a message, anywhere in a value, whichever format it was meant to be in."""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from judgekit.readers.values import Record, literal, mapping, pick, records

ARGUMENTS = (
    "arguments",
    "args",
    "kwargs",
    "tool_input",
    "toolInput",
    "tool_args",
    "tool_kwargs",
    "action_input",
    "input_parameters",
    "inputParameters",
)
CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId")
ANY_IDS = (*CALL_IDS, "id")
"""A bare `id` is the call's on a call, but on a message it is the message's own."""
# Spans, test cases and tool definitions have a name and one of these too.
_LOOSE_ARGUMENTS = ("input", "parameters", "params")
_NAMES = ("name", "function_name", "tool", "function", "action", "apiPath")
_MARKS = {*_NAMES, "toolCallId", "recipient"}
_KINDS = ("type", "kind", "run_type", "event", "part_kind")
_RESULTS = ("result", "output", "observation")
_OF_A_CALL = {*ARGUMENTS, *_LOOSE_ARGUMENTS, *_RESULTS, "outputs", "inputs", "content", "response"}
_OF_A_SPAN = ("start_time", "startTime", "trace_id", "traceId", "run_id")
_PARENTS = ("parent_id", "parentId", "parent_span_id", "parentSpanId", "parent_run_id", "parentRunId", "parentUuid")
_OF_A_TREE = ("trace_id", "traceId", "span_id", "spanId", "span_type", "spanType", "event_type", "type", "kind")

_CALL_KIND = re.compile(r"tool$|.*(?:tool.?(?:call|use|invo|exec|start)|function.?call|(?:call|execute).tool)", re.I)
_MAY_HOLD_CALLS = re.compile(r"""["'._](?:name|tool|function|action)""")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
# What the agent should or could have done, and what others made of it.
_NOT_THE_RUN = re.compile(
    r"(?:^|_)(?:expected|reference|gold(?:en)?|truth|ideal|target|solution|examples?|demo(?:nstration)?s?|few_?shots?"
    r"|schemas?|definitions?|declarations?|available|allowed|required|forbidden|tool_choice|tools_\d+|rejected"
    r"|invocation_param\w+|evaluations?|criteria|scores|feedback|tool_use_result|serialized"
    r"|experiment|hyperparameters)(?:_|$)"
)
_NAMES_A_TOOL = re.compile(r"(?:^|_)(?:tool|(?:tool|function)_calls?(?:_\d+)?(?:_function)?)_name$")
_LISTS_CALLS = re.compile(
    r"(?:(?:tool|function)s?_(?:calls?|called|uses?|used|invocations?|history|log|trace|sequence)"
    r"|(?:called|used|invoked|executed)_(?:tools|functions)|intermediate_steps|(?:agent_)?actions(?:_taken)?"
    r"|action_group_invocation_input)$"
)
_NO_NAMES = ("none", "null", "nan", "n/a", "true", "false", "yes", "no", "auto", "required")
_SPEAKERS = ("user", "human", "assistant", "ai", "model")


class CallOrMessage(NamedTuple):
    """A call, with its tool's name; or a message, with no name and its text for arguments."""

    name: str | None
    args: Any = None
    id: Any = None
    marked: bool = False
    """Whether a key or a type says that it is a call, and not only its shape."""


def search(value: Any) -> list[CallOrMessage]:
    """The calls and messages that a value holds, also as JSON in a string."""
    return _collect(value, [], among_calls=False)


def _collect(value: Any, found: list[CallOrMessage], among_calls: bool) -> list[CallOrMessage]:
    """Add them to `found`. `among_calls` is set under a key such as `tools_used`, where a bare name is a call."""
    if isinstance(value, str):
        if value.startswith(("{", "[")):
            if (among_calls or _MAY_HOLD_CALLS.search(value)) and not isinstance(inner := literal(value), str):
                _collect(inner, found, among_calls)
        elif among_calls and value[:1].isalpha() and value.lower() not in _NO_NAMES:
            found.append(CallOrMessage(value, marked=True))
    elif isinstance(value, list):
        for item in value:
            _collect(item, found, among_calls)
    elif isinstance(value, dict):
        _search_object(value, found, among_calls)
    return found


def _search_object(value: Record, found: list[CallOrMessage], among_calls: bool) -> None:
    if isinstance(value.get("key"), str) and "value" in value:  # an OpenTelemetry attribute
        inner = mapping(value, "value")
        value = {value["key"]: inner.get("stringValue") or mapping(inner, "arrayValue").get("values") or value["value"]}
    call = None if _MARKS.isdisjoint(value) else _as_call(value, among_calls)
    if call:
        found.append(call)
    elif value.get("role") in _SPEAKERS and (said := _text_of(value.get("content"))):
        found.append(CallOrMessage(None, said))
    for key, item in value.items():
        if not item:
            continue
        meaning = _key_kind(key)
        if meaning == "not the run" or (call and key in _OF_A_CALL):
            continue
        if meaning == "name" and isinstance(item, str):
            args = pick(value, *ARGUMENTS, *_LOOSE_ARGUMENTS)
            marked = args is not None and "description" not in value
            found.append(CallOrMessage(item, args, pick(value, *CALL_IDS), marked))
        elif meaning == "calls" and isinstance(item, dict) and not _collect(item, [], among_calls=True):
            found += [CallOrMessage(name, args) for name, args in item.items() if args and not isinstance(args, str)]
        elif meaning == "counts":
            found += [CallOrMessage(name) for name, times in mapping(item).items() if isinstance(times, int) and times]
        elif meaning or not isinstance(item, str) or item[0] in "{[":
            _collect(item, found, meaning == "calls")


def _as_call(value: Record, among_calls: bool) -> CallOrMessage | None:
    inner = mapping(value, "function") or value
    name = pick(inner, *_NAMES)
    if name is None and _is_vercel_tool_part(value):
        return CallOrMessage(value["type"].removeprefix("tool-"), value.get("input"), value["toolCallId"])
    if str(value.get("recipient")).startswith("functions."):  # OpenAI's Harmony
        return CallOrMessage(value["recipient"].removeprefix("functions."))
    if not isinstance(name, str) or not name:
        return None
    if name.startswith("tools/call "):  # MCP's spans
        return CallOrMessage(name.removeprefix("tools/call "))

    is_span = not value.keys().isdisjoint(_OF_A_SPAN)
    args = pick(inner, *ARGUMENTS)
    has_arguments = args is not None
    # Spans and the definitions of tools use the looser keys too, for other things.
    if not has_arguments and not is_span and "description" not in inner:
        args = pick(inner, *_LOOSE_ARGUMENTS)
        has_arguments = isinstance(args, dict) and bool(args) and not _is_schema(args)
    marked = among_calls or _is_labelled_as_call(value) or (has_arguments and "tool" in value)
    if marked or has_arguments:
        return CallOrMessage(name, args, None if is_span else pick(value, *ANY_IDS), marked)
    return None


def _is_vercel_tool_part(value: Record) -> bool:
    return "toolCallId" in value and "state" in value and str(value.get("type")).startswith("tool-")


def _is_schema(value: Record) -> bool:
    return "properties" in value or value.get("type") == "object"


def _is_labelled_as_call(value: Record) -> bool:
    """Whether an object's type, or a result beside its name, shows it to be a call."""
    kind = pick(value, *_KINDS)
    if isinstance(kind, str) and _CALL_KIND.match(kind):
        return True
    if kind == "function" and "input" in value:
        return True
    if "action" in value and "observation" in value:
        return True
    return "tool" in value and pick(value, *_KINDS, *_RESULTS) is not None


def _text_of(content: Any) -> str:
    said = content if isinstance(content, str) else next((part.get("text") for part in records(content)), None)
    return said.strip() if isinstance(said, str) else ""


def is_inner_span(record: Record) -> bool:
    """Whether a record is one piece of a run, although it may have an input and an output like a whole one."""
    return bool(pick(record, *_PARENTS)) and not record.keys().isdisjoint(_OF_A_TREE)


def in_words(key: str) -> str:
    """A key's words in lower case, joined by underscores: `Run.exitCode` as `run_exit_code`."""
    return _WORD_BREAK.sub("_", key[-200:]).lower()


def is_of_the_run(key: str) -> bool:
    """False for a key such as `expected_output` or `examples`."""
    return _key_kind(key) != "not the run"


@lru_cache(maxsize=4096)
def _key_kind(key: str) -> Literal["not the run", "name", "calls", "counts"] | None:
    words = in_words(key)
    if _NOT_THE_RUN.search(words):
        return "not the run"
    if words in ("tool_usage", "tool_counts", "tool_call_counts"):
        return "counts"
    if _NAMES_A_TOOL.search(words):
        return "name"
    return "calls" if _LISTS_CALLS.match(words) else None
