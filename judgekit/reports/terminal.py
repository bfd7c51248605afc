"""A summary on one screen."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from judgekit.model.grade import Grade
from judgekit.model.run_files import REPORT
from judgekit.model.verdict import STATUSES
from judgekit.reports import layout, summary_text, wording
from judgekit.reports.records import CriterionSummary, Summary
from judgekit.utils.text import one_line

_CRITERIA = 14
_FAILURES = 3
_TOOLS = 3
_COLOURS = {"pass": "green", "fail": "red", "review": "yellow", "a": "cyan", "b": "magenta", "tie": "dim"}


def render(summary: Summary) -> RenderableType:
    parts = _headline, _criteria, _kinds, _tools, _failures, _closing
    return layout.screen(*(part(summary) for part in parts))


def render_grade(grade: Grade) -> RenderableType:
    table = layout.table("criterion", "verdict", "step", "reason", whole=[0, 1, 2])
    for name, verdict in grade.explained.items():
        if verdict.status != "na":
            status = Text(verdict.result, _COLOURS.get(verdict.result, "yellow"))
            table.add_row(Text(one_line(name, 40)), status, str(verdict.step or ""), Text(one_line(verdict.reason)))
    return layout.screen(
        [Text.assemble((one_line(grade.id), "bold"), ": ", (grade.outcome, _COLOURS[grade.outcome]))], [table]
    )


def _headline(summary: Summary) -> Iterator[RenderableType]:
    names = summary.unit.outcomes
    counts = (Text(f"{n:,} {names[name]}", _COLOURS[name] if n else "dim") for name, n in summary.outcomes.items())
    size, sample = Text(summary_text.size(summary), "bold"), summary_text.sample(summary)
    yield Text.assemble(size, ". ", sample) if sample else Text.assemble(size, ": ", Text(", ").join(counts))
    if crashes := summary_text.crashes(summary):
        yield Text(crashes, "red")
    if held_out := summary_text.held_out(summary):
        yield Text(held_out)
    if settled := summary_text.settled(summary):
        share, found, rest = settled
        yield Text.assemble(found, " (", (share, "bold"), ").") if share else Text(f"{found}.")
        yield Text(rest, "dim")
    if settled or not summary.raw:
        return
    if summary.raw.rate is None:
        yield Text("There is no pass rate yet, as no trace is decided.")
        return
    line = Text.assemble(
        summary.unit.rate, " ", (wording.passing(summary.raw), "bold"), " ", wording.interval(summary.raw)
    )
    if summary.raw.least < summary.raw.most:
        line += Text(" while outcomes are open", "dim")
    if corrected := summary.corrected:
        line += Text.assemble(", corrected ", (wording.estimate(corrected), "bold"))
    yield line
    if rows := summary_text.reliability(summary):
        table = layout.table(*rows[0])
        for row in rows[1:]:
            table.add_row(*row)
        yield table
    if reason := summary_text.undefined(summary):
        yield Text(reason, "dim")


def _criteria(summary: Summary) -> Iterator[RenderableType]:
    applied = summary.applied
    gravest = sorted(applied, key=lambda name: applied[name].gravity, reverse=True)[:_CRITERIA]
    shown = {name: criterion for name, criterion in applied.items() if name in gravest}
    if shown:
        yield _table(summary, shown)
    if hidden := [criterion for name, criterion in applied.items() if name not in shown]:
        fails, opens = sum(c.fail for c in hidden), sum(sum(c.open.values()) for c in hidden)
        yield Text(f"… and {len(hidden)} more in the report, with {fails:,} failed and {opens:,} open verdicts.", "dim")
    if scores := summary_text.scores(summary):
        yield layout.fields([(one_line(name, 40), words) for name, words in scores.items()], "")
    if idle := summary.idle:
        yield Text(one_line(f"Applied to no trace: {wording.listed(idle)}."), "dim")
    critical = " ! is critical." if any(criterion.about.critical for criterion in shown.values()) else ""
    if shown:
        yield Text(summary_text.covers(summary) + critical, "dim")


def _table(summary: Summary, criteria: dict[str, CriterionSummary]) -> Table:
    """A row for each criterion, and a column for each open status that occurs."""
    *decided, _, share = summary.unit.columns
    opens = [status for status in STATUSES if any(status in criterion.open for criterion in criteria.values())]
    corrects = any(criterion.corrected for criterion in criteria.values())
    numbers = [f"{title:>5}" for title in (*decided, *opens, share)]
    titles = "criterion", *numbers, "interval", "corrected" if corrects else ""
    table = layout.table(*titles, right=range(1, len(numbers) + 1), whole=range(1, len(numbers) + 2), gap=1)
    for name, criterion in criteria.items():
        counts = list(zip(criterion.decided, ("", "red" if criterion.fail else "", "dim"), strict=True))
        counts += [(criterion.open.get(status, 0), "yellow") for status in opens]
        raw, figures = criterion.raw, [Text("–", "dim"), Text()]
        if raw and raw.rate is not None:
            figures = [Text(wording.percent(raw.rate), "bold"), Text(wording.interval(raw), "dim")]
        table.add_row(
            Text.assemble(one_line(name, 40), (" !", "red") if criterion.about.critical else ""),
            *(Text(f"{number:,}", style if number else "dim") for number, style in counts),
            *figures,
            Text(summary_text.corrected(criterion) if corrects else "", "bold" if criterion.corrected else "dim"),
        )
    return table


def _kinds(summary: Summary) -> Iterator[RenderableType]:
    for title, kinds in summary_text.explained(summary):
        yield Text(one_line(title), "bold")
        table = layout.table("", "", "", right=[1], whole=[0, 1])
        for name, share, extent in kinds[:_CRITERIA]:
            table.add_row(Text(one_line(name, 40)), Text(wording.percent(share), "bold"), Text(extent, "dim"))
        yield table


def _tools(summary: Summary) -> Iterator[RenderableType]:
    cells = summary_text.tools(summary)
    if not cells:
        return
    titles, *rows = cells
    table = layout.table(*titles, right=range(1, len(titles)))
    for name, *figures in rows[:_TOOLS]:
        table.add_row(Text(one_line(name, 40)), *figures)
    yield table
    if len(rows) > _TOOLS:
        yield Text(f"… and {len(rows) - _TOOLS} more in the report.", "dim")


def _failures(summary: Summary) -> Iterator[RenderableType]:
    if not summary.failures:
        return
    yield Text("Worst failures", "bold")
    # An id that wraps, as in "run:18" over "5", reads as another trace's.
    table = layout.table("", "", whole=[0])
    for failure in summary.failures[:_FAILURES]:
        reason = failure.reason if failure.step is None else f"step {failure.step}: {failure.reason}"
        finding = Text.assemble((one_line(failure.criterion, 40), "red"), "  ", one_line(reason, 90))
        table.add_row(Text(one_line(failure.id, 50)), finding)
    yield table


def _closing(summary: Summary) -> Iterator[RenderableType]:
    for line in summary_text.trouble(summary):
        yield Text(one_line(line, 200), "red")
    for line in (*summary.notes, *summary.blind_spots):
        yield Text(one_line(line), "yellow")
    rows: list[tuple[str, RenderableType]] = []
    if phrases := list(summary_text.judging(summary)):
        rows.append(("Judge", one_line("; ".join([", ".join(summary.provenance.judges), *phrases]))))
    if uses := list(summary_text.judge_uses(summary)):
        rows.append(("" if rows else "Judge", one_line("; ".join(uses))))
    rows += [("" if number else "Change", one_line(line)) for number, line in enumerate(summary_text.trials(summary))]
    rows += [("" if number else "Rulings", one_line(line)) for number, line in enumerate(summary_text.rulings(summary))]
    if more := summary_text.more_labels(summary):
        rows.append(("Labels", more))
    rows.append(("Report", str(Path(summary.run, REPORT))))
    steps: list[RenderableType] = []
    if summary.next:
        steps.append(Text.assemble(summary_text.before_next(summary), (summary.next, "cyan")))
    elif summary.stopped or summary.errors:
        steps.append("Grade again: only what is missing will be asked.")
    if teaching := summary_text.teaching(summary):
        # While the sample is open, finishing it comes first.
        steps.insert(len(steps) if summary.sample_left or summary.incomplete else 0, one_line(teaching))
    rows += [("" if number else "Next", step) for number, step in enumerate(steps)]
    yield layout.fields(rows, "bold")
