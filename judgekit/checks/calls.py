"""What every check of tool calls needs: the calls, and their arguments, or else the verdict `unsure`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from judgekit.errors import MissingData
from judgekit.model.trace import Call, Trace, call_key
from judgekit.utils.text import as_text, camel_to_snake

NO_CALLS = "the agent made no calls"

# Past 15 digits it is an id, and a float would round it.
_AMOUNT = re.compile(r"[$€£¥]? ?(-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d{1,6})?)", re.ASCII)
_FLAGS = {"true": True, "false": False}
_READS = re.compile(
    r"(?:^|[_./:])(?:get|list|search|find|look_?up|read|fetch|query|check(?!_?(?:in|out))|view|think|calculate|verify"
    r"|show|describe|retrieve|status|info|details|history)(?:_|$)"
    r"|transfer_to_(?:human|\w*agent)"
)
_WRITES = re.compile(
    r"(?:^|[_./:])(?:set|update|edit|change|modify|create|add|delete|remove|replace|cancel|send|mark|clear|write)(?:_|$)"
)
_NAMESPACE = re.compile(r"^.*(?:__|[./:])")


def named(name: str, patterns: Sequence[str]) -> bool:
    """Whether a tool's name is one of these, where `*` stands for any characters."""
    return name in patterns or any("*" in pattern and fnmatchcase(name, pattern) for pattern in patterns)


@lru_cache(maxsize=4096)
def is_tool(name: str, patterns: tuple[str, ...]) -> bool:
    """As `named`, with or without the namespace that a framework puts first, as in `mcp__shop__refund`."""
    return named(name, patterns) or named(_NAMESPACE.sub("", name), patterns)


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """`issueRefund` and `Issue-Refund` as `issue_refund`."""
    return re.sub("[- ]", "_", camel_to_snake(name.strip()))


@lru_cache(maxsize=4096)
def only_reads(name: str) -> bool:
    """Whether a tool's name says that it changes nothing."""
    return bool(_READS.search(snake_case(name))) and not _WRITES.search(snake_case(name))


def calls_to(trace: Trace, tools: tuple[str, ...] | None = None) -> list[Call]:
    """The agent's calls, to these tools or to all."""
    if not trace.calls_recorded:
        raise MissingData("the trace does not record tool calls")
    if tools is None:
        return trace.calls
    calls = [call for call in trace.calls if is_tool(call.tool.name, tools)]
    if not calls:
        respelt = tuple(map(snake_case, tools))
        for call in trace.calls:
            if is_tool(snake_case(call.tool.name), respelt):
                raise MissingData(f"{call.tool.name} may be {' or '.join(tools)}. Spell it in the rubric as it is here")
            if _dispatches(call.tool.name) and any(is_tool(name, tools) for name in _tools_named(call.tool.args)):
                raise MissingData(f"{call.tool.name} at step {call.step} may have called {' or '.join(tools)}")
    return calls


@lru_cache(maxsize=4096)
def _dispatches(name: str) -> bool:
    return bool(re.search(r"tool|batch|parallel|mcp|dispatch|invoke", snake_case(name)))


def _tools_named(args: Any) -> list[str]:
    return re.findall(r'"(?:\w*(?:name|Name)|tool|action)":"([\w./:-]+)"', as_text(args))


def need_whole(trace: Trace) -> None:
    """Call this before a verdict that rests on something not having happened."""
    if gap := trace.gap:
        raise MissingData(gap)


def arguments(call: Call) -> Any:
    if call.tool.args is None:
        raise arguments_missing(call)
    return call.tool.args


def canonical(value: Any) -> Any:
    """Arguments as a tool would take them: 40, 40.0, "40" and "$40.00" are one amount."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    if isinstance(value, str):
        text = value.strip()
        amount = _AMOUNT.fullmatch(text)
        value = float(amount[1].replace(",", "")) if amount else _FLAGS.get(text.lower(), text)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def identity(call: Call) -> object:
    """Equal for identical calls. A digest serves where the arguments were not kept."""
    if key := call_key(call.tool):
        return key
    raise arguments_missing(call)


def arguments_missing(call: Call) -> MissingData:
    return MissingData(f"the arguments of {call.tool.name} at step {call.step} were not recorded")
