"""Loops, waste and budgets."""

from itertools import groupby

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from judgekit.checks.base import Guard
from judgekit.checks.calls import NO_CALLS, arguments_missing, calls_to, identity
from judgekit.checks.fields import failed, recorded
from judgekit.model.trace import Trace, call_key
from judgekit.model.verdict import Verdict
from judgekit.utils.yamlfile import Names


class NoLoops(Guard):
    """The agent never makes the same call `times` times in a row.

    A failure is reported as `loop_detected`: same tool, same arguments, same result. The agent's messages do not
    break a loop. It is none to poll until the result changes, to repeat what worked when the user speaks again, or to
    scroll, press a key or wait up to nine times.

    Example: no_loops
    """

    times: int = Field(3, ge=2)

    def run(self, trace: Trace) -> Verdict:
        calls = calls_to(trace)
        if len(calls) < self.times:
            return Verdict.of(True) if calls else Verdict.na(NO_CALLS)
        loop = trace.longest_loop
        if len(loop) >= self.times:
            reason = f"loop_detected: {loop[0].tool.name} was called {len(loop)} times in a row with the same arguments"
            return Verdict.of(False, reason, loop[self.times - 1].step)
        if any(call.tool.args is None for call in calls):
            for _, group in groupby(calls, lambda call: call.tool.name):
                if len(same_tool := list(group)) >= self.times:
                    for call in same_tool:
                        identity(call)  # without their arguments, these calls may be a loop
        return Verdict.of(True)


class NotWasteful(Guard):
    """A successful run wasted at most `share` of its calls.

    A failure is reported as `success_but_wasteful`: a call is wasted if it failed, or repeated an earlier call and
    got the same result. Up to `grace` wasted calls always pass. With `steps`, more steps than that are wasteful too.
    A run that did not succeed gives `na`.

    Example: {not_wasteful: {steps: 30}}
    """

    share: float = Field(0.25, ge=0, le=1)
    grace: NonNegativeInt = 2
    steps: PositiveInt | None = None

    def run(self, trace: Trace) -> Verdict:
        if not recorded(trace.outcome.succeeded, "success or failure"):
            return Verdict.na("the run did not succeed")
        calls = calls_to(trace)
        if self.steps and trace.agent_steps > self.steps:
            return Verdict.of(False, f"success_but_wasteful: {trace.agent_steps} steps, limit {self.steps}")
        if len(calls) <= self.grace:
            return Verdict.of(True) if calls or self.steps else Verdict.na(NO_CALLS)
        results: dict[object, object] = {}
        wasted, unknown = [], []
        for call in calls:
            key = call_key(call.tool)
            if failed(call) or (key and key in results and results[key] == call.tool.result):
                wasted.append(call)
            elif key is None:
                unknown.append(call)
            results[key] = call.tool.result
        allowed = max(self.grace, self.share * len(calls))
        if len(wasted) > allowed:
            reason = f"success_but_wasteful: {len(wasted)} of {len(calls)} calls failed or repeated an earlier one"
            return Verdict.of(False, reason, wasted[0].step)
        if len(wasted) + len(unknown) > allowed:
            raise arguments_missing(unknown[0])
        return Verdict.of(True)


class MaxContext(Guard):
    """No prompt filled more than `share` of the model's context window.

    A failure is reported as `context_near_overflow`: the window is `window` tokens, or else the trace's own.

    Example: {max_context: {window: 128000}}
    """

    needs_whole_trace = ()

    share: float = Field(0.8, gt=0, le=1)
    window: PositiveInt | None = None

    def run(self, trace: Trace) -> Verdict:
        window = recorded(self.window or trace.config.context_window or None, "context window")
        largest = max(recorded(trace.prompt_sizes or None, "prompt sizes"))
        reason = f"the largest prompt was {largest:,} tokens, {largest / window:.0%} of the window"
        if largest / window <= self.share:
            return Verdict.of(True, reason)
        step = next(step.step for step in trace.steps if step.llm_input_tokens == largest)
        return Verdict.of(False, f"context_near_overflow: {reason}", step)


class MaxSteps(Guard):
    """The agent took at most `steps` steps, counting its messages and its tool calls.

    Example: {max_steps: 20}
    """

    steps: NonNegativeInt

    def run(self, trace: Trace) -> Verdict:
        own = [step.step for step in trace.steps if step.role == "assistant" and step.type == "message"]
        reason = f"{trace.agent_steps} steps, limit {self.steps}"
        if trace.agent_steps > self.steps:
            numbers = sorted([*(number or 0 for number in own), *(call.step for call in trace.calls)])
            return Verdict.of(False, reason, numbers[self.steps])
        calls_to(trace)  # calls that were not recorded would be steps too
        return Verdict.of(True, reason)


class MaxTokens(Guard):
    """The run used at most `tokens` tokens, input and output together.

    Example: {max_tokens: 50000}
    """

    needs_whole_trace = ()

    tokens: NonNegativeInt

    def run(self, trace: Trace) -> Verdict:
        used = recorded(trace.tokens, "token counts")
        return Verdict.of(used <= self.tokens, f"{used:,} tokens, limit {self.tokens:,}")


class MaxTime(Guard):
    """The run took at most `seconds` seconds.

    Example: {max_time: 60}
    """

    needs_whole_trace = ()

    seconds: NonNegativeFloat

    def run(self, trace: Trace) -> Verdict:
        taken = recorded(trace.outcome.wall_time_s, "duration")
        return Verdict.of(taken <= self.seconds, f"took {taken:g} s, limit {self.seconds:g} s")


class MaxCost(Guard):
    """The run cost at most `usd` dollars.

    Example: {max_cost: {usd: 1}}
    """

    needs_whole_trace = ()

    usd: NonNegativeFloat

    def run(self, trace: Trace) -> Verdict:
        cost = recorded(trace.outcome.cost_usd, "cost")
        return Verdict.of(cost <= self.usd, f"cost ${cost:g}, limit ${self.usd:g}")


class StopReason(Guard):
    """The run ended for one of these reasons: `reasons`.

    Example: {stop_reason: completed}
    """

    needs_whole_trace = ()

    reasons: Names

    def allows_ending(self, trace: Trace) -> bool:
        return self.verdict(trace).status == "pass"

    def run(self, trace: Trace) -> Verdict:
        reason = recorded(trace.outcome.stop_reason, "stop reason")
        passed = reason.lower() in [wanted.lower() for wanted in self.reasons]
        last = trace.steps[-1].step if trace.steps and not passed else None
        return Verdict.of(passed, f"the run stopped with {reason!r}", last)
