"""Traces and spans as the OpenAI Agents SDK exports them."""

from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.spans.span import Kind, Span
from judgekit.readers.values import Record, mapping, pick, present, seconds, text

_KINDS: dict[str, Kind] = {"generation": "model", "response": "model", "function": "tool", "agent": "agent"}
_KINDS |= dict.fromkeys(("custom", "handoff", "guardrail", "mcp_tools", "task", "turn"), "other")
_KINDS |= dict.fromkeys(("transcription", "speech", "speech_group"), "other")


def read(parts: list[Record], place: Location) -> Trace:
    header = next((part for part in parts if part["object"] == "trace"), {})
    metadata = mapping(header, "metadata") | present(name=header.get("workflow_name"), group=header.get("group_id"))
    metadata = present(conversation_id=header.get("group_id")) | metadata
    return read_spans(_run_of(parts[0]), [_span(part) for part in parts if part["object"] != "trace"], metadata)


def _run_of(part: Record) -> str:
    return str(part["id" if part["object"] == "trace" else "trace_id"])


def _span(part: Record) -> Span:
    data = mapping(part, "span_data")
    return Span(
        text(part.get("id")),
        text(part.get("parent_id")),
        _KINDS.get(str(data.get("type")), "unknown"),
        text(data.get("name")),
        seconds(part.get("started_at")),
        seconds(part.get("ended_at")),
        data.get("input"),
        pick(data, "output", "response"),
        error=text(part.get("error")),
        model=text(data.get("model")),
        usage=mapping(data, "usage"),
        response_id=text(data.get("response_id")),
    )


FORMAT = LogFormat(
    "openai-agents", ("object",), lambda record: record.get("object") in ("trace", "trace.span"), read, _run_of
)
