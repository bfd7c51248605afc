"""The harness summary, a list of scenarios and a diff, for a terminal."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from judgekit.harness.diff import Diff, DiffRow
from judgekit.harness.scenario import Scenario
from judgekit.harness.shadow import Shadow
from judgekit.harness.summary import HarnessSummary
from judgekit.reports import layout
from judgekit.reports.wording import count, listed, passing, percent
from judgekit.utils.text import one_line

_FLAWS = 6
_CONTEXT = 2
_DIFF_LINES = 16
_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "trials": ("trials", "{:,}".format),
    "success": ("task success", passing),
    "multi_step_success": ("multi-step success", passing),
    "tool_selection": ("tool selection", percent),
    "argument_accuracy": ("argument accuracy", percent),
    "unneeded_calls": ("unneeded calls", percent),
    "context_overflow": ("context overflow", percent),
    "steps": ("steps a trial", "{:.1f}".format),
    "model_calls": ("model calls a trial", "{:.1f}".format),
    "seconds": ("seconds a trial", "{:.2f}".format),
    "tokens": ("tokens a trial", "{:,.0f}".format),
}


def figure_tables(summary: HarnessSummary) -> tuple[list[list[str]], list[list[str]]]:
    """By level and by fault, each with its titles first."""
    groups = {"all": summary.overall} | (summary.by_level if len(summary.by_level) > 1 else {})
    levels = [["", *groups]]
    for field, (title, spell) in _FIGURES.items():
        values = [getattr(figures, field) for figures in groups.values()]
        levels.append([title, *("–" if value is None else spell(value) for value in values)])
    faults = [["fault", "trials", "recovered", "useless retry"]]
    for kind, figures in summary.by_fault.items():
        faults.append([kind, f"{figures.trials:,}", passing(figures.recovery), percent(figures.useless_retry)])
    return levels, faults


def _table(rows: list[list[str]]) -> RenderableType:
    table = layout.table(*rows[0], right=range(1, len(rows[0])))
    for row in rows[1:]:
        table.add_row(*row)
    return table


def render_summary(summary: HarnessSummary) -> RenderableType:
    levels, faults = map(_table, figure_tables(summary))
    tables = layout.table("", "", gap=4)
    tables.add_row(levels, faults if summary.by_fault else "")
    return Group(Text(one_line(f"Harness {summary.name}"), "bold"), tables, *_findings(summary))


def _findings(summary: HarnessSummary) -> Iterator[Text]:
    yield Text("Ended: " + ", ".join(f"{number:,} {reason}" for reason, number in summary.stop_reasons.items()))
    if (spread := summary.stability.variance) is not None:
        flaky = f"flaky: {listed(summary.stability.flaky)}" if summary.stability.flaky else "no scenario is flaky"
        yield Text(one_line(f"Variance over trials {spread:.3f}; {flaky}."))
    if summary.flaws:
        yield Text(f"\n{count(len(summary.flaws), 'scenario')} failed", "bold")
    for flaw in summary.flaws[:_FLAWS]:
        about = f" ({flaw.failed} of {flaw.trials}) {one_line(flaw.expects or '')}"
        yield Text.assemble("  ", (one_line(flaw.scenario), "red"), (about, "dim"))
        yield Text("    " + one_line(flaw.reason or flaw.criterion, 220))
    if rest := [flaw.scenario for flaw in summary.flaws[_FLAWS:]]:
        yield Text("  " + one_line(f"and {listed(rest, 8)}"), "dim")


def render_scenarios(scenarios: Iterable[Scenario]) -> RenderableType:
    table = layout.table("scenario", "level", "tags", "what must hold")
    for scenario in sorted(scenarios, key=lambda scenario: scenario.difficulty):
        cells = scenario.id, scenario.difficulty, " ".join(scenario.tags), scenario.description or ""
        table.add_row(*(Text(one_line(cell)) for cell in cells))
    return table


def render_diff(diff: Diff) -> RenderableType:
    calls = "the same tool calls" if diff.same_calls else "different tool calls"
    if (first := diff.first) is None:
        return Text(one_line(f"{diff.a} and {diff.b} never part: {count(len(diff.rows), 'step')} alike, with {calls}."))
    places = [f"step {n} of {name}" for n, name in ((first.step_a, "A"), (first.step_b, "B")) if n is not None]
    how = first.how or f"only {'B' if first.a is None else 'A'} has it"
    lines = [
        Text(one_line(f"A is {diff.a}, B is {diff.b}; they make {calls}.")),
        Text(one_line(f"They first part at {' and '.join(places)}: {how}", 400), "bold"),
    ]
    changed = {index for index, row in enumerate(diff.rows) if row.change != "same"}
    near = {index + offset for index in changed for offset in range(-_CONTEXT, _CONTEXT + 1)}
    for index, row in enumerate(diff.rows):
        if index in near:
            lines += _row(row)
        elif index - 1 in near or not index:
            lines.append(Text("  …", "dim"))
    if len(lines) > _DIFF_LINES:
        lines[_DIFF_LINES:] = [Text(f"  … {len(changed)} rows differ in all; --json has them.", "dim")]
    return Group(*lines)


def render_shadow(shadow: Shadow) -> RenderableType:
    tally = f"{shadow.same:,} as recorded, {len(shadow.differ):,} different, {len(shadow.not_replayed):,} not replayed"
    lines = [Text.assemble(("Replays  ", "bold"), tally)]
    for name, first in islice(shadow.differ.items(), _FLAWS):
        lines.append(Text(one_line(f"  {name}, step {first.step_a or first.step_b}: {first.in_words()}", 200)))
    return Group(*lines)


def _row(row: DiffRow) -> list[Text]:
    if row.change == "same":
        return [Text(f"  [{row.step_a}] {one_line(row.a or '', 110)}", "dim")]
    sides = [("A", row.step_a, row.a, "red"), ("B", row.step_b, row.b, "green")]
    return [
        Text(f"{mark} [{step}] {one_line(text, 220)}", style) for mark, step, text, style in sides if text is not None
    ]
