"""Comparisons, release decisions and trends for the terminal."""

from collections.abc import Iterator
from itertools import islice

from rich.console import RenderableType
from rich.text import Text

from judgekit.decisions import gate_text
from judgekit.decisions.compare import TOLERANCE, Change, Comparison
from judgekit.decisions.gate import Gate
from judgekit.decisions.monitor import Monitoring
from judgekit.decisions.wording import BASIS, COVERS, METRICS, explained, points
from judgekit.reports import layout
from judgekit.reports.wording import count, dollars, interval, listed, percent
from judgekit.utils.text import one_line

_CRITERIA = 20
_REASONS = 3
_TASKS = 5
_COLUMNS = 4
_SPARKS = 20
_BARS = "▁▂▃▄▅▆▇█"
_STYLES = {
    **dict.fromkeys(("better", "pass", "release", "shrank", "gone"), "bold green"),
    **dict.fromkeys(("worse", "block", "grew", "new"), "bold red"),
    **dict.fromkeys(("inconclusive", "not_enough_evidence"), "yellow"),
    "not_measured": "dim",
}
_SHIFTS = {
    "cost_usd": ("cost", dollars),
    "wall_time_s": ("latency", METRICS["p95_latency_s"].show),
    "steps": ("steps", METRICS["mean_steps"].show),
}


def _status(status: str) -> Text:
    return Text(status.replace("_", " "), _STYLES[status])


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def render_comparison(comparison: Comparison) -> RenderableType:
    return layout.screen(
        _effect(comparison), _criteria(comparison), _modes(comparison), _shifts(comparison), _particulars(comparison)
    )


def _rates(change: Change) -> list[str]:
    return ["–" if rate is None else percent(rate) for rate in (change.base, change.new)]


def _effect(comparison: Comparison) -> Iterator[RenderableType]:
    headline = Text(comparison.verdict.capitalize(), _STYLES[comparison.verdict])
    if comparison.difference is None:
        yield headline + ": no task is decided in both runs."
        return
    yield Text.assemble(headline, ": ", (points(comparison.difference), "bold"))
    among = f" among decided traces ({comparison.open:,} are open)" if comparison.open else ""
    rates = " → ".join(_rates(comparison))
    if comparison.not_compared:
        yield _line(f"Not compared, and so in none of these figures: {explained(comparison.not_compared)}.", "yellow")
    title = "Pass rate on the other criteria alone" if comparison.not_compared else "Pass rate"
    yield Text(f"{title} {rates}{among}, over {count(comparison.tasks, 'paired task')}: {BASIS[comparison.basis]}.")
    yield Text(COVERS, "dim")
    if comparison.raw and comparison.raw.difference:
        yield Text(f"Raw, before any label: {points(comparison.raw.difference)}.")
    if more := comparison.more_tasks:
        aims = {
            "confirm this effect": more.to_confirm,
            f"rule out a drop of {TOLERANCE * 100:g} points": more.to_rule_out_drop,
        }
        needs = [f"about {tasks:,} to {aim}" for aim, tasks in aims.items() if tasks]
        if more.to_rule_out_drop == 0:
            yield Text(f"A drop of {TOLERANCE * 100:g} points is ruled out.")
        if needs:
            yield Text(f"More tasks needed: {'; '.join(needs)}.")
        elif more.to_rule_out_drop is None:
            yield Text("More tasks would not settle it: too much is open or unlabelled.")
            yield Text("Label more of each run: `judgekit review export RUN --more 50`.")


def _criteria(comparison: Comparison) -> Iterator[RenderableType]:
    def interest(item: tuple[str, Change]) -> tuple[bool, float]:
        change = item[1]
        return change.verdict == "inconclusive", -abs(change.difference.rate) if change.difference else 0

    table = layout.table("criterion", "tasks", "base", "new", "difference", "", right=range(1, 5))
    for name, change in sorted(comparison.criteria.items(), key=interest)[:_CRITERIA]:
        verdict = Text() if change.verdict == "inconclusive" else _status(change.verdict) + " "
        table.add_row(
            _line(name),
            f"{change.tasks:,}",
            *_rates(change),
            Text(points(change.difference).replace(" points", "") if change.difference else "undecided"),
            Text.assemble(verdict, ("corrected" if change.basis == "corrected" else "", "dim")),
        )
    yield table
    if len(comparison.criteria) > _CRITERIA:
        yield Text(f"… and {len(comparison.criteria) - _CRITERIA:,} more in --json.", "dim")
    if len(comparison.criteria) > 1:
        yield Text(
            f"In points. The {len(comparison.criteria):,} intervals hold all at once, with 95% confidence.", "dim"
        )
    if any(change.tasks < comparison.tasks for change in comparison.criteria.values()):
        yield Text("A criterion is compared on the tasks where it applied in both runs.", "dim")


def _modes(comparison: Comparison) -> Iterator[RenderableType]:
    found = comparison.failure_modes
    if not found:
        return
    table = layout.table("failure mode", "base", "new", "", right=(1, 2))
    for mode in found.modes:
        verdict = Text() if mode.verdict == "inconclusive" else _status(mode.verdict)
        table.add_row(_line(mode.description), f"{mode.base:,}", f"{mode.new:,}", verdict)
    yield table
    yield Text(f"Failed traces that show it, in {count(found.tasks, 'task')}.", "dim")
    if found.fails_differently:
        yield Text(f"Still failing, but differently, {count(len(found.fails_differently), 'task')}:")
    for task, modes in islice(found.fails_differently.items(), _REASONS):
        yield Text("  ") + _line(
            f"{task}: {listed(modes.base) or 'unexplained'} → {listed(modes.new) or 'unexplained'}"
        )


