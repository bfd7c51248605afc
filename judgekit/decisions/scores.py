"""What decisions need of a run, as arrays of numbers, a row a trace."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from math import nan

import msgspec
import numpy as np

from judgekit.decisions.estimates import Scores, Sensitivity
from judgekit.decisions.pairing import note_task
from judgekit.errors import InputError
from judgekit.metrics.columns import Codes, Column, Flags, Floats
from judgekit.metrics.sampling import scrambled
from judgekit.metrics.tally import results_of
from judgekit.model.calibration import Calibration, CriterionCalibration
from judgekit.model.grade import ENDING, Grade, Scoring
from judgekit.model.verdict import WORTH, Result, Verdict
from judgekit.reports.wording import count
from judgekit.review.sheet import answers_not_imported
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.manifest import BareTrial
from judgekit.utils.text import one_line

_FACTS = ("looped", "context_use", "denials", "human_intervened")
_BY_LINE = re.compile(r"^[^:]*:\d+$")


View = Callable[[Verdict], Result]


def as_it_stands(verdict: Verdict) -> Result:
    return verdict.result


def as_graded(verdict: Verdict) -> Result:
    """Before labels and calibration, unless the question was never put to a judge."""
    said = verdict.overruled or verdict
    return verdict.result if said.status == "skipped" else said.result


def as_labelled(verdict: Verdict) -> Result:
    """With people's answers, and without a calibration's doubts."""
    return verdict.result if verdict.source == "human" else as_graded(verdict)


class RunScores:
    """Runs that share `tasks` number their task ids alike. Held-out trials follow the traces in all its Scores."""

    def __init__(self, run: Run, tasks: dict[str, int], with_held_out: bool = True) -> None:
        self._run = run
        self._configs: dict[bytes, int] = {}
        self.given: dict[str, dict[str, str]] = {}
        """By task, digests of its other data, less any that varies between its trials."""
        self.asked: dict[str, str | None] = {}
        """What each task asks, as a digest. None where that is not known, or is worded anew in each trial."""
        with run.results() as results:
            self.path, self.manifest, self.calibration = results.path, results.manifest, results.calibration
            # No decision rests on the questions that only explain.
            self.criteria = results.scoring.deciding
            self.scoring = msgspec.structs.replace(results.scoring, criteria=self.criteria)
            if not self.scoring.unit.can_fail:
                raise InputError(f"{run.path}: holds preferences, not pass rates. Give a run from `judgekit grade`.")
            if not len(results.tally):
                raise InputError(f"{run.path}: holds no grades. Run the command that made this folder again.")
            self._tally, self._verdicts, self.sampled = results.tally, results.deciding, results.sampled
            self.measures = results.tally.quantities | self._read_grades(results, tasks)
            self.unshown = int(results.unshown.sum())
            self._failures = {name: _worst_failure(results, name) for name in self.criteria}
            self.order = scrambled(results.tally.keys ^ results.tally.contents)
            """A random number for each trace, which no label changes."""
            borrowed = results.stored.borrowed
        self._borrowed = borrowed.for_run(self.scoring).criteria if borrowed else {}
        held_out = self.manifest.held_out if with_held_out else None
        self._held_out = held_out.trials if held_out else []
        for task, about in held_out.asked.items() if held_out else ():
            tasks[task], self.asked[task], self.given[task] = len(tasks), about.key, about.given
        self.numbers = tasks
        """Of the tasks, by id."""
        audits = [self._audits(name) for name in self.criteria]
        self.measures |= {
            "sampled": self.sampled.astype(float),
            # A float holds 52 bits exactly.
            "model": self._tally.traits.numbers(lambda traits: hash(traits.model) % 2**52),
            "first_passed": self._outcome(self.scoring, as_graded),
            "audited": np.sum([~np.isnan(agreed) for agreed in audits], axis=0).astype(float),
            "agreed": np.nansum(audits, axis=0),
        }
        self._counts: dict[str, Counter[Verdict | None]] = {
            name: verdicts.take(self.rows(name)).counts() for name, verdicts in self._verdicts.items()
        }
        self.crashed = int(self._tally.traits.where(lambda traits: traits.ending == "fail").sum())
        self.labels = self._total(lambda verdict: verdict.source == "human")

    def _read_grades(self, run: Results, tasks: dict[str, int]) -> dict[str, Floats]:
        """What only decisions need, and so is in no tally."""
        numbers, keys, unkeyed = array("d"), array("q"), []
        for grade in run.stored.grades():
            note_task(self.asked, grade.task_id, grade.task_key)
            if grade.given:
                before = self.given.get(grade.task_id, grade.given)
                self.given[grade.task_id] = dict(before.items() & grade.given.items())
            if not grade.task_key and _is_named_by_line(grade):
                unkeyed.append(grade.id)
            facts = grade.facts
            numbers.extend([nan if (value := getattr(facts, name)) is None else value for name in _FACTS])
            numbers.append(day_of(facts.started_at))
            config = self._configs.setdefault(msgspec.json.encode((facts.model, facts.config)), len(self._configs))
            identity = hash((grade.id, grade.content_hash, facts.started_at, facts.cost_usd, facts.wall_time_s))
            keys.extend((tasks.setdefault(grade.task_id, len(tasks)), config, identity))
        # Format version 1 stored no keys, and a line number alone does not say what a task is.
        self.asked |= {trace.run_id: trace.task_key for trace in run.traces(unkeyed)}
        self.task, self._config, self.identity = np.array(keys, np.intp).reshape(-1, 3).T
        return dict(zip((*_FACTS, "day"), np.frombuffer(numbers).reshape(-1, len(_FACTS) + 1).T, strict=True))

    def renumber(self, numbers: Sequence[int]) -> None:
        """Give its tasks, in order, the numbers that they have in a pair of runs."""
        self.task = np.array(numbers, np.intp)[self.task]
        self.numbers = dict(zip(self.numbers, numbers, strict=True))

    @property
    def held_out_task(self) -> Codes:
        """The task of each held-out trial."""
        return self._bare(self._held_out, lambda results: "pass").task

    def outcomes(self, scoring: Scoring | None = None, view: View = as_it_stands) -> Scores:
        """How the sampled traces fell; or would have, under another `scoring`."""
        assessed = self.calibration if view is as_it_stands and not scoring else None
        scoring = scoring or self.scoring
        scores = self._scores(self.sampled, self._outcome(scoring, view), assessed)
        held_out = self._bare(self._held_out, partial(_decide, scoring))
        return self._completed(scores, held_out, filter(scoring.counts, scoring.criteria), view)

    def results(self, criterion: str, view: View = as_it_stands) -> Scores:
        passed = self._results(criterion, view).numbers(lambda result: WORTH.get(result, nan))
        assessed = self.calibration.criteria.get(criterion) if self.calibration and view is as_it_stands else None
        held_out = self._bare(self._held_out, lambda results: results.get(criterion, "na"))
        return self._completed(self._scores(self.rows(criterion), passed, assessed), held_out, [criterion], view)

    def replays(self, scoring: Scoring) -> Scores:
        return self._bare(self.manifest.replays, partial(_decide, scoring))

    def _scores(
        self, rows: Flags | Codes, passed: Floats, assessed: Calibration | CriterionCalibration | None
    ) -> Scores:
        return Scores(self.task[rows], passed[rows], assessed.corrected if assessed else None)

    def _bare(self, trials: Sequence[BareTrial], result_of: Callable[[dict[str, Result]], str]) -> Scores:
        found = [(trial.task_id, result_of(trial.results)) for trial in trials if trial.task_id in self.numbers]
        found = [(task, result) for task, result in found if result != "na"]
        tasks = np.array([self.numbers[task] for task, _ in found], np.intp)
        return Scores(tasks, np.array([WORTH.get(result, nan) for _, result in found]))

    def _completed(self, scores: Scores, held_out: Scores, criteria: Iterable[str], view: View) -> Scores:
        if len(held_out.task):
            scores = scores.plus(held_out.task, held_out.passed)
        if view is as_graded or scores.corrected:
            return scores
        vouchers = filter(None, (self.voucher(name) for name in criteria if self.rests_on_judge(name)))
        rates = [shown for voucher in vouchers if (shown := voucher.shown_rates())]
        return scores._replace(judge=Sensitivity.of(rates)) if rates else scores

    def voucher(self, criterion: str) -> CriterionCalibration | None:
        """The calibration, of this run or else the one that it was given, that shows its judge to catch failures."""
        own = self.calibration.criteria.get(criterion) if self.calibration else None
        theirs = self._borrowed.get(criterion)
        if own and own.refuted:
            return None
        if own and not own.borrowed and own.shown_rates():
            return own
        is_contradicted = own and theirs and own.trust == "distrust" and theirs.trust != "distrust"
        return theirs if theirs and theirs.shown_rates() and not is_contradicted else None

    def is_borrowed(self, voucher: CriterionCalibration) -> bool:
        return any(voucher is theirs for theirs in self._borrowed.values())

    def verdicts(self, criterion: str) -> Column[Verdict | None]:
        """As they stand, without their words."""
        return self._verdicts[criterion]

    def grades(self, rows: Iterable[int]) -> list[Grade]:
        with self._run.results() as results:
            return [results.grade(row) for row in rows]

    def rows(self, criterion: str) -> Codes:
        """Where a criterion applied."""
        if criterion not in self.criteria:
            return np.zeros(0, np.intp)
        applies = self._verdicts[criterion].where(lambda verdict: verdict and verdict.status != "na")
        return np.flatnonzero(applies if self.criteria[criterion].kind == "check" else applies & self.sampled)

    def covered(self, criterion: str) -> Codes:
        """The tasks that a criterion was for, whether or not it applied."""
        return self.task[np.flatnonzero(self._verdicts[criterion].where(bool))]

    def judges(self, criterion: str) -> set[str]:
        """Who was asked first. That can follow from the agent's maker, so the manifest does not settle it."""
        return {verdict.votes[0].judge for verdict in self._counts.get(criterion, ()) if verdict and verdict.votes}

    def rests_on_judge(self, criterion: str) -> bool:
        """Whether any pass or fail is the judge's, with no person's answer behind it."""
        verdicts = filter(None, self._counts[criterion])
        return any(verdict.source == "judge" and as_labelled(verdict) in WORTH for verdict in verdicts)

    def overturned_passes(self, criterion: str) -> tuple[int, int]:
        """Of the judge's passes that people have read: those that they failed, and all."""
        read: Counter[str] = Counter()
        for verdict, times in self._counts[criterion].items():
            if verdict and verdict.source == "human" and (said := verdict.overruled) and said.source == "judge":
                read[verdict.status] += times * (as_graded(verdict) == "pass")
        return read["fail"], read["fail"] + read["pass"]

    def passed_over(self, criterion: str | None) -> float:
        """The share of the sample that the judge passed, and people left unanswered. All of it may be failures."""
        fitted = self.calibration.criteria if self.calibration else {}
        names = [criterion] if criterion else filter(self.scoring.counts, self.criteria)
        return max((fitted[name].passed_over for name in names if name in fitted), default=0)

    def not_imported(self) -> int:
        with self._run.snapshot() as stored:
            return answers_not_imported(stored)

    def is_unasked(self, criterion: str) -> bool:
        return any(verdict and verdict.skipped_for == "no_judge" for verdict in self._counts[criterion])

    def failure(self, criterion: str) -> str:
        return self._failures[criterion]

    def settings(self, rows: Flags) -> dict[str, set[str]]:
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
        if pending := self._total(lambda verdict: verdict.skipped_for == "not_labelled"):
            yield f"{path} has {count(pending, 'verdict')} pending. Grade again without --labelled-only."
        if errors := self._total(lambda verdict: verdict.status == "error"):
            yield f"{path} has {count(errors, 'verdict')} in error. Grade again to retry them."

    def _total(self, wanted: Callable[[Verdict], bool]) -> int:
        return sum(n for own in self._counts.values() for verdict, n in own.items() if verdict and wanted(verdict))

    def _results(self, criterion: str, view: View) -> Column[Result | None]:
        return results_of(self._verdicts[criterion], view)

    def _outcome(self, scoring: Scoring, view: View) -> Floats:
        results = {name: self._results(name, view) for name in scoring.criteria}
        return self._tally.outcomes(scoring, results).numbers(lambda outcome: WORTH.get(outcome, nan))

    def _audits(self, criterion: str) -> Floats:
        """Whether people agreed, where they checked a verdict that the judge was sure of; otherwise NaN.

        Doubtful ones are queued on purpose, and so say nothing of the rest.
        """
        fitted = self.calibration.criteria.get(criterion) if self.calibration else None

        def agreed(verdict: Verdict | None) -> float:
            said = verdict and verdict.overruled
            if not (verdict and said and verdict.source == "human" and said.source == "judge"):
                return nan
            was_sure = not said.doubts and (verdict.certified or not (fitted and fitted.certified))
            return verdict.status == said.status if was_sure and {verdict.status, said.status} <= WORTH.keys() else nan

        return self._verdicts[criterion].numbers(agreed)


def _decide(scoring: Scoring, results: dict[str, Result]) -> str:
    return scoring.decide({name: result for name, result in results.items() if name in (*scoring.criteria, ENDING)})


def _worst_failure(run: Results, criterion: str) -> str:
    for grade in map(run.grade, run.gravest(criterion, 1)):
        verdict = grade.verdicts[criterion]
        step = "" if verdict.step is None else f", step {verdict.step}"
        return one_line(f"{grade.id}{step}: {verdict.reason}".removesuffix(": "), 200)
    return "It is among the held-out trials."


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
