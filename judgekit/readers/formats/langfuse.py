"""Langfuse traces with their observations, or observations alone, from the UI, the API or the SDK."""

import re

from judgekit.model.trace import Trace
from judgekit.readers.accounting import note_not_understood
from judgekit.readers.format import Format, Location, LogFormat
from judgekit.readers.spans.attributes import kind_of, tool_name
from judgekit.readers.spans.interpreter import read_spans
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
    seconds,
    text,
    total,
    unquoted,
    word,
)

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent", "RETRIEVER": "retrieval"}
_KINDS |= dict.fromkeys(("SPAN", "EVENT", "CHAIN", "EVALUATOR", "EMBEDDING", "GUARDRAIL"), "other")


def _is_trace(record: Record) -> bool:
    if isinstance(record.get("observations"), list) and ("trace" in record or {"id", "timestamp"} <= record.keys()):
        return "messages" not in record and "steps" not in record
    return "timestamp" in record and not record.keys().isdisjoint(("htmlPath", "html_path", "bookmarked"))


def _is_observation(record: Record) -> bool:
    keys = record.keys()
    return keys >= {"id", "type", "traceId", "startTime"} or keys >= {"id", "type", "trace_id", "start_time"}


def _read_trace(record: Record, place: Location) -> Trace:
    header = mapping(record, "trace") or record
    observations = records(record.get("observations")) or records(header.get("observations"))
    spans = [_span(observation) for observation in observations]
    if header.get("input") or header.get("output") or not spans:
        start = min((span.start for span in spans if span.start), default=seconds(header.get("timestamp")))
        latency = None if spans else number(header.get("latency"))
        stated_end = start and latency and start + latency
        end = max((span.end for span in spans if span.end), default=stated_end)
        whole = Span("trace", None, "other" if spans else "agent", None, start, end)
        whole.input, whole.output = unquoted(header.get("input")), unquoted(header.get("output"))
        spans.insert(0, whole)
    metadata = mapping(parsed(header.get("metadata"))) | present(
        name=header.pop("name", None),
        session_id=pick(header, "sessionId", "session_id"),
        user_id=pick(header, "userId", "user_id"),
        scores={str(score.get("name")): score.get("value") for score in records(header.get("scores"))},
    )
    if re.fullmatch("[0-9a-f]{32}", str(header.get("id"))):
        # From version 3, Langfuse's SDKs use OpenTelemetry's ids.
        root_id = next((span.id for span in spans if span.parent is None and span.id != "trace"), None)
        metadata |= present(otel_trace_id=header["id"], otel_span_id=root_id)
    trace = read_spans(text(header.get("id")) or place.id, spans, metadata)
    if len(observations) < len(record.get("observations") or ()):
        note_not_understood(trace, "observations that are listed but not included")
    trace.task.tags = [tag for tag in parsed(header.get("tags")) or () if isinstance(tag, str)]
    trace.config.harness_version = text(pick(header, "release", "version"))
    trace.outcome.cost_usd = trace.outcome.cost_usd or _cost(header)
    return trace


def _run_of(observation: Record) -> str:
    return str(observation.get("traceId") or observation["trace_id"])


def _read_observations(observations: list[Record], place: Location) -> Trace:
    return _read_trace({"id": _run_of(observations[0]), "observations": observations}, place)


def _span(observation: Record) -> Span:
    kind = _KINDS.get(str(observation.get("type")).upper(), "unknown")
    attributes = mapping(parsed(observation.get("metadata")), "attributes")
    # Before Langfuse had a type for tools, they were plain spans.
    if kind == "other" and kind_of(attributes) == "tool":
        kind = "tool"
    # The name of a tool's span need not be the tool's, and so must not be taken for another call.
    name = word(observation.pop("name", None) if kind == "tool" else observation.get("name"))
    failed = observation.get("level") == "ERROR"
    return Span(
        text(observation.get("id")),
        text(pick(observation, "parentObservationId", "parent_observation_id")),
        kind,
        tool_name(name, attributes) if kind == "tool" else name,
        seconds(pick(observation, "startTime", "start_time")),
        seconds(pick(observation, "endTime", "end_time")),
        unquoted(observation.get("input")),
        unquoted(observation.get("output")),
        error=text(pick(observation, "statusMessage", "status_message") or "failed") if failed else None,
        model=text(pick(observation, "model", "providedModelName", "provided_model_name")),
        usage=_usage(mapping(parsed(pick(observation, "usageDetails", "usage_details") or observation.get("usage")))),
        cost=_cost(observation),
        call_id=text(attributes.get("gen_ai.tool.call.id")),
        session=conversation_id(observation),
    )


def _usage(details: Record) -> Record:
    """Langfuse's buckets do not overlap: `input` leaves out `input_cached_tokens`."""
    counts = {side: [number(count) for key, count in details.items() if side in key] for side in ("input", "output")}
    used = {side: count for side in counts if (count := total(counts[side]))}
    # Some integrations send buckets that do overlap, and then the total shows it.
    if (whole := number(details.get("total"))) and "input" in used:
        used["input"] = max(whole - used.get("output", 0), 0)
    return used


def _cost(record: Record) -> float | None:
    """Langfuse writes 0 for a model that it has no price for."""
    cost = pick(record, "totalCost", "total_cost", "calculatedTotalCost", "calculated_total_cost")
    return number(cost or mapping(pick(record, "costDetails", "cost_details")).get("total")) or None


FORMAT = Format("langfuse", ("observations", "timestamp"), _is_trace, _read_trace)
OBSERVATIONS = LogFormat("langfuse-observations", ("type",), _is_observation, _read_observations, _run_of)
