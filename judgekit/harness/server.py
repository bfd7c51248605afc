"""The loopback server. Each trial has an unguessable path, under which it finds its model and its tools."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any, NamedTuple

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from judgekit.errors import ToolError
from judgekit.harness.model import chat, responses
from judgekit.harness.model.endpoint import ModelEndpoint
from judgekit.harness.recorder import Stopped
from judgekit.harness.sandbox import Sandbox

_EVENTS = "text/event-stream"
_OVER = "stopped: this trial is over"


class _HostedTrial(NamedTuple):
    endpoint: ModelEndpoint
    sandbox: Sandbox
    responses: responses.Responses


class Server:
    def __init__(self) -> None:
        self.url = ""
        self._trials: dict[str, _HostedTrial] = {}

    @contextmanager
    def hosting(self, endpoint: ModelEndpoint, sandbox: Sandbox) -> Iterator[str]:
        """The trial's own URL, for as long as the block lasts."""
        token = secrets.token_hex(16)
        self._trials[token] = _HostedTrial(endpoint, sandbox, responses.Responses(endpoint))
        try:
            yield f"{self.url}/{token}"
        finally:
            del self._trials[token]

    def trial(self, request: Request) -> _HostedTrial:
        if trial := self._trials.get(request.path_params["token"]):
            return trial
        remedy = "Make the client inside the harness function, from model.base_url."
        raise chat.Refusal(404, "not_found", f"No trial is running at this address. {remedy}")

    async def models(self, request: Request) -> Response:
        listed = {"id": self.trial(request).endpoint.name, "object": "model", "created": 0, "owned_by": "judgekit"}
        return JSONResponse({"object": "list", "data": [listed]})

    async def complete(self, request: Request) -> Response:
        endpoint, body = self.trial(request).endpoint, await _read(request)
        reply = await endpoint.complete(body)
        if not body.get("stream"):
            return JSONResponse(reply)
        with_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        return Response(chat.stream(reply, with_usage), media_type=_EVENTS)

    async def respond(self, request: Request) -> Response:
        api, body = self.trial(request).responses, await _read(request)
        reply = await api.create(body)
        return Response(responses.stream(reply), media_type=_EVENTS) if body.get("stream") else JSONResponse(reply)

    async def tool(self, request: Request) -> Response:
        sandbox, body = self.trial(request).sandbox, await _read(request)
        try:
            return JSONResponse({"result": await sandbox.call(str(body.get("name")), body.get("args"))})
        except (ToolError, Stopped) as error:
            return JSONResponse({"error": str(error) or _OVER})


async def _read(request: Request) -> chat.Json:
    try:
        return msgspec.json.decode(await request.body(), type=chat.Json)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise chat.Refusal(400, "invalid_request_error", f"The body is not a JSON object: {error}") from None


async def _refuse(_: Request, error: Any) -> Response:
    refusal = error if isinstance(error, chat.Refusal) else chat.Refusal(400, "stopped", _OVER)
    return JSONResponse(refusal.body, refusal.status)


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> Any:
        """Ctrl-C is for the run to handle."""
        return nullcontext()


@asynccontextmanager
async def serving(*, mcp: bool) -> AsyncIterator[Server]:
    server = Server()
    routes = [
        Route("/{token}/tools", server.tool, methods=["POST"]),
        # Some clients add a /v1 of their own.
        Route("/{token}/{version:path}/chat/completions", server.complete, methods=["POST"]),
        Route("/{token}/{version:path}/responses", server.respond, methods=["POST"]),
        Route("/{token}/{version:path}/models", server.models),
    ]
    async with AsyncExitStack() as stack:
        if mcp:
            from judgekit.harness.mcp_tools import mcp_app

            app = await stack.enter_async_context(mcp_app(lambda request: server.trial(request).sandbox))
            routes.append(Route("/{token}/mcp", app))
        site = Starlette(routes=routes, exception_handlers={chat.Refusal: _refuse, Stopped: _refuse})
        config = uvicorn.Config(
            site, "127.0.0.1", 0, lifespan="off", ws="none", log_config=None, access_log=False, timeout_keep_alive=3600
        )
        web = _Uvicorn(config)
        task = asyncio.create_task(web.serve())
        while not (web.started or task.done()):
            await asyncio.sleep(0.005)
        try:
            server.url = f"http://127.0.0.1:{web.servers[0].sockets[0].getsockname()[1]}"
            yield server
        finally:
            web.should_exit = True
            await task
