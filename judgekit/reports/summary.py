"""From a run's grades to its summary."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from judgekit.metrics import rates
from judgekit.metrics.columns import Column, Flags
from judgekit.metrics.rates import Rate, ToolFigures, spread, trials_by_task
from judgekit.metrics.tally import Tally, Verdicts, results_of
from judgekit.model.calibration import Calibration, CriterionCalibration, MoreLabels
from judgekit.model.grade import DIMENSIONS, ENDING, Scoring
from judgekit.model.items import Score, score_of
from judgekit.model.rows import item_of
from judgekit.model.verdict import OPEN, Result, Status, Verdict
from judgekit.model.votes import by_judge, judges_differ, orders_agree
from judgekit.reports import advice
from judgekit.reports.records import (
    CriterionSummary,
    Dimension,
    Failure,
    FailureShare,
    Holdout,
    Judging,
    Share,
    Summary,
)
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.manifest import HeldOut
from judgekit.utils.files import StrPath
from judgekit.utils.text import one_line

FAILURES = 5
_MOST_GAPS = 100


def summarize(run: Run | StrPath) -> Summary:
    """A run's outcomes, rates, reliability, worst failures, cost and blind spots."""
    with Run.load(run).results() as results:
        return summary_of(results)


def summary_of(run: Results) -> Summary:
    tally, manifest, unit = run.tally, run.manifest, run.scoring.unit
    calibration = run.calibration or Calibration(criteria={})
    criteria = {name: _criterion(run, name, calibration.criteria.get(name)) for name in run.scoring.criteria}
    outcomes, traits, verdicts = run.outcomes.counts(), tally.traits.counts(), _verdict_counts(run.verdicts)
    deciding = _verdict_counts(run.deciding)
    uncovered, unshown = run.uncovered, run.unshown
    sample_left, more = _sample_left(run), calibration.more_labels
    if more and sample_left:
        more = MoreLabels.of(sample_left, more.margin, more.sampled, more.unlabelled)
    summary = Summary(
        run=str(run.path),
        traces=len(tally),
        tasks=int(tally.task.max(initial=-1)) + 1,
        sampled=int(run.sampled.sum()),
        uncovered=int(uncovered.sum()) if unit.can_fail else 0,
        outcomes={name: outcomes[name] for name in unit.outcomes},  # type: ignore[index]
        # Pairs have a win rate, by their first question.
        raw=_rate(run, run.outcomes, run.sampled) if unit.can_fail else next(iter(criteria.values())).raw,
        pass_hat_k={},
        pass_at_k={},
        reliability=[],
        criteria=criteria,
        dimensions={},
        failures=[],
        errors=dict(_sum(verdicts, lambda v: [one_line(v.reason, 200)] * (v.status == "error")).most_common(3)),
        operations={name: found for name, values in tally.quantities.items() if (found := spread(values))},
        judging=Judging(
            manifest.usage,
            *_agreement(verdicts),
            independence=_sum(traits, lambda one: [one.independence]),
            doubts=_sum(verdicts, lambda verdict: verdict.doubts),
            skipped_for=_sum(deciding, lambda verdict: [verdict.source != "check" and verdict.skipped_for]),
        ),
        provenance=manifest.provenance,
        unreadable=manifest.unreadable,
        problems=manifest.problems,
        stopped=manifest.stopped,
        notes=[*manifest.notes, *calibration.notes],
        crashed=_sum(traits, lambda one: [one.ending])["fail"],
        unshown=int((unshown & ~uncovered).sum()),
        gaps=dict(_sum(traits, lambda one: [one.gap]).most_common(_MOST_GAPS)),
        corrected=calibration.corrected,
        sample_left=sample_left,
        more_labels=more,
        tried=manifest.tried,
        taught=manifest.taught,
        learn_from=_runs_to_learn_from(run),
        tools=_tools(tally),
        holdout=_holdout(manifest.held_out) if manifest.held_out else None,
        tuned=[name for name, fitted in calibration.criteria.items() if fitted.tuned and not fitted.borrowed],
    )
    if unit.can_fail:
        declared = [*DIMENSIONS, *run.scoring.marks, *(about.dimension for about in run.scoring.criteria.values())]
        summary.dimensions = {name: _dimension(run, name) for name in dict.fromkeys(declared)}
        summary.failures = _worst_failures(run)
        summary.reliability = _reliability(run, summary.tasks)
        summary.pass_hat_k = {str(row.k): row.all_pass.value for row in summary.reliability}
        summary.pass_at_k = {str(row.k): row.any_pass.value for row in summary.reliability}
    summary.blind_spots = list(advice.blind_spots(summary))
    summary.next = advice.next_command(summary)
    return summary


