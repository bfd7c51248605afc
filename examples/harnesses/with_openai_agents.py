"""OpenAI Agents SDK: judgekit run all --harness examples/harnesses/with_openai_agents.py:run"""

from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI

from judgekit import ToolError

set_tracing_disabled(True)


async def run(task, model, tools):
    def adapt(name, description, parameters):
        async def call(_, arguments):
            try:
                return await tools.acall(name, arguments)
            except ToolError as error:
                return str(error)

        return FunctionTool(name, description, parameters, call, strict_json_schema=False)

    agent = Agent(
        "assistant",
        instructions=task.system,
        model=OpenAIChatCompletionsModel(model.name, AsyncOpenAI(base_url=model.base_url)),
        tools=[adapt(**schema["function"]) for schema in tools.schemas],
    )
    result = await Runner.run(agent, [*task.history, {"role": "user", "content": task.input}])
    return result.final_output
