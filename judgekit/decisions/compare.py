"""Two runs, paired by task."""

from collections.abc import Iterator
from itertools import count as count_from
from operator import attrgetter
from statistics import NormalDist
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from judgekit.decisions.estimates import Pairing, Scores, cautious, more_tasks, task_means
from judgekit.decisions.pairing import OtherTasks, easings, match_tasks
from judgekit.decisions.scores import RunScores, View, as_graded, as_it_stands, as_labelled
from judgekit.decisions.wording import explained
from judgekit.errors import InputError
from judgekit.failure_modes.changes import ModeChanges, mode_changes
from judgekit.metrics.columns import Flags, Floats
from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.run_files import REVIEW
from judgekit.reports.wording import count, listed
from judgekit.runs.run import Run
from judgekit.stats import Z95, Estimate
from judgekit.utils.files import StrPath
from judgekit.utils.notebooks import ShownInNotebooks

TOLERANCE = 0.05
_UNPAIRED = -1

ChangeVerdict = Literal["better", "worse", "inconclusive"]
Basis = Literal["corrected", "raw", "mixed"]


class Change(Struct):
    """How a pass rate moved, over the tasks that both runs have."""

    difference: Estimate | None
    """New minus base. None if no task is decided in both runs."""
    verdict: ChangeVerdict
    base: float | None
    new: float | None
    tasks: int
    open: int
    """Scores in either run that are in no rate, and that the interval allows to fall either way."""
    basis: Basis
    """`mixed` is raw, with the lower bound moved down for the new run's labels, or for what its judge misses."""


class Shift(Struct):
    """How the mean of a measurement moved, over the tasks where both runs recorded it."""

    base: float
    new: float
    low: float | None
    high: float | None
    """Student's 95% interval of new minus base. None with a single task."""
    tasks: int


class Setting(Struct):
    base: list[str]
    new: list[str]


class MoreTasks(Struct):
    """For a 4 in 5 chance, if further tasks behave like these. None where no number of tasks would do."""

    to_confirm: int | None
    to_rule_out_drop: int | None
    """A drop as large as the tolerance."""


class Comparison(ShownInNotebooks, Change):
    """What `judgekit compare --json` prints. Its first fields are about whole traces."""

    raw: Change | None
    """Where the above is corrected, what the checks and the judge said before any label."""
    criteria: dict[str, Change]
    """Their intervals hold all at once (Bonferroni)."""
    not_compared: dict[str, str]
    """The criteria that the runs do not measure alike, and why. Whole traces are then scored without them."""
    newly_failing: list[str]
    """Tasks that passed every trial in the base run, and now fail at least one."""
    newly_fixed: list[str]
    only_in_base: list[str]
    only_in_new: list[str]
    shifts: dict[str, Shift]
    configuration: dict[str, Setting]
    """The parts that changed."""
    more_tasks: MoreTasks | None
    """None unless the verdict is inconclusive."""
    warnings: list[str]
    failure_modes: ModeChanges | None = None
    """From `compare`, where code finds any."""


def compare(base: StrPath | Run, new: StrPath | Run) -> Comparison:
    """Is the new run better or worse than the base? With no real change, at most 5% of verdicts say either."""
    runs = Run.load(base), Run.load(new)
    pair = RunPair(*runs)
    # Where the runs are not measured alike, nor do they fail for the same things.
    modes = None if pair.not_compared else mode_changes(*runs, pair.matched.in_base)
    return replace(pair.comparison(), failure_modes=modes)


