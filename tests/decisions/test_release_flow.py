import csv

from judgekit.decisions.gate import gate
from judgekit.decisions.monitor import monitor
from judgekit.grading.traces import grade
from judgekit.model.trace import Step, Trace
from judgekit.rubric import Rubric
from tests.support.judge_server import JudgeServer
from tests.support.reviewing import refresh

RUBRIC = Rubric.model_validate({"id": "polite", "question": "Is the reply polite?"})


def graded(folder, **options):
    """200 replies, of which every fifth is rude, before a judge that is always right."""
    replies = (f"{'Please wait' if number % 5 else 'Go away'}, {number}." for number in range(200))
    traces = [Trace(f"r{n}", [Step("message", "assistant", reply)]) for n, reply in enumerate(replies)]
    with JudgeServer(lambda asked: "no" if "Go away" in asked.record else "yes") as server:
        return grade(traces, RUBRIC, judge="claude-test", base_url=server.url, out=folder, **options)


def test_a_judged_run_is_released_only_once_people_have_checked_the_judge(tmp_path):
    base, run = graded(tmp_path / "base"), graded(tmp_path / "run")
    assert gate(run, base).decision == "not_enough_evidence"
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        answers = ((f"r{number}", "polite", "yes" if number % 5 else "no") for number in range(170))
        csv.writer(file).writerows([("id", "criterion", "label"), *answers])
    for each in base, run:
        refresh(each, tmp_path / "labels.csv", random_sample=True)
    result = gate(run, base)
    assert (result.decision, result.comparison.basis) == ("release", "corrected")
    (period,) = monitor(run).periods
    assert (period.agreement, period.audited) == (1, 170)
    assert period.corrected_success.low < 0.8 < period.corrected_success.high


def test_a_sample_leaves_nothing_waiting_for_review(tmp_path):
    (period,) = monitor(graded(tmp_path, sample=0.25)).periods
    assert (period.traces, period.review_rate) == (200, 0)
    assert period.success.low < 0.8 < period.success.high
