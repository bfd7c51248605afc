"""A run's failure modes, in words for the terminal and the pages."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from judgekit.model.modes import Coverage, Discovery, Mode
from judgekit.reports import layout
from judgekit.reports.wording import count, percent
from judgekit.utils.text import one_line

_FAILURE = "failure"
CAVEAT = "A mode is an association, until it is graded and calibrated like any other criterion."


def headline(found: Discovery) -> str:
    if not found.modes and found.read == 0:
        return "The judge read no trace, so there may be modes that were not found."
    if not found.modes:
        return f"No mode was found in {count(found.failures, _FAILURE)}." if found.failures else "No mode was found."
    explained, left = found.failures - len(found.unexplained), len(found.unexplained)
    verb = "explains" if len(found.modes) == 1 else "explain"
    part = f"{explained:,} of {count(found.failures, _FAILURE)}"
    rest = f", and {left:,} {'is' if left == 1 else 'are'} unexplained" if left else ""
    return f"{count(len(found.modes), 'mode')} {verb} {part}{rest}."


def extent(mode: Mode) -> str:
    if mode.also_in is None:
        who = "people" if mode.source == "people" else "the judge"
        return f"{len(mode.traces):,} of {count(mode.of, _FAILURE)} with a note, by {who}"
    return f"{len(mode.traces):,} of {count(mode.of, _FAILURE)}, and {count(mode.also_in, 'other trace')}"


def for_page(found: Discovery) -> dict[str, object]:
    modes = [
        {"id": m.id, "description": m.description, "share": m.share, "extent": extent(m), "examples": m.examples}
        for m in found.modes
    ]
    notes = [*found.notes, CAVEAT] if modes else list(found.notes)
    return {"headline": headline(found), "modes": modes, "notes": notes}


def render(found: Discovery) -> RenderableType:
    notes = [Text(note) for note in found.notes]
    if found.modes:
        notes.append(Text(CAVEAT, "dim"))
    policy = (_clauses(found.policy), _checks(found.policy)) if found.policy else ()
    return layout.screen(*policy, [Text(headline(found), "bold")], *map(_mode, found.modes), notes)


def _clauses(coverage: Coverage) -> Iterator[RenderableType]:
    covered, checks = sum(not one.left for one in coverage.clauses), sum(bool(one.tried) for one in coverage.criteria)
    kinds = f"{count(checks, 'check')} and {count(len(coverage.criteria) - checks, 'question')}"
    yield Text(f"{kinds} cover {covered:,} of the policy's {count(len(coverage.clauses), 'clause')}.", "bold")
    table = layout.table("line", "clause", "covered by", right=[0], whole=[0])
    for clause in coverage.clauses:
        by = Text(f"left: {clause.left}", "yellow") if clause.left else Text(", ".join(clause.criteria))
        table.add_row(str(clause.line), Text(one_line(clause.text, 70)), by)
    yield table


def _checks(coverage: Coverage) -> Iterator[RenderableType]:
    if checks := [one for one in coverage.criteria if one.tried]:
        yield Text(f"The checks were tried on {count(coverage.tried_on, 'trace')}. Read what they fail.", "bold")
        table = layout.table("check", "pass", "fail", "unsure", "it fails, for one", right=[1, 2, 3], whole=[1, 2, 3])
        for one in checks:
            counts = (f"{one.tried.get(status, 0):,}" for status in ("pass", "fail", "unsure"))
            table.add_row(Text(one.id), *counts, Text(one_line(one.example, 120), "dim"))
        yield table
    for one in coverage.criteria:
        if one.dropped:
            yield Text(f"{one.id} is a question. A check was drafted, but {one.dropped}.")


def _mode(mode: Mode) -> Iterator[RenderableType]:
    yield Text.assemble((f"{percent(mode.share):>4}  {mode.id}", "bold"), f"  {extent(mode)}")
    lines = [Text(one_line(mode.description, 500))]
    places = [one_line(one.id, 60) + (f" step {one.step}" if one.step else "") for one in mode.examples[:3]]
    if mode.examples[0].note:
        lines.append(Text(f"{places.pop(0)}: {one_line(mode.examples[0].note, 300)}", "dim"))
    if places:
        lines.append(Text(f"See {', '.join(places)}", "dim"))
    yield from (Padding.indent(line, 6) for line in lines)
