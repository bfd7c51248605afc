"""The messages and results inside what a model or a tool was sent, and what it returned."""

from typing import Any

from judgekit.readers.content import ROLES, flatten, tool_content
from judgekit.readers.dialects import printed
from judgekit.readers.messages import is_message
from judgekit.readers.streams import whole_reply
from judgekit.readers.values import literal, mapping, parsed, pick, text

SYSTEM_KEYS = ("system", "system_prompt", "instructions", "system_instruction", "systemInstruction")
_MCP_RESULT = {"content", "isError", "is_error", "structuredContent", "_meta"}


def request_messages(request: Any) -> list[Any]:
    """The messages in what a model was sent, in any vendor's envelope. Empty if it is not such a thing."""
    if isinstance(request, str):
        return [{"role": "user", "content": request}]
    if isinstance(request, list):
        return [message for item in request for message in request_messages(item)]
    if is_message(request):
        return [] if is_tool_definition(request) else [request]
    inner = pick(mapping(request), "messages", "contents", "input", "prompt", "prompts", "request")
    if not (messages := request_messages(inner or [])):
        return []
    system = pick(request, *SYSTEM_KEYS) or pick(mapping(request, "config"), *SYSTEM_KEYS)
    return [{"role": "system", "content": flatten(system)[0]}, *messages]


def is_tool_definition(message: Any) -> bool:
    content = mapping(message, "content")
    return message.get("role") == "tool" and ("input_schema" in content or content.get("type") == "function")


def reply_messages(reply: Any) -> list[Any]:
    """The messages in what a model returned, in any vendor's envelope. Empty if it is not such a thing."""
    reply = whole_reply(reply)
    if isinstance(reply, list):
        return [message for item in reply for message in reply_messages(item)]
    if is_message(reply):
        return [reply]
    if mapping(reply).keys() & {"tool_calls", "toolCalls"}:
        return [{"role": "assistant", **reply}]
    for key in ("choices", "candidates", "generations"):
        if isinstance(options := mapping(reply).get(key), list):
            return reply_messages(options[:1])
    inner = pick(mapping(reply), "message", "messages", "output", "content", "body")
    return reply_messages(inner) if inner else []


def holds_messages(value: Any) -> bool:
    """Whether a value is surely a conversation or an API's envelope round one, and not an answer that is JSON."""
    if isinstance(value, list):
        return bool(value) and all(map(is_message, value)) and any(map(holds_messages, value))
    if is_message(value):
        return "lc" in value or printed.KEY in value or str(pick(value, "role", "type", "from")) in ROLES
    envelope = mapping(value)
    if any(reply_messages(envelope.get(key)) for key in ("output", "choices", "candidates")):
        return True
    return any(holds_messages(envelope[key]) for key in ("messages", "input", "request") if key in envelope)


def spelt_messages(value: Any) -> Any:
    """The messages that a text spells, in their envelope. Anything else is returned as it is."""
    if not (isinstance(value, str) and value.startswith(("{", "["))):
        return value
    if messages := printed.listed(value):
        return messages
    spelt = literal(value)
    return spelt if holds_messages(spelt) else value


def plain_input(request: Any) -> str | None:
    return _plain(request, "input", "question", "query", "prompt")


def plain_output(reply: Any) -> str | None:
    return _plain(reply, "output", "final_answer", "answer", "response", "result")


def _plain(value: Any, *keys: str) -> str | None:
    """A value that is text, or the text under one of the usual keys."""
    found = pick(value, *keys) if isinstance(value, dict) else value
    return found if isinstance(found, str) else None


def tool_arguments(given: Any) -> Any:
    """A traced tool's arguments, out of what a tracing decorator or OpenLLMetry's LangChain hook puts round them."""
    given = parsed(given)
    if "input_str" in mapping(given):
        return pick(given, "inputs", "input_str")
    return given["kwargs"] if mapping(given).get("args") == [] and "kwargs" in given else given


def tool_output(output: Any) -> tuple[Any, str | None, list[str]]:
    """A traced tool's result, error and images, out of the LangChain message or MCP result that may hold them."""
    if mapping(output).keys() == {"output", "kwargs"}:  # OpenLLMetry
        output = output["output"]
    # LangChain has two ways to serialise a message.
    wrapped = mapping(output, "kwargs" if "lc" in mapping(output) else "data")
    message = wrapped if "tool_call_id" in wrapped else mapping(output)
    if "content" not in message or not ("tool_call_id" in message or message.keys() <= _MCP_RESULT):
        return output, None, []
    result, images = tool_content(message["content"])
    failed = message.get("status") == "error" or message.get("isError") or message.get("is_error")
    return result, text(result) if failed else None, images
