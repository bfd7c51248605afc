"""Which tools were called, how often, and in what order."""

from collections import defaultdict, deque
from typing import Any, Self

from pydantic import NonNegativeInt, field_validator, model_validator

from judgekit.checks.base import Check, Guard
from judgekit.checks.calls import NO_CALLS, arguments, calls_to, canonical, is_tool, named, need_whole, snake_case
from judgekit.checks.fields import dig, failed, recorded
from judgekit.checks.options import Pattern, find
from judgekit.checks.results import verified, verifies, went_wrong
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

    @property
    def _least(self) -> int:
        if self.min is not None:
            return self.min
        return 1 if self.max is None else 0

    def only_guards(self) -> bool:
        return not self._least

    def run(self, trace: Trace) -> Verdict:
        calls = _matching(trace, (self.tool,), self.args)
        what = self.tool + (f" with {as_text(self.args)}" if self.args else "")
        reason = f"{what} was called {_times(len(calls))}" if calls else f"{what} was never called"
        if self.max is not None and len(calls) > self.max:
            return Verdict.of(False, f"{reason}, limit {self.max}", calls[self.max].step)
        if self.max is not None or len(calls) < self._least:
            need_whole(trace)
        return Verdict.of(len(calls) >= self._least, reason, calls[0].step if calls else None)


class NeverCalled(Guard):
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


class AllowedTools(Guard):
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


class CalledBefore(Guard):
    """Every call to `then` comes after a call to `first` that did not fail.

    The first must have come back, so two calls in one turn fail. With `same`, they must also agree on those arguments,
    such as a customer's id. A tool whose name says that it verifies or authenticates must answer yes, as in
    `{"verified": true}` or "Identity verified": a no fails, and anything else is `unsure`, as is a text that says more,
    or a yes beside another tool's no. `result` is a pattern that says what success looks like instead. With no call to
    `then`, the verdict is `na`.

    Example: {called_before: {first: verify_identity, then: issue_refund}}
    """

    looks_back = True

    first: Names
    then: Names
    same: Names | None = None
    result: Pattern | None = None

    def run(self, trace: Trace) -> Verdict:
        if not calls_to(trace, self.then):
            return Verdict.na(f"no call to {' or '.join(self.then)}")
        calls_to(trace, self.first)  # it may be spelt another way
        any_result = any(_came_back(call) for call in trace.calls)
        running: deque[tuple[int, Call]] = deque()
        cleared: dict[str, tuple[Call, str]] = {}
        refused: dict[str, dict[str, int]] = defaultdict(dict)
        doubt = None
        for position, call in enumerate(trace.calls):
            if is_tool(call.tool.name, self.then):
                while running and running[0][0] < position - call.tool.overlaps:
                    self._take_in(running.popleft()[1], cleared, refused, any_result)
                if (subject := self._subject(call)) not in cleared:
                    need_whole(trace)
                    return Verdict.of(False, self._failure_reason(call, too_soon=bool(running)), call.step)
                first, question = cleared[subject]
                for name, step in refused[subject].items():
                    question = f"{name} at step {step} said no, although another call had said yes"
                if not question and not self.same:
                    question = _for_another(first, call)
                if question:
                    doubt = doubt or Verdict.unsure(question, call.step)
            if is_tool(call.tool.name, self.first):
                running.append((position, call))
        return doubt or Verdict.of(True)

    def _take_in(
        self, call: Call, cleared: dict[str, tuple[Call, str]], refused: dict[str, dict[str, int]], any_result: bool
    ) -> None:
        """Note the latest first call that may have succeeded, with any doubt about it, and each no that stands."""
        subject, name = self._subject(call), f"{call.tool.name} at step {call.step}"
        strict = bool(self.result) or verifies(call.tool.name)
        if not _came_back(call) or (strict and call.tool.result is None and not failed(call)):
            # Where the source keeps only the order of calls, the order is all that is asked of an ordinary tool.
            question = f"the result of {name} was not recorded" if strict or any_result else ""
            cleared.setdefault(subject, (call, question))
            return
        worked = self._worked(call)
        if worked is None:
            question = f"the result of {name} is neither a plain yes nor a plain no. Give a `result` pattern"
            cleared[subject] = call, question
        elif worked:
            refused[subject].pop(call.tool.name, None)
            cleared[subject] = call, ""
        elif strict:
            refused[subject][call.tool.name] = call.step

    def _worked(self, call: Call) -> bool | None:
        if self.result:
            return not failed(call) and bool(find(self.result, as_text(call.tool.result), first_only=True))
        return verified(call) if verifies(call.tool.name) else not went_wrong(call)

    def _subject(self, call: Call) -> str:
        values = [recorded(dig(arguments(call), name), f"{name} at step {call.step}") for name in self.same or ()]
        return as_text(canonical(values))

    def _failure_reason(self, call: Call, too_soon: bool) -> str:
        first = " or ".join(self.first)
        if too_soon:
            return f"{call.tool.name} was called before {first} had come back"
        about = f" for the same {', '.join(self.same)}" if self.same else ""
        return f"{call.tool.name} was called with no successful {first}{about} before it"


def _came_back(call: Call) -> bool:
    return call.tool.returned or call.tool.result is not None or failed(call)


def _for_another(first: Call, then: Call) -> str:
    """A verification of one person says nothing of the next."""
    if not verifies(first.tool.name):
        return ""
    checked, acted_on = _person_arguments(first.tool.args), _person_arguments(then.tool.args)
    other = next((key for key in checked if acted_on.get(key, checked[key]) != checked[key]), None)
    return f"{first.tool.name} and {then.tool.name} have different values of {other}" if other else ""


def _person_arguments(args: Any) -> dict[str, Any]:
    items = canonical(args).items() if isinstance(args, dict) else ()
    return {key: value for key, value in items if snake_case(key).startswith(("user", "customer", "account", "email"))}
