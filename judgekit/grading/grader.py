"""Grade one trace: when, then checks, then questions, then the outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from judgekit.checks.fields import lookup
from judgekit.checks.values import brief
from judgekit.errors import MissingData
from judgekit.grading.facts import facts_of
from judgekit.model.grade import NO_CONTENT, Grade, Scoring
from judgekit.model.items import item_key, over_items
from judgekit.model.rows import item_digests
from judgekit.model.trace import ASKED, OUTAGE, Trace
from judgekit.model.verdict import Question, Verdict
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.redaction.redaction import Redactor
from judgekit.redaction.settings import Privacy
from judgekit.rubric import Criterion, Rubric
from judgekit.rubric.standards import standards_of
from judgekit.utils.files import fingerprint, stable_random
from judgekit.utils.text import as_text

if TYPE_CHECKING:
    from judgekit.judges.jury import Jury

_NO_JUDGE = Verdict("skipped", "judge", "no judge was named", skipped_for="no_judge")
_ALREADY_FAILED = Verdict("skipped", "judge", "a critical check has failed", skipped_for="critical_failure")
_EMPTY = Verdict("skipped", "judge", "the trace records nothing to judge", skipped_for="no_content")
_NOT_SAMPLED = Verdict("skipped", "judge", "not in the sample", skipped_for="not_sampled")
_NOTHING_TO_EXPLAIN = Verdict("na", "check", "there is no failure to explain", skipped_for="nothing_to_explain")
_UNANSWERED = Verdict("skipped", "judge", "the criterion that it explains has no verdict")

_encode = msgspec.json.Encoder().encode


class Checked(NamedTuple):
    """A trace after its checks. It is redacted and encoded, so it can be stored, or sent between processes."""

    id: str
    grade: bytes
    trace: bytes
    questions: dict[str, Question]
    """Those that a judge is to be asked."""
    sides: tuple[Trace, ...] = ()
    """What the judge is shown, where that is not the stored trace."""
    stored_only: bool = False
    """Whether only replies that are already paid for may be used."""
    stored: bool = False
    """Whether a worker has written its trace. It then holds that only if the judge needs it."""
    explain: bool = False
    """Whether the questions that explain are asked even if nothing fails."""

    async def judged(self, jury: "Jury", scoring: Scoring) -> bytes:
        """The encoded grade, with the jury's verdicts."""
        if not self.questions:
            return self.grade
        grade = msgspec.json.decode(self.grade, type=Grade)
        shown = self.sides or [msgspec.json.decode(self.trace, type=Trace)]
        if deciding := {name: question for name, question in self.questions.items() if not question.explains}:
            verdicts, grade.independence = await jury.judge(shown, deciding, self.stored_only)
            self._enter(verdicts, grade)
        if explaining := self._to_explain(grade, jury.is_dry_run):
            verdicts, standing = await jury.explain(shown, explaining, self.stored_only, self.explain)
            grade.independence = grade.independence or standing
            self._enter(verdicts, grade)
        grade.outcome = scoring.decide(grade.results)
        return _encode(grade)

    def _to_explain(self, grade: Grade, is_dry_run: bool) -> dict[str, Question]:
        """The explaining questions that are due. The others get their verdicts here."""
        due = {}
        for name, question in self.questions.items():
            if not question.explains:
                continue
            explained = grade.verdicts.get(question.explains)
            # A dry run gets no answers, so any trace may yet fail.
            may_fail = is_dry_run and explained is not None and explained.skipped_for == "budget"
            if self.explain or may_fail or not (spared := _without_asking(explained)):
                due[name] = question
            else:
                grade.verdicts[name] = spared.on_items_of(grade.verdicts[name])
        return due

    def _enter(self, verdicts: Mapping[str, Verdict], grade: Grade) -> None:
        for name, verdict in verdicts.items():
            question, unasked = self.questions[name], grade.verdicts[name]
            if question.rulings and verdict.votes:
                verdict = replace(verdict, rulings=tuple(ruling.id for ruling in question.rulings))
            if question.each:
                items = [replace(new, item=old.item) for new, old in zip(verdict.items, unasked.items, strict=True)]
                items = [_on_part_of_a_trace(item, question) for item in items] if grade.gaps else items
                verdict = over_items(items, question.each, question.pass_if or "yes")
            grade.verdicts[name] = (
                _on_part_of_a_trace(verdict, question) if grade.gaps and not question.each else verdict
            )

    def outside_the_sample(self, judged: bytes | None) -> bytes:
        """Its grade, counted in no judged rate. One that people have labelled is `judged` all the same."""
        grade = msgspec.json.decode(judged or self.grade, type=Grade)
        grade.sampled = False
        if not judged:
            for name in self.questions:
                grade.verdicts[name] = _NOT_SAMPLED.on_items_of(grade.verdicts[name])
        return _encode(grade)


