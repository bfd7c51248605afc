"""The OpenAI chat completions format: what a request must look like, and a reply whole or streamed."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from judgekit.utils.text import as_text

Json = dict[str, Any]

OVERFLOW = "context_length_exceeded"
OUTAGE = "provider_unavailable"
_PIECE = 16


class Function(Struct):
    name: str
    arguments: str = ""


class FunctionCall(Struct):
    id: str
    function: Function
    type: str = "function"


class ChatMessage(Struct, omit_defaults=True):
    role: str
    content: str | list[Json] | None = None
    tool_calls: list[FunctionCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [{"text": self.content or ""}]
        return "\n".join(as_text(part.get("text", "")) for part in parts)


class _Offer(Struct):
    function: Function


class ChatRequest(Struct):
    messages: list[ChatMessage]
    tools: list[_Offer] | None = None

    def unpaired(self) -> str | None:
        """Providers refuse a conversation in which a tool call and its result do not follow one another."""
        waiting: dict[str | None, str] = {}
        for message in [*self.messages, ChatMessage("user")]:
            if message.role == "tool" and waiting.pop(message.tool_call_id, None) is None:
                return f"a tool message has tool_call_id {message.tool_call_id!r}, which answers no call before it"
            if message.role != "tool":
                for name in waiting.values():
                    return f"the call to {name} is not followed by a tool message with its result"
                waiting = {call.id: call.function.name for call in message.tool_calls or ()}
        return None


class Refusal(Exception):
    """An error reply, which the harness may be able to get past."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.body = {"error": {"message": message, "type": code, "param": None, "code": code}}


def count_tokens(*values: Any) -> int:
    """Four bytes of JSON to the token: the same on every machine, with no vocabulary to download."""
    return len(msgspec.json.encode(values)) // 4


def completion(message: Json, prompt_tokens: int) -> Json:
    written = count_tokens(message)
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": written, "total_tokens": prompt_tokens + written}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}


def stream(reply: Json, with_usage: bool) -> bytes:
    """A whole reply as server-sent events, with text and arguments cut up as a real stream cuts them."""
    head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    choice = reply["choices"][0]
    deltas = [*((delta, None) for delta in _deltas(choice["message"])), (Json(), choice["finish_reason"])]
    chunks = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in deltas]
    if with_usage:
        chunks.append(head | {"choices": [], "usage": reply["usage"]})
    return b"".join(b"data: %s\n\n" % data for data in [*map(msgspec.json.encode, chunks), b"[DONE]"])


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if message.get("content") is None else ""}
    for piece in pieces(message.get("content") or ""):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def pieces(text: str) -> list[str]:
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
