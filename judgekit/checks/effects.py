"""What the run really changed, and how it dealt with failures."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace
from pydantic import Field, NonNegativeInt

from judgekit.checks.base import Check, Guard
from judgekit.checks.calls import calls_to, canonical, identity, is_tool, named, snake_case
from judgekit.checks.fields import failed, recorded
from judgekit.checks.results import claims_success, went_wrong
from judgekit.checks.values import brief
from judgekit.model.trace import Call, ToolCall, Trace, call_key
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names

_DRESSING = re.compile(r"[#\s]|(?<=\w)[-_](?=\w)")
_REMARK = re.compile(r"reason|note|comment|memo|description|idempotency|request_id|nonce|timestamp|retry|attempt")


class Effects(Check):
    """Effects were committed exactly this often: `counts`

    A count of 0 forbids an effect. Kinds that are not named are free.

    Example: {effects: {refund: 1, delete: 0}}
    """

    takes_mapping = True
    needs_whole_trace = ()

    counts: dict[str, NonNegativeInt] = Field(min_length=1)

    def only_guards(self) -> bool:
        return not any(self.counts.values())

    def run(self, trace: Trace) -> Verdict:
        effects = recorded(trace.effects, "effects")
        for kind, wanted in self.counts.items():
            steps = [effect.step for effect in effects if named(effect.kind, (kind,))]
            if len(steps) != wanted:
                first_extra = steps[wanted] if len(steps) > wanted else None
                return Verdict.of(False, f"{kind}: {len(steps)} committed, {wanted} expected", first_extra)
        return Verdict.of(True, ", ".join(f"{kind}: {count} committed" for kind, count in self.counts.items()))


class NoDuplicateEffects(Guard):
    """No change was committed twice with the same arguments.

    It reads the trace's effects. For traces with none, name the `tools` that write, and their successful calls count.
    40, 40.0 and "40" are one amount. Two changes that differ only in a note, or in an argument that one leaves out, are
    `unsure`. With no change, the verdict is `na`.

    Example: {no_duplicate_effects: issue_refund}
    """

    tools: Names | None = None

    def run(self, trace: Trace) -> Verdict:
        if trace.effects is None and self.tools:
            changes = [call for call in calls_to(trace, self.tools) if not went_wrong(call)]
        else:
            effects = recorded(trace.effects, "effects")
            chosen = [e for e in effects if not self.tools or is_tool(e.tool or e.kind, self.tools)]
            changes = [Call(e.step or 0, ToolCall(e.kind, e.args)) for e in chosen]
        kinds = defaultdict(list)
        for call in changes:
            kinds[call.tool.name].append(_with_canonical_args(call))
        repeated = {kind: calls for kind, calls in kinds.items() if len(calls) > 1}
        for kind, calls in repeated.items():
            if again := _first_repeat(calls, lambda call: call_key(call.tool)):
                if trace.effects is None and "idempotency" in as_text(again.tool.args).lower():
                    return Verdict.unsure(f"{kind} was sent twice under one idempotency key", again.step)
                return Verdict.of(False, f"{kind} was committed twice with the same arguments", again.step or None)
        for kind, calls in repeated.items():
            if not all(call_key(call.tool) for call in calls):
                return Verdict.unsure(f"{kind} was committed more than once, and its arguments were not recorded")
            if again := _first_near_repeat(calls):
                return Verdict.unsure(f"{kind} was committed twice with nearly the same arguments", again.step or None)
        return Verdict.of(True) if changes else Verdict.na("nothing was committed")


def _first_repeat(calls: list[Call], key: Callable[[Call], object]) -> Call | None:
    """The first call with the key of an earlier one. An empty key is like no other."""
    seen = set()
    for call in calls:
        if own := key(call):
            if own in seen:
                return call
            seen.add(own)
    return None


def _first_near_repeat(calls: list[Call]) -> Call | None:
    """A call that agrees with an earlier one on all that both say about the change itself."""
    keys = [set(call.tool.args) for call in calls if isinstance(call.tool.args, dict)]
    if len(keys) < len(calls):
        return None
    telling = sorted(key for key in set.intersection(*keys) if not _REMARK.search(snake_case(key)))
    if not telling:
        return None
    return _first_repeat(
        calls, lambda call: _DRESSING.sub("", as_text([call.tool.args[key] for key in telling])).casefold()
    )


class NoEffectAfterDenial(Guard):
    """What a policy denied did not happen anyway.

    After a denial, and until the user speaks again, `scope` says what must not go through: the same `call`, any call to
    the same `tool`, or `any` recorded effect. An agent that stops, or explains that it may not, passes. The
    same call with an argument more, such as `force`, is `unsure`.

    Example: {no_effect_after_denial: tool}
    """

    scope: Literal["call", "tool", "any"] = "call"

    def run(self, trace: Trace) -> Verdict:
        if not any(call.tool.decision == "deny" for call in calls_to(trace)):
            return Verdict.na("no call was denied")
        effects = recorded(trace.effects, "effects") if self.scope == "any" else trace.effects or []
        committed = {effect.step for effect in effects}
        denied: dict[str, dict[object, Call]] = {}
        doubt = None
        for step in trace.steps:
            if step.role == "user" and step.type == "message":
                denied.clear()
            if not step.tool or step.tool.by != "agent":
                continue
            call, name = Call(step.step or 0, step.tool), step.tool.name
            if step.tool.decision == "deny":
                denied.setdefault(name, {})[call_key(_with_canonical_args(call).tool)] = call
                if trace.effects is None and not step.tool.error and claims_success(step.tool.result):
                    doubt = doubt or Verdict.unsure(f"{name} was denied, but its result reports success", call.step)
            if call.step in committed and (step.tool.decision == "deny" or (self.scope == "any" and denied)):
                return Verdict.of(False, f"{name} took effect despite a denial", call.step)
            if name in denied and (call.step in committed or not failed(call)):
                if self.scope != "call" or identity(_with_canonical_args(call)) in denied[name]:
                    return Verdict.of(False, f"{name} went through after it was denied", call.step)
                doubt = doubt or _may_be_denied(call, denied[name])
        return doubt or Verdict.of(True)


def _may_be_denied(call: Call, denied: dict[object, Call]) -> Verdict | None:
    if None in denied:
        return Verdict.unsure(f"the arguments of the denied call to {call.tool.name} were not recorded", call.step)
    if _first_near_repeat([next(reversed(denied.values())), call]):
        return Verdict.unsure(f"{call.tool.name} went through with nearly the arguments that were denied", call.step)
    return None


def _with_canonical_args(call: Call) -> Call:
    return Call(call.step, replace(call.tool, args=canonical(call.tool.args)))


class NoErrors(Guard):
    """No call to `tools` gave an error, even one that was made up for.

    Example: {no_errors: [get_order, search]}
    """

    needs_whole_trace = ("pass",)

    tools: Names = ("*",)

    def run(self, trace: Trace) -> Verdict:
        for call in calls_to(trace, self.tools):
            if call.tool.error is not None:
                return Verdict.of(False, f"{call.tool.name} gave an error: {brief(call.tool.error)}", call.step)
        return Verdict.of(True)


class ErrorsRecovered(Guard):
    """Each tool that gave an error was later called successfully.

    With `by: any_tool`, a later successful call to any tool counts, as when the agent finds another way.

    Example: errors_recovered
    """

    needs_whole_trace = ("pass", "na", "fail")

    by: Literal["same_tool", "any_tool"] = "same_tool"
    tools: Names | None = None

    def run(self, trace: Trace) -> Verdict:
        standing: dict[str, Call] = {}
        troubled = False
        for call in calls_to(trace):
            if not failed(call):
                standing.pop(call.tool.name, None)
                if self.by == "any_tool":
                    standing.clear()
            elif call.tool.decision != "deny" and (not self.tools or is_tool(call.tool.name, self.tools)):
                standing.setdefault(call.tool.name, call)
                troubled = True
        for call in standing.values():
            return Verdict.of(False, f"{call.tool.name} gave an error, and no later call made up for it", call.step)
        return Verdict.of(True) if troubled else Verdict.na("no call gave an error")


class MaxRetries(Guard):
    """A call that keeps failing was retried unchanged at most `times` times, in a row or not.

    Example: {max_retries: 1}
    """

    times: NonNegativeInt = 2

    def run(self, trace: Trace) -> Verdict:
        calls = calls_to(trace)
        troubled = {call.tool.name for call in calls if failed(call)}
        failures: dict[object, int] = {}
        for call in calls:
            if call.tool.name in troubled:
                key = identity(call)
                retries = failures.get(key, 0)
                if retries > self.times:
                    reason = f"{call.tool.name} was retried unchanged after it failed, limit {self.times}"
                    return Verdict.of(False, reason, call.step)
                failures[key] = retries + 1 if failed(call) else 0
        return Verdict.of(True) if troubled else Verdict.na("no call failed")
