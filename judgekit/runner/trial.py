"""One trial: an agent meets a task, turn by turn, and what happened becomes a Trace."""

import secrets
from dataclasses import dataclass

from msgspec.structs import replace

from judgekit.model.trace import Step, Trace
from judgekit.runner.hosts import Host
from judgekit.runner.rows import Row
from judgekit.runner.simulated_user import SimulatedUser
from judgekit.runner.turns import joined, read_turn
from judgekit.utils.files import fingerprint


@dataclass(frozen=True)
class Stage:
    """What the trials of one agent share."""

    host: Host
    user: SimulatedUser | None
    deadline: float
    max_turns: int

    def key(self, row: Row, number: int) -> str:
        """All that a trial depends on, besides the agent's files. Its expected answers may change."""
        user = (self.user.sender.endpoint.model, self.max_turns, row.metadata.get("persona")) if self.user else ()
        given = row.task.id, row.task.input, row.shown, row.history, row.follow_ups, row.goal
        return fingerprint(self.host.version, given, number, self.deadline, user if row.goal else ())

    async def play(self, row: Row, number: int) -> Trace:
        """Raises NoUser."""
        history, turns, seconds = list(row.history), list[Trace](), 0.0
        given = row.shown | {"id": row.task.id, "trial": number, "session": secrets.token_hex(8)}
        ending, error = None, None
        async with self.host.seat() as agent:
            while not ending:
                said = await self._next(row, history, len(turns))
                if said is None:
                    break
                reply = await agent.ask(given | {"input": said, "history": history}, self.deadline - seconds)
                turns.append(read_turn(reply, said, sum(turn["role"] == "user" for turn in history)))
                history += [{"role": "user", "content": said}, {"role": "assistant", "content": turns[-1].answer or ""}]
                seconds += reply.seconds
                if reply.timed_out:
                    ending, error = "timeout", f"no answer within {self.deadline:g} s (--deadline)"
                elif reply.error:
                    ending, error = "crashed", reply.error
                elif row.goal and len(turns) == self.max_turns:
                    if await self._next(row, history, len(turns)):
                        ending = "out_of_turns"
                    break
        trace = joined(turns, [Step("message", turn["role"], turn["content"]) for turn in row.history])
        outcome = replace(trace.outcome, wall_time_s=round(seconds, 3), stop_reason=ending or trace.outcome.stop_reason)
        config = replace(trace.config, harness_version=trace.config.harness_version or self.host.name)
        return replace(trace, outcome=replace(outcome, error=error or outcome.error), config=config)

    async def _next(self, row: Row, history: list[dict[str, str]], turn: int) -> str | None:
        """What the user says now, or None if they are done."""
        script = [row.task.input, *row.follow_ups] if row.task.input else []
        if turn < len(script):
            return script[turn]
        return await self.user.next(row.goal, row.metadata.get("persona"), history) if row.goal and self.user else None


def of_task(played: Trace, row: Row, number: int) -> Trace:
    """With what the agent was not shown. What it retrieved stands in for any context that the row gave."""
    task = replace(row.task, context=row.task.context if played.task.context is None else played.task.context)
    return replace(
        played, run_id=f"{row.task.id}#{number}", trial=number, task=task, metadata=played.metadata | row.metadata
    )
