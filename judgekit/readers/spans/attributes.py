"""What OpenTelemetry attributes say of a span: current and older `gen_ai.*`, OpenInference, ADK and Vercel's `ai.*`."""

from typing import Any

from judgekit.readers.payloads import request_messages
from judgekit.readers.spans.span import Kind, Span
from judgekit.readers.values import (
    Record,
    conversation_id,
    mapping,
    number,
    parsed,
    pick,
    present,
    records,
    text,
    unquoted,
    without,
)

_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind"),
    *("llm.request.type", "langfuse.observation.type", "mlflow.spanType"),
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "completion", "generation"), "model"),
    **dict.fromkeys(("call_llm", "chat_model"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("retriever", "retrieval"), "retrieval"),
}
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "ai.model.id", "mlflow.llm.model")
_ONLY_OF_TOOLS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_TOOL_NAMES = (*_ONLY_OF_TOOLS, "traceloop.entity.name")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
    "gen_ai.tool.args",
)
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response", "ai.toolCall.result")
_REQUESTS = ("gen_ai.prompt", "gcp.vertex.agent.llm_request", "ai.prompt.messages")
_REPLIES = ("gen_ai.completion", "gcp.vertex.agent.llm_response", "final_result")
_SESSIONS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id"),
    *(f"traceloop.association.properties.{key}" for key in ("session_id", "thread_id", "conversation_id", "chat_id")),
    *("ai.telemetry.metadata.sessionId", "langsmith.metadata.thread_id", "langsmith.metadata.session_id"),
)
_INPUTS = ("input.value", "traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs")
_OUTPUTS = (
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "gen_ai.output",
    "mlflow.spanOutputs",
)


def describe(span: Span, attributes: Record, events: list[tuple[str, Record]]) -> Span:
    """Fill in a span that so far has only its ids, name and times."""
    # Pydantic AI's first convention kept a span's events in an attribute.
    events = events + [(str(event.get("event.name")), event) for event in records(parsed(attributes.get("events")))]
    for name, details in events:
        if name == "gen_ai.client.inference.operation.details" or name.startswith("gen_ai.content."):
            attributes = details | attributes
        elif name == "exception" and span.error:
            span.error = text(pick(details, "exception.message", "exception.type")) or span.error
    span.error = span.error or text(attributes.get("error.type"))
    span.kind = kind_of(attributes)
    if span.kind == "other" and (span.name or "").startswith("execute_tool "):
        span.kind = "tool"
    span.agent = text(pick(attributes, "gen_ai.agent.name", "agent.name"))
    span.session = text(pick(attributes, *_SESSIONS)) or conversation_id(attributes)
    sent, returned = _event_messages(events)
    if span.kind == "tool":
        span.name = tool_name(span.name, attributes)
        span.call_id = text(pick(attributes, "gen_ai.tool.call.id", "tool.id", "ai.toolCall.id"))
        span.input = parsed(pick(attributes, *_ARGUMENTS, *_INPUTS)) if not sent else sent[0].get("content")
        # Vercel writes even a plain text as JSON.
        decode = unquoted if "ai.toolCall.result" in attributes else parsed
        result = decode(pick(attributes, *_RESULTS, *_OUTPUTS))
        span.output = without(returned[0], "role") if returned else result
        return span
    span.input = _request(attributes) or sent or parsed(pick(attributes, *_INPUTS))
    span.output = _reply(attributes) or returned or parsed(pick(attributes, *_OUTPUTS))
    if span.kind == "agent":
        span.name = span.agent or span.name
        _describe_model_call(span, attributes)
    elif span.kind == "retrieval":
        documents = [mapping(item, "document") for item in _numbered(attributes, "retrieval.documents")]
        span.output = documents or parsed(attributes.get("gen_ai.retrieval.documents")) or span.output
    elif span.kind == "model":
        _describe_model_call(span, attributes)
    return span


def tool_name(span_name: str | None, attributes: Record) -> str:
    bare = (span_name or "").removeprefix("execute_tool ").removeprefix("running tool: ").removesuffix(".tool")
    return text(pick(attributes, *_TOOL_NAMES)) or ("" if bare == "execute_tool" else bare)


def kind_of(attributes: Record) -> Kind:
    if declared := [str(attributes[key]).lower() for key in _KIND_KEYS if key in attributes]:
        for kind in declared:
            if kind in _KINDS:
                return _KINDS[kind]
        return "unknown" if "tool" in declared[0] else "other"
    if pick(attributes, *_ONLY_OF_TOOLS):
        return "tool"
    model = pick(attributes, *_MODELS)
    return "model" if model and "embed" not in str(model) else "other"


