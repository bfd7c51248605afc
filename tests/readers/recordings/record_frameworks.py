"""Have real frameworks save one scripted run in each of their own ways, into `frameworks/`.

Their requirements conflict, so give each an environment of its own, with the packages that its function names:

    python tests/readers/recordings/record_frameworks.py pydantic_ai autogen
"""

import asyncio
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripted import ANSWER, QUESTION, get_order, serve

FOLDER = Path(__file__).resolve().parent / "frameworks"
MODEL, SYSTEM = "gpt-4o", "Help with orders."
QUIET = {
    **dict.fromkeys(("CREWAI_DISABLE_TELEMETRY", "MLFLOW_DISABLE_TELEMETRY", "RAGAS_DO_NOT_TRACK"), "true"),
    **dict.fromkeys(("PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE", "DEEPEVAL_TELEMETRY_OPT_OUT"), "1"),
    **dict.fromkeys(("CREWAI_TRACING_ENABLED", "PHOENIX_TELEMETRY_ENABLED", "LANGSMITH_TRACING"), "false"),
    **dict.fromkeys(("OPENAI_API_KEY", "GEMINI_API_KEY"), "none"),
    "LOGNAME": "dana",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def save(name, content):
    """Store a file, a text or a JSON value, without the paths of the machine that recorded it."""
    if isinstance(content, Path):
        content = content.read_text()
    text = content if isinstance(content, str) else json.dumps(content, default=str)
    for path in (Path.cwd(), Path(sys.prefix), Path(sys.base_prefix), FOLDER.parent):
        text = text.replace(str(path), "/app").replace(str(path).replace("/", r"\/"), "/app")
        text = text.replace(str(path).removeprefix("/"), "app")
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def save_frame(name, frame):
    save(f"{name}.csv", frame.to_csv())
    save(f"{name}.jsonl", frame.to_json(orient="records", lines=True, default_handler=str))


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True, timeout=120).stdout


def pydantic_ai():
    """pydantic-ai-slim[openai]"""
    from pydantic_ai import Agent, ModelRetry
    from pydantic_core import to_jsonable_python

    agent = Agent(f"openai-chat:{MODEL}", instructions=SYSTEM)

    @agent.tool_plain(name="get_order")
    def retrying(order_id: str) -> str:
        try:
            return get_order(order_id)
        except ValueError as error:
            raise ModelRetry(str(error)) from None

    result = agent.run_sync(QUESTION)
    save("pydantic-ai.messages.json", result.all_messages_json().decode())
    save("pydantic-ai.result.json", to_jsonable_python(result, fallback=str))


def autogen():
    """autogen-agentchat autogen-ext[openai]"""
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.conditions import TextMentionTermination
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    async def record():
        agent = AssistantAgent(
            "clerk", OpenAIChatCompletionClient(model=MODEL), tools=[get_order], max_tool_iterations=5
        )
        team = RoundRobinGroupChat([agent], termination_condition=TextMentionTermination("has shipped"))
        result = await team.run(task=QUESTION)
        save("autogen.result.json", result.model_dump_json())
        save("autogen.messages.json", [message.dump() for message in result.messages])
        save("autogen.agent-state.json", await agent.save_state())
        save("autogen.team-state.json", await team.save_state())

    asyncio.run(record())


def ag2():
    """ag2[openai]<0.10"""
    from autogen import AssistantAgent, UserProxyAgent, register_function

    agent = AssistantAgent("clerk", SYSTEM, llm_config={"model": MODEL, "cache_seed": None})
    user = UserProxyAgent("dana", human_input_mode="NEVER", code_execution_config=False)
    register_function(get_order, caller=agent, executor=user, description="Find an order.")
    save("ag2.result.json", vars(user.initiate_chat(agent, message=QUESTION, max_turns=3)))


def langgraph():
    """langgraph langchain-openai"""
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.prebuilt import ToolNode, create_react_agent
    from pydantic_core import to_jsonable_python

    tools, thread = ToolNode([get_order], handle_tool_errors=True), {"configurable": {"thread_id": "t1"}}
    graph = create_react_agent(ChatOpenAI(model=MODEL), tools, checkpointer=InMemorySaver())
    updates = list(graph.stream({"messages": [("user", QUESTION)]}, thread, stream_mode="updates"))
    state = graph.get_state(thread)
    save("langgraph.state.json", dumpd(state.values))
    save("langgraph.dicts.json", messages_to_dict(state.values["messages"]))
    save("langgraph.snapshot.json", to_jsonable_python(state._asdict()))
    save("langgraph.checkpoint.json", to_jsonable_python(graph.checkpointer.get(thread)))
    save("langgraph.history.json", to_jsonable_python([past._asdict() for past in graph.get_state_history(thread)]))
    save("langgraph.updates.json", to_jsonable_python(updates))
    save("langgraph.printed.json", state.values)
    save("langgraph.printed-list.json", state.values["messages"])
    save("langgraph.printed-state.json", {"input": QUESTION, "output": str(state.values)})


