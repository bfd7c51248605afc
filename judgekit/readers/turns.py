"""The third stage of reading: traces that share a conversation's id wait for one another, and are then read as one."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from judgekit.errors import InputError, suggest
from judgekit.model.run_files import TRACES, is_run_folder
from judgekit.model.trace import Trace
from judgekit.readers.batching import batched
from judgekit.readers.format import Location, repeated_id
from judgekit.readers.joining import each_with_its_past, joined
from judgekit.readers.parsing import Batch, Parsed, RawRecord, ReadingRules, parse_batch
from judgekit.readers.splitting import MAX_RECORD
from judgekit.readers.spool import Spool
from judgekit.readers.values import conversation_id, seconds

UNITS = ("conversation", "turn", "trace")
MAX_TURNS = 2000
_RECORDED_IN = "recorded_in"
"""The metadata that keeps two conversations with one id apart, once they have been converted into one file."""

_decode_turns = msgspec.json.Decoder(list[tuple[Location, Trace]]).decode


class _Key(NamedTuple):
    """What the turns of one conversation have in common."""

    conversation: str
    task: str | None
    trial: int | None
    file: str | None
    """Of a turn with no time, since nothing would order it among those of another file."""


class Turn(NamedTuple):
    """A trace that waits for the rest of its conversation."""

    key: _Key
    encoded: bytes
    """Its place and itself."""


def checked_unit(unit: str | None) -> str:
    if unit is not None and unit not in UNITS:
        raise InputError(f"unknown unit {unit!r}. {suggest(unit, UNITS)}")
    return unit or "conversation"


def traces_or_turns(batch: Iterable[RawRecord], unit: str) -> Iterator[tuple[Location, Trace | Turn | str]]:
    """Like `parse_batch`. Give each Turn to `Conversations`, whose batches then come here too."""
    for raw in batch:
        if raw.reading.conversation is not None:
            yield from _read_conversation(raw, raw.reading.conversation, unit)
            continue
        for place, found in parse_batch([raw]):
            key = _key_of(found, place) if unit != "trace" and isinstance(found, Trace) else None
            yield place, Turn(key, msgspec.json.encode((place, found))) if key else found


def _key_of(trace: Trace, place: Location) -> _Key | None:
    conversation = conversation_id(trace.metadata)
    if conversation is None or _is_of_a_run(place.file):
        return None
    task = None if trace.task.id == trace.run_id else trace.task.id
    file = None if trace.started_at else str(trace.metadata.get(_RECORDED_IN, place.stem))
    return _Key(conversation, task, trace.trial, file)


def _is_of_a_run(file: str) -> bool:
    """A run's traces are those that its grades and labels name, so they stay as they are."""
    return file.endswith(TRACES) and is_run_folder(Path(file).parent)


def _read_conversation(raw: RawRecord, name: str, unit: str) -> Iterator[Parsed]:
    turns: dict[str, tuple[Location, Trace]] = {}
    for place, trace in _decode_turns(raw.data):
        if not trace.started_at and name != conversation_id(trace.metadata):
            trace.metadata.setdefault(_RECORDED_IN, place.stem)
        first, kept = turns.setdefault(trace.run_id, (place, trace))
        if kept is not trace:
            yield place, f"{place}: {repeated_id(trace.run_id)} The first is at {first}."
    in_order = sorted(turns.values(), key=lambda turn: seconds(turn[1].started_at) or 0)
    places, traces = [place for place, _ in in_order], [trace for _, trace in in_order]
    if len(traces) == 1:
        yield in_order[0]
    elif unit == "turn" or any(map(_has_expectations, traces[:-1])):
        yield from zip(places, each_with_its_past(traces), strict=True)
    else:
        yield places[0], joined(name, traces)


def _has_expectations(trace: Trace) -> bool:
    """One trace has one right answer, so joining would leave those of the earlier turns ungraded."""
    task = trace.task
    return any(one is not None for one in (task.reference, task.expected_tool_calls, task.expected_state))


class _Waiting(msgspec.Struct, gc=False):
    place: Location
    starts: "array[int]"
    """Of its turns, in the spool."""
    size: int = 0


class Conversations:
    """Holds only the places of the turns in memory."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._waiting: dict[_Key, _Waiting] = {}
        self._spool = Spool()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def close(self) -> None:
        self._spool.close()

    def add(self, place: Location, turn: Turn) -> None:
        if turn.key not in self._waiting:
            self._waiting[turn.key] = _Waiting(place, array("q"))
        waiting = self._waiting[turn.key]
        waiting.starts.append(self._spool.add(turn.encoded))
        waiting.size += len(turn.encoded)

    def batches(self) -> Iterator[Batch]:
        """A record for each conversation, once every turn has been added."""
        lengths = [len(waiting.starts) for waiting in self._waiting.values() if len(waiting.starts) > 1]
        if lengths and self._unit == "conversation":
            logging.getLogger("judgekit").warning(
                "Traces that share a conversation's id are read together: %s traces as %s. To grade each, give "
                "--unit turn, or --unit trace if the id marks no conversation.",
                f"{sum(lengths):,}",
                f"{len(lengths):,}",
            )
        yield from batched(self._records())

    def _records(self) -> Iterator[RawRecord]:
        uses = Counter(key.conversation for key in self._waiting)
        for key, waiting in self._waiting.items():
            if len(waiting.starts) > MAX_TURNS or waiting.size > MAX_RECORD:
                limits = f"{MAX_TURNS:,} turns or {MAX_RECORD >> 20} MB"
                problem = (
                    f"the conversation {key.conversation!r} has over {limits}. Give --unit trace to read each apart."
                )
                yield RawRecord(waiting.place, problem)
                continue
            parts = (key.file, key.conversation, key.task, key.trial)
            name = ":".join(str(part) for part in parts if part is not None)
            reading = ReadingRules(conversation=name if uses[key.conversation] > 1 else key.conversation)
            yield RawRecord(waiting.place, b"[%b]" % b",".join(self._spool.read(waiting.starts)), reading)
