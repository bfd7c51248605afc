"""A table of tasks, with each row divided into what the agent may see and what only the graders may."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import asdict

from judgekit.checks.fields import items_in
from judgekit.errors import InputError
from judgekit.model.trace import TaskInfo
from judgekit.readers.batching import json_records, reading_rules
from judgekit.readers.containers import records_of
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import REFERENCES, build_trace
from judgekit.readers.format import Location
from judgekit.readers.formats.flat import CALLS, INPUTS, OUTPUTS
from judgekit.readers.messages import read_messages
from judgekit.readers.parsing import RawRecord, decoded
from judgekit.readers.payloads import holds_messages, request_messages
from judgekit.readers.sources import find_sources
from judgekit.readers.values import Record, mapping
from judgekit.utils.text import as_text, camel_to_snake

MAX_TASKS = 1_000_000

_OURS = ("goal", "follow_ups")
ASKED = (*INPUTS, "task", "messages", "problem")
_GOALS = ("goal", "user_goal")
_FOLLOW_UPS = ("follow_ups", "followups", "follow_up", "followup")
_SOLUTIONS = ("solution", "gt", "ref")
_HEADERS = (*ASKED, *_SOLUTIONS, *_GOALS, *_FOLLOW_UPS, "persona")
_GIVES_IT_AWAY = re.compile(
    r"(?:^|_)(?:expect\w*|gold\w*|ground_?truths?|truth|reference\w*|targets?|ideal|correct|solutions?|labels?|answers?"
    r"|should|must|assert\w*|rubrics?|criteria|grading|score|reward|success|persona|desired|gt|ref|results?|verdict)(?:$|_(?!language|lang|id$|number|code|no$))"
)


class TaskRow(NamedTuple):
    task: TaskInfo
    metadata: Record
    shown: Record
    """What the agent gets besides the conversation."""
    history: list[Record]
    follow_ups: list[str]
    goal: str | None
    """For a simulated user."""

    def fields(self) -> Record:
        """All that it says besides its id, its tags and its input, by the names that a rubric uses."""
        own = {name: value for name, value in asdict(self.task).items() if name not in ("id", "tags", "input")}
        columns = {f"metadata.{name}": value for name, value in self.metadata.items()}
        filled = own | columns | {"history": self.history, "follow_ups": self.follow_ups}
        return {name: value for name, value in filled.items() if value not in (None, "", [])}


def read_rows(tasks: Any, columns: Mapping[str, str] | None, encoding: str | None) -> list[TaskRow]:
    """Every row is vetted before any is run."""
    rows: list[TaskRow] = []
    places: dict[str, Location] = {}
    for place, record in _records(tasks, columns, encoding):
        try:
            row = _row({"input": record} if isinstance(record, str) else record, place)
        except (InputError, AttributeError, TypeError, ValueError) as error:
            problem = error if isinstance(error, InputError) else "this is no task. Give an object with an `input`."
            raise InputError(f"{place}: {problem}") from None
        first = places.setdefault(row.task.id, place)
        if first is not place:
            raise InputError(f"{place}: the id {row.task.id!r} is already used at {first}. Give each task its own.")
        if len(rows) == MAX_TASKS:
            raise InputError(f"{place}: there are over {MAX_TASKS:,} tasks. Divide them between runs.")
        rows.append(row)
    if not rows:
        raise InputError("There are no tasks. Give a table or JSON lines with an `input` for each.")
    return rows


def paths_in(tasks: Any) -> list[Any]:
    """A list of texts is a list of requests, so several files are given as Paths."""
    if isinstance(tasks, str | os.PathLike):
        return [tasks]
    return list(tasks) if isinstance(tasks, list | tuple) and all(isinstance(t, os.PathLike) for t in tasks) else []


def _records(tasks: Any, columns: Mapping[str, str] | None, encoding: str | None) -> Iterator[tuple[Location, Any]]:
    reading = reading_rules(None, {field: name for field, name in (columns or {}).items() if field not in _OURS})
    reading = reading._replace(columns=dict(columns or {}))
    if paths := paths_in(tasks):
        found = [
            (s.name, s.stem, records_of(s.name, reading.columns, encoding, None, _HEADERS)) for s in find_sources(paths)
        ]
    else:
        found = [("tasks", "tasks", enumerate(json_records(tasks, reading.columns), 1))]
    for name, stem, located in found:
        for number, (line, data) in enumerate(located, 1):
            place = Location(name, stem, line, number)
            try:
                yield from decoded(RawRecord(place, data, reading))
            except InputError as error:
                raise InputError(f"{place}: {error}") from None


def _row(given: Record, place: Location) -> TaskRow:
    record = _flattened(given)
    goal, later = _take(record, _GOALS), _take(record, _FOLLOW_UPS)
    history, said = _opening(_take(record, ASKED))
    if not said and not goal:
        keys = ", ".join([key for key, value in given.items() if value not in (None, "")][:8]) or "no value"
        raise InputError(f"this task has no `input` (it has {keys}). Fill it in, or name it with --column input=NAME.")
    if goal and later:
        raise InputError("this task has follow-ups and a goal for a simulated user. Keep one.")

    answer = _take_answer(record)
    _require_one_reference(record)
    for key in CALLS:
        record.pop(key, None)
    shown = _without_answers(record)

    read = build_trace(dict(record), Conversation(), place)
    task, goal_text = read.task, as_text(goal) if goal else None
    task.input = said or None
    task.key = task.key or goal_text
    if task.reference is None:
        task.reference = answer
    metadata = read.metadata | ({"goal": goal} if goal else {})
    follow_ups = [as_text(turn) for turn in items_in(later)] if later else []
    return TaskRow(task, metadata, shown, history, follow_ups, goal_text)


def _flattened(given: Record) -> Record:
    """promptfoo and LangSmith keep a task's values one level down."""
    inner = {**mapping(given, "vars"), **mapping(given, "inputs")}
    if not inner:
        return dict(given)
    record = {key: value for key, value in given.items() if key not in ("vars", "inputs")} | inner
    if len(inner) == 1 and not record.keys() & ASKED:
        record["input"] = record.pop(*inner)
    return record


