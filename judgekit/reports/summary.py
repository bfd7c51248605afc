"""From a run's grades to its summary."""

from collections import Counter
from functools import cache

from judgekit.metrics import rates
from judgekit.metrics.measures import spread
from judgekit.metrics.tally import Pattern, Tally
from judgekit.model.calibration import Calibration, CriterionCalibration, MoreLabels
from judgekit.model.grade import DIMENSIONS, Scoring
from judgekit.model.verdict import STATUSES, Status
from judgekit.reports import advice
from judgekit.reports.records import CriterionSummary, Dimension, Holdout, Judging, Summary
from judgekit.runs.manifest import HeldOut
from judgekit.runs.run import Run
from judgekit.runs.state import Snapshot
from judgekit.utils.files import StrPath


def summarize(run: Run | StrPath) -> Summary:
    """A run's outcomes, rates, reliability, worst failures, cost and blind spots."""
    with Run.load(run).snapshot() as state:
        tally = Tally(state.scoring)
        for grade in state.grades():
            tally.add(grade)
        return summary_of(state, tally)


def summary_of(run: Snapshot, tally: Tally) -> Summary:
    manifest, calibration = run.manifest, run.calibration or Calibration(criteria={})
    criteria = {name: _criterion(tally, name, calibration.criteria.get(name)) for name in run.scoring.criteria}
    declared = [*DIMENSIONS, *run.scoring.marks, *(about.dimension for about in run.scoring.criteria.values())]
    outcomes = tally.counts(lambda pattern: pattern.outcome)
    repeats = tally.repeats()
    reliability = rates.reliability(repeats, "tasks" if repeats.total() <= tally.tasks.total() else "model-task pairs")
    sample_left = len({row.trace_id for row in run.queue.rows if not row.answered}.intersection(run.queue.order))
    more = calibration.more_labels
    if more and sample_left:
        more = MoreLabels.of(sample_left, more.margin, more.sampled, more.unlabelled)
    summary = Summary(
        run=str(run.path),
        traces=outcomes.total(),
        tasks=tally.tasks.total(),
        sampled=tally.counts(lambda pattern: pattern.sampled)[True],
        uncovered=tally.counts(_uncovered)[True],
        outcomes={outcome: outcomes[outcome] for outcome in ("pass", "fail", "review")},
        raw=rates.rate(tally.trials(lambda pattern: pattern.outcome, sampled_only=True)),
        pass_hat_k={str(row.k): row.all_pass.value for row in reliability},
        pass_at_k={str(row.k): row.any_pass.value for row in reliability},
        reliability=reliability,
        criteria=criteria,
        dimensions={name: _dimension(tally, name) for name in dict.fromkeys(declared)},
        failures=tally.worst_failures({name: criterion.fail for name, criterion in criteria.items()}),
        errors=dict(tally.errors.most_common(3)),
        operations={name: found for name, values in tally.quantities.items() if (found := spread(values))},
        judging=Judging(manifest.usage, *tally.agreement(), tally.independence, tally.doubts, tally.skipped_for),
        provenance=manifest.provenance,
        unreadable=manifest.unreadable,
        problems=manifest.problems,
        stopped=manifest.stopped,
        notes=[*manifest.notes, *calibration.notes],
        crashed=tally.crashed,
        unshown=tally.counts(lambda pattern: pattern.unshown and not _uncovered(pattern))[True],
        gaps=dict(tally.gaps.most_common()),
        corrected=calibration.corrected,
        sample_left=sample_left,
        more_labels=more,
        tried=manifest.tried,
        tools=tally.tools(),
        holdout=_holdout(manifest.held_out) if manifest.held_out else None,
        tuned=[name for name, fitted in calibration.criteria.items() if fitted.tuned and not fitted.borrowed],
    )
    if not summary.unit.can_fail:
        # Pairs have a win rate, by their first question, and none of the figures about faults.
        summary.raw, summary.uncovered = next(iter(criteria.values())).raw, 0
        summary.failures, summary.dimensions = [], {}
        summary.reliability, summary.pass_hat_k, summary.pass_at_k = [], {}, {}
    summary.blind_spots = list(advice.blind_spots(summary))
    summary.next = advice.next_command(summary)
    return summary


def _holdout(held: HeldOut) -> Holdout:
    tasks = Counter({rates.Trials(passed, failed, waiting): n for passed, failed, waiting, n in held.tasks})
    return Holdout(held.share, tasks.total(), rates.rate(tasks))


def _uncovered(pattern: Pattern) -> bool:
    return pattern.outcome == "review" and all(standing.status == "na" for standing in pattern.verdicts.values())


def _criterion(tally: Tally, name: str, fitted: CriterionCalibration | None) -> CriterionSummary:
    def result(pattern: Pattern) -> str | None:
        status = pattern.status(name)
        return tally.scoring.unit.result(status) if status else None

    about = tally.scoring.criteria[name]
    judged = about.kind != "check"
    counts = tally.counts(lambda pattern: pattern.status(name))
    passed, fail, na, unsure, skipped, error = (counts[status] for status in STATUSES)
    raw = rates.rate(tally.trials(result, sampled_only=judged))
    summary = CriterionSummary(passed, fail, na, unsure, skipped, error, raw, about)
    checked = tally.counts(lambda pattern: name in pattern.verdicts and pattern.verdicts[name].source == "check")[True]
    covered = counts.total() - counts[None]
    has_answers = passed + fail + unsure > 0
    if judged and about.judged_by and has_answers and checked < covered:
        summary.trust = fitted.trust if fitted else "uncalibrated"
        if fitted:
            summary.good_for, summary.traces_saved = fitted.good_for, fitted.traces_saved
    if fitted:
        summary.corrected, summary.corrected_score = fitted.corrected, fitted.corrected_score
    summary.score, summary.items = tally.mean_score(name), dict(tally.items.get(name, {}))
    return summary


def _dimension(tally: Tally, dimension: str) -> Dimension:
    mark = tally.scoring.marks.get(dimension, 1.0)
    # Every trace meets a mark of 0, so such a dimension is scored as if all of it had to pass.
    scoring = Scoring(tally.scoring.criteria, {dimension: mark or 1.0})
    names = [name for name, about in scoring.criteria.items() if about.dimension == dimension]

    @cache
    def decide(*statuses: Status | None) -> str | None:
        applicable = {name: s for name, s in zip(names, statuses, strict=True) if s and s != "na"}
        return scoring.decide(applicable) if applicable else None

    judged = any(scoring.criteria[name].kind != "check" for name in names)
    trials = tally.trials(lambda pattern: decide(*map(pattern.status, names)), sampled_only=judged)
    return Dimension(names, mark, rates.rate(trials))
