"""All that follows from a run's stored facts: the labels that count, the calibration, and the verdicts that stand."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from judgekit.metrics.cases import Case
from judgekit.metrics.columns import Column, Flags
from judgekit.metrics.evidence import Evidence
from judgekit.metrics.fit import Fit
from judgekit.metrics.tally import Tally, Traits, Verdicts, results_of
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.grade import ENDING, CriterionInfo, Grade, Scoring, TraceOutcome
from judgekit.model.items import item_key, over_items
from judgekit.model.label import JudgeAtLabelling, Label, by_item, reference, standing, tied
from judgekit.model.rows import applying
from judgekit.model.trace import Trace
from judgekit.model.verdict import OPEN, WORTH, Verdict
from judgekit.store.manifest import Assessment
from judgekit.store.snapshot import Snapshot

Answers = Mapping[tuple[str, str], list[Label]]
"""By trace id, and the key of a criterion or of one of its items."""


class Results:
    """It changes nothing, and works each thing out when it is first asked for."""

    def __init__(self, stored: Snapshot) -> None:
        self.stored, self.path = stored, stored.path
        self.manifest, self.scoring, self.settings = stored.manifest, stored.scoring, stored.settings

    @property
    def tally(self) -> Tally:
        return self.stored.tally

    @cached_property
    def _labelled_rows(self) -> dict[str, int]:
        return self.tally.rows_of(label.id for label in self.stored.labels) if self.stored.labels else {}

    @cached_property
    def labelled_grades(self) -> dict[str, Grade]:
        """As the checks and the judge gave them."""
        return {name: self.stored.files.grade(row) for name, row in self._labelled_rows.items()}

    @cached_property
    def answers(self) -> Answers:
        """Everyone's newest answers, where the trace and the question are still the ones that they read."""
        return by_item(applying(self.labelled_grades, standing(self.stored.labels), self.scoring))

    def is_answered(self, trace_id: str, criterion: str, item: int = 0) -> bool:
        """Whether it needs no further answer."""
        own = self.answers.get((trace_id, item_key(criterion, item)))
        return own is not None and not tied(own, self.scoring.criteria[criterion].pass_if)

    @cached_property
    def evidence(self) -> Evidence:
        cases: dict[str, dict[int, Case]] = defaultdict(dict)
        for (trace_id, name), labels in self.answers.items():
            if not labels[0].item:
                cases[name][self._labelled_rows[trace_id]] = self._case(self.labelled_grades[trace_id], name, labels)
        answering = defaultdict(set)
        for label in self.stored.labels:
            if label.sample and label.id in self._labelled_rows:
                answering[label.sample, label.criterion].add(self._labelled_rows[label.id])
        replied_to = {sample for sample, _ in answering} | {self.stored.queue.sample_id}
        samples = [
            one for one in self.stored.samples if (one.id in replied_to or one.weights) and one.holds(self.tally)
        ]
        return Evidence(self.tally, self.scoring, dict(cases), samples, answering)

    def _case(self, grade: Grade, name: str, labels: Sequence[Label]) -> Case:
        about, verdict = self.scoring.criteria[name], grade.verdicts[name]
        case = Case.of(grade.id, verdict, labels, about.passing)
        case.content_hash = grade.content_hash
        case.tuned_on = grade.content_hash in about.tuned_on or grade.id in self._tuned_on[name]
        for number, item in enumerate(verdict.items, 1):
            by_people = reference(self.answers.get((grade.id, item_key(name, number)), ()), about.passing)
            case.items[item.result, by_people] += 1
        return case

    @cached_property
    def _tuned_on(self) -> dict[str, set[str]]:
        """By criterion, the traces labelled before a change to its judge that has put any of them right."""
        before_a_change, gained = defaultdict(set), set()
        for number, label in enumerate(self.stored.labels):
            # A label may have been given to an earlier version of its trace.
            applies = any(one.row == label.row for one in self.answers.get((label.id, label.key), ()))
            answers, then = self.answers.get((label.id, label.criterion)), label.judge
            if not (applies and answers and then):
                continue
            about = self.scoring.criteria[label.criterion]
            if about.judged_by and self._may_have_been_fitted(about, then, number):
                before_a_change[label.criterion].add(label.id)
                truth = reference(answers, about.pass_if)
                now = self.labelled_grades[label.id].verdicts[label.criterion].result
                if truth in WORTH and now == truth and then.result != truth:
                    gained.add(label.criterion)
        return defaultdict(set, {name: before_a_change[name] for name in gained})

    def _may_have_been_fitted(self, about: CriterionInfo, then: JudgeAtLabelling, number: int) -> bool:
        """Whether the judge has changed since the label of that `number` came, in a way that it could have shaped."""
        if then.told != about.told:
            return True
        has_changed = then.judged_by != about.judged_by or number < self.manifest.labels_before_function
        return has_changed and then.result is not None and about.judged_by in self.manifest.chosen_by_labels

    @cached_property
    def assessment(self) -> Assessment:
        stored, settings, given = self.stored, self.settings, self.stored.borrowed
        if stored.assessment and stored.assessment.labels == len(stored.labels):
            return stored.assessment
        if not given and not (stored.labels and self.answers):
            return Assessment(len(stored.labels), None)
        theirs = given or Calibration(criteria={})
        bounds = Bounds(settings.max_error or theirs.max_error, settings.max_missed or theirs.max_missed)
        fit = Fit(self.evidence, bounds, given, [_aligned(earlier, self.tally) for earlier in stored.files.earlier])
        return Assessment(len(stored.labels), fit.calibration(), sorted(fit.used))

    @property
    def calibration(self) -> Calibration | None:
        """What labels, the run's own or another's, say of its judge. None if there is nothing to go on."""
        return self.assessment.calibration

    def judges_to_keep(self) -> list[Tally]:
        """Before the judge changes: what it said, and what the former ones that the rates still rest on did."""
        tally, former = self.tally, self.stored.files.earlier
        no_traits = Column([Traits()], np.zeros(len(tally), np.uint8))
        present = Tally(tally.keys, tally.contents, tally.tasks, no_traits, self.evidence.usable_verdicts())
        used = [former[number] for number in self.assessment.judges_used if number < len(former)]
        return [*used, present] if any(v and v.votes for own in present.verdicts.values() for v in own.values) else used

    @cached_property
    def _routes(self) -> dict[str, list[tuple[float, bool] | None]]:
        """By criterion, what the calibration makes of each kind of verdict in the tally."""
        fitted = self.calibration.criteria if self.calibration else {}
        return {
            name: [record.route(v.votes, v.doubts) if v else None for v in self.tally.verdicts[name].values]
            for name, record in fitted.items()
            if record.routing
        }

    def _calibrated(self, name: str, verdict: Verdict, kind: int) -> Verdict:
        if not self.calibration or name not in self._routes:
            return verdict
        return self.calibration.criteria[name].apply(verdict, self._routes[name][kind])

    @cached_property
    def verdicts(self) -> dict[str, Verdicts]:
        """As they stand, without their words."""
        labelled = {row: self.grade(row).verdicts for row in self.answered_rows}
        found = {}
        for name, graded in self.tally.verdicts.items():
            kinds = [verdict and self._calibrated(name, verdict, kind) for kind, verdict in enumerate(graded.values)]
            by_people = {row: own[name].bare() for row, own in labelled.items() if name in own}
            found[name] = Column(kinds, graded.codes).updated(by_people)
        return found

    @property
    def deciding(self) -> dict[str, Verdicts]:
        """The same, less those that only explain."""
        return {name: self.verdicts[name] for name in self.scoring.deciding}

    @cached_property
    def outcomes(self) -> Column[TraceOutcome]:
        return self.tally.outcomes(self.scoring, {name: results_of(own) for name, own in self.deciding.items()})

    @cached_property
    def sampled(self) -> Flags:
        """The traces from which every rate that needs the judge is taken."""
        has_judge = any(about.kind != "check" for about in self.scoring.deciding.values())
        return self.tally.sampled | (not has_judge)

    @cached_property
    def uncovered(self) -> Flags:
        """The traces that are open because no criterion applies to them."""
        applies = self._any_verdict(lambda verdict: verdict.status != "na")
        return self.outcomes.where(lambda outcome: outcome == "review") & ~applies

    @cached_property
    def unshown(self) -> Flags:
        """Those open only because nothing shows whether the task was done. No verdict waits for anyone."""
        lacks_evidence = self.tally.traits.where(lambda traits: traits.ending == "skipped")
        waits = self._any_verdict(lambda verdict: verdict.status in OPEN)
        return self.outcomes.where(lambda outcome: outcome == "review") & lacks_evidence & ~waits

    @cached_property
    def failures(self) -> dict[str, Flags]:
        """By criterion, the traces that fail it. A crash counts as one more, where nothing else fails."""
        failures = {name: own.where(lambda v: v and v.status == "fail") for name, own in self.verdicts.items()}
        crashed = self.tally.traits.where(lambda traits: traits.ending == "fail")
        return failures | {ENDING: crashed & ~self._any_verdict(lambda verdict: verdict.status == "fail")}

    def gravest(self, name: str, count: int) -> list[int]:
        """The rows that fail a criterion, with those that fail the most criteria first."""
        rows = np.flatnonzero(self.failures[name])
        gravity = np.sum([flags[rows] for flags in self.failures.values()], axis=0)
        found: list[int] = rows[np.argsort(-gravity, kind="stable")[:count]].tolist()
        return found

    def _any_verdict(self, test: Callable[[Verdict], bool]) -> Flags:
        found: Flags = np.logical_or.reduce([own.where(lambda v: v and test(v)) for own in self.deciding.values()])
        return found

    @cached_property
    def answered_rows(self) -> set[int]:
        return {self._labelled_rows[trace_id] for trace_id, _ in self.answers} if self.stored.labels else set()

    def grade(self, row: int) -> Grade:
        return self._as_it_stands(row, self.stored.files.grade(row))

    def grades(self, ids: Collection[str] | None = None) -> Iterator[Grade]:
        """With the calibration and the labels applied, in the order of the input."""
        return map(self._as_it_stands, self.stored.rows(ids), self.stored.grades(ids))

    def traces(self, ids: Collection[str] | None = None) -> Iterator[Trace]:
        return self.stored.traces(ids)

    def grade_lines(self) -> Iterator[bytes]:
        """The same as JSON lines, many at a time."""
        files, encoder = self.stored.files, msgspec.json.Encoder()
        for rows, block in files.blocks():
            if self._routes:
                yield encoder.encode_lines(map(self._as_it_stands, rows, files.decoded(block)))
            elif self.answered_rows.isdisjoint(rows):
                yield block
            else:
                for row, line in zip(rows, block.splitlines(keepends=True), strict=True):
                    yield encoder.encode(self.grade(row)) + b"\n" if row in self.answered_rows else line

    def _as_it_stands(self, row: int, grade: Grade) -> Grade:
        is_labelled, changed = row in self.answered_rows, False
        for name in grade.verdicts if is_labelled else self._routes.keys() & grade.verdicts.keys():
            verdict = self._calibrated(name, grade.verdicts[name], int(self.tally.verdicts[name].codes[row]))
            if is_labelled:
                verdict = _with_labels(verdict, grade.id, name, self.scoring, self.answers)
            grade.verdicts[name] = verdict
            changed |= verdict.overruled is not None
        if changed:
            grade.outcome = self.scoring.decide(grade.results)
        return grade


