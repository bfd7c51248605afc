"""judgekit's side of the launcher and its workers."""

import asyncio
import os
import pickle
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import msgspec

from judgekit.errors import InputError
from judgekit.harness.processes.launcher import HEADER, LAUNCHER, LaunchConfig, Order, Program, kill_tree
from judgekit.redaction.redaction import Redactor

IMPORT_SECONDS = 300
MAX_ANSWER_BYTES = 200_000_000
_EXIT_SECONDS = 5
_STDERR = 2
_LAUNCH = (
    f"import sys; sys.path[:0] = sys.argv[1:]; del sys.argv[1:]; from {LaunchConfig.__module__} import main; main()"
)


class WorkerFailed(Exception):
    """A worker gave no answer that could be used, and has been stopped."""


class NotLoaded(InputError):
    """The user's code could not be imported."""


class _Channel:
    """A connection to the launcher or to a worker."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer
        self._ids = count(1)

    async def ask(self, request: bytes) -> bytes:
        id = next(self._ids)
        self.writer.write(HEADER.pack(id, len(request)) + request)
        return await self.receive(id)

    async def receive(self, wanted: int) -> bytes:
        """Raises EOFError if the process is gone, and WorkerFailed if this is not the answer that is due."""
        try:
            id, size = HEADER.unpack(await self._reader.readexactly(HEADER.size))
            if id != wanted:
                raise WorkerFailed("its process sent something other than the answer")
            if size > MAX_ANSWER_BYTES:
                raise WorkerFailed(f"it returned over {MAX_ANSWER_BYTES // 10**6} MB")
            return await self._reader.readexactly(size)
        except ConnectionError:
            raise EOFError from None


class Worker:
    """A process that has loaded the user's code, and takes one request at a time."""

    def __init__(self, pool: "WorkerPool", number: int, pid: int, channel: _Channel) -> None:
        self._pool, self._number, self._channel = pool, number, channel
        self.pid = pid
        self._stopping: asyncio.Task[int] | None = None

    @property
    def is_stopped(self) -> bool:
        return self._stopping is not None

    async def ask(self, request: bytes) -> bytes:
        """Raises WorkerFailed. A caller that stops waiting must stop the worker."""
        try:
            return await self._channel.ask(request)
        except EOFError:
            raise WorkerFailed(f"its process ended with status {await self.stop()}") from None
        except WorkerFailed:
            await self.stop()
            raise

    def interrupt(self) -> None:
        """Press Ctrl-C."""
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGINT)

    async def stop(self, imports: Sequence[str] = ()) -> int:
        """Kill it, with all that it has started, and give its exit status. Later workers will have `imports` done."""
        if not self._stopping:
            self._stopping = asyncio.create_task(self._pool.stop_worker(self._number, imports))
            # After Ctrl-C nobody waits for it, and asyncio would print its error.
            self._stopping.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._stopping)


class WorkerPool:
    """Starts workers for one piece of the user's code, while it is `running`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._token = secrets.token_bytes(16)
        self._numbers = count(LAUNCHER + 1)
        self._arrivals: dict[int, asyncio.Future[_Channel]] = {}
        self._pids: dict[int, int] = {}
        self._one_order = asyncio.Lock()

    async def start_worker(self) -> Worker:
        """Raises NotLoaded."""
        number = next(self._numbers)
        self._arrivals[number] = asyncio.Future()
        pid = self._pids[number] = await self._order(Order("start", number))
        return Worker(self, number, pid, await self._await_import(number))

    async def stop_worker(self, number: int, imports: Sequence[str]) -> int:
        status = await self._order(Order("stop", number, list(imports)))
        del self._pids[number]
        self._arrivals.pop(number).result().writer.close()
        return status

    async def _order(self, order: Order) -> int:
        async with self._one_order:
            try:
                return int(await self._arrivals[LAUNCHER].result().ask(msgspec.json.encode(order)))
            except EOFError:
                raise InputError("The process that starts trials was killed. Run again.") from None

    async def _await_import(self, number: int) -> _Channel:
        try:
            async with asyncio.timeout(IMPORT_SECONDS):
                channel = await asyncio.shield(self._arrivals[number])
                problem = (await channel.receive(0)).decode()
        except (TimeoutError, EOFError):
            remedy = "Move its work into the function, or under a __main__ guard."
            problem = f"{self._program.target}: importing it did not finish. {remedy}"
        if problem:
            raise NotLoaded(Redactor().redact(problem))
        return channel

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Any process on this machine can connect, so ours begin with their number and the token."""
        with suppress(EOFError, ConnectionError):
            number, _ = HEADER.unpack(await reader.readexactly(HEADER.size))
            token = await reader.readexactly(len(self._token))
            arrival = self._arrivals.get(number)
            if secrets.compare_digest(token, self._token) and arrival and not arrival.done():
                arrival.set_result(_Channel(reader, writer))
                return
        writer.close()

    @asynccontextmanager
    async def running(
        self, path: Sequence[str], env: dict[str, str] | None = None, scratch: Path | None = None
    ) -> AsyncIterator["WorkerPool"]:
        """No process outlives the block. Raises NotLoaded.

        `path` goes before Python's own. With no `env`, workers inherit judgekit's, and print to its standard error.
        The `scratch` folder is deleted at the end, even if judgekit is killed.
        """
        self._arrivals[LAUNCHER] = asyncio.Future()
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        config = LaunchConfig(self._program, server.sockets[0].getsockname()[1], self._token, scratch)
        output = _STDERR if env is None else subprocess.DEVNULL
        launcher = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _LAUNCH, *path),
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        exited = asyncio.create_task(self._watch_launcher(launcher))
        try:
            assert launcher.stdin
            launcher.stdin.write(pickle.dumps(config))
            launcher.stdin.close()
            await self._await_import(LAUNCHER)
            yield self
        finally:
            server.close()
            await self._shut_down(launcher, exited)
            if scratch:
                shutil.rmtree(scratch, ignore_errors=True)

    async def _watch_launcher(self, launcher: asyncio.subprocess.Process) -> None:
        """A launcher that was killed has not ended its workers."""
        if await launcher.wait() != 0:
            for pid in self._pids.values():
                kill_tree(pid)
        for arrival in self._arrivals.values():
            if not arrival.done():
                arrival.set_exception(EOFError())
                arrival.exception()  # nobody may be waiting for it

    async def _shut_down(self, launcher: asyncio.subprocess.Process, exited: "asyncio.Task[None]") -> None:
        self._hang_up(LAUNCHER)
        done, _ = await asyncio.wait([exited], timeout=_EXIT_SECONDS)
        if not done:
            kill_tree(launcher.pid)
            await exited
        for number in self._arrivals:
            self._hang_up(number)

    def _hang_up(self, number: int) -> None:
        arrival = self._arrivals[number]
        if arrival.done() and not arrival.exception():
            arrival.result().writer.close()
