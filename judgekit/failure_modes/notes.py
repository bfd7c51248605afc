"""Notes on what went wrong in single traces: people's, and a judge's on a varied sample."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from judgekit.checks.values import brief
from judgekit.failure_modes.features import TraceFeatures
from judgekit.judges.client import NoValidReply
from judgekit.judges.jury import Jury
from judgekit.judges.sender import RequestSkipped
from judgekit.model.trace import Trace
from judgekit.runs.keys import applying
from judgekit.runs.state import Snapshot
from judgekit.utils.files import lot
from judgekit.utils.text import one_line

LONGEST_NOTE = 500
_MOST_EXPECTED_CALLS = 20


class Note(NamedTuple):
    id: str
    text: str
    step: int | None
    by_person: bool = False
    tags: tuple[str, ...] = ()


def peoples_notes(run: Snapshot, failed: Collection[str]) -> dict[str, Note]:
    """By trace. What was written beside a pass says nothing of a failure, but for a failed trace's tags."""
    notes: dict[str, Note] = {}
    for label in applying(run, list(run.labels.latest().values())):
        is_pass = label.answer != "cleared" and label.status(run.scoring.criteria[label.criterion].pass_if) == "pass"
        if (label.tags and label.id in failed) or ((label.tags or label.note) and not is_pass):
            known = notes.get(label.id, Note(label.id, "", None))
            text = one_line(f"{known.text} {'' if is_pass else label.note}", LONGEST_NOTE)
            notes[label.id] = Note(label.id, text, known.step or label.step, True, (*known.tags, *label.tags))
    return notes


def varied(traces: Sequence[TraceFeatures], size: int) -> list[TraceFeatures]:
    """A sample of `size`, which takes a trace from every task before a second from any.

    Where there are more than it needs, they are sorted by what they did and taken at even steps.
    """
    # The first round has one trace of each task, the second another, and so on.
    rounds: dict[int, list[TraceFeatures]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for signs in sorted(traces, key=lambda signs: lot(signs.id)):
        rounds[seen[signs.task]].append(signs)
        seen[signs.task] += 1
    chosen: list[TraceFeatures] = []
    for found in rounds.values():
        if wanted := min(size - len(chosen), len(found)):
            found.sort(key=lambda signs: sorted(signs.plain))
            # The middle of each of `wanted` equal stretches.
            chosen += [found[(2 * number + 1) * len(found) // (2 * wanted)] for number in range(wanted)]
    return chosen


async def judges_note(jury: Jury, trace: Trace, failed: bool, rank: int) -> Note | str | None:
    """None if it finds no fault, and the reason if it gave no reply."""
    prompts = jury.prompts
    question = prompts.render("note", failed=failed, expected=prompts.escape_tags(_expected_calls(trace)))
    try:
        reading = await jury.clients[0].ask(prompts.prefixes([trace])["ab"], question, 0, rank)
    except (NoValidReply, RequestSkipped) as problem:
        return str(problem)
    if reading.answer != "yes" or not reading.reason:
        return None
    step = reading.step if any(step.step == reading.step for step in trace.steps) else None
    return Note(trace.run_id, one_line(reading.reason, LONGEST_NOTE), step)


def _expected_calls(trace: Trace) -> str:
    """Empty if the task does not say, and "none" if it expects no call."""
    expected = trace.task.expected_tool_calls
    if expected is None:
        return ""
    return "; ".join(f"{call.name}({brief(call.args, 600)})" for call in expected[:_MOST_EXPECTED_CALLS]) or "none"
