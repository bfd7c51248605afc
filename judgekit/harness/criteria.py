"""One rubric for a set of scenarios: their own criteria, and those that every trial is held to."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from judgekit.checks import Check
from judgekit.checks.operations import StopReason
from judgekit.harness.contract import PROMISES
from judgekit.harness.scenario import Scenario
from judgekit.model.grade import CriterionInfo
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.rubric import Criterion, Rubric
from judgekit.utils.files import fingerprint

ENDED_CLEANLY = "ended-cleanly"


class EndedCleanly(Check):
    """The harness did not crash, hang, spend a budget or depart from the script, unless the scenario asks for that."""

    wanted: tuple[str, ...] = ()

    def allows_ending(self, trace: Trace) -> bool:
        return True  # its own verdict fails the trial

    def run(self, trace: Trace) -> Verdict:
        reason, error = trace.outcome.stop_reason, trace.outcome.error
        return Verdict.of(
            error is None or reason in self.wanted, f"{reason}: {error}" if error else "", len(trace.steps)
        )


class KeptPromise(Check):
    promise: str

    def run(self, trace: Trace) -> Verdict:
        events = [s for s in trace.steps if s.event == "contract" and s.data and s.data["promise"] == self.promise]
        for event in events:
            if event.data and not event.data["kept"]:
                return Verdict.of(False, event.content or "", event.step)
        return Verdict.of(True) if events else Verdict.na("no call was made that tests this")


class ByScenario(Check):
    """Each scenario sets its own check."""

    criteria: dict[str, Criterion]

    def allows_ending(self, trace: Trace) -> bool:
        return isinstance(self.criteria[trace.task.id].check, EndedCleanly)

    def run(self, trace: Trace) -> Verdict:
        """Passes where the criterion is a question that applies, so that it can also serve as a `when`."""
        own = self.criteria[trace.task.id]
        return own.settle(trace) or (Verdict.unsure("the check is unsure") if own.check else Verdict.of(True))

    def describe(self) -> str:
        texts = {criterion.info().text for criterion in self.criteria.values()}
        return texts.pop() if len(texts) == 1 else "Each scenario sets its own check."


class _SharedCriterion(Criterion):
    """One id, for which each scenario has its own version."""

    versions: tuple[tuple[str, str], ...] = ()

    def info(self) -> CriterionInfo:
        """With the versions, two runs can be compared on the scenarios that they have in common."""
        return replace(super().info(), by_task=self.versions if self.check else (), scope="")


def rubric_for(scenarios: Sequence[Scenario]) -> Rubric:
    """Scenarios share an id unless they weigh it differently or ask another question. The later is then qualified."""
    groups: dict[str, dict[str, Criterion]] = {}
    names: dict[tuple[Any, ...], str] = {}
    for scenario in scenarios:
        for criterion in (*_standing(scenario), *scenario.criteria):
            if criterion.tasks and scenario.id not in criterion.tasks:
                continue
            terms = (criterion.id, criterion.dimension, criterion.weight, criterion.critical)
            terms_asked = (*terms, criterion.template, criterion.each, bool(criterion.check))
            name = names.get(terms_asked)
            if name is None or scenario.id in groups[name]:
                name = f"{scenario.id}/{criterion.id}" if criterion.id in groups else criterion.id
                names.setdefault(terms_asked, name)
            groups.setdefault(name, {})[scenario.id] = criterion
    return Rubric(name="scenarios", criteria=tuple(_merge(name, group) for name, group in groups.items()))


def _merge(name: str, group: dict[str, Criterion]) -> Criterion:
    first, dispatch = next(iter(group.values())), ByScenario(criteria=group)
    slots = {"check": dispatch, "when": None, "description": None} if first.check else {"when": dispatch}
    versions = tuple((task, fingerprint(own.model_dump(include={"check", "when"}))) for task, own in group.items())
    return _SharedCriterion.model_construct(
        **dict(first) | slots | {"id": name, "tasks": tuple(group), "versions": versions}
    )


def _standing(scenario: Scenario) -> Iterator[Criterion]:
    wanted = tuple(reason.lower() for check in scenario.checks(StopReason) for reason in check.reasons)
    check = EndedCleanly(wanted=wanted)
    yield Criterion(id=ENDED_CLEANLY, description=check.__doc__, dimension="operations", critical=True, check=check)
    if not scenario.contract:
        return
    for promise, (dimension, words) in PROMISES.items():
        yield Criterion(
            id=f"contract-{promise}", description=words, dimension=dimension, check=KeptPromise(promise=promise)
        )
