"""Drawing the review queue: a stratified random sample, in one pass over the grades."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from heapq import heapify, heappop, heappush, heappushpop
from math import ceil, inf, sqrt

from msgspec import Struct

from judgekit.plumbing.files import fingerprint
from judgekit.records.grade import Grade
from judgekit.records.label import Label, by_item, tied
from judgekit.review.groups import Group, already_failed, critical_checks, group_of
from judgekit.runs.queue import Draw, Pool
from judgekit.runs.state import Snapshot

AUDIT_FLOOR = 10
AUDIT_MATCH = 60
"""Doubtful rows alone do little for a corrected rate, so a criterion's audit grows with them, up to this many."""
_AUDITS_PER_DOUBT, _WITH_SPARE_BUDGET = 0.2, 1

_BELOW_THRESHOLD = "below threshold"
_URGENCY = {"undecided": 4, "invented quote": 4, _BELOW_THRESHOLD: 3, "doubtful": 2, "critical": 2}
"""Rows with these reasons are all worth a look, in this proportion. The rest are audited."""


class Queued(Struct, frozen=True):
    id: str
    criterion: str
    why: str


class Queue(Struct):
    rows: list[Queued]
    """Unanswered and shuffled, with a trace's rows together."""
    remaining: int
    """Rows worth a look that the budget left out."""


@dataclass
class _Candidates:
    criterion: str
    why: str
    pool: Pool = field(default_factory=Pool)
    answered: int = 0
    best: list[tuple[int, str]] = field(default_factory=list)
    """A heap of the unanswered members with the highest tickets."""

    def wanted(self, audit: float) -> int:
        size = self.pool.size
        target = size if self.why in _URGENCY else min(size, max(AUDIT_FLOOR, ceil(audit * size - 1e-9)))
        return max(0, target - self.answered)

    def gain(self, taken: int) -> float:
        """The worth of one more row. It falls with each, so every pool gets some and large ones get more."""
        have = self.answered + taken
        return _URGENCY.get(self.why, 1) * sqrt(self.pool.size / (have * (have + 1))) if have else inf


class Drawing:
    """Shown every grade, it chooses up to the run's budget of rows, and the run remembers their chances.

    Each trace holds one seeded ticket for all its criteria, and a pool gives up its highest tickets. So the same
    settings give the same rows, a larger budget adds to them, and audits of different criteria meet on the same traces.
    """

    def __init__(self, run: Snapshot, labels: Iterable[Label]) -> None:
        self._run, self._criteria, self._checks = run, run.scoring.criteria, critical_checks(run.scoring)
        self._answered = answered(run, labels)
        self._asked = {name: run.queue.asked(name) for name in self._criteria}
        self._certified = (
            {name for name, fit in run.calibration.criteria.items() if fit.certified} if run.calibration else ()
        )
        self._seed = fingerprint(sorted({criterion.judged_by or "" for criterion in self._criteria.values()}))
        self._most = run.settings.budget or inf
        self._pools: dict[tuple[str, Group, bool | None], _Candidates] = {}

    def add(self, grade: Grade) -> None:
        ticket, failed = None, already_failed(grade, self._checks)
        for name, verdict in grade.verdicts.items():
            group = group_of(verdict, self._criteria[name], failed)
            if group is None or (not grade.sampled and verdict.source != "check"):
                continue
            key = name, group, verdict.certified if name in self._certified else None
            found = self._pools.get(key) or self._pools.setdefault(key, _Candidates(name, _why(*key[1:])))
            found.pool.size += 1
            if grade.id in self._asked[name]:
                found.pool.earlier.append(grade.id)
            if grade.id in self._answered[name]:
                found.answered += 1
            else:
                ticket = ticket or (_ticket(self._seed, grade.id), grade.id)
                (heappush if len(found.best) < self._most else heappushpop)(found.best, ticket)

    def finish(self) -> Queue:
        sides = {None: "", True: ", accepted", False: f", {_BELOW_THRESHOLD}"}
        pools = dict(
            sorted((f"{name}: {group}{sides[side]}", found) for (name, group, side), found in self._pools.items())
        )
        budget, audit = self._run.settings.budget, self._run.settings.audit
        draws: dict[str, Draw] = defaultdict(lambda: Draw(self._seed, {}))
        candidates, rows = list(pools.values()), []
        wanted = _wanted(candidates, audit, _AUDITS_PER_DOUBT)
        first = _allocate(candidates, [0] * len(pools), wanted, budget)
        counts = _allocate(candidates, first, _wanted(candidates, audit, _WITH_SPARE_BUDGET), budget)
        for (name, found), taken in zip(pools.items(), counts, strict=True):
            found.pool.asked = [trace_id for _, trace_id in sorted(found.best, reverse=True)[:taken]]
            draws[found.criterion].pools[name] = found.pool
            rows += [Queued(trace_id, found.criterion, found.why) for trace_id in found.pool.asked]
        for criterion, made in draws.items():
            self._run.queue.remember(criterion, made, self._answered[criterion])
        place = {name: number for number, name in enumerate(self._criteria)}
        rows.sort(key=lambda row: (_ticket("order", row.id), place[row.criterion]))
        return Queue(rows, sum(wanted) - sum(first))


def draw(run: Snapshot, labels: Iterable[Label]) -> Queue:
    drawing = Drawing(run, labels)
    for grade in run.grades():
        drawing.add(grade)
    return drawing.finish()


def answered(run: Snapshot, labels: Iterable[Label]) -> dict[str, set[str]]:
    """By criterion, the traces that need no further answer."""
    found = defaultdict(set)
    for (trace_id, name), own in by_item(labels).items():
        if not tied(own, run.scoring.criteria[name].pass_if):
            found[name].add(trace_id)
    return found


def _why(group: Group, accepted: bool | None) -> str:
    """A certified threshold overrides the judge's own doubts, in both directions."""
    if group == "already failed" or (accepted and group in ("undecided", "doubtful")):
        return "audit"
    return _BELOW_THRESHOLD if accepted is False and group in ("audit", "critical", "doubtful") else group


def _wanted(pools: list[_Candidates], audit: float, audits_per_doubt: float) -> list[int]:
    """How many more rows to take from each pool, if the budget allows."""
    doubtful, confident = Counter[str](), Counter[str]()
    for found in pools:
        (doubtful if found.why in _URGENCY else confident)[found.criterion] += found.pool.size
    matching = {name: min(audits_per_doubt * doubtful[name], AUDIT_MATCH) / size for name, size in confident.items()}
    return [found.wanted(max(audit, matching.get(found.criterion, 0))) for found in pools]


def _allocate(pools: list[_Candidates], given: list[int], wanted: list[int], budget: int | None) -> list[int]:
    """Beyond those already `given`, give each row in turn to the pool where it is worth most."""
    if budget is None or sum(wanted) <= budget:
        return wanted
    taken = list(given)
    bids = [(-found.gain(taken[n]), -found.gain(1), n) for n, found in enumerate(pools) if taken[n] < wanted[n]]
    heapify(bids)
    for _ in range(budget - sum(given)):
        *_, number = heappop(bids)
        taken[number] += 1
        if taken[number] < wanted[number]:
            heappush(bids, (-pools[number].gain(taken[number]), 0.0, number))
    return taken


def _ticket(seed: str, trace_id: str) -> int:
    return int.from_bytes(blake2b(f"{seed}:{trace_id}".encode(), digest_size=8).digest())
