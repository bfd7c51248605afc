"""The formats that judgekit reads: a module each, or a mapping."""

from functools import lru_cache

from judgekit.readers.format import Format, LogFormat
from judgekit.readers.formats import (
    adk,
    atif,
    azure,
    batch,
    chat,
    chatgpt,
    claude_code,
    cline,
    codex,
    columns,
    crewai,
    declared,
    deepeval,
    events,
    flat,
    gemini_cli,
    inspect_log,
    langfuse,
    langgraph,
    langsmith,
    lm_eval,
    message_log,
    mlflow,
    native,
    nested,
    openai_agents,
    otel,
    promptfoo,
    stream,
    swe_agent,
    tau2,
    tau_bench,
    vercel,
)
from judgekit.readers.values import Record

# The first that matches a record reads it, so the general ones come last.
_IN_ORDER: list[Format | LogFormat] = [
    tau_bench.FORMAT,
    tau2.FORMAT,
    declared.AGENTDOJO,
    declared.BRAINTRUST,
    declared.LITELLM,
    declared.OPENCODE,
    declared.OPENCODE_RUN,
    declared.VAPI,
    chatgpt.FORMAT,
    cline.FORMAT,
    cline.SESSION,
    lm_eval.FORMAT,
    inspect_log.FORMAT,
    atif.FORMAT,
    swe_agent.FORMAT,
    swe_agent.MINI,
    vercel.FORMAT,
    native.FORMAT,
    adk.FORMAT,
    mlflow.FORMAT,
    promptfoo.FORMAT,
    deepeval.FORMAT,
    azure.FORMAT,
    batch.FORMAT,
    crewai.FORMAT,
    crewai.LOG,
    codex.FORMAT,
    gemini_cli.FORMAT,
    events.FORMAT,
    claude_code.FORMAT,
    openai_agents.FORMAT,
    langsmith.FORMAT,
    langfuse.FORMAT,
    langfuse.OBSERVATIONS,
    otel.FORMAT,
    columns.FORMAT,
    chat.FORMAT,
    flat.FORMAT,
    declared.LLAMA_INDEX,
    stream.FORMAT,
    message_log.FORMAT,
    langgraph.FORMAT,
    nested.FORMAT,
]
FORMATS = {format.name: format for format in _IN_ORDER}


def detect(record: Record) -> Format | LogFormat | None:
    for format in _candidates(tuple(record)):
        if format.matches(record):
            return format
    return None


@lru_cache(maxsize=256)
def _candidates(keys: tuple[str, ...]) -> list[Format | LogFormat]:
    return [format for format in _IN_ORDER if not format.marks or any(mark in keys for mark in format.marks)]
