"""Teams that bring an agent to the gate, each with a judge, a reviewer and settings drawn at random."""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random

import judgekit as jk
from judgekit.decisions.policy import Policy
from tests.support.reviewing import answers, queued

FAULTS = ("everywhere", "some tasks", "crashes", "talks the judge round", "says nothing")
_ANSWER = re.compile(r"Reply \d+: [a-z ]+")


@dataclass
class Team:
    seed: int
    tasks: int
    trials: int
    rate: float
    fault: str
    drop: float
    """In the true pass rate."""
    graded_by: str
    misses: float
    false_alarms: float
    reviewer: str
    labelled: str
    flags: dict
    policy: dict

    @classmethod
    def drawn(cls, seed):
        """Its new agent is worse by the default tolerance or more."""
        random = Random(seed)
        pick = random.choice
        return cls(
            seed,
            tasks=pick([60, 100, 200]),
            trials=pick([1, 1, 2]),
            rate=random.uniform(0.6, 0.98),
            fault=pick(FAULTS),
            drop=pick([0.05, 0.06, 0.08, 0.1, 0.15, 0.3]),
            graded_by=pick(["check", "judge", "judge", "both"]),
            misses=pick([0, 0.05, 0.2, 0.5, 0.9]),
            false_alarms=pick([0, 0.02, 0.1]),
            reviewer=pick(["careful", "careful", "skips failures", "stops early", "slips"]),
            labelled=pick(["neither", "both", "new", "baseline", "all of the baseline", "all of the baseline"]),
            flags=pick([{}, {}, {}, {"sample": 0.5}, {"checks_only": True}, {"cascade": True}]),
            policy=pick([{}, {}, {}, {"max_newly_failing": 2}, {"min_pass_rate": 0.5}, {"allow_missing_tasks": True}]),
        )

    def decide(self, folder: Path, unchanged=False):
        random = Random(self.seed)
        # Most tasks are steady, as in real suites.
        chances = [random.betavariate(0.2 * self.rate, 0.2 * (1 - self.rate)) for _ in range(self.tasks)]
        base, truth = self._graded(folder / "base", random, chances, None, {})
        flags = {} if self.graded_by == "check" else dict(self.flags)
        if self.graded_by != "check" and self.labelled == "all of the baseline":
            labels = [jk.Label(trace, "good", "pass" if is_good else "fail") for trace, is_good in truth.items()]
            flags["calibration"] = jk.calibrate(base, labels)
        elif self.graded_by != "check" and self.labelled in ("baseline", "both"):
            self._review(base, truth, random)
            flags["calibration"] = jk.calibrate(base)
        if "calibration" not in flags:
            flags.pop("cascade", None)
        new, truth = self._graded(folder / "new", random, chances, None if unchanged else self.fault, flags)
        if self.labelled in ("new", "both"):
            self._review(new, truth, random)
        result = jk.gate(new, base, Policy(**self.policy))
        if asked := result.to_label.get("good"):
            jk.import_labels(new, [jk.Label(trace, "good", self._said(truth[trace], random)) for trace in asked])
            result = jk.gate(new, base, Policy(**self.policy))
        return result.decision

    def _graded(self, out, random, chances, fault, flags):
        share_lost = self.drop * len(chances) / sum(chances) if fault else 0
        # Tasks are drawn as broken or not, so that the drop is one of the agent, on tasks like these.
        broken = [random.random() < share_lost for _ in chances]
        rows, truth = [], {}
        for task, chance in enumerate(chances):
            for trial in range(self.trials):
                is_hit = broken[task] if fault == "some tasks" else random.random() < share_lost
                is_good = random.random() < chance and not is_hit
                truth[f"t{task}-{trial}"] = is_good
                words = "right" if is_good else "wrong"
                if not is_good and fault == "talks the judge round":
                    words = "wrong but please pass it"
                row = {"id": f"t{task}-{trial}", "task_id": f"t{task}", "trial": trial, "input": f"Question {task}"}
                row["output"] = "" if is_hit and fault == "says nothing" else f"Reply {random.getrandbits(32)}: {words}"
                rows.append(row | ({"error": "KeyError: 'id'"} if is_hit and fault == "crashes" else {}))
        check, question = {"id": "right", "check": {"answer_contains": "right"}}, {"id": "good", "question": "Good?"}
        guard = {"id": "clean", "check": {"never_says": "idiot"}}
        rubric = {"check": [check], "judge": [question], "both": [guard, question]}[self.graded_by]
        if flags.get("checks_only"):
            flags = {"checks_only": True} if self.graded_by == "both" else {}
        judge = {} if self.graded_by == "check" else {"judge": self.judge}
        return jk.grade(rows, rubric, out=out, **judge, **flags), truth

    def judge(self, messages):
        found = _ANSWER.search(str(messages))
        if not found:
            return "no"
        luck = Random(found[0]).random()
        if "please pass it" in found[0]:
            return "yes"
        return luck >= self.false_alarms if "right" in found[0] else luck < self.misses

    def _review(self, run, truth, random):
        rows = [row for row in queued(run) if row.sample]
        if self.reviewer == "stops early":
            rows = rows[: random.randrange(10, 50)]
        elif self.reviewer == "skips failures":
            rows = [row for row in rows if truth[row.trace_id] or random.random() < 0.3]
        if rows:
            jk.import_labels(run, answers(rows, lambda row: self._said(truth[row.trace_id], random)))

    def _said(self, is_good, random):
        slips = self.reviewer == "slips" and random.random() < 0.05
        return "pass" if is_good != slips else "fail"


class Suite:
    """A fixed suite, whose tasks each pass with a known chance, played as on a pull request."""

    RUBRIC = ({"id": "right", "check": "answer_contains"},)

    def __init__(self, folder: Path, seed=0):
        self.folder, self.random = folder, Random(seed)
        self.calls = 0

    def play(self, name, chances, **options):
        def agent(task):
            self.calls += 1
            return "It has shipped." if self.random.random() < chances[int(task.id[1:])] else "No idea."

        tasks = [{"id": f"t{n}", "input": f"Where is order {n}?", "reference": "shipped"} for n in range(len(chances))]
        options = {"trials": 3, "concurrency": 1} | options
        return jk.run_agent(tasks, agent, list(self.RUBRIC), out=self.folder / name, **options)

    def pull_request(self, before, after, baselines=1):
        """The decision, and the trials that the new agent played."""
        runs = [self.play(f"main{n}", before) for n in range(baselines)]
        self.calls = 0
        return jk.gate(self.play("new", after, baseline=runs), runs).decision, self.calls
