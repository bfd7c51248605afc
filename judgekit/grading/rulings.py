"""`--learn-from`: people's verdicts and reasons from earlier runs, and which of them each trace is judged with."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, sqrt

import msgspec
from msgspec.structs import replace

from judgekit.checks.calls import only_reads
from judgekit.errors import InputError
from judgekit.grading.grader import Checked
from judgekit.model.grade import CriterionInfo, Grade, Scoring
from judgekit.model.label import Label, reference
from judgekit.model.rows import context_digest
from judgekit.model.trace import ASKED, Trace, request_part
from judgekit.model.transcript import hide_parts, transcript
from judgekit.model.verdict import WORTH, Ruling, answer_meaning
from judgekit.redaction.redaction import Redactor
from judgekit.reports.wording import count
from judgekit.review.sheet import answers_not_imported
from judgekit.rubric import Rubric
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.manifest import Taught
from judgekit.utils.files import StrPath, fingerprint
from judgekit.utils.text import as_text, one_line

BUDGET_TOKENS = 3000
"""For the rulings of one request. They get at most an eighth of a `--context-window`."""
_BYTES_PER_TOKEN = 4
_FRAME_BYTES = 60
"""About what the template adds to each ruling."""
_MOST_CALLS = 8
_SELF_CONTAINED = 80
"""A reason of fewer characters, such as "wrong card", needs what the run did beside it."""
_WORD = re.compile(r"[\u3040-\u9fff]|\w{3,}")


@dataclass(frozen=True)
class Precedent:
    """What people said of one trace on one question, masked, in the two forms in which a judge may be shown it."""

    contents: frozenset[str]
    """The trace's content hash, before and after it was masked."""
    transcript: str
    """A digest of what the agent did and said, by which a copy is known in another format too."""
    task_id: str
    task_key: str | None
    words: frozenset[str]
    in_full: Ruling
    """For another run of its task, which is compared with it."""
    in_brief: Ruling
    lesson: int
    """How much it says to other tasks: a point for a reason, and one if the judge did not already know."""

    def is_of_task(self, grade: Grade) -> bool:
        """An id may be a mere line number, and a request may be worded anew in each trial, so either can show it."""
        if self.task_key and self.task_key == grade.task_key:
            return True
        # An id that the trace's own stands in for names no task.
        is_named = grade.task_id != grade.id
        same_request = self.task_key and grade.task_key and request_part(self.task_key) == request_part(grade.task_key)
        return self.task_id == grade.task_id and bool(is_named or same_request)


@dataclass(frozen=True)
class Precedents:
    """All those of one question."""

    known: Sequence[Precedent]
    budget: int
    """In bytes."""

    def for_trace(self, grade: Grade, trace: Trace) -> tuple[Ruling, ...]:
        """Those on the same task, the latest first, then the most useful others. Never one on the trace itself."""
        own = {grade.content_hash, trace.content_hash}
        shown = _transcript_digest(trace)
        usable = [one for one in reversed(self.known) if one.contents.isdisjoint(own) and one.transcript != shown]
        same_task = [one.in_full for one in usable if one.is_of_task(grade)]
        words = _words_of(trace)
        others = [one for one in usable if one.lesson and not one.is_of_task(grade)]
        others.sort(key=lambda one: -(one.lesson + 2 * self._likeness(words, one.words)))
        chosen, room = [], self.budget
        for ruling in (*same_task, *(one.in_brief for one in others)):
            size = _FRAME_BYTES + len(ruling.text.encode())
            if size <= room:
                chosen.append(ruling)
                room -= size
        return tuple(chosen)

    @cached_property
    def _rarity(self) -> dict[str, float]:
        counts = Counter(word for one in self.known for word in one.words)
        return {word: log(1 + len(self.known) / times) for word, times in counts.items()}

    def _likeness(self, ours: frozenset[str], theirs: frozenset[str]) -> float:
        """From 0 to 1: the cosine of two sets of words, in which rare words count for more."""
        shared, one, other = (
            sum(self._rarity.get(word, 0) for word in sorted(words)) for words in (ours & theirs, ours, theirs)
        )
        return shared / sqrt(one * other) if shared else 0.0