def adk():
    """google-adk litellm pandas"""
    from google.adk.agents import Agent
    from google.adk.evaluation.eval_case import EvalCase
    from google.adk.evaluation.eval_set import EvalSet
    from google.adk.evaluation.evaluation_generator import EvaluationGenerator
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner

    agent = Agent(
        name="clerk",
        model=LiteLlm(f"openai/{MODEL}"),
        tools=[get_order],
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
    )
    runner = InMemoryRunner(agent, app_name="orders")
    asyncio.run(runner.run_debug(QUESTION, user_id="u", session_id="s", quiet=True))
    session = asyncio.run(runner.session_service.get_session(app_name="orders", user_id="u", session_id="s"))
    save("adk.session.json", session.model_dump_json())
    save("adk.camel-session.json", session.model_dump_json(by_alias=True, exclude_none=True))
    save("adk.events.jsonl", "\n".join(event.model_dump_json(exclude_none=True) for event in session.events))
    case = EvalCase(eval_id="e", conversation=EvaluationGenerator.convert_events_to_eval_invocations(session.events))
    save("adk.evalset.json", EvalSet(eval_set_id="s", eval_cases=[case]).model_dump_json(exclude_none=True))


def crewai():
    """crewai"""
    from crewai import Agent, Crew, Task
    from crewai.tools import tool

    agent = Agent(role="Clerk", goal=SYSTEM, backstory="Careful.", llm=MODEL, tools=[tool("get_order")(get_order)])
    task = Task(description=QUESTION, expected_output="Its status.", agent=agent)
    output = Crew(agents=[agent], tasks=[task], output_log_file="log.json").kickoff()
    save("crewai.log.json", Path("log.json"))
    save("crewai.output.json", output.model_dump_json())
    save("crewai.task.json", task.output.model_dump_json())


def openhands():
    """openhands-sdk, on Python 3.12 or later"""
    from openhands.sdk import LLM, Agent, Conversation

    address = serve([("think", {"thought": "Look it up."}), ("finish", {"message": ANSWER})])
    agent = Agent(llm=LLM(model=f"openai/{MODEL}", base_url=address, api_key="none"), tools=[], system_prompt=SYSTEM)
    conversation = Conversation(agent, workspace=".", visualizer=None)
    conversation.send_message(QUESTION)
    conversation.run()
    save("openhands.events.json", [event.model_dump(mode="json") for event in conversation.state.events])


def openai_loop():
    import openai

    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": {"name": "get_order", "description": "Find an order."}}]
    for result in ("Error: no such order", "shipped", None):
        reply = openai.OpenAI().chat.completions.create(model=MODEL, messages=messages, tools=tools).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        messages += [{"role": "tool", "tool_call_id": c.id, "content": result} for c in reply.tool_calls or ()]
        yield from (json.loads(call.function.arguments) for call in reply.tool_calls or ())


def answer_with(lookup):
    for args in openai_loop():
        try:
            lookup(**args)
        except ValueError:
            continue
    return ANSWER


def mlflow():
    """mlflow openai"""
    import mlflow

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.openai.autolog()
    lookup = mlflow.trace(get_order, span_type="TOOL")
    mlflow.trace(lambda question: answer_with(lookup), name="clerk", span_type="AGENT")(QUESTION)
    mlflow.flush_trace_async_logging()
    trace = mlflow.get_trace(mlflow.get_last_active_trace_id())
    mlflow.log_feedback(trace_id=trace.info.trace_id, name="correct", value=True)
    mlflow.log_expectation(trace_id=trace.info.trace_id, name="expected_response", value="shipped")
    save("mlflow.trace.json", mlflow.get_trace(trace.info.trace_id).to_json())
    save_frame("mlflow.search", mlflow.search_traces())


