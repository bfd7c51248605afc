"""MLflow's traces: `Trace.to_json()` of versions 2 and 3, and the rows of `search_traces()` that have their spans."""

from judgekit.readers.format import Format, NotAnAgentRun, Place
from judgekit.readers.formats import otel
from judgekit.readers.formats.rows import read_row
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.values import Record, literal, mapping, pick, present, records, text, unquoted
from judgekit.records.trace import Trace

_IDS = ("trace_id", "request_id")


def _whole(record: Record) -> Record:
    """The trace that a record is, or has in a column."""
    whole = mapping(literal(record.get("trace"))) or record
    return whole if "info" in whole and "spans" in mapping(whole, "data") else {}


def matches(record: Record) -> bool:
    if _whole(record):
        return True
    is_row = not record.keys().isdisjoint(_IDS) and "request" in record
    return is_row and any("mlflow.spanType" in mapping(span, "attributes") for span in records(record.get("spans")))


def read(record: Record, place: Place) -> Trace:
    whole = _whole(record)
    info, data = mapping(whole, "info") or record, mapping(whole, "data") or record
    run_id, assessments = text(pick(info, *_IDS)) or place.id, records(info.get("assessments"))
    scores, expected = (
        {
            str(pick(one, "assessment_name", "name")): _value(one[kind])
            for one in assessments
            if one.get(kind) and one.get("valid") is not False
        }
        for kind in ("feedback", "expectation")
    )
    tags = {key: value for key, value in mapping(info, "tags").items() if not key.startswith("mlflow.")}
    session = mapping(info, "trace_metadata").get("mlflow.trace.session")
    metadata = present(tags=tags, session_id=session, scores=scores, expected=expected)
    spans = data["spans"] or []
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
    record.clear()
    record["spans"] = spans
    return trace


def _value(assessment: Record) -> object:
    serialised = mapping(assessment, "serialized_value").get("value")
    return assessment.get("value") if serialised is None else unquoted(serialised)


FORMAT = Format("mlflow", ("info", "trace", "spans"), matches, read)
