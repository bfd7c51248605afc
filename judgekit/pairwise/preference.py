"""Judge all the pairs, and count the wins."""

import os
import tempfile
from typing import Any

from msgspec import Struct, structs

from judgekit.grading.job import Finished, Recorder, finish, new_manifest, new_run, note_unreadable
from judgekit.grading.traces import GradeSettings, Traces, traces_of
from judgekit.judging.jury import Jury
from judgekit.judging.prompts import Prompts
from judgekit.pairwise.comparing import OVERALL, Comparer
from judgekit.pairwise.matching import Matching
from judgekit.plumbing.aio import run_sync
from judgekit.plumbing.files import StrPath
from judgekit.reports.records import CriterionSummary
from judgekit.rubric import Criterion, Rubric
from judgekit.stats import Estimate

DEFAULT_QUESTION = "Which run better does what the user asked for?"


class WinCounts(Struct, kw_only=True):
    a: int
    b: int
    tie: int
    unsure: int
    """Above all, pairs whose winner changed with the order shown."""
    unanswered: int
    win_rate: Estimate | None
    """A's share, a tie or a flip counting half. The interval covers tasks and unanswered pairs, not judge error."""
    corrected: Estimate | None = None
    """A's share of wins as people would count them, once labels allow."""


class Preference(WinCounts, kw_only=True, dict=True):
    """The overall tally, and one for each criterion. The attribute `finished` holds the run and its summary."""

    pairs: int
    unmatched: dict[str, int]
    criteria: dict[str, WinCounts]

    @property
    def finished(self) -> Finished:
        finished: Finished = vars(self)["finished"]
        return finished


def prefer(
    a: Traces, b: Traces, rubric: StrPath | Rubric | None = None, question: str | None = None, **options: Any
) -> Preference:
    """Compare two sets of traces task by task, overall and on each question of `rubric`. Options are `grade`'s."""
    settings = GradeSettings.of(options)
    settings.require_judge("prefer")
    overall = Criterion(id=OVERALL, question=question or DEFAULT_QUESTION)
    loaded = Rubric.load(rubric, settings.checks) if rubric else Rubric(name="pairs", criteria=(overall,))
    criteria = {OVERALL: overall} | {c.id: c for c in loaded.criteria if c.question and c.id != OVERALL}
    prompts = Prompts(settings.prompts, loaded.context, settings.redactor)
    comparer, run = Comparer(criteria, prompts, settings), new_run(settings.out)
    manifest = new_manifest(loaded, comparer.scoring, [side for side in (a, b) if isinstance(side, str | os.PathLike)])
    manifest.provenance.prompt_fingerprint = prompts.pair_fingerprint
    reading = {"format": settings.format, "columns": settings.columns}
    sides = [traces_of(side, on_error=lambda text: note_unreadable(manifest, text), **reading) for side in (a, b)]

    async def judge(matching: Matching, recorder: Recorder) -> None:
        async with Jury.convene(settings, run.path, pairs=True) as jury:
            await recorder.record_judged(map(comparer.prepare, matching), jury, lambda one: comparer.judge(one, jury))

    with tempfile.TemporaryFile() as spool:
        matching = Matching(spool, *sides)
        with run.locked():
            with Recorder(run, manifest, settings) as recorder:
                run_sync(judge(matching, recorder))
            finished = finish(run, settings.labels, calibration=settings.calibration, max_error=settings.max_error)
    tallies = {name: _tally(counts) for name, counts in finished.summary.criteria.items()}
    counts = structs.asdict(tallies.pop(OVERALL))
    preference = Preference(**counts, pairs=finished.summary.traces, unmatched=matching.unmatched, criteria=tallies)
    vars(preference)["finished"] = finished
    return preference


def _tally(counts: CriterionSummary) -> WinCounts:
    raw = counts.raw
    return WinCounts(
        a=counts.passed,
        b=counts.fail,
        tie=counts.na,
        unsure=counts.unsure,
        unanswered=counts.skipped + counts.error,
        win_rate=Estimate(raw.rate, raw.low, raw.high) if raw and raw.rate is not None else None,
        corrected=counts.corrected,
    )
