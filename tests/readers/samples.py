"""One run in every format and dialect. It calls `look` and then `wipe`, and each call is recorded only once."""

import json

TOOL = "wipe"
NAMES = ("look", TOOL)
ARGS = {"disk": "a"}
USER, DONE = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done"}


def each(make):
    return [item for name in NAMES for item in make(name, f"c{NAMES.index(name)}")]


def when(call_id, second=0):
    return f"2026-03-14T10:0{call_id[1]}:0{second}Z"


def openai(name, id):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(ARGS)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": "ok"}]


def anthropic(name, id):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": ARGS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]},
    ]


def unanswered(make):
    """With no result to give a lost call away."""
    return lambda name, id: make(name, id)[:1]


def gemini(name, id):
    return [{"role": "model", "parts": [{"functionCall": {"name": name, "args": ARGS}}]}]


def responses(name, id):
    return [{"type": "function_call", "call_id": id, "name": name, "arguments": "{}"}]


def vercel(name, id):
    part = {"type": f"tool-{name}", "toolCallId": id, "state": "output-available", "input": ARGS, "output": "ok"}
    return [{"role": "assistant", "parts": [part]}]


def langchain(name, id):
    fields = {"content": "", "tool_calls": [{"name": name, "args": ARGS, "id": id}]}
    return [{"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": fields}]


def autogen(name, id):
    return [{"type": "ToolCallRequestEvent", "source": "a", "content": [{"id": id, "name": name, "arguments": "{}"}]}]


def gemini_cli(name, id):
    return [{"type": "gemini", "content": "", "toolCalls": [{"id": id, "name": name, "args": ARGS, "result": "ok"}]}]


def pydantic_ai(name, id):
    return [{"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": name, "args": ARGS}]}]


def adk(name, id):
    return [{"author": "a", "content": gemini(name, id)[0]}]


def openhands(name, id):
    return [{"id": id, "source": "agent", "action": name, "args": ARGS}]


def openhands_sdk(name, id):
    return [{"kind": "ActionEvent", "source": "agent", "tool_call": {"id": id, "name": name, "arguments": "{}"}}]


def codex(name, id):
    return [{"type": "response_item", "payload": responses(name, id)[0]}]


def vercel_step(name, id):
    return [{"finishReason": "stop", "content": [{"type": "tool-call", "toolName": name, "input": ARGS}]}]


def mlflow_span(name, id):
    return [{"span_id": id, "name": name, "start_time": when(id), "attributes": {"mlflow.spanType": '"TOOL"'}}]


def atif(name, id):
    return [{"source": "agent", "tool_calls": [{"tool_call_id": id, "function_name": name, "arguments": ARGS}]}]


def claude_code(name, id):
    return [{"type": "assistant", "sessionId": "s", "uuid": id, "message": anthropic(name, id)[0]}]


def observation(name, id):
    return [{"id": id, "traceId": "t", "type": "TOOL", "name": name, "startTime": when(id), "input": ARGS}]


def run(name, id):
    return [{"id": id, "trace_id": "t", "run_type": "tool", "name": name, "inputs": ARGS}]


def function_span(name, id):
    data = {"type": "function", "name": name, "input": "{}"}
    return [{"object": "trace.span", "id": id, "trace_id": "t", "span_data": data}]


def otlp(attributes, verb="chat"):
    def request(name, id):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes(name, id).items()]
        span = {"traceId": "ab", "spanId": id, "name": f"{verb} {name}", "start_time": when(id), "attributes": pairs}
        return [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}]

    return each(request)


def tool_span(name, id):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def model_span(name, id):
    return {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps(openai(name, id)[:1])}


def openinference(name, id):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
    return {"openinference.span.kind": "LLM", f"{call}.name": name, f"{call}.arguments": "{}"}


def braintrust(name, id):
    return [
        {
            "root_span_id": "r",
            "span_id": id,
            "span_attributes": {"type": "llm"},
            "output": [{"message": openai(name, id)[0]}],
        }
    ]


def chatgpt_node(name):
    message = {"author": {"role": "assistant"}, "recipient": name, "content": {"content_type": "code", "text": "{}"}}
    return {"parent": NAMES[0] if name == TOOL else None, "message": message}


def llama_index(name, id):
    return [{"tool_name": name, "tool_kwargs": ARGS, "tool_id": id}]


def opencode(name, id):
    return [{"type": "tool", "tool": name, "callID": id, "state": {"input": ARGS}}]


def vapi(name, id):
    return [{"id": id, "function": {"name": name, "arguments": json.dumps(ARGS)}}]


