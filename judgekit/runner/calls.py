"""One call of an agent, in a worker or in judgekit's own process."""

import asyncio
import inspect
import os
import sys
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from judgekit.runner import spans
from judgekit.runner.outages import is_outage
from judgekit.runner.task import Task
from judgekit.utils import usercode
from judgekit.utils.objects import as_json


class AgentReply(Struct):
    """What came of one turn."""

    returned: bytes = b"null"
    """As JSON."""
    error: str | None = None
    outage: bool = False
    timed_out: bool = False
    seconds: float = 0.0
    spans: list[str] = field(default_factory=list)
    spans_missing: bool = False


@contextmanager
def recording() -> Iterator[AgentReply]:
    reply, started = AgentReply(), time.perf_counter()
    with spans.capturing() as captured:
        try:
            yield reply
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if usercode.is_users(f.filename)]
            where = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
            reply.error = usercode.describe_error(error)[:1000] + where
            with suppress(Exception):  # its attributes are the user's code too
                reply.outage = is_outage(error)
    reply.seconds, reply.spans = time.perf_counter() - started, captured.spans
    reply.spans_missing = captured.strays or captured.unfinished > 0


@contextmanager
def _exits_as_errors() -> Iterator[None]:
    """Left alone, these would stop the event loop or hang a future, and so cost other trials."""
    pid = os.getpid()
    try:
        yield
    except (SystemExit, KeyboardInterrupt, GeneratorExit, StopIteration, asyncio.CancelledError) as error:
        if os.getpid() != pid and isinstance(error, SystemExit):
            # This is a child that the agent forked, and it has done its work.
            os._exit(error.code if isinstance(error.code, int) else int(error.code is not None))
        if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
            raise
        raise RuntimeError(f"the agent raised {error!r}").with_traceback(error.__traceback__) from None


def _is_being_cancelled() -> bool:
    with suppress(RuntimeError):  # no loop is running
        task = asyncio.current_task()
        return bool(task and task.cancelling())
    return False


def call(agent: Callable[..., Any], task: Task) -> Any:
    """What it returns, which may have yet to be awaited. A stream is gathered."""
    with _exits_as_errors():
        result = agent(task)
        if isinstance(result, AsyncIterator):
            return _gathered(result)
        return _joined(list(result)) if isinstance(result, Iterator) else result


async def awaited(result: Awaitable[Any]) -> Any:
    with _exits_as_errors():
        return await result


async def _gathered(stream: AsyncIterator[Any]) -> Any:
    return _joined([piece async for piece in stream])


def _joined(pieces: list[Any]) -> Any:
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def make_handler(agent: Callable[..., Any]) -> Callable[[bytes], bytes]:
    """In a worker: from a task as JSON to an AgentReply as MessagePack."""
    spans.attach(own_process=True)
    # One loop for all turns, since an async client that is made on import belongs to the first that uses it.
    loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def handle(request: bytes) -> bytes:
        with recording() as reply:
            result = call(agent, Task(msgspec.json.decode(request)))
            if inspect.isawaitable(result):
                result = loop.run(awaited(result), context=copy_context())
            reply.returned = as_json(result)
        with suppress(ValueError, OSError):
            sys.stdout.flush()
        return msgspec.msgpack.encode(reply)

    return handle
