"""Messages in any vendor's dialect, as steps.

Covers OpenAI chat and Responses items, Anthropic and Bedrock blocks, Gemini and OpenTelemetry parts, LangChain,
the Vercel AI SDK, Inspect, Gemini CLI and ShareGPT. They differ mostly in spelling, so one reader takes them all.
Those that differ in more are normalized in `dialects`.
"""

from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Role
from judgekit.readers.accounting import NO_CALL
from judgekit.readers.calls import TOOL_NAMES, add_call, add_listed_calls, is_plain_call
from judgekit.readers.content import (
    ANSWER_BY_CALL,
    CLASSES,
    HARNESS,
    NOTICES,
    ROLES,
    TOOL_ROLES,
    flatten,
    is_known,
    spelling,
    tool_content,
    unwrap,
)
from judgekit.readers.conversation import NO_CONTENT, Caller, Conversation, overlap
from judgekit.readers.dialects import dialect_of, llama_index, printed
from judgekit.readers.failures import says_failed
from judgekit.readers.shapes import ANY_IDS, CALL_IDS
from judgekit.readers.streams import add_delta
from judgekit.readers.values import Record, iso, mapping, parsed, pick, present, records, text, without
from judgekit.utils.loose_values import as_list

_CALLS = ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call")
_RESULTS = (
    "tool_result",
    "tool-result",
    "tool-return",
    "tool-error",
    "tool_call_response",
    "_call_output",
    "tool_search_output",
)
_REASONING = ("thinking", "reasoning", "redacted_thinking", "reasoning_content", "reasoning_text", "thought")
# Responses items for tools that the provider runs. Any other `…_call` item is the agent's.
_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "tool_search")
# Gemini and Bedrock name a part by its only key.
_KEYED_PARTS = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData"), "blob"),
    "reasoningContent": "reasoning",
}
# How harnesses without function calling hand a result back, in the user's name.
_RESULT_AS_TEXT = ("API output:", "Observation:", "<tool_response>")
_CONTENTS = ("content", "parts", "contents", "value", "text", "message", "refusal")

# All that these hold is read, so the commonest messages need no search for more.
_PLAIN_MESSAGE = {"role", "content", "tool_calls", "function_call", "tool_call_id", "name", "refusal"}
_BESIDE_CONTENT = {
    *_PLAIN_MESSAGE,
    *_REASONING,
    *("type", "id", "reply_id", "index", "step", "step_id", "turn_idx", "timestamp", "created_at"),
    *("source", "from", "agent", "model", "status", "finish_reason", "stop_reason"),
    *("usage", "cost", "metrics", "metadata"),
}
_BESIDE_RESULT = {*_BESIDE_CONTENT, *ANY_IDS, *TOOL_NAMES, "error", "is_error", "isError", "cache_control", "requestor"}


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return not value.keys().isdisjoint((*_CONTENTS, "tool_calls", "function_call", "audio", "blocks"))
    if "lc" in value or ("from" in value and "value" in value):
        return True
    if dialect_of(value):
        return True
    kind = value.get("type")
    if not isinstance(kind, str):
        return False
    if kind in ROLES or kind in TOOL_ROLES or kind.lower().removesuffix("chunk") in CLASSES:
        return "content" in value or "content" in mapping(value, "data")
    return kind.endswith(("_call", *_RESULTS)) or kind == "reasoning"


def read_messages(messages: Any, conversation: Conversation | None = None) -> Conversation:
    if not isinstance(messages, list):
        raise InputError("the messages are not a list. Write them as a list of objects with `role` and `content`.")
    conversation = conversation or Conversation()
    # LangChain records a prompt as a batch of one.
    for message in _with_chunks_joined(messages[0] if len(messages) == 1 and records(messages[0]) else messages):
        add_message(conversation, message)
    return conversation


def _with_chunks_joined(messages: list[Any]) -> list[Any]:
    """LangChain streams a reply as messages that share its id."""
    joined: list[Any] = []
    whole: Record = {}
    for message in messages:
        fields = (mapping(message, "kwargs") or message) if isinstance(message, dict) else {}
        if fields.get("type") != "AIMessageChunk":
            joined.append(message)
            whole = {}
            continue
        if not whole or whole.get("id") != fields.get("id"):
            whole = {}
            joined.append(whole)
        add_delta(whole, without(fields, "tool_calls", "invalid_tool_calls") | {"type": "ai"})
        whole["tool_calls"] = whole.get("tool_call_chunks") or fields.get("tool_calls") or whole.get("tool_calls")
    return joined


