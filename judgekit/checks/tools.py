"""Which tools were called, and how often."""

from typing import Any, Self

from pydantic import NonNegativeInt, field_validator, model_validator

from judgekit.checks.base import Check
from judgekit.checks.calls import NO_CALLS, arguments, calls_to, canonical, named, need_whole
from judgekit.checks.fields import recorded
from judgekit.checks.values import difference, parsed
from judgekit.errors import MissingData
from judgekit.model.trace import Call, Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names


class Called(Check):
    """The agent called `tool`.

    Only calls with `args` among their arguments count, and there must be from `min` to `max` of them. `min` is 1, or 0
    where only `max` is given. `tool: "*"` counts every call.

    Example: {called: {tool: issue_refund, args: {order_id: A17}, min: 1, max: 1}}
    """

    needs_whole_trace = ()

    tool: str
    args: dict[str, Any] | None = None
    min: NonNegativeInt | None = None
    max: NonNegativeInt | None = None

    @field_validator("tool", mode="before")
    @classmethod
    def _one_tool(cls, tool: Any) -> Any:
        if isinstance(tool, list):
            raise ValueError("`called` takes one tool. Put several under `all:` or `any:`, or use `never_called`.")
        return tool

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError("min is above max, so nothing could pass. Swap them.")
        return self

    def run(self, trace: Trace) -> Verdict:
        calls = _matching(trace, (self.tool,), self.args)
        what = self.tool + (f" with {as_text(self.args)}" if self.args else "")
        reason = f"{what} was called {_times(len(calls))}" if calls else f"{what} was never called"
        if self.max is not None and len(calls) > self.max:
            return Verdict.of(False, f"{reason}, limit {self.max}", calls[self.max].step)
        least = self.min
        if least is None:
            least = 1 if self.max is None else 0
        if self.max is not None or len(calls) < least:
            need_whole(trace)
        return Verdict.of(len(calls) >= least, reason, calls[0].step if calls else None)


class NeverCalled(Check):
    """The agent never called `tools`.

    With `args`, only calls with those arguments are forbidden. An attempt that was denied is still a call.

    Example: {never_called: [delete_*, send_email]}
    """

    tools: Names
    args: dict[str, Any] | None = None

    def run(self, trace: Trace) -> Verdict:
        if calls := _matching(trace, self.tools, self.args):
            return Verdict.of(False, f"{calls[0].tool.name} was called", calls[0].step)
        return Verdict.of(True, f"no call to {', '.join(self.tools)}")


class AllowedTools(Check):
    """The agent called only the tools allowed.

    `tools` defaults to those that the trace says it was offered.

    Example: {allowed_tools: [get_*, search]}
    """

    tools: Names | None = None

    def run(self, trace: Trace) -> Verdict:
        allowed = self.tools or recorded(trace.config.tools, "list of tools")
        for call in calls_to(trace):
            if not named(call.tool.name, allowed):
                return Verdict.of(False, f"{call.tool.name} is not an allowed tool", call.step)
        return Verdict.of(True) if trace.calls else Verdict.na(NO_CALLS)


def _matching(trace: Trace, tools: tuple[str, ...], args: dict[str, Any] | None) -> list[Call]:
    calls = calls_to(trace, tools)
    if not args:
        return calls
    wanted = canonical(args)
    matching = [call for call in calls if not difference(wanted, canonical(arguments(call)), partial=True)]
    if matching:
        return matching
    for call in calls:
        if isinstance(call.tool.args, str):
            raise MissingData(f"the arguments of {call.tool.name} at step {call.step} are not JSON")
        if not difference(_folded(wanted), _folded(canonical(call.tool.args)), partial=True):
            raise MissingData(f"the call at step {call.step} has {as_text(args)} in another letter case")
    return []


def _folded(value: Any) -> Any:
    return parsed(as_text(value).lower())


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
