"""Agents and judges of known quality, for testing decisions against the truth."""

from datetime import date, timedelta

import numpy as np

from judgekit.model.calibration import Calibration, CriterionCalibration
from judgekit.model.grade import Facts
from judgekit.model.verdict import Verdict, Vote
from judgekit.stats import Estimate, wilson
from tests.support.stored_runs import set_calibration

MONDAY = date(2026, 3, 2)


def outcomes(passing, total, name="solved", **more):
    """Rows for `store_run`: one trial of each task, the first of which pass."""
    return [{name: "pass" if number < passing else "fail", **more} for number in range(total)]


def judged(status, judge="claude", **more):
    return Verdict(status, "judge", votes=(Vote(judge, "ab", "yes" if status == "pass" else "no"),), **more)


def labelled(judge_said, person_said):
    return judged(judge_said).overrule(person_said, "yes", "human", "labelled")


def assess(run, corrected=None, trust="not_enough_evidence", name="honest", catches=None):
    """Leave the assessment that labels would, with the same corrected rate for `name` and for whole traces.

    `catches` is the share of 100 labelled failures that the judge caught.
    """
    estimate = corrected and Estimate(*corrected)
    shown = {"tpr": wilson(198, 200), "tnr": wilson(100 * catches, 100)} if catches else {}
    criteria = {name: CriterionCalibration(trust=trust, corrected=estimate, at_worst=shown)}
    set_calibration(run, Calibration(criteria=criteria, corrected=estimate))
    return run


class World:
    """Tasks that differ in difficulty and size, and a judge that errs, more on some tasks than on others."""

    def __init__(self, random, tasks, rate=0.7, first=0, unsure=0.02):
        self.random, self.first, self.unsure = random, first, unsure
        self.chance = random.beta(rate * 1.5, (1 - rate) * 1.5, tasks)
        self.size = random.lognormal(0, 0.8, tasks)
        self.leniency = random.beta(1, 3, tasks)

    def trials(self, count, drop=0.0):
        """Each trace's task, whether it truly passes, and what the judge says: 1, 0, or NaN for unsure."""
        task = np.repeat(np.arange(len(self.chance)), count)
        luck, slip, doubt = self.random.random((3, len(task)))
        truth = luck < self.chance[task] * (1 - drop)
        said = np.where(truth, slip > 0.08, slip < self.leniency[task]).astype(float)
        return task, truth, np.where(doubt < self.unsure, np.nan, said)

    def rows(self, count, week=0, drop=0.0):
        task, truth, said = self.trials(count, drop)
        sizes = (self.size[task] * self.random.lognormal(0, 0.5, len(task))).tolist()
        day = str(MONDAY + timedelta(weeks=week))
        for number, size in enumerate(sizes):
            verdict = judged("unsure" if np.isnan(said[number]) else "pass" if said[number] else "fail")
            if number % 5 == 0:
                verdict = verdict.overrule("pass" if truth[number] else "fail", "yes", "human", "labelled")
            facts = Facts(started_at=day, cost_usd=size / 50, wall_time_s=10 * size, steps=1 + int(5 * size))
            yield {"honest": verdict, "task_id": f"task{self.first + task[number]}", "facts": facts}
