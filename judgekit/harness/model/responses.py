"""OpenAI's Responses API, which several frameworks use by default, as a view of chat completions."""

from collections.abc import Iterator

import msgspec

from judgekit.harness.model.chat import Json, Refusal, pieces
from judgekit.harness.model.endpoint import ModelEndpoint

_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}


class Responses:
    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._conversations: dict[str | None, list[Json]] = {None: []}
        """By response id, for `previous_response_id`."""
        self._items: dict[str, Json] = {}
        """By id, for an `item_reference`."""

    async def create(self, body: Json) -> Json:
        try:
            given = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
            given = [self._items[item["id"]] if _is_reference(item) else item for item in given]
            items = self._conversations[body.get("previous_response_id")] + given
            request = _as_chat(body, items)
        except (LookupError, TypeError, AttributeError) as error:
            raise Refusal(400, "invalid_request_error", f"Not a usable Responses request: {error!r}") from None
        response = _as_response(await self._endpoint.complete(request))
        self._conversations[response["id"]] = items + response["output"]
        self._items |= {item["id"]: item for item in response["output"]}
        return response


def _is_reference(item: Json) -> bool:
    """Its type may be left out."""
    return item.get("type") == "item_reference" or (item.get("type") is None and "role" not in item)


def _as_chat(body: Json, items: list[Json]) -> Json:
    messages: list[Json] = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in items:
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": _text(item["content"])})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])})
    tools = [
        {
            "type": "function",
            "function": _given(tool, "name", "description", "parameters", "strict"),
        }
        for tool in body.get("tools") or ()
        if tool["type"] == "function"
    ]
    options = {"tools": tools or None, "max_completion_tokens": body.get("max_output_tokens")}
    options |= _given(body, "temperature", "top_p", "parallel_tool_calls")
    options |= {"reasoning_effort": (body.get("reasoning") or {}).get("effort")}
    options |= {"tool_choice": _choice(body.get("tool_choice")) if tools else None}
    options |= {"response_format": _format((body.get("text") or {}).get("format"))}
    return {"messages": messages} | {key: value for key, value in options.items() if value is not None}


def _given(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if source.get(key) is not None}


def _choice(choice: str | Json | None) -> str | Json | None:
    if not isinstance(choice, dict):
        return choice
    if choice["type"] == "allowed_tools":
        allowed = {"mode": choice["mode"], "tools": list(map(_choice, choice["tools"]))}
        return {"type": "allowed_tools", "allowed_tools": allowed}
    return {"type": "function", "function": {"name": choice["name"]}}


def _format(format: Json | None) -> Json | None:
    if not format or format["type"] == "text":
        return None
    schema = _given(format, "name", "description", "schema", "strict")
    return {"type": format["type"]} | ({"json_schema": schema} if schema else {})


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _as_response(completion: Json) -> Json:
    message, usage, id = completion["choices"][0]["message"], completion["usage"], completion["id"]
    cut = _CUT_SHORT.get(completion["choices"][0]["finish_reason"])
    status = "incomplete" if cut else "completed"
    read, written = (usage.get(name) or {} for name in ("prompt_tokens_details", "completion_tokens_details"))
    output: list[Json] = []
    if message.get("content") is not None:
        part = {"type": "output_text", "text": message["content"], "annotations": []}
        output.append({"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]})
    for call in message.get("tool_calls") or ():
        output.append({"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]} | call["function"])
    return {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": completion["created"],
        "model": completion["model"],
        "status": status,
        "incomplete_details": {"reason": cut} if cut else None,
        "output": [item | {"status": status} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {name: read.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens")},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": written.get("reasoning_tokens") or 0},
            "total_tokens": usage["total_tokens"],
        },
    }


def stream(response: Json) -> bytes:
    events: list[Json] = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}},
        *(event | {"output_index": n} for n, item in enumerate(response["output"]) for event in _events(item)),
        {"type": f"response.{response['status']}", "response": response},
    ]
    return b"".join(
        b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event | {"sequence_number": n}))
        for n, event in enumerate(events)
    )


def _events(item: Json) -> Iterator[Json]:
    about: Json = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield {"type": "response.output_item.added", "item": item | {"arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield about | {"type": "response.function_call_arguments.delta", "delta": piece}
        yield about | {
            "type": "response.function_call_arguments.done",
            "name": item["name"],
            "arguments": item["arguments"],
        }
    else:
        (part,) = item["content"]
        about |= {"content_index": 0, "logprobs": []}
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        yield about | {"type": "response.content_part.added", "part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield about | {"type": "response.output_text.delta", "delta": piece}
        yield about | {"type": "response.output_text.done", "text": part["text"]}
        yield about | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "item": item}
