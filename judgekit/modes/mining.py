"""Find the patterns that set failures apart. docs/discover.md writes the method out."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from judgekit.modes.evidence import Mask, Sample
from judgekit.modes.signs import Kind, Pattern, Signs
from judgekit.plumbing.files import lot

MOST_MODES = 8
STANDING = tuple(map(Pattern, ("missing", "wrong", "extra", "loop", "crash", "silent")))  # type: ignore[arg-type]
"""These are tried on every run, and so were found on no task."""
# With the two halves', these add up to 5%.
_RISK_OF_STANDING, _RISK_OF_A_HALF = 0.01, 0.02
_PROMISING, _ADDS_SOMETHING, _SURE = 0.05, 0.01, 0.8
_MOST_TRIED = 12
_MOST_OF_A_SIDE, _MOST_TOOLS, _MOST_PHRASES, _MOST_PLAIN, _LONGEST_PHRASE, _RIVALS = 3000, 30, 300, 2000, 4, 40
_ENOUGH_TO_SEE_A_HABIT, _RARELY = 200, 0.3
_KINDS = get_args(Kind)


def mine(failures: Sequence[Signs], others: Sequence[Signs]) -> list[Pattern]:
    if not (failures and others):
        return []
    failures, others = (heapq.nsmallest(_MOST_OF_A_SIDE, side, lambda s: lot(s.id)) for side in (failures, others))
    traces = [*failures, *others]
    tasks = {task: number for number, task in enumerate(sorted({signs.task for signs in traces}, key=lot))}
    sample = Sample(np.arange(len(traces)) < len(failures), np.array([tasks[signs.task] for signs in traces]))
    everything = np.ones(len(traces), bool)
    held = {
        pattern: row
        for pattern, row in zip(STANDING, _table(traces, STANDING), strict=True)
        if sample.chance(row, everything) < _RISK_OF_STANDING / len(STANDING)
    }
    for half in (sample.task % 2 == 0, sample.task % 2 == 1):
        sought = _candidates([(s, bad) for s, bad, own in zip(traces, sample.failed, half, strict=True) if own])
        table = _table(traces, sought)
        found = list(_in_turn(sample, table, half, _PROMISING))
        # Failures that are as good as explained are set aside, or many causes would drown one another.
        sure = [n for n in found if sample.failed[table[n] & half].mean() >= _SURE]
        for number in found:
            unseen = ~half & ~table[[n for n in sure if n != number]].any(0)
            if sample.chance(table[number], unseen) < _RISK_OF_A_HALF / len(found):
                held[sought[number]] = table[number]
    patterns = _without_twins(held, sample.failed)
    table = np.array([held[pattern] for pattern in patterns])
    return [patterns[n] for n in _in_turn(sample, table, everything, _ADDS_SOMETHING)][:MOST_MODES]


def _table(traces: Sequence[Signs], sought: Sequence[Pattern]) -> Mask:
    table, rows = np.zeros((len(sought), len(traces)), bool), {pattern: row for row, pattern in enumerate(sought)}
    derived = [pattern for pattern in sought if pattern.kind in ("phrase", "skipped", "unprepared")]
    for column, signs in enumerate(traces):
        table[[rows[pattern] for pattern, _ in signs.shows([*signs.plain.keys() & rows, *derived])], column] = True
    return table


def _in_turn(sample: Sample, table: Mask, among: Mask, level: float) -> Iterator[int]:
    """The strongest row, then the strongest among the traces that do not show it, and so on.

    A pattern that describes the same traces as an earlier one has none left to go by.
    """
    for _ in range(_MOST_TRIED if len(table) else 0):
        strengths = sample.strengths(table, among)
        rivals = [row for row in np.argsort(-strengths.round(6), kind="stable")[:_RIVALS] if strengths[row]]
        best = max(rivals, key=lambda row: strengths[row] / sample.design_effect(table[row], among), default=None)
        if best is None or sample.chance(table[best], among) > level:
            return
        yield int(best)
        among = among & ~table[best]


def _simplest(pattern: Pattern) -> tuple[object, ...]:
    return _KINDS.index(pattern.kind), -len(pattern.subject), pattern


def _candidates(traces: Sequence[tuple[Signs, bool]]) -> list[Pattern]:
    in_failures = Counter(pattern for signs, bad in traces if bad for pattern in signs.plain)
    plain = [pattern for pattern, count in in_failures.most_common(_MOST_PLAIN) if count > 1 and pattern.subject]
    calls = Counter(pattern.subject for signs, _ in traces for pattern in signs.plain if pattern.kind == "called")
    tools = [tool for tool, _ in calls.most_common(_MOST_TOOLS)]
    good = [signs for signs, bad in traces if not bad]
    habits = _kept_by(good, [Pattern("skipped", tool) for tool in tools])
    for then in tools:
        calling = [signs for signs in good if Pattern("called", then) in signs.plain]
        habits += _kept_by(calling, [Pattern("unprepared", then, first) for first in tools if first != then])
    return sorted([*plain, *habits, *_phrases(traces)], key=_simplest)


def _kept_by(successes: Sequence[Signs], omissions: Sequence[Pattern]) -> list[Pattern]:
    """Only what successes nearly always do can be left out. Otherwise it marks a kind of task."""
    successes = successes[:_ENOUGH_TO_SEE_A_HABIT]
    seen = Counter(pattern for signs in successes for pattern, _ in signs.shows(omissions))
    return [pattern for pattern in omissions if seen[pattern] + 1 <= _RARELY * len(successes)]


def _phrases(traces: Sequence[tuple[Signs, bool]]) -> list[Pattern]:
    """Those that failures have most to themselves. Each has a space at either end, as `Signs.words` has."""
    counts, sizes = (Counter[str](), Counter[str]()), Counter(bool(bad) for _, bad in traces)
    for signs, bad in traces:
        words = signs.words.split()
        runs = (words[start : start + size] for size in range(1, _LONGEST_PHRASE + 1) for start in range(len(words)))
        counts[int(bad)].update(set(map(" ".join, runs)))

    def lead(phrase: str) -> tuple[float, int, str]:
        ours, theirs = counts[1][phrase] / sizes[True], counts[0][phrase] / max(1, sizes[False])
        return ours - 3 * theirs, len(phrase), phrase

    # A number belongs to one task, and a short word tells nobody anything.
    wordy = (p for p, n in counts[1].items() if n > 1 and len(p.encode()) > 4 and not any(map(str.isdigit, p)))
    return [Pattern("phrase", f" {phrase} ") for phrase in heapq.nlargest(_MOST_PHRASES, wordy, lead)]


def _without_twins(held: dict[Pattern, Mask], failed: Mask) -> list[Pattern]:
    """A difference in any tool gives way to those in single tools, if they account for nearly all of it."""
    kept = set(held)
    for general in kept.intersection(STANDING):
        parts = {pattern for pattern in held if pattern.kind == general.kind and pattern.subject}
        shown = held[general] & failed
        covered = np.any([held[part] for part in parts], axis=0) & shown
        kept -= {general} if covered.sum() >= 0.85 * shown.sum() else set()
    return sorted(kept, key=_simplest)
