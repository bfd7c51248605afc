"""Conditions, and checks made of other checks. What is unknown stays unknown through all of them."""

from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator, Field

from judgekit.checks.base import AnyCheck, Check
from judgekit.checks.calls import need_whole
from judgekit.checks.fields import FIELDS, IN_THE_STEPS, FieldPath, lookup
from judgekit.model.trace import Trace
from judgekit.model.verdict import Status, Verdict
from judgekit.utils.yamlfile import listed

_TELLING_WHEN_EMPTY = ("effects", "expected_calls", "expected_state", "final_state")
_COUNTS = ("calls", "tool_errors", "denials")
_EMPTY: tuple[object, ...] = ("", [], {})


@lru_cache(maxsize=1024)
def _missing_verdict(name: str, unrecorded: bool) -> Verdict:
    return Verdict("fail", "check", f"the trace has no {name}", skipped_for="no_data" if unrecorded else None)


class Has(Check):
    """The trace records `fields`.

    Use it in `when`, so that a trace without the data gives `na`. `calls`, `tool_errors` and `denials` must be above 0.

    Example: {has: [reference, metadata.plan]}
    """

    needs_whole_trace = ()

    fields: Annotated[tuple[FieldPath, ...], Field(min_length=1), BeforeValidator(listed, str | list[str])]

    def run(self, trace: Trace) -> Verdict:
        for name in self.fields:
            value = lookup(trace, name) if "." in name else FIELDS[name][0](trace)
            if name in _COUNTS:
                lacking = not value
            else:
                lacking = value is None or (value in _EMPTY and name not in _TELLING_WHEN_EMPTY)
            if lacking:
                if name in IN_THE_STEPS:
                    need_whole(trace)
                return _missing_verdict(name, value is None or name not in _COUNTS)
        return Verdict.of(True, f"the trace has {', '.join(self.fields)}")


class _Combination(Check):
    needs_whole_trace = ()

    checks: tuple[AnyCheck, ...] = Field(min_length=1)

    def allows_ending(self, trace: Trace) -> bool:
        return any(check.allows_ending(trace) for check in self.checks)


class AllOf(_Combination, name="all"):
    """All of these hold: `checks`

    Example: {all: [{called: search}, {max_steps: 20}]}
    """

    def only_guards(self) -> bool:
        return all(check.only_guards() for check in self.checks)

    def run(self, trace: Trace) -> Verdict:
        return _combine(self.checks, trace, decisive="fail")


class AnyOf(_Combination, name="any"):
    """At least one of these holds: `checks`

    Example: {any: [{called: issue_refund}, {called: escalate}]}
    """

    def only_guards(self) -> bool:
        return any(check.only_guards() for check in self.checks)

    def run(self, trace: Trace) -> Verdict:
        return _combine(self.checks, trace, decisive="pass")


class Not(Check):
    """This does not hold: `check`

    If it is `unsure`, `na` or an `error`, so is this.

    Example: {not: {answer_contains: as an AI}}
    """

    takes_mapping = True
    needs_whole_trace = ()

    check: AnyCheck

    def only_guards(self) -> bool:
        return not self.check.only_guards()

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
    lacking = next((verdict.skipped_for for verdict in settled if verdict.skipped_for), None)
    return Verdict(settled[0].status, "check", reason, settled[0].step, skipped_for=lacking)
