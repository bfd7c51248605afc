"""OpenAI's Responses API, which several frameworks use by default, as a view of chat completions."""

from collections.abc import Iterator

import msgspec

from judgekit.bench.model.chat import Json, Refusal, pieces
from judgekit.bench.model.endpoint import ModelEndpoint


class Responses:
    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._conversations: dict[str | None, list[Json]] = {None: []}
        """By response id, for `previous_response_id`."""

    async def create(self, body: Json) -> Json:
        try:
            given = body["input"]
            items = self._conversations[body.get("previous_response_id")] + (
                [{"role": "user", "content": given}] if isinstance(given, str) else given
            )
            request = _as_chat(body, items)
        except (LookupError, TypeError, AttributeError) as error:
            raise Refusal(400, "invalid_request_error", f"Not a usable Responses request: {error!r}") from None
        response = _as_response(await self._endpoint.complete(request))
        self._conversations[response["id"]] = items + response["output"]
        return response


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
            "function": {key: tool[key] for key in ("name", "description", "parameters") if tool.get(key)},
        }
        for tool in body.get("tools") or ()
        if tool["type"] == "function"
    ]
    options = {"tools": tools or None, "max_completion_tokens": body.get("max_output_tokens")}
    options |= {key: body.get(key) for key in ("temperature", "top_p", "parallel_tool_calls")}
    return {"messages": messages} | {key: value for key, value in options.items() if value is not None}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _as_response(completion: Json) -> Json:
    message, usage, id = completion["choices"][0]["message"], completion["usage"], completion["id"]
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
        "status": "completed",
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage["total_tokens"],
        },
    }


def stream(response: Json) -> bytes:
    events: list[Json] = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}},
        *(event | {"output_index": n} for n, item in enumerate(response["output"]) for event in _events(item)),
        {"type": "response.completed", "response": response},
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
        about, (part,) = about | {"content_index": 0, "logprobs": []}, item["content"]
        yield {"type": "response.output_item.added", "item": item | {"content": []}}
        yield about | {"type": "response.content_part.added", "part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield about | {"type": "response.output_text.delta", "delta": piece}
        yield about | {"type": "response.output_text.done", "text": part["text"]}
        yield about | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "item": item}
