"""Turning a run and its labels into the tables that calibration works on."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from judgekit.metrics.table import ASSUMED_RANDOM, HAND_PICKED, Case, CaseTable, Role
from judgekit.model.grade import ENDING
from judgekit.model.items import item_key
from judgekit.model.label import Label, by_item, reference
from judgekit.model.verdict import OPPOSITE, Answer, SkipCause, Status, Verdict, Vote
from judgekit.runs import strata
from judgekit.runs.queue import MOST_MISSING
from judgekit.runs.state import Snapshot

Items = Mapping[tuple[str, str], list[Label]]

_COPIED_FROM_QUEUE = 0.9
"""Labels that overlap the queue this much were copied from it, whatever file they came in."""
_OUTRUN = (
    "Traces were added or changed after the labelling, so some labels no longer speak for the run. "
    "Answer the top of review.csv."
)
_SKIPPED = (
    "Rows of the sample were skipped. The corrected rates take them to be like the rest, and are wrong if they were "
    "the hard ones: answer them, if only with `unsure`."
)


class Tabulated(NamedTuple):
    tables: dict[str, CaseTable]
    settled: dict[str, Mapping[str, Status]]
    """By trace id, the verdicts that are facts: a check's, or a person's correction of it."""
    left_out: int
    """Traces that `--sample` kept from the judge."""
    notes: list[str]


def tabulate(run: Snapshot, labels: Sequence[Label]) -> Tabulated:
    criteria = run.scoring.criteria
    items, measured = by_item(labels), {label.criterion for label in labels}
    labelled = {label.id for label in labels if criteria[label.criterion].kind != "check"}
    tables = {name: CaseTable(about.kind, about.passing, judged_by=about.judged_by) for name, about in criteria.items()}
    tuned_on = {name: _tuned_on(run, name) for name in criteria}
    settled: dict[str, Mapping[str, Status]] = {}
    skipped: set[tuple[str, SkipCause | None]] = set()
    failed_critically, left_out = set(), 0
    # A large run repeats a few patterns, so each is kept once.
    shared_votes, shared_facts = cache(lambda votes: votes), cache(lambda facts: dict(facts))
    for grade in run.grades():
        if not grade.sampled and grade.id not in labelled:
            left_out += 1
            for name, verdict in grade.verdicts.items():
                tables[name].left_out += verdict.status != "na"
            continue
        facts: list[tuple[str, Status]] = [(ENDING, grade.ending)] if grade.ending else []
        for name, verdict in grade.verdicts.items():
            said, table, own = verdict.original, tables[name], items.get((grade.id, name))
            if said.is_fact:
                answer = reference(own, table.passing) if own else "unsure"
                fact = said.status if answer == "unsure" else answer
                facts.append((name, fact))
                if said.status == "fail" and criteria[name].critical:
                    failed_critically.add(grade.id)
                if said.status == "na" or name not in measured:
                    continue
                if table.kind != "check":
                    table.checked[fact] += 1
                    continue
            skipped.add((name, said.skipped_for))
            case = Case(grade.id, grade.task_id, shared_votes(_votes(said, table)), said.doubts)
            case.content_hash = grade.content_hash
            case.group = strata.stratum_of(grade, name, run.scoring) if run.queue.draws else _group_of(said)
            case.score = said.score
            if own:
                case.take(own, table.passing, all(label.origin == "hand_picked" for label in own))
                table.items.update(_item_answers(said, grade.id, name, items, table.passing))
                case.reason, case.tuned_on = said.reason, grade.content_hash in tuned_on[name]
            table.cases.append(case)
        settled[grade.id] = shared_facts(tuple(facts))

    notes = {HAND_PICKED} if any(label.origin == "hand_picked" for label in labels) else set()
    outdated = _outdated(run, items, settled, traces=len(settled) + left_out)
    for name, table in tables.items():
        pending, spared = (name, "not_labelled") in skipped, (name, "critical_failure") in skipped
        if pending or spared:
            for case in table.cases:
                case.judged_if_labelled = pending or case.id in failed_critically
        notes.update(_give_roles(run, name, table, items, outdated[name]))
    return Tabulated(tables, settled, left_out, sorted(notes))


def _tuned_on(run: Snapshot, name: str) -> Collection[str]:
    """The content hashes of the traces that a criterion's judge was tuned on, by the rubric or in this run."""
    about = run.scoring.criteria[name]
    version = run.labels.judges.get(name, {}).get(about.judged_by or "")
    return about.tuned_on.union(version.tuned_on if version else ())


