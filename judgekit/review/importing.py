"""People's answers coming into a run: `review import` and `review carry`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from judgekit.labels.carrying import carry
from judgekit.labels.files import Labels, gather_labels, sources_of
from judgekit.labels.intake import take_in
from judgekit.metrics.columns import Column
from judgekit.model.run_files import REVIEW
from judgekit.review.publishing import Published, assessed, describe, publish
from judgekit.review.sheet import answers_in_place
from judgekit.review.update import OutcomeChange, Update
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.snapshot import Draft
from judgekit.utils.files import StrPath


def import_labels(
    run: StrPath | Run,
    labels: Labels | None = None,
    *,
    random_sample: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
) -> Update:
    """Take in review or label files, and answers typed into the run's review.csv, as `review import` does.

    With `random_sample`, labels from outside the queue were drawn at random from the run, and so correct its rates.
    `pass_mark` is the lowest rating that passes, where the labels are on a scale. It and `encoding` are for the files
    given or, with none, for review.csv. A cell that cannot be read is one of the result's `problems`.
    """
    published = add_labels(
        run, labels, random_sample=random_sample, pass_mark=pass_mark, encoding=encoding, lenient=True
    )
    return published.update


def add_labels(
    run: StrPath | Run,
    labels: Labels | None = None,
    *,
    random_sample: bool = False,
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
        given = gather_labels(
            sources,
            draft.scoring.criteria,
            random_sample=random_sample,
            pass_mark=pass_mark,
            encoding=encoding,
            on_error=update.problems.append if lenient else None,
        )
        sheet_encoding = encoding if in_place else None
        given = [*answers_in_place(draft, update.problems.append, sheet_encoding), *given]
        intake = take_in(draft, given)
        if draft.settings.privacy.withheld and any(label.note for label in draft.labels[len(draft.earlier.labels) :]):
            logging.getLogger("judgekit").warning(
                "Notes are not masked by a --redact pattern that the run does not store. "
                "Grade with it again to mask them."
            )
        results = assessed(draft)
        describe(results, intake, update)
        update.outcomes = _outcome_changes(draft, results)
        return publish(run, draft, results, update, sheet_encoding)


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
        intake = take_in(draft, answers_in_place(draft, update.problems.append))
        draft.queue.remember_wordings(draft.scoring)
        update.carried = dict(carry(draft, [criteria] if isinstance(criteria, str) else criteria))
        results = assessed(draft)
        describe(results, intake, update)
        update.outcomes = _outcome_changes(draft, results)
        return publish(run, draft, results, update)


def _outcome_changes(draft: Draft, results: Results) -> list[OutcomeChange]:
    both = Column.zipped([Results(draft.earlier).outcomes, results.outcomes])
    rows = np.flatnonzero(both.where(lambda pair: pair[0] != pair[1])).tolist()
    return [OutcomeChange(draft.files.grade(row).id, *both[row]) for row in rows]
