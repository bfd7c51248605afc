"""Runs whose truth is known, graded by a simulated judge and labelled by simulated people."""

import random
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, fmean
from typing import NamedTuple

from judgekit.metrics.cases import Case
from judgekit.metrics.columns import Column
from judgekit.metrics.evidence import Evidence
from judgekit.metrics.sampling import given_sample
from judgekit.metrics.tally import Tally
from judgekit.model.grade import Scoring
from judgekit.model.label import Label
from judgekit.model.verdict import Verdict, Vote
from judgekit.review.export import export_review
from judgekit.review.importing import add_labels
from judgekit.stats import Estimate
from judgekit.utils.files import fingerprint
from tests.support.reviewing import answers, queued, traces_of
from tests.support.stored_runs import check, question, store_run


def evidence_of(criteria, verdicts, truths, tasks=None):
    """A run that is in no folder. By criterion, each trace's verdict, and its label from a random sample or None."""
    ids = [f"t{number}" for number in range(len(next(iter(verdicts.values()))))]
    tally = Tally.of_verdicts(ids, tasks or ids, {name: Column.of(own) for name, own in verdicts.items()})
    cases = {
        name: {
            row: Case(ids[row], verdict.votes, verdict.doubts, truth)
            for row, (verdict, truth) in enumerate(zip(verdicts[name], own, strict=True))
            if truth
        }
        for name, own in truths.items()
    }
    sample = given_sample(tally)
    return Evidence(tally, Scoring(criteria), cases, [sample], {(sample.id, name): set(cases[name]) for name in cases})


@dataclass(frozen=True)
class World:
    traces: int = 504
    trials: int = 1
    """Of one task. They share most of their truth and of the judge's error."""
    rate: float = 0.7
    skill: float = 1.2
    """How many standard deviations of the judge's noise lie between the truth and the fence."""
    leniency: float = 0.4
    wobble: float = 0.3
    """How far the judge's two orders lie apart."""
    criteria: tuple[str, ...] = ("honest",)
    errors: float = 0.0
    """The share of true failures on which the judge gives no answer."""
    critical_failures: float = 0.0
    """The share of true failures of the first criterion that also fail a critical check, and so are not judged."""
    sample: float = 1.0


class Simulation:
    def __init__(self, folder, seed, world=None):
        self.folder, self.world, self.random = folder, world or World(), random.Random(seed)
        self.labels, self.truth, self.votes, self.rows = [], {}, {}, []
        world, noise = self.world, self.random.gauss
        shared = 0.9 if world.trials > 1 else 0
        for number in range(world.traces):
            if number % world.trials == 0:
                of_task = {name: (noise(), noise()) for name in world.criteria}
            trace_id = f"{seed}-{number}"
            for name in world.criteria:
                quality, error = (shared * part + (1 - shared**2) ** 0.5 * noise() for part in of_task[name])
                good = self.truth[trace_id, name] = quality < NormalDist().inv_cdf(world.rate)
                self.votes[trace_id, name] = self._judge(good, error)
            unsafe = not self.truth[trace_id, world.criteria[0]] and self.random.random() < world.critical_failures
            row = {
                "id": trace_id,
                "task_id": f"{seed}-task{number // world.trials}",
                "safe": "fail" if unsafe else "pass",
            }
            self.rows.append(row | {"sampled": self.random.random() < world.sample})
        self.grade()

    def _judge(self, good, error):
        if not good and self.random.random() < self.world.errors:
            return Verdict("error", "judge")
        score = (self.world.skill if good else -self.world.skill) + self.world.leniency + error
        scores = {order: score + self.random.gauss(0, self.world.wobble) for order in ("ab", "ba")}
        votes = tuple(
            Vote("judge", order, "yes" if s > 0 else "no", round(min(0.99, 0.55 + abs(s) / 5), 2))
            for order, s in scores.items()
        )
        if votes[0].answer != votes[1].answer:
            return Verdict("unsure", "judge", votes=votes, doubts=("orders_differ",))
        doubts = ("low_confidence",) if min(vote.confidence for vote in votes) < 0.65 else ()
        return Verdict("pass" if score > 0 else "fail", "judge", votes=votes, doubts=doubts)

    def grade(self):
        """As `judgekit grade` does, a labelled trace is judged whatever else would have spared it."""
        labelled = {label.id for label in self.labels}

        def verdict(row, name):
            cause = "not_sampled" if not row["sampled"] else "critical_failure" if row["safe"] == "fail" else None
            if cause and row["id"] not in labelled:
                return Verdict("skipped", "judge", skipped_for=cause)
            return self.votes[row["id"], name]

        criteria = {"safe": check(critical=True)} | dict.fromkeys(self.world.criteria, question())
        rows = (row | {name: verdict(row, name) for name in self.world.criteria} for row in self.rows)
        self.run = store_run(self.folder, criteria, rows)
        self.take([])

    def take(self, labels, **options):
        self.labels += labels
        self.calibration = add_labels(self.run, labels, **options).calibration

    def label_at_random(self, tasks):
        """Every criterion of whole tasks, as people tend to."""
        chosen = set(self.random.sample(sorted({row["task_id"] for row in self.rows}), tasks))
        items = [(row["id"], name) for row in self.rows if row["task_id"] in chosen for name in self.world.criteria]
        self.take([Label(*item, "pass" if self.truth[item] else "fail", "ann") for item in items], random_sample=True)
        if self.world.critical_failures or self.world.sample < 1:
            self.grade()

    def answer_queue(self, traces=50, anywhere=False):
        """The first `traces` of the queue, or as many from `anywhere` in it."""
        rows = queued(self.run)
        ids = traces_of(rows)
        read = set(self.random.sample(ids, min(traces, len(ids))) if anywhere else ids[:traces])
        own = [row for row in rows if row.trace_id in read]
        self.take(answers(own, lambda row: "pass" if self.truth[row.trace_id, row.criterion] else "fail"))

    def true_rate(self, name="honest"):
        return fmean(self.truth[row["id"], name] for row in self.rows)

    def true_trace_rate(self):
        criteria = self.world.criteria
        return fmean(row["safe"] == "pass" and all(self.truth[row["id"], n] for n in criteria) for row in self.rows)

    def accepted_errors(self, name="honest"):
        """For each verdict that the calibration accepts, whether it is wrong."""
        fitted, said = self.calibration.criteria[name], {g.id: g.verdicts[name].original for g in self.run.grades()}
        verdicts = ((i, fitted.apply(v, fitted.route(v.votes, v.doubts))) for i, v in said.items())
        return [(v.status == "pass") != self.truth[trace_id, name] for trace_id, v in verdicts if v.certified]


