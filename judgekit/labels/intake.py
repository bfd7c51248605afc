"""Taking labels into a run: each gets its reviewer, its time, what was read and the sample that it answers."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from judgekit.errors import InputError, suggest
from judgekit.labels.files import RANDOM
from judgekit.metrics.sampling import given_sample
from judgekit.metrics.tally import key_of
from judgekit.model.grade import Grade
from judgekit.model.label import VIEWER, JudgeAtLabelling, Label, newest, reference, reviewer_name, timestamp
from judgekit.model.rows import CRITERION, TRACE, criterion_key, item_of, row_key, trace_key
from judgekit.model.run_files import REVIEW
from judgekit.model.units import unit_of
from judgekit.redaction.pseudonyms import id_digest
from judgekit.store.manifest import UNTAGGED, place_of
from judgekit.store.snapshot import Draft, Snapshot
from judgekit.utils.files import fingerprint
from judgekit.utils.tables import plain_name

_LIVE = ("", REVIEW, VIEWER)
"""Where answers are given there and then. Any other file may be a copy that was made long ago."""


class Intake(Struct):
    counts: Counter[Literal["new", "corrected", "repeated"]] = field(default_factory=Counter)
    refused: list[str] = field(default_factory=list)
    """For each label that fits nothing in the run: its place, and why."""
    contradictions: list[list[Label]] = field(default_factory=list)
    """Differing answers to one row under one name in one file. Their majority is taken in."""
    superseded: list[Label] = field(default_factory=list)
    """Answers that do not count, since their author has given another since."""


def take_in(draft: Draft, labels: Collection[Label], judged: Snapshot | None = None) -> Intake:
    """Add what is new to the draft's labels. `judged` is the grading that they were given to, if not the draft's."""
    intake = Intake()
    if not labels:
        return intake
    history, redact = _LabelLog(draft), draft.settings.privacy.redactor.redact
    by_file = defaultdict(list)
    for label in _bound(draft, labels, judged, intake):
        by_file[label.file].append(label.redacted(redact))
    for path, own in by_file.items():
        name, place, saved_at = _name_of(path, draft), path and place_of(path), _saved_at(path)
        for label in _one_answer_each(draft, own, intake):
            history.add(
                replace(label, file=name, file_place=place, annotator=label.annotator or name), saved_at, intake
            )
    return intake


def _name_of(path: str, run: Snapshot) -> str:
    """A file's path from the run, as it was when the run first saw that file."""
    name, place = path and os.path.relpath(path, run.path), place_of(path)
    if name in _LIVE:
        return name
    return next((label.file for label in run.labels if label.file_place == place and label.file not in _LIVE), name)


def _saved_at(path: str) -> str:
    """When an answer was given, for want of a time beside it."""
    now = datetime.now(UTC)
    if not path or not Path(path).is_file():
        return timestamp(now)
    return timestamp(min(now, datetime.fromtimestamp(Path(path).stat().st_mtime, UTC)))


def _bound(run: Snapshot, labels: Collection[Label], judged: Snapshot | None, intake: Intake) -> list[Label]:
    """With the run's own ids, a row key, and what the judge said."""
    index, scoring = _Index(run, labels), run.scoring
    before = {id_digest(grade.id): grade for grade in judged.grades(index.ids)} if judged else {}
    stored = {(label.row, label.answer) for label in run.labels}
    digests = _file_digests(labels)
    bound = []
    for label in labels:
        try:
            grade, name = index.find(label)
        except InputError as error:
            # What the run took in before it lost the trace or the criterion is kept already.
            if (label.row, label.answer) not in stored:
                intake.refused.append(f"{label.file}:{label.line}: {error}" if label.file else str(error))
            continue
        judge = JudgeAtLabelling.of(scoring.criteria[name], grade.verdicts[name])
        seen = before.get(id_digest(grade.id))
        if judged and seen and seen.content_hash == grade.content_hash and name in seen.verdicts:
            judge = JudgeAtLabelling.of(judged.scoring.criteria[name], seen.verdicts[name])
        label = replace(label, id=grade.id, criterion=name, annotator=reviewer_name(label.annotator), judge=judge)
        if label.row:
            row = run.queue.longer_keys.get(label.row, label.row)
            is_todays = label.row == row_key(grade, name, scoring, item_of(label.row))
            bound.append(replace(label, row=label.row if is_todays else row, item=item_of(label.row)))
        else:
            item = label.item if scoring.criteria[name].each else 0
            row = row_key(grade, name, scoring, item)
            bound.append(replace(label, row=row, item=item, file_digest=digests[label.file]))
    return bound


