"""The stratified queues of format version 1, whose answers still count with the chances that they were drawn with."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct, field

from judgekit.model.grade import Grade, Scoring
from judgekit.model.verdict import OPEN

Weights = dict[str, float]


class Pool(Struct):
    """Verdicts that all had the same chance of selection: `len(asked) / size`."""

    size: int = 0
    asked: list[str] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)
    """Members that an earlier draw asked about."""


class Draw(Struct):
    """One division of a criterion's verdicts into pools."""

    seed: str
    pools: dict[str, Pool]

    @property
    def asked(self) -> set[str]:
        return {trace_id for pool in self.pools.values() for trace_id in pool.asked}


def stratum_of(grade: Grade, criterion: str, scoring: Scoring) -> str:
    said = {name: verdict.original for name, verdict in grade.verdicts.items()}
    own, criteria = said[criterion], scoring.criteria
    if own.is_fact:
        return "fact"
    if any(
        v.status == "fail" and criteria[name].critical and criteria[name].kind == "check" for name, v in said.items()
    ):
        return "already failed"
    if own.status in OPEN:
        return "undecided"
    if "invented_quote" in own.doubts:
        return "invented quote"
    return "doubtful" if own.doubts else "audit"


def stands_for(draws: Sequence[Draw], drawn: Collection[str], strata: Mapping[str, str], other: set[str]) -> Weights:
    """How many unlabelled verdicts each label speaks for.

    `drawn` are the trace ids labelled through those draws and `other` those labelled at random outside them. Only
    answered rows count, so a half-finished file is simply a smaller sample.
    """
    source = {trace_id: draw for draw in draws for trace_id in draw.asked if trace_id in drawn}
    weights: Weights = {}
    for draw in draws:
        if any(own is draw for own in source.values()):
            for pool in draw.pools.values():
                _share_out(weights, pool.size, pool.earlier, [i for i in pool.asked if source.get(i) is draw])
    members = defaultdict(list)
    for trace_id, stratum in strata.items():
        members[stratum].append(trace_id)
    for ids in members.values():
        _share_out(weights, len(ids), ids, [trace_id for trace_id in ids if trace_id in other])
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
        weights |= {trace_id: each * worth * weight / total for trace_id, weight in old.items() if weight}
        weights |= dict.fromkeys(new, each)
