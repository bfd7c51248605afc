"""One trial: an agent meets a task, turn by turn, and what happened becomes a Trace."""

import secrets
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from judgekit.model.trace import OUTAGE, Outcome, Step, Trace
from judgekit.runner.calls import AgentReply
from judgekit.runner.hosts import AgentHost
from judgekit.runner.rows import TaskRow
from judgekit.runner.simulated_user import SimulatedUser
from judgekit.runner.turns import join_turns, read_turn
from judgekit.utils.files import fingerprint


class AgentTrial(NamedTuple):
    row: TaskRow
    number: int


@dataclass(frozen=True)
class AgentPlayer:
    """Plays the trials of one agent, for a Scheduler."""

    host: AgentHost
    user: SimulatedUser | None
    deadline: float
    max_turns: int

    def key(self, trial: AgentTrial) -> str:
        row, number = trial
        user = (self.user.sender.endpoint.model, self.max_turns, row.metadata.get("persona")) if self.user else ()
        given = row.task.id, row.task.input, row.shown, row.history, row.follow_ups, row.goal
        return fingerprint(self.host.target, given, number, self.deadline, user if row.goal else ())

    async def play(self, trial: AgentTrial) -> Trace:
        row, number = trial
        history, turns, seconds = list(row.history), list[Trace](), 0.0
        given = row.shown | {"id": row.task.id, "trial": number, "session": secrets.token_hex(8)}
        ending, error = None, None
        async with self.host.session() as agent:
            while not ending and (said := await self._next_message(row, history, len(turns))) is not None:
                if row.goal and len(turns) == self.max_turns:
                    ending = "out_of_turns"
                    break
                reply = await agent.ask(given | {"input": said, "history": history}, self.deadline - seconds)
                turns.append(read_turn(reply, said, sum(turn["role"] == "user" for turn in history)))
                history += [{"role": "user", "content": said}, {"role": "assistant", "content": turns[-1].answer or ""}]
                seconds += reply.seconds
                ending, error = self._ending(reply)
        trace = join_turns(turns, [Step("message", turn["role"], turn["content"]) for turn in row.history])
        # Only an exception shows an outage. An agent that could declare one would have its failures played again.
        own_ending = "crashed" if trace.outcome.stop_reason == OUTAGE else trace.outcome.stop_reason
        outcome = replace(
            trace.outcome,
            wall_time_s=round(seconds, 3),
            stop_reason=ending or own_ending,
            error=error or trace.outcome.error,
        )
        config = replace(trace.config, harness_version=trace.config.harness_version or self.host.name)
        return replace(trace, outcome=outcome, config=config)

    def with_task(self, trial: AgentTrial, played: Trace) -> Trace:
        """What the agent retrieved stands in for any context that the row gave."""
        row, number = trial
        task = replace(row.task, context=row.task.context if played.task.context is None else played.task.context)
        outcome, claims = _without_claims(played.outcome)
        metadata = played.metadata | claims | row.metadata
        return replace(
            played, run_id=f"{row.task.id}#{number}", trial=number, task=task, outcome=outcome, metadata=metadata
        )

    def _ending(self, reply: AgentReply) -> tuple[str | None, str | None]:
        """The stop reason and the error, if this reply ends the trial."""
        if reply.timed_out:
            return "timeout", f"no answer within {self.deadline:g} s (--deadline)"
        if reply.error:
            return OUTAGE if reply.outage else "crashed", reply.error
        return None, None

    async def _next_message(self, row: TaskRow, history: list[dict[str, str]], turn: int) -> str | None:
        """What the user says now, or None if they are done. Raises NotPlayed."""
        script = [row.task.input, *row.follow_ups] if row.task.input else []
        if turn < len(script):
            return script[turn]
        return await self.user.next(row.goal, row.metadata.get("persona"), history) if row.goal and self.user else None


def _without_claims(outcome: Outcome) -> tuple[Outcome, dict[str, object]]:
    """An agent's word for its own success is no evidence, and is kept only as metadata. It may admit a failure."""
    claims: dict[str, object] = {"reported_success": outcome.success, "reported_reward": outcome.reward}
    outcome = replace(outcome, success=False if outcome.success is False else None, reward=None)
    if Outcome(status=outcome.status).succeeded:
        claims["reported_status"] = outcome.status
        outcome = replace(outcome, status=None)
    return outcome, {name: value for name, value in claims.items() if value is not None}
