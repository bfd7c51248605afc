"""Runs inside an application's own JSON: a store of chats, a report with its results, or an agent's saved state."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.readers.format import Format
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import is_row, read_row
from judgekit.readers.refusals import conversations_in
from judgekit.readers.shapes import in_words
from judgekit.readers.values import Record, mapping, records

_LISTS_RUNS = re.compile(
    r"(?!.*(?:tool|step|function|search|retriev|shot))(?:\w+_)?"
    r"(?:chats|conversations|sessions|threads|results|cases|samples|goldens|dataset|data|rows|records|runs|entries"
    r"|evaluations|details|responses|outputs|tests|questions|queries|interactions|items|traces|per_\w+)"
)
_DEEPEST = 3


def _runs(record: Record, depth: int = 0) -> Iterator[Any]:
    # Beside an input, a list is of that run's steps.
    if depth == _DEEPEST or any(isinstance(record.get(key), str) for key in ("input", "question", "query", "task")):
        return
    for key, value in record.items():
        if _LISTS_RUNS.fullmatch(in_words(key)) and any(map(is_row, records(value)[:5])):
            yield from value
        elif isinstance(value, dict):
            yield from (
                _by_id(value) if _LISTS_RUNS.fullmatch(in_words(key)) and _by_id(value) else _runs(value, depth + 1)
            )


def _by_id(store: Record) -> list[Record]:
    """The runs in an object that has nothing else, each under its id."""
    runs = []
    for key, value in store.items():
        run = {"messages": value} if conversations_in({"": value}).keys() == {("",)} else mapping(value)
        if not is_row(run) or (run.keys().isdisjoint(flat.INPUTS) and not conversations_in(run)):
            return []
        runs.append({"id": key} | run)
    return runs


def _only_conversation(record: Record) -> tuple[str, ...] | None:
    found = list(conversations_in(record))
    # An AutoGen team's thread has what each of its agents also keeps.
    found = [path for path in found if path[-1] == "message_thread"] or found
    return found[0] if len(found) == 1 else None


def _is_store(record: Record) -> bool:
    """Keys with a digit are ids. Others may be the agents of one run, or what was sent and what came back."""
    return all(any(map(str.isdigit, key)) for key in record) and bool(_by_id(record))


def matches(record: Record) -> bool:
    return _is_store(record) or any(True for _ in _runs(record)) or _only_conversation(record) is not None


def split(record: Record) -> list[Record]:
    if runs := _by_id(record) if _is_store(record) else list(_runs(record)):
        return runs
    if path := _only_conversation(record):
        record["messages"] = mapping(record, *path[:-1]).pop(path[-1])
    return [record]


FORMAT = Format("nested", (), matches, read_row, split)
