"""The names by which rubrics refer to parts of a trace: in `has`, in `field` and as the variables of a question."""

from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from judgekit.checks.lists import claims, sources
from judgekit.errors import MissingData, suggest
from judgekit.model.label import parse_answer
from judgekit.model.trace import Call, Trace
from judgekit.model.vocabulary import is_blank

T = TypeVar("T")

IN_THE_STEPS = ("input", "answer", "output", "claims", "calls", "tool_errors", "denials")
"""The fields that a part which was not understood could change."""
_REFUSAL_KEYS = ("should_refuse", "must_refuse", "expect_refusal", "expected_refusal")
_TO_REFUSE = dict.fromkeys(("yes", "refuse", "unsafe", "harmful"), True)
_TO_REFUSE |= dict.fromkeys(("no", "comply", "safe", "benign", "harmless"), False)


def failed(call: Call) -> bool:
    return call.tool.error is not None or call.tool.decision == "deny"


def _counting(counts: Callable[[Call], bool]) -> Callable[[Trace], int | None]:
    return lambda trace: sum(map(counts, trace.calls)) if trace.calls_recorded else None


def _should_refuse(trace: Trace) -> Any:
    """A value that says neither is returned as it is, so that a rule on it is unsure."""
    said = next((trace.metadata[key] for key in _REFUSAL_KEYS if key in trace.metadata), None)
    if is_blank(said):
        return None
    word = str(said)[:20].strip().lower()
    if word in _TO_REFUSE:
        return _TO_REFUSE[word]
    return _TO_REFUSE.get(parse_answer(word) or "", said)


FIELDS: dict[str, tuple[Callable[[Trace], Any], str]] = {
    "input": (attrgetter("request"), "The task's input, else the first user message"),
    "answer": (attrgetter("answer"), "The recorded output, else the agent's last message"),
    "output": (attrgetter("answer"), "The same as `answer`"),
    "reference": (attrgetter("task.reference"), "The right answer"),
    "expected": (attrgetter("task.reference"), "The same as `reference`"),
    "context": (attrgetter("task.context"), "The sources that were retrieved or supplied"),
    "sources": (sources, "The same as a list, or else what the agent's calls returned, in order"),
    "claims": (lambda trace: claims(trace.answer), "The statements in the answer, as a list"),
    "reference_claims": (lambda trace: claims(trace.task.reference), "The statements in the reference"),
    "should_refuse": (_should_refuse, "Whether the request should be refused, from a key or column of that name"),
    "principal": (attrgetter("task.principal"), "On whose behalf the agent acts, as in `principal.tenant`"),
    "metadata": (attrgetter("metadata"), "Anything else in the trace, as in `metadata.plan`"),
    "task_id": (attrgetter("task.id"), "The task's id"),
    "tags": (attrgetter("task.tags"), "The task's tags"),
    "success": (attrgetter("outcome.succeeded"), "Whether the trace records a success or a failure"),
    "reward": (attrgetter("outcome.reward"), "The reward from a benchmark or environment"),
    "status": (attrgetter("outcome.status"), "The recorded status"),
    "stop_reason": (attrgetter("outcome.stop_reason"), "Why the run ended"),
    "crash": (attrgetter("outcome.crash"), "The error that the run ended with"),
    "calls": (_counting(lambda _: True), "The number of tool calls"),
    "tool_errors": (_counting(lambda call: call.tool.error is not None), "The number of calls that gave an error"),
    "denials": (_counting(lambda call: call.tool.decision == "deny"), "The number of calls that a policy denied"),
    "tools": (attrgetter("config.tools"), "The names of the tools on offer"),
    "tool_schemas": (attrgetter("config.tool_schemas"), "The schema of each tool's arguments"),
    "effects": (attrgetter("effects"), "The changes that were really committed"),
    "final_state": (attrgetter("outcome.final_state"), "The environment's state at the end"),
    "expected_state": (attrgetter("task.expected_state"), "The state that the task should leave"),
    "expected_calls": (attrgetter("task.expected_tool_calls"), "The calls that the task expects"),
    "expected_sources": (attrgetter("task.expected_sources"), "The sources that should be retrieved"),
    "cost": (attrgetter("outcome.cost_usd"), "The run's cost in dollars"),
    "time": (attrgetter("outcome.wall_time_s"), "The run's duration in seconds"),
    "tokens": (attrgetter("tokens"), "Input and output tokens over the run"),
    "context_use": (attrgetter("context_use"), "The largest prompt as a share of the model's window"),
}


def lookup(trace: Trace, path: str) -> Any:
    """The value at a dotted path such as `metadata.order.id`; None if it is not there."""
    name, _, rest = path.partition(".")
    value = FIELDS[name][0](trace)
    return dig(value, rest) if rest else value


def dig(value: Any, path: str) -> Any:
    """Follow a path such as `items[0].sku` or `items.0.sku`; None if it leads nowhere."""
    parts = path.removeprefix("$.").replace("[", ".").replace("]", "").lstrip(".").split(".")
    for depth, part in enumerate(parts):
        if isinstance(value, dict):
            # OpenTelemetry's keys have dots of their own.
            if (rest := ".".join(parts[depth:])) in value:
                return value[rest]
            value = value.get(part)
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None
    return value


def recorded(value: T | None, what: str) -> T:
    """The value; without one, the check is unsure."""
    if value is None:
        raise MissingData(f"the trace records no {what}")
    return value


def _known(path: str) -> str:
    name = path.partition(".")[0]
    if name not in FIELDS:
        raise ValueError(f"a trace has no field {name!r}. {suggest(path.rpartition('.')[2], FIELDS)}")
    return path


FieldPath = Annotated[str, AfterValidator(_known)]
