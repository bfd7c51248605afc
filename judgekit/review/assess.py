"""A run's own assessment of its judge, from its labels and from any calibration that it was given."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from judgekit.metrics.table import CaseTable
from judgekit.model.calibration import Bounds, Calibration, CriterionCalibration
from judgekit.model.label import Label
from judgekit.review.tabulate import tabulate
from judgekit.runs.state import Snapshot


def assess(run: Snapshot, labels: Sequence[Label]) -> Calibration | None:
    """What to apply to the run's grades, within its bounds. None if there is nothing to go on."""
    given, settings = run.borrowed, run.settings
    if not labels and not given:
        return None
    theirs = given or Calibration(criteria={})
    bounds = Bounds(settings.max_error or theirs.max_error, settings.max_missed or theirs.max_missed)
    assessed = Calibration(max_error=bounds.max_error, max_missed=bounds.max_missed, criteria={})
    tables: Mapping[str, CaseTable] = {}
    if labels:
        from judgekit.metrics.fit import fit_tables

        tables, settled, left_out, notes = tabulate(run, labels)
        assessed = fit_tables(tables, run.scoring, settled, bounds, left_out, theirs.for_run(run.scoring).criteria)
        assessed.notes[:0] = notes
    if given:
        _borrow(assessed, given, run, tables, bounds)
    return assessed


def _borrow(
    own: Calibration, given: Calibration, run: Snapshot, tables: Mapping[str, CaseTable], bounds: Bounds
) -> None:
    """Fall back on another run's fit wherever this run's labels neither replace nor refute it."""
    if stale := given.stale(run.scoring):
        own.notes.append(
            f"The given calibration is stale for {', '.join(stale)}, and is not applied there: "
            "the question, guidance, examples, prompt or judge has changed. Run `judgekit calibrate` again."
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
                theirs, borrowed=True, corrected=None, corrected_score=None, raw_rate=None, notes=[], traces_saved=0
            )
        elif not ours.certified and (point or not ours.routing):
            from judgekit.metrics.routing import refutes
            from judgekit.metrics.usefulness import conclude

            if refutes(tables[name], theirs, bounds):
                ours.notes.append("This run's labels contradict the given calibration, which is not applied.")
            else:
                ours.routing, ours.cascade, ours.borrowed = theirs.routing, theirs.cascade, True
                conclude(ours, bounds)
    if borrowed := [name for name, fitted in own.criteria.items() if fitted.borrowed]:
        own.notes.append(
            f"Confidence and error bounds for {', '.join(borrowed)} come from another run, and assume that the judge "
            "errs on this agent as it did there. Only this run's own labels check that, or correct its pass rates: "
            "answer its review.csv."
        )


def _too_few_votes(run: Snapshot, name: str, fitted: CriterionCalibration) -> bool:
    """Whether the run has judged verdicts, and the fit can route none of them."""
    judged = False
    for grade in run.grades():
        if (verdict := grade.verdicts.get(name)) and verdict.votes:
            if fitted.route(verdict.votes):
                return False
            judged = True
    return judged