def _without_asking(explained: Verdict | None) -> Verdict | None:
    """What a question gets for the verdict that it explains. None if that fails or is in doubt, and so it is asked."""
    if explained is None or explained.status == "na":
        return _NOTHING_TO_EXPLAIN
    if explained.status in ("skipped", "error"):
        return replace(_UNANSWERED, skipped_for=explained.skipped_for)
    return _NOTHING_TO_EXPLAIN if explained.status == "pass" and not explained.doubts else None


def _on_part_of_a_trace(verdict: Verdict, question: Question) -> Verdict:
    """That the judge saw no fault does not show that there was none in what it could not be shown."""
    if verdict.status not in ("pass", "fail"):
        return verdict
    verdict = replace(verdict, doubts=(*verdict.doubts, "not_understood"))
    if verdict.status == "pass" and question.pass_if == "no":
        return replace(
            verdict, status="unsure", reason="the judge saw no fault, but part of the trace was not understood"
        )
    return verdict


@dataclass(frozen=True)
class Grader:
    rubric: Rubric
    privacy: Privacy
    has_judge: bool = False
    judge_all: bool = False
    sample: float = 1.0
    labelled: Collection[str] = ()
    """Traces that are judged come what may, since calibration needs the judge's answer beside each label."""
    left_out: tuple[Criterion, ...] = ()
    """The questions that `--checks-only` took out of the rubric."""
    labelled_only: bool = False
    to_explain: Collection[str] = ()
    """Traces whose explaining questions are asked whatever the judge decides, because of what people said of them."""

    @cached_property
    def scoring(self) -> Scoring:
        return self.rubric.scoring()

    @cached_property
    def _criteria(self) -> dict[str, Criterion]:
        return {criterion.id: criterion for criterion in self.rubric.criteria}

    @cached_property
    def _of_outcome(self) -> list[str]:
        return [criterion.id for criterion in self.rubric.criteria if criterion.info().shows_outcome]

    @cached_property
    def _standards(self) -> list[str]:
        return standards_of(self.rubric.criteria)

    @cached_property
    def _left_out_what_decides(self) -> bool:
        """A rubric that asks nothing of the outcome stands on its critical questions."""
        about_outcome = self._of_outcome or any(criterion.dimension == "outcome" for criterion in self.left_out)
        wanted = self.scoring.marks.get("outcome", 1)
        return bool(wanted) and not about_outcome and any(criterion.critical for criterion in self.left_out)

    @cached_property
    def _redactor(self) -> Redactor:
        return self.privacy.redactor

    def check(
        self, trace: Trace, settled: Mapping[str, Verdict | None] | None = None, row: Mapping[str, object] | None = None
    ) -> Checked:
        """Everything that needs no judge. Checks see the trace as it is; only what leaves here is redacted.

        `settled` stands in for `Criterion.settle`, where that was called before the trace was masked. `row` is the
        task as its table gave it.
        """
        if trace.outcome.stop_reason == OUTAGE:
            unknown = Verdict("error", "check", f"the agent's model was unavailable: {trace.outcome.error}")
            settled = dict.fromkeys(self._criteria, unknown)
        verdicts, questions = self._settle(trace, settled or {})
        sampled = self.sample >= 1 or stable_random(trace.run_id) < self.sample
        filled_in: dict[str, str] = {}
        digests: dict[str, str] = {}
        if questions:
            unasked = self._unasked(trace, sampled, self._fails_critically(verdicts))
            for name, question in questions.items():
                filled_in |= self._texts(name, question)
                verdicts[name], own_digests = self._pending(trace, name, question, unasked)
                digests |= own_digests
            if unasked is not _NO_JUDGE or not self.has_judge:
                questions = {}

        grade = Grade(
            id=trace.run_id,
            outcome="review",
            verdicts=verdicts,
            task_id=trace.task.id,
            content_hash=trace.content_hash,
            trial=trace.trial,
            facts=facts_of(trace),
            sampled=sampled,
            ending=self._ending(trace, verdicts),
            task_key=trace.task_key,
            gaps=(*trace.not_understood, *(() if trace.content_recorded else [NO_CONTENT])),
            asked=digests,
            given=self._given(trace, row),
        )
        grade.outcome = self.scoring.decide(grade.results)

        stored, encoded_grade, filled_in = self._seal(trace, grade, filled_in)
        vars(trace).pop("encoded", None)  # the caller may keep the trace, and change it
        asked = {name: _as_sealed(name, question, filled_in) for name, question in questions.items()}
        stored_only = self.labelled_only and not is_among(trace.run_id, self.labelled)
        explain = self.judge_all or is_among(trace.run_id, self.to_explain)
        return Checked(grade.id, encoded_grade, stored, asked, stored_only=stored_only, explain=explain)

    def _given(self, trace: Trace, row: Mapping[str, object] | None) -> dict[str, str]:
        if row is None:
            # A recorded key is the user's word that the task is the same, whatever else differs.
            row = {} if trace.task.key else {path: lookup(trace, path) for path in self._standards}
        return {name: fingerprint(as_text(value))[:6] for name, value in row.items()}

    def _settle(
        self, trace: Trace, settled: Mapping[str, Verdict | None]
    ) -> tuple[dict[str, Verdict], dict[str, Question]]:
        """A verdict for each criterion that covers the trace, and the questions that code has left open."""
        verdicts: dict[str, Verdict] = {}
        questions: dict[str, Question] = {}
        for name, criterion in self._criteria.items():
            if criterion.tasks is not None and not criterion.applies_to(trace):
                continue
            verdict = settled[name] if name in settled else criterion.settle(trace)
            if verdict is None:
                try:
                    verdict, questions[name] = _NO_JUDGE, criterion.ask(trace)
                except MissingData as missing:
                    verdict = Verdict.unsure(str(missing))
            verdicts[name] = verdict
        return verdicts, questions

    def _fails_critically(self, verdicts: Mapping[str, Verdict]) -> bool:
        return any(verdict.status == "fail" and self._criteria[name].critical for name, verdict in verdicts.items())

    def _pending(self, trace: Trace, name: str, question: Question, unasked: Verdict) -> tuple[Verdict, dict[str, str]]:
        """A question's verdict until a judge gives one, and digests of what was filled in, to which labels are tied."""
        if not question.each:
            return unasked, {key: fingerprint(text) for key, text in self._texts(name, question).items()}
        items = list(map(as_text, self._criteria[name].items(trace)))
        on_items = tuple(replace(unasked, item=brief(one).strip('"')) for one in items)
        return replace(unasked, items=on_items), item_digests(name, question, items)

    def _unasked(self, trace: Trace, sampled: bool, failed_critically: bool) -> Verdict:
        """What its questions get for now. Only `_NO_JUDGE` leaves them to be asked."""
        if not (trace.content_recorded and (trace.steps or trace.answer is not None)):
            return _EMPTY
        if is_among(trace.run_id, self.labelled):
            return _NO_JUDGE
        if not sampled:
            return _NOT_SAMPLED
        return _ALREADY_FAILED if failed_critically and not self.judge_all else _NO_JUDGE

    def _texts(self, name: str, question: Question) -> dict[str, str]:
        """What was filled in for one trace, by the key of the criterion or of each item."""
        if question.each:
            return {item_key(name, number): text for number, text in enumerate(question.items, 1)}
        return {} if question.text == self._criteria[name].question else {name: question.text}

    def _ending(self, trace: Trace, verdicts: dict[str, Verdict]) -> Literal["fail", "skipped"] | None:
        if trace.outcome.crash and not trace.outcome.succeeded and trace.outcome.stop_reason != OUTAGE:
            checks = (self._criteria[name].check for name, verdict in verdicts.items() if verdict.status != "na")
            if not any(check and check.allows_ending(trace) for check in checks):
                return "fail"
        if self._left_out_what_decides:
            return "skipped"
        own = [verdicts[name] for name in self._of_outcome if name in verdicts]
        if not self.scoring.marks.get("outcome", 1) or any(verdict.status in ("pass", "fail") for verdict in own):
            return None
        unasked = (c.settle(trace) for c in self.left_out if c.dimension == "outcome" and c.applies_to(trace))
        lacking = (not verdict or verdict.status != "na" or verdict.skipped_for for verdict in unasked)
        return "skipped" if any(verdict.skipped_for == "no_data" for verdict in own) or any(lacking) else None

    def _seal(self, trace: Trace, grade: Grade, filled_in: dict[str, str]) -> tuple[bytes, bytes, dict[str, str]]:
        """A trace, its grade and its questions as they may be stored."""
        trace = trace if self.privacy.keep_reasoning else without_reasoning(trace)
        if self.privacy.no_content:
            grade.facts.metadata = {}
            grade.verdicts = {name: verdict.reworded(lambda _: "") for name, verdict in grade.verdicts.items()}
        encoded = _with_questions(trace, filled_in).encoded
        # Only free text is read and masked: a found value may also occur in a criterion's id, or in "pass".
        words = [{"reason": v.reason, "quote": v.quote} for v in grade.verdicts.values() if v.reason or v.quote]
        masks = self._redactor.masks(encoded, _encode((grade.facts, grade.gaps, words)))
        if not masks.kinds:
            return encoded, _encode(grade), filled_in
        grade.facts, grade.redacted = masks.apply(grade.facts), masks.kinds
        grade.gaps = masks.apply(grade.gaps)
        grade.verdicts = {name: verdict.reworded(masks.apply) for name, verdict in grade.verdicts.items()}
        filled_in = {name: masks.apply(text) for name, text in filled_in.items()}
        grade.id, grade.task_id = masks.ids(grade.id, grade.task_id)
        trace = masks.apply(replace(trace, run_id=grade.id, task=replace(trace.task, id=grade.task_id)))
        return _encode(_with_questions(trace, filled_in)), _encode(grade), filled_in


def is_among(run_id: str, ids: Collection[str]) -> bool:
    """Under its own id, or its stand-in."""
    return bool(ids) and (run_id in ids or pseudonym(run_id) in ids)


def _as_sealed(name: str, question: Question, filled_in: dict[str, str]) -> Question:
    if name not in filled_in and not question.each:
        return question
    items = tuple(filled_in[item_key(name, number + 1)] for number in range(len(question.items)))
    return question._replace(text=filled_in.get(name, question.text), items=items)


def _with_questions(trace: Trace, filled_in: dict[str, str]) -> Trace:
    changed = filled_in or ASKED in trace.metadata
    return replace(trace, metadata=trace.metadata | {ASKED: filled_in}) if changed else trace


def without_reasoning(trace: Trace) -> Trace:
    steps = [step for step in trace.steps if step.type != "reasoning"]
    return trace if len(steps) == len(trace.steps) else replace(trace, steps=steps)
