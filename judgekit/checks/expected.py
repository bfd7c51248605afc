"""The agent's calls against those that the task expects."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from judgekit.checks.base import Check
from judgekit.checks.calls import arguments_missing, calls_to, is_tool, need_whole
from judgekit.checks.fields import failed, recorded
from judgekit.checks.matching import best_matching
from judgekit.checks.values import brief, difference
from judgekit.model.trace import Call, ExpectedCall, Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names, Section

ArgumentMatch = Literal["exact", "partial", "ignore"]


class WantedCall(Section):
    """A tool's name, and the arguments wanted if any are. The name alone will do."""

    name: str
    args: dict[str, Any] | None = None


def _name_alone(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class ExpectedCalls(Check):
    """The agent's calls match the expected ones, one to one.

    `calls` defaults to the task's own. `mode` is `superset` (every expected call was made), `subset` (no other call
    was), `any_order` (both), `in_order` (every expected call was made, in that order, perhaps with others between) or
    `exact` (those calls in that order and no others). `args` is `partial` (more arguments are fine), `exact` or
    `ignore`, or a mapping from tool to one of these. `tools` limits both sides to the tools named. A call that failed
    changed nothing and is left out, unless `count_failed` is set.

    Example: {expected_calls: {calls: [get_order, {name: issue_refund, args: {amount: 40}}], mode: in_order}}
    """

    needs_whole_trace = ()

    calls: tuple[Annotated[WantedCall, BeforeValidator(_name_alone, WantedCall | str)], ...] | None = None
    mode: Literal["superset", "subset", "any_order", "in_order", "exact"] = "superset"
    args: dict[str, ArgumentMatch] = Field({"*": "partial"})
    tools: Names | None = None
    count_failed: bool = False

    @field_validator("args", mode="before", json_schema_input_type=ArgumentMatch | dict[str, ArgumentMatch])
    @classmethod
    def _for_every_tool(cls, value: Any) -> Any:
        return {"*": value} if isinstance(value, str) else value

    def run(self, trace: Trace) -> Verdict:
        given = recorded(trace.task.expected_tool_calls if self.calls is None else self.calls, "expected calls")
        wanted = [ExpectedCall(c.name, c.args) for c in given if not self.tools or is_tool(c.name, self.tools)]
        made = [call for call in calls_to(trace, self.tools) if self.count_failed or not failed(call)]
        verdict = self._compare(wanted, made, unrecorded_fits=False)
        unrecorded = next((call for call in made if call.tool.args is None), None)
        if verdict.status == "fail" and unrecorded and self._compare(wanted, made, True).status == "pass":
            raise arguments_missing(unrecorded)
        if verdict.status != "pass" or self.mode not in ("superset", "in_order"):
            need_whole(trace)
        return verdict

    def _compare(self, wanted: list[ExpectedCall], made: list[Call], unrecorded_fits: bool) -> Verdict:
        candidates = self._candidates(wanted, made, unrecorded_fits)
        pairs = best_matching(candidates)
        used = set(pairs.values())
        extra = [call for index, call in enumerate(made) if index not in used]
        missing = [call for index, call in enumerate(wanted) if index not in pairs]
        if missing and self.mode != "subset":
            return self._missing(missing[0], extra)
        if extra and self.mode not in ("superset", "in_order"):
            return Verdict.of(
                False, f"{_shown(extra[0].tool.name, extra[0].tool.args)} was not expected", extra[0].step
            )
        if self.mode in ("in_order", "exact"):
            position = -1
            for call, options in zip(wanted, candidates, strict=True):
                if options[-1] <= position:
                    reason = f"{call.name} was expected after {made[position].tool.name}, not before it"
                    return Verdict.of(False, reason, made[options[-1]].step)
                position = options[bisect_right(options, position)]
        return Verdict.of(True, f"{len(pairs)} of {len(wanted)} expected calls were made, and {len(extra)} others")

    def _candidates(self, wanted: list[ExpectedCall], made: list[Call], unrecorded_fits: bool) -> list[list[int]]:
        """For each expected call, the positions of the calls that it accepts."""
        # Indexed by tool and by each plain argument, so that thousands of calls are not compared pair by pair.
        index: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
        for position, call in enumerate(made):
            for key in _index_keys(call.tool.name, call.tool.args):
                index[key].append(position)
            if call.tool.args is None and unrecorded_fits:
                index[call.tool.name, None].append(position)
        accepted: dict[str, list[int]] = {}
        for want in wanted:
            if (spelt := as_text(want)) in accepted:
                continue
            if want.args is None or self._match(want.name) == "ignore":
                accepted[spelt] = index[want.name,]
            else:
                likely = min((index[key] for key in _index_keys(want.name, want.args)), key=len)
                fitting = {position for position in likely if not self._difference(want, made[position])}
                accepted[spelt] = sorted(fitting.union(index[want.name, None]))
        return [accepted[as_text(want)] for want in wanted]

    def _match(self, tool: str) -> ArgumentMatch:
        return self.args.get(tool) or self.args.get("*", "partial")

    def _difference(self, want: ExpectedCall, call: Call) -> str | None:
        return difference(want.args, call.tool.args, partial=self._match(want.name) == "partial")

    def _missing(self, want: ExpectedCall, unmatched: Sequence[Call]) -> Verdict:
        for call in unmatched:
            if call.tool.name == want.name and call.tool.args is not None:
                return Verdict.of(False, f"in the call to {want.name}, {self._difference(want, call)}", call.step)
        return Verdict.of(False, f"{_shown(want.name, want.args)} was expected, but was not called or failed")


def _index_keys(name: str, args: Any) -> list[tuple[Any, ...]]:
    items = args.items() if isinstance(args, dict) else ()
    return [(name,), *((name, key, value) for key, value in items if isinstance(value, str | int | float))]


def _shown(name: str, args: Any) -> str:
    return f"{name}({brief(args)})" if args else name
