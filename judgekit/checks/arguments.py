"""Whether the arguments of calls are valid, within bounds and taken from somewhere."""

import re
from functools import lru_cache
from itertools import chain
from string import ascii_lowercase
from typing import Any

from pydantic import Field

from judgekit.checks.base import Guard
from judgekit.checks.calls import arguments, calls_to, named, snake_case
from judgekit.checks.fields import dig, recorded
from judgekit.checks.options import Bounded, Schema, violation
from judgekit.checks.values import brief, leaves, named_leaves
from judgekit.errors import MissingData
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names


class ValidArguments(Guard):
    """Every call's arguments are valid against its tool's JSON Schema.

    The schemas are the trace's own, unless `schema` gives one for `tools`. A tool with no schema is left out.

    Example: valid_arguments
    """

    tools: Names | None = None
    json_schema: Schema | None = Field(None, alias="schema")

    def run(self, trace: Trace) -> Verdict:
        calls = calls_to(trace, self.tools)
        schemas = {} if self.json_schema else recorded(trace.config.tool_schemas, "tool schemas")
        covered = [(call, schema) for call in calls if (schema := self.json_schema or schemas.get(call.tool.name))]
        # A call with no arguments on record may hide a fault, but must not hide the fault of a later one.
        for call, schema in sorted(covered, key=lambda pair: pair[0].tool.args is None):
            if problem := violation(schema, arguments(call)):
                return Verdict.of(False, f"in the call to {call.tool.name}, {problem}", call.step)
        return Verdict.of(True) if covered else Verdict.na("no call has a schema")


class Argument(Bounded, Guard):
    """Wherever a call has the argument `name`, it is within bounds.

    `name` may be a path, as in `payment.amount`. If no call to `tools` has it, the verdict is `na`.

    Example: {argument: {name: amount, tools: issue_refund, min: 0, max: 500}}
    """

    tools: Names | None = None

    def run(self, trace: Trace) -> Verdict:
        applied, doubt = False, None
        for call in calls_to(trace, self.tools):
            try:
                if (value := dig(arguments(call), self.name)) is None:
                    continue
                applied = True
                if problem := self.problem(value):
                    reason = f"in the call to {call.tool.name}, {self.name} is {brief(value)}{problem}"
                    return Verdict.of(False, reason, call.step)
            except MissingData as missing:
                # A call that cannot be read must not hide the fault of a later one.
                doubt = doubt or Verdict.unsure(str(missing), call.step)
        return doubt or (Verdict.of(True) if applied else Verdict.na(f"no call has the argument {self.name}"))


class GroundedArguments(Guard):
    """The values of the arguments `names` came from the task, the user or an earlier result, and were not made up.

    Names are looked for at any depth and in camel case too, and may use `*`. Values are compared word by word,
    ignoring case and the spaces or hyphens that a user typed within an id.

    Example: {grounded_arguments: [order_id, email]}
    """

    needs_whole_trace = ("pass", "na", "fail")

    names: Names = ("id", "ids", "*_id", "*_ids", "*Id")
    tools: Names | None = None

    def run(self, trace: Trace) -> Verdict:
        checked = {id(call.tool): call for call in calls_to(trace, self.tools)}
        known = _Mentions([trace.task.input, trace.task.context, trace.task.principal])
        applied = False
        for step in trace.steps:
            if call := checked.get(id(step.tool)):
                for name, value in named_leaves(arguments(call), ("*",)):
                    if not _is_named(name, self.names):
                        continue
                    applied = True
                    if not known.include(value) and not _typed_apart(as_text(value), trace, call.step):
                        if any(earlier.images for earlier in trace.steps if (earlier.step or 0) < call.step):
                            return Verdict.unsure(f"{name} {brief(value)} may have come from an image", call.step)
                        reason = f"{call.tool.name} was given {name} {brief(value)}, which nothing earlier mentions"
                        return Verdict.of(False, reason, call.step)
            if step.tool:
                known.unread.append([step.tool.result, step.tool.error])
            elif step.role != "assistant" and step.type != "reasoning":
                known.unread.append([step.content, step.data])
        return Verdict.of(True) if applied else Verdict.na(f"no call has an argument named {', '.join(self.names)}")


@lru_cache(maxsize=4096)
def _is_named(argument: str, names: tuple[str, ...]) -> bool:
    return named(argument, names) or named(snake_case(argument), names)


def _typed_apart(value: str, trace: Trace, before: int) -> bool:
    """People group an id as they like: `1234 5678` or `ab-17`."""
    characters = re.findall(r"[^\W_]", value)
    if not 2 < len(characters) <= _LONGEST_ID:
        return False
    spelt = re.compile(rf"(?<![^\W_]){'[-_. /]?'.join(characters)}(?![^\W_])", re.IGNORECASE | re.ASCII)
    said = (step.content for step in trace.steps if step.role == "user" and (step.step or 0) < before)
    return any(text and spelt.search(text) for text in chain([trace.task.input], said))


_LONGEST_ID = 64
# Whole ids and numbers; and other scripts, which have no spaces, by character.
_WORD = re.compile(r"[a-z0-9]+(?:[-_.@][a-z0-9]+)*|[^\W\x00-\x7f]")
_NUMBER_DRESSING = re.compile(r"(\.\d*[1-9])0+\b|\.(?<=\d\.)0+\b|,(?<=\d,)(?=\d{3}\b)")


class _Mentions:
    """The words of everything seen so far. A source is split into words once, and only when it is needed."""

    def __init__(self, first: Any) -> None:
        self.unread = [first]
        self._read: set[str] = set()
        self._words: set[str] = set()

    def include(self, value: Any) -> bool:
        wanted = _WORD.findall(_NUMBER_DRESSING.sub(r"\1", as_text(value).lower()))
        while not all(map(self._knows, wanted)):
            if not self.unread:
                return False
            text = "\n".join(map(as_text, leaves(self.unread.pop()))).lower().replace("\\n", " ")
            # Results mostly repeat earlier ones, and splitting costs far less than the patterns do.
            pieces = set(text.replace('"', " ").split()) - self._read
            self._read |= pieces
            text = " ".join(pieces)
            # 1,040 is one number in prose, and two in a list.
            for spelling in {text, _NUMBER_DRESSING.sub(r"\1", text)}:
                words = set(_WORD.findall(spelling))
                self._words.update(words, re.split("[-_@ ]", " ".join(words)))
        return True

    def _knows(self, word: str) -> bool:
        # A user who says 9502126 has given the order W9502126.
        number = word.lstrip(ascii_lowercase + "-")
        return word in self._words or (len(number) >= 5 and number in self._words)
