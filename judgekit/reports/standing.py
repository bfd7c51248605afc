"""What a reader needs before any figure: what a pass is, and how far the judge can be trusted."""

from judgekit.metrics.rates import Rate
from judgekit.model.grade import Scoring
from judgekit.reports import summary_text, wording
from judgekit.reports.records import Summary
from judgekit.reports.wording import count, listed, percent
from judgekit.stats import Estimate

_TONES: dict[str | None, str] = {"nothing": "fail", "deciding": "pass"}


def meaning(summary: Summary, scoring: Scoring) -> str:
    if not summary.unit.can_fail:
        return f"Each pair is two runs of one task. The judge was asked: {next(iter(scoring.criteria.values())).text}"
    kinds = [criterion.about.kind for criterion in summary.applied.values() if not criterion.about.explains]
    parts = [count(kinds.count(kind), kind) for kind in ("check", "question") if kind in kinds]
    sentences = [
        f"A trace passes if it meets the criteria that apply to it: {' and '.join(parts) or 'there are none'}."
    ]
    if len(kinds) > 1:
        sentences.append("Failures add up, so the pass rate may be well below any one criterion's.")
    used = {criterion.about.dimension for criterion in summary.applied.values()}
    for name, mark in scoring.marks.items():
        if mark < 1 and name in used:
            effect = f"{percent(mark)} of them, by weight, is enough" if mark else "they are only reported"
            sentences.append(f"In the {name.replace('_', ' ')} dimension, {effect}.")
    return " ".join(sentences)


def of_judge(summary: Summary) -> tuple[str, str, str]:
    """A tone, a few words and a sentence. The worst criterion sets the first two."""
    judged = {name: criterion for name, criterion in summary.criteria.items() if criterion.trust}
    if not judged:
        return "na", "No judge", "Only checks and people have given these verdicts."
    uses = "; ".join(summary_text.judge_uses(summary))
    known = f"By people's labels: {uses}." if uses else ""
    if unproven := [name for name, criterion in judged.items() if not criterion.good_for]:
        reason = f"Labels do not yet show how often it is right on {listed(unproven)}."
        return "open", "Unproven", f"{reason} {known}".strip()
    worst = next(use for use in wording.GOOD_FOR if any(criterion.good_for == use for criterion in judged.values()))
    mixed = len({criterion.good_for for criterion in judged.values()}) > 1
    words = "Mixed" if mixed else wording.GOOD_FOR[worst].capitalize()
    return _TONES.get(worst, "accent"), words, known


def preferred(summary: Summary) -> str | None:
    """The conclusion of a run of pairs."""
    rate = summary.raw
    if summary.unit.can_fail or not rate or rate.rate is None:
        return None
    side = _clear_winner(rate)
    if not side:
        return "Neither is clearly better."
    corrected = next(iter(summary.criteria.values())).corrected
    if corrected and _clear_winner(corrected) != side:
        return f"The judge prefers {side}, but people's labels do not bear that out."
    return f"{side} is preferred."


def _clear_winner(wins_of_a: Rate | Estimate) -> str | None:
    if wins_of_a.low > 0.5:
        return "A"
    return "B" if wins_of_a.high < 0.5 else None
