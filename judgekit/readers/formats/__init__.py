"""The formats that judgekit reads, one module each."""

from functools import lru_cache

from judgekit.readers.format import Format, LogFormat
from judgekit.readers.formats import (
    agentdojo,
    atif,
    chat,
    claude_code,
    events,
    flat,
    inspect_log,
    langfuse,
    langsmith,
    message_log,
    native,
    openai_agents,
    otel,
    swe_agent,
    tau2,
    tau_bench,
)
from judgekit.readers.values import Record

# The first that matches a record reads it, so the general ones come last.
_IN_ORDER: list[Format | LogFormat] = [
    tau_bench.FORMAT,
    tau2.FORMAT,
    agentdojo.FORMAT,
    inspect_log.FORMAT,
    atif.FORMAT,
    swe_agent.FORMAT,
    swe_agent.MINI,
    native.FORMAT,
    events.FORMAT,
    claude_code.FORMAT,
    openai_agents.FORMAT,
    langsmith.FORMAT,
    langfuse.FORMAT,
    langfuse.OBSERVATIONS,
    otel.FORMAT,
    chat.FORMAT,
    flat.FORMAT,
    message_log.FORMAT,
]
FORMATS = {format.name: format for format in _IN_ORDER}


def detect(record: Record) -> Format | LogFormat | None:
    for format in _candidates(tuple(record)):
        if format.matches(record):
            return format
    return None


@lru_cache(maxsize=256)
def _candidates(keys: tuple[str, ...]) -> list[Format | LogFormat]:
    return [format for format in _IN_ORDER if any(mark in keys for mark in format.marks)]
