"""Which traces a page embeds, and how each is cut to fit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from judgekit.model.grade import Grade
from judgekit.model.normalized import normalized_steps
from judgekit.model.parts import ending_of, tools_of
from judgekit.model.trace import ASKED, Trace
from judgekit.model.transcript import TranscriptEntry, entries
from judgekit.reports.document import embedded
from judgekit.reports.slices import groups
from judgekit.runs.state import Snapshot
from judgekit.utils.text import as_text, cut_middle

MAX_TRACES = 600
MAX_TRACE_BYTES = 500_000
MAX_BLIND_BYTES = 8_000_000

_QUEUED_SHARE = 4
_SHORT = 60
_BYTES_A_STEP = 300
_IMAGES = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "gif", "webp"))


class Picker:
    """Remembers enough ids of each kind, so that a rare failure is shown however common another is."""

    def __init__(self) -> None:
        self._failed: dict[str, list[str]] = defaultdict(list)
        self._others: dict[str, list[str]] = defaultdict(list)

    def add(self, grade: Grade) -> None:
        if grade.outcome == "fail":
            kinds = [self._failed[name] for name, verdict in grade.explained.items() if verdict.status == "fail"]
        else:
            kinds = [self._others[grade.outcome]]
        for ids in kinds:
            if len(ids) < MAX_TRACES:
                ids.append(grade.id)

    def pick(self, first: Iterable[str]) -> set[str]:
        """`first`, then failures, with a tenth of the room kept for other traces to compare them with."""
        failed, others = _in_turn(self._failed.values()), _in_turn(self._others.values())
        ranked = dict.fromkeys(chain(first, islice(others, MAX_TRACES // 10), failed, others))
        return set(islice(ranked, MAX_TRACES))


def _in_turn(lists: Iterable[list[str]]) -> Iterator[str]:
    return (item for items in zip_longest(*lists) for item in items if item is not None)


def excerpts(
    run: Snapshot, ids: Collection[str], queued: Collection[str], room: int, blind: bool = False
) -> list[msgspec.Raw]:
    """The traces with their grades, as JSON within `room` bytes. What one leaves unused, the next may use.

    Those that are `queued` get a larger share, since a label is only as good as what the reviewer could read.
    A `blind` excerpt has nothing of its grade.
    """
    grades = {grade.id: grade for grade in run.grades(ids)}

    def pairs() -> Iterator[tuple[Grade, Trace | None]]:
        for trace in run.traces(ids):
            yield grades.pop(trace.run_id), trace
        yield from ((grade, None) for grade in grades.values())

    found: list[msgspec.Raw] = []
    shares = {name: _QUEUED_SHARE if name in queued else 1 for name in grades}
    unspent, trials = sum(shares.values()), Counter(grade.task_id for grade in grades.values())
    most = MAX_BLIND_BYTES if blind else MAX_TRACE_BYTES
    for grade, trace in pairs():
        its_room = min(most, room * shares[grade.id] // unspent)
        excerpt = excerpt_of(grade, trace, its_room, blind, to_compare=trials[grade.task_id] > 1)
        unspent -= shares[grade.id]
        if len(excerpt) <= room:
            room -= len(excerpt)
            found.append(msgspec.Raw(excerpt))
    return found


def excerpt_of(grade: Grade, trace: Trace | None, room: int, blind: bool, to_compare: bool) -> bytes:
    """Whole if it fits. Else images go, then steps from the middle, then the middles of the longest texts.

    What is cut does not depend on the verdicts, or it would show a blind reviewer where the judge looked. The cited
    steps are kept apart as `evidence`, by their place among the steps, for the view that shows verdicts.
    """
    fixed: dict[str, object] = {"id": grade.id, "outcome": grade.outcome}
    shown: dict[str, object] = {
        "task": grade.task_id,
        "trial": grade.trial,
        "model": grade.facts.model,
        "cost": grade.facts.cost_usd,
        "time": grade.facts.wall_time_s,
        "groups": [(field, str(value)) for field, value in groups(grade.facts)],
        "verdicts": grade.explained,
        "gaps": grade.gaps,
    }
    if blind:
        fixed, shown, grade = {"id": grade.id}, {}, replace(grade, verdicts={})
    steps, images = [], {}
    if trace:
        shown["asked"] = trace.metadata.get(ASKED, {})
        if to_compare and not blind:
            shown["moves"] = list(islice(_digests(trace), room // _BYTES_A_STEP))
        given = {"request": trace.request, "reference": trace.task.reference, "context": trace.task.context}
        given |= {"tools": tools_of(trace), "ending": ending_of(trace)}
        shown["answer_step"] = trace.answer_step and trace.answer_step.step
        shown |= {name: as_text(value) for name, value in given.items() if value is not None}
        steps = list(entries(trace))
        images = {s.step: [url for url in s.images if url.startswith(_IMAGES)] for s in trace.steps if s.images}
    if _length(steps, room) < room:
        whole = embedded(fixed | shown | {"steps": steps, "images": images})
        if len(whole) <= room:
            return whole
    return _cut_to_fit(fixed, shown, steps, grade, room)


def _cut_to_fit(
    fixed: dict[str, object], shown: dict[str, object], steps: list[TranscriptEntry], grade: Grade, room: int
) -> bytes:
    """An excerpt with `fixed` as it is, and with fewer steps and shorter texts until it is within `room`."""
    ends = max(1, room // _BYTES_A_STEP // 2)
    # Step 0 divides the two runs of a pair.
    kept = {place: step for place, step in enumerate(steps) if step.step == 0 or not ends <= place < len(steps) - ends}
    verdicts = [one for verdict in grade.verdicts.values() for one in (verdict, *verdict.items)]
    grounds = [(one.step, one.quote) for one in verdicts] + [(c.step, c.quote) for one in verdicts for c in one.also]
    cited = {step for step, _ in grounds}
    evidence = msgspec.to_builtins({place: step for place, step in enumerate(steps) if step.step in cited})
    quotes = [quote for _, quote in grounds if quote]
    plain, size = msgspec.to_builtins(shown | {"steps": kept}), room // 2
    while _length(kept.values(), size) > room:
        size //= 2
    while True:
        cut = embedded(fixed | _shortened(plain, size) | {"evidence": _shortened(evidence, size, quotes)})
        if len(cut) <= room or size <= _SHORT:
            return cut
        size //= 2


def _digests(trace: Trace) -> Iterator[tuple[int, int, int | None]]:
    """For finding where two traces part: each move's step, a digest of it, and one of the call alone."""
    for move in normalized_steps(trace):
        call = replace(move, substance={"args": move.substance["args"]}) if "args" in move.substance else None
        yield move.step, crc32(move.key), crc32(call.key) if call else None


def _length(steps: Iterable[TranscriptEntry], size: int) -> int:
    """A quick lower bound on the bytes that steps take when each is cut to `size`."""
    return sum(min(size, len(step.text) + len(step.result or "")) for step in steps)


def _shortened(value: Any, size: int, quotes: Collection[str] = ()) -> Any:
    """Every text within about `size`: its two ends, and whatever a verdict quoted from between them."""
    if isinstance(value, dict):
        return {key: _shortened(item, size, quotes) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_shortened(item, size, quotes) for item in value]
    return cut_middle(value, size, quotes) if isinstance(value, str) else value
