"""judgekit's side of the launcher: a process for each job, in its own folder and with a scrubbed environment."""

import asyncio
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from judgekit.errors import InputError
from judgekit.harness.harness import API_KEY
from judgekit.harness.processes.jobs import Job
from judgekit.harness.processes.launcher import Order, Result
from judgekit.redaction.redaction import Redactor

IMPORT_SECONDS = 120
_LOG_BYTES = 4000
_HARMLESS = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "NODE_PATH")
_LAUNCH = f"import sys; sys.path[:] = sys.argv[4:]; from {Order.__module__} import main; main(*sys.argv[1:4])"


def environment(admitted: dict[str, str], base_url: str) -> dict[str, str]:
    """All that the user's code inherits."""
    fixed = {
        "TZ": "UTC",
        "NO_PROXY": "127.0.0.1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUSERBASE": site.getuserbase(),
        "OPENAI_API_KEY": API_KEY,
        # A client that is made at import time must not fall back to the real service.
        "OPENAI_BASE_URL": base_url,
    }
    return fixed | {name: os.environ[name] for name in _HARMLESS if name in os.environ} | admitted


class Process:
    """One job in flight."""

    def __init__(self, line: Connection, folder: Path) -> None:
        self._line, self._folder = line, folder
        self.pid: asyncio.Future[int | None] = asyncio.Future()
        """Set once the user's code is imported and about to run."""
        self.status: asyncio.Future[int | None] = asyncio.Future()

    async def interrupt(self) -> None:
        """Press Ctrl-C."""
        await asyncio.shield(self.pid)
        self.signal(signal.SIGINT)

    def signal(self, number: int) -> None:
        if self.pid.done() and (pid := self.pid.result()):
            with suppress(OSError):
                os.killpg(pid, number)

    async def end(self) -> Result:
        """Kill whatever still runs, and collect what it left."""
        if not self.status.done():
            self._line.send(("kill", self._folder))
        status = await asyncio.shield(self.status)
        try:
            result = msgspec.json.decode((self._folder / "result.json").read_bytes(), type=Result)
        except (FileNotFoundError, msgspec.DecodeError):
            result = Result(error=f"its process ended with status {status}")
        with suppress(FileNotFoundError), (self._folder / "log").open("rb") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(0, size - _LOG_BYTES))
            if size > _LOG_BYTES:
                log.readline()  # half a secret would not be recognised and masked
            result.log = log.read().decode(errors="replace")
        return result


class ProcessPool:
    """Starts jobs for one piece of the user's code."""

    def __init__(self, line: Connection, root: Path) -> None:
        self._line, self._root = line, root
        self._running: dict[Path, Process] = {}

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A trial's folder, which outlasts a restart of its process."""
        with tempfile.TemporaryDirectory(dir=self._root, ignore_cleanup_errors=True) as name:
            Path(name, "home").mkdir()
            yield Path(name)

    def start(self, folder: Path, job: Job, seed: int) -> Process:
        (folder / "result.json").unlink(missing_ok=True)
        (folder / "order.json").write_bytes(msgspec.json.encode(Order(job, seed)))
        self._running[folder] = process = Process(self._line, folder)
        self._line.send(("start", folder))
        return process

    def hear(self) -> None:
        try:
            what, folder, number = self._line.recv()
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(self._line)
            for process in self._running.values():
                process.signal(signal.SIGKILL)
                process.status.set_exception(InputError("The process that starts trials was killed. Run again."))
            return
        process = self._running[folder]
        if not process.pid.done():
            process.pid.set_result(number if what == "started" else None)
        if what == "ended":
            self._running.pop(folder).status.set_result(number)


@asynccontextmanager
async def pool(target: str, env: dict[str, str]) -> AsyncIterator[ProcessPool]:
    """Import `target`, which is empty for a command, and hold it ready. No process outlives the block."""
    ours, theirs = Pipe()
    root = Path(tempfile.mkdtemp(prefix="judgekit-")).resolve()
    loop = asyncio.get_running_loop()
    launcher = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _LAUNCH, str(theirs.fileno()), root, target),
        *(Path(entry).absolute() for entry in (*sys.path, ".")),
        env={"HOME": str(root), "TMPDIR": str(root)} | env,
        pass_fds=[theirs.fileno()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    theirs.close()
    try:
        await _await_import(ours, target)
        ready = ProcessPool(ours, root)
        loop.add_reader(ours, ready.hear)
        yield ready
    finally:
        loop.remove_reader(ours)
        ours.close()
        try:
            await asyncio.wait_for(launcher.wait(), 5)
        except TimeoutError:
            os.killpg(launcher.pid, signal.SIGKILL)
            await launcher.wait()
        shutil.rmtree(root, ignore_errors=True)


async def _await_import(line: Connection, target: str) -> None:
    heard = asyncio.Event()
    asyncio.get_running_loop().add_reader(line, heard.set)
    try:
        await asyncio.wait_for(heard.wait(), IMPORT_SECONDS)
        problem = line.recv()
    except (TimeoutError, EOFError):
        problem = f"{target}: importing it did not finish. Move its work into the function, or under a __main__ guard."
    if problem:
        raise InputError(Redactor().redact(problem))
