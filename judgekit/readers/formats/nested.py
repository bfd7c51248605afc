"""Runs inside an application's own JSON: a store of chats, a report with its results, or an agent's saved state."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.errors import InputError
from judgekit.readers.diagnostics import conversations_in, explain_no_answers, is_conversation
from judgekit.readers.format import Format
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import is_row, read_row
from judgekit.readers.messages import read_messages
from judgekit.readers.shapes import in_words
from judgekit.readers.values import Record, mapping, pick, records, without

_LISTS_RUNS = re.compile(
    r"(?!.*(?:tool|step|function|search|retriev|shot))(?:\w+_)?"
    r"(?:chats|conversations|sessions|threads|results|cases|samples|goldens|dataset|data|rows|records|runs|entries"
    r"|evaluations|details|responses|outputs|tests|questions|queries|interactions|items|traces|per_\w+)"
)
_LISTS_TASKS = re.compile("(?:cases|goldens|dataset|tests|questions|queries)$")
_DEEPEST = 3


def _runs(record: Record, depth: int = 0) -> Iterator[Any]:
    # Beside an input, a list is of that run's steps.
    if depth == _DEEPEST or _asked(record):
        return
    for key, value in record.items():
        if runs := _listed(in_words(key), value):
            yield from runs
        elif isinstance(value, dict):
            yield from _runs(value, depth + 1)


def _asked(record: Record) -> str | None:
    asked = pick(record, "input", "user_input", "question", "query", "task")
    return asked if isinstance(asked, str) else None


def _listed(name: str, value: Any) -> list[Any]:
    # LlamaIndex keeps its chats in a `store`, and a lone one under a key that is the same in every file.
    if not (_LISTS_RUNS.fullmatch(name) or (name == "store" and len(mapping(value)) > 1)):
        return []
    runs = _by_id(value) if isinstance(value, dict) else value
    # Among questions or test cases, `answer` is the right one, and not the agent's.
    gold = ["answer"] if _LISTS_TASKS.search(name) else []
    return runs if any(is_row(without(run, *gold)) for run in records(runs)[:5]) else []


def _by_id(store: Record) -> list[Record]:
    """The runs in an object that has nothing else, each under its id."""
    if is_row(store):
        return []
    runs = []
    for key, value in store.items():
        run = {"messages": value} if is_conversation(value) else mapping(value)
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
    runs = _by_id(record) if _is_store(record) else list(_runs(record))
    if runs:
        return runs
    if path := _only_conversation(record):
        holder = mapping(record, *path[:-1])
        messages, asked = holder.pop(path[-1]), _asked(record)
        # What stands beside the messages tells how they ended.
        record |= {key: holder.pop(key) for key in ("status", "error") if key in holder and key not in record}
        # A conversation that lacks the question is only what came before it.
        if asked and not any(asked in (step.content or "") for step in read_messages(messages).steps):
            raise InputError(explain_no_answers(record))
        record["messages"] = messages
    return [record]


FORMAT = Format("nested", (), matches, read_row, split)
