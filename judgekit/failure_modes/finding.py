"""A run's failure modes, as far as code can tell."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import islice

from judgekit.failure_modes.features import TraceFeatures, extract_features
from judgekit.failure_modes.mining import mine
from judgekit.failure_modes.naming import named
from judgekit.model.modes import MOST_EXAMPLES, Example, Mode
from judgekit.runs.state import Snapshot

_OVERLAP_OF_TWINS = 0.8
_SEARCHED_FOR_EXAMPLES = 1000


def read_features(run: Snapshot, ids: Collection[str] | None = None) -> list[TraceFeatures]:
    """Empty for a run that stores no content."""
    return list(map(extract_features, run.traces(ids), run.grades(ids)))


def split_by_outcome(traces: Sequence[TraceFeatures]) -> tuple[list[TraceFeatures], list[TraceFeatures]]:
    """The failures, and those to set them against: the successes or, with none, all in which no fault is known."""
    failures = [signs for signs in traces if signs.failed]
    successes = [signs for signs in traces if signs.failed is False]
    return failures, successes or [signs for signs in traces if signs.failed is None]


def mined_modes(traces: Sequence[TraceFeatures]) -> Iterator[Mode]:
    failures, others = split_by_outcome(traces)
    for pattern in mine(failures, others):
        shown = [(signs, step) for signs in failures for _, step in signs.shows([pattern])]
        name, description, check, when = named(pattern, traces)
        yield Mode(
            id=name,
            description=description,
            source="code",
            traces=[signs.id for signs, _ in shown],
            of=len(failures),
            share=len(shown) / len(failures),
            examples=_of_several_tasks((signs.task, Example(signs.id, step)) for signs, step in shown),
            criterion={"when": when, "check": check} if when else {"check": check},
            also_in=sum(signs.has(pattern) for signs in others),
        )


def same_traces(ours: Set[object], theirs: Set[object]) -> bool:
    """Whether two modes overlap so far that they are one."""
    return len(ours & theirs) >= _OVERLAP_OF_TWINS * len(ours | theirs)


def _of_several_tasks(examples: Iterable[tuple[str, Example]]) -> list[Example]:
    by_task: dict[str, Example] = {}
    for task, example in islice(examples, _SEARCHED_FOR_EXAMPLES):
        by_task.setdefault(task, example)
    return list(by_task.values())[:MOST_EXAMPLES]
