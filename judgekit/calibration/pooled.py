"""`calibrate RUN...`: what the labels of several runs say together about their judge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.metrics.cases import Case, CaseTable, Weights
from judgekit.metrics.columns import Column
from judgekit.metrics.judge import measure_judge
from judgekit.metrics.predictors import PredictorSet
from judgekit.metrics.tally import Tally, Verdicts
from judgekit.metrics.thresholds import refutes
from judgekit.metrics.usefulness import conclude
from judgekit.model.calibration import Bounds, Calibration, CriterionCalibration
from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.run_files import REVIEW
from judgekit.model.trace import request_part
from judgekit.model.verdict import Verdict, bare_votes
from judgekit.reports.wording import count, listed
from judgekit.review.importing import add_labels
from judgekit.runs.results import Results
from judgekit.runs.run import Run


class _Entry(NamedTuple):
    """A labelled verdict of one run, or a gap in its sample."""

    case: Case
    task: str
    weight: float
    representative: bool
    gap: bool


class _Labelled(NamedTuple):
    table: CaseTable
    entries: list[_Entry]


def pool_runs(runs: Sequence[Run], max_error: float | None, max_missed: float | None) -> Calibration:
    """Answers that are typed into each run's review.csv are taken in first. The runs keep their own bounds."""
    Bounds.checked(max_error, max_missed)
    runs = sorted(runs, key=lambda run: run.manifest.created_at)
    with runs[-1].snapshot() as latest:
        criteria, settings = latest.scoring.criteria, latest.settings
    bounds = Bounds.checked(max_error or settings.max_error, max_missed or settings.max_missed)
    tables: dict[str, dict[str, _Labelled]] = defaultdict(dict)
    notes, pooled = [], 0
    for run in runs:
        notes += [f"{run.path}: {problem}" for problem in add_labels(run).update.problems[:1]]
        with run.results() as state:
            labelled, own = _labelled_tables(state), state.scoring.criteria
        same = [name for name in labelled if name in criteria and own[name].judged_by == criteria[name].judged_by]
        for name in same:
            tables[name][str(run.path)] = labelled[name]
        if same:
            pooled += 1
        if others := [name for name in labelled if name not in same]:
            notes.append(
                f"{run.path} is left out for {listed(others)}: the question, guidance or judge is not that of "
                f"{runs[-1].path}. Grade it again in the same way; its labels stay."
            )
        elif not labelled:
            notes.append(f"{run.path} has no label on a judge's verdict.")
    if not tables:
        remedy = f"Answer rows of {runs[-1].path / REVIEW}."
        raise InputError("\n".join([*notes, f"No label measures the judge of these runs. {remedy}"]))
    notes.insert(
        0,
        f"This pools {count(pooled, 'run')}, and is for `grade --calibration`. "
        "It gives no pass rate, since only a run's own sample corrects that.",
    )
    fitted = {name: _pool(criteria[name], tables[name], bounds) for name in criteria if name in tables}
    return Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria=fitted, notes=notes)


def _labelled_tables(run: Results) -> dict[str, _Labelled]:
    found = {}
    for name, cases in run.evidence.cases.items():
        if run.scoring.criteria[name].judged_by and any(case.truth for case in cases.values()):
            table = run.evidence.table(name, run.evidence.criterion(name))
            found[name] = _Labelled(table, _entries(run, table))
    return found


def _entries(run: Results, table: CaseTable) -> list[_Entry]:
    # A run counts by its labels, and not by its size: a large one would drown the rest.
    weight = table.weights.weight.copy()
    if table.representative.any():
        weight[table.representative] /= weight[table.representative].mean()
    entries = []
    for place in np.flatnonzero(weight).tolist():
        grade = run.stored.files.grade(int(table.rows[place]))
        # An id such as traces.jsonl:3 may be another task in each run.
        task = grade.task_id + (request_part(grade.task_key or "") if grade.task_id == grade.id else "")
        case = replace(table.cases[place], id=grade.id, content_hash=grade.content_hash)
        entries.append(_Entry(case, task, weight[place], table.representative[place], table.gap[place]))
    return entries


def _pool(about: CriterionInfo, runs: Mapping[str, _Labelled], bounds: Bounds) -> CriterionCalibration:
    """A trace that several runs hold counts once, as in the last.

    No pass rate comes of it: the judge's bias changes with the agent, so only a run's own sample corrects its rate.
    """
    everything = [entry for run in runs.values() for entry in run.entries]
    tuned_on = {entry.case.content_hash for entry in everything if entry.case.tuned_on}
    latest = {(entry.case.id, entry.case.content_hash): entry for entry in everything}.values()
    # Labels that may not certify would otherwise tilt the figures of those that may.
    kept = [entry for entry in latest if entry.representative and entry.case.content_hash not in tuned_on] or [*latest]
    cases = [replace(entry.case, tuned_on=entry.case.content_hash in tuned_on) for entry in kept]

    verdicts: Verdicts = Column.of(
        Verdict("unsure", "judge", votes=bare_votes(c.votes), doubts=c.doubts) for c in cases
    )
    rows = np.arange(len(kept))
    tally = Tally.of_verdicts(list(map(str, rows)), [entry.task for entry in kept], {"pooled": verdicts})
    table = CaseTable(
        cases=cases,
        rows=rows,
        weights=Weights(tally.task, np.array([entry.weight for entry in kept])),
        representative=np.array([entry.representative for entry in kept]),
        gap=np.array([entry.gap for entry in kept]),
        by_task=True,
    )
    predictors = PredictorSet(tally, Scoring({"pooled": about}), tally.verdicts).of_criterion("pooled")
    record = measure_judge(about, table, verdicts, np.ones(len(kept), bool), predictors, bounds)
    if record.certified and (outliers := [name for name, run in runs.items() if refutes(run.table, record, bounds)]):
        record.routing = record.cascade = None
        if record.trust == "trust":
            record.trust = "not_enough_evidence"
        record.notes.append(f"The labels of {outliers[0]} break the bound that the runs keep together.")
        conclude(record, bounds)
    return record
