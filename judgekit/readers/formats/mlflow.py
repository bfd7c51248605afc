"""MLflow's traces: `Trace.to_json()` of versions 2 and 3, and the rows of `search_traces()` that have their spans."""

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location, NotAnAgentRun
from judgekit.readers.formats import otel
from judgekit.readers.formats.rows import read_row
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.values import Record, literal, mapping, parsed, pick, present, records, text, unquoted

_IDS = ("trace_id", "request_id")


def _whole(record: Record) -> Record:
    """The trace that a record is, or has in a column, or that a Databricks endpoint sent with its response."""
    response = mapping(parsed(record.get("response"))) or record
    whole = mapping(literal(record.get("trace"))) or mapping(response, "databricks_output", "trace") or record
    return whole if "info" in whole and "spans" in mapping(whole, "data") else {}


def _is_mlflows(span: Record) -> bool:
    return any(key.startswith("mlflow.") for key in mapping(span, "attributes"))


def matches(record: Record) -> bool:
    return any(map(_is_mlflows, records(record.get("spans"))[:1])) or bool(_whole(record))


def read(record: Record, place: Location) -> Trace:
    whole = _whole(record)
    info, data = mapping(whole, "info") or record, mapping(whole, "data") or record
    spans, assessments = data["spans"] or [], records(info.get("assessments"))
    # The file in a trace's artifact folder has only its spans.
    in_span = unquoted(mapping(spans[0], "attributes").get("mlflow.traceRequestId")) if spans else None
    run_id = text(pick(info, *_IDS) or in_span) or place.id
    scores, expected = _assessed(assessments, "feedback"), _assessed(assessments, "expectation")
    tags = {key: value for key, value in mapping(info, "tags").items() if not key.startswith("mlflow.")}
    session = mapping(pick(info, "trace_metadata", "request_metadata")).get("mlflow.trace.session")
    metadata = present(tags=tags, session_id=session, scores=scores, expected=expected)
    if not all(map(_is_mlflows, spans)):
        raise InputError("a span has none of MLflow's attributes. Export the trace again with `to_json()`.")
    try:
        trace = read_spans(run_id, [otel.read_span(span, []) for span in spans], metadata)
    except NotAnAgentRun:
        asked, said = (unquoted(pick(info | data, side, f"{side}_preview")) for side in ("request", "response"))
        trace = read_row({"id": run_id, "input": asked, "output": said, "metadata": metadata}, place)
        if "response" not in data:
            trace.not_understood.append("a preview that may be cut short")
    trace.task.reference = pick(expected, "expected_response", "expected_facts")
    if pick(info, "state", "status") == "ERROR":
        trace.outcome.error = trace.outcome.error or "the trace's state is ERROR"
    return trace


def _assessed(assessments: list[Record], kind: str) -> Record:
    """The values of one kind by name, without those that were overruled."""
    values = {}
    for assessment in assessments:
        if (given := mapping(assessment, kind)) and assessment.get("valid") is not False:
            serialised = unquoted(mapping(given, "serialized_value").get("value"))
            values[str(pick(assessment, "assessment_name", "name"))] = given.get("value", serialised)
    return values


FORMAT = Format("mlflow", ("info", "trace", "spans", "databricks_output", "databricks_request_id"), matches, read)