def _group_of(verdict: Verdict) -> str:
    return "fact" if verdict.is_fact else ""


def _item_answers(
    verdict: Verdict, trace_id: str, name: str, items: Items, passing: Answer
) -> Iterator[tuple[Status, Status]]:
    """Under `each`: what the judge said of each item, and what people did."""
    for number, item in enumerate(verdict.items, 1):
        yield item.status, reference(items.get((trace_id, item_key(name, number)), ()), passing)


def _outdated(run: Snapshot, items: Items, judged: Collection[str], traces: int) -> Counter[str]:
    """By criterion, how many labels from files no longer apply. If the run has outgrown them all, it is its size."""
    if run.labels.traces and traces - run.labels.traces > MOST_MISSING * traces:
        return Counter(dict.fromkeys(run.scoring.criteria, traces))
    from_files = (label for label in run.labels.current().values() if label.origin == "file" and label.id in judged)
    stale = {(label.id, label.criterion) for label in from_files if (label.id, label.key) not in items}
    return Counter(name for _, name in stale)


def _votes(verdict: Verdict, table: CaseTable) -> tuple[Vote, ...]:
    """The votes without their text."""
    if not verdict.votes and verdict.status in ("pass", "fail"):
        return (Vote(verdict.source, "ab", table.passing if verdict.status == "pass" else OPPOSITE[table.passing]),)
    return tuple(
        Vote(
            v.judge,
            v.order,
            v.answer,
            v.confidence,
            v.probability,
            quote_found=v.quote_found,
            error=v.error and "error",
        )
        for v in verdict.votes
    )


def _give_roles(run: Snapshot, name: str, table: CaseTable, items: Items, outdated: int) -> list[str]:
    """Say what each label may speak for, and return what that assumes."""
    design, notes = run.queue, []
    answered = {case.id: case for case in table.cases if (case.id, name) in items}
    picked = {trace_id for trace_id, case in answered.items() if case.role == "picked"}
    queued = {i for i in answered.keys() - picked if any(label.origin == "queue" for label in items[i, name])}
    brought = answered.keys() - picked - queued
    sample, stratified = {drawn.id for drawn in design.sample.get(name, ())}, design.stratified(name)
    asked = sample | design.asked_as_doubtful(name)
    if outdated > MOST_MISSING * (outdated + len(brought)) and brought:
        picked, brought, notes = picked | brought, set(), [_OUTRUN]
    elif _copied(brought, asked | stratified) and len(sample) < len(table.cases):
        queued, brought = queued | brought, set()
    fair = set(design.fair_sample(name, answered, picked))
    if queued & sample - fair and any(drawn.late for drawn in design.sample[name]):
        notes.append(_OUTRUN)
    if brought and len(answered) < len(table.cases):
        notes.append(ASSUMED_RANDOM)
    drawn = {trace_id for trace_id in fair | brought if answered[trace_id].truth}
    labelled = {trace_id for trace_id, case in answered.items() if case.truth}
    for trace_id in fair - labelled:
        answered[trace_id].abstained = True
    if design.skipped(name, fair, answered) > MOST_MISSING * len(fair):
        notes.append(_SKIPPED)

    by_strata = queued & stratified & labelled
    if by_strata and (by_strata - asked or _copied(queued, stratified)):
        groups = {case.id: case.group for case in table.cases}
        weights = strata.stands_for(design.draws[name], by_strata, groups, drawn - by_strata)
        for trace_id, case in answered.items():
            case.role = "sample" if trace_id in weights else "picked"
            case.stands_for = weights.get(trace_id, 0.0)
        return notes
    doubtful = design.settled(name, fair | brought, labelled & queued)
    for trace_id, case in answered.items():
        case.settled = trace_id in doubtful
        case.role = _role(drawn=trace_id in drawn, settled=case.settled)
    for case in table.cases:
        # The queue never asks about what code has settled.
        case.group = "fact" if case.group == "fact" and not brought else ""
    return notes


def _role(*, drawn: bool, settled: bool) -> Role:
    if drawn:
        return "sample"
    return "doubtful" if settled else "picked"


def _copied(ids: set[str], asked: Collection[str]) -> bool:
    return len(ids.intersection(asked)) >= _COPIED_FROM_QUEUE * len(ids)
