"""A calibration in the terminal: a line for each criterion, then the evidence behind the first few."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from judgekit.model.calibration import Agreement, Bounds, Calibration, CriterionCalibration, Point, Routing
from judgekit.model.units import unit_of
from judgekit.reports import layout
from judgekit.reports.wording import CORRECTED_COVERS, GOOD_FOR, count, estimate, percent
from judgekit.utils.text import one_line

_LEGEND = "Rates weigh each label by its chance of selection. Intervals are 95%; bounds have 90% assurance."
_DETAILED = 6
_DISAGREEMENTS = 3
_TRADEOFFS = 5
_COLOURS = {"nothing": "red", None: "yellow", "sharpening": "cyan", "deciding": "green"}


def render(calibration: Calibration) -> RenderableType:
    criteria = calibration.criteria
    parts: list[RenderableType] = []
    if len(criteria) > 1:
        parts += [_overview("criterion", criteria), Text()]
    worst_first = sorted(criteria, key=lambda name: list(_COLOURS).index(criteria[name].good_for))
    for name in worst_first[:_DETAILED]:
        fitted = criteria[name]
        verdict = (GOOD_FOR[fitted.good_for], f"bold {_COLOURS[fitted.good_for]}")
        rows = (*_agreement(fitted), *_routing(fitted, calibration), *_findings(fitted))
        table = layout.fields(((f"  {title}", cell) for title, cell in rows), "dim")
        parts += [Text.assemble((one_line(name, 60), "bold"), ": ", verdict, f". {fitted.advice}"), table, Text()]
    if len(criteria) > _DETAILED:
        parts.append(Text(f"The same for the other {len(criteria) - _DETAILED:,} is in --json.", "dim"))
    if calibration.corrected and len(criteria) > 1:
        parts.append(Text.assemble("Whole traces, corrected: ", (estimate(calibration.corrected), "bold")))
    corrects = any(fitted.corrected for fitted in criteria.values())
    parts.append(Text(f"{_LEGEND} {CORRECTED_COVERS}" if corrects else _LEGEND, "dim"))
    return Group(*parts, *(Text(one_line(note), "yellow") for note in calibration.notes))


def _overview(title: str, rows: Mapping[str, Agreement]) -> Table:
    last = ("judge", "corrected") if title == "criterion" else ("orders agree",)
    table = layout.table(title, "n", "accuracy", "kappa", "TPR", "TNR", *last, right=range(1, 6))
    for name, row in rows.items():
        kappa = "–" if row.kappa is None else f"{row.kappa:.2f}"
        cells = [Text(one_line(name, 40)), f"{row.n:,}", _share(row.accuracy), kappa, _share(row.tpr), _share(row.tnr)]
        if isinstance(row, CriterionCalibration):
            cells += [
                Text(GOOD_FOR[row.good_for], _COLOURS[row.good_for]),
                estimate(row.corrected) if row.corrected else "–",
            ]
        else:
            cells.append(_share(row.order_consistency))
        table.add_row(*cells)  # type: ignore[arg-type]
    return table


def _agreement(fitted: CriterionCalibration) -> Iterator[tuple[str, RenderableType]]:
    unit = unit_of(fitted.kind)
    good, bad = unit.sides
    rates = fitted.intervals
    silent = (
        f"; the judge was not asked, or gave no steady answer, on {fitted.no_verdict:,}" if fitted.no_verdict else ""
    )
    tuned = f"; it was tuned on {fitted.tuned:,}, which are left out below" if fitted.tuned else ""
    yield "Labels", f"{fitted.labels:,} of {count(fitted.verdicts, 'verdict')}{silent}{tuned}"
    if fitted.sampled > fitted.sampled_unasked:
        noun = f"random {unit.noun}"
        sided = " in which they saw a winner" if unit.ties else ""
        agreed = f"{fitted.sampled_agreed:,} of {count(fitted.sampled - fitted.sampled_unasked, noun)}"
        yield "Sample", f"the judge agreed with people on {agreed}{sided}"
    if fitted.items_agreed:
        score = f"; corrected mean score {estimate(fitted.corrected_score)}" if fitted.corrected_score else ""
        same, compared = fitted.items_agreed
        yield "Items", f"the judge agreed with people on {same:,} of {compared:,}{score}"
    if "accuracy" not in rates:
        return
    kappa = rates.get("kappa")
    line = f"accuracy {estimate(rates['accuracy'])}"
    line += f", kappa {kappa.rate:.2f} [{kappa.low:.2f}, {kappa.high:.2f}]" if kappa else ""
    yield "Agreement", line + ("" if fitted.alpha is None else f"; among people, alpha {fitted.alpha:.2f}")
    for side, other, name, right, wrong in (
        (good, bad, "tpr", fitted.tp, fitted.fn),
        (bad, good, "tnr", fitted.tn, fitted.fp),
    ):
        rate = f": {name.upper()} {estimate(rates[name])}" if name in rates else ""
        if name in rates and abs(rates[name].rate - right / (right + wrong)) > 0.005:
            rate += ", weighted by chance of selection"
        yield f"Truly {side}", f"judged {side} {right:,}, {other} {wrong:,}{rate}"
    if fitted.order_consistency is not None:
        line = f"agree on {percent(fitted.order_consistency)}, and are then {_share(fitted.accuracy_when_consistent)}"
        yield "Orders", f"{line} right; the first shown is chosen {_share(fitted.first_shown_rate)} of the time"
    if fitted.panel_disagreement is not None:
        yield "Panel", f"disagrees on {percent(fitted.panel_disagreement)}; the figures above are the first judge's"
    if fitted.judges:
        yield "Judges", _overview("judge", fitted.judges)
    scores = (("fitted, out of fold", fitted.reliability), ("as stated", fitted.raw_reliability))
    if shown := [f"Brier {r.brier:.3f}, ECE {r.ece:.3f} {how}" for how, r in scores if r]:
        yield "Confidence", "; ".join(shown)


def _routing(fitted: CriterionCalibration, calibration: Calibration) -> Iterator[tuple[str, RenderableType]]:
    routing = fitted.routing
    if not routing or fitted.refuted:
        return
    asked = f"error ≤ {percent(calibration.max_error)}"
    max_missed = Bounds(calibration.max_error, calibration.max_missed).for_kind(fitted.kind).max_missed
    asked += f" and missed failures ≤ {percent(max_missed)}" if max_missed else ""
    if point := routing.certified:
        yield "Threshold", f"{asked} is certified at confidence {point.threshold:.2f}: {_effect(fitted, point)}"
    elif point := routing.supportable:
        bound = ceil(100 * point.error_bound) / 100
        can = f"The labels support error ≤ {percent(bound)}, where {_effect(fitted, point)}"
        if max_missed and point.missed_bound > max_missed:
            can = "The labels do not show that the judge catches enough of the failures"
        yield "Threshold", f"{asked} cannot be certified, so verdicts keep their status. {can}"
    else:
        yield "Threshold", "none is certified: no judge is shown to be well above chance. Verdicts keep their status"
    cascade = fitted.cascade
    if cascade and cascade.certified:
        votes = f"{sum(cascade.asked):.1f} votes a verdict instead of {len(cascade.stages)}"
        yield "Cascade", f"keeps the bound with {votes}, and accepts {percent(cascade.certified.accepted)}"
    points = _spread(routing)
    if len(points) > 1:
        yield "Trade-off", _tradeoff(points)


def _effect(fitted: CriterionCalibration, point: Point) -> str:
    return (
        f"{percent(point.accepted)} is accepted, with {percent(point.error)} error and {percent(point.missed)} "
        f"(at most {percent(point.missed_bound)}) of {unit_of(fitted.kind).missed}"
    )


def _spread(routing: Routing) -> list[Point]:
    """The points nearest to even steps of acceptance."""
    steps = [(step + 1) / _TRADEOFFS for step in range(_TRADEOFFS)] if routing.tradeoff else []
    nearest = {min(routing.tradeoff, key=lambda point: abs(point.accepted - step)).threshold for step in steps}
    return [point for point in routing.tradeoff if point.threshold in nearest]


def _tradeoff(points: Sequence[Point]) -> Table:
    table = layout.table(*[""] * (len(points) + 1), right=range(1, len(points) + 1))
    table.add_row("sent to review", *(percent(1 - point.accepted) for point in points))
    table.add_row("error in the rest", *(percent(point.error) for point in points))
    table.add_row("failures missed", *(percent(point.missed) for point in points))
    return table


def _findings(fitted: CriterionCalibration) -> Iterator[tuple[str, RenderableType]]:
    if fitted.corrected:
        whole = fitted.labels == fitted.verdicts
        how = "as labelled" if whole else "corrected"
        line = Text.assemble((estimate(fitted.corrected), "bold"), f" {how}; {_share(fitted.raw_rate)} as judged")
        yield unit_of(fitted.kind).rate, line
    words = dict(zip(unit_of(fitted.kind).results, unit_of(fitted.kind).sides, strict=False))
    for number, mistake in enumerate(fitted.disagreements[:_DISAGREEMENTS]):
        sure = "" if mistake.confidence is None else f" at {percent(mistake.confidence)}"
        line = Text(f"{one_line(mistake.id, 40)}: judge {words[mistake.judge]}{sure}, people {words[mistake.people]}. ")
        yield "" if number else "Disagreements", line + Text(one_line(mistake.reason, 140), "dim")
    for note in fitted.notes:
        yield "Note", Text(note, "yellow")


def _share(share: float | None) -> str:
    return "–" if share is None else percent(share)
