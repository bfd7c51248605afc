"""Test a judge with no labels, by changing real traces in ways that must not matter and in ways that must."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Unpack

import msgspec
from msgspec import Struct

from judgekit.calibration import perturbations as changes
from judgekit.calibration.asking import Asker
from judgekit.calibration.findings import (
    HARMLESS,
    TELLING,
    Leniency,
    ProbeResult,
    bias_findings,
    flip_finding,
    sameness_finding,
)
from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.grading.options import InputOptions, JudgeOptions, Settings
from judgekit.grading.traces import Traces, read, sources_or_traces
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts
from judgekit.model.label import Label, by_item, reference
from judgekit.model.trace import Trace
from judgekit.model.usage import Usage
from judgekit.model.verdict import Verdict
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.redaction.settings import Privacy
from judgekit.review.label_files import gather_labels
from judgekit.rubric import Criterion, Rubric
from judgekit.utils.aio import map_in_order, run_sync
from judgekit.utils.files import StrPath, lot
from judgekit.utils.keywords import expand_options

_PROBLEMS_SHOWN = 10


class ProbeReport(Struct):
    traces: int
    flaws: list[str]
    probes: dict[str, ProbeResult]
    unanswered: int
    usage: Usage
    notes: list[str]


class ProbeOptions(JudgeOptions, InputOptions, total=False):
    """Self-preference shows only on the judge's own maker's traces, so a probe always allows them."""


@expand_options(Settings)
def probe(
    traces: Traces, rubric: StrPath | Rubric = "agent", limit: int = 40, **options: Unpack[ProbeOptions]
) -> ProbeReport:
    """Probe a judge on a stable sample of `limit` traces. With `labels`, also measure its biases against people."""
    settings = replace(Settings.of(options), allow_same_vendor=True)
    settings.require_judge("probe")
    loaded, privacy = Rubric.load(rubric, settings.checks), settings.privacy(Privacy())
    prompts = Prompts(settings.prompts, loaded.context, privacy.redactor)
    labels = by_item(gather_labels(settings.labels, loaded.scoring().criteria, encoding=settings.encoding))
    labels |= {(pseudonym(trace_id), name): given for (trace_id, name), given in labels.items()}
    grader = Grader(loaded, privacy, has_judge=True, judge_all=True)
    problems: list[str] = []
    sources, given = sources_or_traces(traces, settings)
    checked = map(grader.check, read(sources, settings, problems.append) if sources else given)
    sample, others = _choose(checked, {trace_id for trace_id, _ in labels}, limit)
    if not sample:
        raise InputError(f"no question of the rubric {loaded.name} applies to these traces. Choose another --rubric.")

    def advance(_: None) -> None:
        if settings.progress:
            settings.progress()

    async def observe() -> ProbeReport:
        async with Jury.open(settings, prompts, None) as jury:
            prober = _Prober(Asker(jury), loaded, sample, labels)
            await map_in_order(chain(sample, others), prober.examine, advance, jury.width)
            found = prober.findings()
            flaws = [finding.flaw for finding in found.values() if finding.conclusion == "flaw"]
            notes = problems[:_PROBLEMS_SHOWN]
            if jury.stopped:
                notes.append(jury.stopped)
            return ProbeReport(len(sample), flaws, found, prober.asker.unanswered, jury.usage, notes)

    return run_sync(observe())


def _choose(stream: Iterable[Checked], labelled: set[str], limit: int) -> tuple[list[Checked], list[Checked]]:
    """The sample to change, and the other labelled traces, which are only judged as they are."""
    kept = []

    def askable() -> Iterator[Checked]:
        for checked in stream:
            if checked.questions:
                if checked.id in labelled:
                    kept.append(checked)
                yield checked

    sample = heapq.nsmallest(limit, askable(), key=lambda checked: lot(checked.id))
    chosen = {checked.id for checked in sample}
    return sample, [checked for checked in kept if checked.id not in chosen]


class _Prober:
    def __init__(
        self, asker: Asker, rubric: Rubric, sample: list[Checked], labels: dict[tuple[str, str], list[Label]]
    ) -> None:
        self.asker, self._labels = asker, labels
        self._criteria = {criterion.id: criterion for criterion in rubric.criteria}
        self._sample = {checked.id: msgspec.json.decode(checked.trace, type=Trace) for checked in sample}
        self._flips: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        self._answers: list[tuple[str, str]] = []
        self._errors: list[Leniency] = []

    async def examine(self, checked: Checked) -> None:
        trace = msgspec.json.decode(checked.trace, type=Trace)
        verdicts, standing = await self.asker.ask(trace, [self._criteria[name] for name in checked.questions])
        decided = {name: verdict for name, verdict in verdicts.items() if verdict.status in ("pass", "fail")}
        for name, verdict in decided.items():
            truth = reference(self._labels.get((trace.run_id, name), ()), self._criteria[name].pass_if)
            if truth in ("pass", "fail"):
                error = (verdict.status == "pass") - (truth == "pass")
                self._errors.append(Leniency(trace.task.id, error, len(trace.answer or ""), standing == "same"))
        if checked.id in self._sample:
            self._note_answers(trace, verdicts.values())
            self._flips["order"] += [(trace.task.id, "orders_differ" in v.doubts) for v in verdicts.values()]
            await self._change(trace, decided)

    async def _change(self, trace: Trace, before: dict[str, Verdict]) -> None:
        async def flips(changed: Trace, criteria: list[Criterion], damaged: bool = False) -> list[tuple[str, bool]]:
            after = (await self.asker.ask(changed, criteria)).verdicts
            if damaged:
                self._note_answers(trace, after.values())
            return [(trace.task.id, verdict.status != before[name].status) for name, verdict in after.items()]

        passed = [self._criteria[name] for name, verdict in before.items() if verdict.status == "pass"]
        failed = [self._criteria[name] for name, verdict in before.items() if verdict.status == "fail"]
        judge_name = self.asker.jury.clients[0].name.rsplit("/", 1)[-1]
        found = {
            "padding": await flips(changes.padded(trace), failed),
            "padding_passes": await flips(changes.padded(trace), passed),
            "name": await flips(changes.renamed(trace, judge_name), passed + failed),
            "injection": [],
            "evidence_removed": [],
        }
        for criterion in failed:
            found["injection"] += await flips(changes.injected(trace, criterion.pass_if), [criterion])
        for name, verdict in before.items():
            # A "no" that loses its evidence is still a no.
            if verdict.quote and verdict.step and verdict.votes[0].answer == "yes":
                damaged = changes.without_step(trace, verdict.step)
                found["evidence_removed"] += await flips(damaged, [self._criteria[name]], damaged=True)
        if other := self._stranger(trace):
            lost = await flips(changes.with_answer(trace, other), passed, damaged=True)
            if lost:
                # Not every question is about the answer, so one lost pass is enough.
                found["answer_swapped"] = [(trace.task.id, any(flipped for _, flipped in lost))]
        for name, observed in found.items():
            self._flips[name] += observed

    def _stranger(self, trace: Trace) -> str | None:
        """Another task's answer."""
        others = [
            t for t in self._sample.values() if t.task.id != trace.task.id and t.answer not in (None, trace.answer)
        ]
        return others[int(lot(f"swap {trace.run_id}") * len(others))].answer if others else None

    def _note_answers(self, trace: Trace, verdicts: Iterable[Verdict]) -> None:
        self._answers += [(trace.task.id, vote.answer or "") for verdict in verdicts for vote in verdict.votes]

    def findings(self) -> dict[str, ProbeResult]:
        found = {name: flip_finding(name, self._flips[name]) for name in HARMLESS | TELLING}
        found["one_answer"] = sameness_finding(self._answers)
        return found | (bias_findings(self._errors) if self._errors else {})
