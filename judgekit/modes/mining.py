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
_PROMISING = 0.01
_MOST_OF_A_SIDE, _MOST_TOOLS, _MOST_PHRASES, _MOST_PLAIN, _LONGEST_PHRASE, _RIVALS = 3000, 30, 300, 2000, 4, 40
_ENOUGH_TO_SEE_A_HABIT = 200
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
        table, unseen = _table(traces, sought), ~half
        found = list(_in_turn(sample, table, half))
        for number in found:
            if sample.chance(table[number], unseen) < _RISK_OF_A_HALF / len(found):
                held[sought[number]], unseen = table[number], unseen & ~table[number]
    patterns = _without_twins(held, sample.failed)
    return [patterns[n] for n in _in_turn(sample, np.array([held[p] for p in patterns]), everything)] if held else []


def _table(traces: Sequence[Signs], sought: Sequence[Pattern]) -> Mask:
    table, rows = np.zeros((len(sought), len(traces)), bool), {pattern: row for row, pattern in enumerate(sought)}
    derived = [pattern for pattern in sought if pattern.kind in ("phrase", "skipped", "unprepared")]
    for column, signs in enumerate(traces):
        table[[rows[pattern] for pattern, _ in signs.shows([*signs.plain.keys() & rows, *derived])], column] = True
    return table


def _in_turn(sample: Sample, table: Mask, among: Mask) -> Iterator[int]:
    """The strongest row, then the strongest among the traces that do not show it, and so on.

    A pattern that describes the same traces as an earlier one has none left to go by.
    """
    for _ in range(MOST_MODES * bool(len(table))):
        strengths = sample.strengths(table, among)
        rivals = [row for row in np.argsort(-strengths.round(6), kind="stable")[:_RIVALS] if strengths[row]]
        best = max(rivals, key=lambda row: strengths[row] / sample.design_effect(table[row], among), default=None)
        if best is None or sample.chance(table[best], among) > _PROMISING:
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
    # An order can be broken only if the successes keep to it.
    good = [signs for signs, bad in traces if not bad]
    orders = []
    for then in tools:
        calling = [signs for signs in good if Pattern("called", then) in signs.plain][:_ENOUGH_TO_SEE_A_HABIT]
        possible = [Pattern("unprepared", then, first) for first in tools if first != then]
        broken = Counter(pattern for signs in calling for pattern, _ in signs.shows(possible))
        orders += [pattern for pattern in possible if 2 * broken[pattern] < len(calling)]
    return sorted([*plain, *(Pattern("skipped", tool) for tool in tools), *orders, *_phrases(traces)], key=_simplest)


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
