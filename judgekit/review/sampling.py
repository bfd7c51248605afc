"""The random order of a run's traces, from the top of which the sample is taken."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b
from itertools import accumulate, islice
from math import ceil, log
from typing import NamedTuple

from judgekit.model.trace import request_part
from judgekit.redaction.pseudonyms import id_digest
from judgekit.runs.state import Snapshot
from judgekit.utils.files import fingerprint

Answered = Mapping[str, Collection[str]]
"""By criterion, the traces that need no further answer."""


class _Trial(NamedTuple):
    id: str
    request: str | None


class Lottery:
    """Every trace that has a question for people, each as likely as any other to come first.

    The order follows from what the tasks are (permanent random numbers), so another run of them draws the same ones.
    """

    def __init__(self, run: Snapshot, answered: Answered) -> None:
        self._run, design = run, run.queue
        self._finished: set[str] = set()
        given = dict.fromkeys(design.order) if any(answered.values()) else {}
        tasks, digest = defaultdict(list), 0
        # With checks alone there is no judge to measure.
        has_judge = any(about.kind != "check" for about in run.scoring.criteria.values())
        for grade in run.grades() if has_judge else ():
            names = grade.questions
            if not names:
                continue
            # Exclusive or, so that the order of the traces does not matter.
            digest ^= int(fingerprint(id_digest(grade.id), grade.content_hash), 16)
            if grade.sampled or grade.id in given:
                tasks[grade.task_id].append(_Trial(grade.id, grade.task_key and request_part(grade.task_key)))
                if all(grade.id in answered.get(name, ()) for name in names):
                    self._finished.add(grade.id)
        self._order = [trace_id for _, trace_id in sorted(_tickets(tasks))]
        population = f"{digest:x}"
        if given and design.population == population:
            # Only `--sample` can have changed, and a sample of a random part is a sample of the whole.
            self._order = list(given | dict.fromkeys(self._order))
        design.population = population

    def size_for(self, more: int, besides: Collection[str] = ()) -> int:
        """How large the sample must be to hold `more` unfinished traces, not counting those in `besides`."""
        passed_over = self._finished.union(besides)
        places = (place for place, trace_id in enumerate(self._order, 1) if trace_id not in passed_over)
        return max(islice(places, more), default=0)

    def draw(self) -> None:
        """Take as many as the run's settings ask for. It remembers any more that it has asked for before."""
        settings, design = self._run.settings, self._run.queue
        size = max(settings.sample, ceil(settings.audit * len(self._order) - 1e-9))
        offered = {drawn.id for own in design.sample.values() for drawn in own}
        design.order, remembered = self._order[:size], self._order[: max(size, len(offered))]
        grades = {grade.id: grade for grade in self._run.grades(remembered)}
        by_criterion = defaultdict(list)
        for trace_id in remembered:
            grade = grades[trace_id]
            for name in grade.questions:
                by_criterion[name].append((grade.id, grade.content_hash))
        for name, traces in by_criterion.items():
            design.take_sample(name, traces)


def _tickets(tasks: Mapping[str, list[_Trial]]) -> Iterator[tuple[float, str]]:
    """Each trace's ticket is an independent exponential draw, and the lowest win.

    A task's tickets are made in rising order (Rényi's representation), so that the lowest rests on the task alone,
    however many trials a run gives it.
    """
    askers = Counter(request for trials in tasks.values() for request in {trial.request for trial in trials})
    for task_id, trials in tasks.items():
        # As `compare` pairs tasks: by what they ask, where that tells them apart.
        request, *others = {trial.request for trial in trials}
        task = request if request and not others and askers[request] == 1 else id_digest(task_id)
        gaps = (-log(chance(task, str(rank))) / (len(trials) - rank) for rank in range(len(trials)))
        if len(trials) > 1:
            trials.sort(key=lambda trial: chance("trial", id_digest(trial.id)))
        yield from zip(accumulate(gaps), (trial.id for trial in trials), strict=True)


def chance(*names: str) -> float:
    """A number in (0, 1) that is the same for the same names, and otherwise as good as random."""
    return (int.from_bytes(blake2b(" ".join(names).encode(), digest_size=6).digest()) + 0.5) / 2**48
