"""Where an agent runs: in processes of its own if it is named by its file, and here if it is given as a function."""

import asyncio
import inspect
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from contextvars import copy_context
from copy import deepcopy
from threading import Thread
from typing import Any, Protocol

import msgspec
import psutil

from judgekit.errors import InputError
from judgekit.harness.processes.subject import Subject
from judgekit.runner import spans
from judgekit.runner.calling import Reply, awaited, call, recording
from judgekit.runner.task import Task
from judgekit.utils.objects import as_json

MAX_REPLY_BYTES = 200_000_000
IMPORT_SECONDS = 300


class Seat(Protocol):
    """An agent that one trial has to itself."""

    async def ask(self, task: dict[str, Any], seconds: float) -> Reply: ...


class Host(Protocol):
    name: str
    version: str

    def seat(self) -> AbstractAsyncContextManager[Seat]: ...

    async def close(self) -> None: ...


class InProcess:
    """A function from a notebook cannot be sent anywhere. Past its deadline, a plain one is left to its thread."""

    def __init__(self, agent: Callable[..., Any]) -> None:
        self._agent = agent
        self.name = self.version = getattr(agent, "__name__", type(agent).__name__)
        spans.attach(own_process=False)

    def seat(self) -> AbstractAsyncContextManager[Seat]:
        return nullcontext(self)

    async def ask(self, task: dict[str, Any], seconds: float) -> Reply:
        with recording() as reply:
            async with asyncio.timeout(seconds) as deadline:
                result = await _in_thread(self._agent, Task(deepcopy(task)))
                result = await awaited(result) if inspect.isawaitable(result) else result
            reply.returned = msgspec.Raw(as_json(result))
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


class Processes:
    """A process serves one trial at a time, so that a crash or a deadline costs no other."""

    def __init__(self, subject: Subject) -> None:
        self.name, self.version = subject.name, subject.target
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []
        self._first_start = asyncio.Lock()
        self._known_to_load = False

    @asynccontextmanager
    async def seat(self) -> AsyncIterator[Seat]:
        worker = await self._free_worker()
        try:
            yield worker
        finally:
            if worker.process.returncode is None:
                self._idle.append(worker)
            else:
                self._all.remove(worker)

    async def _free_worker(self) -> "_Worker":
        # The first starts alone: an agent that cannot be imported says so once, and a quick one needs no second.
        if not self._known_to_load:
            async with self._first_start:
                if not self._known_to_load:
                    return await self._start()
        return self._idle.pop() if self._idle else await self._start()

    async def _start(self) -> "_Worker":
        command = [sys.executable, "-m", "judgekit.runner.calling", self.version]
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=MAX_REPLY_BYTES)
        worker = _Worker(process)
        self._all.append(worker)
        loaded = await worker.listen(IMPORT_SECONDS)
        if loaded.error or loaded.timed_out:
            raise InputError(f"--agent {self.name} did not load: {loaded.error or f'it took {IMPORT_SECONDS} s'}")
        self._known_to_load = True
        return worker

    async def close(self) -> None:
        for worker in self._all:
            await worker.end()


class _Worker:
    def __init__(self, process: Process) -> None:
        self.process = process

    async def ask(self, task: dict[str, Any], seconds: float) -> Reply:
        assert self.process.stdin
        self.process.stdin.write(msgspec.json.encode(task) + b"\n")
        return await self.listen(seconds)

    async def listen(self, seconds: float) -> Reply:
        assert self.process.stdout
        started = asyncio.get_running_loop().time()
        try:
            line = await asyncio.wait_for(self.process.stdout.readline(), seconds)
        except TimeoutError:
            reply = Reply(timed_out=True)
        except ValueError:
            reply = Reply(error=f"it returned over {MAX_REPLY_BYTES // 10**6} MB")
        else:
            if line.endswith(b"\n"):
                return msgspec.json.decode(line, type=Reply)
            reply = Reply(error=f"its process ended with status {await self.process.wait()}")
        await self.end()
        reply.seconds = asyncio.get_running_loop().time() - started
        return reply

    async def end(self) -> None:
        """With whatever it has started."""
        if self.process.returncode is None:
            with suppress(psutil.Error):
                own = psutil.Process(self.process.pid)
                for process in (*own.children(recursive=True), own):
                    with suppress(psutil.Error):
                        process.kill()
        if self.process.stdin:
            self.process.stdin.close()
        await self.process.wait()