def add_message(conversation: Conversation, message: Any) -> None:
    if not isinstance(message, dict):
        _add_other_than_object(conversation, message)
    elif isinstance(speaker := message.get("role"), str):
        if not (message.keys() <= _PLAIN_MESSAGE and _add_plain(conversation, speaker, message)):
            _add_spoken(
                conversation, speaker, llama_index.normalize(message) if llama_index.has_blocks(message) else message
            )
    elif normalize := dialect_of(message):
        for normalized in normalize(message):
            _add_spoken(conversation, normalized["role"], normalized)
    else:
        _add_spoken(conversation, *unwrap(message))


def _add_other_than_object(conversation: Conversation, message: Any) -> None:
    if printed.is_printed(message):
        add_message(conversation, {printed.KEY: message})
    elif not isinstance(message, list) or len(message) != 2:
        raise InputError("a message is not an object. Give each message a `role` and `content`.")
    elif isinstance(message[0], dict):  # OpenHands once paired each action with its observation.
        read_messages(message, conversation)
    else:
        add_message(conversation, {"role": message[0], "content": message[1]})


def _add_spoken(conversation: Conversation, speaker: str, message: Record) -> None:
    speaker = spelling(speaker)
    role, content = ROLES.get(speaker), _content(message)
    start, called = len(conversation.steps), len(conversation.calls)
    if message.get("role_is_guessed") and start and conversation.steps[-1].role == "user":
        conversation.doubts.append("a printed message that does not say who speaks")
    if speaker == ANSWER_BY_CALL:
        conversation.answer_by_call(message.get("call_id"))
    elif message.get("type") == "user" and flatten(content)[0].startswith("<session_context>"):  # Gemini CLI
        conversation.note(HARNESS, flatten(content)[0])
    elif role == "user" and _is_written_result(content) and conversation.agent_spoke:
        _add_written_results(conversation, content)
    elif role:
        _add_turn(conversation, role, content, message)
    elif speaker in TOOL_ROLES or ("tool_call_id" in message and not speaker.endswith(_CALLS)):
        _add_tool_message(conversation, content, message)
    else:
        _add_item(conversation, speaker, content, message)
    # Under a turn, the lists of calls have been read.
    conversation.unread.append(without(message, "role", "content", *(["tool_calls"] if role else [])))
    if role == "assistant" and isinstance(message.get("tool"), str):
        conversation.unread.append({"tool_calls": message["tool"]})
    usage = _note_reply(conversation, message, start, called) if role == "assistant" else None
    if usage or "timestamp" in message:
        conversation.stamp(start, usage, iso(message.get("timestamp")))
    if role == "system":
        conversation.tools += records(message.get("tools"))


def _content(message: Record) -> Any:
    content = message.get("content")
    if content is None:
        return parsed(message["parts"]) if message.get("parts") else pick(message, *_CONTENTS)
    # Version 4 of the Vercel AI SDK has the text in `content` too, and Mastra stores that whole message as content.
    holder = content if isinstance(content, dict) and content.get("format") == 2 else message
    if (parts := records(holder.get("parts"))) and not message.get("toolInvocations"):
        has_calls = any(_classify(part)[0] == "tool_call" for part in parts)
        return parts if has_calls or not content or holder is content else content
    return content


def _note_reply(conversation: Conversation, message: Record, start: int, called: int) -> Any:
    """Note who made a reply, and return its usage unless that has been counted."""
    about = mapping(message, "response_metadata")
    model = message.get("model") or pick(about, "model_name", "model")
    if model and isinstance(model, str):
        conversation.models.append(model)
    # LangChain has the agent in `name`.
    agent = message.get("agent") or (message.get("name") if "response_metadata" in message else None)
    if isinstance(agent, str):
        conversation.attribute(start, agent)
    if isinstance(reply_id := message.get("reply_id"), str) and conversation.join_reply(reply_id, called):
        return None
    return pick(message, "usage", "usage_metadata") or mapping(message, "tokens") or about.get("token_usage")