class RunPair:
    """Two runs that have tasks in common, and at least one criterion that they measure alike."""

    def __init__(self, base: Run, new: Run) -> None:
        self.base, self.new = self.sides = RunScores(base, {}), RunScores(new, {})
        self.matched = matched = match_tasks(self.base.asked, self.new.asked, self.base.given, self.new.given)
        self.ids = [*self.base.asked, *(task for task in self.new.asked if task not in matched.in_base)]
        # The new run's tasks take the base run's numbers, and those without a partner take the next ones.
        fresh = count_from(len(self.base.numbers))
        partners = (matched.in_base.get(task) for task in self.new.asked)
        self.new.renumber([next(fresh) if old is None else self.base.numbers[old] for old in partners])
        self.pooled: list[RunScores] = []
        """Further runs of the baseline, whose trials count with the base run's."""
        self._trials = [
            np.bincount(np.append(side.task, side.held_out_task), minlength=len(self.ids)) for side in self.sides
        ]
        self._in_base, self._in_new = (trials > 0 for trials in self._trials)
        self._shared = self._in_base & self._in_new
        self.sampled = [side for side in self.sides if not side.sampled.all()]
        """The runs in which only some traces were judged."""
        self._shared_ids = set(self._tasks(self._shared))
        if not self._shared_ids and (changes := " ".join(self.changes())):
            raise OtherTasks(f"{base.path} and {new.path} have no task in common. {changes}")
        if not self._shared_ids:
            raise InputError(
                f"{base.path} and {new.path} have no task in common (they start with {self.ids[0]!r} and "
                f"{self.ids[self.new.task[0]]!r}). Give traces of one task the same task id in both runs, "
                "grade both with the same privacy flags, "
                "or use `judgekit monitor` for unrelated traffic."
            )
        relevant = [name for name in self.new.criteria | self.base.criteria if any(self._reach(name))]
        self.not_compared = {name: reason for name in relevant if (reason := self._mismatch(name))}
        self.alike = [name for name in relevant if name not in self.not_compared]
        before, after = (side.criteria for side in self.sides)
        self.retaught = [name for name in self.alike if before[name].judged_by != after[name].judged_by]
        """The questions on which the judge had other rulings, so that only corrected rates are on one scale."""
        known_before = {*self.base.criteria, *self.base.manifest.left_out}
        self.added = [name for name in self.not_compared if name not in known_before]
        """The criteria that only the new run has, and that so can only ask more of it."""
        if not self.alike:
            reasons = explained(self.not_compared) or "no criterion applies"
            raise InputError(
                f"{base.path} and {new.path} measure nothing alike: {reasons}. Grade both with one rubric and judge."
            )

    def changes(self) -> Iterator[str]:
        """The tasks that are no longer the base run's."""
        if changed := self.matched.changed:
            yield (
                f"What is asked or expected differs under {count(len(changed), 'id')} ({listed(changed)}). "
                "If a task is only worded anew in each run, record a `task_key` that stays the same."
            )
        if edited := self.matched.edited:
            yield (
                f"{listed(sorted(set(edited.values())))} differs in {count(len(edited), 'task')} "
                f"({listed(list(edited))}), and other data is no change in the agent. Run the baseline on the new "
                "data or, if this value is the agent's own work, record a `task_key` that stays the same."
            )

    def lost_trials(self) -> Iterator[str]:
        lost = np.maximum(self._trials[0] - self._trials[1], 0) * self._shared
        if lost.any():
            of = f"{lost.sum():,} of the baseline's {count(int(self._trials[0][self._shared].sum()), 'trial')}"
            yield f"The run lacks {of}, in {count(int((lost > 0).sum()), 'task')} ({listed(self._tasks(lost > 0))})."

    @property
    def has_even_trials(self) -> bool:
        """Whether every task of the new run had as many trials, so that none can have gone missing."""
        return len(np.unique(self._trials[1][self._in_new])) == 1

    def pool(self, other: "RunPair") -> None:
        """Count the trials of another pair's base run too. Both pairs have the same new run."""
        ours = {other.new.numbers[task]: number for task, number in self.new.numbers.items()}
        other.base.renumber([ours.get(number, _UNPAIRED) for number in other.base.numbers.values()])
        self.pooled.append(other.base)

    def leniency(self) -> str | None:
        """How the new rubric asks less, apart from the criteria that are `not_compared`."""
        held = [name for name in self.base.criteria if self._shared[self.base.covered(name)].any()]
        kept = [name for name in held if name in self.new.criteria]
        # One that applied to nothing has measured nothing differently, but may be all that would catch a new fault.
        idle = [name for name in held if name not in self.not_compared and name not in self.alike]
        eased = [f"{name} was {'changed' if name in kept else 'removed'}" for name in idle if self._mismatch(name)]
        eased += dict.fromkeys(easings(self.base.scoring, self.new.scoring, kept))
        return f"The rubric is more lenient than the baseline's: {listed(eased)}." if eased else None

    def _reach(self, name: str) -> list[float]:
        """In each run, the share of traces of shared tasks that a criterion applies to."""
        shares = []
        for side in self.sides:
            is_judged = name in side.criteria and side.criteria[name].kind != "check"
            could_apply = side.task[side.sampled] if is_judged else side.task
            shares.append(self._shared[side.task[side.rows(name)]].sum() / max(1, self._shared[could_apply].sum()))
        return shares

    def _mismatch(self, name: str) -> str | None:
        before, after = (side.criteria.get(name) for side in self.sides)
        if before is None or after is None:
            return f"only in the {'new' if after else 'base'} run"
        if self._asked(before) != self._asked(after):
            return f"the {after.kind} changed"
        if before.code and after.code and before.code != after.code:
            return "the check's code changed"
        if before.scope != after.scope and not self._names_other_tasks_only(name):
            return "its `when`, `tasks`, `each`, `at_least` or the check beside its question changed"
        reach = self._reach(name)
        if max(reach) > 0.5 and min(reach) < max(reach) / 10:
            # A run that has stopped recording rewards or calls would otherwise seem to have stopped failing.
            most = "base" if reach[0] > reach[1] else "new"
            rest = "few" if min(reach) else "none"
            return f"applies to most traces of the {most} run, and to {rest} of the other"
        asked_before, asked_after = (side.judges(name) for side in self.sides)
        if asked_before and asked_after and asked_before != asked_after:
            return f"judged by {listed(sorted(asked_before))}, then by {listed(sorted(asked_after))}"
        return "the judge, its prompt, guidance or examples changed" if before.judge != after.judge else None

    def _names_other_tasks_only(self, name: str) -> bool:
        """Whether a criterion's `tasks` are all that changed, and not for any task that both runs have."""
        before, after = (side.criteria[name].scope_in_tasks for side in self.sides)
        covered = [
            set(np.flatnonzero(self._shared).tolist()).intersection(s.covered(name).tolist()) for s in self.sides
        ]
        return bool(before) and before == after and covered[0] == covered[1]

    def _asked(self, criterion: CriterionInfo) -> object:
        """Where each task has its own version of a criterion, only those of the shared tasks have to match."""
        versions = {task: version for task, version in criterion.by_task if task in self._shared_ids}
        return versions or (criterion.fingerprint, criterion.pass_if)

    def criterion(self, name: str, z: float = Z95) -> Change:
        return change_of(self.pairings(name), z)

    def pairings(self, criterion: str | None = None) -> list[Pairing]:
        """The corrected runs or, unless labels correct both, the runs before review and then the new one after it.

        Reviewing only one run changes its rate, and that must not pass for a change in the agent.
        """
        standing = Pairing(self.scores(self.base, criterion), self.scores(self.new, criterion), len(self.ids))
        if standing.corrected:
            return [standing]
        base, new = self.both(criterion, as_graded)
        raw, reviewed = Pairing(base, new, len(self.ids)), standing.sides[1]
        if reviewed.judge:
            # The allowance for the judge's misses covers the verdicts that a threshold would leave open.
            return [raw, Pairing(base, self.scores(self.new, criterion, as_labelled), len(self.ids))]
        if not reviewed.corrected and np.array_equal(new.passed, reviewed.passed, equal_nan=True):
            return [raw]
        return [raw, standing if self.new.labels else Pairing(base, reviewed, len(self.ids))]

    def both(self, criterion: str | None, view: View) -> tuple[Scores, Scores]:
        """The trials of all the baseline's runs, and those of the new run."""
        base = self.scores(self.base, criterion, view)
        for other in self.pooled:
            more = self.scores(other, criterion, view)
            paired = more.task != _UNPAIRED
            base = base.plus(more.task[paired], more.passed[paired])
        return base, self.scores(self.new, criterion, view)

    def scores(self, side: RunScores, criterion: str | None = None, view: View = as_it_stands) -> Scores:
        """Of a criterion, or else of whole traces."""
        if criterion:
            return side.results(criterion, view)
        has_own_scoring = side is self.new or (side is self.base and self._scored_alike())
        return side.outcomes(None if has_own_scoring and not self.not_compared else self.scoring, view)

    @property
    def scoring(self) -> Scoring:
        """Both runs are scored by the new run's weights and marks, on what they measure alike."""
        return Scoring({name: self.new.criteria[name] for name in self.alike}, self.new.scoring.marks)

    def _scored_alike(self) -> bool:
        rules = attrgetter("dimension", "critical", "weight")
        same = all(rules(self.base.criteria[name]) == rules(self.new.criteria[name]) for name in self.alike)
        return same and self.base.scoring.marks == self.new.scoring.marks

    def comparison(self, tolerance: float = TOLERANCE) -> Comparison:
        pairings = self.pairings()
        whole = change_of(pairings)
        z = NormalDist().inv_cdf(1 - 0.025 / len(self.alike))
        configuration = self._configuration()
        base, new = pairings[0].sides
        return Comparison(
            **asdict(whole),
            raw=self._raw() if whole.basis == "corrected" and not self.retaught else None,
            criteria={name: self.criterion(name, z) for name in self.alike},
            not_compared=self.not_compared,
            newly_failing=self._tasks(self._turned(passing=base, failing=new)),
            newly_fixed=self._tasks(self._turned(passing=new, failing=base)),
            only_in_base=self._tasks(~self._in_new),
            only_in_new=self._tasks(~self._in_base),
            shifts={name: shift for name in ("cost_usd", "wall_time_s", "steps") if (shift := self._shift(name))},
            configuration=configuration,
            more_tasks=_more_tasks(pairings, tolerance) if whole.verdict == "inconclusive" else None,
            warnings=list(self._warnings(whole, configuration)),
        )

    def newly_failing(self) -> tuple[list[str], list[str]]:
        """The tasks that passed every trial and now fail one, by the runs as they stand; and the others that may."""
        base, new = (self.scores(side) for side in self.sides)
        certain = self._turned(passing=base, failing=new)
        possible = (self._share(base, base.passed == 0) == 0) & (self._share(new, new.passed == 1) < 1)
        return self._tasks(certain), self._tasks(possible & ~certain)

    def _turned(self, passing: Scores, failing: Scores) -> Flags:
        """By task: whether it passes every trial in one run, and fails at least one in the other."""
        always_passes: Flags = self._share(passing, passing.passed == 1) == 1
        return always_passes & (self._share(failing, failing.passed == 0) > 0)

    def _share(self, results: Scores, trials: Flags) -> Floats:
        """By task, the share of its trials that are among `trials`. NaN where it has none."""
        return task_means(results.task, trials.astype(float), len(self.ids))

    def _raw(self) -> Change:
        return change_of([Pairing(*self.both(None, as_graded), len(self.ids))])

    def _tasks(self, chosen: Flags) -> list[str]:
        return [self.ids[number] for number in np.flatnonzero(chosen)]

    def _shift(self, name: str) -> Shift | None:
        before, after = (task_means(side.task, side.measures[name], len(self.ids)) for side in self.sides)
        known = ~np.isnan(after - before)
        before, after, tasks = before[known], after[known], int(known.sum())
        if not tasks:
            return None
        base, new = float(before.mean()), float(after.mean())
        if tasks == 1:
            return Shift(base, new, None, None, tasks)
        from scipy.special import stdtrit

        margin = float(stdtrit(tasks - 1, 0.975) * (after - before).std(ddof=1) / tasks**0.5)
        return Shift(base, new, new - base - margin, new - base + margin, tasks)

    def _configuration(self) -> dict[str, Setting]:
        before, after = (side.settings(self._shared[side.task]) for side in self.sides)
        changed = [name for name in before | after if before[name] != after[name]]
        return {name: Setting(sorted(before[name]), sorted(after[name])) for name in changed}

    def other_rulings(self, basis: str) -> Iterator[str]:
        """A judge that has learnt may move the rate by itself, unless each run's own labels correct it."""
        if self.retaught and basis != "corrected":
            yield (
                f"The judge had other rulings on {listed(self.retaught)}, so some of the change may be the judge's. "
                "Label both samples, or grade both runs with the same --learn-from."
            )

    def _warnings(self, whole: Change, configuration: dict[str, Setting]) -> Iterator[str]:
        if len(configuration) > 1:
            yield f"{len(configuration)} parts of the configuration changed, so the effect cannot be put down to one."
        if self.not_compared:
            yield (
                f"Whole traces are scored without {listed(list(self.not_compared))}. "
                "Record and grade both runs in the same way to compare everything."
            )
        for side in self.sampled:
            judged = f"{side.sampled.sum():,} of its {count(len(side.sampled), 'trace')}"
            yield f"{side.path} was judged on {judged}. Tasks outside that sample are not among the newly failing."
        if moved := sum(task != old for task, old in self.matched.in_base.items()):
            yield f"{count(moved, 'task')} paired by request, under the base run's ids."
        yield from self.changes()
        yield from self.lost_trials()
        if leniency := self.leniency():
            yield leniency
        if not self._scored_alike():
            yield "Weights, marks or critical criteria changed, so both runs are scored by the new ones."
        if whole.basis == "corrected" and not self._shared.all():
            yield "Labels correct each run as a whole, so the judge is taken to err alike on the shared tasks."
        lacking = [str(side.path / REVIEW) for side in self.sides if not side.outcomes().corrected]
        if lacking and (len(lacking) == 1 or whole.basis == "mixed"):
            yield f"The rates are raw, since labels do not correct both runs. Answer more of {' and '.join(lacking)}."
        yield from self.other_rulings(whole.basis)
        before, after = (sorted(side.manifest.provenance.judge_versions) for side in self.sides)
        if before and after and before != after and not self.not_compared:
            yield f"The judge's replies came from {listed(before)}, then from {listed(after)}."
        for side in self.sides:
            yield from side.gaps()


def change_of(pairings: list[Pairing], z: float = Z95) -> Change:
    first, difference = pairings[0], cautious(pairings, z)
    base, new = first.rates()
    return Change(difference, _verdict(difference), base, new, first.tasks, first.open, _basis(pairings))


def _verdict(difference: Estimate | None) -> ChangeVerdict:
    if difference and difference.low > 0:
        return "better"
    if difference and difference.high < 0:
        return "worse"
    return "inconclusive"


def _basis(pairings: list[Pairing]) -> Basis:
    if len(pairings) > 1:
        return "mixed"
    return "corrected" if pairings[0].corrected else "raw"


def _more_tasks(pairings: list[Pairing], tolerance: float) -> MoreTasks:
    return MoreTasks(
        to_confirm=more_tasks(pairings, lambda difference: _verdict(difference) != "inconclusive"),
        to_rule_out_drop=more_tasks(pairings, lambda difference: difference.low > -tolerance),
    )
