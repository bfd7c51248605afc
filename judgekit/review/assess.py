"""A run's own assessment of its judge, from its labels and from any calibration that it was given."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from judgekit.calibration import Calibration, CriterionCalibration
from judgekit.calibration.records import Bounds
from judgekit.calibration.table import CaseTable
from judgekit.records.label import Label
from judgekit.review.tabulate import tabulate
from judgekit.runs.run import Run

_BORROWED = "borrowed-calibration.json"


def assess(
    run: Run,
    labels: Sequence[Label],
    calibration: Calibration | None = None,
    *,
    max_error: float | None = None,
    max_missed: float | None = None,
) -> Calibration | None:
    """Write the run's calibration.json and return it, to be applied to the grades. None if there is nothing to go on.

    The run remembers `calibration` and the bounds, so later calls need not repeat them.
    """
    path, kept = run.path / "calibration.json", run.path / _BORROWED
    if calibration:
        calibration.save(kept)
    given = calibration or (Calibration.load(kept) if kept.exists() else None)
    before = calibration or (Calibration.load(path) if path.exists() else Calibration(criteria={}))
    bounds = Bounds.checked(
        before.max_error if max_error is None else max_error, before.max_missed if max_missed is None else max_missed
    )
    if not labels and not given:
        path.unlink(missing_ok=True)
        return None
    assessed = Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria={})
    tables: Mapping[str, CaseTable] = {}
    if labels:
        from judgekit.calibration.fit import fit_tables

        tables, settled, left_out, notes = tabulate(run, labels)
        assessed = fit_tables(tables, run.scoring, settled, bounds, left_out)
        assessed.notes[:0] = notes
    if given:
        _borrow(assessed, given, run, tables, bounds)
    assessed.save(path)
    return assessed


def _borrow(own: Calibration, given: Calibration, run: Run, tables: Mapping[str, CaseTable], bounds: Bounds) -> None:
    """Fall back on another run's fit wherever this run's labels neither replace nor refute it."""
    if stale := given.stale(run.scoring):
        own.notes.append(
            f"The given calibration is stale for {', '.join(stale)}, and is not applied there: "
            "the question, examples, prompt or judge has changed. Run `judgekit calibrate` again."
        )
    usable = given.for_run(run.scoring).criteria
    if not usable and not stale:
        own.notes.append("The given calibration covers none of this rubric's criteria.")
    for name, theirs in usable.items():
        point, ours = theirs.certified, own.criteria.get(name)
        if not theirs.routing:
            continue
        if point and bounds.strain(point.error_bound, point.missed_bound) > 1:
            own.notes.append(f"The given calibration is not applied to {name}: its bound is looser than asked.")
        elif _too_few_votes(run, name, theirs):
            own.notes.append(f"The given calibration is not applied to {name}: it needs --panel or --cascade.")
        elif ours is None:
            own.criteria[name] = replace(
                theirs, borrowed=True, corrected=None, raw_rate=None, disagreements=[], notes=[]
            )
        elif not ours.certified and (point or not ours.routing):
            from judgekit.calibration.routing import refutes

            if refutes(tables[name], theirs, bounds):
                ours.notes.append("This run's labels contradict the given calibration, which is not applied.")
            else:
                ours.routing, ours.cascade, ours.borrowed = theirs.routing, theirs.cascade, True
    if borrowed := [name for name, fitted in own.criteria.items() if fitted.borrowed]:
        own.notes.append(
            f"Confidence and error bounds for {', '.join(borrowed)} come from another run, and assume that the judge "
            "errs on this agent as it did there. Only this run's own labels check that, or correct its pass rates: "
            "answer its review.csv."
        )


def _too_few_votes(run: Run, name: str, fitted: CriterionCalibration) -> bool:
    """Whether the run has judged verdicts, and the fit can route none of them."""
    judged = False
    for grade in run.grades():
        if (verdict := grade.verdicts.get(name)) and verdict.votes:
            if fitted.route(verdict.votes):
                return False
            judged = True
    return judged
