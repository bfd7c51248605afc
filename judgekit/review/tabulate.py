"""Turning a run and its labels into the tables that calibration works on."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from judgekit.calibration.table import ASSUMED_RANDOM, HAND_PICKED, Case, CaseTable
from judgekit.records.grade import ENDING
from judgekit.records.label import Label, by_item, reference
from judgekit.records.verdict import OPPOSITE, Status, Verdict, Vote
from judgekit.review.groups import already_failed, critical_checks, group_of
from judgekit.runs.queue import Design
from judgekit.runs.state import Snapshot

Items = Mapping[tuple[str, str], list[Label]]

_COPIED_FROM_QUEUE = 0.9
"""Labels that overlap the queue this much were copied from it, whatever file they came in."""


class Tabulated(NamedTuple):
    tables: dict[str, CaseTable]
    settled: dict[str, Mapping[str, Status]]
    """By trace id, the verdicts that are facts: a check's, or a person's correction of it."""
    left_out: int
    """Traces that `--sample` kept from the judge."""
    notes: list[str]


def tabulate(run: Snapshot, labels: Sequence[Label]) -> Tabulated:
    criteria, checks = run.scoring.criteria, critical_checks(run.scoring)
    items, measured = by_item(labels), {label.criterion for label in labels}
    labelled = {label.id for label in labels if criteria[label.criterion].kind != "check"}
    tables = {name: CaseTable(about.kind, about.passing, judged_by=about.judged_by) for name, about in criteria.items()}
    settled: dict[str, Mapping[str, Status]] = {}
    skipping: set[str] = set()
    left_out = 0
    # A large run repeats a few patterns, so each is kept once.
    shared_votes, shared_facts = cache(lambda votes: votes), cache(lambda facts: dict(facts))
    for grade in run.grades():
        if not grade.sampled and grade.id not in labelled:
            left_out += 1
            for name, verdict in grade.verdicts.items():
                tables[name].left_out += verdict.status != "na"
            continue
        facts: list[tuple[str, Status]] = [(ENDING, grade.ending)] if grade.ending else []
        failed = already_failed(grade, checks)
        for name, verdict in grade.verdicts.items():
            said, table, own = verdict.original, tables[name], items.get((grade.id, name))
            group = group_of(said, criteria[name], failed)
            if group is None:
                answer = reference(own, table.passing) if own else "unsure"
                facts.append((name, said.status if answer == "unsure" else answer))
                if said.status == "na" or name not in measured:
                    continue
            if said.skipped_for == "critical_failure":
                skipping.add(name)
            case = Case(grade.id, grade.task_id, shared_votes(_votes(said, table)), said.doubts, group=group or "fact")
            if own:
                case.take(own, table.passing, all(label.origin == "hand_picked" for label in own))
                case.reason, case.tuned_on = said.reason, grade.content_hash in criteria[name].tuned_on
            table.cases.append(case)
        settled[grade.id] = shared_facts(tuple(facts))

    assumed = False
    for name, table in tables.items():
        for case in table.cases if name in skipping else ():
            case.judged_if_labelled = case.group == "already failed"
        assumed |= _weigh(name, table, items, run.queue)
    notes = {ASSUMED_RANDOM: assumed, HAND_PICKED: any(label.origin == "hand_picked" for label in labels)}
    return Tabulated(tables, settled, left_out, [note for note, due in notes.items() if due])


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


def _weigh(name: str, table: CaseTable, items: Items, design: Design) -> bool:
    """Give each label its weight, and say whether any had to be assumed random."""
    usable = {case.id for case in table.cases if case.random}
    drawn = {trace_id for trace_id in usable if any(label.origin == "queue" for label in items[trace_id, name])}
    asked = design.asked(name)
    if _copied(usable - drawn, asked) and len(asked) < len(table.cases):
        drawn |= usable & asked
    if not drawn:
        # One random sample of everything: no group is the worse for having drawn no label.
        for case in table.cases:
            case.group = ""
        return 0 < len(usable) < len(table.cases)
    weights = design.stands_for(name, drawn, {case.id: case.group for case in table.cases}, usable - drawn)
    for case in table.cases:
        case.stands_for = weights.get(case.id, 0.0)
    return usable != drawn


def _copied(ids: set[str], asked: Collection[str]) -> bool:
    return len(ids.intersection(asked)) >= _COPIED_FROM_QUEUE * len(ids)