def _take_answer(record: Record) -> Any:
    """An answer that is there before the agent has run is an expected one."""
    answers = [record.pop(key) for key in (*OUTPUTS, *_SOLUTIONS) if key in record]
    if not answers:
        return None
    wrapped = list(mapping(answers[-1]).values())
    return wrapped[0] if len(wrapped) == 1 else answers[-1]


def _require_one_reference(record: Record) -> None:
    rivals = [key for key in REFERENCES if key in record]
    if "reference" not in record and len({as_text(record[key]) for key in rivals}) > 1:
        raise InputError(f"{' and '.join(rivals)} could each be the reference. Say which: --column reference=NAME.")


def _take(record: Record, names: tuple[str, ...]) -> Any:
    """Remove and return the value of the first of `names` that is filled in, however its key is spelt."""
    spelt = {_plain(key): key for key, value in record.items() if value not in (None, "", [])}
    return next((record.pop(spelt[name]) for name in names if name in spelt), None)


def _plain(key: str) -> str:
    return re.sub(r"[\W_]+", "_", camel_to_snake(key.strip())).strip("_")


def _opening(asked: Any) -> tuple[list[Record], str]:
    """The turns before the request, and the request."""
    if asked is None:
        return [], ""
    if isinstance(asked, str) or not holds_messages(asked):
        return [], as_text(asked)
    steps = read_messages(request_messages(asked)).steps
    if any(step.tool for step in steps) or not steps or steps[-1].role != "user":
        raise InputError(
            "a task's messages must be text, and end with the user's. Remove what follows, or use `replay`."
        )
    *before, last = (step for step in steps if step.type == "message")
    return [{"role": step.role, "content": step.content} for step in before], last.content or ""


def _without_answers(record: Record) -> Record:
    return {
        key: _without_answers(value) if isinstance(value, dict) else value
        for key, value in record.items()
        if not _GIVES_IT_AWAY.search(_plain(key))
    }
