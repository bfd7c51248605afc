"""The process that starts and kills workers, and the life of a worker.

The launcher is in a session of its own and waits on its connection to judgekit, so it cleans up even after a `kill -9`.
"""

import ctypes
import gc
import importlib
import multiprocessing
import os
import pickle
import shutil
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import psutil
from msgspec import Struct

from judgekit.errors import InputError
from judgekit.utils import usercode

HEADER = struct.Struct("!QQ")
"""Before each message: its id, and its length in bytes. An answer has the id of its request."""
LAUNCHER = 0
"""The launcher's number. Workers count from 1."""
_PR_SET_CHILD_SUBREAPER = 36

Handler = Callable[[bytes], bytes]


class Program(NamedTuple):
    """What the workers of one pool run."""

    target: str
    """`FILE.py[:NAME]` or `module:NAME`. Empty if there is nothing to import."""
    make_handler: Callable[[Any], Handler]
    """A top-level function, called in each worker with what was imported."""
    preload: bool
    """Import it once, and fork. That is quick, but workers then share whatever the import has opened."""


class LaunchConfig(NamedTuple):
    program: Program
    port: int
    token: bytes
    scratch: Path | None
    """A folder to delete at the end."""


class Order(Struct):
    """To the launcher. It answers `start` with the worker's pid, and `stop` with its exit status."""

    verb: Literal["start", "stop"]
    worker: int
    imports: list[str] = []
    """Modules to import afterwards, so that later workers find that done."""


class _Connection:
    def __init__(self, config: LaunchConfig, number: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", config.port), timeout=None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(os, "register_at_fork"):
            # A fork can then neither answer in this process's place, nor hide that it has died.
            os.register_at_fork(after_in_child=self._socket.close)
        self.send(number, config.token)

    def send(self, id: int, body: bytes) -> None:
        self._socket.sendall(HEADER.pack(id, len(body)) + body)

    def serve(self, handle: Handler) -> None:
        """Answer requests until judgekit is gone."""
        with suppress(EOFError, ConnectionError):
            while True:
                id, size = HEADER.unpack(self._read(HEADER.size))
                self.send(id, handle(self._read(size)))

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self._socket.recv(size - len(data))):
                raise EOFError
            data += chunk
        return bytes(data)


def _load(target: str) -> tuple[Any, bytes]:
    """The user's code, and why it did not load. That is empty if it did."""
    try:
        return usercode.load(target) if target else None, b""
    except BaseException as error:
        problem = str(error) if isinstance(error, InputError) else f"{target}: importing it raised {error!r}."
        return None, problem.encode(errors="replace")


def _work(config: LaunchConfig, number: int) -> None:
    if hasattr(os, "setsid"):
        os.setsid()
    _adopt_orphans()
    multiprocessing.set_start_method(None, force=True)  # that is the user's to choose
    try:
        connection, pid = _Connection(config, number), os.getpid()
    except ConnectionError:
        return  # the run ended while this worker was starting
    code, problem = _load(config.program.target)
    handle = None if problem else config.program.make_handler(code)

    def handle_here(request: bytes) -> bytes:
        assert handle
        answer = handle(request)
        if os.getpid() != pid:
            os._exit(0)  # the user's code forked, and returned in the child too
        return answer

    with suppress(ConnectionError):
        connection.send(0, problem)
    connection.serve(handle_here)


class _Launcher:
    def __init__(self, config: LaunchConfig) -> None:
        self._config = config
        self.workers: dict[int, BaseProcess] = {}

    def obey(self, request: bytes) -> bytes:
        order = msgspec.json.decode(request, type=Order)
        answer = self._start(order.worker) if order.verb == "start" else self.stop(order.worker)
        for name in order.imports:
            with suppress(Exception):
                importlib.import_module(name)
        return msgspec.json.encode(answer)

    def _start(self, number: int) -> int | None:
        # A thread that was started by an import would be missing from a fork.
        can_fork = hasattr(os, "fork") and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
        self.workers[number] = context.Process(target=_work, args=(self._config, number))
        gc.freeze()
        self.workers[number].start()
        return self.workers[number].pid

    def stop(self, number: int) -> int | None:
        process = self.workers.pop(number)
        assert process.pid
        kill_tree(process.pid)
        process.join()
        self._reap_orphans()
        return process.exitcode

    def _reap_orphans(self) -> None:
        if sys.platform != "linux":
            return
        workers = {process.pid for process in self.workers.values()}
        with suppress(ChildProcessError):
            while (dead := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and dead.si_pid not in workers:
                os.waitpid(dead.si_pid, 0)


def _adopt_orphans() -> None:
    """A daemon whose parent has exited then stays a descendant of this process, and so can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_descendants(pid: int) -> None:
    killed: set[psutil.Process] = set()
    with suppress(psutil.Error):
        # Again and again, since one may have started another meanwhile.
        while found := set(psutil.Process(pid).children(recursive=True)) - killed:
            for process in found:
                with suppress(psutil.Error):
                    process.kill()
            killed |= found


def kill_tree(pid: int) -> None:
    """Children that started their own session are found by descent, and those of a dead process by their group."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()  # or it would answer a child's death by starting another
        _kill_descendants(pid)
        root.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def main() -> None:
    config: LaunchConfig = pickle.load(sys.stdin.buffer)
    launcher = _Launcher(config)
    try:
        if not hasattr(os, "setsid"):
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all on the console, but is for judgekit
        _adopt_orphans()
        connection = _Connection(config, LAUNCHER)
        connection.send(0, _load(config.program.target)[1] if config.program.preload else b"")
        connection.serve(launcher.obey)
    finally:
        for number in list(launcher.workers):
            launcher.stop(number)
        _kill_descendants(os.getpid())
        if config.scratch:
            shutil.rmtree(config.scratch, ignore_errors=True)
        # Threads and exit handlers of the user's code must not keep this process alive.
        os._exit(0)
