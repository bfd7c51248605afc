"""Everything that follows from a run's labels, derived and published together with its grades."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from judgekit.errors import InputError
from judgekit.model.calibration import Calibration
from judgekit.model.label import Label, by_item, reference
from judgekit.model.run_files import ORIGINALS, REVIEW
from judgekit.reports import Summary
from judgekit.reports.views import Views
from judgekit.review.assess import assess
from judgekit.review.binding import bind
from judgekit.review.carrying import carry, reworded
from judgekit.review.changes import Conflict, Update
from judgekit.review.label_files import Labels, gather_labels, sources_of
from judgekit.review.overruling import overruled_grades
from judgekit.review.queue import Drawing, answered, rows_in_progress
from judgekit.review.sampling import Lottery
from judgekit.review.sheet import answers_in_place, write_sheet
from judgekit.review.trials import note_trials
from judgekit.runs.keys import applying
from judgekit.runs.run import Run
from judgekit.runs.state import Draft
from judgekit.utils.files import StrPath


class Published(NamedTuple):
    run: Run
    summary: Summary
    update: Update
    calibration: Calibration | None


def import_labels(
    run: StrPath | Run,
    labels: Labels | None = None,
    *,
    hand_picked: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
) -> Update:
    """Take in review or label files, and answers typed into the run's review.csv, as `review import` does.

    `pass_mark` is the lowest rating that passes, where the labels are on a scale. It and `encoding` are for the files
    given or, with none, for review.csv. A cell that cannot be read is one of the result's `problems`.
    """
    return add_labels(run, labels, hand_picked=hand_picked, pass_mark=pass_mark, encoding=encoding, lenient=True).update


def carry_labels(run: StrPath | Run, criteria: str | Sequence[str] = ()) -> Update:
    """Apply labels that were given to an earlier wording of a question, or under an earlier context, to today's.

    This is your word that the meaning is the same. Each of `criteria` is an id, or "old=new" where that changed too;
    with none, all questions are meant. Labels on traces that have changed stay behind.
    """
    return publish_carried(run, criteria).update


def publish_carried(run: StrPath | Run, criteria: str | Sequence[str]) -> Published:
    """What `carry_labels` does, with the summary that comes of it."""
    run, update = Run.load(run), Update()
    with run.drafting() as draft:
        _take_in(draft, answers_in_place(draft, lambda problem: None), Update())
        draft.queue.remember_wordings(draft.scoring)
        update.carried = dict(carry(draft, [criteria] if isinstance(criteria, str) else criteria))
        return publish(run, draft, [], update)


def add_labels(
    run: StrPath | Run,
    labels: Labels | None = None,
    *,
    hand_picked: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
    lenient: bool = False,
    max_error: float | None = None,
    max_missed: float | None = None,
) -> Published:
    """A cell that cannot be read raises InputError, unless `lenient`."""
    run, update, sources = Run.load(run), Update(), sources_of(labels)
    files = [Path(source).resolve() for source in sources if isinstance(source, str | os.PathLike)]
    in_place = not sources or (run.path / REVIEW).resolve() in files
    with run.drafting() as draft:
        draft.settings = draft.settings.changed(
            max_error=max_error, max_missed=max_missed, pass_mark=pass_mark if in_place else None
        )
        on_error = update.problems.append if lenient else None
        given = gather_labels(
            sources,
            draft.scoring.criteria,
            hand_picked=hand_picked,
            pass_mark=pass_mark,
            encoding=encoding,
            on_error=on_error,
        )
        return publish(run, draft, given, update, encoding if in_place else None)


def publish(
    run: Run,
    draft: Draft,
    given: Sequence[Label],
    update: Update,
    encoding: str | None = None,
    graded: Literal["all", "labelled"] | None = None,
) -> Published:
    """Add `given` and what is typed into review.csv, reassess the judge, and update the grades, queue and views.

    `graded` says which traces have just been put to the judge, if the draft's grades are new.
    """
    typed = answers_in_place(draft, update.problems.append, encoding)
    valid = _take_in(draft, [*typed, *given], update)
    draft.queue.remember_wordings(draft.scoring)
    note_trials(draft, valid, graded)
    if graded or not draft.queue.population:
        Lottery(draft, answered(draft, valid)).draw()
    # Grades that were calibrated must be freed of it, even if nothing applies any more.
    was_calibrated = draft.calibration is not None
    draft.calibration = assess(draft, valid)
    rows = rows_in_progress(draft, valid)
    drawing, views = Drawing(draft, valid), Views(draft)
    grades = overruled_grades(draft, valid, update) if draft.calibration or was_calibrated else draft.grades()
    for grade in grades:
        views.add(grade)
        if rows is None:
            drawing.add(grade)
    if rows is None:
        rows = drawing.start(drawing.choose(draft.settings.budget))
    summary = views.write()
    draft.publish()
    # People type into this file, so it is no part of the state: it is merged with whatever it holds at this moment.
    try:
        update.queued = write_sheet(draft.path / REVIEW, rows, draft.path / ORIGINALS, encoding)
    except (InputError, PermissionError) as error:
        # The file has been changed beyond recognition, or is open in Excel.
        update.problems.append(f"{REVIEW} was left as it is: {error}")
    update.problems = list(dict.fromkeys(update.problems))
    return Published(run, summary, update, draft.calibration)


def _take_in(draft: Draft, given: list[Label], update: Update) -> list[Label]:
    """Store what is new, and return every label that applies today."""
    store, redactor = draft.labels, draft.settings.privacy.redactor
    saved = draft.take_saved_answers()
    bound = bind(draft, [label.redacted(redactor.redact) for label in given])
    known = len(store.history)
    intake = store.add(bound.labels) + saved
    if intake["new"] and any(label.origin == "file" for label in store.history[known:]):
        store.traces = draft.size()
    if draft.settings.privacy.withheld and intake["new"] + intake["corrected"] and any(one.note for one in given):
        logging.getLogger("judgekit").warning(
            "Notes are not masked by a --redact pattern that the run does not store. Grade with it again to mask them."
        )
    update.new, update.corrected, update.repeated = intake["new"], intake["corrected"], intake["repeated"]
    update.problems += bound.refused
    update.copies = bound.copies

    current = list(store.current().values())
    valid = applying(draft, current)
    items = by_item(valid)
    carried = {(label.id, label.annotator, label.file, label.line) for label in valid if label.carried}
    update.stale = [
        label
        for label in current
        if (label.id, label.key) not in items and (label.id, label.annotator, label.file, label.line) not in carried
    ]
    update.reworded = reworded(draft, update.stale)
    for answers in (*bound.contradictions, *items.values()):
        pass_if = draft.scoring.criteria[answers[0].criterion].pass_if
        if len({label.status(pass_if) for label in answers} - {"unsure"}) > 1:
            update.conflicts.append(Conflict(reference(answers, pass_if), answers))
    return valid
