"""What a scenario's trial asks of a worker, in a folder of its own and with a scrubbed environment."""

import asyncio
import inspect
import json
import os
import random
import signal
import site
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from judgekit.errors import suggest
from judgekit.harness.interface import API_KEY, HarnessTask, Model, Tools
from judgekit.utils import usercode
from judgekit.utils.objects import as_json

_HARMLESS = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "NODE_PATH")
_LOG_BYTES = 4000


def environment(admitted: dict[str, str], base_url: str, home: Path) -> dict[str, str]:
    """All that the user's code inherits."""
    fixed = {
        "HOME": str(home),
        "TMPDIR": str(home),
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


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


class FunctionJob(Struct, tag=True):
    task: HarnessTask
    model: Model
    tools: Tools

    def run(self, function: Any) -> str:
        os.environ.update(OPENAI_BASE_URL=self.model.base_url, OPENAI_MODEL=self.model.name)
        answer = _call(function, self.task, self.model, self.tools)
        if not isinstance(answer, str | None):
            raise TypeError(f"the harness returned {type(answer).__name__}. Return the final answer as a string.")
        return answer or ""


class CommandJob(Struct, tag=True):
    command: list[str]
    task: HarnessTask
    model: Model
    mcp_url: str

    def run(self, _: None) -> str:
        task_file = Path.cwd().with_name("task.json")
        task_file.write_bytes(msgspec.json.encode(self.task))
        os.environ.update(
            OPENAI_BASE_URL=self.model.base_url,
            OPENAI_MODEL=self.model.name,
            JUDGEKIT_CONTEXT_WINDOW=str(self.model.context_window),
            JUDGEKIT_MCP_URL=self.mcp_url,
            JUDGEKIT_TASK=str(task_file),
        )
        # A cancellation is for the command to act on. Unlike SIG_IGN, a handler is not inherited by it.
        signal.signal(signal.SIGINT, lambda *_: None)
        # A file, not a pipe: a helper that the command leaves running would hold a pipe open.
        answer_file = task_file.with_name("answer")
        with answer_file.open("wb") as answer:
            status = subprocess.run(self.command, input=self.task.input.encode(), stdout=answer).returncode
        if status:
            raise ChildProcessError(f"the command exited with status {status}")
        return answer_file.read_text("utf-8", "replace").strip()


class DirectCall(Struct):
    name: str
    args: Any
    principal: dict[str, Any]


class ContractJob(Struct, tag=True):
    calls: list[DirectCall]

    def run(self, module: Any) -> str:
        """Each call's `{"result"}` or `{"error"}`, as a JSON list."""
        # Not what the file merely imports: a stranger's contract could then call `subprocess.run`.
        own = {n: f for n, f in vars(module).items() if callable(f) and getattr(f, "__module__", "") == module.__name__}
        for call in self.calls:
            if call.name not in own:
                raise LookupError(f"the file defines no tool {call.name!r}. {suggest(call.name, own)}")
        return f"[{','.join(self._attempt(own[call.name], call) for call in self.calls)}]"

    @staticmethod
    def _attempt(function: Callable[..., Any], call: DirectCall) -> str:
        identity = {"principal": call.principal} if "principal" in inspect.signature(function).parameters else {}
        try:
            result = _call(function, **call.args, **identity)
        except Exception as error:
            return json.dumps({"error": f"{type(error).__name__}: {error}"})
        # Encoded at once, since a later call may change the very object that this one returned.
        return msgspec.json.encode({"result": result}, enc_hook=_encodable).decode()


def _encodable(value: Any) -> Any:
    # A contract is about the JSON that a tool's callers get, so a pydantic model's own JSON serialisers apply.
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else msgspec.Raw(as_json(value))


HarnessJob = FunctionJob | CommandJob | ContractJob


class JobRequest(Struct):
    job: HarnessJob
    folder: str
    seed: int


class JobResult(Struct):
    answer: str | None = None
    error: str | None = None
    imported: list[str] = []
    """The libraries' modules that the job imported. Frameworks import much of themselves on first use."""


def make_handler(code: Any) -> Callable[[bytes], bytes]:
    """In a worker: from a JobRequest to a JobResult, both as JSON."""
    return partial(_handle, code)


def _handle(code: Any, encoded: bytes) -> bytes:
    request, known, pid = msgspec.json.decode(encoded, type=JobRequest), set(sys.modules), os.getpid()
    _move_into(Path(request.folder))
    random.seed(request.seed)
    # A judgekit that was started in the background ignores SIGINT, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = JobResult(answer=request.job.run(code).encode(errors="replace").decode())
    except BaseException as error:
        if os.getpid() != pid:
            raise  # in a child that the harness forked
        traceback.print_exc()
        result = JobResult(error=usercode.describe_error(error))
    sys.stdout.flush()
    sys.stderr.flush()
    for name in [name for name in sys.modules.copy() if name not in known]:
        # From __dict__, because some lazy modules import the world on any attribute access.
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(usercode.LIBRARIES):
            result.imported.append(name)
    return msgspec.json.encode(result)


def _move_into(folder: Path) -> None:
    log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    (folder / "home").mkdir(exist_ok=True)
    home = tempfile.tempdir = str(folder / "home")
    os.chdir(home)
    os.environ.update(HOME=home, TMPDIR=home, PWD=home)


def read_log(folder: Path) -> str:
    """The end of what the jobs in a folder have printed."""
    if not (folder / "log").exists():
        return ""
    with (folder / "log").open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(0, size - _LOG_BYTES))
        if size > _LOG_BYTES:
            log.readline()  # half a secret would not be recognised and masked
        return log.read().decode(errors="replace")
