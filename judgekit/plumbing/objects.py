"""Users' own Python objects, as the data that they stand for."""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from types import CodeType
from typing import Any

import msgspec

from judgekit.plumbing.files import fingerprint

# pydantic, pydantic-ai's and the OpenAI Agents SDK's results, most other libraries' records, numpy, and pandas' times.
_WAYS_OUT = ("all_messages", "to_input_list", "model_dump", "to_dict", "tolist", "isoformat")


def as_json(value: Any) -> bytes:
    return _encode(_data_of(value) if any(hasattr(value, way) for way in _WAYS_OUT[:2]) else value)


def _data_of(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for way in _WAYS_OUT:
        if callable(method := getattr(value, way, None)):
            return method()
    return dict(value) if isinstance(value, Mapping) else str(value)


_encode = msgspec.json.Encoder(enc_hook=_data_of).encode


def is_table(value: object) -> bool:
    """A DataFrame of pandas or polars, or an Arrow table."""
    return any(hasattr(value, way) for way in ("itertuples", "to_dicts", "to_pylist"))


def rows_of(table: Any) -> Iterable[dict[str, Any]]:
    if not hasattr(table, "itertuples"):
        return list(table.to_dicts() if hasattr(table, "to_dicts") else table.to_pylist())
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(named) if named else table
    columns = list(map(str, table.columns))
    return (dict(zip(columns, row, strict=True)) for row in table.itertuples(index=False, name=None))


def version_of(function: Callable[..., Any]) -> str:
    """A digest of a function's code, and of the plain values and the functions of its own module that it refers to."""
    return fingerprint(
        *_makings(getattr(function, "func", function), set()), *_plain(getattr(function, "keywords", {}))
    )


def _makings(function: Any, seen: set[int]) -> Iterator[str]:
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None or id(code) in seen:
        return
    seen.add(id(code))
    codes = list(_nested(code))
    yield from (repr((one.co_code, one.co_names, [c for c in one.co_consts if _is_plain(c)])) for one in codes)
    known = getattr(function, "__globals__", {})
    used = {name: known[name] for one in codes for name in one.co_names if name in known}
    # What it assigns to itself, such as a count of its calls, is no setting.
    assigned = {op.argval for one in codes for op in dis.get_instructions(one) if op.opname.startswith("STORE_")}
    for name, cell in zip(code.co_freevars, getattr(function, "__closure__", None) or (), strict=False):
        with suppress(ValueError):  # it is not yet filled
            used[name] = cell.cell_contents
    defaults = {"": getattr(function, "__defaults__", None), **(getattr(function, "__kwdefaults__", None) or {})}
    owner = getattr(function, "__self__", function)
    yield from _plain(
        {k: v for k, v in (used | getattr(owner, "__dict__", {})).items() if k not in assigned} | defaults
    )
    words = {word for one in codes for word in (*one.co_names, *one.co_consts) if isinstance(word, str)}
    counts = any(op.opname == "STORE_SUBSCR" for one in codes for op in dis.get_instructions(one))
    for value in used.values():
        if isinstance(value, dict):
            # A function that writes to some dict may be keeping a count or a cache in this one.
            yield from _plain({k: v for k, v in value.items() if not counts or (k in words and isinstance(v, str))})
        elif not inspect.ismodule(value):
            yield from _plain({k: v for k, v in getattr(value, "__dict__", {}).items() if k in words - assigned})
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from _makings(value, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _nested(constant) if isinstance(constant, CodeType) else ()


def _plain(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items() if _is_plain(value)]


def _is_plain(value: object) -> bool:
    """A list is as likely a log of calls as a setting."""
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, str | int | float | None)
