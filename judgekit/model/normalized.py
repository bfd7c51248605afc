"""What two traces are compared by: messages and calls, without events, reasoning or the spelling of JSON."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import Struct

from judgekit.model.trace import Trace
from judgekit.model.transcript import entries


class NormalizedStep(Struct):
    step: int
    shown: str
    kind: str
    """Moves of one kind are lined up with each other: a role, or a tool's name."""
    substance: dict[str, Any]

    @property
    def key(self) -> bytes:
        return msgspec.json.encode((self.kind, self.substance), order="sorted")


def normalized_steps(trace: Trace) -> Iterator[NormalizedStep]:
    for step, entry in zip_longest(trace.steps, entries(trace)):
        shown = str(entry).partition(" ")[2]
        if step and (call := step.tool):
            result = parse_arguments(call.result) if call.error is None else call.error
            yield NormalizedStep(entry.step, shown, call.name, {"args": call.args, "result": result})
        elif entry.text.strip() and (step is None or step.type == "message"):
            yield NormalizedStep(entry.step, shown, entry.speaker if step else "agent", {"text": entry.text.strip()})


def parse_arguments(args: Any) -> Any:
    """Arguments as an object where they are JSON text, and otherwise as they came."""
    if args in (None, ""):
        return {}
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(args) if isinstance(args, str) else args
    return args
