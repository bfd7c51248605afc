"""Pair two sets of traces by task."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import msgspec

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.utils.files import fingerprint


class Pair(NamedTuple):
    id: str
    a: Trace
    b: Trace


class _Held(NamedTuple):
    task: str
    named: bool
    """False where the id is only a file's name and a position in it."""
    request: str | None
    trial: int
    offset: int


class Matching:
    """By task id, or by the request itself where the sides share no id; then trial by trial.

    The traces wait in `spool`, so that memory holds only an index.
    """

    def __init__(self, spool: IO[bytes], a: Iterable[Trace], b: Iterable[Trace]) -> None:
        self._spool = spool
        sides = [[self._hold(trace) for trace in side] for side in (a, b)]
        ids = [{held.task for held in side if held.named} for side in sides]
        by_id = ids[0] & ids[1]
        tasks: dict[str | None, tuple[list[_Held], list[_Held]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate(sides):
            for held in sorted(side, key=lambda held: held.trial):
                tasks[held.task if by_id else held.request][index].append(held)
        tasks.pop(None, None)
        self._tasks = [list(zip(*trials, strict=False)) for trials in tasks.values()]
        paired = sum(map(len, self._tasks))
        if not paired:
            raise InputError("the two sides share no task id and no request. Give matching runs the same task id.")
        self.unmatched = {"a": len(sides[0]) - paired, "b": len(sides[1]) - paired}

    def __iter__(self) -> Iterator[Pair]:
        for trials in self._tasks:
            for number, (a, b) in enumerate(trials):
                name = trials[0][0].task
                yield Pair(name if len(trials) == 1 else f"{name}#{number}", self._read(a), self._read(b))

    def _hold(self, trace: Trace) -> _Held:
        named = trace.task.id != trace.run_id or not re.search(r":\d+$", trace.run_id)
        request = trace.request and fingerprint(trace.request)
        held = _Held(trace.task.id, named, request, trace.trial or 0, self._spool.tell())
        self._spool.write(msgspec.json.encode(trace) + b"\n")
        return held

    def _read(self, held: _Held) -> Trace:
        self._spool.seek(held.offset)
        return msgspec.json.decode(self._spool.readline(), type=Trace)
