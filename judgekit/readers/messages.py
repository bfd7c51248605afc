"""Messages in any vendor's dialect, as steps.

Covers OpenAI chat and Responses items, Anthropic and Bedrock blocks, Gemini and OpenTelemetry parts, LangChain,
the Vercel AI SDK, Inspect and ShareGPT. They differ mostly in spelling, so one reader takes them all.
"""

import string
import unicodedata
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from judgekit.errors import InputError
from judgekit.readers.conversation import Caller, Conversation
from judgekit.readers.parts import flatten, tool_content
from judgekit.readers.values import Record, iso, mapping, parsed, pick, present, records, without
from judgekit.records.trace import Role

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "bot", "chatbot"), "assistant"),
}
_TOOL_ROLES = ("tool", "function", "ipython", "observation", "function_response", "tool-response", "tool_response")
_CALLS = ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "tool-result", "tool-return", "tool_call_response", "_call_output")
_REASONING = ("thinking", "reasoning", "redacted_thinking", "reasoning_content")
# Responses items for tools that the caller runs. Any other `…_call` item is run by the provider.
_LOCAL_CALLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
# Gemini and Bedrock name a part by its only key.
_KEYED_PARTS = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData"), "blob"),
    "reasoningContent": "reasoning",
}
# How harnesses without function calling hand a result back, in the user's name.
_RESULT_AS_TEXT = ("API output:", "Observation:", "<tool_response>")
_PADDING = string.punctuation + string.whitespace
_CONTENTS = ("content", "parts", "contents", "value", "text", "message", "refusal")
_CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAMES = ("name", "tool_name", "toolName", "function_name", "function", "tool")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return not value.keys().isdisjoint((*_CONTENTS, "tool_calls", "function_call"))
    if "lc" in value or ("from" in value and "value" in value):
        return True
    kind = value.get("type")
    if not isinstance(kind, str):
        return False
    if kind in _ROLES or kind in _TOOL_ROLES:
        return "content" in value or "content" in mapping(value, "data")
    return kind.endswith(("_call", *_RESULTS)) or kind == "reasoning"


def read_messages(messages: Any, conversation: Conversation | None = None) -> Conversation:
    if not isinstance(messages, list):
        raise InputError("the messages are not a list. Write them as a list of objects with `role` and `content`.")
    conversation = conversation or Conversation()
    # LangChain records a prompt as a batch of one.
    for message in messages[0] if len(messages) == 1 and records(messages[0]) else messages:
        add_message(conversation, message)
    return conversation


