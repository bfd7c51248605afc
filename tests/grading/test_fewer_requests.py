"""`--precision` and `--cascade`: an answer for fewer requests."""

import json
import random
import re
from collections import Counter

import numpy as np
import pytest

import judgekit as jk
from judgekit.grading.precision import drawing_order, margin_of, next_size
from judgekit.metrics.rates import rate_by_task
from tests.support.judge_server import JudgeServer

RUBRIC = [{"id": "answers", "check": {"has": "answer"}}, {"id": "good", "question": "Is it good?"}]


def rows(size, rate=0.8, tasks=None):
    chance = random.Random(0)
    good = [chance.random() < rate for _ in range(tasks or size)]
    return [
        {
            "id": f"t{n}",
            "task_id": n % len(good),
            "input": "Go",
            "output": f"{'GOOD' if good[n % len(good)] else 'BAD'} {n}",
        }
        for n in range(size)
    ]


class Counted:
    """It goes by the answer's word, but for the `flips` of traces on which it says whatever comes first."""

    name = "counted"

    def __init__(self, flips=lambda number: False, doubts=lambda number: False):
        self.flips, self.doubts, self.asked = flips, doubts, []

    def complete(self, messages):
        text = messages[-1]["content"]
        word, number = re.search(r"(GOOD|BAD) (\d+)", text).groups()
        self.asked.append(int(number))
        answer = (
            re.search(r'Options: "(\w+)', text)[1] if self.flips(int(number)) else "yes" if word == "GOOD" else "no"
        )
        return json.dumps({"answer": answer, "confidence": 0.5 if self.doubts(int(number)) else 0.95})


def test_three_points_of_20000_traces_take_under_2000_requests(cli, tmp_path):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows(20_000))))
    (tmp_path / "r.yaml").write_text(json.dumps(RUBRIC))
    with JudgeServer(lambda asked: "yes" if "GOOD" in asked.record else "no") as server:
        command = ("grade", "t.jsonl", "-r", "r.yaml", "--judge", "phi4", "--base-url", server.url, "--precision", "3%")
        found = json.loads(cli(*command, "--json").stdout)
    assert (found["traces"], found["criteria"]["answers"]["pass"]) == (20_000, 20_000)
    assert 2 * found["sampled"] == len(server.requests) <= 1600
    assert found["raw"]["rate"] == pytest.approx(np.mean(["GOOD" in asked.record for asked in server.requests]))
    assert 0.056 < found["raw"]["high"] - found["raw"]["low"] <= 0.06


