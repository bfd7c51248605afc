"""Everything in a record besides its steps. Known keys find their field, and the others are kept."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from judgekit.readers.conversation import Conversation, split_thinking, tokens
from judgekit.readers.format import Place
from judgekit.readers.messages import add_call
from judgekit.readers.parts import read_tools
from judgekit.readers.typed import amount, moment, truth, word, words
from judgekit.readers.values import Record, integer, mapping, pick, text, without
from judgekit.records.trace import Config, Effect, ExpectedCall, Outcome, Task, Trace, success_of


def _as_is(value: Any) -> Any:
    return value


def expected_calls(value: Any) -> list[ExpectedCall] | None:
    """Gold calls, written as names or as calls."""
    if value is None:
        return None
    conversation = Conversation()
    for call in value if isinstance(value, list) else words(value) or [value]:
        add_call(conversation, call)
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


class _Key(NamedTuple):
    rank: int
    key: str
    section: str
    field: str
    read: Callable[[Any], Any]


# Where a value goes, how it is read, and the keys that mean it at the top of a record. The first key wins.
_FIELDS: list[tuple[str, Callable[[Any], Any], str]] = [
    ("trace.run_id", word, "run_id id trace_id custom_id uuid"),
    ("trace.trial", integer, "trial epoch"),
    ("trace.started_at", moment, "started_at timestamp start_time created_at"),
    ("trace.effects", _effects, "effects"),
    ("trace.calls_recorded", truth, "calls_recorded"),
    ("task.id", word, "task_id scenario_id instance_id"),
    ("task.input", text, "input task"),
    ("task.reference", _as_is, "reference expected_output expected ground_truth reference_answer ideal target"),
    ("task.reference", _as_is, "expected_answer expected_response correct_answer gold_answer ideal_answer gold"),
    ("task.context", _as_is, "context contexts retrieved_contexts retrieval_context"),
    ("task.expected_tool_calls", expected_calls, "expected_tool_calls expected_tools"),
    ("task.expected_state", _as_is, "expected_state"),
    ("task.expected_sources", words, "expected_sources"),
    ("task.principal", _principal, "principal"),
    ("task.tags", words, "tags"),
    ("config.model", word, "model model_name model_version"),
    ("config.maker", word, "maker"),
    ("config.harness_version", word, "harness_version"),
    ("config.system_prompt_hash", word, "system_prompt_hash"),
    ("config.tool_schema_version", word, "tool_schema_version"),
    ("config.tools", lambda value: value if isinstance(value, list) else None, "tools functions"),
    ("config.tool_schemas", lambda value: {name: mapping(value, name) for name in mapping(value)}, "tool_schemas"),
    ("config.context_window", integer, "context_window"),
    ("outcome.status", word, "status outcome"),
    ("outcome.success", truth, "success"),
    ("outcome.reward", amount, "reward"),
    ("outcome.output", text, "output final_answer final_output"),
    ("outcome.stop_reason", word, "stop_reason"),
    ("outcome.error", lambda value: text(value) if value and truth(value) is not False else None, "error"),
    ("outcome.final_state", _as_is, "final_state"),
    ("outcome.cost_usd", amount, "cost_usd cost"),
    ("outcome.wall_time_s", amount, "wall_time_s duration_s latency_s"),
    ("outcome.wall_time_s", lambda value: (ms := amount(value)) and ms / 1000, "latency_ms duration_ms"),
    ("outcome.input_tokens", integer, "input_tokens prompt_tokens"),
    ("outcome.output_tokens", integer, "output_tokens completion_tokens"),
    ("outcome.human_intervened", truth, "human_intervened"),
]
_RANKED = [(path, read, key) for path, read, keys in _FIELDS for key in keys.split()]
_TOP_KEYS = {key: _Key(rank, key, *path.partition(".")[::2], read) for rank, (path, read, key) in enumerate(_RANKED)}
# Inside a section's own object, each field also goes by its own name: `id` there is the task's.
_SECTION_KEYS = {(key.section, name): key for key in reversed(_TOP_KEYS.values()) for name in (key.key, key.field)}
_SPELLINGS: dict[object, str] = {amount: "1234.5", integer: "1234", moment: "2026-03-14T09:30:00Z", truth: "true"}
KNOWN_KEYS = _TOP_KEYS.keys()


def build_trace(record: Record, conversation: Conversation, place: Place) -> Trace:
    """A trace of these steps, from a record whose keys for the steps have been taken out."""
    parts: dict[str, Record] = {"trace": {}, "task": {}, "config": {}, "outcome": {}}
    metadata = record.pop("metadata") if isinstance(record.get("metadata"), dict) else {}
    settings: Record = {}
    for section in ("task", "config", "outcome"):
        if isinstance(record.get(section), dict):
            parts[section], rest = _read_section(section, record.pop(section), place)
            (settings if section == "config" else metadata).update(rest)
    for _, key, section, field, read in sorted(_TOP_KEYS[key] for key in record.keys() & KNOWN_KEYS):
        if record[key] is None or record[key] == "":
            del record[key]
        elif field not in parts[section] and (value := _read(read, key, record[key], place)) is not None:
            parts[section][field] = value
            del record[key]
    config, outcome = Config(**parts["config"], settings=settings), Outcome(**parts["outcome"])
    if config.tools:
        config.tools, schemas = read_tools(config.tools)
        config.tool_schemas = config.tool_schemas or schemas
    if outcome.output:
        thought, outcome.output = split_thinking(outcome.output)
        conversation.think(thought)
    if outcome.success is None:
        outcome.success = success_of(outcome.reward)
    if outcome.input_tokens is None and "usage" in record:
        outcome.input_tokens, outcome.output_tokens = tokens(record["usage"])
    top = {"run_id": place.id, "calls_recorded": conversation.calls_recorded, **parts["trace"]}
    task = Task(**parts["task"])
    return Trace(**top, steps=conversation.steps, task=task, config=config, outcome=outcome, metadata=record | metadata)


def _read_section(section: str, given: Record, place: Place) -> tuple[Record, Record]:
    """The fields in a section's own object, and what fits none of them."""
    fields: Record = {}
    rest = given.pop("settings") if section == "config" and isinstance(given.get("settings"), dict) else {}
    for key, value in without(given).items():
        known = _SECTION_KEYS.get((section, key))
        wanted = known and (known.field == key or given.get(known.field) is None)
        if known and wanted and (typed := _read(known.read, key, value, place)) is not None:
            fields[known.field] = typed
        else:
            rest[key] = value
    return fields, rest


def _read(read: Callable[[Any], Any], key: str, value: Any, place: Place) -> Any:
    typed = read(value)
    if typed is None and value and isinstance(value, str) and read in _SPELLINGS:
        _warn_once(place.file, key, _SPELLINGS[read])
    return typed


@cache
def _warn_once(file: str, key: str, example: str) -> None:
    message = "%s: some `%s` values are unclear, so they count as not recorded. Write them like %s."
    logging.getLogger("judgekit").warning(message, file, key, example)