def add_message(conversation: Conversation, message: Any) -> None:
    if isinstance(message, list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        raise InputError("a message is not an object. Give each message a `role` and `content`.")
    speaker = message.get("role")
    if not isinstance(speaker, str):
        speaker, message = _unwrap(message)
    speaker = _spelling(speaker)
    role = _ROLES.get(speaker)
    content = message.get("content")
    if content is None:
        content = pick(message, *_CONTENTS)
    start = len(conversation.steps)
    if role == "user" and isinstance(content, str) and content.startswith(_RESULT_AS_TEXT) and conversation.agent_spoke:
        _add_written_results(conversation, content)
    elif role:
        _add_turn(conversation, role, content, message)
    elif speaker in _TOOL_ROLES or "tool_call_id" in message:
        _add_tool_message(conversation, content, message)
    elif not _add_action(conversation, speaker, mapping(parsed(message.get("value"))) | message):
        conversation.note(speaker, flatten(content)[0] or None, None if content else without(message, "role", "type"))
    usage = pick(message, "usage", "usage_metadata") if role == "assistant" else None
    if usage or "timestamp" in message:
        conversation.stamp(start, usage, iso(message.get("timestamp")))


@lru_cache(maxsize=256)
def _spelling(speaker: str) -> str:
    """A role without case or punctuation. A typing error is refused: as an event, the message would go ungraded."""
    word = unicodedata.normalize("NFKC", speaker).lower().strip(_PADDING).removeprefix("messagerole.")
    if word.isalpha() and word not in _ROLES and word not in _TOOL_ROLES:
        for meant in get_close_matches(word, ("system", "user", "assistant", "tool"), 1, 0.75):
            raise InputError(f"a message has the unknown role {speaker!r}. Did you mean {meant!r}?")
    return word


def _unwrap(message: Record) -> tuple[str, Record]:
    """Who speaks in a message with no `role`, and the message without LangChain's wrapping."""
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        kind = str(path[-1]).removesuffix("Chunk").removesuffix("Message")
        return kind, mapping(message, "kwargs")
    speaker = pick(message, "type", "from", "speaker", "sender", "source", "author")
    if not isinstance(speaker, str):
        raise InputError("a message does not say who speaks. Give it a `role`: system, user, assistant or tool.")
    return speaker, message["data"] if "content" in mapping(message, "data") else message


def _add_written_results(conversation: Conversation, content: str) -> None:
    opening = next(opening for opening in _RESULT_AS_TEXT if content.startswith(opening))
    for result in content.split(opening, -1 if opening.startswith("<") else 1)[1:]:
        conversation.answer(result.strip().removesuffix("</tool_response>").strip())


def _add_turn(conversation: Conversation, role: Role, content: Any, message: Record) -> None:
    if thought := message.get("reasoning_content") or message.get("reasoning"):
        conversation.think(flatten(thought)[0])
    start = len(conversation.steps)
    if content is None or isinstance(content, str):
        conversation.say(role, content)
    else:
        _add_parts(conversation, role, content)
        # LangChain lists Anthropic's calls twice: as blocks, and again under `tool_calls`.
        if any(step.tool for step in conversation.steps[start:]):
            return
    calls = message.get("tool_calls") or message.get("toolCalls") or message.get("function_call")
    if calls := calls or mapping(message.get("additional_kwargs")).get("tool_calls"):
        calls = parsed(calls)
        for call in calls if isinstance(calls, list) else [calls]:
            add_call(conversation, call, "user" if role == "user" else "agent")


def _add_parts(conversation: Conversation, role: Role, content: Any) -> None:
    said: list[Any] = []
    for part in content if isinstance(content, list) else [content]:
        kind, part = _classify(part)
        if kind.endswith((*_CALLS, *_RESULTS)) or kind in _REASONING:
            conversation.say(role, *flatten(said))
            said.clear()
            _add_action(conversation, kind, part)
        else:
            said.append(part)
    conversation.say(role, *flatten(said))


def _classify(part: Any) -> tuple[str, Any]:
    if not isinstance(part, dict):
        return "text", part
    # The Vercel AI SDK's UI messages hold a call with its result, and the tool's name in the type.
    if "toolCallId" in (call := mapping(part, "toolInvocation") or part) and "state" in call:
        name = call.get("toolName") or part["type"].removeprefix("tool-")
        return "tool_call", call | present(name=name, error=call.get("errorText"))
    if isinstance(kind := part.get("type"), str):
        return kind, part
    if "toolName" in part:
        return "tool_call", part
    for key, kind in _KEYED_PARTS.items():
        if isinstance(part.get(key), dict):
            return kind, {**part[key], "type": kind}
    return "reasoning" if part.get("thought") is True else "text", part


def _add_action(conversation: Conversation, kind: str, part: Record) -> bool:
    """Add a part or item that is reasoning, a call or a result. False if it is none of them."""
    if kind in _REASONING:
        thought = pick(part, "thinking", "reasoning", "text", "reasoningText") or part.get("content")
        conversation.think(flatten(thought or part.get("summary"))[0])
    elif kind.endswith(_RESULTS):
        _add_result(conversation, pick(part, "content", "output", "response", "result", kind), part)
    elif kind.endswith(_CALLS):
        add_call(conversation, part, "provider" if kind.startswith("server_") else "agent")
    elif kind.endswith("_call"):
        by: Caller = "agent" if kind in (*_LOCAL_CALLS, "mcp_call") else "provider"
        args = pick(part, "arguments", "action", "operation", "queries", "code")
        conversation.call(part.get("name") or kind.removesuffix("_call"), args, pick(part, *_CALL_IDS), by)
        if kind not in _LOCAL_CALLS:
            _add_result(conversation, pick(part, "output", "outputs", "results"), part)
    else:
        return False
    return True


def add_call(conversation: Conversation, call: Any, by: Caller = "agent") -> None:
    if not isinstance(call, dict):
        call = {"name": call}
    inner = call.get("function") or call.get("custom")
    if not isinstance(inner, dict):
        inner = call
    args = pick(inner, "arguments", "args", "input", "parameters", "kwargs", "input_parameters")
    step = conversation.call(pick(inner, *_NAMES), args, pick(call, *_CALL_IDS), by)
    if "result" in call or "output" in call or "error" in call:
        conversation.complete(step, pick(call, "result", "output"), call.get("error"))


def _add_tool_message(conversation: Conversation, content: Any, message: Record) -> None:
    if "tool_messages" in message:  # tau2, after parallel calls
        read_messages(message["tool_messages"], conversation)
    elif isinstance(content, list) and any(_classify(part)[0].endswith(_RESULTS) for part in content):
        _add_parts(conversation, "user", content)
    else:
        # A tool message's own `id` names the message in most dialects; then only order can pair it.
        _add_result(conversation, content, message, _CALL_IDS if "requestor" in message else _CALL_IDS[:-1])


def _add_result(conversation: Conversation, result: Any, source: Record, ids: tuple[str, ...] = _CALL_IDS) -> None:
    flagged = source.get("status") == "error" or mapping(result).get("type") in ("error-text", "error-json")
    error = source.get("error") or source.get("is_error") or source.get("isError") or flagged
    result, images = tool_content(result)
    if isinstance(error, dict):
        error = error.get("message") or error
    conversation.answer(result, pick(source, *ids), pick(source, *_NAMES), error, images)