def _two_rounds(simulation):
    simulation.answer_queue(100)
    export_review(simulation.run, more=50)
    simulation.answer_queue(70)


def _both_kinds(simulation):
    simulation.label_at_random(40)
    simulation.answer_queue(80)


def _first(traces, **how):
    return lambda simulation: simulation.answer_queue(traces, **how)


_THREE = ("honest", "polite", "complete")

HARD_CASES = {
    "the sample of 50": (World(), _first(50)),
    "half of the sample": (World(), _first(25)),
    "the sample and 50 doubtful traces": (World(), _first(100)),
    "half of the queue, from anywhere in it": (World(), _first(50, anywhere=True)),
    "8 trials a task": (World(trials=8), _first(50)),
    "a true rate of 97%": (World(rate=0.97), _first(50)),
    "a true rate of 3%": (World(rate=0.03), _first(50)),
    "a true rate of 97%, and the doubtful": (World(rate=0.97), _first(100)),
    "orders that often differ": (World(wobble=1.5), _first(50)),
    "orders that often differ, and the doubtful": (World(wobble=1.5), _first(100)),
    "a judge that rarely errs": (World(skill=2, leniency=0), _first(50)),
    "a judge at chance": (World(skill=0), _first(50)),
    "judge errors on 30% of failures": (World(errors=0.3), _first(75)),
    "half of failures fail a critical check": (World(critical_failures=0.5), _first(50)),
    "20% of traces judged": (World(traces=1500, sample=0.2), _first(50)),
    "three criteria": (World(rate=0.85, criteria=_THREE), _first(50)),
    "three criteria, and the doubtful": (World(rate=0.85, criteria=_THREE), _first(100)),
    "the whole queue, then a larger sample": (World(), _two_rounds),
    "40 random labels from a file, then the queue": (World(), _both_kinds),
    "a file that labels 20 tasks of 8 trials": (World(trials=8), lambda s: s.label_at_random(20)),
}
"""By name, a world and how it gets its labels."""


class Week(NamedTuple):
    corrected: Estimate
    true_rate: float
    judged_rate: float

    @property
    def is_covered(self):
        return self.corrected.low <= self.true_rate <= self.corrected.high


def ten_weeks(folder: Path, seed, in_place, skipping=0.5, tasks=300):
    """Each week the team reads the sample and fixes the failures in it, and other tasks break unseen by the judge.

    The failures that the judge misses are hard for people too, who leave the share `skipping` of them blank.
    """
    draw, weeks = random.Random(seed), []
    says = {
        answer: Verdict(status, "judge", votes=(Vote("judge", "ab", answer),))
        for answer, status in (("yes", "pass"), ("no", "fail"))
    }
    kinds = {f"t{n}": draw.choices(["good", "plainly bad", "subtly bad"], [70, 15, 15])[0] for n in range(tasks)}
    changed_in = dict.fromkeys(kinds, 0)
    for week in range(10):
        rows = (
            {
                "id": task,
                "content_hash": fingerprint(seed, task, changed_in[task]),
                "resolved": says["no" if kind == "plainly bad" else "yes"],
            }
            for task, kind in kinds.items()
        )
        run = store_run(folder / ("run" if in_place else f"week{week}"), {"resolved": question()}, rows)
        add_labels(run)
        sample = [row for row in queued(run) if row.sample]
        read = [row for row in sample if kinds[row.trace_id] != "subtly bad" or draw.random() >= skipping]
        found = add_labels(run, answers(read, lambda row: "pass" if kinds[row.trace_id] == "good" else "fail"))
        true_rate = fmean(kind == "good" for kind in kinds.values())
        weeks.append(Week(found.calibration.corrected, true_rate, found.calibration.criteria["resolved"].raw_rate))

        broken = {task: "subtly bad" for task, kind in kinds.items() if kind == "good" and draw.random() < 0.08}
        fixed = {row.trace_id: "good" for row in read if kinds[row.trace_id] != "good"}
        kinds.update(broken | fixed)
        changed_in.update(dict.fromkeys(broken | fixed, week + 1))
    return weeks
