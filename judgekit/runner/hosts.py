"""Where an agent runs: in processes of its own if it is named by its file, and here if it is given as a function."""

import asyncio
import inspect
import sys
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from contextvars import copy_context
from copy import deepcopy
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple, Protocol

import msgspec
import psutil

from judgekit.errors import InputError
from judgekit.harness.processes.launcher import Program
from judgekit.harness.processes.pool import NotLoaded, Worker, WorkerFailed, WorkerPool
from judgekit.harness.processes.subject import Subject
from judgekit.runner import spans
from judgekit.runner.calls import AgentReply, awaited, call, make_handler, recording
from judgekit.runner.task import Task
from judgekit.utils.objects import as_json


class AgentSession(Protocol):
    """An agent that one trial has to itself."""

    async def ask(self, task: dict[str, Any], seconds: float) -> AgentReply: ...


class AgentHost(Protocol):
    name: str
    target: str
    """What tells it from another agent."""

    def session(self) -> AbstractAsyncContextManager[AgentSession]: ...

    async def close(self) -> None: ...


class FunctionHost:
    """A function from a notebook cannot be sent anywhere. Past its deadline, a plain one is left to its thread."""

    def __init__(self, agent: Callable[..., Any]) -> None:
        self._agent = agent
        self.name = self.target = getattr(agent, "__name__", type(agent).__name__)
        spans.attach(own_process=False)

    def session(self) -> AbstractAsyncContextManager[AgentSession]:
        return nullcontext(self)

    async def ask(self, task: dict[str, Any], seconds: float) -> AgentReply:
        with recording() as reply:
            async with asyncio.timeout(seconds) as deadline:
                result = await _in_thread(self._agent, Task(deepcopy(task)))
                result = await awaited(result) if inspect.isawaitable(result) else result
            reply.returned = as_json(result)
        reply.timed_out = deadline.expired()
        return reply

    async def close(self) -> None:
        """The agent belongs to its user."""


def _in_thread(agent: Callable[..., Any], task: Task) -> "asyncio.Future[Any]":
    """Not in a pool, whose threads Python would wait for at exit."""
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            done.set_result(call(agent, task))
        except BaseException as error:
            done.set_exception(error if isinstance(error, Exception) else RuntimeError(f"the agent exited: {error!r}"))

    Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(done)


class ProcessHost:
    """A worker serves one trial at a time, so that a crash or a deadline costs no other."""

    def __init__(self, subject: Subject) -> None:
        self.name, self.target = subject.name, subject.target
        # Not preloaded: workers must not share the connections that an agent opens on import.
        self._pool = WorkerPool(Program(subject.target, make_handler, preload=False))
        self._stack = AsyncExitStack()
        self._idle: list[_WorkerSession] = []
        self._first_start = asyncio.Lock()
        self._started = False

    @asynccontextmanager
    async def session(self) -> AsyncIterator[AgentSession]:
        try:
            session = await self._free_session()
        except NotLoaded as problem:
            raise InputError(f"--agent {self.name} did not load: {problem}") from None
        try:
            yield session
        finally:
            self._idle.append(session)

    async def _free_session(self) -> "_WorkerSession":
        # The first starts alone, so that an agent that cannot be imported says so once.
        async with self._first_start:
            if not self._started:
                self._started = True
                await self._stack.enter_async_context(self._pool.running([str(Path.cwd())]))
                return _WorkerSession(await self._pool.start_worker())
        while self._idle:
            session = self._idle.pop()
            if session.is_reusable():
                return session
            await session.worker.stop()
        return _WorkerSession(await self._pool.start_worker())

    async def close(self) -> None:
        await self._stack.aclose()


class _Resources(NamedTuple):
    files: int
    threads: int
    children: int
    memory: int


_MOST_LEAKED = _Resources(files=100, threads=100, children=20, memory=500_000_000)


class _WorkerSession:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._on_import = _resources_of(worker.pid)
        self._baseline: _Resources | None = None
        self._left_work_running = False

    async def ask(self, task: dict[str, Any], seconds: float) -> AgentReply:
        started = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                answer = await self.worker.ask(msgspec.json.encode(task))
        except TimeoutError:
            await self.worker.stop()
            return AgentReply(timed_out=True, seconds=time.monotonic() - started)
        except WorkerFailed as failure:
            return AgentReply(error=str(failure), seconds=time.monotonic() - started)
        reply = msgspec.msgpack.decode(answer, type=AgentReply)
        self._left_work_running |= reply.spans_missing
        return reply

    def is_reusable(self) -> bool:
        """False once it has died, or has leaked so much that a later trial could fail for it."""
        if self.worker.is_stopped or self._left_work_running:
            return False
        now = _resources_of(self.worker.pid)
        if not (now and self._on_import):
            return False
        # A first trial often loads a model or starts a pool, which is no leak. But open files soon run out.
        self._baseline = self._baseline or now._replace(files=self._on_import.files)
        grown = (used - before for used, before in zip(now, self._baseline, strict=True))
        return all(growth <= most for growth, most in zip(grown, _MOST_LEAKED, strict=True))


def _resources_of(pid: int) -> _Resources | None:
    """None if the process is gone."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if sys.platform == "win32":
            files = process.num_handles()
        else:
            files = process.num_fds()
        children = process.children(recursive=True)
        return _Resources(files, process.num_threads(), len(children), process.memory_info().rss)
    except psutil.Error:
        return None
