"""OpenTelemetry spans in their envelopes: OTLP JSON, collector line files, Tempo, Jaeger and flat span dumps."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.spans.attributes import describe
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.spans.span import Span
from judgekit.readers.values import (
    Record,
    integer,
    mapping,
    number,
    parsed,
    pick,
    present,
    records,
    seconds,
    text,
    unquoted,
)

_RESOURCES = ("resourceSpans", "resource_spans", "batches", "resourceLogs")
_REQUESTS = (*_RESOURCES, "resourceMetrics")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs")
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_IDS = ("parentSpanId", "parent_span_id", "parent_id", "parentId")
_STATUS_ERROR = 2
_PARENT_IS_REMOTE = 0x200
_NESTED = ("llm", "input", "output", "tool", "retrieval", "openinference", "gen_ai", "agent", "session")
_WHOLE = (".value", ".arguments", ".json_schema", ".metadata", "parameters", "put.messages", ".result", ".definitions")


def matches(record: Record) -> bool:
    if isinstance(pick(record, *_REQUESTS), list) or ("traceID" in record and "spans" in record):
        return True
    return bool(record.keys() & {"attributes", "tags", "name"} and _id(record, _SPAN_IDS) and "messages" not in record)


def split(record: Record) -> Iterator[Record]:
    if "spans" in record:
        yield from record["spans"]
    elif record.keys().isdisjoint(_REQUESTS):
        yield record
    for resource in pick(record, *_RESOURCES) or ():
        # Each span is kept apart until its trace is whole, so it takes along only what is read of its resource.
        about = _attributes(mapping(resource, "resource").get("attributes"))
        service = {"attributes": {key: about.get(key) for key in ("service.name", "service.version")}}
        _require_known(resource, *_SCOPES)
        for scope in pick(resource, *_SCOPES) or ():
            _require_known(scope, "spans", "logRecords")
            yield from (span | {"resource": service} for span in scope.get("spans") or ())
            # Instrumentations may send a span's messages as log records.
            yield from (log | {"is_log": True} for log in scope.get("logRecords") or () if log.get("traceId"))


def _require_known(envelope: Record, *keys: str) -> None:
    """Spans under any other key would be passed over, and no trace would know of it."""
    known = (*keys, "resource", "scope", "instrumentationLibrary", "schemaUrl", "schema_url")
    if unknown := next((key for key, value in envelope.items() if value and key not in known), None):
        raise InputError(f"an export request has the unknown key {unknown[:40]!r}. Export it as OTLP JSON.")


def _ending(span: Record) -> str | None:
    return "root span" if "is_log" not in span and _parent(span) is None else None


def _parent(span: Record) -> str | None:
    named = mapping(span, "parent") or next(iter(records(span.get("references"))), {})
    return _id(span, _PARENT_IDS) or _id(named, _SPAN_IDS)


def _has_remote_parent(span: Record) -> bool:
    """The agent's service was called by another, whose spans are no part of the agent's work."""
    return bool((integer(span.get("flags")) or 0) & _PARENT_IS_REMOTE)


def run_of(span: Record) -> str:
    if trace_id := _id(span, _TRACE_IDS):
        return trace_id
    raise InputError("a span has no trace id. Export the spans with their ids.")


def read(parts: list[Record], place: Location) -> Trace:
    logged = defaultdict(list)
    for part in parts:
        if "is_log" in part:
            logged[_id(part, _SPAN_IDS)].append(part)
    spans = [read_span(part, logged[_id(part, _SPAN_IDS)]) for part in parts if "is_log" not in part]
    root_id = next((span.id for span in spans if span.parent is None), None)
    trace_id = run_of(parts[0])
    service = _attributes(mapping(parts[0], "resource").get("attributes"))
    metadata = present(otel_trace_id=trace_id, otel_span_id=root_id, service=service.get("service.name"))
    trace = read_spans(trace_id, spans, metadata)
    trace.config.harness_version = text(service.get("service.version"))
    return trace


def read_span(record: Record, logs: list[Record]) -> Span:
    attributes = _span_attributes(record)
    start = seconds(pick(record, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    end = seconds(pick(record, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    if start and "operationName" in record:
        end = start + (number(record.get("duration")) or 0) / 1e6
    status = mapping(record, "status")
    code = pick(status, "code", "status_code") or record.get("status_code") or attributes.get("otel.status_code")
    message = pick(status, "message", "description") or record.get("status_message")
    message = message or attributes.get("otel.status_description")
    failed = code == _STATUS_ERROR or str(code).upper().endswith("ERROR") or attributes.get("error") is True
    span = Span(
        _id(record, _SPAN_IDS),
        None if _has_remote_parent(record) else _parent(record),
        "other",
        text(pick(record, "name", "operationName")),
        start,
        end,
        error=text(message or "failed") if failed else None,
    )
    if "span_kind" in record:
        attributes.setdefault("openinference.span.kind", record["span_kind"])
    return describe(span, attributes, [_event(event) for event in records(pick(record, "events", "logs")) + logs])


def _span_attributes(span: Record) -> Record:
    attributes = _attributes(pick(span, "attributes", "tags"))
    if "mlflow.spanType" in attributes:
        return {key: unquoted(value) for key, value in attributes.items()}
    if "span_kind" not in span and "openinference" not in attributes:
        return attributes
    # Phoenix gives attributes columns of their own, and nests what OpenInference wrote flat.
    columns = {key.removeprefix("attributes."): span[key] for key in span if key.startswith("attributes.")}
    return dict(pair for key, value in (attributes | columns).items() for pair in _flattened(key, value))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key.partition(".")[0] in _NESTED and not key.endswith(_WHOLE) and (isinstance(value, dict) or records(value)):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{key}.{name}", inner)
    elif value is not None:
        yield key, value


def _event(event: Record) -> tuple[str, Record]:
    details = _attributes(pick(event, "attributes", "fields")) | mapping(_value(mapping(event, "body")))
    return str(pick(event, "name", "eventName") or pick(details, "event.name", "event")), details


def _id(record: Record, keys: tuple[str, ...]) -> str | None:
    """An id as lower-case hex. Generic protobuf encoders write base64, and the SDK's console exporter adds 0x."""
    value = text(pick(record, *keys) or pick(mapping(record, "context"), *keys)) or ""
    if len(value) in (12, 24) and value.endswith("="):
        value = b64decode(value).hex()
    value = value.lower().removeprefix("0x")
    return value if value.strip("0") else None


def _attributes(given: Any) -> Record:
    given = parsed(given)
    if isinstance(given, list):
        return {str(pair["key"]): _value(pair.get("value")) for pair in given}
    return mapping(given)


def _value(value: Any) -> Any:
    """An OTLP AnyValue as the value itself."""
    if not isinstance(value, dict):
        return value
    if not value:
        return None
    kind, inner = next(iter(value.items()))
    if kind.startswith("array"):
        return [_value(item) for item in inner.get("values", ())]
    if kind.startswith("kvlist"):
        return _attributes(inner.get("values"))
    return integer(inner) if kind.startswith("int") else inner


FORMAT = LogFormat("otel", (*_REQUESTS, *_SPAN_IDS, "context", "spans"), matches, read, run_of, split, ending=_ending)
