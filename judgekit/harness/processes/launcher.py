"""The process that starts and kills trials.

It imports the user's code once, under the scrubbed environment, and forks for each job. It lives in a session of
its own and watches its line to judgekit, so it cleans up even after a `kill -9`.
"""

import gc
import importlib
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import Struct

from judgekit.errors import InputError
from judgekit.harness.processes import jobs
from judgekit.utils import usercode


class Order(Struct):
    """order.json, in a trial's folder."""

    job: jobs.Job
    seed: int


class Result(Struct):
    """result.json, beside it."""

    answer: str | None = None
    error: str | None = None
    log: str = ""


@cache
def _load(target: str) -> Any:
    return usercode.load(target) if target else None


def _work(target: str, folder: Path, line: Connection) -> None:
    """The life of one trial's process."""
    os.setsid()
    log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    code, known = _load(target), set(sys.modules)
    order = msgspec.json.decode((folder / "order.json").read_bytes(), type=Order)
    home = tempfile.tempdir = str(folder / "home")
    os.chdir(home)
    os.environ.update(HOME=home, TMPDIR=home, PWD=home)
    random.seed(order.seed)
    # A judgekit that was started in the background ignores SIGINT, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    line.send(None)
    try:
        result = Result(answer=order.job.run(code).encode(errors="replace").decode())
    except BaseException as error:
        traceback.print_exc()
        result = Result(error=f"{type(error).__name__}: {error}".encode(errors="replace").decode())
    sys.stdout.flush()
    sys.stderr.flush()
    (folder / "result.json").write_bytes(msgspec.json.encode(result))
    files = {name: vars(module).get("__file__") or "" for name, module in sys.modules.copy().items() if module}
    line.send([name for name, file in files.items() if name not in known and file.startswith(usercode.LIBRARIES)])
    # Whatever the harness left running can be found only while its parent lives.
    threading.Event().wait()


class Launcher:
    """Obeys ("start" | "kill", folder), and answers ("started", folder, pid) and ("ended", folder, status)."""

    def __init__(self, judgekit: Connection, target: str) -> None:
        self.judgekit = judgekit
        self.target = target
        self.running: dict[Connection, tuple[Path, BaseProcess]] = {}

    def serve(self) -> None:
        while True:
            line = wait([self.judgekit, *self.running])[0]
            assert isinstance(line, Connection)
            if line is not self.judgekit:
                self._hear(line)
                continue
            verb, folder = line.recv()
            if verb == "start":
                self._start(folder)
            else:
                self._kill(folder)

    def _kill(self, folder: Path) -> None:
        for line, (own_folder, _) in list(self.running.items()):
            if own_folder == folder:
                self._end(line)

    def _start(self, folder: Path) -> None:
        # A thread that was started by an import would be missing from a fork.
        context: Any = multiprocessing.get_context("fork" if threading.active_count() == 1 else "spawn")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(self.target, folder, theirs))
        gc.freeze()
        process.start()
        theirs.close()
        self.running[ours] = folder, process

    def _hear(self, line: Connection) -> None:
        folder, process = self.running[line]
        try:
            late_imports = line.recv()
        except (EOFError, OSError):
            process.join(1)
            late_imports = []
        if late_imports is None:
            self.judgekit.send(("started", folder, process.pid))
            return
        self._end(line)
        # Frameworks import much of themselves on first use. Later trials then find that work done.
        for name in late_imports:
            with suppress(Exception):
                importlib.import_module(name)

    def _end(self, line: Connection) -> None:
        folder, process = self.running.pop(line)
        line.close()
        _kill_tree(process)
        self.judgekit.send(("ended", folder, process.exitcode))


def _kill_tree(process: BaseProcess) -> None:
    """Children that started their own session are found by descent, and orphans by their group."""
    assert process.pid
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()


def main(descriptor: str, root: str, target: str) -> None:
    launcher = Launcher(Connection(int(descriptor)), target)
    os.set_inheritable(int(descriptor), False)
    os.register_at_fork(after_in_child=launcher.judgekit.close)
    try:
        try:
            _load(target)
        except BaseException as error:
            problem = str(error) if isinstance(error, InputError) else f"{target}: importing it raised {error!r}."
            if isinstance(error.__cause__ or error, KeyError):
                problem += " Admit variables that it needs with --pass-env."
            launcher.judgekit.send(problem)
        else:
            launcher.judgekit.send(None)
            launcher.serve()
    finally:
        for _, process in launcher.running.values():
            _kill_tree(process)
        shutil.rmtree(root, ignore_errors=True)
        # Threads and exit handlers of the user's code must not keep this process alive.
        os._exit(0)
