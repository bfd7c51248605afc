"""A mapping to start from, guessed from the names in a file. What it cannot guess is left as a comment."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from judgekit.readers.content import is_known
from judgekit.readers.mappings.paths import find
from judgekit.readers.mappings.shape import Path, Shape
from judgekit.readers.mappings.spec import WHOLE_FILE
from judgekit.readers.shapes import in_words
from judgekit.readers.values import Record, moment

_MOST_KINDS, _MOST_DESCRIBED = 25, 60
_NEEDS_NO_QUOTES = re.compile(r"[\w(][\w .()'=&|`!\[\]-]*")
_A_KIND = re.compile(r"[\w .:/-]{1,40}")

_KINDS = "role speaker sender from author source actor who type kind event event_type message_type msg_type step_type"
_KINDS += " session_update action_type is_user is_bot is_created_by_user"
_TEXTS = "text content message utterance mes msg body value parts delta transcript output response answer"
_INPUTS = "input user_input question prompt query instruction user_message user_query request task problem goal user"
_OUTPUTS = "output final_answer final_response model_output model_response model_answer response completion"
_OUTPUTS += " prediction reply answer generation bot_response assistant_response assistant bot result"
_TOOLS = "tool_name function_name tool_call_name tool function name action"
_ARGUMENTS = "arguments args tool_args tool_input tool_arguments input parameters params action_input raw_input"
_RESULTS = "result tool_result output tool_output observation response content text return_value"
_CALL_IDS = "tool_call_id call_id tool_use_id tool_id"
_TIMES = "started_at start_time timestamp created_at create_time created time ts"
_RUN_IDS = "trace_id run_id session_id conversation_id thread_id chat_id"
_PARENTS = "parent_span_id parent_id parent_run_id parent_observation_id parent"
_SPEAKERS = {
    "reasoning": re.compile("think|thought|reason"),
    "system": re.compile("system|developer"),
    "user": re.compile("user|human|customer|caller|client|prompt"),
    "assistant": re.compile(r"assistant|agent|bot|(?:^|_)ai(?:_|$)|model|gpt|answer|reply"),
}
_OF_A_TOOL = re.compile("tool|function|action|observation|call(?!er)")
_SPAN_KINDS = {
    "model": "llm|generation|chat|model|completion",
    "tool": "tool",
    "retrieval": "retriev",
    "agent": "agent",
}


def draft(name: str, given: list[Record]) -> str:
    shape = Shape(given)
    described = shape.described()
    if len(described) > _MOST_DESCRIBED:
        described[_MOST_DESCRIBED:] = [f"and {len(described) - _MOST_DESCRIBED} more"]
    head = [f"# The records of {name} hold:", *(f"#   {line}" for line in described)]
    head.append("# What follows is a guess from those names. Check it: docs/mappings.md explains each key.")
    return "\n".join([*head, *_mapping(shape)]) + "\n"


def _mapping(shape: Shape) -> Iterator[str]:
    if runs := _runs(shape):
        yield _line("records", runs.expression)
        shape = Shape(runs.entries)
    if _are_spans(shape) or (len(shape.records) > 1 and _are_entries(shape)):
        run = shape.best(_RUN_IDS, str, int, such_that=lambda path: len(path.values) == len(shape.records))
        yield _line("group_by", run.expression if run else WHOLE_FILE)
        if not _are_spans(shape) and (time := _time(shape)):
            yield from ["fields:", *_lines("  ", started_at=time)]
        yield from _spans(shape) if _are_spans(shape) else ["steps:", *_rules(shape, "  ")]
        return
    lists = [(path, Shape(path.entries)) for path in shape.lists()]
    spans = next((path for path, inner in lists if _are_spans(inner)), None)
    entries = next((path for path, inner in lists if _are_entries(inner)), None)
    entries = entries or next((path for path, inner in lists if _call(inner) or _exchange(inner)), None)
    asked, answer = shape.best(_INPUTS, str), shape.best(_OUTPUTS, str)
    fields = _lines(
        "  ",
        id=shape.best(f"id uuid {_RUN_IDS}", str, int, such_that=lambda p: _are_distinct(p, len(shape.records))),
        started_at=_time(shape),
        model=shape.best("model model_name model_id", str),
        input=asked,
        output=answer,
        success=shape.best("success passed resolved solved", bool, such_that=lambda path: not path.depth),
        reference=shape.best("reference expected expected_output expected_answer ground_truth gold target ideal"),
    )
    if fields or not (spans or entries):
        yield from ["fields:", *fields]
    if spans:
        yield from _spans(Shape(spans.entries), spans)
    elif entries:
        yield from ["steps:", _line("  - each", entries.expression), "    steps:"]
        yield from _rules(Shape(entries.entries), "      ")
    elif not answer:
        yield "  output:  # the path of the agent's answer"


def _runs(shape: Shape) -> Path | None:
    """The list of runs, or of spans, in a record that only wraps them."""
    for path in shape.lists():
        inner = Shape(path.entries)
        if _are_spans(inner):
            return path if inner.best(_RUN_IDS) and len(shape.records) == 1 else None
        if _are_entries(inner):
            return None
        holds_steps = any(_are_entries(one) or _are_spans(one) for one in (Shape(p.entries) for p in inner.lists()))
        is_of_a_chat = re.search("turn|histor|message|exchange|request|step", path.name)
        if len(shape.records) == 1 and not is_of_a_chat and (holds_steps or _exchange(inner)):
            return path
    return None


def _are_distinct(path: Path, records: int) -> bool:
    return len(set(map(str, path.values))) == records


def _are_spans(shape: Shape) -> bool:
    has_content = all(shape.best(names, str, list, dict) for names in ("input inputs", "output outputs"))
    return has_content and bool(shape.best(f"{_PARENTS} children"))


def _are_entries(shape: Shape) -> bool:
    """Whether each is a thing that was said or done."""
    kind = _kind(shape)
    names = [_in_words(kind, value) for value in kind.values] if kind else []
    return any(_speaker(name) in ("user", "assistant") or _OF_A_TOOL.search(name) for name in names)


def _kind(shape: Shape, names: str = _KINDS) -> Path | None:
    def tells_kinds(path: Path) -> bool:
        kinds = set(map(str, path.values))
        is_common = 2 * len(path.values) > len(shape.records)
        return is_common and len(kinds) <= _MOST_KINDS and all(map(_A_KIND.fullmatch, kinds))

    varied = shape.best(names, str, bool, such_that=lambda p: tells_kinds(p) and len(set(map(str, p.values))) > 1)
    return varied or shape.best(names, str, bool, such_that=tells_kinds)


def _in_words(kind: Path, value: object) -> str:
    if isinstance(value, bool):
        return "user" if value == ("user" in kind.name) else "assistant"
    return in_words(str(value))


def _speaker(kind: str) -> str | None:
    return next((speaker for speaker, words in _SPEAKERS.items() if words.search(kind)), None)


def _time(shape: Shape, names: str = _TIMES) -> Path | None:
    # A small number counts from the start of the run.
    return shape.best(names, such_that=lambda p: p.values and moment(p.values[0]) and len(str(p.values[0])) > 8)


def _rules(shape: Shape, indent: str, speaker: str | None = None, above: str = "") -> Iterator[str]:
    kind = _kind(shape, "role speaker sender author" if above else _KINDS)
    if kind is None:
        yield from _rule(shape, indent, None, "", speaker)
        return
    groups = defaultdict(list)
    for entry in shape.records:
        if isinstance(value := find(kind.expression, entry), str | bool):
            groups[value].append(entry)
    for value, entries in groups.items():
        spelt = f"`{json.dumps(value)}`" if isinstance(value, bool) else f"'{value}'"
        when, inner = f"{above}{kind.expression} == {spelt}", Shape(entries)
        role = None if above else _kind(inner, "role speaker sender author")
        if role and role.expression != kind.expression and len(set(map(str, role.values))) > 1:
            yield from _rules(inner, indent, speaker, f"{when} && ")
        else:
            yield from _rule(inner, indent, when, _in_words(kind, value), speaker)


def _rule(shape: Shape, indent: str, when: str | None, kind: str, inherited: str | None) -> Iterator[str]:
    """The rules for one kind of entry."""
    speaker = _speaker(kind) or (inherited if "text" in kind or not kind else None)
    found: list[dict[str, Path | None]] = []
    nested = [path for path in shape.lists() if _call(Shape(path.entries))]
    if _OF_A_TOOL.search(kind) or not kind:
        result = {"result": shape.best(_RESULTS), "error": _error(shape), "id": shape.best(_CALL_IDS)}
        if call := _call(shape):
            found.append(call | result | {"id": result["id"] or shape.best("id")})
        elif result["result"] and kind and not nested:
            found.append(result)
    if not kind:
        found = [*_exchange(shape)[:1], *found, *_exchange(shape)[1:]]
    if speaker and not found and (said := shape.best(_TEXTS, str, list)):
        if all(map(is_known, said.entries)) and all("type" in part for part in said.entries):
            found.append({speaker: said})
        elif said not in nested:
            nested.append(said)
    opening = [_line("when", when)] if when else []
    for keys in found:
        is_chunk = re.search("delta|chunk", kind) and speaker in keys
        yield from _item(indent, [*opening, *_lines("", **keys), *(["chunk: true"] if is_chunk else [])])
    for path in nested:
        yield from _item(indent, [*opening, _line("each", path.expression), "steps:"])
        yield from _rules(Shape(path.entries), f"{indent}    ", speaker)
    if not (found or nested):
        keys_held = ", ".join(path.expression for path in shape.paths if not path.holds(dict))[:200]
        yield f"{indent}# Not guessed. Read it, or pass over it like this. It has: {keys_held}"
        yield from _item(f"{indent}# ", [*opening, "skip: true"])


def _error(shape: Shape) -> Path | None:
    error, worked = shape.best("error is_error"), shape.best("success ok", bool)
    if not worked:
        return error
    failed = f"{worked.expression} == `false`"
    return worked._replace(expression=f"{error.expression} || {failed}" if error else failed)


def _call(shape: Shape) -> dict[str, Path | None]:
    name, args = shape.best(_TOOLS, str), shape.best(_ARGUMENTS)
    is_definition = shape.best("description", str, such_that=lambda path: not path.depth)
    return {"call": name, "args": args} if name and args and not is_definition else {}


def _exchange(shape: Shape) -> list[dict[str, Path | None]]:
    asked, answer = shape.best(_INPUTS, str), shape.best(_OUTPUTS, str)
    return [{"user": asked}, {"assistant": answer}] if asked and answer else []


def _spans(shape: Shape, each: Path | None = None) -> Iterator[str]:
    kind = _kind(shape, "span_type span_kind run_type type kind event_type")
    yield "spans:"
    yield from _lines(
        "  ",
        each=each,
        children=shape.best("children", list),
        id=shape.best("span_id id event_id", str, int),
        parent=shape.best(_PARENTS),
        name=shape.best("name span_name op_name event_name", str),
        start=_time(shape, f"start_time start start_ns {_TIMES}"),
        end=_time(shape, "end_time ended_at finished_at end"),
        input=shape.best("input inputs"),
        output=shape.best("output outputs"),
        error=shape.best("error error_info exception error_message"),
        model=shape.best("model model_name", str),
        usage=shape.best("usage token_usage", dict),
        kind=kind,
    )
    yield "  kinds:  # model, tool, retrieval, agent, other or skip" if kind else "  kind:  # the path of a span's type"
    for value in dict.fromkeys(map(str, kind.values if kind else ())):
        guess = next((name for name, words in _SPAN_KINDS.items() if re.search(words, value.lower())), "other")
        yield f"    {json.dumps(value)}: {guess}"


def _item(indent: str, lines: list[str]) -> Iterator[str]:
    return (f"{indent}{'  ' if at else '- '}{line}" for at, line in enumerate(lines))


def _lines(indent: str, **paths: Path | None) -> list[str]:
    return [_line(indent + key, path.expression) for key, path in paths.items() if path]


def _line(key: str, expression: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(expression):
        return f"{key}: {expression}"
    return f"""{key}: '{expression.replace("'", "''")}'"""
