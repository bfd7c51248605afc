"""Which traces a page embeds, and how each is cut to fit."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any
from zlib import crc32

import msgspec
import numpy as np
from msgspec.structs import replace

from judgekit.metrics.columns import Flags
from judgekit.metrics.tally import groups
from judgekit.model.grade import Grade
from judgekit.model.normalized import normalized_steps
from judgekit.model.trace import ASKED, Trace
from judgekit.model.transcript import TranscriptEntry, ending_of, entries, tools_of
from judgekit.reports.document import embedded
from judgekit.runs.results import Results
from judgekit.utils.text import as_text, cut_middle

MAX_TRACES = 600
MAX_TRACE_BYTES = 500_000
MAX_BLIND_BYTES = 8_000_000

_QUEUED_SHARE = 4
_SHORT = 60
_BYTES_A_STEP = 300
_IMAGES = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "gif", "webp"))


def rows_to_show(run: Results, first: Iterable[str]) -> set[int]:
    """`first`, then each criterion's failures in turn, so that a rare one is shown however common another is.

    A tenth of the room is kept for other traces, to compare them with.
    """

    def some(flags: Flags) -> list[int]:
        rows: list[int] = np.flatnonzero(flags)[:MAX_TRACES].tolist()
        return rows

    fails = run.outcomes.where(lambda outcome: outcome == "fail")
    failed = _in_turn(some(flags & fails) for flags in run.failures.values())
    others = _in_turn(some((run.outcomes.codes == code) & ~fails) for code in range(len(run.outcomes.values)))
    ranked = dict.fromkeys(chain(run.tally.rows_of(first).values(), islice(others, MAX_TRACES // 10), failed, others))
    return set(islice(ranked, MAX_TRACES))


def _in_turn(lists: Iterable[list[int]]) -> Iterator[int]:
    return (item for items in zip_longest(*lists) for item in items if item is not None)


def excerpts(
    run: Results, rows: Iterable[int], queued: Collection[str], room: int, blind: bool = False
) -> list[msgspec.Raw]:
    """The traces with their grades, as JSON within `room` bytes. What one leaves unused, the next may use.

    Those that are `queued` get a larger share, since a label is only as good as what the reviewer could read.
    A `blind` excerpt has nothing of its grade.
    """
    grades = {row: run.grade(row) for row in sorted(rows)}
    found: list[msgspec.Raw] = []
    shares = {name: _QUEUED_SHARE if name in queued else 1 for name in (grade.id for grade in grades.values())}
    unspent, trials = sum(shares.values()), Counter(grade.task_id for grade in grades.values())
    most = MAX_BLIND_BYTES if blind else MAX_TRACE_BYTES
    for row, grade in grades.items():
        trace = run.stored.files.trace(row)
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
