"""Conditions, and checks made of other checks. What is unknown stays unknown through all of them."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from judgekit.checks.base import AnyCheck, Check
from judgekit.checks.fields import FieldPath, lookup
from judgekit.plumbing.yamlfile import listed
from judgekit.records.trace import Trace
from judgekit.records.verdict import Status, Verdict

_TELLING_WHEN_EMPTY = ("effects", "expected_calls", "expected_state", "final_state")
_COUNTS = ("calls", "tool_errors", "denials")


class Has(Check):
    """The trace records `fields`.

    Use it in `when`, so that a trace without the data gives `na`. `calls`, `tool_errors` and `denials` must be above 0.

    Example: {has: [reference, metadata.plan]}
    """

    fields: Annotated[tuple[FieldPath, ...], Field(min_length=1), BeforeValidator(listed, str | list[str])]

    def run(self, trace: Trace) -> Verdict:
        for name in self.fields:
            value = lookup(trace, name)
            empty = value == 0 if name in _COUNTS else value in ("", [], {}) and name not in _TELLING_WHEN_EMPTY
            if value is None or empty:
                return Verdict.of(False, f"the trace has no {name}")
        return Verdict.of(True, f"the trace has {', '.join(self.fields)}")


class AllOf(Check, name="all"):
    """All of these hold: `checks`

    Example: {all: [{called: search}, {max_steps: 20}]}
    """

    checks: tuple[AnyCheck, ...] = Field(min_length=1)

    def run(self, trace: Trace) -> Verdict:
        return _combine(self.checks, trace, decisive="fail")


class AnyOf(Check, name="any"):
    """At least one of these holds: `checks`

    Example: {any: [{called: issue_refund}, {called: escalate}]}
    """

    checks: tuple[AnyCheck, ...] = Field(min_length=1)

    def run(self, trace: Trace) -> Verdict:
        return _combine(self.checks, trace, decisive="pass")


class Not(Check):
    """This does not hold: `check`

    If it is `unsure`, `na` or an `error`, so is this.

    Example: {not: {answer_contains: as an AI}}
    """

    takes_mapping = True

    check: AnyCheck

    def run(self, trace: Trace) -> Verdict:
        verdict = self.check.verdict(trace)
        if verdict.status in ("pass", "fail"):
            return Verdict.of(verdict.status == "fail", verdict.reason, verdict.step)
        return verdict


def _combine(checks: tuple[Check, ...], trace: Trace, decisive: Status) -> Verdict:
    """One decisive verdict settles it. Otherwise any open one might have, and those that do not apply are left out."""
    verdicts = []
    for check in checks:
        verdict = check.verdict(trace)
        if verdict.status == decisive:
            return verdict
        verdicts.append(verdict)
    if doubts := [verdict for verdict in verdicts if verdict.status in ("error", "unsure")]:
        return min(doubts, key=lambda verdict: verdict.status != "error")
    settled = [verdict for verdict in verdicts if verdict.status != "na"] or verdicts
    reason = "; ".join(verdict.reason for verdict in settled if verdict.reason)
    return Verdict(settled[0].status, "check", reason, settled[0].step)
