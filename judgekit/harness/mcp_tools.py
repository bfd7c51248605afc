"""A trial's tools over MCP's streamable HTTP, for harnesses that are commands."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.requests import Request

from judgekit.errors import ToolError
from judgekit.harness.recorder import Stopped
from judgekit.harness.sandbox import Sandbox
from judgekit.utils.text import as_text


@asynccontextmanager
async def mcp_app(sandbox_for: Callable[[Request], Sandbox]) -> AsyncIterator[StreamableHTTPASGIApp]:
    """One stateless server for all trials: a request's path says whose tools it means."""

    async def list_tools(context: Any, _: object) -> types.ListToolsResult:
        tools = sandbox_for(context.request).scenario.tools.items()
        return types.ListToolsResult(
            tools=[types.Tool(name=name, description=t.description, input_schema=t.params) for name, t in tools]
        )

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = as_text(await sandbox_for(context.request).call(params.name, params.arguments)), False
        except (ToolError, Stopped) as error:
            text, failed = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    server = Server("judgekit", on_list_tools=list_tools, on_call_tool=call_tool)
    sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with sessions.run():
        yield StreamableHTTPASGIApp(sessions)
