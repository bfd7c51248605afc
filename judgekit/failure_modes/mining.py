"""Find the patterns that set failures apart. docs/discover.md writes the method out."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from judgekit.failure_modes.features import Kind, TraceFeatures, TracePattern
from judgekit.utils.files import stable_random

Mask = NDArray[np.bool_]

LEAST_ODDS_RATIO = 3
"""In a large run nearly everything is significant. A mode must also matter."""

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


class TrialOutcomes(NamedTuple):
    """For each trace, whether it failed and the number of its task.

    A pattern is a mask over the traces, and `among` picks those to count. They fall into a 2 by 2 table:

                        failed   did not
        shows it          a         b
        does not          c         d
    """

    failed: Mask
    task: NDArray[np.intp]

    def log_likelihood_ratios(self, patterns: Mask, among: Mask) -> NDArray[np.float64]:
        """For each row, the log likelihood ratio of its 2 by 2 table. It is 0 below the least odds ratio."""
        failures, others = among & self.failed, among & ~self.failed
        a, b = patterns[:, failures].sum(1), patterns[:, others].sum(1)
        c, d = failures.sum() - a, others.sum() - b
        gain = _entropy(a + c, b + d) - _entropy(a, b) - _entropy(c, d)
        return np.where((a > 1) & (a * d > LEAST_ODDS_RATIO * b * c), gain, 0.0)

    def design_effect(self, pattern: Mask, among: Mask) -> float:
        """Moulton's factor: how many trials are worth one independent trace, to this pattern.

        It is 1 + r (m - 1). r is the correlation of outcomes within a task, and m is the number of trials to a task
        if they all agree on the pattern, and less as they differ.
        """
        task = self.task[among]
        x = pattern[among] - pattern[among].mean()
        y = self.failed[among] - self.failed[among].mean()
        pairs_within_tasks = (np.bincount(task) ** 2).sum() - len(task)
        if not (pairs_within_tasks and x.any() and y.any()):
            return 1.0
        r = ((np.bincount(task, y) ** 2).sum() - y @ y) / pairs_within_tasks / y.var()
        m = (np.bincount(task, x) ** 2).sum() / (x @ x)
        return float(max(1, 1 + np.clip(r, 0, 1) * (m - 1)))

    def p_value(self, pattern: Mask, among: Mask) -> float:
        """Fisher's one-sided p, on counts that are divided by the design effect."""
        if not self.log_likelihood_ratios(pattern[None], among)[0]:
            return 1.0
        from scipy.stats import hypergeom

        effect = self.design_effect(pattern, among)
        a, b, c, d = (
            round((among & shown & side).sum() / effect)
            for shown in (pattern, ~pattern)
            for side in (self.failed, ~self.failed)
        )
        return float(hypergeom.sf(a - 1, a + b + c + d, a + c, a + b)) if a else 1.0


def _entropy(*counts: NDArray[np.int_]) -> NDArray[np.float64]:
    """The sum of -n log(n / total) over the counts, to which a count of 0 adds nothing."""
    total = np.maximum(sum(counts), 1)
    terms = [-count * np.log(np.maximum(count, 1) / total) for count in counts]
    entropy: NDArray[np.float64] = np.sum(terms, axis=0)
    return entropy


