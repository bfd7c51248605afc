"""A command with its tools over MCP: judgekit run all --harness-cmd "python examples/harnesses/over_mcp.py"

It imports nothing from judgekit, and could be in any language.
"""

import asyncio
import json
import os
from pathlib import Path

from mcp import Client
from openai import AsyncOpenAI, omit


async def main():
    task = json.loads(Path(os.environ["JUDGEKIT_TASK"]).read_text())
    system = [{"role": "system", "content": task["system"]}] if task["system"] else []
    messages = [*system, *task["history"], {"role": "user", "content": task["input"]}]
    async with Client(os.environ["JUDGEKIT_MCP_URL"]) as server, AsyncOpenAI() as model:
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.input_schema},
            }
            for t in (await server.list_tools()).tools
        ]
        for _ in range(20):
            completion = await model.chat.completions.create(
                model=os.environ["OPENAI_MODEL"], messages=messages, tools=tools or omit
            )
            reply = completion.choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                result = await server.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})
    return "I stopped, because this is taking too many steps."


print(asyncio.run(main()))