def _file_digests(labels: Iterable[Label]) -> dict[str, str]:
    answers = defaultdict(list)
    for label in labels:
        answers[label.file].append(repr((label.id, label.key, _written(label))))
    return {file: fingerprint(sorted(own)) for file, own in answers.items()}


def _one_answer_each(run: Snapshot, labels: Sequence[Label], intake: Intake) -> list[Label]:
    answers = defaultdict(list)
    for label in labels:
        answers[label.row, label.annotator, label.time].append(label)
    single = []
    for same in answers.values():
        label = same[0]
        if any(other.answer != label.answer for other in same):
            intake.contradictions.append(same)
            majority = reference(same, run.scoring.criteria[label.criterion].pass_if)
            label = replace(label, answer=majority, rating=None)
        single.append(label)
    return single


class _LabelLog:
    """The draft's labels, by trace and question."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._on_item: dict[tuple[str, str], list[Label]] = defaultdict(list)
        self._names: dict[str, set[str]] = defaultdict(set)
        """By the digest of a file's answers, the names that it came under."""
        for label in draft.labels:
            self._note(label)
        tally = draft.tally
        self._given = given_sample(tally)
        self._holding = {sample.id for sample in draft.samples if sample.holds(tally)}
        untagged = (sample.keys for sample in draft.samples if sample.id == UNTAGGED)
        self._untagged = set(np.frombuffer(b"".join(untagged), "<u8").tolist())

    def _note(self, label: Label) -> None:
        self._on_item[label.id, label.key].append(label)
        self._names[label.file_digest].add(label.file)

    def add(self, label: Label, saved_at: str, intake: Intake) -> None:
        earlier = self._on_item[label.id, label.key]
        label = replace(label, row=self._what_was_read(label, earlier))
        label = replace(label, sample=self._sample_of(label, earlier))
        on_row = [one for one in earlier if one.row == label.row]
        last_words = newest(on_row)
        stands = last_words.get((label.row, label.annotator)) or last_words.get((label.row, label.file))

        first = _first_given(label, on_row)
        if first:
            label = replace(label, time=first.time, judge=first.judge)
            label = replace(label, sample=label.sample or first.sample)
            intake.counts["repeated" if first.answer == label.answer else "corrected"] += 1
        else:
            label = replace(label, time=label.time or saved_at)
            replaces = stands and stands.answer != label.answer and stands.time <= label.time
            intake.counts["corrected" if replaces else "repeated" if stands else "new"] += 1
        if (
            first
            and replace(label, line=first.line, file_digest=first.file_digest, file_place=first.file_place) == first
        ):
            return
        if stands and stands.time > label.time and stands.answer != label.answer:
            intake.superseded.append(label)
        self._draft.labels.append(label)
        self._note(label)

    def _what_was_read(self, label: Label, earlier: Sequence[Label]) -> str:
        """A file that names traces by id does not show which version was read.

        So an answer that the same file has given before is still about the version that it first met.
        """
        if not label.file_digest:
            return label.row
        names = self._names[label.file_digest] | {label.file}
        for one in reversed(earlier):
            same_author = one.annotator == label.annotator or one.unsigned or label.unsigned
            if one.file_digest and one.file in names and same_author and not one.carried:
                is_repeat = _written(one) == _written(label) and label.time in ("", one.time)
                return one.row if is_repeat else label.row
        return label.row

    def _sample_of(self, label: Label, earlier: Sequence[Label]) -> str:
        if label.sample == RANDOM:
            # What was drawn before the run grew is no sample of the traces that came since.
            for one in earlier:
                if one.file_digest and one.sample in self._holding:
                    return one.sample
            if self._given not in self._draft.samples:
                self._draft.samples.append(self._given)
            return self._given.id
        is_from_old_queue = not label.sample and not label.file_digest and key_of(label.id) in self._untagged
        return UNTAGGED if is_from_old_queue else label.sample


