"""CrewAI: the output of a crew or of a task, and the JSON log that `output_log_file` asks for."""

import re
from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location, LogFormat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.values import Record, elapsed, literal, mapping, present, records, text, without

_ACTION = re.compile(r"(.*?)^Action: *([^\n]+)\s+Action Input: *(.*?)\s*^Observation: ?(.*)", re.DOTALL | re.MULTILINE)


def _is_output(record: Record) -> bool:
    return isinstance(record.get("tasks_output"), list) or record.keys() >= {"raw", "agent", "description"}


def _read_output(record: Record, place: Location) -> Trace:
    tasks = records(record.get("tasks_output")) if "tasks_output" in record else [record]
    row = {} if "tasks_output" not in record else without(record, "raw", "tasks_output", "token_usage")
    row |= {
        "messages": [message for task in tasks for message in _messages(task)],
        "input": tasks[0].get("description") if tasks else None,
        "final_output": record.get("raw"),
        "usage": record.get("token_usage"),
        "calls_recorded": bool(tasks) and all(task.get("messages") for task in tasks),
        # A task's `expected_output` describes the answer, and is not one.
        "metadata": {"tasks": [without(task, "messages", "raw", "tool_failures") for task in tasks]},
    }
    return read_row(row, place)


def _messages(task: Record) -> list[Any]:
    said = task.get("messages") or [{"role": "user", "content": task.get("description")}]
    if mapping(said[-1]).get("role") != "assistant":
        said = [*said, {"role": "assistant", "content": task.get("raw")}]
    return [told | present(agent=task.get("agent")) for message in said for told in _with_calls(message)]


def _with_calls(message: Record) -> list[Record]:
    """A model with no function calling writes its call as text, and CrewAI adds the result to the same message."""
    content = message.get("content")
    found = _ACTION.match(content) if message.get("role") == "assistant" and isinstance(content, str) else None
    if not found:
        return [message]
    thought, name, args, result = found.groups()
    call = {"name": name.strip(), "args": literal(args)}
    return [
        {"role": "assistant", "reasoning": thought.strip(), "tool_calls": [call]},
        {"role": "tool", "content": result},
    ]


def _is_entry(entry: Record) -> bool:
    return entry.keys() >= {"task", "agent", "timestamp"} and entry.get("status") in ("started", "completed")


def _read_log(entries: list[Record], place: Location) -> Trace:
    last = entries[-1]
    row = without(last, "task") | {"input": last["task"], "output": last.get("output")}
    row |= {"timestamp": entries[0].get("timestamp"), "wall_time_s": elapsed([e.get("timestamp") for e in entries])}
    return read_row(row, place)


FORMAT = Format("crewai", ("tasks_output", "raw"), _is_output, _read_output)
LOG = LogFormat(
    "crewai-log",
    ("task_name",),
    _is_entry,
    _read_log,
    lambda entry: text([entry["task"], entry["agent"]]),
    crosses_files=False,
    opens=lambda entry: entry.get("status") == "started",
)
