"""What a record that is no trace does hold, and what the user can try."""

import re
from typing import Any

from judgekit.readers.dialects.printed import is_printed
from judgekit.readers.messages import is_message
from judgekit.readers.shapes import in_words, is_inner_span, is_of_the_run
from judgekit.readers.values import Record, records

RUN_THE_AGENT = "Run the agent first, and grade what comes back."
GIVE_A_MAPPING = "give a mapping: `judgekit convert FILE --draft` writes one to start from."

_ASKS = re.compile(r"(?:^|_)(?:input|question|query|prompt|instruction|vars|scenario|user_content|task)s?$")
_ANSWERS = re.compile(r"(?:^|_)(?:answer|output|response|reply|result|completion|prediction|generation|text)s?(?:_|$)")
_SCORES = re.compile(r"score|metric|precision|recall|faithfulness|relevan|accuracy|pass_rate")
_DEEPEST = 4


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and (is_message(value[0]) or is_printed(value[0]))


def conversations_in(record: Record, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], list[Any]]:
    """Each list of messages in a record, by the keys that lead to it."""
    found = {}
    for key, value in record.items():
        if not is_of_the_run(key):
            continue
        if is_conversation(value):
            found[*path, key] = value
        elif isinstance(value, dict) and len(path) < _DEEPEST:
            found |= conversations_in(value, (*path, key))
    return found


def explain_no_answers(record: Record) -> str:
    filled = [key for key, value in record.items() if value and not isinstance(value, int | float)]
    texts = [key for key in filled if _ANSWERS.search(in_words(key)) and is_of_the_run(key)]
    if texts:
        return (
            f"no field is known to hold the answer ({_keys(record)}). Name it, as in --column output={texts[0][:40]!r}."
        )
    advice = "Or, if a field holds the agent's answer, name it with --column output=NAME."
    return f"a task with no answer to grade ({_keys(record)}). {RUN_THE_AGENT} {advice}"


def explain_unrecognised(record: Any) -> str:
    if not isinstance(record, dict) or not record:
        return _unknown("it has no keys")
    if is_inner_span(record):
        return _unknown("it has a parent, so it is one part of a run")
    paths = [".".join(path)[:80] for path in conversations_in(record)]
    if len(paths) > 1:
        return f"several lists of messages ({', '.join(paths[:4])}). Name one, as in --column messages={paths[0]!r}."
    for key, value in record.items():
        if is_of_the_run(key) and (members := records(value)) and _asks(members[0]):
            return f"not a trace in a known format: under `{key[:40]}`, {explain_no_answers(members[0])}"
    if _asks(record):
        return f"not a trace in a known format: {explain_no_answers(record)}"
    if any(_SCORES.search(key.lower()) for key in record):
        advice = "Export each run's input and output."
        return f"not a trace in a known format: scores, without the runs ({_keys(record)}). {advice}"
    return _unknown(_keys(record))


def _asks(record: Record) -> bool:
    return any(isinstance(value, str | list | dict) and _ASKS.search(in_words(key)) for key, value in record.items())


def _unknown(found: str) -> str:
    return f"not a trace in a known format ({found}). To read it, {GIVE_A_MAPPING}"


def _keys(record: Record) -> str:
    return f"its keys are {', '.join(list(record)[:8])[:200]}"
