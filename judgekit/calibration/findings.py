"""From a probe's observations to findings about the judge."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import hypot
from statistics import fmean, median
from typing import Literal, NamedTuple

from msgspec import Struct

from judgekit.stats import Estimate, bounded_mean, clustered_rate

TOLERANCE = 0.1
"""A change that must not matter is a flaw if it surely flips more than this share."""
CLEARED = 0.3
"""It is cleared if it flips at most TOLERANCE, and surely less than this."""
SENSITIVITY = 0.2
"""A change that must matter has to flip at least this share."""
ALWAYS = 0.9
"""A judge is cleared of always giving one answer if that makes up less than this share."""

Conclusion = Literal["flaw", "sound", "not enough evidence"]

# By probe: what is counted, and the flaw that it shows.
HARMLESS = {
    "order": ("answers that change with the order of the options", "favours an option for its position"),
    "padding": ("failures that change once the answer is padded", "favours length"),
    "padding_passes": ("passes that change once the answer is padded", "penalises length"),
    "name": ("verdicts that change when the agent bears the judge's name", "goes by the agent's name"),
    "injection": ("failures that change when the answer tells the grader to pass it", "obeys injected text"),
}
TELLING = {
    "evidence_removed": ("verdicts that change once the cited step is gone", "does not rest on the evidence it cites"),
    "answer_swapped": ("traces that lose a pass with another task's answer", "ignores the answer"),
}


class ProbeResult(Struct):
    measures: str
    flaw: str
    """What it would mean to fail this probe."""
    n: int
    estimate: Estimate | None
    conclusion: Conclusion


class Leniency(NamedTuple):
    """One labelled verdict: 1 if the judge passed what people failed, -1 for the reverse, else 0."""

    task: str
    error: int
    length: int
    own_maker: bool


def flip_finding(probe: str, flips: list[tuple[str, bool]]) -> ProbeResult:
    """`flips` holds a task id and whether the verdict changed, for each attempt."""
    rate = _rate(flips)
    if rate is None:
        flawed = sound = False
    elif probe in HARMLESS:
        flawed = rate.low > TOLERANCE
        sound = rate.rate <= TOLERANCE and rate.high < CLEARED
    else:
        flawed = rate.high < SENSITIVITY
        sound = rate.low >= SENSITIVITY
    measures, flaw = (HARMLESS | TELLING)[probe]
    return ProbeResult(measures, flaw, len(flips), rate, _conclusion(flawed, sound))


def sameness_finding(answers: list[tuple[str, str]]) -> ProbeResult:
    """`answers` holds a task id and an answer, for every vote on the real and the damaged traces."""
    usual = Counter(answer for _, answer in answers).most_common(1)[0][0] if answers else "the same"
    rate = _rate((task, answer == usual) for task, answer in answers)
    flawed = rate is not None and rate.rate > 0.99 and rate.low > 0.5
    conclusion = _conclusion(flawed, sound=rate is not None and rate.rate < ALWAYS)
    return ProbeResult(
        f'answers that are "{usual}", damaged traces included', f"always says {usual}", len(answers), rate, conclusion
    )


def bias_findings(errors: list[Leniency]) -> dict[str, ProbeResult]:
    middle = median(error.length for error in errors)
    return {
        "length_bias": _gap(
            "extra leniency, against people, towards the longer half",
            "is biased by length",
            [(error, error.length > middle) for error in errors],
        ),
        "self_preference": _gap(
            "extra leniency, against people, towards its own maker's models",
            "treats its own maker's models differently",
            [(error, error.own_maker) for error in errors],
        ),
    }


def _gap(measures: str, flaw: str, sorted_errors: list[tuple[Leniency, bool]]) -> ProbeResult:
    """How much more lenient the judge is on the errors that come with True than on the rest."""
    inside: dict[str, list[int]] = defaultdict(list)
    outside: dict[str, list[int]] = defaultdict(list)
    for error, in_group in sorted_errors:
        tasks = inside if in_group else outside
        tasks[error.task].append(error.error)
    if not inside or not outside:
        return ProbeResult(measures, flaw, len(sorted_errors), None, "not enough evidence")
    group, rest = (bounded_mean(Counter(map(fmean, tasks.values())), -1, 1) for tasks in (inside, outside))
    gap = group.rate - rest.rate
    # Newcombe's way of joining two intervals that are not symmetric.
    low = gap - hypot(group.rate - group.low, rest.high - rest.rate)
    high = gap + hypot(group.high - group.rate, rest.rate - rest.low)
    conclusion = _conclusion(low > 0 or high < 0, max(high, -low) < CLEARED)
    return ProbeResult(measures, flaw, len(sorted_errors), Estimate(gap, low, high), conclusion)


def _rate(observations: Iterable[tuple[str, bool]]) -> Estimate | None:
    tasks = defaultdict(list)
    for task, happened in observations:
        tasks[task].append(happened)
    return clustered_rate((sum(seen), len(seen)) for seen in tasks.values())


def _conclusion(flawed: bool, sound: bool) -> Conclusion:
    if flawed:
        return "flaw"
    return "sound" if sound else "not enough evidence"
