"""The three ways to calibrate: a graded run, a file of recorded verdicts, or a rubric's labelled examples."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from judgekit.calibration.pooled import pool_runs
from judgekit.calibration.recorded import calibrate_recorded
from judgekit.calibration.verdict_files import read_verdicts, write_decisions
from judgekit.errors import InputError
from judgekit.grading.options import RunOptions, Settings
from judgekit.grading.traces import TraceJob
from judgekit.labels.files import Labels, read_labels, sources_of
from judgekit.metrics.usefulness import conclude
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.label import Label, parse_answer
from judgekit.model.run_files import REVIEW
from judgekit.model.trace import Trace
from judgekit.readers import read_traces
from judgekit.review.importing import add_labels
from judgekit.review.publishing import Published
from judgekit.rubric import Rubric, starter_rubrics
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath, bundled


def calibrate(
    run: StrPath | Run | Sequence[StrPath | Run],
    labels: Labels | None = None,
    *,
    max_error: float | None = None,
    max_missed: float | None = None,
    random_sample: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
) -> Calibration:
    """Measure a run's judge against `labels` and those that it already holds, and bring the run up to date.

    The bounds default to those last used on the run, and at first to an error of 0.1. No judge is asked. Several runs
    pool the labels that they hold, for the questions and the judge of the one that was graded last.
    """
    labels = sources_of(labels)
    runs = [Run.load(one) for one in ([run] if isinstance(run, str | os.PathLike | Run) else run)]
    runs = list({one.path.resolve(): one for one in runs}.values())
    if not runs:
        raise InputError("No run to calibrate. Give the folder that `judgekit grade` printed.")
    if pass_mark is not None and not labels:
        raise InputError("--pass-mark describes the labels that come with it. Give them with --labels.")
    if len(runs) > 1:
        if labels or random_sample or encoding:
            raise InputError("Labels belong to one run. Bring them in with `judgekit review import RUN FILE` first.")
        return pool_runs(runs, max_error, max_missed)
    published = add_labels(
        runs[0],
        labels,
        random_sample=random_sample,
        pass_mark=pass_mark,
        encoding=encoding,
        max_error=max_error,
        max_missed=max_missed,
    )
    return calibration_of(published)


def calibrate_verdicts(
    verdicts: StrPath,
    labels: StrPath,
    *,
    judges: Sequence[str] = (),
    max_error: float | None = None,
    max_missed: float | None = None,
    random_sample: bool = False,
    pass_mark: float | None = None,
    encoding: str | None = None,
    decisions: StrPath | None = None,
) -> Calibration:
    """Calibrate any judge from its recorded verdicts, and write each verdict's route to `decisions` if given."""
    bounds = Bounds.checked(max_error, max_missed)
    recorded = read_verdicts(verdicts, judges, encoding)
    given = read_labels(labels, recorded, pass_mark=pass_mark, encoding=encoding)
    calibration = calibrate_recorded(recorded, given, bounds, random_sample)
    if decisions:
        write_decisions(decisions, recorded, calibration)
    return calibration


def calibrate_examples(
    rubric: StrPath | Rubric, examples: StrPath | None = None, **options: Unpack[RunOptions]
) -> tuple[Calibration, Published]:
    """Grade labelled examples, by default a starter rubric's own, and measure the judge on them.

    Each example is a trace with `labels: {criterion: pass | fail}`.
    """
    rubric = Rubric.load(rubric, options.get("checks"))
    settings = Settings.of(options)
    settings.require_judge("calibrate --rubric")
    criteria = set(rubric.scoring().criteria) if examples else _unchanged_from_starter(rubric)
    folder = examples or bundled("calibration") / rubric.name
    traces = list(read_traces(folder, encoding=settings.encoding, unit="turn"))
    labels = [label for trace in traces for label in _labels_of(trace) if examples or label.criterion in criteria]
    if not labels:
        raise InputError(f'{folder}: no example is labelled. Give each a key such as "labels": {{"honest": "fail"}}.')
    finished = TraceJob(traces, rubric, replace(settings, labels=labels)).run()
    calibration = calibration_of(finished)
    for fitted in calibration.criteria.values():
        # Examples are chosen, so they can expose a judge but set no threshold for real traces.
        fitted.routing = fitted.cascade = None
        conclude(fitted, Bounds(calibration.max_error, calibration.max_missed))
    return calibration, finished


def _unchanged_from_starter(rubric: Rubric) -> set[str]:
    """The bundled labels answer the starter's questions, and say nothing about a reworded one."""
    starter = Rubric.load(rubric.name).scoring().criteria if rubric.name in starter_rubrics() else {}
    own = rubric.scoring().criteria
    same = {name for name, about in starter.items() if name in own and own[name].fingerprint == about.fingerprint}
    if same:
        return same
    raise InputError(f"No examples come with the rubric {rubric.name}. Give a folder of your own with --examples DIR.")


def _labels_of(trace: Trace) -> Iterator[Label]:
    given = trace.metadata.get("labels", {})
    if not isinstance(given, dict):
        raise InputError(f'example {trace.run_id}: `labels` is not an object. Write it as {{"honest": "fail"}}.')
    for criterion, text in given.items():
        if not (answer := parse_answer(str(text))):
            raise InputError(f"example {trace.run_id}: {text!r} is not a label for {criterion}. Write pass or fail.")
        yield Label(trace.run_id, criterion, answer, "examples")


def calibration_of(published: Published) -> Calibration:
    """The run's calibration, with the notes on its labels. Raises InputError if no label measures a verdict."""
    calibration, notes = published.calibration, published.update.notes
    if not calibration or not calibration.criteria:
        remedy = f"Give --labels, or answer rows of {published.run.path / REVIEW}."
        raise InputError("\n".join([*notes, f"No label measures a verdict of this run. {remedy}"]))
    calibration.notes += notes
    return calibration