def _rate(run: Results, results: Column[Any], among: Flags | None) -> Rate | None:
    task = run.tally.task
    return rates.rate(
        trials_by_task(task, results) if among is None else trials_by_task(task[among], results.take(among))
    )


def _sum(counts: Mapping[Any, int], kinds: Callable[[Any], Any]) -> Counter[str]:
    """Counts of records, as counts of the kinds that each has."""
    found: Counter[str] = Counter()
    for record, count in counts.items():
        for kind in filter(None, kinds(record)):
            found[kind] += count
    return found


def _verdict_counts(columns: Mapping[str, Verdicts]) -> Counter[Verdict]:
    found: Counter[Verdict] = Counter()
    for column in columns.values():
        found.update({verdict: count for verdict, count in column.counts().items() if verdict})
    return found


def _runs_to_learn_from(run: Results) -> list[str]:
    teachable = {name for name, about in run.scoring.criteria.items() if about.kind == "question" and not about.each}
    if not any(key in teachable for _, key in run.answers):
        return []
    earlier = (path for taught in run.manifest.taught.values() for path in taught.runs)
    return list(dict.fromkeys([*earlier, str(run.path)]))


def _sample_left(run: Results) -> int:
    queue = run.stored.queue
    waiting = {row.trace_id for row in queue.rows if not run.is_answered(row.trace_id, row.criterion, item_of(row.row))}
    return len(waiting.intersection(queue.order))


def _reliability(run: Results, tasks: int) -> list[rates.Reliability]:
    """Another model's run of a task is not another trial."""
    models = run.tally.traits.map(lambda traits: traits.model)
    task = np.unique(run.tally.task * len(models.values) + models.codes, return_inverse=True)[1]
    repeats = trials_by_task(task[run.sampled], run.outcomes.take(run.sampled))
    return rates.reliability(repeats, "tasks" if repeats.total() <= tasks else "model-task pairs")


def _agreement(verdicts: Mapping[Verdict, int]) -> tuple[Share, Share]:
    """How often a judge's two orders agree, and how often the judges of a panel disagree."""
    orders, panel = Share(0, 0), Share(0, 0)
    for verdict, count in verdicts.items():
        votes = [vote for vote in verdict.votes if vote.answer]
        findings = [(orders, orders_agree(own)) for own in by_judge(votes).values()]
        for share, found in (*findings, (panel, judges_differ(votes))):
            if found is not None:
                share.of += count
                share.count += count if found else 0
    return orders, panel


def _tools(tally: Tally) -> dict[str, ToolFigures]:
    """Those with most errors first, then those that took most time."""
    worst = sorted(tally.tools.items(), key=lambda item: (-item[1].errors, -item[1].latencies_ms.sum(), -item[1].calls))
    return {name: ToolFigures(use.calls, use.errors, spread(use.latencies_ms)) for name, use in worst}


def _worst_failures(run: Results) -> list[Failure]:
    """Critical criteria first, then those that fail most, taking turns and each naming another trace if it can.

    Those that fail no trace are left out, unless they are all there is.
    """
    failed = {
        name: flags
        for name, flags in run.failures.items()
        if flags.any() and (name == ENDING or name in run.scoring.deciding)
    }
    critical = {ENDING, *(name for name, about in run.scoring.criteria.items() if about.critical)}
    counting = [name for name in failed if name in critical or run.scoring.counts(name)]
    names = sorted(counting or failed, key=lambda name: (name not in critical, name == ENDING, -failed[name].sum()))
    turns = deque((name, run.gravest(name, FAILURES)) for name in names)
    worst: list[tuple[str, int]] = []
    while turns and len(worst) < FAILURES:
        name, rows = turns.popleft()
        shown = {row for _, row in worst}
        row = next((row for row in rows if row not in shown), rows[0])
        worst.append((name, row))
        if rest := [other for other in rows if other != row]:
            turns.append((name, rest))
    found = []
    for name, row in worst:
        grade = run.grade(row)
        verdict = grade.explained[name]
        found.append(Failure(grade.id, name, verdict.step, one_line(verdict.reason, 300)))
    return found


