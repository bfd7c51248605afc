"""The work that a trial's process can be given. Each job runs the user's code and returns text."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from judgekit.errors import suggest
from judgekit.harness.harness import Model, Task, Tools
from judgekit.utils.objects import as_json


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


class FunctionJob(Struct, tag=True):
    task: Task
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
    task: Task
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


Job = FunctionJob | CommandJob | ContractJob
