"""What the labelling screen is given: the queue a trace at a time, and the answers that are in dispute."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from judgekit.model.grade import Grade
from judgekit.model.label import GOLD, Label, reference
from judgekit.model.rows import item_of, row_cell, row_key, rows_of
from judgekit.model.transcript import TracePart, question_sort_key
from judgekit.model.verdict import WORTH, Answer, Result, answer_meaning
from judgekit.runs.results import Results
from judgekit.stats import plain_wilson
from judgekit.utils.files import fingerprint


class Said(Struct, omit_defaults=True):
    name: str
    answer: str
    note: str = ""
    step: int | None = None
    quote: str = ""


class Dispute(Struct):
    people: list[Said]
    judge: Said | None
    among_people: bool
    b_first: bool
    """Whether the labelling screen showed the pair with B first, which people's notes may take for granted."""


class Ask(Struct, omit_defaults=True):
    row: str
    criterion: str
    text: str
    done: bool
    """Whether it needs no further answer."""
    dispute: Dispute | None = None
    item: int = 0
    hide: tuple[TracePart, ...] = ()
    sample: str = ""
    """In the sample: what a review file adds to `row`, to say so."""
    passes: Answer | None = None
    kinds: dict[str, str] = {}
    """For a question that others explain: the answer that passes, and those others, by which to name a failure."""


class Item(Struct):
    id: str
    in_sample: bool
    swapped: bool
    """Whether a pair is shown with B first."""
    questions: list[Ask]


class Worklist(Struct):
    items: list[Item]
    sample: int
    done_before: int
    """Finished traces of the sample that are not among the items."""
    margins: list[float]
    """By how many of the sample are done: the most that a pass rate's 95% margin can be."""


class Labelling:
    def __init__(self, run: Results) -> None:
        self._run, self._queue, self._scoring = run, run.stored.queue, run.scoring
        self._traces, self._sample = len(run.tally), dict.fromkeys(self._queue.order)
        ids = {*self._sample, *(row.trace_id for row in self._queue.rows)} - run.labelled_grades.keys()
        self._grades = run.labelled_grades | {grade.id: grade for grade in run.stored.grades(ids)}

    def worklist(self, queue_only: bool) -> Worklist:
        """It holds no verdict. With `queue_only`, it leaves out what is answered or past the budget."""
        wanted = defaultdict[str, list[str]](list)
        if not queue_only:
            wanted |= {i: self._grades[i].questions(self._scoring) for i in self._sample if i in self._grades}
            # What was answered in earlier queues can still be looked at again.
            for (trace_id, _), labels in self._run.answers.items():
                if any(not label.file_digest for label in labels):
                    wanted[trace_id].append(labels[0].criterion)
        for row in self._queue.rows:
            if not (queue_only and self._run.is_answered(row.trace_id, row.criterion, item_of(row.row))):
                wanted[row.trace_id].append(row.criterion)
        candidates = (self._item(i, names) for i, names in wanted.items() if i in self._grades)
        items = [item for item in candidates if item.questions]
        shown = {item.id for item in items}
        others = (self._grades[i] for i in self._sample if i not in shown and i in self._grades)
        done = sum(
            all(self._run.is_answered(grade.id, name) for name in grade.questions(self._scoring)) for grade in others
        )
        return Worklist(items, len(self._sample), done, [self._margin(n) for n in range(len(self._sample) + 1)])

    def disputes(self) -> list[Item]:
        """Where people differ among themselves or from the judge, with those that are settled already."""
        found = defaultdict(list)
        for (trace_id, _), own in self._run.answers.items():
            grade, name, number = self._grades[trace_id], own[0].criterion, own[0].item
            # Where a criterion has items, it is they that are settled.
            if grade.verdicts[name].items and not number:
                continue
            if dispute := self._dispute(grade, name, own):
                ask = self._ask(grade, name, number)
                ask.done, ask.dispute = any(label.annotator == GOLD for label in own), dispute
                found[trace_id].append(ask)
        items = [Item(trace_id, trace_id in self._sample, False, asks) for trace_id, asks in found.items()]
        return sorted(
            items, key=lambda item: not any(ask.dispute and ask.dispute.among_people for ask in item.questions)
        )

    def _item(self, trace_id: str, names: Sequence[str]) -> Item:
        grade = self._grades[trace_id]
        criteria = self._scoring.criteria
        wanted = [name for name in grade.verdicts if name in names]
        wanted.sort(key=lambda name: question_sort_key(criteria[name].hide))
        asks = [self._ask(grade, name, number) for name in wanted for number in rows_of(grade, name, self._scoring)]
        return Item(trace_id, trace_id in self._sample, self._is_swapped(trace_id), asks)

    def _is_swapped(self, trace_id: str) -> bool:
        return not self._scoring.unit.can_fail and int(fingerprint(self._queue.run_id, trace_id), 16) % 2 == 1

    def _ask(self, grade: Grade, name: str, number: int) -> Ask:
        about, row = self._scoring.criteria[name], row_key(grade, name, self._scoring, number)
        done = self._run.is_answered(grade.id, name, number)
        sample = row_cell("", self._queue.sample_id) if grade.id in self._sample else ""
        ask = Ask(row, name, about.as_question(), done, item=number, hide=about.hide, sample=sample)
        if kinds := self._scoring.kinds_of(name):
            ask.passes, ask.kinds = about.passing, {kind: self._scoring.criteria[kind].text for kind in kinds}
        return ask

    def _dispute(self, grade: Grade, name: str, labels: list[Label]) -> Dispute | None:
        about, said = self._scoring.criteria[name], grade.verdicts[name].original
        said = said.items[labels[0].item - 1] if labels[0].item else said
        first = [label for label in labels if not label.settled_by]
        results = {label.result(about.pass_if) for label in first} - {"unsure"}
        decided = said.result in WORTH
        against_judge = decided and reference(first, about.pass_if) not in (said.result, "unsure")
        # What was settled stays on the list, whatever people have answered since.
        if len(results) < 2 and not against_judge and len(first) == len(labels):
            return None
        people = [
            Said(one.annotator, in_words(one.result(about.pass_if), about.passing), one.note, one.step) for one in first
        ]
        judge = Said(f"the {said.source}", in_words(said.result, about.passing), said.reason, said.step, said.quote)
        return Dispute(people, judge if decided else None, len(results) > 1, self._is_swapped(grade.id))

    def _margin(self, labelled: int) -> float:
        """The margin of a rate of one half, which is the widest, allowing for the size of the run."""
        if not labelled:
            return 0.5
        if labelled >= self._traces:
            return 0.0
        effective = labelled / (1 - labelled / self._traces)
        return round(0.5 - plain_wilson(0.5, effective).low, 3)


def in_words(result: Result, passing: Answer) -> str:
    """As the labelling screen's buttons have it."""
    return "unsure" if result == "unsure" else answer_meaning(result, passing)
