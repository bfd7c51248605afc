"""From notes to modes: by people's tags, and by a model's reading of the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from judgekit.failure_modes.mining import MOST_MODES
from judgekit.failure_modes.notes import Note
from judgekit.judges.generation import generate_json
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts, json_format, json_object
from judgekit.judges.sender import Sender
from judgekit.model.modes import MOST_EXAMPLES, Example, Mode
from judgekit.utils.text import literal, one_line, slug

_TEXT = {"type": "string"}
_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_GROUP = json_object({"name": _TEXT, "description": _TEXT, "question": _TEXT, "notes": _NUMBERS})
_FORMAT = json_format("modes", {"modes": {"type": "array", "items": _GROUP}})
_SHOWN_TO_THE_JUDGE = 2


class _Group(Struct):
    name: str
    description: str
    question: str
    notes: list[int]


class _Groups(Struct):
    modes: list[_Group]


def tagged(notes: Sequence[Note], of: int) -> Iterator[Mode]:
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


async def grouped(jury: Jury, notes: Sequence[Note], of: int) -> list[Mode]:
    """The judge sorts the notes, each into one mode at most. Raises RequestFailure, Unasked or BadReply."""
    sender = Sender(jury.clients[0].sender.endpoint, jury.shared, _FORMAT)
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
