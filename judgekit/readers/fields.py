"""Everything in a record besides its steps. Known keys find their field, and the others are kept."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from judgekit.model.trace import Config, Effect, ExpectedCall, Outcome, TaskInfo, Trace, success_of
from judgekit.model.vocabulary import is_blank, is_crash, is_no_error
from judgekit.readers.calls import add_call
from judgekit.readers.content import read_tools
from judgekit.readers.conversation import NO_OUTCOME, Conversation, split_thinking, tokens
from judgekit.readers.format import Location
from judgekit.readers.shapes import ARGUMENTS
from judgekit.readers.values import (
    Record,
    amount,
    count,
    dollars,
    duration,
    in_milliseconds,
    in_seconds,
    integer,
    literal,
    mapping,
    moment,
    pick,
    records,
    run_seconds,
    success,
    text,
    truth,
    without,
    word,
    words,
)


def _as_is(value: Any) -> Any:
    return value


def add_calls(conversation: Conversation, value: Any) -> None:
    """Add calls that are listed apart from any message: as objects, or by name."""
    value = literal(value)
    calls = value if isinstance(value, list) else (words(value) or [value])
    for call in calls:
        add_call(conversation, call)


def expected_calls(value: Any) -> list[ExpectedCall] | None:
    """Gold calls, written as names or as calls."""
    if value is None or (isinstance(value, str) and is_blank(value) and value != "[]"):
        return None
    conversation = Conversation()
    add_calls(conversation, value)
    if not conversation.calls_recorded:
        return None
    calls = [step.tool for step in conversation.steps if step.tool]
    return [ExpectedCall(call.name, call.args if isinstance(call.args, dict) else None) for call in calls]


def _effects(value: Any) -> list[Effect] | None:
    if not isinstance(value, list):
        return None
    effects = [effect if isinstance(effect, dict) else {"kind": effect} for effect in value]
    return [
        Effect(text(pick(e, "kind", "type", "name")) or "", text(e.get("tool")), e.get("args"), integer(e.get("step")))
        for e in effects
    ]


def _principal(value: Any) -> Record | None:
    return value if isinstance(value, dict) else {"user": value}


def _texts(value: Any) -> Record:
    return {name: text(said) or "" for name, said in mapping(value).items()}


def _error(value: Any) -> str | None:
    return None if is_no_error(value) or value in ("no", "No", "NO", "n", "N") else text(value)


def _crash(value: Any) -> str | None:
    """For keys that have other uses too, and so are read only where they name a crash."""
    return value if isinstance(value, str) and is_crash(value) else None


class _Key(NamedTuple):
    rank: int
    key: str
    section: str
    field: str
    read: Callable[[Any], Any]


def _section_and_field(path: str) -> tuple[str, str]:
    section, field = path.split(".")
    return section, field


# Where a value goes, how it is read, and the keys that mean it at the top of a record. The first key wins.
_FIELDS: list[tuple[str, Callable[[Any], Any], str]] = [
    ("trace.run_id", word, "run_id id trace_id custom_id uuid"),
    ("trace.trial", integer, "trial epoch"),
    ("trace.started_at", moment, "started_at timestamp start_time created_at"),
    ("trace.effects", _effects, "effects"),
    ("trace.calls_recorded", truth, "calls_recorded"),
    ("trace.content_recorded", truth, "content_recorded"),
    ("trace.not_understood", words, "not_understood"),
    ("task.key", text, "task_key"),
    ("task.id", word, "task_id scenario_id instance_id"),
    ("task.input", text, "input task"),
    ("task.reference", _as_is, "reference expected_output expected ground_truth reference_answer ideal target"),
    ("task.reference", _as_is, "expected_answer expected_response correct_answer gold_answer ideal_answer gold"),
    ("task.reference", _as_is, "reference_output ground_truths truth"),
    # Where both are given, DeepEval's `context` is what should have been retrieved.
    ("task.context", _as_is, "retrieved_contexts retrieval_context context contexts"),
    ("task.expected_tool_calls", expected_calls, "expected_tool_calls expected_tools reference_tool_calls"),
    ("task.expected_state", _as_is, "expected_state"),
    ("task.expected_sources", words, "expected_sources"),
    ("task.principal", _principal, "principal"),
    ("task.tags", words, "tags"),
    ("config.model", word, "model model_name model_version"),
    ("config.maker", word, "maker"),
    ("config.harness_version", word, "harness_version"),
    ("config.system_prompt_hash", word, "system_prompt_hash"),
    ("config.tool_schema_version", word, "tool_schema_version"),
    ("config.tools", lambda value: value if isinstance(value, list) else None, "tools functions tool_definitions"),
    ("config.tool_schemas", lambda value: {name: mapping(value, name) for name in mapping(value)}, "tool_schemas"),
    ("config.tool_descriptions", _texts, "tool_descriptions"),
    ("config.context_window", count, "context_window"),
    ("outcome.status", word, "status outcome"),
    ("outcome.success", success, "success is_success succeeded"),
    ("outcome.reward", amount, "reward"),
    ("outcome.output", text, "output final_answer final_output"),
    ("outcome.stop_reason", word, "stop_reason"),
    ("outcome.error", _error, "error error_message exception traceback"),
    ("outcome.error", _crash, "state exit_status finish_reason termination_reason"),
    ("outcome.error", lambda value: "crashed" if truth(value) else None, "crashed is_error"),
    ("outcome.error", lambda value: "timed out" if truth(value) else None, "timed_out"),
    ("outcome.final_state", _as_is, "final_state"),
    ("outcome.cost_usd", dollars, "cost_usd cost"),
    ("outcome.wall_time_s", in_seconds, "wall_time_s duration_s latency_s"),
    ("outcome.wall_time_s", run_seconds, "latency_ms duration_ms"),
    ("outcome.wall_time_s", duration, "latency duration"),
    ("outcome.input_tokens", count, "input_tokens prompt_tokens"),
    ("outcome.output_tokens", count, "output_tokens completion_tokens"),
    ("outcome.human_intervened", truth, "human_intervened"),
]
_RANKED = [(path, read, key) for path, read, keys in _FIELDS for key in keys.split()]
_TOP_KEYS = {key: _Key(rank, key, *_section_and_field(path), read) for rank, (path, read, key) in enumerate(_RANKED)}
# Inside a section's own object, each field also goes by its own name: `id` there is the task's.
_SECTION_KEYS = {(key.section, name): key for key in reversed(_TOP_KEYS.values()) for name in (key.key, key.field)}
_SPELLINGS: dict[object, str] = {
    **dict.fromkeys((amount, dollars, in_seconds, run_seconds), "1234.5"),
    **dict.fromkeys((integer, count), "1234"),
    **dict.fromkeys((truth, success), "true"),
    moment: "2026-03-14T09:30:00Z",
}
# Fields that a verdict may rest on, and what a trace says if one of them cannot be read.
_MUST_READ = dict.fromkeys(("success", "reward", "status"), NO_OUTCOME)
_MUST_READ["expected_tool_calls"] = "expected calls that could not be read"
_OF_A_REQUEST = ("request_id", "requestId", "status_code", "statusCode", "http_status", "call_type", "endpoint")
KNOWN_KEYS = _TOP_KEYS.keys()
REFERENCES = [key for path, _, key in _RANKED if path == "task.reference"]


def build_trace(record: Record, conversation: Conversation, place: Location) -> Trace:
    """A trace of these steps, from a record whose keys for the steps have been taken out."""
    if "status" in record and not record.keys().isdisjoint(_OF_A_REQUEST):
        set_request_status_aside(record)
    parts: dict[str, Record] = {"trace": {}, "task": {}, "config": {}, "outcome": {}}
    metadata = record.pop("metadata") if isinstance(record.get("metadata"), dict) else {}
    settings: Record = {}
    for section in ("task", "config", "outcome"):
        if section in record and isinstance(record.get(section), dict):
            parts[section], rest = _read_section(section, record.pop(section), conversation, place)
            (settings if section == "config" else metadata).update(rest)
    ending = record.get("outcome")
    for known in sorted(map(_TOP_KEYS.__getitem__, record.keys() & KNOWN_KEYS)):
        _, key, section, field, read = known
        if (given := record[key]) is None or given == "":
            del record[key]
        elif field in parts[section]:
            continue
        elif (value := read(given)) is None:
            _note_unread(known, given, conversation, place)
        else:
            parts[section][field] = value
            del record[key]
    config, outcome = Config(**parts["config"], settings=settings), Outcome(**parts["outcome"])
    if config.tools or conversation.tools:
        _describe_tools(config, conversation)
    if outcome.output:
        thought, outcome.output = split_thinking(outcome.output)
        conversation.think(thought)
    if outcome.success is None and outcome.reward is not None:
        outcome.success = success_of(outcome.reward)
    if ending is not None:
        _take_ending(outcome, ending)
    if outcome.input_tokens is None and "usage" in record:
        outcome.input_tokens, outcome.output_tokens = tokens(record["usage"])
    top, task = parts["trace"], TaskInfo(**parts["task"])
    if "run_id" not in top:
        top["run_id"] = place.id
    metadata = record | metadata
    record.clear()
    trace = Trace(**top, steps=conversation.steps, task=task, config=config, outcome=outcome, metadata=metadata)
    return conversation.finish(trace)


def set_request_status_aside(record: Record) -> None:
    """In a log of requests, `success` says that the model replied, and not that the reply was right."""
    if success(record.get("status")):
        record["request_status"] = record.pop("status")


def _describe_tools(config: Config, conversation: Conversation) -> None:
    """Turn the definitions of the tools, the record's or else the messages', into names, schemas and descriptions."""
    definitions = config.tools or conversation.tools
    # Some logs list under `tools` the calls that were made.
    conversation.unread += [tool for tool in records(definitions) if tool.keys() & {*ARGUMENTS, "input", "result"}]
    offered = read_tools(definitions)
    config.tools = offered["tools"]
    config.tool_schemas = config.tool_schemas or offered["tool_schemas"]
    config.tool_descriptions = config.tool_descriptions or offered["tool_descriptions"]


def _take_ending(outcome: Outcome, ending: Any) -> None:
    """Unlike a status, where `ok` only says that the run ended, a word under `outcome` says how well it went."""
    if not outcome.error:
        outcome.error = None if outcome.crash else _crash(ending)
    if outcome.success is None:
        outcome.success = success(ending)


def _read_section(section: str, given: Record, conversation: Conversation, place: Location) -> tuple[Record, Record]:
    """The fields in a section's own object, and what fits none of them."""
    fields: Record = {}
    rest = given.pop("settings") if section == "config" and isinstance(given.get("settings"), dict) else {}
    for key, value in without(given).items():
        known = _SECTION_KEYS.get((section, key))
        # A field's own name wins over any other key that means it.
        if known is None or (known.field != key and given.get(known.field) is not None):
            rest[key] = value
        elif (typed := known.read(value)) is not None:
            fields[known.field] = typed
        else:
            rest[key] = value
            _note_unread(known, value, conversation, place)
    return fields, rest


def _note_unread(key: _Key, value: Any, conversation: Conversation, place: Location) -> None:
    _warn_unclear(key.read, key.key, value, place)
    if key.field in _MUST_READ and not is_blank(value):
        conversation.doubts.append(_MUST_READ[key.field])


def latency_ms(source: Record, place: Location) -> float | None:
    """How long a step or an event took."""
    if (found := in_milliseconds(source.get("latency_ms"))) is None:
        _warn_unclear(run_seconds, "latency_ms", source.get("latency_ms"), place)
    return found


def _warn_unclear(read: Callable[[Any], Any], key: str, value: Any, place: Location) -> None:
    if isinstance(value, str) and read in _SPELLINGS and not is_blank(value):
        advice = f"Write them like {_SPELLINGS[read]}."
        warn_once(f"{place.file}: some `{key}` values are unclear, so they count as not recorded. {advice}")


@cache
def warn_once(message: str) -> None:
    logging.getLogger("judgekit").warning("%s", message)
