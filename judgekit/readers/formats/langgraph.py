"""LangGraph: threads, snapshots and checkpoints of a graph's state, and the updates that it streams."""

from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.dialects.printed import is_printed
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.messages import is_message
from judgekit.readers.values import Record, mapping, pick, present, text, without
from judgekit.utils.loose_values import as_list


def _state(record: Record) -> Record | None:
    saved = pick(mapping(record, "checkpoint"), "channel_values") or record.get("channel_values")
    if saved is None and not record.keys().isdisjoint(("next", "thread_id")):
        saved = record.get("values")
    return saved if isinstance(saved, dict) else None


def _added(update: Any) -> list[Any]:
    return as_list(mapping(update).get("messages"))


def _is_update(record: Record) -> bool:
    """One node's name, over what it added. A whole conversation under its id would start with the user."""
    added = _added(next(iter(record.values()))) if len(record) == 1 else []
    if not added:
        return False
    if is_printed(added[0]):
        return "tool_call" in added[0]
    is_langchain = is_message(added[0]) and not added[0].keys().isdisjoint(("lc", "additional_kwargs"))
    return is_langchain and pick(mapping(added[0], "kwargs") or added[0], "type") not in ("human", "system")


def matches(record: Record) -> bool:
    return _state(record) is not None or _is_update(record)


def run_of(record: Record) -> str:
    where = mapping(record, "config", "configurable") | mapping(record, "checkpoint") | record
    return "/".join(str(part) for part in (where.get("thread_id"), where.get("checkpoint_ns")) if part)


def read(parts: list[Record], place: Location) -> Trace:
    snapshots = [part for part in parts if _state(part) is not None]
    if not snapshots:
        return read_row({"messages": [told for part in parts for told in _update_messages(part)]}, place)
    # Each snapshot holds all that came before it, and a history may list them in either order.
    last = max(snapshots, key=lambda part: text(pick(mapping(part, "checkpoint") | part, "created_at", "ts")) or "")
    status = "interrupted" if last.get("next") else last.get("status")
    row = (_state(last) or {}) | present(id=run_of(last), status=status, started_at=last.get("created_at"))
    errors = [task["error"] for task in last.get("tasks") or () if mapping(task).get("error")]
    trace = read_row(row | present(error=errors), place)
    # Earlier snapshots may be of branches that were abandoned, so they are not searched for lost calls.
    parts[:] = [part for part in parts if _state(part) is None]
    return trace


def _update_messages(update: Record) -> list[Any]:
    messages = []
    for node, change in update.items():
        messages += _added(change)
        rest = without(change, "messages") if isinstance(change, dict) else change
        if rest:
            messages.append({"role": "state_change", "state": {node: rest}})
    return messages


def _stands_alone(record: Record) -> bool:
    return _state(record) is not None and not run_of(record)


FORMAT = LogFormat("langgraph", (), matches, read, run_of, crosses_files=False, opens=_stands_alone)
