"""LangGraph, through LangChain's agent: judgekit run all --harness examples/harnesses/with_langgraph.py:run"""

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langsmith import tracing_context

from judgekit import ToolError


def run(task, model, tools):
    def adapt(name, description, parameters):
        def call(**arguments):
            try:
                return tools.call(name, arguments)
            except ToolError as error:
                return str(error)

        return StructuredTool(name=name, description=description, args_schema=parameters, func=call)

    graph = create_agent(
        ChatOpenAI(model=model.name, base_url=model.base_url),
        [adapt(**schema["function"]) for schema in tools.schemas],
        system_prompt=task.system,
    )
    with tracing_context(enabled=False):
        state = graph.invoke({"messages": [*task.history, {"role": "user", "content": task.input}]})
    return state["messages"][-1].text
