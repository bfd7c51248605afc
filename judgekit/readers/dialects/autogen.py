"""AutoGen. From 0.4 on, a message's type says what it holds, and its source is `user` or the name of an agent."""

import re
from typing import Any

from judgekit.readers.values import Record, mapping, present, records, text, without

_OF_A_MODEL = {"ThoughtEvent": "reasoning", "UserMessage": "user", "SystemMessage": "system"}
_RESULTS = ("ToolCallExecutionEvent", "ToolCallResultMessage", "FunctionExecutionResultMessage")
_CALLS = ("ToolCallRequestEvent", "ToolCallMessage", "AssistantMessage")
_SPEECH = {"TextMessage", "MultiModalMessage", "HandoffMessage", "ToolCallSummaryMessage", "AssistantMessage"}
_SPEECH |= {"StructuredMessage", "CodeGenerationEvent"}
_STANDS_FOR_THE_USER = re.compile(r"user|human|.*proxy.*", re.IGNORECASE)


def matches(message: Record) -> bool:
    kind = _kind(message)
    if kind in ("SystemMessage", "FunctionExecutionResultMessage"):
        return "content" in message
    return kind.endswith(("Message", "Event")) and "source" in message


def _kind(message: Record) -> str:
    if "type" not in message and "models_usage" in message and isinstance(message.get("content"), str):
        return "TextMessage"
    return str(message.get("type")).partition("[")[0]


def normalize(message: Record) -> list[Record]:
    kind, content, source = _kind(message), message.get("content"), str(message.get("source"))
    about = without(message, "type", "content", "models_usage", "thought")
    about |= present(agent=message.get("source"), usage=message.get("models_usage"), timestamp=about.get("created_at"))
    if kind in _CALLS and isinstance(content, list):
        return [about | {"role": "assistant", "tool_calls": content, "reasoning": message.get("thought")}]
    if kind in _RESULTS and records(content):
        return [about | {"role": "tool", "content": [result | {"type": "tool_result"} for result in records(content)]}]
    if kind == "CodeExecutionEvent":
        result = mapping(message, "result")
        call = {"name": "execute_code", "result": result.get("output"), "is_error": bool(result.get("exit_code"))}
        return [without(about, "result") | {"role": "assistant", "tool_calls": [call]}]
    if kind in _SPEECH:
        role = "user" if source.lower().startswith("user") else "assistant"
        return [about | {"role": role, "content": text(content) if kind == "StructuredMessage" else content}]
    return [about | {"role": _OF_A_MODEL.get(kind, kind), "content": content}]


def with_true_roles(messages: list[Any], is_chat_result: bool) -> list[Any]:
    """AutoGen 0.2 and AG2 keep a chat as one agent saw it: that one is `assistant`, and every other is `user`."""
    first = mapping(messages[0])
    opener = first.get("name")
    opened_by_proxy = isinstance(opener, str) and _STANDS_FOR_THE_USER.fullmatch(opener)
    if not is_chat_result and not opened_by_proxy:
        return messages
    turns = [turn for turn in records(messages) if turn.get("role") in ("user", "assistant")]
    if not is_chat_result and not all(turn.get("name") or turn.get("tool_calls") for turn in turns):
        return messages

    seen_by_opener = first.get("role") == "assistant"
    if not seen_by_opener:
        roles_are_right = any(turn["role"] == "assistant" and not turn.get("tool_calls") for turn in turns)
        if roles_are_right or not opener:
            return messages
    for turn in turns:
        by_opener = turn.get("name") == opener and (turn["role"] == "assistant" or not seen_by_opener)
        makes_calls = turn.get("tool_calls") or turn.get("function_call")
        turn["role"] = "user" if by_opener and not makes_calls else "assistant"
        turn["agent"] = turn.get("name")
    return messages