def _first_given(label: Label, on_row: Sequence[Label]) -> Label | None:
    """The stored answer that this one merely repeats. Reading an old file again thus never undoes a correction."""
    own = [one for one in on_row if one.annotator == label.annotator or (one.unsigned and one.file == label.file)]
    if label.time:
        candidates = [one for one in own if one.time == label.time]
    elif from_this_file := [one for one in own if one.file == label.file]:
        candidates = from_this_file[-1:]
    else:
        candidates = [] if label.file in _LIVE else [one for one in own if one.file not in ("", VIEWER)]
    return next((one for one in reversed(candidates) if _written(one) == _written(label)), None)


def _written(label: Label) -> object:
    return label.answer if label.rating is None else label.rating


def _predates(label: Label, grade: Grade) -> bool:
    """By more than the time zones that either may have left out."""
    try:
        started = datetime.fromisoformat(grade.facts.started_at or "").astimezone(UTC)
        return datetime.fromisoformat(label.time) < started - timedelta(days=2)
    except (ValueError, OverflowError):
        return False


class _Index:
    """The run's criteria and labelled traces, by every way in which a label may name them."""

    def __init__(self, run: Snapshot, labels: Collection[Label]) -> None:
        self._criteria = run.scoring.criteria
        self._names = {spell(name): name for spell in (criterion_key, plain_name, str) for name in self._criteria}
        wanted = {label.row[TRACE] for label in labels} | {trace_key(label.id) for label in labels}
        # A row key holds all but the last byte of the trace's key.
        starts = [int(key[2:], 16) for key in wanted if len(key) == 16 and not key[2:].strip("0123456789abcdef")]
        rows = np.flatnonzero(np.isin(run.tally.keys >> np.uint64(8), np.array(starts, np.uint64)))
        self._grades = {trace_key(grade.id): grade for grade in map(run.files.grade, rows.tolist())}
        self.ids = [grade.id for grade in self._grades.values()]

    def find(self, label: Label) -> tuple[Grade, str]:
        """What a label is about. Its row key decides, if it has one."""
        named = self._names.get(label.criterion) or self._names.get(plain_name(label.criterion))
        criterion = self._names.get(label.row[CRITERION]) if label.row else named
        grade = self._grades.get(label.row[TRACE] or trace_key(label.id))
        if grade is None:
            raise InputError(f"this run has no trace {label.id!r}{' with that `row`' if label.row else ''}.")
        if criterion is None:
            remedy = suggest(label.criterion, self._criteria)
            raise InputError(f"this run has no criterion {label.criterion!r}. {remedy}")
        if criterion not in grade.verdicts:
            raise InputError(f"{criterion} does not cover the task of trace {grade.id!r}.")
        if named not in (None, criterion) or (id_digest(label.id) != id_digest(grade.id) and self._is_trace(label.id)):
            raise InputError("`row` belongs to another trace or criterion. Clear it, if this is a row that you added.")
        if not label.row and _predates(label, grade):
            raise InputError(f"this answer is older than trace {grade.id!r}, and so is about another version of it.")
        items = len(grade.verdicts[criterion].items)
        if not label.row and self._criteria[criterion].each and not 0 <= label.item <= items:
            lacking = f"there is no item {label.item}" if label.item > 0 else f"`item` is a number from 1 to {items}"
            raise InputError(f"{criterion} has {items} items in trace {grade.id!r}, so {lacking}.")
        if problem := unit_of(self._criteria[criterion].kind).mismatch(label.answer):
            raise InputError(f"{criterion} {problem}.")
        return grade, criterion

    def _is_trace(self, text: str) -> bool:
        """A number proves nothing: a spreadsheet turns 007 into 7."""
        return bool(text.strip("0123456789.,-")) and trace_key(text) in self._grades