def _aligned(earlier: Tally, tally: Tally) -> dict[str, Verdicts]:
    """A former judge's verdicts by today's rows. None for a trace that it never saw."""
    rows = earlier.find(tally.keys)
    seen = (rows >= 0) & (earlier.contents[rows] == tally.contents)
    return {
        name: Column([*own.values, None], np.where(seen, own.codes[rows].astype(np.intp), len(own.values)))
        for name, own in earlier.verdicts.items()
    }


def _with_labels(verdict: Verdict, trace_id: str, name: str, scoring: Scoring, answers: Answers) -> Verdict:
    about = scoring.criteria[name]
    on_items = [answers.get((trace_id, item_key(name, n + 1)), []) for n in range(len(verdict.items))]
    if about.each and any(on_items):
        items = [_answered(item, labels, about) for item, labels in zip(verdict.items, on_items, strict=True)]
        whole = over_items(items, about.each, about.pass_if)
        # Some of it may still be the judge's word, which no bound covers once people have changed the rest.
        verdict = replace(
            verdict.overrule(whole.result, about.passing, "judge", whole.reason),
            step=whole.step,
            quote=whole.quote,
            score=whole.score,
            items=whole.items,
            skipped_for=whole.skipped_for,
            certified=verdict.certified and whole.status == verdict.status,
        )
    labels = answers.get((trace_id, name), [])
    if about.explains and not labels:
        # A reviewer answers a question that explains by naming it as the kind of a failure.
        on_whole = answers.get((trace_id, about.explains), ())
        named = (label for label in on_whole if name.casefold() in map(str.casefold, label.tags))
        labels = [
            replace(label, answer="fail")
            for label in named
            if label.result(scoring.criteria[about.explains].pass_if) == "fail"
        ]
    return _answered(verdict, labels, about)


def _answered(verdict: Verdict, labels: list[Label], about: CriterionInfo) -> Verdict:
    if not labels:
        return verdict
    result = reference(labels, about.pass_if)
    if all(label.answer == "unsure" for label in labels):
        return replace(verdict, human=result)
    reason = "labelled " + "; ".join(map(_in_words, labels))
    settled = replace(verdict.overrule(result, about.passing, "human", reason), human=result)
    if verdict.items and verdict.overruled and result == verdict.result:
        return replace(settled, reason=verdict.reason)
    if pointed := [label.step for label in labels if label.step is not None and label.result(about.pass_if) == result]:
        return replace(settled, step=pointed[-1], quote="", also=())
    # The judge's evidence for another answer is none for this one. It stays with what was overruled.
    return settled if result == verdict.original.result else replace(settled, step=None, quote="", also=())


def _in_words(label: Label) -> str:
    note = f" ({label.note})" if label.note else ""
    return f"{label.answer} by {label.settled_by or label.annotator or 'a person'}{note}"
