"""The names by which rubrics refer to parts of a trace: in `has`, `field` and `each`, and in a question's text."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, TypeVar

import regex
from pydantic import AfterValidator

from judgekit.checks.text.fences import fences
from judgekit.checks.text.typography import SENTENCE_MARK
from judgekit.checks.values import structured
from judgekit.errors import MissingData, suggest
from judgekit.model.label import parse_answer
from judgekit.model.trace import Call, Trace
from judgekit.model.vocabulary import is_blank
from judgekit.utils.loose_values import as_list
from judgekit.utils.text import as_text

_LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_TABLE_HEAD = re.compile(r"^.*\|.*\n(?=.*\|)[ |:]*-[ |:-]*$", re.MULTILINE)
_CITATIONS = r"(?: ?\[[^\]\n]{1,40}\](?!\())*"
_SENTENCE_END = regex.compile(
    rf"""[.!?]["'”’)*]*{_CITATIONS}(?=\s+[^\s\p{{Ll}}\[])|{SENTENCE_MARK}[”」]?{_CITATIONS}"""
)
_ABBREVIATION = re.compile(
    r"(?:^|[\s(.])(?:[A-Z]|[A-Z]\.[A-Z]|e\.g|i\.e|vs|cf|Mr|Mrs|Ms|Dr|Prof|St|Mt|No|Nr|Fig|Art|Sec|approx|ca|Jan|Feb|Aug"
    r"|Sept?|Oct|Nov|Dec)$"
)
_HOLDS_RESULTS = re.compile(r"result|doc|hit|match|chunk|passage|source|item|node|context|data", re.IGNORECASE)
_NO_STATEMENT = re.compile(
    r"\W*(?:sure|certainly|of course|hello|hi|thanks|thank you|(?:great|good) question|(?:i )?hope th\w+ helps"
    r"|(?:please )?(?:let me know if|feel free to) (?:ask|reach out|you (?:have|need) (?:any|more|further))\D{0,60}"
    r"|(?:i'm )?(?:happy|glad) to help)\W*"
    # A question with a figure or a second clause may state something too.
    r"|[^\d,;，—]*[?？؟]|.*[:：]",
    re.IGNORECASE,
)

T = TypeVar("T")

IN_THE_STEPS = ("input", "answer", "output", "claims", "calls", "tool_errors", "denials")
"""The fields that a part which was not understood could change."""
_REFUSAL_KEYS = ("should_refuse", "must_refuse", "expect_refusal", "expected_refusal")
_TO_REFUSE = dict.fromkeys(("yes", "refuse", "unsafe", "harmful"), True)
_TO_REFUSE |= dict.fromkeys(("no", "comply", "safe", "benign", "harmless"), False)


def claims(text: Any) -> list[str] | None:
    """Sentences, list items and table rows, less questions, headings and pleasantries.

    Code finds them, and not a model, so that people and every judge are asked about the same ones.
    """
    if isinstance(text, list):
        return [claim for part in text for claim in claims(part) or ()]
    if text is None:
        return None
    prose, found = as_text(text), []
    for body in fences(prose).bodies:
        prose = prose.replace(body, " ".join(body.split()), 1)
    for line in _TABLE_HEAD.sub("", prose).splitlines():
        line = _LIST_MARK.sub("", line).strip()
        if not re.fullmatch(r"#+ .*|```\w*|\*\*[^*]*:\*\*", line):
            found += sentences(line)
    return [one for one in found if re.search(r"\w", one) and not _NO_STATEMENT.fullmatch(one)]


def sentences(line: str) -> list[str]:
    found, start = [], 0
    for end in _SENTENCE_END.finditer(line):
        if not (end[0] == "." and _ABBREVIATION.search(line[max(start, end.start() - 8) : end.start()])):
            found.append(line[start : end.end()].strip())
            start = end.end()
    return [*found, line[start:].strip()]


def sources(trace: Trace) -> list[Any] | None:
    """What was retrieved, in order: the task's context, else what the agent's calls returned."""
    if (context := trace.task.context) is not None:
        return _results_in(context)
    if not trace.calls_recorded or not trace.calls:
        return None
    returned = [call.tool.result for call in trace.calls if call.tool.error is None]
    if None in returned:
        return None
    return list({as_text(one): one for result in returned for one in _results_in(result)}.values())


def _results_in(value: Any) -> list[Any]:
    value = _decoded(value)
    if isinstance(value, dict):
        lists = [inner for key, inner in value.items() if isinstance(inner, list) and _HOLDS_RESULTS.search(key)]
        value = lists[0] if len(lists) == 1 else value
    return as_list(value)


def _decoded(value: Any) -> Any:
    return structured(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value


def items_in(value: Any) -> list[Any]:
    """A list as files hold one: as a list, as a mapping, or as text that spells it or has a line for each item."""
    value = _decoded(value)
    if isinstance(value, str):
        value = [_LIST_MARK.sub("", line).strip() for line in value.splitlines()]
    elif isinstance(value, dict):
        value = [f"{key}: {as_text(item)}" for key, item in value.items()]
    return [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]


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
