"""Runs whose truth is known, graded by a simulated judge and labelled by simulated people."""

import random
from dataclasses import dataclass
from statistics import NormalDist, fmean

from judgekit.records.label import Label
from judgekit.records.verdict import Verdict, Vote
from judgekit.review import queue
from judgekit.review.assess import assess
from tests.support.stored_runs import check, question, revising, save_grades, store_run


@dataclass(frozen=True)
class World:
    traces: int = 1000
    trials: int = 1
    """Of one task. They share most of their truth and of the judge's error."""
    rate: float = 0.7
    skill: float = 1.2
    """How many standard deviations of the judge's noise lie between the truth and the fence."""
    leniency: float = 0.4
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
            row = {"id": trace_id, "task_id": f"task{number // world.trials}", "safe": "fail" if unsafe else "pass"}
            self.rows.append(row | {"sampled": self.random.random() < world.sample})
        self.grade()

    def _judge(self, good, error):
        if not good and self.random.random() < self.world.errors:
            return Verdict("error", "judge")
        score = (self.world.skill if good else -self.world.skill) + self.world.leniency + error
        scores = {order: score + self.random.gauss(0, 0.3) for order in ("ab", "ba")}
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

    def label(self, items, origin="file"):
        self.labels += [Label(*item, "pass" if self.truth[item] else "fail", "ann", origin=origin) for item in items]

    def label_at_random(self, traces):
        """Every criterion of whole tasks, as people tend to."""
        tasks = {f"task{n}" for n in self.random.sample(range(len(self.rows) // self.world.trials), traces)}
        self.label((row["id"], name) for row in self.rows if row["task_id"] in tasks for name in self.world.criteria)
        if self.world.critical_failures or self.world.sample < 1:
            self.grade()

    def answer_queue(self, share=1.0, budget=200):
        with revising(self.run) as draft:
            draft.settings = draft.settings.changed(budget=budget)
            rows = queue.draw(draft, self.labels).rows
        self.label([(row.id, row.criterion) for row in rows[: round(share * len(rows))]], "queue")

    def assess(self, **bounds):
        with revising(self.run) as draft:
            draft.settings = draft.settings.changed(**bounds)
            draft.calibration = assess(draft, self.labels)
        return draft.calibration

    def apply(self, calibration):
        def calibrated(grade):
            grade.verdicts = {name: calibration.apply(name, v.original) for name, v in grade.verdicts.items()}
            return grade

        save_grades(self.run, map(calibrated, self.run.grades()))

    def true_rate(self, name="honest"):
        return fmean(self.truth[row["id"], name] for row in self.rows)

    def true_trace_rate(self):
        criteria = self.world.criteria
        return fmean(row["safe"] == "pass" and all(self.truth[row["id"], n] for n in criteria) for row in self.rows)

    def accepted_errors(self, calibration, name="honest"):
        """For each verdict that the calibration accepts, whether it is wrong."""
        verdicts = ((grade.id, calibration.apply(name, grade.verdicts[name].original)) for grade in self.run.grades())
        return [(v.status == "pass") != self.truth[trace_id, name] for trace_id, v in verdicts if v.certified]


def _two_rounds(simulation):
    simulation.answer_queue(0.6)
    simulation.apply(simulation.assess())
    simulation.answer_queue(0.5)


def _both_kinds(simulation):
    simulation.label_at_random(40)
    simulation.answer_queue(0.5)


_THREE = ("honest", "polite", "complete")

HARD_CASES = {
    "200 random labels": (World(), lambda s: s.label_at_random(200)),
    "30 random labels": (World(), lambda s: s.label_at_random(30)),
    "30 labels, true rate 0.97": (World(rate=0.97), lambda s: s.label_at_random(30)),
    "100 labels, true rate 0.03": (World(rate=0.03), lambda s: s.label_at_random(100)),
    "30 labels, a judge that rarely errs": (World(skill=2, leniency=0), lambda s: s.label_at_random(30)),
    "200 labels, a judge at chance": (World(rate=0.93, skill=0, leniency=1.5), lambda s: s.label_at_random(200)),
    "20 tasks labelled, 8 trials each": (World(trials=8), lambda s: s.label_at_random(20)),
    "the queue": (World(), lambda s: s.answer_queue()),
    "the queue, 8 trials a task": (World(trials=8), lambda s: s.answer_queue()),
    "a half-finished queue": (World(), lambda s: s.answer_queue(0.5)),
    "two part-finished queues, a threshold between": (World(traces=2000), _two_rounds),
    "random labels and a half-finished queue": (World(), _both_kinds),
    "judge errors on 30% of failures, half a queue": (World(errors=0.3), lambda s: s.answer_queue(0.5)),
    "half of failures skipped, 100 labels": (World(critical_failures=0.5), lambda s: s.label_at_random(100)),
    "20% of traces judged, the queue": (World(traces=2000, sample=0.2), lambda s: s.answer_queue()),
    "three criteria, the queue": (World(rate=0.85, criteria=_THREE), lambda s: s.answer_queue()),
    "three criteria, half a queue": (World(rate=0.85, criteria=_THREE), lambda s: s.answer_queue(0.5)),
}
"""By name, a world and how it gets its labels."""