class Teacher:
    """Raises InputError unless the runs hold a ruling on some question of the rubric."""

    def __init__(
        self, runs: Sequence[StrPath | Run], rubric: Rubric, redactor: Redactor, context_window: int | None
    ) -> None:
        self._redactor, self._context = redactor, context_digest(rubric.context)
        criteria = rubric.scoring().criteria.items()
        # A ruling on a whole list says nothing of one item, and rulings with every item would multiply the bill.
        self._asked = {name: about for name, about in criteria if about.kind == "question" and not about.each}
        self.records: dict[str, Taught] = {}
        self.notes: list[str] = []
        found: dict[str, dict[frozenset[str], Precedent]] = {name: {} for name in self._asked}
        for run in map(Run.load, runs):
            with run.results() as results:
                taken = [self._take(results, name, own) for name, own in found.items()]
                if not any(taken):
                    self.notes.append(self._why_nothing(results))
                if typed := answers_not_imported(results.stored):
                    waiting = f"{count(typed, 'answer')} in its review.csv"
                    self.notes.append(f"--learn-from: {run.path} has {waiting} to import: `judgekit review import`.")
        if not self.records:
            raise InputError("\n".join(self.notes))
        budget = _BYTES_PER_TOKEN * min(BUDGET_TOKENS, (context_window or 8 * BUDGET_TOKENS) // 8)
        self._precedents = {name: Precedents(list(own.values()), budget) for name, own in found.items() if own}
        for name, precedents in self._precedents.items():
            self.records[name].rulings = len(precedents.known)

    def mark(self, scoring: Scoring, template: str) -> None:
        """Make the rulings part of each judge's fingerprint, and keep their traces from measuring it."""
        for name, precedents in self._precedents.items():
            about = scoring.criteria[name]
            shown = [(one.in_full.text, one.in_brief.text, one.task_id, one.lesson) for one in precedents.known]
            scoring.criteria[name] = replace(
                about,
                judged_by=fingerprint(about.judged_by, shown, template, precedents.budget),
                untaught=about.judged_by,
                tuned_on=about.tuned_on.union(*(one.contents for one in precedents.known)),
            )

    def teach(self, checked: Checked) -> Checked:
        if not (names := checked.questions.keys() & self._precedents.keys()):
            return checked
        grade, trace = msgspec.json.decode(checked.grade, type=Grade), msgspec.json.decode(checked.trace, type=Trace)
        taught = {
            name: checked.questions[name]._replace(rulings=self._precedents[name].for_trace(grade, trace))
            for name in names
        }
        return checked._replace(questions=checked.questions | taught)

    def _take(self, run: Results, name: str, found: dict[frozenset[str], Precedent]) -> bool:
        """Add a run's rulings on one question. Each replaces an earlier run's on the same trace."""
        theirs = self._their_name(run.scoring, name)
        precedents = list(self._precedents_in(run, theirs, self._asked[name])) if theirs else []
        if not (theirs and precedents):
            return False
        found.update((one.contents, one) for one in precedents)
        record = self.records.setdefault(name, Taught([], 0))
        record.runs.append(self._redactor.redact(str(run.path)))
        fitted = run.calibration.criteria.get(theirs) if run.calibration else None
        if fitted and fitted.mistakes[1]:
            record.mistakes_before = fitted.mistakes
        return True

    def _their_name(self, scoring: Scoring, name: str) -> str | None:
        """A label holds for a question's wording and its context, whatever the criterion is called."""
        wording = self._asked[name].fingerprint
        same = [other for other, about in scoring.criteria.items() if about.fingerprint == wording]
        if not same or scoring.context != self._context:
            return None
        return name if name in same else same[0]

    def _why_nothing(self, run: Results) -> str:
        if not run.answers:
            remedy = "Label its traces in `judgekit view`, or fill in its review.csv and import that."
            return f"--learn-from: {run.path} has no labels. {remedy}"
        return (
            f"--learn-from: no label in {run.path} says pass or fail to a question of this rubric, as it is worded and "
            "with its context. If a new wording means the same, grade that run with it and use `judgekit review carry`."
        )

    def _precedents_in(self, run: Results, name: str, about: CriterionInfo) -> Iterator[Precedent]:
        ruled = {
            trace_id: labels
            for (trace_id, key), labels in run.answers.items()
            if key == name and reference(labels, about.pass_if) in WORTH
        }
        traces = {trace.run_id: trace for trace in run.traces(ruled)}
        for trace_id in sorted(ruled):
            grade, labels = run.labelled_grades[trace_id], ruled[trace_id]
            # Under --no-content there is no trace, and the reason alone may still teach.
            yield self._precedent(run.path.resolve().name, grade, traces.get(trace_id), name, labels, about)

    def _precedent(
        self, run: str, grade: Grade, trace: Trace | None, name: str, labels: Sequence[Label], about: CriterionInfo
    ) -> Precedent:
        result = reference(labels, about.pass_if)
        backing = [label for label in labels if label.result(about.pass_if) == result]
        judge = next((label.judge for label in backing if label.judge and label.judge.result), None)
        knew = judge is not None and judge.result == result
        # Masked together, so that a secret which the trace announces is masked in the note too.
        said = _reason(backing), judge.reason if judge and not knew else ""
        masks = self._redactor.masks(msgspec.json.encode((grade.id, grade.task_id, trace, said)))
        trace_id, task_id = masks.ids(grade.id, grade.task_id)
        masked, (reason, overruled) = masks.apply((trace, said))
        shown = hide_parts(masked, about.hide) if masked else Trace(trace_id, [])
        asked: Mapping[str, str] = shown.metadata.get(ASKED, {})
        in_full = Ruling(
            id=f"{run}/{trace_id}",
            answer=answer_meaning(result, about.pass_if),
            same_task=True,
            question=one_line(asked.get(name, ""), 300),
            conduct=_conduct(shown, 400),
            overruled=one_line(overruled, 300),
            reason=one_line(reason, 600),
        )
        in_brief = in_full._replace(
            same_task=False,
            request=one_line(shown.request or "", 120),
            conduct="" if len(reason or overruled) > _SELF_CONTAINED else _conduct(shown, 120),
            overruled="" if reason else in_full.overruled,
            reason=one_line(reason, 400),
        )
        contents = frozenset([grade.content_hash, *(one.content_hash for one in (trace, masked) if one)])
        lesson = bool(reason) + (not knew and bool(in_brief.text))
        digest = _transcript_digest(masked) if masked else ""
        return Precedent(contents, digest, task_id, grade.task_key, _words_of(shown), in_full, in_brief, lesson)


def _transcript_digest(trace: Trace) -> str:
    return fingerprint(transcript(trace), trace.request)


def _reason(labels: Sequence[Label]) -> str:
    notes = dict.fromkeys(label.note for label in labels if label.note)
    tags = dict.fromkeys(tag for label in labels for tag in label.tags)
    return " ".join([*notes, *([f"(marked: {', '.join(tags)})"] if tags else [])])


def _conduct(trace: Trace, size: int) -> str:
    """The calls that may have changed something, and the last words, each within `size` characters."""
    changes = [call.tool for call in trace.calls if not only_reads(call.tool.name)]
    parts = [
        one_line(f"{call.name}({as_text(call.args or '')})", size) + (" (failed)" if call.error else "")
        for call in changes[-_MOST_CALLS:]
    ]
    if len(changes) > _MOST_CALLS:
        parts.insert(0, f"{len(changes) - _MOST_CALLS} earlier calls")
    if trace.calls and not changes:
        parts.append("only looked things up")
    if trace.answer:
        parts.append(f"said last: {one_line(trace.answer, size)}")
    return "; ".join(parts)


def _words_of(trace: Trace) -> frozenset[str]:
    """What a run is about: the words of its request and its answer, and the tools that it used."""
    text = f"{(trace.request or '')[:1000]} {(trace.answer or '')[:1000]}".casefold()
    return frozenset([*_WORD.findall(text), *(call.tool.name for call in trace.calls)])