@pytest.mark.parametrize(("rate", "trials"), [(0.8, 1), (0.97, 1), (0.5, 1), (0.8, 5)])
def test_the_interval_covers_although_the_sample_stops_when_it_is_narrow(rate, trials):
    chance, covered, draws = np.random.default_rng(0), 0, 2000
    task = np.arange(1500) // trials
    task = task[drawing_order(list(map(str, range(1500))), list(map(str, task)))]
    for _ in range(draws):
        passed = chance.random(1500) < chance.beta(rate, 1 - rate, 1500)[task]
        results, margins = list(zip(task.tolist(), np.where(passed, "pass", "fail").tolist(), strict=True)), {}
        while (size := next_size(margins, 0.06, 1500 // trials)) and size <= 1500:
            margins[size] = margin_of(results[:size])
        found = rate_by_task(results[: max(margins)])
        covered += found.low <= rate <= found.high
    assert 0.93 <= covered / draws < 0.995


def test_a_rerun_asks_nothing_labels_are_judged_and_a_dry_run_gives_the_most(tmp_path):
    judge, options = Counted(), {"precision": "8%", "out": tmp_path}
    assert jk.estimate(rows(1000), RUBRIC, judge=judge, **options).requests == 2 * 150
    first = list(jk.grade(rows(1000), RUBRIC, judge=judge, **options).grades())
    outside, paid = next(grade for grade in first if not grade.sampled), len(judge.asked)
    assert outside.verdicts["good"].skipped_for == "not_sampled"
    assert jk.estimate(rows(1000), RUBRIC, judge=judge, **options).requests == 0
    run = jk.grade(rows(1000), RUBRIC, judge=judge, labels=[jk.Label(outside.id, "good", "no")], **options)
    assert [grade.sampled for grade in run.grades()] == [grade.sampled for grade in first]
    assert judge.asked[paid:] == [int(outside.id[1:])] * 2


def test_more_trials_of_a_few_tasks_are_not_judged_in_vain():
    run = jk.grade(rows(5000, tasks=20), RUBRIC, judge=(judge := Counted()), precision=0.08)
    assert len(judge.asked) <= 600
    assert "needs more tasks" in run.manifest.notes[0]


def test_every_trace_is_as_likely_to_be_drawn_however_many_trials_its_task_has():
    sizes = [1, 2, 7] * 1000
    tasks = [str(task) for task, size in enumerate(sizes) for _ in range(size)]
    drawn = Counter(tasks[number] for number in drawing_order(list(map(str, range(10_000))), tasks)[:2000])
    for size in (1, 2, 7):
        share = sum(times for task, times in drawn.items() if sizes[int(task)] == size) / (1000 * size)
        assert share == pytest.approx(0.2, abs=0.03)
    assert max(drawn.values()) == 2


def test_trials_cost_no_more_than_single_tasks_and_no_more_than_the_dry_run_said():
    traces, options = rows(4000, tasks=800), {"judge": (judge := Counted()), "precision": "4%"}
    quoted = jk.estimate(traces, RUBRIC, **options).requests
    jk.grade(traces, RUBRIC, **options)
    assert len(judge.asked) <= 2 * 440 < quoted


def test_a_sample_is_shown_as_one_and_says_nothing_of_each_task(cli, tmp_path):
    rubric = [{"id": "short", "check": {"answer_matches": "^[A-Z]+ [0-9]*[1-9]$"}}, RUBRIC[1]]
    base, new = (jk.grade(rows(1000), rubric, judge=Counted(), precision="8%", out=tmp_path / out) for out in "ab")
    fell = Counter(grade.outcome for grade in new.grades() if grade.sampled)
    headline = f"a random {fell.total()} judged: {fell['pass']} pass, {fell['fail']} fail, 0 to review"
    assert headline in cli("report", new.path).stdout
    policy = tmp_path / "gate.yaml"
    policy.write_text("max_newly_failing: 5")
    overall = jk.gate(new, base, policy).overall
    assert (overall.status, "only a sample was judged" in overall.reasons[0]) == ("not_enough_evidence", True)


def test_a_steady_judge_is_asked_again_only_in_doubt_and_for_the_audit(tmp_path):
    judge = Counted(flips=lambda n: n % 100 == 50, doubts=lambda n: n % 20 == 3)
    run = jk.grade(rows(1000), RUBRIC, judge=judge, cascade=True, out=tmp_path)
    paid = len(judge.asked)
    assert 1100 < paid <= 1250
    assert all(judge.asked.count(number) == 2 for number in range(3, 1000, 20))
    assert "verdicts to one order" in run.manifest.notes[0]
    jk.grade(rows(1000), RUBRIC, judge=judge, cascade=True, out=tmp_path)
    assert len(judge.asked) == paid
    labels = [jk.Label(row["id"], "good", "yes" if "GOOD" in row["output"] else "no") for row in rows(1000)[::10]]
    assert jk.calibrate(run, labels, random_sample=True).corrected.rate == pytest.approx(0.8, abs=0.03)


def test_a_biased_judge_is_asked_in_both_orders():
    jk.grade(rows(500), RUBRIC, judge=(judge := Counted(flips=lambda n: n % 5 == 0)), cascade=True)
    assert len(judge.asked) == 1000


def test_the_audit_notices_a_judge_that_turns():
    jk.grade(rows(1200), RUBRIC, judge=(judge := Counted(flips=lambda n: n > 500 and n % 2)), cascade=True)
    assert sum(100 <= number < 500 for number in judge.asked) < 480
    assert sum(number >= 700 for number in judge.asked) == 1000
