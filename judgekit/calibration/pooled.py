"""`calibrate RUN...`: what the labels of several runs say together about their judge."""

from collections import defaultdict
from collections.abc import Sequence

from judgekit.errors import InputError
from judgekit.metrics.table import CaseTable
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.run_files import REVIEW
from judgekit.model.trace import request_part
from judgekit.reports.wording import count, listed
from judgekit.review.publishing import add_labels
from judgekit.review.tabulate import tabulate
from judgekit.runs.keys import applying
from judgekit.runs.run import Run
from judgekit.runs.state import Snapshot


def pool_runs(runs: Sequence[Run], max_error: float | None, max_missed: float | None) -> Calibration:
    """Answers that are typed into each run's review.csv are taken in first. The runs keep their own bounds."""
    from judgekit.calibration.pooling import pool

    Bounds.checked(max_error, max_missed)
    runs = sorted(runs, key=lambda run: run.manifest.created_at)
    with runs[-1].snapshot() as latest:
        criteria, settings = latest.scoring.criteria, latest.settings
    bounds = Bounds.checked(max_error or settings.max_error, max_missed or settings.max_missed)
    tables: dict[str, dict[str, CaseTable]] = defaultdict(dict)
    notes, pooled = [], 0
    for run in runs:
        notes += [f"{run.path}: {problem}" for problem in add_labels(run).update.problems[:1]]
        with run.snapshot() as state:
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
    fitted = {name: pool(tables[name], bounds) for name in criteria if name in tables}
    return Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria=fitted, notes=notes)


def _labelled_tables(run: Snapshot) -> dict[str, CaseTable]:
    labels = applying(run, run.labels.current().values())
    if not labels:
        return {}
    tables = tabulate(run, labels).tables
    # An id such as traces.jsonl:3 may be another task in each run.
    asks = {grade.id: request_part(grade.task_key or "") for grade in run.grades({label.id for label in labels})}
    for table in tables.values():
        for case in table.cases:
            if case.truth and case.task == case.id:
                case.task += asks[case.id]
    return {name: table for name, table in tables.items() if table.judged_by and any(c.truth for c in table.cases)}
