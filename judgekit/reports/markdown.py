"""A summary for a pull request."""

from collections.abc import Iterator

from judgekit.metrics.rates import Rate
from judgekit.reports import summary_text, wording
from judgekit.reports.records import CriterionSummary, Summary
from judgekit.utils.markdown import code, prose, table

# A GitHub comment holds 65,536 characters.
_CRITERIA = 100


def markdown(summary: Summary) -> str:
    return "\n\n".join(_blocks(summary)) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    names = summary.unit.outcomes
    counts = ", ".join(f"{number:,} {names[name]}" for name, number in summary.outcomes.items())
    yield f"### judgekit: {summary_text.sample(summary) or counts}"
    yield f"{summary_text.size(summary)}, graded against {code(summary.provenance.rubric)}."
    yield from (f"> **Incomplete.** {code(line)}" for line in summary_text.trouble(summary))
    corrected = f", corrected **{wording.estimate(summary.corrected)}**" if summary.corrected else ""
    if settled := summary_text.settled(summary):
        share, found, rest = settled
        yield f"{found} (**{share}**). {rest}" if share else f"{found}. {rest}"
    else:
        yield f"{summary.unit.rate} **{_passing(summary.raw)}**{corrected}."
    yield from filter(None, [summary_text.held_out(summary), summary_text.crashes(summary)])
    yield from _reliability(summary)
    if summary.dimensions:
        rows = [[code(name), _passing(d.raw), "" if d.mark else "advisory"] for name, d in summary.dimensions.items()]
        yield table(["dimension", "traces that pass", ""], rows)
    gravest = sorted(summary.applied.items(), key=lambda item: item[1].gravity, reverse=True)
    header = ["criterion", *summary.unit.columns, "corrected"]
    yield table(header, (_row(*item) for item in gravest[:_CRITERIA]))
    if len(gravest) > _CRITERIA:
        yield f"{len(gravest) - _CRITERIA} more criteria are in report.html."
    if scores := summary_text.scores(summary):
        yield "\n".join(f"- {code(name)}: {prose(words)}" for name, words in list(scores.items())[:_CRITERIA])
    yield f"<sub>{summary_text.covers(summary)}</sub>"
    for title, kinds in summary_text.explained(summary):
        yield f"#### {prose(title)}"
        yield table(["kind", "share", ""], ([code(k), wording.percent(share), n] for k, share, n in kinds[:_CRITERIA]))
    if rows := summary_text.tools(summary):
        yield table(rows[0], ([code(name), *figures] for name, *figures in rows[1:]))
    if summary.failures:
        yield "#### Worst failures"
        failures = (
            [code(f.id), code(f.criterion), "" if f.step is None else str(f.step), code(f.reason)]
            for f in summary.failures
        )
        yield table(["trace", "criterion", "step", "reason"], failures)
    if caveats := [*summary.notes, *summary.blind_spots]:
        yield "#### Blind spots"
        yield "\n".join(f"- {prose(line)}" for line in caveats)
    if phrases := [*summary_text.judging(summary), *summary_text.judge_uses(summary)]:
        yield f"Judge {code(', '.join(summary.provenance.judges))}: {prose('; '.join(phrases))}."
    yield from (f"Rulings on {prose(line)}" for line in summary_text.rulings(summary))


def _reliability(summary: Summary) -> Iterator[str]:
    if rows := summary_text.reliability(summary):
        yield table(rows[0], rows[1:])
    if reason := summary_text.undefined(summary):
        yield reason


def _row(name: str, criterion: CriterionSummary) -> list[str]:
    raw = criterion.raw
    return [
        code(name) + (" (critical)" if criterion.about.critical else ""),
        *(f"{number:,}" for number in criterion.decided),
        ", ".join(f"{number:,} {status}" for status, number in criterion.open.items()),
        f"{wording.percent(raw.rate)} {wording.interval(raw)}" if raw and raw.rate is not None else "–",
        summary_text.corrected(criterion),
    ]


def _passing(rate: Rate | None) -> str:
    return wording.passing(rate) + (f" {wording.interval(rate)}" if rate else "")
