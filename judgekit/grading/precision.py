"""`--precision`: check every trace, and judge a random sample that grows until the pass rate is known well enough."""

import pickle
from array import array
from collections.abc import Callable, Iterable, Iterator
from math import ceil
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import msgspec

from judgekit.figures.rates import rate_by_task
from judgekit.grading.grader import Checked
from judgekit.plumbing.aio import in_order
from judgekit.plumbing.files import lot
from judgekit.records.grade import Grade, Scoring
from judgekit.reports.wording import count
from judgekit.stats import Z95

if TYPE_CHECKING:
    from judgekit.judging.jury import Jury

_FIRST = 100
_LEAST_GAIN = 0.95
"""Twice the sample must narrow the interval to this share. Otherwise more trials of the same tasks are no use."""


def most_needed(precision: float) -> int:
    """With one trial a task, at a rate of one half."""
    return ceil((Z95 / 2 / precision) ** 2)


def margin_of(results: Iterable[tuple[str, str]]) -> float:
    """Half the part of the interval that comes from sampling. More traces would not settle what is open."""
    rate = rate_by_task(results)
    return (rate.high - rate.low - (rate.most - rate.least)) / 2 if rate else 1.0


def next_size(margins: dict[int, float], precision: float) -> int | None:
    """From the margin at each size so far. None once the sample is large enough."""
    if not margins:
        return min(_FIRST, most_needed(precision))
    size = max(margins)
    if margins[size] <= precision:
        return None
    halfway = max((earlier for earlier in margins if 2 * earlier <= size), default=None)
    if halfway and size >= most_needed(precision) and margins[size] > _LEAST_GAIN * margins[halfway]:
        return None
    # A little short of the forecast, since what is judged beyond the need is wasted.
    forecast = 0.9 * size * (margins[size] / precision) ** 2
    return int(min(max(forecast, 1.04 * size + 5), 3 * size))


class Survey:
    """The checked traces wait in a nameless file, so that memory does not grow with their size."""

    def __init__(self, stream: Iterable[Checked], precision: float, is_labelled: Callable[[str], bool]) -> None:
        self._precision, self._file, self._starts = precision, TemporaryFile(), array("q")  # noqa: SIM115
        lots, self._labelled = array("d"), list[int]()
        for number, checked in enumerate(stream):
            self._starts.append(self._file.tell())
            pickle.dump(checked, self._file)
            lots.append(lot(checked.id))
            if is_labelled(checked.id):
                self._labelled.append(number)
        self._order = sorted(range(len(lots)), key=lots.__getitem__)
        self._judged: dict[int, bytes] = {}
        self._margins: dict[int, float] = {}

    def _checked(self, number: int) -> Checked:
        self._file.seek(self._starts[number])
        checked: Checked = pickle.load(self._file)
        return checked

    async def judge(self, jury: "Jury", scoring: Scoring, at_once: bool, progress: Callable[[], object]) -> None:
        """`at_once` is for a batch or a dry run, which cannot go by replies and so take the most that may be needed."""

        async def ask(item: tuple[int, Checked]) -> None:
            self._judged[item[0]] = await item[1].judged(jury, scoring)

        async def ask_about(numbers: Iterable[int]) -> None:
            due = ((number, self._checked(number)) for number in numbers if number not in self._judged)
            await in_order(due, ask, lambda _: progress(), jury.width)

        results: list[tuple[str, str]] = []
        size = most_needed(self._precision) if at_once else next_size({}, self._precision)
        while size and len(results) < len(self._order):
            await ask_about(added := self._order[len(results) : size])
            grades = (msgspec.json.decode(self._judged[number], type=Grade) for number in added)
            results += [(grade.task_id, grade.outcome) for grade in grades]
            self._margins[len(results)] = margin_of(results)
            size = None if jury.stopped or at_once else next_size(self._margins, self._precision)
        await ask_about(self._labelled)

    def grades(self) -> Iterator[bytes]:
        """In the order of the input."""
        sample = set(self._order[: max(self._margins)])
        for number in range(len(self._starts)):
            judged = self._judged.get(number)
            yield judged if judged and number in sample else self._checked(number).outside_the_sample(judged)

    def close(self) -> None:
        self._file.close()

    def shortfall(self) -> str | None:
        size = max(self._margins)
        if self._margins[size] <= self._precision:
            return None
        reached = f"{count(size, 'trace')} give ±{100 * self._margins[size]:.1f} points"
        return f"--precision was not reached: {reached}. A narrower interval needs more tasks."
