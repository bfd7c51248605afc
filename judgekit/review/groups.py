"""The strata of the review queue. A verdict's group depends only on what the checks and the judge said."""

from typing import Literal

from judgekit.records.grade import CriterionInfo, Grade, Scoring
from judgekit.records.verdict import OPEN, Verdict

Group = Literal["undecided", "invented quote", "doubtful", "critical", "audit", "already failed"]


def critical_checks(scoring: Scoring) -> list[str]:
    return [name for name, criterion in scoring.criteria.items() if criterion.critical and criterion.kind == "check"]


def already_failed(grade: Grade, checks: list[str]) -> bool:
    """Whether one of the critical `checks` failed, so that no other verdict can change the outcome."""
    return any((v := grade.verdicts.get(name)) and (v.overruled or v).status == "fail" for name in checks)


def group_of(verdict: Verdict, criterion: CriterionInfo, failed: bool) -> Group | None:
    """None for what code has settled, which needs no second opinion."""
    said = verdict.overruled or verdict
    undecided = said.status in OPEN
    if said.source == "check" and not undecided:
        return None
    if failed:
        return "already failed"
    if undecided:
        return "undecided"
    if said.doubts:
        return "invented quote" if "invented_quote" in said.doubts else "doubtful"
    return "critical" if criterion.critical else "audit"