def mine(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    """The strongest first. Patterns are sought in each half of the tasks, and must hold up in the other half."""
    if not (failures and others):
        return []
    failures, others = (
        heapq.nsmallest(_MOST_OF_A_SIDE, side, lambda s: stable_random(s.id)) for side in (failures, others)
    )
    traces = [*failures, *others]
    tasks = {
        task: number for number, task in enumerate(sorted({features.task for features in traces}, key=stable_random))
    }
    sample = TrialOutcomes(
        np.arange(len(traces)) < len(failures), np.array([tasks[features.task] for features in traces])
    )
    everything = np.ones(len(traces), bool)
    held = {
        pattern: row
        for pattern, row in zip(STANDING, _table(traces, STANDING), strict=True)
        if sample.p_value(row, everything) < _RISK_OF_STANDING / len(STANDING)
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
        if sample.p_value(table[row], ~half & ~explained) < _RISK_OF_A_HALF / len(found):
            yield sought[row], table[row]


def _table(traces: Sequence[TraceFeatures], sought: Sequence[TracePattern]) -> Mask:
    """A row for each pattern and a column for each trace: whether that trace shows it."""
    table = np.zeros((len(sought), len(traces)), bool)
    rows = {pattern: row for row, pattern in enumerate(sought)}
    derived = [pattern for pattern in sought if pattern.kind in ("phrase", "skipped", "unprepared")]
    for column, features in enumerate(traces):
        # A trace has far fewer plain patterns than are sought, so only its own are looked up.
        possible = [*(features.plain.keys() & rows), *derived]
        table[[rows[pattern] for pattern, _ in features.shows(possible)], column] = True
    return table


def _in_turn(sample: TrialOutcomes, table: Mask, among: Mask, level: float) -> Iterator[int]:
    """The strongest row, then the strongest among the traces that do not show it, and so on.

    A pattern that describes the same traces as an earlier one has none left to go by.
    """
    if not len(table):
        return
    for _ in range(_MOST_TRIED):
        log_likelihood_ratios = sample.log_likelihood_ratios(table, among)
        # Rounded, so that of rows which are equally strong the earliest, and so the simplest, comes first.
        strongest = np.argsort(-log_likelihood_ratios.round(6), kind="stable")[:_MOST_RIVALS]
        rivals = [row for row in strongest if log_likelihood_ratios[row]]
        best = max(
            rivals, key=lambda row: log_likelihood_ratios[row] / sample.design_effect(table[row], among), default=None
        )
        if best is None or sample.p_value(table[best], among) > level:
            return
        yield int(best)
        among = among & ~table[best]


def _simplest(pattern: TracePattern) -> tuple[object, ...]:
    return _KINDS.index(pattern.kind), -len(pattern.subject), pattern


def _candidates(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    in_failures = Counter(pattern for features in failures for pattern in features.plain)
    plain = [pattern for pattern, count in in_failures.most_common(_MOST_PLAIN) if count > 1 and pattern.subject]
    traces = [*failures, *others]
    calls = Counter(pattern.subject for features in traces for pattern in features.plain if pattern.kind == "called")
    tools = [tool for tool, _ in calls.most_common(_MOST_TOOLS)]
    habits = _kept_by(others, [TracePattern("skipped", tool) for tool in tools])
    for then in tools:
        calling = [features for features in others if TracePattern("called", then) in features.plain]
        habits += _kept_by(calling, [TracePattern("unprepared", then, first) for first in tools if first != then])
    return sorted([*plain, *habits, *_phrases(failures, others)], key=_simplest)


def _kept_by(successes: Sequence[TraceFeatures], omissions: Sequence[TracePattern]) -> list[TracePattern]:
    """Only what successes nearly always do can be left out. Otherwise it marks a kind of task."""
    successes = successes[:_ENOUGH_TO_SEE_A_HABIT]
    seen = Counter(pattern for features in successes for pattern, _ in features.shows(omissions))
    return [pattern for pattern in omissions if seen[pattern] + 1 <= _RARELY * len(successes)]


def _phrases(failures: Sequence[TraceFeatures], others: Sequence[TraceFeatures]) -> list[TracePattern]:
    """Those that failures have most to themselves. Each has a space at either end, as in `TraceFeatures.words`."""
    in_failures, in_others = _phrase_counts(failures), _phrase_counts(others)

    def lead(phrase: str) -> tuple[float, int, str]:
        ours, theirs = in_failures[phrase] / len(failures), in_others[phrase] / max(1, len(others))
        return ours - _COST_IN_SUCCESSES * theirs, len(phrase), phrase

    repeated = (phrase for phrase, count in in_failures.items() if count > 1 and _is_telling(phrase))
    return [TracePattern("phrase", f" {phrase} ") for phrase in heapq.nlargest(_MOST_PHRASES, repeated, lead)]


def _phrase_counts(traces: Sequence[TraceFeatures]) -> Counter[str]:
    """How many of the answers have each phrase."""
    counts: Counter[str] = Counter()
    for features in traces:
        words = features.words.split()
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
