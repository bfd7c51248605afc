"""pydantic-ai: judgekit run all --harness examples/harnesses/with_pydantic_ai.py:run"""

from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from judgekit import ToolError

Agent.instrument_all(False)


async def run(task, model, tools):
    def adapt(name, description, parameters):
        async def call(**arguments):
            try:
                return await tools.acall(name, arguments)
            except ToolError as error:
                return str(error)

        return Tool.from_schema(call, name, description, parameters)

    agent = Agent(
        OpenAIChatModel(model.name, provider=OpenAIProvider(base_url=model.base_url)),
        instructions=task.system,
        tools=[adapt(**schema["function"]) for schema in tools.schemas],
    )
    history = [
        ModelRequest.user_text_prompt(m["content"]) if m["role"] == "user" else ModelResponse([TextPart(m["content"])])
        for m in task.history
    ]
    return (await agent.run(task.input, message_history=history)).output