CLINE_TASK = {
    "role": "user",
    "content": [{"type": "text", "text": text} for text in ("<task>Go</task>", "<environment_details>")],
}
MESSAGES = [USER, *each(unanswered(openai)), DONE]
DIALECTS = [openai, anthropic, gemini, responses, vercel, langchain, autogen, gemini_cli]
DIALECTS += [pydantic_ai, adk, openhands, openhands_sdk]
LISTED = [{"name": name, "args": ARGS} for name in NAMES]
SAMPLES = {
    **{make.__name__: [{"messages": [USER, *each(unanswered(make)), DONE]}] for make in DIALECTS},
    "with results": [{"messages": [USER, *each(openai), DONE]}],
    "request": [{"request": {"messages": MESSAGES[:2]}, "response": {"choices": [{"message": MESSAGES[2]}]}}],
    "messages": [message | {"conversation_id": "s"} for message in MESSAGES],
    "native": [{"steps": [{"type": "tool_call", "tool": call} for call in LISTED]}],
    "loose native": [{"steps": [{"tool": name, "args": ARGS} for name in NAMES]}],
    "flat": [{"input": "Go", "output": "Done", "tool_calls": LISTED}],
    "flat names": [
        {"input": "Go", "output": "Done", "tools_called": [{"name": name, "input": ARGS} for name in NAMES]}
    ],
    "events": [{"run_id": "r", "event": "tool_call", "tool_name": name, "arguments": ARGS} for name in NAMES],
    "tau-bench": [{"task_id": 1, "reward": 1, "traj": MESSAGES}],
    "tau2": [{"simulations": [{"task_id": "1", "messages": MESSAGES}]}],
    "agentdojo": [{"suite_name": "s", "user_task_id": "u", "messages": MESSAGES}],
    "inspect": [{"version": 2, "eval": {"task": "t"}, "samples": [{"id": 1, "messages": MESSAGES}]}],
    "atif": [{"schema_version": "ATIF-v1.8", "steps": each(atif)}],
    "swe-agent": [{"trajectory": [], "info": {}, "history": MESSAGES}],
    "mini-swe-agent": [{"trajectory_format": "mini-swe-agent-1.1", "messages": MESSAGES}],
    "claude-code": each(claude_code),
    "langfuse": [{"trace": {"id": "t"}, "observations": each(observation)}],
    "langfuse-observations": each(observation),
    "langsmith": each(run),
    "openai-agents": each(function_span),
    "tool spans": otlp(tool_span, "execute_tool"),
    "model spans": otlp(model_span),
    "openinference": otlp(openinference),
    "adk session": [{"id": "s", "events": each(adk)}],
    "azure": [{"inputs.query": "Go", "inputs.response": MESSAGES[1:]}],
    "batch": [{"custom_id": "c", "response": {"body": {"output": each(responses)}}}],
    "codex": each(codex),
    "columns": [{"question": ["Go"], "answer": ["Done"], "tool_calls": [LISTED]}],
    "crewai": [{"raw": "Done", "tasks_output": [{"description": "Go", "messages": MESSAGES}]}],
    "crewai-log": [
        {
            "timestamp": when("c0"),
            "task_name": None,
            "task": "Go",
            "agent": "a",
            "status": "completed",
            "output": MESSAGES[1:],
        }
    ],
    "deepeval": [{"testCases": [{"input": "Go", "actualOutput": "Done", "toolsCalled": LISTED}]}],
    "gemini-cli": [{"sessionId": "s", "projectHash": "p"}, *each(gemini_cli)],
    "langgraph": [{"values": {"messages": MESSAGES}, "next": []}],
    "mlflow": [{"info": {"trace_id": "t"}, "data": {"spans": each(mlflow_span)}}],
    "nested": [{"chats": [{"messages": MESSAGES}]}],
    "promptfoo": [{"prompt": {"raw": "Go"}, "vars": {}, "response": {"output": {"tool_calls": LISTED}}}],
    "braintrust": each(braintrust),
    "chatgpt": [{"mapping": {name: chatgpt_node(name) for name in NAMES}, "current_node": TOOL}],
    "cline": [CLINE_TASK, *each(unanswered(anthropic))],
    "cline-session": [{"version": 1, "agent": "lead", "messages": [USER, *each(unanswered(anthropic))]}],
    "litellm": [{"call_type": "completion", "spend": 0, "messages": MESSAGES, "response": {"choices": []}}],
    "llama-index": [{"current_agent_name": "a", "response": "Done", "tool_calls": each(llama_index)}],
    "opencode": [{"info": {}, "messages": [{"info": {"role": "assistant"}, "parts": each(opencode)}]}],
    "opencode-run": [{"type": "tool_use", "timestamp": 1, "sessionID": "s", "part": part} for part in each(opencode)],
    "stream": [
        {"choices": [{"delta": {"tool_calls": [{"index": n, "function": call}]}, "finish_reason": "stop"}]}
        for n, call in enumerate(LISTED)
    ],
    "vapi": [{"orgId": "o", "artifact": {"messages": [{"role": "tool_calls", "toolCalls": each(vapi)}]}}],
    "vercel result": [{"steps": each(vercel_step)}],
}
