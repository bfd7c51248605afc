"""A run's failure modes, as far as code can tell."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import islice

from judgekit.modes.mining import mine
from judgekit.modes.naming import named
from judgekit.modes.signs import Signs, signs_of
from judgekit.records.modes import MOST_EXAMPLES, Example, Mode
from judgekit.runs.state import Snapshot


def read_signs(run: Snapshot, ids: Collection[str] | None = None) -> list[Signs]:
    """Empty for a run that stores no content."""
    return list(map(signs_of, run.traces(ids), run.grades(ids)))


def sides(traces: Sequence[Signs]) -> tuple[list[Signs], list[Signs]]:
    """The failures, and those to set them against: the successes or, with none, all in which no fault is known."""
    others = [signs for signs in traces if signs.failed is False] or [s for s in traces if s.failed is None]
    return [signs for signs in traces if signs.failed], others


def coded_modes(traces: Sequence[Signs]) -> Iterator[Mode]:
    failures, others = sides(traces)
    for pattern in mine(failures, others):
        shown = [(signs, step) for signs in failures for _, step in signs.shows([pattern])]
        name, description, check, when = named(pattern, traces)
        yield Mode(
            name,
            description,
            "code",
            [signs.id for signs, _ in shown],
            len(failures),
            len(shown) / len(failures),
            of_several_tasks((signs.task, Example(signs.id, step)) for signs, step in shown),
            ({"when": when} if when else {}) | {"check": check},
            sum(1 for signs in others for _ in signs.shows([pattern])),
        )


def same_traces(ours: Set[object], theirs: Set[object]) -> bool:
    return len(ours & theirs) >= 0.8 * len(ours | theirs)


def of_several_tasks(examples: Iterable[tuple[str, Example]]) -> list[Example]:
    by_task: dict[str, Example] = {}
    for task, example in islice(examples, 1000):
        by_task.setdefault(task, example)
    return list(by_task.values())[:MOST_EXAMPLES]
