"""LangSmith runs: exported from the UI or the SDK, flat or nested, or as the operations that the SDK sends."""

from collections.abc import Iterator
from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat, repeated_id
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.spans.span import Kind, Span
from judgekit.readers.values import (
    Record,
    conversation_id,
    literal,
    mapping,
    number,
    parsed,
    pick,
    present,
    seconds,
    text,
    without,
)

_KINDS: dict[str, Kind] = {"llm": "model", "chat_model": "model", "tool": "tool", "retriever": "retrieval"}
_KINDS |= dict.fromkeys(("chain", "prompt", "parser", "embedding"), "other")


def matches(record: Record) -> bool:
    return "dotted_order" in record or not record.keys().isdisjoint(("inputs", "outputs", "trace_id"))


def split(run: Record) -> Iterator[Record]:
    run.setdefault("id", run.get("run_id"))
    # The newer query API lists a run's ancestors, from the root down.
    if isinstance(above := run.get("parent_run_ids"), list) and above:
        run["parent_run_id"] = run.get("parent_run_id") or above[-1]
    children = run.pop("child_runs", None) or ()
    yield run
    for child in children:
        yield from split({"trace_id": run_of(run), "parent_run_id": run["id"]} | without(child))


def run_of(run: Record) -> str:
    # A dotted order is the path from the root, each part a start time, a Z and an id.
    first_in_path = str(run.get("dotted_order") or "").partition(".")[0]
    root = run.get("trace_id") or first_in_path.partition("Z")[2]
    if not root and run.get("parent_run_id"):
        raise InputError("a run has a parent but no `trace_id`. Export the runs with that field.")
    return str(root or run["id"] or "")


def read(parts: list[Record], place: Location) -> Trace:
    runs: dict[object, Record] = {}
    for part in parts:
        run = runs.setdefault(text(part["id"]) or id(part), {})
        if len({seconds(run.get("start_time")), seconds(part.get("start_time"))} - {None}) > 1:
            raise InputError(repeated_id(part["id"]))
        run.update(present(**part))
    root = next((run for run in runs.values() if not run.get("parent_run_id")), {})
    metadata = _metadata(root) | present(name=root.get("name"), feedback=root.get("feedback_stats"))
    trace = read_spans(run_of(parts[0]) or place.id, [_span(run) for run in runs.values()], metadata)
    trace.task.id = text(root.get("reference_example_id")) or trace.task.id
    trace.task.tags = [tag for tag in parsed(root.get("tags")) or () if isinstance(tag, str)]
    trace.outcome.cost_usd = number(root.get("total_cost")) or trace.outcome.cost_usd
    return trace


def _metadata(run: Record) -> Record:
    return mapping(parsed(run.get("extra")), "metadata") or mapping(run, "metadata")


def _span(run: Record) -> Span:
    extra, inputs, outputs = (parsed(run.get(key)) for key in ("extra", "inputs", "outputs"))
    parameters = mapping(extra, "invocation_params")
    kind = _KINDS.get(str(run.get("run_type")).lower(), "unknown")
    if kind == "tool":
        inputs = _arguments(inputs)
        outputs = outputs["output"] if mapping(outputs).keys() == {"output"} else outputs
    used = run | mapping(run, "token_usage") | mapping(run, "costs")
    counted = present(input=used.get("prompt_tokens") or None, output=used.get("completion_tokens") or None)
    counted = counted and counted | present(total=used.get("total_tokens"))
    reported = pick(mapping(outputs), "usage_metadata", "usage") or mapping(outputs, "llm_output", "token_usage")
    return Span(
        text(run.get("id")),
        text(run.get("parent_run_id")),
        kind,
        text(run.get("name")),
        seconds(run.get("start_time")),
        seconds(run.get("end_time")),
        {} if inputs is None and kind == "tool" and outputs else inputs,
        outputs,
        error=text(run.get("error")),
        model=text(_metadata(run).get("ls_model_name") or pick(parameters, "model", "model_name")),
        usage=counted or mapping(reported),
        cost=number(used.get("total_cost")) or None,
        tools=parameters.get("tools"),
        call_id=text(mapping(extra).get("tool_call_id") or mapping(outputs).get("tool_call_id")),
        # A run's own `session_id` is its project's.
        session=text(run.get("thread_id")) or conversation_id(_metadata(run)),
    )


def _arguments(inputs: Any) -> Any:
    """LangChain files a tool's arguments under `input`, as an object or as its Python repr."""
    if mapping(inputs).keys() != {"input"} or not str(inputs["input"]).startswith("{"):
        return inputs
    return literal(inputs["input"])


FORMAT = LogFormat("langsmith", ("dotted_order", "run_type"), matches, read, run_of, split)
