"""Which verdicts deserve a person's look although they are not in the sample, and how much."""

from typing import NamedTuple

from judgekit.model.grade import CriterionInfo, Grade
from judgekit.model.verdict import OPEN, SkipCause, Verdict

_NEEDLESS: tuple[SkipCause, ...] = ("critical_failure", "not_sampled")
_STILL_TO_BE_JUDGED: tuple[SkipCause, ...] = ("no_judge", "budget", "batch_pending", "not_labelled")
_ASSUMED_CONFIDENCE = 0.8


class Doubt(NamedTuple):
    why: str
    chance_wrong: float
    """Zero for what is worth a look only to someone who asks for everything."""


def doubt_of(verdict: Verdict, about: CriterionInfo, has_threshold: bool) -> Doubt | None:
    """It goes by what the checks and the judge said, so that a verdict keeps its place once it is answered."""
    said = verdict.overruled or verdict
    if verdict.source == "human" and verdict.status == "unsure":
        return Doubt("reviewers differ", 1)
    if said.is_fact or said.skipped_for in _NEEDLESS:
        return None
    if said.skipped_for in _STILL_TO_BE_JUDGED:
        return Doubt("not judged", 0)
    if "invented_quote" in said.doubts:
        return Doubt("invented quote", 0.5 if said.status in OPEN else 0.4)
    # A certified threshold overrides the judge's own doubts, in both directions.
    if not verdict.certified:
        if said.status in OPEN:
            return Doubt("undecided", 0.5)
        if has_threshold or said.doubts:
            return Doubt("below threshold" if has_threshold else "doubtful", _chance_wrong(verdict, said))
    return Doubt("critical", 0) if about.critical else None


def _chance_wrong(verdict: Verdict, said: Verdict) -> float:
    if verdict.probability is not None:
        wrong = 1 - verdict.probability if said.status == "pass" else verdict.probability
    else:
        stated = [vote.confidence for vote in verdict.votes if vote.confidence is not None]
        wrong = 1 - min(stated, default=_ASSUMED_CONFIDENCE)
    # Under a half, so that undecided verdicts come first; above zero, so that it is queued at all.
    return min(0.49, max(0.01, wrong))


def worth(doubt: Doubt, name: str, grade: Grade, about: CriterionInfo) -> float:
    """A mistake matters more on a critical criterion, and less where the trace fails for another reason anyway."""
    others = (v.overruled or v for other, v in grade.verdicts.items() if other != name)
    fails_anyway = any(verdict.status == "fail" and not verdict.doubts for verdict in others)
    return doubt.chance_wrong * (2 if about.critical else 1) * (0.25 if fails_anyway else 1)
