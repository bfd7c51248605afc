"""Committing a change to a run, together with every file that follows from it."""

from collections.abc import Collection
from math import ceil
from typing import NamedTuple

from msgspec.structs import asdict

from judgekit.errors import InputError
from judgekit.labels.carrying import reworded
from judgekit.labels.intake import Intake
from judgekit.model.calibration import Calibration
from judgekit.model.label import reference, standing
from judgekit.model.run_files import BORROWED, CALIBRATION, GATE, GRADES, LABELS, MANIFEST, MODES, QUEUE, REPORT, REVIEW
from judgekit.reports import Summary
from judgekit.reports.exports import FORMATS, file_name
from judgekit.reports.page import report_page
from judgekit.reports.summary import summary_of
from judgekit.review.queue import NewQueue, Planner, is_in_progress, open_rows
from judgekit.review.rows import build_rows
from judgekit.review.sheet import write_sheet
from judgekit.review.update import Conflict, Update
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.manifest import RunSettings
from judgekit.store.snapshot import Draft
from judgekit.utils.files import FORMAT_VERSION, StrPath, replacing, save_json


class Published(NamedTuple):
    run: Run
    summary: Summary
    update: Update
    calibration: Calibration | None


def assessed(draft: Draft) -> Results:
    """What the draft comes to, once its labels, grades and settings are final."""
    draft.assessment = None
    return Results(draft)


def publish(run: Run, draft: Draft, results: Results, update: Update, encoding: str | None = None) -> Published:
    """Bring the queue up to date, commit, and refresh review.csv."""
    if not is_in_progress(results):
        planner = Planner(results)
        adopt(draft, planner.plan(sample_size(draft.settings, planner), draft.settings.budget))
    rows = build_rows(results, open_rows(results, draft.queue))
    summary = commit(draft, results)
    # People type into this file, so it is no part of the state: it is merged with whatever it holds at this moment.
    try:
        update.queued = write_sheet(draft.path / REVIEW, rows, draft.path, encoding)
    except (InputError, PermissionError) as error:
        # The file has been changed beyond recognition, or is open in Excel.
        update.problems.append(f"{REVIEW} was left as it is: {error}")
    update.problems = list(dict.fromkeys(update.problems))
    return Published(run, summary, update, results.calibration)


def sample_size(settings: RunSettings, planner: Planner) -> int:
    return max(settings.sample, ceil(settings.audit * planner.population - 1e-9))


def adopt(draft: Draft, new: NewQueue) -> None:
    draft.queue = new.queue
    if new.sample:
        draft.samples = [sample for sample in draft.samples if sample.id != new.sample.id] + [new.sample]


def commit(draft: Draft, results: Results, formats: Collection[str] = ()) -> Summary:
    """The files are written first, so that a full disk leaves the run as it was."""
    draft.manifest.format_version, draft.manifest.settings = FORMAT_VERSION, draft.settings.storable()
    draft.assessment = results.assessment
    draft.queue.remember_wordings(draft.scoring)
    summary = summary_of(results)
    _write_records(draft, results)
    with replacing(draft.staged(GRADES)) as file:
        file.writelines(results.grade_lines())
    with replacing(draft.staged(REPORT)) as file:
        file.write(report_page(results, summary))
    wanted = set(map(file_name, formats))
    for name, write in FORMATS.values():
        if name in wanted or (draft.path / name).exists():
            try:
                write(results, summary, draft.staged(name))
            except InputError:
                if name in wanted:
                    raise
                draft.remove(name)
    # A decision is about the state that it was made on.
    draft.remove(GATE)
    draft.commit()
    return summary


def _write_records(draft: Draft, results: Results) -> None:
    version = {"format_version": FORMAT_VERSION}
    records = {
        MANIFEST: draft.manifest,
        LABELS: version | {"history": draft.labels} if draft.labels else None,
        QUEUE: version | asdict(draft.queue) | {"samples": draft.samples},
        CALIBRATION: results.calibration,
        BORROWED: draft.borrowed,
        MODES: draft.modes,
    }
    for name, record in records.items():
        if record is None:
            draft.remove(name)
        else:
            save_json(draft.staged(name), record)


def report(run: Run | StrPath, formats: Collection[str] = ()) -> Summary:
    """Write a run's files again, with the exports in `formats`, as `judgekit report` does."""
    with Run.load(run).drafting() as draft:
        return commit(draft, Results(draft), formats)


def describe(results: Results, intake: Intake, update: Update) -> None:
    """Fill in what its user must be told of an intake, and of the run's labels as they now stand."""
    update.new, update.corrected, update.repeated = (intake.counts[kind] for kind in ("new", "corrected", "repeated"))
    update.problems += intake.refused
    update.superseded = intake.superseded
    if not results.stored.labels:
        return
    applying = (label for labels in results.answers.values() for label in labels)
    carried = {(label.id, label.annotator, label.time, label.line) for label in applying if label.carried}
    update.stale = [
        label
        for label in standing(results.stored.labels)
        if (label.id, label.key) not in results.answers
        and (label.id, label.annotator, label.time, label.line) not in carried
    ]
    update.reworded = reworded(results.stored, update.stale)
    for answers in (*intake.contradictions, *results.answers.values()):
        pass_if = results.scoring.criteria[answers[0].criterion].pass_if
        if len({label.result(pass_if) for label in answers} - {"unsure"}) > 1:
            update.conflicts.append(Conflict(reference(answers, pass_if), answers))