def _add_plain(conversation: Conversation, speaker: str, message: Record) -> bool:
    """The quick way, for OpenAI's usual messages, which hold nothing else to account for. False for any other."""
    content, calls = message.get("content"), message.get("tool_calls")
    if message.get("function_call") or not (content is None or isinstance(content, str)):
        return False
    if calls:
        if speaker != "assistant" or not isinstance(calls, list) or len(calls) > 1 or not is_plain_call(calls[0]):
            return False
        conversation.say("assistant", content)
        conversation.call(calls[0]["function"]["name"], calls[0]["function"]["arguments"], calls[0].get("id"))
    elif speaker == "tool":
        conversation.answer(content, message.get("tool_call_id"), message.get("name"))
    elif content and speaker in ROLES and not content.startswith(_RESULT_AS_TEXT):
        conversation.say(ROLES[speaker], content)
    else:
        return False
    return True


def _add_item(conversation: Conversation, kind: str, content: Any, message: Record) -> None:
    """Add a message that is neither a turn nor a tool's."""
    item = mapping(parsed(content)) if kind.endswith(_CALLS) else {}
    if kind == "tool-call" and not item and content and not pick(message, *TOOL_NAMES):
        # smolagents retells in words what its model asked for.
        conversation.note("tool_request", flatten(content)[0])
        conversation.lose(NO_CALL)
    elif not _add_action(conversation, kind, item | message):
        details = None if content else without(message, "role", "type", "encrypted_content")
        conversation.note(kind, flatten(content)[0] or None, details)
        if kind not in NOTICES:
            conversation.doubts.append("a message of an unknown role or type")


def _is_written_result(content: Any) -> bool:
    return isinstance(content, str) and content.startswith(_RESULT_AS_TEXT)


def _add_written_results(conversation: Conversation, content: str) -> None:
    opening = next(opening for opening in _RESULT_AS_TEXT if content.startswith(opening))
    # A tag may come several times in one message. A word such as `Observation:` may be part of the result.
    results = content.split(opening)[1:] if opening.startswith("<") else [content.removeprefix(opening)]
    for result in results:
        conversation.answer(result.strip().removesuffix("</tool_response>").strip())


def _add_turn(conversation: Conversation, role: Role, content: Any, message: Record) -> None:
    if thought := message.get("reasoning_content") or message.get("reasoning") or message.get("thinking"):
        conversation.think(flatten(thought)[0])
    if role == "assistant" and _is_marked_as_reasoning(message) and not message.get("recipient"):
        conversation.think(flatten(content)[0])
        content = ""
    if attached := _attached(message):
        content = [*as_list(content or None), *attached]
    for thought in records(message.get("thoughts")):  # Gemini CLI
        conversation.think(text(thought.get("description")))
    start, called = len(conversation.steps), len(conversation.calls)
    if content is None or isinstance(content, str):
        conversation.say(role, content)
    else:
        called = _add_parts(conversation, role, content)
    add_listed_calls(conversation, message, start, "user" if role == "user" else "agent")
    overlap(conversation.calls, called)
    if len(conversation.steps) == start:
        if role == "assistant":
            conversation.silent_at = start
        if content is None and (rest := present(**without(message, *_BESIDE_CONTENT))):
            conversation.note("not_understood", data=rest)
            conversation.doubts.append(NO_CONTENT)


def _is_marked_as_reasoning(holder: Record) -> bool:
    return holder.get("channel") == "analysis" or holder.get("thought") is True or holder.get("type") in _REASONING


def _attached(message: Record) -> list[Record]:
    """What some APIs keep beside a message's content, as parts of it."""
    holder = mapping(message, "additional_kwargs") | without(message)
    audio = [{"type": "audio", **holder["audio"]}] if mapping(holder, "audio") else []
    images = (
        one if "type" in mapping(one) else {"type": "image", "image": one} for one in as_list(holder.get("images"))
    )
    files = records(pick(holder, "attachments", "experimental_attachments"))
    return [*audio, *images, *(one | {"type": "file"} for one in files)]


def _add_parts(conversation: Conversation, role: Role, content: Any) -> int:
    """Returns how many calls the agent had made before the last model reply among the parts."""
    said: list[Any] = []
    called = len(conversation.calls)
    for given in content if isinstance(content, list) else [content]:
        kind, part = _classify(given)
        # One message of the Vercel AI SDK may hold several replies.
        if kind == "step-start" or kind.endswith(_RESULTS):
            overlap(conversation.calls, called)
            called = len(conversation.calls)
        if kind.endswith((*_CALLS, *_RESULTS)) or kind in _REASONING:
            conversation.say(role, *flatten(said))
            said.clear()
            _add_action(conversation, kind, part)
            continue
        said.append(part)
        if mapping(given).keys() != {"type", "text"}:
            conversation.unread.append(given)
        # A lone object is a structured answer, whatever its keys.
        if given is not content and not is_known(part):
            conversation.doubts.append("a part of a message of an unknown type")
    conversation.say(role, *flatten(said))
    return called


