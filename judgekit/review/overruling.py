"""Applying a calibration and people's labels to the grades. Each verdict keeps what it overrules."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from judgekit.model.grade import Grade
from judgekit.model.items import item_key, over_items
from judgekit.model.label import Label, by_item, reference
from judgekit.model.run_files import GRADES
from judgekit.model.verdict import Answer, Each, Verdict
from judgekit.review.changes import OutcomeChange, Update
from judgekit.runs.state import Draft


def overruled_grades(draft: Draft, labels: list[Label], update: Update) -> Iterator[Grade]:
    """The grades with the calibration and the labels applied, which become the draft's as they go by."""
    items, calibration, scoring = by_item(labels), draft.calibration, draft.scoring
    with draft.rewriting(GRADES) as file:
        for grade in draft.grades():
            for name, verdict in grade.verdicts.items():
                verdict = calibration.apply(name, verdict.original) if calibration else verdict.original
                about = scoring.criteria[name]
                if about.each and verdict.items:
                    on_items = [items.get((grade.id, item_key(name, n + 1)), []) for n in range(len(verdict.items))]
                    verdict = _with_items_answered(verdict, on_items, about.each, about.pass_if)
                if answers := items.get((grade.id, name)):
                    verdict = _answered(verdict, answers, about.pass_if)
                grade.verdicts[name] = verdict
            if (outcome := scoring.decide(grade.statuses)) != grade.outcome:
                update.outcomes.append(OutcomeChange(grade.id, grade.outcome, outcome))
                grade.outcome = outcome
            file.write(msgspec.json.encode(grade) + b"\n")
            yield grade


def _with_items_answered(verdict: Verdict, labels: list[list[Label]], each: Each, pass_if: Answer) -> Verdict:
    if not any(labels):
        return verdict
    whole = over_items([_answered(*pair, pass_if) for pair in zip(verdict.items, labels, strict=True)], each, pass_if)
    # Some of it may still be the judge's word, which no bound covers once people have changed the rest.
    settled = verdict.overrule(whole.status, "judge", whole.reason)
    return replace(
        settled,
        step=whole.step,
        quote=whole.quote,
        score=whole.score,
        items=whole.items,
        skipped_for=whole.skipped_for,
        certified=verdict.certified and whole.status == verdict.status,
    )


def _answered(verdict: Verdict, labels: list[Label], pass_if: str) -> Verdict:
    if all(label.answer == "unsure" for label in labels):
        return verdict
    status, before = reference(labels, pass_if), verdict.original
    settled = verdict.overrule(status, "human", "labelled " + "; ".join(map(_in_words, labels)))
    if verdict.items and verdict.overruled and status == verdict.status:
        return replace(settled, reason=verdict.reason)
    if pointed := [label.step for label in labels if label.step is not None and label.status(pass_if) == status]:
        return replace(settled, step=pointed[-1], quote="", also=())
    # The judge's evidence for another answer is none for this one. It stays with what was overruled.
    return settled if status == before.status else replace(settled, step=None, quote="", also=())


def _in_words(label: Label) -> str:
    note = f" ({label.note})" if label.note else ""
    return f"{label.answer} by {label.settled_by or label.annotator or 'a person'}{note}"
