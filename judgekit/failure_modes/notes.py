"""Notes on what went wrong in single traces, by people or by a judge, and their grouping into failure modes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from judgekit.checks.values import brief
from judgekit.failure_modes.features import TraceFeatures
from judgekit.failure_modes.mining import MOST_MODES
from judgekit.judges.client import NoValidReply
from judgekit.judges.generation import generate_json
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts, json_format, json_object
from judgekit.judges.sender import RequestSkipped, Sender
from judgekit.model.label import newest
from judgekit.model.modes import MOST_EXAMPLES, Example, Mode
from judgekit.model.rows import applying
from judgekit.model.trace import Trace
from judgekit.runs.results import Results
from judgekit.utils.files import stable_random
from judgekit.utils.text import literal, one_line, slug

LONGEST_NOTE = 500
_MOST_EXPECTED_CALLS = 20

_TEXT = {"type": "string"}
_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_GROUP = json_object({"name": _TEXT, "description": _TEXT, "question": _TEXT, "notes": _NUMBERS})
_FORMAT = json_format("modes", {"modes": {"type": "array", "items": _GROUP}})
_SHOWN_TO_THE_JUDGE = 2


class Note(NamedTuple):
    id: str
    text: str
    step: int | None
    by_person: bool = False
    tags: tuple[str, ...] = ()


class NoNote(NamedTuple):
    why: Literal["no fault", "unclear", "no reply"]
    problem: str = ""


def peoples_notes(run: Results, failed: Collection[str]) -> dict[str, Note]:
    """By trace. What was written beside a pass says nothing of a failure, but for a failed trace's tags."""
    notes: dict[str, Note] = {}
    for label in applying(run.labelled_grades, newest(run.stored.labels).values(), run.scoring):
        is_pass = label.answer != "cleared" and label.result(run.scoring.criteria[label.criterion].pass_if) == "pass"
        if (label.tags and label.id in failed) or ((label.tags or label.note) and not is_pass):
            known = notes.get(label.id, Note(label.id, "", None))
            text = one_line(f"{known.text} {'' if is_pass else label.note}", LONGEST_NOTE)
            notes[label.id] = Note(label.id, text, known.step or label.step, True, (*known.tags, *label.tags))
    return notes


def sample_across_tasks(traces: Sequence[TraceFeatures], size: int) -> list[TraceFeatures]:
    """A sample of `size`, which takes a trace from every task before a second from any.

    Where there are more than it needs, they are sorted by what they did and taken at even steps.
    """
    # The first round has one trace of each task, the second another, and so on.
    rounds: dict[int, list[TraceFeatures]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for features in sorted(traces, key=lambda features: stable_random(features.id)):
        rounds[seen[features.task]].append(features)
        seen[features.task] += 1
    chosen: list[TraceFeatures] = []
    for found in rounds.values():
        if wanted := min(size - len(chosen), len(found)):
            found.sort(key=lambda features: sorted(features.plain))
            # The middle of each of `wanted` equal parts.
            chosen += [found[(2 * number + 1) * len(found) // (2 * wanted)] for number in range(wanted)]
    return chosen


async def judges_note(jury: Jury, trace: Trace, failed: bool, rank: int) -> Note | NoNote:
    prompts = jury.prompts
    question = prompts.render("note", failed=failed, expected=prompts.escape_tags(_expected_calls(trace)))
    try:
        reading = await jury.writer.ask(prompts.prefixes([trace])["ab"], question, 0, rank)
    except (NoValidReply, RequestSkipped) as problem:
        return NoNote("no reply", str(problem))
    if reading.answer != "yes" or not reading.reason:
        return NoNote("no fault" if reading.answer == "no" else "unclear")
    step = reading.step if any(step.step == reading.step for step in trace.steps) else None
    return Note(trace.run_id, one_line(reading.reason, LONGEST_NOTE), step)


def _expected_calls(trace: Trace) -> str:
    """Empty if the task does not say, and "none" if it expects no call."""
    expected = trace.task.expected_tool_calls
    if expected is None:
        return ""
    return "; ".join(f"{call.name}({brief(call.args, 600)})" for call in expected[:_MOST_EXPECTED_CALLS]) or "none"


class _Group(Struct):
    name: str
    description: str
    question: str
    notes: list[int]


class _Groups(Struct):
    modes: list[_Group]


def modes_from_tags(notes: Sequence[Note], of: int) -> Iterator[Mode]:
    """A mode for each tag, under the first of its spellings. `of` is the number of traces that have a note."""
    by_tag: dict[str, dict[str, Note]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for note in notes:
        for tag in note.tags:
            spelling = spellings.setdefault(slug(tag), tag.casefold())
            by_tag[spelling][note.id] = note
    for tag, own in by_tag.items():
        question = f'Does this run have the fault that reviewers call "{tag}"?'
        yield _mode(tag, f'Reviewers tagged it "{tag}".', question, list(own.values()), of)


def grouping_prompt(prompts: Prompts, notes: Sequence[Note]) -> str:
    shown = [{"text": prompts.escape_tags(note.text), "by_person": note.by_person} for note in notes]
    return prompts.redactor.redact(prompts.render("modes", notes=shown, most=MOST_MODES))


async def group_notes(jury: Jury, notes: Sequence[Note], of: int) -> list[Mode]:
    """The judge sorts the notes, each into one mode at most. Raises RequestFailure, RequestSkipped or BadReply."""
    sender = Sender(jury.writer.sender.endpoint, jury.shared, _FORMAT)
    try:
        groups = await generate_json(sender, grouping_prompt(jury.prompts, notes), _Groups, jury.cache)
    finally:
        await sender.close()
    left = dict(enumerate(notes, 1))
    modes = []
    for group in groups.modes:
        own = [left.pop(number) for number in sorted(set(group.notes)) if number in left]
        # One note of a judge's is no pattern.
        if group.question.strip() and (len(own) > 1 or any(note.by_person for note in own)):
            modes.append(_mode(group.name, group.description, group.question, own, of))
    return modes


def _mode(name: str, description: str, question: str, notes: Sequence[Note], of: int) -> Mode:
    examples = [Example(note.id, note.step, note.text) for note in notes[:MOST_EXAMPLES]]
    cases = [{"text": note.text, "answer": "yes"} for note in notes if note.text][:_SHOWN_TO_THE_JUDGE]
    criterion: dict[str, Any] = {"question": literal(one_line(question, 600)), "pass_if": "no"}
    if cases:
        criterion["examples"] = cases
    source: Literal["people", "judge"] = "people" if all(note.by_person for note in notes) else "judge"
    ids = [note.id for note in notes]
    return Mode(slug(name), one_line(description, 300), source, ids, of, len(ids) / of, examples, criterion)