def _describe_model_call(span: Span, attributes: Record) -> None:
    span.model = text(pick(attributes, *_MODELS, "langfuse.observation.model.name"))
    if "mlflow.spanType" in attributes:
        span.model = span.model or text(
            attributes.get("model") or mapping(attributes, "invocation_params").get("model")
        )
    usage = pick(attributes, "langfuse.observation.usage_details", "mlflow.chat.tokenUsage")
    span.usage = mapping(parsed(usage)) or present(
        input=pick(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        output=pick(
            attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
        ),
        total=pick(attributes, "gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"),
    )
    span.cost = number(pick(attributes, "gen_ai.usage.cost", "llm.cost.total", "operation.cost"))
    span.cost = number(mapping(attributes, "mlflow.llm.cost").get("total_cost", span.cost))
    span.response_id = text(attributes.get("gen_ai.response.id"))
    span.finish_reason = text(pick(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    span.tools = (
        parsed(pick(attributes, "gen_ai.tool.definitions", "mlflow.chat.tools"))
        or [parsed(tool) for tool in parsed(attributes.get("ai.prompt.tools")) or ()]
        or [parsed(mapping(item, "tool").get("json_schema")) for item in _numbered(attributes, "llm.tools")]
        or _numbered(attributes, "llm.request.functions")
    )


def _request(attributes: Record) -> Any:
    if messages := parsed(attributes.get("gen_ai.input.messages")):
        system = {"role": "system", "content": parsed(attributes.get("gen_ai.system_instructions"))}
        return [system, *request_messages(messages)]
    return (
        _openinference(attributes, "llm.input_messages", "user")
        or [{"role": "user"} | message for message in _numbered(attributes, "gen_ai.prompt")]
        or parsed(pick(attributes, *_REQUESTS))
    )


def _reply(attributes: Record) -> Any:
    content = pick(attributes, "ai.response.text", "ai.response.object")
    if said := present(content=content, tool_calls=attributes.get("ai.response.toolCalls")):
        return {"role": "assistant", **said}
    # any-agent writes a reply as its text, or else as its calls.
    if calls := [call for call in records(parsed(attributes.get("gen_ai.output"))) if "tool.name" in call]:
        return {
            "role": "assistant",
            "tool_calls": [{"name": c["tool.name"], "args": c.get("tool.args")} for c in calls],
        }
    return (
        parsed(attributes.get("gen_ai.output.messages"))
        or _openinference(attributes, "llm.output_messages", "assistant")
        or [{"role": "assistant"} | message for message in _numbered(attributes, "gen_ai.completion")]
        or parsed(pick(attributes, *_REPLIES))
    )


def _openinference(attributes: Record, prefix: str, role: str) -> list[Record]:
    messages = [{"role": role} | mapping(item, "message") for item in _numbered(attributes, prefix)]
    for message in messages:
        message["contents"] = [
            mapping(part, "message_content") | mapping(part, "tool_call") for part in records(message.get("contents"))
        ]
        message["tool_calls"] = [mapping(call, "tool_call") for call in records(message.get("tool_calls"))]
    return messages


def _event_messages(events: list[tuple[str, Record]]) -> tuple[list[Record], list[Record]]:
    """The prompt and the reply, under the convention that gave each message an event of its own."""
    sent, returned = [], []
    for name, details in events:
        if name == "gen_ai.choice":
            message = parsed(details.get("message"))
            returned.append({"role": "assistant"} | (message if isinstance(message, dict) else {"content": message}))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            content = parsed(details.get("content"))
            sent.append(details | {"role": name.split(".")[1], "content": content, "tool_call_id": details.get("id")})
    return sent, returned


def _numbered(attributes: Record, prefix: str) -> list[Record]:
    """The list that was flattened into attributes such as `prefix.0.tool_calls.1.name`."""
    tree: Record = {}
    prefix += "."
    for key in [key for key in attributes if key.startswith(prefix)]:
        *path, leaf = key[len(prefix) :].split(".", 12)
        branch = tree
        for name in path:
            if not isinstance(branch.get(name), dict):
                branch[name] = {}
            branch = branch[name]
        branch[leaf] = attributes[key]
    return records(_listed({key: value for key, value in tree.items() if key.isdecimal()}))


def _listed(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if tree and all(map(str.isdecimal, tree)):
        return [_listed(tree[index]) for index in sorted(tree, key=int)]
    return {key: _listed(value) for key, value in tree.items()}
