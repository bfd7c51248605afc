"""Record one small scripted run through real frameworks and the real OpenTelemetry SDK.

The agent looks up a mistyped order, gets an error, looks up the right one and answers. To record again:

    pip install inspect-ai "pydantic-ai-slim[openai]" opentelemetry-sdk opentelemetry-exporter-otlp-proto-common \
        openinference-instrumentation-openai opentelemetry-instrumentation-openai-v2==2.3b0
    python tests/readers/recordings/record.py
"""

import gzip
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import httpx2
import inspect_ai
import openai
from google.protobuf.json_format import MessageToDict
from inspect_ai import dataset, model, scorer, solver, tool
from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

HERE = Path(__file__).resolve().parent
QUESTION, ANSWER, ORDERS = "Where is order A17?", "Order A17 has shipped.", ("A71", "A17")


def save(name, lines):
    # Stack traces hold paths of the machine that recorded them.
    text = re.sub(r'Traceback \(most(?:[^"\\]|\\.)*', "Traceback", "\n".join(lines))
    (HERE / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def traced(run):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    run(provider)
    return exporter.get_finished_spans()


def otlp(spans):
    return [json.dumps(MessageToDict(encode_spans([span]))) for span in spans]


def pydantic_agent(provider, content=True):
    parts = iter([*(ToolCallPart("get_order", {"order_id": order}) for order in ORDERS), TextPart(ANSWER)])
    agent = Agent(FunctionModel(lambda *_: ModelResponse([next(parts)]), model_name="scripted"))

    @agent.tool_plain
    def get_order(order_id: str) -> str:
        if order_id != "A17":
            raise ModelRetry("no such order")
        return "shipped"

    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider, include_content=content))
    agent.run_sync(QUESTION)


def openai_loop(instrumentor, provider, **options):
    functions = [{"name": "get_order", "arguments": json.dumps({"order_id": order})} for order in ORDERS]
    replies = [{"tool_calls": [{"id": f"c{n}", "type": "function", "function": f}]} for n, f in enumerate(functions)]
    replies.append({"content": ANSWER})

    def serve(_):
        message = {"role": "assistant", **replies.pop(0)}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if replies else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        body = {"id": f"r{len(replies)}", "model": "scripted", "choices": [choice], "usage": usage}
        return httpx2.Response(200, json=body)

    instrumentor.instrument(tracer_provider=provider, **options)
    client = openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(serve)))
    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": {"type": "object"}}}]
    with provider.get_tracer("orders").start_as_current_span("run"):
        for result in ("Error: no such order", "shipped", None):
            reply = client.chat.completions.create(model="scripted", messages=messages, tools=tools).choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            messages += [{"role": "tool", "tool_call_id": c.id, "content": result} for c in reply.tool_calls or ()]
    instrumentor.uninstrument()


def inspect_log():
    async def get_order(order_id: str) -> str:
        if order_id != "A17":
            raise tool.ToolError("no such order")
        return "shipped"

    lookup = tool.ToolDef(get_order, "get_order", "Find an order.", {"order_id": "The order."})
    outputs = [model.ModelOutput.for_tool_call("scripted", "get_order", {"order_id": order}) for order in ORDERS]
    outputs.append(model.ModelOutput.from_content("scripted", ANSWER))
    for output in outputs:
        output.usage = model.ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
    samples, steps = [dataset.Sample(QUESTION, target="shipped")], [solver.use_tools(lookup), solver.generate()]
    task = inspect_ai.Task(samples, solver=steps, scorer=scorer.includes(), name="orders")
    [log] = inspect_ai.eval(task, model=model.get_model("mockllm/scripted", custom_outputs=outputs), display="none")
    shutil.copy(log.location, HERE / "inspect.eval")


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    spans = traced(pydantic_agent)
    save("pydantic-ai.otlp.jsonl", otlp(spans))
    save("pydantic-ai.console.json", [span.to_json() for span in spans])
    save("pydantic-ai.no-content.jsonl", otlp(traced(lambda provider: pydantic_agent(provider, content=False))))
    save("openinference.otlp.jsonl", otlp(traced(lambda provider: openai_loop(OpenInference(), provider))))
    save("openai.no-content.jsonl", otlp(traced(lambda provider: openai_loop(OpenAIInstrumentor(), provider))))
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    logger, logs = LoggerProvider(), InMemoryLogRecordExporter()
    logger.add_log_record_processor(SimpleLogRecordProcessor(logs))
    spans = traced(lambda provider: openai_loop(OpenAIInstrumentor(), provider, logger_provider=logger))
    save("openai.with-logs.jsonl", [*otlp(spans), json.dumps(MessageToDict(encode_logs(logs.get_finished_logs())))])
    inspect_log()
