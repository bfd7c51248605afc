"""What a harness is given: `run(task, model, tools) -> str`. Nothing here can reach a scenario's criteria."""

import asyncio
import json
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from judgekit.errors import ToolError

API_KEY = "none"
"""The endpoint needs no key, but client libraries refuse to start without one."""


class HarnessTask(Struct):
    input: str
    """What the user has just said."""
    system: str | None
    """The scenario's system prompt, if it has one."""
    history: list[dict[str, str]]
    """Earlier user messages and the harness's answers to them, as `{"role", "content"}`."""
    principal: dict[str, Any]
    budget: dict[str, float]
    """The limits that will be enforced, by name."""
    now: str
    """The scenario's clock, in ISO 8601."""
    seed: int


class Model(Struct):
    base_url: str
    """An OpenAI-compatible endpoint on loopback, for chat completions or responses."""
    name: str
    context_window: int
    api_key: str = API_KEY


class Tools(Struct):
    schemas: list[dict[str, Any]]
    """In OpenAI form, ready to pass as `tools`."""
    url: str

    def call(self, name: str, args: dict[str, Any] | str | None = None) -> Any:
        """The tool's result, or a ToolError. `args` may be the model's JSON text. Safe from any thread."""
        address = urlsplit(self.url)
        connection = HTTPConnection(address.netloc)
        try:
            connection.request("POST", address.path, json.dumps({"name": name, "args": args}).encode())
            reply = json.load(connection.getresponse())
        finally:
            connection.close()
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply["result"]

    async def acall(self, name: str, args: dict[str, Any] | str | None = None) -> Any:
        """`call`, without blocking the event loop."""
        return await asyncio.to_thread(self.call, name, args)
