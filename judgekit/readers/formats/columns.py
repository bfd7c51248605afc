"""A table stored by column: a dataset of Ragas as a dictionary, pandas' `to_json()`, MLflow's tables."""

from collections.abc import Iterable
from typing import Any

from judgekit.readers.format import Format
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.values import Record, mapping, pick

# Under any other name, a list may well be one run's input.
_QUESTIONS = ("question", "questions", "user_input")
_SINGULAR = {"questions": "question", "answers": "answer"}


def matches(record: Record) -> bool:
    if "columns" in record:
        names, rows = record["columns"], record.get("data")
        return isinstance(names, list) and isinstance(rows, list) and bool(rows) and isinstance(rows[0], list)
    first = next(iter(record.values()))
    if isinstance(first, dict):
        by_row_number = bool(first) and all(map(str.isdecimal, first)) and len(record) > 1
        return by_row_number and all(mapping(column).keys() == first.keys() for column in record.values())
    if not isinstance(first, list):
        return False
    asked = pick(record, *_QUESTIONS)
    if not (isinstance(asked, list) and asked and isinstance(asked[0], str)):
        return False
    return all(isinstance(column, list) and len(column) == len(asked) for column in record.values())


def split(record: Record) -> Iterable[Record]:
    if "columns" in record:
        return [dict(zip(record["columns"], row, strict=True)) for row in record["data"]]
    first: dict[str, Any] | list[Any] = next(iter(record.values()), [])
    places = first if isinstance(first, dict) else range(len(first))
    return [{_SINGULAR.get(name, name): column[at] for name, column in record.items()} for at in places]


FORMAT = Format("columns", (*_QUESTIONS, *flat.INPUTS, "columns"), matches, read_row, split)