def _shifts(comparison: Comparison) -> Iterator[RenderableType]:
    table = layout.table("mean", "tasks", "base", "new", "95% interval of the shift", right=range(1, 5))
    for name, shift in comparison.shifts.items():
        title, show = _SHIFTS[name]
        ends = [f"{'-' if end < 0 else '+'}{show(abs(end))}" for end in (shift.low, shift.high) if end is not None]
        table.add_row(title, f"{shift.tasks:,}", show(shift.base), show(shift.new), " to ".join(ends))
    if comparison.shifts:
        yield table


def _particulars(comparison: Comparison) -> Iterator[RenderableType]:
    for title, tasks in {
        "Newly failing": comparison.newly_failing,
        "Newly fixed": comparison.newly_fixed,
        "Only in the base run": comparison.only_in_base,
        "Only in the new run": comparison.only_in_new,
    }.items():
        if tasks:
            yield _line(f"{title}, {count(len(tasks), 'task')}: {listed(tasks, 8)}")
    for name, setting in comparison.configuration.items():
        base, new = (one_line(listed(values), 120) or "not set" for values in (setting.base, setting.new))
        yield _line(f"Changed {name}: {base} → {new}")
    if not comparison.configuration:
        yield Text("No recorded part of the configuration changed.", "dim")


def render_gate(result: Gate) -> RenderableType:
    table = layout.table("", "", "", whole=[0, 1])
    for name, part in {"overall": result.overall, **result.parts}.items():
        reasons = [one_line(reason) for reason in part.reasons[:_REASONS]]
        if len(part.reasons) > _REASONS:
            reasons.append(f"… and {len(part.reasons) - _REASONS:,} more in --json.")
        style = "dim" if part.status == "not_measured" else ""
        table.add_row(name.replace("_", " "), _status(part.status), Text("\n".join(reasons), style))
    headline = [Text(gate_text.decision(result), f"bold {_STYLES[result.decision]}")]
    if change := gate_text.change(result):
        headline.append(Text(change))
    closing = [Text(line) for line in filter(None, [gate_text.could_miss(result), *gate_text.to_label(result)])]
    footer = [] if result.fixed_suite else [Text(COVERS, "dim")]
    return layout.screen(headline, [table], _tasks(result), [*closing, *footer])


def _tasks(result: Gate) -> Iterator[RenderableType]:
    worse = gate_text.worse_tasks(result)
    table = layout.table("task", "", "baseline", "now", "why", right=(2, 3), whole=(1, 2, 3))
    for task in worse[:_TASKS]:
        step = "" if task.step is None else f", step {task.step}"
        why = f"{task.criterion}{step}: {task.reason}" if task.criterion else task.reason
        table.add_row(_line(task.id), gate_text.state(task), *gate_text.trials(task), Text(one_line(why, 160)))
    if worse:
        yield table
    if len(worse) > _TASKS:
        yield Text(f"… and {len(worse) - _TASKS:,} more in --json.", "dim")
    for title, tasks in gate_text.other_tasks(result).items():
        yield _line(f"{title}: {listed([task.id for task in tasks], 8)}")


def render_trends(result: Monitoring) -> RenderableType:
    periods, series = result.periods[-_COLUMNS:], result.series()
    table = layout.table(
        f"{result.by} of", *(str(period.start) for period in periods), "trend", right=range(1, len(periods) + 1)
    )
    table.add_row("Traces", *(f"{p.traces:,}" for p in periods), _sparkline([p.traces for p in result.periods]))
    absent = []
    for metric, values in series.items():
        if all(value is None for value in values):
            absent.append(result.title(metric))
            continue
        cells = ("–" if value is None else METRICS[metric].show(value) for value in values[-_COLUMNS:])
        style = "bold red" if any(alert.metric == metric for alert in result.alerts) else ""
        table.add_row(result.title(metric), *cells, _sparkline(values), style=style)
        if metric.endswith("success"):
            estimates = (getattr(period, metric) for period in periods)
            table.add_row("", *(Text(interval(estimate) if estimate else "") for estimate in estimates), style="dim")
    footer = [Text(COVERS, "dim")]
    if absent:
        footer.append(Text(f"Not measured: {', '.join(absent).lower()}.", "dim"))
    alerts = [_line(f"Alert, {alert.period}: {alert.message}", "bold red") for alert in result.alerts]
    return layout.screen([table], footer, [*alerts, Text(result.conclusion())])


def _sparkline(values: list[float | None]) -> str:
    """The bars span at least a third of the highest value, so that a slight wobble does not look like a trend."""
    values = values[-_SPARKS:]
    known = [value for value in values if value is not None]
    top = max(known, default=0) or 1
    bottom = min([*known, top - abs(top) / 3])
    scale = (len(_BARS) - 1) / (top - bottom)
    return "".join(" " if value is None else _BARS[round((value - bottom) * scale)] for value in values)
