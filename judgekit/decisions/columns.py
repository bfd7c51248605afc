"""A run's tally as columns of numbers, a row a trace."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from math import nan

import msgspec
import numpy as np

from judgekit.decisions.estimates import Floats, Indices, Luck, Mask, Results
from judgekit.decisions.pairing import note_task
from judgekit.errors import InputError
from judgekit.metrics.table import WORTH
from judgekit.metrics.tally import Pattern, Standing, Tally
from judgekit.model.calibration import Calibration, CriterionCalibration
from judgekit.model.grade import ENDING, Grade, Scoring
from judgekit.reports.wording import count
from judgekit.runs.answers import saved_answers
from judgekit.runs.run import Run
from judgekit.utils.text import one_line

_FACTS = ("looped", "context_use", "denials", "human_intervened")
_BY_LINE = re.compile(r"^[^:]*:\d+$")


class Columns:
    """Runs that share `tasks` number their task ids alike."""

    def __init__(self, run: Run, tasks: dict[str, int]) -> None:
        self.task_numbers = tasks
        self._configs: dict[bytes, int] = {}
        self.asked: dict[str, str | None] = {}
        """What each task asks, as a digest. None where that is not known, or is worded anew in each trial."""
        numbers, keys, unkeyed = array("d"), array("q"), []
        with run.snapshot() as state:
            self.path, self.manifest, self.calibration = state.path, state.manifest, state.calibration
            self.scoring, self.criteria = state.scoring, state.scoring.criteria
            if not self.scoring.unit.can_fail:
                raise InputError(f"{run.path}: holds preferences, not pass rates. Give a run from `judgekit grade`.")
            self._tally = tally = Tally(self.scoring, tasks)
            for grade in state.grades():
                tally.add(grade)
                note_task(self.asked, grade.task_id, grade.task_key)
                if not grade.task_key and _is_named_by_line(grade):
                    unkeyed.append(grade.id)
                facts = grade.facts
                numbers.extend([nan if (value := getattr(facts, name)) is None else value for name in _FACTS])
                numbers.append(day_of(facts.started_at))
                config = self._configs.setdefault(msgspec.json.encode((facts.model, facts.config)), len(self._configs))
                identity = hash((grade.id, grade.content_hash, facts.started_at, facts.cost_usd, facts.wall_time_s))
                keys.extend((config, identity))
            # Format version 1 stored no keys, and a line number alone does not say what a task is.
            self.asked |= {trace.run_id: trace.task_key for trace in state.traces(unkeyed)}
        if not keys:
            raise InputError(f"{run.path}: holds no grades. Run the command that made this folder again.")
        self.task, self._pattern = np.array(tally.task_of, np.intp), np.array(tally.pattern_of, np.intp)
        self._config, self.identity = np.array(keys, np.intp).reshape(-1, 2).T
        self.measures = {name: np.array(values) for name, values in tally.quantities.items()}
        self.measures |= zip((*_FACTS, "day"), np.frombuffer(numbers).reshape(-1, len(_FACTS) + 1).T, strict=True)
        self.measures |= {
            "sampled": self._column(lambda pattern: pattern.sampled),
            # A float holds 52 bits exactly.
            "model": self._column(lambda pattern: hash(pattern.model) % 2**52),
            "first_passed": self._outcome(self.scoring, unreviewed=True),
            "audited": self._column(lambda pattern: len(self._audits(pattern))),
            "agreed": self._column(lambda pattern: sum(self._audits(pattern))),
        }
        self.sampled = self.measures["sampled"] == 1
        self._standings: dict[str, Counter[Standing]] = defaultdict(Counter)
        for pattern, traces in zip(tally.patterns, tally.traces, strict=True):
            for name, standing in pattern.verdicts.items():
                if self._counts(pattern, name):
                    self._standings[name][standing] += traces
        self.crashed = tally.crashed
        self.unshown = tally.counts(lambda pattern: pattern.unshown)[True]
        self.labels = self._total(lambda standing: standing.source == "human")

    def outcomes(self, scoring: Scoring | None = None, *, unreviewed: bool = False) -> Results:
        """How the sampled traces fell, as graded or before any review; or would have, under another `scoring`."""
        assessed = None if unreviewed or scoring else self.calibration
        passed = self._outcome(scoring or self.scoring, unreviewed)
        return self._results(self.sampled, passed, assessed)

    def _results(
        self, rows: Mask | Indices, passed: Floats, assessed: Calibration | CriterionCalibration | None
    ) -> Results:
        if not assessed:
            return Results(self.task[rows], passed[rows])
        return Results(
            self.task[rows], passed[rows], assessed.corrected, Luck.of(assessed.sampling_error, self.task_numbers)
        )

    def results(self, criterion: str, *, unreviewed: bool = False) -> Results:
        def passed(pattern: Pattern) -> float:
            standing = pattern.verdicts.get(criterion)
            if not standing:
                return nan
            return WORTH.get(standing.first if unreviewed else standing.status, nan)

        assessed = self.calibration.criteria.get(criterion) if self.calibration and not unreviewed else None
        return self._results(self.rows(criterion), self._column(passed), assessed)

    def rows(self, criterion: str) -> Indices:
        """Where a criterion applied."""
        return np.flatnonzero(self._column(lambda pattern: self._counts(pattern, criterion)))

    def covered(self, criterion: str) -> Indices:
        """The tasks that a criterion was for, whether or not it applied."""
        return self.task[np.flatnonzero(self._column(lambda pattern: criterion in pattern.verdicts))]

    def judges(self, criterion: str) -> set[str]:
        """Who was asked first. That can follow from the agent's maker, so the manifest does not settle it."""
        return {standing.judge for standing in self._standings[criterion] if standing.judge}

    def is_certified(self, criterion: str) -> bool:
        """Whether no pass or fail rests on a judge's word with no error bound."""
        return all(s.certified or s.source != "judge" or s.status not in WORTH for s in self._standings[criterion])

    def failure(self, criterion: str) -> str:
        _, worst = self._tally.failures[criterion][0]
        step = "" if worst.step is None else f", step {worst.step}"
        return one_line(f"{worst.id}{step}: {worst.reason}".removesuffix(": "), 200)

    def settings(self, rows: Mask) -> dict[str, set[str]]:
        """The values that each part of the agent's configuration took in some rows."""
        values: dict[str, set[str]] = defaultdict(set)
        configs = list(self._configs)
        for number in np.unique(self._config[rows]):
            model, config = msgspec.json.decode(configs[number])
            for name, value in {"model": model, **config}.items():
                if value is not None:
                    text = value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()
                    values[name].add(text)
        return values

    def gaps(self) -> Iterator[str]:
        """Why this run is not all that it should be. What is missing may well be what went wrong."""
        manifest, path = self.manifest, self.path
        if manifest.stopped:
            yield f"{path} stopped early ({manifest.stopped.rstrip('.')}). Run its command again to finish it."
        if manifest.unreadable:
            yield f"{path} lacks {count(manifest.unreadable, 'unreadable record')}. Repair them and grade again."
        if saved := len(saved_answers(path)):
            yield f"{path} has {count(saved, 'saved answer')} still to be applied. Run `judgekit review import` on it."
        if pending := self._tally.skipped_for["not_labelled"]:
            yield f"{path} has {count(pending, 'verdict')} pending. Grade again without --labelled-only."
        if errors := self._total(lambda standing: standing.status == "error"):
            yield f"{path} has {count(errors, 'verdict')} in error. Grade again to retry them."

    def _column(self, read: Callable[[Pattern], float]) -> Floats:
        return np.fromiter(map(read, self._tally.patterns), float)[self._pattern]

    def _total(self, wanted: Callable[[Standing], bool]) -> int:
        return sum(n for standings in self._standings.values() for standing, n in standings.items() if wanted(standing))

    def _counts(self, pattern: Pattern, name: str) -> bool:
        return pattern.status(name) not in (None, "na") and (pattern.sampled or self.criteria[name].kind == "check")

    def _outcome(self, scoring: Scoring, unreviewed: bool) -> Floats:
        def decide(pattern: Pattern) -> float:
            kept = ((name, standing) for name, standing in pattern.verdicts.items() if name in scoring.criteria)
            statuses = {name: s.first if unreviewed else s.status for name, s in kept}
            return WORTH.get(scoring.decide(statuses | {ENDING: pattern.ending or "na"}), nan)

        return self._column(decide)

    def _audits(self, pattern: Pattern) -> list[bool]:
        """Whether people agreed, on each verdict that the judge was sure of. Doubtful ones are queued on purpose."""
        fitted = self.calibration.criteria if self.calibration else {}
        return [
            standing.status == standing.first
            for name, standing in pattern.verdicts.items()
            if standing.audited and (standing.certified or name not in fitted or not fitted[name].certified)
        ]


def _is_named_by_line(grade: Grade) -> bool:
    """Whether the trace and its task have no id but a file and a line, and the run holds the trace unmasked."""
    return grade.id == grade.task_id and not grade.redacted and bool(_BY_LINE.search(grade.id))


def day_of(timestamp: str | None) -> float:
    """The ordinal of an ISO 8601 time's day in UTC, which is also assumed where it names no zone."""
    try:
        moment = datetime.fromisoformat(timestamp or "")
        return (moment.astimezone(UTC) if moment.tzinfo else moment).toordinal()
    except (ValueError, OverflowError):
        return nan
