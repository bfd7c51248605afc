"""The figures that a grade carries about its trace."""

from typing import Any

from judgekit.model.grade import Facts, ToolUse
from judgekit.model.trace import Trace
from judgekit.readers.values import CONVERSATION_IDS
from judgekit.utils.files import fingerprint

_LOOP = 3
_MOST_KEYS = 40
_LONGEST_VALUE = 100


def facts_of(trace: Trace) -> Facts:
    outcome, calls, answer = trace.outcome, trace.calls, trace.answer
    known = trace.calls_recorded
    return Facts(
        model=trace.config.model,
        config=_configuration(trace),
        tags=trace.task.tags,
        metadata=_scalars(trace.metadata),
        started_at=trace.started_at,
        steps=trace.agent_steps if known else None,
        tool_calls=len(calls) if known else None,
        tokens=trace.tokens,
        cost_usd=outcome.cost_usd,
        wall_time_s=outcome.wall_time_s,
        answer_chars=None if answer is None else len(answer),
        context_use=trace.context_use,
        looped=len(trace.longest_loop) >= _LOOP if known else None,
        denials=len([call for call in calls if call.tool.decision == "deny"]) if known else None,
        human_intervened=outcome.human_intervened,
        stop_reason=outcome.stop_reason,
        tools=_tool_use(trace) if calls else {},
    )


def _tool_use(trace: Trace) -> dict[str, ToolUse]:
    used: dict[str, ToolUse] = {}
    for step in trace.steps:
        if (call := step.tool) and call.by == "agent":
            use = used.get(call.name) or used.setdefault(call.name, ToolUse(0))
            use.calls += 1
            use.errors += call.error is not None
            if step.latency_ms is not None:
                use.latencies_ms += (round(step.latency_ms, 1),)
    return used


def _configuration(trace: Trace) -> dict[str, Any]:
    config, first = trace.config, trace.steps[0] if trace.steps else None
    system_prompt = first.content if first and first.role == "system" else None
    named = {
        "harness_version": config.harness_version,
        "system_prompt_hash": config.system_prompt_hash or (system_prompt and fingerprint(system_prompt)),
        "tool_schema_version": config.tool_schema_version or (config.tool_schemas and fingerprint(config.tool_schemas)),
        "tools": config.tools and sorted(config.tools),
    }
    return _scalars(config.settings) | {name: value for name, value in named.items() if value}


def _scalars(values: dict[str, Any]) -> dict[str, Any]:
    """What is short enough to slice by. One level of nesting is flattened, as in `user.plan`."""
    short: dict[str, Any] = {}
    for key, value in values.items():
        for name, item in ((f"{key}.{k}", v) for k, v in value.items()) if isinstance(value, dict) else ((key, value),):
            if isinstance(item, int | float) or (isinstance(item, str) and len(item) <= _LONGEST_VALUE):
                short[name] = item
            if len(short) == _MOST_KEYS:
                # `--add` tells by these whether a trace continues one that the run has.
                return short | {name: str(values[name]) for name in CONVERSATION_IDS if values.get(name)}
    return short
