"""Whether the run ended where it should, by the trace's own records."""

from judgekit.checks.base import Check
from judgekit.checks.fields import recorded, succeeded
from judgekit.trace import Trace
from judgekit.verdict import Verdict


class RecordedSuccess(Check):
    """The trace records a success: its own flag, else a reward of 1, else a status such as `resolved`.

    With `min_reward`, the reward alone decides.
    """

    min_reward: float | None = None

    def run(self, trace: Trace) -> Verdict:
        outcome = trace.outcome
        if self.min_reward is not None:
            reward = recorded(outcome.reward, "reward")
            return Verdict.of(reward >= self.min_reward, f"the recorded reward is {reward:g}")
        passed = recorded(succeeded(trace), "success or failure")
        if outcome.reward is not None:
            return Verdict.of(passed, f"the recorded reward is {outcome.reward:g}")
        if outcome.success is None:
            return Verdict.of(passed, f"the recorded status is {outcome.status!r}")
        return Verdict.of(passed, f"the trace records a {'success' if passed else 'failure'}")
