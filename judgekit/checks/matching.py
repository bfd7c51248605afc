"""The best one-to-one matching, without loading scipy for a handful of calls."""

from collections import deque
from collections.abc import Sequence


def best_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """Pair as many items as possible with one of their candidates each, using no candidate twice.

    Items that share one list object cost no more than one item, so ten thousand identical calls stay cheap.
    """
    partner: dict[int, int] = {}
    owner: dict[int, int] = {}
    untried = {id(options): iter(options) for options in candidates}
    for item, options in enumerate(candidates):
        free = next((candidate for candidate in untried[id(options)] if candidate not in owner), None)
        if free is not None:
            partner[item], owner[free] = free, item
    searched: set[int] = set()
    for item in range(len(candidates)):
        # A search that finds nothing changes nothing, so what it covered need not be searched again.
        if item not in partner and _make_room(item, candidates, partner, owner, searched):
            searched.clear()
    return partner


def _make_room(
    start: int, candidates: Sequence[Sequence[int]], partner: dict[int, int], owner: dict[int, int], searched: set[int]
) -> bool:
    """Find a chain of items that can each move to another candidate, and move them: an augmenting path."""
    wanted_by: dict[int, int] = {}
    waiting = deque([start])
    while waiting:
        item = waiting.popleft()
        if id(candidates[item]) in searched:
            continue
        searched.add(id(candidates[item]))
        for candidate in candidates[item]:
            if candidate in wanted_by:
                continue
            wanted_by[candidate] = item
            if candidate in owner:
                waiting.append(owner[candidate])
                continue
            freed: int | None = candidate
            while freed is not None:
                mover = owner[freed] = wanted_by[freed]
                partner[mover], freed = freed, partner.get(mover)
            return True
    return False
