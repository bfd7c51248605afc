"""Run asynchronous work from ordinary code."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# How far results may run ahead of one slow item before new work waits for it.
_BACKLOG = 2000


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine on a loop in a thread of its own, so that the caller may be inside another loop."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    task = runner.get_loop().create_task(work)

    def finish() -> T:
        with runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(finish)
        try:
            return result.result()
        except BaseExceptionGroup as group:
            raise _first(group) from None
        finally:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def together(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `asyncio.gather`, but one failure stops the rest."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(work) for work in works]
    return [task.result() for task in tasks]


async def in_order(
    items: Iterable[T], work: Callable[[T], Coroutine[Any, Any, R]], emit: Callable[[R], object], width: int
) -> None:
    """Work on up to `width` items of a stream at once, and emit the results in the stream's order."""
    free = asyncio.Semaphore(width)
    pending: deque[asyncio.Task[R]] = deque()
    async with asyncio.TaskGroup() as group:
        for item in items:
            await free.acquire()
            pending.append(group.create_task(work(item)))
            pending[-1].add_done_callback(lambda _: free.release())
            while pending and (pending[0].done() or len(pending) > width + _BACKLOG):
                emit(await pending.popleft())
        while pending:
            emit(await pending.popleft())