def _holdout(held: HeldOut) -> Holdout:
    tasks = Counter({rates.Trials(passed, failed, waiting): n for passed, failed, waiting, n in held.tasks})
    return Holdout(held.share, tasks.total(), rates.rate(tasks))


def _criterion(run: Results, name: str, fitted: CriterionCalibration | None) -> CriterionSummary:
    about, verdicts, unit = run.scoring.criteria[name], run.verdicts[name], run.scoring.unit
    judged, results = about.kind != "check", results_of(verdicts)
    counts = results.counts()
    summary = CriterionSummary(
        passed=counts["pass"],
        fail=counts["fail"],
        na=counts["na"],
        unsure=counts["unsure"],
        skipped=counts["skipped"],
        error=counts["error"],
        raw=_rate(run, results.map(unit.counted), run.sampled if judged else None),
        about=about,
        values={} if unit.can_fail else {value: counts[value] for value in unit.results},
    )
    if about.explains:
        summary.of_failures = _share_of_failures(run, name, about.explains)
        if not counts["pass"] + counts["fail"] or verdicts.where(_was_spared).any():
            summary.raw = None
            return summary
    has_answers = not about.explains and any(result not in (None, "na", "skipped", "error") for result in counts)
    if about.judged_by and has_answers and verdicts.where(lambda v: v and v.source != "check").any():
        summary.trust = fitted.trust if fitted else "uncalibrated"
        if fitted:
            summary.good_for, summary.traces_saved = fitted.good_for, fitted.traces_saved
    if fitted:
        summary.corrected, summary.corrected_score = fitted.corrected, fitted.corrected_score
        summary.mistakes = fitted.mistakes if fitted.mistakes[1] and not fitted.borrowed else None
    if any(verdict and (verdict.score is not None or verdict.items) for verdict in verdicts.values):
        summary.score, summary.items = _score(run, name)
    return summary


def _was_spared(verdict: Verdict | None) -> bool:
    return verdict is not None and verdict.skipped_for == "nothing_to_explain"


def _share_of_failures(run: Results, name: str, explained: str) -> FailureShare:
    failed, verdicts = run.failures[explained] & run.sampled, run.verdicts[name]
    unknown = verdicts.where(lambda verdict: verdict and (verdict.status in OPEN or _was_spared(verdict)))
    return FailureShare(int((failed & run.failures[name]).sum()), int(failed.sum()), int((failed & unknown).sum()))


def _score(run: Results, name: str) -> tuple[Rate | None, dict[Status, int]]:
    """The mean over the traces that a criterion applies to, and its items by status."""
    about = run.scoring.criteria[name]

    def score(verdict: Verdict | None) -> Score | None:
        if verdict is None or verdict.status == "na":
            return None
        if about.each and verdict.items:
            return score_of([item.status for item in verdict.items], about.each.ranked)
        value = {"pass": 1.0, "fail": 0.0}.get(verdict.status) if verdict.score is None else verdict.score
        # An open verdict with no score could have any.
        return Score(None, 0, 1) if value is None else Score(value, value, value)

    rows = run.sampled if about.kind != "check" else np.ones(len(run.tally), bool)
    verdicts, items = run.verdicts[name].take(rows), Counter[Status]()
    for verdict, count in verdicts.counts().items():
        for item in verdict.items if verdict else ():
            items[item.status] += count
    scores = verdicts.map(score)
    pairs = zip(run.tally.task[rows].tolist(), map(scores.values.__getitem__, scores.codes.tolist()), strict=True)
    return rates.mean_score((task, own) for task, own in pairs if own), dict(items)


def _dimension(run: Results, dimension: str) -> Dimension:
    mark = run.scoring.marks.get(dimension, 1.0)
    # Every trace meets a mark of 0, so such a dimension is scored as if all of it had to pass.
    scoring = Scoring(run.scoring.criteria, {dimension: mark or 1.0})
    names = [name for name, about in scoring.deciding.items() if about.dimension == dimension]
    if not names:
        return Dimension(names, mark, None)

    def decide(results: tuple[Result | None, ...]) -> str | None:
        applicable = {name: one for name, one in zip(names, results, strict=True) if one and one != "na"}
        return scoring.decide(applicable) if applicable else None

    outcomes = Column.zipped([results_of(run.verdicts[name]) for name in names]).map(decide)
    judged = any(scoring.criteria[name].kind != "check" for name in names)
    return Dimension(names, mark, _rate(run, outcomes, run.sampled if judged else None))
