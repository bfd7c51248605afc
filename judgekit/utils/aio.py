"""Run asynchronous work from ordinary code."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# How far results may run ahead of one slow item before new work waits for it.
_BACKLOG = 2000
_CHUNK = 16

_errands: ContextVar[SimpleQueue[Callable[[], None] | None]] = ContextVar("errands")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine on a loop in a thread of its own, so that the caller may be inside another loop.

    Meanwhile the caller's thread reads for `in_order`, so a slow pipe holds up no reply and Ctrl-C reaches it.
    """
    errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    context = copy_context()
    context.run(_errands.set, errands)
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    task = runner.get_loop().create_task(work, context=context)

    def finish() -> T:
        with runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            # Ctrl-C may come while the thread starts, and its work must be cancelled then too.
            result = thread.submit(finish)
            result.add_done_callback(lambda _: errands.put(None))
            for errand in iter(errands.get, None):
                errand()
            return result.result()
        except BaseExceptionGroup as group:
            raise _first(group) from None
        finally:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)


async def _read(items: Iterator[T]) -> list[T]:
    chunk: Future[list[T]] = Future()

    def errand() -> None:
        if chunk.set_running_or_notify_cancel():
            try:
                chunk.set_result(list(islice(items, _CHUNK)))
            except Exception as error:
                chunk.set_exception(error)

    _errands.get().put(errand)
    return await asyncio.wrap_future(chunk)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def gather_or_cancel(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but one failure stops the rest."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(work) for work in works]
    return [task.result() for task in tasks]


async def map_in_order(
    items: Iterable[T], work: Callable[[T], Coroutine[Any, Any, R]], emit: Callable[[R], object], width: int
) -> None:
    """Work on up to `width` items of a stream at once, and emit the results in the stream's order."""
    free = asyncio.Semaphore(width)
    pending: deque[asyncio.Task[R]] = deque()
    stream = iter(items)
    async with asyncio.TaskGroup() as group:
        while chunk := await _read(stream):
            for item in chunk:
                await free.acquire()
                pending.append(group.create_task(work(item)))
                pending[-1].add_done_callback(lambda _: free.release())
                while pending and (pending[0].done() or len(pending) > width + _BACKLOG):
                    emit(await pending.popleft())
        while pending:
            emit(await pending.popleft())
