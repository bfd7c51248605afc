"""A run's grades, read once into columns of numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from math import nan

import msgspec
import numpy as np

from judgekit.calibration import Calibration
from judgekit.decisions.estimates import Floats, Indices, Mask, Results
from judgekit.errors import InputError
from judgekit.records.grade import Grade, Scoring
from judgekit.records.verdict import Status, Verdict
from judgekit.reports.wording import count, one_line
from judgekit.runs.run import Run

FACTS = ("cost_usd", "wall_time_s", "steps", "looped", "context_use", "denials", "human_intervened")
_MEASURES = (*FACTS, "passed", "first_passed", "sampled", "day", "audited", "agreed")
_PASSED = {"pass": 1.0, "fail": 0.0}


class Verdicts:
    """What one criterion said, wherever it applied."""

    def __init__(self) -> None:
        self.rows = array("i")
        self.passed = array("f")
        self.first_passed = array("f")
        self.judges: set[str] = set()
        """Who was asked first. That can follow from the agent's maker, so the manifest does not settle it."""
        self.errors = 0
        self.labelled = 0
        self.uncertified = 0
        """Passes and fails that rest on a judge's word, with no certified error bound."""
        self.failure = ""
        """The first failure, with its evidence."""

    def add(self, row: int, trace_id: str, verdict: Verdict) -> None:
        passed = _PASSED.get(verdict.status, nan)
        self.rows.append(row)
        self.passed.append(passed)
        self.first_passed.append(_PASSED.get(_first_word(verdict), nan) if verdict.overruled else passed)
        if passed == 1 and verdict.source == "check":
            return
        if verdict.votes:
            self.judges.add(verdict.votes[0].judge)
        if verdict.source == "human":
            self.labelled += 1
        elif verdict.status == "error":
            self.errors += 1
        elif verdict.source == "judge" and verdict.status in _PASSED and not verdict.certified:
            self.uncertified += 1
        if verdict.status == "fail" and not self.failure:
            step = "" if verdict.step is None else f", step {verdict.step}"
            self.failure = one_line(f"{trace_id}{step}: {verdict.reason}".removesuffix(": "), 200)


