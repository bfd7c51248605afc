"""When a user's function has changed, so that what it gave before no longer stands."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from judgekit.utils.files import fingerprint


def version_of(function: Callable[..., Any]) -> str:
    """A digest of a function's code, and of the plain values and the functions of its own module that it refers to."""
    bound = dict(getattr(function, "keywords", {}))
    if isinstance(function, partial):
        bound |= {f"#{place}": value for place, value in enumerate(function.args)}
    return fingerprint(*_makings(getattr(function, "func", function), set()), *_plain(bound))


def _makings(function: Any, seen: set[int]) -> Iterator[str]:
    """Texts that between them change when the function or its settings do, and not when it merely runs."""
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None or id(code) in seen:
        return
    seen.add(id(code))
    blocks = list(_nested(code))
    for block in blocks:
        yield repr((block.co_code, block.co_names, list(filter(_is_plain, block.co_consts))))
        # `x in {"a", "b"}` is compiled to a frozenset, whose order differs from one process to the next.
        yield from (repr(sorted(map(repr, members))) for members in block.co_consts if isinstance(members, frozenset))

    instructions = [instruction for block in blocks for instruction in dis.get_instructions(block)]
    # What it assigns to itself, such as a count of its calls, is no setting.
    assigned = {instruction.argval for instruction in instructions if instruction.opname.startswith("STORE_")}
    used = _outer_values(function, blocks)
    attributes = getattr(getattr(function, "__self__", function), "__dict__", {})
    settings = {name: value for name, value in (used | attributes).items() if name not in assigned}
    defaults = {"": getattr(function, "__defaults__", None), **(getattr(function, "__kwdefaults__", None) or {})}
    yield from _plain(settings | defaults)

    words = {word for block in blocks for word in (*block.co_names, *block.co_consts) if isinstance(word, str)}
    writes_items = any(instruction.opname == "STORE_SUBSCR" for instruction in instructions)
    for value in used.values():
        if isinstance(value, dict) and writes_items:
            # It may be keeping a count or a cache in this dict, so only the texts that it names are settings.
            yield from _plain({key: item for key, item in value.items() if key in words and isinstance(item, str)})
        elif isinstance(value, dict):
            yield from _plain(value)
        elif not inspect.ismodule(value):
            read = words - assigned
            yield from _plain({name: item for name, item in getattr(value, "__dict__", {}).items() if name in read})
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from _makings(value, seen)


def _outer_values(function: Any, blocks: list[CodeType]) -> dict[str, Any]:
    """The globals that a function names, and the variables that it closes over. Its own code is the first block."""
    known = getattr(function, "__globals__", {})
    used = {name: known[name] for block in blocks for name in block.co_names if name in known}
    for name, cell in zip(blocks[0].co_freevars, getattr(function, "__closure__", None) or (), strict=False):
        with suppress(ValueError):  # it is not yet filled
            used[name] = cell.cell_contents
    return used


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _plain(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items() if _is_plain(value)]


def _is_plain(value: object) -> bool:
    """A scalar, or a tuple of them. A list is not, since it is as likely a log of calls as a setting."""
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, str | int | float | None)
