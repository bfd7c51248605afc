"""Tool calls in any vendor's spelling, as steps: one call, or the list of them that a message has."""

from typing import Any

from judgekit.model.trace import Step, ToolCall
from judgekit.model.vocabulary import is_blank
from judgekit.readers.conversation import Caller, Conversation
from judgekit.readers.failures import flagged_error
from judgekit.readers.shapes import ANY_IDS, ARGUMENTS
from judgekit.readers.values import Record, literal, mapping, parsed, pick, text, without
from judgekit.utils.loose_values import as_list

TOOL_NAMES = ("name", "tool_name", "toolName", "function_name", "function", "tool")
# The first that has a value wins.
_ARGUMENTS = tuple(dict.fromkeys(("arguments", "args", "input", "parameters", "params", *ARGUMENTS)))
_CALL_LISTS = ("tool_calls", "toolCalls", "function_call", "toolInvocations", "tools_called", "toolsCalled")
# All that these hold is read, so the commonest calls need no search for more.
_PLAIN_FUNCTION = {"name", "arguments"}
_PLAIN_CALL = {*ANY_IDS, *TOOL_NAMES, *_ARGUMENTS, "type", "index"}
_BESIDE_ARGUMENTS = {*_PLAIN_CALL, "result", "output", "error", "status", "state", "description", "reasoning"}


def is_plain_call(call: Any) -> bool:
    """Whether it is a call as OpenAI writes one, with nothing else in it."""
    return mapping(call, "function").keys() == _PLAIN_FUNCTION and call.keys() <= _PLAIN_CALL


def add_call(conversation: Conversation, call: Any, by: Caller = "agent") -> Step:
    """Add a call, given as an object or as a tool's name, with its result if it holds one."""
    if not isinstance(call, dict):
        call = mapping(literal(call)) or {"name": call}
    name, args, call_id = _identify(call)
    step = conversation.call(name, args, call_id, by)
    if args is None and _may_hide_arguments(call):
        conversation.doubts.append("a call with its arguments in an unknown place")
    if not call.keys() <= _PLAIN_CALL:
        conversation.unread.append(without(call, *_BESIDE_ARGUMENTS, "content"))
        result = pick(call, "result", "output")
        if isinstance(result, list) and len(result) == 1:  # Gemini CLI
            result = mapping(result[0], "functionResponse", "response") or result
        error = flagged_error(call)
        # Not `completed`, which may only say that the model has finished writing the call.
        if result is not None or error or pick(call, "status", "state") in ("success", "output-available"):
            conversation.complete(step, result, error)
    return step


def add_listed_calls(conversation: Conversation, message: Record, start: int, by: Caller) -> None:
    """Add the calls that a message lists beside its content, which has made the steps from `start` on."""
    said = conversation.steps[start:]
    blocks = [step.tool for step in said if step.tool]
    listed = next(filter(None, map(message.get, _CALL_LISTS)), None)
    calls = _listed(listed or mapping(message, "additional_kwargs").get("tool_calls"))
    if "invalid_tool_calls" in message:
        ids = [mapping(call).get("id") for call in calls]
        # One with no `id` at all repeats nothing, not even a call whose id is None.
        calls = calls + [
            call for call in _listed(message["invalid_tool_calls"]) if mapping(call).get("id", 0) not in ids
        ]
    for call in calls:
        if blocks and _merge_with_block(call, blocks):
            continue
        tool = add_call(conversation, call, by).tool
        if tool and tool.result is not None and said:
            # Gemini CLI's text leads up to the calls. In other logs it is what came of them.
            said[-1].concludes = said[-1].role == "assistant" and message.get("type") != "gemini"


def _merge_with_block(call: Any, blocks: list[ToolCall]) -> bool:
    """Whether a listed call repeats one of the content's blocks, which is then taken out of `blocks`.

    LangChain lists Anthropic's calls twice, and a streamed block is left without its arguments.
    """
    name, args, call_id = _identify(call)
    for block in blocks:
        if block.name == name and (block.id == call_id or not (block.id and call_id)):
            if not block.args and args is not None:
                block.args = parsed(args)
            blocks.remove(block)
            return True
    return False


def _listed(calls: Any) -> list[Any]:
    if isinstance(calls, str):
        calls = None if is_blank(calls) else literal(calls)
    return as_list(calls)


def _identify(call: Any) -> tuple[Any, Any, Any]:
    """A call's name, arguments and id."""
    call = mapping(literal(call))
    # Azure AI Evaluation once put a whole call inside a part.
    call = mapping(call, "tool_call") or call
    inner = call.get("function") or call.get("custom")
    if not isinstance(inner, dict):
        inner = call
    args = pick(inner, *_ARGUMENTS)
    if not args and call.get("partial_json"):
        args = call["partial_json"]
    return pick(inner, *TOOL_NAMES), args, text(pick(call, *ANY_IDS))


def _may_hide_arguments(call: Record) -> bool:
    """Whether a call has something like arguments under a key that means nothing here."""
    others = without(call | mapping(call, "function"), *_BESIDE_ARGUMENTS).values()
    return any(isinstance(value, dict | list) or "{" in str(value) for value in others if value)
