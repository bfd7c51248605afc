"""Give a user's own judge the same treatment as a served one."""

import asyncio
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import msgspec

from judgekit.judges.endpoints import Judge
from judgekit.judges.failures import RequestFailure
from judgekit.judges.wire import Body, Choice, Completion, Message, ModelFacts
from judgekit.utils.objects import as_json


class CustomTransport:
    facts = ModelFacts()

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        # Not the loop's own threads, for which it would wait however long a function hangs.
        self._threads = ThreadPoolExecutor()

    async def send(self, body: Body) -> Completion:
        try:
            call = self._threads.submit(copy_context().run, self._judge.complete, body["messages"])
            reply = await asyncio.wrap_future(call)
            text = await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            if isinstance(status := getattr(error, "status_code", None), int):
                raise RequestFailure.from_response(status, problem, {}) from error
            raise RequestFailure("server", problem) from error
        return Completion([Choice(Message(_as_reply(text)))])

    async def close(self) -> None:
        """The judge belongs to its user, who closes it."""
        self._threads.shutdown(wait=False, cancel_futures=True)


def _as_reply(given: object) -> str:
    """A function may give the reply's fields, or its answer alone."""
    given = given if isinstance(given, str) else msgspec.json.decode(as_json(given))
    if isinstance(given, bool):
        given = {"answer": given}
    if isinstance(given, dict) and isinstance(given.get("answer"), bool):
        given["answer"] = "yes" if given["answer"] else "no"
    if isinstance(given, str) and re.fullmatch(r"\s*[A-Za-z]+\.?\s*", given):
        given = {"answer": given.strip().rstrip(".")}
    return given if isinstance(given, str) else as_json(given).decode()