class Columns:
    """One row a trace. Runs that share `tasks`, a numbering of task ids, can be paired."""

    def __init__(self, run: Run, tasks: dict[str, int]) -> None:
        self.run, self.criteria = run, run.scoring.criteria
        if any(criterion.kind == "pair" for criterion in self.criteria.values()):
            raise InputError(f"{run.path}: holds preferences, not pass rates. Give a run from `judgekit grade`.")
        assessment = run.path / "calibration.json"
        self.calibration = Calibration.load(assessment) if assessment.exists() else None
        self.judged = any(criterion.kind == "question" for criterion in self.criteria.values())
        self.verdicts: dict[str, Verdicts] = defaultdict(Verdicts)
        assessed = self.calibration.criteria if self.calibration else {}
        self._thresholded = {name for name, criterion in assessed.items() if criterion.certified}
        self._configs: dict[bytes, int] = {}

        numbers, keys = array("d"), array("q")
        for row, grade in enumerate(run.grades()):
            numbers.extend(self._measures(grade))
            facts = grade.facts
            config = self._configs.setdefault(msgspec.json.encode((facts.model, facts.config)), len(self._configs))
            identity = hash((grade.id, grade.content_hash, facts.started_at, facts.cost_usd, facts.wall_time_s))
            keys.extend((tasks.setdefault(grade.task_id, len(tasks)), config, identity))
            for name, verdict in grade.verdicts.items():
                if verdict.status != "na" and (grade.sampled or self.criteria[name].kind == "check"):
                    self.verdicts[name].add(row, grade.id, verdict)
        if not keys:
            raise InputError(f"{run.path}: holds no grades. Run the command that made this folder again.")
        self.task, self._config, self.identity = np.array(keys, np.intp).reshape(-1, 3).T
        self.measures: dict[str, Floats] = dict(
            zip(_MEASURES, np.frombuffer(numbers).reshape(-1, len(_MEASURES)).T, strict=True)
        )
        self.sampled = self.measures["sampled"] == 1
        self.labels = sum(verdicts.labelled for verdicts in self.verdicts.values())

    def _measures(self, grade: Grade) -> list[float]:
        first: str = grade.outcome
        audited = agreed = 0
        if changed := {name: verdict for name, verdict in grade.verdicts.items() if verdict.overruled}:
            first = self.run.scoring.decide({name: _first_word(v) for name, v in grade.verdicts.items()})
            audits = [
                v.status == _first_word(v) for name, v in changed.items() if _audited(v, name in self._thresholded)
            ]
            audited, agreed = len(audits), sum(audits)
        facts = [nan if (value := getattr(grade.facts, name)) is None else value for name in FACTS]
        outcomes = [_PASSED.get(grade.outcome, nan), _PASSED.get(first, nan)]
        return [*facts, *outcomes, grade.sampled or not self.judged, day_of(grade.facts.started_at), audited, agreed]

    def outcomes(self, *, unreviewed: bool = False) -> Results:
        """How whole traces fell, as graded or before any review.

        Under `--sample` that is the sample alone: the checks can fail any other trace, but never pass it.
        """
        passed = self.measures["first_passed" if unreviewed else "passed"]
        corrected = self.calibration.corrected if self.calibration and not unreviewed else None
        return Results(self.task[self.sampled], passed[self.sampled], corrected)

    def rescored(self, scoring: Scoring, *, unreviewed: bool = False) -> Results:
        """How whole traces would have fallen under fewer criteria or other weights."""

        def decide(grade: Grade) -> float:
            kept = ((name, verdict) for name, verdict in grade.verdicts.items() if name in scoring.criteria)
            return _PASSED.get(scoring.decide({n: _first_word(v) if unreviewed else v.status for n, v in kept}), nan)

        return Results(self.task[self.sampled], np.fromiter(map(decide, self.run.grades()), float)[self.sampled])

    def results(self, criterion: str, *, unreviewed: bool = False) -> Results:
        verdicts = self.verdicts[criterion]
        assessed = self.calibration.criteria.get(criterion) if self.calibration and not unreviewed else None
        passed = np.array(verdicts.first_passed if unreviewed else verdicts.passed, float)
        return Results(self.task[self.rows(criterion)], passed, assessed.corrected if assessed else None)

    def rows(self, criterion: str) -> Indices:
        return np.array(self.verdicts[criterion].rows, np.intp)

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
        manifest, path = self.run.manifest, self.run.path
        if manifest.stopped:
            yield f"{path} stopped early ({manifest.stopped.rstrip('.')}). Run its command again to finish it."
        if manifest.unreadable:
            yield f"{path} lacks {count(manifest.unreadable, 'unreadable record')}. Repair them and grade again."
        if errors := sum(verdicts.errors for verdicts in self.verdicts.values()):
            yield f"{path} has {count(errors, 'verdict')} in error. Grade again to retry them."


def day_of(timestamp: str | None) -> float:
    """The ordinal of an ISO 8601 time's day in UTC, which is also assumed where it names no zone."""
    try:
        moment = datetime.fromisoformat(timestamp or "")
        return (moment.astimezone(UTC) if moment.tzinfo else moment).toordinal()
    except (ValueError, OverflowError):
        return nan


def _first_word(verdict: Verdict) -> Status:
    """The status before labels and calibration, unless the question was never put to a judge."""
    first = verdict.overruled
    return first.status if first and first.status != "skipped" else verdict.status


def _audited(verdict: Verdict, thresholded: bool) -> bool:
    """Whether a person checked a verdict that the judge was sure of. Doubtful ones are queued on purpose."""
    first = verdict.overruled
    if first is None or first.source != "judge" or first.doubts or (thresholded and not verdict.certified):
        return False
    return verdict.source == "human" and verdict.status in _PASSED and first.status in _PASSED
