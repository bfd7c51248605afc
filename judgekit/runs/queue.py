"""What the run remembers of its review queue and how that was drawn, and the weight that this gives each label."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, field

from judgekit.plumbing.files import FORMAT_VERSION

Weights = dict[str, float]

_UNANSWERED_KEPT = 5
"""An export may still be out with a colleague after the run has moved on."""


class Pool(Struct):
    """Verdicts that all had the same chance of selection: `len(asked) / size`."""

    size: int = 0
    asked: list[str] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)
    """Members that an earlier draw asked about."""


class Draw(Struct):
    """One division of a criterion's verdicts into pools. Exports that divide them alike share one."""

    seed: str
    pools: dict[str, Pool]

    @property
    def asked(self) -> set[str]:
        return {trace_id for pool in self.pools.values() for trace_id in pool.asked}

    @property
    def shape(self) -> tuple[str, dict[str, int]]:
        return self.seed, {name: pool.size for name, pool in self.pools.items()}


class Asked(Struct, frozen=True):
    row: str
    trace_id: str
    criterion: str
    question: str
    answered: bool = False


class Design(Struct):
    """queue.json."""

    format_version: int = FORMAT_VERSION
    draws: dict[str, list[Draw]] = field(default_factory=dict)
    """By criterion, oldest first."""
    rows: list[Asked] = field(default_factory=list)
    """The queue as it was last drawn."""

    def asked(self, criterion: str) -> set[str]:
        return {trace_id for draw in self.draws.get(criterion, ()) for trace_id in draw.asked}

    def remember(self, criterion: str, draw: Draw, answered: Collection[str]) -> None:
        draws = self.draws.get(criterion, [])
        if draws and draws[-1].shape == draw.shape:
            for name, pool in draws[-1].pools.items():
                pool.asked = list(dict.fromkeys(pool.asked + draw.pools[name].asked))
            return
        old, recent = draws[:-_UNANSWERED_KEPT], draws[-_UNANSWERED_KEPT:]
        self.draws[criterion] = [*(d for d in old if not d.asked.isdisjoint(answered)), *recent, draw]

    def stands_for(self, criterion: str, drawn: Collection[str], groups: Mapping[str, str], other: set[str]) -> Weights:
        """How many unlabelled verdicts each label speaks for.

        `drawn` are the trace ids labelled through the queue and `other` those labelled at random outside it.
        `groups` gives every verdict's group today. Only answered rows count, so a half-finished file is simply a
        smaller sample.
        """
        draws = self.draws.get(criterion, [])
        source = {trace_id: draw for draw in draws for trace_id in draw.asked if trace_id in drawn}
        weights: Weights = {}
        for draw in draws:
            if any(own is draw for own in source.values()):
                for pool in draw.pools.values():
                    _share_out(weights, pool.size, pool.earlier, [i for i in pool.asked if source.get(i) is draw])
        members = defaultdict(list)
        for trace_id, group in groups.items():
            members[group].append(trace_id)
        outside = other | (set(drawn) - source.keys())
        for ids in members.values():
            _share_out(weights, len(ids), ids, [trace_id for trace_id in ids if trace_id in outside])
        return weights


def _share_out(weights: Weights, size: int, members: Iterable[str], new: list[str]) -> None:
    """Divide a pool's unlabelled verdicts between a fresh uniform sample of it and the labels that it already held.

    The older labels keep their proportions, and count for their effective number (Kish). Where they were uniform
    too, every label ends up with the same weight.
    """
    old = {trace_id: weights[trace_id] for trace_id in members if trace_id in weights}
    total = sum(old.values())
    worth = total**2 / sum(weight**2 for weight in old.values()) if total else 0
    if worth or new:
        each = (size - len(old) - len(new)) / (worth + len(new))
        weights |= {trace_id: weight and each * worth * weight / total for trace_id, weight in old.items()}
        weights |= dict.fromkeys(new, each)
