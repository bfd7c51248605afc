"""One call of an agent, and the process that makes such calls, which is this module run with FILE.py:NAME."""

import asyncio
import inspect
import os
import signal
import sys
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct, field

from judgekit.errors import InputError
from judgekit.runner import spans
from judgekit.runner.outages import is_outage
from judgekit.runner.task import Task
from judgekit.utils import usercode
from judgekit.utils.objects import as_json


class Reply(Struct):
    """What came of one turn."""

    returned: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    outage: bool = False
    timed_out: bool = False
    seconds: float = 0.0
    spans: list[str] = field(default_factory=list)
    spans_missing: bool = False


@contextmanager
def recording() -> Iterator[Reply]:
    """Whatever the agent raises, even SystemExit, is its own failure."""
    reply, started = Reply(), time.perf_counter()
    with spans.listening() as heard:
        try:
            yield reply
        except (Exception, SystemExit) as error:
            theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if usercode.is_users(frame.filename)]
            where = f" ({os.path.basename(theirs[-1].filename)}:{theirs[-1].lineno})" if theirs else ""  # noqa: PTH119
            reply.error = f"{type(error).__name__}: {error}"[:1000] + where
            reply.outage = is_outage(error)
    reply.seconds, reply.spans = time.perf_counter() - started, heard.spans
    reply.spans_missing = heard.strays or heard.unfinished > 0


def call(agent: Callable[..., Any], task: Task) -> Any:
    """What it returns, which may have yet to be awaited. A stream is gathered."""

    def whole(pieces: list[Any]) -> Any:
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces

    async def gathered(stream: AsyncIterator[Any]) -> Any:
        return whole([piece async for piece in stream])

    result = agent(task)
    if isinstance(result, AsyncIterator):
        return gathered(result)
    return whole(list(result)) if isinstance(result, Iterator) else result


async def awaited(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:
        # Left alone, it would stop the loop, and every other trial with it.
        raise RuntimeError(f"the agent exited with {error.code}") from None


def serve(target: str) -> None:
    """Answer each line of standard input with one of standard output, starting with whether the agent loads."""
    orders, answers = _take_standard_streams()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    waiting: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read, args=(orders, waiting), daemon=True).start()

    def send(reply: Reply) -> None:
        sys.stdout.flush()
        answers.write(msgspec.json.encode(reply) + b"\n")
        answers.flush()

    try:
        agent = usercode.load(target)
    except InputError as error:
        return send(Reply(error=str(error)))
    spans.attach(own_process=True)
    send(Reply())
    # One loop for all turns, since an async client that is made on import belongs to the first that uses it.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        while True:
            task = Task(msgspec.json.decode(waiting.get()))
            with recording() as reply:
                result = call(agent, task)
                if inspect.isawaitable(result):
                    result = loop.run(awaited(result), context=copy_context())
                reply.returned = msgspec.Raw(as_json(result))
            send(reply)


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """The agent then reads nothing, and prints to standard error."""
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, answers


def _read(orders: BinaryIO, waiting: "SimpleQueue[bytes]") -> None:
    for line in orders:
        waiting.put(line)
    # judgekit is gone, and nobody would read what the agent went on to spend.
    os._exit(1)


if __name__ == "__main__":
    serve(sys.argv[1])
