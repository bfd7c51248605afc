"""Find the patterns that set failures apart. docs/discover.md writes the method out."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import get_args

import numpy as np

from judgekit.failure_modes.evidence import Mask, TrialOutcomes
from judgekit.failure_modes.features import Kind, TraceFeatures, TracePattern
from judgekit.utils.files import lot

MOST_MODES = 8
_KINDS = get_args(Kind)
_STANDING_KINDS: tuple[Kind, ...] = ("missing", "wrong", "extra", "loop", "crash", "silent")
STANDING = tuple(map(TracePattern, _STANDING_KINDS))
"""These are tried on every run. The data did not suggest them, so they may be tested on all of it."""

# The chance of a false mode: from the standing patterns, and from each of the two halves. In all it is 5%.
_RISK_OF_STANDING = 0.01
_RISK_OF_A_HALF = 0.02
_PROMISING = 0.05
"""The p-value at which a pattern from one half is worth testing on the other."""
_ADDS_SOMETHING = 0.01
"""The p-value that a mode needs among the traces which stronger modes leave."""
_SURE = 0.8
"""A pattern explains its traces if this share of them fail."""
_NEARLY_ALL = 0.85
_RARELY = 0.3
"""The largest share of successes that may leave out a habit."""
_COST_IN_SUCCESSES = 3
"""How much more a phrase loses by its share of successes than it gains by its share of failures."""

# These bound the work on a large run.
_MOST_OF_A_SIDE = 3000
_MOST_PLAIN = 2000
_MOST_TOOLS = 30
_MOST_PHRASES = 300
_LONGEST_PHRASE = 4
_ENOUGH_TO_SEE_A_HABIT = 200
_MOST_TRIED = 12
_MOST_RIVALS = 40


def mine(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    """The strongest first. Patterns are sought in each half of the tasks, and must hold up in the other half."""
    if not (failures and others):
        return []
    failures, others = (heapq.nsmallest(_MOST_OF_A_SIDE, side, lambda s: lot(s.id)) for side in (failures, others))
    traces = [*failures, *others]
    tasks = {task: number for number, task in enumerate(sorted({signs.task for signs in traces}, key=lot))}
    sample = TrialOutcomes(np.arange(len(traces)) < len(failures), np.array([tasks[signs.task] for signs in traces]))
    everything = np.ones(len(traces), bool)
    held = {
        pattern: row
        for pattern, row in zip(STANDING, _table(traces, STANDING), strict=True)
        if sample.chance(row, everything) < _RISK_OF_STANDING / len(STANDING)
    }
    for half in (sample.task % 2 == 0, sample.task % 2 == 1):
        held.update(_confirmed(traces, sample, half))
    patterns = _without_twins(held, sample.failed)
    table = np.array([held[pattern] for pattern in patterns])
    return [patterns[row] for row in _in_turn(sample, table, everything, _ADDS_SOMETHING)][:MOST_MODES]


def _confirmed(
    traces: Sequence[TraceFeatures], sample: TrialOutcomes, half: Mask
) -> Iterator[tuple[TracePattern, Mask]]:
    """The patterns that `half` suggests and the other traces bear out, each with the traces that show it."""
    failures = list(compress(traces, half & sample.failed))
    others = list(compress(traces, half & ~sample.failed))
    sought = _candidates(failures, others)
    table = _table(traces, sought)
    found = list(_in_turn(sample, table, half, _PROMISING))
    # Failures that are as good as explained are set aside, or many causes would drown one another.
    sure = [row for row in found if sample.failed[table[row] & half].mean() >= _SURE]
    for row in found:
        explained = table[[other for other in sure if other != row]].any(0)
        if sample.chance(table[row], ~half & ~explained) < _RISK_OF_A_HALF / len(found):
            yield sought[row], table[row]


def _table(traces: Sequence[TraceFeatures], sought: Sequence[TracePattern]) -> Mask:
    """A row for each pattern and a column for each trace: whether that trace shows it."""
    table = np.zeros((len(sought), len(traces)), bool)
    rows = {pattern: row for row, pattern in enumerate(sought)}
    derived = [pattern for pattern in sought if pattern.kind in ("phrase", "skipped", "unprepared")]
    for column, signs in enumerate(traces):
        # A trace has far fewer plain patterns than are sought, so only its own are looked up.
        possible = [*(signs.plain.keys() & rows), *derived]
        table[[rows[pattern] for pattern, _ in signs.shows(possible)], column] = True
    return table


def _in_turn(sample: TrialOutcomes, table: Mask, among: Mask, level: float) -> Iterator[int]:
    """The strongest row, then the strongest among the traces that do not show it, and so on.

    A pattern that describes the same traces as an earlier one has none left to go by.
    """
    if not len(table):
        return
    for _ in range(_MOST_TRIED):
        strengths = sample.strengths(table, among)
        # Rounded, so that of rows which are equally strong the earliest, and so the simplest, comes first.
        strongest = np.argsort(-strengths.round(6), kind="stable")[:_MOST_RIVALS]
        rivals = [row for row in strongest if strengths[row]]
        best = max(rivals, key=lambda row: strengths[row] / sample.design_effect(table[row], among), default=None)
        if best is None or sample.chance(table[best], among) > level:
            return
        yield int(best)
        among = among & ~table[best]


def _simplest(pattern: TracePattern) -> tuple[object, ...]:
    return _KINDS.index(pattern.kind), -len(pattern.subject), pattern


def _candidates(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    in_failures = Counter(pattern for signs in failures for pattern in signs.plain)
    plain = [pattern for pattern, count in in_failures.most_common(_MOST_PLAIN) if count > 1 and pattern.subject]
    traces = [*failures, *others]
    calls = Counter(pattern.subject for signs in traces for pattern in signs.plain if pattern.kind == "called")
    tools = [tool for tool, _ in calls.most_common(_MOST_TOOLS)]
    habits = _kept_by(others, [TracePattern("skipped", tool) for tool in tools])
    for then in tools:
        calling = [signs for signs in others if TracePattern("called", then) in signs.plain]
        habits += _kept_by(calling, [TracePattern("unprepared", then, first) for first in tools if first != then])
    return sorted([*plain, *habits, *_phrases(failures, others)], key=_simplest)


def _kept_by(successes: Sequence[TraceFeatures], omissions: Sequence[TracePattern]) -> list[TracePattern]:
    """Only what successes nearly always do can be left out. Otherwise it marks a kind of task."""
    successes = successes[:_ENOUGH_TO_SEE_A_HABIT]
    seen = Counter(pattern for signs in successes for pattern, _ in signs.shows(omissions))
    return [pattern for pattern in omissions if seen[pattern] + 1 <= _RARELY * len(successes)]


def _phrases(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    """Those that failures have most to themselves. Each has a space at either end, as `Signs.words` has."""
    in_failures, in_others = _phrase_counts(failures), _phrase_counts(others)

    def lead(phrase: str) -> tuple[float, int, str]:
        ours, theirs = in_failures[phrase] / len(failures), in_others[phrase] / max(1, len(others))
        return ours - _COST_IN_SUCCESSES * theirs, len(phrase), phrase

    repeated = (phrase for phrase, count in in_failures.items() if count > 1 and _is_telling(phrase))
    return [TracePattern("phrase", f" {phrase} ") for phrase in heapq.nlargest(_MOST_PHRASES, repeated, lead)]


def _phrase_counts(traces: Sequence[TraceFeatures]) -> Counter[str]:
    """How many of the answers have each phrase."""
    counts: Counter[str] = Counter()
    for signs in traces:
        words = signs.words.split()
        runs = (words[start : start + size] for size in range(1, _LONGEST_PHRASE + 1) for start in range(len(words)))
        counts.update(set(map(" ".join, runs)))
    return counts


def _is_telling(phrase: str) -> bool:
    """A number belongs to one task, and a short word tells nobody anything. Bytes are fairer to Chinese."""
    return len(phrase.encode()) > 4 and not any(map(str.isdigit, phrase))


def _without_twins(held: dict[TracePattern, Mask], failed: Mask) -> list[TracePattern]:
    """A difference in any tool gives way to those in single tools, if they account for nearly all of it."""
    kept = set(held)
    for general in kept.intersection(STANDING):
        parts = {pattern for pattern in held if pattern.kind == general.kind and pattern.subject}
        shown = held[general] & failed
        covered = np.any([held[part] for part in parts], axis=0) & shown
        if covered.sum() >= _NEARLY_ALL * shown.sum():
            kept.remove(general)
    return sorted(kept, key=_simplest)
