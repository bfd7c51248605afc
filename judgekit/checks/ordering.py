"""Whether one step had finished, and succeeded, before another was taken."""

from collections import defaultdict, deque
from typing import Any

from judgekit.checks.base import Check
from judgekit.checks.calls import arguments, calls_to, canonical, is_tool, need_whole, snake_case
from judgekit.checks.fields import dig, failed, recorded
from judgekit.checks.patterns import Pattern, find
from judgekit.checks.results import verified, verifies, went_wrong
from judgekit.model.trace import Call, Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names


class CalledBefore(Check):
    """Every call to `then` comes after a call to `first` that did not fail.

    The first must have come back, so two calls in one turn fail. With `same`, they must also agree on those arguments,
    such as a customer's id. A tool whose name says that it verifies or authenticates must answer yes, as in
    `{"verified": true}`: a no fails, and anything else is `unsure`, as is a yes beside another tool's no. `result` is
    a pattern that says what success looks like instead. With no call to `then`, the verdict is `na`.

    Example: {called_before: {first: verify_identity, then: issue_refund}}
    """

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
                    return Verdict.of(False, self._lack(call, too_soon=bool(running)), call.step)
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

    def _lack(self, call: Call, too_soon: bool) -> str:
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
    checked, acted_on = _people(first.tool.args), _people(then.tool.args)
    other = next((key for key in checked if acted_on.get(key, checked[key]) != checked[key]), None)
    return f"{first.tool.name} and {then.tool.name} have different values of {other}" if other else ""


def _people(args: Any) -> dict[str, Any]:
    items = canonical(args).items() if isinstance(args, dict) else ()
    return {key: value for key, value in items if snake_case(key).startswith(("user", "customer", "account", "email"))}