def phoenix():
    """arize-phoenix openinference-instrumentation-openai openai opentelemetry-sdk<1.42"""

    os.environ |= {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": "46006", "PHOENIX_GRPC_PORT": "44317"}
    os.environ["PHOENIX_ALLOW_EXTERNAL_RESOURCES"] = "false"
    import phoenix
    from phoenix.client import Client
    from phoenix.otel import register

    address = phoenix.launch_app().url
    tracer = register(endpoint=f"{address}v1/traces", auto_instrument=True, verbose=False).get_tracer("orders")
    tracer.agent(lambda question: answer_with(tracer.tool(get_order)), name="clerk")(QUESTION)
    time.sleep(5)
    spans = Client(base_url=address).spans
    frame = spans.get_spans_dataframe(project_identifier="default")
    save_frame("phoenix.spans", frame)
    save("phoenix.api.json", spans.get_spans(project_identifier="default"))
    frame.drop(columns="events").to_parquet(FOLDER / "phoenix.spans.parquet")


def deepeval():
    """deepeval"""
    os.environ["DEEPEVAL_RESULTS_FOLDER"] = "results"
    from deepeval import evaluate
    from deepeval.dataset import EvaluationDataset, Golden
    from deepeval.metrics import ExactMatchMetric
    from deepeval.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn

    calls = [
        ToolCall(name="get_order", input_parameters={"order_id": "A71"}, output="Error: no such order"),
        ToolCall(name="get_order", input_parameters={"order_id": "A17"}, output="shipped"),
    ]
    fields = {"input": QUESTION, "actual_output": ANSWER, "expected_output": "shipped", "tools_called": calls}
    case = LLMTestCase(**fields, expected_tools=calls[1:], retrieval_context=["A17 left", "A18 waits"])
    save("deepeval.result.json", evaluate([case], [ExactMatchMetric()]).model_dump_json())
    save("deepeval.run.json", next(Path("results").iterdir()))
    save("deepeval.case.json", case.model_dump_json(by_alias=True))
    turns = [Turn(role="user", content=QUESTION), Turn(role="assistant", content=ANSWER, tools_called=calls)]
    save("deepeval.conversation.json", ConversationalTestCase(turns=turns).model_dump_json(by_alias=True))
    dataset = EvaluationDataset([Golden(**fields, retrieval_context=case.retrieval_context)])
    for kind in ("json", "jsonl", "csv"):
        save(f"deepeval.dataset.{kind}", Path(dataset.save_as(kind, "data")))
    save("deepeval.unanswered.json", Path(EvaluationDataset([Golden(input=QUESTION)]).save_as("json", "goldens")))


def ragas():
    """ragas langchain-community<0.4 pandas pillow"""
    from ragas import EvaluationDataset, MultiTurnSample, SingleTurnSample, evaluate
    from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
    from ragas.metrics import ExactMatch

    sample = SingleTurnSample(
        user_input=QUESTION, response=ANSWER, reference="shipped", retrieved_contexts=["A17 left"]
    )
    save_frame("ragas.scores", evaluate(EvaluationDataset([sample]), [ExactMatch()]).to_pandas())
    messages = [HumanMessage(content=QUESTION)]
    for order, result in (("A71", "Error: no such order"), ("A17", "shipped")):
        call = ToolCall(name="get_order", args={"order_id": order})
        messages += [AIMessage(content="", tool_calls=[call]), ToolMessage(content=result)]
    dataset = EvaluationDataset(
        [MultiTurnSample(user_input=[*messages, AIMessage(content=ANSWER)], reference_tool_calls=[call])]
    )
    dataset.to_jsonl("turns.jsonl")
    dataset.to_csv("turns.csv")
    save("ragas.turns.jsonl", Path("turns.jsonl"))
    save("ragas.turns.csv", Path("turns.csv"))


def azure():
    """azure-ai-evaluation"""
    from azure.ai.evaluation import F1ScoreEvaluator, evaluate

    Path("rows.jsonl").write_text(json.dumps({"query": QUESTION, "response": ANSWER, "ground_truth": "shipped"}))
    evaluate(data="rows.jsonl", evaluators={"f1": F1ScoreEvaluator()}, output_path="out.json")
    save("azure.result.json", Path("out.json"))


def promptfoo():
    """npm: promptfoo"""
    test = {"vars": {"order": "A17"}, "assert": [{"type": "contains", "value": "lost"}]}
    config = {"prompts": ["Where is order {{order}}?"], "providers": [f"openai:chat:{MODEL}"], "tests": [test]}
    Path("config.json").write_text(json.dumps(config))
    run("promptfoo", "eval", "-c", "config.json", "--no-cache", "-o", "out.json", "out.jsonl", "out.csv")
    for kind in ("json", "jsonl", "csv"):
        save(f"promptfoo.results.{kind}", Path(f"out.{kind}"))


def codex():
    """npm: @openai/codex"""
    address = serve([("exec_command", {"cmd": command}) for command in ("exit 3", "echo shipped")])
    Path(".codex").mkdir()
    Path("prompt.md").write_text(SYSTEM)
    Path(".codex/config.toml").write_text(
        f'model = "{MODEL}"\nmodel_provider = "scripted"\nmodel_instructions_file = "../prompt.md"\n'
        "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n"
        f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{address}"\n'
    )
    save("codex.exec.jsonl", run("codex", "exec", "--json", "--skip-git-repo-check", QUESTION))
    save("codex.rollout.jsonl", next(Path(".codex/sessions").rglob("*.jsonl")))


def gemini_cli():
    """npm: @google/gemini-cli"""
    os.environ["GOOGLE_GEMINI_BASE_URL"] = serve([("read_file", {"file_path": name}) for name in ("A71", "A17")])
    os.environ["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    Path("A17").write_text("shipped")
    Path(".gemini").mkdir()
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    Path(".gemini/settings.json").write_text(json.dumps(settings | {"general": {"enableAutoUpdate": False}}))
    command = ("gemini", "-m", "gemini-2.5-pro", "-p", QUESTION, "--output-format")
    save("gemini-cli.stream.jsonl", run(*command, "stream-json"))
    session = next(Path(".gemini").rglob("session-*"))
    save(f"gemini-cli.session{session.suffix}", session)
    save("gemini-cli.result.json", run(*command, "json"))


def opencode():
    """npm: opencode-ai"""
    address = serve([("bash", {"command": command, "description": "Run"}) for command in ("exit 3", "echo shipped")])
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": address}, "models": {MODEL: {}}}
    settings = {"provider": {"scripted": provider}, "model": f"scripted/{MODEL}", "autoupdate": False}
    Path("opencode.json").write_text(json.dumps(settings | {"share": "disabled", "permission": {"bash": "allow"}}))
    os.environ |= {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "PWD": str(Path.cwd()),
    }
    printed = run("opencode", "run", "--format", "json", *QUESTION.split())
    save("opencode.run.jsonl", printed)
    save("opencode.export.json", run("opencode", "export", json.loads(printed.splitlines()[0])["sessionID"]))


def aider():
    """aider-chat"""
    quiet = ("--no-git", "--no-check-update", "--no-analytics", "--no-show-release-notes", "--no-stream", "--yes")
    run("aider", *quiet, "--model", MODEL, "--openai-api-base", serve(), "--message", QUESTION)
    save("aider.history.md", Path(".aider.chat.history.md"))


def llama_index():
    """llama-index-core llama-index-llms-openai pydantic<2.12"""
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.memory import ChatMemoryBuffer
    from llama_index.llms.openai import OpenAI

    agent = FunctionAgent(tools=[get_order], llm=OpenAI(MODEL, api_base=serve()), streaming=False)
    memory = ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split)

    async def ask():
        return await agent.run(QUESTION, memory=memory)

    result = asyncio.run(ask())
    save("llama-index.result.json", result.model_dump(mode="json"))
    save("llama-index.messages.json", [message.model_dump(mode="json") for message in memory.get_all()])
    save("llama-index.memory.json", memory.to_string())
    memory.chat_store.persist("store.json")
    save("llama-index.store.json", Path("store.json"))


def converse(complete, tool=get_order):
    """The loop of an agent that has no framework."""
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": QUESTION}]
    while (reply := complete(model=MODEL, messages=messages[:], tools=tools).choices[0].message).tool_calls:
        [call] = reply.tool_calls
        try:
            result = tool(**json.loads(call.function.arguments))
        except ValueError as error:
            result = f"Error: {error}"
        messages += [reply.model_dump(exclude_none=True), {"role": "tool", "tool_call_id": call.id, "content": result}]
    return reply.content


def litellm():
    """litellm"""
    import litellm

    logged = []
    litellm.success_callback = [lambda about, *_: logged.append(about["standard_logging_object"])]
    converse(lambda **request: litellm.completion(**request, litellm_session_id="s1"))
    time.sleep(1)  # callbacks run in the background
    save("litellm.payloads.jsonl", "\n".join(json.dumps(payload, default=str) for payload in logged))


def braintrust():
    """braintrust openai pytest"""
    import braintrust
    from braintrust.logger import _internal_with_memory_background_logger
    from braintrust.test_helpers import init_test_exp, simulate_login
    from openai import OpenAI

    simulate_login()
    complete = braintrust.wrap_openai(OpenAI()).chat.completions.create
    with _internal_with_memory_background_logger() as sent:
        with init_test_exp("orders", "shop").start_span(
            "eval", type="eval", input=QUESTION, expected="shipped"
        ) as root:
            root.log(output=converse(complete, braintrust.traced(type="tool")(get_order)), scores={"right": 0})
            with root.start_span("right", type="score"):
                complete(model="judge", messages=[{"role": "user", "content": "Is it right?"}])
        save("braintrust.rows.json", {"events": sent.pop()})


def vercel():
    """npm: ai @ai-sdk/openai-compatible zod, where NODE_PATH finds them"""
    saved = json.loads(run("node", str(FOLDER.parent / "vercel.cjs"), QUESTION))
    for name, value in saved.items():
        save(f"vercel.{name}.json", value)


if __name__ == "__main__":
    os.environ |= QUIET | {"OPENAI_BASE_URL": serve()}
    for framework in sys.argv[1:]:
        os.chdir(tempfile.mkdtemp())
        os.environ["HOME"] = str(Path.cwd())
        globals()[framework]()
