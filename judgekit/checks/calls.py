"""What every check of tool calls needs: the calls, and their arguments, or else the verdict `unsure`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from judgekit.errors import MissingData
from judgekit.records.trace import Call, Trace, call_key


def named(name: str, patterns: Sequence[str]) -> bool:
    """Whether a tool's name is one of these, where `*` stands for any characters."""
    return name in patterns or any("*" in pattern and fnmatchcase(name, pattern) for pattern in patterns)


def calls_to(trace: Trace, tools: Sequence[str] | None = None) -> list[Call]:
    """The agent's calls, to these tools or to all."""
    if not trace.calls_recorded:
        raise MissingData("the trace does not record tool calls")
    return trace.calls if tools is None else [call for call in trace.calls if named(call.tool.name, tools)]


def arguments(call: Call) -> Any:
    if call.tool.args is None:
        raise arguments_missing(call)
    return call.tool.args


def identity(call: Call) -> object:
    """Equal for identical calls. A digest serves where the arguments were not kept."""
    if key := call_key(call.tool):
        return key
    raise arguments_missing(call)


def arguments_missing(call: Call) -> MissingData:
    return MissingData(f"the arguments of {call.tool.name} at step {call.step} were not recorded")
