"""Bringing a run up to date with its labels and its calibration."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from judgekit.calibration import Calibration
from judgekit.errors import InputError
from judgekit.plumbing.files import StrPath
from judgekit.records.grade import Grade
from judgekit.records.label import Label, by_item, reference
from judgekit.records.verdict import Verdict
from judgekit.review.assess import assess
from judgekit.review.binding import applying, bind
from judgekit.review.changes import Conflict, OutcomeChange, Update
from judgekit.review.export import write_queue
from judgekit.review.label_files import read_labels
from judgekit.review.queue import draw
from judgekit.review.sheet import REVIEW_FILE, answers_in_place, remove_content
from judgekit.review.store import LabelStore
from judgekit.runs.run import Run

Labels = StrPath | Iterable[StrPath | Label]
"""A label file, or any number of files and labels."""


def refresh(
    run: StrPath | Run,
    labels: Labels | None = None,
    calibration: StrPath | Calibration | None = None,
    hand_picked: bool = False,
    *,
    lenient: bool = False,
    max_error: float | None = None,
    max_missed: float | None = None,
) -> Update:
    """Store `labels` and any answers typed into review.csv, reassess the judge, update the grades and the queue.

    Labels are stored first and the rest is derived from them, so after any interruption the same call finishes the
    job. A cell of `labels` that cannot be read raises InputError, unless `lenient` makes it one of the `problems`.
    """
    run = Run.load(run)
    update = Update()
    with run.locked():
        given = gather_labels(labels, run.scoring.criteria, update.problems.append if lenient else None)
        if hand_picked:
            given = [label if label.row else replace(label, origin="hand_picked") for label in given]
        valid = _take_in(run, given, update)
        if valid or calibration is not None or (run.path / "calibration.json").exists():
            saved = None if calibration is None else Calibration.load(calibration)
            fitted = assess(run, valid, saved, max_error=max_error, max_missed=max_missed)
            run.save_grades(_regraded(run, valid, fitted, update))
        drawn = draw(run, valid)
        try:
            if not (run.path / "traces.jsonl").exists():
                remove_content(run.path)
            update.queued = write_queue(run, drawn, run.path / REVIEW_FILE).rows
        except (InputError, PermissionError) as error:
            # The file has been changed beyond recognition, or is open in Excel.
            update.problems.append(f"{REVIEW_FILE} was left as it is: {error}")
    update.problems = list(dict.fromkeys(update.problems))
    return update


def labelled_ids(folder: StrPath, labels: Labels | None = None, criteria: Collection[str] = ()) -> set[str]:
    """The traces that have a label in `labels` or in a run folder, which need not exist yet."""
    stored = LabelStore.load(Path(folder)).history
    typed = answers_in_place(Path(folder), lambda problem: None)
    return {label.id for label in (*stored, *typed, *gather_labels(labels, criteria))}


def gather_labels(
    labels: Labels | None, criteria: Collection[str] = (), on_error: Callable[[str], None] | None = None
) -> list[Label]:
    """Labels as they were given, and those in any files. The other arguments go to `read_labels`."""
    read: list[Label] = []
    for source in [labels] if isinstance(labels, str | os.PathLike) else labels or ():
        read += [source] if isinstance(source, Label) else read_labels(source, criteria, on_error=on_error)
    return read


def _take_in(run: Run, given: list[Label], update: Update) -> list[Label]:
    """Store what is new, and return every label that applies today."""
    store = LabelStore.load(run.path)
    known = len(store.history)
    bound = bind(run, [*answers_in_place(run.path, update.problems.append), *given], store.history)
    intake = store.add(bound.labels)
    if len(store.history) > known:
        store.save(run.path)
    update.new, update.corrected, update.repeated = intake["new"], intake["corrected"], intake["repeated"]
    update.problems += bound.refused

    current = list(store.current().values())
    valid = applying(run, current)
    items = by_item(valid)
    update.stale = [label for label in current if (label.id, label.criterion) not in items]
    for answers in (*bound.contradictions, *items.values()):
        pass_if = run.scoring.criteria[answers[0].criterion].pass_if
        if len({label.status(pass_if) for label in answers} - {"unsure"}) > 1:
            update.conflicts.append(Conflict(reference(answers, pass_if), answers))
    return valid


def _regraded(run: Run, labels: list[Label], calibration: Calibration | None, update: Update) -> Iterator[Grade]:
    items = by_item(labels)
    for grade in run.grades():
        for name, verdict in grade.verdicts.items():
            verdict = calibration.apply(name, verdict.original) if calibration else verdict.original
            if answers := items.get((grade.id, name)):
                verdict = _answered(verdict, answers, run.scoring.criteria[name].pass_if)
            grade.verdicts[name] = verdict
        if (outcome := run.scoring.outcome(grade.verdicts)) != grade.outcome:
            update.outcomes.append(OutcomeChange(grade.id, grade.outcome, outcome))
            grade.outcome = outcome
        yield grade


def _answered(verdict: Verdict, labels: list[Label], pass_if: str) -> Verdict:
    if all(label.answer == "unsure" for label in labels):
        return verdict
    said = (
        f"{label.answer} by {label.annotator or 'a person'}" + (label.note and f" ({label.note})") for label in labels
    )
    return verdict.overrule(reference(labels, pass_if), "human", f"labelled {'; '.join(said)}")
