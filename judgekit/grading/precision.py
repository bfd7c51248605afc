"""`--precision`: check every trace, and judge a random sample that grows until the pass rate is known well enough."""

import pickle
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil, sqrt
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import msgspec

from judgekit.grading.grader import Checked
from judgekit.metrics.rates import rate_by_task
from judgekit.model.grade import Grade, Scoring
from judgekit.reports.wording import count
from judgekit.stats import Z95
from judgekit.utils.aio import map_in_order
from judgekit.utils.files import stable_random

if TYPE_CHECKING:
    from judgekit.judges.jury import Jury

_FIRST = 100
_LEAST_GAIN = 0.85
"""More trials of the same tasks are bought only if, without end, they could narrow the margin to this share."""


def most_needed(precision: float) -> int:
    """With one trial a task, at a rate of one half."""
    return ceil((Z95 / 2 / precision) ** 2)


def margin_of(results: Iterable[tuple[str, str]]) -> float:
    """Half the part of the interval that comes from sampling. More traces would not settle what is open."""
    rate = rate_by_task(results)
    return (rate.high - rate.low - (rate.most - rate.least)) / 2 if rate else 1.0


def next_size(margins: dict[int, float], precision: float, tasks: int) -> int | None:
    """From the margin at each size so far. None once the sample is large enough, or a larger one would not help."""
    if not margins:
        return min(_FIRST, most_needed(precision))
    size = max(margins)
    if margins[size] <= precision:
        return None
    if size >= 2 * tasks and _floor(margins) > max(precision, _LEAST_GAIN * margins[size]):
        return None
    # A little short of the forecast, since what is judged beyond the need is wasted.
    forecast = 0.9 * size * (margins[size] / precision) ** 2
    return int(min(max(forecast, 1.04 * size + 5), 3 * size))


def _floor(margins: dict[int, float]) -> float:
    """The margin that endless trials would leave, from margin² = floor² + b / size at this size and at half of it."""
    size = max(margins)
    earlier = max((n for n in margins if 2 * n <= size), default=None)
    if earlier is None:
        return 0.0
    squared = (size * margins[size] ** 2 - earlier * margins[earlier] ** 2) / (size - earlier)
    return sqrt(max(0.0, squared))


def drawing_order(ids: Sequence[str], tasks: Sequence[str]) -> list[int]:
    """Every trace has the same chance of any place, and each task's trials are spread evenly over the whole order.

    So a sample takes new tasks before it repeats one, and two runs of the same tasks draw the same ones.
    """
    trials = defaultdict(list)
    for number, task in enumerate(tasks):
        trials[task].append(number)
    places = [0.0] * len(ids)
    for task, numbers in trials.items():
        for rank, number in enumerate(sorted(numbers, key=lambda number: stable_random(ids[number]))):
            places[number] = (rank + stable_random(f"precision {task}")) / len(numbers)
    return sorted(range(len(ids)), key=places.__getitem__)


class _OfTask(msgspec.Struct):
    task_id: str


class Survey:
    """The checked traces wait in a nameless file, so that memory does not grow with their size."""

    def __init__(self, stream: Iterable[Checked], precision: float, is_labelled: Callable[[str], bool]) -> None:
        self._precision, self._file, self._starts = precision, TemporaryFile(), array("q")  # noqa: SIM115
        ids, tasks, self._labelled = [], [], list[int]()
        for number, checked in enumerate(stream):
            self._starts.append(self._file.tell())
            pickle.dump(checked, self._file)
            ids.append(checked.id)
            tasks.append(msgspec.json.decode(checked.grade, type=_OfTask).task_id)
            if is_labelled(checked.id):
                self._labelled.append(number)
        self._order, self._tasks = drawing_order(ids, tasks), len(set(tasks))
        self._judged: dict[int, bytes] = {}
        self._results: list[tuple[str, str]] = []
        """The task and the outcome of each trace in the sample."""

    def _checked(self, number: int) -> Checked:
        self._file.seek(self._starts[number])
        checked: Checked = pickle.load(self._file)
        return checked

    async def judge(self, jury: "Jury", scoring: Scoring, in_a_batch: bool, progress: Callable[[], object]) -> None:
        """Where it cannot go by the replies, as in a batch or a dry run, it supposes the outcomes that need most."""

        async def ask(item: tuple[int, Checked]) -> None:
            self._judged[item[0]] = await item[1].judged(jury, scoring)

        async def ask_about(numbers: Iterable[int]) -> None:
            due = ((number, self._checked(number)) for number in numbers if number not in self._judged)
            await map_in_order(due, ask, lambda _: progress(), jury.width)

        supposed: list[tuple[str, str]] = []
        margins: dict[int, float] = {}
        turns: dict[str, int] = {}

        def outcome(grade: Grade) -> str:
            if in_a_batch or any(verdict.skipped_for == "budget" for verdict in grade.verdicts.values()):
                # Half of the tasks always pass, and half never do.
                return "pass" if turns.setdefault(grade.task_id, len(turns)) % 2 else "fail"
            return grade.outcome

        size = next_size(margins, self._precision, self._tasks)
        while size and len(supposed) < len(self._order):
            added = self._order[len(supposed) : size]
            await ask_about(added)
            for number in added:
                grade = msgspec.json.decode(self._judged[number], type=Grade)
                self._results.append((grade.task_id, grade.outcome))
                supposed.append((grade.task_id, outcome(grade)))
            if jury.stopped and not in_a_batch:
                break
            margins[len(supposed)] = margin_of(supposed)
            size = next_size(margins, self._precision, self._tasks)
        await ask_about(self._labelled)

    def grades(self) -> Iterator[bytes]:
        """In the order of the input."""
        sample = set(self._order[: len(self._results)])
        for number in range(len(self._starts)):
            judged = self._judged.get(number)
            yield judged if judged and number in sample else self._checked(number).outside_the_sample(judged)

    def close(self) -> None:
        self._file.close()

    def shortfall(self) -> str | None:
        margin = margin_of(self._results)
        if margin <= self._precision:
            return None
        reached = f"{count(len(self._results), 'trace')} give ±{100 * margin:.1f} points"
        return f"--precision was not reached: {reached}. A narrower interval needs more tasks."
