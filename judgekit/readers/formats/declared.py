"""The formats that are mappings, each in the YAML file of its name. Here is only how to tell their records."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from judgekit.readers.format import Format, LogFormat
from judgekit.readers.values import Record, mapping, records

if TYPE_CHECKING:
    from judgekit.readers.mappings.reading import MappedReader


def _reader(name: str) -> "MappedReader":
    # pydantic, YAML and JMESPath take longer to load than a small file takes to read.
    from judgekit.readers.mappings.reading import shipped

    return shipped(name)


def _of_runs(name: str, marks: tuple[str, ...], matches: Callable[[Record], bool]) -> Format:
    return Format(
        name,
        marks,
        matches,
        read=lambda record, place: _reader(name).read(record, place),
        split=lambda record: _reader(name).split(record),
    )


def _of_lines(name: str, marks: tuple[str, ...], matches: Callable[[Record], bool]) -> LogFormat:
    return LogFormat(
        name,
        marks,
        matches,
        read=lambda lines, place: _reader(name).read_lines(lines, place),
        run_of=lambda line: _reader(name).run_of(line),
        split=lambda record: _reader(name).split(record),
    )


def _is_of_vapi(record: Record) -> bool:
    is_call = "orgId" in record and not record.keys().isdisjoint(("artifact", "endedReason", "assistantId"))
    return is_call or (mapping(record, "message") or record).get("type") == "end-of-call-report"


def _is_of_llama_index(record: Record) -> bool:
    return "response" in record and record.keys().isdisjoint(("delta", "messages"))


def _is_of_opencode(record: Record) -> bool:
    first = next(iter(records(record.get("messages"))), {})
    return "role" in mapping(first, "info") and "parts" in first


AGENTDOJO = _of_runs("agentdojo", ("suite_name",), lambda record: "user_task_id" in record)
LITELLM = _of_runs("litellm", ("call_type",), lambda record: not record.keys().isdisjoint(("response_cost", "spend")))
LLAMA_INDEX = _of_runs("llama-index", ("current_agent_name", "source_nodes"), _is_of_llama_index)
VAPI = _of_runs("vapi", ("orgId", "message", "artifact"), _is_of_vapi)
OPENCODE = _of_runs("opencode", ("info",), _is_of_opencode)
OPENCODE_RUN = _of_lines("opencode-run", ("sessionID",), lambda line: "type" in line and "timestamp" in line)
BRAINTRUST = _of_lines(
    "braintrust", ("root_span_id",), lambda row: not row.keys().isdisjoint(("span_attributes", "output", "metrics"))
)
