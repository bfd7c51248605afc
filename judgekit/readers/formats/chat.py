"""A list of messages, alone or as an API request with its response: OpenAI chat and Responses, Anthropic, Gemini."""

import re
from collections.abc import Iterable
from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.content import flatten
from judgekit.readers.conversation import Conversation
from judgekit.readers.dialects import openhands
from judgekit.readers.dialects.autogen import with_true_roles
from judgekit.readers.fields import build_trace, set_request_status_aside
from judgekit.readers.format import Format, Location
from judgekit.readers.formats.flat import take_answer
from judgekit.readers.messages import is_message, read_messages
from judgekit.readers.payloads import SYSTEM_KEYS, reply_messages, spelt_messages
from judgekit.readers.streams import whole_reply
from judgekit.readers.values import Record, mapping, parsed, pick, records, text

_MESSAGES = ("messages", "conversations", "conversation", "contents", "trajectory", "history", "turns", "all_messages")
_ITEMS = ("input", "prompt", "user_input", "query", "items", "output", "completion")
_LISTS = (*_MESSAGES, *_ITEMS)
_REQUESTS = ("responses_create_params", "request", "body", "inputs", "input")
_STREAMS = ("chunks", "stream", "events", "response_chunks")
_REPLIES = {"response", "output", "outputs", "completion", "choices", "candidates", *_STREAMS}
_OF_A_RESPONSE = {"object", "error", "choices", "candidates", "promptFeedback"}
_FINAL = re.compile(r"final_(\w+_)?(answer|response|output|report|decision)")
_SETTINGS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens", "tool_choice", "seed")


def _messages_key(record: Record) -> str | None:
    if record.get("messages") is not None:
        return "messages"
    lists = {key for key, value in record.items() if isinstance(value, list) and value and _starts_a_chat(value[0])}
    # Anywhere but in AutoGen's result, a `chat_history` is only what came before the question.
    if "chat_history" in lists and record.keys() >= {"summary", "cost"}:
        return "chat_history"
    return min(lists.intersection(_LISTS), key=_LISTS.index, default=None)


def _starts_a_chat(first: Any) -> bool:
    """OpenHands once paired each action with its observation."""
    return is_message(first) or (isinstance(first, list) and len(first) == 2 and openhands.matches(mapping(first[0])))


def _request_key(record: Record) -> str | None:
    for key in _REQUESTS:
        if isinstance(request := record.get(key), dict):
            # Under `inputs`, an `input` is just a chain's argument.
            keys = {"messages"} if key.startswith("input") else {"messages", "input", "contents", "request"}
            if request.keys() & keys:
                return key
    return None


def matches(record: Record) -> bool:
    if _messages_key(record) or _request_key(record):
        return True
    response = mapping(record, "response") or record
    return response.get("object") in ("response", "chat.completion")


def split(record: Record) -> Iterable[Record]:
    """A dump of an application's tables has the messages of all its chats in one list."""
    messages = record.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else None
    if not (isinstance(first, dict) and ("chatId" in first or "chat_id" in first)):
        return (record,)
    chats: dict[str | None, list[Any]] = {}
    for message in record["messages"]:
        chats.setdefault(text(pick(message, "chatId", "chat_id")), []).append(message)
    if len(chats.keys() - {None}) < 2:
        return (record,)
    return [{"id": chat, "messages": said} for chat, said in chats.items()]


def read(record: Record, place: Location) -> Trace:
    # MLflow files a request under the name of the argument that took it.
    while "messages" not in record and (request := _request_key(record)):
        inner = record.pop(request)
        record |= {key: value for key, value in inner.items() if key not in record}
    conversation = Conversation()
    for key in SYSTEM_KEYS:
        if key in record:
            conversation.say("system", flatten(record.pop(key))[0])
    said = _messages_key(record)
    if said in (None, "output", "completion") and isinstance(record.get("input"), str):
        conversation.say("user", record.pop("input"))
    if said:
        read_messages(_take_messages(record, said), conversation)
    if not record.keys().isdisjoint(_REPLIES):
        _add_replies(conversation, record, place)
    # A graph may keep its working in `messages`, and its conclusion beside them.
    finals = [key for key, value in record.items() if _FINAL.fullmatch(key) and isinstance(value, str) and value]
    if len(finals) == 1 and "output" not in record:
        record["output"] = record.pop(finals[0])
    conversation.calls_recorded &= bool(conversation.steps)
    settings = {key: record.pop(key) for key in record.keys() & _SETTINGS}
    trace = build_trace(record, conversation, place)
    if settings:
        trace.config.settings |= dict(sorted(settings.items()))
    return trace


def _add_replies(conversation: Conversation, record: Record, place: Location) -> None:
    for key in ("response", "output", "outputs", "completion", *_STREAMS):
        if key not in record:
            continue
        given = whole_reply(spelt_messages(record[key]))
        # Beside a whole reply, its chunks say nothing new.
        if key in _STREAMS and (given is record[key] or conversation.agent_spoke):
            continue
        replies, envelope = reply_messages(given), mapping(given, "body") or mapping(given)
        if replies or (key == "response" and envelope.keys() & _OF_A_RESPONSE):
            conversation.unread.append(given)
            _add_reply(conversation, record, replies, envelope)
            del record[key]
    # Beside a finished conversation, plain text is the recorded answer and not one more turn.
    if texts := [key for key in ("output", "response", "completion") if isinstance(record.get(key), str)]:
        record["output"] = take_answer(record, texts, conversation, place)
    for key in record.keys() & {"choices", "candidates"}:
        if key == "candidates" and not any("finishReason" in option for option in records(record[key])):
            continue
        response = {key: record.pop(key)}
        conversation.unread.append(response)
        _add_reply(conversation, record, reply_messages(response), response)


def _take_messages(record: Record, key: str) -> Any:
    messages = record.pop(key)
    if not isinstance(messages, list):
        return parsed(spelt_messages(messages))
    if key == "chat_history" or (messages and isinstance(messages[0], dict) and "name" in messages[0]):
        return with_true_roles(messages, key == "chat_history")
    return messages


def _add_reply(conversation: Conversation, record: Record, replies: list[Any], response: Record) -> None:
    # A graph returns its whole state, which starts with what it was given.
    if len(replies) > 1 and read_messages(replies[:1]).steps == conversation.steps[:1] and conversation.steps:
        conversation.forget()
    read_messages(replies, conversation)
    if not response.keys().isdisjoint((*_OF_A_RESPONSE, "usage")):
        set_request_status_aside(record)
    choice = next(iter(records(pick(response, "choices", "candidates"))), {})
    blocked = mapping(response, "promptFeedback").get("blockReason")
    found = {
        "model": pick(response, "model", "modelVersion", "model_version"),
        "usage": pick(response, "usage", "usageMetadata", "usage_metadata"),
        "created_at": pick(response, "created_at", "created"),
        "error": response.get("error") or ("failed" if response.get("status") == "failed" else None),
        "status": None if response.get("status") == "completed" else response.get("status"),
        "stop_reason": response.get("stop_reason") or pick(choice, "finish_reason", "finishReason") or blocked,
    }
    record |= {key: value for key, value in found.items() if record.get(key) is None}


FORMAT = Format("chat", (*_LISTS, *_REQUESTS, "response", "object", "chat_history"), matches, read, split)
