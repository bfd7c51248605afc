"""Judge all the pairs, and count the wins."""

import tempfile
from typing import Unpack

from msgspec import Struct, structs

from judgekit.errors import InputError
from judgekit.grading.job import Job
from judgekit.grading.options import RunOptions, Settings
from judgekit.grading.pairs.comparing import OVERALL, Comparer
from judgekit.grading.pairs.matching import Matching
from judgekit.grading.pairs.prompts import PairPrompts
from judgekit.grading.traces import Traces, read, sources_or_traces
from judgekit.reports.records import CriterionSummary
from judgekit.reports.wording import listed
from judgekit.review.publishing import Published
from judgekit.rubric import Criterion, Rubric
from judgekit.stats import Estimate
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import expand_options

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
    def finished(self) -> Published:
        finished: Published = vars(self)["finished"]
        return finished


@expand_options(Settings)
def prefer(
    a: Traces,
    b: Traces,
    rubric: StrPath | Rubric | None = None,
    question: str | None = None,
    **options: Unpack[RunOptions],
) -> Preference:
    """Compare two sets of traces task by task, overall and on each question of `rubric`."""
    settings = Settings.of(options)
    settings.require_judge("prefer")
    if settings.checks and not rubric:
        raise InputError("--checks is for a rubric's `when`. Give --rubric too, or leave it out.")
    overall = Criterion(id=OVERALL, question=question or DEFAULT_QUESTION)
    loaded = Rubric.load(rubric, settings.checks) if rubric else Rubric(name="pairs", criteria=(overall,))
    criteria = {OVERALL: overall} | {c.id: c for c in loaded.criteria if c.question and not c.each and c.id != OVERALL}
    sides = [sources_or_traces(side, settings) for side in (a, b)]
    job = Job(settings, [source for sources, _ in sides for source in sources], criteria)
    if all(sources for sources, _ in sides):
        job.sides = [listed(list(map(str, sources))) for sources, _ in sides]
    prompts = PairPrompts(settings.prompts, loaded.context, job.privacy.redactor)
    comparer = Comparer(criteria, prompts, settings)
    with tempfile.TemporaryFile() as spool:
        matching = Matching(
            spool, *(read(sources, settings, job.unreadable) if sources else traces for sources, traces in sides)
        )
        finished = job.record(loaded, comparer.scoring, prompts, map(comparer.prepare, matching))
    tallies = {name: _tally(counts) for name, counts in finished.summary.criteria.items()}
    counts = structs.asdict(tallies.pop(OVERALL))
    preference = Preference(**counts, pairs=finished.summary.traces, unmatched=matching.unmatched, criteria=tallies)
    vars(preference)["finished"] = finished
    return preference


def _tally(counts: CriterionSummary) -> WinCounts:
    raw = counts.raw
    return WinCounts(
        a=counts.values["a"],
        b=counts.values["b"],
        tie=counts.values["tie"],
        unsure=counts.unsure,
        unanswered=counts.skipped + counts.error,
        win_rate=Estimate(raw.rate, raw.low, raw.high) if raw and raw.rate is not None else None,
        corrected=counts.corrected,
    )
