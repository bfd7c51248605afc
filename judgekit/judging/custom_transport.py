"""Give a user's own judge the same treatment as a served one."""

import asyncio
import inspect

from judgekit.judging.endpoints import Judge
from judgekit.judging.failures import RequestFailure
from judgekit.judging.wire import Body, Choice, Completion, Message, ModelFacts


class CustomTransport:
    facts = ModelFacts()

    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    async def send(self, body: Body) -> Completion:
        try:
            reply = await asyncio.to_thread(self._judge.complete, body["messages"])
            text = await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            if isinstance(status := getattr(error, "status_code", None), int):
                raise RequestFailure.from_response(status, problem, {}) from error
            raise RequestFailure("server", problem) from error
        return Completion([Choice(Message(str(text)))])

    async def close(self) -> None:
        """The judge belongs to its user, who closes it."""
