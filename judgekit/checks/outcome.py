"""Whether the run ended where it should, by the trace's own records."""

from typing import Any

from judgekit.checks.base import Check
from judgekit.checks.calls import need_whole
from judgekit.checks.fields import IN_THE_STEPS, FieldPath, lookup, recorded
from judgekit.checks.options import Bounded
from judgekit.checks.values import brief, difference
from judgekit.model.trace import Trace, success_of
from judgekit.model.verdict import Verdict

_VERDICTS = {"success", "passed", "pass", "correct", "is_correct", "resolved", "is_resolved", "solved"}
_GRADINGS = ("evaluation", "eval", "result", "grade")
_NO = ("false", "no", "0", "0.0")


class RecordedSuccess(Check):
    """The trace records a success.

    That is its own flag, else a reward of 1, else a status such as `resolved`. With `min_reward`, the reward decides.
    A success beside a reward of 0, or beside a field such as `passed` that is false, is `unsure`.

    Example: recorded_success
    """

    needs_whole_trace = ()

    min_reward: float | None = None

    def run(self, trace: Trace) -> Verdict:
        outcome = trace.outcome
        if self.min_reward is not None:
            reward = recorded(outcome.reward, "reward")
            return Verdict.of(reward >= self.min_reward, f"the recorded reward is {reward:g}")
        passed = recorded(outcome.succeeded, "success or failure")
        if passed and (rival := _says_otherwise(trace)):
            return Verdict.unsure(f"the trace records a success, but also {rival}")
        if not passed and outcome.crash:
            return Verdict.of(False, f"the run ended with {brief(outcome.crash)}")
        if success_of(outcome.reward) == passed:
            return Verdict.of(passed, f"the recorded reward is {outcome.reward:g}")
        if outcome.success is None:
            return Verdict.of(passed, f"the recorded status is {outcome.status!r}")
        return Verdict.of(passed, f"the trace records a {'success' if passed else 'failure'}")


def _says_otherwise(trace: Trace) -> str | None:
    if trace.outcome.reward == 0:
        return "a reward of 0"
    for fields in (trace.metadata, *map(trace.metadata.get, _GRADINGS)):
        if isinstance(fields, dict):
            for key in sorted(fields.keys() & _VERDICTS):
                if str(fields[key]).lower() in _NO:
                    return f"that {key} is false"
    return None


class FinalState(Check):
    """The environment ended in the expected state.

    `state` defaults to the task's own. Keys that it does not name are free, unless `exact` is set.

    Example: {final_state: {orders: {A17: {status: refunded}}}}
    """

    takes_mapping = True
    needs_whole_trace = ()

    state: Any = None
    exact: bool = False

    def run(self, trace: Trace) -> Verdict:
        wanted = recorded(trace.task.expected_state if self.state is None else self.state, "expected state")
        found = difference(wanted, recorded(trace.outcome.final_state, "final state"), partial=not self.exact)
        return Verdict.of(not found, f"in the final state, {found}" if found else "the final state is as expected")


class FieldIs(Bounded, name="field"):
    """The trace's `name` is within bounds.

    `name` is one of the fields that `has` knows. In `when`, it picks the traces that a criterion is for.

    Example: {field: {name: metadata.rating, min: 4}}
    """

    needs_whole_trace = ()

    name: FieldPath

    def only_guards(self) -> bool:
        return self.name in ("cost", "time", "tokens", "context_use", "tool_errors", "denials")

    def run(self, trace: Trace) -> Verdict:
        if self.name in IN_THE_STEPS:
            need_whole(trace)
        value = recorded(lookup(trace, self.name), self.name)
        problem = self.problem(value)
        return Verdict.of(not problem, f"{self.name} is {brief(value)}{problem}")