def _classify(part: Any) -> tuple[str, Any]:
    if not isinstance(part, dict):
        return "text", part
    # The Vercel AI SDK's UI messages hold a call with its result, and the tool's name in the type.
    call = mapping(part, "toolInvocation") or part
    if "toolCallId" in call and "state" in call:
        name = call.get("toolName") or None
        if not name and part["type"].startswith("tool-"):
            name = part["type"].removeprefix("tool-")
        return "tool_call", call | present(name=name, error=call.get("errorText"))
    if isinstance(kind := part.get("type"), str):
        return ("reasoning" if kind == "text" and _is_marked_as_reasoning(part) else kind), part
    if "toolName" in part:
        return "tool_call", part
    for key, kind in _KEYED_PARTS.items():
        if isinstance(part.get(key), dict):
            return kind, {**part[key], "type": kind}
    return ("reasoning" if part.get("thought") is True else "text"), part


def _add_action(conversation: Conversation, kind: str, part: Record) -> bool:
    """Add a part or item that is reasoning, a call or a result. False if it is none of them."""
    if kind in _REASONING:
        thought = pick(part, "thinking", "reasoning", "text", "reasoningText") or part.get("content")
        conversation.think(flatten(thought or part.get("summary"))[0])
        conversation.silent_at = len(conversation.steps)
    elif kind.endswith(_RESULTS):
        _add_result(conversation, pick(part, "content", "output", "response", "result", kind), part)
    elif kind.endswith(_CALLS):
        add_call(conversation, part, "provider" if kind.startswith("server_") else "agent")
    elif kind.endswith("_call"):
        tool = kind.removesuffix("_call")
        by: Caller = "provider" if tool in _HOSTED and part.get("execution") != "client" else "agent"
        args = pick(part, "arguments", "action", "operation", "queries", "code")
        step = conversation.call(part.get("name") or tool, args, pick(part, *ANY_IDS), by)
        # These carry their own result. The others get one in a later item.
        if tool == "mcp" or (by == "provider" and tool != "tool_search"):
            conversation.complete(step, *_result(pick(part, "output", "outputs", "results", "result"), part))
    else:
        return False
    return True


def _add_tool_message(conversation: Conversation, content: Any, message: Record) -> None:
    if results := pick(message, "tool_messages", "tool_responses"):  # tau2 after parallel calls, and AutoGen 0.2
        read_messages(results, conversation)
    elif isinstance(content, list) and any(_classify(part)[0].endswith(_RESULTS) for part in content):
        # Azure AI Evaluation has the call's id on the message.
        named = present(tool_call_id=message.get("tool_call_id")) if len(content) == 1 else {}
        if named and not pick(content[0], *ANY_IDS):
            content = [named | content[0]]
        _add_parts(conversation, "user", content)
    else:
        # A tool message's own `id` names the message in most dialects; then only order can pair it.
        _add_result(conversation, content, message, ANY_IDS if "requestor" in message else CALL_IDS)


def _add_result(conversation: Conversation, result: Any, source: Record, ids: tuple[str, ...] = ANY_IDS) -> None:
    result, error, images = _result(result, source)
    if result is None and not error and present(**without(source, *_BESIDE_RESULT)):
        conversation.doubts.append("a result with its content in an unknown place")
    conversation.answer(result, pick(source, *ids), pick(source, *TOOL_NAMES), error, images)


def _result(given: Any, source: Record) -> tuple[Any, Any, list[str]]:
    """A result, its error and its images."""
    error = source.get("error") or source.get("is_error") or source.get("isError")
    error = error or source.get("type") == "tool-error"
    if not error and "status" in source:
        error = says_failed(source["status"])
    if isinstance(error, dict):
        error = error.get("message") or error
    if isinstance(given, str):
        return given, error, []
    result, images = tool_content(given)
    return result, error or mapping(given).get("type") in ("error-text", "error-json", "execution-denied"), images
